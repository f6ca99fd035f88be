//! What is remembered of one rule.

use events::{Day, RefreshInput, RefreshStatus, Text, Time};
use jiff::SignedDuration;
use machine::{Entity, EntityChanges, StateError, Table, unpack};
use serde::{Deserialize, Serialize};

use super::sighting::Sighting;

/// Business dates remembered for each rule and each job.
pub(super) const MOST_DATES: usize = 1000;
/// Tokens kept beyond those of the current inputs, so that an input that drops out and returns is no news.
const SPARE_TOKENS: usize = 64;

const MOST_DAYS_AHEAD: i64 = 7;

const HEAD: u8 = 0;
const SLOT: u8 = 1;

#[derive(Default)]
pub(super) struct RuleState {
    pub head: Head,
    pub slots: Table<Option<Day>, Slot>,
    /// Whether the rule is waiting its turn to be decided, in which case it needs no timer.
    pub pending: bool,
    /// When a timer last woke it. Timers are held after an outage, so only they can say that a deadline has passed.
    pub woken_at: Time,
    pub forgotten: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Head {
    pub fingerprint: u64,
    /// What reached the bus before this is the past.
    pub born: Time,
    /// What was applied before this was decided under another definition.
    pub changed: Time,
    /// Set while the rule is not in the configuration. Its state is kept for a while, as replicas with the old and the
    /// new configuration can take turns during a rolling restart.
    pub forget_at: Option<Time>,
    /// Not yet decided under this definition. It may have added a topic, which is then read from its start.
    pub is_recent: bool,
    pub paused: bool,
    pub delivery: Option<Delivery>,
    pub last_request: Option<Time>,
    pub last_success: Option<Time>,
    /// Tries that have failed since the last success. New data calls a retry off and starts from the first try, so a
    /// busy rule whose target is down may never get to Failed.
    pub failed_tries: i32,
    pub deadline: Option<Time>,
    pub met_deadline: bool,
    pub overdue: bool,
    /// Records emitted so far, which keeps their ids apart.
    pub steps: i64,
}

impl Head {
    pub fn is_live(&self, run: &Sighting) -> bool {
        run.appended_at >= self.born && run.applied_at >= self.changed
    }
}

/// One business date of a rule, or its undated events.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Slot {
    pub expires: Time,
    pub anchor: Option<Time>,
    /// Something has happened that has not been decided on.
    pub marked: bool,
    /// Ready with new data, but held by a pause, a delay or another delivery.
    pub held: bool,
    /// Its inputs count as live whatever their age.
    pub owed: bool,
    pub wake: Option<Time>,
    /// The completions already refreshed for, oldest first.
    pub fired: Vec<u64>,
    pub released: Vec<u64>,
    /// An operator's order to fire, with who gave it.
    pub forced: Option<(u64, Text)>,
    /// Who has ordered the last refresh to be sent again as it was.
    pub again: Option<Text>,
    /// For a rule with `on`: what has happened since it last fired.
    pub troubles: Vec<(u64, RefreshInput)>,
    /// The last record's status and time, and a hash of what it said.
    pub shown: RefreshStatus,
    pub shown_at: Time,
    pub digest: u64,
    pub message: String,
    pub last: Option<Ended>,
}

impl Slot {
    pub fn remember(&mut self, tokens: &[u64]) {
        self.fired.retain(|token| tokens.binary_search(token).is_err());
        self.fired.drain(..self.fired.len().saturating_sub(SPARE_TOKENS));
        self.fired.extend(tokens);
    }

    /// Whether an event that carries no date of its own may change what happens here.
    pub fn is_unsettled(&self) -> bool {
        self.held || matches!(self.shown, RefreshStatus::Waiting | RefreshStatus::Blocked)
    }
}

/// A refresh that has been decided on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Request {
    pub refresh_id: Text,
    pub date: Option<Day>,
    pub inputs: Vec<RefreshInput>,
    pub sources: Vec<Text>,
    /// The completions that no earlier refresh covered, in order. Empty when the inputs are not to be checked again.
    pub news: Vec<u64>,
    /// Counts the times that this `refresh_id` has been requested.
    pub round: i32,
    pub attempt: i32,
    pub started_at: Time,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Delivery {
    pub request: Request,
    /// When to try next, or nothing while a try is in flight.
    pub retry_at: Option<Time>,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Ended {
    pub request: Request,
    /// Waiting if it was called off.
    pub status: RefreshStatus,
    pub message: String,
}

impl RuleState {
    pub fn slot(&mut self, date: Option<Day>, now: Time, keep: SignedDuration) -> &mut Slot {
        if self.slots.len() >= MOST_DATES
            && self.slots.get(&date).is_none()
            && let Some((&idlest, _)) = self.slots.iter().min_by_key(|(_, slot)| slot.expires)
        {
            self.slots.remove(&idlest);
        }
        let slot = self.slots.get_or_insert_with(date, Slot::default);
        slot.expires = now + keep;
        slot
    }

    pub fn mark_where(&mut self, wanted: impl Fn(Option<Day>, &Slot) -> bool) {
        for date in self.dates_where(|date, slot| !slot.marked && wanted(date, slot)) {
            self.slots.get_mut(&date).expect("just listed").marked = true;
        }
    }

    /// Oldest first.
    pub fn dates_where(&self, wanted: impl Fn(Option<Day>, &Slot) -> bool) -> Vec<Option<Day>> {
        self.slots.iter().filter(|(date, slot)| wanted(**date, slot)).map(|(date, _)| *date).collect()
    }

    /// The newest date, or none if the rule's events have lately had none. A date far ahead is taken for a mistake.
    pub fn current_date(&self) -> Option<Day> {
        let is_sane = |date: Day, slot: &Slot| i64::from(date.0) <= slot.shown_at.0 / 86_400_000 + MOST_DAYS_AHEAD;
        let newest = self.slots.iter().rfind(|(date, slot)| date.is_some_and(|date| is_sane(date, slot)));
        let (newest, dated) = newest.or_else(|| self.slots.iter().next_back())?;
        newest.filter(|_| self.slots.get(&None).is_none_or(|undated| undated.shown_at <= dated.shown_at))
    }
}

impl Entity for RuleState {
    fn restore(&mut self, part: u8, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        match part {
            HEAD => unpack(value).map(|head| self.head = head),
            SLOT => self.slots.restore(key, value),
            _ => Err(StateError::Damaged(format!("a refresh rule has no part {part}"))),
        }
    }

    fn save(&mut self, changes: &mut EntityChanges) {
        if self.forgotten {
            changes.delete(HEAD, &());
        } else {
            changes.put(HEAD, &(), &self.head);
        }
        self.slots.save(SLOT, changes);
    }

    fn next_timer(&self) -> Option<Time> {
        if self.pending || self.forgotten {
            return None;
        }
        if self.head.forget_at.is_some() {
            return self.head.forget_at;
        }
        let retry = self.head.delivery.as_ref().and_then(|delivery| delivery.retry_at).filter(|_| !self.head.paused);
        let slots = self.slots.iter().flat_map(|(_, slot)| [slot.wake, Some(slot.expires)]);
        slots.chain([retry, self.head.deadline]).flatten().min()
    }

    fn is_empty(&self) -> bool {
        self.forgotten
    }
}
