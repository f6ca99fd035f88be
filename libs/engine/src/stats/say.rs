//! The records that stats writes, and their sentences.

use std::fmt::Write;

use events::{Id, Level, Outcome, Outlier, OutlierKind, Phase, Run, Sla, Text, Time, words};
use jiff::tz::TimeZone;
use limits::Limits;

use super::Step;
use super::clock::DURATION;
use super::thresholds::SlaLimits;
use crate::runs::{Closure, WILL_RETRY};

const MOST_DETAIL_CHARS: usize = 200;
const SUPERSEDED: &str = " never ended: another run started";

/// Whether a published run was Aborted only because another, with no run id, started.
pub fn was_superseded(run: &Run) -> bool {
    run.message.strip_prefix(&title_of(run)).is_some_and(|rest| rest.starts_with(SUPERSEDED))
}

/// `Bload1`, or `Bload1 / load / copy [3]`.
pub(super) fn title(name: &str, stage: &Option<Text>, task: &Option<Text>, step_id: &Option<Text>) -> String {
    let mut text = String::with_capacity(name.len() + 64);
    text.push_str(name);
    for level in [stage, task].into_iter().flatten() {
        text.extend([" / ", level]);
    }
    if let Some(step_id) = step_id {
        text.extend([" [", step_id, "]"]);
    }
    text
}

fn title_of(run: &Run) -> String {
    title(&run.name, &run.stage, &run.task, &run.step_id)
}

pub(super) fn local_time(time: Time, zone: &TimeZone) -> String {
    let format = if time.0.rem_euclid(60_000) < 1000 { "%H:%M %Z on %-d %b" } else { "%H:%M:%S %Z on %-d %b" };
    time.timestamp().to_zoned_datetime(zone.clone()).strftime(format).to_string()
}

pub(super) fn run(run: &Run, closure: Option<Closure>) -> String {
    let mut text = title_of(run);
    text.push_str(match (run.status, closure) {
        (_, Some(Closure::Superseded)) => SUPERSEDED,
        (_, Some(Closure::JobEnded)) => " never ended: its job did",
        (_, Some(Closure::Abandoned)) => " never ended: it was given up after a long silence",
        (Phase::Started, _) => " started",
        (Phase::Completed, _) => " completed",
        (Phase::Failed, _) => " failed",
        (Phase::Aborted, _) => " was aborted",
        _ => " is running",
    });
    if !run.status.is_end() {
        return text;
    }
    let completed = run.status == Phase::Completed;
    if let Some(duration) = run.metrics.get(DURATION) {
        text.extend([if completed { " in " } else { " after " }, &words::duration(duration.value)]);
    }
    if let Some(rows) = run.metrics.get("rows").filter(|_| completed) {
        text.extend([" with ", &rows_in_words(rows.value)]);
    }
    if let Some(outcome) = run.outcome {
        text.extend(["; its outcome is ", outcome.as_str()]);
    }
    if !completed && run.labels.get(WILL_RETRY).is_some_and(|value| value == "true") {
        text.push_str("; it will be retried");
    }
    if !run.missing_metrics.is_empty() {
        text.extend(["; it usually reports ", &run.missing_metrics.join(", "), ", and did not"]);
    }
    for (metric, day) in run.metrics.iter().filter_map(|(metric, measure)| Some((metric, measure.crosses_limit_on?))) {
        let _ = write!(text, "; {metric} is on course to pass its limit on {day}");
    }
    let went_wrong = !completed || run.outcome.is_some_and(|outcome| outcome != Outcome::Pass);
    if let Some(line) = run.detail.as_ref().filter(|_| went_wrong).and_then(|detail| detail.trim().lines().next()) {
        text.push_str(": ");
        text.extend(line.chars().take(MOST_DETAIL_CHARS));
    }
    text
}

fn rows_in_words(rows: f64) -> String {
    words::number(rows) + if rows == 1.0 { " row" } else { " rows" }
}

/// `Bload1 wrote 12 rows`, `Bload1 took 2 h`, `Bload1 reported disk_pct of 95%`.
fn observation(run: &Run, metric: &str, value: f64) -> String {
    let title = title_of(run);
    match metric {
        "rows" => title + " wrote " + &rows_in_words(value),
        "rows_read" => title + " read " + &rows_in_words(value),
        "rows_rejected" => title + " rejected " + &rows_in_words(value),
        DURATION if run.status == Phase::Completed => title + " took " + &words::duration(value),
        DURATION => title + " ended unfinished after " + &words::duration(value),
        "seconds_per_million_rows" => title + " took " + &words::duration(value) + " per million rows",
        _ => title + " reported " + metric + " of " + &words::metric_value(metric, value),
    }
}

