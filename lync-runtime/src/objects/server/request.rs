//! What a referee is shown.

use crate::Records;
use crate::objects::{Area, Callee, Terms};
use lync_codec::{ClientId, Record};

/// Something that a client asks for, which has passed all of Lync's own checks.
#[non_exhaustive]
pub struct Request<'a, T: Record, C = ()> {
    /// Who asks.
    pub client: ClientId,
    /// The object's id.
    pub id: i64,
    /// The object as it is now, or, in a spawn, as it would be.
    pub record: &'a T,
    /// What the client asks for.
    pub action: Action<'a, T, C>,
    /// All the objects of this kind and their owners, with every earlier request carried out.
    pub objects: &'a Records<T>,
}

/// What a [`Request`] asks for.
#[non_exhaustive]
pub enum Action<'a, T: Record, C = ()> {
    /// To spawn the object. On a grid of viewers, only [`Allow`](crate::objects::Verdict::Allow) lets the client see
    /// from it.
    Spawn(&'a Terms),
    /// To place it in the level, which nobody has done yet.
    Place(&'a Terms),
    /// Its owner writes the fields that are `Some` in the patch.
    #[non_exhaustive]
    Write {
        /// The new values.
        patch: &'a T::Patch,
        /// Whether it is marked as a jump.
        jump: bool,
    },
    /// Its owner destroys it.
    Destroy,
    /// A client that sees it wants to own it. This is usually refused.
    Claim,
    /// Its owner hands it to a client that sees it, or with `None` to the server.
    HandOver(Option<ClientId>),
    /// A client that sees it makes a call on it.
    Call(Callee, &'a C),
    /// Its owner puts it in one more area. This is usually refused.
    AddToArea(Area),
    /// Its owner takes it out of an area, which hides it from those there. This is usually refused.
    RemoveFromArea(Area),
}
