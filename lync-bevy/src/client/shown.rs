//! The kinds of entry whose records can be entities.

use bevy_ecs::component::{Component, Mutable};
use lync::{Record, View};

/// An id, and its record if it has one.
type Redrawn<'a, T> = (i64, Option<&'a T>);

/// The client's half of an entry that has records: a [`View`], and with the feature `game`, those of `Smooth` and
/// `Predicted`, whose entities hold the values to draw in this frame.
#[diagnostic::on_unimplemented(
    message = "the records of `{Self}` cannot become entities",
    note = "the entry must be a `Set`, `Routed`, `Smooth` or `Predicted`, and its record must derive `Component`"
)]
pub trait Shown: 'static {
    /// The record, which is the component.
    type Record: Record + Component<Mutability = Mutable>;

    /// The record with this id.
    fn record(&self, id: i64) -> Option<&Self::Record>;

    /// Every id and record.
    fn records(&self) -> impl Iterator<Item = (i64, &Self::Record)>;

    /// A view whose changes are all that happens to these records.
    fn view(&mut self) -> Option<&mut View<Self::Record>> {
        None
    }

    /// The number of the last frame, which counts up by one, and each id that it may have changed, with its record.
    /// With neither this nor a view, every record is compared in every frame.
    fn redrawn(&self) -> Option<(u64, impl Iterator<Item = Redrawn<'_, Self::Record>>)> {
        None::<(u64, std::iter::Empty<_>)>
    }
}

impl<T: Record + Component<Mutability = Mutable>> Shown for View<T> {
    type Record = T;

    fn record(&self, id: i64) -> Option<&T> {
        self.get(id)
    }

    fn records(&self) -> impl Iterator<Item = (i64, &T)> {
        self.iter()
    }

    fn view(&mut self) -> Option<&mut Self> {
        Some(self)
    }
}

#[cfg(feature = "game")]
impl<T: Record + Component<Mutability = Mutable>> Shown for lync::motion::SmoothView<T> {
    type Record = T;

    fn record(&self, id: i64) -> Option<&T> {
        self.get(id)
    }

    fn records(&self) -> impl Iterator<Item = (i64, &T)> {
        self.iter()
    }

    fn redrawn(&self) -> Option<(u64, impl Iterator<Item = (i64, Option<&T>)>)> {
        Some((self.frames(), lync::motion::Interpolator::redrawn(self)))
    }
}

#[cfg(feature = "game")]
impl<T, W> Shown for lync::motion::PredictedView<T, W>
where
    T: lync::motion::Predict<W> + Component<Mutability = Mutable>,
    W: Send + 'static,
{
    type Record = T;

    fn record(&self, id: i64) -> Option<&T> {
        self.get(id)
    }

    fn records(&self) -> impl Iterator<Item = (i64, &T)> {
        self.iter()
    }

    fn redrawn(&self) -> Option<(u64, impl Iterator<Item = (i64, Option<&T>)>)> {
        Some((self.frames(), self.redrawn()))
    }
}
