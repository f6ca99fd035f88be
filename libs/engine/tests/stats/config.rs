//! `[[job]]` blocks.

use crate::bench::*;

#[test]
fn blocks_merge_and_the_later_wins() {
    let text = "
        [[job]]
        match = 'lo*'
        min_runs = 3
        sla.rows = { warning = 10, alert = 20 }
        sla.duration_s = {}
        [[job]]
        match = 'load'
        sla.rows = { alert = '200%' }
        [[job]]
        match = 'other'
        min_runs = 50";
    let run = Bench::new(text).send((0..4).map(|day| load(day, 15.0))).last_run();
    let rows = run.metrics.get("rows").unwrap();
    assert_eq!((rows.warning_limit, rows.alert_limit.map(f64::round)), (Some(10.0), Some(30.0)));
    assert_eq!(run.metrics.get("duration_s").unwrap().sla, None);
}

#[test]
fn a_mistake_is_refused_with_its_line_and_what_is_allowed() {
    for (line, cause) in [
        ("windw = 5", "unknown field `windw`"),
        ("method = 'magic'", "`adaptive` or `three_sigma`"),
        ("min_runs = 0", "nonzero"),
        ("due = '10:00'", "not a cron schedule"),
        ("time_zone = 'Mars'", "not a time zone"),
        ("holidays = ['25/12/2027']", "not a date"),
        ("sla.rows = { alert = 'lots' }", "share of the mean"),
        ("sla.rows = { alert = nan }", "not a number"),
        ("sla.rows = { alarm = 5 }", "unknown field `alarm`"),
        ("sla.rows = { warning = 9, alert = 5 }", "warning limit is above"),
        ("sla.reject_pct = { alert = '5%' }", "for a limit of 5%, write 5"),
    ] {
        let error = config(&format!("[[job]]\nmatch = 'a'\n{line}")).unwrap_err().to_string();
        assert!(error.contains("line 3") && error.contains(cause), "{error}");
    }
}
