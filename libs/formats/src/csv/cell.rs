//! Statuses, numbers and nulls as run logs and spreadsheets write them.

use std::borrow::Cow;
use std::ops::Range;

use events::Phase;
use jiff::SignedDuration;
use jiff::civil::date;

use crate::keys::{Key, parse_number};
use crate::report::quoted;

/// A null in any column. `NA` may be a customer or a region.
#[inline]
pub(super) fn is_null(cell: &str) -> bool {
    matches!(cell, "" | "NULL" | "null" | "Null" | "(null)" | "\\N" | "-")
}

/// A null where a number or a time is expected.
#[inline]
pub(super) fn is_no_value(cell: &str) -> bool {
    cell.len() <= 4 && matches!(Key::of(cell).as_bytes(), b"na" | b"nan" | b"nat" | b"none" | b"")
}

/// Text copied from a page may hold no-break spaces, which would make one customer two.
#[inline]
pub(super) fn text(cell: &str) -> Cow<'_, str> {
    if cell.is_ascii() { cell.into() } else { cell.replace('\u{a0}', " ").into() }
}

/// Reads a date or time with `read`, or else as a spreadsheet's count of days, which is what its cell shows once it has
/// lost its format.
#[inline]
pub(super) fn dated<T>(cell: &str, read: impl Fn(&str) -> Result<T, String>) -> Result<T, String> {
    const YEARS_2000_TO_2099: Range<f64> = 36_526.0..73_051.0;
    read(cell).or_else(|cause| {
        let days = cell.replace(',', ".").parse().ok().filter(|days| YEARS_2000_TO_2099.contains(days)).ok_or(cause)?;
        let since_day_zero = SignedDuration::from_millis((days * 86_400_000.0).round() as i64);
        read(&date(1899, 12, 30).at(0, 0, 0, 0).saturating_add(since_day_zero).to_string())
    })
}

/// `None` for a run that has not begun.
pub(super) fn status(cell: &str, has_end: bool) -> Result<Option<Phase>, String> {
    Ok(Some(match Key::of(cell).as_bytes() {
        b"s" | b"rnw" if !has_end => Phase::Started,
        b"rnf" | b"rns" if !has_end => Phase::Running,
        b"completed"
        | b"complete"
        | b"success"
        | b"succeeded"
        | b"successful"
        | b"ok"
        | b"done"
        | b"finished"
        | b"finishedok"
        | b"finishedwithwarnings"
        | b"warning"
        | b"s"
        | b"c"
        | b"w"
        | b"fok"
        | b"fww"
        | b"rnw"
        | b"fin" => Phase::Completed,
        b"failed"
        | b"failure"
        | b"fail"
        | b"error"
        | b"crashed"
        | b"finishedwithfatals"
        | b"f"
        | b"e"
        | b"fwf"
        | b"cra"
        | b"syn"
        | b"rnf"
        | b"rns" => Phase::Failed,
        b"aborted" | b"cancelled" | b"canceled" | b"killed" | b"stopped" | b"terminated" | b"skipped" | b"a"
        | b"stp" => Phase::Aborted,
        b"started" | b"start" | b"sta" => Phase::Started,
        b"running" | b"inprogress" | b"r" | b"run" => Phase::Running,
        b"queued" | b"scheduled" | b"pending" | b"waiting" | b"q" | b"que" | b"sch" => return Ok(None),
        _ => {
            return Err(format!(
                "{} is not a known status; export one of Started, Running, Completed, Failed, Aborted",
                quoted(cell)
            ));
        }
    }))
}

/// Reads a file's numbers, which may have thousands separators and a decimal comma.
pub(super) struct Numbers {
    delimiter: u8,
    /// As far as the file has shown.
    decimal_mark: Option<char>,
}

impl Numbers {
    pub fn new(delimiter: u8) -> Self {
        Numbers { delimiter, decimal_mark: None }
    }

    #[inline]
    pub fn read(&mut self, cell: &str, is_count: bool) -> Result<f64, String> {
        if let Ok(whole) = cell.parse::<i64>() {
            return Ok(whole as f64);
        }
        let bare: String = cell.chars().filter(|c| !c.is_whitespace() && !matches!(c, '\'' | '’')).collect();
        let Some(last) = bare.rfind(['.', ',']) else { return parse_number(&bare).or_else(|_| parse_number(cell)) };
        let (whole, mark, fraction) = (&bare[..last], char::from(bare.as_bytes()[last]), &bare[last + 1..]);
        let leading = whole.trim_start_matches(['-', '+']);
        let is_group = |digits: &str| digits.len() == 3 && digits.bytes().all(|byte| byte.is_ascii_digit());
        let is_decimal = if whole.contains(mark) {
            false
        } else if !is_group(fraction) || !(1..=3).contains(&leading.len()) || leading.starts_with('0') {
            self.decimal_mark = Some(mark);
            true
        } else {
            self.is_decimal_mark(mark, fraction, is_count).ok_or_else(|| {
                format!("{} could be a fraction or thousands; export numbers with no thousands separator", quoted(cell))
            })?
        };
        let (whole, fraction) = if is_decimal { (whole, fraction) } else { (&bare[..], "") };
        let groups: Vec<&str> = whole.split(['.', ',']).collect();
        // India groups by two.
        let is_grouped =
            groups[1..].iter().all(|group| group.len() >= 2) && groups.last().is_some_and(|last| is_group(last));
        let plain =
            if groups.len() == 1 || is_grouped { format!("{}.{fraction}", groups.concat()) } else { String::new() };
        parse_number(&plain).map_err(|_| format!("{} is not a finite number, such as 1200 or 0.5", quoted(cell)))
    }

    /// For `1,234` and `1.234`.
    fn is_decimal_mark(&self, mark: char, fraction: &str, is_count: bool) -> Option<bool> {
        match (self.decimal_mark, self.delimiter, mark) {
            _ if is_count && fraction != "000" => Some(false),
            (Some(known), ..) => Some(known == mark),
            (None, b';', _) => is_count.then_some(false),
            (None, _, '.') => Some(true),
            (None, delimiter, _) => (is_count || delimiter == b',').then_some(false),
        }
    }
}
