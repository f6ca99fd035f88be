//! Questions about a log that change nothing in it.

use anyhow::Result;
use events::Topic;

use crate::log::Channel;
use crate::registry::Registry;
use crate::{Bus, KafkaConfig};

/// The topics that the services use, by name without the prefix.
pub struct Topics {
    pub present: usize,
    pub missing: Vec<String>,
    /// Settings that break a guarantee, each with its remedy.
    pub faults: Vec<String>,
}

impl Bus {
    /// An error means that the log does not answer.
    pub fn examine_topics(&self, roles: &[&'static str]) -> Result<Topics> {
        let public = Topic::ALL.iter().copied().map(Channel::Public).chain([Channel::Schemas]);
        let private = roles.iter().flat_map(|role| [Channel::State(role), Channel::Inbox(role)]);
        let mut topics = Topics { present: 0, missing: Vec::new(), faults: Vec::new() };
        for channel in public.chain(private) {
            if self.log.lanes(&[channel])?.is_empty() {
                topics.missing.push(channel.name());
            } else {
                topics.present += 1;
                topics.faults.extend(self.log.check(channel).err().map(|error| format!("{error:#}")));
            }
        }
        Ok(topics)
    }
}

/// The topics for which the registry would refuse our schemas. `None` when no registry is configured.
pub fn incompatible_schemas(config: &KafkaConfig) -> Result<Option<Vec<Topic>>> {
    let Some(registry) = Registry::configured(config)? else { return Ok(None) };
    // A 404 below means "no such subject" only from a server that speaks the registry's API.
    registry.schema_text(i32::MAX as u32)?;
    let mut refused = Vec::new();
    for &topic in Topic::ALL {
        if !registry.would_accept(topic)? {
            refused.push(topic);
        }
    }
    Ok(Some(refused))
}
