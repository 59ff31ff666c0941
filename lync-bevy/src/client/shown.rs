//! The kinds of entry whose records can be entities.

use bevy_ecs::component::{Component, Mutable};
use lync::halves::Replica;
use lync::options::OwnerRole;
use lync::{Record, View};

/// An id, and its record if it has one.
type Redrawn<'a, T> = (i64, Option<&'a T>);

/// The client's half of an entry that has records, which any set's [`View`] is. Its entities hold the values to draw in
/// this frame.
#[diagnostic::on_unimplemented(
    message = "the records of `{Self}` cannot become entities",
    note = "the entry must be a set, and its record must derive `Component`"
)]
pub trait Shown: 'static {
    /// The record, which is the component.
    type Record: Record + Component<Mutability = Mutable>;

    /// Whether the player's input can add and remove records at once, as in a predicted world. They are then mirrored
    /// a second time in each frame, after `Update`.
    const FOLLOWS_INPUT: bool = false;

    /// The record with this id.
    fn record(&self, id: i64) -> Option<&Self::Record>;

    /// Every id and record.
    fn records(&self) -> impl Iterator<Item = (i64, &Self::Record)>;

    /// The latest values, if their changes are all that happens to these records.
    fn replica(&mut self) -> Option<&mut Replica<Self::Record>> {
        None
    }

    /// With no replica, takes the ids of the records that have gone since the last call, even those that are in use
    /// again.
    fn take_removed(&mut self) -> impl Iterator<Item = i64> {
        std::iter::empty()
    }

    /// The number of the last frame, which counts up by one, and each id that it may have changed, with its record.
    /// With neither this nor a replica, every record is compared in every frame.
    fn redrawn(&self) -> Option<(u64, impl Iterator<Item = Redrawn<'_, Self::Record>>)> {
        None::<(u64, std::iter::Empty<_>)>
    }
}

impl<T: Record + Component<Mutability = Mutable>, C: OwnerRole<T>> Shown for View<T, C> {
    type Record = T;

    fn record(&self, id: i64) -> Option<&T> {
        self.get(id)
    }

    fn records(&self) -> impl Iterator<Item = (i64, &T)> {
        self.iter()
    }

    fn replica(&mut self) -> Option<&mut Replica<T>> {
        Some(self.latest_mut())
    }
}

#[cfg(feature = "game")]
impl<T: Record + Component<Mutability = Mutable>, C: OwnerRole<T>> Shown for View<T, C, lync::motion::Interpolator<T>> {
    type Record = T;

    const FOLLOWS_INPUT: bool = C::IS_IN_WORLD;

    fn record(&self, id: i64) -> Option<&T> {
        self.get(id)
    }

    fn records(&self) -> impl Iterator<Item = (i64, &T)> {
        self.iter()
    }

    fn take_removed(&mut self) -> impl Iterator<Item = i64> {
        self.appearances().filter_map(|appearance| match appearance {
            lync::motion::Appearance::Removed { id, .. } => Some(id),
            lync::motion::Appearance::Added { .. } => None,
        })
    }

    fn redrawn(&self) -> Option<(u64, impl Iterator<Item = (i64, Option<&T>)>)> {
        Some((self.frames(), self.redrawn()))
    }
}
