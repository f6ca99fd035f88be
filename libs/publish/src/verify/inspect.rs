//! Compares a file with what is claimed of it, and with its schema.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;
use std::thread;

use anyhow::{Context, Result, ensure};
use csv::ByteRecord;
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use events::words::number;
use flate2::bufread::MultiGzDecoder;

use super::claims::Claims;
use super::schema::Schema;
use super::table::{Table, line_of};
use super::{Verify, control, read_text};

#[derive(Default)]
pub struct Findings {
    pub failures: Vec<String>,
    pub warnings: Vec<String>,
    pub matches: Vec<String>,
    /// For the terminal only, like the cells of `rejects`: the data may be private.
    pub remarks: Vec<String>,
    /// The first few rejected rows: where and why, and the cell.
    pub rejects: Vec<(String, Option<String>)>,
    pub labels: Vec<(&'static str, String)>,
    pub bytes: Option<u64>,
    pub rows_read: Option<u64>,
    pub rows_rejected: Option<u64>,
}

/// A file that cannot be read is a failure like any other.
pub fn inspect(options: &Verify, schema: Option<&Schema>) -> Findings {
    let mut findings = Findings::default();
    if let Err(error) = findings.gather(options, schema) {
        findings.failures.push(format!("{error:#}"));
    }
    findings
}

impl Findings {
    fn gather(&mut self, options: &Verify, schema: Option<&Schema>) -> Result<()> {
        let file = &options.file;
        let before = fs::metadata(file).context("the file cannot be read")?;
        ensure!(before.is_file(), "it is not a regular file");
        self.bytes = Some(before.len());
        let claims = options.control.as_deref().map(|control| self.read_control(control, &options.file_name()));
        let claims = claims.transpose()?.unwrap_or_default();
        let needs_rows = schema.is_some() || options.layout.trailer.is_some() || claims.records.is_some();
        let (whole, rows) = thread::scope(|scope| {
            let whole = scope.spawn(|| compare_bytes(&claims, file, before.len(), "the control file"));
            let rows = if needs_rows { self.read_rows(options, schema, &claims) } else { Ok(()) };
            (whole.join().expect("hashing does not panic"), rows)
        });
        whole?.into_iter().for_each(|result| self.record(result));
        self.labels = claims.labels;
        let after = fs::metadata(file).context("the file went away while it was read")?;
        ensure!(
            (before.len(), before.modified().ok()) == (after.len(), after.modified().ok()),
            "the file changed while it was read; is it still arriving?"
        );
        rows
    }

    fn record(&mut self, result: Result<String, String>) {
        match result {
            Ok(matched) => self.matches.push(matched),
            Err(failure) => self.failures.push(failure),
        }
    }

    fn read_control(&mut self, control: &Path, file_name: &str) -> Result<Claims> {
        let read = read_text(control).and_then(|text| control::read(&text, file_name));
        let (claims, other) = read.with_context(|| format!("the control file {} cannot be used", control.display()))?;
        self.warnings.extend(other.map(|other| format!("the control file is for {other}")));
        if !claims.unused.is_empty() {
            self.remarks.push(format!("not used from the control file: {}", claims.unused.join(", ")));
        }
        Ok(claims)
    }

