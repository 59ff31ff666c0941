//! Walking up a line of parents, through the sets that the game has named.

use super::{Pose, Pose3, Posed};
use crate::{Error, MAX_FOLLOW_DEPTH};
use lync_codec::__private::{Life, Target};
use lync_codec::{BitCounter, Record};

/// Where a rider's parents are to be found: a reference to a set, a view, a [`Rewound`](crate::motion::Rewound) view or
/// a world's bodies, or a tuple of up to six such references for a line of several kinds.
///
/// The rider's own set is always searched, so one that rides on its own kind can give `()`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no place to look for a parent",
    note = "give the parent's set, as in `&client.cars`, or several, as in `(&client.cars, &client.ferries)`",
    note = "the records of each must implement `Posed`"
)]
pub trait Parents {
    /// The world pose of a record, or `None` if it belongs to another set.
    #[doc(hidden)]
    fn frame_of(&self, target: Target, line: Line) -> Option<Result<Pose3, Break>>;
}

impl<P: Parents> Parents for &P {
    fn frame_of(&self, target: Target, line: Line) -> Option<Result<Pose3, Break>> {
        P::frame_of(self, target, line)
    }
}

macro_rules! tuples {
    ($(($($part:ident $place:tt),*))*) => {$(
        #[allow(unused_variables)]
        impl<$($part: Parents),*> Parents for ($($part,)*) {
            fn frame_of(&self, target: Target, line: Line) -> Option<Result<Pose3, Break>> {
                None$(.or_else(|| self.$place.frame_of(target, line)))*
            }
        }
    )*};
}
tuples!(() (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5));

/// Why a line of parents does not reach the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Break {
    Gone,
    SetNotGiven,
    Circle,
}

impl From<Break> for Error {
    fn from(cause: Break) -> Self {
        Self::NotNow(match cause {
            Break::Gone => "the rider's parent is gone, so it has no place in the world",
            Break::SetNotGiven => "a parent of the rider is in a set that this call was not given",
            Break::Circle => "the rider's parents lead into a circle, or through more than 64 records",
        })
    }
}

/// How far a walk has come.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    sets: &'a dyn Parents,
    depth: usize,
    /// The record that is about to board, which must not be among its own parents.
    boarding: Option<Target>,
}

impl<'a> Line<'a> {
    pub(crate) fn new(sets: &'a dyn Parents) -> Self {
        Self { sets, depth: 0, boarding: None }
    }

    /// Whether the line is that of a new parent. A record that has just been removed still carries its riders until the
    /// flush, but takes no new one.
    pub(crate) fn is_boarding(self) -> bool {
        self.boarding.is_some() && self.depth == 1
    }

    /// The world pose of a parent, or the world's own for none.
    pub(super) fn frame(self, parent: Option<Target>) -> Result<Pose3, Break> {
        let Some(parent) = parent else { return Ok(Pose3::default()) };
        if self.depth == MAX_FOLLOW_DEPTH || self.boarding.is_some_and(|rider| is_same(rider, parent)) {
            return Err(Break::Circle);
        }
        self.sets.frame_of(parent, Self { depth: self.depth + 1, ..self }).unwrap_or(Err(Break::SetNotGiven))
    }

    /// The world pose of the record that a set has found for a reference.
    pub(crate) fn frame_of<T: Record + Posed>(self, found: Option<&T>) -> Result<Pose3, Break> {
        let record = found.ok_or(Break::Gone)?;
        Ok(self.frame(record.ridden())? * record.pose().to_3d())
    }

    /// The world pose of the record that a call has named by its id.
    pub(crate) fn world_pose<T: Record + Posed>(self, id: i64, found: Option<&T>) -> Result<T::Pose, Error> {
        let record = found.ok_or(Error::IdAbsent { record: T::NAME, id })?;
        match record.ridden() {
            None => Ok(record.pose()),
            Some(_) => Ok(Pose::from_3d(self.frame_of(found)?)),
        }
    }

    /// The record that is called `name`, with another parent and the same world pose.
    pub(crate) fn reseated<T: Record + Posed>(
        self,
        record: &T,
        name: Option<Target>,
        parent: Option<Target>,
    ) -> Result<T, Error> {
        let mut reseated = record.clone();
        if let Some(riding) = T::RIDES.filter(|_| record.ridden() != parent) {
            let frame = Self { boarding: name, ..self }.frame(parent)?;
            reseated.set_pose(Pose::from_3d(frame.inverse() * self.frame_of(Some(record))?));
            reseated.set_target(riding.field, parent);
            reseated.encode(&mut BitCounter(0))?;
        }
        Ok(reseated)
    }
}

/// A record that a step has spawned is named with another life until the server's has come.
fn is_same(one: Target, other: Target) -> bool {
    let is_spawn = one.life == Life::SPAWNING || other.life == Life::SPAWNING;
    (one.set, one.id) == (other.set, other.id) && (one.life == other.life || is_spawn)
}
