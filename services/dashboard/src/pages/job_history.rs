//! A job's past: control charts, trends and reliability.

use std::collections::BTreeMap;

use anyhow::Result;
use events::{Day, Phase, Run, Text, Time};
use maud::{Markup, html};
use serde::Serialize;

use super::period::Period;
use crate::clock::run_time;
use crate::links::RunRef;
use crate::standing::Standing;
use crate::store::{Db, Job, Totals, spans_covering, text};
use crate::ui::chart::{Bar, Point, Series, bar_chart};
use crate::ui::metric_order;

/// Runs read for one page of charts.
pub(crate) const MOST_RUNS: usize = 1000;
const MOST_BARS: i32 = 92;

/// A stage or task.
#[derive(Serialize)]
pub(crate) struct Step {
    pub stage: Option<Text>,
    pub task: Option<Text>,
}

impl Step {
    pub fn of_job(db: &Db, job: &Job) -> Result<Vec<Step>> {
        let select = "SELECT nullif(stage, ''), nullif(task, '') FROM steps
                      WHERE job = ? AND grp = 0 AND stage || task <> '' ORDER BY stage, task LIMIT 200";
        db.all(select, [job.id], |row| Ok(Step { stage: text(row, 0)?, task: text(row, 1)? }))
    }
}

/// The newest runs of a stage and task (empty for the job itself) that began in `from..before`, oldest first,
/// and their earlier attempts.
pub(crate) fn runs_between(
    db: &Db,
    job: &Job,
    [stage, task]: [&str; 2],
    from: Time,
    before: Time,
) -> Result<(Vec<Run>, Vec<Run>)> {
    let step =
        db.number("SELECT id FROM steps WHERE job = ? AND grp = 0 AND stage = ? AND task = ?", (job.id, stage, task))?;
    let (mut runs, mut attempts) = (Vec::new(), Vec::new());
    let select = "SELECT record, id, retried FROM runs WHERE step = ? AND at >= ? AND at < ? ORDER BY at DESC LIMIT ?";
    db.each(select, (step, from.0, before.0, MOST_RUNS as i64), |row| {
        runs.push(db.record(row, 0)?);
        if row.get(2)? {
            attempts.extend(earlier_attempts(db, row.get(1)?)?);
        }
        Ok(())
    })?;
    runs.reverse();
    Ok((runs, attempts))
}

/// Newest first.
pub(crate) fn earlier_attempts(db: &Db, run: i64) -> Result<Vec<Run>> {
    db.records("SELECT record FROM attempts WHERE run = ? ORDER BY revision DESC LIMIT 20", [run])
}

/// One series for each metric of the Completed runs, which alone are judged.
pub(crate) fn series_of(runs: &[Run]) -> Vec<Series> {
    let mut points = BTreeMap::<(usize, &Text), Vec<Point>>::new();
    for run in runs.iter().filter(|run| run.status == Phase::Completed) {
        for (metric, measure) in run.metrics.iter() {
            let point = Point { at: run_time(run), run: RunRef::of(run), measure: *measure };
            points.entry((metric_order(metric), metric)).or_default().push(point);
        }
    }
    points.into_iter().map(|((_, metric), points)| Series::new(metric.clone(), points)).collect()
}

#[derive(Debug, Default, PartialEq, Serialize)]
pub(crate) struct Reliability {
    /// Ended attempts, and those of them that failed.
    pub attempts: usize,
    pub failed: usize,
    /// Stretches from a failure to the next success.
    pub outages: usize,
    /// The time in working order for each outage.
    pub mtbf_s: Option<f64>,
    /// The mean length of the outages that have ended.
    pub mttr_s: Option<f64>,
}

impl Reliability {
    pub fn of<'a>(attempts: impl Iterator<Item = &'a Run>) -> Reliability {
        let mut ends: Vec<_> =
            attempts.filter_map(|run| Some((run.ended_at?, Standing::of_run(run).is_failure()))).collect();
        ends.sort();
        let (mut up_s, mut repairs_s, mut repairs, mut outages) = (0.0, 0.0, 0, 0);
        let (mut down_since, mut last) = (None, None);
        for (at, failed) in ends.iter().copied() {
            up_s += last.replace(at).filter(|_| down_since.is_none()).map_or(0.0, |last| at.seconds_since(last));
            match (down_since, failed) {
                (None, true) => (down_since, outages) = (Some(at), outages + 1),
                (Some(since), false) => {
                    (down_since, repairs, repairs_s) = (None, repairs + 1, repairs_s + at.seconds_since(since));
                }
                _ => {}
            }
        }
        Reliability {
            attempts: ends.len(),
            failed: ends.iter().filter(|(_, failed)| *failed).count(),
            outages,
            mtbf_s: (outages > 0 && up_s > 0.0).then(|| up_s / outages as f64),
            mttr_s: (repairs > 0).then(|| repairs_s / f64::from(repairs)),
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Trend {
    days_per_point: i32,
    points: Vec<TrendPoint>,
}

#[derive(Serialize)]
struct TrendPoint {
    first_day: Day,
    #[serde(flatten)]
    totals: Totals,
}

impl Trend {
    pub fn load(db: &Db, job: i64, period: Period) -> Result<Trend> {
        let days_per_point = (period.days() + MOST_BARS - 1) / MOST_BARS;
        let mut points = Vec::new();
        for from in (period.from.0..=period.to.0).step_by(days_per_point as usize) {
            let mut totals = Totals::default();
            for (days, first_day) in spans_covering(Day(from), Day(from + days_per_point - 1).min(period.to)) {
                let select = "SELECT totals FROM totals WHERE days = ? AND first_day = ? AND job = ?";
                totals.add(&db.first(select, (days, first_day, job), |row| Totals::read(row, 0))?.unwrap_or_default());
            }
            points.push(TrendPoint { first_day: Day(from), totals });
        }
        Ok(Trend { days_per_point, points })
    }

    pub fn totals(&self) -> Totals {
        let mut sum = Totals::default();
        self.points.iter().for_each(|point| sum.add(&point.totals));
        sum
    }

    pub fn render(&self) -> Markup {
        let per = if self.days_per_point == 1 { "per day".into() } else { format!("per {} days", self.days_per_point) };
        let chart = |title, metric, value: fn(&Totals) -> Option<f64>| {
            let bars = self.points.iter().map(|point| Bar {
                day: point.first_day,
                value: value(&point.totals),
                failed: if metric == "runs" { point.totals.failed as f64 } else { 0.0 },
            });
            let bars: Vec<_> = bars.collect();
            html! { @if bars.iter().any(|bar| bar.value.is_some()) { (bar_chart(title, &per, metric, &bars)) } }
        };
        html! {
            div.charts.small {
                (chart("Runs and failures", "runs", |totals| (totals.runs > 0).then_some(totals.runs as f64)))
                (chart("Mean duration", "mean_duration_s", Totals::mean_duration_s))
                (chart("Rows written", "total_rows", |totals| (totals.rows != 0).then_some(totals.rows as f64)))
            }
        }
    }
}
