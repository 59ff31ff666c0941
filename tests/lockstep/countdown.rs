//! The time before the first tick.

use crate::game::{Settings, Tally};
use crate::table::*;
use lync::lockstep::{Ending, Event, OnDrop, Refusal, Session, Setup, Status};
use lync::prelude::*;
use lync::sim::Link;
use std::time::Duration;

const COUNTDOWN: Duration = Duration::from_secs(3);

fn counted() -> Setup<Settings> {
    Setup { countdown: COUNTDOWN, ..delayed(20, Some(60)) }
}

/// Runs until these machines have played a tick, and returns how many frames lie between the first and the last.
fn spread(table: &mut Table, machines: &[usize]) -> usize {
    let started = |table: &mut Table| machines.iter().filter(|&&at| table.session(at).tick() > Tick::ZERO).count();
    table.until(5 * SECOND, |table| started(table) > 0);
    table.until(5 * SECOND, |table| started(table) == machines.len())
}

#[test]
fn all_count_down_alike_and_start_within_the_jitter_whatever_their_latency() {
    for seed in 0..20 {
        let jitter = FRAME * (seed as u32 % 3);
        let mut table = Table::new(seed);
        for round_trip in [10, 130, 300] {
            let guest = table.connect(Link { jitter, ..link(round_trip, 0.2) });
            table.guest(guest).confirm();
        }
        table.until(10 * SECOND, |table| table.host().confirmed().len() == 3);
        table.host().begin(counted()).unwrap();
        assert_eq!(table.host().countdown(), Some(COUNTDOWN));
        table.run(2 * SECOND + 30);
        let left = table.host().countdown().unwrap();
        assert!(left.abs_diff(Duration::from_millis(500)) <= 2 * FRAME, "{left:?}");
        for machine in 0..4 {
            let session = table.session(machine);
            assert!(session.countdown().unwrap().abs_diff(left) <= FRAME + jitter, "seed {seed}");
            assert!(session.game().is_some() && table.machines[machine].given.is_empty());
        }
        assert!(spread(&mut table, &[0, 1, 2, 3]) <= 1 + seed as usize % 3, "seed {seed}");
        assert_eq!(table.finish(5 * SECOND, &[0, 1, 2, 3]), Ending::Finished);
        assert_eq!(table.guest(1).countdown(), None);
    }
}

#[test]
fn a_guest_that_hears_late_or_comes_back_in_time_starts_with_the_others() {
    for (lost_at, restarts) in [(0, false), (30, false), (30, true)] {
        let mut table = Table::begun(1, 2, link(100, 0.0), counted());
        table.run(lost_at);
        table.set_link(1, down());
        table.run(SECOND);
        assert!(table.guest(2).status() == Status::Paused && table.guest(2).countdown().is_some());
        let mut guest = 1;
        if restarts {
            let key = table.guest(1).key().unwrap();
            table.crash(1);
            guest = table.connect(link(100, 0.0));
            table.guest(guest).reclaim(key);
        } else {
            table.reconnect(1, link(100, 0.0));
        }
        assert!(spread(&mut table, &[0, guest, 2]) <= 1);
        assert_eq!(table.finish(5 * SECOND, &[0, guest, 2]), Ending::Finished);
    }
}

#[test]
fn the_match_waits_for_a_guest_that_is_still_away_at_zero() {
    let mut table = Table::begun(1, 1, link(100, 0.0), counted());
    table.run(30);
    table.set_link(1, down());
    table.run(5 * SECOND);
    assert_eq!((table.host().countdown(), table.host().tick()), (None, Tick(20)));
    assert_eq!(table.host().status(), Status::Paused);
    table.reconnect(1, link(100, 0.0));
    assert_eq!(table.finish(3 * SECOND, &[0, 1]), Ending::Finished);
}

#[test]
fn leaving_during_the_countdown_ends_the_match_without_waiting_unless_a_bot_takes_over() {
    for on_drop in [OnDrop::End, OnDrop::Bot] {
        let mut table = Table::begun(1, 2, link(40, 0.0), Setup { on_drop, ..counted() });
        table.run(30);
        table.guest(2).leave();
        table.run(10);
        assert_eq!(table.guest(1).countdown().is_some(), on_drop == OnDrop::Bot);
        let ending = if on_drop == OnDrop::End { Ending::Dropped(seat(2)) } else { Ending::Finished };
        assert_eq!(table.finish(5 * SECOND, &[0, 1]), ending);
    }
}

#[test]
fn one_who_confirms_during_the_countdown_is_too_late() {
    let mut table = Table::begun(1, 1, link(40, 0.0), counted());
    let late = table.connect(link(40, 0.0));
    table.guest(late).confirm();
    table.run(10);
    assert_eq!(table.machines[late].events, [Event::Refused(Refusal::Begun)]);
}

#[test]
fn the_time_before_the_beginning_is_not_counted_and_that_after_zero_is_played() {
    let mut session = Session::<Tally>::local(1, counted()).unwrap();
    let mut pass = |time| {
        let ticks = session.advance(time, |_, _| Default::default()).unwrap().len();
        (ticks, session.countdown())
    };
    assert_eq!(pass(Duration::from_secs(10)), (0, Some(COUNTDOWN)));
    assert_eq!(pass(COUNTDOWN - FRAME), (0, Some(FRAME)));
    assert_eq!(pass(4 * FRAME), (3, None));
}

#[test]
fn a_countdown_over_its_limit_is_refused_by_name() {
    let error = Session::<Tally>::local(1, Setup { countdown: Duration::MAX, ..counted() }).err().unwrap();
    assert!(error.to_string().contains("countdown"), "{error}");
}
