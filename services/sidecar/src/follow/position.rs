//! How far each file has been read, kept across restarts.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, ensure};
use events::{Id, Time};
use formats::LOG_HEAD_BYTES;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;

/// A file under any name. The time of its creation tells it from a later one that is given the same inode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct FileId(u64, u64, Option<SystemTime>);

impl FileId {
    pub fn of(metadata: &Metadata) -> Self {
        FileId(metadata.dev(), metadata.ino(), metadata.created().ok())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Position {
    pub id: FileId,
    /// The name under which a pattern first matched the file.
    pub path: String,
    pub offset: u64,
    pub line: usize,
    /// Of what was read, to notice that it has been rewritten, and to know it in a copy.
    pub print: u64,
    /// Saved before the next events are stored. If a crash has them read again, those with no time get the same one.
    pub written_at: Option<Time>,
}

impl Position {
    pub fn start(id: FileId, path: &Path) -> Self {
        Position { id, path: path.to_string_lossy().into(), offset: 0, line: 1, print: 0, written_at: None }
    }

    /// Whether the file begins with what was read.
    pub fn fits(&self, file: &File) -> bool {
        self.offset == 0 || print(file, self.offset).is_ok_and(|print| print == self.print)
    }
}

/// A hash of the two ends of the file's first `length` bytes.
pub(super) fn print(file: &File, length: u64) -> io::Result<u64> {
    let mut bytes = vec![0; length.min(LOG_HEAD_BYTES as u64) as usize];
    file.read_exact_at(&mut bytes, 0)?;
    let (start, tail_offset) = (Id::of(&bytes), length - bytes.len() as u64);
    file.read_exact_at(&mut bytes, tail_offset)?;
    Ok(start.and(bytes).short())
}

#[derive(Serialize, Deserialize)]
struct Stored<Files> {
    version: u32,
    files: Files,
}

pub(super) struct Store(pub PathBuf);

impl Store {
    pub fn load(&self) -> anyhow::Result<Vec<Position>> {
        let read = || {
            let stored: Stored<serde_json::Value> = match fs::read(&self.0) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
                bytes => serde_json::from_slice(&bytes?)?,
            };
            ensure!(stored.version == VERSION, "it is of version {}, and this build reads {VERSION}", stored.version);
            Ok(serde_json::from_value(stored.files)?)
        };
        read().with_context(|| format!("cannot read {}; remove it to read the followed logs afresh", self.0.display()))
    }

    pub fn save<'a>(&self, positions: impl Iterator<Item = &'a Position>) -> anyhow::Result<()> {
        let bytes = serde_json::to_vec(&Stored { version: VERSION, files: positions.collect::<Vec<_>>() })?;
        let write = || {
            let draft = self.0.with_extension("new");
            let mut file = File::create(&draft)?;
            file.write_all(&bytes)?;
            file.sync_all()?;
            fs::rename(draft, &self.0)
        };
        write().with_context(|| format!("cannot write {}", self.0.display()))
    }
}
