use std::io::Write;

use events::{EventType, Outcome, Phase, Record};
use formats::Arrival;

use crate::*;

fn with(fields: &str) -> String {
    format!(r#"{{"name": "A", "status": "Completed", {fields}}}"#)
}

#[test]
fn aspires_etl_structure_is_read() {
    let event = one(r#"{"Event Name": "Bload1", "Sainsburys Tech Owner": "Banana Squad", "Status": "Started",
            "Event DateTime": "03/11/2021:05:15", "Event Source To Target": ["A:B", "C: D"], "Next Event": "Bload2"}"#);
    assert_eq!((&*event.name, event.owner.as_deref()), ("Bload1", Some("Banana Squad")));
    assert_eq!((event.r#type, event.status, event.time), (EventType::ETL, Phase::Started, at("2021-11-03T05:15Z")));
    assert_eq!(edges(&event), ["A>B", "C>D"]);
    assert_eq!(event.next_events, ["Bload2"]);
}

#[test]
fn a_check_is_known_by_its_outcome_or_its_target() {
    let event = one(with(r#""Event Target": "s3://bucket/a:b""#));
    assert_eq!((event.r#type, edges(&event)), (EventType::DQ, vec![">s3://bucket/a:b".into()]));
    let event = one(with(r#""EVENT_OUTCOME": "warning""#));
    assert_eq!((event.r#type, event.outcome), (EventType::DQ, Some(Outcome::Warning)));
    assert_eq!(one(with(r#""Event Type": "ETL", "Event Outcome": "N/A", "Event Target": "T""#)).r#type, EventType::ETL);
    assert_says(&refusal(with(r#""type": "ETL", "outcome": "Pass""#)), &["outcome: only for DQ"]);
}

#[test]
fn edges_come_in_many_shapes() {
    for fields in [
        r#""source_to_target": {"A": ["B", "C"]}"#,
        r#""source_to_target": {"A": "B", "A": "C"}"#,
        r#""source_to_target": [{"Source": "A", "target": "B"}, "A -> C"]"#,
        r#""source": "A", "targets": ["B", "C"]"#,
    ] {
        let event = one(with(fields));
        assert_eq!((event.r#type, edges(&event)), (EventType::ETL, vec!["A>B".into(), "A>C".into()]), "{fields}");
    }
    assert_says(&refusal(with(r#""source_to_target": {"source": "A", "traget": "B"}"#)), &["other than source"]);
}

#[test]
fn a_curly_quote_is_named_with_its_place() {
    assert_says(&refusal("{ “Event Name”: “Bload1 }"), &["curly quote “ at line 1, column 3"]);
    assert_says(&refusal("\n{\n \"name\": \"é”, \"status\": \"Started\"}"), &["curly quote ” at line 3, column 12"]);
    assert_eq!(one(with(r#""message": "said “no”""#)).message.as_deref(), Some("said “no”"));
}

#[test]
fn every_bad_event_is_named_with_its_field_and_what_is_allowed() {
    let lines = [
        &with(r#""rows": 1"#),
        r#"{"name": "B", "status": "Done", "metrics": {"rows": "many"}}"#,
        "",
        r#"{"name": "C","#,
        r#"{"status": "Started", "time": "soon"}"#,
    ];
    let problems = formats::read(lines.join("\r\n").as_bytes(), &options()).unwrap_err();
    let places: Vec<_> =
        problems.listed.iter().map(|p| (p.event.unwrap(), p.line.unwrap(), p.field.as_deref())).collect();
    let expected = [
        (2, 2, Some("status")),
        (2, 2, Some("metrics.rows")),
        (3, 4, None),
        (4, 5, Some("time")),
        (4, 5, Some("name")),
    ];
    assert_eq!(places, expected);
    assert_eq!(
        problems.listed[0].to_string(),
        r#"event 2 "B" (line 2): status: "Done" is not allowed; use one of Started, Running, Completed, Failed, Aborted"#
    );
}

#[test]
fn input_that_holds_no_events_is_refused() {
    for (input, cause) in [
        (" \n", "empty"),
        ("[1]", "1 is not an event"),
        (r#"[{"name": "A", "status": "Started"}"#, "no closing ]"),
        ("{'name': 'A'}", "single quote"),
        (r#"{"name": "A", "status": "Started",}"#, "trailing comma"),
        (&with(r#""rows": NaN"#), "not finite"),
        (&with(r#""rows": "inf""#), "not a finite number"),
        (&with(&format!(r#""labels": {}"#, "[".repeat(10_000))), "nested over"),
        (&with(r#""topic": "runs""#), "is not an event"),
        (&with(r#""Event Name": "B""#), "given twice"),
        (&with(r#""attempt": 1.5"#), "whole number"),
        (&with(r#""stage": "a\nb""#), "control character"),
        (&with(r#""time": "2021-11-03 05:00", "started_at": "2021-11-03 06:00""#), "after the event's time"),
        ("hello", "neither JSON"),
    ] {
        assert_says(&refusal(input), &[cause]);
    }
    assert_eq!(read("[]"), []);
}

#[test]
fn an_unknown_key_is_never_dropped() {
    assert_says(&refusal(with(r#""metrcs": {"rows": 1}"#)), &["metrcs: not a field; did you mean metrics?"]);
    assert_says(&refusal(with(r#""bussiness_date": "2021-11-03""#)), &["did you mean business_date?"]);
    let batch = formats::read(with(r#""Rows Read": "12", "host": "etl1""#).as_bytes(), &options()).unwrap();
    assert_eq!((metric(&batch.events[0], "rows_read"), label(&batch.events[0], "host")), (Some(12.0), Some("etl1")));
    assert_says(&batch.warnings[0], &["\"host\"", "kept as a label"]);
}

#[test]
fn printed_events_read_back() {
    let full = with(
        r#""owner": "O", "outcome": "Fail", "time": "2021-11-03T05:15:00.123Z", "source_to_target": ["A:B", "C"],
        "next_events": ["N"], "run_id": 12345678901234567890, "attempt": 2, "stage": "S", "task": "T", "step_id": 0,
        "business_date": "2021-11-02", "started_at": 1635916000, "metrics": {"rows": 0.1}, "labels": {"n": 5, "e": ""},
        "message": "a\nb", "cycle_id": "C", "environment": "prod""#,
    );
    assert_eq!(one(&full).run_id.as_deref(), Some("12345678901234567890"));
    for event in [one(full), one(with(r#""owner": null"#))] {
        assert_eq!(one(serde_json::to_string(&Record::from(event.clone())).unwrap()), event);
    }
}

#[test]
fn events_with_no_time_are_new_and_in_order_even_across_requests() {
    let (input, options) = (format!("{}\n", with(r#""rows": 1"#)).repeat(30), options());
    let events = [read_with(&input, &options), read_with(&input, &options.at(Time(options.now.0 + 2)))].concat();
    assert_eq!(events[0].time, options.now);
    assert!(events.is_sorted_by(|a, b| a.time < b.time));
    assert_eq!(events.iter().map(|event| &event.event_id).collect::<std::collections::HashSet<_>>().len(), 60);
}

#[test]
fn a_retry_is_the_same_event_at_any_sidecar() {
    let id = |fields: &str, options: &Options| read_with(with(fields), options).remove(0).event_id;
    let other = Options { owner: Some("O".into()), now: at("2022-01-01T00:00Z"), ..options() };
    let first = id(r#""time": "2021-11-03T05:15Z", "stage": "x""#, &options());
    assert_eq!(first, id(r#""Stage": "x", "Event DateTime": "03/11/2021:05:15""#, &other));
    assert_ne!(first, id(r#""time": "2021-11-03T05:15Z", "task": "x""#, &options()));
    assert_ne!(first, id(r#""time": "2021-11-03T05:15Z", "stage": "x", "rows": 0"#, &options()));
}

#[test]
fn old_and_future_events_are_accepted_with_a_warning() {
    let read_at = |time: &str, arrival| {
        let input = with(&format!(r#""time": "{time}""#));
        let batch = formats::read(input.as_bytes(), &Options { arrival, ..options() }).unwrap();
        (batch.events[0].historical, batch.warnings.concat())
    };
    assert_eq!(read_at("2021-11-02T12:00Z", Arrival::Live), (false, String::new()));
    assert!(matches!(read_at("2021-11-02T11:59Z", Arrival::Live), (true, warning) if warning.contains("historical")));
    assert!(matches!(read_at("2021-11-03T13:00Z", Arrival::Live), (false, warning) if warning.contains("time_zone")));
    assert_eq!(read_at("2020-01-01T00:00Z", Arrival::Replay), (false, String::new()));
    assert_eq!(read_at("2021-11-03T12:00Z", Arrival::Import), (true, String::new()));
    let import = Options { arrival: Arrival::Import, ..options() };
    assert_says(&formats::read(with(r#""rows": 1"#).as_bytes(), &import).unwrap_err().to_string(), &["time: required"]);
}

#[test]
fn the_receiver_gives_its_owner_and_keeps_to_its_environment() {
    let prod = Options { owner: Some("Ops".into()), environment: Some("prod".into()), ..options() };
    let event = read_with(with(r#""environment": "PROD""#), &prod).remove(0);
    assert_eq!((event.owner.as_deref(), event.environment.as_deref()), (Some("Ops"), Some("prod")));
    let problems = formats::read(with(r#""environment": "dev""#).as_bytes(), &prod).unwrap_err();
    assert_says(&problems.to_string(), &["environment: \"dev\" is not this environment"]);
}

#[test]
fn limits_are_enforced() {
    let too_large = |input: String| formats::read(input.as_bytes(), &options()).unwrap_err().too_large;
    assert!(too_large(with(&format!(r#""message": "{}""#, "x".repeat(formats::limits::EVENT_BYTES)))));
    assert!(too_large(with(&format!(r#""next_events": [{}null]"#, "null,".repeat(formats::limits::LIVE_VALUES)))));
    assert!(!too_large(with(&format!(r#""run_id": "{}""#, "x".repeat(513)))));
    let names = serde_json::to_string(&(0..40).collect::<Vec<_>>()).unwrap();
    assert_says(&refusal(with(&format!(r#""sources": {names}, "targets": {names}"#))), &["more than 1000"]);
    assert_says(&refusal("{}\n".repeat(500)), &["and 900 more"]);
}

#[test]
fn large_compressed_and_wide_text_reads_as_plain_text_does() {
    let lines: Vec<_> =
        (0..20_000).map(|n| with(&format!(r#""time": {}, "message": "é{n}""#, 1635916000 + n))).collect();
    let expected = read(lines.join("\n"));
    assert_eq!(expected[19_999].message.as_deref(), Some("é19999"));
    let array = format!("\u{feff}[{}]", lines.join(","));
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&array.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).unwrap();
    assert!(read(gzip.finish().unwrap()) == expected);
    assert_says(&refusal(lines.join("\n") + "\n{]"), &["event 20001 (line 20001)"]);
}

#[test]
fn an_event_built_in_code_is_checked_and_completed() {
    let draft = Status { name: "A".into(), status: Phase::Started, ..Status::default() };
    let event = formats::finish(draft, &options()).unwrap();
    assert_eq!((event.time, event.r#type, event.event_id.len()), (options().now, EventType::ETL, 22));
    assert_says(&formats::finish(Status::default(), &options()).unwrap_err().to_string(), &["name: required"]);
}
