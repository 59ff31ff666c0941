//! A host and its guests on the simulator, each with a person at it and a record of what it saw.

use crate::game::{Beat, FAULT, Fault, Move, Net, STEPS, Settings, Tally};
use lync::lockstep::{Delay, EffectEvent, Ending, Event, Guest, Host, Rollback, Seat, Session, Setup};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::time::Duration;

pub const FRAME: Duration = Duration::from_nanos(1_000_000_000 / 60);
pub const SECOND: usize = 60;

pub fn link(round_trip_ms: u64, loss: f64) -> Link {
    Link { latency: Duration::from_micros(round_trip_ms * 500), loss, ..Link::default() }
}

pub fn down() -> Link {
    link(0, 1.0)
}

pub fn seat(index: u8) -> Seat {
    index.try_into().unwrap()
}

pub fn setup(length: Option<u32>) -> Setup<Settings> {
    Setup { seed: Some(7), ..Setup::new(Settings { length }) }
}

pub fn delayed(ticks: u32, length: Option<u32>) -> Setup<Settings> {
    Setup { delay: Delay::Ticks(ticks), ..setup(length) }
}

pub fn guessing(delay: u32, window: u32, length: Option<u32>) -> Setup<Settings> {
    Setup { rollback: Some(Rollback { delay, window }), ..setup(length) }
}

pub struct Machine {
    /// How fast its clock runs.
    pub speed: f64,
    pub frozen: bool,
    pub fault: Option<(u32, Fault)>,
    /// How many bytes of orders come with each new input.
    pub orders: usize,
    random: fastrand::Rng,
    pub held: Move,
    pub given: Vec<Move>,
    pub turns: Vec<Vec<Move>>,
    /// The tick of the first of those, which after a snapshot is not zero.
    pub first_turn: usize,
    pub effects: Vec<EffectEvent<Beat>>,
    /// The most steps that one frame has taken.
    pub most_steps: usize,
    pub events: Vec<Event>,
    /// How many frames of a running match played no tick.
    pub idle_frames: usize,
}

impl Machine {
    pub fn new(seed: u64) -> Self {
        let (random, held) = (fastrand::Rng::with_seed(seed), Move::default());
        Self {
            speed: 1.0,
            frozen: false,
            fault: None,
            orders: 0,
            random,
            held,
            given: Vec::new(),
            turns: Vec::new(),
            first_turn: 0,
            effects: Vec::new(),
            most_steps: 0,
            events: Vec::new(),
            idle_frames: 0,
        }
    }

    pub fn frame(&mut self, session: &mut Session<Tally>) {
        FAULT.set(self.fault);
        let was_running = session.game().is_some_and(|game| !lync::lockstep::Rules::is_over(game));
        let read = self.events.len();
        self.events.extend(session.events());
        let confirmed = session.confirmed_tick().0 as usize;
        let has_started = self.events[read..].iter().any(|event| matches!(event, Event::Started { .. }));
        if has_started || self.turns.is_empty() {
            (self.first_turn, self.turns) = (confirmed, Vec::new());
        }
        STEPS.set(0);
        let turns = session.advance(FRAME.mul_f64(self.speed), |_, _| {
            if self.random.u8(..6) == 0 {
                let orders = std::iter::repeat_with(|| self.random.u8(..)).take(self.orders).collect();
                self.held = Move { keys: self.random.u8(..15), tilt: 0.0, orders };
            }
            self.given.push(self.held.clone());
            self.held.clone()
        });
        let turns = turns.unwrap();
        self.idle_frames += usize::from(was_running && turns.len() == 0);
        for turn in turns {
            assert_eq!(turn.tick, Tick((self.first_turn + self.turns.len()) as u64), "ticks come in order, each once");
            self.turns.push(turn.inputs.to_vec());
        }
        self.most_steps = self.most_steps.max(STEPS.get());
        self.events.extend(session.events());
        self.effects.extend(session.effects());
        FAULT.set(None);
    }

    /// The events of a match, after its start.
    pub fn news(&self) -> &[Event] {
        let started = self.events.iter().rposition(|event| matches!(event, Event::Started { .. }));
        &self.events[started.map_or(0, |at| at + 1)..]
    }
}

/// Machine 0 is the host, and the others are its guests.
pub struct Table {
    pub sim: Sim<Net>,
    clients: Vec<ClientId>,
    pub machines: Vec<Machine>,
}

impl Table {
    pub fn new(seed: u64) -> Self {
        let sim = Sim::new(seed, Config { tick_hz: 60, ..Config::default() });
        Self { sim, clients: Vec::new(), machines: vec![Machine::new(seed)] }
    }

