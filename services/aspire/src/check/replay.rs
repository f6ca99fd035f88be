//! Runs stats and trigger over a timeline, each hearing the other as it would on the bus.

use std::sync::mpsc::sync_channel;
use std::sync::{Arc, Mutex};
use std::{iter, mem, thread};

use engine::refresh::{Refresher, Rules};
use engine::runs::SETTLE;
use engine::stats::{Config, Health, Stats};
use events::{Record, Status, Time};
use machine::{Machine, Replay};

use super::timeline::{Shard, Timeline};

/// Both are fixed, so that the order of the output does not depend on the computer.
const STREAMS: u32 = 2;
const SMALL_SHARDS: u32 = 1024;
const BATCH: usize = 256;

/// An output, with the time on the replay's clock when it was said.
pub type Said = (Time, Record);

pub struct Plan<'a> {
    pub timeline: &'a Timeline,
    pub start: Time,
    pub end: Time,
    /// Outputs about earlier times are dropped.
    pub since: Option<Time>,
    pub jobs: &'a Arc<Config>,
    pub rules: Option<&'a Arc<Rules>>,
}

impl Plan<'_> {
    /// Gives every output to `each`, in the order of the replay's clock. Returns how the jobs stand at the end.
    pub fn stream(&self, mut each: impl FnMut(&Said) -> anyhow::Result<()>) -> anyhow::Result<Vec<Health>> {
        thread::scope(|scope| {
            let (mut workers, mut outputs) = (Vec::new(), Vec::new());
            for shard in self.shards(STREAMS) {
                let (sender, receiver) = sync_channel(16);
                outputs.push(receiver.into_iter().flatten().peekable());
                workers.push(scope.spawn(move || {
                    let mut batch = Vec::new();
                    let health = self.replay(&shard, |said| {
                        batch.push(said);
                        if batch.len() < BATCH {
                            return Some(());
                        }
                        sender.send(mem::replace(&mut batch, Vec::with_capacity(BATCH))).ok()
                    })?;
                    sender.send(batch).ok().map(|()| health)
                }));
            }
            loop {
                let heads = outputs.iter_mut().enumerate().filter_map(|(at, output)| Some((output.peek()?.0, at)));
                let Some(said) = heads.min().and_then(|(_, at)| outputs[at].next()) else { break };
                each(&said)?;
            }
            Ok(workers.into_iter().filter_map(join).flatten().collect())
        })
    }

    /// Replays a few jobs at a time from start to end, so that their state stays in the processor's cache and is then
    /// freed. Each thread gathers into a value of its own, and only one job's outputs are sure to come in order.
    pub fn gather<T: Send>(&self, new: impl Fn() -> T + Sync, add: fn(&mut T, &Said)) -> (Vec<T>, Vec<Health>) {
        let shards = Mutex::new(self.shards(SMALL_SHARDS).into_iter());
        let next_shard = || shards.lock().expect("a replay does not panic").next();
        let work = || {
            let mut gathered = new();
            let mut each = |said| {
                add(&mut gathered, &said);
                Some(())
            };
            let health: Vec<_> = iter::from_fn(next_shard).filter_map(|shard| self.replay(&shard, &mut each)).collect();
            (gathered, health)
        };
        let (gathered, health): (_, Vec<_>) = thread::scope(|scope| {
            let threads = thread::available_parallelism().map_or(1, usize::from);
            let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
            workers.into_iter().map(join).unzip()
        });
        (gathered, health.into_iter().flatten().flatten().collect())
    }

    /// Jobs are independent of each other until a rule joins them.
    fn shards(&self, most: u32) -> Vec<Shard<'_>> {
        self.timeline.split(if self.rules.is_some() { 1 } else { most })
    }

    /// Gives up, with no result, once `each` does.
    fn replay(&self, shard: &Shard, mut each: impl FnMut(Said) -> Option<()>) -> Option<Vec<Health>> {
        let mut pair = Pair {
            stats: Replay::new(Stats::new(self.jobs.clone(), shard.owns()), self.start),
            trigger: self.rules.map(|rules| Replay::new(Refresher::dry_run(rules.clone()), self.start)),
            each: &mut |said| if Some(said.1.time()) < self.since { Some(()) } else { each(said) },
        };
        for (arrival, event) in shard.events() {
            // Events of one instant are one backlog, on which trigger decides together.
            if arrival > pair.stats.now() {
                pair.advance(arrival)?;
            }
            pair.hear(event)?;
        }
        pair.advance(self.end)?;
        pair.decide()?;
        Some(pair.stats.machine.health(self.end).collect())
    }
}

fn join<T>(worker: thread::ScopedJoinHandle<T>) -> T {
    worker.join().expect("a replay does not panic")
}

/// The end of a replay that is given none: late enough for the last job's rows to settle.
pub fn end_after(last_event: Time) -> Time {
    last_event + SETTLE
}

struct Pair<'a> {
    stats: Replay<Stats>,
    trigger: Option<Replay<Refresher>>,
    each: &'a mut dyn FnMut(Said) -> Option<()>,
}

impl Pair<'_> {
    fn advance(&mut self, to: Time) -> Option<()> {
        loop {
            self.decide()?;
            let of_trigger = self.trigger.as_ref().and_then(|trigger| trigger.machine.next_timer());
            let next = self.stats.machine.next_timer().into_iter().chain(of_trigger).fold(to, Time::min);
            self.stats.advance(next);
            self.trigger.iter_mut().for_each(|trigger| trigger.advance(next));
            self.pass_on()?;
            if next == to {
                return Some(());
            }
        }
    }

    fn hear(&mut self, event: Status) -> Option<()> {
        let now = self.stats.now();
        self.trigger.iter_mut().for_each(|trigger| trigger.queue(event.clone(), now));
        self.stats.queue(event, now);
        self.pass_on()
    }

    fn pass_on(&mut self) -> Option<()> {
        let now = self.stats.now();
        for record in self.stats.outputs.drain(..) {
            self.trigger.iter_mut().for_each(|trigger| trigger.queue(record.clone(), now));
            (self.each)((now, record))?;
        }
        Some(())
    }

    /// A refresh's own result is a status event, which can set off another rule.
    fn decide(&mut self) -> Option<()> {
        while let Some(trigger) = &mut self.trigger {
            trigger.catch_up();
            let (now, decided) = (trigger.now(), mem::take(&mut trigger.outputs));
            if decided.is_empty() {
                break;
            }
            for record in decided {
                match record {
                    Record::Status(event) => self.hear(event)?,
                    record => (self.each)((now, record))?,
                }
            }
        }
        Some(())
    }
}
