//! The log on Apache Kafka.

mod append;
mod clients;
mod lag;
mod member;
mod probe;
mod source;
mod topics;
mod writer;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use events::{Time, Topic};

use self::clients::Clients;
use crate::KafkaConfig;
use crate::log::{Channel, Lane, Log, Member, Next, Outgoing, Restore, Source};
use crate::signal::Signal;

/// Long enough for the broker to abort the transaction of a writer that died.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Kafka {
    clients: Arc<Clients>,
    appender: append::Appender,
    plan: topics::Plan,
    onlookers: lag::Onlookers,
}

impl Kafka {
    pub fn new(config: &KafkaConfig, retention: Duration) -> Result<Kafka> {
        let plan = topics::Plan {
            partitions: config.partitions.get().into(),
            replicas: config.replication_factor.map(|copies| copies.get().into()),
            retention,
        };
        let clients = Arc::new(Clients::new(config)?);
        Ok(Kafka { clients, appender: append::Appender::default(), plan, onlookers: lag::Onlookers::default() })
    }
}

impl Log for Kafka {
    fn prepare(&self) -> Result<()> {
        let partitions = |topic| {
            if matches!(topic, Topic::DeadLetters | Topic::Commands | Topic::Notes) { 1 } else { self.plan.partitions }
        };
        let public = Topic::ALL.iter().map(|&topic| (Channel::Public(topic), partitions(topic)));
        self.plan.ensure(&self.clients, &public.chain([(Channel::Schemas, 1)]).collect::<Vec<_>>())
    }

    fn check(&self, channel: Channel) -> Result<()> {
        topics::check(&*topics::admin(&self.clients)?, channel, &self.clients.topic(channel))
    }

    fn append(&self, records: &Outgoing) -> Result<()> {
        self.appender.append(&self.clients, records)
    }

    fn lanes(&self, channels: &[Channel]) -> Result<Vec<Lane>> {
        let mut lanes = Vec::new();
        for &channel in channels {
            let topic = self.clients.topic(channel);
            let partitions = 0..self.clients.partition_count(&topic)?;
            lanes.extend(partitions.map(|partition| Lane { channel, topic: topic.clone(), partition, next: 0 }));
        }
        Ok(lanes)
    }

    fn source(&self, lanes: Vec<Lane>, signal: Signal) -> Result<Box<dyn Source>> {
        Ok(Box::new(source::KafkaSource::new(&self.clients, lanes, signal)?))
    }

    fn latest(&self, channel: Channel, partitions: &[i32], take: Restore) -> Result<()> {
        let mut lanes = self.lanes(&[channel])?;
        lanes.retain(|lane| partitions.contains(&lane.partition));
        if lanes.is_empty() {
            return Ok(());
        }
        let signal = Signal::default();
        let mut source = self.source(lanes, signal.clone())?;
        let interval = source.poll_interval();
        let mut entries: BTreeMap<i32, foldhash::HashMap<Vec<u8>, Vec<u8>>> = BTreeMap::new();
        let mut waiting_since = None;
        loop {
            match source.next()? {
                Next::Record(raw) => {
                    let entries = entries.entry(raw.partition).or_default();
                    if raw.value.is_empty() {
                        entries.remove(&raw.key);
                    } else {
                        entries.insert(raw.key.clone(), raw.value.clone());
                    }
                    waiting_since = None;
                }
                Next::Level(_) => break,
                Next::Behind => {
                    let waited = waiting_since.get_or_insert_with(Instant::now).elapsed();
                    ensure!(waited < PATIENCE, "cannot read {} to its end", self.clients.topic(channel));
                    signal.wait(interval);
                }
            }
        }
        for (partition, entries) in entries {
            let mut entries: Vec<_> = entries.into_iter().collect();
            entries.sort_unstable();
            entries.into_iter().try_for_each(|(key, value)| take(partition, &key, &value))?;
        }
        Ok(())
    }

    fn has_unread(&self, role: &'static str, channel: Channel, time: Time) -> Result<bool> {
        self.onlookers.has_unread(&self.clients, role, &self.lanes(&[channel])?, time)
    }

    fn join(&self, role: &'static str, sharded: bool) -> Result<Box<dyn Member>> {
        let state = self.clients.topic(Channel::State(role));
        let wanted = if sharded {
            self.clients.partition_count(&self.clients.topic(Channel::Public(Topic::Status)))?
        } else {
            1
        };
        self.plan.ensure(&self.clients, &[(Channel::State(role), wanted)])?;
        let count = self.clients.partition_count(&state)?;
        self.plan.ensure(&self.clients, &[(Channel::Inbox(role), count)])?;
        Ok(Box::new(member::KafkaMember::new(self.clients.clone(), role, count)?))
    }
}
