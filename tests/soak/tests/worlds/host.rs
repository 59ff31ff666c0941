//! The server's game: what it puts in the world, and what it writes behind the step's back.

use crate::game::{Ball, Charm, GameServer, Runner, SPEED, WALL, YARDS, middle};
use crate::plan::Act;
use crate::planted::Plant;
use crate::rows::Kind;
use crate::stage::Stage;
use fastrand::Rng;
use lync::prelude::*;
use lync_soak::random::{chance, pick};
use std::time::Duration;

/// The ids that the game chooses in one yard start at a multiple of this, so that no yard's depend on the other's.
const IDS: i64 = 1 << 20;
/// The first player is always in the first team or the second, and never in this one.
const HIDDEN_TEAM: u8 = 2;

pub struct Host {
    /// One for each yard. The far yard's is secret, as is the last.
    random: [Rng; 3],
    next_ball: [i64; 2],
    crowd: Vec<i64>,
    teams: Vec<u8>,
    /// For each player, until when its throws are refused, and until when it is held.
    jammed_until: Vec<Duration>,
    held_until: Vec<Option<Duration>>,
}

impl Host {
    pub fn new(stage: &Stage, server: &mut GameServer) -> Self {
        let (plan, yards) = (&stage.plan, &mut *server.yards);
        let mut host = Self {
            random: [plan.seed ^ 1, plan.secret_seed ^ 2, plan.secret_seed ^ 3].map(Rng::with_seed),
            next_ball: [0, IDS],
            crowd: Vec::new(),
            teams: (0..plan.seats.len()).map(|player| player as u8 % 3).collect(),
            jammed_until: vec![Duration::ZERO; plan.seats.len()],
            held_until: vec![None; plan.seats.len()],
        };
        if let Some(grid) = plan.grid {
            yards.runners.on_grid_as_viewers(grid, |runner| runner.pos);
            yards.balls.on_grid(grid, |ball| ball.pos);
            yards.darts.on_grid(grid, |dart| dart.pos);
        }
        for yard in 0..2 {
            // A spare runner, for a player to change to.
            let runner = host.runner(yard);
            server.yards.runners.add(yard as i64, runner).unwrap();
            for ball in 0..plan.balls {
                host.add_ball(server, yard, ball % 4 == 0);
            }
        }
        for team in 0..=HIDDEN_TEAM {
            server.yards.charms.add(team.into(), Charm { team, charge: 0, bearer: Reference::NONE }).unwrap();
        }
        host
    }

    pub fn joined(&mut self, stage: &Stage, player: usize, client: ClientId, server: &mut GameServer) {
        let runner = self.runner(stage.players[player].seat.yard);
        let id = server.yards.runners.spawn(client, runner).unwrap();
        let (team, bearer) = (self.teams[player], server.yards.runners.reference(id).unwrap());
        server.yards.charms.show(team, client);
        // A charm tells of its bearer's hits, which in the far yard are secret.
        if stage.players[player].seat.yard == 0 || team == HIDDEN_TEAM {
            server.yards.charms.update(team.into(), |charm| charm.bearer(bearer)).unwrap();
        }
    }

    pub fn jammed(&self, stage: &Stage) -> Vec<ClientId> {
        let players = stage.players.iter().zip(&self.jammed_until);
        players.filter(|(_, until)| stage.now < **until).filter_map(|(player, _)| player.client).collect()
    }

