//! `aspire dead-letters`.

use std::collections::HashSet;
use std::io::Write;

use anyhow::{Result, bail, ensure};
use bus::{Bus, Decoder, Start};
use events::words::printable;
use events::{DeadLetter, Id, Record, Text, Time, Topic};
use formats::Options;

use crate::config::Config;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each record that was set aside, why, and whether it can be replayed now
    List {
        /// Print each as a line of JSON, with its bytes in base64
        #[arg(long)]
        json: bool,
    },
    /// Publish again the events that can be read now. An event replayed twice counts once
    Replay {
        /// As `list` prints them
        #[arg(value_name = "ID", required_unless_present = "all")]
        ids: Vec<Text>,
        /// Every one that can be replayed
        #[arg(long, conflicts_with = "ids")]
        all: bool,
    },
}

impl Command {
    pub fn run(self, config: &Config) -> Result<()> {
        let bus = config.existing_bus()?;
        let options = Options {
            time_zone: config.time_zone.clone(),
            owner: config.sidecar.owner.clone(),
            environment: config.sidecar.environment.clone(),
            ..Options::default()
        };
        let (letters, mender) = (letters(&bus)?, Mender { decoder: bus.decoder(), options });
        match self {
            Command::List { json } => list(letters, mender, json),
            Command::Replay { ids, .. } => replay(letters, mender, &ids, &bus),
        }
    }
}

/// One for each record, though stats and trigger both set it aside.
fn letters(bus: &Bus) -> Result<Vec<DeadLetter>> {
    let (mut letters, mut seen) = (Vec::new(), HashSet::new());
    bus.reader(&[Topic::DeadLetters], Start::Beginning).read_to_end(|entry| {
        if let Ok(Record::DeadLetter(letter)) = entry.record
            && seen.insert(original(&letter).text())
        {
            letters.push(letter);
        }
    })?;
    Ok(letters)
}

fn original(letter: &DeadLetter) -> Id {
    Id::of(&*letter.source_topic).and_number(letter.partition).and_number(letter.offset).and(&letter.value.0)
}

fn list(letters: Vec<DeadLetter>, mut mender: Mender, json: bool) -> Result<()> {
    let mut out = std::io::stdout().lock();
    if letters.is_empty() {
        eprintln!("There are no dead letters.");
    }
    for letter in letters {
        let obstacle = mender.events_of(&letter)?.err();
        if json {
            let mut line = serde_json::to_value(Record::from(letter))?;
            line["replayable"] = obstacle.is_none().into();
            writeln!(out, "{line}")?;
            continue;
        }
        let time = letter.time.timestamp().to_zoned_datetime(mender.options.time_zone.clone());
        let verdict = obstacle.map_or("can be replayed".into(), |cause| format!("cannot be replayed: {cause}"));
        let [id, message, verdict] = [&*letter.event_id, &letter.message, &verdict].map(printable);
        writeln!(out, "{id}  {}  {message}\n    {verdict}", time.strftime("%F %T"))?;
    }
    Ok(())
}

fn replay(mut letters: Vec<DeadLetter>, mut mender: Mender, ids: &[Text], bus: &Bus) -> Result<()> {
    if let Some(unknown) = ids.iter().find(|&id| letters.iter().all(|letter| letter.event_id != *id)) {
        bail!("there is no dead letter {unknown:?}: see `aspire dead-letters list`");
    }
    letters.retain(|letter| ids.is_empty() || ids.contains(&letter.event_id));
    let (mut records, mut left) = (Vec::new(), 0);
    for letter in &letters {
        match mender.events_of(letter)? {
            Ok(events) => records.extend(events),
            Err(cause) => {
                eprintln!("{}", printable(&format!("{} cannot be replayed: {cause}", letter.event_id)));
                left += 1;
            }
        }
    }
    ensure!(ids.is_empty() || left == 0, "nothing was replayed");
    bus.publish(&records)?;
    println!("Replayed {} of {} dead letters.", letters.len() - left, letters.len());
    Ok(())
}

struct Mender {
    decoder: Decoder,
    options: Options,
}

impl Mender {
    /// The events pass the sidecar's checks, so one that is over a day old by now neither pages nor refreshes. The outer
    /// error is an outage.
    fn events_of(&mut self, letter: &DeadLetter) -> Result<Result<Vec<Record>, String>> {
        if letter.source_topic != Topic::Status.as_str() || letter.truncated {
            return Ok(Err("only a whole record of the status topic can be".into()));
        }
        let options = Options { written_at: Some(letter.time), ..self.options.at(Time::now()) };
        let events = match self.decoder.decode(Topic::Status, &letter.value.0)? {
            Ok(Record::Status(event)) => formats::finish(event, &options).map(|event| vec![event]),
            // A producer that wrote JSON straight to the topic.
            _ if matches!(letter.value.0.trim_ascii_start().first(), Some(b'{' | b'[')) => {
                formats::read(&letter.value.0, &options).map(|mut batch| {
                    // An event with no time of its own would otherwise get a new id at each replay.
                    for (number, event) in
                        (0_i64..).zip(&mut batch.events).filter(|(_, event)| event.time >= letter.time)
                    {
                        event.event_id = original(letter).and_number(number).text();
                    }
                    batch.events
                })
            }
            other => return Ok(Err(other.err().unwrap_or_default())),
        };
        Ok(events.map(|events| events.into_iter().map(Record::from).collect()).map_err(|problems| problems.to_string()))
    }
}
