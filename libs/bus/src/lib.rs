//! Kafka and the local log, and the runtime that drives a machine on either.
//!
//! Everything here blocks: call it from a thread of its own, or through `spawn_blocking`.

mod backup;
mod batch;
mod catalog;
mod claim;
mod doctor;
mod kafka;
mod local;
mod log;
mod reader;
mod registry;
mod runtime;
mod settings;
mod signal;
mod spool;

use std::sync::Arc;

use anyhow::Result;
use events::{Record, Topic};

pub use backup::StateWriter;
pub use batch::{Batch, LARGEST_RECORD, TooLarge};
pub use catalog::Decoder;
pub use claim::claim;
pub use doctor::{Topics, incompatible_schemas};
pub use log::{Fatal, Positions};
pub use reader::{Entry, Polled, Reader, Start};
pub use runtime::{Handle, Host, Liveness, Role, Shard};
pub use settings::{KafkaConfig, Settings};
pub use spool::{Spool, Spooled};

use crate::catalog::Catalog;
use crate::log::{Channel, Log, Outgoing};

/// In the data folder.
pub const LOCAL_LOG_FILE: &str = "log.sqlite";

/// The log that the settings name. Cheap to clone.
#[derive(Clone)]
pub struct Bus {
    log: Arc<dyn Log>,
    catalog: Arc<Catalog>,
    on_kafka: bool,
}

impl Bus {
    /// Touches no network, so a service starts while the broker is down.
    pub fn open(settings: &Settings) -> Result<Bus> {
        let log: Arc<dyn Log> = match &settings.kafka {
            Some(config) => Arc::new(kafka::Kafka::new(config, settings.retention)?),
            None => Arc::new(local::Local::open(&settings.data_dir.join(LOCAL_LOG_FILE), Some(settings.retention))?),
        };
        let registry = settings.kafka.as_ref().map(registry::Registry::configured).transpose()?.flatten();
        Ok(Bus { catalog: Catalog::new(log.clone(), registry), log, on_kafka: settings.kafka.is_some() })
    }

    pub fn is_kafka(&self) -> bool {
        self.on_kafka
    }

    /// Creates or checks the topics, and registers their schemas. Publishing and running do so by themselves.
    pub fn prepare(&self) -> Result<()> {
        self.catalog.headers().map(drop)
    }

    /// Returns once the log has every record. After an error some of them may still be there.
    pub fn publish(&self, records: &[Record]) -> Result<()> {
        self.publish_batch(&Batch::of(records)?)
    }

    pub fn publish_batch(&self, batch: &Batch) -> Result<()> {
        let headers = self.catalog.headers()?;
        let mut outgoing = Outgoing::default();
        for (topic, key, datum) in batch.iter() {
            outgoing.push(Channel::Public(topic), None, key, |value| {
                headers.of(topic).write(value);
                value.extend_from_slice(datum);
            });
        }
        self.log.append(&outgoing)
    }

    /// Publishes a value as it is, such as a dead letter's.
    pub fn publish_raw(&self, topic: Topic, key: &[u8], value: &[u8]) -> Result<()> {
        self.prepare()?;
        let mut outgoing = Outgoing::default();
        outgoing.push(Channel::Public(topic), None, key, |out| out.extend_from_slice(value));
        self.log.append(&outgoing)
    }

    /// Whether a role has yet to deal with an event that reached `status` before `time`.
    pub fn is_behind(&self, role: &'static str, time: events::Time) -> Result<bool> {
        self.log.has_unread(role, Channel::Public(Topic::Status), time)
    }

    pub fn decoder(&self) -> Decoder {
        Decoder::new(&self.catalog)
    }

    /// Connects on the first poll.
    pub fn reader(&self, topics: &[Topic], start: Start) -> Reader {
        Reader::new(self, topics, start)
    }

    /// Runs the host's machines on a new thread, exactly once, until the handle stops it.
    pub fn drive<H: Host>(&self, role: Role, host: H, metrics: &prometheus::Registry) -> Result<Handle<H::Machine>> {
        runtime::spawn(self.clone(), role, host, metrics)
    }
}
