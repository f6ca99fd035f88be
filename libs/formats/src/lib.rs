//! Readers of outside formats, and the one place for defaults and validation.
//!
//! Input is recognised by its content. Every reader drafts a [`Status`] and hands it to the same `Collector`, which
//! checks it and fills in the rest, so HTTP, files and followed logs cannot disagree.

mod collector;
mod edge;
mod json;
mod keys;
pub mod limits;
mod native;
mod options;
mod report;
mod snappyflow;
mod time;
mod validate;

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use events::Status;

use crate::collector::Collector;
pub use crate::edge::parse_edge;
pub use crate::keys::{metric_name, parse_number, parse_outcome, parse_status, parse_type};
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

fn recognise(input: impl Read, collector: &mut Collector) -> io::Result<()> {
    let mut text = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input));
    let mut line = 1;
    loop {
        match text.fill_buf()?.first() {
            None => return Err(io::Error::other("the input is empty")),
            Some(b'\n') => line += 1,
            Some(b'\r' | b' ') => {}
            Some(_) => break,
        }
        text.consume(1);
    }
    json::read(&mut text, line, collector)
}
