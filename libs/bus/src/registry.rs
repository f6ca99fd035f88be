//! A client for Confluent's schema registry API.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use events::Topic;
use reqwest::blocking::Client;
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use schema_registry_converter::blocking::schema_registry::{SrSettings, get_schema_by_id, post_schema};
use schema_registry_converter::error::SRCError;
use schema_registry_converter::schema_registry_common::{SchemaType, SuppliedSchema};

use crate::KafkaConfig;

const TIMEOUT: Duration = Duration::from_secs(5);
const SCHEMA_NOT_FOUND: &str = "40403";

pub struct Registry {
    /// Holds no user name or password, since errors quote it.
    url: String,
    prefix: String,
    headers: HeaderMap,
    /// Made on first use: a blocking client cannot be made on an async thread.
    settings: OnceLock<SrSettings>,
}

impl Registry {
    pub fn configured(config: &KafkaConfig) -> Result<Option<Registry>> {
        use base64::prelude::{BASE64_STANDARD, Engine};

        let Some(url) = &config.schema_registry else { return Ok(None) };
        let parsed = reqwest::Url::parse(url).context("kafka.schema_registry is not a URL")?;
        if !matches!(parsed.scheme(), "http" | "https") {
            bail!("kafka.schema_registry must start with http:// or https://");
        }
        if !parsed.username().is_empty() || parsed.query().is_some() {
            bail!("kafka.schema_registry must hold no credentials: use registry_username and registry_password");
        }
        let authorization = match (&config.registry_token, &config.registry_username) {
            (Some(token), _) => Some(format!("Bearer {}", token.reveal()?)),
            (None, Some(user)) => {
                let password = config.registry_password.as_ref().map(|secret| secret.reveal()).transpose()?;
                Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.unwrap_or_default()))))
            }
            (None, None) => None,
        };
        let mut headers = HeaderMap::new();
        if let Some(authorization) = authorization {
            let mut value = HeaderValue::try_from(authorization).context("kafka.registry_token is not one line")?;
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
        let url = url.trim_end_matches('/').to_owned();
        Ok(Some(Registry { url, prefix: config.topic_prefix.clone(), headers, settings: OnceLock::new() }))
    }

    fn client(&self) -> reqwest::blocking::ClientBuilder {
        Client::builder()
            .default_headers(self.headers.clone())
            .timeout(TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
    }

    fn settings(&self) -> Result<&SrSettings> {
        if let Some(settings) = self.settings.get() {
            return Ok(settings);
        }
        let settings = SrSettings::new_builder(self.url.clone()).set_timeout(TIMEOUT).build_with(self.client())?;
        Ok(self.settings.get_or_init(|| settings))
    }

    fn failure(&self, error: &SRCError) -> anyhow::Error {
        anyhow!(
            "the schema registry at {}: {} ({})",
            self.url,
            error.error,
            error.cause.as_deref().unwrap_or("no cause given")
        )
    }

    fn subject(&self, topic: Topic) -> String {
        format!("{}.{topic}-value", self.prefix)
    }

    /// Sets every subject to FULL_TRANSITIVE, a call that the converter crate lacks.
    pub fn require_full_compatibility(&self) -> Result<()> {
        let client = self.client().build()?;
        for &topic in Topic::ALL {
            let url = format!("{}/config/{}", self.url, self.subject(topic));
            // Where an administrator has set it, we need no permission to.
            let current = client.get(&url).send().context("the schema registry")?;
            if current.status().is_success() && current.text()?.contains("FULL_TRANSITIVE") {
                continue;
            }
            client
                .put(url)
                .header(CONTENT_TYPE, "application/vnd.schemaregistry.v1+json")
                .body(r#"{"compatibility":"FULL_TRANSITIVE"}"#)
                .send()
                .and_then(|reply| reply.error_for_status())
                .context("the schema registry")?;
        }
        Ok(())
    }

    /// The id of our schema for the topic. Registering it again changes nothing.
    pub fn register(&self, topic: Topic) -> Result<u32> {
        let schema = SuppliedSchema::new(None, SchemaType::Avro, topic.schema_text().to_owned());
        Ok(post_schema(self.settings()?, self.subject(topic), schema).map_err(|error| self.failure(&error))?.id)
    }

    /// Whether registering our schema for the topic would succeed. Asking changes nothing.
    pub fn would_accept(&self, topic: Topic) -> Result<bool> {
        #[derive(serde::Deserialize)]
        struct Answer {
            is_compatible: bool,
        }
        let url = format!("{}/compatibility/subjects/{}/versions/latest", self.url, self.subject(topic));
        let request = self.client().build()?.post(url).header(CONTENT_TYPE, "application/vnd.schemaregistry.v1+json");
        let reply = request.json(&std::collections::BTreeMap::from([("schema", topic.schema_text())])).send()?;
        Ok(reply.status() == reqwest::StatusCode::NOT_FOUND
            || reply.error_for_status()?.json::<Answer>()?.is_compatible)
    }

    /// `None` only when the registry says that there is no such id. The crate's `retriable` flag is no guide to that.
    pub fn schema_text(&self, id: u32) -> Result<Option<String>> {
        match get_schema_by_id(id, self.settings()?) {
            Ok(found) => Ok(Some(found.schema)),
            Err(error) if error.to_string().contains(&format!("error_code: {SCHEMA_NOT_FOUND}")) => Ok(None),
            Err(error) => Err(self.failure(&error)),
        }
    }
}
