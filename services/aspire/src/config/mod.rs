//! The configuration: one TOML file, with overrides from the environment.

mod load;
mod security;

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use bus::{Bus, KafkaConfig};
use jiff::tz::TimeZone;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

pub use self::security::{JobPattern, Security, Tls, Token};
use crate::serve::Service;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub data_dir: PathBuf,
    #[serde(deserialize_with = "named_zone")]
    pub time_zone: TimeZone,
    pub topic_retention_days: NonZeroU32,
    pub kafka: Option<KafkaConfig>,
    pub sidecar: sidecar::Config,
    pub stats: stats::Config,
    pub trigger: trigger::Config,
    pub dashboard: dashboard::Config,
    pub export: Option<export::Config>,
    pub security: Security,
    pub job: Vec<engine::stats::JobConfig>,
    pub refresh: Vec<trigger::RefreshConfig>,
    /// Each service's `listen`, which is taken out of its section first, since only the binary uses it.
    #[serde(skip)]
    listen: [Option<SocketAddr>; Service::COUNT],
}

impl Default for Config {
    fn default() -> Self {
        Config {
            data_dir: "aspire-data".into(),
            time_zone: TimeZone::UTC,
            topic_retention_days: const { NonZeroU32::new(90).unwrap() },
            kafka: None,
            sidecar: Default::default(),
            stats: Default::default(),
            trigger: Default::default(),
            dashboard: Default::default(),
            export: None,
            security: Default::default(),
            job: Vec::new(),
            refresh: Vec::new(),
            listen: Default::default(),
        }
    }
}

impl Config {
    /// What `aspire all` runs.
    pub fn services(&self) -> Vec<Service> {
        Service::ALL.iter().copied().chain(self.export.as_ref().map(|_| Service::Export)).collect()
    }

    pub fn listen(&self, service: Service) -> SocketAddr {
        self.listen[service as usize].unwrap_or(([127, 0, 0, 1], service.default_port()).into())
    }

    /// Where a command on this machine finds a service.
    pub fn url(&self, service: Service) -> String {
        self.url_of(self.listen(service))
    }

    pub fn url_of(&self, mut address: SocketAddr) -> String {
        if address.ip().is_unspecified() {
            address.set_ip([127, 0, 0, 1].into());
        }
        match &self.security.tls {
            Some(Tls { server_name: Some(name), .. }) => format!("https://{name}:{}", address.port()),
            Some(_) => format!("https://{address}"),
            None => format!("http://{address}"),
        }
    }

    pub fn bus_settings(&self) -> bus::Settings {
        let retention = Duration::from_hours(24 * u64::from(self.topic_retention_days.get()));
        bus::Settings { data_dir: self.data_dir.clone(), retention, kafka: self.kafka.clone() }
    }

    pub fn bus(&self) -> Result<Bus> {
        Bus::open(&self.bus_settings())
    }

    /// The bus for a command that only reads: it must not mistake a wrong `data_dir` for an empty log.
    pub fn existing_bus(&self) -> Result<Bus> {
        if self.kafka.is_none() && !self.data_dir.join(bus::LOCAL_LOG_FILE).exists() {
            anyhow::bail!(
                "there is no log in {}: give the services' --config, or run this where they run",
                self.data_dir.display()
            );
        }
        self.bus()
    }
}

fn named_zone<'de, D: Deserializer<'de>>(from: D) -> Result<TimeZone, D::Error> {
    let name = String::deserialize(from)?;
    TimeZone::get(&name)
        .map_err(|_| D::Error::custom(format!("{name:?} is not a time zone; give a name such as Europe/London")))
}
