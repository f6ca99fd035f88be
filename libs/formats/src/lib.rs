//! Readers of outside formats, and the one place for defaults and validation.
//!
//! Input is recognised by its content. Every reader drafts a [`Status`] and hands it to the same `Collector`, which
//! checks it and fills in the rest, so HTTP, files and followed logs cannot disagree.

mod collector;
mod csv;
mod dbt;
mod edge;
mod json;
mod keys;
pub mod limits;
mod log;
mod native;
mod openlineage;
mod options;
mod report;
mod snappyflow;
mod time;
mod validate;

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use events::Status;
use flate2::read::MultiGzDecoder;

use crate::collector::Collector;
pub use crate::edge::parse_edge;
pub use crate::keys::{metric_name, parse_number, parse_outcome, parse_status, parse_type};
pub use crate::log::{Appended, LOG_HEAD_BYTES, read_appended};
pub use crate::options::{Arrival, Column, DateOrder, Options, Stamps};
pub use crate::report::{Problem, Problems, Report};
pub use crate::time::{parse_day, parse_time};

/// Input in which every event is good.
#[derive(Debug, Default)]
pub struct Batch {
    pub events: Vec<Status>,
    pub warnings: Vec<String>,
}

/// Reads all of the events or none.
pub fn read(input: &[u8], options: &Options) -> Result<Batch, Problems> {
    let mut events = Vec::new();
    let warnings = read_each(input, options, |event| events.push(event)).into_result()?;
    Ok(Batch { events, warnings })
}

/// Hands over the good events one by one, in the input's order, and reports the bad ones.
pub fn read_each(input: impl Read, options: &Options, mut each: impl FnMut(Status)) -> Report {
    let mut collector = Collector::new(options, &mut each);
    if let Err(error) = recognise(input, &mut collector) {
        collector.refuse_input(None, error.to_string());
    }
    collector.into_report()
}

/// Checks an event that was built in code and fills in its defaults. A `time` of zero means now.
pub fn finish(event: Status, options: &Options) -> Result<Status, Problems> {
    let mut finished = None;
    let mut keep = |event| finished = Some(event);
    let mut collector = Collector::new(options, &mut keep);
    collector.accept(event);
    collector.into_report().into_result()?;
    Ok(finished.expect("an event with no problem is handed over"))
}

fn recognise(mut input: impl Read, collector: &mut Collector) -> io::Result<()> {
    let mut magic = Vec::new();
    input.by_ref().take(2).read_to_end(&mut magic)?;
    let mut whole = magic.as_slice().chain(input);
    match magic[..] {
        [0x1f, 0x8b] => read_text(&mut MultiGzDecoder::new(whole), collector),
        _ => read_text(&mut whole, collector),
    }
}

fn read_text(input: &mut dyn Read, collector: &mut Collector) -> io::Result<()> {
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let mut head = Vec::with_capacity(4096);
    text.by_ref().take(LOG_HEAD_BYTES as u64).read_to_end(&mut head)?;
    if json::recognises(&head) {
        return json::read(head, &mut text, collector);
    }
    match csv::Layout::find(&head, collector.options) {
        Ok(layout) => csv::read(&layout, &mut head[layout.body..].chain(text), layout.line + 1, collector),
        // Such as a log that opens with a banner.
        Err(_) if json::has_event_lines(&head) => json::read(head, &mut text, collector),
        Err(cause) => Err(io::Error::other(cause)),
    }
}
