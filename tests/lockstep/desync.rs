//! Games that go different ways.

use crate::game::{Fault, Move, Tally};
use crate::listener::Listener;
use crate::table::*;
use lync::lockstep::{
    Desync, Ending, Nondeterminism, OnDrop, Replay, ReplayError, Rules, Session, Setup, Start, Unhashed,
    check_determinism, hash,
};
use lync::prelude::*;
use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

fn desync(tick: u64, odd: &[u8], agreed: &[u8]) -> Ending {
    let seats = |indices: &[u8]| indices.iter().copied().map(seat).collect();
    Ending::Desync(Desync { tick: Tick(tick), odd: seats(odd), agreed: seats(agreed) })
}

#[test]
fn a_planted_desync_stops_the_match_for_all_within_two_seconds() {
    let mut slowest = 0;
    for (seed, planted) in (0..40).map(|seed| (seed, 120 + 3 * seed as u32)) {
        let (mut table, culprit) = (Table::begun(seed, 1, link(100, 0.05), delayed(6, None)), seed as usize % 2);
        table.machines[culprit].fault = Some((planted, Fault::Miscount));
        table.until(5 * SECOND, |table| table.session(culprit).tick() > Tick(planted.into()));
        slowest = slowest.max(table.until_ended(2 * SECOND - 1, &[0, 1]));
        let expected = desync((planted + 1).next_multiple_of(60).into(), &[1], &[0]);
        (0..2).for_each(|machine| assert_eq!(table.session(machine).ending(), Some(&expected)));
    }
    println!("the slowest report took {slowest} frames");
}

#[test]
fn the_players_outside_the_majority_are_named_even_if_one_is_the_host() {
    let mut table = Table::begun(1, 4, link(40, 0.1), setup(None));
    table.machines[0].fault = Some((70, Fault::Miscount));
    table.machines[3].fault = Some((80, Fault::Miscount));
    table.until_ended(5 * SECOND, &[0, 1, 2, 3, 4]);
    (0..5).for_each(|machine| assert_eq!(table.session(machine).ending(), Some(&desync(120, &[0, 3], &[1, 2, 4]))));
    let text = "desync at tick 120: the state in seat 0, seat 3 differs from that in seat 1, seat 2, seat 4";
    assert_eq!(table.host().ending().unwrap().to_string(), text);
}

#[test]
fn a_desync_leaves_replays_that_show_which_machine_went_wrong() {
    let mut table = Table::begun(1, 1, link(40, 0.0), Setup { check_every: Duration::ZERO, ..setup(None) });
    table.machines[1].fault = Some((70, Fault::Miscount));
    table.until_ended(5 * SECOND, &[0, 1]);
    let [good, bad] = [0, 1].map(|machine| Replay::<Tally>::open(&table.session(machine).replay().unwrap()).unwrap());
    assert_eq!(good.verify().unwrap().ending(), Some(&desync(71, &[1], &[0])));
    assert_eq!(bad.verify().err(), Some(ReplayError::Diverged(Tick(71))));
}

#[test]
fn a_desync_after_the_last_regular_check_is_not_missed() {
    let mut table = Table::begun(1, 1, link(40, 0.0), setup(Some(100)));
    table.machines[1].fault = Some((99, Fault::Miscount));
    table.until_ended(5 * SECOND, &[0, 1]);
    assert_eq!(table.guest(1).ending(), Some(&desync(100, &[1], &[0])));
}

#[test]
fn a_game_that_ends_on_one_machine_alone_is_a_desync_and_no_hang() {
    for (culprit, tick, others) in [(0, 70, [1, 2]), (2, 70, [0, 1]), (1, 59, [0, 2]), (1, 60, [0, 2])] {
        let mut table = Table::begun(1, 2, link(60, 0.1), setup(None));
        table.machines[culprit].fault = Some((tick, Fault::EndEarly));
        table.until_ended(4 * SECOND, &[0, 1, 2]);
        let Some(Ending::Desync(found)) = table.guest(2).ending() else { panic!("{:?}", table.guest(2).ending()) };
        assert!(found.tick <= Tick(u64::from(tick) + 1), "{found}");
        assert_eq!(found.odd.len() + found.agreed.len(), 3);
        assert!(found.odd == [seat(culprit as u8)] && found.agreed == others.map(seat), "{found}");
    }
}

#[test]
fn a_state_outside_its_codec_ends_the_match_and_names_the_field() {
    let mut table = Table::begun(1, 1, link(40, 0.0), setup(None));
    table.machines.iter_mut().for_each(|machine| machine.fault = Some((30, Fault::Overflow)));
    table.until_ended(2 * SECOND, &[0, 1]);
    let text = "the game's state does not fit its codec: `lives`: 10 is outside 0..=9";
    (0..2).for_each(|machine| assert_eq!(table.session(machine).ending().unwrap().to_string(), text));
}

#[test]
fn a_state_outside_its_codec_on_one_guest_alone_is_not_taken_for_a_drop() {
    let mut table = Table::begun(1, 2, link(40, 0.0), Setup { on_drop: OnDrop::Bot, ..setup(None) });
    table.machines[1].fault = Some((30, Fault::Overflow));
    table.until_ended(2 * SECOND, &[0, 1, 2]);
    (0..3).for_each(|machine| assert!(matches!(table.session(machine).ending(), Some(Ending::Unhashable(_)))));
}

