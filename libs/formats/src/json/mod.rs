//! Splits JSON input (objects, arrays of them, JSON Lines) into objects, and gives each to its format's reader.

pub(crate) mod syntax;
mod value;

use std::io::{self, Read};

use memchr::{memchr_iter, memmem};

use crate::collector::Collector;
use crate::keys::Slot;
use crate::limits::JSON_BYTES;
use crate::{dbt, native, openlineage, snappyflow};
pub(crate) use value::{Entry, Json};

const CHUNK_BYTES: usize = 1 << 20;

pub(crate) fn recognises(head: &[u8]) -> bool {
    match head.trim_ascii_start() {
        // SQL Server puts column names in brackets.
        [b'[', next, ..] => !next.is_ascii_alphabetic(),
        [first, ..] => matches!(first, b'{' | b'['),
        [] => false,
    }
}

pub(crate) fn has_event_lines(head: &[u8]) -> bool {
    memmem::find(head, b"\n{").is_some()
}

/// `head` is the start of the text, and `input` the rest.
pub(crate) fn read(head: Vec<u8>, input: &mut dyn Read, collector: &mut Collector) -> io::Result<()> {
    let mut window = Window { input, bytes: head, at: 0, ended: false, line: 1, dropped_columns: 0 };
    let mut array_line = None;
    while let Some(next) = window.skip_space()? {
        match (next, array_line) {
            (b'[', None) => array_line = Some(window.line),
            (b']', Some(_)) => array_line = None,
            (b',', _) => {}
            _ => {
                collector.begin(window.line);
                if !read_value(&mut window, collector)? && (array_line.is_some() || !window.skip_to_next_object()?) {
                    return Ok(());
                }
                continue;
            }
        }
        window.advance(1);
    }
    if let Some(line) = array_line {
        collector
            .refuse_input(Some(line), "the array that opens here has no closing ]; is the input cut short?".into());
    }
    Ok(())
}

/// False if the text is not JSON.
fn read_value(window: &mut Window, collector: &mut Collector) -> io::Result<bool> {
    loop {
        match Json::parse(window.rest(), collector.options.most_values()) {
            Ok((value, length)) => {
                read_object(&value, collector);
                window.advance(length);
                return Ok(true);
            }
            Err(error) if error.is_eof() && !window.ended => window.extend()?,
            Err(error) if error.is_data() => {
                collector.refuse_wide_object(window.line);
                return Ok(false);
            }
            Err(error) => {
                let (line, cause) = syntax::explain(&error, window.rest(), window.line, window.column());
                collector.refuse_syntax(line, cause);
                return Ok(false);
            }
        }
    }
}

pub(crate) fn read_object(value: &Json, collector: &mut Collector) {
    let Json::Object(entries) = value else {
        let expected = r#"an event; write an object such as {"name": "Bload1", "status": "Completed"}"#;
        collector.fault("", value.is_not(expected));
        return collector.refuse("");
    };
    let fields = native::Fields::of(entries);
    let has_name = fields.get(Slot::Name).is_some();
    if fields.others.iter().any(|(key, _)| snappyflow::recognises(key)) {
        snappyflow::read(entries, collector);
    } else if !has_name && openlineage::recognises(value) {
        openlineage::read(value, collector);
    } else if !has_name && dbt::recognises(value) {
        dbt::read(value, collector);
    } else {
        fields.read(collector);
    }
}

/// The part of the input that is in memory: one value at least.
struct Window<'a> {
    input: &'a mut dyn Read,
    bytes: Vec<u8>,
    at: usize,
    ended: bool,
    line: usize,
    /// The characters of the first line that are no longer in `bytes`.
    dropped_columns: usize,
}

impl Window<'_> {
    fn rest(&self) -> &[u8] {
        &self.bytes[self.at..]
    }

    fn advance(&mut self, length: usize) {
        self.line += memchr_iter(b'\n', &self.rest()[..length]).count();
        self.at += length;
    }

    /// The characters before the current place on its line.
    fn column(&self) -> usize {
        match memchr::memrchr(b'\n', &self.bytes[..self.at]) {
            Some(end) => syntax::characters(&self.bytes[end + 1..self.at]),
            None => self.dropped_columns + syntax::characters(&self.bytes[..self.at]),
        }
    }

    /// Doubles, so that a large value is parsed a bounded number of times over.
    fn extend(&mut self) -> io::Result<()> {
        self.dropped_columns = self.column();
        self.bytes.drain(..self.at);
        self.at = 0;
        if self.bytes.len() >= JSON_BYTES {
            return Err(io::Error::other(format!(
                "line {}: a JSON object is over {} MiB",
                self.line,
                JSON_BYTES >> 20
            )));
        }
        let wanted =
            self.bytes.len().clamp(CHUNK_BYTES.min(JSON_BYTES - self.bytes.len()), JSON_BYTES - self.bytes.len());
        self.ended = self.input.take(wanted as u64).read_to_end(&mut self.bytes)? < wanted;
        Ok(())
    }

    fn skip_space(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.rest() {
                [b'\n', ..] => (self.at, self.line) = (self.at + 1, self.line + 1),
                [b' ' | b'\t' | b'\r', ..] => self.at += 1,
                // The byte order marks of files that were joined.
                [0xef, 0xbb, 0xbf, ..] => self.at += 3,
                [next, ..] => return Ok(Some(*next)),
                [] if self.ended => return Ok(None),
                [] => self.extend()?,
            }
        }
    }

    /// Moves to the next line that opens an object, so that one broken line hides no other.
    fn skip_to_next_object(&mut self) -> io::Result<bool> {
        loop {
            if let Some(end) = memmem::find(self.rest(), b"\n{") {
                self.advance(end);
                return Ok(true);
            }
            if self.ended {
                return Ok(false);
            }
            self.advance(self.rest().len().saturating_sub(1));
            self.extend()?;
        }
    }
}
