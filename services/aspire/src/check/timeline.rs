//! Events in order of time, packed so that millions fit in memory.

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

pub fn job_hash(name: &str) -> u32 {
    Id::of(name).short() as u32
}

impl Timeline {
    pub fn add(&mut self, mut event: Status) {
        // Replayed as if live, with the replay's own clock for its arrival.
        (event.historical, event.received_at, event.event_id) = Default::default();
        self.items.push(Item { arrival: event.time, offset: self.bytes.len(), job: job_hash(&event.name) });
        postcard::to_io(&event, &mut self.bytes).expect("an event is plain data");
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

    /// The events of the jobs whose hashes are `wanted`, with their arrivals.
    pub fn events(&self, wanted: impl Fn(u32) -> bool) -> impl Iterator<Item = (Time, Status)> {
        let unpack = |item: &Item| postcard::from_bytes(&self.bytes[item.offset..]).expect("it was packed here");
        self.items.iter().filter(move |item| wanted(item.job)).map(move |item| (item.arrival, unpack(item)))
    }
}
