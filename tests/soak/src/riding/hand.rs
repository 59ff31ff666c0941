//! The random calls of the riding model.

use super::Plant;
use super::game::{Barge, Harbour, Life, Walker, is_barge};
use super::truth::{Item, Truth};
use crate::failure::Outcome;
use crate::random::{Mix, pick};
use crate::world::{Audience, World};
use fastrand::Rng;
use lync::motion::{Pose2, Posed};
use lync::{ClientId, Reference};

/// How far a record moves in one call.
const NUDGE: f32 = 0.1;

#[derive(Clone, Copy, Debug)]
enum Call {
    Nudge,
    Remove,
    Board,
    Alight,
    /// A plain write of the parent and the pose, which can make a circle.
    Seat,
    Show,
    Drive,
    Release,
}

pub struct Hand {
    random: Rng,
    mix: Mix<Call>,
    calls: usize,
    /// How many ids it uses.
    ids: i64,
    /// The one client that sees its records, if it is the secret hand.
    spy: Option<ClientId>,
    last_life: Life,
}

/// The first id, and the first life, of the secret hand.
const SECRET: u32 = 1 << 20;

impl Hand {
    pub fn new(mut random: Rng, spy: Option<ClientId>) -> Self {
        use Call::*;
        let usual = [(Nudge, 20), (Remove, 1), (Board, 3), (Alight, 1), (Seat, 1), (Show, 1), (Drive, 1), (Release, 1)];
        let (mix, calls) = (Mix::new(&mut random, &usual), pick(&mut random, &[1, 4, 40]));
        Self {
            ids: pick(&mut random, &[4, 12, 12, 40, 40, 200]),
            random,
            mix,
            calls,
            spy,
            last_life: spy.map_or(0, |_| SECRET),
        }
    }

    pub fn play(&mut self, world: &mut World<Harbour>, truth: &mut Truth, plant: Option<Plant>) -> Outcome {
        for _ in 0..self.calls {
            let id = self.any_id();
            match truth.find(id) {
                Some(life) => self.call(id, life, world, truth, plant)?,
                None => self.add(id, world, truth),
            }
        }
        Ok(())
    }

    fn any_id(&mut self) -> i64 {
        self.random.i64(0..self.ids) + self.spy.map_or(0, |_| SECRET.into())
    }

    fn any_pose(&mut self) -> Pose2 {
        Pose2::new([(); 2].map(|()| self.random.f32() * 400.0 - 200.0), self.random.f32() * 6.0 - 3.0)
    }

    /// A barge, or none. A secret record can ride on an open one.
    fn any_parent(&mut self, world: &mut World<Harbour>, truth: &Truth) -> (Option<Life>, Reference<Barge>) {
        let id = if self.random.u8(..4) == 0 { self.random.i64(0..4) } else { self.any_id() } & !1;
        (truth.find(id), world.sim.server().barges.reference(id).unwrap_or_default())
    }

    fn any_audience(&mut self, world: &mut World<Harbour>) -> Audience {
        match self.spy {
            Some(spy) => Audience::only(spy),
            None if self.random.bool() => Audience::everyone(),
            None => world.any_audience(),
        }
    }

    fn add(&mut self, id: i64, world: &mut World<Harbour>, truth: &mut Truth) {
        self.last_life += 1;
        let (life, pose, audience) = (self.last_life, self.any_pose(), self.any_audience(world));
        let (parent, on) = if self.random.bool() { self.any_parent(world, truth) } else { Default::default() };
        let (server, Pose2 { position: pos, angle }) = (world.sim.server(), pose);
        trace!("add {id}, life {life}, on {parent:?} at {pose:?}");
        match is_barge(id) {
            true => server.barges.add(id, Barge { life, on, pos, angle }).expect("the id is free"),
            false => server.walkers.add(id, Walker { life, on, pos, angle }).expect("the id is free"),
        }
        on_set!(server, id, |set, _| set.audience(id, audience.to()));
        truth.items.insert(life, Item { id, parent, pose, audience, is_removed: false });
    }

    fn call(
        &mut self,
        id: i64,
        life: Life,
        world: &mut World<Harbour>,
        truth: &mut Truth,
        plant: Option<Plant>,
    ) -> Outcome {
        let (call, (parent, on)) = (self.mix.pick(&mut self.random), self.any_parent(world, truth));
        trace!("{call:?} {id}, life {life}, with {parent:?}");
        let item = truth.items.get_mut(&life).expect("it was just found");
        match call {
            Call::Nudge => {
                item.pose.position[0] += pick(&mut self.random, &[NUDGE, -NUDGE]);
                let pos = item.pose.position;
                on_set!(world.sim.server(), id, |set, _| set.update(id, |f| f.pos(pos)).expect("it fits"));
            }
            Call::Remove => {
                item.is_removed = true;
                on_set!(world.sim.server(), id, |set, _| drop(set.remove(id)));
            }
            Call::Board | Call::Alight => {
                let (server, boards) = (world.sim.server(), matches!(call, Call::Board));
                let is_allowed = truth.reseat(life, parent.filter(|_| boards)).is_some();
                let result = on_set!(server, id, |set, parents| match boards {
                    true if plant == Some(Plant::UnconvertedPose) && is_allowed => set.update(id, |f| f.on(on)),
                    true => set.board(id, on, parents),
                    false => set.alight(id, parents),
                });
                demand!(result.is_ok() == is_allowed, Call, "{call:?} of life {life} with {parent:?} gave {result:?}");
            }
            Call::Seat if item.parent != parent => {
                (item.parent, item.pose) = (parent, self.any_pose());
                let (Pose2 { position, angle }, server) = (item.pose, world.sim.server());
                on_set!(server, id, |set, _| set.update(id, |f| f.on(on).pos(position).angle(angle)).expect("it fits"));
            }
            Call::Show => {
                item.audience = self.any_audience(world);
                on_set!(world.sim.server(), id, |set, _| set.audience(id, item.audience.to()));
            }
            Call::Drive | Call::Release if !is_barge(id) && self.spy.is_none() => {
                let (player, walkers) = (world.any_player(), &mut world.sim.server().walkers);
                match call {
                    Call::Drive => walkers.control(player, id).expect("both are there"),
                    _ => walkers.release(player),
                }
            }
            _ => {}
        }
        // The two kinds of arithmetic round differently, which must not add up over many calls.
        if let Some(held) = on_set!(world.sim.server(), id, |set, _| set.get(id).map(Posed::pose)) {
            super::adopt(truth, life, held)?;
        }
        Ok(())
    }
}
