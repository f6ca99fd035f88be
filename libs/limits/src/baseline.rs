//! All that one series remembers, whatever the method.

use events::{OutlierKind, Time};
use serde::{Deserialize, Serialize};

use crate::copies::Copies;
use crate::three_sigma::ThreeSigma;
use crate::trend::Trend;
use crate::{Limits, Settings, Verdict};

/// One run's value of one metric.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Places the run in the calendar. Give [`Baseline::limits`] the same instant, to get the same limits.
    pub at: Time,
    pub value: f64,
    /// For a parallel copy of a task: any number that all copies in one run share. All are judged, and one is learned.
    pub copy_of: Option<u64>,
    /// Whether 0 means that nothing was loaded, which never becomes normal by itself. Not so for rejects, say.
    pub zero_is_empty: bool,
}

impl Sample {
    pub fn new(at: Time, value: f64) -> Self {
        Sample { at, value, copy_of: None, zero_is_empty: true }
    }

    pub(crate) fn is_empty_load(&self) -> bool {
        self.zero_is_empty && self.value == 0.0
    }
}

/// A change of method starts the learning afresh. A change of window applies from the next value learned.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baseline {
    model: ThreeSigma,
    newest: Option<Time>,
    trend: Trend,
    copies: Copies,
}

impl Baseline {
    /// The limits for a run at `at`, once `min_runs` values have been learned.
    pub fn limits(&self, _at: Time, settings: &Settings) -> Option<Limits> {
        self.model.limits(settings)
    }

    /// Judges without learning, as for a backfill.
    pub fn judge(&self, at: Time, value: f64, settings: &Settings) -> Option<Verdict> {
        self.limits(at, settings).map(|limits| Verdict::of(value, limits))
    }

    /// Judges the value, then learns from it. There is no verdict before `min_runs`, nor on a value that is not finite.
    pub fn observe(&mut self, sample: Sample, settings: &Settings) -> Option<Verdict> {
        if !sample.value.is_finite() {
            return None;
        }
        if sample.copy_of.is_some_and(|run| !self.copies.choose(run)) {
            return self.judge(sample.at, sample.value, settings);
        }
        let gap = self.newest.map_or(0.0, |newest| sample.at.seconds_since(newest).max(0.0));
        self.newest = self.newest.max(Some(sample.at));
        let verdict = self.model.observe(sample, settings);
        self.follow_trend(gap, sample.value, verdict);
        verdict
    }

    fn follow_trend(&mut self, gap: f64, value: f64, verdict: Option<Verdict>) {
        self.trend.pass(gap);
        match verdict {
            Some(Verdict { kind: Some(OutlierKind::High | OutlierKind::Low), .. }) => {}
            // A disk that has been cleared grows again from its new level.
            Some(Verdict { kind: Some(OutlierKind::Shift), limits }) if value < limits.expected => {
                self.trend = Trend::default();
            }
            _ => self.trend.learn(value),
        }
    }

    /// The time of the newest value observed. Older history should be judged, not observed.
    pub fn newest(&self) -> Option<Time> {
        self.newest
    }

    /// An operator's word that `value`, seen at `at`, is the new normal. Does nothing if it is within the limits.
    pub fn accept(&mut self, at: Time, value: f64, settings: &Settings) {
        if value.is_finite() && self.judge(at, value, settings).is_some_and(|verdict| verdict.kind.is_some()) {
            self.model.accept(value, settings);
            self.trend = Trend::default();
        }
    }

    /// Takes an observed value out of the baseline. Returns false if it cannot, and only a rebuild would.
    pub fn forget(&mut self, _at: Time, value: f64, settings: &Settings) -> bool {
        self.model.forget(value, settings)
    }

    /// When the series will rise to `limit`, if it is growing steadily and has not got there yet.
    pub fn crossing(&self, limit: f64) -> Option<Time> {
        self.trend.crossing(self.newest?, limit)
    }
}
