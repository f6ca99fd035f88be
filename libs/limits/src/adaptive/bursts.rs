//! Remembers excursions that keep coming, such as full reloads among small increments, so that the limit clears them.

use serde::{Deserialize, Serialize};

use super::Side;

/// Bursts are a habit from this many in memory. Dips need more, as a short load is the worse thing to overlook.
const HABIT_ABOVE: f32 = 2.1;
const HABIT_BELOW: f32 = 3.5;
const HABIT_ENDS: f32 = 0.8;
const MEMORY_RUNS: f32 = 45.0;
/// Bursts this high on the scale, about three times the usual, are remembered for days however often the job runs.
const LARGE: f32 = 1.0;
const LARGE_MEMORY_SECONDS: f32 = 450_000.0;
/// Bursts this high, about six times the usual, are another kind of run, and remembered for longer still.
const HUGE: f32 = 1.6;
const HUGE_MEMORY_RUNS: f32 = 250.0;
/// The limit clears the peak by half its height, and by no more than this step: about double.
const MARGIN_STEP: f32 = 0.78;
/// With each burst, the peak loses this share of its height, and the record this share of its lead.
const PEAK_FADE: f32 = 0.015;
const RECORD_FADE: f32 = 0.4;

/// One side's bursts. Positions are mirrored for the lower side, so that further out is always larger.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Bursts {
    count: f32,
    /// The furthest position that is believed: one that two bursts have reached.
    peak: f32,
    /// The furthest position that any has reached.
    record: f32,
    /// The lowest of the latest positions: bursts pull the forecast up, and the runs between them must still pass.
    trough: f32,
    habit: bool,
    within: bool,
}

/// One run, as one side sees it.
pub struct Reading {
    pub position: f32,
    pub centre: f32,
    /// Beyond what the forecast and the spread allow on this side.
    pub burst: bool,
    pub outlier: bool,
    pub gap_seconds: f32,
}

impl Bursts {
    pub fn is_habit(&self) -> bool {
        self.habit
    }

    pub fn limit(&self, centre: f32) -> f32 {
        if self.habit { self.peak + (0.5 * (self.peak - centre)).min(MARGIN_STEP) } else { f32::MIN }
    }

    pub fn opposite_limit(&self) -> f32 {
        if self.habit { self.trough - 0.1 } else { f32::MAX }
    }

    pub fn learn(&mut self, side: Side, reading: Reading) {
        let Reading { position, centre, burst, outlier, .. } = reading;
        self.count *= 1.0 - self.fade(&reading);
        if self.count < 0.1 {
            (self.peak, self.record, self.trough) = (centre, centre, centre);
        }
        self.trough += 0.01 * (centre - self.trough);
        if !outlier {
            self.trough = self.trough.min(position);
        }
        if burst && !self.within {
            self.count += 1.0;
            self.record -= RECORD_FADE * (self.record - self.peak);
            self.peak = (self.peak - PEAK_FADE * (self.peak - centre)).max(position.min(self.record));
        }
        if burst {
            self.record = self.record.max(position);
            if position <= self.limit(centre) {
                self.peak = self.peak.max(position);
            }
        }
        self.within = burst;
        let begins = if side == Side::Above { HABIT_ABOVE } else { HABIT_BELOW };
        self.habit = self.count >= if self.habit { HABIT_ENDS } else { begins };
    }

    fn fade(&self, &Reading { centre, burst, gap_seconds, .. }: &Reading) -> f32 {
        let huge = self.peak - centre > HUGE;
        if !huge && !burst && centre > self.peak - 0.25 * (self.peak - self.trough) {
            // What the seasons have come to foresee is no burst any more.
            return 2.0 / MEMORY_RUNS;
        }
        let by_runs = 1.0 / if huge { HUGE_MEMORY_RUNS } else { MEMORY_RUNS };
        // Runs seconds apart have no rhythm of days.
        let by_days = self.record - centre > LARGE && gap_seconds >= 30.0;
        if by_days { (gap_seconds / LARGE_MEMORY_SECONDS).max(0.001).min(by_runs) } else { by_runs }
    }
}
