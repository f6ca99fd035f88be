mod csv;
mod dbt;
mod log;
mod native;
mod openlineage;
mod properties;
mod snappyflow;
mod values;

use events::{Status, Time};
use formats::Options;

fn at(text: &str) -> Time {
    text.parse().unwrap()
}

fn options() -> Options {
    Options { now: at("2021-11-03T12:00:00Z"), ..Options::default() }
}

fn london() -> Options {
    Options { time_zone: jiff::tz::TimeZone::get("Europe/London").unwrap(), ..options() }
}

#[track_caller]
fn read_with(input: impl AsRef<[u8]>, options: &Options) -> Vec<Status> {
    match formats::read(input.as_ref(), options) {
        Ok(batch) => batch.events,
        Err(problems) => panic!("{problems}"),
    }
}

#[track_caller]
fn read(input: impl AsRef<[u8]>) -> Vec<Status> {
    read_with(input, &options())
}

#[track_caller]
fn one(input: impl AsRef<[u8]>) -> Status {
    let mut events = read(input);
    assert_eq!(events.len(), 1, "{events:#?}");
    events.remove(0)
}

#[track_caller]
fn refusal(input: impl AsRef<[u8]>) -> String {
    formats::read(input.as_ref(), &options()).unwrap_err().to_string()
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

/// Each as `source>target`.
fn edges(event: &Status) -> Vec<String> {
    let pairs = event.source_to_target.iter().map(|edge| (edge.source.as_deref(), edge.target.as_deref()));
    pairs.map(|(source, target)| format!("{}>{}", source.unwrap_or(""), target.unwrap_or(""))).collect()
}

/// `name/run id/stage/task/step id`
fn place(event: &Status) -> String {
    let levels = [&event.run_id, &event.stage, &event.task, &event.step_id].map(|level| level.as_deref().unwrap_or(""));
    format!("{}/{}", event.name, levels.join("/"))
}

fn label<'a>(event: &'a Status, name: &str) -> Option<&'a str> {
    event.labels.get(name).map(|value| value.as_str())
}

fn metric(event: &Status, name: &str) -> Option<f64> {
    event.metrics.get(name).copied()
}
