//! A predicted world with several sets and players, on links, clocks and frame rates like real players'.
//!
//! A [`Plan`] says what happens when. The [`Stage`] keeps all that the server ever held and did, and each player has
//! [`Oracle`]s that hold every one of its frames against that. Where a promise cannot hold, the oracle states the exception.

#[macro_use]
extern crate lync_soak;

mod drawing;
mod effects;
mod game;
mod guest;
mod host;
mod plan;
mod planted;
mod rows;
mod seeds;
mod spawns;
mod stage;
mod state;
mod steps;
mod tap;
mod witness;

use effects::Heard;
use guest::Guest;
use host::Host;
use lync::prelude::*;
use lync_soak::failure::{Check, Failure};
use lync_soak::machine::ms;
use plan::{Act, Plan, Round};
use planted::Plant;
use rows::Shown;
use stage::Stage;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use witness::Witness;

type Network = lync_soak::network::Network<game::Game>;

/// How long all get to agree once play stops.
const PATIENCE: Duration = Duration::from_secs(20);
/// How long play rests in any case, so that the last dart has landed.
const REST: Duration = ms(2500);
/// How much of a stall the server makes up for, as a loop with `FixedStep` does.
const CATCH_UP: Duration = ms(250);

/// All that one frame of a client showed and did.
struct Frame {
    shown: Shown,
    heard: Vec<Heard>,
    witness: Witness,
    /// What the test mode has found.
    divergence: Option<String>,
}

/// Judges one player's frames.
trait Oracle {
    fn frame(&mut self, stage: &mut Stage, player: usize, frame: &Frame);

    /// What is not settled yet, and the check that fails if it never is.
    fn unsettled(&self, _stage: &Stage, _player: usize) -> Option<(Check, String)> {
        None
    }
}

struct Report {
    ticks: u64,
    /// The first failure of each check.
    failures: Vec<Failure>,
    /// A digest of what the first player had been sent, at each tick of the first round.
    digests: Vec<u64>,
}

struct Run {
    network: Network,
    stage: Stage,
    host: Host,
    guests: Vec<Guest>,
    oracles: Vec<Vec<Box<dyn Oracle>>>,
    /// The acts to come, the earliest first, and those that wait for the server's next tick.
    acts: VecDeque<(Duration, usize, Act)>,
    server_acts: Vec<(usize, Act)>,
    next_tick: Duration,
    hitched_until: Duration,
    /// Each connection that has asked to join, with its player and visit.
    visits: Vec<(ClientId, usize, u32)>,
    digests: Vec<u64>,
}

fn play(plan: Plan) -> Report {
    trace!("{} Hz, a budget of {}, {} balls, {:?}", plan.tick_hz, plan.budget, plan.balls, plan.grid);
    plan.seats.iter().for_each(|seat| trace!("{seat:?}"));
    let first_round = plan.rounds[0].length;
    let mut run = Run::new(plan);
    if catch_unwind(AssertUnwindSafe(|| run.play())).is_err() {
        run.stage.fail(Check::Panic, "the panic is printed above".into());
    }
    run.digests.truncate(run.stage.ticks(first_round + REST) as usize);
    Report { ticks: run.stage.tick().0, failures: run.stage.failures, digests: run.digests }
}

impl Run {
    fn new(plan: Plan) -> Self {
        let config = Config { tick_hz: plan.tick_hz, budget: plan.budget, approval: true, ..Config::default() };
        let (mut network, next_tick) =
            (Network::new(plan.seed, config.clone(), plan.is_over_quic), config.tick_period());
        let stage = Stage::new(plan);
        let oracles = |_| {
            let mut oracles: Vec<Box<dyn Oracle>> = vec![
                Box::<state::State>::default(),
                Box::<drawing::Drawing>::default(),
                Box::<steps::Steps>::default(),
            ];
            if stage.has_honest_inputs() {
                oracles.push(Box::<effects::Effects>::default());
                oracles.push(Box::<spawns::Spawns>::default());
            }
            oracles
        };
        Self {
            host: Host::new(&stage, network.server()),
            guests: (0..stage.players.len()).map(|player| Guest::new(&stage, player)).collect(),
            oracles: stage.players.iter().map(oracles).collect(),
            network,
            stage,
            acts: VecDeque::new(),
            server_acts: Vec::new(),
            next_tick,
            hitched_until: Duration::ZERO,
            visits: Vec::new(),
            digests: Vec::new(),
        }
    }

