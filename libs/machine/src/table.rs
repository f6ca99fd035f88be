//! A map that remembers which entries have changed.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{EntityChanges, StateError, unpack};

/// One stored entry per key. It is a sorted vector, as most entities have a handful of entries and there are many entities.
pub struct Table<K, V> {
    rows: Vec<Row<K, V>>,
    touched: Vec<K>,
}

struct Row<K, V> {
    key: K,
    value: V,
    changed: bool,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Table { rows: Vec::new(), touched: Vec::new() }
    }
}

impl<K: Ord + Clone, V> Table<K, V> {
    fn find(&self, key: &K) -> Result<usize, usize> {
        self.rows.binary_search_by(|row| row.key.cmp(key))
    }

    fn touch(&mut self, at: usize) -> &mut V {
        let row = &mut self.rows[at];
        if !std::mem::replace(&mut row.changed, true) {
            self.touched.push(row.key.clone());
        }
        &mut row.value
    }

    fn place(&mut self, key: K, value: V) -> usize {
        let found = self.find(&key);
        match found {
            Ok(at) => self.rows[at].value = value,
            Err(at) => self.rows.insert(at, Row { key, value, changed: false }),
        }
        found.unwrap_or_else(|at| at)
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        self.find(key).ok().map(|at| &self.rows[at].value)
    }

    /// Marks the entry as changed.
    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        self.find(key).ok().map(|at| self.touch(at))
    }

    /// Marks the entry as changed.
    pub fn get_or_insert_with(&mut self, key: K, make: impl FnOnce() -> V) -> &mut V {
        let at = self.find(&key).unwrap_or_else(|_| self.place(key, make()));
        self.touch(at)
    }

    pub fn insert(&mut self, key: K, value: V) {
        let at = self.place(key, value);
        self.touch(at);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let at = self.find(key).ok()?;
        self.touch(at);
        Some(self.rows.remove(at).value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&K, &V) -> bool) {
        let dropped = self.rows.extract_if(.., |row| !keep(&row.key, &row.value));
        self.touched.extend(dropped.filter(|row| !row.changed).map(|row| row.key));
    }

    /// In key order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&K, &V)> {
        self.rows.iter().map(|row| (&row.key, &row.value))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }
}

impl<K: Ord + Clone + Serialize + DeserializeOwned, V: Serialize + DeserializeOwned> Table<K, V> {
    pub fn save(&mut self, part: u8, changes: &mut EntityChanges) {
        for key in std::mem::take(&mut self.touched) {
            match self.find(&key).map(|at| &mut self.rows[at]) {
                Ok(row) if row.changed => {
                    row.changed = false;
                    changes.put(part, &key, &row.value);
                }
                Ok(_) => {}
                Err(_) => changes.delete(part, &key),
            }
        }
    }

    pub fn restore(&mut self, key: &[u8], value: &[u8]) -> Result<(), StateError> {
        self.place(postcard::from_bytes(key)?, unpack(value)?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Changes;
    use crate::state::split_key;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn saving_only_the_changes_stores_the_whole_table(steps in prop::collection::vec((0..6, 0..5_u8, any::<u8>()), 0..60)) {
            let (mut table, mut model, mut store) = (Table::default(), BTreeMap::new(), BTreeMap::new());
            for (step, key, value) in steps.into_iter().chain([(5, 0, 0)]) {
                match step {
                    0 => {
                        table.insert(key, value);
                        model.insert(key, value);
                    }
                    1 => prop_assert_eq!(table.remove(&key), model.remove(&key)),
                    2 => {
                        *table.get_or_insert_with(key, || 7) ^= value;
                        *model.entry(key).or_insert(7) ^= value;
                    }
                    3 => table.get_mut(&key).into_iter().chain(model.get_mut(&key)).for_each(|held| *held = value),
                    4 => {
                        table.retain(|_, held| *held > value);
                        model.retain(|_, held| *held > value);
                    }
                    _ => {
                        let mut sink = |key: &[u8], value: Option<&[u8]>| match value {
                            Some(value) => drop(store.insert(key.to_vec(), value.to_vec())),
                            None => drop(store.remove(key)),
                        };
                        table.save(0, &mut Changes::new(&mut sink).of_entity(0, "job"));
                    }
                }
            }
            let mut restored = Table::<u8, u8>::default();
            for (key, value) in &store {
                restored.restore(split_key(key).unwrap().2, value).unwrap();
            }
            prop_assert!(restored.iter().eq(model.iter()) && table.iter().eq(model.iter()));
        }
    }
}
