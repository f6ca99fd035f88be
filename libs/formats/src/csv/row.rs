//! One row of a run log as an event.

use csv::StringRecord;
use events::{Id, Phase, Status, Text, Time};
use jiff::tz::TimeZone;

use super::cell::{self, Numbers, dated, is_no_value, is_null};
use super::layout::{Layout, Role, unquote};
use crate::collector::Collector;
use crate::edge::connect;
use crate::json::Json;
use crate::keys::{Field, Slot};
use crate::native::set_field;
use crate::options::DateOrder;
use crate::time::{read_day, read_time};

pub(super) struct Rows<'a> {
    layout: &'a Layout,
    numbers: Numbers,
    /// Rows have a start or an end, so that each is a run. Otherwise each is an event, to be paired with others.
    whole_runs: bool,
    label_count: usize,
    metric_count: usize,
}

/// The cells that have a meaning only together.
#[derive(Default)]
struct Parts<'a> {
    start: Option<Time>,
    end: Option<[Time; 2]>,
    logged_at: Option<Time>,
    elapsed: Option<f64>,
    status: Option<(&'a str, &'a str)>,
    row_id: Option<&'a str>,
    source: Option<Text>,
    target: Option<Text>,
}

impl<'a> Rows<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        let count = |is: fn(&Role) -> bool| layout.columns.iter().filter(|(_, role)| is(role)).count();
        let duration = layout.column(&Role::Field(Field::Metric("duration_s".into())));
        let time_header = layout.slot(Slot::Time).map(|index| layout.headers[index].to_ascii_lowercase());
        let names_an_end = time_header
            .is_some_and(|header| ["end", "finish", "complet", "done"].iter().any(|word| header.contains(word)));
        Rows {
            layout,
            numbers: Numbers::new(layout.delimiter),
            whole_runs: layout.slot(Slot::StartedAt).or(duration).is_some()
                || layout.slot(Slot::Status).is_none()
                || names_an_end,
            label_count: count(|role| matches!(role, Role::Field(Field::Label(_)))),
            metric_count: count(|role| matches!(role, Role::Field(Field::Metric(_)))),
        }
    }

    pub fn read(&mut self, row: &StringRecord, order: DateOrder, collector: &mut Collector) {
        let (layout, options) = (self.layout, collector.options);
        let zone = if layout.is_utc { &TimeZone::UTC } else { &options.time_zone };
        let (mut event, mut parts) = (Status::default(), Parts::default());
        let (mut labels, mut metrics) = (Vec::with_capacity(self.label_count), Vec::with_capacity(self.metric_count));
        let mut is_run = true;
        for (index, role) in &layout.columns {
            let (header, cell) = (layout.headers[*index].as_str(), unquote(&row[*index]));
            if is_null(cell) {
                continue;
            }
            let mut result = Ok(());
            match role {
                Role::Field(Field::Label(name)) => labels.push((name.clone(), Text::new(cell::text(cell)))),
                Role::Field(Field::Slot(Slot::Status)) => parts.status = Some((header, cell)),
                Role::Field(Field::Slot(Slot::Source)) => parts.source = Some(cell.into()),
                Role::Field(Field::Slot(Slot::Target)) => parts.target = Some(cell.into()),
                Role::RowId => parts.row_id = Some(cell),
                Role::RunType => is_run = !["VAL", "RES"].iter().any(|other| other.eq_ignore_ascii_case(cell)),
                Role::Field(
                    Field::Slot(Slot::Time | Slot::StartedAt | Slot::BusinessDate | Slot::Attempt) | Field::Metric(_),
                )
                | Role::Elapsed
                | Role::LoggedAt
                    if is_no_value(cell) => {}
                Role::Field(Field::Metric(name)) => {
                    let is_count = name.starts_with("rows") || name.ends_with("bytes");
                    result = self.numbers.read(cell, is_count).map(|value| metrics.push((name.clone(), value)));
                }
                Role::Elapsed => parts.elapsed = self.numbers.read(cell, false).ok(),
                Role::LoggedAt => {
                    parts.logged_at =
                        dated(cell, |cell| read_time(cell, order, &TimeZone::UTC)).ok().map(|[time, _]| time)
                }
                Role::Field(Field::Slot(Slot::Time)) => {
                    result = dated(cell, |cell| read_time(cell, order, zone)).map(|end| parts.end = Some(end))
                }
                Role::Field(Field::Slot(Slot::StartedAt)) => {
                    result =
                        dated(cell, |cell| read_time(cell, order, zone)).map(|[start, _]| parts.start = Some(start));
                }
                Role::Field(Field::Slot(Slot::BusinessDate)) => {
                    result = dated(cell, |cell| read_day(cell, order)).map(|day| event.business_date = Some(day));
                }
                Role::Field(Field::Slot(slot)) => {
                    result = set_field(&mut event, *slot, &Json::Text(cell::text(cell)), options)
                }
                Role::Ignored => {}
            }
            collector.check(header, result);
        }
        (event.labels, event.metrics) = (labels.into(), metrics.into());
        let edge = connect(parts.source.as_slice(), parts.target.as_slice(), &mut event.source_to_target);
        collector.check("target", edge);
        is_run &= self.set_course(&parts, &mut event, collector);
        if collector.has_faults() {
            collector.refuse(&event.name);
        } else if is_run {
            collector.accept(event);
        }
    }

    /// Sets the status, the times and the run id. False if there is no run to report.
    fn set_course(&self, parts: &Parts, event: &mut Status, collector: &mut Collector) -> bool {
        // In the hour that is repeated when clocks go back, an end may read as earlier than its start.
        let end = parts.end.map(|[first, second]| if Some(first) < parts.start { second } else { first });
        let elapsed = event.metrics.get("duration_s").copied().or(parts.elapsed).filter(|seconds| *seconds >= 0.0);
        let has_end_column = self.layout.slot(Slot::Time).is_some();
        let has_end = end.is_some() || !has_end_column || elapsed > Some(0.0) && parts.start.is_none();
        event.status = match parts.status {
            Some((header, text)) => match collector.check(header, cell::status(text, has_end)) {
                Some(Some(status)) => status,
                _ => return false,
            },
            None if has_end => Phase::Completed,
            None => Phase::Started,
        };
        (event.time, event.started_at) = match (parts.start, end.or(parts.logged_at.filter(|_| parts.start.is_none())))
        {
            (Some(start), Some(end)) => (end, Some(start)),
            (Some(start), None) if !event.status.is_end() => (start, Some(start)),
            (Some(start), None) => elapsed.map_or((start, None), |seconds| (start.plus_seconds(seconds), Some(start))),
            (None, Some(end)) => {
                (end, elapsed.filter(|_| event.status.is_end()).map(|seconds| end.plus_seconds(-seconds)))
            }
            (None, None) => {
                if !collector.has_faults() {
                    collector.fault("time", "the row has neither a start nor an end".into());
                }
                return false;
            }
        };
        if event.run_id.is_none() && self.whole_runs {
            event.run_id =
                Some(parts.row_id.map_or_else(|| run_id(event, parts.start.unwrap_or(event.time)), Text::new));
        }
        true
    }
}

/// Made of what stays the same when a row is read again after its run has ended.
fn run_id(event: &Status, start: Time) -> Text {
    let id = Id::of(start.0.to_le_bytes()).and_maybe(event.stage.as_deref()).and_maybe(event.task.as_deref());
    let id = id.and_number(event.business_date.map_or(0, |day| day.0));
    let id = event.source_to_target.iter().fold(id, |id, edge| id.and_maybe(edge.target.as_deref()));
    event.labels.iter().fold(id, |id, (name, value)| id.and(&**name).and(&**value)).text()
}
