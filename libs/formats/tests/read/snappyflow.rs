use events::Phase;

use crate::*;

fn record(fields: &str) -> String {
    format!(r#"{{"jobName": "J", "jobId": 7, "time": 1635916500000, {fields}}}"#)
}

#[test]
fn each_level_has_its_place() {
    for (fields, expected, status) in [
        (r#""type": "job", "status": "started""#, "J/7///", Phase::Started),
        (r#""type": "stage", "stageId": 1, "stageName": "load", "status": "success""#, "J/7/load//1", Phase::Completed),
        (r#""type": "task", "stageId": 1, "stageName": "load", "status": "failed""#, "J/7/load/task/1", Phase::Failed),
        (
            r#""type": "Task", "stageId": 1, "stageName": "load", "taskId": "t9", "taskName": "copy", "status": "ABORTED""#,
            "J/7/load/copy/1/t9",
            Phase::Aborted,
        ),
    ] {
        let event = one(record(fields));
        assert_eq!((&*place(&event), event.status, event.time), (expected, status, at("2021-11-03T05:15Z")));
    }
}

#[test]
fn further_keys_are_kept_and_bad_ones_named() {
    let event = one(record(r#""type": "job", "status": "success", "rows": 5, "owner": "Ops", "name": "root""#));
    assert_eq!((&*event.name, label(&event, "name")), ("J", Some("root")));
    assert_eq!((metric(&event, "rows"), event.owner.as_deref()), (Some(5.0), Some("Ops")));
    assert_says(&refusal(record(r#""type": "step", "status": "success""#)), &["type:", "job, stage or task"]);
    assert_says(&refusal(record(r#""type": "stage", "status": "success""#)), &["stageName: required"]);
}
