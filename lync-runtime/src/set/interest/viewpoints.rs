//! Finding those of a client's viewpoints from which it could see into a cell.

use crate::groups::{Cell, Membership, Viewpoint};
use foldhash::HashMap;
use lync_codec::ClientId;
use smallvec::SmallVec;

type Viewpoints = SmallVec<[Viewpoint; 2]>;

/// A client with no more viewpoints than this has them all looked at, which is quicker than an index.
const FEW: usize = 32;

pub(super) fn viewpoints_on(cell: Cell, client: ClientId, membership: &Membership) -> Viewpoints {
    if !membership.is_member(cell.into(), client) {
        return Viewpoints::new();
    }
    those_that_reach(cell, membership.viewpoints(client, cell.lattice))
}

fn those_that_reach<'a>(cell: Cell, viewpoints: impl Iterator<Item = &'a Viewpoint>) -> Viewpoints {
    viewpoints.filter(|viewpoint| viewpoint.grid.can_reach(viewpoint.cell, cell)).copied().collect()
}

/// One client's viewpoints by their cells, and the most cells that any reaches along an axis.
#[derive(Default)]
struct Index {
    by_cell: HashMap<Cell, Viewpoints>,
    reach: u32,
}

/// Does the same for many cells of one grid while no viewpoint moves. Without its indices, an army in which each unit
/// is a viewpoint would cost the square of its size.
#[derive(Default)]
pub(super) struct ViewpointFinder(HashMap<ClientId, Index>);

impl ViewpointFinder {
    #[inline]
    pub fn viewpoints_on(&mut self, cell: Cell, client: ClientId, membership: &Membership) -> Viewpoints {
        if membership.viewpoint_count(client) <= FEW || !membership.is_member(cell.into(), client) {
            return viewpoints_on(cell, client, membership);
        }
        let index = self.0.entry(client).or_insert_with(|| {
            let mut index = Index::default();
            for viewpoint in membership.viewpoints(client, cell.lattice) {
                index.by_cell.entry(viewpoint.cell).or_default().push(*viewpoint);
                index.reach = index.reach.max(viewpoint.grid.reach());
            }
            index
        });
        let near = cell.around(index.reach).filter_map(|(other, _)| index.by_cell.get(&other));
        those_that_reach(cell, near.flatten())
    }
}
