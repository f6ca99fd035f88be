use events::*;
use serde_json::json;

use crate::fixture::*;

const NONE: [&str; 0] = [];

#[test]
fn squads_and_their_troubles_come_worst_first() {
    let owned = |run, owner: &str| Run { owner: Some(owner.into()), ..run };
    let [odd, slow] =
        [owned(completed("odd", "1", 0.0, 1.0), "Finance"), owned(completed("slow", "1", 0.0, 1.0), "Sales")];
    let usual = owned(completed("usually-slow", "1", 0.0, 1.0), "Finance");
    let dashboard = Dashboard::with([
        outlier(&odd),
        sla(&slow, "duration_s", Level::Alert, 1.0).into(),
        Sla { pages: false, ..sla(&usual, "duration_s", Level::Alert, 1.0) }.into(),
        Sla { run_key: "".into(), ..sla(&started("never-seen", "", 0.0), "deadline", Level::Alert, 1.0) }.into(),
        refresh("cube", RefreshStatus::Blocked, 0, 1.0).into(),
        owned(failed("broken", "1", 0.0, 1.0), "Sales").into(),
        owned(completed("fine", "1", 0.0, 1.0), "Sales").into(),
        odd.into(),
        slow.into(),
        usual.into(),
    ]);
    let order =
        ["broken: Failed", "slow: Alert", "never-seen: Late", "cube: Blocked", "odd: Abnormal", "usually-slow: Alert"];
    assert_eq!(dashboard.troubles(), order);
    assert_eq!(dashboard.json("/now?owner=Sales")["counts"], json!({"Failed": 1, "Alert": 1}));
    assert_eq!(column(&dashboard.json("/now?standing=Abnormal")["squads"], "owner"), json!(["Finance"]));
}

#[test]
fn a_later_run_clears_a_finding_whichever_topic_is_read_first() {
    let odd = completed("job", "1", 0.0, 1.0);
    let findings = vec![outlier(&odd), sla(&odd, "duration_s", Level::Alert, 1.0).into()];
    let runs: Vec<Record> = vec![odd.into(), completed("job", "2", 2.0, 3.0).into()];
    for (first, second) in [(&findings, &runs), (&runs, &findings)] {
        let mut dashboard = Dashboard::with(first.clone());
        dashboard.add(second.clone());
        assert_eq!(dashboard.troubles(), NONE);
    }
}

#[test]
fn one_parallel_copy_does_not_clear_another() {
    let copy = |id: &str, end| Run {
        step_id: Some(id.into()),
        run_key: id.into(),
        ..step(completed("job", "1", 0.0, end), "load", None)
    };
    let mut dashboard = Dashboard::with([copy("a", 1.0).into(), outlier(&copy("a", 1.0)), copy("b", 2.0).into()]);
    assert_eq!(dashboard.troubles(), ["job: Abnormal"]);
    dashboard.add([step(completed("job", "2", 3.0, 4.0), "load", None)]);
    assert_eq!(dashboard.troubles(), NONE);
}

#[test]
fn a_failure_stands_through_a_retry_and_a_backfill_until_it_is_repaired() {
    let dated = |run, date| Run { business_date: Some(day(date)), ..run };
    let mut dashboard = Dashboard::with([
        dated(failed("job", "today", 0.0, 1.0), 0),
        dated(completed("job", "backfill", 1.0, 2.0), -30),
        dated(Run { revision: 3, ..started("job", "today", 3.0) }, 0),
    ]);
    assert_eq!(dashboard.troubles(), ["job: Failed"]);
    dashboard.add([dated(Run { revision: 4, ..completed("job", "today", 3.0, 4.0) }, 0)]);
    assert_eq!(dashboard.troubles(), NONE);
}

#[test]
fn a_backfill_does_not_hide_the_trouble_of_a_later_date() {
    let dated = |run, date| Run { business_date: Some(day(date)), ..run };
    let odd = dated(completed("odd", "today", 0.0, 1.0), 0);
    let dashboard = Dashboard::with([
        dated(failed("job", "today", 0.0, 1.0), 0).into(),
        dated(failed("job", "backfill", 1.0, 2.0), -30).into(),
        dated(completed("job", "backfill again", 2.0, 3.0), -30).into(),
        odd.clone().into(),
        outlier(&odd),
        dated(completed("odd", "backfill", 1.0, 2.0), -30).into(),
    ]);
    assert_eq!(dashboard.troubles(), ["job: Failed", "odd: Abnormal"]);
}

#[test]
fn a_failed_check_is_a_failure() {
    let check = |id, outcome, end| Run { outcome: Some(outcome), ..completed("check", id, 0.0, end) };
    let mut dashboard = Dashboard::with([check("1", Outcome::Fail, 1.0)]);
    assert_eq!(dashboard.troubles(), ["check: Failed"]);
    dashboard.add([check("2", Outcome::Pass, 2.0)]);
    assert_eq!(dashboard.troubles(), NONE);
}

#[test]
fn a_hung_run_stays_in_alert_while_another_completes() {
    let hung = Run { expected_end: Some(at(1.0)), ..started("job", "1", 0.0) };
    let alert = sla(&hung, "duration_s", Level::Alert, 1.25);
    let mut dashboard = Dashboard::with::<Record>([hung.into(), alert.into(), completed("job", "2", 1.0, 2.0).into()]);
    assert_eq!(dashboard.troubles(), ["job: Alert"]);
    assert_eq!(column(&dashboard.json("/now")["running"], "expected_end"), json!([at(1.0)]));
    let in_alert =
        dashboard.json(&format!("/reports?from={}&to={}", day(0), day(12)))["top_alert_s"][0]["value"].as_f64();
    assert!(in_alert.unwrap() > 9.0 * 86_400.0);

    // Its sender had been cut off: it ended in time.
    dashboard.add([completed("job", "1", 0.0, 1.0)]);
    assert_eq!(dashboard.troubles(), NONE);
    assert_eq!(dashboard.json("/now")["running_count"], 0);
}

