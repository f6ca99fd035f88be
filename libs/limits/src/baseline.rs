//! All that one series remembers, whatever the method.

use events::{OutlierKind, Time};
use serde::{Deserialize, Serialize};

use crate::adaptive::Adaptive;
use crate::copies::Copies;
use crate::three_sigma::ThreeSigma;
use crate::trend::Trend;
use crate::{Limits, Method, Settings, Verdict};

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
    model: Model,
    newest: Option<Time>,
    trend: Trend,
    copies: Copies,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Model {
    /// The first values of an adaptive series, held until there are enough to tell the usual from the odd.
    Gathering(Vec<(Time, f64)>),
    Adaptive(Box<Adaptive>),
    ThreeSigma(Box<ThreeSigma>),
}

impl Default for Model {
    fn default() -> Self {
        Model::Gathering(Vec::new())
    }
}

impl Model {
    fn observe(&mut self, sample: Sample, gap: f64, settings: &Settings) -> Option<Verdict> {
        match (&mut *self, settings.method) {
            (Model::Adaptive(model), Method::Adaptive) => model.observe(sample, gap as f32, settings),
            (Model::ThreeSigma(model), Method::ThreeSigma) => model.observe(sample, settings),
            (Model::Gathering(first), Method::Adaptive) => {
                first.reserve_exact(1);
                first.push((sample.at, sample.value));
                if first.len() >= settings.min_runs.clamp(2, 10) as usize {
                    *self = Model::Adaptive(Box::new(Adaptive::fit(first, sample.zero_is_empty, &settings.calendar)));
                }
                None
            }
            (_, method) => {
                *self = if method == Method::Adaptive { Model::default() } else { Model::ThreeSigma(Box::default()) };
                self.observe(sample, gap, settings)
            }
        }
    }
}

impl Baseline {
    /// The limits for a run at `at`, once `min_runs` values have been learned.
    pub fn limits(&self, at: Time, settings: &Settings) -> Option<Limits> {
        match (&self.model, settings.method) {
            (Model::Adaptive(model), Method::Adaptive) => model.limits(at, settings),
            (Model::ThreeSigma(model), Method::ThreeSigma) => model.limits(settings),
            _ => None,
        }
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
        let verdict = self.model.observe(sample, gap, settings);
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

    /// An operator's word that `value`, an outlier seen at `at`, is the new normal.
    pub fn accept(&mut self, at: Time, value: f64, settings: &Settings) {
        match &mut self.model {
            Model::Adaptive(model) if value.is_finite() => model.accept(at, value, &settings.calendar),
            Model::ThreeSigma(model) if value.is_finite() => model.accept(value, settings),
            _ => return,
        }
        self.trend = Trend::default();
    }

    /// Takes an observed value out of the baseline. Returns false if it cannot, and only a rebuild would.
    pub fn forget(&mut self, at: Time, value: f64, settings: &Settings) -> bool {
        match (&mut self.model, settings.method) {
            (Model::Gathering(first), _) => first.extract_if(.., |held| *held == (at, value)).next().is_some(),
            (Model::ThreeSigma(model), Method::ThreeSigma) => model.forget(value),
            _ => false,
        }
    }

    /// When the series will rise to `limit`, if it is growing steadily and has not got there yet.
    pub fn crossing(&self, limit: f64) -> Option<Time> {
        self.trend.crossing(self.newest?, limit)
    }
}
