//! What is remembered of one job that some rule watches.

use std::collections::BTreeSet;

use events::{Day, Text, Time};
use machine::{Entity, EntityChanges, StateError, Table, unpack};
use serde::{Deserialize, Serialize};

use super::input::Selector;
use super::sighting::{Sighting, Verdict, decisive};
use super::state::MOST_DATES;
use crate::runs::{Change, FIRST_PART, Runs};

/// Runs kept for a date, beyond those that decide something.
const SPARE_RUNS: usize = 4;
const MOST_RUNS: usize = 100;
const SPARE_VERDICTS: usize = 16;
const MOST_TABLE_NAMES: usize = 100;

const PROFILE: u8 = 0;
const SHEET: u8 = 1;

#[derive(Default)]
pub(super) struct Job {
    pub runs: Runs,
    pub record: JobRecord,
}

/// All of a job but its run assembly, so that one can be changed from within the other.
#[derive(Default)]
pub(super) struct JobRecord {
    /// Absent once the job is forgotten.
    profile: Option<Profile>,
    profile_changed: bool,
    sheets: Table<Option<Day>, Sheet>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Profile {
    pub expires: Time,
    pub owner: Option<Text>,
    /// What its last run named, which stands in for a run that names nothing.
    pub table_names: Vec<Text>,
    pub tables: Vec<u64>,
    next: Vec<u64>,
    steps: BTreeSet<(Option<Text>, Option<Text>)>,
    /// The start and date of its newest run that has a date.
    newest_dated: Option<(Time, Day)>,
}

/// One business date of a job, or its undated runs.
#[derive(Default, Serialize, Deserialize)]
struct Sheet {
    expires: Time,
    runs: Vec<Sighting>,
    verdicts: Vec<Verdict>,
}

impl Sheet {
    fn trim(&mut self) {
        if self.runs.len() <= SPARE_RUNS {
            return;
        }
        self.runs.sort_by_key(Sighting::began);
        let decides = |run: &Sighting| {
            let alike = self.runs.iter().filter(|other| run.is_like(other));
            let newest = alike.clone().next_back().expect("it is like itself");
            newest.run_key == run.run_key
                || (!run.is_good() && run.run_id == newest.run_id && !run.is_job_level())
                || alike.filter(|other| !other.closed).all(|other| other.ended_at <= run.ended_at)
        };
        let idle = self.runs[..self.runs.len() - SPARE_RUNS].iter().position(|run| !decides(run));
        if let Some(at) = idle.or((self.runs.len() > MOST_RUNS).then_some(0)) {
            self.runs.remove(at);
        }
    }
}

impl JobRecord {
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.as_ref()
    }

    pub fn owner(&self) -> Option<&Text> {
        self.profile()?.owner.as_ref()
    }

    /// Moves in whole days, so that most events leave the profile as it is.
    pub fn keep_until(&mut self, time: Time) {
        let profile = self.profile.get_or_insert_default();
        if profile.expires < time {
            profile.expires = time.plus_seconds(86_400.0);
            self.profile_changed = true;
        }
    }

    pub fn sightings(&self) -> impl Iterator<Item = &Sighting> {
        self.sheets.iter().flat_map(|(_, sheet)| &sheet.runs)
    }

    /// Whether a rule has ever watched this stage or task.
    pub fn has_step(&self, stage: &Option<Text>, task: &Option<Text>) -> bool {
        self.profile().is_some_and(|profile| profile.steps.iter().any(|step| (&step.0, &step.1) == (stage, task)))
    }

    fn of_date(&self, date: Option<Day>) -> &[Sighting] {
        self.sheets.get(&date).map_or(&[], |sheet| &sheet.runs)
    }

    fn sheet(&mut self, date: Option<Day>, now: Time) -> &mut Sheet {
        if self.sheets.get(&date).is_none() {
            self.sheets.retain(|_, sheet| sheet.expires > now);
            if self.sheets.len() >= MOST_DATES
                && let Some((&idlest, _)) = self.sheets.iter().min_by_key(|(_, sheet)| sheet.expires)
            {
                self.sheets.remove(&idlest);
            }
        }
        let expires = self.profile.as_ref().map_or(now, |profile| profile.expires);
        let sheet = self.sheets.get_or_insert_with(date, Sheet::default);
        sheet.expires = expires;
        sheet
    }

    /// Takes a change to a run. If it matters, gives the run as it was and as it is.
    pub fn note(&mut self, change: &Change<()>, now: Time, applied_at: Time) -> Option<(Option<Sighting>, Sighting)> {
        let run = &change.run;
        let is_it = |known: &&Sighting| known.run_key == run.run_key;
        let before = self.of_date(run.business_date).iter().find(is_it);
        // A run that has only had one event cannot be under another date.
        let before = before.or_else(|| self.sightings().take_while(|_| run.revision > 1).find(is_it)).cloned();
        let mut sighting = Sighting::of(change, before.as_ref(), now, applied_at);
        self.learn(change, &mut sighting);
        if before.as_ref() == Some(&sighting) {
            return None;
        }
        if let Some(sheet) = before.as_ref().and_then(|before| self.sheets.get_mut(&before.date)) {
            sheet.runs.retain(|known| known.run_key != run.run_key);
        }
        let sheet = self.sheet(sighting.date, now);
        sheet.runs.push(sighting.clone());
        sheet.trim();
        Some((before, sighting))
    }

