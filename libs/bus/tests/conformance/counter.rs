//! A small machine: it counts each name's events as revisions on `runs`, and reports its timers on `sla`.

use std::sync::{Arc, Mutex};

use bus::{Host, Shard};
use events::{Record, Run, Sla, Status, Time};
use machine::{Changes, Entity, EntityChanges, Keyed, Machine, Start, StateError, unpack};

pub const WRITES_NEWER_STATE: &str = "from the future";

/// Cancels the name's timer.
pub fn event(name: &str) -> Record {
    Status { name: name.into(), time: Time::now(), ..Status::default() }.into()
}

pub fn timer(name: &str, due: Time) -> Record {
    Status { name: name.into(), time: Time::now(), started_at: Some(due), ..Status::default() }.into()
}

#[derive(Default)]
pub struct Count {
    events: i32,
    due: Option<Time>,
    newer: bool,
}

impl Entity for Count {
    fn restore(&mut self, _: u8, _: &[u8], value: &[u8]) -> Result<(), StateError> {
        (self.events, self.due) = unpack(value)?;
        Ok(())
    }

    fn save(&mut self, changes: &mut EntityChanges) {
        if self.newer { changes.put_packed(0, &(), &[u8::MAX]) } else { changes.put(0, &(), &(self.events, self.due)) }
    }

    fn next_timer(&self) -> Option<Time> {
        self.due
    }

    fn is_empty(&self) -> bool {
        false
    }
}

pub struct Counter(pub Keyed<Count>);

impl Machine for Counter {
    fn restore(&mut self, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        self.0.restore(key, value)
    }

    fn start(&mut self, _: Start, _: &mut Vec<Record>) {
        self.0.update_all(|_, _| {});
    }

    fn apply(&mut self, record: Record, _: Time, out: &mut Vec<Record>) {
        let Record::Status(Status { name, time, started_at, message, .. }) = record else { return };
        let revision = self.0.update(&name, |count| {
            *count = Count { events: count.events + 1, due: started_at, newer: name == WRITES_NEWER_STATE };
            count.events
        });
        let message = message.unwrap_or_default().repeat(2);
        out.push(Run { name, time, revision, message, ..Run::default() }.into());
    }

    fn next_timer(&self) -> Option<Time> {
        self.0.next_timer()
    }

    fn fire(&mut self, now: Time, out: &mut Vec<Record>) {
        self.0.fire(now, |name, count, _| {
            count.due = None;
            out.push(Sla { name: name.clone(), time: now, ..Sla::default() }.into());
        });
    }

    fn save(&mut self, changes: &mut Changes) {
        self.0.save(changes);
    }
}

/// Keeps the outputs that it hears of.
pub struct Counters(pub Arc<Mutex<Vec<Record>>>);

impl Host for Counters {
    type Machine = Counter;

    fn machine(&mut self, _: Shard) -> Counter {
        Counter(Keyed::new(0))
    }

    fn committed(&mut self, _: &mut [Counter], outputs: &[Record]) {
        self.0.lock().unwrap().extend_from_slice(outputs);
    }
}
