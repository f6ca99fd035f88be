//! State by name, with one timer for each name.

use std::collections::BTreeSet;

use events::{Text, Time};
use foldhash::HashMap;

use crate::state::split_key;
use crate::{Changes, EntityChanges, StateError};

/// All that is known of one job or rule. It is one value in memory, so an event costs one look-up, and many entries in
/// the store, so a commit writes only what changed.
pub trait Entity: Default {
    fn restore(&mut self, part: u8, key: &[u8], value: &[u8]) -> Result<(), StateError>;

    fn save(&mut self, changes: &mut EntityChanges);

    /// When it next wants waking. Timers are derived from state, and so are never stored.
    fn next_timer(&self) -> Option<Time>;

    /// Whether it has no entries left, so that it can be dropped once saved.
    fn is_empty(&self) -> bool;
}

#[derive(Default)]
struct Slot<E> {
    entity: E,
    /// The entity's place in the queue: at or before its next timer. A timer that is cancelled or put off stays
    /// queued until it comes up, which spares the queue an update on most events.
    queued: Option<Time>,
    changed: bool,
}

pub struct Keyed<E> {
    space: u8,
    slots: HashMap<Text, Box<Slot<E>>>,
    queue: BTreeSet<(Time, Text)>,
    changed: Vec<Text>,
}

impl<E: Entity> Keyed<E> {
    /// `space` is the first byte of every key, so that one machine can hold several of these.
    pub fn new(space: u8) -> Self {
        Keyed { space, slots: HashMap::default(), queue: BTreeSet::new(), changed: Vec::new() }
    }

    pub fn get(&self, name: &str) -> Option<&E> {
        self.slots.get(name).map(|slot| &slot.entity)
    }

    /// In no fixed order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&Text, &E)> {
        self.slots.iter().map(|(name, slot)| (name, &slot.entity))
    }

    /// Changes an entity, making it first if it is new.
    pub fn update<T>(&mut self, name: &Text, change: impl FnOnce(&mut E) -> T) -> T {
        let slot = self.slots.entry(name.clone()).or_default();
        let result = change(&mut slot.entity);
        if !std::mem::replace(&mut slot.changed, true) {
            self.changed.push(name.clone());
        }
        if let Some(wanted) = slot.entity.next_timer()
            && slot.queued.is_none_or(|queued| wanted < queued)
        {
            if let Some(queued) = slot.queued.replace(wanted) {
                self.queue.remove(&(queued, name.clone()));
            }
            self.queue.insert((wanted, name.clone()));
        }
        result
    }

    /// Changes every entity, in order of name. Restored entities have no timers until this is called.
    pub fn update_all(&mut self, mut change: impl FnMut(&Text, &mut E)) {
        let mut names: Vec<Text> = self.slots.keys().cloned().collect();
        names.sort_unstable();
        for name in names {
            self.update(&name, |entity| change(&name, entity));
        }
    }

    /// May be early, never late.
    pub fn next_timer(&self) -> Option<Time> {
        self.queue.first().map(|(time, _)| *time)
    }

    /// Wakes each entity whose timer is due, earliest first, with the time that it asked for.
    /// `wake` must move that timer on.
    pub fn fire(&mut self, now: Time, mut wake: impl FnMut(&Text, &mut E, Time)) {
        while self.next_timer().is_some_and(|time| time <= now) {
            let Some((queued, name)) = self.queue.pop_first() else { break };
            let Some(slot) = self.slots.get_mut(&name) else { continue };
            slot.queued = None;
            match slot.entity.next_timer() {
                Some(wanted) if wanted <= queued => self.update(&name, |entity| wake(&name, entity, wanted)),
                Some(wanted) => {
                    slot.queued = Some(wanted);
                    self.queue.insert((wanted, name));
                }
                None => {}
            }
        }
    }

    pub fn holds(&self, key: &[u8]) -> bool {
        key.first() == Some(&self.space)
    }

    pub fn restore(&mut self, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        let (name, part, key) = split_key(key)?;
        self.slots.entry(name.into()).or_default().entity.restore(part, key, value)
    }

    pub fn save(&mut self, changes: &mut Changes) {
        for name in self.changed.drain(..) {
            let Some(slot) = self.slots.get_mut(&name) else { continue };
            slot.changed = false;
            slot.entity.save(&mut changes.of_entity(self.space, &name));
            if slot.entity.is_empty()
                && let Some(queued) = self.slots.remove(&name).and_then(|slot| slot.queued)
            {
                self.queue.remove(&(queued, name));
            }
        }
    }
}
