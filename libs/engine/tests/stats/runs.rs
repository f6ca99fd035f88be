//! Which events make one run.

use std::collections::HashSet;

use engine::runs::Runs;
use events::Phase::*;
use events::{EventType, Outcome, Status, Time};

use crate::bench::*;

const FROM_THE_FIRST: &str = "[[job]]\nmatch = '*'\nmethod = 'three_sigma'\nmin_runs = 2\n";

/// How many refreshes the events could cause.
fn completions(events: impl IntoIterator<Item = Status>) -> usize {
    let (mut runs, mut seen) = (Runs::<()>::default(), HashSet::new());
    for event in events {
        runs.apply(event, at(9, 0, 0), &[], |change| seen.extend(change.completion()));
    }
    seen.len()
}

fn samples_from(feed: impl FnOnce(&mut Bench)) -> i32 {
    let mut bench = Bench::starting(FROM_THE_FIRST, at(0, 12, 0));
    bench.deliver([load(-2, 1000.0), load(-1, 1000.0)]);
    feed(&mut bench);
    bench.samples() - 2
}

#[test]
fn start_heartbeat_and_end_are_one_run_in_any_order() {
    for run_id in [Some("r".into()), None] {
        let events = [
            event(Started, at(0, 5, 0)),
            event(Running, at(0, 5, 10)),
            event(Completed, at(0, 5, 20)).metric("rows", 1000.0),
        ];
        let events = events.map(|event| Status { run_id: run_id.clone(), ..event });
        in_every_order("", &events, |runs| {
            let [run] = runs else { panic!("{runs:?}") };
            assert_eq!((run.status, value(run, "duration_s")), (Completed, Some(1200.0)));
            assert_eq!(run.message, "load completed in 20 min with 1,000 rows");
        });
        for order in orders(&events) {
            assert_eq!(completions(order.clone()), 1);
            assert_eq!(samples_from(|bench| _ = bench.deliver(order)), 1);
        }
    }
}

#[test]
fn a_second_completed_is_no_second_sample_even_across_a_restart() {
    let [first, second] = [20, 21].map(|minute| event(Completed, at(0, 5, minute)).id("r").metric("rows", 1000.0));
    assert_eq!(completions([first.clone(), second.clone()]), 1);
    assert_eq!(completions([second.clone(), first.clone()]), 1);
    assert_eq!(samples_from(|bench| assert_eq!(bench.deliver([first]).restart().deliver([second]).runs().len(), 3)), 1);
}

#[test]
fn a_repeat_makes_no_revision() {
    let events = [event(Started, at(0, 5, 0)).id("r").edge("A", "B"), load(0, 5.0).id("r").edge("A", "B")];
    assert_eq!(Bench::new("").send(events.clone()).send(events).revisions().len(), 2);
}

#[test]
fn the_highest_attempt_wins_and_nothing_of_a_lower_one_leaks() {
    let failure =
        event(Failed, at(0, 5, 50)).attempt(1).metric("rows", 3.0).label("error", "full").label("will_retry", "true");
    let events = [
        event(Started, at(0, 5, 0)).attempt(1).label("server", "a"),
        event(Started, at(0, 5, 30)).attempt(2),
        event(Completed, at(0, 5, 40)).attempt(2),
        Status { message: Some("disk full".into()), outcome: Some(Outcome::Fail), ..failure },
    ];
    in_every_order("", &events.map(|event| event.id("r")), |runs| {
        let [run] = runs else { panic!("{runs:?}") };
        assert_eq!((run.status, run.attempt, value(run, "duration_s")), (Completed, Some(2), Some(600.0)));
        assert_eq!((value(run, "rows"), run.outcome, &run.detail), (None, None, &None));
        assert_eq!(run.labels, [("server", "a".into())].into_iter().collect());
    });
}

#[test]
fn a_start_after_the_end_opens_a_new_attempt() {
    let events = [(Started, 0), (Completed, 10), (Started, 30), (Completed, 35)];
    let events = events.map(|(status, minute)| event(status, at(0, 5, minute)).id("r"));
    in_every_order("", &events, |runs| {
        assert_eq!((runs.len(), runs[0].attempt, value(&runs[0], "duration_s")), (1, Some(2), Some(300.0)));
    });
    assert_eq!(completions(events.clone()), 2);
    assert_eq!(completions(events.into_iter().rev()), 1, "only the last attempt was ever the newest");
}

