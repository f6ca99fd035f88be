//! What a reader cannot learn from its input.

use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use events::{Text, Time};
use jiff::tz::TimeZone;
use serde::Deserialize;

use crate::keys::{Field, Key};
use crate::limits;

#[derive(Clone, Debug)]
pub struct Options {
    /// The zone of times that name none.
    pub time_zone: TimeZone,
    pub now: Time,
    /// When the input was written, if that was earlier: the time of events that give none.
    pub written_at: Option<Time>,
    /// For events that name none.
    pub owner: Option<Text>,
    /// For events that name none. Events of another are refused.
    pub environment: Option<Text>,
    pub arrival: Arrival,
    /// Which CSV column holds which field, where the header does not say.
    pub columns: Vec<Column>,
    /// When absent, a CSV file's own dates settle it, and all other input is day first.
    pub date_order: Option<DateOrder>,
    pub stamps: Stamps,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            time_zone: TimeZone::UTC,
            now: Time::now(),
            written_at: None,
            owner: None,
            environment: None,
            arrival: Arrival::Live,
            columns: Vec::new(),
            date_order: None,
            stamps: Stamps::default(),
        }
    }
}

impl Options {
    /// These options for input that arrives at `now`.
    pub fn at(&self, now: Time) -> Options {
        Options { now, ..self.clone() }
    }

    pub(crate) fn most_values(&self) -> usize {
        if self.arrival == Arrival::Live { limits::LIVE_VALUES } else { limits::FILE_VALUES }
    }
}

/// Decides `historical` and `received_at`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// At a sidecar: events over 24 hours old are historical.
    Live,
    /// All are historical, and each needs a time, or a second import would count it again.
    Import,
    /// Nothing is historical.
    Replay,
    /// On the way to a sidecar, which will decide.
    Outgoing,
}

/// How to read `03/11/2021`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl FromStr for DateOrder {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        match Key::of(text).as_bytes() {
            b"dmy" | b"dayfirst" => Ok(DateOrder::DayFirst),
            b"mdy" | b"monthfirst" => Ok(DateOrder::MonthFirst),
            _ => Err(format!("{text:?} is not a date order; allowed: dmy, mdy")),
        }
    }
}

impl TryFrom<String> for DateOrder {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// `FIELD=HEADER`: the CSV column that holds a field, `metrics.NAME` or `labels.NAME`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Column {
    pub(crate) field: Field,
    pub(crate) header: String,
}

impl FromStr for Column {
    type Err = String;
    fn from_str(text: &str) -> Result<Self, String> {
        let (field, header) = text.split_once('=').ok_or("expected FIELD=HEADER, such as name=JOB_NM")?;
        let field = Field::of_column(field.trim()).ok_or_else(|| {
            format!(
                "{field:?} is not a field; allowed: name, status, time, started_at, duration_s, rows, run_id, stage and \
                 the other event fields, metrics.NAME, labels.NAME"
            )
        })?;
        Ok(Column { field, header: header.trim().to_owned() })
    }
}

impl TryFrom<String> for Column {
    type Error = String;
    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

/// The last default time given out, shared by clones. Events with no time are a millisecond apart, so a batch runs
/// ahead of the clock; this keeps the next request behind it.
#[derive(Clone, Debug, Default)]
pub struct Stamps(Arc<AtomicI64>);

impl Stamps {
    /// Under sustained load the lead would otherwise grow without end.
    const MOST_MILLIS_AHEAD: i64 = 1000;

    pub(crate) fn first(&self, now: Time) -> Time {
        Time((self.0.load(Ordering::Relaxed) + 1).clamp(now.0, now.0 + Self::MOST_MILLIS_AHEAD))
    }

    pub(crate) fn used(&self, last: Time) {
        self.0.store(last.0, Ordering::Relaxed);
    }
}
