//! The loop of one assignment: read, apply, commit.

use std::sync::mpsc::{channel, sync_channel};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::Result;
use events::{Record, Time};
use machine::Machine;

use super::clock::Clock;
use super::shards::Shards;
use super::transaction::Transaction;
use super::wire::{End, Input, Wire};
use super::{Host, Runner};
use crate::catalog::Decoder;
use crate::log::{Assignment, Channel, Member};

/// Input that changed nothing can be read again after a crash, so its positions are in no hurry.
const POSITIONS_EVERY: Duration = Duration::from_secs(5);
const BATCHES_AHEAD: usize = 4;

pub struct Session<'a, H: Host> {
    runner: &'a mut Runner<H>,
    wire: Wire,
    logic: Logic<H::Machine>,
    /// When the last turn that got an answer from the log began.
    heard_at: Time,
    committed_at: Instant,
    /// The sum of the positions last committed. An aborted transaction moves them with no record.
    committed_up_to: i64,
}

/// The half of a session that does no I/O.
struct Logic<M> {
    shards: Shards<M>,
    clock: Clock,
    emitted: Vec<Record>,
}

impl<'a, H: Host> Session<'a, H> {
    pub fn open(runner: &'a mut Runner<H>, member: &mut dyn Member, assignment: Assignment) -> Result<Self> {
        let Runner { bus, role, host, control, .. } = runner;
        let transaction = Transaction::new(role.name, member.open(&assignment)?, bus.catalog.headers()?);
        let shards = Shards::restore(&*bus.log, role.name, &assignment, host, || control.turned(false))?;
        let channels: Vec<_> =
            role.inputs.iter().copied().map(Channel::Public).chain([Channel::Inbox(role.name)]).collect();
        let mut lanes = bus.log.lanes(&channels)?;
        shards.resume(&mut lanes);
        let wire = Wire {
            source: bus.log.source(lanes, control.signal.clone())?,
            transaction,
            decoder: Decoder::new(&bus.catalog),
            assignment,
            signal: control.signal.clone(),
            kept_outputs: (!role.sharded).then(Vec::new),
            uncommitted_records: 0,
        };
        let logic = Logic { clock: Clock::resumed(shards.stored_clock(), Time::now()), shards, emitted: Vec::new() };
        Ok(Session { runner, wire, logic, heard_at: Time::now(), committed_at: Instant::now(), committed_up_to: 0 })
    }

    /// Returns when the assignment changes or the service stops.
    pub fn run(mut self, member: &mut dyn Member) -> Result<()> {
        self.logic.shards.start(&mut self.logic.emitted);
        // Also proves that the shards are still ours, before the host acts on their state.
        self.commit(true)?;
        let control = self.runner.control.clone();
        let (owned, count) = (self.wire.assignment.shards.len(), self.wire.assignment.count);
        self.runner.metrics.owned_shards.set(owned as i64);
        tracing::debug!("{} is running {owned} of {count} shards", self.runner.role.name);
        loop {
            control.turned(true);
            let idle = self.read()?;
            let leaving = control.is_stopping();
            self.commit(leaving && self.wire.uncommitted_records > 0)?;
            control.answer(&self.logic.shards.machines);
            if leaving || member.assignment()?.as_ref() != Some(&self.wire.assignment) {
                return Ok(());
            }
            if idle {
                control.signal.wait(self.time_to_spare());
            }
        }
    }

    /// Applies one transaction's worth of input. Gives whether there is none left for now.
    fn read(&mut self) -> Result<bool> {
        let (began, wall) = (Instant::now(), Time::now());
        self.logic.clock.stalled(self.heard_at, wall);
        let (batch, mut end) = self.wire.read(began)?;
        if !batch.is_empty() || matches!(end, End::Level(_)) {
            self.heard_at = wall;
        }
        self.logic.apply(batch);
        if end == End::BatchFull {
            end = self.read_backlog(began)?;
        }
        let Logic { shards, clock, emitted } = &mut self.logic;
        for update in self.runner.control.take_updates() {
            shards.with(0, clock.now().unwrap_or_default(), |machine, now| update(machine, now, emitted));
        }
        let End::Level(since) = end else { return Ok(false) };
        self.logic.caught_up(since);
        Ok(true)
    }

