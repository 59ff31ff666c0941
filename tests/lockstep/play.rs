//! Inputs, delay and pace.

use crate::game::{BOT_KEYS, Move, Tally};
use crate::table::*;
use lync::lockstep::{Delay, Ending, Session, Setup, Status};
use lync::prelude::*;
use lync::sim::Link;
use std::time::Duration;

#[test]
fn an_hour_at_100_ms_with_5_percent_loss_ends_with_equal_hashes_and_hardly_a_stall() {
    const HOUR: usize = 3600 * SECOND;
    let mut table = Table::begun(1, 1, link(100, 0.05), delayed(6, Some(HOUR as u32)));
    assert_eq!(table.finish(HOUR + HOUR / 1000, &[0, 1]), Ending::Finished);
    assert_eq!(table.host().hashes().count(), 3601);
    for machine in 0..2 {
        let (stalls, idle) = (table.session(machine).stalls() as usize, table.machines[machine].idle_frames);
        println!("machine {machine}: {stalls} of {HOUR} ticks stalled, and {idle} frames played no tick");
        assert!(stalls < HOUR / 1000 && idle < HOUR / 1000);
        assert_eq!(table.machines[machine].news().len(), 1, "it never paused");
    }
}

#[test]
fn a_delay_that_is_too_short_for_the_link_shows_as_stalls_and_does_no_other_harm() {
    let mut table = Table::begun(1, 1, link(100, 0.05), delayed(2, Some(600)));
    assert_eq!(table.finish(30 * SECOND, &[0, 1]), Ending::Finished);
    assert!(table.host().stalls() > 60 && table.machines[0].idle_frames > 60);
}

#[test]
fn every_input_arrives_in_order_after_the_delay_on_any_link() {
    for (seed, guests) in (0..14).map(|seed| (seed, 1 + seed as usize % 7)) {
        let rough = Link { jitter: Duration::from_millis(60), duplicate: 0.1, burst: 3.0, ..link(60, 0.25) };
        let mut table = Table::begun(seed, guests, rough, setup(Some(300)));
        let everyone: Vec<_> = (0..=guests).collect();
        assert_eq!(table.finish(60 * SECOND, &everyone), Ending::Finished, "seed {seed}");
        for seat in everyone {
            let played: Vec<_> = table.machines[0].turns.iter().map(|inputs| inputs[seat].clone()).collect();
            assert_eq!(played[..5], vec![Move::default(); 5]);
            assert_eq!(played[5..], table.machines[seat].given[..295], "seed {seed}");
        }
    }
}

#[test]
fn one_lost_packet_each_way_causes_no_stall() {
    let mut table = Table::begun(2, 1, link(100, 0.0), setup(None));
    table.run(5 * SECOND);
    let mut stalls_after_losing = |packets| {
        let before = table.host().stalls() + table.guest(1).stalls();
        for _ in 0..10 {
            table.set_link(1, link(100, 1.0));
            table.run(packets);
            table.set_link(1, link(100, 0.0));
            table.run(31);
        }
        table.host().stalls() + table.guest(1).stalls() - before
    };
    assert_eq!(stalls_after_losing(1), 0);
    assert!(stalls_after_losing(5) > 0);
}

#[test]
fn a_machine_that_runs_fast_is_slowed_without_anyone_stalling() {
    for fast in 0..3 {
        let mut table = Table::begun(3, 2, link(40, 0.0), delayed(7, None));
        table.machines[fast].speed = 1.03;
        table.run(60 * SECOND);
        let ticks = [0, 1, 2].map(|machine| table.session(machine).tick().0);
        assert!(ticks.iter().all(|ticks| (3590..=3605).contains(ticks)), "{ticks:?}");
        assert_eq!([0, 1, 2].map(|machine| table.session(machine).stalls()), [0; 3]);
    }
}

#[test]
fn a_delay_from_the_round_trip_covers_the_way_between_the_two_furthest_players() {
    for (guests, round_trip, delay) in [(1, 10, 4), (1, 190, 9), (2, 190, 15), (7, 110, 11)] {
        let setup = Setup { delay: Delay::FromRoundTrip, ..setup(Some(1800)) };
        let mut table = Table::begun(4, guests, link(round_trip, 0.05), setup);
        assert_eq!(table.finish(31 * SECOND, &[0, guests]), Ending::Finished);
        assert_eq!((table.host().delay(), table.guest(1).delay()), (delay, delay));
        assert!(table.guest(guests).stalls() <= 9, "{guests} guests: {}", table.guest(guests).stalls());
    }
}

