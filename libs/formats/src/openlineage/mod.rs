//! OpenLineage run events. Each is read by itself, since a run's events reach any sidecar in any order.

mod datasets;
mod place;
mod results;

use std::collections::BTreeMap;

use events::{Day, EventType, Outcome, Phase, Status, Text, format_text};

use crate::collector::Collector;
use crate::json::Json;
use crate::keys::Key;
use crate::limits::ENTRIES;
use crate::options::Options;
use crate::report::{tool_message, tool_name};
use crate::time::{parse_day, parse_time};
use results::Results;

pub(crate) fn recognises(value: &Json) -> bool {
    ["run", "job", "dataset"].into_iter().any(|key| value[key].is_object())
}

pub(crate) fn read(source: &Json, collector: &mut Collector) {
    if source["run"].is_blank() {
        return collector
            .warn("(no run)", || "an OpenLineage event with no run says nothing of a load: skipped".into());
    }
    let given_phase = collector.check("eventType", phase(&source["eventType"])).flatten();
    let time = required(&source["eventTime"]).and_then(|time| parse_time(&time, collector.options));
    let time = collector.check("eventTime", time);
    let run_id = collector.check("run.runId", required(&source["run"]["runId"]));
    let name = collector.check("job.name", required(&source["job"]["name"]));
    let (Some(time), Some(run_id), Some(name), false) = (time, run_id, &name, collector.has_faults()) else {
        return collector.refuse(name.as_deref().unwrap_or_default());
    };

    let mut event =
        Status { time, status: given_phase.unwrap_or(Phase::Running), ..place::locate(source, name, &run_id) };
    datasets::add_load(source, &mut event, collector);
    if matches!(job_type(source), ("AIRFLOW" | "DBT" | "SNOWFLAKE", "QUERY" | "SQL")) && !event.is_job_level() {
        return fold_statement(event, run_id, collector);
    }
    let results = Results::of(source);
    if given_phase.is_none() && event.source_to_target.is_empty() && results.is_none() {
        return collector.warn("(no state)", || "an OpenLineage event with no state and no dataset: skipped".into());
    }
    describe(source, &mut event, collector.options);

    let is_test = job_type(source).1 == "TEST";
    match results {
        Some(results) if is_test || event.status.is_end() && source["outputs"].items().is_empty() => {
            results.fill(&mut event)
        }
        Some(results) => collector.accept(as_own_part(results, &event)),
        None if is_test => {
            event.r#type = EventType::DQ;
            event.source_to_target = datasets::as_targets(source["inputs"].items());
            event.outcome = match event.status {
                Phase::Completed => Some(Outcome::Pass),
                Phase::Failed => Some(Outcome::Fail),
                _ => None,
            };
        }
        None => {}
    }
    report_skipped_tasks(source, &event, collector);
    collector.accept(event);
}

fn required(value: &Json) -> Result<Text, String> {
    if value.is_blank() { Err("required in an OpenLineage run event".into()) } else { value.text().map(Text::new) }
}

fn phase(event_type: &Json) -> Result<Option<Phase>, String> {
    Ok(Some(match Key::of(&event_type.label()).as_bytes() {
        b"start" => Phase::Started,
        b"running" => Phase::Running,
        b"complete" => Phase::Completed,
        b"fail" => Phase::Failed,
        b"abort" => Phase::Aborted,
        b"other" | b"null" | b"" => return Ok(None),
        _ => return Err(event_type.is_not("one of START, RUNNING, COMPLETE, FAIL, ABORT, OTHER")),
    }))
}

/// The integration, and its kind of job.
fn job_type<'a>(source: &'a Json) -> (&'a str, &'a str) {
    let facet = &source["job"]["facets"]["jobType"];
    (facet["integration"].as_text().unwrap_or_default(), facet["jobType"].as_text().unwrap_or_default())
}

/// A statement does not say which try or mapped copy of its parent it belongs to. So its tables go straight to the job,
/// and a row count, which must be added to those of other statements, becomes a task of the parent.
fn fold_statement(mut event: Status, run_id: Text, collector: &mut Collector) {
    if event.status == Phase::Completed && event.metrics.get("rows").is_some() {
        let level = if event.task.is_some() { &mut event.task } else { &mut event.stage };
        *level = Some("sql".into());
        collector.accept(Status { step_id: Some(run_id), labels: Default::default(), ..event });
    } else if event.status == Phase::Completed && !event.source_to_target.is_empty() {
        let Status { name, run_id, time, source_to_target, .. } = event;
        collector.accept(Status { name, run_id, time, source_to_target, status: Phase::Running, ..Status::default() });
    }
}

