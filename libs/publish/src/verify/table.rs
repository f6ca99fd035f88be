//! Streams the records of a delimited file, past titles and empty rows.

use std::io::{Cursor, Read, Take};
use std::mem;

use anyhow::{Result, ensure};
use csv::{ByteRecord, Reader, ReaderBuilder, Terminator};

use super::schema::Schema;

const SAMPLE_BYTES: u64 = 256 * 1024;
const SAMPLE_RECORDS: usize = 100;
/// Without a limit, one unclosed quote would read the rest of the file into memory.
const LONGEST_RECORD: u64 = 16_000_000;
const TRAILER_MARKERS: [&str; 7] = ["TRAILER", "TRL", "TLR", "FOOTER", "EOF", "END", "T"];
const HEADER_MARKERS: [&str; 3] = ["HEADER", "HDR", "H"];

#[derive(clap::Args)]
#[command(next_help_heading = "The file's layout")]
pub struct Layout {
    /// The last record is a trailer. It starts with MARKER [default: TRAILER, TRL, TLR, FOOTER, EOF, END or T]
    #[arg(long, value_name = "MARKER", require_equals = true, group = "checks")]
    pub trailer: Option<Option<String>>,
    /// The trailer's field that holds the record count; the marker is field 1
    #[arg(long, value_name = "N", requires = "trailer")]
    pub count_field: Option<usize>,
    /// The sender's record count includes the header and trailer
    #[arg(long)]
    pub count_all: bool,
    /// No row names the columns
    #[arg(long)]
    no_header: bool,
    /// One character, or `tab` [default: the best fit of comma, semicolon, tab and bar]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// Each line is a record, with no header or quoting: for fixed-width files and JSON Lines
    #[arg(long, conflicts_with_all = ["delimiter", "schema"])]
    lines: bool,
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] => Ok(*byte),
        _ => Err("expected one ASCII character, or tab"),
    }
}

/// The number of fields up to the last that is not empty.
pub fn extent(record: &ByteRecord) -> usize {
    record.iter().rposition(|field| !is_blank(field)).map_or(0, |last| last + 1)
}

fn is_blank(text: &[u8]) -> bool {
    text.iter().all(|byte| byte.is_ascii_whitespace() || *byte == 0x1a)
}

/// What follows one of `markers` at the start of a record.
fn after_marker(record: &ByteRecord, markers: &[&str]) -> Option<Vec<String>> {
    let mut fields: Vec<_> = record.iter().take(extent(record)).map(String::from_utf8_lossy).collect();
    let first = fields.drain(..fields.len().min(1)).next()?;
    let rest = markers.iter().find_map(|marker| {
        let (start, rest) = first.trim_start().split_at_checked(marker.len())?;
        // `h1` and `end_date` are names, while a fixed-width record runs straight on into a long number.
        let is_name = rest.starts_with(|c: char| c.is_alphabetic() || c == '_' || c.is_numeric() && rest.len() < 3);
        (start.eq_ignore_ascii_case(marker) && !is_name).then_some(rest)
    })?;
    // A trailer need not use the delimiter of the data.
    let packed = rest.split([',', ';', '|', '\t', ' ', '\r']).map(|part| part.trim_start_matches([':', '=']));
    let fields = packed.filter(|part| !part.is_empty()).chain(fields.iter().map(|field| field.trim()));
    Some(fields.map(str::to_owned).collect())
}

pub struct Table {
    reader: Reader<Take<Box<dyn Read>>>,
    /// One record is held back, because only the end of the file shows that it is the trailer.
    ahead: ByteRecord,
    ahead_end: Option<u64>,
    trailer_markers: Option<Vec<String>>,
    pub header: Option<ByteRecord>,
    /// Records above the data, the header among them.
    pub leading: u64,
    /// Rows of nothing but delimiters, which a sender may have counted.
    pub empty_rows: u64,
    /// The fields after the marker, once the end is reached.
    pub trailer: Option<Vec<String>>,
}

