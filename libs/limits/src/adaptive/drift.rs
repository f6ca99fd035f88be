//! Finds lasting changes too small to cross the limits, by a cumulative sum (CUSUM) of the misses.

use events::OutlierKind;
use serde::{Deserialize, Serialize};

use super::Side;

/// Each run's miss counts for what it exceeds this many sigmas and this step on the scale.
const SLACK_SIGMAS: f32 = 0.65;
const SLACK_STEP: f32 = 0.03;
const ALARM_SIGMAS: f32 = 8.0;
const CLIP_SIGMAS: f32 = 2.1;
const SMOOTHING: f32 = 0.14;
const WANDER_GAIN: f32 = 0.02;
/// The sigma here is this many times the wander, plus this share of the sigma from run to run.
const WANDER_TIMES: f32 = 3.6;
const NOISE_SHARE: f32 = 0.33;
/// The sigma grows by this over the number of samples.
const DOUBT: f32 = 8.0;
/// For this many runs after a change, the way back is no news.
const RETURN_RUNS: u8 = 40;
/// For this many, more of the same is the rest of that change.
const SAME_CHANGE_RUNS: u8 = 25;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Drift {
    /// Below and above.
    sums: [Sum; 2],
    smoothed: f32,
    /// The median size of `smoothed`. A level that always wanders needs a larger move to be remarkable.
    wander: f32,
    samples: u16,
    departure: f32,
    runs_since_move: u8,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Sum {
    excess: f32,
    misses: f32,
    runs: u16,
}

pub struct Move {
    pub by: f32,
    /// `None` if it only completes or undoes the last one.
    pub kind: Option<OutlierKind>,
}

impl Drift {
    /// `noise` is the sigma from run to run. Nothing is found `in_streak`, which is about to end in a Shift or to lapse.
    pub fn learn(&mut self, miss: f32, noise: f32, in_streak: bool) -> Option<Move> {
        if self.samples == 0 {
            self.wander = NOISE_SHARE * noise;
        }
        self.samples = self.samples.saturating_add(1);
        self.runs_since_move = self.runs_since_move.saturating_add(1);
        let sigma = (WANDER_TIMES * self.wander + NOISE_SHARE * noise) * (1.0 + DOUBT / f32::from(self.samples));
        let slack = SLACK_SIGMAS * sigma + SLACK_STEP;
        let bound = CLIP_SIGMAS * sigma + 2.0 * SLACK_STEP;
        let miss = miss.clamp(-bound, bound);
        self.follow_wander(miss, noise);
        for (sum, sign) in self.sums.iter_mut().zip([-1.0, 1.0]) {
            let excess = sum.excess + sign * miss - slack;
            let longer = Sum { excess, misses: sum.misses + miss, runs: sum.runs.saturating_add(1) };
            *sum = if excess > 0.0 { longer } else { Sum::default() };
        }
        let sum = self.sums[Side::of(miss) as usize];
        if in_streak || sum.excess <= ALARM_SIGMAS * sigma + 2.0 * SLACK_STEP || miss.abs() < slack {
            return None;
        }
        let by = sum.misses / f32::from(sum.runs);
        let known = by * self.departure() < 0.0 || self.departure != 0.0 && self.runs_since_move < SAME_CHANGE_RUNS;
        // After a step the misses are all alike; in a drift the latest are the largest.
        let kind = if self.smoothed.abs() > by.abs() { OutlierKind::Drift } else { OutlierKind::Shift };
        self.moved(by);
        Some(Move { by, kind: (!known).then_some(kind) })
    }

    /// Steps towards the median, which the drifts that it is there to find hardly move.
    fn follow_wander(&mut self, miss: f32, noise: f32) {
        self.smoothed += SMOOTHING * (miss - self.smoothed);
        let step = 1.0 + (2.0 / (f32::from(self.samples) + 10.0)).max(WANDER_GAIN);
        let wander = if self.smoothed.abs() > self.wander { self.wander * step } else { self.wander / step };
        self.wander = wander.max(0.1 * noise);
    }

    pub fn moved(&mut self, by: f32) {
        let earlier = self.departure();
        let back = earlier * by < 0.0 && by.abs() < 2.0 * earlier.abs();
        self.departure = if back { 0.0 } else { earlier + by };
        (self.sums, self.smoothed, self.runs_since_move) = Default::default();
    }

    /// How far the level has lately moved from where it used to be.
    pub fn departure(&self) -> f32 {
        if self.runs_since_move < RETURN_RUNS { self.departure } else { 0.0 }
    }

    pub fn forget_departure(&mut self) {
        self.departure = 0.0;
    }
}
