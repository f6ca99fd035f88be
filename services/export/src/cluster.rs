//! The calls to Elasticsearch or OpenSearch. Errors are logged, so they never quote the URL or a header.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE};
use reqwest::{Certificate, Method, StatusCode, redirect};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{Config, Login};
use crate::document::{TOPICS, index};

const TEMPLATE: &str = include_str!("../../../deploy/opensearch/index-template.json");

pub struct Cluster {
    pub config: Config,
    client: Client,
}

/// What became of one document of a request.
#[derive(Debug, PartialEq)]
pub enum Fate {
    Stored,
    /// The index cannot map the document.
    Unfit(Failure),
    /// Any other failure is the cluster's, such as a full queue, a closed index or a missing privilege.
    Deferred(Failure),
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Failure {
    r#type: String,
    reason: Option<String>,
}

impl Failure {
    /// An `illegal_argument_exception` is not: it can mean too many fields, but also an alias with no write index.
    pub fn is_surely_the_documents(&self) -> bool {
        self.r#type.ends_with("_parsing_exception") || self.r#type == "strict_dynamic_mapping_exception"
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}: {:.300}", self.r#type, self.reason.as_deref().unwrap_or_default().escape_debug().to_string())
    }
}

#[derive(Deserialize)]
struct Reply {
    items: Vec<Action>,
}

#[derive(Deserialize)]
struct Action {
    index: Item,
}

#[derive(Deserialize)]
struct Item {
    status: u16,
    #[serde(default)]
    error: Failure,
}

impl From<Action> for Fate {
    fn from(Action { index: Item { status, error } }: Action) -> Fate {
        match status {
            // 409: this revision or a later one is there already.
            200 | 201 | 409 => Fate::Stored,
            400 if error.is_surely_the_documents() || error.r#type == "illegal_argument_exception" => {
                Fate::Unfit(error)
            }
            _ => Fate::Deferred(error),
        }
    }
}

impl Cluster {
    /// Redirects are not followed: they would carry the login to another host.
    pub fn new(config: Config) -> Result<Cluster> {
        let mut builder = Client::builder()
            .redirect(redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(70));
        if let Some(path) = &config.ca_file {
            let read = || anyhow::Ok(Certificate::from_pem_bundle(&std::fs::read(path)?)?);
            let certificates = read().with_context(|| format!("cannot read export.ca_file {}", path.display()))?;
            anyhow::ensure!(!certificates.is_empty(), "export.ca_file {} holds no PEM certificate", path.display());
            builder = builder.tls_certs_merge(certificates);
        }
        Ok(Cluster { config, client: builder.build()? })
    }

    pub fn version(&self) -> Result<String> {
        let about: Value = accepted(send(self.request(Method::GET, &[])?)?)?.json().unwrap_or_default();
        let number = about["version"]["number"].as_str().context("the server is not Elasticsearch or OpenSearch")?;
        Ok(format!("{} {number}", about["version"]["distribution"].as_str().unwrap_or("elasticsearch")))
    }

    pub fn install_template(&self) -> Result<()> {
        let prefix = &self.config.index_prefix;
        let mut template: Value = serde_json::from_str(TEMPLATE)?;
        template["index_patterns"] = json!(TOPICS.map(|topic| index(prefix, topic)));
        let request = self.request(Method::PUT, &["_index_template", prefix])?.json(&template);
        send(request).and_then(accepted).map(drop).context("cannot install the index template")
    }

    /// The fate of each of the body's `count` documents, in order; `None` if the body is too large for the cluster.
    pub fn bulk(&self, body: Vec<u8>, count: usize) -> Result<Option<Vec<Fate>>> {
        let request = self.request(Method::POST, &["_bulk"])?.header(CONTENT_TYPE, "application/x-ndjson");
        let response = send(request.query(&[("filter_path", "items.*.status,items.*.error")]).body(body))?;
        if response.status() == StatusCode::PAYLOAD_TOO_LARGE {
            return Ok(None);
        }
        let reply = accepted(response)?.json::<Reply>().ok().filter(|reply| reply.items.len() == count);
        let reply = reply.context("the answer does not account for each document: is `url` the cluster's own?")?;
        Ok(Some(reply.items.into_iter().map(Fate::from).collect()))
    }

    fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        let request = self.client.request(method, self.config.url(path)?);
        Ok(match &self.config.login {
            Some(Login::Basic { username, password }) => request.basic_auth(username, Some(password.reveal()?)),
            Some(Login::ApiKey(key)) => request.header(AUTHORIZATION, format!("ApiKey {}", key.reveal()?)),
            None => request,
        })
    }
}

fn send(request: RequestBuilder) -> Result<Response> {
    request.send().map_err(|error| anyhow!("no answer from the cluster: {}", anyhow!(error.without_url()).root_cause()))
}

fn accepted(response: Response) -> Result<Response> {
    #[derive(Deserialize)]
    struct Refusal {
        error: Failure,
    }

    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    // The words that come with other statuses can repeat the path or the login.
    let refusal = response.json::<Refusal>().ok().filter(|_| status == StatusCode::BAD_REQUEST);
    Err(anyhow!("the cluster answered {status}{}", refusal.map_or(String::new(), |it| format!(": {}", it.error))))
}
