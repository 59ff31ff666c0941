//! How a schema spells a set. Each spelling makes one [choice](super::options), and takes the others from the spelling
//! inside it, so `Predicted<Hero, Level, Routed<Hero, Room>>` is a routed set that is predicted. Whatever the spelling,
//! the server gets one [`ServerSet`] and each client one [`View`](super::View).

use super::ServerSet;
use super::options::{AsReceived, ByServer, Draw, Keys, NoHistory, OwnerRole, RecordKeys, Rewind, RouteKeys};
use lync_codec::{Describer, Keying, Record};
use std::hash::Hash;
use std::marker::PhantomData;

/// A spelling of a set, and so an [`Entry`](crate::Entry).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set",
    note = "write one of `Set`, `Routed`, `Owned`, `Located`, `Objects`, `Smooth` and `Predicted` here"
)]
pub trait SetEntry: 'static {
    /// What the set holds.
    type Record: Record;
    /// Where its keys come from.
    type Keys: Keys<Self::Record>;
    /// What owners can do.
    type Role: OwnerRole<Self::Record>;
    /// Whether the server keeps its history.
    type Rewind: Rewind<Self::Record>;
    /// Whether clients interpolate it.
    type Draw: Draw<Self::Record>;

    /// Whether its records are in areas even where the game names none.
    #[doc(hidden)]
    const IS_LOCATED: bool = false;
    /// Why these choices do not go together.
    #[doc(hidden)]
    const CONFLICT: Option<&'static str> = None;

    /// Describes the spelling, then the record.
    #[doc(hidden)]
    fn describe_set(describer: &mut Describer);

    /// The same inside an `Objects`, which says nothing of being located since that is its default.
    #[doc(hidden)]
    fn describe_in_objects(describer: &mut Describer) {
        Self::describe_set(describer);
    }
}

/// Implements [`Entry`](crate::Entry) for a spelling. One impl for every [`SetEntry`] would match any type, and the compiler would then
/// say of every mistaken entry only that it is no entry, and not which of its parameters is wrong.
macro_rules! entry_of_spelling {
    ($spelling:ident<$($parameter:ident),+>) => {
        impl<$($parameter),+> $crate::Entry for $spelling<$($parameter),+>
        where
            Self: $crate::SetEntry,
        {
            type Server = $crate::ServerSet<
                <Self as SetEntry>::Record,
                <Self as SetEntry>::Keys,
                <Self as SetEntry>::Role,
                <Self as SetEntry>::Rewind,
            >;
            type Client = $crate::View<<Self as SetEntry>::Record, <Self as SetEntry>::Role, <Self as SetEntry>::Draw>;

            const MISTAKE: Option<&'static str> = Self::CONFLICT;

            fn describe(describer: &mut Describer) {
                Self::describe_set(describer);
            }

            fn server(config: &$crate::Config) -> Self::Server {
                const { lync_codec::__private::refuse(Self::CONFLICT) };
                $crate::ServerSet::new(config, Self::IS_LOCATED, <<Self as SetEntry>::Draw as $crate::options::Draw<_>>::INTERPOLATES)
            }

            fn client() -> Self::Client {
                $crate::View::new()
            }
        }
    };
}
#[cfg(feature = "game")]
pub(crate) use entry_of_spelling;

entry_of_spelling!(Set<T>);
entry_of_spelling!(Routed<T, K>);
entry_of_spelling!(Owned<T>);
entry_of_spelling!(Located<T>);

/// The conflict of a spelling that says what owners do, around the set `E`.
#[cfg(feature = "game")]
pub(crate) const fn one_control<E: SetEntry>() -> Option<&'static str> {
    match <E::Role as OwnerRole<E::Record>>::HAS_ACTIVE_OWNERS {
        true => Some(
            "an owner either writes its record, as in `Objects`, or drives it with inputs, as in `Predicted`: keep one \
             of them, and for smooth objects write `Smooth<T, Objects<T>>`",
        ),
        false => E::CONFLICT,
    }
}

pub(super) fn describe_record<T: Record>(spelling: &str, describer: &mut Describer) {
    describer.note(spelling);
    describer.protecting_owner_only(T::describe);
    // A peer that did not know of the mark would take a rider's pose for the world's.
    if let Some(riding) = T::RIDES {
        describer.field(T::FIELDS[riding.field].name, |describer| describer.note("rides"));
    }
}

/// Implements [`SetEntry`] for a spelling with no other inside it.
macro_rules! innermost {
    ($keys:ty, $spelling:literal) => {
        type Record = T;
        type Keys = $keys;
        type Role = ByServer;
        type Rewind = NoHistory;
        type Draw = AsReceived;

        fn describe_set(describer: &mut Describer) {
            describe_record::<T>($spelling, describer);
        }
    };
}

/// An entry that maps ids to records. The server gets a [`ServerSet`], and each client a [`View`](super::View) of what it may see.
pub struct Set<T>(PhantomData<T>);

impl<T: Record> SetEntry for Set<T> {
    innermost!(RecordKeys, "set");
}

/// A [`Set`] whose records the server files under routing keys of type `K`, such as the cells of a map.
///
/// The key is no field, so it costs no bytes and clients never learn it. A key field of `T` counts as an ordinary one.
pub struct Routed<T, K>(PhantomData<(T, K)>);

impl<T: Record, K: Clone + Eq + Hash + Send + 'static> SetEntry for Routed<T, K> {
    innermost!(RouteKeys<K>, "set");
}

/// The server's half of [`Routed`].
pub type RoutedSet<T, K> = ServerSet<T, RouteKeys<K>>;

/// A [`Set`] under a name that says that its records have owners. Any set's records can.
pub struct Owned<T>(PhantomData<T>);

impl<T: Record> SetEntry for Owned<T> {
    innermost!(RecordKeys, "owned set");
}

/// A [`Set`] whose records are seen by the clients that share an area with them.
///
/// Any set with no key can put records in areas or on a grid. This one differs in what becomes of a record that the game
/// puts nowhere: if the schema has an `Areas` entry, nobody sees it.
pub struct Located<T>(PhantomData<T>);

impl<T: Record> SetEntry for Located<T> {
    innermost!(RecordKeys, "located set");

    const IS_LOCATED: bool = true;
    const CONFLICT: Option<&'static str> = match T::KEYING {
        Keying::Public => None,
        Keying::Field(_) | Keying::Id => Some(
            "areas decide who sees these records, so their `key` cannot: drop it, or write `Set` in place of `Located`, \
             as in `Objects<T, (), Set<T>>`",
        ),
    };

    fn describe_in_objects(describer: &mut Describer) {
        describer.protecting_owner_only(T::describe);
    }
}
