//! The choices that make one set differ from another. Each is a type parameter of [`ServerSet`] or [`View`], so a game
//! builds only those that it makes, and a call that needs one exists only where it was made.
//!
//! A schema makes these choices by the way it spells an entry, and a game need never name them.

use super::{Owner, Replica, ServerSet, View};
use crate::{Client, ClientParts, Config, Error, Server, ServerParts};
use lync_codec::{ClientId, Fields, Keying, Record};
use std::hash::Hash;
use std::marker::PhantomData;

/// Where a set's keys come from.
pub trait Keys<T: Record>: 'static {
    /// What groups the records.
    type Key: Clone + Eq + Hash + Send + 'static;

    #[doc(hidden)]
    const KEYING: Option<Keying>;

    /// The key that a record's own fields or id give it.
    #[doc(hidden)]
    fn key_of(record: &T, id: i64) -> Option<Self::Key>;
}

/// The keys that the record declares: a field marked `key`, its id, or the one key `()`.
pub enum RecordKeys {}

impl<T: Record> Keys<T> for RecordKeys {
    type Key = T::Key;

    const KEYING: Option<Keying> = Some(T::KEYING);

    #[inline]
    fn key_of(record: &T, id: i64) -> Option<T::Key> {
        Some(record.key(id))
    }
}

/// Keys of type `K`, which the game gives beside each record.
pub struct RouteKeys<K>(PhantomData<K>);

impl<T: Record, K: Clone + Eq + Hash + Send + 'static> Keys<T> for RouteKeys<K> {
    type Key = K;

    const KEYING: Option<Keying> = None;

    #[inline]
    fn key_of(_: &T, _: i64) -> Option<K> {
        None
    }
}

/// The keys of a set whose records can be in areas or on a grid.
#[diagnostic::on_unimplemented(
    message = "keys decide who sees this set of `{T}`, so areas or a grid cannot",
    note = "drop the record's `key`, or the `Routed`; or keep it, and give a key an area as its audience"
)]
pub trait Unkeyed<T> {}

#[diagnostic::do_not_recommend]
impl<T: Record<Key = ()>> Unkeyed<T> for RecordKeys {}

/// What a record's owner can do to it, beside reading its `owner_only` fields.
///
/// The set calls these hooks, and each does nothing unless it says otherwise.
#[allow(unused_variables)]
pub trait OwnerRole<T: Record>: Sized + 'static {
    /// What the game gives each side beside the records.
    type World: Default + Send + 'static;
    #[doc(hidden)]
    type Server: Send + 'static;
    #[doc(hidden)]
    type Client: Send + 'static;

    /// Whether owners act on their records, so that the set must tell when one may have lost its owner.
    #[doc(hidden)]
    const HAS_ACTIVE_OWNERS: bool = true;
    /// Whether owners write. Viewers are then told who owns a record, and the owner's values lie over the server's.
    #[doc(hidden)]
    const OWNERS_WRITE: bool = false;
    /// Whether the set is one of a predicted world's, which draws it once all of them have what has arrived.
    #[doc(hidden)]
    const IS_IN_WORLD: bool = false;

    #[doc(hidden)]
    fn server(config: &Config) -> Self::Server;

    #[doc(hidden)]
    fn server_parts<'a>(server: &'a mut Self::Server, parts: &mut ServerParts<'a>) {}

    #[doc(hidden)]
    fn received<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, server: &mut Server) {}

    #[doc(hidden)]
    fn flushing<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, server: &mut Server) {}

    /// Deals with a record whose owner may have left, or lost sight of it.
    #[doc(hidden)]
    fn review_owner<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64, server: &Server) {}

    /// Runs in a flush once every audience and owner is final, in time to send.
    #[doc(hidden)]
    fn settled<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, server: &mut Server) {}

    #[doc(hidden)]
    fn flushed(control: &mut Self::Server, server: &mut Server) {}

    /// Refuses a `give` of the game's.
    #[doc(hidden)]
    fn check_owner<K: Keys<T>, H: Rewind<T>>(
        set: &ServerSet<T, K, Self, H>,
        id: i64,
        owner: Owner,
    ) -> Result<(), Error> {
        Ok(())
    }

    #[doc(hidden)]
    fn added<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64) {}

    /// The game has written these fields.
    #[doc(hidden)]
    #[inline(always)]
    fn written<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64, fields: Fields, jump: bool) {}

    /// The record has another owner, or the player that owns it has connected or left.
    #[doc(hidden)]
    fn owner_changed<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64, before: Owner) {}

    /// The records that a client moves itself, and so does not see in the past.
    #[doc(hidden)]
    fn moved_by<K: Keys<T>, H: Rewind<T>>(
        set: &ServerSet<T, K, Self, H>,
        client: ClientId,
    ) -> impl Iterator<Item = i64> {
        std::iter::empty()
    }

    /// Whether a client sees none of the records in the past.
    #[doc(hidden)]
    fn predicts_all(control: &Self::Server, client: ClientId) -> bool {
        false
    }

    #[doc(hidden)]
    fn removed(control: &mut Self::Server, id: i64, owner: Owner) {}

    #[doc(hidden)]
    fn reserve_small_ids(control: &mut Self::Server) {}

    #[doc(hidden)]
    fn cleared(control: &mut Self::Server) {}

    #[doc(hidden)]
    fn client() -> Self::Client;

    #[doc(hidden)]
    fn client_parts<'a>(client: &'a mut Self::Client, parts: &mut ClientParts<'a>) {}

    #[doc(hidden)]
    fn client_received<D: Draw<T>>(view: &mut View<T, Self, D>, client: &mut Client) {}

    #[doc(hidden)]
    fn client_flushing<D: Draw<T>>(view: &mut View<T, Self, D>, client: &mut Client) {}

    #[doc(hidden)]
    fn client_leaving<D: Draw<T>>(view: &mut View<T, Self, D>, client: &mut Client) {}

    /// If this client moves the record itself, what to draw of it in place of what is interpolated.
    #[doc(hidden)]
    fn local<'a>(client: &'a Self::Client, replica: &'a Replica<T>, id: i64) -> Option<Option<&'a T>> {
        None
    }

    /// Every id for which [`local`](Self::local) can have an answer, or had one before the last `receive`.
    #[doc(hidden)]
    fn local_ids(client: &Self::Client) -> impl Iterator<Item = i64> {
        std::iter::empty()
    }

    /// Every record that [`local`](Self::local) has.
    #[doc(hidden)]
    fn local_records<'a>(client: &'a Self::Client, replica: &'a Replica<T>) -> impl Iterator<Item = (i64, &'a T)> {
        Self::local_ids(client).filter_map(|id| Some((id, Self::local(client, replica, id)??)))
    }

    /// Those of the [`local_ids`](Self::local_ids) that may have been written, gained or lost in this frame or the last.
    #[doc(hidden)]
    fn redrawn_local_ids(client: &Self::Client) -> impl Iterator<Item = i64> {
        Self::local_ids(client)
    }

    /// Takes the comings and goings of the records, if the client draws some sooner or for longer than the past does.
    #[doc(hidden)]
    #[cfg(feature = "game")]
    fn appearances<D: Draw<T>>(view: &mut View<T, Self, D>) -> Option<Vec<crate::motion::Appearance<T>>> {
        None
    }
}

