//! `aspire emit`: sends one event.

use anyhow::{Result, anyhow};
use events::{EventType, Outcome, Phase, Status, Text};

use crate::Defaults;
use crate::fields::{Delivery, Fields, options, shortened};
use crate::sender::publish;

#[derive(clap::Args)]
pub struct Emit {
    /// The job or check
    name: Text,
    /// Started, Running, Completed, Failed or Aborted
    #[arg(value_parser = formats::parse_status)]
    status: Phase,
    /// A check's result: Pass, Fail or Warning
    #[arg(long, value_parser = formats::parse_outcome)]
    outcome: Option<Outcome>,
    /// ETL or DQ [default: DQ when there is an outcome]
    #[arg(long, value_parser = formats::parse_type)]
    r#type: Option<EventType>,
    /// Short for --metric rows=N
    #[arg(long, value_name = "N", value_parser = formats::parse_number)]
    rows: Option<f64>,
    /// Free text, such as an error
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    message: Option<String>,
    /// When it happened [default: now]
    #[arg(long)]
    time: Option<String>,
    /// When the run started, so that one event can report a whole run
    #[arg(long, value_name = "TIME")]
    started_at: Option<String>,
    /// Print the event as JSON, and send nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    fields: Fields,
    #[command(flatten)]
    delivery: Delivery,
}

impl Emit {
    pub fn execute(self, defaults: &Defaults) -> Result<u8> {
        let time = |text: &Option<String>, flag| {
            let time = text.as_ref().map(|text| formats::parse_time(text, &options(defaults)));
            time.transpose().map_err(|cause| anyhow!("{flag}: {cause}"))
        };
        let event = Status {
            name: self.name,
            status: self.status,
            outcome: self.outcome,
            r#type: self.r#type.unwrap_or_default(),
            metrics: self.rows.map(|rows| ("rows", rows)).into_iter().collect(),
            message: self.message.as_deref().map(shortened),
            time: time(&self.time, "--time")?.unwrap_or_default(),
            started_at: time(&self.started_at, "--started-at")?,
            ..Status::default()
        };
        let event = self.fields.event(event, defaults)?;
        Ok(self.delivery.exit_code(0, publish(&event, self.dry_run)))
    }
}
