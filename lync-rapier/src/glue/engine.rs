//! Rapier's world, and which record each of its bodies stands for.

use super::rapier::prelude::{Aabb, ColliderHandle, PhysicsWorld, QueryFilter, RigidBodyHandle};
use super::{BodyId, Motion, Physical, Records, Vector, angular_speed};

/// The body of one record.
#[derive(Clone, Copy)]
pub struct Body {
    pub id: BodyId,
    pub handle: RigidBodyHandle,
    pub collider: ColliderHandle,
    variant: u64,
    /// The body's motion in the engine. A record that has another has been corrected or written since the last step.
    pub motion: Motion,
    /// Whether this machine steps the record. If not, the body is put back whenever it strays.
    pub is_predicted: bool,
    /// Whether it was added in this step.
    pub is_new: bool,
    /// Whether it has been awake since it last forgot its contacts.
    pub has_moved: bool,
}

/// Everything that a step leaves for the next.
#[derive(Default)]
pub struct Engine {
    pub world: PhysicsWorld,
    /// By rising id.
    pub bodies: Vec<Body>,
    /// The pairs that were touching in the last step, sorted.
    pub touching: Vec<(BodyId, Option<BodyId>)>,
}

impl Clone for Engine {
    fn clone(&self) -> Self {
        let Self { world, bodies, touching } = self;
        let world = PhysicsWorld {
            gravity: world.gravity,
            integration_parameters: world.integration_parameters,
            // The pipelines have only buffers and caches.
            physics_pipeline: Default::default(),
            collision_pipeline: Default::default(),
            islands: world.islands.clone(),
            broad_phase: world.broad_phase.clone(),
            narrow_phase: world.narrow_phase.clone(),
            bodies: world.bodies.clone(),
            colliders: world.colliders.clone(),
            impulse_joints: world.impulse_joints.clone(),
            multibody_joints: world.multibody_joints.clone(),
            soft_bodies: world.soft_bodies.clone(),
            ccd_solver: world.ccd_solver.clone(),
        };
        Self { world, bodies: bodies.clone(), touching: touching.clone() }
    }
}

impl Engine {
    /// Adds, removes and moves bodies until they are as the records say. A body whose record has not changed is left
    /// alone, so it sleeps on and keeps its contacts.
    pub fn follow(&mut self, sets: &[&mut dyn Records]) {
        let capacity = self.bodies.len();
        let old = std::mem::replace(&mut self.bodies, Vec::with_capacity(capacity));
        let (mut old, mut gone) = (old.into_iter().peekable(), Vec::new());
        for (set, records) in sets.iter().enumerate() {
            let record_type = records.record_type();
            records.read(&mut |id, record, is_predicted| {
                let (id, motion) = (BodyId { set, id, record_type }, record.motion());
                while let Some(body) = old.next_if(|body| body.id < id) {
                    gone.push(body);
                }
                // Rapier disables a body for good once it has a value that is not finite, so that one must go.
                let is_usable = |body: &Body| body.motion == motion || motion.is_finite();
                match old.next_if(|body| body.id == id && body.variant == record.variant() && is_usable(body)) {
                    Some(body) => self.keep(body, motion, is_predicted),
                    None if motion.is_finite() => self.add(id, record, is_predicted),
                    None => {}
                }
            });
        }
        gone.extend(old);
        self.remove(gone);
    }

    /// Forgets the bodies that the game has taken apart by itself. Their records get new ones in the next step.
    pub fn drop_broken(&mut self) {
        self.bodies.retain(|body| {
            let is_whole = self.world.bodies.contains(body.handle) && self.world.colliders.contains(body.collider);
            if !is_whole {
                self.world.remove_body(body.handle);
            }
            is_whole
        });
    }

    fn keep(&mut self, mut body: Body, motion: Motion, is_predicted: bool) {
        let length_unit = self.world.integration_parameters.length_unit;
        // To put back a body that has only settled would keep it awake for ever.
        let has_settled = || !is_predicted && motion.rests_near(&body.motion, length_unit);
        if motion != body.motion && !has_settled() {
            motion.apply(&body.motion, &mut self.world.bodies[body.handle]);
            body.motion = motion;
        }
        self.bodies.push(Body { is_predicted, is_new: false, ..body });
    }

    fn add(&mut self, id: BodyId, record: &dyn Physical, is_predicted: bool) {
        let ((body, collider), motion) = (record.body(), record.motion());
        let body = body.pose(motion.pose()).linvel(motion.linvel).angvel(motion.angvel);
        let (handle, collider) = self.world.insert(body, collider);
        self.bodies.push(Body {
            id,
            handle,
            collider,
            variant: record.variant(),
            motion,
            is_predicted,
            is_new: true,
            has_moved: false,
        });
    }

    /// Wakes what a moving body may reach in this step.
    ///
    /// Rapier wakes a pile when it is hit, but solves the contacts within it only from the next step. The result would
    /// then depend on whether the pile slept, which a client cannot know.
    pub fn wake_within_reach(&mut self) {
        let (world, mut reached) = (&self.world, Vec::new());
        let parameters = &world.integration_parameters;
        for body in &self.bodies {
            let (rigid_body, collider) = (&world.bodies[body.handle], &world.colliders[body.collider]);
            let motion = Motion { linvel: rigid_body.linvel(), angvel: rigid_body.angvel(), ..body.motion };
            if motion.is_at_rest(parameters.length_unit) || collider.is_sensor() || !rigid_body.is_enabled() {
                continue;
            }
            let pose = *rigid_body.position() * collider.position_wrt_parent().copied().unwrap_or_default();
            let bounds = collider.shape().compute_aabb(&pose);
            let speed = motion.linvel.length() + angular_speed(motion.angvel) * bounds.half_extents().length();
            let reach = Vector::splat(speed * parameters.dt + parameters.prediction_distance());
            let bounds = Aabb::new(bounds.mins - reach, bounds.maxs + reach);
            let near = world.intersect_aabb_conservative(bounds, QueryFilter::only_dynamic().exclude_sensors());
            let is_asleep = |&other: &RigidBodyHandle| world.bodies.get(other).is_some_and(|other| other.is_sleeping());
            reached.extend(near.filter_map(|(_, other)| other.parent()).filter(is_asleep));
        }
        for handle in reached {
            self.world.wake_up(handle, true);
        }
    }

    /// Notes where the step has left the bodies, and tells the records that this machine steps of any change.
    pub fn write_back(&mut self, sets: &mut [&mut dyn Records]) {
        let mut moved = Vec::new();
        for bodies in self.bodies.chunk_by_mut(|a, b| a.id.set == b.id.set) {
            moved.clear();
            for body in &mut *bodies {
                let rigid_body = &self.world.bodies[body.handle];
                body.has_moved |= !rigid_body.is_sleeping();
                let motion = Motion::of(rigid_body);
                if body.is_predicted && motion != body.motion {
                    moved.push((body.id.id, motion));
                }
                body.motion = motion;
            }
            sets[bodies[0].id.set].write(&moved);
        }
    }
}
