//! The format of a backup: a gzipped tar file of a manifest, two files of pairs, and the dashboard's store.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use events::{Time, Topic};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

const MANIFEST: &str = "manifest.json";
/// Pairs of a key and a value of the stats machine's state.
pub const STATE: &str = "state";
/// Pairs of a topic's name and an Avro datum, in the order of the log.
pub const HISTORY: &str = "history";
pub const DASHBOARD: &str = "dashboard.sqlite";
const MEMBERS: [&str; 4] = [MANIFEST, STATE, HISTORY, DASHBOARD];

/// Not `status`: a load that completed before the backup may have begun again since, and must not feed a refresh.
pub const TOPICS: &[Topic] =
    &[Topic::Runs, Topic::Outliers, Topic::Sla, Topic::Refreshes, Topic::Commands, Topic::Notes];

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub made_at: Time,
    /// The schema that wrote each topic's part of the history.
    pub schemas: BTreeMap<Topic, String>,
}

/// Packs the members that `folder` holds.
pub fn pack(folder: &Path, made_at: Time, into: &File) -> Result<()> {
    let schemas = TOPICS.iter().map(|&topic| (topic, topic.schema_text().to_owned())).collect();
    std::fs::write(folder.join(MANIFEST), serde_json::to_vec(&Manifest { format: FORMAT, made_at, schemas })?)?;
    let mut tar = tar::Builder::new(GzEncoder::new(into, Compression::fast()));
    for name in MEMBERS.into_iter().filter(|name| folder.join(name).exists()) {
        tar.append_path_with_name(folder.join(name), name)?;
    }
    Ok(tar.into_inner()?.finish()?.sync_all()?)
}

/// Unpacks the members that we know, as plain files, and proves the checksum of the whole.
pub fn unpack(archive: &Path, folder: &Path) -> Result<Manifest> {
    let mut tar = tar::Archive::new(GzDecoder::new(File::open(archive)?));
    let copy = || -> std::io::Result<u64> {
        for entry in tar.entries()? {
            let mut entry = entry?;
            if let Some(name) = MEMBERS.into_iter().find(|name| name.as_bytes() == &*entry.path_bytes()) {
                std::io::copy(&mut entry, &mut File::create(folder.join(name))?)?;
            }
        }
        std::io::copy(&mut tar.into_inner(), &mut std::io::sink())
    };
    copy().context("it is damaged, or is no backup")?;
    let manifest = std::fs::read(folder.join(MANIFEST)).context("it has no manifest, so it is no backup")?;
    let format = serde_json::from_slice::<serde_json::Value>(&manifest)?["format"].take();
    ensure!(format == FORMAT, "it has format {format}, and this version knows {FORMAT}: run a newer aspire");
    Ok(serde_json::from_slice(&manifest)?)
}

/// Each half of a pair is behind a four-byte length.
pub struct Pairs(BufWriter<File>);

impl Pairs {
    pub fn create(path: &Path) -> Result<Pairs> {
        Ok(Pairs(BufWriter::new(File::create(path)?)))
    }

    pub fn push(&mut self, first: &[u8], second: &[u8]) -> Result<()> {
        for half in [first, second] {
            self.0.write_all(&u32::try_from(half.len())?.to_le_bytes())?;
            self.0.write_all(half)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }

    pub fn read(path: &Path, mut take: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        let (mut file, mut pair) = (BufReader::new(File::open(path)?), [Vec::new(), Vec::new()]);
        while !file.fill_buf()?.is_empty() {
            for half in &mut pair {
                let mut length = [0; 4];
                file.read_exact(&mut length)?;
                let length = u64::from(u32::from_le_bytes(length));
                half.clear();
                ensure!(file.by_ref().take(length).read_to_end(half)? as u64 == length, "an entry is cut short");
            }
            take(&pair[0], &pair[1])?;
        }
        Ok(())
    }
}
