//! Where a job's runs are kept, found and stored.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::mem::replace;

use events::Time;
use machine::{EntityChanges, StateError, pack, unpack};

use super::Notes;
use super::attempt::Attempt;
use super::entry::{Entry, JOB_LANE};
use super::prints::{Print, Prints};
use super::sorted::{SortedSet, make_room};

const RUN: u8 = 0;
const JOB_PRINTS: u8 = 1;
const PART_PRINTS: u8 = 2;
pub(super) const PARTS: u8 = 3;

pub(super) const EARLIEST: Time = Time(i64::MIN);
pub(super) const LATEST: Time = Time(i64::MAX);

/// A run's place on the shelf, and its key in the store. Numbers are reused, so a run that leaves needs no tombstone.
pub(super) type Number = u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stand {
    Open,
    /// Over, but with no end of its own.
    Closed,
    Ended,
}

impl Stand {
    pub fn of<N: Notes>(entry: &Entry<N>, attempt: Option<&Attempt>) -> Stand {
        match attempt {
            Some(attempt) if attempt.end.is_some() => Stand::Ended,
            Some(attempt) if entry.closure(attempt).is_none() => Stand::Open,
            None if entry.open_parts > 0 => Stand::Open,
            _ => Stand::Closed,
        }
    }
}

/// What can be known of a run without unpacking it.
#[derive(Clone, Copy)]
pub(super) struct Spine {
    pub family: u64,
    pub lane: u64,
    pub first: Time,
    pub last: Time,
    pub stand: Stand,
    pub has_run_id: bool,
    pub completed: bool,
    pub attempt: u8,
    pub revision: u16,
    wake: Option<Time>,
    turn: Option<u64>,
}

impl Spine {
    fn of<N: Notes>(entry: &Entry<N>, attempt: Option<&Attempt>) -> Spine {
        Spine {
            family: entry.place.family,
            lane: entry.place.lane,
            first: entry.reports.first().map_or(EARLIEST, |report| report.time),
            last: entry.reports.last().map_or(EARLIEST, |report| report.time),
            stand: Stand::of(entry, attempt),
            has_run_id: entry.place.run_id.is_some(),
            completed: attempt.is_some_and(|attempt| entry.is_completed(attempt)),
            attempt: Print::attempt_of(attempt.and_then(|attempt| attempt.number(&entry.reports))),
            revision: entry.revision.try_into().unwrap_or(u16::MAX),
            wake: [entry.abandon_at, entry.settle_at, entry.notes.wake_at()].into_iter().flatten().min(),
            turn: entry.turn,
        }
    }

    fn index_key(&self, number: Number) -> (u64, u64, Time, Number) {
        (self.family, self.lane, if self.has_run_id { EARLIEST } else { self.first }, number)
    }

    pub fn has_timer(&self) -> bool {
        self.wake.is_some()
    }

    pub fn is_open_job(&self) -> bool {
        self.lane == JOB_LANE && self.stand == Stand::Open
    }
}

/// A run that is over is seldom touched again, and takes a third of the memory when packed.
enum Body<N> {
    Absent,
    Whole(Box<Entry<N>>),
    Packed(Box<[u8]>),
}

struct Slot<N> {
    spine: Option<Spine>,
    body: Body<N>,
    changed: bool,
}

#[derive(Default)]
pub(super) struct Shelf<N> {
    slots: Vec<Slot<N>>,
    /// The lowest is used first, so that numbers do not depend on restarts.
    free: BinaryHeap<Reverse<Number>>,
    changed: Vec<Number>,
    index: SortedSet<(u64, u64, Time, Number)>,
    timers: SortedSet<(Time, Number)>,
    /// Job-level runs that are over, in the order in which that became known.
    pub ended_jobs: VecDeque<(u64, Number)>,
    pub open_jobs: usize,
    pub parts: usize,
    pub job_prints: Prints,
    /// Of parts with no run id. The print of a job with an id stands for its parts too.
    pub part_prints: Prints,
}

impl<N: Notes> Shelf<N> {
    pub fn spine(&self, number: Number) -> Spine {
        self.slots[number as usize].spine.expect("the slot is in use")
    }

    /// False for a run that has a number and has not yet been put on the shelf.
    pub fn is_open(&self, number: Number) -> bool {
        self.slots[number as usize].spine.is_some_and(|spine| spine.stand == Stand::Open)
    }

    pub fn numbers(&self) -> impl Iterator<Item = Number> {
        (0..).zip(&self.slots).filter(|(_, slot)| slot.spine.is_some()).map(|(number, _)| number)
    }

    /// The runs of a lane whose first event is between two times, in order of time.
    pub fn lane(&self, family: u64, lane: u64, from: Time, to: Time) -> impl DoubleEndedIterator<Item = Number> {
        self.index.range((family, lane, from, 0)..=(family, lane, to, Number::MAX)).map(|key| key.3)
    }

    pub fn find(&self, family: u64, lane: u64) -> Option<Number> {
        self.lane(family, lane, EARLIEST, LATEST).next()
    }

    pub fn parts_of(&self, family: u64) -> impl Iterator<Item = Number> {
        let keys = (family, JOB_LANE + 1, EARLIEST, 0)..=(family, u64::MAX, LATEST, Number::MAX);
        (self.parts > 0).then(|| self.index.range(keys)).into_iter().flatten().map(|key| key.3)
    }

