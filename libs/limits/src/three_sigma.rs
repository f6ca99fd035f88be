//! The textbook rule: the mean, give or take three sample deviations, of the last accepted values.

use std::collections::VecDeque;

use events::OutlierKind;
use serde::{Deserialize, Serialize};

use crate::moments::Moments;
use crate::{Limits, SHIFT_RUNS, Sample, Settings, Verdict, Window};

/// A new normal borrows the old one's spread until it has this many values of its own.
const SETTLING_RUNS: u32 = 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ThreeSigma {
    moments: Moments,
    /// The values behind `moments`, oldest first. Empty under `window = "all"`.
    values: VecDeque<f64>,
    /// Rounding errors gather as values leave the window, so the moments are taken afresh once a turn.
    since_recount: u32,
    learned: u32,
    /// The latest outliers in a row, all on one side.
    streak: Vec<f64>,
    borrowed_deviation: f64,
    has_fractions: bool,
    has_negatives: bool,
}

impl ThreeSigma {
    pub fn limits(&self, settings: &Settings) -> Option<Limits> {
        let samples = self.moments.count();
        if self.learned < settings.min_runs.max(2) || samples == 0 {
            return None;
        }
        let expected = self.moments.mean();
        let least = (0.01 * expected.abs()).max(if self.has_fractions { 0.0 } else { 2.0 });
        let width = (3.0 * self.deviation()).max(least);
        let floor = if self.has_negatives { f64::MIN } else { 0.0 };
        let (lower, upper) = ((expected - width).max(floor), (expected + width).min(f64::MAX));
        Some(Limits { expected: expected.max(lower), lower, upper, samples, occasion: None })
    }

    fn deviation(&self) -> f64 {
        self.moments.deviation().max(self.borrowed_deviation)
    }

    pub fn observe(&mut self, sample: Sample, settings: &Settings) -> Option<Verdict> {
        let mut verdict = self.limits(settings).map(|limits| Verdict::of(sample.value, limits));
        match &mut verdict {
            Some(Verdict { kind: Some(_), .. }) if sample.is_empty_load() => {}
            Some(Verdict { kind: Some(kind), limits }) => {
                self.streak.retain(|earlier| (*earlier > limits.expected) == (sample.value > limits.expected));
                self.streak.push(sample.value);
                if self.streak.len() == SHIFT_RUNS {
                    *kind = OutlierKind::Shift;
                    let streak = std::mem::take(&mut self.streak);
                    self.restart(&streak, settings.window);
                }
            }
            _ => {
                self.streak = Vec::new();
                self.learn(sample.value, settings.window);
            }
        }
        verdict
    }

    fn learn(&mut self, value: f64, window: Window) {
        self.has_fractions |= value.fract() != 0.0;
        self.has_negatives |= value < 0.0;
        match window {
            Window::All => self.values = VecDeque::new(),
            Window::Runs(runs) => self.slide(value, runs.max(2)),
        }
        self.moments.add(value);
        self.learned = self.learned.saturating_add(1);
        self.since_recount = self.since_recount.saturating_add(1);
        if self.moments.count() >= SETTLING_RUNS || window == Window::Runs(self.moments.count()) {
            self.borrowed_deviation = 0.0;
        }
    }

    fn slide(&mut self, value: f64, runs: u32) {
        if self.values.len() != self.moments.count() as usize {
            // The window was "all", which keeps no values: their mean and spread stand in for them.
            self.borrowed_deviation = self.deviation();
            self.values = VecDeque::from([self.moments.mean()]);
            self.moments = Moments::of(&self.values);
        }
        let mut precise = self.since_recount < runs;
        while self.values.len() >= runs as usize {
            precise &= self.values.pop_front().is_some_and(|oldest| self.moments.remove(oldest));
        }
        if !precise {
            (self.moments, self.since_recount) = (Moments::of(&self.values), 0);
        }
        if self.values.len() == self.values.capacity() {
            self.values.reserve_exact(self.values.len().max(2).min(runs as usize - self.values.len()));
        }
        self.values.push_back(value);
    }

    /// Makes `values` the whole baseline. So few say little about the spread, so the old relative spread is kept a while.
    fn restart(&mut self, values: &[f64], window: Window) {
        let (old_size, old_deviation) = (self.moments.mean().abs(), self.deviation());
        (self.moments, self.values) = Default::default();
        values.iter().for_each(|&value| self.learn(value, window));
        self.borrowed_deviation =
            if old_deviation < old_size { old_deviation / old_size * self.moments.mean().abs() } else { old_deviation };
    }

    pub fn accept(&mut self, value: f64, settings: &Settings) {
        if self.limits(settings).is_some_and(|limits| limits.breach(value).is_some()) {
            self.streak = Vec::new();
            self.restart(&[value], settings.window);
        }
    }

    /// Under `window = "all"` no values are kept, so it is not known whether this one was learned.
    pub fn forget(&mut self, value: f64) -> bool {
        if let Some(at) = self.streak.iter().rposition(|&outlier| outlier == value) {
            self.streak.remove(at);
        } else if let Some(at) = self.values.iter().rposition(|&learned| learned == value) {
            self.values.remove(at);
            self.moments = Moments::of(&self.values);
            self.learned = self.learned.saturating_sub(1);
        }
        self.values.len() == self.moments.count() as usize
    }
}
