//! The public topics, and a record of any of them.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Command, DeadLetter, Note, Outlier, Refresh, Run, Sla, Status, Text, Time};

macro_rules! topics {
    ($($topic:ident $name:literal holds $type:ident keyed by $key:ident;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, strum::Display, strum::EnumString, strum::IntoStaticStr)]
        pub enum Topic {
            $(#[serde(rename = $name)] #[strum(serialize = $name)] $topic,)+
        }

        impl Topic {
            pub const ALL: &[Topic] = &[$(Topic::$topic),+];

            /// The name without its prefix.
            pub fn as_str(self) -> &'static str {
                self.into()
            }

            /// The text of the Avro schema that this version writes.
            pub fn schema_text(self) -> &'static str {
                match self {
                    $(Topic::$topic => include_str!(concat!("../../../schemas/", $name, ".avsc")),)+
                }
            }
        }

        /// In JSON, a record's own fields and `"topic"`.
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(tag = "topic")]
        pub enum Record {
            $(#[serde(rename = $name)] $type($type),)+
        }

        impl Record {
            pub fn topic(&self) -> Topic {
                match self {
                    $(Record::$type(_) => Topic::$topic,)+
                }
            }

            pub fn key(&self) -> &Text {
                match self {
                    $(Record::$type(record) => &record.$key,)+
                }
            }

            pub fn event_id(&self) -> &Text {
                match self {
                    $(Record::$type(record) => &record.event_id,)+
                }
            }

            pub fn time(&self) -> Time {
                match self {
                    $(Record::$type(record) => record.time,)+
                }
            }

            pub(crate) fn serialize_fields<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                match self {
                    $(Record::$type(record) => record.serialize(to),)+
                }
            }

            pub(crate) fn deserialize_fields<'de, D: Deserializer<'de>>(topic: Topic, from: D) -> Result<Self, D::Error> {
                match topic {
                    $(Topic::$topic => $type::deserialize(from).map(Record::$type),)+
                }
            }
        }

        $(impl From<$type> for Record {
            fn from(record: $type) -> Record {
                Record::$type(record)
            }
        })+
    };
}

// Stored data holds a topic's place in this list: add new ones at the end.
topics! {
    Status "status" holds Status keyed by name;
    Runs "runs" holds Run keyed by name;
    Outliers "outliers" holds Outlier keyed by name;
    Sla "sla" holds Sla keyed by name;
    Refreshes "refreshes" holds Refresh keyed by refresh;
    DeadLetters "dead-letters" holds DeadLetter keyed by service;
    Commands "commands" holds Command keyed by subject;
    Notes "notes" holds Note keyed by event_id;
}
