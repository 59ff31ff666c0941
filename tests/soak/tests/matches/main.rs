//! Plays lockstep matches against a model, with and without rollback, on bad links. Guests freeze, connect again,
//! restart, join late and leave, and spectators come and go.
//!
//! ```text
//! SOAK_TICKS=1000000 cargo test -p lync-soak --profile soak --test matches every_machine -- --nocapture
//! ```

#[macro_use]
mod model;
mod game;
mod machine;

use fastrand::Rng;
use game::{Drift, Net, NetClient, PLANT, Plant, Settings};
use lync::lockstep::{Delay, Ending, OnDrop, Replay, Rollback, Seat, Setup};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync_soak::failure::Outcome;
use machine::Machine;
use model::Model;
use std::cell::Cell;
use std::time::Duration;

/// The simulator's ticks of mishaps, after which the links heal, and those within which all must then have ended.
const STORM: u32 = 1100;
const CALM: u32 = 6000;

struct Guest {
    id: ClientId,
    /// A spectator has none, nor has a late player until it hears of it.
    seat: Option<usize>,
    machine: Machine,
    /// When its link comes back from an outage.
    heals_at: Option<u32>,
}

/// What a run has been through, to show that the soak reaches it.
#[derive(Clone, Copy, Debug, Default)]
struct Coverage {
    ticks: u64,
    rollbacks: u64,
    players_from_snapshots: u64,
    spectators_from_snapshots: u64,
}

struct Run {
    random: Rng,
    sim: Sim<Net>,
    now: u32,
    host: Machine,
    guests: Vec<Guest>,
    model: Model,
    /// The endings that the match can come to.
    endings: Vec<Ending>,
}

fn bad_link(random: &mut Rng) -> Link {
    Link {
        latency: Duration::from_millis(random.u64(..120)),
        jitter: Duration::from_millis([0, 10, 60][random.usize(..3)]),
        loss: [0.0, 0.02, 0.1, 0.25][random.usize(..4)],
        duplicate: [0.0, 0.1][random.usize(..2)],
        ..Link::default()
    }
}

impl Run {
    fn begin(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut sim = Sim::<Net>::new(seed, Config { tick_hz: 60, ..Config::default() });
        let people = [2, 2, 3, 4, 8][random.usize(..5)];
        let mut guests = Vec::new();
        for seat in 1..people {
            let id = sim.connect(bad_link(&mut random));
            sim.client(id).game.confirm();
            while sim.server().game.confirmed().len() < seat {
                sim.run(1);
            }
            guests.push(Guest { id, seat: Some(seat), machine: Machine::new(0, &mut random), heals_at: None });
        }
        let rollback =
            Some(Rollback { delay: random.u32(0..=2), window: random.u32(2..=24) }).filter(|_| seed % 4 != 3);
        let settings = Settings { length: random.u32(400..900), restores: random.u8(..5) > 0 };
        let setup = Setup {
            seed: Some(seed),
            bots: random.usize(..=(8 - people).min(2)),
            delay: Delay::Ticks(8),
            rollback,
            spectators: 64,
            late_players: true,
            countdown: Duration::from_millis([0, 700][random.usize(..2)]),
            check_every: Duration::from_millis([0, 300, 1000][random.usize(..3)]),
            on_drop: [OnDrop::End, OnDrop::Bot, OnDrop::Bot][random.usize(..3)],
            ..Setup::new(settings)
        };
        let (delay, window) = rollback.map_or((8, 0), |rollback| (rollback.delay, rollback.window));
        let model = Model::new((people, setup.bots), delay, window, settings.length);
        sim.server().game.begin(setup).unwrap();
        let host = Machine::new(0, &mut random);
        Self { random, sim, now: 0, host, guests, model, endings: vec![Ending::Finished] }
    }

    fn join(&mut self, client: NetClient, seat: Option<usize>) -> &mut Machine {
        let id = self.sim.try_connect(client, bad_link(&mut self.random)).unwrap();
        self.guests.push(Guest { id, seat, machine: Machine::new(self.now, &mut self.random), heals_at: None });
        &mut self.guests.last_mut().expect("one has just joined").machine
    }

