//! Whether a series is one that often has nothing to load, and for how long.

use serde::{Deserialize, Serialize};

use crate::calendar::{DAY, HOUR};

/// Spells of empty loads are the job's nature once this many, each followed by data, are in memory.
const USUAL_SPELLS: f32 = 3.5;
const MEMORY_RUNS: f32 = 150.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Empties {
    spells: f32,
    usual: bool,
    in_a_row: u32,
    longest: f32,
    ended: u8,
    /// The runs in a long weekend, while a job that is empty by night has yet to show what it does then.
    weekend: u32,
}

impl Empties {
    /// One empty load among the first values can be a fault; more are how the job works.
    pub fn fit(values: &[f64]) -> Self {
        let mut empties = Empties::default();
        values.iter().for_each(|&value| empties.learn(value == 0.0));
        if values.iter().filter(|&&value| value == 0.0).count() >= 2 {
            (empties.spells, empties.usual) = (USUAL_SPELLS, true);
        }
        empties
    }

    pub fn are_usual(&self) -> bool {
        self.usual
    }

    fn longest_allowed(&self) -> u32 {
        ((2.5 * self.longest) as u32).saturating_add(2).max(self.weekend)
    }

    /// Whether one more empty load may teach the model anything.
    pub fn may_teach(&self) -> bool {
        self.usual && (self.ended == 0 || self.in_a_row < self.longest_allowed())
    }

    /// Whether the current spell is no longer than the series has had before.
    pub fn is_familiar(&self) -> bool {
        self.ended == 0 || self.in_a_row as f32 <= self.longest
    }

    /// Of a series whose empty loads are usual, a few spells must be seen before any can be called long.
    fn knows_length(&self) -> bool {
        !self.usual || self.ended >= 3
    }

    /// True once in a spell, when it has grown too long.
    pub fn is_silence(&self) -> bool {
        self.knows_length() && self.in_a_row.checked_sub(1) == Some(self.longest_allowed())
    }

    pub fn allow_for_weekends(&mut self, early_pace: Option<f32>) {
        let rests_by_night = |&pace: &f32| self.longest * pace >= 4.0 * HOUR as f32;
        self.weekend = early_pace.filter(rests_by_night).map_or(0, |pace| (3.5 * DAY as f32 / pace) as u32);
    }

    pub fn learn(&mut self, empty: bool) {
        if empty {
            self.in_a_row = self.in_a_row.saturating_add(1);
            return;
        }
        self.spells *= 1.0 - 1.0 / MEMORY_RUNS.max(10.0 * self.longest);
        if self.in_a_row > 0 {
            let believed = self.ended < 3 || self.in_a_row <= self.longest_allowed();
            let spell = self.in_a_row as f32;
            self.longest = if believed { spell.max(0.995 * self.longest) } else { 1.1 * self.longest + 0.5 };
            (self.spells, self.ended, self.in_a_row) = (self.spells + 1.0, self.ended.saturating_add(1), 0);
        }
        self.usual = self.spells >= if self.usual { 1.0 } else { USUAL_SPELLS };
    }
}
