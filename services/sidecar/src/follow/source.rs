//! One `[[sidecar.follow]]` block, and the files that it names.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use events::Text;
use formats::{Column, DateOrder, Options};
use globset::{GlobBuilder, GlobMatcher};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub(super) path: Pattern,
    owner: Option<Text>,
    #[serde(default)]
    columns: Vec<Column>,
    date_order: Option<DateOrder>,
}

impl Config {
    pub(super) fn options(&self, sidecar: &Options) -> Options {
        Options {
            owner: self.owner.clone().or_else(|| sidecar.owner.clone()),
            columns: self.columns.clone(),
            date_order: self.date_order.or(sidecar.date_order),
            ..sidecar.clone()
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "PathBuf")]
pub(super) struct Pattern {
    matcher: GlobMatcher,
    /// The folder above the first wildcard, and how many levels below it a match can lie.
    root: PathBuf,
    depth: usize,
}

impl TryFrom<PathBuf> for Pattern {
    type Error = anyhow::Error;
    fn try_from(path: PathBuf) -> anyhow::Result<Self> {
        const DEEPEST: usize = 8;
        anyhow::ensure!(
            !path.is_dir(),
            "{} is a folder; name its files, as in {}",
            path.display(),
            path.join("*.log").display()
        );
        let path = std::path::absolute(path)?;
        let text = path.to_string_lossy();
        let matcher = GlobBuilder::new(&text).literal_separator(true).build()?.compile_matcher();
        let is_plain = |folder: &&Path| !folder.to_string_lossy().contains(['*', '?', '[', '{']);
        let root = path.ancestors().skip(1).find(is_plain).unwrap_or(Path::new("/"));
        let depth = if text.contains("**") { DEEPEST } else { path.components().count() - root.components().count() };
        Ok(Pattern { matcher, root: root.into(), depth })
    }
}

impl Pattern {
    pub fn as_str(&self) -> &str {
        self.matcher.glob().glob()
    }

    /// A compressed file is a rotated one, which was read while it was plain.
    pub fn matches(&self, path: &Path) -> bool {
        let is_compressed =
            path.extension().is_some_and(|ending| ["gz", "bz2", "xz", "zst", "zip"].iter().any(|e| ending == *e));
        !is_compressed && self.matcher.is_match(path)
    }

    /// Every file in the folders that could hold a match, since a rotated file may no longer be one.
    pub fn list(&self, files: &mut Vec<(PathBuf, Metadata)>) -> io::Result<()> {
        list(&self.root, self.depth, files)
    }
}

fn list(folder: &Path, depth: usize, files: &mut Vec<(PathBuf, Metadata)>) -> io::Result<()> {
    let mut result = Ok(());
    for entry in fs::read_dir(folder).map_err(|error| io::Error::other(format!("{}: {error}", folder.display())))? {
        let path = entry?.path();
        match fs::metadata(&path) {
            Ok(metadata) if metadata.is_file() => files.push((path, metadata)),
            Ok(metadata) if metadata.is_dir() && depth > 1 => result = result.and(list(&path, depth - 1, files)),
            // Removed since it was listed, or a link to nothing.
            _ => {}
        }
    }
    result
}
