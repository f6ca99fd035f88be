//! `aspire import`: loads history through the sidecar.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use events::words::{self, counted};
use events::{Status, Text, Time};
use formats::{Arrival, Column, DateOrder, Options};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::tz::TimeZone;
use reqwest::Method;
use service::Client;

use crate::config::Config;
use crate::serve::Service;

const REQUEST_BYTES: usize = 512 * 1024;
const GIVE_UP_AFTER: Duration = Duration::from_secs(600);

#[derive(clap::Args)]
pub struct Args {
    /// CSV run logs, dbt's run_results.json, OpenLineage, SnappyFlow logs or status events; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Which CSV column holds a field, such as name=JOB_NM, rows=N or labels.region=REGION
    #[arg(long = "column", value_name = "FIELD=HEADER")]
    columns: Vec<Column>,
    /// How to read 03/11/2021 when no date in a file settles it
    #[arg(long, value_name = "dmy|mdy")]
    date_order: Option<DateOrder>,
    /// The zone of times that name none [default: the configuration's time_zone]
    #[arg(long, value_name = "ZONE", value_parser = TimeZone::get)]
    time_zone: Option<TimeZone>,
    /// The squad, for runs that name none
    #[arg(long, env = "ASPIRE_OWNER")]
    owner: Option<Text>,
    /// Name the rows that cannot be read and import the rest, where otherwise nothing is imported
    #[arg(long)]
    skip_bad: bool,
    /// The sidecar, to which ASPIRE_TOKEN is sent if it is set [default: the configuration's]
    #[arg(long, env = "ASPIRE_URL", hide_env_values = true)]
    url: Option<String>,
}

pub fn run(args: Args, config: Config) -> Result<()> {
    let url = args.url.unwrap_or_else(|| config.url(Service::Sidecar));
    let options = Options {
        time_zone: args.time_zone.unwrap_or(config.time_zone),
        owner: args.owner,
        arrival: Arrival::Import,
        columns: args.columns,
        date_order: args.date_order,
        ..Options::default()
    };
    let mut history = History::default();
    let mut problems = 0;
    for path in &args.files {
        problems += history.read(path, &options)?;
    }
    if problems > 0 && !args.skip_bad {
        bail!("nothing was imported; mend the above, or pass --skip-bad to import the rest");
    }
    history.index.sort_unstable();
    let (Some(first), Some(last)) = (history.index.first(), history.index.last()) else {
        bail!("the files hold no runs");
    };
    send(&history, &Client::new(&url)?)?;

    let day = |entry: &Entry| options.time_zone.to_datetime(entry.time.timestamp()).date();
    let (events, jobs) = (counted(history.index.len(), "event"), counted(history.jobs.len(), "job"));
    println!("Imported {events} of {jobs}, from {} to {}.", day(first), day(last));
    Ok(())
}

/// `-` is standard input.
pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    Ok(match path.to_str() {
        Some("-") => Box::new(io::stdin().lock()),
        _ => Box::new(File::open(path).with_context(|| format!("cannot open {}", path.display()))?),
    })
}

/// Events wait in their encoded form, which takes far less memory.
#[derive(Default)]
struct History {
    encoded: Vec<u8>,
    index: Vec<Entry>,
    jobs: HashSet<Text>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    time: Time,
    offset: usize,
}

impl History {
    /// Prints what is wrong with the file, and returns the number of problems.
    fn read(&mut self, path: &Path, options: &Options) -> Result<usize> {
        let report = formats::read_each(open(path)?, options, |event| {
            self.index.push(Entry { time: event.time, offset: self.encoded.len() });
            machine::append(&event, &mut self.encoded);
            self.jobs.insert(event.name);
        });
        report.warnings.iter().for_each(|warning| eprintln!("{}: warning: {warning}", path.display()));
        report.problems.to_string().lines().for_each(|problem| eprintln!("{}: {problem}", path.display()));
        Ok(report.problems.count)
    }

    /// Bodies of JSON Lines, each with its number of events.
    fn requests(&self) -> impl Iterator<Item = (Vec<u8>, u64)> {
        let mut entries = self.index.iter();
        std::iter::from_fn(move || {
            let (mut body, mut events) = (Vec::with_capacity(REQUEST_BYTES), 0);
            while body.len() < REQUEST_BYTES
                && let Some(entry) = entries.next()
            {
                let event: Status = postcard::from_bytes(&self.encoded[entry.offset..]).expect("it was encoded here");
                serde_json::to_writer(&mut body, &event).expect("an event is plain data");
                body.push(b'\n');
                events += 1;
            }
            (events > 0).then_some((body, events))
        })
    }
}

fn send(history: &History, client: &Client) -> Result<()> {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} events, {eta} left")?;
    let progress = ProgressBar::new(history.index.len() as u64).with_style(style);
    for (body, events) in history.requests() {
        post(client, &body, &progress).with_context(|| {
            let (sent, all) = (words::number(progress.position() as f64), counted(history.index.len(), "event"));
            format!("the import stopped after {sent} of {all}; it is safe to run it again")
        })?;
        progress.inc(events);
    }
    progress.finish_and_clear();
    Ok(())
}

/// Waits out a full spool, and a restart of a sidecar that has answered before.
fn post(client: &Client, body: &[u8], progress: &ProgressBar) -> Result<()> {
    let (began, mut has_said) = (Instant::now(), false);
    loop {
        let request = client.request(Method::POST, "/v1/events").header("content-type", "application/x-ndjson");
        let (pause, error) = match client.send(request.body(body.to_vec())) {
            Ok(reply) if reply.status().is_success() => return Ok(()),
            Ok(reply) => {
                let status = reply.status();
                let pause = reply.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
                let said: serde_json::Value = reply.json().unwrap_or_default();
                let error =
                    anyhow::anyhow!("the sidecar answered {status}: {}", said["error"].as_str().unwrap_or("no reason"));
                if !matches!(status.as_u16(), 429 | 502..=504) {
                    return Err(error);
                }
                (pause, error)
            }
            Err(error) if progress.position() == 0 => return Err(error),
            Err(error) => (None, error),
        };
        if began.elapsed() > GIVE_UP_AFTER {
            return Err(error);
        }
        if !std::mem::replace(&mut has_said, true) {
            progress.suspend(|| {
                eprintln!("{error}; trying again for up to {}", words::duration(GIVE_UP_AFTER.as_secs_f64()))
            });
        }
        sleep(Duration::from_secs(pause.unwrap_or(1u64).clamp(1, 30)));
    }
}
