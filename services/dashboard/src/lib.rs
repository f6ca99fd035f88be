//! A projection of the output topics, served as pages and JSON.

mod clock;
mod follower;
mod freshness;
mod graph;
mod links;
mod pages;
mod projection;
mod report;
mod standing;
mod store;
mod ui;
mod web;

use std::num::NonZeroU16;

use anyhow::Result;
use engine::stats::JobConfig;
use jiff::SignedDuration;
use serde::Deserialize;
use service::{Context, Running};

pub use freshness::Freshness;
pub use projection::Projection;
pub use report::Report;
pub use web::Site;

/// The `[dashboard]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How long a record is kept after it arrives.
    pub retention_days: NonZeroU16,
    #[serde(skip)]
    jobs: Vec<JobConfig>,
}

impl Config {
    /// Adds the `[[job]]` blocks, whose `group_by` says which later runs clear a trouble.
    pub fn with_jobs(&self, jobs: &[JobConfig]) -> Config {
        Config { jobs: jobs.to_vec(), ..self.clone() }
    }
}

impl Default for Config {
    fn default() -> Self {
        // A year, and enough more to compare a month with the same one of the year before.
        Config { retention_days: const { NonZeroU16::new(400).unwrap() }, jobs: Vec::new() }
    }
}

pub fn start(config: Config, context: Context) -> Result<Running> {
    let claim = bus::claim(&context.data_dir, "dashboard")?;
    let file = context.data_dir.join("dashboard.sqlite");
    let projection = Projection::open(&file, &config.jobs, context.time_zone.clone())?;
    let site = Site::new(file, context.time_zone.clone());
    let routes = site.routes().merge(web::actions::routes(site.clone(), context.bus.clone()));
    let retention = SignedDuration::from_hours(24 * i64::from(config.retention_days.get()));
    let follower = follower::Follower::new(projection, retention, site, context)?;
    let task = service::blocking_task(move || {
        let _held_until_the_end = claim;
        follower.run()
    });
    Ok(Running { routes, task })
}
