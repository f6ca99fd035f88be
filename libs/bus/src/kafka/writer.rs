//! Kafka transactions.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rdkafka::Offset;
use rdkafka::consumer::ConsumerGroupMetadata;
use rdkafka::producer::{BaseProducer, DeliveryResult, Producer, ProducerContext};

use super::append::produce;
use super::clients::{Clients, Detached, Quiet, list_of, unusable};
use crate::log::{Channel, Lane, Outgoing, Writer};

const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(10);

pub type Transactional = Detached<BaseProducer<Quiet>>;

impl ProducerContext for Quiet {
    type DeliveryOpaque = ();

    /// A failed delivery also fails its transaction.
    fn delivery(&self, _: &DeliveryResult<'_>, (): ()) {}
}

/// Makes a producer with a shard's transactional id, which fences that id's last holder and aborts its transaction.
pub fn claim_id(clients: &Clients, role: &str, shard: i32) -> Result<Transactional> {
    let producer: BaseProducer<Quiet> = clients
        .producer()
        .set("transactional.id", clients.prefixed(&format!("{role}-{shard}")))
        .set("transaction.timeout.ms", TRANSACTION_TIMEOUT.as_millis().to_string())
        .set("delivery.report.only.error", "true")
        // Registering a partition with the transaction takes this long anyway.
        .set("linger.ms", "1")
        .create_with_context(Quiet)
        .map_err(unusable)?;
    let producer = Detached::new(producer);
    producer.init_transactions(2 * TRANSACTION_TIMEOUT).context("cannot start transactions")?;
    Ok(producer)
}

pub struct KafkaWriter {
    clients: Arc<Clients>,
    producer: Transactional,
    /// As it was when the shards were assigned: a later one would let us write for shards that we have lost.
    generation: ConsumerGroupMetadata,
    in_transaction: bool,
    committed: Vec<i64>,
}

impl KafkaWriter {
    pub fn new(clients: Arc<Clients>, producer: Transactional, generation: ConsumerGroupMetadata) -> Self {
        KafkaWriter { clients, producer, generation, in_transaction: false, committed: Vec::new() }
    }

    fn pause(&self) {
        self.producer.poll(Duration::ZERO);
        std::thread::sleep(Duration::from_micros(100));
    }

    /// The crate's own flush polls for a full 100 ms whenever anything is outstanding.
    fn flush(&self) -> Result<()> {
        let began = Instant::now();
        while self.producer.in_flight_count() > 0 {
            ensure!(began.elapsed() < 2 * TRANSACTION_TIMEOUT, "the broker has not taken the transaction's records");
            self.pause();
        }
        Ok(())
    }
}

impl Writer for KafkaWriter {
    fn send(&mut self, records: &mut Outgoing) -> Result<()> {
        if !std::mem::replace(&mut self.in_transaction, true) {
            self.producer.begin_transaction()?;
        }
        produce(&self.clients, records, || (), |record| self.producer.send(record).err(), || self.pause())?;
        records.clear();
        Ok(())
    }

    fn is_full(&self) -> bool {
        false
    }

    fn commit(&mut self, lanes: &[Lane]) -> Result<()> {
        // Inbox offsets go even when unchanged: with no offsets the broker would not check our generation.
        // The others go only so that the usual tools can show the group's lag.
        let sent = lanes.iter().enumerate().filter(|&(at, lane)| {
            matches!(lane.channel, Channel::Inbox(_)) || self.committed.get(at) != Some(&lane.next)
        });
        let offsets = list_of(sent.map(|(_, lane)| (lane, Offset::Offset(lane.next))))?;
        crash_point("before-offsets");
        self.producer.send_offsets_to_transaction(&offsets, &self.generation, TRANSACTION_TIMEOUT)?;
        self.flush()?;
        crash_point("before-commit");
        self.producer.commit_transaction(TRANSACTION_TIMEOUT)?;
        crash_point("after-commit");
        self.in_transaction = false;
        self.committed = lanes.iter().map(|lane| lane.next).collect();
        Ok(())
    }
}

/// In a debug build, the fault harness can have the process die at one step of its third commit.
fn crash_point(step: &str) {
    static PASSED: AtomicU32 = AtomicU32::new(0);
    if cfg!(debug_assertions)
        && std::env::var("TEST_CRASH_AT").is_ok_and(|chosen| chosen == step)
        && PASSED.fetch_add(1, Ordering::Relaxed) == 2
    {
        std::process::abort();
    }
}
