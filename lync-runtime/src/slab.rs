//! A table with typed indices, where taking a value out and reusing its index are separate steps.

use foldhash::fast::FixedState;
use std::collections::HashMap;

/// A slab is shrunk once it has this many places for each that is in use, and more than `MIN_PLACES`.
const MAX_SPARSENESS: usize = 16;
const MIN_PLACES: usize = 256;

/// The places past the end of a shrunken slab that are still in use. The hasher is fixed, so that their order is the
/// same in every run.
type Outliers<T> = HashMap<usize, Option<T>, FixedState>;

/// A newtype of a table's index.
pub(crate) trait Index: Copy {
    fn new(index: usize) -> Self;
    fn get(self) -> usize;
}

pub(crate) struct Slab<I, T> {
    values: Vec<Option<T>>,
    free: Vec<I>,
    /// An index is a value's name in other tables, so a value cannot move to a lower one.
    outliers: Option<Box<Outliers<T>>>,
}

impl<I, T> Default for Slab<I, T> {
    fn default() -> Self {
        Self { values: Vec::new(), free: Vec::new(), outliers: None }
    }
}

impl<I: Index, T> Slab<I, T> {
    pub fn insert(&mut self, value: T) -> I {
        let index = self.free.pop().unwrap_or_else(|| {
            let is_outlier =
                |index: &usize| self.outliers.as_ref().is_some_and(|outliers| outliers.contains_key(index));
            I::new((self.values.len()..).find(|index| !is_outlier(index)).expect("the outliers are finite"))
        });
        self.put(index, value);
        index
    }

    /// Stores a value under an index that another table chose.
    pub fn put(&mut self, index: I, value: T) {
        if self.values.len() <= index.get() {
            let Some(outliers) = &mut self.outliers else {
                self.values.resize_with(index.get(), || None);
                return self.values.push(Some(value));
            };
            if index.get() > 2 * self.values.len() + MIN_PLACES {
                outliers.insert(index.get(), Some(value));
                return;
            }
            self.values.extend((self.values.len()..=index.get()).map(|index| outliers.remove(&index).flatten()));
            self.outliers.take_if(|outliers| outliers.is_empty());
        }
        self.values[index.get()] = Some(value);
    }

    #[inline]
    pub fn get(&self, index: I) -> Option<&T> {
        match self.values.get(index.get()) {
            Some(place) => place.as_ref(),
            None => outlier(self.outliers.as_ref()?, index.get()),
        }
    }

    #[inline]
    pub fn get_mut(&mut self, index: I) -> Option<&mut T> {
        self.place(index)?.as_mut()
    }

    #[inline]
    fn place(&mut self, index: I) -> Option<&mut Option<T>> {
        match self.values.get_mut(index.get()) {
            Some(place) => Some(place),
            None => outlier_mut(self.outliers.as_mut()?, index.get()),
        }
    }

    /// Empties a place, whose index stays out of use until it is [released](Self::release).
    pub fn take(&mut self, index: I) -> T {
        self.place(index).and_then(Option::take).expect("the index is in use")
    }

    /// Empties a place, which may be empty already, in a slab whose indices another table chooses.
    pub fn vacate(&mut self, index: I) -> Option<T> {
        match self.values.get_mut(index.get()) {
            Some(place) => place.take(),
            None => self.remove_outlier(index),
        }
    }

    pub fn release(&mut self, index: I) {
        if index.get() < self.values.len() {
            self.free.push(index);
        } else {
            self.remove_outlier(index);
        }
    }

    fn remove_outlier(&mut self, index: I) -> Option<T> {
        let outliers = self.outliers.as_mut()?;
        let value = outliers.remove(&index.get());
        if crate::shrink::is_oversized(outliers.capacity(), outliers.len()) {
            outliers.shrink_to_fit();
        }
        self.outliers.take_if(|outliers| outliers.is_empty());
        value.flatten()
    }

    pub fn remove(&mut self, index: I) -> T {
        let value = self.take(index);
        self.release(index);
        value
    }

    /// How many places, in use or not, [`iter`](Self::iter) looks through.
    pub fn places(&self) -> usize {
        self.values.len() + self.outliers.as_ref().map_or(0, |outliers| outliers.len())
    }

