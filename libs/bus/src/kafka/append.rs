//! Appends outside a transaction, through one idempotent producer that the process shares.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use foldhash::HashMap;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{BaseRecord, DeliveryResult, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, IntoOpaque};

use super::clients::{Clients, Detached, Quiet, unusable};
use crate::log::Outgoing;
use crate::signal::Signal;

const DELIVERY_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Appender(Mutex<Option<Arc<Detached<ThreadedProducer<Receipts>>>>>);

struct Receipts;

struct Receipt {
    outstanding: AtomicUsize,
    failure: Mutex<Option<KafkaError>>,
    done: Signal,
}

impl ClientContext for Receipts {
    fn error(&self, error: KafkaError, reason: &str) {
        Quiet.error(error, reason);
    }
}

impl ProducerContext for Receipts {
    type DeliveryOpaque = Arc<Receipt>;

    fn delivery(&self, result: &DeliveryResult<'_>, receipt: Arc<Receipt>) {
        if let Err((error, _)) = result {
            *receipt.failure.lock().unwrap() = Some(error.clone());
        }
        if receipt.outstanding.fetch_sub(1, Ordering::AcqRel) == 1 {
            receipt.done.raise();
        }
    }
}

impl Appender {
    pub fn append(&self, clients: &Clients, records: &Outgoing) -> Result<()> {
        if records.iter().len() == 0 {
            return Ok(());
        }
        let appended = self.try_append(clients, records);
        if appended.is_err() {
            // Some failures leave an idempotent producer unusable for good.
            self.0.lock().unwrap().take();
        }
        appended.context("cannot write to Kafka")
    }

    fn producer(&self, clients: &Clients) -> Result<Arc<Detached<ThreadedProducer<Receipts>>>> {
        let mut shared = self.0.lock().unwrap();
        if let Some(producer) = &*shared {
            return Ok(producer.clone());
        }
        let mut config = clients.producer();
        config.set("message.timeout.ms", DELIVERY_TIMEOUT.as_millis().to_string());
        Ok(shared.insert(Arc::new(Detached::new(config.create_with_context(Receipts).map_err(unusable)?))).clone())
    }

    fn try_append(&self, clients: &Clients, records: &Outgoing) -> Result<()> {
        let producer = self.producer(clients)?;
        let outstanding = AtomicUsize::new(records.iter().len());
        let receipt = Arc::new(Receipt { outstanding, failure: Mutex::new(None), done: Signal::default() });
        let pause = || std::thread::sleep(Duration::from_millis(1));
        produce(clients, records, || receipt.clone(), |record| producer.send(record).err(), pause)?;
        if !receipt.done.wait(2 * DELIVERY_TIMEOUT) {
            bail!("no delivery report came");
        }
        receipt.failure.lock().unwrap().take().map_or(Ok(()), |error| Err(error.into()))
    }
}

type Message<'a, D> = BaseRecord<'a, [u8], [u8], D>;

/// Hands each record to `send`, which gives back any that it refuses, with a `pause` whenever the producer's queue is full.
pub fn produce<D: IntoOpaque>(
    clients: &Clients,
    records: &Outgoing,
    opaque: impl Fn() -> D,
    send: impl for<'a> Fn(Message<'a, D>) -> Option<(KafkaError, Message<'a, D>)>,
    pause: impl Fn(),
) -> Result<()> {
    let mut topics = HashMap::default();
    for (channel, partition, key, value) in records.iter() {
        let topic = topics.entry(channel).or_insert_with(|| clients.topic(channel));
        let mut message = Message::with_opaque_to(topic, opaque()).key(key);
        message.partition = partition;
        message.payload = Some(value).filter(|value| !value.is_empty());
        while let Some((error, returned)) = send(message) {
            if error.rdkafka_error_code() != Some(RDKafkaErrorCode::QueueFull) {
                return Err(error.into());
            }
            message = returned;
            pause();
        }
    }
    Ok(())
}
