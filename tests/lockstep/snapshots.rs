//! Joining late, from the host's state.

use crate::game::{Fault, Tally};
use crate::table::*;
use lync::codec::{Custom, DecodeError, Sink, Source, ValueError};
use lync::lockstep::{
    Ending, Event, Lockstep, MAX_SNAPSHOT_BYTES, Replay, Rules, Session, Setup, Start, Status, Unhashed,
};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::collections::BTreeMap;
use std::time::Duration;

/// Has the guest in seat 1 crash, and a new run of its program ask for the seat.
fn restart(table: &mut Table, link: Link) -> usize {
    let key = table.guest(1).key().unwrap();
    table.crash(1);
    table.run(SECOND);
    let restarted = table.connect(link);
    table.guest(restarted).reclaim(key);
    restarted
}

/// A match of which the history takes some seconds to send.
fn long_match(seed: u64) -> Table {
    let mut table = Table::begun(seed, 1, link(40, 0.0), setup(None));
    table.machines.iter_mut().for_each(|machine| machine.orders = 500);
    table.run(30 * SECOND);
    table.machines.iter_mut().for_each(|machine| machine.orders = 0);
    table
}

#[test]
fn after_an_hour_a_restarted_program_is_back_within_a_second_and_later_has_the_whole_replay() {
    const HOUR: usize = 3600 * SECOND;
    let mut table = Table::begun(1, 1, Link::default(), delayed(30, None));
    table.machines.iter_mut().for_each(|machine| machine.speed = 15.0);
    table.until(HOUR, |table| table.host().tick() >= Tick(HOUR as u64));
    table.machines[0].speed = 1.0;
    let restarted = restart(&mut table, link(150, 0.02));
    let back = table.until(20 * SECOND, |table| table.host().status() == Status::Playing);
    assert!(!table.guest(restarted).has_history() && table.machines[restarted].first_turn >= HOUR);
    let stalls = table.host().stalls();
    let whole = back + table.until(30 * SECOND, |table| table.guest(restarted).has_history());
    println!("back after {back} frames; {} bytes of history after {whole}", table.host().replay().unwrap().len());
    assert!(back < SECOND, "{back}");
    assert!(table.host().stalls() <= stalls + 1, "the history leaves room for inputs");
    table.host().end();
    assert_eq!(table.finish(5 * SECOND, &[0, restarted]), Ending::Stopped);
}

#[test]
fn with_rollback_too_a_restarted_program_hears_no_old_effect_and_loses_no_input_that_the_host_had() {
    let mut table = Table::begun(2, 2, link(100, 0.05), guessing(1, 16, Some(900)));
    table.run(500);
    let restarted = restart(&mut table, link(100, 0.05));
    assert_eq!(table.finish(15 * SECOND, &[0, 2, restarted]), Ending::Finished);
    let machine = &table.machines[restarted];
    assert!(machine.first_turn > 450 && machine.effects.iter().all(|event| event.tick > Tick(450)));
    let played: Vec<_> = table.machines[0].turns[1..].iter().map(|inputs| inputs[1].clone()).collect();
    let old = played.iter().zip(&table.machines[1].given).take_while(|(played, given)| played == given).count();
    assert!(old >= machine.first_turn - 1 && played.ends_with(&machine.given[..machine.given.len() - 1]));
    assert_eq!(table.machines[2].news()[..2], [Event::Reconnecting(seat(1)), Event::Returned(seat(1))]);
}

#[test]
fn a_program_that_plays_on_wrongly_from_a_snapshot_is_a_desync() {
    let mut table = Table::begun(3, 1, link(40, 0.0), setup(None));
    table.run(400);
    let restarted = restart(&mut table, link(40, 0.0));
    table.machines[restarted].fault = Some((410, Fault::Miscount));
    table.until_ended(3 * SECOND, &[0, restarted]);
    assert!(matches!(table.guest(restarted).ending(), Some(Ending::Desync(desync)) if desync.tick == Tick(420)));
}

#[test]
fn an_ending_and_a_recording_wait_for_the_history() {
    let (mut table, file) = (long_match(4), tempfile::NamedTempFile::new().unwrap());
    let restarted = restart(&mut table, link(40, 0.0));
    table.guest(restarted).record(file.reopen().unwrap());
    table.until(SECOND, |table| table.host().status() == Status::Playing);
    table.host().end();
    table.until_ended(SECOND, &[0]);
    table.run(10);
    let early = Replay::<Tally>::open(&table.guest(restarted).replay().unwrap()).unwrap();
    assert_eq!((early.ending(), table.guest(restarted).ending()), (&Ending::Cut, None));
    assert_eq!(table.finish(10 * SECOND, &[0, restarted]), Ending::Stopped);
    assert!(std::fs::read(file.path()).ok() == table.host().replay());
}