    /// A number above every index that is in use. It takes a look at each outlier.
    pub fn end(&self) -> usize {
        let outliers = self.outliers.iter().flat_map(|outliers| outliers.keys());
        outliers.max().map_or(self.values.len(), |last| last + 1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        let outliers = self.outliers.iter().flat_map(|outliers| outliers.iter()).map(|(&index, place)| (index, place));
        self.values
            .iter()
            .enumerate()
            .chain(outliers)
            .filter_map(|(index, place)| Some((I::new(index), place.as_ref()?)))
    }

    /// How many indices have been given out and not released.
    pub fn in_use(&self) -> usize {
        self.places() - self.free.len()
    }

    /// Frees most of a slab that gives out its own indices, if few are in use.
    pub fn shrink(&mut self) {
        let Some(kept) = self.kept_by_shrinking(self.in_use()) else { return };
        let mut is_free = vec![false; self.values.len()];
        for index in std::mem::take(&mut self.free) {
            is_free[index.get()] = true;
        }
        self.free.extend((0..kept).rev().filter(|&index| is_free[index]).map(I::new));
        self.cut(kept, |index, _| !is_free[index]);
    }

    /// The same for one whose indices another table chooses, and which has at most `len` values.
    pub fn shrink_for(&mut self, len: usize) {
        if let Some(kept) = self.kept_by_shrinking(len) {
            self.cut(kept, |_, place| place.is_some());
        }
    }

    fn kept_by_shrinking(&self, len: usize) -> Option<usize> {
        (self.values.len() > MIN_PLACES + MAX_SPARSENESS * len).then_some(len)
    }

    #[cold]
    fn cut(&mut self, kept: usize, is_in_use: impl Fn(usize, &Option<T>) -> bool) {
        for (index, place) in (kept..).zip(self.values.drain(kept..)) {
            if is_in_use(index, &place) {
                self.outliers.get_or_insert_default().insert(index, place);
            }
        }
        self.values.shrink_to_fit();
    }
}

#[cold]
#[inline(never)]
fn outlier<T>(outliers: &Outliers<T>, index: usize) -> Option<&T> {
    outliers.get(&index)?.as_ref()
}

#[cold]
#[inline(never)]
fn outlier_mut<T>(outliers: &mut Outliers<T>, index: usize) -> Option<&mut Option<T>> {
    outliers.get_mut(&index)
}

impl<I: Index, T> std::ops::Index<I> for Slab<I, T> {
    type Output = T;
    #[inline]
    fn index(&self, index: I) -> &T {
        self.get(index).expect("the index is in use")
    }
}

impl<I: Index, T> std::ops::IndexMut<I> for Slab<I, T> {
    #[inline]
    fn index_mut(&mut self, index: I) -> &mut T {
        self.get_mut(index).expect("the index is in use")
    }
}

/// Reads a word from each of the places that a long loop is about to work on. In so short a loop the cache misses
/// overlap, where in the long one they would come one after another.
#[inline]
pub fn prefetch(words: impl Iterator<Item = u64>) {
    std::hint::black_box(words.fold(0, |sum, word| sum ^ word));
}

#[cfg(test)]
mod tests {
    use super::Slab;
    use crate::ids::Row;
    use std::collections::BTreeMap;

    #[test]
    fn a_slab_that_shrinks_and_grows_keeps_its_values_and_gives_out_no_index_twice() {
        let (mut slab, mut follower) = (Slab::<Row, u32>::default(), Slab::<Row, u32>::default());
        let (mut model, mut unreleased, mut next) = (BTreeMap::new(), Vec::new(), 0);
        for (count, step) in [(5000, 97), (300, 2), (6000, 211), (0, 5), (9000, 1000)] {
            for value in next..next + count {
                let row = slab.insert(value);
                follower.put(row, value);
                assert!(model.insert(row, value).is_none() && !unreleased.contains(&row));
            }
            next += count;
            unreleased.drain(..).for_each(|row| slab.release(row));
            for (row, value) in model.extract_if(.., |_, value| *value % step != 0) {
                assert_eq!((slab.take(row), follower.vacate(row)), (value, Some(value)));
                if value % 501 == 1 { unreleased.push(row) } else { slab.release(row) }
            }
            slab.shrink();
            follower.shrink_for(model.len());
            assert_eq!(slab.in_use(), model.len() + unreleased.len());
            for slab in [&slab, &follower] {
                assert_eq!(BTreeMap::from_iter(slab.iter().map(|(row, &value)| (row, value))), model);
                assert!(model.iter().all(|(&row, &value)| slab[row] == value && (row.0 as usize) < slab.end()));
            }
        }
        assert!(slab.places() < 100 && follower.places() < 100);
    }
}
