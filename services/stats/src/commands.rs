//! `POST /v1/commands`.

use axum::body::Bytes;
use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use bus::{Bus, Handle};
use engine::stats::Stats;
use events::Command;
use serde::{Deserialize, Serialize};
use service::commands::JobCommand;
use service::{ApiError, Caller};

/// The reply to a command that is now on the bus.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    /// As published, less its `history`.
    pub command: Command,
    /// How many past values it carries.
    pub values: usize,
    pub warnings: Vec<String>,
}

pub fn routes(bus: Bus, handle: Handle<Stats>) -> Router {
    Router::new().route("/v1/commands", post(give)).with_state((bus, handle))
}

async fn give(
    State((bus, handle)): State<(Bus, Handle<Stats>)>,
    caller: Caller,
    body: Bytes,
) -> Result<Json<Receipt>, ApiError> {
    let request: JobCommand =
        serde_json::from_slice(&body).map_err(|error| ApiError::bad_request(error.to_string()))?;
    // No refusal: the job's first event may be on its way, and another replica's jobs cannot be seen from here.
    let name = request.name.clone();
    let look = move || handle.inspect(move |machines| machines.iter().any(|machine| machine.lacks(&name)));
    let is_unknown = matches!(tokio::task::spawn_blocking(look).await, Ok(Some(true)));
    let mut command = request.give(&bus, &caller).await?;
    let warning = is_unknown.then(|| format!("no job named {:?} has been seen: check its spelling", command.subject));
    let values = std::mem::take(&mut command.history).len();
    Ok(Json(Receipt { command, values, warnings: warning.into_iter().collect() }))
}
