//! `aspire restore`.
//!
//! What was learned comes back. What was under way does not, since its end was lost with the old installation: an open
//! run would overrun, and a deadline would be missed, for no fault of the job's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bus::{Batch, Bus, Positions, Role, Start};
use dashboard::Projection;
use events::avro::{self, Schema};
use events::{Action, Command, Id, Record, Text, Time, Topic, words};

use super::archive::{self, DASHBOARD, HISTORY, Manifest, Pairs, STATE, TOPICS};
use crate::config::Config;

const PUBLISH_BYTES: usize = 4 << 20;
const FRESH_START: &str = "restore into a new data_dir, and on Kafka a new topic_prefix";

pub fn run(path: &Path, config: &Config) -> Result<()> {
    let claim = |service| bus::claim(&config.data_dir, service).context("stop the services first");
    let _keeps_it_from_starting = claim("dashboard")?;
    let members = tempfile::tempdir_in(&config.data_dir)?;
    let backup =
        Backup::open(path, members.path(), config).with_context(|| format!("cannot use {}", path.display()))?;
    let bus = config.bus()?;
    if let Some(found) = in_the_way(&bus, config)? {
        bail!("{found}, and a restore overwrites nothing: {FRESH_START}");
    }
    backup.write(&bus, config).with_context(|| format!("the restore is incomplete: {FRESH_START}"))?;

    let [jobs, records] = [backup.jobs, backup.records].map(|count| words::number(count as f64));
    println!("Restored {jobs} jobs and {records} records, as of {}. Start the services.", backup.manifest.made_at);
    for rule in &backup.paused {
        println!("The rule {rule:?} is paused, as it was.");
    }
    Ok(())
}

fn in_the_way(bus: &Bus, config: &Config) -> Result<Option<String>> {
    if config.data_dir.join(DASHBOARD).exists() {
        return Ok(Some(format!("the dashboard has already run in {}", config.data_dir.display())));
    }
    for role in ["stats", "trigger"] {
        if bus.has_run(role)? {
            return Ok(Some(format!("{role} has already run here")));
        }
    }
    bus.prepare()?;
    let mut reader = bus.reader(TOPICS, Start::Beginning);
    for _ in 0..300 {
        let polled = reader.poll(Duration::from_millis(100))?;
        if polled.caught_up || !polled.entries.is_empty() {
            return Ok(polled.entries.first().map(|entry| format!("the {} topic holds records", entry.topic)));
        }
    }
    bail!("no answer from the log")
}

/// Rules start as if new, and one that an operator had stopped must not begin to fire.
fn pause(rule: &Text) -> Record {
    let time = Time::now();
    Record::Command(Command {
        event_id: Id::of(&**rule).and_number(time.0).text(),
        time,
        action: Action::Pause,
        subject: rule.clone(),
        by: "aspire restore".into(),
        reason: Some("it was paused in the backup".into()),
        ..Command::default()
    })
}

/// An archive that is unpacked, and of which every part has been read once.
struct Backup<'a> {
    folder: &'a Path,
    manifest: Manifest,
    jobs: usize,
    records: usize,
    paused: BTreeSet<Text>,
}

impl<'a> Backup<'a> {
    fn open(path: &Path, folder: &'a Path, config: &Config) -> Result<Self> {
        let manifest = archive::unpack(path, folder)?;
        let backup = Backup { folder, manifest, jobs: 0, records: 0, paused: BTreeSet::new() };
        let (mut jobs, mut records, mut paused) = (BTreeSet::new(), 0, BTreeSet::new());
        backup.each_lasting_entry(|job, _, _| {
            jobs.insert(job);
            Ok(())
        })?;
        backup.each_record(|record| {
            records += 1;
            match record {
                Record::Refresh(step) if step.paused => drop(paused.insert(step.refresh)),
                Record::Refresh(step) => drop(paused.remove(&step.refresh)),
                _ => {}
            }
            Ok(())
        })?;
        if folder.join(DASHBOARD).exists() {
            // Its positions are the old log's. It reads the history again, which changes nothing that it has.
            let beginning = serde_json::to_vec(&Positions::default())?;
            Projection::open(&folder.join(DASHBOARD), &config.job, config.time_zone.clone())?.apply(
                [],
                &beginning,
                Time::now(),
            )?;
            ensure!(!folder.join(format!("{DASHBOARD}-wal")).exists(), "the dashboard's store did not close");
        }
        Ok(Backup { jobs: jobs.len(), records, paused, ..backup })
    }

    fn each_lasting_entry(&self, mut take: impl FnMut(Text, &[u8], &[u8]) -> Result<()>) -> Result<()> {
        Pairs::read(&self.folder.join(STATE), |key, value| {
            engine::stats::lasting(key, value)?.map_or(Ok(()), |(job, value)| take(job, key, &value))
        })
    }

    fn each_record(&self, mut take: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let parse = |(&topic, text): (&Topic, &String)| Ok((topic.as_str().as_bytes(), (topic, text.parse()?)));
        let writers: BTreeMap<&[u8], (Topic, Schema)> =
            self.manifest.schemas.iter().map(parse).collect::<Result<_>>()?;
        Pairs::read(&self.folder.join(HISTORY), |name, datum| {
            let (topic, writer) = writers.get(name).context("a record has no schema")?;
            take(avro::read_datum(*topic, writer, datum)?)
        })
    }

    fn write(&self, bus: &Bus, config: &Config) -> Result<()> {
        let mut batch = Batch::default();
        self.each_record(|record| {
            if let Err(error) = batch.push(&record) {
                tracing::warn!("leaving out a record: {error}");
            }
            let is_full = batch.as_bytes().len() > PUBLISH_BYTES;
            if is_full { bus.publish_batch(&std::mem::take(&mut batch)) } else { Ok(()) }
        })?;
        bus.publish_batch(&batch)?;

        // The history's commands have been obeyed once already, and its findings acted on.
        bus.pass_over(Role { name: "stats", inputs: vec![Topic::Commands], sharded: true })?;
        let inputs = vec![Topic::Commands, Topic::Runs, Topic::Outliers, Topic::Sla];
        bus.pass_over(Role { name: "trigger", inputs, sharded: false })?;

        bus.publish(&self.paused.iter().map(pause).collect::<Vec<_>>())?;

        let mut state = bus.state_writer("stats")?;
        self.each_lasting_entry(|job, key, value| state.put(&job, key, value))?;
        state.flush()?;
        if self.folder.join(DASHBOARD).exists() {
            std::fs::rename(self.folder.join(DASHBOARD), config.data_dir.join(DASHBOARD))?;
        }
        Ok(())
    }
}