impl Table {
    pub fn open(mut text: Box<dyn Read>, layout: &Layout, schema: Option<&Schema>) -> Result<Table> {
        let mut sample = Vec::new();
        text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
        // With one terminator the reader's line numbers hold for CRLF too; cells are trimmed of the CR.
        let line_end = if sample.contains(&b'\n') { b'\n' } else { b'\r' };
        let dialect = |delimiter| {
            let mut builder = ReaderBuilder::new();
            builder.has_headers(false).flexible(true).terminator(Terminator::Any(line_end));
            builder.delimiter(delimiter).quoting(!layout.lines);
            builder
        };
        let rows = |delimiter| -> Vec<_> {
            let rows = dialect(delimiter).from_reader(&sample[..]).into_byte_records().flatten();
            rows.filter(|row| !is_blank(row.as_slice())).take(SAMPLE_RECORDS).collect()
        };
        let fit = |delimiter: &u8| {
            let rows = rows(*delimiter);
            let named = schema.and_then(|schema| rows.iter().map(|row| named_columns(schema, row)).max());
            let (count, width) = commonest(rows.iter().map(ByteRecord::len));
            (named, if width > 1 { (count, width) } else { (0, 0) })
        };
        let delimiter = layout.delimiter.or_else(|| b"|\t;,".iter().copied().max_by_key(fit)).unwrap_or(b',');
        let rows = rows(delimiter);
        let is_header_record = |row| layout.trailer.is_some() && after_marker(row, &HEADER_MARKERS).is_some();
        let skipped = usize::from(rows.first().is_some_and(is_header_record));
        let header = match layout.no_header || layout.lines {
            true => None,
            false => find_header(&rows[skipped..], schema).map(|at| at + skipped),
        };
        let usual = || TRAILER_MARKERS.map(String::from).to_vec();
        let mut builder = dialect(delimiter);
        let whole: Box<dyn Read> = Box::new(Cursor::new(sample).chain(text));
        let mut table = Table {
            reader: builder.buffer_capacity(128 * 1024).from_reader(whole.take(0)),
            ahead: ByteRecord::new(),
            ahead_end: None,
            trailer_markers: layout.trailer.clone().map(|marker| marker.map_or_else(usual, |marker| vec![marker])),
            header: header.map(|at| rows[at].clone()),
            leading: header.map_or(skipped, |at| at + 1) as u64,
            empty_rows: 0,
            trailer: None,
        };
        for _ in 0..=table.leading {
            table.empty_rows = 0;
            table.read_ahead()?;
        }
        Ok(table)
    }

    /// Reads the next data row, and returns the line after it.
    pub fn next(&mut self, row: &mut ByteRecord) -> Result<Option<u64>> {
        let Some(end) = self.ahead_end else { return Ok(None) };
        mem::swap(row, &mut self.ahead);
        self.read_ahead()?;
        if let (None, Some(markers)) = (self.ahead_end, &self.trailer_markers) {
            self.trailer = after_marker(row, &markers.iter().map(String::as_str).collect::<Vec<_>>());
        }
        Ok(self.trailer.is_none().then_some(end))
    }

    fn read_ahead(&mut self) -> Result<()> {
        loop {
            let start = self.reader.position().line();
            self.reader.get_mut().set_limit(LONGEST_RECORD);
            let more = self.reader.read_byte_record(&mut self.ahead)?;
            ensure!(
                self.reader.get_ref().limit() > 0,
                "the record at line {start} is over 16 MB; is a quote unclosed?"
            );
            self.ahead_end = more.then(|| self.reader.position().line());
            if !more || !is_blank(self.ahead.as_slice()) {
                return Ok(());
            }
            self.empty_rows += u64::from(self.ahead.len() > 1);
        }
    }
}

/// The line that a row starts on. The reader's own position is that of any blank lines before it.
pub fn line_of(row: &ByteRecord, line_after: u64) -> u64 {
    let inner_lines = row.as_slice().iter().filter(|byte| **byte == b'\n').count() as u64;
    let at_least = row.position().map_or(1, |start| start.line().max(start.record() + 1));
    at_least.max(line_after.saturating_sub(inner_lines + 1))
}

fn named_columns(schema: &Schema, row: &ByteRecord) -> usize {
    schema.find(row).iter().flatten().count()
}

/// How often the commonest width occurs, and that width.
fn commonest(widths: impl Iterator<Item = usize> + Clone) -> (usize, usize) {
    widths.clone().map(|width| (widths.clone().filter(|other| *other == width).count(), width)).max().unwrap_or((0, 0))
}

/// The row that names the most of the schema's fields or else the first that, unlike a title, is as wide as the data.
fn find_header(rows: &[ByteRecord], schema: Option<&Schema>) -> Option<usize> {
    let (_, width) = commonest(rows.iter().map(extent));
    let filled = |row: &ByteRecord| row.iter().filter(|field| !is_blank(field)).count();
    let fit = |row| match schema {
        Some(schema) => named_columns(schema, row),
        None => usize::from(extent(row) >= width && filled(row) * 2 > width),
    };
    (0..rows.len()).rev().max_by_key(|&at| fit(&rows[at]))
}
