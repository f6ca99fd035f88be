//! Reads the local log. Ids order all topics, so there is nothing to merge.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use events::Time;
use rusqlite::Connection;

use crate::log::{END, Lane, Next, Raw, Source};

const SCAN_IDS: i64 = 4_000;
const SCAN_BYTES: usize = 2 << 20;

pub struct LocalSource {
    connection: Connection,
    lanes: Vec<Lane>,
    /// Every record up to this id has been fetched, or is of another topic.
    scanned: i64,
    last_id: i64,
    fetched: VecDeque<Raw>,
    current: Option<Raw>,
}

impl LocalSource {
    pub fn new(connection: Connection, mut lanes: Vec<Lane>) -> Result<Self> {
        let last_id = last_id(&connection)?;
        for lane in &mut lanes {
            if lane.next == END {
                lane.next = last_id + 1;
            } else if lane.next > last_id + 1 {
                tracing::warn!(
                    "the log is shorter than the saved position in {}: reading it from its start",
                    lane.topic
                );
                lane.next = 0;
            }
        }
        let first_id: Option<i64> = connection.query_row("SELECT min(id) FROM records", [], |row| row.get(0))?;
        let start = lanes.iter().map(|lane| lane.next).min().unwrap_or(0).max(first_id.unwrap_or(last_id + 1));
        Ok(LocalSource { connection, lanes, scanned: start - 1, last_id, fetched: VecDeque::new(), current: None })
    }

    fn scan(&mut self) -> Result<()> {
        let until = self.last_id.min(self.scanned + SCAN_IDS);
        let mut query = self.connection.prepare_cached(
            "SELECT id, topic, appended_at, key, value FROM records WHERE id > ? AND id <= ? ORDER BY id",
        )?;
        let mut rows = query.query([self.scanned, until])?;
        let mut bytes = 0;
        while let Some(row) = rows.next()? {
            let (offset, topic) = (row.get(0)?, row.get_ref(1)?.as_str()?);
            let Some(lane) = self.lanes.iter().find(|lane| lane.topic == topic && lane.next <= offset) else {
                continue;
            };
            let (appended_at, key, value): (_, _, Vec<u8>) = (Time(row.get(2)?), row.get(3)?, row.get(4)?);
            bytes += value.len();
            self.fetched.push_back(Raw { channel: lane.channel, partition: 0, offset, appended_at, key, value });
            self.scanned = offset;
            if bytes > SCAN_BYTES {
                return Ok(());
            }
        }
        self.scanned = until;
        Ok(())
    }

    fn pass(&mut self, id: i64) {
        self.lanes.iter_mut().for_each(|lane| lane.next = lane.next.max(id + 1));
    }
}

fn last_id(connection: &Connection) -> Result<i64> {
    let mut query =
        connection.prepare_cached("SELECT ifnull(max(seq), 0) FROM sqlite_sequence WHERE name = 'records'")?;
    Ok(query.query_row([], |row| row.get(0))?)
}

impl Source for LocalSource {
    fn next(&mut self) -> Result<Next<'_>> {
        loop {
            if let Some(raw) = self.fetched.pop_front() {
                self.pass(raw.offset);
                return Ok(Next::Record(self.current.insert(raw)));
            }
            self.pass(self.scanned);
            let asked_at = Time::now();
            self.last_id = last_id(&self.connection)?;
            if self.scanned >= self.last_id {
                return Ok(Next::Level(asked_at));
            }
            self.scan()?;
        }
    }

    fn lanes(&self) -> &[Lane] {
        &self.lanes
    }

    fn lag(&self) -> i64 {
        (self.last_id - self.scanned).max(0) + self.fetched.len() as i64
    }

    fn poll_interval(&self) -> Duration {
        Duration::from_millis(50)
    }
}
