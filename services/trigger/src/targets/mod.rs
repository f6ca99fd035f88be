//! Where a refresh is sent. Each target makes one try; the engine decides whether there is another.

mod airflow;
mod http;
mod microstrategy;
mod template;
mod webhook;

use engine::refresh::Tried;
use events::Refresh;
use reqwest::Client;
use tokio_util::sync::CancellationToken;

pub use airflow::Airflow;
pub use http::client;
pub use microstrategy::MicroStrategy;
pub use webhook::Webhook;

use http::Fault;

#[derive(Debug)]
pub enum Target {
    Webhook(Webhook),
    Airflow(Airflow),
    MicroStrategy(MicroStrategy),
}

impl Target {
    /// The key under which it is configured.
    pub fn kind(&self) -> &'static str {
        match self {
            Target::Webhook(_) => "webhook",
            Target::Airflow(_) => "airflow",
            Target::MicroStrategy(_) => "microstrategy",
        }
    }

    /// Whether a try lasts until the refresh itself is done.
    pub fn waits(&self) -> bool {
        match self {
            Target::Webhook(_) => false,
            Target::Airflow(airflow) => airflow.waits(),
            Target::MicroStrategy(_) => true,
        }
    }

    /// Makes one try. Gives nothing if `stop` cut it short, as the next start then makes it again.
    pub async fn deliver(&self, client: &Client, refresh: &Refresh, stop: &CancellationToken) -> Option<Tried> {
        let result = match self {
            Target::Webhook(webhook) => stop.run_until_cancelled(webhook.deliver(client, refresh)).await,
            Target::Airflow(airflow) => stop.run_until_cancelled(airflow.deliver(client, refresh)).await,
            Target::MicroStrategy(cube) => cube.deliver(client, stop).await.transpose(),
        };
        Some(result?.map_or_else(Tried::from, Tried::Succeeded))
    }

    /// Whether its secrets can be read and have the right form.
    pub fn check_secrets(&self) -> Result<(), String> {
        let result = match self {
            Target::Webhook(webhook) => webhook.check_secrets(),
            Target::Airflow(airflow) => airflow.check_secrets(),
            Target::MicroStrategy(cube) => cube.check_secrets(),
        };
        result.map_err(|fault| fault.cause)
    }

    /// Goes as far towards a refresh as it can without causing one. Neither answer holds a secret.
    pub async fn probe(&self, client: &Client) -> Result<String, String> {
        self.check_secrets()?;
        let result = match self {
            Target::Webhook(webhook) => webhook.probe().await,
            Target::Airflow(airflow) => airflow.probe(client).await,
            Target::MicroStrategy(cube) => cube.probe(client).await,
        };
        result.map_err(|fault: Fault| fault.cause)
    }
}
