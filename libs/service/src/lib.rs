//! What the binary hands to each service.

mod api;
mod client;
pub mod commands;
mod health;

use std::path::PathBuf;
use std::pin::Pin;

use anyhow::Result;
use bus::{Bus, Handle, Host, Role};
use jiff::tz::TimeZone;
use tokio_util::sync::CancellationToken;

pub use api::{Access, ApiError, Caller, JobScope};
pub use client::Client;
pub use health::{Health, Pulse};

/// Cheap to clone. Each service has its own `metrics` and `health`, also under `aspire all`.
#[derive(Clone)]
pub struct Context {
    pub bus: Bus,
    pub data_dir: PathBuf,
    pub time_zone: TimeZone,
    /// Served at `/metrics`. It is gathered on a thread that may block.
    pub metrics: prometheus::Registry,
    pub health: Health,
    /// Cancelled once the service's listener has closed.
    pub stop: CancellationToken,
}

/// Ends soon after [`Context::stop`]. Ending before that stops the process.
pub type Task = Pin<Box<dyn Future<Output = Result<()>> + Send>>;

/// A service that has started. The binary serves its routes.
pub struct Running {
    pub routes: axum::Router,
    pub task: Task,
}

impl Context {
    /// Drives the host's machines, with the service's health and stop tied to them.
    pub fn drive<H: Host>(&self, role: Role, host: H) -> Result<(Handle<H::Machine>, Task)> {
        let name = role.name;
        let handle = self.bus.drive(role, host, &self.metrics)?;
        let (watched, stopped, joined, stop) = (handle.clone(), handle.clone(), handle.clone(), self.stop.clone());
        self.health.watch(name, move || watched.liveness());
        tokio::spawn(async move {
            stop.cancelled().await;
            stopped.stop();
        });
        Ok((handle, blocking_task(move || joined.join())))
    }
}

/// Starts blocking work on a thread of its own.
pub fn blocking_task(work: impl FnOnce() -> Result<()> + Send + 'static) -> Task {
    let thread = tokio::task::spawn_blocking(work);
    Box::pin(async move { thread.await? })
}
