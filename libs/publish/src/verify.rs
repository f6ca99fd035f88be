//! `aspire verify`: a delivered file becomes a DQ event.

mod checksum;
mod claims;
mod column;
mod control;
mod inspect;
mod schema;
mod table;
mod value;

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use events::{EventType, Outcome, Phase, Status, Time};

use self::inspect::{Findings, inspect};
use self::schema::Schema;
use crate::Defaults;
use crate::fields::{Delivery, Fields, new_id, shortened};
use crate::sender::publish;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("checks").required(true).multiple(true)))]
pub struct Verify {
    /// The delivered file, which may be gzipped
    file: PathBuf,
    /// The check's name [default: the file's name up to its first dot, without dates and serial numbers]
    #[arg(long)]
    name: Option<String>,
    /// A file that gives the record count, size or checksum
    #[arg(long, value_name = "FILE", group = "checks")]
    control: Option<PathBuf>,
    /// A Frictionless Table Schema, in JSON, that every row must fit
    #[arg(long, value_name = "FILE", group = "checks")]
    schema: Option<PathBuf>,
    /// Up to this many rejected rows, such as 10 or 0.5%, give Warning in place of Fail
    #[arg(long, value_name = "ROWS", default_value = "0")]
    max_rejected: Tolerance,
    /// How many rejected rows to print
    #[arg(long, value_name = "N", default_value_t = 10)]
    show: usize,
    /// The file's character set, such as windows-1252 [default: the control file's, or UTF-8]
    #[arg(long, value_name = "NAME", value_parser = encoding)]
    encoding: Option<&'static Encoding>,
    /// Print the event as JSON in place of the report, and send nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    layout: table::Layout,
    #[command(flatten)]
    fields: Fields,
    #[command(flatten)]
    delivery: Delivery,
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label(name.as_bytes()).ok_or("expected a name such as utf-8, utf-16le, latin1 or windows-1252")
}

#[derive(Clone, Copy)]
enum Tolerance {
    Rows(u64),
    Percent(f64),
}

impl FromStr for Tolerance {
    type Err = &'static str;
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let tolerance = match text.strip_suffix('%') {
            Some(share) => share.trim().parse().ok().filter(|share| (0.0..=100.0).contains(share)).map(Self::Percent),
            None => text.parse().ok().map(Self::Rows),
        };
        tolerance.ok_or("expected a number of rows such as 10, or a share such as 0.5%")
    }
}

impl Tolerance {
    fn allows(self, rejected: u64, read: u64) -> bool {
        match self {
            Tolerance::Rows(most) => rejected <= most,
            Tolerance::Percent(most) => rejected as f64 * 100.0 / read as f64 <= most,
        }
    }
}

impl Verify {
    pub fn execute(self, defaults: &Defaults) -> Result<u8> {
        let name = self.name.clone().unwrap_or_else(|| check_name(&self.file_name()));
        let event = Status { name: name.into(), status: Phase::Completed, r#type: EventType::DQ, ..Status::default() };
        let mut event = self.fields.event(event, defaults)?;
        let schema = self.schema.as_deref().map(|path| {
            let schema = read_text(path).and_then(|text| Schema::parse(&text));
            schema.with_context(|| format!("the schema {} cannot be used", path.display()))
        });
        let schema = schema.transpose()?;
        let mut findings = inspect(&self, schema.as_ref());
        if schema.is_some_and(|schema| schema.has_foreign_keys) {
            findings.remarks.push("the schema's foreignKeys are not checked".to_owned());
        }
        let (outcome, reasons) = match (&findings.failures[..], &findings.warnings[..]) {
            ([], []) => (Outcome::Pass, findings.matches.clone()),
            ([], warnings) => (Outcome::Warning, warnings.to_vec()),
            (failures, warnings) => (Outcome::Fail, [failures, warnings].concat()),
        };
        if !self.dry_run {
            // The exit code and the event matter more than a reader that has gone away.
            let _ = self.print(outcome, &findings);
        }
        (event.started_at, event.time, event.outcome) = (Some(event.time), Time::now().max(event.time), Some(outcome));
        event.run_id.get_or_insert_with(new_id);
        event.message = Some(shortened(&format!("{}: {}", self.file_name(), reasons.join("; "))));
        let Findings { bytes, rows_read, rows_rejected, labels, .. } = findings;
        for (metric, value) in [("bytes", bytes), ("rows_read", rows_read), ("rows_rejected", rows_rejected)] {
            value.into_iter().for_each(|value| event.metrics.insert(metric, value as f64));
        }
        for (label, value) in labels.into_iter().chain([("file", self.file_name())]) {
            if event.labels.get(label).is_none() && !value.is_empty() {
                event.labels.insert(label, shortened(&value));
            }
        }
        let delivered = publish(&event, self.dry_run);
        Ok(self.delivery.exit_code(u8::from(outcome == Outcome::Fail), delivered))
    }

    fn file_name(&self) -> String {
        self.file.file_name().unwrap_or(self.file.as_os_str()).to_string_lossy().into_owned()
    }

    fn print(&self, outcome: Outcome, findings: &Findings) -> std::io::Result<()> {
        let mut out = std::io::stdout().lock();
        writeln!(out, "{}: {outcome}", self.file_name())?;
        let Findings { matches, remarks, warnings, failures, .. } = findings;
        for (mark, lines) in [("ok", matches), ("note", remarks), ("warning", warnings), ("FAIL", failures)] {
            lines.iter().try_for_each(|line| writeln!(out, "  {mark:8}{line}"))?;
        }
        findings.rejects.iter().take(self.show).try_for_each(|(fault, cell)| match cell {
            Some(cell) => writeln!(out, "          {fault}: {cell:?}"),
            None => writeln!(out, "          {fault}"),
        })
    }
}

/// Every delivery of a feed must have one name, or each would start a history of its own.
fn check_name(file_name: &str) -> String {
    let stem = file_name.split('.').next().unwrap_or_default();
    let without_serial = |word: &'_ str| -> String {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_stamp = word.chars().all(|c| c.is_ascii_digit() || "TZ:".contains(c)) && word.contains(char::is_numeric);
        if is_stamp {
            ""
        } else if word.len() - letters.len() >= 4 {
            letters
        } else {
            word
        }
        .to_owned()
    };
    let words: Vec<_> = stem.split(['_', '-', ' ']).map(without_serial).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "verify".to_owned() } else { words.join("_") }
}

/// A control file or a schema.
fn read_text(path: &Path) -> Result<String> {
    const LARGEST: u64 = 16_000_000;
    let mut bytes = Vec::new();
    DecodeReaderBytesBuilder::new().build(File::open(path)?).take(LARGEST + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST, "it is over 16 MB");
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// A name without its letter case, spaces and punctuation.
fn plain_key(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deliveries_of_one_feed_share_a_name() {
        for file in ["s3_sales_20270102_063000.csv", "2027-01-02T06:30Z s3-sales.csv.gz", "s3_sales20270102_7.txt"] {
            assert_eq!(check_name(file), "s3_sales");
        }
    }
}
