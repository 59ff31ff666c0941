//! Players that go silent, come back or leave.

use crate::game::{BOT_KEYS, Fault, Settings, Tally};
use crate::table::*;
use lync::lockstep::{Ending, Event, KeyError, OnDrop, Refusal, Replay, Rollback, Seat, SeatKey, Setup, Status};
use lync::prelude::*;
use lync::sim::Link;
use std::time::Duration;

fn impatient(on_drop: OnDrop, length: u32) -> Setup<Settings> {
    Setup { on_drop, timeout: Duration::from_secs(3), ..setup(Some(length)) }
}

fn replacements(table: &Table, machine: usize) -> Vec<(Seat, Tick)> {
    let replacement =
        |event: &Event| if let &Event::Replaced { seat, tick } = event { Some((seat, tick)) } else { None };
    table.machines[machine].news().iter().filter_map(replacement).collect()
}

#[test]
fn when_one_of_three_leaves_the_other_two_see_it_at_the_same_tick() {
    for seed in 0..40 {
        let on_drop = [OnDrop::End, OnDrop::Bot][seed as usize % 2];
        let rough = Link { jitter: Duration::from_millis(40), ..link(60, 0.2) };
        let mut table = Table::begun(seed, 2, rough, impatient(on_drop, 400));
        table.set_link(1, link(10 * seed % 150, 0.1));
        table.run(100 + seed as usize);
        if seed % 4 < 2 {
            table.guest(2).leave()
        } else {
            table.crash(2)
        }
        let ending = table.finish(30 * SECOND, &[0, 1]);
        if on_drop == OnDrop::End {
            assert_eq!(ending, Ending::Dropped(seat(2)), "seed {seed}");
            continue;
        }
        assert_eq!(ending, Ending::Finished, "seed {seed}");
        let [(taken, tick)] = replacements(&table, 0)[..] else { panic!("seed {seed}") };
        assert_eq!((taken, replacements(&table, 1)), (seat(2), vec![(taken, tick)]), "seed {seed}");
        let keys: Vec<_> = table.machines[1].turns.iter().map(|inputs| inputs[2].keys).collect();
        assert!(!keys[..tick.0 as usize].contains(&BOT_KEYS) && keys[tick.0 as usize..].iter().all(|&k| k == BOT_KEYS));

        let mut watcher = Machine::new(0);
        let mut replay = Replay::<Tally>::open(&table.guest(1).replay().unwrap()).unwrap().play();
        (0..401).for_each(|_| watcher.frame(&mut replay));
        assert_eq!(watcher.news()[0], Event::Replaced { seat: taken, tick });
    }
}

#[test]
fn silence_pauses_the_match_for_all_and_it_goes_on_when_the_player_is_back() {
    let mut table = Table::begun(1, 2, link(40, 0.0), setup(Some(300)));
    table.run(100);
    table.set_link(2, down());
    table.run(SECOND);
    let paused_at = table.host().tick();
    table.run(9 * SECOND);
    for (machine, missing) in [(0, 2), (1, 2), (2, 0)] {
        assert_eq!(table.session(machine).status(), Status::Paused);
        let [(who, left)] = table.session(machine).missing().collect::<Vec<_>>()[..] else { panic!() };
        assert_eq!((who, left.as_secs_f64().round()), (seat(missing), 20.0));
    }
    assert_eq!(table.host().tick(), paused_at);
    table.set_link(2, link(40, 0.0));
    assert_eq!(table.finish(5 * SECOND, &[0, 1, 2]), Ending::Finished);
    for (machine, missing) in [(0, 2), (1, 2), (2, 0)] {
        assert_eq!(
            table.machines[machine].news()[..2],
            [Event::Reconnecting, Event::Returned].map(|new| new(seat(missing)))
        );
        assert_eq!(table.machines[machine].news().len(), 3);
    }
}

