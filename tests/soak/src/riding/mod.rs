//! Records that ride on each other, board and alight, lose their parents and are hidden with them.
//!
//! A [`hand`] makes random calls and [`truth`] says what they should come to. Poses in different frames are far apart, so
//! a client that reads one in the wrong frame, or glides between two, draws a record where it has never been.

#[macro_use]
mod game;
mod hand;
mod seeds;
mod truth;

use crate::failure::Outcome;
use crate::run::{Evidence, Model};
use crate::world::World;
use game::{Barge, Harbour, HarbourClient, Life, is_barge};
use hand::Hand;
use lync::motion::{Pose2, Posed};
use lync::{ClientId, Reference, Tick};
use std::collections::{BTreeMap, BTreeSet};
use truth::{Truth, distance};

/// How far from a pose that it has had a record may be drawn. Records move only along the first axis, where a guess can
/// take them far past their last value; on the second there is only rounding.
const SLACK: [f32; 2] = [60.0, 0.1];
/// What rounding makes of a pose on the server, and of a line of them on a client.
const ROUNDING: [f32; 2] = [0.25, 2.0];

/// Ways to make the game differ from the model on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Plant {
    /// A record boards with its pose as it was.
    UnconvertedPose,
    /// A client draws the pose of the past in the frame of the latest parent.
    HastyParent,
    /// The model has every record hidden while it rides.
    HiddenRiders,
}

struct RidingModel {
    truth: Truth,
    hands: Vec<Hand>,
    /// Each parent that each record has had at a flush, with its poses there.
    rides: BTreeMap<Life, Vec<(Option<Life>, Pose2)>>,
    /// What each client, or one whose state it has taken over, has ever been allowed to see.
    allowed: BTreeMap<ClientId, BTreeSet<Life>>,
    plant: Option<Plant>,
}

/// Checks a pose that the server holds against the model's, and goes on from the server's.
fn adopt(truth: &mut Truth, life: Life, held: Pose2) -> Outcome {
    let due = std::mem::replace(&mut truth.items.get_mut(&life).expect("the server has it").pose, held);
    let is_right = distance(held, due) < ROUNDING[0] && (held.angle - due.angle).cos() > 0.9999;
    demand!(is_right, Value, "the server has life {life} at {held:?}, not {due:?}");
    Ok(())
}

/// Every record on a client's screen, with its parent and its pose there.
fn drawn(client: &HarbourClient, plant: Option<Plant>) -> Vec<(Life, Reference<Barge>, Pose2)> {
    let parent = |id, barge: &Barge| match client.barges.latest().get(id) {
        Some(latest) if plant == Some(Plant::HastyParent) => latest.on,
        _ => barge.on,
    };
    let barges = client.barges.iter().map(|(id, barge)| (barge.life, parent(id, barge), barge.pose()));
    barges.chain(client.walkers.iter().map(|(_, walker)| (walker.life, walker.on, walker.pose()))).collect()
}

impl RidingModel {
    fn new(world: &mut World<Harbour>, plant: Option<Plant>) -> Self {
        let mut hands = vec![Hand::new(world.random.fork(), None)];
        let random = world.random.fork();
        if world.scenario.secrets == Some(true) {
            hands.push(Hand::new(random, world.spy));
        }
        Self { truth: Truth::default(), hands, rides: BTreeMap::new(), allowed: BTreeMap::new(), plant }
    }
}

impl Model<Harbour> for RidingModel {
    fn act(&mut self, world: &mut World<Harbour>) -> Outcome {
        // Reports are messages, which the budget does not cover.
        world.players.values_mut().for_each(|player| player.message_bytes = u64::MAX / 2);
        self.hands.iter_mut().try_for_each(|hand| hand.play(world, &mut self.truth, self.plant))
    }

    fn flushed(&mut self, world: &mut World<Harbour>, _: Tick) -> Outcome {
        self.truth.flush();
        for (&client, player) in &mut world.players {
            player.message_bytes = u64::MAX / 2;
            if !self.allowed.contains_key(&client) {
                let inherited = player.heir_of.and_then(|old| self.allowed.remove(&old));
                self.allowed.insert(client, inherited.unwrap_or_default());
            }
        }
        let server = world.sim.server();
        for (life, id) in Vec::from_iter(self.truth.items.iter().map(|(&life, item)| (life, item.id))) {
            let held = on_set!(server, id, |set, _| set.get(id).expect("both have it").pose());
            adopt(&mut self.truth, life, held)?;
            let (rides, parent) = (self.rides.entry(life).or_default(), self.truth.items[&life].parent);
            if rides.last().is_none_or(|&(last, pose)| {
                last != parent || pose.position[1] != held.position[1] || distance(pose, held) > 1.0
            }) {
                rides.push((parent, held));
            }
            for &client in world.players.keys() {
                let is_due = self.truth.is_seen_by(life, client, &world.groups);
                let is_seen = on_set!(server, id, |set, _| set.is_seen_by(id, client));
                // A shutdown has dismissed every client by now.
                demand!(is_seen == is_due || world.shut, Call, "life {life} is seen by {client}: {is_seen}");
                if is_due && (self.plant != Some(Plant::HiddenRiders) || parent.is_none()) {
                    self.allowed.entry(client).or_default().insert(life);
                }
            }
        }
        Ok(())
    }

    fn observe(&mut self, world: &mut World<Harbour>, id: ClientId) -> Outcome<Evidence> {
        let client = world.sim.client(id);
        client.walkers.input(&()).expect("it fits");
        for (life, on, pose) in drawn(client, self.plant) {
            demand!(self.allowed[&id].contains(&life), Leak, "it draws life {life}");
            let parent = client.barges.resolve(on).map(|(_, barge)| barge.life);
            // A parent that is gone could have been any.
            let could_be = |had: Option<Life>| {
                if parent.is_some() || on == Reference::NONE { had == parent } else { had.is_some() }
            };
            let is_near = |at: Pose2| (0..2).all(|axis| (at.position[axis] - pose.position[axis]).abs() < SLACK[axis]);
            let poses = || self.rides[&life].iter().filter(|&&(had, _)| could_be(had)).map(|&(_, at)| at);
            let shown = || Vec::from_iter(poses().map(|at| at.position));
            demand!(poses().any(is_near), Frame, "life {life} is at {pose:?} on {parent:?}, not at {:?}", shown());
        }
        Ok(Evidence::default())
    }

    fn converged(&mut self, world: &mut World<Harbour>, id: ClientId) -> Outcome {
        let (client, mut seen) = (world.sim.client(id), 0);
        for (&life, item) in
            self.truth.items.iter().filter(|(life, _)| self.truth.is_seen_by(**life, id, &world.groups))
        {
            let (due, name) = (self.truth.world_pose(life).expect("what is seen has a place"), item.id);
            let pose = on_set!(client, name, |view, parents| view.world_pose(name, parents));
            let is_right = pose.as_ref().is_ok_and(|&pose| distance(pose, due) < ROUNDING[1]);
            demand!(is_right, Convergence, "life {life} is drawn at {pose:?}, not {due:?}");
            seen += 1;
        }
        let count = drawn(client, None).len();
        demand!(count == seen, Convergence, "it draws {count} records, not {seen}");
        Ok(())
    }
}
