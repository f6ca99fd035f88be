//! A request body that must arrive in time, however steadily it trickles.

use std::io::{Error, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::BoxError;
use http_body::{Body, Frame, SizeHint};
use tokio::time::Sleep;

pub struct Deadline<B> {
    body: B,
    allowed: Duration,
    /// Made at the first wait.
    timer: Option<Pin<Box<Sleep>>>,
}

impl<B> Deadline<B> {
    pub fn new(body: B, allowed: Duration) -> Self {
        Deadline { body, allowed, timer: None }
    }
}

impl<B: Body<Error: Into<BoxError>> + Unpin> Body for Deadline<B> {
    type Data = B::Data;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, task: &mut Context) -> Poll<Option<Result<Frame<B::Data>, BoxError>>> {
        let Deadline { body, allowed, timer } = self.get_mut();
        if let ready @ Poll::Ready(_) = Pin::new(body).poll_frame(task) {
            return ready.map_err(Into::into);
        }
        let timer = timer.get_or_insert_with(|| Box::pin(tokio::time::sleep(*allowed)));
        let late = || Error::new(ErrorKind::TimedOut, format!("it took more than {} s to arrive", allowed.as_secs()));
        timer.as_mut().poll(task).map(|()| Some(Err(late().into())))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
