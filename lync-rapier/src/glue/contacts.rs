//! Which records touch, and which unpredicted ones a step has run into.

use super::engine::{Body, Engine};
use super::rapier::prelude::{ColliderHandle, ContactPair};
use super::{BodyId, Motion, Records, Vector};

/// One record's side of a touch. Two records that touch have one each.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Contact {
    /// The record.
    pub body: BodyId,
    /// What it touches, or `None` for a part of the level.
    pub other: Option<BodyId>,
    /// Whether the two began to touch in this step.
    pub is_new: bool,
    /// Where they touch. If either is a sensor, it is where `body` was when the step began.
    pub point: Vector,
    /// The direction from `body` into the other, or zero if either is a sensor.
    pub normal: Vector,
    /// How hard they pushed each other in this step, in newton seconds.
    pub impulse: f32,
}

/// Two colliders that touch, or will within the step.
pub struct Pair {
    /// Each side's place in [`Engine::bodies`], or `None` for the level.
    sides: [Option<usize>; 2],
    point: Option<Vector>,
    normal: Vector,
    impulse: f32,
    /// Rapier also lists the pairs that are only about to touch.
    has_met: bool,
}

impl Engine {
    /// The pairs of the step that has just been made.
    pub fn pairs(&self) -> Vec<Pair> {
        let mut owners =
            Vec::from_iter((0..).zip(&self.bodies).map(|(index, body)| (body.handle.into_raw_parts(), index)));
        owners.sort_unstable();
        let owner = |collider: ColliderHandle| {
            // The game may have given a body more colliders than its first.
            let body = self.world.colliders.get(collider)?.parent()?;
            owners.binary_search_by_key(&body.into_raw_parts(), |owner| owner.0).ok().map(|found| owners[found].1)
        };
        let solid = self.world.narrow_phase.contact_pairs().filter(|pair| pair.has_any_active_contact());
        let solid = solid.filter_map(|pair| self.solid_pair(pair, [pair.collider1, pair.collider2].map(owner)));
        let sensed = self.world.narrow_phase.intersection_pairs().filter(|&(.., intersects)| intersects);
        let sensed = sensed.map(|(first, second, _)| Pair {
            sides: [first, second].map(owner),
            point: None,
            normal: Vector::ZERO,
            impulse: 0.0,
            has_met: true,
        });
        solid.chain(sensed).collect()
    }

    fn solid_pair(&self, pair: &ContactPair, sides: [Option<usize>; 2]) -> Option<Pair> {
        let manifolds = pair.solver_manifolds().iter().map(|manifold| &manifold.data);
        let contacts = manifolds.flat_map(|data| data.solver_contacts.iter().map(move |contact| (data, contact)));
        let (data, deepest) = contacts.min_by(|a, b| a.1.dist.total_cmp(&b.1.dist))?;
        let (first, second) = data.solver_contact_world_points(deepest, &self.world.bodies);
        let impulse = pair.total_impulse_magnitude();
        let has_met = impulse > 0.0 || deepest.dist <= 0.0;
        Some(Pair { sides, point: Some(first.midpoint(second)), normal: data.normal, impulse, has_met })
    }

    /// Touches every record that a moving predicted one has run into, and those that they push in turn. Their bodies
    /// were in the step already, so it has come out as if they had been predicted all along.
    pub fn predict_touched(&mut self, pairs: &[Pair], sets: &mut [&mut dyn Records]) {
        let between_records =
            pairs.iter().filter(|pair| pair.has_met).filter_map(|pair| pair.sides[0].zip(pair.sides[1]));
        let mut pushes = Vec::from_iter(between_records.flat_map(|(first, second)| [(first, second), (second, first)]));
        pushes.sort_unstable();

        let mut pushers = Vec::from_iter(pushes.iter().map(|push| push.0).filter(|&it| self.bodies[it].is_predicted));
        pushers.dedup();
        while let Some(pusher) = pushers.pop() {
            if self.has_rested(&self.bodies[pusher]) {
                continue;
            }
            let own = pushes[pushes.partition_point(|push| push.0 < pusher)..].iter();
            for &(_, pushed) in own.take_while(|push| push.0 == pusher) {
                let body = &mut self.bodies[pushed];
                sets[body.id.set].touch(body.id.id);
                if !std::mem::replace(&mut body.is_predicted, true) {
                    pushers.push(pushed);
                }
            }
        }
    }

    /// Whether a body was at rest both before the step and after it.
    fn has_rested(&self, body: &Body) -> bool {
        let length_unit = self.world.integration_parameters.length_unit;
        let after = &self.world.bodies[body.handle];
        after.is_sleeping() || (body.motion.is_at_rest(length_unit) && Motion::of(after).is_at_rest(length_unit))
    }

    /// The contacts of the records that this machine steps, in an order that depends on their ids alone.
    pub fn contacts(&mut self, pairs: &[Pair]) -> Vec<Contact> {
        let mut contacts = Vec::new();
        let was_touching = std::mem::take(&mut self.touching);
        for &Pair { sides: [first, second], point, normal, impulse, has_met } in pairs {
            for (own, other, normal) in [(first, second, normal), (second, first, -normal)] {
                let Some(body) = own.map(|own| &self.bodies[own]) else { continue };
                let other = other.map(|other| self.bodies[other].id);
                let is_new = was_touching.binary_search(&(body.id, other)).is_err();
                // Once two have met they count as touching until they part, so a resting contact does not flicker.
                if has_met || !is_new {
                    self.touching.push((body.id, other));
                    if body.is_predicted {
                        let point = point.unwrap_or(body.motion.position);
                        contacts.push(Contact { body: body.id, other, is_new, point, normal, impulse });
                    }
                }
            }
        }
        self.touching.sort_unstable();
        // A record may touch several parts of the level, and the hardest of those stands for all.
        contacts.sort_by(|a, b| (a.body, a.other).cmp(&(b.body, b.other)).then(b.impulse.total_cmp(&a.impulse)));
        contacts.dedup_by_key(|contact| (contact.body, contact.other));
        contacts
    }
}
