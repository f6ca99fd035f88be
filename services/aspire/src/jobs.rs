//! `aspire job`: operators' commands about one job.

use anyhow::{Result, anyhow};
use clap::Subcommand;
use events::{Action, Text, words};
use reqwest::Method;
use service::Client;
use service::commands::JobCommand;
use stats::Receipt;

use crate::config::Config;
use crate::serve::Service;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    order: Order,
    /// Why, for the record
    #[arg(long, global = true)]
    reason: Option<Text>,
    /// Where stats listens, if not at the configured address
    #[arg(long, global = true, value_name = "URL")]
    url: Option<String>,
}

#[derive(Subcommand)]
enum Order {
    /// Take the job's latest outliers as its new normal, and end the pages for its ended runs
    Accept(Scope),
    /// Leave one run out of the baselines
    Exclude {
        #[command(flatten)]
        scope: Scope,
        /// Its run id, or its run_key
        run: Text,
    },
    /// Learn the baselines again from the runs topic
    Rebuild {
        #[command(flatten)]
        scope: Scope,
        /// Only from the runs after this time
        #[arg(long, value_name = "TIME")]
        since: Option<String>,
    },
    /// Go on watching the job, but page nobody for a time
    Mute {
        /// The job
        name: Text,
        /// How long, such as 90m or 2d
        #[arg(long = "for", value_name = "SPAN", required_unless_present = "until", conflicts_with = "until")]
        span: Option<Text>,
        /// When the mute ends
        #[arg(long, value_name = "TIME")]
        until: Option<String>,
    },
    /// End a mute
    Unmute {
        /// The job
        name: Text,
    },
    /// Forget the job's baselines and deadline, until it next sends an event
    Retire {
        /// The job
        name: Text,
    },
}

#[derive(clap::Args)]
struct Scope {
    /// The job
    name: Text,
    /// Only this metric
    #[arg(long)]
    metric: Option<Text>,
    /// Only this stage
    #[arg(long)]
    stage: Option<Text>,
    /// Only this task
    #[arg(long)]
    task: Option<Text>,
}

fn whole(action: Action, name: Text) -> JobCommand {
    JobCommand { action: action.as_str().into(), name, ..JobCommand::default() }
}

fn scoped(action: Action, Scope { name, metric, stage, task }: Scope) -> JobCommand {
    JobCommand { metric, stage, task, ..whole(action, name) }
}

pub fn run(args: Args, config: Config) -> Result<()> {
    let options = formats::Options { time_zone: config.time_zone.clone(), ..Default::default() };
    let time = |flag: &str, text: Option<String>| {
        text.map(|text| formats::parse_time(&text, &options).map_err(|why| anyhow!("{flag}: {why}"))).transpose()
    };
    let command = match args.order {
        Order::Accept(scope) => scoped(Action::Accept, scope),
        Order::Exclude { scope, run } => JobCommand { run_id: Some(run), ..scoped(Action::Exclude, scope) },
        Order::Rebuild { scope, since } => {
            JobCommand { since: time("--since", since)?, ..scoped(Action::Rebuild, scope) }
        }
        Order::Mute { name, span, until } => {
            JobCommand { span, until: time("--until", until)?, ..whole(Action::Mute, name) }
        }
        Order::Unmute { name } => whole(Action::Unmute, name),
        Order::Retire { name } => whole(Action::Retire, name),
    };
    let client = Client::new(&args.url.unwrap_or_else(|| config.url(Service::Stats)))?;
    let request = client.request(Method::POST, "/v1/commands").json(&JobCommand { reason: args.reason, ..command });
    let Receipt { command, values, warnings } = client.json(request)?;
    let detail = match command.until {
        Some(until) => format!(" until {until}"),
        None if command.action == Action::Rebuild => format!(" from {} values", words::number(values as f64)),
        None => String::new(),
    };
    println!("Sent: {} {}{detail}, by {}.", command.action.as_str().to_lowercase(), command.subject, command.by);
    warnings.iter().for_each(|warning| eprintln!("aspire: warning: {warning}"));
    Ok(())
}
