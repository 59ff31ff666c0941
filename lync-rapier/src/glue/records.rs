//! What the engine needs of a record, and of a set of them.

use super::{ColliderBuilder, Motion, RigidBodyBuilder};
use lync::{Record, rollback::Bodies};
use std::{any::TypeId, collections::BTreeMap};

/// A record that has a body.
pub trait Physical: 'static {
    /// The record's pose and velocities. What it has no field for should be left at the default.
    fn motion(&self) -> Motion;

    /// Stores what the engine has made of them. If this clamps or rounds, the body follows in the next step.
    fn set_motion(&mut self, motion: Motion);

    /// The record's body and collider. The body's pose and velocities come from [`Self::motion`].
    ///
    /// A compound shape gives a record several parts, and `enabled(false)` takes it out of the physics.
    fn body(&self) -> (RigidBodyBuilder, ColliderBuilder);

    /// A number that changes whenever [`Self::body`] would give something else, so that the body is then made anew.
    fn variant(&self) -> u64 {
        0
    }
}

/// Names the record of a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BodyId {
    /// The place of its set among those given to [`Physics::step`](super::Physics::step).
    pub set: usize,
    /// The record's id in that set.
    pub id: i64,
    pub(super) record_type: TypeId,
}

impl BodyId {
    /// The record's id, if it is a `T`.
    pub fn of<T: Physical>(self) -> Option<i64> {
        (self.record_type == TypeId::of::<T>()).then_some(self.id)
    }
}

/// A set of records with bodies: `Bodies` in a predicted world, and a `Vec` or `BTreeMap` in a lockstep game.
pub trait Records {
    /// The type of the records.
    fn record_type(&self) -> TypeId;

    /// Shows `visit` every record, by rising id, and whether this machine steps it.
    fn read(&self, visit: &mut dyn FnMut(i64, &dyn Physical, bool));

    /// Has this machine step a record for a while, because something ran into it.
    fn touch(&mut self, _id: i64) {}

    /// Stores the motions of records that this machine steps. The ids are rising.
    fn write(&mut self, moved: &[(i64, Motion)]);
}

impl<T: Physical + Record, E> Records for Bodies<T, E> {
    fn record_type(&self) -> TypeId {
        TypeId::of::<T>()
    }

    fn read(&self, visit: &mut dyn FnMut(i64, &dyn Physical, bool)) {
        for (id, record) in self.iter() {
            visit(id, record, self.is_predicted(id));
        }
    }

    fn touch(&mut self, id: i64) {
        self.get_mut(id);
    }

    fn write(&mut self, moved: &[(i64, Motion)]) {
        for &(id, motion) in moved {
            if let Some(record) = self.predicted_mut(id) {
                record.set_motion(motion);
            }
        }
    }
}

/// A record's id is its index.
impl<T: Physical> Records for Vec<T> {
    fn record_type(&self) -> TypeId {
        TypeId::of::<T>()
    }

    fn read(&self, visit: &mut dyn FnMut(i64, &dyn Physical, bool)) {
        for (id, record) in (0..).zip(self) {
            visit(id, record, true);
        }
    }

    fn write(&mut self, moved: &[(i64, Motion)]) {
        for &(id, motion) in moved {
            self[id as usize].set_motion(motion);
        }
    }
}

impl<T: Physical> Records for BTreeMap<i64, T> {
    fn record_type(&self) -> TypeId {
        TypeId::of::<T>()
    }

    fn read(&self, visit: &mut dyn FnMut(i64, &dyn Physical, bool)) {
        for (&id, record) in self {
            visit(id, record, true);
        }
    }

    fn write(&mut self, moved: &[(i64, Motion)]) {
        for (id, motion) in moved {
            if let Some(record) = self.get_mut(id) {
                record.set_motion(*motion);
            }
        }
    }
}
