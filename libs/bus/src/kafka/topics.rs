//! Creates the topics that are missing, and checks the settings that the guarantees rest on.

use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use events::Topic;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::error::RDKafkaErrorCode;

use super::clients::{Clients, Detached, Quiet, REQUEST_TIMEOUT, unusable};
use crate::log::{Channel, Fatal};

const CLEANUP: &str = "cleanup.policy";
const TIMESTAMPS: &str = "message.timestamp.type";

pub struct Plan {
    pub partitions: i32,
    pub replicas: Option<i32>,
    pub retention: Duration,
}

impl Plan {
    /// Each channel comes with the partitions to give it if it is new.
    pub fn ensure(&self, clients: &Clients, channels: &[(Channel, i32)]) -> Result<()> {
        let mut missing = Vec::new();
        for &(channel, partitions) in channels {
            if clients.partition_count(&clients.topic(channel))? == 0 {
                missing.push((channel, partitions));
            }
        }
        let admin = admin(clients)?;
        if !missing.is_empty() {
            self.create(clients, &admin, &missing)?;
        }
        channels.iter().try_for_each(|&(channel, _)| check(&admin, channel, &clients.topic(channel)))
    }

    fn settings(&self, channel: Channel, replicas: i32) -> Vec<(&'static str, String)> {
        let mut settings =
            vec![(TIMESTAMPS, "LogAppendTime".into()), ("min.insync.replicas", (replicas / 2 + 1).to_string())];
        if channel.is_compacted() {
            // The newest segment is never compacted, and a restore reads all of it.
            settings.extend([(CLEANUP, "compact".into()), ("segment.bytes", (16 << 20).to_string())]);
        } else {
            settings.extend([(CLEANUP, "delete".into()), ("retention.ms", self.retention.as_millis().to_string())]);
        }
        settings
    }

    fn create(&self, clients: &Clients, admin: &AdminClient<Quiet>, channels: &[(Channel, i32)]) -> Result<()> {
        let replicas = self.replicas.map_or_else(|| clients.broker_count().map(|brokers| brokers.min(3)), Ok)?;
        let described: Vec<_> = channels
            .iter()
            .map(|&(channel, partitions)| (clients.topic(channel), partitions, self.settings(channel, replicas)))
            .collect();
        let topics: Vec<_> = described
            .iter()
            .map(|(name, partitions, settings)| {
                let topic = NewTopic::new(name, *partitions, TopicReplication::Fixed(replicas));
                settings.iter().fold(topic, |topic, (key, value)| topic.set(key, value))
            })
            .collect();
        for created in wait_for(admin.create_topics(&topics, &options()))?? {
            match created {
                Ok(name) => tracing::debug!("created topic {name}"),
                Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((name, code)) => return Err(anyhow!("cannot create topic {name}: {code}")),
            }
        }
        // Brokers learn of a new topic a moment after the controller has made it.
        let began = Instant::now();
        for (name, ..) in &described {
            while clients.partition_count(name)? == 0 {
                ensure!(began.elapsed() < REQUEST_TIMEOUT, "topic {name} was created but has not appeared");
                std::thread::sleep(Duration::from_millis(20));
            }
        }
        Ok(())
    }
}

pub fn admin(clients: &Clients) -> Result<Detached<AdminClient<Quiet>>> {
    Ok(Detached::new(clients.admin().create_with_context(Quiet).map_err(unusable)?))
}

pub fn check(admin: &AdminClient<Quiet>, channel: Channel, name: &str) -> Result<()> {
    let described = wait_for(admin.describe_configs(&[ResourceSpecifier::Topic(name)], &options()))??;
    let config = described.into_iter().next().transpose()?;
    let require = |key: &str, wanted: &str, because: &str| match config
        .as_ref()
        .and_then(|config| config.get(key)?.value.as_deref())
    {
        Some(value) if value == wanted => Ok(()),
        Some(value) => {
            Err(Fatal(format!("topic {name} has {key}={value}: set it to {wanted}, since {because}")).into())
        }
        None => Err(anyhow!("cannot read the settings of topic {name}: that needs the DescribeConfigs permission")),
    };
    if channel.is_compacted() {
        require(CLEANUP, "compact", "it holds the only copy of its contents")?;
    } else {
        require(CLEANUP, "delete", "compaction would keep only one record of each job")?;
    }
    if matches!(channel, Channel::Inbox(_) | Channel::Public(Topic::Status | Topic::Commands)) {
        require(TIMESTAMPS, "LogAppendTime", "otherwise one sender's wrong clock makes other jobs look late")?;
    }
    Ok(())
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(2 * REQUEST_TIMEOUT)).operation_timeout(Some(REQUEST_TIMEOUT))
}

fn wait_for<T>(future: impl Future<Output = T>) -> Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().build()?.block_on(future))
}
