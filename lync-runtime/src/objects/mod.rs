//! Open worlds: objects that players own and write, and the areas that clients are in.
//!
//! [`Objects`] is a set whose records are written by their owners, with the server as referee. [`Areas`] tells each
//! client which areas it is in, and lets it ask for others. Owners, areas and grids work in every set, and their names
//! are here too.

mod areas;
mod client;
mod refereeing;
mod refusal;
mod server;
mod stamps;
mod terms;
mod timing;
mod wire;

pub use crate::groups::{Area, Grid};
pub use crate::set::{Located, Owned, Place, Records};
pub use areas::{AreaEvent, AreaRequest, Areas, ClientAreas, ServerAreas};
pub use client::OwnerEvent;
pub use refusal::{Attempt, Refusal, Verdict};
pub use server::{Action, ObjectEvent, Quotas, Request};
pub use terms::{Orphan, Terms};
pub use wire::{Call, Callee};

use crate::options::{Draw, Keys, OwnerRole, Rewind};
use crate::{Client, ClientEntry, ClientParts, Config, Error, Owner, Replica, Server, ServerEntry, ServerParts};
use crate::{ServerSet, SetEntry, View};
use client::Ownership;
use lync_codec::{ClientId, Codec, Describer, Fields, Record};
use server::Authority;
use std::marker::PhantomData;

/// The most events of one entry that are kept for a game that does not read them, past which the oldest are dropped.
/// It is also the most unread calls.
pub const MAX_UNREAD: usize = 1 << 16;

type Events<E> = crate::events::Events<E, MAX_UNREAD>;

/// An entry for one kind of object, which clients can spawn, own and write while the server referees.
///
/// `C` is the type of the calls on such an object. `E` is the set underneath, which says who sees each: areas by
/// default, or keys with `Objects<Card, (), Set<Card>>`.
pub struct Objects<T, C = (), E = Located<T>>(PhantomData<(T, C, E)>);

crate::set::entry_of_spelling!(Objects<T, C, E>);

impl<T: Record, C: Codec + Send + 'static, E: SetEntry<Record = T>> SetEntry for Objects<T, C, E> {
    type Record = T;
    type Keys = E::Keys;
    type Role = ByOwner<C>;
    type Rewind = E::Rewind;
    type Draw = E::Draw;

    const IS_LOCATED: bool = E::IS_LOCATED;
    const CONFLICT: Option<&'static str> = match T::FIELDS.len() {
        _ if T::RIDES.is_some() => Some(
            "an owner's writes would cross a change of parent on their way, so an object cannot ride: keep the rider in \
             a `Predicted` or `Smooth` set",
        ),
        ..64 => crate::set::one_control::<E>(),
        _ => Some("an object can have at most 63 fields, since its owner travels as one more: nest some in a struct"),
    };

    fn describe_set(describer: &mut Describer) {
        describer.note("objects");
        E::describe_in_objects(describer);
        describer.field("(calls)", C::describe);
    }
}

/// The server's half of [`Objects`]. The server can write, move, give away or destroy any object.
pub type ServerObjects<T, C = ()> = ServerSet<T, crate::options::RecordKeys, ByOwner<C>>;

/// A client's half of [`Objects`], in which its own spawns, writes and destroys show at once. What the server refuses
/// comes back among the [`events`](View::events).
pub type ClientObjects<T, C = ()> = View<T, ByOwner<C>>;

/// The server's half of [`Located`].
pub type LocatedSet<T> = ServerSet<T>;

/// The server's half of [`Owned`].
pub type OwnedSet<T> = ServerSet<T>;

/// A client's half of [`Located`] and [`Owned`].
pub type OwnedView<T> = View<T>;

/// The [option](crate::options) that [`Objects`] chooses: an owner writes its records. `C` is the type of the calls.
pub struct ByOwner<C>(PhantomData<C>);

impl<T: Record, C: Codec + Send + 'static> OwnerRole<T> for ByOwner<C> {
    type World = ();
    type Server = Authority<T, C>;
    type Client = Ownership<T, C>;

    const OWNERS_WRITE: bool = true;

    fn server(config: &Config) -> Self::Server {
        Authority::new(config)
    }

    fn server_parts<'a>(authority: &'a mut Self::Server, parts: &mut ServerParts<'a>) {
        authority.pipe.parts(parts);
    }

    fn received<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, server: &mut Server) {
        set.control.now = server.now();
    }

    fn flushing<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, server: &mut Server) {
        set.finish_refereeing(server);
    }

    fn review_owner<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64, server: &Server) {
        set.rehome_if_orphaned(id, server);
    }

    fn settled<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, server: &mut Server) {
        set.send_notices(server);
    }

    fn check_owner<K: Keys<T>, H: Rewind<T>>(
        set: &ServerSet<T, K, Self, H>,
        id: i64,
        owner: Owner,
    ) -> Result<(), Error> {
        set.check_sight_of_owner(id, owner, |client| {
            set.get(id).is_some_and(follows_viewers) || set.would_be_seen_by_owner(id, client)
        })
    }

    fn added<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64) {
        let tick = set.tick();
        set.control.added(id, tick);
    }

    fn written<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64, fields: Fields, jump: bool) {
        set.control.correct(id, fields.without(T::REFERENCES), jump);
    }

    fn owner_changed<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64, _: Owner) {
        set.update_tenure(id);
    }

    fn moved_by<K: Keys<T>, H: Rewind<T>>(
        set: &ServerSet<T, K, Self, H>,
        client: ClientId,
    ) -> impl Iterator<Item = i64> {
        set.owned_by(client)
    }

    fn removed(authority: &mut Self::Server, id: i64, _: Owner) {
        authority.removed(id);
    }

    fn reserve_small_ids(authority: &mut Self::Server) {
        authority.quotas.level = 0;
    }

    fn cleared(authority: &mut Self::Server) {
        authority.placed.clear();
    }

    fn client() -> Self::Client {
        Ownership::new()
    }

    fn client_parts<'a>(ownership: &'a mut Self::Client, parts: &mut ClientParts<'a>) {
        ownership.pipe.parts(parts);
    }

    fn client_received<D: Draw<T>>(view: &mut View<T, Self, D>, client: &mut Client) {
        view.take_notices(client);
    }

    fn client_flushing<D: Draw<T>>(view: &mut View<T, Self, D>, client: &mut Client) {
        view.send_commands(client);
    }

    fn client_leaving<D: Draw<T>>(view: &mut View<T, Self, D>, client: &mut Client) {
        view.send_last_writes(client);
    }

    fn local<'a>(ownership: &'a Self::Client, replica: &'a Replica<T>, id: i64) -> Option<Option<&'a T>> {
        ownership.holds(id).then(|| replica.get(id))
    }

    fn local_ids(ownership: &Self::Client) -> impl Iterator<Item = i64> {
        ownership.held()
    }

    fn redrawn_local_ids(ownership: &Self::Client) -> impl Iterator<Item = i64> {
        ownership.changed_lately()
    }
}

const fn newest_fields<T: Record>() -> Fields {
    const { Fields::newest(T::FIELDS) }
}

/// The fields whose writes bear their owner's time, so that the server can play them out evenly.
const fn timed_fields<T: Record>(is_interpolated: bool) -> Fields {
    if is_interpolated { const { crate::motion::numbers::blended::<T>() } } else { Fields::NONE }
}

/// Whether an object has the viewers of another record. Those are known only at the flush, so it can be given to
/// anyone, and is an orphan then if that was wrong.
fn follows_viewers<T: Record>(record: &T) -> bool {
    T::FOLLOWS_AUDIENCE.is_some_and(|field| record.target(field).is_some())
}
