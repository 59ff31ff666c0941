//! The driver, tried on a toy library that can be given a fault.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use bench_driver::{
    Client, Figures, Id, Key, Lane, Link, Metric, Op, Port, Record, Replica, Scenario, Seat, Server, Workload, by_hand,
    in_memory,
};

const SOUND: u8 = 0;
const FORGETS_HP: u8 = 1;
const KEEPS_THE_REMOVED: u8 = 2;
const DRIFTS_BY_A_STEP: u8 = 3;
const IGNORES_NEW_KEYS: u8 = 4;
const LEAKS: u8 = 5;
const NEVER_RESENDS: u8 = 6;
const DROPS_MESSAGES: u8 = 7;
const MISSES_LATE_ADDS: u8 = 8;

/// Sends every operation to every client, and leaves it to them to pick what they may see.
struct Toy<const FAULT: u8> {
    seats: Vec<Seat>,
    filled: bool,
}

impl<const FAULT: u8> Server for Toy<FAULT> {
    type Client = ToyClient<FAULT>;

    fn new(_: &Scenario) -> Result<Self> {
        Ok(Self { seats: Vec::new(), filled: false })
    }

    fn joined(&mut self) -> usize {
        self.seats.len()
    }

    fn tick(&mut self, ops: &[Op], port: &mut Port) -> Result<()> {
        self.seats.extend(port.inbox.iter().map(|packet| packet.seat));
        let lane = if FAULT == NEVER_RESENDS && self.filled { Lane::Lossy(0) } else { Lane::Reliable(0) };
        self.filled |= !ops.is_empty();
        let bytes = serde_json::to_vec(ops)?;
        self.seats.iter().for_each(|&seat| port.outbox.push(seat, lane, &bytes));
        Ok(())
    }
}

struct ToyClient<const FAULT: u8> {
    seat: Seat,
    view: Vec<Key>,
    greeted: bool,
    records: HashMap<Id, (Record, Key)>,
    shown: HashSet<Id>,
}

impl<const FAULT: u8> Client for ToyClient<FAULT> {
    fn new(scenario: &Scenario, seat: Seat) -> Result<Self> {
        Ok(Self { seat, view: scenario.view(seat), greeted: false, records: HashMap::new(), shown: HashSet::new() })
    }

    fn tick(&mut self, port: &mut Port) -> Result<u64> {
        if !std::mem::replace(&mut self.greeted, true) {
            port.outbox.push(self.seat, Lane::Reliable(0), &[]);
        }
        let mut reads = 0;
        for packet in port.inbox.iter() {
            for op in serde_json::from_slice::<Vec<Op>>(packet.bytes)? {
                reads += u64::from(self.apply(op).is_some());
            }
        }
        Ok(reads)
    }
}

impl<const FAULT: u8> ToyClient<FAULT> {
    fn apply(&mut self, op: Op) -> Option<()> {
        match op {
            Op::Add(Id(100..), ..) if FAULT == MISSES_LATE_ADDS => {}
            Op::Add(id, record, key, _) => _ = self.records.insert(id, (*record, key)),
            Op::Remove(id) if FAULT != KEEPS_THE_REMOVED => _ = self.records.remove(&id),
            Op::Move(id, [x, y, z]) if FAULT == DRIFTS_BY_A_STEP => self.fighter(id)?.pos = [x + 0.1, y, z],
            Op::Move(id, pos) => self.fighter(id)?.pos = by_hand::unpack_pos(by_hand::pack_pos(pos)),
            Op::Hp(id, hp) if FAULT != FORGETS_HP => self.fighter(id)?.hp = hp,
            Op::Rekey(id, key) if FAULT != IGNORES_NEW_KEYS => self.records.get_mut(&id)?.1 = key,
            Op::Sight(id, seat, true) if seat == self.seat => _ = self.shown.insert(id),
            Op::Sight(id, seat, false) if seat == self.seat && FAULT != LEAKS => _ = self.shown.remove(&id),
            Op::Announce(_) if FAULT != DROPS_MESSAGES => {}
            _ => return None,
        }
        Some(())
    }

    fn fighter(&mut self, id: Id) -> Option<&mut bench_driver::Fighter> {
        match &mut self.records.get_mut(&id)?.0 {
            Record::Fighter(fighter) => Some(fighter),
            _ => None,
        }
    }

    fn visible(&self) -> impl Iterator<Item = &Record> {
        let visible = self.records.iter().filter(|(id, (_, key))| self.view.contains(key) || self.shown.contains(id));
        visible.map(|(_, (record, _))| record)
    }
}

impl<const FAULT: u8> Replica for ToyClient<FAULT> {
    fn held(&mut self) -> usize {
        self.visible().count()
    }

    fn copy(&mut self) -> Result<Vec<Record>> {
        Ok(self.visible().cloned().collect())
    }
}

fn small(workload: Workload) -> Scenario {
    let link = Link { round_trip: (30, 100), loss: 0.1 };
    let records = if workload == Workload::Event { 0 } else { 100 };
    Scenario { records, clients: 4, ticks: 20, link, teleports: 0.5, patience: 600, ..Scenario::new(workload) }
}

fn run<const FAULT: u8>(workload: Workload) -> Result<Figures> {
    in_memory::run::<Toy<FAULT>>(&small(workload))
}

#[test]
fn a_sound_library_converges_on_a_bad_link() {
    use Workload::*;
    for workload in [Arena, World, WorldXl, Quiet, Idle, Private, Fog, Event] {
        run::<SOUND>(workload).unwrap();
    }
}

#[test]
fn each_kind_of_fault_fails_the_check() {
    let outcomes = [
        (run::<FORGETS_HP>(Workload::Arena), "instead of"),
        (run::<DRIFTS_BY_A_STEP>(Workload::Arena), "instead of"),
        (run::<KEEPS_THE_REMOVED>(Workload::Arena), "should not hold"),
        (run::<IGNORES_NEW_KEYS>(Workload::World), "should not hold"),
        (run::<MISSES_LATE_ADDS>(Workload::Arena), "lacks"),
        (run::<LEAKS>(Workload::Fog), "should not hold"),
        (run::<NEVER_RESENDS>(Workload::Quiet), "instead of"),
        (run::<DROPS_MESSAGES>(Workload::Event), "read 0 of"),
    ];
    for (outcome, complaint) in outcomes {
        let error = format!("{:#}", outcome.unwrap_err());
        assert!(error.contains("did not converge") && error.contains(complaint), "{complaint:?} is not in {error:?}");
    }
}

#[test]
fn one_seed_gives_one_script() {
    let bytes = |seed| {
        let figures = in_memory::run::<Toy<SOUND>>(&Scenario { seed, ..small(Workload::Arena) });
        figures.unwrap()[&Metric::Bytes]
    };
    assert_eq!(bytes(1), bytes(1));
    assert_ne!(bytes(1), bytes(2));
}

#[test]
fn on_a_perfect_link_every_change_is_read_in_its_tick() {
    let scenario = Scenario { link: Link::default(), ..small(Workload::Arena) };
    assert_eq!(in_memory::run::<Toy<SOUND>>(&scenario).unwrap()[&Metric::ReadShare], 1.0);
}
