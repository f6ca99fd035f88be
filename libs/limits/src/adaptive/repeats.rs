//! A value that repeats more than the series' own habit explains: a source that has stopped changing.

use serde::{Deserialize, Serialize};

const IMPROBABLE: f32 = 0.00001;
/// A spell that lasts longer than this is a new habit, and is learned as one.
const LONGEST_FAULT: u16 = 12;
const MEMORY_RUNS: u16 = 200;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Repeats {
    last: f64,
    in_a_row: u16,
    /// The share of runs that repeat the one before.
    share: f32,
    samples: u16,
    reported: bool,
}

impl Repeats {
    /// True once in a spell, when it becomes improbable. Zeros are left to `Empties`.
    pub fn is_stuck_at(&mut self, value: f64) -> bool {
        let same = std::mem::replace(&mut self.last, value) == value && value != 0.0;
        self.in_a_row = if same { self.in_a_row.saturating_add(1) } else { 0 };
        self.reported &= same;
        self.samples = (self.samples + 1).min(MEMORY_RUNS);
        let samples = f32::from(self.samples);
        let stuck = same && !self.reported && (self.share + 1.0 / samples).powi(self.in_a_row.into()) < IMPROBABLE;
        self.reported |= stuck;
        if !self.reported || self.in_a_row > LONGEST_FAULT {
            self.share += (f32::from(same) - self.share) / samples;
        }
        stuck
    }
}
