//! Where an object is, and what becomes of it without its owner.

use super::Place;
use lync_derive::Codec;

/// What becomes of an object when its owner leaves, or no longer sees it. One that a player owns, or that follows
/// another's owner, is never an orphan: it waits, and nobody writes it meanwhile.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq)]
#[lync(crate = crate::api)]
pub enum Orphan {
    /// It passes to the viewer that owns the fewest of its kind, or with no viewer to the server.
    Pass,
    /// It returns to the server.
    Return,
    /// It is destroyed. An object of the level returns to the server instead.
    Destroy,
}

/// What an object is spawned with. An [`Orphan`], a [`Place`], an [`Area`](super::Area) or a pair such as
/// `(Area(1), Orphan::Pass)` will do for it, and leaves the rest as usual.
#[derive(Codec, Clone, Debug, Default, PartialEq, Eq)]
#[lync(crate = crate::api)]
pub struct Terms {
    /// What decides its areas.
    pub place: Place,
    /// With `None`, an object that was spawned by or for a client is destroyed, one that a client placed in the level
    /// passes on, and any other returns to the server.
    pub orphan: Option<Orphan>,
}

impl<P: Into<Place>> From<P> for Terms {
    fn from(place: P) -> Self {
        Self { place: place.into(), orphan: None }
    }
}

impl From<Orphan> for Terms {
    fn from(orphan: Orphan) -> Self {
        (Place::Usual, orphan).into()
    }
}

impl<P: Into<Place>> From<(P, Orphan)> for Terms {
    fn from((place, orphan): (P, Orphan)) -> Self {
        Self { place: place.into(), orphan: Some(orphan) }
    }
}
