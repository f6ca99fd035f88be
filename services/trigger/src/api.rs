//! How the rules stand, and operators' commands to them.

use std::sync::Arc;

use anyhow::Context;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use bus::{Bus, Handle};
use engine::refresh::{Refresher, RuleView, Rules};
use events::{Action, Command, Day, Id, Text, Time};
use serde::{Deserialize, Serialize};
use service::{ApiError, Caller};

const LONGEST_REASON: usize = 1024;
/// How a replica refuses what only the active one can answer.
pub const STANDING_BY: &str = "this replica of trigger is standing by: ask the active one";

#[derive(Clone)]
pub struct Api {
    pub rules: Arc<Rules>,
    pub handle: Handle<Refresher>,
    pub bus: Bus,
}

/// The body of a command, which may also be empty.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuleCommand {
    pub business_date: Option<Day>,
    pub reason: Option<Text>,
}

pub fn routes(api: Api) -> Router {
    Router::new()
        .route("/v1/refreshes", get(list))
        .route("/v1/refreshes/{rule}", get(show))
        .route("/v1/refreshes/{rule}/{action}", post(command))
        .with_state(api)
}

impl Api {
    async fn ask<T: Send + 'static>(&self, ask: impl FnOnce(&Refresher) -> T + Send + 'static) -> Result<T, ApiError> {
        let handle = self.handle.clone();
        let answer = tokio::task::spawn_blocking(move || handle.inspect(|machines| machines.first().map(ask)));
        match answer.await.context("the question was interrupted")? {
            Some(Some(answer)) => Ok(answer),
            Some(None) => Err(ApiError::unavailable(STANDING_BY)),
            None => Err(ApiError::unavailable("trigger is restoring its state, or cannot reach the bus")),
        }
    }

    fn unknown(&self, rule: &str) -> ApiError {
        let alike = self.rules.iter().find(|known| known.name.eq_ignore_ascii_case(rule));
        let hint = alike.map(|known| format!("; there is {}", known.name)).unwrap_or_default();
        ApiError::not_found(format!("no refresh rule is named {rule:?}{hint}"))
    }
}

async fn list(State(api): State<Api>) -> Result<Json<Vec<RuleView>>, ApiError> {
    let (rules, now) = (api.rules.clone(), Time::now());
    api.ask(move |machine| Json(rules.iter().filter_map(|rule| machine.view(&rule.name, now)).collect())).await
}

async fn show(State(api): State<Api>, Path(rule): Path<Text>) -> Result<Json<RuleView>, ApiError> {
    let name = rule.clone();
    api.ask(move |machine| machine.view(&name, Time::now())).await?.map(Json).ok_or_else(|| api.unknown(&rule))
}

async fn command(
    State(api): State<Api>,
    Path((rule, verb)): Path<(Text, Text)>,
    caller: Caller,
    body: Bytes,
) -> Result<(StatusCode, Json<Command>), ApiError> {
    let action = verb.parse().ok().filter(|action: &Action| action.concerns_rule()).ok_or_else(|| {
        ApiError::not_found(format!("{verb:?} is not a command; there are fire, retry, release, pause and resume"))
    })?;
    api.rules.get(&rule).ok_or_else(|| api.unknown(&rule))?;
    let RuleCommand { business_date: given, reason } = match &*body {
        b"" => RuleCommand::default(),
        body => serde_json::from_slice(body).map_err(|error| ApiError::bad_request(error.to_string()))?,
    };
    if reason.as_ref().is_some_and(|reason| reason.len() > LONGEST_REASON) {
        return Err(ApiError::bad_request(format!("reason: is longer than {LONGEST_REASON} bytes")));
    }
    // A pause needs no state, so that any replica takes it at any time.
    let business_date = if matches!(action, Action::Pause | Action::Resume) {
        given.map_or(Ok(None), |_| Err(ApiError::bad_request(format!("business_date: does not apply to {verb}"))))?
    } else {
        let name = rule.clone();
        let date = api.ask(move |machine| machine.date_for(&name, action, given)).await?;
        date.map_err(|cause| ApiError::new(StatusCode::CONFLICT, format!("cannot {verb} {rule}: {cause}")))?
    };
    let command = Command {
        event_id: Id::of(fastrand::u128(..).to_le_bytes()).and_number(Time::now().0).text(),
        time: Time::now(),
        action,
        subject: rule,
        by: caller.name,
        reason,
        business_date,
        ..Command::default()
    };
    let record = command.clone().into();
    tokio::task::spawn_blocking(move || api.bus.publish(&[record])).await.context("the command was interrupted")??;
    tracing::info!(rule = ?command.subject, by = ?command.by, "given the command {action}");
    Ok((StatusCode::ACCEPTED, Json(command)))
}
