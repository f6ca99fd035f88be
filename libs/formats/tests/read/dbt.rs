use events::{EventType, Outcome, Phase};
use serde_json::{Value, json};

use crate::*;

fn results(command: &str) -> Value {
    let timing =
        json!([{"name": "execute", "started_at": "2021-11-03T05:14:10Z", "completed_at": "2021-11-03T05:14:20Z"}]);
    json!({
        "metadata": {
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/run-results/v6.json",
            "generated_at": "2021-11-03T05:15:00Z",
            "invocation_id": "i",
        },
        "results": [
            {"unique_id": "model.shop.sales", "status": "success", "timing": timing,
             "adapter_response": {"rows_affected": 0}, "relation_name": "\"db\".\"main\".\"sales\""},
            {"unique_id": "model.utils.view", "status": "success", "timing": timing, "adapter_response": {"rows_affected": -1}},
            {"unique_id": "test.shop.a", "status": "warn", "timing": timing, "failures": 2},
            {"unique_id": "test.shop.b", "status": "fail", "timing": timing, "message": "Got 1 result"},
            {"unique_id": "model.shop.later", "status": "skipped", "timing": []},
        ],
        "elapsed_time": 60.0,
        "args": {"which": command},
    })
}

#[test]
fn the_command_is_a_job_and_its_nodes_are_stages() {
    let events = read(results("build").to_string());
    let said: Vec<_> = events.iter().map(|event| (event.status, event.outcome, metric(event, "rows"))).collect();
    let expected = [
        (Phase::Completed, None, Some(0.0)),
        (Phase::Completed, None, None),
        (Phase::Completed, Some(Outcome::Warning), None),
        (Phase::Failed, Some(Outcome::Fail), None),
        (Phase::Aborted, None, None),
        (Phase::Failed, None, None),
    ];
    assert_eq!(said, expected);
    assert_eq!(
        (&*place(&events[0]), edges(&events[0])),
        ("dbt-run-shop/i/model.shop.sales//", vec![">db.main.sales".into()])
    );
    assert_eq!((events[0].started_at, events[0].time), (Some(at("2021-11-03T05:14:10Z")), at("2021-11-03T05:14:20Z")));
    assert_eq!((&*place(&events[5]), events[5].started_at), ("dbt-run-shop/i///", Some(at("2021-11-03T05:14Z"))));
    assert_eq!(events[5].message.as_deref(), Some("failed: test.shop.b"));
    assert_eq!(read(results("test").to_string())[5].r#type, EventType::DQ);
}

#[test]
fn files_that_report_no_load_give_no_run() {
    assert_eq!(read(results("generate").to_string()), []);
    assert_says(&refusal(results("run").to_string().replace("run-results", "manifest")), &["not run_results.json"]);
}
