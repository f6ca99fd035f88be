//! The one way in: every route, followed file and outbox hands its events to [`Intake`].

use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Result;
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bus::{Batch, Spool, TooLarge};
use events::{Record, Status, Time};
use formats::{Options, Problems};
use service::{ApiError, Context, Task, blocking_task};
use tokio::sync::{oneshot, watch};

use crate::Config;
use crate::forwarder::{Forwarder, Progress};
use crate::metrics::Metrics;
use crate::spooler::{Request, Spooler};

/// Keeps the reply within a second.
const WAIT_FOR_BUS: Duration = Duration::from_millis(700);

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Invalid(Problems),
    #[error(transparent)]
    TooLarge(#[from] TooLarge),
    #[error("the request holds too many events: send several")]
    TooMany,
    #[error("{0}")]
    Forbidden(String),
    #[error("the spool is full, because the bus has not been taking events")]
    SpoolFull,
    #[error("cannot write to the spool: {0}")]
    Disk(String),
}

impl Refusal {
    fn reason(&self) -> &'static str {
        match self {
            Refusal::Invalid(problems) if !problems.too_large => "invalid",
            Refusal::Invalid(_) | Refusal::TooLarge(_) | Refusal::TooMany => "too_large",
            Refusal::Forbidden(_) => "forbidden",
            Refusal::SpoolFull => "spool_full",
            Refusal::Disk(_) => "disk",
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let error = self.to_string();
        match self {
            Refusal::Invalid(problems) => {
                let status = if problems.too_large { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST };
                (status, Json(serde_json::json!({ "error": error, "problems": problems.listed }))).into_response()
            }
            Refusal::Forbidden(_) => ApiError::new(StatusCode::FORBIDDEN, error).into_response(),
            Refusal::TooLarge(_) | Refusal::TooMany => {
                ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, error).into_response()
            }
            Refusal::SpoolFull | Refusal::Disk(_) => ApiError::unavailable(error).into_response(),
        }
    }
}

/// How far an acknowledged batch has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stored {
    OnBus,
    InSpool,
}

impl Stored {
    pub fn status(self) -> StatusCode {
        match self {
            Stored::OnBus => StatusCode::OK,
            Stored::InSpool => StatusCode::ACCEPTED,
        }
    }
}

/// Input in which every event is good, ready for the spool.
#[derive(Default)]
pub struct Admitted {
    pub batch: Batch,
    pub historical: usize,
    pub warnings: Vec<String>,
}

impl Admitted {
    pub fn push(&mut self, event: Status) -> Result<(), TooLarge> {
        self.historical += usize::from(event.historical);
        self.batch.push(&Record::Status(event))
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct Intake(Arc<Shared>);

struct Shared {
    options: Options,
    requests: mpsc::Sender<Request>,
    progress: watch::Receiver<Progress>,
    metrics: Metrics,
}

impl Intake {
    pub fn start(config: &Config, context: &Context) -> Result<(Intake, Task)> {
        let metrics = Metrics::register(&context.metrics)?;
        let spool = Spool::open(&context.data_dir)?;
        metrics.spool_bytes.set(spool.size()? as i64);
        metrics.spool_limit_bytes.set(config.spool_max_mb.saturating_mul(1 << 20).try_into().unwrap_or(i64::MAX));
        let (requests, queue) = mpsc::channel();
        let (spooled, wake_ups) = mpsc::sync_channel(1);
        let (report, progress) = watch::channel(Progress::default());
        let forwarder = Forwarder::new(context, spool.share()?, metrics.clone(), wake_ups, report);
        let spooler = Spooler { spool, queue, spooled, progress: progress.clone(), metrics: metrics.clone() };
        let (stop, pulse) = (context.stop.clone(), context.health.pulse("spool"));
        let tasks =
            (blocking_task(move || spooler.run(|| stop.is_cancelled(), &pulse)), blocking_task(|| forwarder.run()));
        let options = Options {
            time_zone: context.time_zone.clone(),
            owner: config.owner.clone(),
            environment: config.environment.clone(),
            ..Options::default()
        };
        let task = Box::pin(async { tokio::try_join!(tasks.0, tasks.1).map(drop) });
        Ok((Intake(Arc::new(Shared { options, requests, progress, metrics })), task))
    }

    /// How to read input that arrives now.
    pub fn options(&self) -> Options {
        self.0.options.at(Time::now())
    }

    pub fn refuse(&self, refusal: Refusal) -> Refusal {
        self.0.metrics.refused.with_label_values(&[refusal.reason()]).inc();
        refusal
    }

    /// Returns once the batch is synced to disk, with its place in the spool.
    pub async fn spool(&self, batch: Batch) -> Result<i64, Refusal> {
        if batch.is_empty() {
            return Ok(0);
        }
        let Shared { requests, metrics, .. } = &*self.0;
        if metrics.spool_bytes.get() >= metrics.spool_limit_bytes.get() {
            return Err(self.refuse(Refusal::SpoolFull));
        }
        let (reply, replied) = oneshot::channel();
        // If the spooler has stopped, the dropped request says so through `replied`.
        let _ = requests.send(Request { batch, reply });
        let written = replied.await.unwrap_or_else(|_| Err("the sidecar is stopping".into()));
        written.map_err(|cause| self.refuse(Refusal::Disk(cause)))
    }

    /// For a thread started by [`blocking_task`].
    pub fn spool_blocking(&self, batch: Batch) -> Result<(), Refusal> {
        tokio::runtime::Handle::current().block_on(self.spool(batch)).map(drop)
    }

    /// Spools the batch, and then waits a moment for the bus to take it, unless the bus is known to be away.
    pub async fn store(&self, batch: Batch) -> Result<Stored, Refusal> {
        let id = self.spool(batch).await?;
        let mut progress = self.0.progress.clone();
        let settled = progress.wait_for(|progress| progress.forwarded >= id || progress.is_stuck(WAIT_FOR_BUS));
        let on_bus =
            matches!(tokio::time::timeout(WAIT_FOR_BUS, settled).await, Ok(Ok(progress)) if progress.forwarded >= id);
        Ok(if on_bus { Stored::OnBus } else { Stored::InSpool })
    }
}
