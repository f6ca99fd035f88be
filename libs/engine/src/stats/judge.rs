//! Judges the metrics of a Completed run against their control limits and their SLA.

use events::{Day, Id, Level, Measure, Outlier, OutlierKind, Run, Text, Time};
use limits::{Sample, Verdict};

use super::clock::{Clock, DURATION};
use super::config::Settings;
use super::job::{Notes, Watch};
use super::series::{Alarm, Reading, Series};
use super::verdicts::Judged;
use super::{Step, say};

/// A late event can take a metric from a run. Up to this many, its verdict stays, in case it returns.
const MOST_JUDGED: usize = 110;

/// The instant that places a run in the calendar. It is the same while the run is going and when it has ended.
pub(super) fn calendar_time(run: &Run) -> Time {
    run.started_at.or(run.ended_at).unwrap_or(run.time)
}

/// A job that should have written rows, and wrote none: the one outlier that is worth a page.
pub fn is_empty_load(outlier: &Outlier) -> bool {
    let is_job_level = outlier.stage.is_none() && outlier.task.is_none();
    is_job_level && outlier.metric == "rows" && outlier.value == 0.0 && outlier.kind == OutlierKind::Low
}

impl Watch {
    /// Each metric is judged once an attempt, when it first becomes known.
    pub fn judge(&mut self, run: &Run, notes: &mut Notes, track: u64, settings: &Settings, step: &mut Step) {
        if !std::mem::replace(&mut notes.completed, true) {
            notes.missing = self.count_run(run, track);
        }
        if notes.judged.len() > MOST_JUDGED {
            notes.judged.retain(|judged| run.metrics.get(judged.metric()).is_some());
        }
        let before = notes.judged.len();
        notes.judged.reserve_exact(run.metrics.len().saturating_sub(before));
        for (metric, measure) in run.metrics.iter() {
            if notes.judged[..before].iter().all(|judged| judged.metric() != metric) {
                let clock = notes.clock.take_if(|_| metric == DURATION).filter(Clock::has_spoken);
                let measure = self.judge_value(run, (track, metric), measure.value, clock, settings, step);
                notes.judged.push(Judged::new(metric, measure));
            }
        }
    }

    /// Returns the metrics that the run usually has, and has not.
    fn count_run(&mut self, run: &Run, track: u64) -> Vec<Text> {
        let mut missing = Vec::new();
        for series in self.tracks.get_mut(track) {
            if run.historical && series.is_past(run.time) {
                continue;
            }
            // This one goes with no rows, which is an outlier in its own right.
            if series.is_usual()
                && run.metrics.get(&series.metric).is_none()
                && series.metric != "seconds_per_million_rows"
            {
                missing.push(series.metric.clone());
            }
            series.count_run();
            series.changed = true;
        }
        missing
    }

    /// `clock` is the run's own, if SLA records came from it while the run was going. Its limits then stand.
    fn judge_value(
        &mut self,
        run: &Run,
        (track, metric): (u64, &Text),
        value: f64,
        clock: Option<Clock>,
        settings: &Settings,
        step: &mut Step,
    ) -> Measure {
        let reading = reading(run, metric, value, step.now);
        // A value with no room for a series is still held to its plain-number limits.
        let mut spare = None;
        let series = match self.tracks.find_or_add(track, metric, || Series::new(metric, &run.stage, &run.task)) {
            Some(series) => series,
            None => spare.insert(Series::default()),
        };
        let is_current = series.is_current(&reading);
        let verdict = series.take(reading, &settings.limits);
        series.count_present();
        series.heard = step.now;

        let (limits, outlier) = (verdict.map(|verdict| verdict.limits), verdict.and_then(|verdict| verdict.kind));
        let thresholds = settings.thresholds(metric);
        let sla = clock.map_or_else(|| thresholds.resolve(limits.map(|limits| limits.expected)), |clock| clock.limits);
        let level = sla.level(value);
        let unusual = limits.is_some_and(|limits| value > limits.upper);
        let is_breach = level > Some(Level::OK);
        let pages = sla.is_worth_a_page(metric, value, unusual) && !run.historical;

        let mut empty_load = false;
        if let Some(Verdict { limits, kind: Some(kind) }) = verdict {
            let record = say::outlier(run, metric, value, kind, &limits);
            empty_load = is_empty_load(&record);
            step.out.push(record.into());
        }
        // History must not take back what was said of a live run.
        let speaks_for_series = is_current && !(run.historical && series.alarm.is_some());
        if is_breach || clock.is_some() || (speaks_for_series && series.breached) {
            let breach =
                say::Breach { metric, value, limits: sla, unusual, pages: pages && !self.summary.is_muted(step.now) };
            step.out.push(breach.at_end(run).into());
        }
        if speaks_for_series {
            series.breached = is_breach;
        }
        if !run.historical {
            let alarm = Alarm {
                raised_at: step.now,
                level: level.unwrap_or(Level::OK),
                pages,
                outlier: outlier.is_some(),
                empty_load,
            };
            let alarm = (is_breach || outlier.is_some()).then_some(alarm);
            // A backfill, or a sound copy of a task, does not make up for the run that raised the alarm.
            let clears = is_current
                && (run.step_id.is_none() || series.alarm.is_none_or(|alarm| alarm.raised_at < calendar_time(run)));
            if clears || (alarm.is_some() && series.alarm.is_none_or(|known| !known.pages && !known.empty_load)) {
                series.alarm = alarm;
            }
        }
        let crossing = thresholds.plain_limit().filter(|_| is_current).and_then(|limit| series.crossing(limit));
        if spare.is_some() {
            step.left_out.values += 1;
            self.summary.standing.raise_unfiled(pages, step.now);
            self.tracks.sweep(step.now, &mut self.summary.swept);
        }
        Measure {
            value,
            expected: limits.map(|limits| limits.expected),
            lower: limits.map(|limits| limits.lower),
            upper: limits.map(|limits| limits.upper),
            sla: level,
            warning_limit: sla.warning,
            alert_limit: sla.alert,
            outlier,
            crosses_limit_on: crossing.map(|time| Day::from(settings.zone().to_datetime(time.timestamp()).date())),
        }
    }
}

/// Times are held to the present, so that one run dated next year does not make all others history.
fn reading(run: &Run, metric: &str, value: f64, now: Time) -> Reading {
    let at = calendar_time(run).min(now);
    let copy_of = run.step_id.as_ref().map(|_| match &run.run_id {
        Some(run_id) => Id::of(&**run_id).short(),
        None => (at.0 / 60_000) as u64,
    });
    Reading {
        sample: Sample { copy_of, ..Reading::sample(metric, at, value) },
        ended_at: run.ended_at.unwrap_or(run.time).min(now),
        business_date: run.business_date,
        historical: run.historical,
        run: run.run_key.as_bytes().first_chunk().map_or(0, |digits| u32::from_le_bytes(*digits)),
    }
}
