use events::*;
use serde_json::json;

use crate::fixture::*;

#[test]
fn charts_keep_the_limits_of_each_run_and_every_outlier() {
    let runs = (0..1200).map(|number| {
        let (hour, upper) = (f64::from(number) / 6.0, Some(f64::from(number)));
        let outlier = (number % 100 == 50).then_some(OutlierKind::Stuck);
        let rows = Measure { upper, lower: Some(0.0), outlier, ..value(f64::from(number % 7)) };
        measured(completed("job", &number.to_string(), hour, hour + 0.1), "rows", rows)
    });
    let dashboard = Dashboard::with(runs);
    let page = dashboard.json("/job?name=job");
    assert_eq!(column(&page["series"], "metric"), json!(["duration_s", "rows"]));
    let points = list(&page["series"][1]["points"]);
    assert!(points.len() < 320 && page["series"][1]["runs"] == 1000 && page["is_cut_short"] == true);
    assert_eq!(points.iter().filter(|point| point["outlier"] == "Stuck").count(), 10);
    assert!(
        points.iter().all(|point| point["upper"].as_f64() == point["run"]["run_id"].as_str().unwrap().parse().ok())
    );
    assert_eq!(list(&page["trend"]["points"]).iter().map(|day| day["runs"].as_i64().unwrap()).sum::<i64>(), 1200);

    let older = dashboard.json(&format!("/job?name=job&before={}", page["older"].as_str().unwrap()));
    assert_eq!((&page["runs"][24]["run_id"], &older["runs"][0]["run_id"]), (&json!("1175"), &json!("1174")));
}

#[test]
fn mtbf_and_mttr_count_failed_attempts() {
    let dashboard = Dashboard::with([
        completed("job", "1", 0.0, 1.0),
        Run { detail: Some("disk full".into()), ..failed("job", "2", 10.0, 11.0) },
        Run { revision: 3, attempt: Some(2), ..completed("job", "2", 11.5, 12.0) },
        failed("job", "3", 31.0, 32.0),
        failed("job", "4", 32.0, 33.0),
        completed("job", "5", 34.0, 35.0),
    ]);
    let expected = json!({"attempts": 6, "failed": 3, "outages": 2, "mtbf_s": 15.0 * 3600.0, "mttr_s": 2.0 * 3600.0});
    assert_eq!(dashboard.json("/job?name=job")["reliability"], expected);
    assert_eq!(column(&dashboard.json("/run?job=job&run_id=2")["earlier_attempts"], "detail"), json!(["disk full"]));
}

#[test]
fn old_history_shows_without_choosing_its_period() {
    let dashboard = Dashboard::with([completed("job", "1", -40_000.0, -39_999.0)]);
    assert_eq!(list(&dashboard.json("/job?name=job")["runs"]).len(), 1);
    assert_eq!(dashboard.json("/reports")["jobs"], 1);
}

fn staged(id: &str, start: f64, join_hours: f64) -> [Run; 5] {
    let part = |from: f64, to: f64| completed("job", id, start + from, start + to);
    [
        step(part(1.5, 1.5 + join_hours), "transform", Some("join")),
        step(part(1.0, 1.5), "transform", Some("clean")),
        step(part(1.0, 1.5 + join_hours), "transform", None),
        step(part(0.0, 1.0), "extract", None),
        part(0.0, 1.5 + join_hours),
    ]
}

#[test]
fn a_timeline_nests_tasks_in_stages_with_or_without_run_ids() {
    for has_ids in [true, false] {
        let runs = [staged("1", 0.0, 1.0), staged("2", 24.0, 1.0)].concat();
        let dashboard =
            Dashboard::with(runs.into_iter().map(|run| Run { run_id: run.run_id.filter(|_| has_ids), ..run }));
        let id = if has_ids { "&run_id=1" } else { "" };
        let keys = ["job/1", "job/1/extract/", "job/1/transform/", "job/1/transform/clean", "job/1/transform/join"];
        assert_eq!(
            column(&dashboard.json(&format!("/run?job=job&key=job/1{id}"))["timeline"]["rows"], "key"),
            json!(keys)
        );
        assert_eq!(dashboard.json(&format!("/run?job=job&key=job/1/transform/join{id}"))["parent"]["key"], "job/1");
    }
}

#[test]
fn a_comparison_starts_with_the_stage_and_task_that_explain_it() {
    let dashboard = Dashboard::with(
        [&staged("good", 0.0, 1.0)[..], &[failed("job", "bad", 10.0, 11.0)], &staged("slow", 24.0, 3.0)].concat(),
    );
    for (page, change) in
        [("/compare?job=job&run_id=slow", 7200.0), ("/compare?job=job&run_id=good&with_run_id=slow", -7200.0)]
    {
        let steps = &dashboard.json(page)["steps"];
        assert_eq!(column(steps, "stage"), json!(["transform", "transform", "transform", "extract"]));
        assert_eq!(column(steps, "task"), json!([null, "join", "clean", null]));
        assert_eq!(column(steps, "change_s"), json!([change, change, 0.0, 0.0]));
    }
}

