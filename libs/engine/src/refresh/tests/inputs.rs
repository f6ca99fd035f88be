//! What makes a rule fire, and what holds it back.

use events::RefreshStatus::{Blocked, Succeeded, Waiting};
use events::{Level, Outlier, Sla};

use super::*;
use crate::refresh::Trouble;

#[test]
fn a_run_gives_one_refresh_in_any_order() {
    let events = [started("A/1", 300), event("A/1", Phase::Running, 310), done("A/1", 320)];
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut bench = Bench::new([rule("'A'")]);
        bench.send(order.map(|at| events[at].clone())).assert_stands(1, Succeeded, "");
    }
}

#[test]
fn a_second_completed_is_no_second_refresh_and_a_rerun_is() {
    let mut bench = Bench::new([checked("'A'", "'Q'")]);
    bench.send([started("A/1", 1), done("A/1", 2), check("Q", Outcome::Pass, 3)]).restart();
    bench.send([done("A/1", 4)]).assert_stands(1, Succeeded, "");
    bench.send([started("A/1", 5), done("A/1", 6), check("Q", Outcome::Pass, 7)]).assert_stands(2, Succeeded, "");
    assert_ne!(bench.requests()[0].refresh_id, bench.requests()[1].refresh_id);
}

#[test]
fn inputs_are_matched_by_business_date() {
    let mut bench = Bench::new([rule("'A', 'B'")]);
    bench.send([on(MON, done("A", 300)), on(TUE, done("B", 1700))]);
    assert_eq!(bench.fired(), 0);
    bench.send([on(TUE, done("A", 1740))]);
    assert_eq!(bench.dates_fired(), [Some(TUE)]);
    let view = bench.replay.machine.view("cube", at(1800)).unwrap();
    let messages: Vec<_> = view.dates.iter().map(|date| (date.status, date.message.as_str())).collect();
    assert_eq!(messages[0].0, Succeeded);
    assert_eq!(messages[1], (Waiting, "cube for 2027-01-04 is waiting: B has not run for 2027-01-04"));
    bench.send([on(MON, done("B", 1900))]);
    assert_eq!(bench.dates_fired(), [Some(TUE), Some(MON)]);
}

#[test]
fn a_newer_start_or_failure_withdraws_an_input() {
    for dated in [|event| on(MON, event), |event| event] {
        let mut bench = Bench::new([rule("'A', 'B'")]);
        bench.send([done("A/1", 1), started("A/2", 2), done("B/1", 3)].map(dated)).assert_stands(
            0,
            Waiting,
            "A is running",
        );
        bench.send([dated(failed("A/2", 4))]).assert_stands(0, Blocked, "A failed");
        bench.send([dated(done("A/3", 5))]).assert_stands(1, Succeeded, "");
    }
}

#[test]
fn a_failure_that_will_be_retried_is_still_running() {
    let ticket = Rule { after: inputs("'A'"), on: vec![Trouble::Failure], ..Rule::named("ticket".into()) };
    let retried = Status { labels: [("will_retry", "true".into())].into_iter().collect(), ..failed("A/1", 2) };
    let mut bench = Bench::new([rule("'A'"), ticket]);
    bench.send([started("A/1", 1), retried]).assert_stands(0, Waiting, "A is running");
    bench.send([started("A/1", 3), done("A/1", 4)]).assert_stands(1, Succeeded, "cube");
}

#[test]
fn event_times_decide_and_not_arrival() {
    let mut bench = Bench::new([rule("'A', 'B'")]);
    bench.send([failed("A/2", 20), done("A/1", 10), done("B/1", 30)]).assert_stands(0, Blocked, "A failed");
    bench.send([done("A/4", 50), failed("A/3", 40)]).assert_stands(1, Succeeded, "");
}

