//! The riders' part in a flush: each is put where it really is on its grid, dropped if its parent has been removed, and
//! shown only to those who see its parent.

use super::Pose3;
use crate::server::Roster;
use crate::set::AnySet;
use crate::{MAX_FOLLOW_DEPTH, To};
use lync_codec::__private::{RawPose, Target};
use std::any::{Any, TypeId};
use std::collections::BTreeSet;

/// A rider's reference, and how to read the pose of the record that it names.
#[derive(Clone, Copy)]
pub(crate) struct Mount {
    pub parent: Target,
    pub pose_of: fn(&dyn Any) -> Option<RawPose>,
}

/// A server's set of any type, as the home of riders and of parents.
pub(crate) trait RidingSet {
    /// The type of the records that this set's ride on.
    fn parent_type(&self) -> Option<TypeId>;
    /// If its records are of one of these types, remembers from now on those that are removed, until the flush ends.
    fn expect_riders(&mut self, parent_types: &[TypeId]);
    /// The records that have a parent, by rising id.
    fn riders(&self) -> Vec<(i64, Mount)>;
    /// A record that is there or has been removed since the last flush, and what that rides on in turn.
    fn parent(&self, target: Target) -> Option<(&dyn Any, Option<Mount>)>;
    /// Puts a rider on its grid, given the pose that `to_world` makes of its own, or with `alights` leaves it there.
    fn place(&mut self, id: i64, to_world: &dyn Fn(RawPose) -> RawPose, alights: bool);
    /// Who would see a rider if it rode on nothing, unless it follows its parent's audience.
    fn own_audience(&self, id: i64) -> Option<To>;
    /// Returns whether that is another audience than before.
    fn show_rider(&mut self, id: i64, audience: To) -> bool;
}

type Sets<'a, 'b> = &'a mut [&'b mut dyn AnySet];

/// Tells the sets of a new server which of them can hold parents.
pub(crate) fn introduce(sets: Sets) {
    let parent_types = Vec::from_iter(sets.iter().filter_map(|set| set.riding().parent_type()));
    for set in sets {
        set.riding_mut().expect_riders(&parent_types);
    }
}

/// Moves each rider to where its parents have carried it, and takes it off one that has been removed.
pub(crate) fn place_riders(sets: Sets) {
    for index in 0..sets.len() {
        for (id, mount) in sets[index].riding().riders() {
            if let Some(frame) = frame_of(mount, sets) {
                let is_orphan = audience_of(mount.parent, sets).is_none();
                sets[index].riding_mut().place(id, &|local| (frame * Pose3::from_raw(local)).to_raw(), is_orphan);
            }
        }
    }
}

/// The calls of [`show_riders`] in one flush.
#[derive(Default)]
pub(crate) struct RiderPasses {
    count: usize,
    /// The riders whose audiences never settled, by set and id. They are in a circle that leads through followers.
    circling: BTreeSet<(usize, i64)>,
}

/// Narrows each rider's own audience to those who see its parent. Returns whether any has changed, in which case
/// another rider's may have to.
pub(crate) fn show_riders(sets: Sets, roster: &Roster, passes: &mut RiderPasses) -> bool {
    let mut has_changed = false;
    passes.count += 1;
    for index in 0..sets.len() {
        for (id, mount) in sets[index].riding().riders() {
            let Some(own) = sets[index].riding().own_audience(id) else { continue };
            let audience = match frame_of(mount, sets).and(audience_of(mount.parent, sets)) {
                Some(of_parent) if !passes.circling.contains(&(index, id)) => intersection(own, of_parent, roster),
                _ => To::Nobody,
            };
            if sets[index].riding_mut().show_rider(id, audience) {
                has_changed = true;
                if passes.count > 2 * MAX_FOLLOW_DEPTH {
                    passes.circling.insert((index, id));
                }
            }
        }
    }
    has_changed
}

/// The world pose of a parent, unless its line is broken or is a circle.
fn frame_of(mut mount: Mount, sets: &[&mut dyn AnySet]) -> Option<Pose3> {
    let mut frame = Pose3::default();
    for _ in 0..MAX_FOLLOW_DEPTH {
        let (parent, next) = sets.get(mount.parent.set.index())?.riding().parent(mount.parent)?;
        frame = Pose3::from_raw((mount.pose_of)(parent)?) * frame;
        let Some(next) = next else { return Some(frame) };
        mount = next;
    }
    None
}

/// The audience of a record, unless it has been removed.
fn audience_of<'a>(target: Target, sets: &'a [&mut dyn AnySet]) -> Option<&'a To> {
    let set = sets.get(target.set.index())?;
    let fanout = &set.interest().fanout;
    Some(fanout.audience(Some(fanout.key(set.store().locate(target)?))))
}

fn intersection(own: To, of_parent: &To, roster: &Roster) -> To {
    if *of_parent == To::All || own == *of_parent {
        return own;
    }
    if own == To::All {
        return of_parent.clone();
    }
    let mut seats = Vec::new();
    own.resolve(roster, &mut seats);
    seats.into_iter().filter(|&seat| of_parent.includes(seat, roster)).map(|seat| roster.client(seat)).collect()
}