/// What a finding's id is made from. History that is imported again can have other revisions, and must give the same ids.
fn cause(run: &Run) -> Id {
    if run.historical {
        Id::of(&*run.run_key).and_number(run.time.0).and_number(run.attempt.unwrap_or(1))
    } else {
        Id::of(&*run.event_id)
    }
}

pub(super) fn outlier(run: &Run, metric: &Text, value: f64, kind: OutlierKind, limits: &Limits) -> Outlier {
    let mut message = observation(run, metric, value);
    let [lower, upper] = [limits.lower, limits.upper].map(|limit| words::metric_value(metric, limit));
    message.push_str(match kind {
        OutlierKind::Shift => ", a lasting change that is now taken as normal",
        OutlierKind::Drift => ", after a steady drift over its recent runs",
        OutlierKind::Stuck => ", exactly as in its last runs, though it usually varies",
        _ => "",
    });
    let _ = write!(message, "; {lower} to {upper} expected");
    if let Some(occasion) = limits.occasion {
        let _ = write!(message, " {occasion}");
    }
    Outlier {
        event_id: cause(run).and("outlier").and(&**metric).text(),
        time: run.ended_at.unwrap_or(run.time),
        message,
        name: run.name.clone(),
        owner: run.owner.clone(),
        stage: run.stage.clone(),
        task: run.task.clone(),
        step_id: run.step_id.clone(),
        run_id: run.run_id.clone(),
        labels: run.labels.clone(),
        historical: run.historical,
        run_key: run.run_key.clone(),
        metric: metric.clone(),
        kind,
        value,
        expected: limits.expected,
        lower: limits.lower,
        upper: limits.upper,
        samples: limits.samples.try_into().unwrap_or(i32::MAX),
    }
}

fn about(run: &Run) -> Sla {
    Sla {
        name: run.name.clone(),
        owner: run.owner.clone(),
        stage: run.stage.clone(),
        task: run.task.clone(),
        step_id: run.step_id.clone(),
        run_id: run.run_id.clone(),
        labels: run.labels.clone(),
        historical: run.historical,
        run_key: run.run_key.clone(),
        ..Sla::default()
    }
}

/// A value beside its SLA limits.
pub(super) struct Breach<'a> {
    pub metric: &'a str,
    pub value: f64,
    pub limits: SlaLimits,
    pub unusual: bool,
    pub pages: bool,
}

impl Breach<'_> {
    pub fn at_end(&self, run: &Run) -> Sla {
        self.record(run, run.ended_at.unwrap_or(run.time), observation(run, self.metric, self.value), false)
    }

    pub fn running(&self, run: &Run, time: Time) -> Sla {
        self.record(run, time, title_of(run) + " has been running for " + &words::duration(self.value), true)
    }

    fn record(&self, run: &Run, time: Time, mut message: String, running: bool) -> Sla {
        let Breach { metric, value, limits, unusual, pages } = *self;
        let status = limits.level(value).unwrap_or(Level::OK);
        let floor = limits.floor_of(status);
        match floor {
            Some(limit) => {
                let which =
                    if status == Level::Alert { ", past its alert limit of " } else { ", past its warning limit of " };
                message.extend([which, &words::metric_value(metric, limit)]);
                message.push_str(if unusual { ", which is unusual for it" } else { "" });
            }
            None => message.push_str(", and is back within its SLA"),
        }
        // For a duration the excess is the time in that status. Any other metric is known only at the end.
        let seconds_in_status = floor.filter(|_| metric == DURATION).map_or(0.0, |limit| value - limit);
        Sla {
            event_id: cause(run).and(metric).and([status as u8, unusual.into(), running.into()]).text(),
            time,
            message,
            metric: metric.into(),
            status,
            value,
            warning_limit: limits.warning,
            alert_limit: limits.alert,
            seconds_in_status,
            unusual,
            pages,
            running,
            ..about(run)
        }
    }
}

/// A record about a deadline, or about the time by which a regular job should have run.
pub(super) fn lateness(
    step: &Step,
    owner: &Option<Text>,
    run: Option<&Run>,
    status: Level,
    due: Time,
    message: String,
) -> Sla {
    let late = step.now.seconds_since(due);
    Sla {
        event_id: Id::of(&**step.name).and("deadline").and_number(due.0).and(status.as_str()).text(),
        time: step.now,
        message,
        name: step.name.clone(),
        owner: owner.clone(),
        historical: false,
        metric: Text::new_static("deadline"),
        status,
        value: late,
        seconds_in_status: if status == Level::Alert { late } else { 0.0 },
        deadline: Some(due),
        ..run.map(about).unwrap_or_default()
    }
}
