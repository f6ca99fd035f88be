//! All that stats knows of one job, and what it does when one of the job's runs changes.

use std::sync::Arc;

use events::{Phase, Run, Status, Text, Time};
use jiff::SignedDuration;
use machine::{Entity, EntityChanges, StateError, unpack};
use serde::{Deserialize, Serialize};

use super::cadence::Cadence;
use super::clock::Clock;
use super::config::Settings;
use super::deadline::Deadline;
use super::health::Standing;
use super::tracks::{Tracks, track_of};
use super::verdicts::Judged;
use super::{Step, say};
use crate::runs::{self, Change, Closure, Runs};

pub(super) const SUMMARY: u8 = 0;
pub(super) const SERIES: u8 = 1;

/// A silent job is forgotten after this long, which a yearly one just outlasts.
const FORGET_AFTER: SignedDuration = SignedDuration::from_hours(400 * 24);
/// A name that was used for one run only probably has a date in it.
const FORGET_ONE_OFF_AFTER: SignedDuration = SignedDuration::from_hours(40 * 24);

/// What has been said about a run's newest attempt.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Notes {
    pub judged: Vec<Judged>,
    pub missing: Vec<Text>,
    pub completed: bool,
    pub clock: Option<Clock>,
    seen: bool,
    /// A revision is waiting for the job's rows to settle.
    held: bool,
}

