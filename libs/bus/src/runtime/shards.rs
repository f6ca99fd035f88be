//! The machines that one replica runs, each with its own clock and stored progress.

use anyhow::Result;
use events::{Record, Time};
use machine::{Changes, Machine, Start, StateError, pack, unpack};
use serde::{Deserialize, Serialize};

use super::{Host, Shard};
use crate::log::{Assignment, Channel, Fatal, Lane, Log, Positions};

pub const PROGRESS_KEY: &[u8] = b"@";

/// Stored with a shard's state, so that the two cannot part even when a group's offsets expire or are deleted.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    shard_count: i32,
    clock: Time,
    positions: Positions,
}

pub fn stored_positions(progress: &[u8]) -> Result<Positions> {
    Ok(unpack::<Progress>(progress)?.positions)
}

struct Slot {
    index: i32,
    progress: Progress,
    /// Never goes back, though the input that this replica merges may be older than what the last owner saw.
    now: Time,
}

pub struct Shards<M> {
    pub machines: Vec<M>,
    slots: Vec<Slot>,
    count: i32,
    /// At or before every machine's next timer.
    next_timer: Option<Time>,
}

impl<M: Machine> Shards<M> {
    /// `alive` is called all through, since a restore can be long.
    pub fn restore<H: Host<Machine = M>>(
        log: &dyn Log,
        role: &'static str,
        assignment: &Assignment,
        host: &mut H,
        alive: impl Fn(),
    ) -> Result<Self> {
        let (indexes, count) = (&assignment.shards, assignment.count);
        let mut machines: Vec<M> = indexes.iter().map(|&index| host.machine(Shard { index, count })).collect();
        let mut stored: Vec<Progress> = indexes.iter().map(|_| Progress::default()).collect();
        log.latest(Channel::State(role), indexes, &mut |index, key, value| {
            alive();
            let at = indexes.binary_search(&index).expect("only our partitions are read");
            let restored: Result<(), StateError> = match key {
                PROGRESS_KEY => unpack(value).map(|progress| stored[at] = progress),
                _ => machines[at].restore(key, value),
            };
            Ok(restored.map_err(|error| Fatal(format!("{role}: {error}")))?)
        })?;
        if let Some(earlier) =
            stored.iter().map(|progress| progress.shard_count).find(|&earlier| earlier != 0 && earlier != count)
        {
            let problem = format!("the state topic of {role} had {earlier} partitions and now has {count}");
            return Err(Fatal(problem + ": only public topics can be given more").into());
        }
        let slots = indexes.iter().zip(stored).map(|(&index, progress)| Slot { index, now: progress.clock, progress });
        Ok(Shards { machines, slots: slots.collect(), count, next_timer: None })
    }

    pub fn start(&mut self, out: &mut Vec<Record>) {
        let start = Start { wall: Time::now() };
        (0..self.machines.len()).for_each(|at| self.with(at, Time::default(), |machine, _| machine.start(start, out)));
    }

    /// The clock of the shard that is furthest behind, if any has run before.
    pub fn stored_clock(&self) -> Option<Time> {
        self.slots.iter().filter(|slot| slot.progress.shard_count != 0).map(|slot| slot.progress.clock).min()
    }

    /// Keeps our shards' lanes, and moves each to its stored position.
    pub fn resume(&self, lanes: &mut Vec<Lane>) {
        lanes.retain(|lane| self.slots.iter().any(|slot| slot.index == lane.partition % self.count));
        self.slots.iter().for_each(|slot| slot.progress.positions.apply(lanes));
    }

    pub fn with(&mut self, at: usize, now: Time, work: impl FnOnce(&mut M, Time)) {
        let (slot, machine) = (&mut self.slots[at], &mut self.machines[at]);
        slot.now = slot.now.max(now);
        work(machine, slot.now);
        self.next_timer = self.next_timer.into_iter().chain(machine.next_timer()).min();
    }

    pub fn next_timer(&self) -> Option<Time> {
        self.next_timer
    }

    /// Fires each timer that is due by `until`, at its own time.
    pub fn fire(&mut self, until: Time, out: &mut Vec<Record>) {
        if self.next_timer.is_none_or(|timer| timer > until) {
            return;
        }
        for at in 0..self.machines.len() {
            while let Some(timer) = self.machines[at].next_timer().filter(|&timer| timer <= until) {
                self.with(at, timer, |machine, now| machine.fire(now, out));
            }
        }
        self.next_timer = self.machines.iter().filter_map(Machine::next_timer).min();
    }

    pub fn save_state(&mut self, mut put: impl FnMut(usize, i32, &[u8], &[u8])) {
        for (at, (machine, slot)) in self.machines.iter_mut().zip(&self.slots).enumerate() {
            machine.save(&mut Changes::new(&mut |key, value| put(at, slot.index, key, value.unwrap_or_default())));
        }
    }

    /// Writes the progress of each shard whose positions have moved, or whose state has `changed`.
    pub fn save_progress(&mut self, lanes: &[Lane], changed: &[bool], mut put: impl FnMut(i32, &[u8], &[u8])) {
        for (slot, &changed) in self.slots.iter_mut().zip(changed) {
            let positions = Positions::of(lanes.iter().filter(|lane| lane.partition % self.count == slot.index));
            if changed || positions != slot.progress.positions {
                slot.progress = Progress { shard_count: self.count, clock: slot.now, positions };
                put(slot.index, PROGRESS_KEY, &pack(&slot.progress));
            }
        }
    }
}
