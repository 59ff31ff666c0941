//! Peers that break the rules, or send nonsense.

use crate::game::{Net, NetClient, RUDE, Tally};
use crate::table::*;
use lync::codec::Describer;
use lync::lockstep::{Ending, Lockstep, OnDrop, Setup, Status};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{ClientPipe, Entry, Pipe, ServerPipe, Way};

/// Passes the handshake as the game does, and then sends whatever a test likes.
pub enum Impostor {}

impl Entry for Impostor {
    type Server = ServerPipe;
    type Client = ClientPipe;

    fn describe(describer: &mut Describer) {
        Lockstep::<Tally>::describe(describer);
    }

    fn server(config: &Config) -> ServerPipe {
        Pipe::server(config)
    }

    fn client() -> ClientPipe {
        Pipe::client()
    }
}

#[schema]
pub struct Raw {
    pub game: Impostor,
}

/// A real host and guest in seat 1, and in seat 2 a real guest whose messages pass through `tamper`, both ways.
struct Tapped {
    table: Table,
    upper: RawClient,
    lower: Sim<Raw>,
    guest: NetClient,
    machine: Machine,
}

#[derive(PartialEq)]
enum Bound {
    Host,
    Guest,
}

impl Tapped {
    fn begun(seed: u64, length: u32) -> Self {
        let (mut table, mut lower) = (Table::new(seed), Sim::<Raw>::new(seed, Config::default()));
        let (mut upper, mut guest) = (RawClient::new(), NetClient::new());
        let honest = table.connect(Link::default());
        table.guest(honest).confirm();
        upper.attach(table.sim.transport(Link::default()));
        guest.attach(lower.transport(Link::default()));
        guest.game.confirm();
        let mut tapped = Self { table, upper, lower, guest, machine: Machine::new(seed) };
        tapped.run(10, |_, _, _| true);
        let setup = Setup { on_drop: OnDrop::Bot, timeout: 60 * FRAME, ..setup(Some(length)) };
        tapped.table.host().begin(setup).unwrap();
        tapped
    }

    /// A match with rollback that is long enough for a snapshot, which the tapped guest is about to join or watch.
    fn late(seed: u64, watches: bool) -> Self {
        let setup = Setup { bots: 1, late_players: true, spectators: 1, ..guessing(1, 8, Some(330)) };
        let setup = Setup { on_drop: OnDrop::Bot, timeout: 60 * FRAME, ..setup };
        let mut table = Table::begun(seed, 1, Link::default(), setup);
        table.until(5 * SECOND, |table| table.host().confirmed_tick() > Tick(245));
        let mut lower = Sim::<Raw>::new(seed, Config::default());
        let (mut upper, mut guest) = (RawClient::new(), NetClient::new());
        upper.attach(table.sim.transport(Link::default()));
        guest.attach(lower.transport(Link::default()));
        if watches {
            guest.game.spectate()
        } else {
            guest.game.confirm()
        }
        Self { table, upper, lower, guest, machine: Machine::new(seed) }
    }

    /// `tamper` may change a message, and says whether it goes on.
    fn run(&mut self, frames: usize, mut tamper: impl FnMut(Bound, Way, &mut Vec<u8>) -> bool) {
        let copy =
            |message: lync::Received| (if message.reliable { Way::Urgent } else { Way::Lossy }, message.bytes.to_vec());
        for _ in 0..frames {
            self.table.step();
            self.upper.receive();
            self.lower.step_server_with(|server| {
                for (way, mut bytes) in server.game.messages().map(|(_, message)| copy(message)) {
                    if tamper(Bound::Host, way, &mut bytes) {
                        self.upper.game.send(way, &bytes).unwrap();
                    }
                }
                for (way, mut bytes) in self.upper.game.messages().map(copy) {
                    if tamper(Bound::Guest, way, &mut bytes) {
                        server.game.send(To::All, way, &bytes).unwrap();
                    }
                }
            });
            self.upper.flush();
            self.guest.receive();
            self.machine.frame(&mut self.guest.game);
            self.guest.flush();
        }
    }
}

fn complaints(sim: &mut Sim<Net>) -> Vec<String> {
    let complaint = |event| match event {
        ServerEvent::Left { reason: Reason::Protocol(text), .. } => Some(text),
        _ => None,
    };
    sim.server().events().filter_map(complaint).collect()
}

fn garble(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let at = random.usize(..bytes.len());
    match random.u8(..5) {
        0 => bytes.truncate(at),
        1 => bytes[at..].fill_with(|| random.u8(..)),
        2 => drop(bytes.splice(at..at, [random.u8(..2) * 255; 4])),
        _ => bytes[at] ^= 1 << random.u8(..8),
    }
}

#[test]
fn the_tap_alone_does_no_harm() {
    let mut tapped = Tapped::begun(1, 100);
    tapped.run(150, |_, _, _| true);
    assert_eq!(tapped.guest.game.ending(), Some(&Ending::Finished));
}

