//! Files events and timers into runs, tells of the changes, and keeps to the horizon.

use events::{Id, Run, Time};
use jiff::SignedDuration;

use super::attempt::Attempt;
use super::entry::{Closure, Entry, JOB_LANE, Place};
use super::prints::{Ending, Print};
use super::report::{self, Report};
use super::shelf::{EARLIEST, LATEST, Number, Shelf, Stand};
use super::{Change, Context, Notes};

/// How many ended runs still merge late events.
pub(super) const HORIZON: usize = 20;
const MOST_OPEN_JOBS: usize = 1000;
pub(super) const MOST_PARTS: usize = 50_000;
const ABANDON_AFTER: SignedDuration = SignedDuration::from_hours(72);

/// A run that is off the shelf to be changed.
pub(super) struct Draft<N> {
    pub number: Number,
    pub entry: Box<Entry<N>>,
    /// The view to compare with. Absent when the run is sure to change.
    pub before: Option<Run>,
    /// Whether to tell of it even if it does not change.
    pub woken: bool,
}

impl<N: Notes> Draft<N> {
    /// Any word from a run takes back its abandonment, and starts the wait for it afresh.
    pub fn hear(&mut self) {
        self.entry.closed.take_if(|(closure, _)| *closure == Closure::Abandoned);
        self.entry.abandon_at = None;
    }
}

impl<N: Notes> Shelf<N> {
    pub fn file(&mut self, place: Place, report: Report, context: &mut Context<N>) -> bool {
        // Making room first lets a new run take the slot that an old one leaves.
        self.keep_to_horizon(context);
        if place.run_id.is_some() { self.file_by_id(place, report, context) } else { self.pair(place, report, context) }
    }

    fn file_by_id(&mut self, place: Place, report: Report, context: &mut Context<N>) -> bool {
        let job_level = place.lane == JOB_LANE;
        let known = self.find(place.family, place.lane);
        let mut earlier = None;
        if known.is_none_or(|number| self.spine(number).last == EARLIEST) {
            let job = if job_level { known } else { self.find(place.family, JOB_LANE) };
            earlier = match job {
                Some(job) => self.read(job, |job| job.earlier),
                None => self.job_prints.find(place.family),
            };
            if earlier.is_some_and(|print| !print.is_news(&report, job_level)) {
                return true;
            }
            if !job_level && !self.make_room_for_part(&place, context) {
                return false;
            }
            if !job_level && self.find(place.family, JOB_LANE).is_none() {
                let job = self.draft_by_id(place.of_job(), earlier, context);
                self.put(job.number, job.entry, None);
            }
        }
        let mut draft = match known {
            // The common case, which needs no comparison: the latest word of a run that is going.
            Some(number) if self.moves_on(number, &report) => {
                Draft { number, entry: self.take(number), before: None, woken: false }
            }
            Some(number) => self.open(number, context),
            None => self.draft_by_id(place, earlier, context),
        };
        let is_news = draft.entry.reports.last().is_none_or(|last| report.order() > last.order());
        report::insert(&mut draft.entry.reports, report);
        report::squeeze(&mut draft.entry.reports, true);
        if is_news {
            draft.hear();
        }
        self.conclude(draft, context);
        true
    }

    fn moves_on(&self, number: Number, report: &Report) -> bool {
        let spine = self.spine(number);
        spine.stand == Stand::Open
            && report.time > spine.last
            && self.read(number, |entry| entry.reports.iter().all(|known| known.attempt == report.attempt))
    }

    fn draft_by_id(&mut self, place: Place, earlier: Option<Print>, context: &Context<N>) -> Draft<N> {
        let key = place.id(context.name, context.historical);
        let mut draft = self.draft(place, key);
        draft.entry.revision = earlier.map_or(0, |print| print.revision.into());
        draft.entry.earlier = earlier;
        draft
    }

    pub fn draft(&mut self, place: Place, key: Id) -> Draft<N> {
        Draft { number: self.reserve(), entry: Entry::new(place, key), before: None, woken: false }
    }

    pub fn open(&mut self, number: Number, context: &Context<N>) -> Draft<N> {
        let entry = self.take(number);
        let before = entry.attempt().map(|attempt| entry.view(context.name, &attempt));
        Draft { number, entry, before, woken: false }
    }

    /// Puts a run back, with all that follows for its job or its parts.
    pub fn conclude(&mut self, mut draft: Draft<N>, context: &mut Context<N>) {
        let Some(attempt) = draft.entry.attempt() else { return self.put(draft.number, draft.entry, None) };
        if draft.entry.place.lane == JOB_LANE {
            self.roll_up(&mut draft.entry, &attempt, context);
            self.shelve(draft, &attempt, context);
        } else {
            self.conclude_part(draft, &attempt, context);
        }
    }

