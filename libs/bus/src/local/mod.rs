//! The local log: every topic of one machine in one SQLite file, which several processes may share.

mod member;
mod source;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use events::{Time, Topic};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};

use crate::log::{Channel, Fatal, Lane, Log, Member, Outgoing, Source};
use crate::runtime::{PROGRESS_KEY, stored_positions};
use crate::signal::Signal;

const FORMAT: i32 = 1;
const EXPIRE_EVERY: Duration = Duration::from_secs(3600);

/// A record's id is its offset. AUTOINCREMENT keeps the id of a deleted record from being used again.
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS records (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        topic TEXT NOT NULL, appended_at INTEGER NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS state (topic TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, UNIQUE (topic, key));";

#[derive(Clone)]
pub struct Local(Arc<Shared>);

struct Shared {
    path: PathBuf,
    retention: Option<Duration>,
    writer: Mutex<WriterState>,
    /// Readers in this process. Those of other processes poll.
    listeners: Mutex<Vec<Signal>>,
}

struct WriterState {
    connection: Connection,
    expired_at: Option<Instant>,
}

impl Local {
    pub fn open(path: &Path, retention: Option<Duration>) -> Result<Local> {
        let connection = create(path).with_context(|| format!("cannot open {}", path.display()))?;
        let writer = Mutex::new(WriterState { connection, expired_at: None });
        Ok(Local(Arc::new(Shared { path: path.to_owned(), retention, writer, listeners: Mutex::default() })))
    }

    pub fn connect(&self) -> Result<Connection> {
        connect(&self.0.path)
    }

    /// One transaction, which also deletes the records up to `trim_to`. Gives the last record's id.
    pub fn write(&self, parts: &[&Outgoing], trim_to: Option<i64>) -> Result<i64> {
        let mut writer = self.0.writer.lock().unwrap();
        let expire = self.0.retention.filter(|_| writer.expired_at.is_none_or(|at| at.elapsed() > EXPIRE_EVERY));
        let transaction = writer.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        if let Some(id) = trim_to {
            transaction.prepare_cached("DELETE FROM records WHERE id <= ?")?.execute([id])?;
        }
        if let Some(retention) = expire {
            delete_older_than(&transaction, Time::now().plus_seconds(-retention.as_secs_f64()))?;
        }
        insert(&transaction, parts)?;
        let last = transaction.last_insert_rowid();
        transaction.commit()?;
        if expire.is_some() {
            writer.expired_at = Some(Instant::now());
        }
        drop(writer);
        self.0.listeners.lock().unwrap().retain(|signal| {
            signal.raise();
            signal.is_shared()
        });
        Ok(last)
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(Duration::from_secs(30))?;
    connection.pragma_update(None, "synchronous", "FULL")?;
    Ok(connection)
}

fn create(path: &Path) -> Result<Connection> {
    let folder = path.parent().context("it has no folder")?;
    crate::claim::make_data_dir(folder)?;
    // SQLite does not wait for a rival while it switches a new file to WAL.
    let one_at_a_time = std::fs::File::open(folder)?;
    one_at_a_time.lock()?;
    let connection = connect(path)?;
    let format: i32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format > FORMAT {
        return Err(Fatal(format!(
            "it has format {format}, and this version knows up to {FORMAT}: run a newer aspire"
        ))
        .into());
    }
    connection.pragma_update(None, "journal_mode", "WAL")?;
    connection.pragma_update(None, "journal_size_limit", 64 << 20)?;
    if format < FORMAT {
        connection.execute_batch(TABLES)?;
        connection.pragma_update(None, "user_version", FORMAT)?;
    }
    Ok(connection)
}

fn insert(connection: &Connection, parts: &[&Outgoing]) -> Result<()> {
    let now = Time::now();
    let mut append =
        connection.prepare_cached("INSERT INTO records (topic, appended_at, key, value) VALUES (?, ?, ?, ?)")?;
    let mut put =
        connection.prepare_cached("INSERT INTO state VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = ?3")?;
    let mut delete = connection.prepare_cached("DELETE FROM state WHERE topic = ? AND key = ?")?;
    let mut names = foldhash::HashMap::default();
    for (channel, _, key, value) in parts.iter().flat_map(|part| part.iter()) {
        let topic = names.entry(channel).or_insert_with(|| channel.name()).as_str();
        match channel {
            Channel::State(_) if value.is_empty() => delete.execute(params![topic, key])?,
            Channel::State(_) | Channel::Schemas => put.execute(params![topic, key, value])?,
            _ => append.execute(params![topic, now.0, key, value])?,
        };
    }
    Ok(())
}

/// Ids rise with time, so the scan stops at the first record that is kept.
fn delete_older_than(connection: &Connection, cutoff: Time) -> Result<()> {
    connection.execute(
        "DELETE FROM records WHERE topic != ?2 AND id < ifnull(
            (SELECT id FROM records WHERE appended_at >= ?1 ORDER BY id LIMIT 1), 1 << 62)",
        params![cutoff.0, Topic::Notes.as_str()],
    )?;
    Ok(())
}

impl Log for Local {
    fn prepare(&self) -> Result<()> {
        Ok(())
    }

    fn append(&self, records: &Outgoing) -> Result<()> {
        self.write(&[records], None).map(drop)
    }

    fn lanes(&self, channels: &[Channel]) -> Result<Vec<Lane>> {
        Ok(channels.iter().map(|&channel| Lane { channel, topic: channel.name(), partition: 0, next: 0 }).collect())
    }

    fn source(&self, lanes: Vec<Lane>, signal: Signal) -> Result<Box<dyn Source>> {
        self.0.listeners.lock().unwrap().push(signal);
        Ok(Box::new(source::LocalSource::new(self.connect()?, lanes)?))
    }

    fn latest(&self, channel: Channel, _partitions: &[i32], take: crate::log::Restore) -> Result<()> {
        let connection = self.connect()?;
        let mut entries = connection.prepare("SELECT key, value FROM state WHERE topic = ? ORDER BY key")?;
        let mut rows = entries.query([channel.name()])?;
        while let Some(row) = rows.next()? {
            take(0, row.get_ref(0)?.as_blob()?, row.get_ref(1)?.as_blob()?)?;
        }
        Ok(())
    }

    fn has_unread(&self, role: &'static str, channel: Channel, time: Time) -> Result<bool> {
        let (connection, mut lanes) = (self.connect()?, self.lanes(&[channel])?);
        let (select, state) = ("SELECT value FROM state WHERE topic = ? AND key = ?", Channel::State(role).name());
        let progress: Option<Vec<u8>> =
            connection.query_row(select, (state, PROGRESS_KEY), |row| row.get(0)).optional()?;
        progress.map(|progress| stored_positions(&progress)).transpose()?.unwrap_or_default().apply(&mut lanes);
        let select = "SELECT appended_at < ? FROM records WHERE id >= ? AND topic = ? ORDER BY id LIMIT 1";
        let found = connection.query_row(select, (time.0, lanes[0].next, &lanes[0].topic), |row| row.get(0));
        Ok(found.optional()?.unwrap_or(false))
    }

    fn join(&self, role: &'static str, _sharded: bool) -> Result<Box<dyn Member>> {
        Ok(Box::new(member::LocalMember::new(self.clone(), role)?))
    }
}