    fn mishap(&mut self) {
        let (index, link) = (self.random.usize(..self.guests.len()), bad_link(&mut self.random));
        let (guest, until) = (&mut self.guests[index], self.now + self.random.u32(1..120));
        let is_playing = self.sim.client(guest.id).game.ending().is_none();
        match self.random.u8(..40) {
            0..8 => self.sim.set_link(guest.id, link),
            8..12 => {
                self.sim.set_link(guest.id, Link { loss: 1.0, ..link });
                guest.heals_at = Some(until);
            }
            12..15 => guest.machine.frozen_until = until,
            15..17 => self.host.frozen_until = until,
            17..23 => {
                let client = self.sim.remove(guest.id);
                guest.id = self.sim.try_connect(client, link).unwrap();
            }
            23..30 => {
                let Some(key) = self.sim.client(guest.id).game.key() else { return };
                self.sim.remove(guest.id);
                let (seat, mut restarted) = (self.guests.remove(index).seat, NetClient::new());
                restarted.game.reclaim(key);
                self.join(restarted, seat);
                self.retract();
            }
            30..32 => {
                let mut late = NetClient::new();
                late.game.confirm();
                self.join(late, None).is_late = true;
            }
            32..37 => {
                let mut spectator = NetClient::new();
                spectator.game.spectate();
                self.join(spectator, None);
            }
            37 | 38 if index > 0 && is_playing && self.sim.client(guest.id).game.game().is_some() => {
                self.sim.client(guest.id).game.leave();
                if let Some(seat) = guest.seat {
                    self.model.left.push(seat);
                    self.endings.push(Ending::Dropped(Seat::try_from(seat as u8).unwrap()));
                }
                // It stays connected, so that the host hears.
                guest.machine.has_left = true;
                self.retract();
            }
            39 if self.now > STORM / 2 => {
                self.sim.server().game.end();
                self.endings.push(Ending::Stopped);
            }
            _ => {}
        }
    }

    /// Keeps of the model's ticks those that the machines which are still in the match have confirmed.
    fn retract(&mut self) {
        let mut kept = self.sim.server().game.confirmed_tick();
        for guest in self.guests.iter().filter(|guest| !guest.machine.has_left) {
            kept = kept.max(self.sim.client(guest.id).game.confirmed_tick());
        }
        self.model.retract(kept.0 as usize);
    }

    fn step(&mut self) -> Outcome {
        let Self { random, sim, now, host, guests, model, .. } = self;
        *now += 1;
        let mut outcome = Ok(());
        if host.is_due(*now) {
            sim.step_server_with(|server| outcome = host.frame(*now, &mut server.game, model, random));
        } else {
            sim.wait(1);
        }
        outcome.map_err(|failure| failure.within("the host"))?;
        for Guest { id, seat, machine, heals_at } in guests.iter_mut() {
            if heals_at.take_if(|at| *at <= *now).is_some() || *now == STORM {
                sim.set_link(*id, Link { loss: 0.02, ..bad_link(random) });
            }
            if machine.is_due(*now) {
                let client = sim.client(*id);
                client.receive();
                *seat = seat.or(client.game.seat().map(Seat::index));
                let outcome = machine.frame(*now, &mut client.game, model, random);
                outcome.map_err(|failure| failure.within(format_args!("client {id} in seat {seat:?}")))?;
                client.flush();
            }
        }
        // A confirmation can still arrive on a connection that its guest has given up. Nobody comes for that seat.
        let lapsing: Vec<_> = sim.server().game.missing().filter(|(_, left)| left.as_secs() == 0).collect();
        for (seat, _) in lapsing {
            for Guest { id, seat: held, machine, .. } in guests.iter() {
                let is_waiting = machine.is_late && held.is_none() && !machine.is_refused;
                expect!(*held != Some(seat.index()) && !is_waiting, "seat: client {id} cannot get to {seat}");
            }
            model.left.push(seat.index());
        }
        for event in sim.server().events() {
            let is_a_fault = matches!(event, ServerEvent::Left { reason: Reason::Protocol(_) | Reason::Limit(_), .. });
            expect!(!is_a_fault, "connection: {event:?}");
        }
        Ok(())
    }

