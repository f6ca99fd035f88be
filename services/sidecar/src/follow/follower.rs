//! Keeps track of the followed files as they grow, move, are emptied and vanish.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use events::{Status, Time};
use formats::Options;

use super::file::{self, Look};
use super::position::{FileId, Position, Store};
use super::source::Config;

/// A writer may go on using a file that was rotated under it.
const WRITER_LEAVES_MILLIS: i64 = 30_000;
/// An open file can be read to its end after it is deleted. Further ones are opened when they change.
const MOST_OPEN: usize = 128;
const EVENTS_A_ROUND: usize = 5000;

type Listing = HashMap<FileId, (PathBuf, Metadata)>;

pub(super) struct Follower {
    sources: Vec<(Config, Options)>,
    store: Store,
    files: Vec<Followed>,
    unsaved: bool,
}

struct Followed {
    position: Position,
    source: usize,
    handle: Option<Arc<File>>,
    /// How the file looked when it was last read to its end, and whether that was taken as final.
    done: Option<(Look, bool)>,
    /// Since when no pattern matches it.
    rotated_at: Option<Time>,
}

/// What one look at the files found.
#[derive(Default)]
pub(super) struct Round {
    pub events: usize,
    pub bad_records: usize,
    /// With the file's name.
    pub problems: Vec<String>,
    pub warnings: Vec<String>,
    /// Folders and files that cannot be read.
    pub failures: Vec<String>,
    pub files: usize,
    pub more_waits: bool,
}

impl Follower {
    pub fn open(sources: &[Config], options: &Options, store: PathBuf) -> anyhow::Result<Self> {
        let store = Store(store);
        let sources: Vec<_> = sources.iter().map(|source| (source.clone(), source.options(options))).collect();
        let mut follower = Follower { sources, files: Vec::new(), unsaved: false, store };
        for position in follower.store.load()? {
            if let Some(source) = follower.source_of(position.path.as_ref()) {
                follower.follow(position, source);
            }
        }
        Ok(follower)
    }

    /// Hands new events to `store`. If that fails, the next poll reads them again.
    pub fn poll(&mut self, now: Time, store: impl FnOnce(Vec<Status>) -> anyhow::Result<()>) -> anyhow::Result<Round> {
        let mut round = Round::default();
        let listing = self.list(&mut round);
        self.reconcile(&listing, now, round.failures.is_empty());
        round.files = self.files.len();

        let (mut events, mut advances) = (Vec::new(), Vec::new());
        for (index, followed) in self.files.iter_mut().enumerate() {
            let Some(look) = followed.look(&listing) else { continue };
            let is_final = followed.is_abandoned(look, now);
            if followed.done == Some((look, is_final)) {
                continue;
            }
            let written_at = followed.position.written_at.unwrap_or(look.modified.min(now));
            let options = Options { written_at: Some(written_at), ..self.sources[followed.source].1.at(now) };
            let (file, before) = (followed.open(&listing), events.len());
            match file.and_then(|file| file::read(&file, &followed.position, is_final, &options, &mut events)) {
                Ok(chunk) => {
                    followed.position.written_at = (events.len() > before).then_some(written_at);
                    round.more_waits = !chunk.reached_end || events.len() >= EVENTS_A_ROUND;
                    advances.push((index, chunk.reached_end.then_some((look, is_final)), chunk));
                }
                // It has just changed under us, which the next poll will see.
                Err(error) if matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::NotFound) => {}
                Err(error) => round.failures.push(format!("{}: {error}", followed.position.path)),
            }
            if events.len() >= EVENTS_A_ROUND {
                break;
            }
        }

