//! Drives a machine with no log and a clock that is moved by hand.

use std::collections::BTreeMap;

use events::{Record, Time};

use crate::{Changes, Machine, Start, StateError};

/// The runtime's order of calls, for `aspire check` and tests. Outputs gather in `outputs`.
pub struct Replay<M> {
    pub machine: M,
    pub outputs: Vec<Record>,
    now: Time,
    store: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl<M: Machine> Replay<M> {
    pub fn new(mut machine: M, now: Time) -> Self {
        let mut outputs = Vec::new();
        machine.start(Start { wall: now }, &mut outputs);
        Replay { machine, outputs, now, store: BTreeMap::new() }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// Moves the clock on, stopping at each timer on the way.
    pub fn advance(&mut self, to: Time) {
        while let Some(timer) = self.machine.next_timer().filter(|timer| *timer <= to) {
            self.now = self.now.max(timer);
            self.machine.fire(self.now, &mut self.outputs);
        }
        self.now = self.now.max(to);
    }

    /// A record of a backlog: more may follow at once.
    pub fn queue(&mut self, record: impl Into<Record>, appended_at: Time) {
        self.advance(appended_at);
        self.machine.apply(record.into(), self.now, &mut self.outputs);
    }

    pub fn catch_up(&mut self) {
        self.machine.caught_up(self.now, &mut self.outputs);
    }

    /// A record that arrives alone.
    pub fn send(&mut self, record: impl Into<Record>, appended_at: Time) {
        self.queue(record, appended_at);
        self.catch_up();
    }

    /// Saves what has changed, and gives the whole store.
    pub fn commit(&mut self) -> &BTreeMap<Vec<u8>, Vec<u8>> {
        self.machine.save(&mut Changes::new(&mut |key, value| {
            match value {
                Some(value) => self.store.insert(key.to_vec(), value.to_vec()),
                None => self.store.remove(key),
            };
        }));
        &self.store
    }

    /// Commits, and carries on with `fresh` restored from the store. `wall` is when the process comes back.
    pub fn restart(&mut self, mut fresh: M, wall: Time) -> Result<(), StateError> {
        for (key, value) in self.commit() {
            fresh.restore(key, value)?;
        }
        fresh.start(Start { wall }, &mut self.outputs);
        self.machine = fresh;
        Ok(())
    }
}
