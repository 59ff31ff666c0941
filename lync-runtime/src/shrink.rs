//! Giving back the memory of records that are gone.
//!
//! A server looks at its sets once in [`PERIOD`] flushes, and a client once in as many receives. Unless a set has
//! shrunk to a fraction of what it was, that is one comparison for each of its tables.

use foldhash::{HashMap, HashSet};
use std::collections::VecDeque;
use std::hash::Hash;

pub(crate) const PERIOD: u64 = 32;
/// Room for this many items is always kept.
const SLACK: usize = 256;

pub(crate) trait Shrink {
    /// Frees the spare room if it is far more than what is held, and than the `expected` items that a flush may bring.
    fn shrink(&mut self, expected: usize);
}

/// Whether a table with this much `room` is far too large for what it has to hold.
pub(crate) fn is_oversized(room: usize, needed: usize) -> bool {
    room > 4 * needed + SLACK
}

macro_rules! shrinkable {
    ($(impl[$($generics:tt)*] $collection:ty;)*) => {$(
        impl<$($generics)*> Shrink for $collection {
            #[inline]
            fn shrink(&mut self, expected: usize) {
                if is_oversized(self.capacity(), self.len().max(expected)) {
                    self.shrink_to_fit();
                }
            }
        }
    )*};
}

shrinkable! {
    impl[T] Vec<T>;
    impl[T] VecDeque<T>;
    impl[T: Eq + Hash] HashSet<T>;
    impl[K: Eq + Hash, V] HashMap<K, V>;
}

#[cfg(feature = "game")]
shrinkable! {
    impl[K, V, S] indexmap::IndexMap<K, V, S>;
}