#[test]
fn no_garbled_message_panics_either_side_or_parts_the_honest_players() {
    let mut put_out = 0;
    for seed in 0..600 {
        let (mut tapped, mut random) = (Tapped::begun(seed, 70), fastrand::Rng::with_seed(seed));
        let victim = if seed % 2 == 0 { Bound::Host } else { Bound::Guest };
        tapped.run(90, |bound, way, bytes| {
            if bound == victim && random.u8(..if way == Way::Lossy { 60 } else { 3 }) == 0 {
                garble(bytes, &mut random);
            }
            true
        });
        tapped.table.until_ended(5 * SECOND, &[0, 1]);
        let [host, honest] = [0, 1].map(|machine| &tapped.table.machines[machine].turns);
        assert!(host.iter().zip(honest).all(|(ours, theirs)| ours == theirs), "seed {seed}");
        assert!(tapped.table.sim.client(tapped.table.id(1)).is_connected(), "seed {seed}");
        put_out += complaints(&mut tapped.table.sim).len();
    }
    assert!(put_out > 50, "{put_out}");
}

#[test]
fn nor_does_one_to_or_from_a_guest_that_comes_late_to_a_match_with_rollback() {
    let mut unharmed = 0;
    for seed in 0..120 {
        let (mut tapped, mut random) = (Tapped::late(seed, seed % 2 == 0), fastrand::Rng::with_seed(seed));
        let victim = if seed % 3 == 0 { Bound::Host } else { Bound::Guest };
        tapped.run(120, |bound, way, bytes| {
            if bound == victim && random.u8(..if way == Way::Lossy { 60 } else { 6 }) == 0 {
                garble(bytes, &mut random);
            }
            true
        });
        tapped.table.until_ended(5 * SECOND, &[0, 1]);
        let [host, honest] = [0, 1].map(|machine| &tapped.table.machines[machine].turns);
        assert!(host.iter().zip(honest).all(|(ours, theirs)| ours == theirs), "seed {seed}");
        unharmed += usize::from(tapped.guest.game.ending() == Some(&Ending::Finished));
    }
    assert!((1..100).contains(&unharmed), "{unharmed}");
}

#[test]
fn a_snapshot_whose_state_lacks_its_hash_is_refused() {
    let (mut tapped, mut messages) = (Tapped::late(1, true), 0);
    tapped.run(20, |bound, _, bytes| {
        messages += usize::from(bound == Bound::Guest);
        if bound == Bound::Guest && messages == 2 {
            // This is in the game's sum, after the snapshot's tick and hash.
            bytes[21] ^= 1;
        }
        true
    });
    let reason = Reason::Protocol("lockstep: the state in a snapshot does not have its hash".into());
    assert_eq!(tapped.guest.events().last(), Some(ClientEvent::Disconnected { reason }));
    assert_eq!(tapped.guest.game.tick(), Tick::ZERO);
}

#[test]
fn a_guest_cannot_give_another_seats_inputs() {
    let (mut tapped, mut from_the_host) = (Tapped::begun(1, 100), Vec::new());
    tapped.run(10, |_, _, _| true);
    tapped.run(5, |bound, way, bytes| {
        match (bound, way) {
            (Bound::Guest, Way::Lossy) => from_the_host.clone_from(bytes),
            (Bound::Host, Way::Lossy) if !from_the_host.is_empty() => bytes.clone_from(&from_the_host),
            _ => {}
        }
        true
    });
    assert_eq!(complaints(&mut tapped.table.sim), ["lockstep: a guest can give only its own inputs"]);
    assert_eq!(tapped.table.finish(5 * SECOND, &[0, 1]), Ending::Finished);
}

#[test]
fn a_host_cannot_name_a_seat_that_the_match_lacks() {
    let mut tapped = Tapped::begun(1, 100);
    tapped.run(10, |_, _, _| true);
    tapped.table.host().unseat(seat(2));
    tapped.run(5, |bound, way, bytes| {
        if bound == Bound::Guest && way == Way::Urgent {
            assert_eq!(bytes.pop(), Some(2));
            bytes.push(3);
        }
        true
    });
    let reason = Reason::Protocol("lockstep: the match has no such seat".into());
    assert_eq!(tapped.guest.events().last(), Some(ClientEvent::Disconnected { reason }));
}

#[test]
fn a_guest_that_keeps_its_hashes_to_itself_loses_its_seat() {
    let mut tapped = Tapped::begun(1, 10_000);
    tapped.run(25 * SECOND, |bound, way, _| bound == Bound::Guest || way == Way::Lossy);
    assert_eq!(tapped.guest.game.ending(), Some(&Ending::Dropped(seat(2))));
    assert_eq!(tapped.table.host().status(), Status::Playing);
}

#[test]
fn an_input_that_its_validator_refuses_puts_the_guest_out_and_is_never_played() {
    let mut table = Table::begun(1, 1, Link::default(), setup(None));
    table.run(20);
    table.machines[1].held.orders = RUDE.into();
    table.run(20);
    assert_eq!(complaints(&mut table.sim), ["lockstep: `orders`: that is rude"]);
    assert!(table.machines[0].turns.iter().all(|inputs| inputs[1].orders.is_empty()));
}
