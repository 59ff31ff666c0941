//! What the two halves of an [`Objects`](super::Objects) entry say to each other, beside their set.
//!
//! A client sends batches: a [`Header`], then [`Item`]s, each behind a one bit. The server sends messages of one or
//! more [`Notice`]s, each padded to a byte, after the state of their flush.
//!
//! Notices about a client's own objects are numbered, and each batch says which was the last that the client had
//! heard. That one number tells the server whether a write was made in an earlier tenure, or before a correction.

use super::stamps::Stamp;
use super::timing::Timing;
use super::{Area, Attempt, Refusal, Terms};
use crate::events::Events;
use crate::{Error, Reason, Recipients, Server, ServerPipe, Tick, Way};
use lync_codec::{BitCounter, ClientId, Codec};
use lync_derive::Codec;

/// How many ids a client is granted beyond those that it has used. The first block needs no notice, so that a client
/// has ids as soon as it is synced, and it is topped up when half are left.
pub(super) const BLOCK: u32 = 2048;
/// The most items other than writes in a batch, so that the limit on messages also limits them.
pub(super) const MAX_REQUESTS: usize = 32;

#[derive(Codec, Clone, Copy)]
#[lync(crate = crate::api)]
pub(super) struct Header {
    /// Counts the connection's batches.
    #[lync(varint)]
    pub batch: Stamp,
    #[lync(varint)]
    pub heard: Stamp,
}

/// A command about the object whose id is `step` from that of the item before.
#[derive(Codec)]
#[lync(crate = crate::api)]
pub(super) struct Item<T, P, C> {
    #[lync(varint)]
    pub step: i64,
    pub command: Command<T, P, C>,
}

/// What a client asks for. Where it need not own the object, `heard_at` is the tick of its last news of it, which tells
/// that object from a later one with the same id.
#[derive(Codec)]
#[lync(crate = crate::api)]
pub(super) enum Command<T, P, C> {
    Write {
        patch: P,
        jump: bool,
        timing: Option<Timing>,
    },
    Spawn(T, Terms),
    Place(T, Terms),
    Destroy,
    Claim {
        #[lync(varint)]
        heard_at: u64,
    },
    HandOver(Option<ClientId>),
    Call {
        #[lync(varint)]
        heard_at: u64,
        to: Callee,
        call: C,
    },
    SetArea {
        area: Area,
        is_in: bool,
    },
}

#[derive(Codec)]
#[lync(crate = crate::api)]
pub(super) enum Notice<P, C> {
    /// The client may use the serials below this.
    Ids(#[lync(varint)] u32),
    Own {
        #[lync(varint)]
        stamp: Stamp,
        #[lync(varint)]
        id: i64,
        notice: OwnerNotice<P>,
    },
    Refused(#[lync(varint)] i64, Attempt, Refusal),
    Call {
        #[lync(varint)]
        id: i64,
        from: Option<ClientId>,
        /// Whether the flush that sent it also removed its object.
        is_last: bool,
        call: C,
    },
    /// Notices of earlier flushes that are still to come are about an earlier tenure of this id. If its object
    /// `is_removed`, the calls that are still to come are on that object.
    Outdated {
        #[lync(varint)]
        id: i64,
        is_removed: bool,
    },
    /// This batch, which had a jump in it, has been dealt with, so no datagram can overtake it any more.
    Landed(#[lync(varint)] Stamp),
}

/// What an owner is told of its object.
#[derive(Codec)]
#[lync(crate = crate::api)]
pub(super) enum OwnerNotice<P> {
    /// Its spawn stands. The client's own values go on.
    Spawned,
    /// A tenure begins. The set has brought the ordinary fields, and these are the newest.
    Gained(P),
    Corrected {
        patch: P,
        jump: bool,
    },
}

/// Whom a call on an object is for. It only ever reaches clients that see the object.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq)]
#[lync(crate = crate::api)]
pub enum Callee {
    /// The server.
    Server,
    /// Its owner, which may be the server.
    Owner,
    /// Every client, the caller included.
    Everyone,
    /// Every client but the caller.
    Others,
    /// The clients that share an area or a cell with the caller, the caller included. From the server, or from a client
    /// that is in none, everyone.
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
    /// The object that it is on, which may have been destroyed or gone out of sight since.
    pub id: i64,
    /// The client that made it, as the server knows from the connection, or `None` for the server.
    pub from: Option<ClientId>,
    /// The server's tick that it belongs to. A client has the ordinary state of that flush by the time that it reads
    /// the call. On the server it is the tick of the flush that followed its arrival.
    pub tick: Tick,
    /// What it says.
    pub call: C,
}

/// The calls that the game has not read: 64 MiB of them, where each counts at least 1 KiB. Each comes with a `Mark`
/// that tells its object from a later one with the same id.
pub(super) type Calls<C, Mark> = Events<(Call<C>, Mark), { 64 << 20 }>;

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

pub(super) fn send(pipe: &mut ServerPipe, to: impl Into<Recipients>, message: &impl Codec) -> Result<(), Error> {
    pipe.send_anyway(to, Way::Reliable, &lync_codec::encode(message)?).map(drop)
}

/// Sends what a client cannot do without. If that is over the limit on messages, the client is disconnected.
pub(super) fn tell(pipe: &mut ServerPipe, server: &mut Server, client: ClientId, message: &[u8]) {
    if let Err(error) = pipe.send_anyway(client, Way::Reliable, message) {
        server.disconnect(client, Reason::Limit(error.to_string()));
    }
}