    fn play(&mut self) {
        for Round { length, mut acts } in self.stage.plan.rounds.clone() {
            acts.sort_by_key(|&(at, ..)| at);
            self.acts = acts.into_iter().map(|(at, player, act)| (self.stage.now + at, player, act)).collect();
            self.stage.is_playing = true;
            self.run_for(length);
            self.stage.is_playing = false;
            self.run_for(REST);
            let end = self.stage.now + PATIENCE;
            while let Some((player, (check, text))) = self.unsettled() {
                if self.stage.now > end {
                    self.stage.turn = Some(player);
                    return self.stage.fail(check, text);
                }
                self.run_for(ms(100));
            }
            if let Err(broken) = self.network.server().check_invariants() {
                self.stage.fail(Check::Invariant, broken);
            }
        }
    }

    fn unsettled(&self) -> Option<(usize, (Check, String))> {
        let mut judged = self.oracles.iter().enumerate().filter(|&(player, _)| !self.stage.is_garbled(player));
        judged.find_map(|(player, oracles)| {
            Some((player, oracles.iter().find_map(|oracle| oracle.unsettled(&self.stage, player))?))
        })
    }

    fn run_for(&mut self, time: Duration) {
        let end = self.stage.now + time;
        loop {
            let frames = self.guests.iter().enumerate().map(|(player, guest)| (guest.next_frame, Some(player)));
            let (due, turn) = frames.fold((self.next_tick.max(self.hitched_until), None), Ord::min);
            let act = self.acts.pop_front_if(|(at, ..)| *at <= due.min(end));
            let next = act.map_or(due.min(end), |(at, ..)| at);
            self.network.advance(next.saturating_sub(self.stage.now));
            (self.stage.now, self.stage.turn) = (self.stage.now.max(next), turn);
            match (act, turn) {
                (Some((_, player, act)), _) => self.act(player, act),
                _ if due > end => return,
                (None, None) => self.tick(),
                (None, Some(player)) => self.frame(player),
            }
            self.guests.iter_mut().for_each(|guest| guest.update_links(&self.stage, &mut self.network));
        }
    }

    fn act(&mut self, player: usize, act: Act) {
        let (stage, guest) = (&mut self.stage, &mut self.guests[player]);
        trace!("{:.3?} player {player}: {act:?}", stage.now);
        match act {
            Act::Outage(ways, time) => {
                guest.cut_off(ways, stage.now + time);
                stage.disturb(player, time);
            }
            Act::Hitch(time) => {
                guest.next_frame = guest.next_frame.max(stage.now + time);
                stage.disturb(player, time);
            }
            Act::ServerHitch(time) => {
                self.hitched_until = self.hitched_until.max(stage.now + time);
                (0..stage.players.len()).for_each(|player| stage.disturb(player, time));
            }
            Act::Reconnect => guest.client.disconnect(),
            _ => self.server_acts.push((player, act)),
        }
    }

