//! The limits on a value that contains its own type: how many levels it has, and how much stack they take.

use crate::facts::unless;
use std::cell::Cell;
use std::thread::LocalKey;

/// The most that `recursive(depth = n)` can say.
const MAX_DEPTH: i128 = 256;

/// The most stack that all the levels of a value may take: half of what a main thread has on Windows or in a browser.
/// A count alone would not do, since a level can be of any size, and types that contain each other count apart.
const STACK_BYTES: usize = 512 * 1024;

thread_local! {
    /// Where the outermost level began.
    static OUTERMOST: Cell<Option<StackMark>> = const { Cell::new(None) };
}

/// A place on this thread's stack.
#[derive(Clone, Copy)]
pub(crate) struct StackMark(usize);

impl StackMark {
    #[inline(never)]
    pub fn here() -> Self {
        let local = 0u8;
        Self(std::ptr::from_ref(std::hint::black_box(&local)).addr())
    }

    /// The bytes by which the stack has grown since.
    pub fn used(self) -> usize {
        Self::here().0.abs_diff(self.0)
    }
}

/// How deep a `recursive` field may go. All such fields of one type share a count.
///
/// The count belongs to the thread, because a sink that carried it would be a new type at every level.
#[derive(Clone, Copy)]
pub struct Depth {
    pub limit: i128,
    pub count: &'static LocalKey<Cell<u32>>,
}

/// One level of nesting, which ends when this is dropped.
struct Level {
    count: &'static LocalKey<Cell<u32>>,
    /// What [`OUTERMOST`] held before.
    outermost: Option<StackMark>,
}

impl Depth {
    pub const fn mistake(limit: i128) -> Option<&'static str> {
        unless(1 <= limit && limit <= MAX_DEPTH, "`depth` must be from 1 to 256")
    }

    /// Does `work` one level further down, or gives `refuse` the reason why it may not.
    #[inline(always)]
    pub(crate) fn within<T, E>(self, refuse: fn(String) -> E, work: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let _level = self.enter().map_err(refuse)?;
        work()
    }

    fn enter(self) -> Result<Level, String> {
        let (depth, outermost) = (self.count.get() + 1, OUTERMOST.get());
        if i128::from(depth) > self.limit {
            return Err(format!("a depth of {depth} is past the limit of {}", self.limit));
        }
        match outermost {
            None => OUTERMOST.set(Some(StackMark::here())),
            Some(mark) if mark.used() <= STACK_BYTES => {}
            Some(_) => return Err(format!("a depth of {depth} takes over {} KiB of stack", STACK_BYTES / 1024)),
        }
        self.count.set(depth);
        Ok(Level { count: self.count, outermost })
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        self.count.set(self.count.get() - 1);
        OUTERMOST.set(self.outermost);
    }
}
