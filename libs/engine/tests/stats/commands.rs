//! Operators' commands.

use engine::stats::History;
use events::Action::*;
use events::Phase::*;
use events::{Command, Level, PastValue, Status};

use crate::bench::*;

fn thirty_days(config: &str) -> Bench {
    let mut bench = Bench::new(config);
    bench.send((0..30).map(|day| load(day, near(1000.0, day))));
    bench
}

fn past(day: i64, value: f64) -> PastValue {
    PastValue { metric: "rows".into(), time: at(day, 5, 0), value, ..PastValue::default() }
}

fn expected_next(bench: &mut Bench) -> Option<f64> {
    bench.send([load(39, 1.0)]).last_run().metrics.get("rows").unwrap().expected
}

#[test]
fn accept_clears_the_outlier_and_makes_it_normal() {
    for method in [THREE_SIGMA, ""] {
        let mut bench = thirty_days(method);
        let flagged = bench.send((30..33).map(|day| load(day, 0.0))).last_run();
        assert!(bench.health().empty_load);
        let accepted = bench.restart().forget_outputs().deliver([command(Accept)]).last_run();
        assert_eq!((&accepted.run_key, accepted.revision), (&flagged.run_key, flagged.revision + 1));
        assert_eq!((accepted.metrics.get("rows").unwrap().outlier, bench.health().empty_load), (None, false));
        assert_eq!(bench.restart().send([load(33, 0.0)]).outliers("rows").len(), 0);
    }
}

#[test]
fn accept_for_one_metric_leaves_the_others() {
    let mut bench = thirty_days(THREE_SIGMA);
    bench.send([Status { time: at(30, 7, 0), ..load(30, 5000.0) }]);
    let run = bench.deliver([Command { metric: Some("rows".into()), ..command(Accept) }]).last_run();
    assert_eq!(["rows", "duration_s"].map(|metric| run.metrics.get(metric).unwrap().outlier.is_some()), [false, true]);
}

#[test]
fn accept_takes_a_missing_metric_as_gone_for_good() {
    let without = |day| Status { metrics: Default::default(), ..load(day, 0.0) };
    let mut bench = thirty_days("");
    assert_eq!(bench.send([without(30)]).last_run().missing_metrics, ["rows"]);
    assert!(bench.deliver([command(Accept)]).last_run().missing_metrics.is_empty());
    assert!(bench.send([without(31)]).last_run().missing_metrics.is_empty());
}

#[test]
fn an_excluded_run_leaves_the_baseline_as_if_it_had_never_been() {
    for (method, days) in [(THREE_SIGMA, 30), (THREE_SIGMA, 5), ("", 30)] {
        let rows = |day| if day == 2 { 90_000.0 } else { near(1000.0, day) };
        let history = (0..days).map(|day| PastValue { excluded: day == 2, ..past(day, rows(day)) }).collect();
        let (mut bench, mut plain) = (Bench::new(method), Bench::new(method));
        bench.send((0..days).map(|day| load(day, rows(day)))).deliver([Command { history, ..command(Exclude) }]);
        bench.restart().send((days..35).map(|day| load(day, rows(day))));
        plain.send((0..35).filter(|day| *day != 2).map(|day| load(day, rows(day))));
        let (actual, wanted) = (expected_next(&mut bench).unwrap(), expected_next(&mut plain).unwrap());
        assert!((actual - wanted).abs() < 1.0, "{method} {days}: {actual} for {wanted}");
    }
}

#[test]
fn rebuild_learns_only_the_history_that_it_is_given() {
    let rebuild = |history| Command { history, metric: Some("rows".into()), ..command(Rebuild) };
    let mut bench = thirty_days(THREE_SIGMA);
    assert_eq!(
        expected_next(bench.deliver([rebuild((0..12).map(|day| past(day, 70.0)).collect())]).restart()),
        Some(70.0)
    );
    assert!(bench.last_run().metrics.get("duration_s").unwrap().expected.is_some());
    assert_eq!(expected_next(thirty_days("").deliver([rebuild(Vec::new())]).restart()), None);
}

