//! CSV run logs: `Logger_History`, DataStage's job runs, and any other whose columns are named or mapped.

mod cell;
mod layout;
mod row;

use std::io::{self, Read};

use csv::{ErrorKind, Reader, ReaderBuilder, StringRecord, Terminator};

use crate::collector::Collector;
use crate::keys::{Field, Key, Slot};
use crate::options::DateOrder;
use crate::report::quoted;
use crate::time::{OrderClue, order_clue};
pub(crate) use layout::Layout;
use layout::{Role, list, unquote};
use row::Rows;

/// Added after the input. The CSV reader takes all that follows an unclosed quote as one cell, and so this too.
const LAST_LINE: &str = "\0end\0";

/// `body` follows the header, and starts on `first_line`.
pub(crate) fn read(
    layout: &Layout,
    body: &mut dyn Read,
    first_line: usize,
    collector: &mut Collector,
) -> io::Result<()> {
    if !layout.unused.is_empty() {
        collector.warn("(columns)", || {
            format!(
                "columns not used: {}; to use one, pass --column FIELD=HEADER, metrics.NAME=HEADER or labels.NAME=HEADER",
                list(&layout.unused)
            )
        });
    }
    let terminator = [layout.terminator];
    let mut reader = reader(layout, body.chain(&terminator[..]).chain(LAST_LINE.as_bytes()));
    let mut rows = Rows::new(layout);
    let mut dates = Dates::new(layout);
    let (mut row, mut line) = (StringRecord::new(), first_line - 1);
    while dates.held.len() * layout.headers.len() <= collector.options.most_values() {
        let result = reader.read_record(&mut row);
        let after_previous = line + 1;
        line = after_previous.max((first_line + reader.position().line() as usize).saturating_sub(2));
        match result {
            Ok(false) => break,
            Ok(true) if row.as_slice() == LAST_LINE => break,
            Ok(true) if row.as_slice().ends_with(LAST_LINE) => {
                collector.refuse_input(Some(after_previous), "a quote opens here and is never closed".into());
            }
            Ok(true) if is_decoration(&row, layout) => {}
            Ok(true) => match misfit(&row, layout) {
                Some(cause) => collector.refuse_input(Some(line), cause),
                None => dates.pass(&row, line, |row, line, order| {
                    collector.begin(line);
                    rows.read(row, order, collector);
                }),
            },
            Err(error) if matches!(error.kind(), ErrorKind::Utf8 { .. }) => {
                collector.refuse_input(Some(line), "the text is not UTF-8; save the file as CSV UTF-8".into());
            }
            Err(error) => return Err(error.into()),
        }
    }
    if let Some((line, date)) = dates.ambiguous {
        let cause = format!(
            "{} could be day first or month first, and no other date settles it; pass --date-order dmy or mdy (for a \
             followed log, set date_order), or write dates as 2021-11-03",
            quoted(&date)
        );
        collector.refuse_input(Some(line), cause);
    }
    Ok(())
}

/// The order of day and month, if it is given or these rows settle it.
pub(crate) fn date_order(layout: &Layout, body: &[u8]) -> Option<DateOrder> {
    let mut dates = Dates::new(layout);
    for row in reader(layout, body).into_records().flatten().filter(|row| misfit(row, layout).is_none()) {
        dates.pass(&row, 0, |_, _, _| {});
    }
    dates.order
}

fn reader<R: Read>(layout: &Layout, body: R) -> Reader<R> {
    let mut builder = ReaderBuilder::new();
    builder
        .delimiter(layout.delimiter)
        .terminator(Terminator::Any(layout.terminator))
        .has_headers(false)
        .flexible(true);
    builder.from_reader(body)
}

/// An empty row, a rule, the header again, a comment, a spreadsheet's total, or the count that a SQL tool prints.
fn is_decoration(row: &StringRecord, layout: &Layout) -> bool {
    let name = layout.slot(Slot::Name).expect("a layout has a name column");
    let text = row.as_slice().trim();
    let is_count = || text.starts_with('(') && text.contains(" row") || text.ends_with("selected.");
    let is_total = || {
        let is_blank =
            |slot| layout.slot(slot).and_then(|index| row.get(index)).is_none_or(|cell| cell.trim().is_empty());
        text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("total"))
            && is_blank(Slot::Time)
            && is_blank(Slot::StartedAt)
            && row.iter().any(|cell| matches!(Key::of(cell).as_bytes(), b"total" | b"totals"))
    };
    is_total()
        || text.bytes().all(|byte| matches!(byte, b'-' | b'+' | b'=' | b' '))
        || row.get(name).is_some_and(|cell| unquote(cell.trim_start_matches('\u{feff}')) == layout.headers[name])
        || row.len() < layout.headers.len()
            && (text.starts_with('#') || is_count() || text.starts_with("Completion time"))
}

fn misfit(row: &StringRecord, layout: &Layout) -> Option<String> {
    let (cells, columns) = (row.len(), layout.headers.len());
    let is_short = cells < columns && layout.columns.iter().any(|(index, _)| *index >= cells);
    let is_long = cells > columns && row.iter().skip(columns).any(|cell| !cell.trim().is_empty());
    let hint = if is_long { "put quotes around a value that holds the separator" } else { "is it cut short?" };
    (is_short || is_long).then(|| format!("the row has {cells} cells and the header {columns}; {hint}"))
}

/// Holds rows back from the first ambiguous date until another date settles the order of day and month.
struct Dates {
    columns: Vec<usize>,
    order: Option<DateOrder>,
    ambiguous: Option<(usize, String)>,
    held: Vec<(StringRecord, usize)>,
}

impl Dates {
    fn new(layout: &Layout) -> Self {
        let is_date = |role: &Role| {
            matches!(role, Role::LoggedAt | Role::Field(Field::Slot(Slot::Time | Slot::StartedAt | Slot::BusinessDate)))
        };
        let columns = layout.columns.iter().filter(|(_, role)| is_date(role)).map(|(index, _)| *index).collect();
        Dates { columns, order: layout.date_order, ambiguous: None, held: Vec::new() }
    }

    fn pass(&mut self, row: &StringRecord, line: usize, mut read: impl FnMut(&StringRecord, usize, DateOrder)) {
        if self.order.is_none() {
            for cell in self.columns.iter().map(|index| unquote(&row[*index])) {
                match order_clue(cell) {
                    OrderClue::Proves(order) => self.order = self.order.or(Some(order)),
                    OrderClue::Ambiguous if self.ambiguous.is_none() => self.ambiguous = Some((line, cell.into())),
                    _ => {}
                }
            }
        }
        match self.order {
            Some(order) => {
                if self.ambiguous.take().is_some() {
                    std::mem::take(&mut self.held).into_iter().for_each(|(row, line)| read(&row, line, order));
                }
                read(row, line, order);
            }
            None if self.ambiguous.is_some() => self.held.push((row.iter().collect(), line)),
            None => read(row, line, DateOrder::DayFirst),
        }
    }
}
