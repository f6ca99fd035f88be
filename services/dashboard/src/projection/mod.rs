//! Applies records to the store. Applying one twice changes nothing, and topics may arrive in any order.

mod cycles;
mod operators;
mod refreshes;
mod retention;
mod runs;
mod steps;
mod troubles;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use engine::stats::{self, JobConfig};
use events::{Record, Text, Time, Topic};
use foldhash::HashMap;
use jiff::tz::TimeZone;
use rusqlite::params;

pub(crate) use cycles::CycleKind;

use crate::store::{self, Db, SPANS, Totals};

/// The writer of the dashboard's file.
pub struct Projection {
    db: Db,
    zone: TimeZone,
    settings: stats::Config,
}

impl Projection {
    pub const TOPICS: &[Topic] =
        &[Topic::Runs, Topic::Outliers, Topic::Sla, Topic::Refreshes, Topic::Commands, Topic::Notes];

    /// The most records worth applying at once. Large batches write each page of an index fewer times.
    pub const BATCH: usize = 50_000;

    /// Days are those of `zone`. Of `jobs`, only `group_by` matters.
    pub fn open(path: &Path, jobs: &[JobConfig], zone: TimeZone) -> Result<Self> {
        Ok(Projection { db: store::open(path)?, settings: stats::Config::new(jobs, zone.clone()), zone })
    }

    /// The reader's positions, as last committed.
    pub fn positions(&self) -> Result<Option<Vec<u8>>> {
        self.db.first("SELECT saved FROM positions", [], |row| Ok(row.get(0)?))
    }

    /// Applies records and saves the positions after them: all, or nothing.
    pub fn apply<'r>(
        &mut self,
        records: impl IntoIterator<Item = &'r Record>,
        positions: &[u8],
        now: Time,
    ) -> Result<()> {
        self.transact(now, |batch| {
            records.into_iter().try_for_each(|record| batch.add(record))?;
            batch.db.execute("REPLACE INTO positions VALUES (1, ?)", [positions])?;
            Ok(())
        })
    }

    pub(crate) fn db(&self) -> &Db {
        &self.db
    }

    fn transact<T>(&mut self, now: Time, work: impl FnOnce(&mut Batch) -> Result<T>) -> Result<T> {
        self.db.execute("BEGIN IMMEDIATE", [])?;
        let mut batch = Batch::new(self, now);
        let result = work(&mut batch).and_then(|done| {
            batch.flush()?;
            self.db.execute("COMMIT", [])?;
            Ok(done)
        });
        if result.is_err() {
            // SQLite may have rolled back already, and the first error is the one to report.
            self.db.execute("ROLLBACK", []).ok();
        }
        result
    }
}

/// One transaction. Summary rows are changed here, and written once at its end.
struct Batch<'a> {
    db: &'a Db,
    zone: &'a TimeZone,
    settings: &'a stats::Config,
    now: Time,
    /// The record in hand, as stored.
    encoded: Vec<u8>,
    jobs: HashMap<Text, steps::OpenJob>,
    steps: HashMap<(i64, i64, Text, Text), steps::Step>,
    cycle_ids: HashMap<(CycleKind, Text), i64>,
    cycles: HashMap<i64, cycles::Change>,
    /// By day and job.
    totals: HashMap<(i32, i64), Totals>,
    /// By run, as the full-text index is quick only when its ids rise.
    errors: BTreeMap<i64, Text>,
}

impl<'a> Batch<'a> {
    fn new(Projection { db, zone, settings }: &'a Projection, now: Time) -> Self {
        Batch {
            db,
            zone,
            settings,
            now,
            encoded: Vec::new(),
            jobs: HashMap::default(),
            steps: HashMap::default(),
            cycle_ids: HashMap::default(),
            cycles: HashMap::default(),
            totals: HashMap::default(),
            errors: BTreeMap::new(),
        }
    }

    fn add(&mut self, record: &Record) -> Result<()> {
        store::encode(record, &mut self.encoded);
        match record {
            Record::Run(run) => self.add_run(run),
            Record::Outlier(outlier) => self.add_outlier(outlier),
            Record::Sla(sla) => self.add_sla(sla),
            Record::Refresh(step) => self.add_refresh(step),
            Record::Command(command) => self.add_command(command),
            Record::Note(note) => self.add_note(note),
            Record::Status(_) | Record::DeadLetter(_) => Ok(()),
        }
    }

    fn flush(&mut self) -> Result<()> {
        self.save_jobs_and_steps()?;
        self.save_cycles()?;
        self.save_totals()?;
        for (run, text) in &self.errors {
            self.db.execute("REPLACE INTO errors (rowid, text) VALUES (?, ?)", params![run, text.as_str()])?;
        }
        Ok(())
    }

    fn save_totals(&self) -> Result<()> {
        let mut changes = BTreeMap::<_, Totals>::new();
        for ((day, job), change) in &self.totals {
            for days in SPANS {
                changes.entry((days, day - day.rem_euclid(days), *job)).or_default().add(change);
            }
        }
        for (key @ (days, first_day, job), mut totals) in changes {
            let select = "SELECT totals FROM totals WHERE days = ? AND first_day = ? AND job = ?";
            totals.add(&self.db.first(select, key, |row| Totals::read(row, 0))?.unwrap_or_default());
            if totals.runs == 0 {
                self.db.execute("DELETE FROM totals WHERE days = ? AND first_day = ? AND job = ?", key)?;
            } else {
                self.db
                    .execute("REPLACE INTO totals VALUES (?, ?, ?, ?)", (days, first_day, job, totals.to_bytes()?))?;
            }
        }
        Ok(())
    }
}