#[test]
fn a_client_that_connects_again_takes_its_seat_and_loses_no_input() {
    let mut table = Table::begun(2, 2, link(40, 0.1), setup(Some(300)));
    table.run(100);
    table.set_link(1, down());
    table.run(22 * SECOND);
    assert!(!table.sim.client(table.id(1)).is_connected());
    table.reconnect(1, link(40, 0.1));
    assert_eq!(table.finish(8 * SECOND, &[0, 1, 2]), Ending::Finished);
    let played: Vec<_> = table.machines[2].turns[5..].iter().map(|inputs| inputs[1].clone()).collect();
    assert_eq!(played, table.machines[1].given[..295]);
}

#[test]
fn a_restarted_program_that_catches_up_wrongly_is_a_desync() {
    let mut table = Table::begun(3, 1, link(40, 0.0), setup(None));
    table.run(200);
    let key = table.guest(1).key().unwrap();
    table.crash(1);
    let restarted = table.connect(link(40, 0.0));
    table.machines[restarted].fault = Some((10, Fault::Miscount));
    table.guest(restarted).reclaim(key);
    table.until_ended(3 * SECOND, &[0, restarted]);
    assert!(matches!(table.guest(restarted).ending(), Some(Ending::Desync(_))));
}

#[test]
fn nobody_else_can_take_the_seat() {
    let mut table = Table::begun(4, 1, Link::default(), setup(None));
    table.run(50);
    let key = table.guest(1).key().unwrap().to_string();
    table.crash(1);
    table.run(SECOND);
    let mut twin = Table::begun(4, 1, Link::default(), setup(None));
    twin.run(2);
    let near_miss = format!("{}{}", &key[..key.len() - 1], if key.ends_with('0') { 1 } else { 0 });

    let stranger = table.connect(Link::default());
    for guess in [twin.guest(1).key().unwrap(), near_miss.parse().unwrap()] {
        table.guest(stranger).reclaim(guess);
        table.run(3);
    }
    table.guest(stranger).confirm();
    table.run(3);
    let refusals = [Refusal::UnknownKey, Refusal::UnknownKey, Refusal::Begun];
    assert_eq!(table.machines[stranger].events, refusals.map(Event::Refused));
    assert_eq!(table.host().status(), Status::Paused);
}

#[test]
fn an_old_run_that_returns_after_a_new_one_has_played_drops_the_inputs_that_never_arrived() {
    let mut table = Table::begun(5, 1, link(60, 0.0), setup(Some(400)));
    table.run(100);
    let key = table.guest(1).key().unwrap();
    table.set_link(1, down());
    let new = table.connect(link(60, 0.0));
    table.guest(new).reclaim(key);
    table.run(100);
    table.reconnect(1, link(60, 0.0));
    assert_eq!(table.finish(10 * SECOND, &[0, 1]), Ending::Finished);
    assert_eq!(table.guest(new).ending(), Some(&Ending::Dropped(seat(1))));
}

#[test]
fn after_the_timeout_the_seat_is_gone_for_good() {
    let mut table = Table::begun(6, 1, link(20, 0.0), impatient(OnDrop::Bot, 1000));
    table.run(50);
    let key = table.guest(1).key().unwrap();
    table.crash(1);
    let frames = table.until(4 * SECOND, |table| !replacements(table, 0).is_empty());
    assert!((3 * SECOND..3 * SECOND + 10).contains(&frames), "{frames}");
    let late = table.connect(Link::default());
    table.guest(late).reclaim(key);
    table.run(3);
    assert_eq!(table.machines[late].events, [Event::Refused(Refusal::UnknownKey)]);
    assert_eq!(table.host().status(), Status::Playing);
}

