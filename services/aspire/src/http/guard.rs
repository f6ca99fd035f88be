//! What every request passes through. It wraps the whole router, so a route added later cannot be left out.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use axum::http::header::{CONTENT_SECURITY_POLICY, REFERRER_POLICY, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderName, HeaderValue, Request, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{BoxError, Router};
use service::Access;
use tower::Service;

use super::access::Policy;
use super::deadline::Deadline;

const FOR_BROWSERS: [(HeaderName, &str); 4] = [
    (CONTENT_SECURITY_POLICY, "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, our own forms would post with `Origin: null`.
    (REFERRER_POLICY, "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub struct Guard {
    pub policy: Policy,
    pub routes: Router,
    pub body_timeout: Duration,
}

impl Guard {
    pub async fn answer<B>(self: Arc<Self>, request: Request<B>) -> Result<Response, Infallible>
    where
        B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static,
    {
        let (mut head, body) = request.into_parts();
        let caller = match self.policy.check(&head) {
            Ok(caller) => caller,
            Err(refusal) => return Ok(for_browsers(refusal.into_response())),
        };
        let publishes =
            caller.as_ref().is_some_and(|caller| caller.access == Access::Publish) && !head.method.is_safe();
        if let Some(caller) = caller {
            head.extensions.insert(caller);
        }
        let request = Request::from_parts(head, Deadline::new(body, self.body_timeout));
        let response = self.routes.clone().call(request).await?;
        // The busiest reply by far, and one that no page can ask for.
        Ok(if publishes { response } else { for_browsers(response) })
    }
}

fn for_browsers(mut response: Response) -> Response {
    if response.status() == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"aspire\""));
    }
    response.headers_mut().extend(FOR_BROWSERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
