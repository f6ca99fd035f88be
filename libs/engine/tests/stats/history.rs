//! Imported events beside live ones.

use std::collections::{HashMap, HashSet};

use engine::stats::{Stats, lasting};
use events::Phase::*;
use events::{Record, Status};

use machine::{Machine, Replay};

use crate::bench::*;

fn last_year(level: f64) -> impl Iterator<Item = Status> {
    (-365..0).map(move |day| load(day, if day == -100 { 0.0 } else { near(level, day) }).historical())
}

#[test]
fn importing_last_year_twice_moves_no_limit_and_pages_nobody() {
    for method in [THREE_SIGMA, ""] {
        let config = format!("{method}[[job]]\nmatch = 'load'\nsla.duration_s = {{ alert = 1500 }}");
        let live = || (0..30).map(|day| load(day, near(1000.0, day)));
        let (mut plain, mut bench) = (Bench::new(&config), Bench::new(&config));
        let bad = [
            event(Failed, at(29, 5, 20)).id("x"),
            load(-7, 1.0).id("y").since(at(-7, 1, 0)),
            event(Started, at(-3, 0, 0)),
        ];
        let import = || last_year(50.0).chain(bad.clone().map(With::historical));
        let before = bench.send(live()).health();
        bench.forget_outputs().deliver(import());
        assert_eq!((bench.runs().len(), bench.health()), (368, before));
        assert!(bench.replay.outputs.iter().all(|record| match record {
            Record::Run(run) => run.historical,
            Record::Outlier(outlier) => outlier.historical,
            Record::Sla(sla) => sla.historical && !sla.pages,
            _ => false,
        }));
        assert_eq!(bench.restart().forget_outputs().deliver(import()).replay.outputs, []);
        assert_eq!(bench.send([load(30, 990.0)]).last_run(), plain.send(live()).send([load(30, 990.0)]).last_run());
    }
}

#[test]
fn history_teaches_a_series_that_is_new_or_still_in_warm_up() {
    let config = format!("{THREE_SIGMA}window = 'all'");
    for live_runs in [0, 1, 9] {
        let mut bench = Bench::new(&config);
        bench.send((0..live_runs).map(|day| load(day, near(1000.0, day)))).deliver(last_year(1000.0).take(100));
        bench.restart().deliver(last_year(1000.0).skip(100)).until(at(9, 0, 0));
        assert_eq!(bench.outliers("rows").len(), 1, "the empty load of last year");
        assert_eq!(bench.samples(), 364 + live_runs as i32);
    }
}

#[test]
fn history_never_pairs_with_a_live_event_nor_flushes_the_live_horizon() {
    let mut bench = Bench::new("");
    bench.send([load(0, 1.0), event(Started, at(0, 6, 0))]);
    bench.deliver([event(Completed, at(0, 6, 1)).historical()]).deliver(last_year(1.0));
    let run = bench.send([event(Completed, at(0, 6, 20))]).last_run();
    assert_eq!((run.historical, value(&run, "duration_s")), (false, Some(1200.0)));
    assert_eq!(bench.deliver([event(Running, at(0, 5, 1)).id("day0").label("a", "b")]).last_run().labels.len(), 1);
}

#[test]
fn an_import_does_not_double_runs_that_were_seen_live() {
    let events =
        || (0..40).flat_map(|day| [load(day, 1.0), event(Started, at(day, 7, 0)), event(Completed, at(day, 8, 0))]);
    let mut bench = Bench::new("");
    assert_eq!(bench.send(events()).forget_outputs().deliver(events().map(With::historical)).replay.outputs, []);
}

#[test]
fn a_restored_backup_keeps_its_baselines_and_pages_for_nothing_past() {
    for (due, later_findings) in [("", 0), ("due = '0 10 * * *'", 1)] {
        let text = format!("{THREE_SIGMA}{due}");
        let mut bench = Bench::new(&text);
        bench.send((0..20).map(|day| load(day, 1000.0))).send([load(20, 0.0), event(Failed, at(20, 6, 0))]);
        bench.send([event(Started, at(20, 5, 30)).id("hung")]).until(at(21, 11, 0));
        let mut machine = Stats::new(config(&text).unwrap(), |_| true);
        for (key, value) in bench.replay.commit() {
            if let Some((name, value)) = lasting(key, value).unwrap() {
                assert_eq!(name, "load");
                machine.restore(key, &value).unwrap();
            }
        }
        bench.replay = Replay::new(machine, at(50, 0, 0));
        let health = bench.until(at(50, 9, 0)).health();
        assert!(!(health.failed || health.empty_load || health.sla_pages || health.deadline_missed || health.overdue));
        assert_eq!(bench.replay.outputs, []);
        assert_eq!((bench.until(at(50, 11, 0)).replay.outputs.len(), bench.samples()), (later_findings, 20));
    }
}

#[test]
fn a_second_import_of_more_runs_than_are_remembered_never_outranks_the_first() {
    for has_run_id in [true, false] {
        let import = || {
            let ends = (-2200..0).map(|day| load(day, if day % 20 == -1 { 0.0 } else { near(1000.0, day) }));
            let events = ends.zip(-2200..).flat_map(|(end, day)| {
                [event(Started, at(day, 5, 0)).with(|start| start.run_id.clone_from(&end.run_id)), end]
            });
            events
                .map(|event| event.historical().with(|event| event.run_id = event.run_id.take().filter(|_| has_run_id)))
        };
        let mut bench = Bench::new(THREE_SIGMA);
        let first: HashMap<_, _> =
            bench.deliver(import()).runs().into_iter().map(|run| (run.run_key, run.revision)).collect();
        let outliers: HashSet<_> = bench.outliers("rows").iter().map(|outlier| outlier.event_id.clone()).collect();
        bench.forget_outputs().deliver(import().take(2400)).restart().deliver(import().skip(2400));
        let again = bench.runs();
        assert!(again.len() > 1000 && again.iter().all(|run| run.status == Completed));
        assert!(again.iter().all(|run| run.revision < first[&run.run_key]));
        let repeated = bench.outliers("rows");
        assert!(!repeated.is_empty() && repeated.iter().all(|outlier| outliers.contains(&outlier.event_id)));
    }
}
