//! All the areas and cells that one record or client is in.

use super::GroupId;
use smallvec::SmallVec;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

/// Some areas and cells. The records that are in the same ones share a key, whose audience is those groups.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Region {
    Few(Option<GroupId>),
    Many(Many),
}

/// An owner with many viewpoints is in thousands of cells, and all that follows it is too. Copying, hashing and
/// comparing their region must not take that long for each.
#[derive(Clone, Debug, Eq)]
pub(crate) struct Many {
    sorted: Arc<[GroupId]>,
    hash: u64,
}

impl Region {
    pub const NOWHERE: Self = Self::Few(None);

    pub fn of(groups: impl IntoIterator<Item = GroupId>) -> Self {
        let mut groups: SmallVec<[GroupId; 1]> = groups.into_iter().collect();
        groups.sort_unstable();
        groups.dedup();
        match groups[..] {
            [] | [_] => Self::Few(groups.pop()),
            _ => {
                let sorted = groups[..].into();
                Self::Many(Many { sorted, hash: foldhash::fast::FixedState::default().hash_one(groups) })
            }
        }
    }

    /// Its groups, sorted, so the areas come before the cells.
    pub fn groups(&self) -> &[GroupId] {
        match self {
            Self::Few(group) => group.as_slice(),
            Self::Many(many) => &many.sorted,
        }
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
