//! The seeded scripts: fighters that walk about, get hurt, come and go.

use std::f32::consts::TAU;

use fastrand::Rng;

use crate::{Fighter, Id, Key, Op, Record, STATS, Scenario, Seat, Sight, TICK_HZ, Workload};

const EDGE: f32 = 512.0;

struct Walker {
    id: Id,
    key: Key,
    hp: u8,
    pos: [f32; 3],
    stride: [f32; 3],
}

/// An endless script, one item a tick.
pub(crate) struct Crowd {
    scenario: Scenario,
    rng: Rng,
    walkers: Vec<Walker>,
    /// Places in `walkers`, in order.
    movers: Vec<usize>,
    /// For each walker and then each seat, whether the one is shown to the other. Empty without fog.
    shown: Vec<bool>,
    next_id: u32,
}

impl Crowd {
    /// The crowd, and the operations that put it on a server.
    pub fn new(scenario: &Scenario) -> (Self, Vec<Op>) {
        let mut crowd = Self {
            scenario: scenario.clone(),
            rng: Rng::with_seed(scenario.seed),
            walkers: Vec::new(),
            movers: Vec::new(),
            shown: Vec::new(),
            next_id: 0,
        };
        let records = scenario.records as usize;
        crowd.movers = crowd.draw(scenario.movers, records);
        let mut ops = Vec::new();
        for place in 0..records {
            let walker = crowd.spawn(place, &mut ops);
            crowd.walkers.push(walker);
        }
        if scenario.sight() == Sight::PerRecord {
            crowd.shown = vec![false; records * scenario.clients as usize];
            crowd.flip_sight(0.5, &mut ops);
        }
        (crowd, ops)
    }

    /// A share of the numbers below `count`, in order, as a game's loop would meet them.
    fn draw(&mut self, share: f64, count: usize) -> Vec<usize> {
        let mut drawn = self.rng.choose_multiple(0..count, (share * count as f64).round() as usize);
        drawn.sort_unstable();
        drawn
    }

    fn spawn(&mut self, place: usize, ops: &mut Vec<Op>) -> Walker {
        let id = Id(self.next_id);
        self.next_id += 1;
        let rng = &mut self.rng;
        let (pos, hp) = (anywhere(rng), rng.u8(..=100));
        let key = match self.scenario.sight() {
            Sight::Cells(side) => cell(pos, side),
            Sight::Owner => Key(id.0 % self.scenario.clients),
            Sight::All | Sight::PerRecord => Key(0),
        };
        let title = (rng.u8(..10) == 0).then(|| (0..9).map(|_| rng.lowercase()).collect());
        let fighter = Fighter { name: format!("{:08}", id.0), team: rng.u8(..4), hp, pos, title };
        let record = if self.scenario.wide {
            Record::Wide(fighter, std::array::from_fn(|_| rng.u16(..)))
        } else {
            Record::Fighter(fighter)
        };
        let keeps_moving = !self.scenario.shifting && self.movers.binary_search(&place).is_ok();
        ops.push(Op::Add(id, Box::new(record), key, keeps_moving));

        let length = (3.0 + 6.0 * rng.f32()) / TICK_HZ as f32;
        let (sin, cos) = (TAU * rng.f32()).sin_cos();
        let climb = if self.scenario.three_axes { 2.0 * rng.f32() - 1.0 } else { 0.0 };
        let level = (1.0 - climb * climb).sqrt();
        Walker { id, key, hp, pos, stride: [cos * level, climb, sin * level].map(|axis| axis * length) }
    }

    fn walk(&mut self, ops: &mut Vec<Op>) {
        if self.scenario.shifting {
            self.movers = self.draw(self.scenario.movers, self.walkers.len());
        }
        for &place in &self.movers {
            let walker = &mut self.walkers[place];
            for (axis, stride) in walker.pos.iter_mut().zip(&mut walker.stride) {
                if (*axis + *stride).abs() > EDGE {
                    *stride = -*stride;
                }
                *axis += *stride;
            }
            if self.rng.f64() < self.scenario.teleports {
                walker.pos = anywhere(&mut self.rng);
            }
            ops.push(Op::Move(walker.id, walker.pos));
            if let Sight::Cells(side) = self.scenario.sight()
                && cell(walker.pos, side) != walker.key
            {
                walker.key = cell(walker.pos, side);
                ops.push(Op::Rekey(walker.id, walker.key));
            }
        }
    }

    fn hurt(&mut self, share: f64, ops: &mut Vec<Op>) {
        for place in self.draw(share, self.walkers.len()) {
            let walker = &mut self.walkers[place];
            walker.hp = (walker.hp + self.rng.u8(1..=100)) % 101;
            ops.push(Op::Hp(walker.id, walker.hp));
        }
    }

    fn replace_one(&mut self, ops: &mut Vec<Op>) {
        let place = self.rng.usize(..self.walkers.len());
        ops.push(Op::Remove(self.walkers[place].id));
        self.walkers[place] = self.spawn(place, ops);
    }

    fn flip_sight(&mut self, share: f64, ops: &mut Vec<Op>) {
        let seats = self.scenario.clients as usize;
        for line in self.draw(share, self.shown.len()) {
            self.shown[line] ^= true;
            ops.push(Op::Sight(self.walkers[line / seats].id, Seat((line % seats) as u32), self.shown[line]));
        }
    }
}

impl Iterator for Crowd {
    type Item = Vec<Op>;

    fn next(&mut self) -> Option<Vec<Op>> {
        let mut ops = Vec::new();
        self.walk(&mut ops);
        if self.scenario.wide {
            for place in self.draw(0.05, self.walkers.len()) {
                ops.push(Op::Stat(self.walkers[place].id, self.rng.u8(..STATS as u8), self.rng.u16(..)));
            }
        }
        match self.scenario.workload {
            Workload::Arena => {
                self.hurt(0.01, &mut ops);
                self.replace_one(&mut ops);
            }
            Workload::Private => self.hurt(0.01, &mut ops),
            Workload::Quiet => self.hurt(1.0 / self.walkers.len() as f64, &mut ops),
            Workload::Fog => self.flip_sight(0.05, &mut ops),
            Workload::Event => ops.push(Op::Announce(std::array::from_fn(|_| self.rng.u8(..)))),
            _ => {}
        }
        Some(ops)
    }
}

fn anywhere(rng: &mut Rng) -> [f32; 3] {
    std::array::from_fn(|_| (2.0 * rng.f32() - 1.0) * EDGE)
}

fn cell([x, _, z]: [f32; 3], side: u32) -> Key {
    let along = |axis: f32| (((axis + EDGE) / (2.0 * EDGE) * side as f32) as u32).min(side - 1);
    Key(along(z) * side + along(x))
}