        round.events = events.len();
        if !events.is_empty() {
            self.save()?;
            store(events)?;
        }
        for (index, done, chunk) in advances {
            let (followed, path) = (&mut self.files[index], &chunk.next.path);
            round.more_waits |= done.is_none();
            round.bad_records += chunk.report.problems.count;
            round.problems.extend(
                chunk
                    .report
                    .problems
                    .listed
                    .iter()
                    .map(|problem| format!("{path}: {}", formats::Problem { event: None, ..problem.clone() })),
            );
            round.warnings.extend(chunk.report.warnings.iter().map(|warning| format!("{path}: {warning}")));
            self.unsaved |= chunk.next.offset != followed.position.offset;
            (followed.position, followed.done) = (chunk.next, done);
        }
        if self.unsaved {
            self.save()?;
        }
        Ok(round)
    }

    fn save(&mut self) -> anyhow::Result<()> {
        self.store.save(self.files.iter().map(|followed| &followed.position))?;
        self.unsaved = false;
        Ok(())
    }

    fn source_of(&self, path: &Path) -> Option<usize> {
        self.sources.iter().position(|(source, _)| source.path.matches(path))
    }

    fn follow(&mut self, position: Position, source: usize) {
        self.files.push(Followed { position, source, handle: None, done: None, rotated_at: None });
    }

    fn list(&self, round: &mut Round) -> Listing {
        let mut files = Vec::new();
        for (source, _) in &self.sources {
            if let Err(error) = source.path.list(&mut files) {
                round.failures.push(format!("{}: {error}", source.path.as_str()));
            }
        }
        // Of a file's several names, one that matches comes last, and so stays.
        files.sort_by_cached_key(|(path, _)| self.source_of(path).is_some());
        files.into_iter().map(|(path, metadata)| (FileId::of(&metadata), (path, metadata))).collect()
    }

    /// Makes `files` agree with what is on disk. A file that is missing from a partial listing may yet be there.
    fn reconcile(&mut self, listing: &Listing, now: Time, is_complete: bool) {
        let mut displaced = Vec::new();
        for mut followed in std::mem::take(&mut self.files) {
            let matches = listing.get(&followed.position.id).is_some_and(|(path, _)| self.source_of(path).is_some());
            followed.rotated_at = if matches { None } else { followed.rotated_at.or(Some(now)) };
            match followed.look(listing) {
                None if !is_complete => self.files.push(followed),
                None => displaced.push(followed),
                Some(look) if followed.done == Some((look, true)) && !listing.contains_key(&followed.position.id) => {
                    self.unsaved = true;
                }
                Some(look) if followed.done.is_some_and(|(done, _)| done == look) => self.files.push(followed),
                Some(_) if followed.open(listing).is_ok_and(|file| !followed.position.fits(&file)) => {
                    displaced.push(followed)
                }
                Some(_) => self.files.push(followed),
            }
        }

        let mut others: HashMap<_, _> = listing.iter().collect();
        for followed in &self.files {
            others.remove(&followed.position.id);
        }
        let is_replaced = |followed: &mut Followed| {
            let is_read = followed.look(listing).is_some_and(|look| look.length == followed.position.offset);
            is_read && !listing.contains_key(&followed.position.id) && find_copy(&followed.position, &others).is_some()
        };
        displaced.extend(self.files.extract_if(.., is_replaced));
        for Followed { position, source, .. } in displaced {
            self.unsaved = true;
            if let Some(id) = find_copy(&position, &others) {
                others.remove(&id);
                self.follow(Position { id, ..position }, source);
            }
        }
        let mut new: Vec<_> = others
            .into_iter()
            .filter_map(|(id, (path, metadata))| Some((Look::of(metadata).modified, path, *id, self.source_of(path)?)))
            .collect();
        new.sort_by_key(|(modified, path, ..)| (*modified, *path));
        for (_, path, id, source) in new {
            self.unsaved = true;
            self.follow(Position::start(id, path), source);
        }
        for (newer, followed) in self.files.iter_mut().rev().enumerate() {
            followed.handle = if newer < MOST_OPEN { followed.open(listing).ok() } else { None };
        }
    }
}

/// Where the text that was read has gone: `copytruncate` leaves it in `NAME.1`, and an export may be replaced by a
/// longer one.
fn find_copy(position: &Position, files: &HashMap<&FileId, &(PathBuf, Metadata)>) -> Option<FileId> {
    let kin = files.iter().filter(|(_, (path, metadata))| {
        position.offset > 0 && metadata.len() >= position.offset && path.to_string_lossy().starts_with(&position.path)
    });
    let copies = kin.filter(|(_, (path, _))| File::open(path).is_ok_and(|file| position.fits(&file)));
    copies.max_by_key(|(_, (_, metadata))| Look::of(metadata).modified).map(|(id, _)| **id)
}

impl Followed {
    /// Absent if the file is gone.
    fn look(&self, listing: &Listing) -> Option<Look> {
        match listing.get(&self.position.id) {
            Some((_, metadata)) => Some(Look::of(metadata)),
            None => self.handle.as_ref()?.metadata().ok().as_ref().map(Look::of),
        }
    }

    fn is_abandoned(&self, look: Look, now: Time) -> bool {
        self.rotated_at.is_some_and(|rotated| now.0 - rotated.max(look.modified.min(now)).0 >= WRITER_LEAVES_MILLIS)
    }

    fn open(&self, listing: &Listing) -> io::Result<Arc<File>> {
        if let Some(file) = &self.handle {
            return Ok(file.clone());
        }
        let (path, _) = listing.get(&self.position.id).ok_or(io::ErrorKind::NotFound)?;
        let file = File::open(path)?;
        let is_same = FileId::of(&file.metadata()?) == self.position.id;
        if is_same { Ok(Arc::new(file)) } else { Err(io::ErrorKind::NotFound.into()) }
    }
}
