//! `aspire refreshes`: why has my cube not refreshed, and what can I do about it?

use std::io::Write;

use anyhow::Result;
use comfy_table::{Table, presets};
use engine::refresh::RuleView;
use events::words::printable;
use events::{Day, Refresh, Text, Time};
use jiff::tz::TimeZone;
use reqwest::{Method, Url};
use serde::de::DeserializeOwned;
use service::Client;
use trigger::RuleCommand;

use crate::config::Config;
use crate::serve::Service;

/// Behind a load balancer, a request can land on a replica that is standing by.
const MOST_ASKS: usize = 8;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    order: Option<Order>,
    /// Show this rule, with all its inputs
    rule: Option<String>,
    /// Print one rule a line, as JSON
    #[arg(long)]
    json: bool,
    /// Where trigger listens [default: its address in the configuration]
    #[arg(long, global = true)]
    url: Option<String>,
}

#[derive(Debug, clap::Subcommand)]
enum Order {
    /// Refresh now, whatever the inputs say
    Fire(ForDate),
    /// Send a Failed refresh again, if its inputs still hold
    Retry(ForDate),
    /// Let through the runs that block the rule now
    Release(ForDate),
    /// Hold the rule's refreshes. It still collects its inputs
    Pause(ForRule),
    /// End a pause, and send what became ready meanwhile
    Resume(ForRule),
}

#[derive(Debug, clap::Args)]
struct ForRule {
    rule: String,
    /// Why, for the record
    #[arg(long)]
    reason: Option<Text>,
}

#[derive(Debug, clap::Args)]
struct ForDate {
    #[command(flatten)]
    of: ForRule,
    /// The business date, as 2027-01-31 [default: the newest that fits]
    #[arg(long, alias = "business-date")]
    date: Option<Day>,
}

pub fn run(args: Args, config: Config) -> Result<()> {
    let (url, zone) = (&args.url.unwrap_or_else(|| config.url(Service::Trigger)), &config.time_zone);
    let text = match (args.order, args.rule) {
        (Some(order), _) => give(url, order)?,
        (None, Some(rule)) => {
            let view: RuleView = ask(url, &[&rule], None)?;
            if args.json { serde_json::to_string(&view)? } else { details(&view, zone) }
        }
        (None, None) => match ask::<Vec<RuleView>>(url, &[], None)? {
            views if args.json => views.iter().map(serde_json::to_string).collect::<Result<Vec<_>, _>>()?.join("\n"),
            views if views.is_empty() => "There are no refresh rules. Add a [[refresh]] to the configuration.".into(),
            views => overview(&views, zone),
        },
    };
    Ok(text.lines().try_for_each(|line| writeln!(std::io::stdout(), "{line}"))?)
}

fn ask<T: DeserializeOwned>(url: &str, segments: &[&str], body: Option<&RuleCommand>) -> Result<T> {
    let mut path = Url::parse("http://trigger/v1/refreshes")?;
    path.path_segments_mut().expect("an HTTP URL has a path").extend(segments);
    let mut asks = 1;
    loop {
        let client = Client::new(url)?;
        let request = client.request(if body.is_some() { Method::POST } else { Method::GET }, path.path());
        match client.json(if let Some(body) = body { request.json(body) } else { request }) {
            Err(error) if asks < MOST_ASKS && error.to_string() == trigger::STANDING_BY => asks += 1,
            answer => return answer,
        }
    }
}

fn give(url: &str, order: Order) -> Result<String> {
    let (verb, ForRule { rule, reason }, business_date) = match order {
        Order::Fire(order) => ("fire", order.of, order.date),
        Order::Retry(order) => ("retry", order.of, order.date),
        Order::Release(order) => ("release", order.of, order.date),
        Order::Pause(order) => ("pause", order, None),
        Order::Resume(order) => ("resume", order, None),
    };
    let given: events::Command = ask(url, &[&rule, verb], Some(&RuleCommand { business_date, reason }))?;
    let date = given.business_date.map(|date| format!(" for {date}")).unwrap_or_default();
    Ok(format!("Told trigger to {verb} {rule}{date}. `aspire refreshes` shows how it goes."))
}

fn table(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    for row in rows {
        table.add_row(row.iter().map(|cell| printable(cell)));
    }
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    table.trim_fmt()
}

fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".into(), |value| value.to_string())
}

fn clock(time: Option<Time>, zone: &TimeZone) -> String {
    or_dash(time.map(|time| zone.to_datetime(time.timestamp()).strftime("%Y-%m-%d %H:%M")))
}

fn state(step: &Refresh) -> String {
    let flags = [(step.overdue, ", overdue"), (step.paused, ", paused")];
    flags.iter().filter(|flag| flag.0).fold(step.status.to_string(), |text, flag| text + flag.1)
}

/// The message, less the rule and date that the other columns give.
fn why(step: &Refresh) -> String {
    let title =
        step.business_date.map_or_else(|| step.refresh.to_string(), |date| format!("{} for {date}", step.refresh));
    let rest = step.message.strip_prefix(&title).unwrap_or(&step.message).trim_start_matches([' ', ':']);
    ["is waiting: ", "is blocked: ", "succeeded: "]
        .iter()
        .find_map(|verb| rest.strip_prefix(verb))
        .unwrap_or(rest)
        .into()
}

fn overview(views: &[RuleView], zone: &TimeZone) -> String {
    let rows = views.iter().flat_map(|view| {
        view.dates.iter().map(|step| {
            vec![
                view.refresh.to_string(),
                or_dash(step.business_date),
                state(step),
                clock(view.last_success, zone),
                why(step),
            ]
        })
    });
    table(&["RULE", "DATE", "STATE", "LAST SUCCESS", "WHY"], rows)
}

fn details(view: &RuleView, zone: &TimeZone) -> String {
    let (owner, due) = (or_dash(view.owner.as_ref()), clock(view.deadline, zone));
    let mut text =
        format!("{}  owner: {owner}  last success: {}  next due: {due}", view.refresh, clock(view.last_success, zone));
    for step in &view.dates {
        let rows = step.inputs.iter().map(|input| {
            vec![
                input.name.to_string(),
                if input.check { "check" } else { "load" }.into(),
                input.state.to_string(),
                or_dash(input.owner.as_ref()),
                clock(input.ended_at, zone),
                input.reason.as_deref().unwrap_or_default().into(),
            ]
        });
        let date = step.business_date.map_or_else(|| "No business date".into(), |date| date.to_string());
        text += &format!("\n\n{date}: {}: {}", state(step), printable(&why(step)));
        if !step.inputs.is_empty() {
            text += &format!("\n{}", table(&["INPUT", "KIND", "STATE", "OWNER", "ENDED", "WHY"], rows));
        }
    }
    text
}
