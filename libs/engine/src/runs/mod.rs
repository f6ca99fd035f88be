//! Run assembly: turns one job's status events, in any order and with any repeats, into runs.
//!
//! A run is stored as the sorted set of its reports, and what is said about it is a function of that set. So order and
//! duplicates cannot matter, and a late event can be paired afresh.

mod attempt;
mod bounds;
mod entry;
mod filing;
mod pairing;
mod parts;
mod prints;
mod report;
mod shelf;
mod sorted;

use events::{Id, Phase, Run, Status, Text, Time};
use jiff::SignedDuration;
use machine::{EntityChanges, StateError};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use bounds::is_usable;
pub use entry::Closure;
pub use parts::SETTLE;
pub use report::WILL_RETRY;
pub(crate) use sorted::make_room;

use entry::{Anchor, Place};
use report::Report;
use shelf::Shelf;

/// [`Runs`] stores its entries under the parts from this one up. Its owner is free to use those below.
pub const FIRST_PART: u8 = 200;
const HISTORY_PART: u8 = FIRST_PART + shelf::PARTS;

/// A time further ahead than this comes from a wrong clock or time zone.
pub const MOST_AHEAD: SignedDuration = SignedDuration::from_mins(5);

/// What the owner of [`Runs`] remembers about a run's newest attempt. A new attempt starts from the default.
pub trait Notes: Default + Serialize + DeserializeOwned {
    /// When the owner wants to see the run again. It must move this on when it does.
    fn wake_at(&self) -> Option<Time> {
        None
    }
}

impl Notes for () {}

/// A run that has changed, or whose timer has come.
pub struct Change<'a, N> {
    /// The merged view, with derived metrics. It has no limits and no `message`.
    pub run: Run,
    /// False when only a timer has come, and the run is as it was.
    pub revised: bool,
    /// Why the run is Aborted, when it sent no end of its own.
    pub closure: Option<Closure>,
    /// The job's rows are a sum over parts that may still be arriving. The run is shown again once they have settled.
    pub settling: bool,
    pub notes: &'a mut N,
    anchor: Anchor,
}

impl<N> Change<'_, N> {
    /// Identifies a Completed attempt. A second Completed, or a late start, leaves it as it is; a rerun changes it.
    pub fn completion(&self) -> Option<Id> {
        (self.run.status == Phase::Completed).then(|| {
            Id::of(&*self.run.run_key).and_number(self.anchor.time.0).and_number(self.anchor.attempt.unwrap_or(-1))
        })
    }
}

/// What every step of assembly needs.
struct Context<'a, N> {
    name: &'a Text,
    now: Time,
    historical: bool,
    tell: &'a mut dyn FnMut(Change<N>),
}

/// The runs of one job. History has a shelf of its own, so an import neither pairs with live runs nor displaces them.
#[derive(Default)]
pub struct Runs<N = ()> {
    live: Option<Box<Shelf<N>>>,
    history: Option<Box<Shelf<N>>>,
}

impl<N: Notes> Runs<N> {
    /// Takes an event, and calls `tell` for each run that it changes: stages and tasks first, then the job.
    /// `group_by` names the labels within whose values events with no run id pair up.
    ///
    /// Returns false if the event had to be left out: it is not [usable](is_usable), or the job has too many parts.
    pub fn apply(&mut self, mut event: Status, now: Time, group_by: &[Text], mut tell: impl FnMut(Change<N>)) -> bool {
        if !is_usable(&event) {
            return false;
        }
        let name = std::mem::take(&mut event.name);
        let mut context = Context { name: &name, now, historical: event.historical, tell: &mut tell };
        let place = Place::take_from(&mut event, now, group_by);
        let report = Report::from(event);
        if !context.historical {
            self.live.get_or_insert_default().file(place, report, &mut context)
        } else if self.live.as_ref().is_some_and(|live| live.has_seen(&place, &report)) {
            true
        } else {
            self.history.get_or_insert_default().file(place, report, &mut context)
        }
    }

    /// When [`Runs::fire`] is next wanted: to abandon a silent run, to settle a sum, or for [`Notes::wake_at`].
    pub fn next_timer(&self) -> Option<Time> {
        self.live.iter().chain(&self.history).filter_map(|shelf| shelf.next_timer()).min()
    }

    pub fn fire(&mut self, name: &Text, now: Time, mut tell: impl FnMut(Change<N>)) {
        for (historical, shelf) in self.shelves() {
            shelf.fire(&mut Context { name, now, historical, tell: &mut tell });
        }
    }

    /// Gives a new revision to each live run within the horizon whose notes `amend` changes, as it says by returning true.
    pub fn amend(
        &mut self,
        name: &Text,
        now: Time,
        amend: impl FnMut(&Run, &mut N) -> bool,
        mut tell: impl FnMut(Change<N>),
    ) {
        if let Some(live) = &mut self.live {
            live.amend(amend, &mut Context { name, now, historical: false, tell: &mut tell });
        }
    }

    /// Forgets everything. The next [`Runs::save`] deletes it from the store.
    pub fn clear(&mut self) {
        self.shelves().for_each(|(_, shelf)| shelf.clear());
    }

    pub fn is_empty(&self) -> bool {
        self.live.iter().chain(&self.history).all(|shelf| shelf.is_empty())
    }

    pub fn save(&mut self, changes: &mut EntityChanges) {
        for (historical, shelf) in self.shelves() {
            shelf.save(if historical { HISTORY_PART } else { FIRST_PART }, changes);
        }
    }

    /// Takes an entry whose part is [`FIRST_PART`] or above.
    pub fn restore(&mut self, part: u8, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        match part.checked_sub(HISTORY_PART) {
            Some(part) => self.history.get_or_insert_default().restore(part, key, value),
            None => self.live.get_or_insert_default().restore(part.wrapping_sub(FIRST_PART), key, value),
        }
    }

    fn shelves(&mut self) -> impl Iterator<Item = (bool, &mut Shelf<N>)> {
        let shelves = [(true, &mut self.history), (false, &mut self.live)];
        shelves.into_iter().filter_map(|(historical, shelf)| Some((historical, shelf.as_deref_mut()?)))
    }
}