#[test]
fn the_history_comes_again_on_a_new_connection() {
    let mut table = long_match(5);
    let restarted = restart(&mut table, link(40, 0.0));
    table.until(SECOND, |table| table.host().status() == Status::Playing);
    table.run(20);
    assert!(!table.guest(restarted).has_history());
    table.reconnect(restarted, link(40, 0.0));
    table.run(SECOND);
    table.host().end();
    assert_eq!(table.finish(10 * SECOND, &[0, restarted]), Ending::Stopped);
}

#[test]
fn a_run_that_loses_its_seat_to_another_still_gets_its_history_and_ends() {
    let mut table = long_match(7);
    let first = restart(&mut table, link(40, 0.0));
    table.until(SECOND, |table| table.host().status() == Status::Playing);
    let (key, second) = (table.guest(first).key().unwrap(), table.connect(link(40, 0.0)));
    table.guest(second).reclaim(key);
    table.until_ended(10 * SECOND, &[first]);
    assert!(table.guest(first).has_history());
    assert_eq!(table.guest(first).ending(), Some(&Ending::Dropped(seat(1))));
}

#[test]
fn a_history_that_never_comes_is_reported() {
    let mut table = long_match(6);
    let restarted = restart(&mut table, link(40, 0.0));
    table.guest(restarted).record(std::io::sink());
    table.until(SECOND, |table| table.host().status() == Status::Playing);
    table.sim.server().shut_down();
    table.until_ended(SECOND, &[restarted]);
    assert!(matches!(table.machines[restarted].news().last(), Some(Event::RecordingFailed(_))));
    assert!(!table.guest(restarted).has_history());
    assert_eq!(Replay::<Tally>::open(&table.guest(restarted).replay().unwrap()).unwrap().ending(), &Ending::Cut);
}

/// A part of a game's state, which changes in every tick and is of consequence in later ones.
trait Part: Codec + Send + Sized + 'static {
    const SNAPSHOTS: bool = true;

    fn new(size: u32) -> Self;
    /// Returns something that depends on every bit of it.
    fn step(&mut self, ticks: u32) -> u32;
    fn restore(&mut self, _ticks: u32) -> bool {
        false
    }
}

#[derive(Codec)]
struct Game<P> {
    ticks: u32,
    sum: u32,
    part: P,
}

impl<P: Part> Rules for Game<P> {
    const NAME: &'static str = "parts";
    const SNAPSHOTS: bool = P::SNAPSHOTS;
    type Input = ();
    type Settings = u32;

    fn new(start: &Start<u32>) -> Self {
        Self { ticks: 0, sum: 0, part: P::new(start.settings) }
    }

    fn step(&mut self, _: &[()]) {
        self.ticks += 1;
        self.sum = self.sum.rotate_left(3) ^ self.part.step(self.ticks);
    }

    fn restore_unhashed(&mut self, _: &Start<u32>) -> bool {
        self.part.restore(self.ticks)
    }
}

/// Every codec that rounds or clamps.
#[derive(Codec)]
struct Rounded {
    #[lync(quant(0.0..=1.0, step = 0.5), clamp)]
    quant: [f64; 2],
    #[lync(half)]
    half: f32,
    #[lync(angle(step = 1.0))]
    angle: Option<f32>,
    #[lync(int(0..=3), clamp)]
    int: u32,
    #[lync(unit(bits = 4))]
    unit: [f32; 3],
    #[lync(quat(bits = 3))]
    quat: [f32; 4],
    #[lync(len(0..=9), keys(int(0..=1), clamp), each(half))]
    map: BTreeMap<u32, f32>,
}

impl Rounded {
    fn at(ticks: u32) -> Self {
        let x = ticks as f32 / 1001.0;
        let (y, map) = ((1.0 - x * x).sqrt(), [(ticks + 2, x), (ticks + 300, -x)].into());
        let (unit, quat) = ([x, 0.0, y], [0.0, x, -y, 0.0]);
        Self { quant: [x.into(), 7.3], half: x, angle: Some(9.0 + x), int: ticks, unit, quat, map }
    }
}

impl Part for Rounded {
    fn new(_: u32) -> Self {
        Self::at(0)
    }

    fn step(&mut self, ticks: u32) -> u32 {
        lync::lockstep::hash(&std::mem::replace(self, Self::at(ticks))).unwrap() as u32
    }
}

/// Counts ticks where the hash does not look, and may know how to count them anew.
#[derive(Codec)]
struct Cache<const REBUILDS: bool>(Unhashed<u32>);

impl<const REBUILDS: bool> Part for Cache<REBUILDS> {
    fn new(_: u32) -> Self {
        Self(Unhashed(0))
    }

    fn step(&mut self, _: u32) -> u32 {
        *self.0 += 1;
        *self.0
    }

    fn restore(&mut self, ticks: u32) -> bool {
        *self.0 = if REBUILDS { ticks } else { 0 };
        REBUILDS
    }
}

/// A codec that rounds, and knows nothing of exact sinks.
struct Tens;