    pub fn act(&mut self, stage: &mut Stage, player: usize, act: Act, server: &mut GameServer) {
        let Some(client) = stage.players[player].client else { return };
        let yard = stage.players[player].seat.yard;
        let (yards, random) = (&mut *server.yards, &mut self.random[yard]);
        let mut any = |ids: &mut dyn Iterator<Item = (i64, [f32; 2])>| {
            let mut ids: Vec<_> = ids.filter(|(_, pos)| middle(*pos)[0] == YARDS[yard]).map(|(id, _)| id).collect();
            ids.sort();
            (!ids.is_empty()).then(|| pick(random, &ids))
        };
        let ball = any(&mut yards.balls.iter().map(|(id, ball)| (id, ball.pos)));
        let runner = any(&mut yards.runners.iter().map(|(id, runner)| (id, runner.pos)));
        let (pos, vel) = (place(random, yard, WALL), velocity(random));
        match (act, ball, runner) {
            (Act::Shove, Some(id), _) => yards.balls.update(id, |ball| ball.vel(vel)).unwrap(),
            (Act::Cull, Some(id), _) => drop(yards.balls.remove(id).unwrap()),
            (Act::Replace, Some(id), _) => {
                yards.balls.remove(id).unwrap();
                yards.balls.add(id, Ball { pos, vel, ..Ball::default() }).unwrap();
                stage.jumps.entry((Kind::Ball, id)).or_default().push(stage.now);
            }
            (Act::Teleport, Some(id), _) if random.bool() => {
                yards.balls.jump(id, |ball| ball.pos(pos)).unwrap();
                stage.jumps.entry((Kind::Ball, id)).or_default().push(stage.now);
            }
            (Act::Teleport, _, Some(id)) => {
                yards.runners.jump(id, |runner| runner.pos(pos)).unwrap();
                if !stage.has(Plant::UnannouncedJump) {
                    stage.jumps.entry((Kind::Runner, id)).or_default().push(stage.now);
                }
            }
            (Act::Drive, _, Some(id)) => yards.runners.control(client, id).unwrap(),
            (Act::Release, ..) => yards.runners.release(client),
            (Act::ChangeTeam, ..) => {
                yards.charms.hide(self.teams[player], client);
                self.teams[player] = (self.teams[player] + 1) % if player == 0 { HIDDEN_TEAM } else { 3 };
                yards.charms.show(self.teams[player], client);
            }
            (Act::Crowd(balls), ..) => {
                for _ in self.crowd.len()..balls {
                    let id = self.add_ball(server, yard, true);
                    self.crowd.push(id);
                }
            }
            (Act::Jam(time), ..) => self.jammed_until[player] = stage.now + time,
            (Act::Hold(time), ..) => {
                server.hold(client);
                self.held_until[player] = Some(stage.now + time);
                stage.disturb(player, time);
            }
            _ => {}
        }
    }

    /// What the server does in every tick, after its step.
    pub fn tick(&mut self, stage: &mut Stage, server: &mut GameServer) {
        for (player, held_until) in self.held_until.iter_mut().enumerate() {
            if let (Some(_), Some(client)) = (held_until.take_if(|end| *end <= stage.now), stage.players[player].client)
            {
                server.release(client);
            }
            stage.players[player].is_held = held_until.is_some();
        }
        // So many balls can be more than the budget or a link carries.
        if self.crowd.len() > 100 {
            (0..stage.players.len()).for_each(|player| stage.disturb(player, Duration::ZERO));
        }
        let yards = &mut *server.yards;
        if !stage.is_playing {
            for id in self.crowd.drain(..) {
                // It may have been culled.
                let _ = yards.balls.remove(id);
            }
            return;
        }
        let secret = &mut self.random[2];
        if chance(secret, 0.1) {
            yards.charms.update(HIDDEN_TEAM.into(), |charm| charm.charge(secret.u16(..))).unwrap();
        }
        for client in stage.players.iter().skip(1).filter_map(|player| player.client) {
            if let (true, Some(id)) = (chance(secret, 0.01), yards.runners.controlled_by(client)) {
                let fuel = secret.u16(..);
                // A runner's fuel stays secret only while the first player cannot come to drive it.
                if stage.plan.has_secret_fuel() {
                    yards.runners.update(id, |runner| runner.fuel(Some(fuel))).unwrap();
                }
            }
        }
    }

    fn runner(&mut self, yard: usize) -> Runner {
        Runner { pos: place(&mut self.random[yard], yard, 8.0), fuel: Some(500), ..Runner::default() }
    }

    fn add_ball(&mut self, server: &mut GameServer, yard: usize, is_slippery: bool) -> i64 {
        let (random, id) = (&mut self.random[yard], self.next_ball[yard]);
        self.next_ball[yard] += 1;
        let ball = Ball { pos: place(random, yard, 12.0), vel: velocity(random), kicks: 0, is_slippery };
        server.yards.balls.add(id, ball).unwrap();
        id
    }
}

fn place(random: &mut Rng, yard: usize, radius: f32) -> [f32; 2] {
    [YARDS[yard], 0.0].map(|middle| middle + (2.0 * random.f32() - 1.0) * radius)
}

fn velocity(random: &mut Rng) -> [f32; 2] {
    [(); 2].map(|()| (2.0 * random.f32() - 1.0) * SPEED)
}
