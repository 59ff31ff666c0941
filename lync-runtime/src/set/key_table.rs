//! The names of a set's keys.

use crate::ids::KeyIndex;
use crate::shrink::Shrink;
use crate::slab::Slab;
use foldhash::HashMap;
use std::hash::Hash;

/// Maps names of type `K` to the fanout's keys, and back.
pub(super) struct KeyTable<K> {
    indices: HashMap<K, KeyIndex>,
    names: Slab<KeyIndex, K>,
    /// The keys that have given up their names since the last flush, which a message can still be addressed to.
    retired: HashMap<K, KeyIndex>,
}

impl<K: Clone + Eq + Hash> KeyTable<K> {
    pub fn new() -> Self {
        Self { indices: HashMap::default(), names: Slab::default(), retired: HashMap::default() }
    }

    pub fn len(&self) -> usize {
        self.indices.len()
    }

    pub fn get(&self, name: &K) -> Option<KeyIndex> {
        self.indices.get(name).copied()
    }

    /// The key that has this name, or else the one that had it earlier in this tick.
    pub fn get_or_retired(&self, name: &K) -> Option<KeyIndex> {
        self.indices.get(name).or_else(|| self.retired.get(name)).copied()
    }

    pub fn name(&self, key: KeyIndex) -> Option<&K> {
        self.names.get(key)
    }

    /// The key with this name, which `create` makes if there is none.
    #[inline]
    pub fn intern(&mut self, name: K, create: impl FnOnce() -> KeyIndex) -> KeyIndex {
        *self.indices.entry(name).or_insert_with_key(|name| {
            let key = create();
            self.names.put(key, name.clone());
            key
        })
    }

    /// Frees a name for a new key, and returns the key that had it.
    pub fn retire(&mut self, name: K) -> Option<KeyIndex> {
        let key = self.indices.remove(&name)?;
        self.retired.insert(name, key);
        Some(key)
    }

    pub fn shrink(&mut self) {
        self.names.shrink_for(self.indices.len() + self.retired.len());
        self.indices.shrink(0);
        self.retired.shrink(self.indices.len());
    }

    /// Drops a key that the fanout has forgotten. Returns whether it was one of this table's.
    pub fn forget(&mut self, key: KeyIndex) -> bool {
        let Some(name) = self.names.vacate(key) else { return false };
        for table in [&mut self.indices, &mut self.retired] {
            if table.get(&name) == Some(&key) {
                table.remove(&name);
            }
        }
        true
    }
}
