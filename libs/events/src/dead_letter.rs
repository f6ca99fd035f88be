//! The `dead-letters` topic.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::avro::wants_text;
use crate::{Text, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeadLetter {
    pub event_id: Text,
    pub time: Time,
    pub message: String,
    pub service: Text,
    pub source_topic: Text,
    pub partition: i32,
    pub offset: i64,
    pub reason: String,
    pub key: Option<Bytes>,
    pub value: Bytes,
    pub truncated: bool,
}

/// Raw in Avro, base64 in JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bytes(pub Vec<u8>);

impl Serialize for Bytes {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if wants_text(to.is_human_readable()) {
            to.serialize_str(&BASE64_STANDARD.encode(&self.0))
        } else {
            to.serialize_bytes(&self.0)
        }
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if wants_text(from.is_human_readable()) {
            BASE64_STANDARD.decode(String::deserialize(from)?).map(Bytes).map_err(D::Error::custom)
        } else {
            serde_bytes::deserialize(from).map(Bytes)
        }
    }
}
