//! For tests/bench/dashboard.py: fills a store through the projection, and prints the rate as JSON.
//!
//! Usage: warehouse FILE JOBS RUNS. Every job runs once a day, up to today.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use dashboard::Projection;
use events::*;
use jiff::tz::TimeZone;

const DAY_MS: i64 = 86_400_000;
const JOBS_PER_RULE: i64 = 20;

fn main() -> Result<()> {
    let argument = |at| std::env::args().nth(at).context("usage: warehouse FILE JOBS RUNS");
    let (jobs, runs): (i64, i64) = (argument(2)?.parse()?, argument(3)?.parse()?);
    let mut projection = Projection::open(argument(1)?.as_ref(), &[], TimeZone::UTC)?;
    let (days, today) = (runs / jobs, Time::now().0 / DAY_MS);
    let positions = serde_json::to_vec(&bus::Positions::default())?;
    let mut random = fastrand::Rng::with_seed(1);
    let (mut pending, mut batches) = (Vec::new(), Vec::<(usize, Duration)>::new());
    for day in today - days + 1..=today {
        for job in 0..jobs {
            add_run(job, day, day == today, &mut random, &mut pending);
            if pending.len() >= Projection::BATCH || (day, job) == (today, jobs - 1) {
                let began = Instant::now();
                projection.apply(&pending, &positions, Time::now())?;
                batches.push((pending.len(), began.elapsed()));
                pending.clear();
            }
        }
    }
    let records = |batches: &[(usize, Duration)]| batches.iter().map(|batch| batch.0).sum::<usize>();
    let rate = |batches| records(batches) as f64 / batches.iter().map(|batch| batch.1.as_secs_f64()).sum::<f64>();
    let last_tenth = &batches[batches.len() * 9 / 10..];
    println!(
        "{}",
        serde_json::json!({"records": records(&batches), "rate": rate(&batches), "final_rate": rate(last_tenth)})
    );
    Ok(())
}

/// A start and an end; 2% fail, 1% are outliers, 10% are in Alert, and one job in a hundred has three stages.
fn add_run(job: i64, day: i64, is_today: bool, random: &mut fastrand::Rng, out: &mut Vec<Record>) {
    let name = format_text!("load_{job:05}");
    let started_at = Time((day * DAY_MS + job * 1000).min(Time::now().0 - 3_600_000));
    let table = |job: i64| Some(format_text!("warehouse.table_{job:05}"));
    let start = Run {
        event_id: Id::of(&name).and_number(day).and("start").text(),
        time: started_at,
        message: format!("{name} started"),
        owner: Some(format_text!("Squad {}", job % 40)),
        run_id: Some(format_text!("scheduled__{}", Day(day as i32))),
        labels: [("server", format_text!("etl-{}", job % 7))].into_iter().collect(),
        run_key: Id::of(&name).and_number(day).text(),
        revision: 1,
        r#type: EventType::ETL,
        status: Phase::Started,
        source_to_target: [job / 2, job / 3]
            .map(|source| Edge { source: table(source), target: table(job + 1) })
            .into(),
        business_date: Some(Day(day as i32)),
        started_at: Some(started_at),
        expected_end: Some(started_at.plus_seconds(600.0)),
        name,
        ..Run::default()
    };
    out.push(start.clone().into());
    if is_today && job % 10 == 9 {
        return;
    }

    let (chance, noise) = (random.u32(..100), 0.95 + random.f64() / 10.0);
    let (failed, abnormal, slow) = (chance < 2, chance == 2, chance >= 90);
    let measure = |expected: f64, value, sla, outlier| Measure {
        value,
        expected: Some(expected),
        lower: Some(expected * 0.6),
        upper: Some(expected * 1.4),
        warning_limit: Option::map(sla, |_| expected * 1.1),
        alert_limit: Option::map(sla, |_| expected * 1.25),
        sla,
        outlier,
        crosses_limit_on: None,
    };
    let (took, level) = if slow { (800.0 * noise, Level::Alert) } else { (600.0 * noise, Level::OK) };
    let metrics = [
        ("duration_s", measure(600.0, took, Some(level), None)),
        ("rows", measure(1e6, if abnormal { 12.0 } else { 1e6 * noise }, None, abnormal.then_some(OutlierKind::Low))),
        ("cpu_s", measure(300.0, 300.0 * noise, Some(Level::OK), None)),
        ("memory_bytes", measure(2e9, 2e9 * noise, Some(Level::OK), None)),
    ];
    let time = started_at.plus_seconds(took);
    let end = Run {
        event_id: Id::of(&start.event_id).text(),
        time,
        message: format!("{} ended after {}", start.name, words::duration(took)),
        revision: 2,
        status: if failed { Phase::Failed } else { Phase::Completed },
        ended_at: Some(time),
        metrics: metrics.into_iter().collect(),
        detail: failed
            .then(|| format_text!("ORA-{:05}: deadlock detected while waiting for a resource", random.u32(..5000))),
        ..start
    };
    let Run { name, run_id, run_key, message, .. } = end.clone();
    let event_id = Id::of(&end.event_id).text();
    if abnormal {
        out.push(
            Outlier { event_id, time, message, name, run_id, run_key, metric: "rows".into(), ..Outlier::default() }
                .into(),
        );
    } else if slow {
        let metric = "duration_s".into();
        out.push(
            Sla { event_id, time, message, name, run_id, run_key, metric, status: level, ..Sla::default() }.into(),
        );
    }
    for stage in ["extract", "transform", "load"].into_iter().filter(|_| job % 100 == 0) {
        out.push(
            Run { stage: Some(stage.into()), run_key: Id::of(&end.run_key).and(stage).text(), ..end.clone() }.into(),
        );
    }
    if job % JOBS_PER_RULE == 0 {
        let step = Refresh {
            event_id: end.event_id.clone(),
            time,
            message: end.message.clone(),
            refresh: format_text!("cube_{:03}", job / JOBS_PER_RULE),
            status: if failed { RefreshStatus::Blocked } else { RefreshStatus::Succeeded },
            business_date: end.business_date,
            inputs: vec![RefreshInput { name: end.name.clone(), ..RefreshInput::default() }],
            ..Refresh::default()
        };
        out.push(step.into());
    }
    out.push(end.into());
}
