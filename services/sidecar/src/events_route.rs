//! `POST /v1/events`, and the bounds on the memory that request bodies take.

use std::error::Error;
use std::future::poll_fn;
use std::io::ErrorKind;
use std::pin::Pin;

use axum::Json;
use axum::body::{Bytes, HttpBody};
use axum::extract::{FromRequest, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use service::{ApiError, Caller};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::LARGEST_BODY;
use crate::intake::{Intake, Refusal};

/// Reading more than this would hold up the other requests of its thread.
const READ_IN_PLACE: usize = 256 << 10;
/// A body up to this size needs no room, so that large uploads cannot keep a job's own event out.
const ALWAYS_TAKEN: usize = 16 << 10;

/// Bytes of bodies, counted as they arrive: a sender cannot hold room by only announcing a length.
static ROOM: Semaphore = Semaphore::const_new(4 * LARGEST_BODY);
/// Turns for large bodies, whose events can take several times their size.
static TURNS: Semaphore = Semaphore::const_new(2);

/// A request's body, refused in JSON if it is too large, too slow or broken. It holds its room until it is dropped.
pub struct Body(pub Bytes);

#[derive(Default)]
struct Gathered {
    bytes: Vec<u8>,
    room: Option<SemaphorePermit<'static>>,
    _turn: Option<SemaphorePermit<'static>>,
}

impl AsRef<[u8]> for Gathered {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Gathered {
    fn add(&mut self, chunk: &[u8]) -> Result<(), ApiError> {
        let length = self.bytes.len() + chunk.len();
        check_length(length as u64)?;
        if length > ALWAYS_TAKEN {
            let more = ROOM.try_acquire_many(chunk.len() as u32);
            let more = more.map_err(|_| ApiError::unavailable("too many large requests are under way"))?;
            match &mut self.room {
                Some(room) => room.merge(more),
                None => self.room = Some(more),
            }
        }
        self.bytes.extend_from_slice(chunk);
        Ok(())
    }
}

fn check_length(length: u64) -> Result<(), ApiError> {
    if length <= LARGEST_BODY as u64 {
        return Ok(());
    }
    let message = format!("a request can hold {} MiB: send several", LARGEST_BODY >> 20);
    Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message))
}

fn unreadable(error: axum::Error) -> ApiError {
    let mut causes = std::iter::successors(Some(&error as &(dyn Error + 'static)), |&error| error.source());
    let is_slow = causes.any(|cause| cause.downcast_ref().map(std::io::Error::kind) == Some(ErrorKind::TimedOut));
    let status = if is_slow { StatusCode::REQUEST_TIMEOUT } else { StatusCode::BAD_REQUEST };
    ApiError::new(status, format!("cannot read the body: {error}"))
}

async fn gather(mut body: axum::body::Body) -> Result<Bytes, ApiError> {
    check_length(body.size_hint().lower())?;
    let (mut gathered, length) = (Gathered::default(), body.size_hint().exact());
    while let Some(frame) = poll_fn(|task| Pin::new(&mut body).poll_frame(task)).await {
        let Ok(chunk) = frame.map_err(unreadable)?.into_data() else { continue };
        if chunk.len() <= ALWAYS_TAKEN && length == Some(chunk.len() as u64) {
            return Ok(chunk);
        }
        gathered.add(&chunk)?;
    }
    if gathered.bytes.len() > READ_IN_PLACE {
        gathered._turn = TURNS.acquire().await.ok();
    }
    Ok(Bytes::from_owner(gathered))
}

impl<S: Send + Sync> FromRequest<S> for Body {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        let bytes = gather(request.into_body()).await?;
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
    let reply = Reply { accepted: admitted.batch.len(), historical: admitted.historical, warnings: admitted.warnings };
    // The body lives until here, so that its room stands for the batch too.
    Ok((intake.store(admitted.batch).await?.status(), Json(reply)).into_response())
}
