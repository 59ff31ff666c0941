//! The server's word on what a client asks for.

use crate::{Printable, Reason};
use lync_derive::Codec;

/// A referee's answer to one request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// What happens with no referee: whatever would change who sees what, or give a client another's object, is
    /// refused, and the rest is allowed.
    Usual,
    /// Carry it out.
    Allow,
    /// Refuse it, and tell the client this, of which 1,000 bytes are kept.
    Refuse(String),
}

impl Verdict {
    /// Refuses, with a reason for the client.
    pub fn refuse(reason: impl Into<String>) -> Self {
        Self::Refuse(reason.into())
    }

    /// Allows if `condition` holds, and otherwise refuses with `reason`.
    #[inline]
    pub fn allow_if(condition: bool, reason: &str) -> Self {
        if condition { Self::Allow } else { Self::refuse(reason) }
    }

    #[inline]
    pub(super) fn decide(self, usually_allowed: bool) -> Result<(), Refusal> {
        match self {
            Self::Usual if !usually_allowed => Err(Refusal::NotAllowed),
            Self::Usual | Self::Allow => Ok(()),
            Self::Refuse(reason) => Err(Refusal::veto(reason)),
        }
    }
}

/// Why the server refused. Its `Display` shows control characters in the server's text as escapes.
#[derive(Codec, Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[lync(crate = crate::api)]
#[non_exhaustive]
pub enum Refusal {
    /// The game's referee, or a `validate` function, said no.
    #[error("{}", Printable(.0))]
    Veto(#[lync(len(0..=Reason::MAX_TEXT))] String),
    /// It takes a referee to allow that.
    #[error("the game does not allow that")]
    NotAllowed,
    /// One of the [`Quotas`](super::Quotas) is used up, or a limit on a client's areas, its rate of calls or unread
    /// calls.
    #[error("a quota is used up")]
    Quota,
    /// The object is gone, or the client that the request is about does not see it or would not.
    #[error("the object is gone, or the client does not see it")]
    OutOfSight,
    /// The object has changed hands meanwhile.
    #[error("the object has another owner")]
    NotOwner,
}

impl Refusal {
    pub(super) fn veto(mut reason: String) -> Self {
        reason.truncate(reason.floor_char_boundary(Reason::MAX_TEXT));
        Self::Veto(reason)
    }
}

/// What a client had asked for, in a refusal.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq)]
#[lync(crate = crate::api)]
#[non_exhaustive]
pub enum Attempt {
    /// To spawn the object, which is now gone again.
    Spawn,
    /// To place it in the level.
    Place,
    /// To write fields, which now have the server's values again.
    Write,
    /// To destroy it. It is back.
    Destroy,
    /// To own it.
    Claim,
    /// To hand it over.
    HandOver,
    /// To make a call on it.
    Call,
    /// To put it in one more area.
    AddToArea,
    /// To take it out of an area.
    RemoveFromArea,
}
