//! Stages and tasks, and what their job inherits.

use engine::runs::Runs;
use events::EventType::{DQ, ETL};
use events::Phase::*;
use events::{Edge, Outcome, Run, Status};

use crate::bench::*;

fn wrote(task: &str, rows: f64) -> Status {
    event(Completed, at(0, 5, 10)).task(task).metric("rows", rows)
}

fn job(runs: &[Run]) -> &Run {
    runs.iter().rfind(|run| run.is_job_level()).unwrap()
}

fn rows_of(parts: Vec<Status>) -> Option<f64> {
    let events = parts.into_iter().chain([event(Completed, at(0, 5, 20))]).map(|event| event.id("r"));
    value(job(&Bench::new("").send(events).settle().runs()), "rows")
}

#[test]
fn a_job_inherits_outcome_tables_and_rows_and_aborts_what_is_open() {
    let events = [
        event(Started, at(0, 5, 0)),
        wrote("a", 10.0).edge("S", "A").with(|event| event.outcome = Some(Outcome::Warning)),
        wrote("b", 5.0).edge("S", "B").with(|event| event.outcome = Some(Outcome::Pass)),
        event(Started, at(0, 5, 11)).task("hung"),
        event(Completed, at(0, 5, 20)),
    ];
    for run_id in [Some("r".into()), None] {
        in_every_order("", &events.clone().map(|event| Status { run_id: run_id.clone(), ..event }), |runs| {
            let job = job(runs);
            assert_eq!(
                (job.outcome, job.source_to_target.len(), value(job, "rows")),
                (Some(Outcome::Warning), 2, Some(15.0))
            );
            let hung = runs.iter().find(|run| run.task.as_deref() == Some("hung")).unwrap();
            assert_eq!((runs.len(), hung.status, hung.ended_at), (4, Aborted, Some(at(0, 5, 20))));
        });
    }
}

