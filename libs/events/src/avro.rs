//! Avro datums, and the two headers that say which schema wrote one.

use std::cell::Cell;
use std::sync::LazyLock;

pub use serde_avro_fast::Schema;
use serde_avro_fast::de::read::SliceRead;
use serde_avro_fast::de::{DeserializerConfig, DeserializerState};
use serde_avro_fast::ser::{SerializerConfig, SerializerState};

use crate::{Record, Time, Topic};

/// Stops a corrupt length from looping or allocating. A record of Kafka's largest size holds far fewer.
const MOST_ITEMS: usize = 200_000;

#[derive(Debug, thiserror::Error)]
pub enum Unreadable {
    #[error("the value is not Avro: it starts with neither the Confluent nor the single-object header")]
    NoHeader,
    #[error("the value does not match its schema: {0}")]
    Datum(#[from] serde_avro_fast::de::DeError),
    #[error("the record has no {0}")]
    Missing(&'static str),
}

/// How a value names its writer's schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaRef {
    /// The Confluent wire format.
    Registered(u32),
    /// Avro's single-object encoding.
    Fingerprint([u8; 8]),
}

impl SchemaRef {
    pub fn fingerprint_of(schema: &Schema) -> Self {
        SchemaRef::Fingerprint(*schema.rabin_fingerprint())
    }

    pub fn write(self, out: &mut Vec<u8>) {
        match self {
            SchemaRef::Registered(id) => {
                out.push(0);
                out.extend(id.to_be_bytes());
            }
            SchemaRef::Fingerprint(fingerprint) => {
                out.extend([0xc3, 0x01]);
                out.extend(fingerprint);
            }
        }
    }

    /// Splits a value into its header and its datum.
    pub fn split(value: &[u8]) -> Result<(Self, &[u8]), Unreadable> {
        match value {
            [0, rest @ ..] => {
                rest.split_first_chunk().map(|(id, datum)| (Self::Registered(u32::from_be_bytes(*id)), datum))
            }
            [0xc3, 0x01, rest @ ..] => {
                rest.split_first_chunk().map(|(print, datum)| (Self::Fingerprint(*print), datum))
            }
            _ => None,
        }
        .ok_or(Unreadable::NoHeader)
    }
}

impl std::fmt::Display for SchemaRef {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            SchemaRef::Registered(id) => write!(f, "schema id {id}"),
            SchemaRef::Fingerprint(fingerprint) => write!(f, "schema fingerprint {}", hex::encode(fingerprint)),
        }
    }
}

/// The schema that this version writes to a topic.
pub fn schema(topic: Topic) -> &'static Schema {
    static SCHEMAS: LazyLock<Vec<Schema>> = LazyLock::new(|| {
        Topic::ALL.iter().map(|topic| topic.schema_text().parse().expect("our own schemas parse")).collect()
    });
    &SCHEMAS[topic as usize]
}

/// Appends a record's datum, with no header.
pub fn write_datum(record: &Record, out: &mut Vec<u8>) {
    let mut config = SerializerConfig::new(schema(record.topic()));
    in_avro(|| record.serialize_fields(SerializerState::from_writer(out, &mut config).serializer()))
        .expect("every record fits its schema");
}

/// Reads a datum of any version: fields that the writer lacks get their defaults, and those that we lack are skipped.
pub fn read_datum(topic: Topic, writer: &Schema, datum: &[u8]) -> Result<Record, Unreadable> {
    let mut config = DeserializerConfig::new(writer);
    config.max_seq_size = MOST_ITEMS;
    let mut state = DeserializerState::with_config(SliceRead::new(datum), config);
    let record = in_avro(|| Record::deserialize_fields(topic, state.deserializer()))?;
    // Defaults fill in every absent field, so without this a record of an unrelated schema would read as a blank one.
    if record.key().is_empty() {
        return Err(Unreadable::Missing("name"));
    }
    if record.time() == Time::default() {
        return Err(Unreadable::Missing("time"));
    }
    Ok(record)
}

thread_local! {
    static IN_AVRO: Cell<bool> = const { Cell::new(false) };
}

fn in_avro<T>(work: impl FnOnce() -> T) -> T {
    IN_AVRO.set(true);
    let result = work();
    IN_AVRO.set(false);
    result
}

/// The Avro library calls itself human readable, so serde's flag alone cannot tell it from JSON.
pub(crate) fn wants_text(human_readable: bool) -> bool {
    human_readable && !IN_AVRO.get()
}