#[test]
fn an_event_with_no_attempt_belongs_to_the_attempt_at_its_time() {
    let events = [
        event(Started, at(0, 5, 0)).attempt(1),
        event(Failed, at(0, 5, 10)).metric("rows", 1.0),
        event(Started, at(0, 5, 30)).attempt(2),
        event(Completed, at(0, 5, 45)),
    ];
    in_every_order("", &events.map(|event| event.id("r")), |runs| {
        let run = &runs[0];
        assert_eq!(
            (run.status, run.attempt, value(run, "duration_s"), value(run, "rows")),
            (Completed, Some(2), Some(900.0), None)
        );
    });
}

#[test]
fn an_unnumbered_end_before_a_retry_is_of_an_earlier_attempt() {
    let first = event(Completed, at(0, 1, 0)).id("r").metric("rows", 9.0);
    let events = [first, event(Completed, at(0, 1, 3)).id("r").attempt(2)];
    in_every_order("", &events, |runs| assert_eq!((runs[0].attempt, value(&runs[0], "rows")), (Some(2), None)));
    assert_eq!(completions(events), 2);
}

#[test]
fn a_later_event_erases_nothing_and_metrics_keep_their_latest_value() {
    let events = [
        event(Started, at(0, 5, 0)).edge("A", "B").edge("B", "B").with(|event| event.owner = Some("squad".into())),
        event(Running, at(0, 5, 1)).metric("rows", 9.0).metric("bytes", 1.0),
        event(Running, at(0, 5, 2)).metric("rows", 4.0),
        event(Failed, at(0, 5, 3)),
    ];
    in_every_order("", &events.map(|event| event.id("r")), |runs| {
        assert_eq!((runs[0].source_to_target.len(), runs[0].owner.as_deref()), (2, Some("squad")));
        assert_eq!((value(&runs[0], "rows"), value(&runs[0], "bytes")), (Some(4.0), Some(1.0)));
    });
}

#[test]
fn of_two_ends_at_one_instant_the_failure_wins() {
    let events = [Completed, Failed].map(|status| event(status, at(0, 5, 0)).id("r"));
    in_every_order("", &events, |runs| assert_eq!(runs[0].status, Failed));
}