    /// Puts a run back, and tells of it if it has changed. Returns whether it has.
    pub fn shelve(&mut self, draft: Draft<N>, attempt: &Attempt, context: &mut Context<N>) -> bool {
        let Draft { number, mut entry, before, woken } = draft;
        // History that may be a repeat counts from 0, so that it never outranks the first copy and its verdicts.
        let may_be_repeat = context.historical
            && (entry.revision == 0 && entry.anchor.is_none() && before.is_none())
            && [&self.job_prints, &self.part_prints].iter().any(|prints| prints.may_have_lost(attempt.last));
        let anchor = entry.follow(attempt);
        let mut run = entry.view(context.name, attempt);
        let revised = before.is_none_or(|before| before != run);
        if revised || woken {
            entry.revision = entry.revision.saturating_add((revised && !may_be_repeat).into());
            run.event_id = Id::of(&*entry.key).and_number(entry.revision).text();
            (run.run_key, run.revision, run.historical) = (entry.key.clone(), entry.revision, context.historical);
            let closure = entry.closure(attempt).map(|(closure, _)| closure);
            let settling = entry.settle_at.is_some() && entry.is_completed(attempt) && !entry.gives_rows(attempt);
            (context.tell)(Change { run, revised, closure, settling, notes: &mut entry.notes, anchor });
        }
        entry.abandon_at.get_or_insert(context.now + ABANDON_AFTER);
        self.put(number, entry, Some(attempt));
        revised
    }

    pub fn fire(&mut self, context: &mut Context<N>) {
        while let Some(number) = self.due(context.now) {
            self.wake(number, context.now, context);
        }
    }

    /// Runs those of a run's own timers that are due by `until`.
    fn wake(&mut self, number: Number, until: Time, context: &mut Context<N>) {
        let mut draft = self.open(number, context);
        draft.woken = true;
        let entry = &mut draft.entry;
        entry.settle_at.take_if(|time| *time <= until);
        if entry.abandon_at.take_if(|time| *time <= until).is_some() {
            let last = self.spine(number).last;
            entry.closed = Some((Closure::Abandoned, if context.historical { last } else { last.max(context.now) }));
        }
        self.conclude(draft, context);
    }

    pub fn amend(&mut self, mut amend: impl FnMut(&Run, &mut N) -> bool, context: &mut Context<N>) {
        let mut numbers: Vec<Number> = self.numbers().collect();
        numbers.sort_by_key(|number| self.spine(*number).last);
        for number in numbers {
            let mut draft = self.open(number, context);
            let (attempt, key) = (draft.entry.attempt(), draft.entry.key.clone());
            match attempt.zip(draft.before.take().map(|run| Run { run_key: key, ..run })) {
                Some((attempt, run)) if amend(&run, &mut draft.entry.notes) => {
                    self.shelve(draft, &attempt, context);
                }
                _ => self.put(number, draft.entry, attempt.as_ref()),
            }
        }
    }

    /// Whether a historical event tells of a run that was seen live. Only the end of one that was left open is news.
    pub fn has_seen(&self, place: &Place, report: &Report) -> bool {
        if place.run_id.is_none() {
            return self.has_paired(place, report);
        }
        match self.find(place.family, place.lane).map(|number| self.spine(number)) {
            Some(spine) if spine.last == EARLIEST => false,
            Some(spine) => spine.stand == Stand::Ended || !report.phase.is_end() || report.time <= spine.last,
            None => {
                self.job_prints.find(place.family).is_some_and(|print| !print.is_news(report, place.lane == JOB_LANE))
            }
        }
    }

    fn keep_to_horizon(&mut self, context: &mut Context<N>) {
        if self.open_jobs > MOST_OPEN_JOBS {
            let open = self.numbers().filter(|number| self.spine(*number).is_open_job());
            if let Some(oldest) = open.min_by_key(|number| self.spine(*number).last) {
                self.retire_job(oldest, context);
            }
        }
        while self.ended_jobs.len() > HORIZON {
            self.retire_job(self.ended_jobs[0].1, context);
        }
    }

    /// Leaves only a fingerprint of a job-level run and its parts.
    pub fn retire_job(&mut self, number: Number, context: &mut Context<N>) {
        self.finish(number, context);
        let spine = self.spine(number);
        let mut print = self.print(number, spine.family);
        let parts = self.parts_of(spine.family).filter(|part| spine.has_run_id || self.spine(*part).first < spine.last);
        let parts: Vec<Number> = parts.collect();
        for part in &parts {
            self.finish(*part, context);
        }
        for part in parts {
            if spine.has_run_id {
                let of_part = self.print(part, spine.family);
                (print.last, print.revision) = (print.last.max(of_part.last), print.revision.max(of_part.revision));
                self.remove(part);
            } else {
                self.retire_paired_part(part);
            }
        }
        self.job_prints.add(print);
        self.remove(number);
    }

    pub fn retire_paired_part(&mut self, number: Number) {
        let spine = self.spine(number);
        let print = self.print(number, spine.family ^ spine.lane);
        self.part_prints.add(print);
        self.remove(number);
    }

    /// A run that is about to leave is settled or abandoned ahead of its time.
    fn finish(&mut self, number: Number, context: &mut Context<N>) {
        if self.spine(number).has_timer() {
            self.wake(number, LATEST, context);
        }
    }

    fn print(&self, number: Number, key: u64) -> Print {
        let spine = self.spine(number);
        Print {
            key,
            last: spine.last,
            span: spine.last.0.saturating_sub(spine.first.0).try_into().unwrap_or(u32::MAX),
            revision: spine.revision,
            attempt: spine.attempt,
            ending: match spine.last {
                EARLIEST => Ending::Unseen,
                _ if spine.completed => Ending::Completed,
                _ => Ending::Unfinished,
            },
        }
    }
}
