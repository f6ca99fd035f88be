//! State and records stay bounded, whatever is sent.

use events::Phase::*;
use events::{Status, Time, avro};

use crate::bench::*;

const MOST_BYTES: usize = 900_000;

fn assert_records_fit(bench: &mut Bench) {
    assert!(bench.replay.commit().values().all(|value| value.len() < MOST_BYTES));
    for record in &bench.replay.outputs {
        let mut bytes = Vec::new();
        avro::write_datum(record, &mut bytes);
        assert!(bytes.len() < MOST_BYTES, "{}", bytes.len());
    }
}

#[test]
fn ten_thousand_tasks_make_no_large_record_and_no_flood_of_revisions() {
    for end_first in [false, true] {
        let task =
            |n: i32| load(0, 1.0).task(&n.to_string()).edge(&format!("s3://bucket/{n:080}"), &format!("table_{n:080}"));
        let end = || Status { metrics: Default::default(), ..load(0, 0.0) };
        let mut bench = Bench::new("");
        bench.send(end_first.then(end)).send((0..10_000).map(task)).send([end()]).settle();
        assert_eq!(value(&bench.last_run(), "rows"), Some(10_000.0));
        assert!(bench.revisions().len() <= 10_002 && bench.replay.machine.left_out().values > 0);
        assert_records_fit(&mut bench);
    }
}

#[test]
fn huge_events_for_one_run_make_no_large_record() {
    let long = |n: i64, bytes: usize| format!("{n}é").repeat(bytes / 4);
    let huge = |n: i64| {
        let mut event =
            event([Started, Running, Failed][n as usize % 3], at(0, 5, n)).id(&long(10, 50_000)).attempt(n as i32);
        for item in 0..80 {
            let key = format!("{n}-{item:0100}");
            event = event.label(&key, &long(n, 3000)).metric(&key, 1.0).edge(&long(item + n * 100, 3000), &key);
            event.next_events.push(key.into());
        }
        Status { message: Some(long(n, 100_000).into()), ..event }
    };
    let mut bench = Bench::new("");
    for n in 10..40 {
        assert_records_fit(bench.forget_outputs().send([huge(n)]));
    }
}

#[test]
fn state_stops_growing_with_runs_that_end_or_never_do() {
    type Shape = fn(i64) -> Status;
    let shapes: [(Shape, usize); 4] = [
        (|n| event(Completed, at(0, 0, n)).id(&n.to_string()), 60),
        (|n| event(Completed, at(0, 0, n)).id(&n.to_string()).task("with no job"), 80),
        (|n| event(Completed, at(0, 0, n)).task("with no job or id"), 60),
        (|n| event(Started, at(0, 0, n)).id(&n.to_string()), 1060),
    ];
    for (shape, most) in shapes {
        let stored = Bench::new("").send((0..2200).map(shape)).replay.commit().len();
        assert!(stored <= most, "{stored}");
    }
    let mut beating = Bench::new("");
    beating.send((0..2000).map(|n| event(Running, at(0, 0, n)).id("r").metric("rows", n as f64)));
    assert!(beating.replay.commit().values().map(Vec::len).sum::<usize>() < 500);
}

#[test]
fn a_silent_job_is_forgotten() {
    let mut once = Bench::new("");
    assert!(once.send([load(0, 1.0)]).until(at(41, 0, 0)).replay.commit().is_empty());
    let mut often = Bench::new("");
    often.send((0..60).map(|day| load(day, 1.0))).deliver([load(-1, 1.0).historical()]).restart();
    assert!(!often.until(at(430, 0, 0)).replay.commit().is_empty());
    assert!(often.until(at(460, 0, 0)).replay.commit().is_empty());
}

#[test]
fn what_only_a_direct_producer_can_send_is_survived() {
    let mut bench = Bench::new("[[job]]\nmatch = '*'\ndue = '0 10 * * *'\nmin_runs = 2");
    bench.deliver([event(Unknown, at(0, 0, 0)), Status { name: "".into(), ..load(0, 1.0) }]);
    assert_eq!((bench.replay.machine.left_out().events, bench.runs().len()), (2, 0));
    for time in [i64::MIN, -1, 0, i64::MAX].map(Time) {
        for (status, rows) in
            [(Started, f64::INFINITY), (Completed, f64::MAX), (Completed, -f64::MAX), (Failed, 1e-300)]
        {
            let odd = Status {
                business_date: Some(events::Day(time.0 as i32)),
                attempt: Some(i32::MIN),
                ..event(status, time)
            };
            let odd = odd.metric("rows", rows).metric("duration_s", rows);
            bench.deliver([
                odd.clone(),
                odd.clone().id("r").since(Time(i64::MIN)),
                odd.clone().task("t"),
                odd.historical(),
            ]);
        }
    }
    bench.restart().until(at(5, 0, 0));
    assert!(bench.revisions().iter().flat_map(|run| run.metrics.iter()).all(|(_, measure)| measure.value.is_finite()));
    assert_eq!(value(&bench.send([load(5, 7.0)]).last_run(), "duration_s"), Some(1200.0));
}
