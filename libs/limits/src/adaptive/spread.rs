//! How far from the forecast an ordinary run can land.

use serde::{Deserialize, Serialize};

use super::Side;
use crate::calendar::Moment;

const SIGMAS: f32 = 3.1;
/// A steady series must move by as many sigmas again, up to this step: 8% or so, which would matter to anyone.
const STEADY_STEP: f32 = 0.065;
/// About 2.5% of the usual value.
const LEAST_WIDTH: f32 = 0.02;
/// About seven times the usual value. What goes further is for `Bursts` to allow, or to refuse.
const MOST_WIDTH: f32 = 1.8;
/// The width grows by this over the number of samples.
const DOUBT: f32 = 4.5;
/// A miss counts as at most this many sigmas, so that a fault hides no later one.
const CLIP_SIGMAS: f32 = 3.5;
const GAIN: f32 = 0.02;
/// The gain is at least this over the number of samples.
const FIRST_GAIN: f32 = 4.5;
const SIDE_WEIGHT: f32 = 0.4;
const SLOT_WEIGHT: f32 = 0.5;
const SLOT_GAIN: f32 = 0.03;
const UNREST_WEIGHT: f32 = 0.45;
const UNREST_GAIN: f32 = 0.2;
/// Under this much unrest the variance is out of date, and loses this share a run.
const CALM: f32 = 0.09;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spread {
    /// Below and above the forecast: run times, for one, stray further up than down.
    variance: [f32; 2],
    /// The latest squared misses, in variances.
    unrest: f32,
    /// Squared misses in variances, for each of the slots that [`slot`] numbers.
    slots: [f32; 8],
    samples: u16,
}

/// By weekday for a daily job, and by three hours for the others.
pub fn slot(moment: Moment, daily: bool) -> usize {
    if daily { moment.day.0.rem_euclid(7) as usize } else { moment.hour() as usize / 3 }
}

impl Spread {
    pub fn new(sigma: f32) -> Self {
        Spread { variance: [sigma * sigma; 2], unrest: 1.0, slots: [1.0; 8], samples: 0 }
    }

    fn mean_variance(&self) -> f32 {
        0.5 * (self.variance[0] + self.variance[1])
    }

    pub fn sigma(&self) -> f32 {
        self.mean_variance().sqrt().max(super::LEAST_ERROR)
    }

    /// Below and above.
    pub fn widths(&self, slot: usize) -> [f32; 2] {
        let both = self.mean_variance();
        let by_slot = 1.0 + SLOT_WEIGHT * (self.slots[slot] - 1.0);
        let by_unrest = 1.0 + UNREST_WEIGHT * (self.unrest - 1.0).max(0.0);
        let doubt = 1.0 + DOUBT / f32::from(self.samples.max(2));
        self.variance.map(|own| {
            let width = SIGMAS * ((both + SIDE_WEIGHT * (own - both)) * by_slot * by_unrest).sqrt();
            (doubt * width + width.min(STEADY_STEP)).clamp(LEAST_WIDTH, MOST_WIDTH)
        })
    }

    pub fn learn(&mut self, miss: f32, slot: usize) {
        let sigma = self.sigma();
        let size = miss.abs().min(CLIP_SIGMAS * sigma);
        let side = Side::of(miss) as usize;
        self.samples = self.samples.saturating_add(1);
        self.variance[side] +=
            (FIRST_GAIN / f32::from(self.samples.max(6))).max(GAIN) * (size * size - self.variance[side]);

        let surprise = (size / sigma).powi(2);
        self.unrest += UNREST_GAIN * (surprise - self.unrest);
        self.slots[slot] += SLOT_GAIN * (surprise - self.slots[slot]);
        if self.unrest < CALM {
            self.variance = self.variance.map(|variance| variance * (1.0 - CALM));
        }
    }

    /// A new level may have another spread, so the old one counts for little from here on.
    pub fn doubt(&mut self) {
        self.samples = self.samples.min(25);
    }
}
