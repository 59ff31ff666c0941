//! A connection that breaks at each frame of confirming, beginning, rejoining and ending.

use crate::game::Fault;
use crate::table::*;
use lync::lockstep::{Ending, Event, OnDrop, Seat, Setup};
use lync::sim::Link;

const LENGTH: u32 = 20;
const DELAY: usize = 5;
/// How many frames a broken connection lasts before the guest makes another.
const OUTAGE: usize = 6;

/// What is lost before the guest connects again. Only a cut tells the host that the old connection has ended.
#[derive(Clone, Copy, Debug)]
enum Break {
    Cut,
    ToGuest,
    ToHost,
    BothWays,
}

const BREAKS: [Break; 4] = [Break::Cut, Break::ToGuest, Break::ToHost, Break::BothWays];

fn good() -> Link {
    link(60, 0.0)
}

/// Machine 1 is the guest whose connection breaks, and machine 2 one that is left alone.
fn lobby() -> Table {
    let mut table = Table::new(1);
    let [_, steady] = [(); 2].map(|()| table.connect(good()));
    table.guest(steady).confirm();
    table.until(SECOND, |table| table.host().confirmed().len() == 1);
    table
}

/// Runs so many frames, with `script` before each, and a break that begins at each of `starts`.
fn run(table: &mut Table, frames: usize, kind: Break, starts: &[usize], mut script: impl FnMut(&mut Table, usize)) {
    for frame in 0..frames {
        script(table, frame);
        if starts.iter().any(|start| start + OUTAGE == frame) {
            table.sim.cable(table.id(1)).set_links(down(), down());
            table.reconnect(1, good());
        }
        if starts.contains(&frame) {
            let cable = table.sim.cable(table.id(1));
            match kind {
                Break::Cut => cable.cut(),
                Break::ToGuest => cable.set_links(down(), good()),
                Break::ToHost => cable.set_links(good(), down()),
                Break::BothWays => cable.set_links(down(), down()),
            }
        }
        table.step();
    }
}

/// The guest confirms, and the host begins as soon as it has heard.
fn confirm_and_begin(table: &mut Table, frame: usize, length: Option<u32>) {
    if frame == 0 {
        table.guest(1).confirm();
    }
    if table.host().confirmed().len() == 2 {
        table.host().begin(setup(length)).unwrap();
    }
}

#[track_caller]
fn assert_told_once(table: &mut Table, ending: &Ending, case: &str) {
    for machine in 0..3 {
        assert_eq!(table.session(machine).ending(), Some(ending), "{case}, machine {machine}");
        let count = |is_it: fn(&Event) -> bool| table.machines[machine].events.iter().filter(|e| is_it(e)).count();
        let started = count(|event| matches!(event, Event::Started { .. }));
        let ended = count(|event| matches!(event, Event::Ended { .. }));
        let refused = count(|event| matches!(event, Event::Refused(_)));
        assert_eq!((started, ended, refused), (1, 1, 0), "{case}, machine {machine}");
    }
}

#[track_caller]
fn assert_each_input_was_played_once(table: &mut Table, case: &str) {
    for machine in 0..3 {
        let seat = table.session(machine).seat().unwrap();
        let played: Vec<_> = table.machines[0].turns[DELAY..].iter().map(|turn| turn[seat.index()].clone()).collect();
        assert!(table.machines[machine].given.starts_with(&played), "{case}, machine {machine}");
    }
}

#[test]
fn a_match_is_played_whole_whenever_a_connection_breaks() {
    for kind in BREAKS {
        for start in 0..45 {
            let (mut table, case) = (lobby(), format!("{kind:?} at frame {start}"));
            run(&mut table, 80, kind, &[start], |table, frame| confirm_and_begin(table, frame, Some(LENGTH)));
            assert_told_once(&mut table, &Ending::Finished, &case);
            table.finish(0, &[0, 1, 2]);
            assert_each_input_was_played_once(&mut table, &case);
        }
    }
}

#[test]
fn a_match_is_played_whole_whenever_the_connection_that_rejoins_breaks_too() {
    for kind in BREAKS {
        for first in [1, 2, 3, 4, 15, 28, 30] {
            for second in first + OUTAGE..first + OUTAGE + 14 {
                let (mut table, case) = (lobby(), format!("{kind:?} at frames {first} and {second}"));
                let script = |table: &mut Table, frame| confirm_and_begin(table, frame, Some(LENGTH));
                run(&mut table, 100, kind, &[first, second], script);
                assert_told_once(&mut table, &Ending::Finished, &case);
                table.finish(0, &[0, 1, 2]);
                assert_each_input_was_played_once(&mut table, &case);
            }
        }
    }
}

