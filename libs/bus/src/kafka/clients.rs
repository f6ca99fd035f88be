//! The settings of each kind of Kafka client, and the two clients that a process shares for questions.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::metadata::Metadata;
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use crate::KafkaConfig;
use crate::log::{Channel, Fatal, Lane};

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(200);

/// Passes on librdkafka's errors, which say why a broker cannot be reached, but not each of its many repeats.
#[derive(Clone, Copy, Default)]
pub struct Quiet;

static LAST_ERROR: Mutex<Option<(Instant, String)>> = Mutex::new(None);
const REPEAT_AFTER: Duration = Duration::from_secs(30);

impl ClientContext for Quiet {
    fn error(&self, error: KafkaError, reason: &str) {
        use RDKafkaErrorCode::{AllBrokersDown, PartitionEOF};

        let mut last = LAST_ERROR.lock().unwrap();
        let says_nothing = matches!(error.rdkafka_error_code(), Some(PartitionEOF | AllBrokersDown));
        if !says_nothing && last.as_ref().is_none_or(|(at, _)| at.elapsed() > REPEAT_AFTER) {
            tracing::warn!("Kafka: {reason}");
            *last = Some((Instant::now(), reason.to_owned()));
        }
    }
}

impl ConsumerContext for Quiet {}

/// Which end of a partition to ask for.
#[derive(Clone, Copy, PartialEq)]
pub enum Edge {
    Start,
    /// Before the oldest open transaction.
    CommittedEnd,
    End,
}

type Asker = Arc<Detached<BaseConsumer<Quiet>>>;

pub struct Clients {
    base: ClientConfig,
    prefix: String,
    /// A question on a consumer that is fetching would queue behind its long poll.
    committed: Mutex<Option<Asker>>,
    uncommitted: Mutex<Option<Asker>>,
}

impl Clients {
    pub fn new(config: &KafkaConfig) -> Result<Clients> {
        let mut base = ClientConfig::new();
        base.set("client.id", "aspire")
            .set("socket.nagle.disable", "true")
            .set("socket.keepalive.enable", "true")
            .set("retry.backoff.ms", "2")
            .set("reconnect.backoff.ms", "50")
            .set("reconnect.backoff.max.ms", "1000")
            .set("enable.metrics.push", "false");
        for (key, value) in &config.properties {
            base.set(key, value.reveal()?);
        }
        base.set("bootstrap.servers", &config.brokers).set("allow.auto.create.topics", "false");
        // A poll gives up after one log event, so an outage's log lines would hide the rebalance queued behind them.
        base.set_log_level(RDKafkaLogLevel::Emerg).set("log_level", "0");
        base.create_native_config().map_err(|error| match error {
            // The crate's own message would quote the value, which may be a secret.
            KafkaError::ClientConfig(_, _, key, _) => {
                Fatal(format!("kafka.properties: {key} is unknown, or its value is not allowed"))
            }
            other => Fatal(other.to_string()),
        })?;
        Ok(Clients {
            base,
            prefix: config.topic_prefix.clone(),
            committed: Mutex::default(),
            uncommitted: Mutex::default(),
        })
    }

    pub fn topic(&self, channel: Channel) -> String {
        self.prefixed(&channel.name())
    }

    pub fn prefixed(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }

    pub fn admin(&self) -> ClientConfig {
        self.base.clone()
    }

    pub fn producer(&self) -> ClientConfig {
        let mut config = self.base.clone();
        config
            .set("enable.idempotence", "true")
            .set("acks", "all")
            .set("partitioner", "murmur2_random")
            .set("compression.type", "lz4")
            .set("linger.ms", "0")
            .set("queue.buffering.max.kbytes", "8192");
        config
    }

    /// Never commits offsets by itself: positions are kept with the state that they belong to.
    pub fn consumer(&self, group: &str) -> ClientConfig {
        let mut config = self.base.clone();
        config
            .set("group.id", self.prefixed(group))
            .set("group.protocol", "classic")
            .set("isolation.level", "read_committed")
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            .set("auto.offset.reset", "earliest");
        config
    }

