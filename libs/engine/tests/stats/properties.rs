//! What must hold for any stream of events. Each case is made from a seed, which a failure names.

use std::collections::HashSet;

use events::Phase::{self, *};
use events::{Action, Outcome, Record, Run, Status};
use fastrand::Rng;

use crate::bench::*;

fn maybe<T>(random: &mut Rng, choices: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> Option<T> {
    random.choice(choices).filter(|_| random.bool())
}

/// Times are few, so that many events coincide.
fn any_event(random: &mut Rng, minutes: i64) -> Status {
    let time = at(0, 5, random.i64(0..minutes));
    let mut event = Status {
        attempt: maybe(random, [1, 2]),
        started_at: maybe(random, [time.plus_seconds(-120.0)]).filter(|_| random.bool()),
        outcome: maybe(random, Outcome::KNOWN).copied(),
        message: maybe(random, ["a", "b"]).map(Into::into),
        cycle_id: maybe(random, ["a", "b"]).map(Into::into),
        task: maybe(random, ["a", "b"]).map(Into::into),
        ..event(*random.choice(Phase::KNOWN).unwrap(), time)
    };
    for _ in 0..random.u8(0..3) {
        let [key, text] = [(); 2].map(|()| random.choice(["x", "y", "error"]).unwrap());
        event = event
            .label(key, text)
            .metric(random.choice(["rows", "bytes"]).unwrap(), random.u8(0..4).into())
            .edge(key, text);
    }
    event
}

/// What the events say, less what depends on when they came.
fn merged(events: Vec<Status>) -> Vec<Run> {
    let mut runs = Bench::starting("", at(0, 9, 0)).deliver(events).settle().runs();
    for run in &mut runs {
        (run.event_id, run.revision, run.message) = Default::default();
        run.missing_metrics.clear();
        if run.run_id.is_none() {
            run.run_key = Default::default();
        }
    }
    runs
}

fn shuffled_with_repeats(random: &mut Rng, events: &[Status]) -> Vec<Status> {
    let mut shuffled = events.to_vec();
    shuffled.extend(events.iter().filter(|_| random.bool()).cloned());
    random.shuffle(&mut shuffled);
    shuffled
}

#[test]
fn order_and_repeats_do_not_change_a_run() {
    for seed in 0..3000 {
        let random = &mut Rng::with_seed(seed);
        let mut events: Vec<Status> = (0..random.u8(1..10)).map(|_| any_event(random, 6).id("r")).collect();
        // A part is aborted by whichever end its job last had, so the job's own events must leave it with one.
        events.push(event(Completed, at(0, 6, 0)).id("r").attempt(2));
        assert_eq!(merged(shuffled_with_repeats(random, &events)), merged(events), "seed {seed}");
    }
}

#[test]
fn order_and_repeats_do_not_change_how_starts_and_ends_pair() {
    for seed in 0..2000 {
        let random = &mut Rng::with_seed(seed);
        let step = |minute| event(random.choice([Started, Started, Completed, Failed]).unwrap(), at(0, 5, minute));
        let events: Vec<Status> =
            (0..12).map(step).map(|event| event.clone().metric("rows", event.time.0 as f64)).collect();
        let summary = |runs: Vec<Run>| {
            runs.iter().map(|run| (run.status, run.started_at, run.ended_at, value(run, "rows"))).collect::<Vec<_>>()
        };
        assert_eq!(summary(merged(shuffled_with_repeats(random, &events))), summary(merged(events)), "seed {seed}");
    }
}

#[test]
fn commits_and_restarts_change_no_output() {
    let config = "[[job]]\nmatch = '*'\nmin_runs = 3\ngroup_by = ['x']\n[[job]]\nmatch = 'load'\ndue = '0 * * * *'";
    for seed in 0..24 {
        let random = &mut Rng::with_seed(seed);
        let config = if seed % 2 == 0 { config.to_owned() } else { format!("{THREE_SIGMA}{config}") };
        let (mut steady, mut shaken) = (Bench::new(&config), Bench::new(&config));
        for step in 0..500 {
            let mut event = any_event(random, 30);
            event.time.0 += step * 9 * MINUTE;
            event.started_at = event.started_at.map(|_| event.time.plus_seconds(-random.f64() * 900.0));
            event.name = random.choice(["load", "load", "other"]).unwrap().into();
            event.run_id = maybe(random, [step / 4, step / 4, step / 30]).map(|run| run.to_string().into());
            event.historical = random.u8(0..6) == 0;
            let arrival = event.time.plus_seconds(random.f64() * 1200.0 - 600.0);
            let record: Record = match random.u8(0..150) {
                0 => command(random.choice([Action::Accept, Action::Accept, Action::Rebuild, Action::Retire]).unwrap())
                    .into(),
                _ => event.into(),
            };
            steady.replay.send(record.clone(), arrival);
            shaken.replay.send(record, arrival);
            match random.u8(0..20) {
                0 => _ = shaken.restart(),
                1..8 => _ = shaken.replay.commit(),
                _ => {}
            }
        }
        let [steady, shaken] = [&mut steady, &mut shaken].map(|bench| bench.until(at(9, 0, 0)));
        for (steady, shaken) in steady.replay.outputs.iter().zip(&shaken.replay.outputs) {
            assert_eq!(steady, shaken, "seed {seed}");
        }
        assert_eq!(
            (steady.replay.outputs.len(), steady.health()),
            (shaken.replay.outputs.len(), shaken.health()),
            "seed {seed}"
        );
        assert!(steady.replay.commit() == shaken.replay.commit(), "seed {seed}: the stored state differs");
    }
}

#[test]
fn no_two_records_share_an_id() {
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let mut bench = Bench::starting(
            "[[job]]\nmatch = '*'\nmin_runs = 2\nsla.duration_s = { warning = 60, alert = 200 }",
            at(0, 5, 0),
        );
        for _ in 0..120 {
            let event =
                Status { run_id: maybe(random, 0..40).map(|run| run.to_string().into()), ..any_event(random, 200) };
            bench.deliver([event]).settle().settle();
        }
        let mut ids = HashSet::new();
        for record in &bench.replay.outputs {
            assert!(ids.insert(record.event_id()), "seed {seed}: {record:?}");
        }
    }
}