    pub fn next_timer(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    pub fn due(&self, now: Time) -> Option<Number> {
        self.timers.first().filter(|(time, _)| *time <= now).map(|(_, number)| *number)
    }

    pub fn reserve(&mut self) -> Number {
        self.free.pop().map(|Reverse(number)| number).unwrap_or_else(|| {
            make_room(&mut self.slots);
            self.slots.push(Slot { spine: None, body: Body::Absent, changed: false });
            (self.slots.len() - 1) as Number
        })
    }

    pub fn read<T>(&self, number: Number, read: impl FnOnce(&Entry<N>) -> T) -> T {
        match &self.slots[number as usize].body {
            Body::Whole(entry) => read(entry),
            Body::Packed(bytes) => read(&unpack(bytes).expect("it was packed or checked here")),
            Body::Absent => unreachable!("a run is put back before it is read again"),
        }
    }

    /// The run must then be [put back](Shelf::put) or [removed](Shelf::remove).
    pub fn take(&mut self, number: Number) -> Box<Entry<N>> {
        match replace(&mut self.slots[number as usize].body, Body::Absent) {
            Body::Whole(entry) => entry,
            Body::Packed(bytes) => unpack(&bytes).expect("it was packed or checked here"),
            Body::Absent => unreachable!("a run is put back before it is taken again"),
        }
    }

    pub fn put(&mut self, number: Number, mut entry: Box<Entry<N>>, attempt: Option<&Attempt>) {
        let stand = Stand::of(&entry, attempt);
        if stand == Stand::Open {
            entry.turn = None;
        } else {
            entry.abandon_at = None;
            if entry.place.lane == JOB_LANE {
                entry.turn.get_or_insert_with(|| self.ended_jobs.back().map_or(0, |(turn, _)| turn + 1));
            }
        }
        self.set_spine(number, Some(Spine::of(&entry, attempt)));
        let busy = stand == Stand::Open || entry.settle_at.is_some();
        self.set_body(number, if busy { Body::Whole(entry) } else { Body::Packed(pack(&entry).as_slice().into()) });
    }

    pub fn remove(&mut self, number: Number) {
        self.set_spine(number, None);
        self.set_body(number, Body::Absent);
        self.free.push(Reverse(number));
    }

    fn set_body(&mut self, number: Number, body: Body<N>) {
        let slot = &mut self.slots[number as usize];
        slot.body = body;
        if !replace(&mut slot.changed, true) {
            self.changed.push(number);
        }
    }

    /// Keeps the index, timers, queue and counts in step with the spines.
    fn set_spine(&mut self, number: Number, new: Option<Spine>) {
        fn swap<K: Ord>(set: &mut SortedSet<K>, [old, new]: [Option<K>; 2]) {
            if old != new {
                old.into_iter().for_each(|key| set.remove(&key));
                new.into_iter().for_each(|key| set.insert(key));
            }
        }
        let spines = [replace(&mut self.slots[number as usize].spine, new), new];
        swap(&mut self.index, spines.map(|spine| spine.map(|spine| spine.index_key(number))));
        swap(&mut self.timers, spines.map(|spine| Some((spine?.wake?, number))));
        let [old, new] = spines.map(|spine| Some((spine?.turn?, number)));
        if old != new {
            old.and_then(|old| self.ended_jobs.remove(self.ended_jobs.binary_search(&old).ok()?));
            if let Some(new) = new {
                self.ended_jobs.insert(self.ended_jobs.partition_point(|other| *other < new), new);
            }
        }
        let [old, new] = spines.map(|spine| usize::from(spine.is_some_and(|spine| spine.is_open_job())));
        self.open_jobs = self.open_jobs + new - old;
        let [old, new] = spines.map(|spine| usize::from(spine.is_some_and(|spine| spine.lane != JOB_LANE)));
        self.parts = self.parts + new - old;
    }

    pub fn is_empty(&self) -> bool {
        self.index.first().is_none() && self.job_prints.is_empty() && self.part_prints.is_empty()
    }

    pub fn clear(&mut self) {
        self.numbers().collect::<Vec<_>>().into_iter().for_each(|number| self.remove(number));
        self.job_prints.clear();
        self.part_prints.clear();
    }

    pub fn save(&mut self, first_part: u8, changes: &mut EntityChanges) {
        for number in self.changed.drain(..) {
            let (slot, part, key) = (&mut self.slots[number as usize], first_part + RUN, number.to_be_bytes());
            slot.changed = false;
            match &slot.body {
                Body::Whole(entry) => changes.put(part, &key, entry),
                Body::Packed(bytes) => changes.put_packed(part, &key, bytes),
                Body::Absent => changes.delete(part, &key),
            }
        }
        self.job_prints.save(first_part + JOB_PRINTS, changes);
        self.part_prints.save(first_part + PART_PRINTS, changes);
    }

    /// Keys are big-endian, so runs come in order of number.
    pub fn restore(&mut self, part: u8, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        match part {
            JOB_PRINTS => return self.job_prints.restore(value),
            PART_PRINTS => return self.part_prints.restore(value),
            RUN => {}
            _ => return Err(StateError::Damaged(format!("runs have no part {part}"))),
        }
        let number = Number::from_be_bytes(postcard::from_bytes(key)?);
        let entry: Entry<N> = unpack(value)?;
        while self.slots.len() <= number as usize {
            self.free.extend(Some(self.slots.len() as Number).filter(|hole| *hole != number).map(Reverse));
            make_room(&mut self.slots);
            self.slots.push(Slot { spine: None, body: Body::Absent, changed: false });
        }
        self.set_spine(number, Some(Spine::of(&entry, entry.attempt().as_ref())));
        self.slots[number as usize].body = Body::Packed(value.into());
        Ok(())
    }
}
