//! `aspire backup`. It only reads, so the services can go on running.

use std::path::Path;

use anyhow::{Context, Result};
use bus::{Bus, Start};
use events::{Time, avro, words};
use rusqlite::{Connection, OpenFlags};

use super::archive::{self, DASHBOARD, HISTORY, Pairs, STATE, TOPICS};
use crate::config::Config;

pub fn run(folder: &Path, config: &Config) -> Result<()> {
    let (bus, made_at) = (config.existing_bus()?, Time::now());
    let path = folder.join(format!("{}.tar.gz", made_at.timestamp().strftime("%Y%m%d_%H%M%S")));
    let unwritable = || format!("cannot write {}", path.display());
    std::fs::create_dir_all(folder).with_context(unwritable)?;
    let members = tempfile::tempdir_in(folder).with_context(unwritable)?;

    // The store first, so that the history holds whatever came after it.
    let store = config.data_dir.join(DASHBOARD);
    if store.exists() {
        copy_store(&store, &members.path().join(DASHBOARD))
            .with_context(|| format!("cannot copy {}", store.display()))?;
    } else {
        tracing::warn!("there is no {}, so history goes back only as far as the topics do", store.display());
    }
    let records = copy_history(&bus, &members.path().join(HISTORY))?;
    let mut state = Pairs::create(&members.path().join(STATE))?;
    bus.read_state("stats", |key, value| state.push(key, value))?;
    state.finish()?;

    // The name appears only on a whole archive, which only its owner can read.
    let file = tempfile::NamedTempFile::new_in(folder).with_context(unwritable)?;
    archive::pack(members.path(), made_at, file.as_file()).with_context(unwritable)?;
    file.persist_noclobber(&path).map_err(|failure| failure.error).with_context(unwritable)?;
    eprintln!("Saved the baselines, and {} records of history and notes.", words::number(records as f64));
    println!("{}", path.display());
    Ok(())
}

/// One step is one snapshot, however busy the dashboard is.
fn copy_store(from: &Path, to: &Path) -> Result<()> {
    let (from, mut to) = (Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_ONLY)?, Connection::open(to)?);
    let step = rusqlite::backup::Backup::new(&from, &mut to)?.step(-1)?;
    anyhow::ensure!(step == rusqlite::backup::StepResult::Done, "it is locked");
    Ok(())
}

fn copy_history(bus: &Bus, to: &Path) -> Result<usize> {
    let (mut history, mut datum, mut copied) = (Pairs::create(to)?, Vec::new(), Ok(0));
    bus.reader(TOPICS, Start::Beginning).read_to_end(|entry| match (entry.record, &copied) {
        (Ok(record), &Ok(count)) => {
            datum.clear();
            avro::write_datum(&record, &mut datum);
            copied = history.push(entry.topic.as_str().as_bytes(), &datum).map(|()| count + 1);
        }
        (Err(reason), _) => {
            tracing::warn!("leaving out offset {} of {}/{}: {reason}", entry.offset, entry.topic, entry.partition);
        }
        (_, Err(_)) => {}
    })?;
    history.finish().and(copied)
}
