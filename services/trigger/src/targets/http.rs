//! The HTTP that all targets share. What comes back from here is published, so it never quotes a URL or a header.

use std::error::Error;
use std::time::Duration;

use anyhow::Context;
use engine::refresh::Tried;
use jiff::{SignedDuration, Timestamp};
use reqwest::header::{HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Certificate, Client, RequestBuilder, StatusCode, redirect};
use secret::Secret;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::Config;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
pub const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MOST_BODY_BYTES: usize = 1 << 20;
const MOST_QUOTED_CHARS: usize = 300;

/// Redirects are not followed: they would carry secrets to another host, or turn a POST into a GET that does nothing.
pub fn client(config: &Config) -> anyhow::Result<Client> {
    let mut builder = Client::builder()
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(REQUEST_TIMEOUT)
        .user_agent(concat!("aspire/", env!("CARGO_PKG_VERSION")));
    if let Some(path) = &config.ca_file {
        let read = || anyhow::Ok(Certificate::from_pem_bundle(&std::fs::read(path)?)?);
        let certificates = read().with_context(|| format!("cannot read trigger.ca_file {}", path.display()))?;
        anyhow::ensure!(!certificates.is_empty(), "trigger.ca_file {} holds no PEM certificate", path.display());
        builder = builder.tls_certs_merge(certificates);
    }
    Ok(builder.build()?)
}

/// Why a try did not succeed.
#[derive(Debug)]
pub struct Fault {
    pub cause: String,
    pub is_final: bool,
    pub retry_after: Option<SignedDuration>,
}

impl Fault {
    pub fn passing(cause: impl ToString) -> Fault {
        Fault { cause: cause.to_string(), is_final: false, retry_after: None }
    }

    pub fn lasting(cause: impl ToString) -> Fault {
        Fault { is_final: true, ..Fault::passing(cause) }
    }
}

impl From<Fault> for Tried {
    fn from(Fault { cause, is_final, retry_after }: Fault) -> Tried {
        if is_final { Tried::Failed(cause) } else { Tried::Again { cause, after: retry_after } }
    }
}

/// A file that is being rotated can be missing for a moment.
pub fn reveal(secret: &Secret) -> Result<String, Fault> {
    secret.reveal().map_err(Fault::passing)
}

pub fn header_value(what: &str, text: &str) -> Result<HeaderValue, Fault> {
    let mut value = HeaderValue::from_str(text)
        .map_err(|_| Fault::lasting(format!("{what} holds a line break or another character that HTTP forbids")))?;
    value.set_sensitive(true);
    Ok(value)
}

/// A URL, which is a secret because its path, query or user part can be one.
#[derive(Debug, Deserialize)]
#[serde(try_from = "Secret")]
pub struct Address(Secret);

impl TryFrom<Secret> for Address {
    type Error = String;

    fn try_from(secret: Secret) -> Result<Address, String> {
        let address = Address(secret);
        if matches!(address.0, Secret::Text(_)) {
            address.url().map_err(|fault| fault.cause)?;
        }
        Ok(address)
    }
}

impl Address {
    pub fn url(&self) -> Result<Url, Fault> {
        let text = reveal(&self.0)?;
        match Url::parse(&text) {
            _ if text.contains("{{") => Err(Fault::lasting("`url` is not a template: put {{...}} in `body`")),
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
                Err(Fault::lasting("`url` must begin with http:// or https://"))
            }
            Err(error) => Err(Fault::lasting(format!("`url` is not a URL: {error}"))),
        }
    }

    /// The URL of a call, where this is a server's base. People often give the base with the API's own prefix.
    pub fn join(&self, segments: &[&str]) -> Result<Url, Fault> {
        let mut url = self.url()?;
        let path = url.path().trim_end_matches('/').to_owned();
        let base = ["/api", "/api/v1", "/api/v2"].iter().find_map(|api| path.strip_suffix(api)).unwrap_or(&path);
        url.set_path(base);
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().extend(segments);
        Ok(url)
    }
}

pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Vec<u8>,
}

/// `who` names the other side in errors.
pub async fn send(who: &str, request: RequestBuilder) -> Result<Answer, Fault> {
    let mut response = request.send().await.map_err(|error| {
        let error = error.without_url();
        let root = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
        let root = root.map(ToString::to_string).unwrap_or_default();
        Fault::passing(match () {
            () if error.is_connect() => format!("{who} could not be reached: {root}"),
            () if error.is_timeout() => format!("{who} did not answer in time"),
            () => format!("the call to {who} broke off: {root}"),
        })
    })?;
    // The status is the answer even if the body breaks off. Reading it lets the connection be used again.
    let mut body = Vec::new();
    while body.len() < MOST_BODY_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    Ok(Answer { status: response.status(), headers: std::mem::take(response.headers_mut()), body })
}

impl Answer {
    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// `detail` is the server's own explanation, if it is safe to show.
    pub fn fault(&self, who: &str, detail: Option<String>) -> Fault {
        let detail = detail.or_else(|| self.status.is_redirection().then(|| "redirects are not followed".into()));
        let detail = detail.map(|detail| format!(": {detail}")).unwrap_or_default();
        Fault {
            cause: format!("{who} answered {}{detail}", self.status),
            is_final: !self.status.is_server_error() && !matches!(self.status.as_u16(), 408 | 409 | 425 | 429),
            retry_after: self.header(RETRY_AFTER.as_str()).and_then(retry_after),
        }
    }
}

fn retry_after(text: &str) -> Option<SignedDuration> {
    let date = || Some(Timestamp::now().duration_until(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()));
    text.trim().parse().ok().map(SignedDuration::from_secs).or_else(date)
}

/// A server's words, made short and fit to publish.
pub fn quote<'a>(words: &Value, secrets: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let text = match words {
        Value::Null => return None,
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let secrets = secrets.into_iter().filter(|secret| !secret.is_empty());
    let text = secrets.fold(text, |text, secret| text.replace(secret, "<secret>"));
    Some(text.chars().map(|letter| if letter.is_control() { ' ' } else { letter }).take(MOST_QUOTED_CHARS).collect())
}

/// Waits between looks at work in progress: briefly at first, as much work is short.
pub struct Poller(Duration);

impl Default for Poller {
    fn default() -> Poller {
        Poller(Duration::from_millis(100))
    }
}

impl Poller {
    pub async fn pause(&mut self) {
        tokio::time::sleep(self.0).await;
        self.0 = (self.0 * 3 / 2).min(Duration::from_secs(5));
    }
}

/// A `timeout` key, which is never zero.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "engine::schedule::Span")]
pub struct Timeout(pub Duration);

impl Timeout {
    /// For work that a target is waited on to finish.
    pub fn long() -> Timeout {
        Timeout(Duration::from_hours(2))
    }
}

impl TryFrom<engine::schedule::Span> for Timeout {
    type Error = &'static str;

    fn try_from(span: engine::schedule::Span) -> Result<Timeout, &'static str> {
        let is_sane = span.0.is_positive() && span.0 <= SignedDuration::from_hours(72);
        is_sane.then(|| Timeout(span.0.unsigned_abs())).ok_or("`timeout` must be more than 0 and at most 3 days")
    }
}

impl std::fmt::Display for Timeout {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&events::words::duration(self.0.as_secs_f64()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        assert_eq!(retry_after("120"), Some(SignedDuration::from_secs(120)));
        assert!(retry_after("Wed, 21 Oct 2015 07:28:00 GMT").unwrap().is_negative());
        assert_eq!(retry_after("soon"), None);
    }

    #[test]
    fn a_call_is_joined_to_its_base_however_that_is_written() {
        for base in ["http://h/airflow", "http://h/airflow/", "http://h/airflow/api/v2/"] {
            let url = Address(Secret::Text(base.into())).join(&["api", "a/b?"]).unwrap();
            assert_eq!(url.as_str(), "http://h/airflow/api/a%2Fb%3F");
        }
    }
}
