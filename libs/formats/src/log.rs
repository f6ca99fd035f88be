//! A log that is still being written: its last record may be unfinished, and a bad line must hide no other.

use events::Status;
use memchr::{memchr, memchr_iter, memrchr};

use crate::collector::Collector;
use crate::csv::{self, Layout};
use crate::json::{self, Json, syntax};
use crate::options::Options;
use crate::report::{Report, quoted};

/// How much of a file's start is searched for a CSV header.
pub const LOG_HEAD_BYTES: usize = 64 * 1024;

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// The part of a log that has not been read yet.
pub struct Appended<'a> {
    /// Up to [`LOG_HEAD_BYTES`] from the start of the file.
    pub head: &'a [u8],
    pub bytes: &'a [u8],
    /// The place of `bytes` in the file, and the line that they start on.
    pub offset: u64,
    pub line: usize,
    /// Nothing more will be added, so an unfinished record is a bad one.
    pub is_final: bool,
}

/// Reads the whole records, and returns how many bytes they take.
pub fn read_appended(log: &Appended, options: &Options, mut each: impl FnMut(Status)) -> (usize, Report) {
    let mut collector = Collector::new(options, &mut each);
    let whole_lines = &log.head[..memrchr(b'\n', log.head).map_or(0, |end| end + 1)];
    let is_json = json::recognises(log.head.strip_prefix(BYTE_ORDER_MARK).unwrap_or(log.head));
    let length = match (!is_json).then(|| Layout::find(whole_lines, options)) {
        Some(Ok(mut layout)) => {
            layout.date_order = csv::date_order(&layout, &whole_lines[layout.body..]);
            read_rows(log, &layout, &mut collector)
        }
        Some(Err(cause)) if !json::has_event_lines(log.head) => read_objects(log, Some(&cause), &mut collector),
        _ => read_objects(log, None, &mut collector),
    };
    (length, collector.into_report())
}

fn read_rows(log: &Appended, layout: &Layout, collector: &mut Collector) -> usize {
    /// A quoted cell may hold line breaks. One that holds more than this many is taken for a stray quote.
    const MOST_LINES_IN_A_ROW: usize = 50;
    let header = (layout.body as u64).saturating_sub(log.offset).min(log.bytes.len() as u64) as usize;
    let mut line = log.line + count_lines(&log.bytes[..header]);
    let mut read = |rows: &[u8]| {
        csv::read(layout, &mut &rows[..], line, collector).expect("bytes in memory can be read");
        line += count_lines(rows);
    };
    let (mut start, mut end) = (header, header);
    loop {
        let rest = &log.bytes[end..];
        let mut line_ends = memchr_iter(b'\n', rest).map(|at| at + 1).take(MOST_LINES_IN_A_ROW);
        if let Some(length) = line_ends.find(|length| !layout.leaves_quote_open(&rest[..*length])) {
            end += length;
            continue;
        }
        let is_stray = log.is_final || memchr_iter(b'\n', rest).nth(MOST_LINES_IN_A_ROW - 1).is_some();
        if rest.is_empty() || !is_stray {
            read(&log.bytes[start..end]);
            return end;
        }
        end += memchr(b'\n', rest).map_or(rest.len(), |at| at + 1);
        read(&log.bytes[start..end]);
        start = end;
    }
}

/// `not_csv` says why a file that shows no JSON so far is no run log either.
fn read_objects(log: &Appended, not_csv: Option<&str>, collector: &mut Collector) -> usize {
    let (mut at, mut line) = (0, log.line);
    loop {
        let rest = &log.bytes[at..];
        let rest_of_line = || memchr(b'\n', rest).map(|end| end + 1).or(log.is_final.then_some(rest.len()));
        let length = match rest {
            [] => return at,
            [b' ' | b'\t' | b'\r' | b'\n' | b',' | b']' | 0, ..] | [b'[', b'{' | b'\r' | b'\n' | b']', ..] => 1,
            _ if rest.starts_with(BYTE_ORDER_MARK) => BYTE_ORDER_MARK.len(),
            [b'{', ..] => match Json::parse(rest, collector.options.most_values()) {
                Ok((value, length)) => {
                    collector.begin(line);
                    json::read_object(&value, collector);
                    length
                }
                Err(error) => {
                    let Some(length) = rest_of_line().filter(|_| log.is_final || !error.is_eof()) else { return at };
                    if error.is_data() {
                        collector.refuse_wide_object(line);
                    } else {
                        let (line, cause) = syntax::explain(&error, rest, line, 0);
                        collector.refuse_input(Some(line), cause);
                    }
                    length
                }
            },
            _ => {
                let Some(length) = rest_of_line() else { return at };
                let text = quoted(String::from_utf8_lossy(&rest[..length]).trim());
                let why = not_csv.map(|cause| format!(" (the file: {cause})")).unwrap_or_default();
                collector.refuse_input(Some(line), format!("{text} is not a JSON object{why}"));
                length
            }
        };
        line += count_lines(&rest[..length]);
        at += length;
    }
}

fn count_lines(bytes: &[u8]) -> usize {
    memchr_iter(b'\n', bytes).count()
}
