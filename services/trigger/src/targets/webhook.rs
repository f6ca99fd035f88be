//! Any HTTP endpoint.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use events::Refresh;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method};
use secret::Secret;
use serde::Deserialize;
use serde_json::Value;

use super::http::{Address, CONNECT_TIMEOUT, Fault, REQUEST_TIMEOUT, Timeout, header_value, reveal, send};
use super::template::{Fields, Format};

const WHO: &str = "the webhook";
const OUR_HEADERS: [&str; 5] =
    ["idempotency-key", "content-length", "webhook-id", "webhook-timestamp", "webhook-signature"];

#[derive(Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct Webhook {
    url: Address,
    method: Method,
    headers: Vec<(HeaderName, Secret)>,
    format: Format,
    body: Option<Value>,
    signing_key: Option<Secret>,
    timeout: Duration,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    url: Address,
    method: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, Secret>,
    body: Option<Value>,
    signing_key: Option<Secret>,
    timeout: Option<Timeout>,
}

impl TryFrom<Table> for Webhook {
    type Error = String;

    fn try_from(Table { url, method, headers, body, signing_key, timeout }: Table) -> Result<Webhook, String> {
        let method = method.as_deref().unwrap_or("POST");
        let method = [Method::POST, Method::PUT, Method::PATCH, Method::GET, Method::DELETE]
            .into_iter()
            .find(|known| known.as_str().eq_ignore_ascii_case(method))
            .ok_or("`method` must be POST, PUT, PATCH, GET or DELETE")?;
        if method == Method::GET && body.is_some() {
            return Err("a GET has no `body`".into());
        }
        let named = |(name, value): (String, Secret)| match HeaderName::try_from(&name) {
            Ok(name) if OUR_HEADERS.contains(&name.as_str()) => Err(format!("the header {name} is set by aspire")),
            Ok(name) => Ok((name, value)),
            Err(_) => Err("`headers` has a key that is not a header's name".to_owned()),
        };
        let headers = headers.into_iter().map(named).collect::<Result<Vec<_>, _>>()?;
        let format = match headers.iter().find(|(name, _)| name == CONTENT_TYPE) {
            Some((_, Secret::Text(content_type))) => Format::of(content_type),
            Some(_) => return Err("write the Content-Type header as plain text".into()),
            None => Format::Json,
        };
        let timeout = timeout.map_or(REQUEST_TIMEOUT, |timeout| timeout.0);
        let webhook = Webhook { url, method, headers, format, body, signing_key, timeout };
        webhook.check_body()?;
        Ok(webhook)
    }
}

impl Webhook {
    fn check_body(&self) -> Result<(), String> {
        match &self.body {
            Some(Value::String(text)) => {
                let filled = Fields::sample().fill_text(text, self.format)?;
                if self.format == Format::Json && !text.is_empty() && serde_json::from_str::<Value>(&filled).is_err() {
                    return Err("`body` is not JSON: put each {{field}} inside quotes, or set a Content-Type".into());
                }
                Ok(())
            }
            _ if self.format != Format::Json => Err("with this Content-Type, `body` must be a string".into()),
            Some(template) => Fields::sample().fill_json(template).map(drop),
            None => Ok(()),
        }
    }

    fn body(&self, refresh: &Refresh) -> Result<String, String> {
        match &self.body {
            None if self.method == Method::GET => Ok(String::new()),
            None => serde_json::to_string(refresh).map_err(|error| error.to_string()),
            Some(Value::String(text)) => Fields::of(refresh).fill_text(text, self.format),
            Some(template) => Fields::of(refresh).fill_json(template).map(|body| body.to_string()),
        }
    }

    fn headers(&self, id: &str, body: &str) -> Result<HeaderMap, Fault> {
        let mut headers = HeaderMap::new();
        if !body.is_empty() {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        }
        for (name, value) in &self.headers {
            headers.insert(name, header_value(&format!("the header {name}"), &reveal(value)?)?);
        }
        let mut set = |name: &'static str, text: &str| header_value(name, text).map(|text| headers.insert(name, text));
        set("idempotency-key", id)?;
        if let Some(key) = &self.signing_key {
            let seconds = jiff::Timestamp::now().as_second().to_string();
            set("webhook-id", id)?;
            set("webhook-timestamp", &seconds)?;
            set("webhook-signature", &signature(&reveal(key)?, id, &seconds, body)?)?;
        }
        Ok(headers)
    }

    pub fn check_secrets(&self) -> Result<(), Fault> {
        self.url.url()?;
        self.headers("", "").map(drop)
    }

    pub async fn deliver(&self, client: &Client, refresh: &Refresh) -> Result<String, Fault> {
        let body = self.body(refresh).map_err(Fault::lasting)?;
        let headers = self.headers(refresh.refresh_id.as_deref().unwrap_or_default(), &body)?;
        let mut request = client.request(self.method.clone(), self.url.url()?).timeout(self.timeout);
        if body.is_empty() && self.method != Method::GET {
            request = request.header("content-length", 0);
        }
        let answer = send(WHO, request.headers(headers).body(body)).await?;
        // The answer's body is not quoted, as error pages often repeat the request's URL and headers.
        if answer.status.is_success() {
            Ok(format!("{WHO} answered {}", answer.status))
        } else {
            Err(answer.fault(WHO, None))
        }
    }

    /// Any request might start a refresh, so this only connects.
    pub async fn probe(&self) -> Result<String, Fault> {
        let url = self.url.url()?;
        let place = format!("{}:{}", url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or(80));
        match tokio::time::timeout(CONNECT_TIMEOUT, tokio::net::TcpStream::connect(place)).await {
            Ok(Ok(_)) => Ok(format!("{WHO} accepts connections; no request was sent")),
            Ok(Err(error)) => Err(Fault::passing(format!("{WHO} could not be reached: {error}"))),
            Err(_) => Err(Fault::passing(format!("{WHO} could not be reached in time"))),
        }
    }
}

/// As Standard Webhooks has it: HMAC-SHA256 of `id.seconds.body`.
fn signature(key: &str, id: &str, seconds: &str, body: &str) -> Result<String, Fault> {
    let key = BASE64_STANDARD.decode(key.strip_prefix("whsec_").unwrap_or(key)).ok().filter(|key| !key.is_empty());
    let key = key.ok_or_else(|| Fault::lasting("`signing_key` must be base64, with or without whsec_ before it"))?;
    let mac = PKey::hmac(&key).and_then(|key| {
        Signer::new(MessageDigest::sha256(), &key)?.sign_oneshot_to_vec(format!("{id}.{seconds}.{body}").as_bytes())
    });
    Ok(format!("v1,{}", BASE64_STANDARD.encode(mac.map_err(Fault::lasting)?)))
}
