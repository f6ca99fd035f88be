//! Encodes what a machine emits into the open transaction.

use anyhow::Result;
use events::{Bytes, DeadLetter, Id, Record, Time, Topic, avro};

use crate::LARGEST_RECORD;
use crate::catalog::Headers;
use crate::log::{Channel, Lane, Outgoing, Raw, Writer};

/// Records reach the producer in bursts, which it turns into large batches even though it hardly lingers.
const BURST_BYTES: usize = 1 << 20;
const KAFKA_LIMIT: usize = 990_000;
const INBOX_FORMAT: u8 = 1;

pub struct Transaction {
    role: &'static str,
    writer: Box<dyn Writer>,
    pub headers: Headers,
    buffer: Outgoing,
    has_records: bool,
    /// The first failure to send. It fails the commit, so that callers deep in a machine need no error path.
    failure: Option<anyhow::Error>,
    pub forwarded: u64,
    pub dead_letters: u64,
}

impl Transaction {
    pub fn new(role: &'static str, writer: Box<dyn Writer>, headers: Headers) -> Self {
        let buffer = Outgoing::default();
        Transaction { role, writer, headers, buffer, has_records: false, failure: None, forwarded: 0, dead_letters: 0 }
    }

    pub fn has_records(&self) -> bool {
        self.has_records
    }

    pub fn is_full(&self) -> bool {
        self.failure.is_some() || self.writer.is_full()
    }

    fn push(&mut self, channel: Channel, partition: Option<i32>, key: &[u8], value: impl FnOnce(&mut Vec<u8>)) {
        if self.buffer.size() >= BURST_BYTES {
            self.send();
        }
        self.has_records = true;
        self.buffer.push(channel, partition, key, value);
    }

    fn send(&mut self) {
        if self.failure.is_none() {
            self.failure = self.writer.send(&mut self.buffer).err();
        }
        self.buffer.clear();
    }

    /// An output that Kafka would refuse is set aside, or it would fail every commit from now on.
    pub fn output(&mut self, record: &Record) {
        let (topic, key) = (record.topic(), record.key().as_bytes());
        let header = self.headers.of(topic);
        self.push(Channel::Public(topic), None, key, |value| {
            header.write(value);
            avro::write_datum(record, value);
        });
        if let Some(value) = self.buffer.pop_if_over(KAFKA_LIMIT) {
            let (channel, appended_at, key) = (Channel::Public(topic), record.time(), key.to_vec());
            let raw = Raw { channel, partition: -1, offset: -1, appended_at, key, value };
            self.set_aside(topic, &raw, &raw.value, "the output is too large for Kafka".into());
        }
    }

    pub fn set_aside(&mut self, topic: Topic, raw: &Raw, value: &[u8], mut reason: String) {
        let Raw { partition, offset, .. } = *raw;
        reason.truncate(reason.floor_char_boundary(1_000));
        let message = format!("{} set aside the record at {topic}/{partition}, offset {offset}: {reason}", self.role);
        tracing::warn!("{message}");
        self.dead_letters += 1;
        self.output(&Record::DeadLetter(DeadLetter {
            event_id: Id::of(self.role).and(topic.as_str()).and_number(partition).and_number(offset).and(value).text(),
            time: raw.appended_at.max(Time(1)),
            message,
            service: self.role.into(),
            source_topic: topic.as_str().into(),
            partition,
            offset,
            reason,
            key: (!raw.key.is_empty()).then(|| Bytes(raw.key[..raw.key.len().min(10_000)].to_vec())),
            value: Bytes(value[..value.len().min(LARGEST_RECORD)].to_vec()),
            truncated: value.len() > LARGEST_RECORD,
        }));
    }

    /// Sends a record to the replica that owns its home shard.
    pub fn forward(&mut self, shard: i32, topic: Topic, raw: &Raw, key: &str, value: &[u8]) {
        self.push(Channel::Inbox(self.role), Some(shard), key.as_bytes(), |out| {
            out.extend([INBOX_FORMAT, topic as u8]);
            out.extend_from_slice(value);
        });
        match self.buffer.pop_if_over(KAFKA_LIMIT) {
            Some(_) => self.set_aside(topic, raw, value, "the record is too large to forward".into()),
            None => self.forwarded += 1,
        }
    }

    pub fn put_state(&mut self, shard: i32, key: &[u8], value: &[u8]) {
        self.push(Channel::State(self.role), Some(shard), key, |out| out.extend_from_slice(value));
    }

    pub fn commit(&mut self, lanes: &[Lane]) -> Result<()> {
        self.send();
        self.has_records = false;
        self.failure.take().map_or_else(|| self.writer.commit(lanes), Err)
    }
}

/// A record's topic and value, as they were before any forwarding.
pub fn unwrap_input(raw: &Raw) -> Result<(Topic, &[u8])> {
    match (raw.channel, raw.value.as_slice()) {
        (Channel::Public(topic), value) => Ok((topic, value)),
        (_, [INBOX_FORMAT, topic, value @ ..]) if usize::from(*topic) < Topic::ALL.len() => {
            Ok((Topic::ALL[usize::from(*topic)], value))
        }
        _ => Err(crate::Fatal(
            "a forwarded record has a newer format than this version knows: run a newer aspire".into(),
        )
        .into()),
    }
}
