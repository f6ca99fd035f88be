//! The stats service: drives the stats machine, exports how jobs stand, and takes operators' commands.

mod collector;
mod commands;
mod metrics;

use std::sync::Arc;

use anyhow::Result;
use bus::{Host, Role, Shard};
use engine::stats::{JobConfig, Stats};
use events::Topic;
use serde::Deserialize;
use service::{Context, Running};

use crate::collector::JobCollector;
pub use crate::commands::Receipt;

/// The `[stats]` table, less `listen`.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How many jobs get metric series of their own, on each replica.
    pub max_job_metrics: usize,
}

impl Default for Config {
    fn default() -> Self {
        Config { max_job_metrics: 2000 }
    }
}

struct Machines(Arc<engine::stats::Config>);

impl Host for Machines {
    type Machine = Stats;

    fn machine(&mut self, shard: Shard) -> Stats {
        Stats::new(self.0.clone(), move |name| shard.owns(name))
    }
}

pub fn start(config: &Config, jobs: &[JobConfig], context: Context) -> Result<Running> {
    let role = Role { name: "stats", inputs: vec![Topic::Status, Topic::Commands], sharded: true };
    let machines = Machines(Arc::new(engine::stats::Config::new(jobs, context.time_zone.clone())));
    let (handle, task) = context.drive(role, machines)?;
    context.metrics.register(Box::new(JobCollector::new(handle.clone(), config.max_job_metrics)?))?;
    Ok(Running { routes: commands::routes(context.bus, handle), task })
}