    /// A match that has just begun, in which each machine's number is its seat.
    pub fn begun(seed: u64, guests: usize, link: Link, setup: Setup<Settings>) -> Self {
        let mut table = Self::new(seed);
        for count in 1..=guests {
            let guest = table.connect(link);
            table.guest(guest).confirm();
            table.until(10 * SECOND, |table| table.host().confirmed().len() == count);
        }
        table.host().begin(setup).unwrap();
        table
    }

    pub fn connect(&mut self, link: Link) -> usize {
        let client = self.sim.connect(link);
        self.clients.push(client);
        self.machines.push(Machine::new(1000 + client.raw()));
        self.clients.len()
    }

    /// Connects the same client again.
    pub fn reconnect(&mut self, machine: usize, link: Link) {
        let client = self.sim.remove(self.id(machine));
        self.clients[machine - 1] = self.sim.try_connect(client, link).unwrap();
    }

    /// The machine stops, and says nothing.
    pub fn crash(&mut self, machine: usize) {
        self.set_link(machine, down());
        self.machines[machine].frozen = true;
    }

    pub fn id(&self, machine: usize) -> ClientId {
        self.clients[machine - 1]
    }

    pub fn set_link(&mut self, machine: usize, link: Link) {
        self.sim.set_link(self.id(machine), link);
    }

    pub fn host(&mut self) -> &mut Host<Tally> {
        &mut self.sim.server().game
    }

    pub fn guest(&mut self, machine: usize) -> &mut Guest<Tally> {
        &mut self.sim.client(self.id(machine)).game
    }

    pub fn session(&mut self, machine: usize) -> &mut Session<Tally> {
        if machine == 0 { self.host() } else { self.guest(machine) }
    }

    pub fn step(&mut self) {
        let (host, guests) = self.machines.split_first_mut().unwrap();
        if host.frozen {
            self.sim.wait(1);
        } else {
            self.sim.step_server_with(|server| host.frame(&mut server.game));
        }
        for (machine, &id) in guests.iter_mut().zip(&self.clients).filter(|(machine, _)| !machine.frozen) {
            let client = self.sim.client(id);
            client.receive();
            machine.frame(&mut client.game);
            client.flush();
        }
    }

    pub fn run(&mut self, frames: usize) {
        (0..frames).for_each(|_| self.step());
    }

    /// Runs until `done`, and returns how many frames that took.
    #[track_caller]
    pub fn until(&mut self, most: usize, mut done: impl FnMut(&mut Self) -> bool) -> usize {
        for frames in 0..=most {
            if done(self) {
                return frames;
            }
            self.step();
        }
        panic!("it did not happen in {most} frames");
    }

    /// Runs until these machines have ended, and their events are read.
    #[track_caller]
    pub fn until_ended(&mut self, most: usize, machines: &[usize]) -> usize {
        let frames =
            self.until(most, |table| machines.iter().all(|&machine| table.session(machine).ending().is_some()));
        self.step();
        frames
    }

    /// Runs until these machines have ended, which they must do alike: in reason, inputs and every hash.
    #[track_caller]
    pub fn finish(&mut self, most: usize, machines: &[usize]) -> Ending {
        self.until_ended(most, machines);
        let mut outcome = |machine: usize| {
            let session = self.session(machine);
            (session.ending().cloned(), session.tick(), session.hashes().collect::<Vec<_>>())
        };
        let outcomes: Vec<_> = machines.iter().map(|&machine| outcome(machine)).collect();
        for (outcome, &machine) in outcomes.iter().zip(machines) {
            assert_eq!((&outcome.0, outcome.1), (&outcomes[0].0, outcomes[0].1), "machine {machine}");
            assert_eq!(outcome.2.last().unwrap().0, outcome.1, "the last state is hashed");
            assert!(outcome.2 == outcomes[0].2, "machine {machine} has other hashes");
            let [ours, theirs] = [machine, machines[0]].map(|machine| &self.machines[machine]);
            assert_eq!(Tick((ours.first_turn + ours.turns.len()) as u64), outcome.1, "machine {machine} lacks turns");
            let is_alike = ours.turns.iter().rev().zip(theirs.turns.iter().rev()).all(|(ours, theirs)| ours == theirs);
            assert!(is_alike, "machine {machine} had other inputs");
            let [ours, theirs] = [machine, machines[0]].map(|machine| self.session(machine).replay());
            assert!(ours == theirs, "machine {machine} has another replay");
        }
        outcomes[0].0.clone().unwrap()
    }
}
