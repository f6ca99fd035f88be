//! Events in order of time, packed so that millions fit in memory.

use std::hint::black_box;

use events::{Id, Status, Time};
use jiff::SignedDuration;

/// An event from the future that stands this far from all before it is a slip, and must not age every other job.
const STRAY_AFTER: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Copy)]
struct Item {
    arrival: Time,
    offset: usize,
    job: u32,
}

#[derive(Default)]
pub struct Timeline {
    items: Vec<Item>,
    bytes: Vec<u8>,
}

fn job_hash(name: &str) -> u32 {
    Id::of(name).short() as u32
}

/// Some of the jobs, with their events.
pub struct Shard<'a> {
    number: u32,
    of: u32,
    items: Vec<Item>,
    bytes: &'a [u8],
}

impl Shard<'_> {
    /// Says whether a job is one of the shard's, even if it has no events.
    pub fn owns(&self) -> impl Fn(&str) -> bool + use<> {
        let Shard { number, of, .. } = *self;
        move |name| job_hash(name) % of == number
    }

    /// In order, with their arrivals.
    pub fn events(&self) -> impl Iterator<Item = (Time, Status)> {
        let unpack = |item: &Item| postcard::from_bytes(&self.bytes[item.offset..]).expect("it was packed here");
        self.items.chunks(32).flat_map(move |items| {
            // A job's events lie far apart. Touching several first lets the processor fetch them all at once.
            black_box(items.iter().flat_map(|item| self.bytes[item.offset..].iter().step_by(64).take(2)).max());
            items.iter().map(move |item| (item.arrival, unpack(item)))
        })
    }
}

impl Timeline {
    pub fn add(&mut self, mut event: Status) {
        // Replayed as if live, with the replay's own clock for its arrival.
        (event.historical, event.received_at, event.event_id) = Default::default();
        self.items.push(Item { arrival: event.time, offset: self.bytes.len(), job: job_hash(&event.name) });
        machine::append(&event, &mut self.bytes);
    }

    /// Sorts the events and drops those after `until`. Returns how many were kept out of the clock as strays.
    pub fn arrange(&mut self, until: Option<Time>, now: Time) -> usize {
        self.items.retain(|item| until.is_none_or(|until| item.arrival <= until));
        self.items.sort_unstable_by_key(|item| (item.arrival, item.offset));
        let is_stray = |pair: &[Item]| pair[1].arrival > now.max(pair[0].arrival + STRAY_AFTER);
        let Some(last_sound) = self.items.windows(2).position(is_stray).filter(|_| until.is_none()) else { return 0 };
        let (sound, strays) = self.items.split_at_mut(last_sound + 1);
        strays.iter_mut().for_each(|item| item.arrival = sound[last_sound].arrival);
        strays.len()
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// The first arrival and the last.
    pub fn span(&self) -> Option<(Time, Time)> {
        Some((self.items.first()?.arrival, self.items.last()?.arrival))
    }

    pub fn split(&self, of: u32) -> Vec<Shard<'_>> {
        let mut shards: Vec<_> =
            (0..of).map(|number| Shard { number, of, items: Vec::new(), bytes: &self.bytes }).collect();
        self.items.iter().for_each(|item| shards[(item.job % of) as usize].items.push(*item));
        shards
    }
}
