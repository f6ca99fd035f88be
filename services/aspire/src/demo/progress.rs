//! How far the simulation has got. It is kept in `data_dir`, so that a second start carries on from there.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use events::{Day, Status, Time};
use serde::{Deserialize, Serialize};

use super::timetable::Run;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Progress {
    version: u32,
    pub origin: Day,
    /// Every event up to this time has been sent.
    pub until: Time,
    /// What is left of the runs that have begun. Left open, they would look hung for ever.
    pub owed: Vec<Run>,
}

impl Progress {
    pub fn new(origin: Day, until: Time) -> Self {
        Progress { version: VERSION, origin, until, owed: Vec::new() }
    }

    pub fn load(path: &Path) -> Result<Option<Self>> {
        let read = || match std::fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => {
                let progress: Progress = serde_json::from_slice(&bytes?)?;
                ensure!(progress.version <= VERSION, "a newer aspire wrote it");
                Ok(Some(progress))
            }
        };
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let draft = path.with_extension("tmp");
        std::fs::write(&draft, serde_json::to_vec(self)?)
            .and_then(|()| std::fs::rename(&draft, path))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    /// Takes on runs that have begun, and gives up all events that are due by `now`, in order.
    pub fn advance(&mut self, begun: impl IntoIterator<Item = Run>, now: Time) -> Vec<Status> {
        self.owed.extend(begun);
        let due = |run: &mut Run| run.extract_if(.., |event| event.time <= now).collect::<Vec<_>>();
        let mut events: Vec<Status> = self.owed.iter_mut().flat_map(due).collect();
        events.sort_by_key(|event| event.time);
        self.owed.retain(|run| !run.is_empty());
        self.until = now;
        events
    }
}
