//! The scale that the model works on: logarithmic for values of the usual size, linear near zero, mirrored below it.
//!
//! On it a doubled load is the same step for every job, and no finite value is too large.

use serde::{Deserialize, Serialize};

/// The scale bends at this share of the first values' median.
const BEND: f32 = 0.25;
/// For whole numbers it bends no lower than this, as 1 for 2 is no doubling worth the name.
const WHOLE_BEND: f64 = 3.0;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Scale {
    unit: f64,
    whole: bool,
    signed: bool,
}

impl Scale {
    pub fn fit(values: &[f64]) -> Self {
        let mut sizes: Vec<f64> = values.iter().map(|value| value.abs()).filter(|&size| size > 0.0).collect();
        sizes.sort_by(f64::total_cmp);
        let mut scale = Scale { unit: 0.0, whole: true, signed: false };
        values.iter().for_each(|&value| scale.note(value));
        let usual = sizes.get(sizes.len() / 2).copied().unwrap_or(0.0);
        // A series on both sides of zero is not about ratios, so all of it belongs on the straight part.
        let crosses_zero = scale.signed && values.iter().any(|&value| value > 0.0);
        let unit = usual * if crosses_zero { 4.0 } else { f64::from(BEND) };
        scale.unit = unit.clamp(if scale.whole { WHOLE_BEND } else { f64::MIN_POSITIVE }, f64::MAX);
        scale
    }

    /// Whether the value lies so deep in the straight part that changes to it could not be seen.
    pub fn dwarfs(&self, value: f64) -> bool {
        value != 0.0 && value.abs() < 0.1 * self.unit
    }

    pub fn note(&mut self, value: f64) {
        self.whole &= value.fract() == 0.0;
        self.signed |= value < 0.0;
    }

    pub fn position(&self, value: f64) -> f32 {
        let ratio = value.abs() / self.unit;
        let size = if ratio < 1e30 { (1.0 + ratio as f32).ln() } else { (value.abs().ln() - self.unit.ln()) as f32 };
        if value < 0.0 { -size } else { size }
    }

    pub fn value(&self, position: f32) -> f64 {
        let size = match position.abs() {
            near @ ..69.0 => f64::from(near.exp() - 1.0) * self.unit,
            far => (f64::from(far) + self.unit.ln()).exp(),
        };
        // Adding zero turns -0 into 0.
        size.min(f64::MAX).copysign(position.into()).max(self.floor()) + 0.0
    }

    /// A series that has never been negative has no limit below 0.
    pub fn floor(&self) -> f64 {
        if self.signed { f64::MIN } else { 0.0 }
    }

    /// Limits are at least this far from the expected value.
    pub fn least_width(&self) -> f64 {
        if self.whole { 2.0 } else { 0.0 }
    }
}
