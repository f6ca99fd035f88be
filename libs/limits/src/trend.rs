//! A straight line through a series' recent values, to tell when it will reach a limit.

use events::Time;
use serde::{Deserialize, Serialize};

const DAY_SECONDS: f64 = 86_400.0;
/// The line remembers this many runs or this many days, whichever is longer, so that a daily cycle is no trend.
const MEMORY_RUNS: f64 = 30.0;
const MEMORY_DAYS: f64 = 14.0;
/// Time must explain this share of the variance. A test of significance would trust any wandering level.
const LEAST_FIT: f64 = 0.6;
/// A forecast reaches at most this many deviations of the remembered times ahead: some ten times their span.
const REACH: f64 = 35.0;
/// Squares of anything larger would overflow.
const LARGEST: f64 = 1e100;

/// An exponentially weighted least-squares fit. Times are in days after the newest value.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Trend {
    weight: f64,
    mean_time: f64,
    mean_value: f64,
    time_variance: f64,
    value_variance: f64,
    covariance: f64,
}

impl Trend {
    pub fn pass(&mut self, seconds: f64) {
        let days = seconds / DAY_SECONDS;
        self.mean_time -= days;
        self.weight *= 1.0 - (days / MEMORY_DAYS).min(1.0 / MEMORY_RUNS);
    }

    pub fn learn(&mut self, value: f64) {
        self.weight += 1.0;
        let share = 1.0 / self.weight;
        let (time_gap, value_gap) = (-self.mean_time, value.clamp(-LARGEST, LARGEST) - self.mean_value);
        self.mean_time += share * time_gap;
        self.mean_value += share * value_gap;
        self.time_variance = (1.0 - share) * (self.time_variance + share * time_gap * time_gap);
        self.value_variance = (1.0 - share) * (self.value_variance + share * value_gap * value_gap);
        self.covariance = (1.0 - share) * (self.covariance + share * time_gap * value_gap);
    }

    pub fn crossing(&self, newest: Time, limit: f64) -> Option<Time> {
        let slope = self.covariance / self.time_variance;
        let days = self.mean_time + (limit - self.mean_value) / slope;
        let growing = self.weight >= 8.0 && slope > 0.0 && slope * self.covariance >= LEAST_FIT * self.value_variance;
        (growing && days > 0.0 && days <= REACH * self.time_variance.sqrt())
            .then(|| newest.plus_seconds(days * DAY_SECONDS))
    }
}
