//! A viewpoint that follows another record sees from where that is. A gunner is seen wherever its vehicle is, so it
//! would otherwise lose sight of the vehicle, and of itself, as that drove off.

use super::relations::{MAX_FOLLOW_DEPTH, Sets};
use crate::groups::Point;
use crate::ids::Row;
use crate::set::AnySet;

pub(super) fn carry_passengers(sets: Sets) {
    for index in 0..sets.len() {
        for row in sets[index].passengers() {
            let position = vehicle_position(&*sets[index], row, sets);
            sets[index].carry(row, position);
        }
    }
}

/// Where the last record is in the line that a passenger follows, if it follows any and that is on a grid.
fn vehicle_position(set: &dyn AnySet, row: Row, sets: &[&mut dyn AnySet]) -> Option<(Point, u8)> {
    let mut leader = set.leader(row)?;
    for _ in 0..MAX_FOLLOW_DEPTH {
        let set = sets.get(leader.set.index())?;
        let row = set.store().locate(leader)?;
        match set.leader(row) {
            Some(next) => leader = next,
            None => return set.position_on_grid(row),
        }
    }
    None
}