    fn read_rows(&mut self, options: &Verify, schema: Option<&Schema>, claims: &Claims) -> Result<()> {
        let layout = &options.layout;
        let stated = claims.charset.as_ref().and_then(|name| Encoding::for_label(name.as_bytes()));
        let mut table = Table::open(open_text(&options.file, options.encoding.or(stated))?, layout, schema)?;
        if table.header.is_some() && table.leading > 1 {
            self.remarks.push(format!("rows skipped above the header: {}", table.leading - 1));
        }
        ensure!(table.leading > 0 || schema.is_none() || self.bytes != Some(0), "the file is empty");
        let (mut checker, others) = schema.map(|schema| schema.checker(table.header.as_ref())).transpose()?.unzip();
        if let Some(others) = others.filter(|others| !others.is_empty()) {
            self.warnings.push(format!("the header has columns that the schema lacks: {}", others.join(", ")));
        }
        let (mut row, mut read, mut rejected) = (ByteRecord::new(), 0, 0);
        while let Some(line_after) = table.next(&mut row)? {
            read += 1;
            let Some(Err(fault)) = checker.as_mut().map(|checker| checker.check(&row)) else { continue };
            rejected += 1;
            if self.rejects.len() < options.show.max(1) {
                let subject = fault.cell.map_or("the row", |(column, _)| column);
                let cell =
                    fault.cell.map(|(_, at)| String::from_utf8_lossy(&row[at]).trim().chars().take(80).collect());
                self.rejects.push((format!("line {}: {subject} {}", line_of(&row, line_after), fault.cause), cell));
            }
        }
        (self.rows_read, self.rows_rejected) = (Some(read), schema.map(|_| rejected));
        if let Some((first, _)) = self.rejects.first() {
            let text = format!("{} of {} rows rejected, first at {first}", count(rejected), count(read));
            let tolerated = options.max_rejected.allows(rejected, read);
            if tolerated { &mut self.warnings } else { &mut self.failures }.push(text);
        } else if schema.is_some() {
            self.matches.push(format!("all {} rows fit the schema", count(read)));
        }
        let framing = table.leading + u64::from(table.trailer.is_some());
        let found = read + if layout.count_all { framing } else { 0 };
        let compare = |claimed: u64, source: &str| match claimed.checked_sub(found) {
            Some(more) if more == 0 || more == table.empty_rows => {
                Ok(format!("{} records, as {source} says", count(claimed)))
            }
            more => {
                let counts_all = !layout.count_all && more == Some(framing);
                let hint = if counts_all { " (use --count-all if it counts the header and trailer)" } else { "" };
                Err(format!("{} records, but {source} says {}{hint}", count(found), count(claimed)))
            }
        };
        claims.records.into_iter().for_each(|claimed| self.record(compare(claimed, "the control file")));
        if layout.trailer.is_some() {
            let fields = table.trailer.as_ref().context("the last record is no trailer; was the file cut short?")?;
            let fields: Vec<_> = fields.iter().map(String::as_str).collect();
            let claims = Claims::of_trailer(&fields, layout.count_field).context("the trailer cannot be used")?;
            claims.records.into_iter().for_each(|claimed| self.record(compare(claimed, "the trailer")));
            let compared = compare_bytes(&claims, &options.file, start_of_last_line(&options.file)?, "the trailer")?;
            compared.into_iter().for_each(|result| self.record(result));
        }
        Ok(())
    }
}

fn count(count: u64) -> String {
    number(count as f64)
}

fn open_text(file: &Path, encoding: Option<&'static Encoding>) -> Result<Box<dyn Read>> {
    let mut raw = BufReader::new(File::open(file).context("the file cannot be read")?);
    let is_gzip = raw.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read> = if is_gzip { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) };
    // UTF-8 passes through undecoded, so that a bad byte rejects its row and is not quietly replaced.
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding.filter(|encoding| *encoding != UTF_8)).bom_override(true);
    Ok(Box::new(decoder.utf8_passthru(true).strip_bom(true).build(bytes)))
}

/// Compares the first `length` bytes with the claimed size and checksums.
fn compare_bytes(claims: &Claims, file: &Path, length: u64, source: &str) -> Result<Vec<Result<String, String>>> {
    let size = claims.bytes.map(|claimed| match claimed == length {
        true => Ok(format!("{} bytes, as {source} says", count(length))),
        false => Err(format!("{} bytes, but {source} says {}", count(length), count(claimed))),
    });
    let mut results = Vec::from_iter(size);
    for claimed in &claims.checksums {
        let found =
            File::open(file).and_then(|file| claimed.of(file.take(length))).context("the file cannot be read")?;
        results.push(match found == *claimed {
            true => Ok(format!("the {} is as {source} says", found.algorithm())),
            false => Err(format!("the {} is {found}, but {source} says {claimed}", found.algorithm())),
        });
    }
    Ok(results)
}

/// A trailer's size and checksum can only cover what comes before it.
fn start_of_last_line(file: &Path) -> Result<u64> {
    let (mut file, mut tail) = (File::open(file)?, Vec::new());
    let start = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(64 * 1024)))?;
    file.read_to_end(&mut tail)?;
    let last_letter = tail.iter().rposition(u8::is_ascii_alphanumeric).unwrap_or(0);
    Ok(tail[..last_letter].iter().rposition(|byte| b"\r\n".contains(byte)).map_or(0, |at| start + at as u64 + 1))
}
