//! The state machine trait, with keyed state and timers.
//!
//! A machine is synchronous and does no I/O: `(state, record or timer, now) -> outputs`. The runtime on either log,
//! `aspire check` and the tests all drive it through [`Machine`].

mod keyed;
mod replay;
mod state;
mod table;

use events::{Record, Time};

pub use keyed::{Entity, Keyed};
pub use replay::Replay;
pub use state::{Changes, EntityChanges, StateError, append, pack, split_key, unpack};
pub use table::Table;

/// One shard's state and logic. `now` never goes back.
pub trait Machine {
    /// Takes one stored entry. Entries come in key order, and all of them before [`Machine::start`].
    fn restore(&mut self, key: &[u8], value: &[u8]) -> Result<(), StateError>;

    /// Called once, after the state is restored and before any record.
    fn start(&mut self, start: Start, out: &mut Vec<Record>);

    fn apply(&mut self, record: Record, now: Time, out: &mut Vec<Record>);

    /// When [`Machine::fire`] is next wanted.
    fn next_timer(&self) -> Option<Time>;

    /// Runs every timer that is due at `now`. After an outage of the bus, timers are held back for a while, so this can
    /// come later than asked.
    fn fire(&mut self, now: Time, out: &mut Vec<Record>);

    /// Everything that the input topics held a moment ago has been applied. Called often, so it must be cheap when
    /// there is nothing to do.
    fn caught_up(&mut self, _now: Time, _out: &mut Vec<Record>) {}

    /// Writes each entry that has changed since the last call.
    fn save(&mut self, changes: &mut Changes);
}

/// What a machine learns when it starts.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    /// The real time, which is later than any record of a backlog. What lies before it is "the past" to a new rule.
    pub wall: Time,
}