#[test]
fn inputs_too_large_for_a_datagram_arrive_all_the_same() {
    for (guests, orders) in [(7, 100), (2, 600), (1, 4000)] {
        let mut table = Table::begun(5, guests, link(40, 0.1), setup(Some(200)));
        table.machines.iter_mut().for_each(|machine| machine.orders = orders);
        assert_eq!(table.finish(60 * SECOND, &[0, 1, guests]), Ending::Finished);
        assert_eq!(table.machines[0].turns[199][1], table.machines[1].given[194]);
    }
}

#[test]
fn the_game_cannot_tell_a_local_match_from_one_over_the_network() {
    let with_a_bot = Setup { bots: 1, ..setup(Some(200)) };
    let mut table = Table::begun(6, 1, link(80, 0.1), with_a_bot);
    table.finish(10 * SECOND, &[0, 1]);
    let turns = table.machines[1].turns.clone();
    assert!(turns[5..].iter().all(|inputs| inputs[2].keys == BOT_KEYS));

    let mut local = Session::<Tally>::local(3, setup(Some(200))).unwrap();
    while local.ending().is_none() {
        local.advance(FRAME, |game, seat| turns[game.ticks as usize][seat.index()].clone()).unwrap();
    }
    assert_eq!(local.game(), table.guest(1).game());
}

#[test]
fn input_is_asked_for_once_a_tick_at_any_frame_rate() {
    for frames in [7, 30, 60, 144, 1000] {
        let (mut session, mut asked) = (Session::<Tally>::local(1, setup(None)).unwrap(), 0u64);
        for _ in 0..10 * frames {
            let count = |_: &Tally, _| {
                asked += 1;
                Move::default()
            };
            session.advance(Duration::from_secs(1) / frames, count).unwrap();
            assert!((0.0..=1.0).contains(&session.phase()));
        }
        assert!(asked == session.tick().0 && asked.abs_diff(600) <= 1, "{asked} ticks at {frames} frames a second");
    }
}

#[test]
fn frames_that_jitter_play_one_tick_each_and_a_freeze_is_not_made_up_for() {
    let mut session = Session::<Tally>::local(1, setup(None)).unwrap();
    let mut ticks = |elapsed| session.advance(elapsed, |_, _| Move::default()).unwrap().len();
    assert!((0..600).all(|frame| ticks(FRAME.mul_f64([1.3, 0.7, 0.7, 1.3][frame % 4])) == 1));
    assert_eq!((ticks(Duration::MAX), ticks(FRAME)), (15, 1));
}

#[test]
fn a_players_own_input_is_rounded_as_the_others_see_it() {
    let mut session = Session::<Tally>::local(1, setup(None)).unwrap();
    let mut turns = session.advance(FRAME, |_, _| Move { tilt: 0.3, ..Move::default() }).unwrap();
    assert_eq!(turns.next().unwrap().inputs[0].tilt, 0.25);
}

#[test]
fn a_bad_input_is_an_error_that_names_it_and_loses_no_tick() {
    let mut session = Session::<Tally>::local(1, setup(None)).unwrap();
    let third_is_bad = |game: &Tally, _| Move { keys: if game.ticks == 2 { 16 } else { 1 }, ..Move::default() };
    assert_eq!(session.advance(3 * FRAME, third_is_bad).unwrap_err().to_string(), "`keys`: 16 is outside 0..=15");
    let huge = session.advance(Duration::ZERO, |_, _| Move { orders: vec![0; 5000], ..Move::default() });
    assert_eq!(huge.unwrap_err().to_string(), "an input of 5003 bytes is over the limit of 4096");
    let turns = session.advance(Duration::ZERO, |_, _| Move::default()).unwrap();
    assert_eq!(turns.map(|turn| (turn.tick.0, turn.inputs[0].keys)).collect::<Vec<_>>(), [(0, 1), (1, 1), (2, 0)]);
}

#[test]
fn a_loop_with_no_cap_on_its_frame_rate_sends_little_more_than_one_at_the_tick_rate() {
    let mut table = Table::begun(7, 1, Link::default(), setup(None));
    table.run(SECOND);
    let id = table.id(1);
    let before = table.sim.client(id).bytes_sent();
    for _ in 0..SECOND {
        table.sim.step_server_with(|server| table.machines[0].frame(&mut server.game));
        for _ in 0..100 {
            let client = table.sim.client(id);
            client.receive();
            client.game.advance(FRAME / 100, |_, _| Move::default()).unwrap();
            client.flush();
        }
    }
    assert!(table.sim.client(id).bytes_sent() - before < 60 * 40);
    assert_eq!(table.guest(1).status(), Status::Playing);
    assert!(table.guest(1).tick() >= Tick(118));
}

#[test]
fn the_host_ends_a_match_at_the_same_tick_for_all() {
    let mut table = Table::begun(8, 3, link(80, 0.2), setup(None));
    table.run(100);
    table.host().end();
    assert_eq!(table.finish(3 * SECOND, &[0, 1, 2, 3]), Ending::Stopped);
}
