//! A table with typed indices, where taking a value out and reusing its index are separate steps.

/// A newtype of a table's index.
pub(crate) trait Index: Copy {
    fn new(index: usize) -> Self;
    fn get(self) -> usize;
}

pub(crate) struct Slab<I, T> {
    values: Vec<Option<T>>,
    free: Vec<I>,
}

impl<I, T> Default for Slab<I, T> {
    fn default() -> Self {
        Self { values: Vec::new(), free: Vec::new() }
    }
}

impl<I: Index, T> Slab<I, T> {
    pub fn insert(&mut self, value: T) -> I {
        let index = self.free.pop().unwrap_or_else(|| I::new(self.values.len()));
        self.put(index, value);
        index
    }

    /// Stores a value under an index that another table chose.
    pub fn put(&mut self, index: I, value: T) {
        if self.values.len() <= index.get() {
            self.values.resize_with(index.get() + 1, || None);
        }
        self.values[index.get()] = Some(value);
    }

    #[inline]
    pub fn get(&self, index: I) -> Option<&T> {
        self.values.get(index.get())?.as_ref()
    }

    #[inline]
    pub fn get_mut(&mut self, index: I) -> Option<&mut T> {
        self.values.get_mut(index.get())?.as_mut()
    }

    /// Empties a place, whose index stays out of use until it is [released](Self::release).
    pub fn take(&mut self, index: I) -> T {
        self.values[index.get()].take().expect("the index is in use")
    }

    /// As [`take`](Self::take), for a place that may be empty.
    pub fn vacate(&mut self, index: I) -> Option<T> {
        self.values.get_mut(index.get())?.take()
    }

    pub fn release(&mut self, index: I) {
        self.free.push(index);
    }

    pub fn remove(&mut self, index: I) -> T {
        self.release(index);
        self.take(index)
    }

    /// How many places, in use or not, [`iter`](Self::iter) looks through.
    pub fn places(&self) -> usize {
        self.values.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.values.iter().enumerate().filter_map(|(index, value)| Some((I::new(index), value.as_ref()?)))
    }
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
