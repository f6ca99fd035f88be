//! Events that could not be delivered, kept on the publisher's disk.
//!
//! The Python client reads and writes the same layout, which `docs/joining/shell.md` describes. Each sidecar address
//! has a folder, and each event is a file that appears by rename, so writers need no lock. The format's version is in
//! the file's name, so that files of another version are passed over without being opened.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Instant;

use nix::unistd::{AccessFlags, access, geteuid};

use crate::Address;
use crate::fields::new_id;

const EVENT: &str = ".v1.json";
const REASON: &str = ".v1.reason";
const UNFINISHED: &str = ".v1.tmp";
const MOST_FILES: usize = 10_000;
const MOST_BYTES: u64 = 64_000_000;
const BATCH_EVENTS: usize = 200;
const BATCH_BYTES: usize = 500_000;

/// What became of a request.
#[derive(Clone, Debug, PartialEq)]
pub enum Reply {
    Accepted,
    /// An event is at fault, and would be refused again.
    Refused(String),
    /// Either an event or the token is at fault.
    Forbidden(String),
    /// Worth trying again later.
    Unavailable(String),
}

/// What [`Outbox::send`] did.
#[derive(Debug, PartialEq)]
pub struct Report {
    /// The reply to the new event or, without one, the reason for stopping early.
    pub reply: Reply,
    /// How many waiting events were delivered.
    pub sent: usize,
    pub warnings: Vec<String>,
}

pub struct Outbox {
    folder: PathBuf,
}

impl Outbox {
    pub fn under(root: &Path, address: &Address) -> Self {
        Outbox { folder: root.join(address.folder_name()) }
    }

    /// Under `ASPIRE_OUTBOX`, or the user's state folder. Service accounts often have no home that they can write to.
    pub fn of_user(address: &Address) -> Self {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let home = || std::env::home_dir().filter(|home| access(home, AccessFlags::W_OK).is_ok());
        let state = || variable("XDG_STATE_HOME").or_else(|| Some(home()?.join(".local/state")));
        match variable("ASPIRE_OUTBOX").or_else(|| Some(state()?.join("aspire/outbox"))) {
            Some(root) => Outbox::under(&root, address),
            None => Outbox { folder: format!("/tmp/aspire-outbox-{}-{}", geteuid(), address.folder_name()).into() },
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Keeps an event for later. Returns how many of the oldest files made room for it.
    pub fn keep(&self, event: &[u8]) -> io::Result<usize> {
        make_private(&self.folder)?;
        write(&self.folder, &new_stem(), EVENT, event)?;
        trim(&self.folder, MOST_FILES, MOST_BYTES)
    }

    /// Keeps a refused event where nothing sends it again. Returns its file.
    pub fn set_aside(&self, event: &[u8], reason: &str) -> io::Result<PathBuf> {
        let (refused, stem) = (self.folder.join("refused"), new_stem());
        make_private(&self.folder)?;
        make_private(&refused)?;
        write(&refused, &stem, REASON, reason.as_bytes())?;
        write(&refused, &stem, EVENT, event)?;
        trim(&refused, MOST_FILES, MOST_BYTES)?;
        Ok(refused.join(stem + EVENT))
    }

    /// Posts the waiting events, oldest first, and `new` with the last of them: a start and an end that arrive together
    /// raise no false alarm. The caller keeps `new` if it was not accepted.
    pub fn send(&self, new: Option<&[u8]>, deadline: Instant, mut post: impl FnMut(Vec<u8>) -> Reply) -> Report {
        let mut report = Report { reply: Reply::Accepted, sent: 0, warnings: Vec::new() };
        let (_lock, waiting) = self.claim(&mut report.warnings).unwrap_or_else(|error| {
            if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::WouldBlock) {
                report.warnings.push(format!("cannot read the outbox {}: {error}", self.folder.display()));
            }
            (None, Vec::new())
        });
        let mut post = |events: &[&[u8]]| match Instant::now() < deadline {
            true => post([b"[", &events.join(&b","[..])[..], b"]"].concat()),
            false => Reply::Unavailable("out of time".to_owned()),
        };
        let (mut waiting, mut unsent, mut new_reply) = (waiting.into_iter(), new, None);
        let stopped = 'sending: loop {
            let batch = read_batch(&mut waiting, &mut report.warnings);
            if batch.is_empty() {
                break unsent.map_or(Reply::Accepted, |event| post(&[event]));
            }
            let rider = unsent.filter(|_| waiting.len() == 0);
            match post(&batch.iter().map(|(_, event)| &event[..]).chain(rider).collect::<Vec<_>>()) {
                Reply::Accepted => {
                    unsent = unsent.filter(|_| rider.is_none());
                    report.sent += batch.len();
                    batch.iter().for_each(|(file, _)| remove(file, &mut report.warnings));
                    continue;
                }
                unavailable @ Reply::Unavailable(_) => break unavailable,
                Reply::Refused(_) | Reply::Forbidden(_) => {}
            }
            // One event spoils a request, so each goes alone. The new one is first: if it is forbidden too, the token
            // may be the fault, and nothing is set aside for that.
            if let Some(event) = unsent.take() {
                match post(&[event]) {
                    reply @ (Reply::Forbidden(_) | Reply::Unavailable(_)) => break reply,
                    reply => new_reply = Some(reply),
                }
            }
            for (file, event) in &batch {
                match post(&[event]) {
                    Reply::Accepted => report.sent += 1,
                    unavailable @ Reply::Unavailable(_) => break 'sending unavailable,
                    Reply::Refused(reason) | Reply::Forbidden(reason) => match self.set_aside(event, &reason) {
                        Ok(kept) => report
                            .warnings
                            .push(format!("a waiting event was refused ({reason}); it is kept as {}", kept.display())),
                        Err(error) => {
                            report.warnings.push(format!("cannot set {} aside: {error}", file.display()));
                            continue;
                        }
                    },
                }
                remove(file, &mut report.warnings);
            }
        };
        report.reply = new_reply.unwrap_or(stopped);
        report
    }

