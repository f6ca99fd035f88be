//! dbt's `run_results.json`: the command is a job, and each model, seed, snapshot and test is a stage of it.

use std::collections::BTreeMap;

use events::{Edge, EventType, Outcome, Phase, Status, Time, format_text};

use crate::collector::Collector;
use crate::json::Json;
use crate::options::Options;
use crate::report::{quoted, tool_message, tool_name};
use crate::time::parse_time;

pub(crate) fn recognises(value: &Json) -> bool {
    !value["metadata"]["dbt_schema_version"].is_blank()
}

pub(crate) fn read(file: &Json, collector: &mut Collector) {
    let (metadata, results) = (&file["metadata"], file["results"].items());
    let command = file["args"]["which"].as_text().unwrap_or("run");
    if !metadata["dbt_schema_version"].label().contains("run-results") {
        collector.fault("metadata.dbt_schema_version", "this dbt file is not run_results.json".into());
        return collector.refuse("");
    }
    // `dbt compile` and `dbt docs generate` write the same file, and call every model a success.
    let loads = matches!(command, "run" | "build" | "test" | "seed" | "snapshot" | "retry" | "clone");
    let Some(project) = project(results).filter(|_| loads) else {
        return collector
            .warn("(dbt)", || format!("the dbt command {} loaded and tested nothing: skipped", quoted(command)));
    };
    let mut job = Status {
        // The name that dbt's OpenLineage wrapper gives.
        name: format_text!("dbt-run-{project}"),
        run_id: metadata["invocation_id"].as_text().map(Into::into),
        status: Phase::Completed,
        labels: [("command", command.into())].into_iter().collect(),
        ..Status::default()
    };
    let Some(end) = collector.check("metadata.generated_at", time(&metadata["generated_at"], collector.options)) else {
        return collector.refuse(&job.name);
    };
    job.time = end;

    let mut failed = Vec::new();
    for (index, result) in results.iter().enumerate() {
        let mut stage = read_result(result, &job, collector);
        if stage.stage.is_none() {
            (stage.stage, stage.step_id) = (Some("unnamed".into()), Some(format_text!("{index}")));
        }
        if stage.status == Phase::Failed {
            failed.extend(stage.stage.clone());
        }
        collector.accept(stage);
    }
    let elapsed = file["elapsed_time"].as_count().map(|seconds| end.plus_seconds(-seconds));
    job.started_at =
        time(&metadata["invocation_started_at"], collector.options).ok().filter(|start| *start <= end).or(elapsed);
    if command == "test" {
        job.r#type = EventType::DQ;
    }
    if command == "retry" {
        job.labels.insert("partial", "true".into());
    }
    if !failed.is_empty() {
        failed.sort();
        job.status = Phase::Failed;
        job.message = Some(tool_message(&format!("failed: {}", failed.join(", "))));
    }
    collector.accept(job);
}

/// The file does not name its project. Ids are `kind.package.name`, and most nodes are the project's own.
fn project<'a>(results: &'a [Json]) -> Option<&'a str> {
    let mut counts = BTreeMap::new();
    for package in results.iter().filter_map(|result| result["unique_id"].as_text()?.split('.').nth(1)) {
        *counts.entry(package).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|(_, count)| *count).map(|(package, _)| package)
}

fn time(value: &Json, options: &Options) -> Result<Time, String> {
    parse_time(&value.text()?, options)
}

fn read_result(result: &Json, job: &Status, collector: &mut Collector) -> Status {
    let mut stage = Status { stage: result["unique_id"].as_text().map(tool_name), ..job.clone() };
    let said = result["status"].label().to_ascii_lowercase();
    let is_test = matches!(&*said, "pass" | "warn" | "fail")
        || stage.stage.as_ref().is_some_and(|id| id.starts_with("test.") || id.starts_with("unit_test."));
    let (status, outcome) = match &*said {
        "success" | "pass" | "no-op" | "reused" => (Phase::Completed, Some(Outcome::Pass)),
        "warn" => (Phase::Completed, Some(Outcome::Warning)),
        "fail" | "error" | "runtime error" | "partial success" => (Phase::Failed, Some(Outcome::Fail)),
        "skipped" => (Phase::Aborted, None),
        _ => {
            collector
                .fault("results.status", result["status"].is_not("one of success, error, skipped, pass, warn, fail"));
            (Phase::Failed, None)
        }
    };
    stage.status = status;
    if outcome != Some(Outcome::Pass) {
        stage.message = result["message"].or(&result["status"]).as_text().map(tool_message);
    }

    let executed = result["timing"].items().iter().find(|step| step["name"].as_text() == Some("execute"));
    if let Some(Ok(end)) = executed.map(|step| time(&step["completed_at"], collector.options)) {
        stage.time = end;
        stage.started_at =
            executed.and_then(|step| time(&step["started_at"], collector.options).ok()).filter(|s| *s <= end);
    }
    let response = &result["adapter_response"];
    let mut metrics = vec![("bytes_read", &response["bytes_processed"])];
    if is_test {
        (stage.r#type, stage.outcome) = (EventType::DQ, outcome);
        metrics.push(("failures", &result["failures"]));
    } else {
        metrics.push(("rows", &response["rows_affected"]));
        let table = result["relation_name"].as_text().map(|name| name.replace(['"', '`', '[', ']'], "").into());
        stage.source_to_target.extend(table.map(|table| Edge { source: None, target: Some(table) }));
    }
    stage.metrics = metrics.into_iter().filter_map(|(name, value)| Some((name, value.as_count()?))).collect();
    stage
}
