//! Fingerprints of the runs that have left the horizon.

use events::Time;
use machine::{EntityChanges, StateError, unpack};
use serde::{Deserialize, Serialize};

use super::report::Report;

const CHUNK: usize = 32;
const MOST: usize = CHUNK * u32::BITS as usize;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Ending {
    /// Only its stages and tasks were heard of.
    Unseen,
    Unfinished,
    Completed,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Print {
    pub key: u64,
    /// The time of the last event, of the run or any of its parts.
    pub last: Time,
    /// Milliseconds from the first event to the last.
    pub span: u32,
    /// No revision of the run or its parts was higher.
    pub revision: u16,
    pub attempt: u8,
    pub ending: Ending,
}

impl Print {
    pub fn attempt_of(number: Option<i32>) -> u8 {
        number.unwrap_or(1).clamp(0, u8::MAX.into()) as u8
    }

    /// Whether an event with this run's id is more than a repeat.
    pub fn is_news(&self, report: &Report, job_level: bool) -> bool {
        if !job_level {
            return report.time > self.last;
        }
        match report.attempt.map(|number| Print::attempt_of(Some(number))) {
            _ if self.ending == Ending::Unseen => true,
            Some(number) if number != self.attempt => number > self.attempt,
            _ if report.start() > Some(self.last) => true,
            _ => self.ending == Ending::Unfinished && report.phase.is_end() && report.time > self.last,
        }
    }
}

/// A ring, stored in chunks so that a new print rewrites little.
#[derive(Default)]
pub(super) struct Prints {
    ring: Vec<Print>,
    /// The low bits of each key. Every new run searches the ring, and this is a twelfth of its size.
    tags: Vec<u16>,
    added: usize,
    newest: Option<Time>,
    changed_chunks: u32,
}

impl Prints {
    /// The latest print is never pushed out, so that `newest` is the same after a restart.
    pub fn add(&mut self, print: Print) {
        let next_out = self.ring.get(self.added % MOST).copied();
        if let Some(latest) = next_out.filter(|out| Some(out.last) == self.newest && print.last < out.last) {
            self.push(latest);
        }
        self.push(print);
    }

    fn push(&mut self, print: Print) {
        let at = self.added % MOST;
        if at < self.ring.len() {
            (self.ring[at], self.tags[at]) = (print, print.key as u16);
        } else {
            if self.ring.len() == self.ring.capacity() {
                self.ring.reserve_exact(self.ring.len().clamp(2, CHUNK));
            }
            self.ring.push(print);
            self.tags.push(print.key as u16);
        }
        self.added += 1;
        self.newest = self.newest.max(Some(print.last));
        self.changed_chunks |= 1 << (at / CHUNK);
    }

    /// A run that came back for another attempt has a print for each time that it left.
    pub fn find(&self, key: u64) -> Option<Print> {
        if !self.tags.contains(&(key as u16)) {
            return None;
        }
        self.ring.iter().filter(|print| print.key == key).max_by_key(|print| (print.revision, print.last)).copied()
    }

    /// Whether an event with no run id falls within a run of its lane. The edges count only for the same kind of event,
    /// as one run can start at the instant that another ends.
    pub fn covers(&self, key: u64, report: &Report) -> bool {
        let time = report.time;
        let within = |print: &Print| match Time(print.last.0.saturating_sub(print.span.into())) {
            first if first == print.last => time == first,
            first if report.phase.is_end() => first < time && time <= print.last,
            first => first <= time && time < print.last,
        };
        Some(time) <= self.newest && self.ring.iter().any(|print| print.key == key && within(print))
    }

    /// Whether a run of this time may have had a print that has since been pushed out.
    pub fn may_have_lost(&self, time: Time) -> bool {
        self.added > MOST && Some(time) <= self.newest
    }

    pub fn is_empty(&self) -> bool {
        self.ring.is_empty()
    }

    pub fn clear(&mut self) {
        let stored = (0..self.ring.len().div_ceil(CHUNK)).fold(0, |chunks, chunk| chunks | 1 << chunk);
        *self = Prints { changed_chunks: self.changed_chunks | stored, ..Prints::default() };
    }

    pub fn save(&mut self, part: u8, changes: &mut EntityChanges) {
        while self.changed_chunks != 0 {
            let chunk = self.changed_chunks.trailing_zeros() as u8;
            self.changed_chunks &= self.changed_chunks - 1;
            match self.ring.chunks(CHUNK).nth(chunk.into()) {
                Some(prints) => changes.put(part, &chunk, &(self.added_up_to(chunk.into()), prints)),
                None => changes.delete(part, &chunk),
            }
        }
    }

    /// The count when a chunk was last added to, so that what is stored does not depend on when it was saved.
    fn added_up_to(&self, chunk: usize) -> usize {
        let laps = (self.added - 1 - chunk * CHUNK) / MOST;
        self.added.min(laps * MOST + (chunk + 1) * CHUNK)
    }

    /// Chunks come in order.
    pub fn restore(&mut self, value: &[u8]) -> Result<(), StateError> {
        let (added, prints): (usize, Vec<Print>) = unpack(value)?;
        self.added = self.added.max(added);
        self.newest = self.newest.max(prints.iter().map(|print| print.last).max());
        self.ring.reserve_exact(prints.len());
        self.tags.extend(prints.iter().map(|print| print.key as u16));
        self.ring.extend(prints);
        Ok(())
    }
}