impl runs::Notes for Notes {
    fn wake_at(&self) -> Option<Time> {
        self.clock.as_ref()?.wake_at
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Summary {
    pub owner: Option<Text>,
    /// When an event or command last came, by the monitor's clock. Absent for a job that is only awaited.
    pub heard: Option<Time>,
    /// Job-level attempts, and those of stages and tasks that began a day or more after the job was first heard of.
    attempts: u32,
    first_heard: Option<Time>,
    pub muted_until: Option<Time>,
    pub retired: bool,
    pub swept: Time,
    pub standing: Standing,
    pub cadence: Cadence,
    pub deadline: Deadline,
}

impl Summary {
    pub fn is_muted(&self, now: Time) -> bool {
        self.muted_until > Some(now)
    }

    pub fn is_one_off(&self) -> bool {
        self.attempts <= 1
    }

    fn is_empty(&self) -> bool {
        self.heard.is_none() && self.deadline.next().is_none()
    }
}

/// The job apart from its runs, so that it can be changed while a run is in hand.
#[derive(Default)]
pub(super) struct Watch {
    pub summary: Summary,
    pub tracks: Tracks,
    pub changed: bool,
}

#[derive(Default)]
pub(super) struct Job {
    pub runs: Runs<Notes>,
    pub watch: Watch,
    settings: Option<Arc<Settings>>,
    /// Named in the configuration with a deadline, and so never forgotten.
    is_awaited: bool,
}

impl Job {
    pub fn parts(&mut self, step: &Step) -> (&mut Runs<Notes>, &mut Watch, &Settings) {
        let settings = self.settings.get_or_insert_with(|| step.config.settings(step.name));
        (&mut self.runs, &mut self.watch, settings)
    }

    /// The configuration may have changed since the state was stored.
    pub fn start(&mut self, is_awaited: bool, step: &mut Step) {
        self.is_awaited = is_awaited;
        let (_, watch, settings) = self.parts(step);
        let was_seen = watch.summary.first_heard.is_some();
        if !watch.summary.retired && (is_awaited || was_seen || watch.summary.deadline.next().is_some()) {
            watch.changed |= watch.summary.follow_schedule(settings, step);
        }
    }

    pub fn hear(&mut self, event: Status, step: &mut Step) {
        let (runs, watch, settings) = self.parts(step);
        if runs.is_empty() {
            watch.summary.retired = false;
            watch.summary.follow_schedule(settings, step);
        }
        watch.summary.heard = Some(step.now);
        watch.changed = true;
        if !runs.apply(event, step.now, &settings.group_by, |change| watch.review(change, settings, step)) {
            step.left_out.events += 1;
        }
    }

    pub fn wake(&mut self, step: &mut Step) {
        let forget = self.forget_at().is_some_and(|time| time <= step.now);
        let (runs, watch, settings) = self.parts(step);
        watch.changed = true;
        runs.fire(step.name, step.now, |change| watch.review(change, settings, step));
        watch.summary.check_deadline(step.now, settings, step);
        watch.summary.check_cadence(step);
        if forget {
            self.forget(step);
        }
    }

    pub fn forget(&mut self, step: &mut Step) {
        self.watch.summary.excuse("is no longer watched", step);
        self.runs.clear();
        self.watch.tracks.retain(|_, _| false);
        self.watch.summary = Summary::default();
        self.watch.changed = true;
    }

    fn forget_at(&self) -> Option<Time> {
        let summary = &self.watch.summary;
        let patience = if summary.is_one_off() { FORGET_ONE_OFF_AFTER } else { FORGET_AFTER };
        summary
            .heard
            .filter(|_| !self.is_awaited)
            .map(|heard| heard.max(summary.muted_until.unwrap_or(heard)) + patience)
    }
}

impl Watch {
    pub fn review(&mut self, change: Change<Notes>, settings: &Settings, step: &mut Step) {
        let Change { mut run, revised, closure, settling, notes, .. } = change;
        let is_job = run.is_job_level();
        match &run.owner {
            None => run.owner.clone_from(&self.summary.owner),
            Some(_) if self.summary.owner.is_none() || (is_job && !run.historical) => {
                self.summary.owner.clone_from(&run.owner);
            }
            Some(_) => {}
        }
        if !std::mem::replace(&mut notes.seen, true) {
            let days_on =
                step.now >= *self.summary.first_heard.get_or_insert(step.now) + SignedDuration::from_hours(24);
            self.summary.attempts = self.summary.attempts.saturating_add((is_job || days_on).into());
            if is_job {
                self.summary.beat(&run, settings, step);
            }
        }
        let track = track_of(&run.stage, &run.task, &run.labels, &settings.group_by);
        if is_job && revised {
            self.summary.standing.follow(&run, track, closure == Some(Closure::Superseded), step.now);
            self.summary.meet_deadline(&run, settings, step);
        }
        if run.ended_at.is_none() && !run.historical {
            self.run_clock(&mut run, notes, track, settings, step);
        }
        let publish = revised || notes.held;
        notes.held = settling && publish;
        if settling {
            return notes.clock.iter_mut().for_each(|clock| clock.wake_at = None);
        }
        if run.status == Phase::Completed && !is_partial(&run) {
            self.judge(&run, notes, track, settings, step);
        }
        if let Some(clock) = notes.clock.take_if(|_| run.ended_at.is_some()) {
            self.stop_clock(clock, &run, track, step);
        }
        self.summary.standing.follow_overrun(&run, notes.clock.as_ref());
        if publish {
            step.out.push(self.as_published(run, notes, closure).into());
        }
    }

    pub fn as_published(&self, mut run: Run, notes: &Notes, closure: Option<Closure>) -> Run {
        for judged in &notes.judged {
            if let Some(measure) = run.metrics.get_mut(judged.metric()) {
                judged.fill_in(measure);
            }
        }
        if run.status == Phase::Completed {
            run.missing_metrics
                .extend(notes.missing.iter().filter(|metric| run.metrics.get(metric).is_none()).cloned());
        }
        run.deadline = self.summary.deadline.next().filter(|_| run.is_job_level() && !run.historical);
        run.message = say::run(&run, closure);
        run
    }
}

/// A job that reran only some of its tasks cannot be compared with a whole run. Those tasks can.
pub(super) fn is_partial(run: &Run) -> bool {
    run.is_job_level() && run.labels.get("partial").is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

impl Entity for Job {
    fn restore(&mut self, part: u8, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        match part {
            SUMMARY => unpack(value).map(|summary| self.watch.summary = summary),
            SERIES => self.watch.tracks.restore(key, value),
            _ => self.runs.restore(part, key, value),
        }
    }

    fn save(&mut self, changes: &mut EntityChanges) {
        let Watch { summary, tracks, changed } = &mut self.watch;
        match std::mem::take(changed) {
            true if summary.is_empty() => changes.delete(SUMMARY, &()),
            true => changes.put(SUMMARY, &(), summary),
            false => {}
        }
        tracks.save(SERIES, changes);
        self.runs.save(changes);
    }

    fn next_timer(&self) -> Option<Time> {
        let summary = &self.watch.summary;
        let timers = [self.runs.next_timer(), summary.deadline.wake_at(), summary.cadence.wake_at(), self.forget_at()];
        timers.into_iter().flatten().min()
    }

    fn is_empty(&self) -> bool {
        self.watch.summary.is_empty() && self.watch.tracks.is_empty() && self.runs.is_empty()
    }
}