fn describe(source: &Json, event: &mut Status, options: &Options) {
    let facets = &source["run"]["facets"];
    let airflow = facets["airflow"].or(&facets["airflowDagRun"]);
    event.owner = owner(&source["job"]).or_else(|| source["outputs"].items().iter().find_map(owner));
    // A run that is triggered by hand for a past date has the moment of the trigger as its nominal time.
    let slot = airflow["dagRun"]["logical_date"].or(&facets["nominalTime"]["nominalStartTime"]);
    event.business_date = slot.as_text().and_then(|slot| day_of(slot, options));
    event.message = facets["errorMessage"]["message"].as_text().map(tool_message);
    let downstream = facets["jobDependencies"]["downstream"].items().iter();
    event.next_events =
        downstream.filter_map(|next| next["job"]["name"].as_text()).map(place::steady).take(ENTRIES).collect();

    for (label, value) in [
        ("namespace", &source["job"]["namespace"]),
        ("airflow_run_id", &airflow["dagRun"]["run_id"]),
        ("log_url", &airflow["taskInstance"]["log_url"]),
    ] {
        if let Some(value) = value.as_text() {
            event.labels.insert(label, value.into());
        }
    }
    let attempt = airflow["taskInstance"]["try_number"].as_count();
    event.attempt = attempt.map(|attempt| attempt as i32);
    if event.status == Phase::Failed && attempt.is_some() && attempt <= airflow["task"]["retries"].as_count() {
        event.labels.insert("will_retry", "true".into());
    }
    // Clearing gives the DAG run a new id, and runs only the cleared tasks.
    if event.is_job_level() && airflow["dagRun"]["clear_number"].as_count() > Some(0.0) {
        event.labels.insert("partial", "true".into());
    }
    let failed: Vec<&str> = tasks_in_state(source, "failed").collect();
    if event.status == Phase::Failed && !failed.is_empty() {
        event.message = Some(tool_message(&format!("failed tasks: {}", failed.join(", "))));
    }
}

fn owner(entity: &Json) -> Option<Text> {
    let mut names = entity["facets"]["ownership"]["owners"].items().iter().filter_map(|owner| owner["name"].as_text());
    // Where `airflow` is also a password, as it is by default, Airflow masks it.
    names.find(|name| !name.eq_ignore_ascii_case("airflow") && *name != "***").map(tool_name)
}

/// Midnight stands for its own date in any zone. Airflow sends other slots in UTC, whatever the DAG's zone.
fn day_of(slot: &str, options: &Options) -> Option<Day> {
    if slot.contains("T00:00:00") {
        return parse_day(slot, options).ok();
    }
    Some(options.time_zone.to_datetime(parse_time(slot, options).ok()?.timestamp()).date().into())
}

/// Results that come with a load, or before the run's end, are a check of their own, whose outcome the job inherits.
fn as_own_part(results: Results, run: &Status) -> Status {
    let mut part = Status {
        status: Phase::Completed,
        metrics: Default::default(),
        message: None,
        next_events: Vec::new(),
        source_to_target: Vec::new(),
        ..run.clone()
    };
    match (&run.stage, &run.task) {
        (_, Some(task)) => part.task = Some(format_text!("{task}.assertions")),
        (Some(_), None) => part.task = Some("assertions".into()),
        (None, None) => part.stage = Some("assertions".into()),
    }
    results.fill(&mut part);
    part
}

fn tasks_in_state<'a>(source: &'a Json, wanted: &'a str) -> impl Iterator<Item = &'a str> {
    let states = source["run"]["facets"]["airflowState"]["tasksState"].entries().iter();
    states.filter(move |(_, state)| state.as_text() == Some(wanted)).map(|(task, _)| &**task)
}

/// An Airflow task that skips itself sends COMPLETE. Only the DAG's last event tells the truth.
fn report_skipped_tasks(source: &Json, dag: &Status, collector: &mut Collector) {
    let durations = source["run"]["facets"]["airflowState"]["tasksDuration"].entries().iter();
    let durations: BTreeMap<&str, f64> =
        durations.filter_map(|(task, seconds)| Some((&**task, seconds.as_count()?))).collect();
    for task in tasks_in_state(source, "skipped") {
        // A task that never began sent nothing that needs correcting.
        let Some(seconds) = durations.get(task).copied().filter(|seconds| *seconds > 0.0) else { continue };
        let stage = place::steady(task);
        collector.accept(Status {
            step_id: (stage != task).then(|| task.into()),
            stage: Some(stage),
            status: Phase::Aborted,
            message: Some("skipped".into()),
            metrics: [("duration_s", seconds)].into_iter().collect(),
            name: dag.name.clone(),
            owner: dag.owner.clone(),
            run_id: dag.run_id.clone(),
            time: dag.time,
            ..Status::default()
        });
    }
}
