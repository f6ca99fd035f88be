//! The `[[job]]` blocks, and what they come to for one job.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, PoisonError};

use events::Text;
use globset::{GlobBuilder, GlobMatcher};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use limits::{Calendar, Method, Window};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::thresholds::{SlaTable, Thresholds};
use crate::schedule::Schedule;

/// One `[[job]]` block.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobConfig {
    #[serde(rename = "match")]
    pattern: Pattern,
    method: Option<Method>,
    window: Option<Window>,
    min_runs: Option<NonZeroU32>,
    group_by: Option<Vec<Text>>,
    #[serde(default)]
    sla: SlaTable,
    due: Option<Schedule>,
    #[serde(default, deserialize_with = "time_zone")]
    time_zone: Option<TimeZone>,
    holidays: Option<Vec<Holiday>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Pattern(GlobMatcher);

impl TryFrom<String> for Pattern {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, globset::Error> {
        Ok(Pattern(GlobBuilder::new(&text).backslash_escape(false).build()?.compile_matcher()))
    }
}

impl Pattern {
    fn text(&self) -> &str {
        self.0.glob().glob()
    }

    fn matches(&self, name: &str) -> bool {
        self.text() == name || (self.as_name().is_none() && self.0.is_match(name))
    }

    fn as_name(&self) -> Option<&str> {
        Some(self.text()).filter(|text| !text.contains(['*', '?', '[', '{']))
    }
}

fn time_zone<'de, D: Deserializer<'de>>(from: D) -> Result<Option<TimeZone>, D::Error> {
    let name = String::deserialize(from)?;
    let unknown = |_| D::Error::custom(format!("{name:?} is not a time zone, such as \"Europe/London\""));
    TimeZone::get(&name).map(Some).map_err(unknown)
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "WrittenDate")]
struct Holiday(Date);

/// TOML hands over a date that has no quotes as a table of one string.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a date, such as 2027-12-25")]
enum WrittenDate {
    Quoted(String),
    Bare(BTreeMap<String, String>),
}

impl TryFrom<WrittenDate> for Holiday {
    type Error = String;

    fn try_from(written: WrittenDate) -> Result<Self, String> {
        let text = match written {
            WrittenDate::Quoted(text) => text,
            WrittenDate::Bare(table) => table.into_values().collect(),
        };
        text.parse().map(Holiday).map_err(|_| format!("{text:?} is not a date, such as 2027-12-25"))
    }
}

/// How one job is watched.
#[derive(Debug)]
pub(super) struct Settings {
    pub limits: limits::Settings,
    pub group_by: Vec<Text>,
    pub due: Option<Schedule>,
    sla: SlaTable,
}

impl Settings {
    pub fn thresholds(&self, metric: &str) -> Thresholds {
        self.sla.get(metric).unwrap_or_else(|| Thresholds::default_for(metric))
    }

    pub fn zone(&self) -> &TimeZone {
        &self.limits.calendar.time_zone
    }
}

/// Every `[[job]]` block.
#[derive(Debug)]
pub struct Config {
    blocks: Vec<JobConfig>,
    time_zone: TimeZone,
    /// Jobs that match the same blocks share their settings.
    merged: Mutex<BTreeMap<Vec<usize>, Arc<Settings>>>,
}

impl Default for Config {
    fn default() -> Self {
        Config::new(&[], TimeZone::UTC)
    }
}

impl Config {
    pub fn new(blocks: &[JobConfig], time_zone: TimeZone) -> Self {
        Config { blocks: blocks.to_vec(), time_zone, merged: Mutex::default() }
    }

    /// This tries every block, so keep the answer.
    pub fn group_by(&self, name: &str) -> Vec<Text> {
        self.settings(name).group_by.clone()
    }

    /// The patterns that match none of `names`: likely slips of the pen.
    pub fn unmatched<'a>(&'a self, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
        let patterns = self.blocks.iter().map(|block| &block.pattern);
        patterns.filter(|pattern| !names.iter().any(|name| pattern.matches(name))).map(Pattern::text)
    }

    /// Jobs that are named in full, and so can be awaited before they have ever been seen.
    pub(super) fn named_jobs(&self) -> impl Iterator<Item = &str> {
        self.blocks.iter().filter_map(|block| block.pattern.as_name())
    }

    pub(super) fn settings(&self, name: &str) -> Arc<Settings> {
        let matching = (0..self.blocks.len()).filter(|at| self.blocks[*at].pattern.matches(name)).collect();
        let mut merged = self.merged.lock().unwrap_or_else(PoisonError::into_inner);
        merged.entry(matching).or_insert_with_key(|matching| Arc::new(self.merge(matching))).clone()
    }

    fn merge(&self, matching: &[usize]) -> Settings {
        let blocks = || matching.iter().map(|at| &self.blocks[*at]);
        let latest = || blocks().rev();
        let defaults = limits::Settings::default();
        let zone = latest().find_map(|block| block.time_zone.as_ref()).unwrap_or(&self.time_zone);
        let holidays = latest().find_map(|block| block.holidays.as_deref()).unwrap_or_default();
        Settings {
            limits: limits::Settings {
                method: latest().find_map(|block| block.method).unwrap_or(defaults.method),
                window: latest().find_map(|block| block.window).unwrap_or(defaults.window),
                min_runs: latest().find_map(|block| block.min_runs).map_or(defaults.min_runs, NonZeroU32::get),
                calendar: Calendar::new(zone.clone(), holidays.iter().map(|holiday| holiday.0)),
            },
            group_by: latest().find_map(|block| block.group_by.clone()).unwrap_or_default(),
            due: latest().find_map(|block| block.due.clone()),
            sla: blocks().fold(SlaTable::default(), |table, block| table.overlaid(&block.sla)),
        }
    }
}
