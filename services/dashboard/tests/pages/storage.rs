use dashboard::{Projection, Report};
use events::*;
use jiff::SignedDuration;
use jiff::tz::TimeZone;
use serde_json::json;

use crate::fixture::*;

fn every_kind_of_record() -> Vec<Record> {
    let edges = vec![Edge { source: Some("A".into()), target: Some("B".into()) }];
    let rows = Measure { outlier: Some(OutlierKind::Low), lower: Some(900.0), upper: Some(1100.0), ..value(0.0) };
    let odd = Run { revision: 3, source_to_target: edges, ..measured(completed("job", "1", 2.0, 3.0), "rows", rows) };
    vec![
        started("job", "1", 0.0).into(),
        Run { detail: Some("deadlock".into()), ..failed("job", "1", 0.0, 1.0) }.into(),
        outlier(&odd),
        sla(&odd, "deadline", Level::Alert, 2.0).into(),
        sla(&odd, "deadline", Level::OK, 3.0).into(),
        odd.into(),
        refresh("cube", RefreshStatus::Blocked, 0, 3.0).into(),
        refresh("cube", RefreshStatus::Succeeded, 0, 4.0).into(),
        command(Action::Exclude, "job", 5.0).into(),
        Note { about: NoteSubject::Table, ..note("B", "kept", 6.0) }.into(),
    ]
}

#[test]
fn repeats_change_no_page() {
    let pages = [
        "/now",
        "/job?name=job",
        "/run?job=job&run_id=1",
        "/cycles",
        "/reports",
        "/refresh?name=cube",
        "/table?name=B",
    ];
    let views =
        |dashboard: &Dashboard| pages.map(|page| dashboard.json(page)).map(|mut view| (view["as_of"].take(), view).1);
    let mut dashboard = Dashboard::with(every_kind_of_record());
    let once = views(&dashboard);
    every_kind_of_record().into_iter().rev().for_each(|record| dashboard.add([record]));
    assert_eq!(views(&dashboard), once);
}

#[test]
fn retention_drops_all_that_arrived_before_it_but_notes() {
    let mut dashboard = Dashboard::new();
    let (now, month) = (Time::now(), SignedDuration::from_hours(720));
    dashboard.projection.apply(&every_kind_of_record(), b"", now).unwrap();
    dashboard.projection.apply(&[completed("imported later", "1", 0.0, 1.0).into()], b"", now + month).unwrap();
    assert!(!dashboard.projection.expire(month, now + month).unwrap());
    assert_eq!(dashboard.json("/reports")["totals"]["runs"], 2);

    dashboard.projection.expire(month, now + month + month).unwrap();
    assert_eq!(dashboard.json("/reports")["totals"]["runs"], 1);
    assert_eq!(column(&dashboard.json("/cycles")["cycles"], "runs"), json!([1]));
    assert_eq!(dashboard.json("/table?name=B")["entry"]["edits"][0]["text"], "kept");
    assert_eq!(dashboard.get("/job?name=job").0, 404);
    let file = rusqlite::Connection::open(&dashboard.file).unwrap();
    for table in
        ["attempts", "errors", "findings", "troubles", "edges", "rules", "refreshes", "commands", "cycle_faults"]
    {
        assert_eq!(file.query_one(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)), Ok(0), "{table}");
    }
}

#[test]
fn positions_are_saved_with_their_records_or_not_at_all() {
    let mut dashboard = Dashboard::new();
    dashboard.projection.apply(&[completed("kept", "1", 0.0, 1.0).into()], b"first", Time::now()).unwrap();
    let refuse = "CREATE TRIGGER full BEFORE INSERT ON totals BEGIN SELECT RAISE(FAIL, 'disk full'); END";
    rusqlite::Connection::open(&dashboard.file).unwrap().execute_batch(refuse).unwrap();
    assert!(dashboard.projection.apply(&[completed("lost", "1", 0.0, 1.0).into()], b"second", Time::now()).is_err());
    assert_eq!(dashboard.projection.positions().unwrap().unwrap(), b"first");
    assert_eq!((dashboard.get("/job?name=kept").0, dashboard.get("/job?name=lost").0), (200, 404));
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("dashboard.db");
    rusqlite::Connection::open(&file).unwrap().pragma_update(None, "user_version", 99).unwrap();
    let before = std::fs::read(&file).unwrap();
    let error = Projection::open(&file, &[], TimeZone::UTC).err().unwrap();
    assert!(format!("{error:#}").contains("its format is 99"));
    assert_eq!(std::fs::read(&file).unwrap(), before);
}

#[test]
fn a_report_file_holds_charts_and_findings_and_refers_to_nothing_else() {
    let mut report = Report::new(TimeZone::UTC).unwrap();
    every_kind_of_record().iter().for_each(|record| report.add(record).unwrap());
    let file = report.finish().unwrap();
    assert!(file.contains("data-metric=\"rows\"") && file.contains("too few rows") && file.contains("<style>"));
    assert!(!file.contains("href=\"/") && !file.contains("src="));
    assert!(Report::new(TimeZone::UTC).unwrap().finish().unwrap().contains("No runs"));
}
