//! `aspire check`: what stats and trigger would have said, with no server and no side effect.

mod findings;
mod replay;
mod timeline;

use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use engine::refresh::Rules;
use events::{Record, Topic};
use formats::{Arrival, Column, DateOrder, Options};

use self::findings::Findings;
use self::replay::Plan;
use self::timeline::Timeline;
use crate::config::Config;

#[derive(clap::Args)]
pub struct Args {
    /// Files of events, in any format that `aspire import` reads; - is standard input
    #[arg(value_name = "FILE", required_unless_present = "topic")]
    files: Vec<PathBuf>,
    /// Replay the events that the status topic holds
    #[arg(long)]
    topic: bool,
    /// Learn from earlier events too, but report only from this time on
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Let the clock run on to this time, or stop there
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// Print every output record as a line of JSON
    #[arg(long)]
    json: bool,
    /// Print only the counts by job and kind
    #[arg(long, conflicts_with = "json")]
    summary: bool,
    /// Also write the results as one HTML page
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// The CSV column that holds a field, where its header does not say; may be repeated
    #[arg(long = "column", value_name = "FIELD=HEADER")]
    columns: Vec<Column>,
    /// How to read 03/11/2021: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
}

pub fn run(args: Args, config: Config) -> Result<()> {
    let zone = &config.time_zone;
    let (columns, date_order) = (args.columns.clone(), args.date_order);
    let options =
        Options { time_zone: zone.clone(), arrival: Arrival::Replay, columns, date_order, ..Options::default() };
    let time = |flag: &str, text: &Option<String>| {
        text.as_ref()
            .map(|text| formats::parse_time(text, &options).map_err(|why| anyhow!("{flag}: {why}")))
            .transpose()
    };
    let (since, until) = (time("--since", &args.since)?, time("--until", &args.until)?);
    let jobs = Arc::new(engine::stats::Config::new(&config.job, zone.clone()));
    let rules = Arc::new(trigger::rules(&config.refresh, &config.job, zone.clone())?);
    let mut report = args.report.as_deref().map(|path| start_report(path, &args.files, &config)).transpose()?;

    let mut timeline = Timeline::default();
    args.files.iter().try_for_each(|path| read_file(path, &options, &mut timeline))?;
    if args.topic {
        read_topic(&config, &rules, &mut timeline)?;
    }
    if let strays @ 1.. = timeline.arrange(until, options.now) {
        eprintln!("aspire: warning: {strays} of the events are dated far in the future, and do not move the clock");
    }
    let Some((first, last)) = timeline.span() else {
        eprintln!("aspire: there are no events{}", if until.is_some() { " up to --until" } else { "" });
        return Ok(());
    };
    let end = until.unwrap_or(replay::end_after(last));

    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    let new_findings = || Findings::new(zone.clone(), !args.summary);
    let mut findings = new_findings();
    let rules = Some(&rules).filter(|rules| rules.iter().len() > 0);
    let plan = Plan { timeline: &timeline, start: first, end, since, jobs: &jobs, rules };
    let health = if args.json || report.is_some() {
        plan.stream(|said @ (_, record)| {
            report.iter_mut().try_for_each(|report| report.add(record))?;
            if args.json {
                serde_json::to_writer(&mut out, record)?;
                writeln!(out)?;
            } else {
                findings.add(said);
            }
            Ok(())
        })?
    } else {
        let (of_threads, health) = plan.gather(new_findings, Findings::add);
        of_threads.into_iter().for_each(|of_thread| findings.merge(of_thread));
        health
    };
    if !args.json {
        findings.finish(timeline.len(), (since.unwrap_or(first).max(first), end), &health, &mut out)?;
    }
    out.flush()?;

    let seen: Vec<&str> = health.iter().filter(|job| job.heard.is_some()).map(|job| job.name.as_str()).collect();
    for pattern in jobs.unmatched(&seen) {
        eprintln!("aspire: warning: no job in these events fits match = {pattern:?}");
    }
    if let Some((report, path)) = report.zip(args.report) {
        std::fs::write(&path, report.finish()?).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

fn start_report(path: &Path, inputs: &[PathBuf], config: &Config) -> Result<dashboard::Report> {
    if path
        .canonicalize()
        .is_ok_and(|path| inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == path)))
    {
        bail!("--report would overwrite {}, which is an input", path.display());
    }
    dashboard::Report::new(config.time_zone.clone())
}

/// One bad event fails the whole check, as findings from part of a file would mislead.
fn read_file(path: &Path, options: &Options, timeline: &mut Timeline) -> Result<()> {
    let name = path.display();
    let report = formats::read_each(crate::import::open(path)?, options, |event| timeline.add(event));
    let warnings = report.into_result().map_err(|problems| anyhow!("cannot read {name}:\n{problems}"))?;
    warnings.iter().for_each(|warning| eprintln!("aspire: warning: {name}: {warning}"));
    Ok(())
}

fn read_topic(config: &Config, rules: &Rules, timeline: &mut Timeline) -> Result<()> {
    let mut unreadable = 0;
    config.existing_bus()?.reader(&[Topic::Status], bus::Start::Beginning).read_to_end(|entry| match entry.record {
        // A rule's own results are made again by the replay.
        Ok(Record::Status(event)) if rules.get(&event.name).is_none() => timeline.add(event),
        Ok(_) => {}
        Err(_) => unreadable += 1,
    })?;
    if unreadable > 0 {
        eprintln!("aspire: warning: {unreadable} of the topic's records cannot be read, and are left out");
    }
    Ok(())
}
