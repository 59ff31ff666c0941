//! The ways in which a packet can travel, as types.

use crate::{MAX_LOSSY, Way};
use lync_codec::{Codec, Describer};
use std::num::NonZeroU32;

/// How a packet travels: [`Reliable`], [`Urgent`], [`Unreliable`] or [`Newest`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a way for a packet to travel",
    note = "write `Reliable`, `Urgent`, `Unreliable`, `Newest`, or `Newest<10>` for ten a second"
)]
pub trait Travel: Send + 'static {
    #[doc(hidden)]
    const MODE: Mode;
}

/// The value of a [`Travel`]. It is not exported, so no other crate can implement that trait.
#[derive(Clone, Copy)]
pub enum Mode {
    Every(Way),
    Newest(Option<NonZeroU32>),
}

/// Arrives once and in order. From a server, it comes after all the reliable state of its flush.
pub enum Reliable {}

/// As [`Reliable`], but it does not wait for state, so it may name a record that the client does not have yet.
pub enum Urgent {}

/// Arrives at most once, in any order, and delays nothing when it is lost.
pub enum Unreliable {}

/// Only the latest matters. Any may be skipped, an older one never follows a newer, and the last always arrives.
///
/// `Newest<10>` sends each peer at most ten a second; the first after a rest goes at once.
pub enum Newest<const HZ: u32 = 0> {}

#[diagnostic::do_not_recommend]
impl Travel for Reliable {
    const MODE: Mode = Mode::Every(Way::Reliable);
}

#[diagnostic::do_not_recommend]
impl Travel for Urgent {
    const MODE: Mode = Mode::Every(Way::Urgent);
}

#[diagnostic::do_not_recommend]
impl Travel for Unreliable {
    const MODE: Mode = Mode::Every(Way::Lossy);
}

#[diagnostic::do_not_recommend]
impl<const HZ: u32> Travel for Newest<HZ> {
    const MODE: Mode = Mode::Newest(NonZeroU32::new(HZ));
}

impl Mode {
    pub(super) const fn way(self) -> Way {
        match self {
            Self::Every(way) => way,
            Self::Newest(_) => Way::Tracked,
        }
    }

    pub(super) const fn is_newest(self) -> bool {
        matches!(self, Self::Newest(_))
    }

    /// Why a `T` cannot travel this way.
    pub(super) const fn mistake<T: Codec>(self) -> Option<&'static str> {
        if self.way().is_reliable() || T::MAX_BITS <= 8 * MAX_LOSSY {
            return None;
        }
        Some(
            "this packet can exceed 1,000 bytes, which is the most that an `Unreliable` or `Newest` one may take: \
             lower the bounds of its fields, or let it be `Reliable`",
        )
    }

    pub(super) fn describe<T: Codec>(self, direction: &str, describer: &mut Describer) {
        match self {
            Self::Every(Way::Reliable) => describer.note(format_args!("reliable packet {direction}")),
            Self::Every(Way::Urgent) => describer.note(format_args!("urgent packet {direction}")),
            Self::Every(_) => describer.note(format_args!("unreliable packet {direction}")),
            Self::Newest(None) => describer.note(format_args!("newest packet {direction}")),
            Self::Newest(Some(hz)) => describer.note(format_args!("newest(hz = {hz}) packet {direction}")),
        }
        T::describe(describer);
    }
}
