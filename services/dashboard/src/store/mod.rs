//! The SQLite file that holds the projection.

mod db;
mod job;
mod run_id;
mod totals;

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags};

pub(crate) use db::{Db, Source, encode, text, time};
pub(crate) use job::Job;
pub(crate) use run_id::RunId;
pub(crate) use totals::{SPANS, Totals, spans_covering};

/// The layout of `schema.sql` and of [`Totals`]. Records carry their own schema, so they may evolve within a format.
const FORMAT: i64 = 1;

/// Opens the file for the one writer, and creates it if need be.
pub(crate) fn open(path: &Path) -> Result<Db> {
    let open = || {
        let sql = Connection::open(path)?;
        let format: i64 = sql.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(
            format <= FORMAT,
            "its format is {format}, and this version reads {FORMAT}: upgrade, or move the file away to rebuild it"
        );
        // A commit that a power cut loses takes its positions with it, and is read again. So commits need no fsync.
        sql.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -262144;
             PRAGMA wal_autocheckpoint = 4000; PRAGMA journal_size_limit = 268435456; PRAGMA temp_store = MEMORY",
        )?;
        if format == 0 {
            let schema = include_str!("schema.sql");
            sql.execute_batch(&format!("BEGIN; {schema} PRAGMA user_version = {FORMAT}; COMMIT"))?;
        }
        Db::for_writing(sql)
    };
    open().with_context(|| format!("cannot open {}", path.display()))
}

/// Read-only connections, kept between requests.
pub(crate) struct Readers {
    path: PathBuf,
    idle: Mutex<Vec<Db>>,
}

impl Readers {
    pub fn new(path: PathBuf) -> Self {
        Readers { path, idle: Mutex::default() }
    }

    /// Runs `read` on one snapshot of the file.
    pub fn read<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().expect("no panic holds the lock").pop();
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = idle.map_or_else(|| Db::for_reading(Connection::open_with_flags(&self.path, flags)?), Ok)?;
        db.execute("BEGIN", [])?;
        let result = read(&db);
        db.execute("ROLLBACK", [])?;
        self.idle.lock().expect("no panic holds the lock").push(db);
        result
    }
}
