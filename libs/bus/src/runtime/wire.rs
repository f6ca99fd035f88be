//! The half of a session that touches the log: it reads and decodes input, and encodes and sends output.

use std::time::{Duration, Instant};

use anyhow::Result;
use events::{Record, Time};

use super::home_of;
use super::transaction::{Transaction, unwrap_input};
use crate::catalog::Decoder;
use crate::log::{Assignment, Next, Source};
use crate::signal::Signal;

/// State is written once per commit, so a backlog goes quickest in long transactions. When level, we commit at once.
const LONGEST_TRANSACTION: Duration = Duration::from_secs(3);
/// How long an open transaction waits for records that are known to be on their way.
const WAIT_FOR_MORE: Duration = Duration::from_millis(100);
const BATCH_RECORDS: usize = 512;
const BATCH_BYTES: usize = 1 << 20;

/// A record that was forwarded or set aside still moves the clock.
pub struct Input {
    pub appended_at: Time,
    /// With the place of its home among our shards.
    pub record: Option<(usize, Record)>,
}

/// Why a batch ended.
#[derive(Clone, Copy, PartialEq)]
pub enum End {
    BatchFull,
    TimeToCommit,
    /// Everything appended before this time has been read.
    Level(Time),
}

pub struct Wire {
    pub source: Box<dyn Source>,
    pub transaction: Transaction,
    pub decoder: Decoder,
    pub assignment: Assignment,
    pub signal: Signal,
    /// The open transaction's outputs, for a host that acts on them.
    pub kept_outputs: Option<Vec<Record>>,
    pub uncommitted_records: u64,
}

impl Wire {
    /// The next batch of the transaction that `began`. The source's positions are then just past it.
    pub fn read(&mut self, began: Instant) -> Result<(Vec<Input>, End)> {
        let (mut batch, mut bytes, mut dry_since) = (Vec::new(), 0, None);
        let mut latest = Time::now();
        while batch.len() < BATCH_RECORDS && bytes < BATCH_BYTES {
            let raw = match self.source.next()? {
                Next::Record(raw) => raw,
                Next::Level(since) => return Ok((batch, End::Level(since))),
                Next::Behind => {
                    let dry = dry_since.get_or_insert_with(Instant::now).elapsed();
                    if dry >= WAIT_FOR_MORE || began.elapsed() > LONGEST_TRANSACTION {
                        return Ok((batch, End::TimeToCommit));
                    }
                    self.signal.wait(WAIT_FOR_MORE - dry);
                    continue;
                }
            };
            // A broker whose clock is ahead must not make timers fire early.
            if raw.appended_at > latest {
                latest = Time::now();
            }
            let (topic, value) = unwrap_input(raw)?;
            let mut input = Input { appended_at: raw.appended_at.min(latest), record: None };
            match self.decoder.decode(topic, value)? {
                Ok(record) => {
                    // The record's own name decides its home: a direct producer may have given another key, or none.
                    let home = home_of(record.key(), self.assignment.count);
                    match self.assignment.shards.binary_search(&home) {
                        Ok(place) => input.record = Some((place, record)),
                        Err(_) => self.transaction.forward(home, topic, raw, record.key(), value),
                    }
                }
                Err(reason) => self.transaction.set_aside(topic, raw, value, reason),
            }
            batch.reserve(BATCH_RECORDS - batch.len());
            batch.push(input);
            self.uncommitted_records += 1;
            (bytes, dry_since) = (bytes + value.len(), None);
        }
        let is_due = began.elapsed() > LONGEST_TRANSACTION || self.transaction.is_full();
        Ok((batch, if is_due { End::TimeToCommit } else { End::BatchFull }))
    }

    pub fn send(&mut self, mut outputs: Vec<Record>) {
        outputs.iter().for_each(|record| self.transaction.output(record));
        if let Some(kept) = &mut self.kept_outputs {
            kept.append(&mut outputs);
        }
    }
}
