//! The options that the commands share, and the event that they describe.

use anyhow::{Result, anyhow};
use events::{Edge, Status, Text, format_text};
use formats::{Arrival, Options};

use crate::Defaults;
use crate::sender::variable;

/// `EX_TEMPFAIL`, which commands seldom return themselves.
const UNDELIVERED: u8 = 75;
const LONGEST_TEXT: usize = 4000;

#[derive(clap::Args)]
#[command(next_help_heading = "The event")]
pub struct Fields {
    /// The squad [default: ASPIRE_OWNER]
    #[arg(long, value_name = "SQUAD")]
    owner: Option<Text>,
    /// A table or bucket that is read; repeat for more
    #[arg(long = "source", value_name = "TABLE")]
    sources: Vec<Text>,
    /// A table or bucket that is written from every source, or that is checked; repeat for more
    #[arg(long = "target", value_name = "TABLE")]
    targets: Vec<Text>,
    /// One source and its target; repeat for more
    #[arg(long, value_name = "SOURCE:TARGET", value_parser = formats::parse_edge)]
    source_to_target: Vec<Edge>,
    /// A refresh rule or job that follows; repeat for more
    #[arg(long = "next-event", value_name = "NAME")]
    next_events: Vec<Text>,
    /// One execution of the job
    #[arg(long, value_name = "ID")]
    run_id: Option<Text>,
    /// The retry number
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..))]
    attempt: Option<i32>,
    /// The level below the job
    #[arg(long, value_name = "NAME")]
    stage: Option<Text>,
    /// The level below the stage or job
    #[arg(long, value_name = "NAME")]
    task: Option<Text>,
    /// Tells parallel copies of a stage or task apart
    #[arg(long, value_name = "ID")]
    step_id: Option<Text>,
    /// The day that the data is for [default: ASPIRE_BUSINESS_DATE]
    #[arg(long, value_name = "DATE")]
    business_date: Option<Text>,
    /// A number, such as rows_rejected=3; repeat for more
    #[arg(long = "metric", value_name = "NAME=NUMBER", value_parser = metric)]
    metrics: Vec<(Text, f64)>,
    /// Free text, such as server=etl1; repeat for more
    #[arg(long = "label", value_name = "NAME=TEXT", value_parser = label)]
    labels: Vec<(Text, Text)>,
    /// The load cycle [default: ASPIRE_CYCLE_ID]
    #[arg(long, value_name = "ID")]
    cycle_id: Option<Text>,
    /// Such as dev, test or prod [default: ASPIRE_ENVIRONMENT]
    #[arg(long, value_name = "NAME")]
    environment: Option<Text>,
}

pub fn metric(text: &str) -> Result<(Text, f64), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=NUMBER, such as rows=1200")?;
    Ok((formats::metric_name(name), formats::parse_number(value)?))
}

fn label(text: &str) -> Result<(Text, Text), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=TEXT, such as server=etl1")?;
    Ok((name.trim().into(), shortened(value)))
}

impl Fields {
    /// Adds these options to what the command itself says, and checks and stamps the whole.
    pub fn event(&self, mut event: Status, defaults: &Defaults) -> Result<Status> {
        let given = |text: &Text| Some(Text::from(text.trim())).filter(|text| !text.is_empty());
        let flag = |text: &Option<Text>| text.as_ref().and_then(given);
        let either = |text, name| flag(text).or_else(|| variable(name).map(Text::from));
        event.name = event.name.trim().into();
        event.owner = either(&self.owner, "ASPIRE_OWNER");
        event.cycle_id = either(&self.cycle_id, "ASPIRE_CYCLE_ID");
        event.environment = either(&self.environment, "ASPIRE_ENVIRONMENT");
        (event.run_id, event.attempt) = (flag(&self.run_id), self.attempt);
        if event.run_id.is_none() && variable("ASPIRE_RUN_NAME").is_some_and(|outer| event.name == outer) {
            event.run_id = variable("ASPIRE_RUN_ID").map(Text::from);
            event.attempt = event.attempt.or_else(|| variable("ASPIRE_ATTEMPT")?.parse().ok());
        }
        (event.stage, event.task, event.step_id) = (flag(&self.stage), flag(&self.task), flag(&self.step_id));
        let day =
            either(&self.business_date, "ASPIRE_BUSINESS_DATE").map(|day| formats::parse_day(&day, &options(defaults)));
        event.business_date = day.transpose().map_err(|cause| anyhow!("business_date: {cause}"))?;
        let sides = |names: &[Text]| match names.iter().filter_map(given).map(Some).collect::<Vec<_>>() {
            none if none.is_empty() => vec![None],
            names => names,
        };
        event.source_to_target.clone_from(&self.source_to_target);
        for source in sides(&self.sources) {
            let edges = sides(&self.targets).into_iter().map(|target| Edge { source: source.clone(), target });
            event.source_to_target.extend(edges.filter(|edge| *edge != Edge::default()));
        }
        event.next_events = self.next_events.iter().filter_map(given).collect();
        event.metrics = self.metrics.iter().cloned().chain(event.metrics).collect();
        event.labels = event.labels.into_iter().chain(self.labels.iter().cloned()).collect();
        finished(event, defaults)
    }
}

pub fn options(defaults: &Defaults) -> Options {
    Options { time_zone: defaults.time_zone.clone(), arrival: Arrival::Outgoing, ..Options::default() }
}

pub fn finished(event: Status, defaults: &Defaults) -> Result<Status> {
    Ok(formats::finish(event, &options(defaults))?)
}

pub fn new_id() -> Text {
    let seed = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    events::Id::of(seed.to_le_bytes()).and_number(events::Time::now().0).text()
}

/// An event that is too big would be refused whole.
pub fn shortened(text: &str) -> Text {
    match text.len() > LONGEST_TEXT {
        true => format_text!("{}…", &text[..text.floor_char_boundary(LONGEST_TEXT)]),
        false => text.into(),
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Delivery")]
pub struct Delivery {
    /// Exit 75 in place of 0 when the sidecar does not take the event
    #[arg(long)]
    strict: bool,
}

impl Delivery {
    pub fn exit_code(&self, own: u8, delivered: bool) -> u8 {
        if own == 0 && self.strict && !delivered { UNDELIVERED } else { own }
    }
}