impl Custom for Tens {
    type Value = u32;
    const NAME: &'static str = "tens";
    const MAX_BITS: usize = 32;

    fn encode(value: &u32, sink: &mut impl Sink) -> Result<(), ValueError> {
        (value / 10).encode(sink)
    }

    fn decode(source: &mut impl Source) -> Result<u32, DecodeError> {
        Ok(u32::decode(source)?.saturating_mul(10))
    }

    fn same(a: &u32, b: &u32) -> bool {
        a == b
    }
}

#[derive(Codec)]
struct Coarse(#[lync(with = Tens)] u32);

impl Part for Coarse {
    fn new(_: u32) -> Self {
        Self(1)
    }

    fn step(&mut self, _: u32) -> u32 {
        self.0 += 2;
        self.0
    }
}

#[derive(Codec)]
struct Bulk<const SNAPSHOTS: bool>(#[lync(len(0..=1 << 25))] Vec<u8>);

impl<const SNAPSHOTS: bool> Part for Bulk<SNAPSHOTS> {
    const SNAPSHOTS: bool = SNAPSHOTS;

    fn new(size: u32) -> Self {
        Self(vec![1; size as usize])
    }

    fn step(&mut self, ticks: u32) -> u32 {
        let at = ticks as usize * 7919 % self.0.len();
        self.0[at] = self.0[at].wrapping_add(ticks as u8);
        self.0[at].into()
    }
}

#[schema]
struct Parts {
    rounded: Lockstep<Game<Rounded>>,
    cache: Lockstep<Game<Cache<false>>>,
    rebuilt: Lockstep<Game<Cache<true>>>,
    coarse: Lockstep<Game<Coarse>>,
    bulk: Lockstep<Game<Bulk<true>>>,
    unwilling: Lockstep<Game<Bulk<false>>>,
}

fn play<P: Part>(session: &mut Session<Game<P>>) -> Option<Tick> {
    session.advance(FRAME, |_, _| ()).unwrap().next().map(|turn| turn.tick)
}

/// Restarts the guest after 600 ticks. It must be back in its seat and agree with the host to the end. Gives the first
/// tick that it played, and for how many frames the match was paused.
macro_rules! rejoin {
    ($entry:ident, $size:expr, $link:expr) => {{
        let mut sim = Sim::<Parts>::new(1, Config { tick_hz: 60, ..Config::default() });
        let mut guest = sim.connect(Link::default());
        sim.client(guest).$entry.confirm();
        sim.run(5);
        let setup = Setup { timeout: Duration::from_secs(1), check_every: 300 * FRAME, ..Setup::new($size) };
        sim.server().$entry.begin(setup).unwrap();
        let (mut first, mut paused) = (None, 0);
        for frame in 0..60 * SECOND {
            if frame == 600 {
                let key = sim.remove(guest).$entry.key().unwrap();
                (guest, first) = (sim.connect($link), None);
                sim.client(guest).$entry.reclaim(key);
            }
            sim.step_server_with(|server| paused += usize::from(play(&mut server.$entry).is_none()));
            sim.step_clients_with(|_, client| first = first.or(play(&mut client.$entry)));
            if sim.server().$entry.tick() == Tick(700) {
                sim.server().$entry.end();
            }
            if sim.client(guest).$entry.ending().is_some() {
                break;
            }
        }
        assert_eq!(sim.client(guest).$entry.ending(), Some(&Ending::Stopped));
        assert!(sim.client(guest).$entry.replay() == sim.server().$entry.replay());
        (first.unwrap(), paused)
    }};
}

#[test]
fn a_snapshot_keeps_all_that_the_codecs_would_round_or_clamp() {
    assert!(rejoin!(rounded, 0, link(40, 0.0)).0 >= Tick(590));
}

#[test]
fn a_state_that_a_snapshot_would_change_is_played_from_the_start_unless_the_game_can_rebuild_it() {
    assert_eq!(rejoin!(cache, 0, link(40, 0.0)).0, Tick(0));
    assert_eq!(rejoin!(coarse, 0, link(40, 0.0)).0, Tick(0));
    assert!(rejoin!(rebuilt, 0, link(40, 0.0)).0 >= Tick(590));
}

#[test]
fn a_state_over_the_limit_or_of_a_game_that_wants_no_snapshots_is_played_from_the_start() {
    assert_eq!(rejoin!(bulk, MAX_SNAPSHOT_BYTES as u32, link(40, 0.0)).0, Tick(0));
    assert_eq!(rejoin!(unwilling, 10, link(40, 0.0)).0, Tick(0));
}

#[test]
fn a_snapshot_that_takes_longer_than_the_timeout_to_arrive_is_not_silence() {
    let (first, paused) = rejoin!(bulk, 1 << 20, Link { bandwidth: Some(250_000), ..link(100, 0.02) });
    assert!(first >= Tick(590) && paused > 3 * SECOND, "{first} and {paused}");
}
