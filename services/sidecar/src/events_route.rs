//! `POST /v1/events`.

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use service::{ApiError, Caller};

use crate::LARGEST_BODY;
use crate::intake::{Intake, Refusal};

/// Reading more than this would hold up the other requests of its thread.
const READ_IN_PLACE: usize = 256 << 10;

/// A request's body, refused in JSON if it is too large or broken.
pub struct Body(pub Bytes);

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        let refuse = |rejection: BytesRejection| match rejection.status() {
            status @ StatusCode::PAYLOAD_TOO_LARGE => {
                ApiError::new(status, format!("a request can hold {} MiB: send several", LARGEST_BODY >> 20))
            }
            status => ApiError::new(status, rejection.body_text()),
        };
        let bytes = Bytes::from_request(request, state).await.map_err(refuse)?;
        // The readers would unpack it with no limit on its size.
        if bytes.starts_with(&[0x1f, 0x8b]) {
            return Err(ApiError::bad_request(
                "the body is gzip data: compress it once, and send Content-Encoding: gzip",
            ));
        }
        Ok(Body(bytes))
    }
}

#[derive(Serialize)]
struct Reply {
    accepted: usize,
    historical: usize,
    warnings: Vec<String>,
}

pub async fn post_events(State(intake): State<Intake>, caller: Caller, Body(body): Body) -> Result<Response, Refusal> {
    let admit = || intake.admit(&body, &intake.options(), Some(&caller));
    let admitted = if body.len() <= READ_IN_PLACE { admit() } else { tokio::task::block_in_place(admit) }?;
    drop(body);
    let reply = Reply { accepted: admitted.batch.len(), historical: admitted.historical, warnings: admitted.warnings };
    Ok((intake.store(admitted.batch).await?.status(), Json(reply)).into_response())
}
