use events::{EventType, Outcome, Phase};
use serde_json::{Value, json};

use crate::*;

/// A run whose id is its job's name in capitals. `kind` is the integration and the job type; `ancestors` start at the parent.
fn run(state: &str, name: &str, kind: [&str; 2], ancestors: &[&str]) -> Value {
    let reference = |name: &&str| json!({"job": {"name": name}, "run": {"runId": name.to_uppercase()}});
    let mut event = reference(&name);
    event["eventType"] = json!(state);
    event["eventTime"] = json!("2021-11-03T05:15:00Z");
    event["job"]["facets"]["jobType"] = json!({"integration": kind[0], "jobType": kind[1]});
    if let Some(mut parent) = ancestors.first().map(reference) {
        parent["root"] = ancestors.last().map(reference).into();
        event["run"]["facets"]["parent"] = parent;
    }
    event
}

fn table(name: &str) -> Value {
    json!({"namespace": "postgres://db:5432", "name": name})
}

fn written(name: &str, rows: i64) -> Value {
    json!({"namespace": "bigquery", "name": name, "outputFacets": {"outputStatistics": {"rowCount": rows, "size": 10}}})
}

fn asserted(name: &str, results: &[(bool, &str)]) -> Value {
    let result = |(success, severity): &(bool, &str)| json!({"assertion": "unique", "column": "id", "success": success, "severity": severity});
    json!({"name": name, "facets": {"dataQualityAssertions": {"assertions": results.iter().map(result).collect::<Vec<_>>()}}})
}

const TASK: [&str; 2] = ["AIRFLOW", "TASK"];
const OTHER: [&str; 2] = ["", ""];

#[test]
fn the_root_run_is_the_job() {
    for (event, expected) in [
        (run("START", "dag", ["AIRFLOW", "DAG"], &[]), "dag/DAG///"),
        (run("START", "dag.load", TASK, &["dag"]), "dag/DAG/load//"),
        (run("START", "app", ["SPARK", "APPLICATION"], &["dag.load", "dag"]), "dag/DAG/load/app/APP"),
        (run("START", "model.a", ["DBT", "MODEL"], &["dbt-run-x", "dag"]), "dag/DAG/dbt-run-x/model.a/"),
        (run("START", "next", ["AIRFLOW", "DAG"], &["dag.trigger", "dag"]), "next/NEXT///"),
        (run("START", "next.load", TASK, &["next", "dag"]), "next/NEXT/load//"),
    ] {
        assert_eq!(place(&one(event.to_string())), expected);
    }
}

#[test]
fn stamps_are_kept_out_of_names() {
    for (name, expected) in [
        ("app.outputs_1729097570970", "app.outputs"),
        ("load_2021-11-03", "load"),
        ("load_20211103_051500.write", "load.write"),
        ("load20211103", "load"),
        ("20211103_load", "load"),
        ("load 2021-11-03T05:15:00+00:00", "load"),
        ("load_20211103_20211104", "load"),
        ("job-1d8f4596-b3f2-4ebb-9e75-8ecc955b834a", "job"),
        ("20211103", "20211103"),
        ("etl_delivery_7_days", "etl_delivery_7_days"),
        ("load_2021", "load_2021"),
        ("customer_120211103", "customer_120211103"),
        ("test.a.b.e1234567890", "test.a.b.e1234567890"),
    ] {
        assert_eq!(one(run("START", name, OTHER, &[]).to_string()).name, expected);
    }
    assert_eq!(place(&one(run("START", "d.day_20211103", TASK, &["d"]).to_string())), "d/D/day//day_20211103");
}

#[test]
fn an_airflow_try_has_its_number_its_copy_and_its_owner() {
    let mut event = run("FAIL", "dag.load", TASK, &["dag"]);
    event["job"]["facets"]["ownership"] = json!({"owners": [{"name": "airflow"}, {"name": "Ops"}]});
    event["run"]["facets"]["errorMessage"] = json!({"message": "x".repeat(1 << 20)});
    for (number, will_retry) in [(1, Some("true")), (2, None)] {
        event["run"]["facets"]["airflow"] =
            json!({"taskInstance": {"try_number": number, "map_index": 0}, "task": {"retries": 1}});
        let read = one(event.to_string());
        assert_eq!(
            (&*place(&read), read.attempt, read.owner.as_deref()),
            ("dag/DAG/load//0", Some(number), Some("Ops"))
        );
        assert_eq!((read.status, label(&read, "will_retry")), (Phase::Failed, will_retry));
    }
}

#[test]
fn a_dags_end_corrects_the_tasks_that_skipped_themselves() {
    let mut event = run("COMPLETE", "dag", ["AIRFLOW", "DAG"], &[]);
    event["run"]["facets"] = json!({
        "airflowDagRun": {"dagRun": {"clear_number": 1}},
        "airflowState": {"tasksState": {"a": "skipped", "b": "skipped", "c": "success"}, "tasksDuration": {"a": 2, "b": 0, "c": 1}},
    });
    let events = read(event.to_string());
    let said: Vec<_> = events.iter().map(|event| (place(event), event.status)).collect();
    assert_eq!(said, [("dag/DAG/a//".into(), Phase::Aborted), ("dag/DAG///".into(), Phase::Completed)]);
    assert_eq!(label(&events[1], "partial"), Some("true"));
}

