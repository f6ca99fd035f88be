//! Takes a role's state out of one log, and puts it into another, which may have other shards.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use events::{Record, Time};
use machine::{Changes, Machine, Start, StateError};

use crate::log::{Channel, Outgoing};
use crate::{Bus, Host, Role, Shard};

const PASS_WITHIN: Duration = Duration::from_secs(600);
const WRITE_BYTES: usize = 4 << 20;

impl Bus {
    /// Gives `take` the key and value of each committed entry of the role's machines.
    pub fn read_state(&self, role: &'static str, mut take: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        // Keys of one byte are the runtime's, and hold positions that mean nothing in another log.
        self.each_entry(role, |key, value| if key.len() > 1 { take(key, value) } else { Ok(()) })
    }

    /// Whether the role has ever committed on this log.
    pub fn has_run(&self, role: &'static str) -> Result<bool> {
        let mut found = false;
        self.each_entry(role, |_, _| {
            found = true;
            Ok(())
        })?;
        Ok(found)
    }

    fn each_entry(&self, role: &'static str, mut take: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let partitions: Vec<i32> = (0..self.shard_count(role)?).collect();
        self.log.latest(Channel::State(role), &partitions, &mut |_, key, value| take(key, value))
    }

    fn shard_count(&self, role: &'static str) -> Result<i32> {
        Ok(self.log.lanes(&[Channel::State(role)])?.len() as i32)
    }

    /// Moves a role that has never run past all that its inputs hold, and creates its topics.
    pub fn pass_over(&self, role: Role) -> Result<()> {
        let (name, (level, reached), uncommitted) = (role.name, sync_channel(1), Arc::new(AtomicBool::new(false)));
        let handle = self.drive(role, Passer { level, uncommitted: uncommitted.clone() }, &Default::default())?;
        let reached = reached.recv_timeout(PASS_WITHIN);
        handle.stop();
        ensure!(reached != Err(RecvTimeoutError::Timeout), "{name} could not read its inputs to their end");
        handle.join()?;
        ensure!(reached.is_ok() && !uncommitted.load(Ordering::Acquire), "{name} could not commit its positions");
        Ok(())
    }

    /// For a role whose topics exist, and that is not running.
    pub fn state_writer(&self, role: &'static str) -> Result<StateWriter<'_>> {
        Ok(StateWriter { bus: self, role, count: self.shard_count(role)?, pending: Outgoing::default() })
    }
}

pub struct StateWriter<'a> {
    bus: &'a Bus,
    role: &'static str,
    count: i32,
    pending: Outgoing,
}

impl StateWriter<'_> {
    /// Files an entry in the home shard of `job`.
    pub fn put(&mut self, job: &str, key: &[u8], value: &[u8]) -> Result<()> {
        let count = self.count;
        let home = (0..count).find(|&index| Shard { index, count }.owns(job)).context("there is no state topic")?;
        self.pending.push(Channel::State(self.role), Some(home), key, |out| out.extend_from_slice(value));
        if self.pending.size() < WRITE_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.bus.log.append(&std::mem::take(&mut self.pending))
    }
}

/// A machine that ignores its input, and is its own host.
#[derive(Clone)]
struct Passer {
    level: SyncSender<()>,
    uncommitted: Arc<AtomicBool>,
}

impl Host for Passer {
    type Machine = Passer;

    fn machine(&mut self, _: Shard) -> Passer {
        self.clone()
    }

    fn committed(&mut self, _: &mut [Passer], _: &[Record]) {
        self.uncommitted.store(false, Ordering::Release);
    }
}

impl Machine for Passer {
    fn restore(&mut self, _: &[u8], _: &[u8]) -> Result<(), StateError> {
        Ok(())
    }

    fn start(&mut self, _: Start, _: &mut Vec<Record>) {}

    fn apply(&mut self, _: Record, _: Time, _: &mut Vec<Record>) {
        self.uncommitted.store(true, Ordering::Release);
    }

    fn next_timer(&self) -> Option<Time> {
        None
    }

    fn fire(&mut self, _: Time, _: &mut Vec<Record>) {}

    fn caught_up(&mut self, _: Time, _: &mut Vec<Record>) {
        // Once is enough.
        let _ = self.level.try_send(());
    }

    fn save(&mut self, _: &mut Changes) {}
}
