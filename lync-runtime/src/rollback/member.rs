//! The choices that make a set one of a predicted world's.

use super::picks::Picks;
use super::view::Predictions;
use crate::motion::drivers::{Drivers, Driving, IsDriving};
use crate::motion::{Appearance, History, Interpolator, Smooth};
use crate::options::{Draw, Keys, OwnerRole, RecordKeys, Rewind};
use crate::{Client, Config, Owner, Replica, Server, ServerSet, SetEntry, View};
use lync_codec::{ClientId, Delivery, Describer, Fields, Record};
use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;

/// The spelling of the set behind a field of a world.
pub struct Member<E>(PhantomData<E>);

crate::set::entry_of_spelling!(Member<E>);

impl<E: SetEntry> SetEntry for Member<E> {
    type Record = E::Record;
    type Keys = E::Keys;
    type Role = InWorld;
    type Rewind = History<E::Record>;
    type Draw = Interpolator<E::Record>;

    const IS_LOCATED: bool = E::IS_LOCATED;
    const CONFLICT: Option<&'static str> = if <E::Role as OwnerRole<E::Record>>::HAS_ACTIVE_OWNERS {
        Some("a world's step moves its records, so they cannot be `Objects` or `Predicted` too: write `Bodies<T>`")
    } else if has_hz::<E::Record>() {
        Some("a world is corrected from all its values of one tick, so none can be held back by `hz`: write `newest`")
    } else {
        E::CONFLICT
    };

    fn describe_set(describer: &mut Describer) {
        Smooth::<E::Record, E>::describe_set(describer);
    }
}

const fn has_hz<T: Record>() -> bool {
    let mut field = 0;
    while field < T::FIELDS.len() && !matches!(T::FIELDS[field].delivery, Delivery::Newest { hz: Some(_) }) {
        field += 1;
    }
    field < T::FIELDS.len()
}

/// The server's half of a [`Bodies`](super::Bodies). The game may write to any record at any time, and predictions are
/// corrected.
pub type BodySet<T, K = RecordKeys> = ServerSet<T, K, InWorld, History<T>>;

/// A client's half of a [`Bodies`](super::Bodies).
pub type BodyView<T> = View<T, InWorld, Interpolator<T>>;

/// The [option](crate::options) of a set in a predicted world: an owner can drive a record, with inputs that the world's
/// step reads.
pub enum InWorld {}

/// What the server keeps beside such a set.
#[derive(Default)]
pub struct Membership {
    drivers: Drivers,
    /// What each client has said that it predicts.
    pub(super) picks: BTreeMap<ClientId, Picks>,
    /// The records that the game has added or written since the last step.
    pub(super) written: BTreeSet<i64>,
    /// Whether it has removed any.
    pub(super) has_removals: bool,
    /// Whether the step's own results are being written, which it has already.
    pub(super) is_stepping: bool,
}

impl<T: Record> OwnerRole<T> for InWorld {
    type World = ();
    type Server = Membership;
    type Client = Predictions<T>;

    const IS_IN_WORLD: bool = true;

    fn server(_: &Config) -> Membership {
        Membership::default()
    }

    fn review_owner<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64, server: &Server) {
        set.forget_leaver(id, server);
    }

    fn received<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, server: &mut Server) {
        set.control.picks.retain(|&client, _| server.is_connected(client));
    }

    fn added<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64) {
        set.control.written.insert(id);
    }

    #[inline]
    fn written<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64, _: Fields, _: bool) {
        if !set.control.is_stepping {
            set.control.written.insert(id);
        }
    }

    fn owner_changed<K: Keys<T>, H: Rewind<T>>(set: &mut ServerSet<T, K, Self, H>, id: i64, before: Owner) {
        if set.given_to(id) != before {
            set.control.drivers.disown(id, before);
        }
    }

    fn moved_by<K: Keys<T>, H: Rewind<T>>(
        set: &ServerSet<T, K, Self, H>,
        client: ClientId,
    ) -> impl Iterator<Item = i64> {
        let mut ids = match set.control.picks.get(&client) {
            Some(Picks::Only(ids)) => ids.clone(),
            Some(Picks::All) | None => Vec::new(),
        };
        ids.extend(set.controlled_by(client));
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter()
    }

    fn predicts_all(membership: &Membership, client: ClientId) -> bool {
        membership.picks.get(&client) == Some(&Picks::All)
    }

    fn removed(membership: &mut Membership, id: i64, owner: Owner) {
        membership.drivers.disown(id, owner);
        membership.written.insert(id);
        membership.has_removals = true;
    }

    fn client() -> Predictions<T> {
        Predictions::default()
    }

    fn client_received<D: Draw<T>>(view: &mut View<T, Self, D>, _: &mut Client) {
        view.control.confirmed.take_in(&view.replica);
        view.control.drawn.begin_frame();
    }

    #[inline]
    fn local<'a>(predictions: &'a Predictions<T>, _: &'a Replica<T>, id: i64) -> Option<Option<&'a T>> {
        predictions.drawn.get(id)
    }

    fn local_ids(predictions: &Predictions<T>) -> impl Iterator<Item = i64> {
        predictions.drawn.ids()
    }

    fn local_records<'a>(predictions: &'a Predictions<T>, _: &'a Replica<T>) -> impl Iterator<Item = (i64, &'a T)> {
        predictions.drawn.iter()
    }

    fn appearances<D: Draw<T>>(view: &mut View<T, Self, D>) -> Option<Vec<Appearance<T>>> {
        let (mut all, added) = view.control.drawn.appearances.take();
        all.extend(added.filter_map(|id| Some(Appearance::Added { id, record: view.get(id)?.clone() })));
        Some(all)
    }
}

impl IsDriving for InWorld {}

impl<T: Record> Driving<T> for InWorld {
    fn drivers(membership: &Membership) -> &Drivers {
        &membership.drivers
    }

    fn drivers_mut(membership: &mut Membership) -> &mut Drivers {
        &mut membership.drivers
    }
}
