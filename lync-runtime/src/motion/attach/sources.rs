//! The calls of attachment, on each kind of set that can hold a rider or a parent.

use super::line::{Break, Line, Parents};
use super::{Pose, Pose3, Posed, Rides};
use crate::motion::{Interpolator, Rewound};
use crate::options::{Keys, OwnerRole, Rewind};
use crate::{Error, ServerSet, View};
use lync_codec::__private::Target;
use lync_codec::{Record, Reference};

impl<T: Record + Posed, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> ServerSet<T, K, C, H> {
    /// Where a record is in the world, whether or not it rides on one of `parents`.
    pub fn world_pose(&self, id: i64, parents: impl Parents) -> Result<T::Pose, Error> {
        Line::new(&(self, parents)).world_pose(id, self.get(id))
    }

    /// Has a record ride on `parent`, in place of any other, and converts its pose so that it stays where it is.
    ///
    /// It fails if the parent is gone or rides on this record, or if the new pose does not fit its codecs.
    pub fn board<P>(&mut self, id: i64, parent: Reference<P>, parents: impl Parents) -> Result<(), Error>
    where
        T: Rides<Reference<P>>,
    {
        self.reseat(id, parent.target(), parents)
    }

    /// Takes a record off its parent, and converts its pose so that it stays where it is.
    pub fn alight<P>(&mut self, id: i64, parents: impl Parents) -> Result<(), Error>
    where
        T: Rides<Reference<P>>,
    {
        self.reseat(id, None, parents)
    }

    fn reseat(&mut self, id: i64, parent: Option<Target>, parents: impl Parents) -> Result<(), Error> {
        let reseated = Line::new(&(&*self, parents)).reseated(self.record(id)?, self.target(id).ok(), parent)?;
        self.edit(id, |record| *record = reseated)
    }
}

impl<T: Record + Posed, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> Parents for ServerSet<T, K, C, H> {
    fn frame_of(&self, target: Target, line: Line) -> Option<Result<Pose3, Break>> {
        let is_there = || !line.is_boarding() || self.resolve(Reference::to(Some(target))).is_some();
        (target.set == self.set_number()).then(|| line.frame_of(self.as_parent(target).filter(|_| is_there())))
    }
}

impl<T: Record + Posed> Rewound<'_, T> {
    /// Where a record was in the world. For the place where a player saw it, give `parents` as that player
    /// [saw](ServerSet::seen_by) them.
    pub fn world_pose(&self, id: i64, parents: impl Parents) -> Result<T::Pose, Error> {
        Line::new(&(self, parents)).world_pose(id, self.get(id).as_ref())
    }
}

impl<T: Record + Posed> Parents for Rewound<'_, T> {
    fn frame_of(&self, target: Target, line: Line) -> Option<Result<Pose3, Break>> {
        (target.set == self.set_number()).then(|| line.frame_of(self.as_parent(target).as_ref()))
    }
}

impl<T: Record + Posed, C: OwnerRole<T>> View<T, C> {
    /// Where a record is in the world, whether or not it rides on one of `parents`.
    pub fn world_pose(&self, id: i64, parents: impl Parents) -> Result<T::Pose, Error> {
        Line::new(&(self, parents)).world_pose(id, self.get(id))
    }
}

impl<T: Record + Posed, C: OwnerRole<T>> Parents for View<T, C> {
    fn frame_of(&self, target: Target, line: Line) -> Option<Result<Pose3, Break>> {
        let found = || self.resolve(Reference::to(Some(target))).map(|(_, record)| record);
        (target.set == self.replica.number()).then(|| line.frame_of(found()))
    }
}

impl<T: Record + Posed, C: OwnerRole<T>> View<T, C, Interpolator<T>> {
    /// Where to draw a record in this frame, whether or not it rides on one of `parents`. A change of parent is
    /// [eased](Posed::EASES_WITHIN), for a record that is asked for from frame to frame.
    pub fn world_pose(&self, id: i64, parents: impl Parents) -> Result<T::Pose, Error> {
        let record = self.get(id).ok_or(Error::IdAbsent { record: T::NAME, id })?;
        let eased = self.drawing.easing.world_pose(id, record, Line::new(&(self, parents)))?;
        // A pose that nothing has changed is spared the rounding of a conversion.
        Ok(if eased == record.pose().to_3d() { record.pose() } else { Pose::from_3d(eased) })
    }
}

impl<T: Record + Posed, C: OwnerRole<T>> Parents for View<T, C, Interpolator<T>> {
    fn frame_of(&self, target: Target, line: Line) -> Option<Result<Pose3, Break>> {
        (target.set == self.replica.number()).then(|| {
            let (id, record) = self.resolve(Reference::to(Some(target))).ok_or(Break::Gone)?;
            self.drawing.easing.world_pose(id, record, line)
        })
    }
}
