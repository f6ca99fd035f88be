//! Copies runs, outliers and SLA events to Elasticsearch or OpenSearch.
//!
//! A position is saved only once the cluster has all that precedes it, and a document's id comes from its record. So a
//! crash or an outage repeats some writes, and neither loses nor doubles a document.

mod bookmark;
mod cluster;
mod config;
mod document;
mod exporter;
mod metrics;

use anyhow::Result;
use service::{Context, Running};

pub use config::Config;

pub fn start(config: &Config, context: Context) -> Result<Running> {
    let claim = bus::claim(&context.data_dir, "export")?;
    let bookmark = bookmark::Bookmark::open(&context.data_dir, &config.index_prefix)?;
    let (metrics, pulse) = (metrics::Metrics::new(&context.metrics)?, context.health.pulse("export"));
    let config = config.clone();
    let task = service::blocking_task(move || {
        let _held_until_the_end = claim;
        exporter::Exporter::new(cluster::Cluster::new(config)?, bookmark, metrics, pulse, context).run()
    });
    Ok(Running { routes: axum::Router::new(), task })
}

/// Asks the cluster for its version, which changes nothing. It blocks, and its words hold no secret.
pub fn probe(config: &Config) -> Result<String> {
    cluster::Cluster::new(config.clone())?.version()
}
