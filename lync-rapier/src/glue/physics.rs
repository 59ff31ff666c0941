//! The engine as a game holds it: stepped, saved and loaded.

use super::engine::Engine;
use super::rapier::prelude::{ColliderHandle, PhysicsPipeline, RigidBodyHandle};
use super::{BodyId, Contact, Physical, PhysicsWorld, Records};
use lync::rollback::External;
use std::{fmt, marker::PhantomData, mem, sync::Arc};

/// What is in the engine besides the records. It is usually implemented for the game's world.
pub trait Level: 'static {
    /// Sets the gravity and adds the walls and floors, in the same way on every machine.
    fn build(world: &mut PhysicsWorld);
}

/// No walls, and rapier's own gravity.
impl Level for () {
    fn build(_: &mut PhysicsWorld) {}
}

/// A physics engine that follows a game's records. It is the `External` of a predicted world, or an `Unhashed` part of
/// a lockstep game.
///
/// A clone, like a save, shares the engine's state until one of the two is stepped, which then makes one copy.
pub struct Physics<L = ()> {
    engine: Arc<Engine>,
    /// The solver's buffers, which outlast the copies of the engine.
    pipeline: PhysicsPipeline,
    level: PhantomData<fn() -> L>,
}

/// The state of a [`Physics`] after one tick.
#[derive(Clone, Default)]
pub struct Saved(Option<Arc<Engine>>);

impl<L> Physics<L> {
    fn from_engine(engine: Arc<Engine>) -> Self {
        Self { engine, pipeline: PhysicsPipeline::new(), level: PhantomData }
    }

    /// Brings the engine in line with the records, moves it on by `dt` seconds, and writes back what has moved. Give the
    /// same sets in the same order in every step.
    ///
    /// It returns the contacts of the records that this machine steps, by set and rising id.
    pub fn step<const N: usize>(&mut self, dt: f32, sets: [&mut dyn Records; N]) -> Vec<Contact> {
        self.step_with(dt, sets, |_| {})
    }

    /// The same as [`Self::step`], but calls `prepare` when every record has its body and before time passes. That is the
    /// place for impulses, joints and controllers.
    pub fn step_with<const N: usize>(
        &mut self,
        dt: f32,
        mut sets: [&mut dyn Records; N],
        prepare: impl FnOnce(&mut Self),
    ) -> Vec<Contact> {
        let engine = Arc::make_mut(&mut self.engine);
        engine.world.integration_parameters.dt = dt;
        engine.drop_broken();
        engine.follow(&sets);
        engine.arrange();
        prepare(self);

        let engine = Arc::make_mut(&mut self.engine);
        engine.drop_broken();
        engine.wake_within_reach();
        mem::swap(&mut engine.world.physics_pipeline, &mut self.pipeline);
        engine.world.step();
        mem::swap(&mut engine.world.physics_pipeline, &mut self.pipeline);

        let pairs = engine.pairs();
        engine.predict_touched(&pairs, &mut sets);
        let contacts = engine.contacts(&pairs);
        engine.write_back(&mut sets);
        contacts
    }

    /// Rapier's world, for rays and other queries.
    pub fn world(&self) -> &PhysicsWorld {
        &self.engine.world
    }

    /// Rapier's world, to change. A replay undoes whatever was changed since the tick that it starts from.
    pub fn world_mut(&mut self) -> &mut PhysicsWorld {
        &mut Arc::make_mut(&mut self.engine).world
    }

    /// The body of the `T` that has this id, in the first set that has one. A handle may differ between machines and
    /// after a replay, so do not keep it.
    pub fn handle<T: Physical>(&self, id: i64) -> Option<RigidBodyHandle> {
        self.engine.bodies.iter().find(|body| body.id.of::<T>() == Some(id)).map(|body| body.handle)
    }

    /// The record of a collider that a query has found, or `None` if that is a part of the level.
    pub fn record(&self, collider: ColliderHandle) -> Option<BodyId> {
        let handle = self.engine.world.colliders.get(collider)?.parent()?;
        self.engine.bodies.iter().find(|body| body.handle == handle).map(|body| body.id)
    }
}

impl<L: Level> Default for Physics<L> {
    fn default() -> Self {
        let mut engine = Engine::default();
        // A recycled contact is up to 5 cm stale, by a history that a client does not share with the server.
        engine.world.integration_parameters.contact_recycling = false;
        L::build(&mut engine.world);
        Self::from_engine(Arc::new(engine))
    }
}

impl<L: Level> External for Physics<L> {
    type Saved = Saved;

    fn save(&self, into: &mut Saved) {
        into.0 = Some(self.engine.clone());
    }

    fn load(&mut self, from: &Saved) {
        // The pipeline goes too: it knows its joints by a count of changes, which another history can reach as well.
        *self = from.0.clone().map_or_else(Self::default, Self::from_engine);
    }
}

impl<L> Clone for Physics<L> {
    fn clone(&self) -> Self {
        Self::from_engine(self.engine.clone())
    }
}

impl<L> fmt::Debug for Physics<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Physics").field("bodies", &self.engine.bodies.len()).finish_non_exhaustive()
    }
}