#[test]
fn all_get_the_hosts_verdict_whenever_a_connection_breaks() {
    type Cause = fn(&mut Table);
    let causes: [(Cause, &str); 6] = [
        (|table| table.host().end(), "stopped"),
        (|table| table.guest(2).leave(), "seat 1 is gone"),
        (|table| table.machines[1].fault = Some((LENGTH - 1, Fault::Miscount)), "desync"),
        (|table| table.machines[2].fault = Some((LENGTH - 3, Fault::EndEarly)), "desync"),
        (|table| table.machines[1].fault = Some((LENGTH - 1, Fault::Overflow)), "does not fit"),
        (|table| table.host().leave(), "seat 0 is gone"),
    ];
    for (cause, text) in causes {
        for kind in BREAKS {
            for start in (8..40).step_by(if matches!(kind, Break::Cut | Break::ToGuest) { 1 } else { 3 }) {
                let (mut table, case) = (lobby(), format!("{text}: {kind:?} at frame {start}"));
                run(&mut table, 75, kind, &[start], |table, frame| {
                    confirm_and_begin(table, frame, Some(LENGTH));
                    if frame == 12 {
                        cause(table);
                    }
                });
                let verdict = table.host().ending().expect(&case).clone();
                assert!(verdict.to_string().contains(text), "{case}: {verdict}");
                assert_told_once(&mut table, &verdict, &case);
            }
        }
    }
}

#[test]
fn a_guest_that_missed_its_verdict_gets_it_during_the_next_match() {
    let mut table = Table::begun(1, 1, good(), setup(Some(LENGTH)));
    table.machines[1].fault = Some((LENGTH - 1, Fault::Miscount));
    table.until(SECOND, |table| table.guest(1).tick().0 == u64::from(LENGTH));
    table.sim.cable(table.id(1)).set_links(down(), good());
    table.until_ended(SECOND, &[0]);
    let verdict = table.host().ending().cloned();
    table.host().begin(Setup { bots: 1, ..setup(None) }).unwrap();
    table.reconnect(1, good());
    table.until_ended(SECOND, &[1]);
    assert!(matches!(verdict, Some(Ending::Desync(_))));
    assert_eq!(table.guest(1).ending(), verdict.as_ref());
}

#[test]
fn nobody_waits_for_a_guest_that_left_whenever_its_connection_breaks() {
    for kind in BREAKS {
        for leaves_at in [1, 3, 4, 6, 15] {
            for start in 0..20 {
                let mut table = lobby();
                run(&mut table, 70, kind, &[start], |table, frame| {
                    confirm_and_begin(table, frame, None);
                    if frame == leaves_at {
                        table.guest(1).leave();
                    }
                });
                let (host, case) = (table.host(), format!("{kind:?} at frame {start}, leaving at {leaves_at}"));
                match host.game() {
                    Some(_) => assert_eq!(host.ending(), Some(&Ending::Dropped(seat(2))), "{case}"),
                    None => assert_eq!(host.confirmed().len(), 1, "{case}"),
                }
            }
        }
    }
}

#[test]
fn a_guest_that_is_back_before_the_host_notices_has_one_place_in_the_lobby() {
    let mut table = lobby();
    table.guest(1).confirm();
    run(&mut table, 30, Break::BothWays, &[10], |_, _| ());
    let expected = [table.id(2), table.id(1)];
    assert_eq!(table.host().confirmed().collect::<Vec<_>>(), expected);
}

#[test]
fn the_refusal_of_an_earlier_confirmation_does_not_undo_a_later_one() {
    let mut table = Table::new(1);
    let guest = table.connect(link(200, 0.0));
    table.host().begin(Setup { bots: 1, ..setup(None) }).unwrap();
    table.guest(guest).confirm();
    table.run(9);
    table.host().leave();
    table.guest(guest).leave();
    table.guest(guest).confirm();
    table.until(SECOND, |table| table.host().confirmed().len() == 1);
    table.host().begin(setup(Some(LENGTH))).unwrap();
    assert_eq!(table.finish(3 * SECOND, &[guest]), Ending::Finished);
}

#[test]
fn a_host_that_leaves_at_the_last_tick_ends_the_match_alike_for_all() {
    for frames in 18..32 {
        let mut table = Table::begun(1, 2, good(), setup(Some(LENGTH)));
        table.set_link(2, link(120, 0.0));
        table.run(frames);
        table.host().leave();
        table.until_ended(SECOND, &[0, 1, 2]);
        let verdict = table.host().ending().unwrap().clone();
        assert_told_once(&mut table, &verdict, &format!("after {frames} frames"));
    }
}

#[test]
fn a_seat_that_a_bot_always_had_is_not_reported_as_replaced() {
    let mut table = Table::begun(1, 1, good(), Setup { bots: 1, on_drop: OnDrop::Bot, ..setup(Some(60)) });
    table.run(20);
    table.host().leave();
    table.until_ended(2 * SECOND, &[1]);
    assert!(matches!(table.machines[1].news(), [Event::Replaced { seat: Seat::HOST, .. }, Event::Ended { .. }]));
}