#[test]
fn an_older_run_that_ends_later_has_written_last() {
    let mut bench = Bench::new([rule("'A'")]);
    bench.send([started("A/1", 1), started("A/2", 2), started("A/3", 3), done("A/1", 4)]).assert_stands(0, Waiting, "");
    bench.send([done("A/3", 5), failed("A/2", 6)]).assert_stands(1, Blocked, "A failed");
}

#[test]
fn a_hung_older_run_does_not_block_when_it_is_abandoned() {
    let mut bench = Bench::new([rule("'A'")]);
    bench.send([started("A/1", 1), started("A/2", 2), done("A/2", 3)]).wait(5 * 86_400);
    bench.assert_stands(1, Succeeded, "");
}

#[test]
fn a_start_that_has_no_date_yet_withdraws_the_dated_run() {
    let mut bench = Bench::new([rule("'A', 'B'")]);
    bench.send([on(MON, done("A/1", 1)), started("A/2", 2), on(MON, done("B/1", 3))]);
    bench.assert_stands(0, Waiting, "A is running");
    bench.send([on(MON, done("A/2", 4))]);
    assert_eq!(bench.dates_fired(), [Some(MON)]);
}

#[test]
fn only_the_named_level_counts() {
    let part = |step: &str, event| Status { stage: Some("load".into()), step_id: Some(step.into()), ..event };
    let by_stage = Rule { name: "early".into(), report_as: "early".into(), ..rule("{ job = 'A', stage = 'load' }") };
    let mut bench = Bench::new([rule("'A'"), by_stage]);
    bench.send([
        started("A/1", 1),
        part("x", started("A/1", 2)),
        part("y", started("A/1", 3)),
        part("y", done("A/1", 4)),
    ]);
    assert_eq!(bench.fired(), 0);
    bench.send([part("x", done("A/1", 5))]).assert_stands(1, Succeeded, "early");
    bench.send([done("A/1", 6)]).assert_stands(2, Succeeded, "cube");
}

#[test]
fn a_table_needs_each_of_its_writers_and_ignores_case() {
    let mut bench = Bench::new([rule("{ table = 'ADW_SALES' }, 'B'")]);
    bench.send([
        writing("adw_sales", done("A/1", 1)),
        writing("other", failed("X/1", 2)),
        started("A/2", 3),
        done("B", 4),
    ]);
    bench.assert_stands(0, Waiting, "A is running");
    bench.send([writing("ADW_SALES", started("C/1", 5)), done("A/2", 6)]).assert_stands(0, Waiting, "C is running");
    bench.send([done("C/1", 7)]).assert_stands(1, Succeeded, "");
    bench.send([writing("ADW_SALES", check("Q", Outcome::Pass, 8))]).assert_stands(1, Succeeded, "");
}

#[test]
fn one_loader_of_many_tables_is_followed_for_each() {
    let mut bench = Bench::new([rule("{ table = 'T0' }, 'B'")]);
    bench.send((0..50).map(|n| writing(&format!("T{n}"), done(&format!("loader/{n}"), n))));
    bench.send([done("B", 60)]).assert_stands(1, Succeeded, "");
}

#[test]
fn a_glob_waits_for_every_match_that_has_begun() {
    let mut bench = Bench::new([rule("'*'")]);
    bench.send([started("a", 1), started("b", 2), done("a", 3)]).assert_stands(0, Waiting, "b is running");
    bench.send([done("b", 4)]).assert_stands(1, Succeeded, "");
    bench.send([done("a", 1440)]).assert_stands(2, Succeeded, "");
}

#[test]
fn any_needs_one_and_losing_another_is_no_news() {
    let mut bench = Bench::new([rule("{ any = ['A', 'B'] }")]);
    bench.send([failed("A", 1)]).assert_stands(0, Waiting, "");
    bench.send([done("B", 2), done("A", 3), started("B", 4), failed("B", 5)]).assert_stands(2, Succeeded, "");
}

