//! Judges the duration of a run while it is going.

use events::{Level, Run, Time};
use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::config::Settings;
use super::job::{Notes, Watch};
use super::series::Series;
use super::thresholds::{SHORTEST_PAGED_SECONDS, SlaLimits};
use super::{Step, say};

pub(super) const DURATION: &str = "duration_s";

/// A start that arrives late may have its end right behind it, from a sender that was cut off.
const HOLD: SignedDuration = SignedDuration::from_secs(5);

/// The limits as they stood when the run began, and how far the run is known to have got.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Clock {
    pub start: Time,
    pub limits: SlaLimits,
    expected: Option<f64>,
    upper: Option<f64>,
    pub level: Level,
    pub pages: bool,
    quiet_until: Time,
    pub wake_at: Option<Time>,
}

impl Clock {
    pub fn has_spoken(&self) -> bool {
        self.level > Level::OK
    }

    /// The first instant at which the run has taken more than `seconds`.
    fn passes(&self, seconds: f64) -> Time {
        Time(self.start.0.saturating_add((seconds * 1000.0 + 1e-3).floor() as i64).saturating_add(1))
    }

    pub fn reached(&self, level: Level) -> Option<Time> {
        self.limits.floor_of(level).map(|limit| self.passes(limit))
    }

    fn is_unusual(&self, seconds: f64) -> bool {
        self.upper.is_some_and(|upper| seconds > upper)
    }

    /// When there will next be something to say: a higher level, or that an Alert is now worth a page.
    fn next_step(&self) -> Option<Time> {
        let levels = [Level::Warning, Level::Alert].into_iter().filter(|level| *level > self.level);
        let unusual = self.upper.filter(|_| self.level == Level::Alert && !self.pages);
        let unusual = unusual.map(|upper| self.passes(upper.max(SHORTEST_PAGED_SECONDS)));
        levels.filter_map(|level| self.reached(level)).chain(unusual).min()
    }
}

impl Watch {
    pub fn run_clock(&mut self, run: &mut Run, notes: &mut Notes, track: u64, settings: &Settings, step: &mut Step) {
        let Some(start) = run.started_at else { return notes.clock = None };
        let clock = notes.clock.get_or_insert_with(|| self.start_clock(start, track, settings, step.now));
        clock.start = start;
        run.expected_end = clock.expected.map(|seconds| start.plus_seconds(seconds));
        let will_miss = self.summary.will_miss(run);
        if step.now < clock.quiet_until {
            let next = if will_miss { Some(step.now) } else { clock.next_step() };
            return clock.wake_at = next.map(|time| time.max(clock.quiet_until));
        }
        if will_miss {
            self.summary.foresee_miss(run, settings, step);
        }
        if let Some(due) = clock.next_step().filter(|time| *time <= step.now) {
            let value = step.now.seconds_since(start);
            let (level, unusual) = (clock.limits.level(value).unwrap_or(Level::OK), clock.is_unusual(value));
            let time = if level > clock.level { clock.reached(level).unwrap_or(due) } else { due };
            (clock.level, clock.pages) = (level, clock.limits.is_worth_a_page(DURATION, value, unusual));
            let pages = clock.pages && !self.summary.is_muted(step.now);
            step.out.push(
                say::Breach { metric: DURATION, value, limits: clock.limits, unusual, pages }.running(run, time).into(),
            );
        }
        // Never the present again, whatever rounding does to a limit of absurd size.
        clock.wake_at = clock.next_step().filter(|time| *time > step.now);
    }

    fn start_clock(&mut self, start: Time, track: u64, settings: &Settings, now: Time) -> Clock {
        let control =
            self.tracks.find(track, DURATION).and_then(|series| series.limits(start.min(now), &settings.limits));
        let expected = control.map(|limits| limits.expected);
        let mut clock = Clock {
            start,
            limits: settings.thresholds(DURATION).resolve(expected),
            expected,
            upper: control.map(|limits| limits.upper),
            level: Level::OK,
            pages: false,
            quiet_until: Time(0),
            wake_at: None,
        };
        if start < now - HOLD || clock.next_step().is_some_and(|time| time <= now) {
            clock.quiet_until = now + HOLD;
        }
        clock
    }

    /// For a run that ended with no duration to judge. If it was called late, the record of that needs an end.
    /// That pages nobody: the failure does.
    pub fn stop_clock(&mut self, clock: Clock, run: &Run, track: u64, step: &mut Step) {
        let Some(end) = run.ended_at.filter(|_| clock.has_spoken()) else { return };
        let value = end.seconds_since(clock.start).max(0.0);
        let breach = say::Breach {
            metric: DURATION,
            value,
            limits: clock.limits,
            unusual: clock.is_unusual(value),
            pages: false,
        };
        step.out.push(breach.at_end(run).into());
        let metric = DURATION.into();
        if let Some(series) = self.tracks.find_or_add(track, &metric, || Series::new(&metric, &run.stage, &run.task)) {
            (series.breached, series.heard) = (clock.limits.level(value) > Some(Level::OK), step.now);
        }
    }
}
