//! Keeps the results free of the order in which bodies were added, and of how a pile came to rest.
//!
//! Rapier solves contacts one after another, and a pile that is hit comes out centimetres apart if their order differs.
//! The order follows from the slots that the bodies and colliders have in rapier's arenas, and from which contacts began
//! first. A client shares neither with the server, since it learns of records in an order and at a time of its own. So
//! the slots are kept in the order of the records' ids, and a pile forgets its contacts when it falls asleep.
//!
//! Rapier has no call for either. Contacts are ended by leaving every collision group for a step in which no time
//! passes, and slots are changed by taking a body out and putting it back.

use super::engine::{Body, Engine};
use super::rapier::prelude::{ColliderBuilder, ContactPair, InteractionGroups, PhysicsWorld, RigidBodyBuilder};

/// The slots that are left free before a set, so that the set before it can grow without moving it.
const SPARE_SLOTS: u32 = 8;
/// The most free slots between two bodies. Without it, bodies that come and go would make the arenas grow for ever.
const MAX_GAP: u32 = 64;

/// A place in the arena of bodies, and one in that of colliders.
type Slots = [u32; 2];

impl Body {
    fn slots(&self) -> Slots {
        [self.handle.into_raw_parts().0, self.collider.into_raw_parts().0]
    }
}

impl Engine {
    /// Puts new bodies in order, and has piles that have fallen asleep forget their past.
    pub fn arrange(&mut self) {
        let has_new = self.bodies.iter().any(|body| body.is_new && self.is_movable(body));
        let moves = if has_new { self.moves_into_order() } else { Vec::new() };
        let is_moved = |index: &usize| moves.binary_search_by_key(index, |&(moved, _)| moved).is_ok();
        let is_due = |index: &usize| is_moved(index) || self.has_settled_in_pile(&self.bodies[*index]);
        let due = Vec::from_iter((0..self.bodies.len()).filter(is_due));
        if due.is_empty() {
            return;
        }

        // What is to wake anyway must do so first, to be told from what only the rest of this would wake.
        detect_contacts(&mut self.world);
        let rest = |world: &PhysicsWorld, body: &Body| world.bodies[body.handle].activation().time_since_can_sleep;
        let rests = Vec::from_iter(self.bodies.iter().map(|body| rest(&self.world, body)));
        let groups = Vec::from_iter(due.iter().map(|&index| leave_groups(&mut self.world, &self.bodies[index])));
        detect_contacts(&mut self.world);
        self.reinsert(&moves);
        for (index, groups) in due.into_iter().zip(groups) {
            self.world.colliders[self.bodies[index].collider].set_collision_groups(groups);
            self.bodies[index].has_moved = false;
        }

        // Each contact that is found again wakes its bodies. With their times at rest restored, those that slept are
        // asleep again before the step solves anything.
        detect_contacts(&mut self.world);
        for (body, before) in self.bodies.iter().zip(rests) {
            if rest(&self.world, body) != before {
                self.world.bodies[body.handle].activation_mut().time_since_can_sleep = before;
            }
        }
    }

    /// Removes bodies, having ended their contacts. If rapier ends them itself, it goes on reserving their turns in the
    /// solver's order, on both sides of each.
    pub fn remove(&mut self, gone: Vec<Body>) {
        let touches = |body: &Body| self.world.contact_pairs_with(body.collider).any(|it| it.has_any_active_contact());
        if gone.iter().any(touches) {
            for body in &gone {
                leave_groups(&mut self.world, body);
            }
            detect_contacts(&mut self.world);
        }
        for body in gone {
            self.world.remove_body(body.handle);
        }
    }

    fn has_settled_in_pile(&self, body: &Body) -> bool {
        let world = &self.world;
        let is_between_bodies = |pair: &ContactPair| {
            [pair.collider1, pair.collider2]
                .iter()
                .all(|&it| world.colliders.get(it).is_some_and(|it| it.parent().is_some()))
        };
        body.has_moved
            && world.bodies[body.handle].is_sleeping()
            && world
                .contact_pairs_with(body.collider)
                .any(|pair| pair.has_any_active_contact() && is_between_bodies(pair))
    }

    /// A sensor's slots do not matter, and a body would lose the joints and colliders that the game has given it.
    fn is_movable(&self, body: &Body) -> bool {
        let world = &self.world;
        world.bodies[body.handle].colliders() == [body.collider]
            && !world.colliders[body.collider].is_sensor()
            && world.impulse_joints.attached_joints(body.handle).next().is_none()
            && world.multibody_joints.rigid_body_link(body.handle).is_none()
    }

