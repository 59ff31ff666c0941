//! A type for each kind of number.

use lync_codec::__private::{Coding, Facts, Varint};
use lync_codec::{Codec, DecodeError, Describer, Sink, Source, ValueError};
use serde::{Deserialize, Serialize};
use std::fmt;
use std::ops::{Add, Sub};

/// The number of a server's flush. It is wide enough never to wrap; the wire carries only differences and low bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Tick(pub u64);

impl Tick {
    /// Earlier than every flush.
    pub const ZERO: Self = Self(0);
    /// Later than every flush.
    pub const NEVER: Self = Self(u64::MAX);
    /// The latest tick that the wire can name.
    pub(crate) const LAST: Self = Self(1 << 53);

    /// How many ticks later than `earlier` this is, or zero if it is not later.
    #[inline]
    pub const fn since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<u64> for Tick {
    type Output = Self;
    #[inline]
    fn add(self, ticks: u64) -> Self {
        Self(self.0.saturating_add(ticks))
    }
}

impl Sub<u64> for Tick {
    type Output = Self;
    #[inline]
    fn sub(self, ticks: u64) -> Self {
        Self(self.0.saturating_sub(ticks))
    }
}

impl fmt::Display for Tick {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The game's own name for a player. Unlike a [`ClientId`](crate::ClientId), it is the same after a reconnection.
/// It can be a field or a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PlayerId(pub u64);

impl fmt::Display for PlayerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[diagnostic::do_not_recommend]
impl Codec for PlayerId {
    const MAX_BITS: usize = Self::FACTS.max_bits;
    const FACTS: Facts = <Varint as Coding<u64>>::FACTS;

    #[inline]
    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError> {
        Varint::encode(&self.0, sink)
    }

    #[inline]
    fn decode(source: &mut impl Source) -> Result<Self, DecodeError> {
        Varint::decode(source).map(Self)
    }

    fn describe(describer: &mut Describer) {
        describer.note("player id");
        <Varint as Coding<u64>>::describe(describer);
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self == other
    }
}

/// A set's or key's share of a budget that binds, beside the others': twice the number gets twice the share.
///
/// Zero counts as one, so nothing starves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Priority(pub u16);

impl Priority {
    /// A quarter of the normal share.
    pub const LOW: Self = Self(4);
    /// What everything has at first.
    pub const NORMAL: Self = Self(16);
    /// Four times the normal share.
    pub const HIGH: Self = Self(64);

    /// How far one unit of service moves its receiver back in a fair queue.
    pub(crate) fn stride(self) -> u64 {
        (1 << 16) / u64::from(self.0.max(1))
    }
}

impl Default for Priority {
    fn default() -> Self {
        Self::NORMAL
    }
}

/// Declares an index into a [`Slab`](crate::slab::Slab).
macro_rules! index {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub(crate) struct $name(pub u32);

        impl crate::slab::Index for $name {
            #[inline]
            fn new(index: usize) -> Self {
                Self(index as u32)
            }
            #[inline]
            fn get(self) -> usize {
                self.0 as usize
            }
        }
    };
}

index! {
    /// A client's place in the server's tables. It is used again once every set has heard that the client left.
    Seat
}
index! {
    /// A record's place in its set's tables.
    Row
}
index! {
    /// A key's place in its set's tables.
    KeyIndex
}
index! {
    /// A page's place in its set's tables. It depends on hidden records, so it never reaches the wire.
    PageIndex
}
index! {
    /// One client's number for a page, which the wire carries.
    PageNumber
}
index! {
    /// The place of a record's earlier value in a journal.
    ShadowIndex
}