#[test]
fn only_stats_ends_lateness() {
    let run = completed("job", "backfill", 10.0, 11.0);
    let mut dashboard =
        Dashboard::with::<Record>([sla(&run, "deadline", Level::Alert, 10.0).into(), run.clone().into()]);
    assert_eq!(dashboard.troubles(), ["job: Late"]);
    dashboard.add([sla(&run, "deadline", Level::OK, 12.0)]);
    assert_eq!(dashboard.troubles(), NONE);
    assert_eq!(column(&dashboard.json("/job?name=job")["deadlines"], "standing"), json!(["OK", "Late"]));
}

#[test]
fn history_is_never_trouble_and_clears_none() {
    let past = |run| Run { historical: true, ..run };
    let old = past(failed("old", "1", 0.0, 1.0));
    let dashboard = Dashboard::with([
        outlier(&old),
        sla(&old, "duration_s", Level::Alert, 1.0).into(),
        old.into(),
        past(started("old", "2", 2.0)).into(),
        failed("live", "1", 0.0, 1.0).into(),
        past(completed("live", "2", 2.0, 3.0)).into(),
    ]);
    assert_eq!(dashboard.troubles(), ["live: Failed"]);
    assert_eq!(dashboard.json("/now")["running_count"], 0);
    assert_eq!(list(&dashboard.json("/job?name=old")["runs"]).len(), 2);
}

#[test]
fn commands_mute_retire_and_accept() {
    let mut dashboard = Dashboard::with([failed("job", "1", 0.0, 1.0)]);
    dashboard.add([Command { until: Some(at(2400.0)), ..command(Action::Mute, "job", 2.0) }]);
    assert_eq!(dashboard.troubles(), NONE);
    assert_eq!(column(&dashboard.json("/now")["muted"], "name"), json!(["job"]));
    dashboard.add([Command { until: Some(at(4.0)), ..command(Action::Mute, "job", 3.0) }]);
    assert_eq!(dashboard.troubles(), ["job: Failed"]);
    dashboard.add([command(Action::Retire, "job", 5.0)]);
    assert_eq!(dashboard.troubles(), NONE);

    let back = completed("job", "2", 6.0, 7.0);
    dashboard.add([outlier(&back), back.into()]);
    dashboard.add([Command { metric: Some("bytes".into()), ..command(Action::Accept, "job", 8.0) }]);
    assert_eq!(dashboard.troubles(), ["job: Abnormal"]);
    dashboard.add([command(Action::Accept, "job", 9.0)]);
    assert_eq!(dashboard.troubles(), NONE);
}

#[test]
fn a_blocked_date_is_trouble_until_it_or_a_later_one_succeeds() {
    use RefreshStatus::*;
    let mut dashboard = Dashboard::with([
        refresh("cube", Blocked, 1, 1.0),
        refresh("cube", Succeeded, 0, 2.0),
        refresh("cube", Waiting, 2, 3.0),
    ]);
    assert_eq!(dashboard.troubles(), ["cube: Blocked"]);
    assert_eq!(column(&dashboard.json("/refresh?name=cube")["open"], "status"), json!(["Waiting", "Blocked"]));
    assert_eq!(column(&dashboard.json("/refreshes")["rules"], "standing"), json!(["Blocked"]));
    dashboard.add([refresh("cube", Succeeded, 2, 4.0)]);
    assert_eq!(dashboard.troubles(), NONE);
    assert_eq!(list(&dashboard.json("/refresh?name=cube")["history"]).len(), 4);
}

#[test]
fn pages_say_when_the_store_is_behind_the_bus() {
    let dashboard = Dashboard::new();
    assert!(dashboard.text("/").contains("has not yet caught up"));
    dashboard.site.freshness.caught_up(Time::now().plus_seconds(-7200.0));
    assert!(dashboard.text("/cycles").contains("last up to date with the bus 2 h"));
    dashboard.site.freshness.caught_up(Time::now().plus_seconds(3600.0));
    assert!(dashboard.json("/now")["behind"].is_null());
}

#[test]
fn one_customers_run_does_not_clear_anothers_trouble() {
    let of = |customer: &str, run| Run { labels: [("customer", customer.into())].into_iter().collect(), ..run };
    let odd = of("b", completed("feeds", "2", 1.0, 2.0));
    let good = |customer, end| of(customer, completed("feeds", customer, 2.0, end));
    let mut dashboard = Dashboard::with([
        of("a", failed("feeds", "1", 0.0, 1.0)).into(),
        outlier(&odd),
        odd.into(),
        good("c", 3.0).into(),
    ]);
    assert_eq!(dashboard.troubles(), ["feeds: Failed"]);
    dashboard.add([good("a", 4.0)]);
    assert_eq!(dashboard.troubles(), ["feeds: Abnormal"]);
    dashboard.add([good("b", 5.0)]);
    assert_eq!(dashboard.troubles(), NONE);
    assert_eq!(list(&dashboard.json("/job?name=feeds")["runs"]).len(), 5);
}