#[test]
fn a_muted_job_is_judged_and_does_not_page_until_the_mute_ends() {
    let mut bench = Bench::new("[[job]]\nmatch = 'load'\ndue = '0 10 * * *'");
    bench.deliver([Command { until: Some(at(1, 0, 0)), ..command(Mute) }]).restart();
    assert!(bench.until(at(0, 23, 0)).health().muted);
    assert!(!bench.until(at(1, 11, 0)).health().muted);
    assert_eq!(bench.sla("deadline").iter().map(|sla| sla.pages).collect::<Vec<_>>(), [false, true]);
    assert!(!bench.deliver([Command { until: Some(at(9, 0, 0)), ..command(Mute) }, command(Unmute)]).health().muted);
}

#[test]
fn a_retired_job_is_not_awaited_until_it_runs_again() {
    let mut bench = thirty_days("[[job]]\nmatch = 'load'\ndue = '0 10 * * *'");
    bench
        .send([event(Failed, at(30, 5, 0))])
        .until(at(30, 11, 0))
        .deliver([command(Retire)])
        .restart()
        .until(at(37, 0, 0));
    assert_eq!(bench.sla("deadline").iter().map(|sla| sla.status).collect::<Vec<_>>(), [Level::Alert, Level::OK]);
    assert_eq!((bench.health().name.as_str(), bench.replay.commit().len()), ("", 1));
    assert_eq!(expected_next(&mut bench), None);
    assert!(bench.until(at(40, 11, 0)).health().deadline_missed);
}

#[test]
fn a_command_for_an_unknown_job_leaves_nothing_behind() {
    let mut bench = Bench::new("");
    assert!(
        bench
            .deliver([Accept, Exclude, Rebuild, Unmute, Fire, events::Action::Unknown].map(command))
            .replay
            .commit()
            .is_empty()
    );
}

/// Fills in a command from all that has been published, as the HTTP side does.
fn with_history(bench: &Bench, earlier: &[Command], command: Command) -> Result<Command, String> {
    let mut history = History::of(&command);
    bench
        .replay
        .outputs
        .iter()
        .cloned()
        .chain(earlier.iter().cloned().map(Into::into))
        .for_each(|record| history.add(record));
    Ok(Command { history: history.values()?, ..command })
}

#[test]
fn a_rebuild_from_the_runs_topic_gives_the_same_limits_again() {
    for method in [THREE_SIGMA, ""] {
        let [mut bench, mut plain] = [(); 2].map(|()| thirty_days(method));
        for bench in [&mut bench, &mut plain] {
            bench.send([
                load(30, 0.0),
                Status { status: Failed, ..load(31, 5.0) },
                load(32, 1020.0).label("partial", "true"),
            ]);
        }
        let rebuild = with_history(&bench, &[], command(Rebuild)).unwrap();
        assert_eq!(
            bench.deliver([rebuild]).send([load(33, 999.0)]).last_run(),
            plain.send([load(33, 999.0)]).last_run()
        );
    }
}

#[test]
fn history_leaves_out_earlier_exclusions_and_what_is_before_since() {
    let bench = thirty_days("");
    let exclude = |run_id: &str| Command { run_id: Some(run_id.into()), ..command(Exclude) };
    let rebuild = Command { since: Some(at(20, 0, 0)), metric: Some("rows".into()), ..command(Rebuild) };
    let history = with_history(&bench, &[exclude("day21")], rebuild).unwrap().history;
    assert_eq!(history, [20].into_iter().chain(22..30).map(|day| past(day, near(1000.0, day))).collect::<Vec<_>>());
    for run_id in ["day21", "no such run"] {
        assert!(
            with_history(&bench, &[exclude("day21")], exclude(run_id)).unwrap_err().contains("has no Completed run")
        );
    }
}

#[test]
fn a_long_history_is_cut_to_the_newest_values_that_fit_in_a_record() {
    let mut bench = Bench::new(THREE_SIGMA);
    bench.send((0..3000).map(|day| load(day, 1.0).label("log", &"x".repeat(200))));
    let rebuild = with_history(&bench, &[], command(Rebuild)).unwrap();
    assert_eq!(rebuild.history.last().unwrap().time, at(2999, 5, 0));
    let mut bytes = Vec::new();
    events::avro::write_datum(&rebuild.into(), &mut bytes);
    assert!((500_000..900_000).contains(&bytes.len()), "{}", bytes.len());
}
