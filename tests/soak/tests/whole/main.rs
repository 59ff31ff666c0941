//! A whole game, with approval on and every layer at once, on links, clocks and frame rates like real players'.
//!
//! A [`Plan`] says what happens when. Each [`Layer`] plays one part of the game through the public API and judges it by
//! what the manual promises. Where a promise cannot hold, as for drawing during an outage, the oracle states the
//! exception.

#[macro_use]
extern crate lync_soak;

mod bodies;
mod connections;
mod cost;
mod cues;
mod drawing;
mod freshness;
mod inputs;
mod joining;
mod mail;
mod matches;
mod plan;
mod planted;
mod schema;
mod seeds;
mod sharing;
mod stage;

use connections::Connections;
use lync::prelude::*;
use lync_soak::failure::{Check, Failure};
use plan::{Act, Mishap, Plan, Round, ms};
use planted::Plant;
use schema::GameClient;
use stage::{Layer, Stage};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

type Network = lync_soak::network::Network<schema::Game>;

/// How long all get to agree once play stops. The longest outage takes a third of it.
const PATIENCE: Duration = Duration::from_secs(60);
/// How much of a stall the server makes up for, as a loop with `FixedStep` does.
const CATCH_UP: Duration = ms(250);

struct Report {
    ticks: u64,
    /// The first failure of each check.
    failures: Vec<Failure>,
}

struct Run {
    network: Network,
    clients: Vec<GameClient>,
    stage: Stage,
    connections: Connections,
    layers: Vec<Box<dyn Layer>>,
    queues: freshness::Queues,
    /// The acts to come, the earliest first, and those that wait for the server's next tick.
    acts: VecDeque<(Duration, Act)>,
    server_acts: Vec<Act>,
    /// When the next tick should be.
    next_tick: Duration,

    /// When each player's last frame was, and when its next is.
    frames: Vec<[Duration; 2]>,
    ticks: u64,
}

fn play(plan: Plan) -> Report {
    trace!("{} Hz at a pace of {}, with {} pebbles", plan.tick_hz, plan.pace, plan.pebbles);
    plan.machines.iter().for_each(|machine| trace!("{machine:?}"));
    let mut run = Run::new(plan);
    if catch_unwind(AssertUnwindSafe(|| run.play())).is_err() {
        run.stage.fail(Check::Panic, "the panic is printed above".into());
    }
    Report { ticks: run.ticks, failures: run.stage.failures }
}

impl Run {
    fn new(plan: Plan) -> Self {
        let config = Config { tick_hz: plan.tick_hz, approval: true, ..Config::default() };
        let mut network = Network::new(plan.seed, config, plan.is_over_quic);
        let (players, server) = (plan.machines.len(), network.server());
        let stage = Stage::new(plan);
        let layers: Vec<Box<dyn Layer>> = vec![
            Box::new(bodies::Bodies::new(&stage, server)),
            Box::new(cues::Cues::default()),
            Box::new(joining::Joining::new(&stage, server)),
            Box::new(freshness::Freshness::new(&stage, server)),
            Box::new(mail::Mail::new(&stage)),
            Box::new(sharing::Sharing::new(&stage, server)),
            Box::new(matches::Matches::new(&stage)),
        ];
        Self {
            network,
            clients: (0..players).map(|_| GameClient::new()).collect(),
            connections: Connections::new(players),
            layers,
            queues: freshness::Queues::new(players),
            acts: VecDeque::new(),
            server_acts: Vec::new(),
            next_tick: stage.tick(),

            frames: (0..players).map(|player| [Duration::ZERO, ms(7) * player as u32]).collect(),
            stage,
            ticks: 0,
        }
    }

    fn play(&mut self) {
        let rounds = self.stage.plan.rounds.clone();
        for (index, Round { length, mut acts }) in rounds.iter().cloned().enumerate() {
            acts.sort_by_key(|&(at, _)| at);
            self.acts = acts.into_iter().map(|(at, act)| (self.stage.now + at, act)).collect();
            self.stage.is_playing = true;
            self.run_for(length);
            if index + 1 == rounds.len() {
                return self.shut_down();
            }
            self.stage.is_playing = false;
            if !self.settle() {
                return;
            }
            self.rest();
        }
    }

    fn run_for(&mut self, time: Duration) {
        let end = self.stage.now + time;
        loop {
            let tick =
                if self.stage.is_shut_down { Duration::MAX } else { self.next_tick.max(self.stage.hitched_until) };
            let frames = self.frames.iter().enumerate().map(|(player, frames)| (frames[1], Some(player)));
            let (due, turn) = frames.fold((tick, None), Ord::min);
            let act = self.acts.pop_front_if(|(at, _)| *at <= due.min(end));
            let next = act.map_or(due.min(end), |(at, _)| at);
            self.network.advance(next.saturating_sub(self.stage.now));
            (self.stage.now, self.stage.turn) = (self.stage.now.max(next), turn);
            match (act, turn) {
                (Some((_, act)), _) => self.act(act),
                _ if due > end => return,
                (None, None) => self.tick(),
                (None, Some(player)) => self.frame(player),
            }
            self.connections.update_links(&self.stage, &mut self.network);
        }
    }