#[test]
fn the_business_date_is_the_slots_local_date_unless_it_is_midnight() {
    for (slot, zone) in
        [("2021-07-02T23:00:00+00:00", "Europe/London"), ("2021-07-03T00:00:00+00:00", "America/New_York")]
    {
        let mut event = run("START", "job", OTHER, &[]);
        event["run"]["facets"]["nominalTime"] = json!({"nominalStartTime": slot, "nominalEndTime": null});
        let options = Options { time_zone: jiff::tz::TimeZone::get(zone).unwrap(), ..options() };
        assert_eq!(read_with(event.to_string(), &options)[0].business_date.unwrap().to_string(), "2021-07-03");
        event["run"]["facets"]["airflowDagRun"] = json!({"dagRun": {"logical_date": "2020-01-01T12:00:00+00:00"}});
        assert_eq!(read_with(event.to_string(), &options)[0].business_date.unwrap().to_string(), "2020-01-01");
    }
}

#[test]
fn datasets_give_edges_and_counts() {
    let mut event = run("RUNNING", "job", OTHER, &[]);
    let link = json!({"symlinks": {"identifiers": [{"name": "db.t", "type": "TABLE"}]}});
    event["inputs"] =
        json!([{"namespace": "s3://b", "name": "k"}, {"namespace": "hdfs://h", "name": "/t", "facets": link}]);
    event["outputs"] = json!([written("x", 1), written("x", 2), written("y", 5)]);
    let read = one(event.to_string());
    assert_eq!(edges(&read), ["db.t>x", "db.t>y", "s3://b/k>x", "s3://b/k>y"]);
    assert_eq!((metric(&read, "rows"), metric(&read, "bytes")), (Some(7.0), Some(20.0)));

    event["inputs"] = (0..5000).map(|n| table(&format!("t{n}"))).collect();
    assert_eq!(edges(&one(event.to_string()))[..3], [">x", ">y", "t0>"]);
}

#[test]
fn statements_are_no_runs_of_their_own() {
    let mut event = run("COMPLETE", "dag.load.query.1", ["AIRFLOW", "QUERY"], &["dag.load", "dag"]);
    assert_eq!(read(event.to_string()), []);
    event["outputs"] = json!([table("t")]);
    let folded = one(event.to_string());
    assert_eq!((&*place(&folded), folded.status, edges(&folded)), ("dag/DAG///", Phase::Running, vec![">t".into()]));
    event["outputs"] = json!([written("t", 3)]);
    assert_eq!(place(&one(event.to_string())), "dag/DAG/load/sql/DAG.LOAD.QUERY.1");
}

#[test]
fn a_tests_outcome_is_its_worst_result_and_its_target_is_what_it_read() {
    for (results, outcome) in [
        (&[(true, "error")][..], Outcome::Pass),
        (&[(true, "error"), (false, "WARN")], Outcome::Warning),
        (&[(false, "warn"), (false, "error")], Outcome::Fail),
    ] {
        let mut event = run("COMPLETE", "test.a", ["DBT", "TEST"], &["dbt"]);
        (event["inputs"], event["outputs"]) = (json!([asserted("t", results)]), json!([written("audit", 1)]));
        let read = one(event.to_string());
        assert_eq!((read.r#type, read.outcome, edges(&read)), (EventType::DQ, Some(outcome), vec![">t".into()]));
        assert_eq!(metric(&read, "rows"), None);
    }
    let mut event = run("COMPLETE", "suite", OTHER, &[]);
    let expectations = json!({"assertions": [{"expectationType": "not_null", "success": false, "column": "id"}]});
    event["inputs"] = json!([{"name": "t", "inputFacets": {"greatExpectations_assertions": expectations}}]);
    let read = one(event.to_string());
    assert_eq!((read.outcome, read.message.as_deref()), (Some(Outcome::Fail), Some("failed: not_null of id")));
}

#[test]
fn assertions_on_a_load_count_even_at_its_start() {
    let mut event = run("START", "job", OTHER, &[]);
    event["outputs"] = json!([asserted("t", &[(false, "error")])]);
    let events = read(event.to_string());
    let said: Vec<_> = events.iter().map(|event| (place(event), event.status, event.r#type, event.outcome)).collect();
    let check = ("job/JOB/assertions//".into(), Phase::Completed, EventType::DQ, Some(Outcome::Fail));
    assert_eq!(said, [check, ("job/JOB///".into(), Phase::Started, EventType::ETL, None)]);
}

#[test]
fn events_that_say_nothing_of_a_run_are_skipped_and_broken_ones_named() {
    let mut event = run("OTHER", "job", OTHER, &[]);
    assert_eq!(read(event.to_string()), []);
    assert_eq!(read(r#"{"eventType": "COMPLETE", "eventTime": "2021-11-03T05:15:00Z", "job": {"name": "j"}}"#), []);
    (event["eventType"], event["run"]) = (json!("DONE"), json!({}));
    assert_says(&refusal(event.to_string()), &["eventType: \"DONE\" is not one of START", "run.runId: required"]);
}
