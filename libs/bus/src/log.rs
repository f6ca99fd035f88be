//! What Kafka and the local log both offer, in bytes.

use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use events::{Time, Topic};
use serde::{Deserialize, Serialize};

use crate::signal::Signal;

/// An error that trying again cannot mend. Every other error is an outage.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Fatal(pub String);

/// A public topic, or a private one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Channel {
    Public(Topic),
    /// Records that reached a role on a partition whose shard another replica owns.
    Inbox(&'static str),
    State(&'static str),
    /// Every schema that has written a record.
    Schemas,
    Spool,
}

impl Channel {
    /// Without the prefix.
    pub fn name(self) -> String {
        match self {
            Channel::Public(topic) => topic.to_string(),
            Channel::Inbox(role) => format!("private.{role}-inbox"),
            Channel::State(role) => format!("private.{role}-state"),
            Channel::Schemas => "private.schemas".into(),
            Channel::Spool => "spool".into(),
        }
    }

    /// Whether the last record of each key stays for ever.
    pub fn is_compacted(self) -> bool {
        matches!(self, Channel::State(_) | Channel::Schemas | Channel::Public(Topic::Notes))
    }
}

/// One partition of a channel, and how far it has been read.
#[derive(Clone, Debug)]
pub struct Lane {
    pub channel: Channel,
    /// The name that the log knows it by.
    pub topic: String,
    pub partition: i32,
    pub next: i64,
}

/// The next offset of each partition, by the topic's full name, so that those of another log or prefix match nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions(Vec<(String, i32, i64)>);

impl Positions {
    pub(crate) fn of<'a>(lanes: impl IntoIterator<Item = &'a Lane>) -> Self {
        Positions(lanes.into_iter().map(|lane| (lane.topic.clone(), lane.partition, lane.next)).collect())
    }

    pub(crate) fn apply(&self, lanes: &mut [Lane]) {
        for (topic, partition, next) in &self.0 {
            if let Some(lane) = lanes.iter_mut().find(|lane| lane.partition == *partition && lane.topic == *topic) {
                lane.next = *next;
            }
        }
    }
}

/// As [`Lane::next`]: only what is appended from now on.
pub const END: i64 = -1;

/// A record as the log holds it.
#[derive(Clone, Debug)]
pub struct Raw {
    pub channel: Channel,
    pub partition: i32,
    pub offset: i64,
    pub appended_at: Time,
    pub key: Vec<u8>,
    /// Empty for a deletion.
    pub value: Vec<u8>,
}

pub enum Next<'a> {
    Record(&'a Raw),
    /// Everything appended before this time, which is at most a second ago, has been read.
    Level(Time),
    /// Nothing to read yet, but there may be more.
    Behind,
}

/// Reads lanes, merged by append time. Raises its signal when there may be something new.
pub trait Source: Send {
    /// Never waits.
    fn next(&mut self) -> Result<Next<'_>>;

    fn lanes(&self) -> &[Lane];

    /// Offsets not yet read.
    fn lag(&self) -> i64;

    /// The longest that a caller may wait on the signal.
    fn poll_interval(&self) -> Duration;
}

/// Records on their way to a log, in one buffer.
#[derive(Default)]
pub struct Outgoing {
    bytes: Vec<u8>,
    records: Vec<(Channel, Option<i32>, Range<usize>, usize)>,
}

impl Outgoing {
    /// With no partition, the key decides. An empty value deletes the key.
    pub fn push(&mut self, channel: Channel, partition: Option<i32>, key: &[u8], value: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(key);
        value(&mut self.bytes);
        self.records.push((channel, partition, start..self.bytes.len(), key.len()));
    }

    /// Takes back the last record if it is over `limit` bytes, and gives its value.
    pub fn pop_if_over(&mut self, limit: usize) -> Option<Vec<u8>> {
        let (.., range, key_length) = self.records.pop_if(|(.., range, _)| range.len() > limit)?;
        Some(self.bytes.drain(range.start..).skip(key_length).collect())
    }

    /// Channel, partition, key and value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Channel, Option<i32>, &[u8], &[u8])> {
        self.records.iter().map(|(channel, partition, range, key_length)| {
            let (key, value) = self.bytes[range.clone()].split_at(*key_length);
            (*channel, *partition, key, value)
        })
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.records.clear();
    }
}

pub trait Log: Send + Sync {
    /// Creates the public topics, or checks them.
    fn prepare(&self) -> Result<()>;

    /// Checks the settings of a channel that exists, and changes nothing.
    fn check(&self, _channel: Channel) -> Result<()> {
        Ok(())
    }

    /// Returns once the records are durable.
    fn append(&self, records: &Outgoing) -> Result<()>;

    /// Every partition of the channels, each at its start. A channel that does not exist yet has none.
    fn lanes(&self, channels: &[Channel]) -> Result<Vec<Lane>>;

    fn source(&self, lanes: Vec<Lane>, signal: Signal) -> Result<Box<dyn Source>>;

    /// The last value of each key in some partitions of a private, compacted channel, in order of partition and key.
    fn latest(&self, channel: Channel, partitions: &[i32], take: Restore) -> Result<()>;

    /// Whether the channel has a record from before `time` that the role has not committed.
    fn has_unread(&self, role: &'static str, channel: Channel, time: Time) -> Result<bool>;

    /// Joins the replicas of a role, which share its shards out.
    fn join(&self, role: &'static str, sharded: bool) -> Result<Box<dyn Member>>;
}

/// The shards that one replica owns.
#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub shards: Vec<i32>,
    /// How many there are in all. It never changes, so neither does a job's home.
    pub count: i32,
    /// Tells this assignment from an equal, earlier one.
    pub epoch: u64,
}

pub trait Member: Send {
    /// `None` while the replicas are sharing the shards out. Call it often, and only between transactions.
    fn assignment(&mut self) -> Result<Option<Assignment>>;

    /// Shuts out earlier owners of the shards. State that is read after this is final.
    fn open(&mut self, assignment: &Assignment) -> Result<Box<dyn Writer>>;
}

/// Takes a partition, a key and a value.
pub type Restore<'a> = &'a mut dyn FnMut(i32, &[u8], &[u8]) -> Result<()>;

/// Writes transactions. After any error it must be dropped, along with all state in memory.
pub trait Writer: Send {
    /// Adds records to the open transaction, and empties `records`.
    fn send(&mut self, records: &mut Outgoing) -> Result<()>;

    /// Whether the transaction should grow no more.
    fn is_full(&self) -> bool;

    /// Makes everything sent visible, or none of it.
    fn commit(&mut self, lanes: &[Lane]) -> Result<()>;
}
