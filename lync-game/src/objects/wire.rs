//! What the two halves of an [`Objects`](super::Objects) entry say to each other, beside its sets.
//!
//! A client sends batches: a [`Header`], then [`Item`]s, each behind a one bit. The server sends one [`Notice`] in a
//! message, after the state of its flush.
//!
//! Notices about a client's own objects are numbered, and each batch says which was the last that the client had
//! heard. That one number tells the server whether a write was made in an earlier tenure, or before a correction.

use super::stamps::Stamp;
use super::{Attempt, Refusal, Terms, lync};
use lync_codec::{BitCounter, ClientId, Codec};
use lync_derive::Codec;
use lync_runtime::{Error, Reason, Server, ServerPipe, To, Way};

/// How many ids a client is granted beyond those that it has used. The first block goes without saying, so that it has
/// ids as soon as it is synced, and it is topped up when half are left.
pub(super) const BLOCK: u32 = 2048;
/// Each connection numbers its objects by itself, so that no id tells of the spawns that a client cannot see.
pub(super) const SERIALS: u32 = 1 << 24;
/// The ids below this are those of the level, and the server's own spawns count up from it.
pub(super) const FIRST_SPAWNED: i64 = 1 << 32;
/// The most items other than writes in a batch, so that the limit on messages also limits them.
pub(super) const MAX_REQUESTS: usize = 32;

/// The id of a client's object, unless the server has had so many connections that it would be too large.
pub(super) fn client_id(client: ClientId, serial: u32) -> Option<i64> {
    let id = client.raw().checked_mul(SERIALS.into())?.checked_add(serial.into())?;
    (id < 1 << 53).then(|| -(id as i64))
}

pub(super) fn is_level(id: i64) -> bool {
    (0..FIRST_SPAWNED).contains(&id)
}

#[derive(Codec, Clone, Copy)]
#[lync(crate = lync)]
pub(super) struct Header {
    /// Counts the connection's batches.
    #[lync(varint)]
    pub batch: Stamp,
    #[lync(varint)]
    pub heard: Stamp,
}

/// Something that a client wants, about the object whose id is `step` from that of the item before.
#[derive(Codec)]
#[lync(crate = lync)]
pub(super) struct Item<T, P, C> {
    #[lync(varint)]
    pub step: i64,
    pub wish: Wish<T, P, C>,
}

#[derive(Codec)]
#[lync(crate = lync)]
pub(super) enum Wish<T, P, C> {
    Write { patch: P, jump: bool },
    Spawn(T, Terms),
    Place(T, Terms),
    Destroy,
    Claim,
    HandOver(Option<ClientId>),
    Call(Callee, C),
}

#[derive(Codec)]
#[lync(crate = lync)]
pub(super) enum Notice<P, C> {
    /// The client may use the serials below this.
    Ids(#[lync(varint)] u32),
    Own {
        #[lync(varint)]
        stamp: Stamp,
        #[lync(varint)]
        id: i64,
        news: News<P>,
    },
    Refused(#[lync(varint)] i64, Attempt, Refusal),
    Call(#[lync(varint)] i64, Option<ClientId>, C),
    /// This batch, which had a jump in it, has been dealt with, so no datagram can overtake it any more.
    Landed(#[lync(varint)] Stamp),
}

/// What an owner is told of its object.
#[derive(Codec)]
#[lync(crate = lync)]
pub(super) enum News<P> {
    /// Its spawn stands. The client's own values go on.
    Spawned,
    /// A tenure begins. The sets have brought the ordinary fields, and these are the newest.
    Gained(P),
    Corrected {
        patch: P,
        jump: bool,
    },
}

/// Whom a call on an object is for. It only ever reaches clients that see the object.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq)]
#[lync(crate = lync)]
pub enum Callee {
    /// The server.
    Server,
    /// Its owner, which may be the server.
    Owner,
    /// Every client, the caller included.
    Everyone,
    /// Every client but the caller.
    Others,
    /// The clients that share an area with the caller, the caller included. From the server, everyone.
    Neighbours,
    /// The same without the caller.
    OtherNeighbours,
    /// One client.
    Client(ClientId),
}

/// A call that has arrived.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Call<C> {
    /// The object that it is on.
    pub id: i64,
    /// The client that made it, as the server knows from the connection, or `None` for the server.
    pub from: Option<ClientId>,
    /// What it says.
    pub call: C,
}

/// The calls that the game has not read: 64 MiB of them, where each counts at least 1 KiB.
pub(super) type Calls<C> = crate::events::Events<Call<C>, { 64 << 20 }>;

/// What a call of `size` bytes counts for among the [`Calls`].
pub(super) fn weight(size: usize) -> usize {
    size.max(1 << 10)
}

/// The bytes of a call with all that goes round it, if it fits its codec and a message of `limit` bytes.
pub(super) fn measure_call(call: &impl Codec, limit: usize) -> Result<usize, Error> {
    let mut bits = BitCounter(8 + 2 * ClientId::MAX_BITS);
    call.encode(&mut bits)?;
    let size = bits.0.div_ceil(8);
    Error::check_size("a call", size, limit).map(|()| size)
}

pub(super) fn send(pipe: &mut ServerPipe, to: impl Into<To>, message: &impl Codec) -> Result<(), Error> {
    pipe.send(to.into(), Way::Reliable, &lync_codec::encode(message)?).map(drop)
}

/// Sends what a client cannot do without. If that is over the limit on messages, the client is put out.
pub(super) fn tell(pipe: &mut ServerPipe, server: &mut Server, client: ClientId, message: &impl Codec) {
    if let Err(error) = send(pipe, client, message) {
        server.disconnect(client, Reason::Limit(error.to_string()));
    }
}