    /// Moves the wire to a second thread for the rest of the transaction. Every batch that it reads is applied, and
    /// every output sent, before this returns.
    fn read_backlog(&mut self, began: Instant) -> Result<End> {
        let Session { wire, logic, .. } = self;
        let ((to_logic, batches), (to_wire, outputs)) = (sync_channel(BATCHES_AHEAD), channel());
        thread::scope(|scope| {
            let reader = scope.spawn(move || {
                let mut end = End::BatchFull;
                while end == End::BatchFull {
                    let batch;
                    (batch, end) = wire.read(began)?;
                    anyhow::ensure!(to_logic.send(batch).is_ok(), "the machine has stopped");
                    outputs.try_iter().for_each(|records| wire.send(records));
                }
                drop(to_logic);
                outputs.into_iter().for_each(|records| wire.send(records));
                Ok(end)
            });
            for batch in batches {
                logic.apply(batch);
                let room = Vec::with_capacity(logic.emitted.len());
                // If the wire has failed, joining it says why.
                let _ = to_wire.send(mem::replace(&mut logic.emitted, room));
            }
            drop(to_wire);
            reader.join().expect("the wire does not panic")
        })
    }

    fn time_to_spare(&self) -> Duration {
        let until_timer = self.logic.shards.next_timer().and_then(|timer| Duration::try_from(timer - Time::now()).ok());
        until_timer.unwrap_or(Duration::MAX).min(self.wire.source.poll_interval())
    }

    fn commit(&mut self, always: bool) -> Result<()> {
        let Session { runner, wire, logic: Logic { shards, clock, emitted }, committed_at, committed_up_to, .. } = self;
        wire.send(mem::take(emitted));
        let Wire { source, transaction, kept_outputs, uncommitted_records, .. } = wire;
        let (metrics, began) = (&runner.metrics, Instant::now());
        metrics.lag.set(source.lag());
        metrics.timers_held.set(clock.holds_timers().into());
        metrics.clock.set(clock.now().unwrap_or_default().seconds_since(Time::default()));

        let mut changed = vec![false; shards.machines.len()];
        shards.save_state(|at, shard, key, value| {
            changed[at] = true;
            transaction.put_state(shard, key, value);
        });
        let up_to = source.lanes().iter().map(|lane| lane.next).sum();
        // The local log's positions also move past other topics' records, which need no commit.
        let has_moved = *uncommitted_records > 0 || (runner.bus.is_kafka() && up_to != *committed_up_to);
        let positions_due = has_moved && committed_at.elapsed() > POSITIONS_EVERY;
        if !(always || positions_due || transaction.has_records()) {
            return Ok(());
        }
        shards.save_progress(source.lanes(), &changed, |shard, key, value| transaction.put_state(shard, key, value));
        transaction.commit(source.lanes())?;
        runner.host.committed(&mut shards.machines, &kept_outputs.as_mut().map(mem::take).unwrap_or_default());

        transaction.headers = runner.bus.catalog.headers()?;
        (*committed_at, *committed_up_to) = (Instant::now(), up_to);
        metrics.commit_seconds.observe(began.elapsed().as_secs_f64());
        metrics.records.inc_by(mem::take(uncommitted_records));
        metrics.forwarded.inc_by(mem::take(&mut transaction.forwarded));
        metrics.dead_letters.inc_by(mem::take(&mut transaction.dead_letters));
        Ok(())
    }
}

impl<M: Machine> Logic<M> {
    fn advance(&mut self, to: Time) {
        self.clock.advance(to);
        if !self.clock.holds_timers() {
            self.shards.fire(to, &mut self.emitted);
        }
    }

    fn apply(&mut self, batch: Vec<Input>) {
        for Input { appended_at, record } in batch {
            self.advance(appended_at);
            let Some((place, record)) = record else { continue };
            if let Record::Status(events::Status { received_at: Some(received_at), .. }) = &record {
                self.clock.saw_event_received_at(*received_at);
            }
            self.shards.with(place, appended_at, |machine, now| machine.apply(record, now, &mut self.emitted));
        }
    }

    fn caught_up(&mut self, since: Time) {
        self.advance(since);
        for place in 0..self.shards.machines.len() {
            self.shards.with(place, since, |machine, now| machine.caught_up(now, &mut self.emitted));
        }
    }
}