#[test]
fn undated_inputs_must_be_within_six_hours() {
    let mut bench = Bench::new([rule("'A', 'B'")]);
    bench.send([done("A", 300), done("B", 310), done("A", 1740)]).assert_stands(
        1,
        Waiting,
        "B last ended 23 h 50 min before",
    );
    bench.send([done("B", 1750)]).assert_stands(2, Succeeded, "");

    let mut mixed = Bench::new([rule("'A', 'B'")]);
    mixed.send([on(MON, done("A", 300)), done("B", 310), done("B", 1730), on(TUE, done("A", 1740))]);
    assert_eq!(mixed.dates_fired(), [Some(MON), Some(TUE)]);
}

#[test]
fn a_fresh_input_is_a_condition_and_no_cause() {
    let mut bench = Bench::new([rule("'A', { job = 'stock', fresh = '26h' }")]);
    bench.send([on(Day(1), done("stock", 0)), on(MON, done("A", 1500))]).assert_stands(1, Succeeded, "");
    bench.send([on(TUE, done("A", 1600))]).assert_stands(1, Waiting, "`fresh` allows 1 d 2 h");
    bench.send([done("stock", 1700), done("stock", 1800)]);
    assert_eq!(bench.dates_fired(), [Some(MON), Some(TUE)]);

    let mut alone = Bench::new([rule("{ job = 'stock', fresh = '26h' }")]);
    alone.send([on(MON, done("stock", 1)), on(TUE, done("stock", 1441))]).assert_stands(2, Succeeded, "");
}

#[test]
fn yesterdays_check_does_not_cover_todays_load() {
    let mut bench = Bench::new([checked("'A'", "'Q'")]);
    bench.send([check("Q", Outcome::Pass, 1400), done("A", 1450)]).assert_stands(
        0,
        Waiting,
        "Q has not run since A did",
    );
    bench.send([check("Q", Outcome::Fail, 1460)]).assert_stands(0, Blocked, "Q reported Fail");
    assert!(bench.health().blocked);
    bench.send([done("A", 1470), check("Q", Outcome::Warning, 1480)]).assert_stands(1, Succeeded, "");
    let records = bench.records().count();
    bench.send([started("Q", 1490), check("Q", Outcome::Pass, 1491)]);
    assert_eq!((bench.records().count(), bench.health().blocked), (records, false));
}

#[test]
fn a_check_must_start_after_the_loads_that_it_covers_and_give_an_outcome() {
    let mut bench = Bench::new([checked("'A', 'B'", "'Q'")]);
    bench.send([started("Q", 1), writing("TA", done("A", 2)), writing("ta", check("Q", Outcome::Pass, 3))]);
    bench.send([writing("TB", done("B", 4))]).assert_stands(0, Waiting, "Q has not run since A did");
    bench.send([writing("TA", done("Q", 5))]).assert_stands(0, Blocked, "no outcome");
    bench
        .send([writing("TA", check("Q", Outcome::Pass, 6)), writing("TB", done("B", 7))])
        .assert_stands(2, Succeeded, "");
}

#[test]
fn nothing_fires_for_what_a_backlog_has_already_overturned() {
    let mut bench = Bench::new([checked("'A'", "'Q'")]);
    bench.restart_at(at(60));
    bench.backlog([done("A", 1), check("Q", Outcome::Pass, 2), check("Q", Outcome::Fail, 3)]);
    bench.assert_stands(0, Blocked, "Q reported Fail");
}

fn limited() -> Bench {
    Bench::new([Rule { within_limits: vec!["rows".into()], ..rule("'A'") }])
}