#[test]
fn a_guest_that_stays_connected_but_stops_playing_counts_as_silent() {
    let mut table = Table::begun(7, 2, link(20, 0.0), impatient(OnDrop::End, 1000));
    table.run(50);
    table.machines[2].speed = 0.0;
    assert_eq!(table.finish(4 * SECOND, &[0, 1]), Ending::Dropped(seat(2)));
    assert_eq!(table.guest(2).ending(), Some(&Ending::Dropped(seat(2))));
}

#[test]
fn the_host_can_unseat_a_guest_without_waiting() {
    let mut table = Table::begun(7, 2, link(20, 0.0), impatient(OnDrop::Bot, 100));
    table.run(50);
    table.host().unseat(seat(1));
    assert_eq!(table.finish(SECOND + 10, &[0, 2]), Ending::Finished);
    assert_eq!(table.guest(1).ending(), Some(&Ending::Dropped(seat(1))));
}

#[test]
fn a_host_that_freezes_for_a_while_pauses_its_guests_and_blames_none_of_them() {
    let mut table = Table::begun(8, 2, link(40, 0.0), setup(Some(200)));
    table.run(50);
    table.machines[0].frozen = true;
    table.run(5 * SECOND);
    assert_eq!(table.machines[2].news(), [Event::Reconnecting(Seat::HOST)]);
    (table.machines[0].frozen, table.machines[0].speed) = (false, 5.0 * SECOND as f64);
    table.step();
    table.machines[0].speed = 1.0;
    assert_eq!(table.finish(5 * SECOND, &[0, 1, 2]), Ending::Finished);
    assert_eq!((table.machines[0].news().len(), &table.machines[2].news()[1]), (1, &Event::Returned(Seat::HOST)));
}

#[test]
fn without_the_host_the_guests_end_or_play_on_with_bots() {
    type Exit = fn(&mut Table);
    let freeze: Exit = |table| table.machines[0].frozen = true;
    let exits: [(Exit, bool); 3] =
        [(freeze, true), (|table| table.sim.server().shut_down(), false), (|table| table.host().leave(), false)];
    for ((exit, waits), on_drop) in exits.into_iter().flat_map(|exit| [(exit, OnDrop::End), (exit, OnDrop::Bot)]) {
        let mut table = Table::begun(9, 2, link(40, 0.0), impatient(on_drop, 200));
        table.run(50);
        exit(&mut table);
        table.run(2 * SECOND);
        assert_eq!(table.guest(1).status() == Status::Paused, waits);
        table.until_ended(5 * SECOND, &[1, 2]);
        if on_drop == OnDrop::End {
            assert_eq!(table.guest(1).ending(), Some(&Ending::Dropped(Seat::HOST)));
        } else {
            assert_eq!(table.guest(1).ending(), Some(&Ending::Finished));
            let bots = table.machines[1].turns[199].iter().map(|input| input.keys == BOT_KEYS);
            assert_eq!((bots.collect::<Vec<_>>(), replacements(&table, 1).len()), (vec![true, false, true], 2));
        }
        Replay::<Tally>::open(&table.guest(1).replay().unwrap()).unwrap().verify().unwrap();
    }
}

