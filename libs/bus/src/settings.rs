//! The `[kafka]` section, and the other settings that choose a log.

use std::collections::BTreeMap;
use std::num::NonZeroU16;
use std::path::PathBuf;
use std::time::Duration;

use secret::Secret;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug)]
pub struct Settings {
    pub data_dir: PathBuf,
    /// How long records stay in a topic. Notes stay for ever.
    pub retention: Duration,
    pub kafka: Option<KafkaConfig>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KafkaConfig {
    pub brokers: String,
    pub schema_registry: Option<String>,
    pub registry_username: Option<String>,
    pub registry_password: Option<Secret>,
    pub registry_token: Option<Secret>,
    #[serde(default = "default_prefix", deserialize_with = "topic_name")]
    pub topic_prefix: String,
    /// For topics that do not exist yet.
    #[serde(default = "default_partitions")]
    pub partitions: NonZeroU16,
    /// For topics that do not exist yet. The default is three, or every broker of a smaller cluster.
    pub replication_factor: Option<NonZeroU16>,
    /// librdkafka's own settings, such as those for TLS and SASL. Those that the guarantees rest on cannot be changed.
    #[serde(default)]
    pub properties: BTreeMap<String, Secret>,
}

fn default_prefix() -> String {
    "aspire".into()
}

fn default_partitions() -> NonZeroU16 {
    const { NonZeroU16::new(12).unwrap() }
}

fn topic_name<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let name = String::deserialize(from)?;
    if (1..=200).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    {
        Ok(name)
    } else {
        Err(D::Error::custom("a topic prefix is 1 to 200 letters, digits, dots, underscores and hyphens"))
    }
}
