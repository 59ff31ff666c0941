//! Eight peers fight over two locks and two queues, on links that lose a quarter of their packets.

use crate::common::*;
use lync::prelude::*;
use lync::rooms::{Rule, Rules, State, StateEvent};
use std::collections::BTreeMap;

const PEERS: u64 = 8;
const LOCKS: [&str; 2] = ["locks.a", "locks.b"];
const QUEUES: [&str; 2] = ["queues.a", "queues.b"];

/// A way in which peers break the contest, to show that the checks notice.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// One acts without waiting for its grant.
    Barges,
    /// One takes a peek for a pop.
    Peeks,
    /// One drops an item.
    Drops,
}

#[derive(Default, Debug)]
struct Tally {
    grants: u64,
    /// Grants that had to wait for another peer's turn.
    contested: u64,
    pushed: u64,
    taken: BTreeMap<u64, u32>,
    double_grants: u64,
    /// Grants at which the holder did not see the last holder's write.
    stale_reads: u64,
    /// What each lock's counter should be, and who is inside it.
    counters: [u64; 2],
    inside: [Option<u64>; 2],
    /// What the counter was when each peer asked.
    asked_at: BTreeMap<(u64, usize), u64>,
}

impl Tally {
    fn enter(&mut self, peer: u64, lock: usize, state: &mut State) {
        let seen = state.get(LOCKS[lock]).unwrap().unwrap_or(0);
        self.grants += 1;
        self.contested += u64::from(self.asked_at[&(peer, lock)] != self.counters[lock]);
        self.double_grants += u64::from(self.inside[lock].replace(peer).is_some());
        self.stale_reads += u64::from(seen != self.counters[lock]);
        self.counters[lock] += 1;
        state.set(LOCKS[lock], seen + 1).unwrap();
    }

    fn play(&mut self, peer: u64, state: &mut State, random: &mut fastrand::Rng, busy: bool, fault: Option<Fault>) {
        let fault = fault.filter(|_| peer == 3 && busy);
        for (lock, path) in LOCKS.iter().enumerate() {
            if state.holds(path) && self.inside[lock] == Some(peer) && random.bool() {
                self.inside[lock] = None;
                state.unlock(path).unwrap();
            } else if busy && !state.has_asked(path) {
                self.asked_at.insert((peer, lock), self.counters[lock]);
                state.lock(path).unwrap();
                if fault == Some(Fault::Barges) {
                    let inside = self.inside[lock];
                    self.enter(peer, lock, state);
                    self.inside[lock] = inside;
                }
            }
        }
        let queue = QUEUES[random.usize(..2)];
        match random.u8(..40) {
            0 if busy => {
                state.push(queue, self.pushed).unwrap();
                self.pushed += 1;
            }
            1 | 2 if fault == Some(Fault::Peeks) => {
                state.peek(queue).unwrap().into_iter().for_each(|item| self.take(item))
            }
            1 | 2 if state.queue_len(queue) > 0 => state.pop(queue).unwrap(),
            _ => {}
        }
        for event in state.events() {
            match event {
                StateEvent::Granted { path } => self.enter(peer, usize::from(path == LOCKS[1]), state),
                StateEvent::Popped { item: Some(item), .. } if fault != Some(Fault::Drops) => {
                    self.take(item.read().unwrap())
                }
                StateEvent::Popped { .. } => {}
                other => panic!("{other:?}"),
            }
        }
    }

    fn take(&mut self, item: u64) {
        *self.taken.entry(item).or_default() += 1;
    }

    fn lost(&self) -> u64 {
        self.pushed - self.taken.len() as u64
    }

    fn repeated(&self) -> usize {
        self.taken.values().filter(|&&times| times > 1).count()
    }
}

/// Plays until there have been so many grants and as many items, then lets everything drain.
fn contest(each: u64, fault: Option<Fault>) -> (Party, Tally) {
    let mut party = Party::new(9, Config::default(), Rules::new(Rule::OPEN), PEERS - 1, bad_link());
    let (mut tally, mut random, mut quiet_ticks) = (Tally::default(), fastrand::Rng::with_seed(9), 0);
    for _ in 0..200_000 {
        let busy = tally.contested < each || tally.pushed < each;
        party.sim.step_server_with(|server| tally.play(0, &mut server.state, &mut random, busy, fault));
        party.sim.step_clients_with(|id, client| tally.play(id.raw(), &mut client.state, &mut random, busy, fault));
        let host = party.peer(0);
        let drained = QUEUES.iter().all(|queue| host.queue_len(queue) == 0)
            && LOCKS.iter().all(|lock| host.holder(lock).is_none());
        quiet_ticks = if drained && !busy { quiet_ticks + 1 } else { 0 };
        if quiet_ticks == 200 {
            return (party, tally);
        }
    }
    panic!("the contest is stuck after {} grants", tally.grants)
}

#[test]
fn ten_thousand_contested_operations_leave_no_double_grant_no_lost_or_repeated_item_and_equal_trees() {
    let (mut party, tally) = contest(5000, None);
    println!("{} grants, {} of them contested, and {} items", tally.grants, tally.contested, tally.pushed);
    assert_eq!((tally.double_grants, tally.stale_reads, tally.lost(), tally.repeated()), (0, 0, 0, 0));
    let [a, b] = tally.counters;
    (0..PEERS).for_each(|peer| assert_eq!(party.at(peer, ""), serde_json::json!({"locks": {"a": a, "b": b}})));
}

#[test]
fn the_contest_notices_each_kind_of_fault() {
    let barged = contest(200, Some(Fault::Barges)).1;
    assert!(barged.double_grants > 0 && barged.stale_reads > 0);
    assert!(contest(200, Some(Fault::Peeks)).1.repeated() > 0);
    assert!(contest(200, Some(Fault::Drops)).1.lost() > 0);
}
