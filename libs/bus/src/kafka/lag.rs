//! Tells how far a role has read from its group's offsets, without joining the group.

use std::collections::hash_map::Entry;
use std::sync::Mutex;

use anyhow::Result;
use events::Time;
use foldhash::HashMap;
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, Consumer};

use super::clients::{Clients, Detached, Edge, Quiet, REQUEST_TIMEOUT, list_of, offset_in, unusable};
use crate::log::Lane;

/// A client for each role that has been asked about.
#[derive(Default)]
pub struct Onlookers(Mutex<HashMap<&'static str, Detached<BaseConsumer<Quiet>>>>);

impl Onlookers {
    pub fn has_unread(&self, clients: &Clients, role: &'static str, lanes: &[Lane], time: Time) -> Result<bool> {
        let mut onlookers = self.0.lock().unwrap();
        let onlooker = match onlookers.entry(role) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(room) => {
                room.insert(Detached::new(clients.consumer(role).create_with_context(Quiet).map_err(unusable)?))
            }
        };
        // A client that only asks never learns of new leaders, so a failure replaces it.
        ask(onlooker, clients, lanes, time).inspect_err(|_| drop(onlookers.remove(role)))
    }
}

fn ask(onlooker: &BaseConsumer<Quiet>, clients: &Clients, lanes: &[Lane], time: Time) -> Result<bool> {
    let all: Vec<&Lane> = lanes.iter().collect();
    let at = |offset| list_of(lanes.iter().map(|lane| (lane, offset)));
    // In this order, whatever arrives or is read meanwhile can only make the role look less behind.
    let ends = clients.offsets(&all, Edge::CommittedEnd)?;
    let recent = onlooker.offsets_for_times(at(Offset::Offset(time.0))?, REQUEST_TIMEOUT)?;
    let committed = onlooker.committed_offsets(at(Offset::Invalid)?, REQUEST_TIMEOUT)?;
    while onlooker.poll(std::time::Duration::ZERO).is_some() {}

    // The offset of a quiet partition can expire, so it counts as unread only if the role has none at all.
    let has_run = lanes.iter().any(|lane| offset_in(&committed, lane).is_some());
    Ok(lanes.iter().zip(ends).any(|(lane, end)| {
        let read = offset_in(&committed, lane).unwrap_or(if has_run { end } else { 0 });
        read < offset_in(&recent, lane).unwrap_or(end).min(end)
    }))
}