#[test]
fn each_machine_logs_a_desync() {
    thread_local!(static LINES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });
    let listener = Listener {
        wants: |metadata| *metadata.level() <= tracing::Level::WARN,
        hear: |event| LINES.with_borrow_mut(|lines| lines.push(format!("{event:?}"))),
    };
    tracing::subscriber::set_global_default(listener).unwrap();
    let mut table = Table::begun(1, 1, link(40, 0.0), setup(None));
    table.machines[1].fault = Some((10, Fault::Miscount));
    table.until_ended(2 * SECOND, &[0, 1]);
    assert_eq!(LINES.take().iter().filter(|line| line.contains("desync at tick 60")).count(), 2);
}

#[derive(Codec, Clone, Copy, Debug)]
enum Flaw {
    None,
    SetOrder,
    Clock,
}

#[derive(Codec, Debug)]
struct Hero {
    loot: u64,
}

#[derive(Codec, Debug)]
struct Flawed {
    flaw: Flaw,
    ticks: u32,
    #[lync(len(0..=99))]
    walls: HashMap<(u8, u8), bool>,
    hero: Hero,
    drawn_at: Unhashed<Option<Instant>>,
}

impl Rules for Flawed {
    const NAME: &'static str = "flawed";
    type Input = bool;
    type Settings = Flaw;

    fn new(start: &Start<Flaw>) -> Self {
        let walls = (0..50).map(|x| ((x, 7), x % 2 == 0)).collect();
        Self { flaw: start.settings, ticks: 0, walls, hero: Hero { loot: 0 }, drawn_at: Unhashed(None) }
    }

    fn step(&mut self, inputs: &[bool]) {
        *self.drawn_at = Some(Instant::now());
        self.ticks += 1;
        if inputs[0] {
            self.hero.loot = match self.flaw {
                Flaw::None => 1,
                Flaw::SetOrder => {
                    HashSet::<u64>::from_iter(0..99).iter().fold(0, |sum, item| sum.rotate_left(5) ^ item)
                }
                Flaw::Clock => std::time::UNIX_EPOCH.elapsed().unwrap().as_nanos() as u64,
            };
        }
    }
}

#[test]
fn the_determinism_check_passes_a_sound_game_and_names_the_tick_and_field_of_a_flaw() {
    let check = |flaw| check_determinism::<Flawed>(2, Setup::new(flaw), 200, |game, _| game.ticks == 41);
    assert_eq!(check(Flaw::None), Ok(()));
    assert!(matches!(check(Flaw::Clock), Err(Nondeterminism::Differs { tick: Tick(42), .. })));
    let text = check(Flaw::SetOrder).unwrap_err().to_string();
    assert!(text.starts_with("two runs from the same inputs differ after 42 ticks: `hero.loot` has "), "{text}");
}

#[derive(Codec, Clone, Debug)]
struct Coarse {
    #[lync(quant(0.0..=100.0, step = 10.0))]
    quant: f32,
    #[lync(half)]
    half: f64,
    #[lync(int(0..=9), clamp)]
    clamp: u8,
    #[lync(angle(step = 0.5))]
    angle: f32,
    #[lync(unit(bits = 8))]
    unit: [f32; 3],
    #[lync(quat(bits = 4))]
    quat: [f32; 4],
    #[lync(len(0..=4), keys(int(0..=9), clamp), each(half))]
    map: HashMap<u8, f32>,
}

impl Rules for Coarse {
    const NAME: &'static str = "coarse";
    type Input = ();
    type Settings = ();

    fn new(_: &Start<()>) -> Self {
        let (unit, quat, map) = ([0.0, 0.0, 1.0], [0.0, 0.0, 0.0, 1.0], [(20, 1.0)].into());
        Self { quant: 50.0, half: 1.0, clamp: 20, angle: 0.0, unit, quat, map }
    }

    fn step(&mut self, _: &[()]) {
        static STEPS: std::sync::atomic::AtomicU8 = std::sync::atomic::AtomicU8::new(0);
        self.quant = 50.0 + f32::from(STEPS.fetch_add(1, std::sync::atomic::Ordering::Relaxed)) / 100.0;
    }
}

#[test]
fn a_difference_that_a_codec_would_round_or_clamp_away_is_found() {
    let Err(Nondeterminism::Differs { tick, .. }) = check_determinism::<Coarse>(1, Setup::new(()), 5, |_, _| ()) else {
        panic!("it was hidden")
    };
    assert_eq!(tick, Tick(1));

    let state = Coarse::new(Session::<Coarse>::local(1, Setup::new(())).unwrap().start().unwrap());
    let nudges: [fn(&mut Coarse); 8] = [
        |state| state.quant += 0.001,
        |state| state.half += 1e-9,
        |state| state.clamp += 1,
        |state| state.angle += 0.001,
        |state| state.unit[0] += 0.001,
        |state| state.quat[0] += 0.001,
        |state| state.map = [(21, 1.0)].into(),
        |state| state.map = [(20, 1.0001)].into(),
    ];
    for nudge in nudges {
        let mut nudged = state.clone();
        nudge(&mut nudged);
        assert_eq!(lync::encode(&nudged), lync::encode(&state), "{nudged:?}");
        assert_ne!(hash(&nudged), hash(&state), "{nudged:?}");
    }
}

#[test]
fn checks_come_as_often_as_the_setup_says() {
    let setup = Setup { check_every: Duration::from_millis(250), ..setup(Some(50)) };
    let mut session = Session::<Tally>::local(1, setup).unwrap();
    (0..60).for_each(|_| drop(session.advance(FRAME, |_, _| Move::default())));
    assert_eq!(session.hashes().map(|(tick, _)| tick.0).collect::<Vec<_>>(), [0, 15, 30, 45, 50]);
}