    fn asker_slot(&self, edge: Edge) -> MutexGuard<'_, Option<Asker>> {
        if edge == Edge::End { &self.uncommitted } else { &self.committed }.lock().unwrap()
    }

    fn asker(&self, edge: Edge) -> Result<Asker> {
        let mut slot = self.asker_slot(edge);
        if let Some(asker) = &*slot {
            return Ok(asker.clone());
        }
        let isolation = if edge == Edge::End { "read_uncommitted" } else { "read_committed" };
        let asker = self.base.clone().set("isolation.level", isolation).create_with_context(Quiet).map_err(unusable)?;
        Ok(slot.insert(Arc::new(Detached::new(asker))).clone())
    }

    /// A client that only asks never refreshes what it knows of leaders and partitions, so a failure replaces it.
    fn ask<T>(&self, edge: Edge, question: impl FnOnce(&BaseConsumer<Quiet>) -> Result<T>) -> Result<T> {
        let asker = self.asker(edge)?;
        let answer = question(&asker);
        while asker.poll(Duration::ZERO).is_some() {}
        answer.map_err(|error| {
            self.asker_slot(edge).take_if(|current| Arc::ptr_eq(current, &asker));
            let last = LAST_ERROR.lock().unwrap();
            let recent = last.as_ref().filter(|(at, _)| at.elapsed() < 2 * REPEAT_AFTER);
            let cause = recent.map_or_else(|| error.to_string(), |(_, reason)| format!("{error}; last seen: {reason}"));
            anyhow!("no answer from Kafka at {}: {cause}", self.base.get("bootstrap.servers").unwrap_or_default())
        })
    }

    fn metadata(&self, topic: &str) -> Result<Metadata> {
        self.ask(Edge::Start, |asker| Ok(asker.fetch_metadata(Some(topic), REQUEST_TIMEOUT)?))
    }

    pub fn broker_count(&self) -> Result<i32> {
        Ok(self.metadata(&self.topic(Channel::Schemas))?.brokers().len() as i32)
    }

    /// Zero when the topic does not exist.
    pub fn partition_count(&self, topic: &str) -> Result<i32> {
        let metadata = self.metadata(topic)?;
        let found = metadata.topics().first().context("the broker described no topic")?;
        match found.error().map(RDKafkaErrorCode::from) {
            None => Ok(found.partitions().len() as i32),
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Ok(0),
            Some(code) => Err(anyhow!("topic {topic}: {code}")),
        }
    }

    /// One offset for each lane. A partition that is new, or has just moved, has no leader for a moment.
    pub fn offsets(&self, lanes: &[&Lane], edge: Edge) -> Result<Vec<i64>> {
        let began = Instant::now();
        loop {
            match self.ask_offsets(lanes, edge) {
                Err(error) if !error.is::<Fatal>() && began.elapsed() < REQUEST_TIMEOUT => {
                    std::thread::sleep(ASK_AGAIN_AFTER)
                }
                answer => return answer,
            }
        }
    }

    fn ask_offsets(&self, lanes: &[&Lane], edge: Edge) -> Result<Vec<i64>> {
        if lanes.is_empty() {
            return Ok(Vec::new());
        }
        let wanted = list_of(
            lanes.iter().map(|&lane| (lane, if edge == Edge::Start { Offset::Beginning } else { Offset::End })),
        )?;
        self.ask(edge, |asker| {
            let found = asker.offsets_for_times(wanted, REQUEST_TIMEOUT)?;
            let leaderless = |lane: &Lane| anyhow!("{}/{} has no leader", lane.topic, lane.partition);
            lanes.iter().map(|lane| offset_in(&found, lane).ok_or_else(|| leaderless(lane))).collect()
        })
    }
}

/// A client that cannot even be made has a bad setting, such as a certificate file that is missing.
pub fn unusable(error: KafkaError) -> Fatal {
    Fatal(format!("kafka.properties: {error}"))
}

pub fn list_of<'a>(offsets: impl IntoIterator<Item = (&'a Lane, Offset)>) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (lane, offset) in offsets {
        list.add_partition_offset(&lane.topic, lane.partition, offset)?;
    }
    Ok(list)
}

pub fn offset_in(list: &TopicPartitionList, lane: &Lane) -> Option<i64> {
    let found = list.find_partition(&lane.topic, lane.partition).filter(|found| found.error().is_ok())?;
    match found.offset() {
        Offset::Offset(offset) => Some(offset),
        _ => None,
    }
}

/// A client that is closed on a thread of its own, since closing can block for as long as its broker is away.
pub struct Detached<T: Send + 'static>(Option<T>);

impl<T: Send> Detached<T> {
    pub fn new(client: T) -> Self {
        Detached(Some(client))
    }

    /// It cannot be used afterwards.
    pub fn close_within(&mut self, patience: Duration) {
        let Some(client) = self.0.take() else { return };
        let (closing, closed) = std::sync::mpsc::channel::<()>();
        std::thread::spawn(move || drop((client, closing)));
        let _ = closed.recv_timeout(patience);
    }
}

impl<T: Send> std::ops::Deref for Detached<T> {
    type Target = T;
    fn deref(&self) -> &T {
        self.0.as_ref().expect("present until dropped")
    }
}

impl<T: Send> Drop for Detached<T> {
    fn drop(&mut self) {
        self.close_within(Duration::ZERO);
    }
}