#[test]
fn a_cycle_sums_its_jobs_and_is_repaired_by_a_rerun() {
    let of_night = |run| Run { cycle_id: Some("night 1".into()), ..run };
    let load = measured(measured(completed("a", "1", 0.0, 1.0), "rows", value(990.0)), "rows_rejected", value(10.0));
    let check = Run { outcome: Some(Outcome::Pass), ..completed("check", "1", 1.0, 2.0) };
    let runs = [started("a", "1", 0.0), step(load.clone(), "part", None), load, check, failed("b", "1", 0.0, 1.0)];
    let mut dashboard = Dashboard::with(runs.map(of_night));
    let page = dashboard.json("/cycle?name=night+1");
    let sums =
        ["standing", "runs", "running", "rows", "rows_rejected", "checks_passed"].map(|field| &page["cycle"][field]);
    assert_eq!(json!(sums), json!(["Failed", 3, 0, 990, 10, 1]));
    assert_eq!(column(&page["runs"], "job"), json!(["b", "a", "check"]));

    // The failure of c is reported after the rerun that repaired it.
    dashboard
        .add([completed("b", "2", 2.0, 3.0), completed("c", "2", 2.0, 3.0), failed("c", "1", 0.0, 1.0)].map(of_night));
    dashboard.add([Run { business_date: Some(day(1)), ..started("a", "2", 24.0) }, completed("d", "1", 48.0, 49.0)]);
    let cycles = &dashboard.json("/cycles")["cycles"];
    assert_eq!(column(cycles, "kind"), json!(["day", "business_date", "cycle_id"]));
    assert_eq!(column(cycles, "standing"), json!(["OK", "Running", "OK"]));
}

#[test]
fn a_job_of_one_hour_that_takes_two_spends_three_quarters_in_alert() {
    let judged = |job, hours: f64, level| {
        let took = Measure { alert_limit: Some(4500.0), sla: Some(level), ..value(hours * 3600.0) };
        measured(completed(job, "1", 0.0, hours), "duration_s", took)
    };
    let hungry = measured(completed("new", "1", 0.0, 1.0), "memory_bytes", value(2e9));
    let dashboard = Dashboard::with([
        judged("slow", 2.0, Level::Alert),
        judged("near", 1.2, Level::Warning),
        judged("fine", 1.0, Level::OK),
        hungry,
    ]);
    let report = dashboard.json(&format!("/reports?from={0}&to={0}", day(0)));
    assert_eq!(report["top_alert_s"], json!([{"job": "slow", "owner": null, "value": 2700.0}]));
    assert_eq!(report["jobs_by_sla"], json!({"ok": 1, "warning": 1, "alert": 1, "not_judged": 1}));
    assert_eq!(column(&report["top_memory_bytes"], "job"), json!(["new"]));
}

#[test]
fn a_report_on_any_period_equals_the_sum_of_its_runs_through_revisions_and_repeats() {
    let mut random = fastrand::Rng::with_seed(7);
    let (mut dashboard, mut truth) = (Dashboard::new(), std::collections::BTreeMap::new());
    for _ in 0..20 {
        let batch = std::iter::repeat_with(|| {
            let (id, revision, ended, rows) =
                (random.u32(..200), random.i32(1..6), random.i32(-200..0), random.i64(..) % 1000);
            let known = truth.entry(id).or_insert((0, 0, 0));
            if revision > known.0 {
                *known = (revision, ended, rows);
            }
            let hours = f64::from(ended) * 24.0;
            let run = completed(&format!("job {}", id % 5), &id.to_string(), hours, hours + 1.0);
            Run { revision, ..measured(run, "rows", value(rows as f64)) }
        });
        dashboard.add(batch.take(40).collect::<Vec<_>>());
    }
    for _ in 0..30 {
        let from = random.i32(-210..0);
        let to = random.i32(from..5);
        let rows: Vec<i64> = truth.values().filter(|run| (from..=to).contains(&run.1)).map(|run| run.2).collect();
        let totals = &dashboard.json(&format!("/reports?from={}&to={}", day(from), day(to)))["totals"];
        assert_eq!(json!([totals["runs"], totals["rows"]]), json!([rows.len(), rows.iter().sum::<i64>()]));
    }
}

#[test]
fn bad_requests_name_their_cause() {
    let dashboard = Dashboard::with([completed("job", "1", 0.0, 1.0)]);
    for (address, status, cause) in [
        ("/job", 400, "name"),
        ("/job?name=other", 404, "other"),
        ("/api/v1/run?job=job&run_id=2", 404, "\"error\""),
        ("/run?job=job", 400, "run_id"),
        ("/reports?from=2027-01-02&to=2027-01-01", 400, "after its end"),
        ("/reports?from=0001-01-01&to=9999-12-31", 400, "ten years"),
        ("/job?name=job&from=&to=9999-12-31", 200, "No completed run"),
    ] {
        let reply = dashboard.get(address);
        assert!(reply.0 == status && reply.1.contains(cause), "{address}: {reply:?}");
    }
}

#[test]
fn stages_stand_in_for_a_job_until_it_reports_runs_of_its_own() {
    let stage = |run| step(measured(run, "rows", value(10.0)), "read", None);
    let mut dashboard = Dashboard::with([stage(completed("job", "1", 0.0, 1.0)), stage(failed("job", "2", 2.0, 3.0))]);
    assert_eq!(dashboard.troubles(), ["job: Failed"]);
    assert_eq!(list(&dashboard.json("/job?name=job")["runs"]).len(), 2);

    dashboard
        .add([stage(completed("job", "3", 4.0, 5.0)), measured(completed("job", "3", 4.0, 5.0), "rows", value(10.0))]);
    let totals = &dashboard.json("/reports")["totals"];
    assert_eq!(json!([totals["runs"], totals["rows"]]), json!([3, 20]));
}