    fn act(&mut self, act: Act) {
        let now = self.stage.now;
        trace!("{now:.3?} {act:?}");
        match act {
            Act::Mishap(player, mishap) => {
                if let Mishap::Hitch(time) = mishap {
                    self.frames[player][1] = self.frames[player][1].max(now + time);
                }
                self.connections.befall(&mut self.stage, player, mishap, &mut self.network, &mut self.clients[player]);
            }
            Act::ServerHitch(time) => {
                self.stage.hitched_until = self.stage.hitched_until.max(now + time);
                self.stage.players.iter_mut().for_each(|player| player.interruption.extend(now, time));
            }
            _ => self.server_acts.push(act),
        }
    }

    fn tick(&mut self) {
        self.game_tick();
        let server = self.network.server();
        server.flush();
        for player in self.stage.players.iter_mut().filter(|player| player.machine.down.bandwidth.is_some()) {
            if player.client.and_then(|client| server.sent_through(client)).is_some_and(|tick| tick + 1 < server.tick())
            {
                player.held_back_at = self.stage.now;
            }
        }
        self.queues.check(&mut self.stage, &self.connections, &self.network);
    }

    /// All of a tick but its flush.
    fn game_tick(&mut self) {
        let (stage, server) = (&mut self.stage, self.network.server());
        self.next_tick = self.next_tick.max(stage.now.saturating_sub(CATCH_UP)) + stage.tick();
        self.ticks += 1;
        server.receive();
        self.connections.tick(stage, server, &mut self.layers);
        for act in self.server_acts.drain(..) {
            self.layers.iter_mut().for_each(|layer| layer.act(stage, act, server));
        }
        self.layers.iter_mut().for_each(|layer| layer.tick(stage, server));
    }

    fn frame(&mut self, player: usize) {
        let (stage, client) = (&mut self.stage, &mut self.clients[player]);
        let machine = stage.players[player].machine;
        let length = (1.0 + machine.unevenness * (2.0 * stage.random.f64() - 1.0)) / machine.frame_hz;
        stage.players[player].frame = stage.now - self.frames[player][0];
        self.frames[player] = [stage.now, stage.now + Duration::from_secs_f64(length)];
        self.connections.dial(stage, player, &mut self.network, client);
        client.receive();
        self.connections.frame(stage, player, client);
        self.layers.iter_mut().for_each(|layer| layer.frame(stage, player, client));
        client.flush();
    }

    fn missing(&mut self) -> Option<String> {
        let (stage, server) = (&self.stage, &*self.network.server());
        self.clients.iter().enumerate().find_map(|(player, client)| {
            let in_layers = || self.layers.iter().find_map(|layer| layer.missing(stage, player, server, client));
            let missing = if stage.is_calm(player, Duration::ZERO) { in_layers()? } else { "it is not back".into() };
            Some(format!("player {player}: {missing}"))
        })
    }

    /// Waits for the server and every player to agree. Returns whether they came to.
    fn settle(&mut self) -> bool {
        let end = self.stage.now + PATIENCE;
        loop {
            self.run_for(ms(300));
            let Some(missing) = self.missing() else { break };
            if self.stage.now > end {
                self.stage.fail(Check::Convergence, missing);
                return false;
            }
        }
        if let Err(broken) = self.network.server().check_invariants() {
            self.stage.fail(Check::Invariant, broken);
        }
        true
    }

    /// With nothing changing, the game must come to cost next to nothing, whatever it holds and has held. What is still
    /// being repeated or acknowledged gets a few seconds to end.
    fn rest(&mut self) {
        let mut excess = None;
        for _ in 0..8 {
            let before = cost::Meter::read(self.network.server(), &self.clients, self.ticks);
            self.run_for(ms(500));
            excess = cost::Meter::read(self.network.server(), &self.clients, self.ticks)
                .excess_since(&before, &self.clients);
            if excess.is_none() {
                break;
            }
        }
        expect!(self.stage, excess.is_none(), Cost, "at rest, {}", excess.unwrap_or_default());
    }

    fn shut_down(&mut self) {
        self.stage.turn = None;
        self.game_tick();
        // A client that is held, or is not in yet, is promised no state.
        let is_owed: Vec<bool> =
            self.stage.players.iter().map(|player| player.client.is_some() && !player.is_held).collect();
        if self.stage.has(Plant::AbruptShutdown) {
            let server = self.network.server();
            server.clients().collect::<Vec<_>>().into_iter().for_each(|id| server.disconnect(id, Reason::ShutDown));
        }
        self.network.server().shut_down();
        self.connections.shut_down();
        (self.stage.is_playing, self.stage.is_shut_down) = (false, true);
        self.stage.players.iter_mut().for_each(|player| player.interruption.extend(self.stage.now, Duration::ZERO));
        let end = self.stage.now + PATIENCE;
        while self.stage.now < end && self.clients.iter().any(|client| client.is_connected() || client.is_connecting())
        {
            self.run_for(ms(100));
        }
        self.run_for(ms(150));
        for (player, client) in self.clients.iter().enumerate() {
            let (stage, server) = (&mut self.stage, &*self.network.server());
            stage.turn = Some(player);
            let Some(visit) = self.connections.latest(player) else { continue };
            expect!(stage, visit.disconnected.is_some(), Ending, "it never learnt of the shutdown");
            if is_owed[player] && visit.disconnected == Some(Reason::ShutDown) {
                let missing = self.layers.iter().find_map(|layer| layer.missing_at_end(stage, player, server, client));
                expect!(stage, missing.is_none(), Shutdown, "after the shutdown, {}", missing.unwrap_or_default());
            }
        }
    }
}