    /// A start often names no tables, and yet must withdraw those that the job writes.
    fn learn(&mut self, change: &Change<()>, sighting: &mut Sighting) {
        fn set<T: PartialEq + Clone>(field: &mut T, value: &T) -> bool {
            (field != value).then(|| field.clone_from(value)).is_some()
        }
        let (run, profile) = (&change.run, self.profile.get_or_insert_default());
        let mut changed = run.owner.is_some() && set(&mut profile.owner, &run.owner);
        let dated = sighting.date.map(|date| (sighting.began(), date));
        changed |= dated > profile.newest_dated && set(&mut profile.newest_dated, &dated);
        if sighting.is_job_level() {
            if sighting.tables.is_empty() {
                sighting.tables.clone_from(&profile.tables);
            } else if set(&mut profile.tables, &sighting.tables) {
                let targets = run.source_to_target.iter().filter_map(|edge| edge.target.clone());
                profile.table_names = targets.take(MOST_TABLE_NAMES).collect();
                changed = true;
            }
            if sighting.next.is_empty() && !sighting.is_good() {
                sighting.next.clone_from(&profile.next);
            } else {
                changed |= set(&mut profile.next, &sighting.next);
            }
        } else if profile.steps.len() < MOST_RUNS {
            changed |= profile.steps.insert((run.stage.clone(), run.task.clone()));
        }
        self.profile_changed |= changed;
    }

    /// Takes what stats said, which can come before the run itself does. Gives the run that it changes.
    pub fn judge(&mut self, date: Option<Day>, verdict: Verdict, now: Time) -> Option<Sighting> {
        if self.sheets.get(&date).is_some_and(|sheet| sheet.verdicts.contains(&verdict)) {
            return None;
        }
        let Sheet { runs, verdicts, .. } = self.sheet(date, now);
        let run = runs.iter().find(|run| verdict.is_of(run)).cloned();
        verdicts.retain(|known| (&known.run_key, known.ended_at) != (&verdict.run_key, verdict.ended_at));
        verdicts.push(verdict);
        if verdicts.len() > SPARE_VERDICTS {
            let older = &verdicts[..verdicts.len() - SPARE_VERDICTS];
            let idle = older.iter().position(|known| !runs.iter().any(|run| known.is_of(run)));
            idle.or((older.len() > MOST_RUNS).then_some(0)).map(|at| verdicts.remove(at));
        }
        run
    }

    pub fn verdict(&self, run: &Sighting) -> Option<&Verdict> {
        let of_run = self.sheets.get(&run.date)?.verdicts.iter().filter(|verdict| verdict.is_of(run));
        of_run.max_by_key(|verdict| (verdict.run_key == run.run_key, verdict.ended_at))
    }

    /// The run that stands for this job on a date.
    pub fn standing(&self, selector: &Selector, check: bool, date: Option<Day>) -> Option<&Sighting> {
        let is_meant = |run: &&Sighting| run.is_meant_by(selector, check);
        if selector.fresh.is_some() {
            return decisive(self.sightings().filter(is_meant).collect::<Vec<_>>().into_iter());
        }
        let on = |date| decisive(self.of_date(date).iter().filter(is_meant));
        let undated = on(None);
        match date.and_then(|_| on(date)) {
            // A run may give its date only at its end. Until then it could be for any.
            Some(dated) => undated.filter(|run| !run.is_good() && self.is_after_dated(run)).or(Some(dated)),
            None => undated,
        }
    }

    fn is_after_dated(&self, run: &Sighting) -> bool {
        self.profile().and_then(|profile| profile.newest_dated).is_none_or(|(began, _)| run.began() > began)
    }

    /// The date of the job's latest ended run, if it had one.
    pub fn usual_date(&self) -> Option<Day> {
        let (_, date) = self.profile()?.newest_dated?;
        let is_undated_now = self.of_date(None).iter().any(|run| run.is_good() && self.is_after_dated(run));
        (!is_undated_now).then_some(date)
    }
}

impl Job {
    pub fn forget(&mut self) {
        self.runs.clear();
        self.record.sheets.retain(|_, _| false);
        (self.record.profile, self.record.profile_changed) = (None, true);
    }
}

impl Entity for Job {
    fn restore(&mut self, part: u8, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        match part {
            PROFILE => unpack(value).map(|profile| self.record.profile = Some(profile)),
            SHEET => self.record.sheets.restore(key, value),
            FIRST_PART.. => self.runs.restore(part, key, value),
            _ => Err(StateError::Damaged(format!("a watched job has no part {part}"))),
        }
    }

    fn save(&mut self, changes: &mut EntityChanges) {
        match (std::mem::take(&mut self.record.profile_changed), &self.record.profile) {
            (true, Some(profile)) => changes.put(PROFILE, &(), profile),
            (true, None) => changes.delete(PROFILE, &()),
            (false, _) => {}
        }
        self.record.sheets.save(SHEET, changes);
        self.runs.save(changes);
    }

    fn next_timer(&self) -> Option<Time> {
        self.runs.next_timer().into_iter().chain(self.record.profile().map(|profile| profile.expires)).min()
    }

    fn is_empty(&self) -> bool {
        self.record.profile.is_none()
    }
}
