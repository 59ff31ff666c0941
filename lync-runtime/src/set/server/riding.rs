//! What a set keeps for the records that ride on others, and for those that are ridden on.

use super::ServerSet;
use crate::groups::Point;
use crate::ids::Row;
use crate::set::options::{Keys, OwnerRole, Rewind};
use foldhash::HashMap;
use lync_codec::__private::Target;
use lync_codec::Record;
use std::collections::BTreeMap;
#[cfg(feature = "game")]
use {
    crate::To,
    crate::motion::attach::settle::{Mount, RidingSet},
    lync_codec::__private::{RawPose, SetNumber},
    std::any::{Any, TypeId},
};

pub(super) struct Riders<T> {
    /// Each record that has a parent, and its position in the world if the set is on a grid and a flush has found that.
    pub positions: BTreeMap<i64, Option<Point>>,
    /// If the records can be parents, those that have been removed since the last flush.
    pub removed_parents: Option<HashMap<Target, T>>,
}

impl<T> Default for Riders<T> {
    fn default() -> Self {
        Self { positions: BTreeMap::new(), removed_parents: None }
    }
}

impl<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> ServerSet<T, K, C, H> {
    /// Follows a record on to a parent, to another, or off one.
    pub(super) fn parent_changed(&mut self, row: Row, id: i64) {
        let parent = self.store.records.table.rows[row].1.ridden();
        match parent {
            Some(_) => self.riders.positions.insert(id, None),
            None => self.riders.positions.remove(&id),
        };
        if T::FOLLOWS_AUDIENCE.is_none() {
            self.interest.ride(row, parent);
        }
    }
}

#[cfg(feature = "game")]
impl<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> ServerSet<T, K, C, H> {
    pub(crate) fn set_number(&self) -> SetNumber {
        self.interest.fanout.number()
    }

    /// The record that a reference into this set names, even if it has been removed since the last flush.
    pub(crate) fn as_parent(&self, target: Target) -> Option<&T> {
        match self.store.records.table.locate(target) {
            Some(row) => Some(&self.store.records.table.rows[row].1),
            None => self.riders.removed_parents.as_ref()?.get(&target),
        }
    }
}

#[cfg(feature = "game")]
fn mount_of<T: Record>(record: &T) -> Option<Mount> {
    Some(Mount { parent: record.ridden()?, pose_of: T::RIDES?.parent_pose })
}

#[cfg(feature = "game")]
impl<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> RidingSet for ServerSet<T, K, C, H> {
    fn parent_type(&self) -> Option<TypeId> {
        T::RIDES.map(|riding| (riding.parent_type)())
    }

    fn expect_riders(&mut self, parent_types: &[TypeId]) {
        if parent_types.contains(&TypeId::of::<T>()) {
            self.riders.removed_parents = Some(HashMap::default());
        }
    }

    fn riders(&self) -> Vec<(i64, Mount)> {
        if T::RIDES.is_none() {
            return Vec::new();
        }
        self.riders.positions.keys().filter_map(|&id| Some((id, mount_of(self.get(id)?)?))).collect()
    }

    fn parent(&self, target: Target) -> Option<(&dyn Any, Option<Mount>)> {
        let record = self.as_parent(target)?;
        Some((record, mount_of(record)))
    }

    fn place(&mut self, id: i64, to_world: &dyn Fn(RawPose) -> RawPose, alights: bool) {
        let Some(riding) = T::RIDES.filter(|_| alights || self.locator.is_some()) else { return };
        let Ok(row) = self.row(id) else { return };
        let mut in_world = self.store.records.table.rows[row].1.clone();
        let pose = to_world((riding.pose)(&in_world));
        (riding.set_pose)(&mut in_world, pose);
        in_world.set_target(riding.field, None);
        if alights {
            if let Err(error) = self.edit(id, |record| *record = in_world) {
                tracing::warn!(record = T::NAME, id, %error, "a removed parent cannot drop its rider, so nobody sees that");
            }
            return;
        }
        let position = self.locator.as_ref().map(|locate| locate(&in_world));
        if self.riders.positions.insert(id, position) != Some(position) {
            self.move_on_grid(row, id);
            self.update_viewpoint(row, id);
        }
    }

    fn own_audience(&self, id: i64) -> Option<To> {
        T::FOLLOWS_AUDIENCE.is_none().then_some(self.interest.own_audience(self.row(id).ok()?))
    }

    fn show_rider(&mut self, id: i64, audience: To) -> bool {
        let Ok(key) = self.row(id).map(|row| self.interest.fanout.key(row)) else { return false };
        let differs = *self.interest.fanout.audience(Some(key)) != audience;
        if differs {
            self.interest.assign(key, audience);
        }
        differs
    }
}
