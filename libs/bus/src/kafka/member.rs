//! Shares a role's shards among its replicas, through a consumer group on its inbox topic.
//!
//! The group only decides who owns what, and fetches nothing. So a shard's partitions of every input topic stay
//! together, however many partitions those topics have.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, TopicPartitionList};

use super::PATIENCE;
use super::clients::{Clients, Detached, Quiet, unusable};
use super::writer::{KafkaWriter, claim_id};
use crate::log::{Assignment, Channel, Fatal, Member, Writer};

const FENCED_AT_ONCE: usize = 12;
const LEAVE_WITHIN: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Shares(Mutex<(u64, Option<Vec<i32>>)>);

impl ClientContext for Shares {
    fn error(&self, error: KafkaError, reason: &str) {
        Quiet.error(error, reason);
    }
}

impl ConsumerContext for Shares {
    fn rebalance(&self, consumer: &BaseConsumer<Self>, change: RDKafkaRespErr, partitions: &mut TopicPartitionList) {
        let assigned = change == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        let acknowledged = if assigned { consumer.assign(&TopicPartitionList::new()) } else { consumer.unassign() };
        if let Err(error) = acknowledged {
            tracing::debug!("cannot acknowledge a rebalance: {error}");
        }
        let mut shards: Vec<i32> = partitions.elements().iter().map(|element| element.partition()).collect();
        shards.sort_unstable();
        let mut share = self.0.lock().unwrap();
        *share = (share.0 + 1, assigned.then_some(shards));
    }
}

pub struct KafkaMember {
    clients: Arc<Clients>,
    role: &'static str,
    count: i32,
    group: Detached<BaseConsumer<Shares>>,
}

impl KafkaMember {
    pub fn new(clients: Arc<Clients>, role: &'static str, count: i32) -> Result<Self> {
        let inbox = clients.topic(Channel::Inbox(role));
        if clients.partition_count(&inbox)? != count {
            let state = clients.topic(Channel::State(role));
            bail!(Fatal(format!("{inbox} and {state} must keep the same number of partitions")));
        }
        let group: BaseConsumer<Shares> = clients
            .consumer(role)
            .set("partition.assignment.strategy", "range")
            .set("session.timeout.ms", "6000")
            .set("heartbeat.interval.ms", "1000")
            // A restore does not poll.
            .set("max.poll.interval.ms", "900000")
            .create_with_context(Shares::default())
            .map_err(unusable)?;
        group.subscribe(&[&inbox])?;
        Ok(KafkaMember { clients, role, count, group: Detached::new(group) })
    }
}

impl Member for KafkaMember {
    fn assignment(&mut self) -> Result<Option<Assignment>> {
        while let Some(event) = self.group.poll(Duration::ZERO) {
            if let Err(error @ KafkaError::MessageConsumptionFatal(_)) = event {
                bail!(Fatal(error.to_string()));
            }
        }
        let (epoch, shards) = self.group.context().0.lock().unwrap().clone();
        Ok(shards.map(|shards| Assignment { shards, count: self.count, epoch }))
    }

    /// A replica's transactional id is that of its lowest shard. Claiming the id of each of our shards therefore aborts
    /// at once what a dead owner left open. The group's generation, sent with every commit, shuts out a live one.
    fn open(&mut self, assignment: &Assignment) -> Result<Box<dyn Writer>> {
        let generation = self.group.group_metadata().context("not a member of the group")?;
        let mut producers = Vec::new();
        for shards in assignment.shards.chunks(FENCED_AT_ONCE) {
            let (clients, role) = (&*self.clients, self.role);
            std::thread::scope(|scope| -> Result<()> {
                let claims: Vec<_> =
                    shards.iter().map(|&shard| scope.spawn(move || claim_id(clients, role, shard))).collect();
                for claim in claims {
                    producers.push(claim.join().expect("a claim does not panic")?);
                }
                Ok(())
            })?;
            producers.truncate(1);
        }
        // Every transaction holds offsets for its inbox partitions, and this call waits for those that are pending.
        let (inbox, mut ours) = (self.clients.topic(Channel::Inbox(self.role)), TopicPartitionList::new());
        for &shard in &assignment.shards {
            ours.add_partition(&inbox, shard);
        }
        let settled =
            self.group.committed_offsets(ours, PATIENCE).context("an earlier owner's transaction is still open")?;
        settled.elements().iter().try_for_each(|element| element.error())?;
        Ok(Box::new(KafkaWriter::new(self.clients.clone(), producers.pop().context("no shard to open")?, generation)))
    }
}

/// Leaving the group lets the other replicas take over now, and not after the session's timeout.
impl Drop for KafkaMember {
    fn drop(&mut self) {
        self.group.close_within(LEAVE_WITHIN);
    }
}
