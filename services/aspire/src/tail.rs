//! `aspire tail`.

use std::io::{BufWriter, Write};
use std::time::Duration;

use anyhow::Result;
use bus::{Entry, Start};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use events::{Record, Topic, words};
use jiff::tz::TimeZone;

use crate::config::Config;

#[derive(clap::Args)]
pub struct Args {
    /// The topic, without its prefix
    #[arg(value_parser = PossibleValuesParser::new(Topic::ALL.iter().map(|topic| topic.as_str())).try_map(|name| name.parse::<Topic>()))]
    topic: Topic,
    /// Begin with the oldest record, and not with the next to arrive
    #[arg(long)]
    from_start: bool,
    /// Stop at the topic's present end
    #[arg(long)]
    until_end: bool,
    /// Print each record as a line of JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, config: Config) -> Result<()> {
    let mut reader =
        config.existing_bus()?.reader(&[args.topic], if args.from_start { Start::Beginning } else { Start::End });
    let mut out = BufWriter::with_capacity(1 << 16, std::io::stdout().lock());
    let print = |entry, out: &mut BufWriter<_>| print(entry, args.json, &config.time_zone, out);
    if args.until_end {
        let mut printed = Ok(());
        reader.read_to_end(|entry| {
            printed = std::mem::replace(&mut printed, Ok(())).and_then(|()| print(entry, &mut out))
        })?;
        return printed.and_then(|()| Ok(out.flush()?));
    }
    loop {
        match reader.poll(Duration::from_secs(1)) {
            Ok(polled) => polled.entries.into_iter().try_for_each(|entry| print(entry, &mut out))?,
            Err(error) if error.is::<bus::Fatal>() => return Err(error),
            Err(error) => {
                tracing::warn!("{error:#}; trying again");
                std::thread::sleep(Duration::from_secs(2));
            }
        }
        out.flush()?;
    }
}

fn print(entry: Entry, json: bool, zone: &TimeZone, out: &mut impl Write) -> Result<()> {
    match entry.record {
        Ok(record) if json => serde_json::to_writer(&mut *out, &record)?,
        Ok(record) => {
            let time = record.time().timestamp().to_zoned_datetime(zone.clone());
            write!(out, "{}  {}", time.strftime("%F %T"), words::printable(&sentence(record)))?;
        }
        Err(reason) => {
            tracing::warn!("cannot read partition {}, offset {}: {reason}", entry.partition, entry.offset);
            return Ok(());
        }
    }
    Ok(writeln!(out)?)
}

fn sentence(record: Record) -> String {
    match record {
        Record::Status(event) => {
            let place = [Some(&event.name), event.stage.as_ref(), event.task.as_ref()]
                .into_iter()
                .flatten()
                .map(|part| part.as_str());
            let mut parts = vec![place.collect::<Vec<_>>().join(" / "), event.status.to_string()];
            parts.extend(event.outcome.map(|outcome| outcome.to_string()));
            parts.extend(
                event.metrics.iter().map(|(name, &value)| format!("{name} {}", words::metric_value(name, value))),
            );
            parts.extend(event.message.map(String::from));
            parts.join("  ")
        }
        Record::Run(run) => run.message,
        Record::Outlier(outlier) => format!("{}  {}", outlier.kind, outlier.message),
        Record::Sla(sla) => format!("{}  {}", sla.status, sla.message),
        Record::Refresh(refresh) => format!("{}  {}", refresh.status, refresh.message),
        Record::DeadLetter(letter) => letter.message,
        Record::Command(command) => format!("{} {}, by {}", command.action, command.subject, command.by),
        Record::Note(note) => format!("{} edited the notes of {}", note.by, note.subject),
    }
}
