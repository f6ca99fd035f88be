//! A connection, with cached statements and the codec of stored records.

use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use events::avro::{self, Schema, SchemaRef};
use events::{Command, Note, Outlier, Record, Refresh, Run, Sla, Text, Time, Topic};
use rusqlite::{Connection, Params, Row};

pub(crate) struct Db {
    sql: Connection,
    /// Every schema that has written to the file, so that history outlives an upgrade.
    schemas: Vec<Schema>,
}

impl Db {
    pub fn for_writing(sql: Connection) -> Result<Self> {
        for topic in Topic::ALL {
            sql.execute("INSERT OR IGNORE INTO schemas VALUES (?)", [topic.schema_text()])?;
        }
        Self::for_reading(sql)
    }

    pub fn for_reading(sql: Connection) -> Result<Self> {
        sql.set_prepared_statement_cache_capacity(128);
        let mut db = Db { sql, schemas: Vec::new() };
        db.schemas = db.all("SELECT text FROM schemas", [], |row| Ok(row.get_ref(0)?.as_str()?.parse()?))?;
        Ok(db)
    }

    /// Returns how many rows changed.
    pub fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.sql.prepare_cached(sql)?.execute(params)?)
    }

    /// Returns the new row's id.
    pub fn insert(&self, sql: &str, params: impl Params) -> Result<i64> {
        Ok(self.sql.prepare_cached(sql)?.insert(params)?)
    }

    pub fn each(&self, sql: &str, params: impl Params, mut visit: impl FnMut(&Row) -> Result<()>) -> Result<()> {
        let mut statement = self.sql.prepare_cached(sql)?;
        let mut rows = statement.query(params)?;
        while let Some(row) = rows.next()? {
            visit(row)?;
        }
        Ok(())
    }

    pub fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.sql.prepare_cached(sql)?.query_and_then(params, read)?.collect()
    }

    pub fn first<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Option<T>> {
        self.sql.prepare_cached(sql)?.query_and_then(params, read)?.next().transpose()
    }

    /// The first column of the first row, unless there is no row or it is null.
    pub fn number(&self, sql: &str, params: impl Params) -> Result<Option<i64>> {
        Ok(self.first(sql, params, |row| Ok(row.get(0)?))?.flatten())
    }

    /// The records in the first column.
    pub fn records<T: Stored>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.all(sql, params, |row| self.record(row, 0))
    }

    pub fn record<T: Stored>(&self, row: &Row, column: usize) -> Result<T> {
        let (writer, datum) = SchemaRef::split(row.get_ref(column)?.as_blob()?)?;
        let schema = self.schemas.iter().find(|schema| SchemaRef::fingerprint_of(schema) == writer);
        T::unwrap(avro::read_datum(T::TOPIC, schema.context("a stored record has an unknown schema")?, datum)?)
    }
}

/// Replaces `out` with a record as the `record` columns hold it.
pub(crate) fn encode(record: &Record, out: &mut Vec<u8>) {
    static HEADERS: LazyLock<Vec<SchemaRef>> =
        LazyLock::new(|| Topic::ALL.iter().map(|topic| SchemaRef::fingerprint_of(avro::schema(*topic))).collect());
    out.clear();
    HEADERS[record.topic() as usize].write(out);
    avro::write_datum(record, out);
}

pub(crate) fn text(row: &Row, column: usize) -> Result<Option<Text>> {
    Ok(row.get_ref(column)?.as_str_or_null()?.map(Text::new))
}

pub(crate) fn time(row: &Row, column: usize) -> Result<Option<Time>> {
    Ok(row.get::<_, Option<i64>>(column)?.map(Time))
}

/// The `source` of findings and troubles, which says what their record is.
pub(crate) struct Source;

impl Source {
    pub const RUN: i64 = 0;
    pub const OUTLIER: i64 = 1;
    pub const SLA: i64 = 2;
    pub const DEADLINE: i64 = 3;
}

pub(crate) trait Stored: Sized {
    const TOPIC: Topic;
    fn unwrap(record: Record) -> Result<Self>;
}

macro_rules! stored {
    ($($type:ident in $topic:ident),+) => {$(
        impl Stored for $type {
            const TOPIC: Topic = Topic::$topic;
            fn unwrap(record: Record) -> Result<Self> {
                match record {
                    Record::$type(record) => Ok(record),
                    other => bail!("a stored record is of {}", other.topic()),
                }
            }
        }
    )+};
}

stored!(Run in Runs, Outlier in Outliers, Sla in Sla, Refresh in Refreshes, Command in Commands, Note in Notes);
