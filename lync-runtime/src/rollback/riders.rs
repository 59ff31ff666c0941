//! [Attachment](crate::motion::Posed) inside a world's step.

use super::Bodies;
use super::table::Table;
use crate::Error;
use crate::motion::attach::{Break, Line};
use crate::motion::{Parents, Pose3, Posed, Rides};
use lync_codec::__private::Target;
use lync_codec::{Record, Reference};

impl<T: Record + Posed, E> Bodies<T, E> {
    /// Where a record is in the world, whether or not it rides on one of `parents`. On a client, a parent that is not
    /// predicted is where the confirmed tick has it.
    pub fn world_pose(&self, id: i64, parents: impl Parents) -> Result<T::Pose, Error> {
        Line::new(&(self, parents)).world_pose(id, self.get(id))
    }

    /// As [`ServerSet::board`](crate::ServerSet::board). It is a touch of the rider.
    pub fn board<P>(&mut self, id: i64, parent: Reference<P>, parents: impl Parents) -> Result<(), Error>
    where
        T: Rides<Reference<P>>,
    {
        self.reseat(id, parent.target(), parents)
    }

    /// As [`ServerSet::alight`](crate::ServerSet::alight). It is a touch of the rider.
    pub fn alight<P>(&mut self, id: i64, parents: impl Parents) -> Result<(), Error>
    where
        T: Rides<Reference<P>>,
    {
        self.reseat(id, None, parents)
    }

    fn reseat(&mut self, id: i64, parent: Option<Target>, parents: impl Parents) -> Result<(), Error> {
        let absent = || Error::IdAbsent { record: T::NAME, id };
        let (record, name) = (self.get(id).ok_or_else(absent)?, self.reference(id).and_then(Reference::target));
        let reseated = Line::new(&(&*self, parents)).reseated(record, name, parent)?;
        *self.get_mut(id).ok_or_else(absent)? = reseated;
        Ok(())
    }
}

impl<T: Record + Posed, E> Parents for Bodies<T, E> {
    fn frame_of(&self, target: Target, line: Line) -> Option<Result<Pose3, Break>> {
        let found = || self.resolve(Reference::to(Some(target))).map(|(_, record)| record);
        (target.set == self.table.set)
            .then(|| line.frame_of(found().or_else(|| removed(&self.table, target).filter(|_| !line.is_boarding()))))
    }
}

/// A parent that a step has removed. Its riders stay where it left them until the server's flush drops them there.
fn removed<T: Record>(table: &Table<T>, target: Target) -> Option<&T> {
    let body = table.stepped.find(target.id)?;
    (body.life == target.life).then_some(&body.record)
}
