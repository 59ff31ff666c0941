//! The ids that Lync hands out. Each source has a range of its own, so none ever takes an id from another.
//!
//! | Ids | Are for |
//! |---|---|
//! | from 0 to below 2^32 | the game's own choice, such as the objects of a level |
//! | from 2^32 | the records that a set numbers itself |
//! | from 2^51 | on a client alone, the records that its prediction adds and cannot know the ids of |
//! | from 2^52 | the records that players' inputs spawn in a predicted world |
//! | negative | the objects that clients spawn, with a block for each connection |

use crate::Error;

const FIRST_ALLOCATED: i64 = 1 << 32;

/// Whether an id is exact in JavaScript and JSON.
pub(crate) fn is_valid(id: i64) -> bool {
    id.unsigned_abs() < 1 << 53
}

pub(crate) fn is_games_choice(id: i64) -> bool {
    (0..FIRST_ALLOCATED).contains(&id)
}

pub(crate) fn check(id: i64) -> Result<(), Error> {
    if is_valid(id) { Ok(()) } else { Err(Error::IdTooLarge(id)) }
}

/// Counts up, so it never hands out an id twice.
#[derive(Clone, Copy)]
pub(crate) struct IdAllocator {
    next: i64,
}

impl IdAllocator {
    pub fn new() -> Self {
        Self { next: FIRST_ALLOCATED }
    }

    /// One for a client's own use, whose ids no server reaches.
    #[cfg(feature = "game")]
    pub fn provisional() -> Self {
        Self { next: in_worlds::PROVISIONAL.start }
    }

    pub fn skip_below(&mut self, first: i64) {
        self.next = self.next.max(first);
    }

    /// The next id that the game has not taken for a record of its own.
    pub fn allocate(&mut self, is_taken: impl Fn(i64) -> bool) -> i64 {
        while is_taken(self.next) {
            self.next += 1;
        }
        self.next += 1;
        self.next - 1
    }
}

/// The ids of objects that clients make.
#[cfg(feature = "game")]
pub(crate) mod of_clients {
    use lync_codec::ClientId;

    /// Each connection numbers its objects by itself, so that no id tells of the spawns that a client cannot see.
    pub const SERIALS: u32 = 1 << 24;

    /// The id of a client's object, unless the server has had so many connections that it would be too large.
    pub fn spawned(client: ClientId, serial: u32) -> Option<i64> {
        let id = client.raw().checked_mul(SERIALS.into())?.checked_add(serial.into())?;
        (id < 1 << 53).then(|| -(id as i64))
    }

    pub fn is_level(id: i64) -> bool {
        super::is_games_choice(id)
    }
}

/// The ids that a predicted world's step makes.
#[cfg(feature = "game")]
pub(crate) mod in_worlds {
    use std::ops::Range;

    pub const PROVISIONAL: Range<i64> = 1 << 51..1 << 52;
    pub const SPAWNED_BITS: u32 = 52;

    pub fn spawned(number: u64) -> i64 {
        (1 << SPAWNED_BITS) + (number % (1 << SPAWNED_BITS)) as i64
    }
}
