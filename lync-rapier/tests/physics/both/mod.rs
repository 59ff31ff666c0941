//! A floor with boxes and balls on it.

mod contacts;
mod following;
mod lockstep;
mod order;
mod predicted;

use super::glue::{self, ColliderBuilder, Contact, Level, Motion, Physical, PhysicsWorld, RigidBodyBuilder};
use super::{Thing, at, cuboid};
use lync::prelude::*;
use std::collections::BTreeMap;

const DT: f32 = 1.0 / 60.0;

#[derive(Codec, Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Box,
    LargeBox,
    Ball,
    Sensor,
    Lift,
    /// Its collider is to one side of its position.
    Hammer,
}

impl Thing {
    fn new(kind: Kind, x: f32, y: f32) -> Self {
        let Motion { rotation, linvel, angvel, .. } = Motion::default();
        Self { kind, position: at(x, y), rotation, linvel, angvel }
    }

    fn thrown(self, x: f32, y: f32) -> Self {
        Self { linvel: at(x, y), ..self }
    }
}

impl Physical for Thing {
    fn motion(&self) -> Motion {
        Motion { position: self.position, rotation: self.rotation, linvel: self.linvel, angvel: self.angvel }
    }

    fn set_motion(&mut self, Motion { position, rotation, linvel, angvel }: Motion) {
        *self = Self { kind: self.kind, position, rotation, linvel, angvel };
    }

    fn body(&self) -> (RigidBodyBuilder, ColliderBuilder) {
        match self.kind {
            Kind::Box => (RigidBodyBuilder::dynamic(), cuboid(0.5, 0.5)),
            Kind::LargeBox => (RigidBodyBuilder::dynamic(), cuboid(1.0, 1.0)),
            Kind::Ball => (RigidBodyBuilder::dynamic(), ColliderBuilder::ball(0.5).mass(5.0)),
            Kind::Sensor => (RigidBodyBuilder::dynamic().gravity_scale(0.0), ColliderBuilder::ball(0.2).sensor(true)),
            Kind::Hammer => (RigidBodyBuilder::dynamic(), cuboid(0.5, 0.2).translation(at(0.0, 0.4))),
            Kind::Lift => (RigidBodyBuilder::kinematic_position_based(), cuboid(2.0, 0.1)),
        }
    }

    fn variant(&self) -> u64 {
        self.kind as u64
    }
}

/// Its top is at a height of zero.
struct Floor;

impl Level for Floor {
    fn build(world: &mut PhysicsWorld) {
        world.insert_collider(cuboid(90.0, 1.0).translation(at(0.0, -1.0)), None);
    }
}

/// Things and their physics, with no network.
#[derive(Clone, Default)]
struct Scene {
    things: BTreeMap<i64, Thing>,
    physics: glue::Physics<Floor>,
}

impl Scene {
    fn of(things: impl IntoIterator<Item = Thing>) -> Self {
        Self { things: (0..).zip(things).collect(), ..Self::default() }
    }

    fn step(&mut self) -> Vec<Contact> {
        self.physics.step(DT, [&mut self.things])
    }

    fn run(&mut self, ticks: usize) -> Vec<Contact> {
        (0..ticks).flat_map(|_| self.step()).collect()
    }

    fn thing(&mut self, id: i64) -> &mut Thing {
        self.things.get_mut(&id).unwrap()
    }

    fn awake(&self) -> usize {
        self.physics.world().rigid_bodies().filter(|(_, body)| !body.is_sleeping()).count()
    }
}

/// Boxes on top of each other.
fn stack(x: f32, height: u8) -> impl Iterator<Item = Thing> {
    (0..height).map(move |level| Thing::new(Kind::Box, x, 0.5 + f32::from(level)))
}