    fn tick(&mut self) {
        let (stage, server) = (&mut self.stage, self.network.server());
        self.next_tick = self.next_tick.max(stage.now.saturating_sub(CATCH_UP)) + server.config().tick_period();
        let witness = Witness {
            jammed: self.host.jammed(stage),
            forwards_whispers: stage.has(Plant::ForwardedWhisper),
            ..Witness::default()
        };
        let mut witness = witness::during(witness, || {
            server.receive();
            admit(stage, server, &mut self.host, &mut self.visits);
            server.yards.step().for_each(drop);
            for (player, act) in self.server_acts.drain(..) {
                self.host.act(stage, player, act, server);
            }
            self.host.tick(stage, server);
            server.flush();
        });
        let &[(_, tick)] = &witness.steps[..] else { panic!("one tick made the steps {:?}", witness.steps) };
        let clients: Vec<_> = stage.players.iter().map(|player| player.client).collect();
        let mut held = rows::held(server, &clients);
        planted::misremember(stage, &mut held, &mut witness);
        stage.history.insert(tick, held);
        for made in witness.sounds {
            trace!("{:.3?} {tick:?}: the server made {made:?}", stage.now);
            let earlier = stage.sounds.insert(made, tick);
            expect!(
                stage,
                earlier.is_none() || !stage.has_honest_inputs(),
                Press,
                "it made {made:?} in {earlier:?}, and again in {tick:?}"
            );
        }
        stage.darts.extend(witness.spawns.into_iter().map(|(id, throw)| (throw, (tick, id))));
        for player in &mut stage.players {
            if player.is_held {
                player.held_in.insert(tick);
            }
            player.driven = player.client.and_then(|client| server.yards.runners.controlled_by(client));
        }
        self.digests.push(self.guests[0].digest.load(Relaxed));
    }

    fn frame(&mut self, player: usize) {
        let (stage, guest) = (&mut self.stage, &mut self.guests[player]);
        guest.begin_frame(stage, &mut self.network);
        let witness = Witness {
            pick_radius: stage.players[player].seat.pick_radius,
            forgets_to_load: stage.has(Plant::UnloadedEngine),
            ..Witness::default()
        };
        let mut shown = Shown::default();
        let witness = witness::during(witness, || {
            guest.client.receive();
            guest.give_input(stage);
            shown = Shown::read(&mut guest.client);
            guest.client.flush();
        });
        let client = &mut guest.client;
        for event in client.events() {
            trace!("{:.3?} player {player}: {event:?}", stage.now);
            if let ClientEvent::Disconnected { reason } = event {
                let is_explained = reason == Reason::Quit || stage.is_garbled(player);
                expect!(stage, is_explained, Dropped, "it was dropped: {reason:?}");
            }
        }
        if client.is_synced() {
            let tick = stage.tick();
            stage.players[player].synced_at.get_or_insert(tick);
        } else {
            stage.disturb(player, Duration::ZERO);
        }
        let mut frame = Frame {
            shown,
            heard: client.yards.effects().map(Heard::new).collect(),
            witness,
            divergence: client.yards.divergence().map(|divergence| format!("{divergence:?}")),
        };
        client.yards.corrections().for_each(|correction| trace!("{:.3?} player {player}: {correction:?}", stage.now));
        frame.shown.trace(stage.now, player);
        planted::misread(stage, &mut frame);
        if !stage.is_garbled(player) {
            self.oracles[player].iter_mut().for_each(|oracle| oracle.frame(stage, player, &frame));
        }
    }
}

/// Lets in each player's latest connection.
fn admit(stage: &mut Stage, server: &mut game::GameServer, host: &mut Host, visits: &mut Vec<(ClientId, usize, u32)>) {
    for event in server.events() {
        trace!("{:.3?} {event:?}", stage.now);
        match event {
            ServerEvent::Requested { client, token } => {
                let (player, visit) = lync::decode::<(u32, u32)>(&token).expect("it is the player's token");
                visits.push((client, player as usize, visit));
                if stage.players[player as usize].visit != visit
                    || server.approve(client, PlayerId(player.into())).is_err()
                {
                    server.refuse(client, "stale");
                }
            }
            ServerEvent::Joined { client, .. } => {
                let &(_, player, visit) = visits.iter().find(|visit| visit.0 == client).expect("it asked first");
                if stage.players[player].visit == visit && server.clients().any(|other| other == client) {
                    stage.players[player].client = Some(client);
                    host.joined(stage, player, client, server);
                }
            }
            ServerEvent::Left { client, .. } => {
                stage.players.iter_mut().for_each(|player| _ = player.client.take_if(|latest| *latest == client));
            }
            _ => {}
        }
    }
}
