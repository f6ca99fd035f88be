//! Reads what has been added to one file.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;

use events::{Status, Time};
use formats::{Appended, LOG_HEAD_BYTES, Options, Report};

use super::position::{Position, print};

const CHUNK_BYTES: usize = 256 * 1024;
/// A record that has not ended by now is a bad one.
const LONGEST_RECORD: usize = 16 * 1024 * 1024;

/// Changes whenever a file does.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Look {
    pub modified: Time,
    nanoseconds: i64,
    pub length: u64,
}

impl Look {
    pub fn of(metadata: &Metadata) -> Self {
        let modified = Time(metadata.mtime().saturating_mul(1000).saturating_add(metadata.mtime_nsec() / 1_000_000));
        Look { modified, nanoseconds: metadata.mtime_nsec(), length: metadata.len() }
    }
}

pub(super) struct Chunk {
    /// Where the file stands once the events are stored.
    pub next: Position,
    pub report: Report,
    pub reached_end: bool,
}

/// Reads some whole records from `position` on. `is_final` says that the file will grow no more.
pub(super) fn read(
    file: &File,
    position: &Position,
    is_final: bool,
    options: &Options,
    events: &mut Vec<Status>,
) -> io::Result<Chunk> {
    let head = bytes_at(file, 0, LOG_HEAD_BYTES)?;
    let mut wanted = CHUNK_BYTES;
    loop {
        let bytes = bytes_at(file, position.offset, wanted)?;
        let reached_end = bytes.len() < wanted;
        let is_final = is_final && reached_end || wanted >= LONGEST_RECORD && !reached_end;
        let log = Appended { head: &head, bytes: &bytes, offset: position.offset, line: position.line, is_final };
        let mut found = Vec::new();
        let (length, report) = formats::read_appended(&log, options, |event| found.push(event));
        if length == 0 && !reached_end {
            wanted *= 4;
            continue;
        }
        let offset = position.offset + length as u64;
        let line = position.line + bytes[..length].iter().filter(|byte| **byte == b'\n').count();
        let next = Position { offset, line, print: print(file, offset)?, written_at: None, ..position.clone() };
        // Had the file been rewritten meanwhile, these bytes would be from the middle of the new one.
        if !position.fits(file) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        events.append(&mut found);
        return Ok(Chunk { next, report, reached_end });
    }
}

fn bytes_at(mut file: &File, offset: u64, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    file.take(most as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
