//! How commands talk to a running service.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::Method;
use reqwest::blocking::{RequestBuilder, Response};
use serde::de::DeserializeOwned;

/// Blocking. Sends `ASPIRE_TOKEN` if it is set, and the user's login name for the record of who gave a command.
pub struct Client {
    base: String,
    http: reqwest::blocking::Client,
}

impl Client {
    pub const USER_HEADER: &str = "x-aspire-user";

    pub fn new(base_url: &str) -> Result<Client> {
        let builder = reqwest::blocking::Client::builder().timeout(Duration::from_secs(120));
        // A proxy from the environment would be handed the token.
        let http = builder.no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Client { base: base_url.trim_end_matches('/').to_owned(), http })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut request = self.http.request(method, format!("{}{path}", self.base));
        if let Some(token) = std::env::var("ASPIRE_TOKEN").ok().filter(|token| !token.trim().is_empty()) {
            request = request.bearer_auth(token.trim());
        }
        match std::env::var("USER") {
            Ok(user) if user.is_ascii() => request.header(Self::USER_HEADER, user),
            _ => request,
        }
    }

    /// Any reply at all.
    pub fn send(&self, request: RequestBuilder) -> Result<Response> {
        let trust = if self.base.starts_with("https:") { " Is its authority in SSL_CERT_FILE?" } else { "" };
        request
            .send()
            .map_err(reqwest::Error::without_url)
            .with_context(|| format!("cannot reach {}: is it running?{trust}", self.base))
    }

    /// The JSON of a success. A refusal becomes an error with the service's own message.
    pub fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let reply = self.send(request)?;
        let status = reply.status();
        if status.is_success() {
            return Ok(reply.json()?);
        }
        let body: serde_json::Value = reply.json().unwrap_or_default();
        Err(body["error"]
            .as_str()
            .map_or_else(|| anyhow!("{} answered {status}", self.base), |error| anyhow!("{error}")))
    }
}
