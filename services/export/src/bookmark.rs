//! How far the export has come.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bus::Positions;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

#[derive(Deserialize)]
struct Header {
    format: u32,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Saved {
    format: u32,
    index_prefix: String,
    positions: Positions,
}

pub struct Bookmark {
    file: PathBuf,
    saved: Saved,
}

impl Bookmark {
    /// Other indices hold nothing yet, so a new `index_prefix` starts from the beginning.
    pub fn open(data_dir: &Path, index_prefix: &str) -> Result<Bookmark> {
        let file = data_dir.join("export.json");
        let advice = || format!("cannot read {}; delete it to export everything again", file.display());
        let saved = read(&file).with_context(advice)?.filter(|saved| saved.index_prefix == index_prefix);
        let fresh = || Saved { format: FORMAT, index_prefix: index_prefix.into(), positions: Positions::default() };
        Ok(Bookmark { saved: saved.unwrap_or_else(fresh), file })
    }

    pub fn positions(&self) -> Positions {
        self.saved.positions.clone()
    }

    pub fn save(&mut self, positions: Positions) -> Result<()> {
        self.saved.positions = positions;
        let draft = self.file.with_extension("new");
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all(&serde_json::to_vec(&self.saved)?)?;
            file.sync_all()?;
            std::fs::rename(&draft, &self.file)
        };
        write().with_context(|| format!("cannot write {}", self.file.display()))
    }
}

fn read(file: &Path) -> Result<Option<Saved>> {
    let bytes = match std::fs::read(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        other => other?,
    };
    let Header { format } = serde_json::from_slice(&bytes)?;
    anyhow::ensure!(format == FORMAT, "a newer version of aspire wrote it");
    Ok(Some(serde_json::from_slice(&bytes)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_last_for_as_long_as_the_index_prefix() {
        let folder = tempfile::tempdir().unwrap();
        let positions: Positions = serde_json::from_str(r#"[["aspire.runs", 2, 40]]"#).unwrap();
        Bookmark::open(folder.path(), "a").unwrap().save(positions.clone()).unwrap();
        assert_eq!(Bookmark::open(folder.path(), "a").unwrap().positions(), positions);
        assert_eq!(Bookmark::open(folder.path(), "b").unwrap().positions(), Positions::default());
    }

    #[test]
    fn a_newer_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("export.json"), r#"{"format": 2}"#).unwrap();
        let error = Bookmark::open(folder.path(), "a").err().unwrap();
        assert!(format!("{error:#}").contains("newer version"));
    }
}
