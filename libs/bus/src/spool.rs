//! The sidecar's spool: a local log with a record for each group commit.

use std::path::Path;

use anyhow::Result;
use events::Time;
use rusqlite::{Connection, OptionalExtension};
use xxhash_rust::xxh3::xxh3_64;

use crate::Batch;
use crate::local::Local;
use crate::log::{Channel, Outgoing};

/// A record's key is a checksum of its value, which is a [`Batch`]. The file's format number covers both, and the Avro
/// schemas that wrote the batch: a change to those schemas needs a migration here.
pub struct Spool {
    log: Local,
    reader: Connection,
}

/// One group commit.
pub struct Spooled {
    pub id: i64,
    pub spooled_at: Time,
    pub size: usize,
    /// The bytes as they were found, if they are damaged.
    pub batch: Result<Batch, Vec<u8>>,
}

impl Spool {
    pub fn open(data_dir: &Path) -> Result<Spool> {
        Spool::on(Local::open(&data_dir.join("spool.sqlite"), None)?)
    }

    fn on(log: Local) -> Result<Spool> {
        Ok(Spool { reader: log.connect()?, log })
    }

    /// For another thread.
    pub fn share(&self) -> Result<Spool> {
        Spool::on(self.log.clone())
    }

    /// Syncs a batch to disk and gives its id. The same write drops the batches up to `forwarded`.
    pub fn append(&self, batch: &Batch, forwarded: i64) -> Result<i64> {
        let (bytes, mut outgoing) = (batch.as_bytes(), Outgoing::default());
        outgoing.push(Channel::Spool, None, &xxh3_64(bytes).to_le_bytes(), |value| value.extend_from_slice(bytes));
        self.log.write(&[&outgoing], Some(forwarded))
    }

    pub fn trim(&self, forwarded: i64) -> Result<()> {
        self.log.write(&[], Some(forwarded)).map(drop)
    }

    pub fn first_after(&self, id: i64) -> Result<Option<Spooled>> {
        let mut query = self
            .reader
            .prepare_cached("SELECT id, appended_at, key, value FROM records WHERE id > ? ORDER BY id LIMIT 1")?;
        let found = query.query_row([id], |row| {
            let (checksum, bytes) = (row.get_ref(2)?.as_bytes()?, row.get_ref(3)?.as_bytes()?);
            let batch = Batch::from_bytes(bytes).filter(|_| checksum == xxh3_64(bytes).to_le_bytes());
            let batch = batch.ok_or_else(|| bytes.to_vec());
            Ok(Spooled { id: row.get(0)?, spooled_at: Time(row.get(1)?), size: bytes.len(), batch })
        });
        Ok(found.optional()?)
    }

    /// The bytes of all batches.
    pub fn size(&self) -> Result<usize> {
        let size: i64 =
            self.reader.query_row("SELECT ifnull(sum(length(value)), 0) FROM records", [], |row| row.get(0))?;
        Ok(size as usize)
    }
}
