//! The crate as the engine uses it.

mod adaptive;
mod both_methods;
mod crossing;
mod properties;
mod three_sigma;

use events::{OutlierKind, Time};
use limits::{Baseline, Limits, Method, Sample, Settings, Verdict};

const HOUR: i64 = 3_600_000;
const DAY: i64 = 24 * HOUR;

/// A series whose runs come at a steady pace.
struct Job {
    baseline: Baseline,
    settings: Settings,
    now: Time,
    pace: i64,
    random: fastrand::Rng,
}

impl Job {
    /// Its first run is on a Monday.
    fn new(method: Method, pace: i64, seed: u64) -> Self {
        let settings = Settings { method, ..Settings::default() };
        let now = "2026-03-02T02:00:00Z".parse().unwrap();
        Job { baseline: Baseline::default(), settings, now, pace, random: fastrand::Rng::with_seed(seed) }
    }

    fn daily(method: Method) -> Self {
        Job::new(method, DAY, 1)
    }

    fn observe(&mut self, sample: Sample) -> Option<Verdict> {
        self.now.0 += self.pace;
        self.baseline.observe(sample, &self.settings)
    }

    fn run(&mut self, value: f64) -> Option<OutlierKind> {
        self.observe(Sample::new(self.now, value))?.kind
    }

    /// A whole number within 2% of `value`.
    fn near(&mut self, value: f64) -> f64 {
        (value * (0.98 + 0.04 * self.random.f64())).round()
    }

    fn run_near(&mut self, value: f64) -> Option<OutlierKind> {
        let value = self.near(value);
        self.run(value)
    }

    /// What was raised over so many runs near the value.
    fn runs_near(&mut self, runs: usize, value: f64) -> Vec<OutlierKind> {
        (0..runs).filter_map(|_| self.run_near(value)).collect()
    }

    fn limits(&self) -> Limits {
        self.baseline.limits(self.now, &self.settings).unwrap()
    }

    fn local(&self) -> jiff::civil::DateTime {
        self.settings.calendar.time_zone.to_datetime(self.now.timestamp())
    }

    fn is_weekend(&self) -> bool {
        self.local().weekday().to_monday_one_offset() > 5
    }
}