    /// The bodies that must have other slots, by their place in `self.bodies`. A new one pushes those after it along, as
    /// far as the next free slot.
    fn moves_into_order(&self) -> Vec<(usize, Slots)> {
        let movable = Vec::from_iter(self.bodies.iter().enumerate().filter(|(_, body)| self.is_movable(body)));
        let mut own = [0, 1].map(|arena| Vec::from_iter(movable.iter().map(|(_, body)| body.slots()[arena])));
        own.iter_mut().for_each(|slots| slots.sort_unstable());
        let is_filled = |arena, slot| match arena {
            0 => self.world.bodies.get_unknown_gen(slot).is_some(),
            _ => self.world.colliders.get_unknown_gen(slot).is_some(),
        };
        let usable_from = |mut slots: Slots| {
            for (arena, slot) in slots.iter_mut().enumerate() {
                while is_filled(arena, *slot) && own[arena].binary_search(slot).is_err() {
                    *slot += 1;
                }
            }
            slots
        };

        let (mut moves, mut least, mut set) = (Vec::new(), [0, 0], 0);
        for &(index, body) in &movable {
            least = usable_from(least);
            let mut slots = body.slots();
            let is_in_place = (0..2).all(|arena| (least[arena]..least[arena] + MAX_GAP).contains(&slots[arena]));
            if body.is_new || !is_in_place {
                let spare = if body.id.set == set { 0 } else { SPARE_SLOTS };
                slots = usable_from(least.map(|slot| slot + spare));
            }
            if slots != body.slots() {
                moves.push((index, slots));
            }
            (least, set) = (slots.map(|slot| slot + 1), body.id.set);
        }
        moves
    }

    fn reinsert(&mut self, moves: &[(usize, Slots)]) {
        let take = |&(index, _): &(usize, Slots)| {
            let Body { handle, collider, .. } = self.bodies[index];
            let collider = self.world.colliders[collider].clone();
            (self.world.remove_body(handle).expect("each body moves once"), collider)
        };
        let taken = Vec::from_iter(moves.iter().map(take));
        offer_slots(&mut self.world, moves);
        for (&(index, slots), (rigid_body, collider)) in moves.iter().zip(taken) {
            let body = &mut self.bodies[index];
            (body.handle, body.collider) = self.world.insert(rigid_body, collider);
            debug_assert_eq!(body.slots(), slots);
        }
    }
}

/// Has a body collide with nothing, and returns the groups that it was in.
fn leave_groups(world: &mut PhysicsWorld, body: &Body) -> InteractionGroups {
    let collider = &mut world.colliders[body.collider];
    let groups = collider.collision_groups();
    collider.set_collision_groups(InteractionGroups::none());
    groups
}

/// A step in which no time passes.
fn detect_contacts(world: &mut PhysicsWorld) {
    let dt = std::mem::replace(&mut world.integration_parameters.dt, 0.0);
    world.step();
    world.integration_parameters.dt = dt;
}

/// Makes the next insertions take the slots of these moves, in their order.
fn offer_slots(world: &mut PhysicsWorld, moves: &[(usize, Slots)]) {
    let wanted = |arena: usize| Vec::from_iter(moves.iter().map(|(_, slots)| slots[arena]));
    let blank = RigidBodyBuilder::fixed().build();
    for handle in claim(&wanted(0), || world.insert_body(blank.clone()), |handle| handle.into_raw_parts().0) {
        world.remove_body(handle);
    }
    let blank = ColliderBuilder::ball(1.0).build();
    for handle in claim(&wanted(1), || world.insert_collider(blank.clone(), None), |handle| handle.into_raw_parts().0) {
        world.remove_collider(handle);
    }
}

/// Fills an arena with blanks until they have all the `wanted` slots, and returns them in the order in which to remove
/// them. An arena hands out the slot that was freed last, so that is the first one wanted.
fn claim<H: Copy>(wanted: &[u32], mut insert: impl FnMut() -> H, slot_of: impl Fn(H) -> u32) -> Vec<H> {
    let mut turns = Vec::from_iter(wanted.iter().copied().zip(0usize..));
    turns.sort_unstable();
    let (mut claimed, mut missing) = (Vec::new(), wanted.len());
    while missing > 0 {
        let handle = insert();
        let turn = turns.binary_search_by_key(&slot_of(handle), |&(slot, _)| slot).ok().map(|found| turns[found].1);
        missing -= usize::from(turn.is_some());
        claimed.push((turn.unwrap_or(usize::MAX), handle));
    }
    claimed.sort_by_key(|&(turn, _)| turn);
    claimed.into_iter().rev().map(|(_, handle)| handle).collect()
}