/// Only the server writes.
pub enum ByServer {}

impl<T: Record> OwnerRole<T> for ByServer {
    type World = ();
    type Server = ();
    type Client = ();

    const HAS_ACTIVE_OWNERS: bool = false;

    fn server(_: &Config) {}

    fn client() {}
}

/// Whether the server remembers what a set has published.
pub trait Rewind<T: Record>: Default + Send + 'static {
    #[doc(hidden)]
    fn flushed(&mut self, _published: super::Publication<'_, T>, _server: &mut Server) {}
}

/// The server keeps only the present values.
#[derive(Default)]
pub struct NoHistory;

impl<T: Record> Rewind<T> for NoHistory {}

/// Whether a client draws a set's records as they arrive, or between ticks.
pub trait Draw<T: Record>: Default + Send + 'static {
    #[doc(hidden)]
    const INTERPOLATES: bool;

    #[doc(hidden)]
    fn update(&mut self, _replica: &mut Replica<T>, _client: &mut Client) {}

    #[doc(hidden)]
    fn get<'a>(&'a self, replica: &'a Replica<T>, id: i64) -> Option<&'a T>;

    #[doc(hidden)]
    fn iter<'a>(&'a self, replica: &'a Replica<T>) -> impl Iterator<Item = (i64, &'a T)>;

    #[doc(hidden)]
    fn len(&self, replica: &Replica<T>) -> usize;

    /// Whether what is drawn under this id is a record that has since been removed.
    #[doc(hidden)]
    fn is_leaving(&self, _id: i64) -> bool {
        false
    }

    /// Stops drawing a record at once, since this client has removed it.
    #[doc(hidden)]
    fn withdraw(&mut self, _id: i64) {}

    /// The client begins to move a record itself.
    #[doc(hidden)]
    fn gain(&mut self, _id: i64) {}

    /// The client ceases to move a record, which it last had as `local`.
    #[doc(hidden)]
    fn lose(&mut self, _id: i64, _local: &T) {}

    /// After [`update`](Self::update), draws the records that have changed hands lately.
    #[doc(hidden)]
    fn draw_handovers<'a>(&mut self, _local: impl Fn(i64) -> Option<&'a T>, _: &Replica<T>, _: &mut Client) {}

    /// The client has moved one of its records since the last `receive`.
    #[doc(hidden)]
    fn follow_local(&mut self, _id: i64, _local: Option<&T>) {}

    /// What to draw of a record that has changed hands lately.
    #[doc(hidden)]
    #[inline]
    fn in_handover(&self, _id: i64) -> Option<&T> {
        None
    }
}

/// A client shows each value as soon as it has arrived.
#[derive(Default)]
pub struct AsReceived;

impl<T: Record> Draw<T> for AsReceived {
    const INTERPOLATES: bool = false;

    #[inline]
    fn get<'a>(&'a self, replica: &'a Replica<T>, id: i64) -> Option<&'a T> {
        replica.get(id)
    }

    fn iter<'a>(&'a self, replica: &'a Replica<T>) -> impl Iterator<Item = (i64, &'a T)> {
        replica.iter()
    }

    fn len(&self, replica: &Replica<T>) -> usize {
        replica.len()
    }
}
