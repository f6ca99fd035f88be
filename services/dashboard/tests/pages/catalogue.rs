use events::*;
use serde_json::json;

use crate::fixture::*;

#[test]
fn search_finds_each_kind_of_thing() {
    let run = Run {
        owner: Some("Équipe Paie".into()),
        labels: [("source_id", "HR-77".into())].into_iter().collect(),
        source_to_target: vec![Edge { source: Some("sftp/staff.csv".into()), target: Some("DIM_STAFF".into()) }],
        detail: Some("ORA-00060: deadlock detected".into()),
        ..failed("payroll", "1", 0.0, 1.0)
    };
    let dashboard = Dashboard::with::<Record>([run.into(), note("payroll", "Ring the DBA", 2.0).into()]);
    for (words, groups) in [
        ("PAYROLL", json!(["jobs", "notes"])),
        ("hr-77", json!(["jobs"])),
        ("staff", json!(["tables", "sources"])),
        ("%C3%A9quipe", json!(["jobs", "tables", "owners"])),
        ("ora-00060+deadl", json!(["errors"])),
        ("dba+ring", json!(["notes"])),
        ("%22+OR+*+%25", json!([])),
    ] {
        assert_eq!(column(&dashboard.json(&format!("/catalogue?q={words}"))["groups"], "group"), groups, "{words}");
    }
}

#[test]
fn the_newest_edit_wins_in_any_order_and_the_others_are_history() {
    let mut dashboard = Dashboard::with([note("job", "new", 2.0), note("job", "old", 1.0), note("job", "new", 2.0)]);
    dashboard.add([completed("job", "1", 0.0, 1.0)]);
    assert_eq!(column(&dashboard.json("/job?name=job")["entry"]["edits"], "text"), json!(["new", "old"]));
    assert_eq!(dashboard.json("/catalogue?q=old")["groups"], json!([]));
}

#[test]
fn only_web_addresses_become_links() {
    let labels = [("log", "https://logs.example/1?a=b"), ("other", "javascript:alert(1)"), ("path", "file://x")];
    let labels = labels.into_iter().map(|(key, value)| (key, value.into())).collect();
    let page = Dashboard::with([Run { labels, ..completed("job", "1", 0.0, 1.0) }]).text("/run?job=job&run_id=1");
    assert!(
        page.contains("href=\"https://logs.example/1?a=b\"")
            && page.contains("<dd>javascript:alert(1)</dd><dt>path</dt><dd>file://x</dd>")
    );
}

#[test]
fn formulas_stay_text_in_csv() {
    let names = ["=1+1", " @SUM(A1)", "-x", "a,\"b\"", "plain"];
    let csv = Dashboard::with(names.map(|name| completed(name, "1", 0.0, 1.0))).text("/reports.csv");
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    let cells: Vec<String> = reader.records().map(|row| row.unwrap()[0].to_owned()).collect();
    assert_eq!(cells, ["' @SUM(A1)", "'-x", "'=1+1", "a,\"b\"", "plain"]);
}
