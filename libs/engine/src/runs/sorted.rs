//! An ordered set that is small in memory while it has few keys, as those of nearly every job do.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// Past this, moving keys along a vector costs more than a tree does.
const FEW: usize = 64;

pub(super) enum SortedSet<K> {
    Few(Vec<K>),
    Many(BTreeSet<K>),
}

impl<K> Default for SortedSet<K> {
    fn default() -> Self {
        SortedSet::Few(Vec::new())
    }
}

impl<K: Ord> SortedSet<K> {
    pub fn insert(&mut self, key: K) {
        match self {
            SortedSet::Few(keys) if keys.len() == FEW => *self = SortedSet::Many(keys.drain(..).chain([key]).collect()),
            SortedSet::Few(keys) => {
                if let Err(at) = keys.binary_search(&key) {
                    make_room(keys);
                    keys.insert(at, key);
                }
            }
            SortedSet::Many(keys) => drop(keys.insert(key)),
        }
    }

    pub fn remove(&mut self, key: &K) {
        match self {
            SortedSet::Few(keys) => drop(keys.binary_search(key).map(|at| keys.remove(at))),
            SortedSet::Many(keys) => {
                keys.remove(key);
                if keys.len() < FEW / 2 {
                    *self = SortedSet::Few(std::mem::take(keys).into_iter().collect());
                }
            }
        }
    }

    pub fn first(&self) -> Option<&K> {
        match self {
            SortedSet::Few(keys) => keys.first(),
            SortedSet::Many(keys) => keys.first(),
        }
    }

    pub fn range(&self, range: RangeInclusive<K>) -> impl DoubleEndedIterator<Item = &K> {
        let (few, many) = match self {
            SortedSet::Few(keys) => {
                let from = &keys[keys.partition_point(|key| key < range.start())..];
                (&from[..from.iter().take_while(|key| *key <= range.end()).count()], None)
            }
            SortedSet::Many(keys) => (&[][..], Some(keys.range(range))),
        };
        few.iter().chain(many.into_iter().flatten())
    }
}

/// Room for one more, with less to spare than `push` would leave.
pub(crate) fn make_room<T>(list: &mut Vec<T>) {
    if list.len() == list.capacity() {
        list.reserve_exact(1 + list.len() / 4);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_tree_as_it_grows_and_shrinks() {
        let (mut set, mut model) = (SortedSet::default(), BTreeSet::new());
        for step in 0..2000_u32 {
            let key = step * 37 % 151;
            if step / 200 % 2 == 0 {
                set.insert(key);
                model.insert(key);
            } else {
                set.remove(&key);
                model.remove(&key);
            }
            assert_eq!(set.first(), model.first());
            assert!(set.range(key / 2..=key).rev().eq(model.range(key / 2..=key).rev()));
        }
    }
}
