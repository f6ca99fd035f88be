//! From a request to its result, and what operators can do about it.

use events::RefreshStatus::{Blocked, Failed, Requested, Succeeded, Waiting};

use super::*;

#[test]
fn what_arrives_during_a_refresh_is_merged_into_one_more_per_date() {
    let mut bench = Bench::delivering(rule("'A'"));
    bench.send([1, 2, 3, 4].map(|minute| on(TUE, done("A", minute)))).send([on(MON, done("A", 5))]);
    assert_eq!(bench.fired(), 1);
    bench.succeed().succeed().succeed().wait(86_400);
    assert_eq!((bench.dates_fired(), bench.in_flight()), (vec![Some(TUE), Some(MON), Some(TUE)], None));
}

#[test]
fn a_merged_follow_up_is_dropped_if_its_input_is_withdrawn() {
    let mut bench = Bench::delivering(rule("'A'"));
    bench.send([done("A", 1), done("A", 2), failed("A", 3)]).succeed().assert_stands(1, Blocked, "A failed");
}

#[test]
fn tries_back_off_through_restarts_and_end_in_failed() {
    let mut bench = Bench::delivering(Rule { tries: 4, ..rule("'A'") });
    let id = bench.send([done("A", 1)]).in_flight();
    for least in [1000, 2000, 4000] {
        let refused_at = bench.refuse().replay.now();
        bench.restart();
        bench.catch_up();
        assert_eq!(bench.in_flight(), None);
        let next = bench.replay.machine.next_timer().unwrap();
        assert!((least..=least * 5 / 4).contains(&(next.0 - refused_at.0)));
        bench.wait_until(next);
        assert_eq!(bench.in_flight(), id);
    }
    bench.refuse().assert_stands(1, Failed, "failed on try 4: 503");
    assert!(bench.health().failed);
    assert_eq!(bench.order(Action::Retry).in_flight(), id);
    bench.succeed().assert_stands(2, Succeeded, "");
    assert!(!bench.health().failed);
}

#[test]
fn a_busy_rule_whose_target_is_down_shows_as_failed() {
    let mut bench = Bench::delivering(Rule { tries: 3, ..rule("'A'") });
    bench.send([done("A", 1)]);
    for minute in 2..5 {
        assert!(!bench.health().failed);
        bench.send([done("A", minute)]).refuse().assert_stands(minute as usize, Requested, "");
    }
    assert!(bench.health().failed && !bench.succeed().health().failed);
}

#[test]
fn retry_after_is_obeyed_up_to_an_hour() {
    let mut bench = Bench::delivering(rule("'A'"));
    bench.send([done("A", 1)]).answer(Tried::Again { cause: "429".into(), after: Some(SignedDuration::MAX) });
    assert_eq!(bench.replay.machine.next_timer(), Some(at(61)));
}

#[test]
fn a_try_cut_short_is_made_again_with_the_same_id_once_caught_up() {
    let mut bench = Bench::delivering(rule("'A'"));
    let id = bench.send([done("A", 1)]).in_flight();
    bench.restart();
    assert_eq!(bench.in_flight(), None);
    bench.catch_up();
    assert_eq!((bench.in_flight(), bench.fired()), (id, 1));
    bench.restart();
    bench.backlog([started("A", 2)]);
    assert_eq!(bench.in_flight(), None);
}

#[test]
fn no_retry_is_made_on_bad_data() {
    let mut bench = Bench::delivering(checked("'A'", "'Q'"));
    let id = bench.send([done("A", 1), check("Q", Outcome::Pass, 2)]).in_flight();
    bench.send([check("Q", Outcome::Fail, 3)]).refuse().wait(600);
    assert_eq!(bench.in_flight(), None);
    bench.assert_stands(1, Blocked, "Q reported Fail");
    assert_eq!(bench.send([check("Q", Outcome::Pass, 20)]).in_flight(), id);

    bench.answer(Tried::Failed("404".into())).send([started("A", 21)]).order(Action::Retry);
    assert_eq!(bench.in_flight(), None);
}

#[test]
fn release_lets_the_present_blockers_through_and_no_later_one() {
    let mut bench = Bench::new([checked("'A'", "'Q'")]);
    bench.send([done("A", 1), check("Q", Outcome::Fail, 2)]).order(Action::Release).assert_stands(1, Succeeded, "");
    bench.send([done("A", 3), check("Q", Outcome::Fail, 4)]).assert_stands(1, Blocked, "");
}

#[test]
fn a_released_check_does_not_cover_a_later_load() {
    let mut bench = Bench::new([checked("'A'", "'Q'")]);
    bench.send([done("A", 1), check("Q", Outcome::Fail, 2)]).order(Action::Release);
    bench.send([done("A", 3)]).assert_stands(1, Waiting, "Q has not run since");
}

#[test]
fn a_paused_rule_keeps_its_inputs_and_can_still_be_fired() {
    let mut bench = Bench::delivering(rule("'A'"));
    bench.order(Action::Pause).send([done("A", 1), done("A", 2)]).assert_stands(0, Waiting, "paused");
    assert!(bench.last().paused);
    bench.order(Action::Resume).assert_stands(1, Requested, "");
    bench.succeed().order(Action::Pause).order(Action::Fire).assert_stands(2, Requested, "fired by ops");
    let id = bench.in_flight();
    bench.answer(Tried::Failed("404".into())).order(Action::Retry);
    assert_eq!(bench.in_flight(), id);
    bench.succeed().order(Action::Resume);
    assert_eq!((bench.fired(), bench.in_flight()), (3, None));
}

#[test]
fn a_result_is_a_status_event_that_other_rules_can_follow() {
    let report = Rule { after: inputs("'cube'"), ..Rule::named("report".into()) };
    let mut bench = Bench::new([Rule { delivers: true, is_timed: true, ..rule("'A'") }, report]);
    bench.send([writing("T", on(MON, done("A", 1)))]).assert_stands(1, Waiting, "cube is running");
    bench.succeed().assert_stands(2, Succeeded, "report for 2027-01-04");
    let edge = Edge { source: Some("T".into()), target: Some("cube".into()) };
    let is_result = |record: &Record| matches!(record, Record::Status(event) if event.status == Phase::Completed && event.source_to_target == [edge.clone()]);
    assert!(bench.replay.outputs.iter().any(is_result));
}

#[test]
fn a_cube_stuck_waiting_is_overdue_until_it_refreshes() {
    let mut bench = Bench::new([Rule { due: Some("0 10 * * *".parse().unwrap()), ..rule("'A', 'B'") }]);
    bench.send([on(MON, done("A", 300)), on(MON, done("B", 310))]).wait_until(at(1440 + 599));
    bench.send([
        on(TUE, done("A", 1440 + 599)),
        on(Day(9), done("A/old", 1440 + 599)),
        on(Day(9), done("B", 1440 + 599)),
    ]);
    assert!(!bench.health().overdue);
    bench.restart_at(at(1440 + 601));
    bench.wait(120);
    bench.catch_up();
    bench.assert_stands(2, Waiting, "missed its deadline. cube for 2027-01-05 is waiting: B has not run");
    assert!(bench.last().overdue && bench.health().overdue);
    assert!(!bench.send([on(TUE, done("B", 1440 + 700))]).last().overdue);
    bench.wait_until(at(2 * 1440 + 601));
    assert!(bench.health().overdue);
}
