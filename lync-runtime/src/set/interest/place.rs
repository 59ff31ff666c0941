//! Where a game puts a record.

use crate::groups::Area;
use lync_derive::Codec;

/// What decides a record's areas. An [`Area`], or an array or `Vec` of them, will do for one.
#[derive(Codec, Clone, Debug, Default, PartialEq, Eq)]
#[lync(crate = crate::api)]
pub enum Place {
    /// Its cell, if the set is on a grid. Otherwise an object stays in the areas that its first owner is in at the
    /// time, and any other record is in none.
    #[default]
    Usual,
    /// These areas. A client can name at most [`MAX_AREAS`](Self::MAX_AREAS), and only ones that it is in.
    Within(#[lync(len(0..=Place::MAX_AREAS))] Vec<Area>),
    /// Those of its owner, from area to area. While it has no owner, or the owner has no area, it stays where it was.
    WithOwner,
}

impl Place {
    /// The most areas that a client can put one object in.
    pub const MAX_AREAS: usize = 16;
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
