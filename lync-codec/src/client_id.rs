//! The name of a connection.

use crate::coding::Coding;
use crate::codings::integer::Varint;
use crate::facts::Facts;
use crate::{Codec, DecodeError, Describer, Sink, Source, ValueError};
use std::fmt;

/// Names one connection to a server, which never hands out the same id twice. It can be a field or a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
#[serde(transparent)]
pub struct ClientId(u64);

impl ClientId {
    /// The id with this number.
    #[inline]
    pub const fn from_raw(raw: u64) -> Self {
        Self(raw)
    }

    /// The id's number.
    #[inline]
    pub const fn raw(self) -> u64 {
        self.0
    }
}

impl fmt::Display for ClientId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[diagnostic::do_not_recommend]
impl Codec for ClientId {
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
        describer.facts("client id", Self::FACTS);
    }

    #[inline]
    fn same(&self, other: &Self) -> bool {
        self == other
    }
}