#[test]
fn whatever_befalls_the_guests_those_who_stay_agree() {
    for seed in 0..70 {
        let (mut random, rough) = (fastrand::Rng::with_seed(seed), Link { jitter: FRAME * 2, ..link(50, 0.15) });
        let on_drop = if seed % 3 == 0 { OnDrop::End } else { OnDrop::Bot };
        let rollback = (seed >= 45).then_some(Rollback { delay: random.u32(0..=2), window: random.u32(4..30) });
        let mut table = Table::begun(seed, 4, rough, Setup { rollback, ..impatient(on_drop, 500) });
        table.until(5 * SECOND, |table| (1..=4).all(|guest| table.guest(guest).key().is_some()));
        let mut holders = [2, 3, 4];
        for _ in 0..12 {
            table.run(random.usize(1..90));
            let holder = &mut holders[random.usize(..3)];
            match (random.u8(..12), table.guest(*holder).key()) {
                (0, _) => table.guest(*holder).leave(),
                (1..=3, _) => table.set_link(*holder, down()),
                (4..=6, _) => table.reconnect(*holder, rough),
                (7..=9, Some(key)) => {
                    table.crash(*holder);
                    *holder = table.connect(rough);
                    table.guest(*holder).reclaim(key);
                }
                _ => table.set_link(*holder, rough),
            }
        }
        let ending = table.finish(60 * SECOND, &[0, 1]);
        assert!(
            matches!(ending, Ending::Finished | Ending::Dropped(_)) && ending != Ending::Dropped(seat(1)),
            "seed {seed}: {ending}"
        );
        assert_eq!(replacements(&table, 0), replacements(&table, 1), "seed {seed}");
        let reasons: Vec<_> = table.sim.server().events().collect();
        assert!(
            !reasons.iter().any(|event| matches!(event, ServerEvent::Left { reason: Reason::Protocol(_), .. })),
            "seed {seed}: {reasons:?}"
        );
    }
}

#[test]
fn a_key_works_as_people_save_it_and_stays_out_of_logs() {
    let text = "seat1-00ab23456789abcdef0123456789abcd";
    let key: SeatKey = text.parse().unwrap();
    assert_eq!((key.to_string().as_str(), format!("{key:?}").as_str()), (text, "SeatKey(..)"));
    assert_eq!(format!("\u{feff} \"{}\"\r\n", text.to_uppercase()).parse(), Ok(key));
    assert_eq!(text.replace("seat1", "seat2").parse::<SeatKey>(), Err(KeyError::Version(2)));
    for bad in ["", &text[..30], &text[1..], &text.replace('d', "z")] {
        assert_eq!(bad.parse::<SeatKey>(), Err(KeyError::Malformed));
    }
}

#[test]
fn time_spent_loading_at_the_start_is_nobodys_silence() {
    for loading_frame in 0..2 {
        let mut table = Table::begun(1, 1, link(200, 0.0), impatient(OnDrop::End, 60));
        table.run(loading_frame);
        // The host tells of ten seconds that passed before its guest could have heard of the match.
        table.machines[0].speed = 600.0;
        table.step();
        table.machines[0].speed = 1.0;
        assert_eq!(table.finish(10 * SECOND, &[0, 1]), Ending::Finished);
        assert!(matches!(table.machines[0].news(), [Event::Ended { .. }]), "{:?}", table.machines[0].news());
    }
}

#[test]
fn a_guest_that_never_answers_the_start_still_times_out() {
    let mut table = Table::begun(1, 1, link(200, 0.0), impatient(OnDrop::End, 600));
    table.crash(1);
    assert!((3 * SECOND..4 * SECOND).contains(&table.until_ended(10 * SECOND, &[0])));
    assert_eq!(table.host().ending(), Some(&Ending::Dropped(seat(1))));
}

#[test]
fn a_claim_that_arrives_after_that_of_the_next_connection_does_not_take_the_seat() {
    for frames in (0..150).step_by(5) {
        let mut table = Table::begun(1, 1, Link::default(), setup(Some(60)));
        table.run(20);
        table.reconnect(1, link(600, 0.0));
        table.run(frames);
        table.reconnect(1, Link::default());
        assert_eq!(table.finish(5 * SECOND, &[0, 1]), Ending::Finished, "after {frames} frames");
    }
}

#[test]
fn a_connection_that_is_older_than_the_holders_can_still_claim_the_seat() {
    let mut table = Table::new(1);
    let [older, holder] = [(); 2].map(|()| table.connect(Link::default()));
    table.guest(holder).confirm();
    table.run(10);
    table.host().begin(setup(Some(100))).unwrap();
    table.run(20);
    let key = table.guest(holder).key().unwrap();
    table.guest(older).reclaim(key);
    assert_eq!(table.finish(5 * SECOND, &[0, older]), Ending::Finished);
}
