use events::*;
use serde_json::{Value, json};

use crate::fixture::*;

fn moving(job: &str, edges: &[(&str, &str)]) -> Run {
    let table = |name: &str| (!name.is_empty()).then(|| name.into());
    let source_to_target =
        edges.iter().map(|(source, target)| Edge { source: table(source), target: table(target) }).collect();
    Run { source_to_target, owner: Some(format_text!("{job} squad")), ..completed(job, "1", 0.0, 1.0) }
}

fn warehouse() -> Dashboard {
    let inputs = vec![RefreshInput { name: "mart".into(), ..RefreshInput::default() }];
    Dashboard::with::<Record>([
        moving("stage", &[("s3://in/a.csv", "A"), ("other", "Z")]).into(),
        Run { deadline: Some(at(9.0)), ..moving("mart", &[("A", "B"), ("B", "B"), ("B", "A")]) }.into(),
        Run { r#type: EventType::DQ, ..moving("check", &[("", "B")]) }.into(),
        moving("unrelated", &[("Z", "Y")]).into(),
        Refresh { inputs, ..refresh("cube", RefreshStatus::Succeeded, 0, 2.0) }.into(),
    ])
}

#[test]
fn impact_follows_tables_through_cycles_to_refreshes_with_deadlines_first() {
    let impact = &warehouse().json("/lineage?table=s3://in/a.csv")["impact"];
    assert_eq!(column(&impact["downstream"], "name"), json!(["mart", "cube", "stage", "check", "A", "B"]));
    assert_eq!(impact["downstream"][0]["deadline"], json!(at(9.0)));
    assert_eq!(impact["owners"], json!(["check squad", "mart squad", "stage squad"]));
}

#[test]
fn a_job_puts_all_its_targets_at_risk() {
    let dashboard = warehouse();
    let impact = &dashboard.json("/lineage?job=stage")["impact"];
    assert_eq!(json!([impact["jobs"], impact["tables"], impact["refreshes"]]), json!([3, 4, 1]));
    assert_eq!(column(&dashboard.json("/table?name=B")["read_by"], "name"), json!(["mart", "check"]));
}

#[test]
fn a_large_graph_is_drawn_in_part_and_listed_in_full() {
    let chain = (0..300).map(|at| moving(&format!("job {at}"), &[(&format!("t{at}"), &format!("t{}", at + 1))]));
    let dashboard = Dashboard::with(chain);
    let whole = dashboard.json("/lineage");
    assert_eq!((list(&whole["nodes"]).len(), &whole["not_drawn"]), (120, &json!(481)));
    assert_eq!(dashboard.json("/lineage?table=t0&offset=400")["impact"]["downstream"][199]["name"], "t300");
}

#[test]
fn exports_hold_the_graph() {
    let mut dashboard = warehouse();
    let events: Vec<Value> =
        dashboard.text("/lineage.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let of = |job: &str| events.iter().find(|event| event["job"]["name"] == job).unwrap();
    assert!(list(&of("stage")["inputs"]).contains(&json!({"namespace": "s3://in", "name": "a.csv"})));
    assert_eq!(column(&of("cube")["inputs"], "name"), json!(["A", "B"]));
    assert_eq!(of("check")["outputs"], json!([]));

    dashboard.add([moving("say \"hi\" \\", &[("", "C")])]);
    let dot = dashboard.text("/lineage.dot?table=C");
    assert!(dot.contains(r#"[shape=box, label="say \"hi\" \\"];"#), "{dot}");
    assert_eq!(dot.matches(" -> ").count(), 1);
}
