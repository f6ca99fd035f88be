//! A role on the local log has one replica, which holds a file lock, and one shard.

use std::fs::File;

use anyhow::Result;

use super::Local;
use crate::log::{Assignment, Lane, Member, Outgoing, Writer};

/// Other writers wait while a transaction is written, so it is kept short.
const FULL_BYTES: usize = 4 << 20;

pub struct LocalMember {
    log: Local,
    _lock: File,
}

impl LocalMember {
    pub fn new(log: Local, role: &str) -> Result<Self> {
        let lock = crate::claim(log.0.path.parent().expect("checked on opening"), role)?;
        Ok(LocalMember { log, _lock: lock })
    }
}

impl Member for LocalMember {
    fn assignment(&mut self) -> Result<Option<Assignment>> {
        Ok(Some(Assignment { shards: vec![0], count: 1, epoch: 0 }))
    }

    fn open(&mut self, _: &Assignment) -> Result<Box<dyn Writer>> {
        Ok(Box::new(LocalWriter { log: self.log.clone(), parts: Vec::new() }))
    }
}

struct LocalWriter {
    log: Local,
    parts: Vec<Outgoing>,
}

impl Writer for LocalWriter {
    fn send(&mut self, records: &mut Outgoing) -> Result<()> {
        self.parts.push(std::mem::take(records));
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.parts.iter().map(Outgoing::size).sum::<usize>() > FULL_BYTES
    }

    fn commit(&mut self, _: &[Lane]) -> Result<()> {
        self.log.write(&self.parts.iter().collect::<Vec<_>>(), None)?;
        self.parts.clear();
        Ok(())
    }
}