#[test]
fn a_load_inherits_only_the_tables_that_it_wrote() {
    let checked = vec![Edge { source: None, target: Some("checked".into()) }];
    let check = Status { outcome: Some(Outcome::Pass), source_to_target: checked, ..wrote("check", 9.0) };
    let suite =
        Bench::new("").send([check.clone().id("r"), event(Completed, at(0, 5, 20)).id("r")]).settle().last_run();
    assert_eq!((suite.r#type, suite.source_to_target.len()), (DQ, 1));
    let skipped = Status { status: Aborted, ..wrote("skipped", 0.0).edge("S", "skipped") };
    for (status, kind, tables) in [(Completed, ETL, 1), (Failed, ETL, 2), (Completed, DQ, 3)] {
        let end = Status { r#type: kind, ..event(status, at(0, 5, 20)) };
        let events = [wrote("a", 1.0).edge("S", "written"), check.clone(), skipped.clone(), end];
        let runs = Bench::new("").send(events.map(|event| event.id("r"))).settle().runs();
        assert_eq!(job(&runs).source_to_target.len(), tables);
        assert!(kind == DQ || value(job(&runs), "rows") == Some(1.0));
    }
}

#[test]
fn a_partial_rerun_is_neither_judged_nor_learned() {
    let mut bench = Bench::new(THREE_SIGMA);
    bench.send((0..12).map(|day| load(day, 1000.0))).send([load(12, 3.0).label("partial", "true")]);
    assert_eq!((bench.outliers("rows").len(), bench.samples()), (0, 12));
}

#[test]
fn a_parts_own_end_outranks_its_jobs() {
    let events = [
        event(Started, at(0, 5, 1)).task("a"),
        event(Completed, at(0, 5, 20)),
        event(Completed, at(0, 5, 21)).task("a"),
    ];
    in_every_order("", &events.map(|event| event.id("r")), |runs| {
        assert!(runs.iter().all(|run| run.status == Completed))
    });
}

#[test]
fn rows_are_summed_over_the_lowest_level_with_one_write_counted_once() {
    let in_stage = |stage: &str, event: Status| Status { stage: Some(stage.into()), ..event };
    let whole_stage = |stage, rows| Status { task: None, ..in_stage(stage, wrote("", rows)) };
    let copy = |step: &str| Status { step_id: Some(step.into()), ..wrote("copy", 7.0).edge("S", "T") };
    let levels = vec![
        in_stage("x", wrote("a", 1.0)),
        in_stage("x", wrote("b", 2.0)),
        whole_stage("x", 3.0),
        whole_stage("y", 40.0),
    ];
    assert_eq!(rows_of(levels), Some(43.0));
    assert_eq!(rows_of(vec![wrote("create", 7.0).edge("S", "T"), wrote("insert", 7.0).edge("S", "T")]), Some(7.0));
    assert_eq!(rows_of(vec![wrote("a", 7.0).edge("S", "T"), wrote("b", 7.0).edge("S", "U")]), Some(14.0));
    assert_eq!(rows_of(vec![wrote("a", 7.0), wrote("b", 7.0)]), Some(14.0));
    assert_eq!(rows_of(vec![copy("0"), copy("1"), copy("2")]), Some(21.0));
    assert_eq!(rows_of(vec![wrote("a", 7.0), event(Running, at(0, 5, 15)).metric("rows", 2.0)]), Some(2.0));
    assert_eq!(rows_of(vec![wrote("a", 7.0), Status { status: Failed, ..wrote("b", 2.0) }]), Some(7.0));
}

#[test]
fn a_partial_sum_is_neither_published_nor_judged() {
    let mut bench = Bench::new(THREE_SIGMA);
    for day in 0..15 {
        let [a, b] = ["a", "b"].map(|task| Status { time: at(day, 5, 10), ..wrote(task, 500.0) });
        let end = event(Completed, at(day, 5, 20));
        let order = if day < 12 { [a, b, end] } else { [a, end, b] };
        bench.send(order.map(|event| event.id(&day.to_string()))).restart();
    }
    let revisions = bench.settle().revisions();
    let sums: Vec<_> =
        revisions.iter().filter(|run| run.is_job_level()).map(|run| run.metrics.get("rows").unwrap()).collect();
    assert_eq!(sums.iter().map(|rows| rows.value).collect::<Vec<_>>(), [1000.0; 15]);
    assert_eq!((sums[14].expected, bench.outliers("rows").len()), (Some(1000.0), 0));
}

#[test]
fn a_late_failed_check_reaches_its_job_at_once() {
    let failed = event(Completed, at(0, 5, 10)).task("not_null").with(|event| event.outcome = Some(Outcome::Fail));
    let (mut runs, mut told) = (Runs::<()>::default(), Vec::new());
    for event in [event(Completed, at(0, 5, 20)), failed] {
        runs.apply(event.id("r"), at(0, 5, 20), &[], |change| told.push(change.run));
    }
    assert_eq!(job(&told).outcome, Some(Outcome::Fail));
}

#[test]
fn with_no_run_id_each_run_sums_only_its_own_parts() {
    for has_start in [true, false] {
        let mut bench = Bench::new("");
        for day in 0..30 {
            bench.send(has_start.then(|| event(Started, at(day, 5, 0))));
            bench.send(
                (0..25).map(|part| Status {
                    time: at(day, 5, 1 + part),
                    ..wrote(["a", "b"][part as usize % 2], day as f64)
                }),
            );
            bench.send([event(Completed, at(day, 5, 30))]);
        }
        let runs = bench.settle().runs();
        let sums: Vec<_> =
            runs.iter().filter(|run| run.is_job_level()).map(|run| value(run, "rows").unwrap()).collect();
        assert_eq!(sums, (0..30).map(|day| 25.0 * f64::from(day)).collect::<Vec<_>>());
    }
}

#[test]
fn a_hundred_copies_of_a_task_do_not_flush_its_history() {
    let mut bench = Bench::new(THREE_SIGMA);
    for day in 0..12 {
        bench.send((0..100).map(|step| {
            load(day, near(1000.0, day + step)).task("copy").with(|event| event.step_id = Some(step.to_string().into()))
        }));
    }
    bench.send([load(12, 1.0).task("copy").with(|event| event.step_id = Some("0".into()))]);
    assert_eq!(bench.outliers("rows").last().unwrap().samples, 12);
}
