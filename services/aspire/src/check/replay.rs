//! Runs stats and trigger over a timeline, each hearing the other as it would on the bus.

use std::sync::Arc;
use std::sync::mpsc::sync_channel;
use std::{mem, thread};

use engine::refresh::{Refresher, Rules};
use engine::runs::SETTLE;
use engine::stats::{Config, Health, Stats};
use events::{Record, Status, Time};
use machine::{Machine, Replay};

use super::timeline::{Timeline, job_hash};

/// Fixed, so that the order of the output does not depend on the computer.
const SHARDS: u32 = 2;
const BATCH: usize = 256;

/// Gives every output to `each`, in the order of the replay's clock. Returns how the jobs stand at the end.
pub fn replay(
    timeline: &Timeline,
    (start, end): (Time, Time),
    jobs: &Arc<Config>,
    rules: Option<&Arc<Rules>>,
    mut each: impl FnMut(Record) -> anyhow::Result<()>,
) -> anyhow::Result<Vec<Health>> {
    // Jobs are independent of each other until a rule joins them.
    let shards = if rules.is_some() { 1 } else { SHARDS };
    thread::scope(|scope| {
        let (mut workers, mut outputs) = (Vec::new(), Vec::new());
        for shard in 0..shards {
            let (sender, receiver) = sync_channel(16);
            outputs.push(receiver.into_iter().flatten().peekable());
            workers.push(scope.spawn(move || {
                let stats = Stats::new(jobs.clone(), move |name| job_hash(name) % shards == shard);
                let trigger = rules.map(|rules| Replay::new(Refresher::dry_run(rules.clone()), start));
                let pair = Pair { stats: Replay::new(stats, start), trigger, said: Vec::new() };
                pair.run(timeline.events(|job| job % shards == shard), end, |batch| sender.send(batch).ok())
            }));
        }
        loop {
            let heads = outputs.iter_mut().enumerate().filter_map(|(shard, output)| Some((output.peek()?.0, shard)));
            let Some((_, record)) = heads.min().and_then(|(_, shard)| outputs[shard].next()) else { break };
            each(record)?;
        }
        Ok(workers.into_iter().filter_map(|worker| worker.join().expect("a replay does not panic")).flatten().collect())
    })
}

/// The end of a replay that is given none: late enough for the last job's rows to settle.
pub fn end_after(last_event: Time) -> Time {
    last_event + SETTLE
}

struct Pair {
    stats: Replay<Stats>,
    trigger: Option<Replay<Refresher>>,
    said: Vec<(Time, Record)>,
}

impl Pair {
    /// Gives up, with no result, once `send` has nobody to send to.
    fn run(
        mut self,
        events: impl Iterator<Item = (Time, Status)>,
        end: Time,
        mut send: impl FnMut(Vec<(Time, Record)>) -> Option<()>,
    ) -> Option<Vec<Health>> {
        for (arrival, event) in events {
            // Events of one instant are one backlog, on which trigger decides together.
            if arrival > self.stats.now() {
                self.advance(arrival, &mut send)?;
            }
            self.hear(event);
            self.send_if_full(&mut send)?;
        }
        self.advance(end, &mut send)?;
        self.decide();
        send(self.said)?;
        Some(self.stats.machine.health(end).collect())
    }

    fn send_if_full(&mut self, send: &mut impl FnMut(Vec<(Time, Record)>) -> Option<()>) -> Option<()> {
        if self.said.len() < BATCH {
            Some(())
        } else {
            send(mem::replace(&mut self.said, Vec::with_capacity(2 * BATCH)))
        }
    }

    fn advance(&mut self, to: Time, send: &mut impl FnMut(Vec<(Time, Record)>) -> Option<()>) -> Option<()> {
        loop {
            self.decide();
            self.send_if_full(send)?;
            let of_trigger = self.trigger.as_ref().and_then(|trigger| trigger.machine.next_timer());
            let next = self.stats.machine.next_timer().into_iter().chain(of_trigger).fold(to, Time::min);
            self.stats.advance(next);
            self.trigger.iter_mut().for_each(|trigger| trigger.advance(next));
            self.pass_on();
            if next == to {
                return Some(());
            }
        }
    }

    fn hear(&mut self, event: Status) {
        let now = self.stats.now();
        self.trigger.iter_mut().for_each(|trigger| trigger.queue(event.clone(), now));
        self.stats.queue(event, now);
        self.pass_on();
    }

    fn pass_on(&mut self) {
        let now = self.stats.now();
        for record in self.stats.outputs.drain(..) {
            self.trigger.iter_mut().for_each(|trigger| trigger.queue(record.clone(), now));
            self.said.push((now, record));
        }
    }

    /// A refresh's own result is a status event, which can set off another rule.
    fn decide(&mut self) {
        while let Some(trigger) = &mut self.trigger {
            trigger.catch_up();
            let (now, decided) = (trigger.now(), mem::take(&mut trigger.outputs));
            if decided.is_empty() {
                return;
            }
            for record in decided {
                match record {
                    Record::Status(event) => self.hear(event),
                    record => self.said.push((now, record)),
                }
            }
        }
    }
}
