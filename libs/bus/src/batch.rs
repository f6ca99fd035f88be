//! Records encoded up to their schema header, which is not known while the registry is down.

use events::{Record, Text, Topic, avro};

/// Leaves room, under Kafka's default limit of 1 MiB, for headers and for what a run adds to its events.
pub const LARGEST_RECORD: usize = 900_000;

#[derive(Debug, thiserror::Error)]
#[error("the record for {key} takes {bytes} bytes, and the limit is {LARGEST_RECORD}")]
pub struct TooLarge {
    pub key: Text,
    pub bytes: usize,
}

/// Each record is its topic's number, then its key and its datum, each behind a four-byte length. The spool stores
/// these bytes.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    bytes: Vec<u8>,
    count: usize,
}

impl Batch {
    pub fn of(records: &[Record]) -> Result<Batch, TooLarge> {
        let mut batch = Batch::default();
        records.iter().try_for_each(|record| batch.push(record))?;
        Ok(batch)
    }

    pub fn push(&mut self, record: &Record) -> Result<(), TooLarge> {
        let start = self.bytes.len();
        self.bytes.reserve(512);
        self.bytes.push(record.topic() as u8);
        self.field(|out| out.extend_from_slice(record.key().as_bytes()));
        self.field(|out| avro::write_datum(record, out));
        let bytes = self.bytes.len() - start;
        if bytes > LARGEST_RECORD {
            self.bytes.truncate(start);
            return Err(TooLarge { key: record.key().clone(), bytes });
        }
        self.count += 1;
        Ok(())
    }

    fn field(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let start = self.bytes.len() + 4;
        self.bytes.resize(start, 0);
        write(&mut self.bytes);
        let length = (self.bytes.len() - start) as u32;
        self.bytes[start - 4..start].copy_from_slice(&length.to_le_bytes());
    }

    pub fn extend(&mut self, other: &Batch) {
        self.bytes.extend_from_slice(&other.bytes);
        self.count += other.count;
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// `None` unless the bytes are whole records.
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Batch> {
        let (mut rest, mut count) = (bytes, 0);
        while !rest.is_empty() {
            take_record(&mut rest)?;
            count += 1;
        }
        Some(Batch { bytes: bytes.to_vec(), count })
    }

    /// Topic, key and datum.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Topic, &[u8], &[u8])> {
        let mut rest = self.bytes.as_slice();
        std::iter::from_fn(move || take_record(&mut rest))
    }
}

fn take_record<'a>(rest: &mut &'a [u8]) -> Option<(Topic, &'a [u8], &'a [u8])> {
    let topic = *Topic::ALL.get(usize::from(*rest.split_off_first()?))?;
    Some((topic, take_field(rest)?, take_field(rest)?))
}

fn take_field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
    rest.split_off(..length as usize)
}
