//! A running mean and deviation that no finite value can overflow.

use serde::{Deserialize, Serialize};

/// Values are held in this unit, a power of two, so that their differences and sums stay finite and lose no digit.
const UNIT: f64 = (1u64 << 32) as f64;

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Moments {
    count: u32,
    mean: f64,
    /// The square root of the sum of squared deviations: the sum itself could overflow.
    root: f64,
}

impl Moments {
    pub fn of<'a>(values: impl IntoIterator<Item = &'a f64>) -> Self {
        let mut moments = Moments::default();
        values.into_iter().for_each(|&value| moments.add(value));
        moments
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    pub fn mean(&self) -> f64 {
        (self.mean * UNIT).clamp(f64::MIN, f64::MAX)
    }

    /// The sample deviation.
    pub fn deviation(&self) -> f64 {
        if self.count < 2 { 0.0 } else { (self.root / f64::from(self.count - 1).sqrt() * UNIT).min(f64::MAX) }
    }

    pub fn add(&mut self, value: f64) {
        self.count = self.count.saturating_add(1);
        let (count, gap) = (f64::from(self.count), value / UNIT - self.mean);
        self.mean += gap / count;
        self.root = self.root.hypot(gap * (1.0 - 1.0 / count).sqrt());
    }

    /// Returns false if the value made up so much of the spread that what is left has lost precision.
    pub fn remove(&mut self, value: f64) -> bool {
        if self.count < 2 {
            *self = Moments::default();
            return true;
        }
        let (count, gap) = (f64::from(self.count), value / UNIT - self.mean);
        self.count -= 1;
        self.mean -= gap / (count - 1.0);
        if self.root == 0.0 {
            return true;
        }
        let left = 1.0 - (gap / self.root).powi(2) * count / (count - 1.0);
        self.root *= left.max(0.0).sqrt();
        left > 0.5
    }
}