    /// The waiting files, and the lock that stops a second sender from repeating them.
    fn claim(&self, warnings: &mut Vec<String>) -> io::Result<(Option<File>, Vec<PathBuf>)> {
        check_private(&self.folder)?;
        let lock = File::options().append(true).create(true).mode(0o600).open(self.folder.join("lock"))?;
        lock.try_lock()?;
        let (ours, others): (Vec<_>, Vec<_>) =
            list(&self.folder, ".json")?.into_iter().partition(|name| name.ends_with(EVENT));
        if !others.is_empty() {
            warnings.push(format!("{} holds events of a newer format; upgrade to send them", self.folder.display()));
        }
        Ok((Some(lock), ours.iter().map(|name| self.folder.join(name)).collect()))
    }
}

fn read_batch(files: &mut impl Iterator<Item = PathBuf>, warnings: &mut Vec<String>) -> Vec<(PathBuf, Vec<u8>)> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while batch.len() < BATCH_EVENTS
        && bytes < BATCH_BYTES
        && let Some(file) = files.next()
    {
        match fs::read(&file) {
            Ok(event) => {
                bytes += event.len();
                batch.push((file, event));
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => warnings.push(format!("cannot read {}: {error}", file.display())),
        }
    }
    batch
}

fn remove(file: &Path, warnings: &mut Vec<String>) {
    if let Err(error) = fs::remove_file(file)
        && error.kind() != ErrorKind::NotFound
    {
        warnings.push(format!("cannot remove {}: {error}", file.display()));
    }
}

fn new_stem() -> String {
    format!("{:020}-{}", jiff::Timestamp::now().as_nanosecond(), new_id())
}

fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    check_private(folder)
}

/// Whoever can write to the folder can publish with this user's token. A group may, since Kubernetes opens volumes to one.
fn check_private(folder: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(folder)?;
    if found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o002 == 0 {
        return Ok(());
    }
    Err(io::Error::other("it must be a folder that this user owns, and not open to all"))
}

fn write(folder: &Path, stem: &str, ending: &str, content: &[u8]) -> io::Result<()> {
    let unfinished = folder.join(format!("{stem}{UNFINISHED}"));
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&unfinished)?;
    let written = file.write_all(content).and_then(|()| file.sync_all());
    written.inspect_err(|_| drop(fs::remove_file(&unfinished)))?;
    fs::rename(&unfinished, folder.join(format!("{stem}{ending}")))
}

/// The names that hold `part`, oldest first.
fn list(folder: &Path, part: &str) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| name.contains(part)).collect();
    names.sort_unstable();
    Ok(names)
}

/// The oldest go first, because an event more than a day old no longer pages or refreshes.
fn trim(folder: &Path, most_files: usize, most_bytes: u64) -> io::Result<usize> {
    let (mut bytes, mut dropped) = (0, 0);
    for (newer, name) in list(folder, ".v1.")?.iter().rev().enumerate() {
        let file = folder.join(name);
        bytes += fs::metadata(&file).map_or(0, |found| found.len());
        if (newer >= most_files || bytes > most_bytes) && fs::remove_file(file).is_ok() {
            dropped += 1;
        }
    }
    Ok(dropped)
}

#[cfg(test)]
mod tests;