#[test]
fn within_limits_waits_for_the_verdict_on_that_very_attempt() {
    let (first, second) =
        (Status { attempt: Some(1), ..done("A/1", 1) }, Status { attempt: Some(2), ..done("A/1", 3) });
    let mut bench = limited();
    bench.send([first.clone()]).assert_stands(0, Waiting, "not yet been judged");
    bench.send([verdict(&first, 1000.0)]).assert_stands(1, Succeeded, "");
    bench.send([second.clone()]).send([verdict(&first, 1000.0)]).assert_stands(1, Waiting, "not yet been judged");
    bench.send([verdict(&second, 0.0)]).assert_stands(1, Blocked, "A has rows of 0; 900 to 1,100 expected");
    let mut accepted = verdict(&second, 0.0);
    accepted.metrics.get_mut("rows").unwrap().outlier = None;
    bench.send([accepted]).assert_stands(2, Succeeded, "");
}

#[test]
fn a_missing_metric_blocks_and_warm_up_passes() {
    let (first, second) = (done("A", 1), done("A", 2));
    let bare = |event| Run { metrics: Default::default(), ..verdict(event, 0.0) };
    let mut bench = limited();
    bench.send([bare(&first)]).send([first.clone()]).assert_stands(1, Succeeded, "");
    bench.send([second.clone()]).send([Run { missing_metrics: vec!["rows".into()], ..bare(&second) }]);
    bench.assert_stands(1, Blocked, "did not report rows");
}

#[test]
fn a_silent_stats_ends_in_blocked_until_it_speaks() {
    let mut bench = limited();
    bench.send([done("A", 1)]).wait(301);
    bench.assert_stands(0, Blocked, "is stats running?");
    bench.send([verdict(&done("A", 1), 1000.0)]).assert_stands(1, Succeeded, "");
}

#[test]
fn next_events_fires_a_rule_with_no_after() {
    let naming = |event| Status { next_events: vec!["cube".into()], ..event };
    let mut bench = Bench::new([rule("")]);
    bench.send([done("X", 1), naming(check("Q", Outcome::Fail, 2)), naming(started("A", 3))]);
    assert_eq!(bench.fired(), 0);
    bench.send([done("A", 4), naming(on(MON, done("B", 5))), naming(done("C", 6))]);
    assert_eq!(bench.fired(), 3);
}

#[test]
fn history_and_a_wrong_clock_do_no_harm() {
    let mut bench = Bench::new([rule("'A'")]);
    bench.send([Status { historical: true, ..done("A/0", 1) }]);
    assert_eq!(bench.records().count(), 0);
    bench.replay.send(failed("A/1", 525_600), at(2));
    bench.send([done("A/2", 3)]).assert_stands(1, Succeeded, "");
}

#[test]
fn settle_and_min_interval_merge_a_burst() {
    let (settle, min_interval) = (SignedDuration::from_mins(5), SignedDuration::from_mins(60));
    let mut bench = Bench::new([Rule { settle, min_interval, ..rule("'A'") }]);
    bench.send([done("A", 1), done("A", 4)]).assert_stands(0, Waiting, "quiet for 5 min");
    bench.send([done("A", 20), done("A", 30)]).restart();
    bench.catch_up();
    bench.wait_until(at(200));
    assert_eq!(bench.requests().iter().map(|step| step.time).collect::<Vec<_>>(), [at(9), at(69)]);
}

#[test]
fn rules_fire_on_trouble_once_each() {
    let on = vec![Trouble::Failure, Trouble::Outlier, Trouble::SlaAlert];
    let mut bench = Bench::new([Rule { on, ..rule("'A*'") }]);
    bench.send([
        done("A1/1", 1),
        failed("B/1", 2),
        failed("A1/2", 3),
        failed("A1/2", 4),
        check("A2", Outcome::Fail, 5),
    ]);
    assert_eq!(bench.fired(), 2);
    let outlier = |historical| Outlier { name: "A1".into(), historical, ..Outlier::default() };
    let sla = |status| Sla { name: "A1".into(), status, ..Sla::default() };
    assert_eq!(bench.send([outlier(true)]).send([sla(Level::Warning)]).fired(), 2);
    assert_eq!(bench.send([outlier(false)]).send([sla(Level::Alert), sla(Level::Alert)]).fired(), 4);
}
