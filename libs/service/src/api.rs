//! Who made a request, and how one is refused.

use std::sync::Arc;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use events::Text;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Publishes events, and sees nothing: these tokens lie in the environment of every job.
    Publish,
    Read,
    /// Everything, including commands and notes.
    Operate,
}

impl Access {
    pub fn covers(self, needed: Access) -> bool {
        self == needed || self == Access::Operate
    }

    pub fn as_str(self) -> &'static str {
        ["publish", "read", "operate"][self as usize]
    }
}

/// The jobs that a token speaks for.
pub trait JobScope: Send + Sync + std::fmt::Debug {
    /// The error says why not, for the sender to read.
    fn check(&self, job: &str) -> Result<(), String>;
}

/// An extractor. The binary has already checked that the caller may use the route.
#[derive(Clone, Debug)]
pub struct Caller {
    /// For the record of who gave a command.
    pub name: Text,
    /// Set for a squad's token: its events get this owner.
    pub squad: Option<Text>,
    pub access: Access,
    /// Absent for a caller who may speak for any job.
    pub jobs: Option<Arc<dyn JobScope>>,
}

impl Caller {
    pub fn operator(name: impl Into<Text>) -> Caller {
        Caller { name: name.into(), squad: None, access: Access::Operate, jobs: None }
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        parts.extensions.remove().ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, "a token is needed"))
    }
}

/// Answers `{"error": message}`.
#[derive(Debug)]
pub struct ApiError {
    pub status: StatusCode,
    pub message: String,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        ApiError { status, message: message.into() }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        ApiError::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        ApiError::new(StatusCode::NOT_FOUND, message)
    }

    /// Also sends `Retry-After`.
    pub fn unavailable(message: impl Into<String>) -> Self {
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }
}

/// A failure of the bus or the disk, which may pass.
impl From<anyhow::Error> for ApiError {
    fn from(error: anyhow::Error) -> Self {
        tracing::warn!("a request failed: {error:#}");
        ApiError::unavailable(format!("{error:#}"))
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let retry = (self.status == StatusCode::SERVICE_UNAVAILABLE).then_some([("retry-after", "5")]);
        (self.status, retry, Json(serde_json::json!({ "error": self.message }))).into_response()
    }
}
