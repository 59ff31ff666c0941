//! All the areas that one record is in.

use super::Zone;
use smallvec::SmallVec;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

/// All the areas that a record is in: the key under which its set files it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Region(Zones);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Zones {
    Few(Option<Zone>),
    Many(Many),
}

/// An owner with many viewpoints is in thousands of cells, and all that follows it is too. Copying, hashing and
/// comparing their region must not take that long for each.
#[derive(Clone, Debug, Eq)]
struct Many {
    sorted: Arc<[Zone]>,
    hash: u64,
}

impl Region {
    pub(in crate::objects) fn of(zones: impl IntoIterator<Item = Zone>) -> Self {
        let mut zones: SmallVec<[Zone; 1]> = zones.into_iter().collect();
        zones.sort_unstable();
        zones.dedup();
        Self(match zones[..] {
            [] | [_] => Zones::Few(zones.pop()),
            _ => Zones::Many(Many {
                sorted: zones[..].into(),
                hash: foldhash::fast::FixedState::default().hash_one(zones),
            }),
        })
    }

    /// Its zones, sorted.
    pub(in crate::objects) fn zones(&self) -> &[Zone] {
        match &self.0 {
            Zones::Few(zone) => zone.as_slice(),
            Zones::Many(many) => &many.sorted,
        }
    }
}

impl Default for Zones {
    fn default() -> Self {
        Self::Few(None)
    }
}

impl PartialEq for Many {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.sorted, &other.sorted) || self.hash == other.hash && self.sorted == other.sorted
    }
}

impl Hash for Many {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.hash.hash(hasher);
    }
}