    /// Whether the match has ended for the host and all who are in it. One that asked too late never was.
    fn is_over(&mut self) -> bool {
        let is_out = |guest: &Guest, sim: &mut Sim<Net>| {
            let session = &sim.client(guest.id).game;
            session.ending().is_some()
                || (session.game().is_none() && (guest.seat.is_none() || guest.machine.is_refused))
        };
        self.sim.server().game.ending().is_some() && self.guests.iter().all(|guest| is_out(guest, &mut self.sim))
    }

    /// All who saw the match out must have the host's ending and its very replay, which must play as the model did.
    fn judge(&mut self) -> Outcome<Coverage> {
        let host = &self.sim.server().game;
        let (ending, tick, replay) = (host.ending().cloned(), host.tick(), host.replay().unwrap());
        expect!(ending.as_ref().is_some_and(|ending| self.endings.contains(ending)), "ending: it is {ending:?}");
        let replayed = Replay::<Drift>::open(&replay).and_then(|replay| replay.verify());
        let is_true = replayed.is_ok_and(|session| session.game() == self.model.states.get(tick.0 as usize));
        expect!(is_true, "replay: it does not lead to the model's state");

        let mut coverage = Coverage { ticks: tick.0, rollbacks: host.rollbacks().count, ..Coverage::default() };
        for Guest { id, seat, machine, .. } in self.guests.iter().filter(|guest| !guest.machine.has_left) {
            let session = &self.sim.client(*id).game;
            if session.game().is_none() {
                continue;
            }
            expect!(session.ending() == ending.as_ref(), "ending: client {id} has {:?}", session.ending());
            expect!(
                session.tick() == tick,
                "ending: client {id} is at tick {}, and the host at {tick}",
                session.tick()
            );
            expect!(session.replay().as_ref() == Some(&replay), "replay: client {id} has another");
            let count = if seat.is_some() {
                &mut coverage.players_from_snapshots
            } else {
                &mut coverage.spectators_from_snapshots
            };
            *count += u64::from(machine.has_skipped);
        }
        Ok(coverage)
    }
}

fn play(seed: u64) -> Outcome<Coverage> {
    let mut run = Run::begin(seed);
    let mut play = || {
        while !run.is_over() {
            expect!(run.now < STORM + CALM, "ending: the match does not come to one");
            if run.now < STORM && run.random.u8(..50) == 0 {
                run.mishap();
            }
            run.step()?;
        }
        run.judge()
    };
    play().map_err(|failure| failure.within(format_args!("seed {seed}, frame {}", run.now)))
}

#[test]
fn every_machine_confirms_the_models_match_and_shows_what_follows_from_it() {
    let total = Cell::new(Coverage::default());
    lync_soak::repeat::soak(8000, |seed| {
        let (run, mut sum) = (play(seed)?, total.get());
        sum.ticks += run.ticks;
        sum.rollbacks += run.rollbacks;
        sum.players_from_snapshots += run.players_from_snapshots;
        sum.spectators_from_snapshots += run.spectators_from_snapshots;
        total.set(sum);
        Ok(run.ticks.max(1))
    });
    let total = total.get();
    eprintln!("{total:?}");
    let is_varied = total.rollbacks > 0 && total.players_from_snapshots > 0 && total.spectators_from_snapshots > 0;
    assert!(is_varied || total.ticks < 5000, "{total:?}");
}

#[test]
fn each_planted_fault_is_found_by_its_check() {
    let plants = [
        (Plant::LossyCopy, "shown:"),
        (Plant::LostCache, "confirmed:"),
        (Plant::OtherInput, "guess:"),
        (Plant::OtherGuess, "guess:"),
        (Plant::DoubledEffect, "effect:"),
    ];
    for (plant, check) in plants {
        PLANT.set(Some(plant));
        let failure = (0..10).find_map(|seed| play(seed).err()).unwrap_or_else(|| panic!("{plant:?} went unseen"));
        assert!(failure.text.contains(check), "{plant:?}: {}", failure.text);
    }
}
