//! Takes events over HTTP and from log files, and forwards them from a durable spool.

mod admit;
mod events_route;
mod follow;
mod forwarder;
mod intake;
mod lineage;
mod metrics;
mod outbox;
mod spooler;

use anyhow::Result;
use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{get, post};
use events::Text;
use serde::Deserialize;
use service::{Context, Running};
use tower_http::decompression::RequestDecompressionLayer;

use crate::intake::Intake;

/// After decompression.
const LARGEST_BODY: usize = 16 << 20;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// For events that name none.
    pub owner: Option<Text>,
    /// Events of another are refused.
    pub environment: Option<Text>,
    pub spool_max_mb: usize,
    pub follow: Vec<follow::Config>,
    pub outbox: outbox::Config,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            owner: None,
            environment: None,
            spool_max_mb: 1024,
            follow: Vec::new(),
            outbox: outbox::Config::default(),
        }
    }
}

pub fn start(config: Config, context: Context) -> Result<Running> {
    let claim = bus::claim(&context.data_dir, "sidecar")?;
    let (intake, spooling) = Intake::start(&config, &context)?;
    let following = follow::start(config.follow, intake.clone(), &context)?;
    let sweeping = outbox::start(config.outbox, intake.clone(), &context)?;
    let routes = Router::new()
        .route("/v1/events", post(events_route::post_events))
        .merge(lineage::routes())
        .route("/openapi.json", get(([(CONTENT_TYPE, "application/json")], include_str!("../openapi.json"))))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(RequestDecompressionLayer::new())
        .with_state(intake);
    let task = Box::pin(async move {
        let _claim = claim;
        tokio::try_join!(spooling, following, sweeping).map(drop)
    });
    Ok(Running { routes, task })
}
