//! One metric of one job, stage or task and group: its baseline, and how its last run stood.

use events::{Day, Level, Text, Time};
use jiff::SignedDuration;
use limits::{Baseline, Limits, Sample, Settings, Verdict};
use serde::{Deserialize, Serialize};

use crate::runs::make_room;

/// History this much older than the baseline is not judged by it: the limits of its day are not known.
const JUDGED_BACK: SignedDuration = SignedDuration::from_hours(30 * 24);
const MOST_EARLY: usize = 200;
const DAY_MS: i64 = 86_400_000;

/// One run's value, with what decides whether it is learned.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    pub sample: Sample,
    pub ended_at: Time,
    pub business_date: Option<Day>,
    pub historical: bool,
    /// Any number that tells this run from another that ended at the same instant.
    pub run: u32,
}

impl Reading {
    pub fn sample(metric: &str, at: Time, value: f64) -> Sample {
        let zero_is_empty = matches!(metric, "rows" | "rows_read" | "rows_total" | "bytes" | "duration_s");
        Sample { at, value, copy_of: None, zero_is_empty }
    }
}

/// What is wrong with a series' newest live run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Alarm {
    pub raised_at: Time,
    pub level: Level,
    pub pages: bool,
    pub outlier: bool,
    pub empty_load: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Series {
    pub metric: Text,
    /// The stage and the task. What few series have is boxed, as there can be a million of them.
    pub part: Option<Box<[Option<Text>; 2]>>,
    baseline: Baseline,
    /// Every value since the first, in order, until the warm-up is over. Older history can then still be put in front.
    early: Vec<(Time, f64)>,
    /// How many of `early` the baseline has learned. The rest wait for the history before them.
    early_learned: usize,
    warm: bool,
    newest: Option<(Time, u32)>,
    newest_date: Option<Day>,
    /// One bit for each of the last Completed runs, set if it had this metric. The lowest is the newest.
    presence: u16,
    /// When it was last reported, by the monitor's clock.
    pub heard: Time,
    /// The newest value, if it was an outlier: what an operator can accept.
    flagged: Option<Box<(Time, f64)>>,
    /// Whether the last SLA record said Warning or Alert.
    pub breached: bool,
    pub alarm: Option<Alarm>,
    #[serde(skip)]
    pub changed: bool,
}

impl Series {
    pub fn new(metric: &Text, stage: &Option<Text>, task: &Option<Text>) -> Self {
        let part = (stage.is_some() || task.is_some()).then(|| Box::new([stage.clone(), task.clone()]));
        Series { metric: metric.clone(), part, ..Series::default() }
    }

    /// Neither a backfill nor history from before the newest value.
    pub fn is_current(&self, reading: &Reading) -> bool {
        let is_old = |(time, run)| reading.ended_at < time || (reading.ended_at, reading.run) == (time, run);
        let is_backfill = reading.business_date.is_some_and(|date| Some(date) < self.newest_date);
        !(is_backfill || reading.historical && self.newest.is_some_and(is_old))
    }

    pub fn is_past(&self, time: Time) -> bool {
        self.newest.is_some_and(|(newest, _)| time < newest)
    }

    /// Judges a value, and learns from it if it is current or the series is short of values.
    pub fn take(&mut self, reading: Reading, settings: &Settings) -> Option<Verdict> {
        let Reading { sample, ended_at, .. } = reading;
        if self.is_current(&reading) {
            self.learn_early(usize::MAX, settings);
            self.newest = self.newest.max(Some((ended_at, 0))).map(|(time, _)| (time, reading.run));
            // One date typed years ahead must not turn every later run into a backfill.
            let plausible = |date: &Day| i64::from(date.0) <= ended_at.0 / DAY_MS + 2;
            self.newest_date = self.newest_date.max(reading.business_date.filter(plausible));
            let verdict = self.learn(sample, settings);
            self.flagged = verdict.and_then(|verdict| verdict.kind).map(|_| Box::new((sample.at, sample.value)));
            return verdict;
        }
        let is_older = reading.historical && self.is_past(ended_at);
        if is_older && self.rewind_to(sample.at, settings) {
            return self.learn(sample, settings);
        }
        let recent = !reading.historical || self.newest.is_none_or(|(newest, _)| ended_at > newest - JUDGED_BACK);
        recent.then(|| self.baseline.judge(sample.at, sample.value, settings)).flatten()
    }

    fn learn(&mut self, sample: Sample, settings: &Settings) -> Option<Verdict> {
        let verdict = self.baseline.observe(sample, settings);
        self.warm |= verdict.is_some() || self.early.len() >= MOST_EARLY;
        if !self.warm && sample.copy_of.is_none() {
            make_room(&mut self.early);
            self.early.insert(self.early_learned, (sample.at, sample.value));
            self.early_learned += 1;
        } else if self.early_learned > 0 {
            self.early = self.early.split_off(std::mem::take(&mut self.early_learned));
        }
        self.warm |= sample.copy_of.is_some();
        verdict
    }

    /// Readies the baseline to learn a value from before its newest, if it was in warm-up when that history began.
    fn rewind_to(&mut self, at: Time, settings: &Settings) -> bool {
        let Err(place) = self.early.binary_search_by_key(&at, |(time, _)| *time) else { return false };
        if self.warm && (self.early.is_empty() || self.baseline.newest() >= Some(at)) {
            return false;
        }
        if place < self.early_learned {
            (self.baseline, self.early_learned) = (Baseline::default(), 0);
        }
        self.learn_early(place, settings);
        true
    }

    fn learn_early(&mut self, count: usize, settings: &Settings) {
        for (at, value) in self.early.iter().take(count).skip(self.early_learned) {
            self.baseline.observe(Reading::sample(&self.metric, *at, *value), settings);
            self.early_learned += 1;
        }
    }

    pub fn limits(&mut self, at: Time, settings: &Settings) -> Option<Limits> {
        if self.early_learned < self.early.len() {
            self.learn_early(usize::MAX, settings);
            self.changed = true;
        }
        self.baseline.limits(at, settings)
    }

    pub fn crossing(&self, limit: f64) -> Option<Time> {
        self.baseline.crossing(limit)
    }

    pub fn count_run(&mut self) {
        self.presence <<= 1;
    }

    pub fn count_present(&mut self) {
        self.presence |= 1;
    }

    /// In three runs at least, and in most since it was first seen.
    pub fn is_usual(&self) -> bool {
        let present = self.presence.count_ones();
        present >= 3 && 2 * present > u16::BITS - self.presence.leading_zeros()
    }

    /// Takes the newest value as the new normal. Returns its time if it was an outlier.
    pub fn accept(&mut self, settings: &Settings) -> Option<Time> {
        self.alarm = None;
        if self.presence & 1 == 0 {
            self.presence = 0;
        }
        let (at, value) = *self.flagged.take()?;
        self.baseline.accept(at, value, settings);
        Some(at)
    }

    /// Returns false if only a rebuild would take the value out.
    pub fn forget(&mut self, at: Time, value: f64, settings: &Settings) -> bool {
        if self.flagged.take_if(|flagged| flagged.0 == at).is_some() {
            self.alarm = None;
        }
        self.warm && self.early.is_empty() && self.baseline.forget(at, value, settings)
    }

    pub fn unlearn(&mut self) {
        let kept = Series { metric: self.metric.clone(), part: self.part.take(), ..Series::default() };
        *self = Series { presence: self.presence, heard: self.heard, breached: self.breached, changed: true, ..kept };
    }
}
