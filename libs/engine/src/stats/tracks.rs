//! A job's series, by track: a stage, a task and the values of `group_by`.

use std::collections::BTreeMap;

use events::{Id, Map, Text, Time};
use jiff::SignedDuration;
use machine::{EntityChanges, StateError, unpack};

use super::series::Series;

const MOST_SERIES: usize = 10_000;
/// Stages and tasks leave room for the job's own series.
const MOST_WITH_PARTS: usize = 8000;
const MOST_IN_TRACK: usize = 128;
/// At a bound, a series that has been silent this long makes way for a new one.
const STALE: SignedDuration = SignedDuration::from_hours(40 * 24);
const SWEEP_EVERY: SignedDuration = SignedDuration::from_hours(24);

/// The job's own track, when it has no `group_by`.
const PLAIN: u64 = 0;

pub(super) fn track_of(stage: &Option<Text>, task: &Option<Text>, labels: &Map<Text>, group_by: &[Text]) -> u64 {
    let mut groups = group_by.iter().filter_map(|label| Some((label, labels.get(label)?))).peekable();
    if stage.is_none() && task.is_none() && groups.peek().is_none() {
        return PLAIN;
    }
    let level = Id::default().and_maybe(stage.as_deref()).and_maybe(task.as_deref());
    groups.fold(level, |id, (label, value)| id.and(&**label).and(&**value)).short()
}

#[derive(Default)]
pub(super) struct Tracks {
    /// Most jobs have no other, and so need no map.
    plain: Vec<Series>,
    others: BTreeMap<u64, Vec<Series>>,
    count: usize,
    touched: Vec<u64>,
    removed: Vec<(u64, Text)>,
}

impl Tracks {
    /// In order of metric. A series that is changed must be marked so.
    pub fn get_mut(&mut self, track: u64) -> &mut [Series] {
        let series = if track == PLAIN { Some(&mut self.plain) } else { self.others.get_mut(&track) };
        let Some(series) = series else { return &mut [] };
        if self.touched.last() != Some(&track) {
            self.touched.push(track);
        }
        series
    }

    pub fn find(&mut self, track: u64, metric: &str) -> Option<&mut Series> {
        self.get_mut(track).iter_mut().find(|series| series.metric == metric)
    }

    /// Gives nothing for a new series when the job has too many.
    pub fn find_or_add(&mut self, track: u64, metric: &Text, new: impl FnOnce() -> Series) -> Option<&mut Series> {
        let known = self.get_mut(track);
        let (found, in_track) = (known.iter().position(|series| series.metric == *metric), known.len());
        let at = match found {
            Some(at) => at,
            None => {
                let new = new();
                let most = if new.part.is_none() { MOST_SERIES } else { MOST_WITH_PARTS };
                (self.count < most && in_track < MOST_IN_TRACK).then(|| self.add(track, new))?
            }
        };
        let series = &mut self.get_mut(track)[at];
        series.changed = true;
        Some(series)
    }

    fn add(&mut self, track: u64, new: Series) -> usize {
        let series = if track == PLAIN { &mut self.plain } else { self.others.entry(track).or_default() };
        let at = series.partition_point(|other| other.metric < new.metric);
        series.reserve_exact(1);
        series.insert(at, new);
        self.count += 1;
        at
    }

    pub fn iter(&self) -> impl Iterator<Item = &Series> {
        self.plain.iter().chain(self.others.values().flatten())
    }

    pub fn change_all(&mut self, mut change: impl FnMut(u64, &mut Series)) {
        self.retain(|track, series| {
            change(track, series);
            true
        });
    }

    pub fn retain(&mut self, mut keep: impl FnMut(u64, &mut Series) -> bool) {
        let others = self.others.iter_mut().map(|(track, series)| (*track, series));
        for (track, series) in others.chain([(PLAIN, &mut self.plain)]) {
            self.touched.push(track);
            for gone in series.extract_if(.., |series| !keep(track, series)) {
                self.removed.push((track, gone.metric));
                self.count -= 1;
            }
        }
        self.others.retain(|_, series| !series.is_empty());
    }

    /// Drops stale series, at most once a day. `swept` is when that was last done.
    pub fn sweep(&mut self, now: Time, swept: &mut Time) {
        if now > *swept + SWEEP_EVERY {
            *swept = now;
            self.retain(|_, series| series.heard > now - STALE);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn save(&mut self, part: u8, changes: &mut EntityChanges) {
        self.removed.drain(..).for_each(|key| changes.delete(part, &key));
        for track in self.touched.drain(..) {
            let series = if track == PLAIN { Some(&mut self.plain) } else { self.others.get_mut(&track) };
            for series in series.into_iter().flatten().filter(|series| series.changed) {
                series.changed = false;
                changes.put(part, &(track, &series.metric), series);
            }
        }
    }

    pub fn restore(&mut self, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        self.add(postcard::from_bytes(key)?, unpack(value)?);
        Ok(())
    }
}
