//! The loop of one assignment: read, apply, commit.

use std::time::{Duration, Instant};

use anyhow::Result;
use events::{Record, Time};
use machine::Machine;

use super::clock::Clock;
use super::shards::Shards;
use super::transaction::{Transaction, unwrap_input};
use super::{Host, Runner};
use crate::catalog::Decoder;
use crate::log::{Assignment, Channel, Member, Next, Raw, Source};

/// State is written once per commit, so a backlog goes quickest in long transactions. When level, we commit at once.
const LONGEST_TRANSACTION: Duration = Duration::from_secs(2);
/// How long an open transaction waits for records that are known to be on their way.
const WAIT_FOR_MORE: Duration = Duration::from_millis(100);
/// Input that changed nothing can be read again after a crash, so its positions are in no hurry.
const POSITIONS_EVERY: Duration = Duration::from_secs(5);
const RECORDS_PER_TIME_CHECK: u64 = 256;

pub struct Session<'a, H: Host> {
    source: Box<dyn Source>,
    assignment: Assignment,
    /// When the last turn that got an answer from the log began.
    heard_at: Time,
    work: Work<'a, H>,
}

/// Everything but the source, which lends out the record that this applies.
struct Work<'a, H: Host> {
    runner: &'a mut Runner<H>,
    shards: Shards<H::Machine>,
    transaction: Transaction,
    decoder: Decoder,
    clock: Clock,
    emitted: Vec<Record>,
    /// The open transaction's outputs, for a host that acts on them.
    outputs: Vec<Record>,
    uncommitted_records: u64,
    committed_at: Instant,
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
        let source = bus.log.source(lanes, control.signal.clone())?;
        let work = Work {
            decoder: Decoder::new(&bus.catalog),
            clock: Clock::resumed(shards.stored_clock(), Time::now()),
            runner,
            shards,
            transaction,
            emitted: Vec::new(),
            outputs: Vec::new(),
            uncommitted_records: 0,
            committed_at: Instant::now(),
        };
        Ok(Session { source, assignment, heard_at: Time::now(), work })
    }

    /// Returns when the assignment changes or the service stops.
    pub fn run(mut self, member: &mut dyn Member) -> Result<()> {
        self.work.shards.start(&mut self.work.emitted);
        self.work.send_emitted();
        // Also proves that the shards are still ours, before the host acts on their state.
        self.commit(true)?;
        let control = self.work.runner.control.clone();
        let (owned, count) = (self.assignment.shards.len(), self.assignment.count);
        self.work.runner.metrics.owned_shards.set(owned as i64);
        tracing::debug!("{} is running {owned} of {count} shards", self.work.runner.role.name);
        loop {
            control.turned(true);
            let idle = self.read()?;
            let leaving = control.is_stopping();
            self.commit(leaving && self.work.uncommitted_records > 0)?;
            control.answer(&self.work.shards.machines);
            if leaving || member.assignment()?.as_ref() != Some(&self.assignment) {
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
        let mut latest = wall;
        self.work.clock.stalled(self.heard_at, wall);
        let mut dry_since = None;
        loop {
            match self.source.next()? {
                Next::Record(raw) => {
                    // A broker whose clock is ahead must not make timers fire early.
                    if raw.appended_at > latest {
                        latest = Time::now();
                    }
                    self.work.apply(raw, raw.appended_at.min(latest))?;
                    (dry_since, self.heard_at) = (None, wall);
                    let due = self.work.uncommitted_records.is_multiple_of(RECORDS_PER_TIME_CHECK);
                    if due && (began.elapsed() > LONGEST_TRANSACTION || self.work.transaction.is_full()) {
                        break;
                    }
                }
                Next::Level(since) => {
                    self.heard_at = wall;
                    self.work.apply_updates();
                    self.work.caught_up(since);
                    return Ok(true);
                }
                Next::Behind => {
                    let dry = dry_since.get_or_insert_with(Instant::now).elapsed();
                    if dry >= WAIT_FOR_MORE || began.elapsed() > LONGEST_TRANSACTION {
                        break;
                    }
                    self.work.runner.control.signal.wait(WAIT_FOR_MORE - dry);
                }
            }
        }
        self.work.apply_updates();
        Ok(false)
    }

    fn time_to_spare(&self) -> Duration {
        let until_timer = self.work.shards.next_timer().and_then(|timer| Duration::try_from(timer - Time::now()).ok());
        until_timer.unwrap_or(Duration::MAX).min(self.source.poll_interval())
    }

    fn commit(&mut self, always: bool) -> Result<()> {
        let Work { runner, shards, transaction, clock, outputs, uncommitted_records, committed_at, .. } =
            &mut self.work;
        let (metrics, began) = (&runner.metrics, Instant::now());
        metrics.lag.set(self.source.lag());
        metrics.timers_held.set(clock.holds_timers().into());
        metrics.clock.set(clock.now().unwrap_or_default().seconds_since(Time::default()));

        let mut changed = vec![false; shards.machines.len()];
        shards.save_state(|at, shard, key, value| {
            changed[at] = true;
            transaction.put_state(shard, key, value);
        });
        let positions_due = *uncommitted_records > 0 && committed_at.elapsed() > POSITIONS_EVERY;
        if !(always || positions_due || transaction.has_records()) {
            return Ok(());
        }
        shards
            .save_progress(self.source.lanes(), &changed, |shard, key, value| transaction.put_state(shard, key, value));
        transaction.commit(self.source.lanes())?;
        runner.host.committed(&mut shards.machines, outputs);

        outputs.clear();
        transaction.headers = runner.bus.catalog.headers()?;
        *committed_at = Instant::now();
        metrics.commit_seconds.observe(began.elapsed().as_secs_f64());
        metrics.records.inc_by(std::mem::take(uncommitted_records));
        metrics.forwarded.inc_by(std::mem::take(&mut transaction.forwarded));
        metrics.dead_letters.inc_by(std::mem::take(&mut transaction.dead_letters));
        Ok(())
    }
}

impl<H: Host> Work<'_, H> {
    fn advance(&mut self, to: Time) {
        self.clock.advance(to);
        if !self.clock.holds_timers() {
            self.shards.fire(to, &mut self.emitted);
        }
    }

    fn apply(&mut self, raw: &Raw, appended_at: Time) -> Result<()> {
        self.uncommitted_records += 1;
        self.advance(appended_at);
        let (topic, value) = unwrap_input(raw)?;
        match self.decoder.decode(topic, value)? {
            // The record's own name decides its home: a direct producer may have given another key, or none.
            Ok(record) => match self.shards.home(record.key()) {
                Ok(at) => {
                    if let Record::Status(events::Status { received_at: Some(received_at), .. }) = &record {
                        self.clock.saw_event_received_at(*received_at);
                    }
                    self.shards.with(at, appended_at, |machine, now| machine.apply(record, now, &mut self.emitted));
                }
                Err(shard) => self.transaction.forward(shard, topic, raw, record.key(), value),
            },
            Err(reason) => self.transaction.set_aside(topic, raw, value, reason),
        }
        self.send_emitted();
        Ok(())
    }

    fn apply_updates(&mut self) {
        let now = self.clock.now().unwrap_or_default();
        for update in self.runner.control.take_updates() {
            self.shards.with(0, now, |machine, now| update(machine, now, &mut self.emitted));
        }
        self.send_emitted();
    }

    fn caught_up(&mut self, since: Time) {
        self.advance(since);
        for at in 0..self.shards.machines.len() {
            self.shards.with(at, since, |machine, now| machine.caught_up(now, &mut self.emitted));
        }
        self.send_emitted();
    }

    fn send_emitted(&mut self) {
        self.emitted.iter().for_each(|record| self.transaction.output(record));
        if self.runner.role.sharded {
            self.emitted.clear();
        } else {
            self.outputs.append(&mut self.emitted);
        }
    }
}
