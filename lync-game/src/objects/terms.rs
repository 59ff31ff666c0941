//! Where an object is, and what becomes of it without its owner.

use super::{Area, lync};
use lync_derive::Codec;

/// What decides a record's areas. An [`Area`], or an array or `Vec` of them, will do for one.
#[derive(Codec, Clone, Debug, Default, PartialEq, Eq)]
#[lync(crate = lync)]
pub enum Place {
    /// Its cell, if the entry is on a grid. Otherwise it stays in the areas that its first owner is in at the time;
    /// with no owner those are none.
    #[default]
    Usual,
    /// These areas. A client can name at most 16, and only ones that it is in.
    Within(#[lync(len(0..=16))] Vec<Area>),
    /// Those of its owner, from area to area. While it has no owner, or the owner has no area, it stays where it was.
    WithOwner,
}

impl From<Area> for Place {
    fn from(area: Area) -> Self {
        Self::Within(vec![area])
    }
}

impl<const N: usize> From<[Area; N]> for Place {
    fn from(areas: [Area; N]) -> Self {
        Self::Within(areas.into())
    }
}

impl From<Vec<Area>> for Place {
    fn from(areas: Vec<Area>) -> Self {
        Self::Within(areas)
    }
}

/// What becomes of an object when its owner leaves, or no longer shares an area with it.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq)]
#[lync(crate = lync)]
pub enum Orphan {
    /// It passes to the viewer that owns the fewest of its kind, or with no viewer to the server.
    Pass,
    /// It returns to the server.
    Return,
    /// It is destroyed. An object of the level returns to the server instead.
    Destroy,
}

/// What an object is spawned with. An [`Orphan`], a [`Place`], an [`Area`] or a pair such as `(Area(1), Orphan::Pass)`
/// will do for it, and leaves the rest as usual.
#[derive(Codec, Clone, Debug, Default, PartialEq, Eq)]
#[lync(crate = lync)]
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