#[test]
fn only_an_ends_outcome_counts_and_it_makes_a_check_of_an_unknown_type() {
    let start = event(Started, at(0, 5, 0)).id("r").with(|event| event.outcome = Some(Outcome::Fail));
    let run = Bench::new("").send([start, event(Completed, at(0, 5, 1)).id("r")]).last_run();
    assert_eq!((run.r#type, run.outcome), (EventType::DQ, None));
    assert_eq!(Bench::new("").send([load(0, 1.0)]).last_run().r#type, EventType::ETL);
}

#[test]
fn with_no_run_id_a_new_start_aborts_the_open_run() {
    let events = [event(Started, at(0, 5, 0)), event(Started, at(1, 5, 0)), event(Completed, at(1, 5, 20))];
    in_every_order("", &events, |runs| {
        let [monday, tuesday] = runs else { panic!("{runs:?}") };
        assert_eq!((monday.status, monday.started_at, value(monday, "duration_s")), (Aborted, Some(at(0, 5, 0)), None));
        assert_eq!((tuesday.status, value(tuesday, "duration_s")), (Completed, Some(1200.0)));
    });
}

#[test]
fn with_no_run_id_runs_can_follow_back_to_back() {
    let events = [(Started, 0), (Completed, 10), (Started, 10), (Completed, 30)];
    in_every_order("", &events.map(|(status, minute)| event(status, at(0, 5, minute))), |runs| {
        assert_eq!(runs.iter().map(|run| value(run, "duration_s")).collect::<Vec<_>>(), [Some(600.0), Some(1200.0)]);
    });
}

#[test]
fn a_bare_completed_every_night_is_a_new_run_with_no_duration() {
    let runs = Bench::new("").send((0..40).map(|day| event(Completed, at(day, 2, 0)))).runs();
    assert_eq!(runs.len(), 40);
    assert!(runs.iter().all(|run| run.metrics.is_empty() && run.revision == 1));
}

#[test]
fn with_no_run_id_each_group_pairs_by_itself() {
    let events = [(Started, 0, "a"), (Started, 5, "b"), (Completed, 10, "a"), (Completed, 45, "b")];
    let events = events.map(|(status, minute, customer)| event(status, at(0, 5, minute)).label("customer", customer));
    in_every_order("[[job]]\nmatch = '*'\ngroup_by = ['customer']", &events, |runs| {
        assert_eq!(runs.iter().map(|run| value(run, "duration_s")).collect::<Vec<_>>(), [Some(600.0), Some(2400.0)]);
    });
}

#[test]
fn a_duration_is_between_instants_whatever_their_offsets() {
    let [start, end] =
        ["2027-03-28T00:50:00+00:00", "2027-03-28T02:10:00+01:00"].map(|text| text.parse::<Time>().unwrap());
    let run = Bench::new("").send([event(Started, start), event(Completed, end)]).last_run();
    assert_eq!(value(&run, "duration_s"), Some(1200.0));
}

#[test]
fn rates_are_derived_only_where_they_have_a_meaning() {
    let counts = load(0, 2e6).metric("rows_read", 400.0).metric("rows_rejected", 4.0).metric("rows_total", 8000.0);
    let run = Bench::new("").send([counts]).last_run();
    let derived = ["seconds_per_million_rows", "reject_pct", "reject_total_pct"].map(|metric| value(&run, metric));
    assert_eq!(derived, [Some(600.0), Some(1.0), Some(0.05)]);
    let empty = load(0, 0.0).metric("rows_read", 0.0).metric("rows_rejected", 0.0).metric("cpu_s", f64::NAN);
    let run = Bench::new("").send([empty]).last_run();
    assert_eq!(
        run.metrics.iter().map(|(metric, _)| &**metric).collect::<Vec<_>>(),
        ["duration_s", "rows", "rows_read", "rows_rejected"]
    );
}

#[test]
fn a_silent_run_is_abandoned_and_its_end_still_counts() {
    let mut bench = Bench::new("");
    bench.send([event(Started, at(0, 5, 0)).id("r")]).until(at(3, 4, 59));
    assert_eq!(bench.last_run().status, Started);
    assert_eq!(bench.until(at(3, 5, 0)).last_run().status, Aborted);
    let run = bench.send([event(Completed, at(4, 5, 0)).id("r")]).last_run();
    assert_eq!((run.status, value(&run, "duration_s")), (Completed, Some(4.0 * 86_400.0)));
}

#[test]
fn past_the_horizon_a_repeat_is_ignored_and_a_new_attempt_starts_afresh() {
    let mut bench = Bench::new("");
    let hourly = |hour: i64| event(Completed, at(0, hour, 0)).since(at(0, hour, -9)).id(&hour.to_string());
    bench.send((0..1020).map(hourly)).restart();
    let late = |hour: i64| event(Running, at(0, hour, -1)).id(&hour.to_string()).label("late", "yes");
    assert_eq!(bench.deliver([late(1000)]).last_run().labels.len(), 1, "the newest 20 still merge");
    assert_eq!(bench.deliver([hourly(0), hourly(500), late(999)]).revisions().len(), 1021);
    let rerun = bench.send([event(Started, at(0, 1021, 0)).id("0")]).last_run();
    assert_eq!((rerun.status, rerun.revision, bench.runs().len()), (Started, 2, 1020));
}

#[test]
fn past_the_horizon_a_repeat_with_no_run_id_is_ignored() {
    let events = || (0..50).flat_map(|hour| [event(Started, at(0, hour, 0)), event(Completed, at(0, hour + 1, 0))]);
    let mut bench = Bench::new("");
    let count = bench.send(events()).revisions().len();
    assert_eq!(bench.restart().deliver(events()).revisions().len(), count);
}
