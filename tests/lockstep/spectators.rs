//! Guests that watch.

use crate::game::{Fault, Settings, Tally};
use crate::table::*;
use lync::lockstep::{EffectStatus, Ending, Event, Refusal, Replay, Seat, Setup, Status};
use lync::prelude::*;
use lync::sim::Link;

fn public(setup: Setup<Settings>) -> Setup<Settings> {
    Setup { spectators: 2, ..setup }
}

fn watch(table: &mut Table, link: Link) -> usize {
    let spectator = table.connect(link);
    table.guest(spectator).spectate();
    spectator
}

fn lag(table: &mut Table, spectator: usize) -> u64 {
    table.host().confirmed_tick().since(table.guest(spectator).tick())
}

#[test]
fn a_spectator_who_asks_before_or_during_a_match_plays_it_as_the_players_confirm_it() {
    for setup in [delayed(8, Some(900)), guessing(0, 16, Some(900))] {
        let mut table = Table::new(1);
        let (player, early) = (table.connect(link(100, 0.05)), watch(&mut table, link(150, 0.05)));
        table.guest(player).confirm();
        table.run(2 * SECOND);
        assert!(table.guest(early).status() == Status::Waiting && table.host().confirmed().len() == 1);
        table.host().begin(public(setup)).unwrap();
        table.run(8 * SECOND);
        let late = watch(&mut table, link(150, 0.05));
        table.run(2 * SECOND);
        assert!(table.sim.server().game.spectators().collect::<Vec<_>>() == [table.id(early), table.id(late)]);
        assert_eq!(table.finish(10 * SECOND, &[0, player, early, late]), Ending::Finished);
        assert_eq!((table.machines[early].first_turn, table.machines[late].first_turn > 400), (0, true));
        for spectator in [early, late] {
            assert_eq!(table.guest(spectator).rollbacks().count, 0);
            let machine = &table.machines[spectator];
            assert!(machine.given.is_empty() && machine.events[0] == Event::Started { seat: None, key: None });
            assert!(machine.effects.len() > 50);
            assert!(machine.effects.iter().all(|event| event.status != EffectStatus::Cancelled));
        }
    }
}

#[test]
fn nobody_watches_unless_the_host_has_made_room_and_one_who_leaves_frees_its_place() {
    let mut table = Table::begun(2, 1, Link::default(), setup(None));
    let stranger = watch(&mut table, Link::default());
    table.run(20);
    assert_eq!(table.machines[stranger].events, [Event::Refused(Refusal::NoRoomToWatch)]);
    assert!(table.guest(stranger).game().is_none());

    let mut table = Table::begun(2, 1, Link::default(), public(setup(None)));
    let [first, _, third] = [(); 3].map(|()| watch(&mut table, Link::default()));
    table.run(20);
    assert_eq!(table.machines[third].events, [Event::Refused(Refusal::NoRoomToWatch)]);
    table.guest(first).leave();
    table.run(3);
    table.guest(third).spectate();
    table.run(20);
    assert_eq!(
        (table.guest(first).ending().cloned(), table.guest(third).status()),
        (Some(Ending::Cut), Status::Playing)
    );
    Replay::<Tally>::open(&table.guest(first).replay().unwrap()).unwrap().verify().unwrap();
}

#[test]
fn the_match_never_waits_for_a_spectator_and_one_that_was_frozen_skips_ahead() {
    let mut table = Table::begun(3, 1, link(40, 0.0), public(setup(Some(900))));
    let spectator = watch(&mut table, link(40, 0.0));
    table.run(100);
    let stalls = table.host().stalls();
    table.machines[spectator].frozen = true;
    table.run(8 * SECOND);
    assert_eq!((table.host().stalls(), table.machines[0].news()), (stalls, &[][..]));
    table.machines[spectator].frozen = false;
    table.run(SECOND / 2);
    assert!(lag(&mut table, spectator) < 15);
    assert_eq!(table.finish(10 * SECOND, &[0, 1, spectator]), Ending::Finished);
}

#[test]
fn a_spectator_keeps_in_hand_what_its_link_needs_and_no_more() {
    let mut table = Table::begun(4, 1, Link::default(), public(setup(None)));
    let spectator = watch(&mut table, link(150, 0.02));
    table.run(10 * SECOND);
    let (stalls, idle) = (table.guest(spectator).stalls(), table.machines[spectator].idle_frames);
    table.run(60 * SECOND);
    let (stalls, idle) = (table.guest(spectator).stalls() - stalls, table.machines[spectator].idle_frames - idle);
    assert!(stalls <= 10 && idle < 60 && lag(&mut table, spectator) < 45, "{stalls} stalls, {idle} idle frames");
    table.set_link(spectator, link(20, 0.0));
    table.run(30 * SECOND);
    assert!(lag(&mut table, spectator) <= 8, "{}", lag(&mut table, spectator));
}

#[test]
fn a_spectator_that_plays_wrongly_ends_alone() {
    for (fault, tick) in [(Fault::Miscount, 120), (Fault::EndEarly, 101)] {
        let mut table = Table::begun(5, 1, link(40, 0.0), public(setup(Some(300))));
        let spectator = watch(&mut table, link(40, 0.0));
        table.machines[spectator].fault = Some((100, fault));
        table.run(200);
        assert_eq!(table.guest(spectator).ending(), Some(&Ending::Diverged(Tick(tick))));
        assert_eq!(table.host().spectators().len(), 0);
        assert_eq!(table.finish(5 * SECOND, &[0, 1]), Ending::Finished);
    }
}

#[test]
fn a_spectator_sees_a_pause_and_every_kind_of_ending_at_its_tick() {
    type Exit = fn(&mut Table);
    let exits: [(Exit, Ending); 3] = [
        (|table| table.host().end(), Ending::Stopped),
        (|table| table.guest(1).leave(), Ending::Dropped(seat(1))),
        (|table| table.host().leave(), Ending::Dropped(Seat::HOST)),
    ];
    for (exit, ending) in exits {
        let mut table = Table::begun(6, 1, link(40, 0.0), public(guessing(1, 16, None)));
        let spectator = watch(&mut table, link(200, 0.1));
        table.run(3 * SECOND);
        table.set_link(1, down());
        table.run(2 * SECOND);
        assert_eq!(table.guest(spectator).status(), Status::Paused);
        table.set_link(1, link(40, 0.0));
        table.run(3 * SECOND);
        exit(&mut table);
        assert_eq!(table.finish(5 * SECOND, &[0, spectator]), ending);
        assert_eq!(table.machines[spectator].news(), table.machines[0].news());
    }
}

#[test]
fn a_spectator_sees_its_match_out_though_the_next_has_begun_and_can_then_watch_that() {
    let mut table = Table::begun(7, 0, Link::default(), Setup { bots: 1, ..public(setup(Some(400))) });
    table.run(390);
    let spectator = watch(&mut table, link(20, 0.0));
    table.until(SECOND, |table| table.host().ending().is_some());
    let replay = table.host().replay();
    table.host().begin(Setup { bots: 2, ..public(setup(Some(100))) }).unwrap();
    table.until_ended(SECOND, &[spectator]);
    assert!(table.guest(spectator).replay() == replay);
    table.guest(spectator).spectate();
    table.run(10);
    assert_eq!(table.finish(3 * SECOND, &[0, spectator]), Ending::Finished);
}

#[test]
fn a_spectator_that_connects_again_goes_on_where_it_was() {
    let mut table = Table::begun(8, 1, link(40, 0.0), public(setup(Some(700))));
    let spectator = watch(&mut table, link(40, 0.1));
    for _ in 0..5 {
        table.run(100);
        table.reconnect(spectator, link(40, 0.1));
    }
    assert_eq!(table.finish(10 * SECOND, &[0, 1, spectator]), Ending::Finished);
    assert_eq!(table.machines[spectator].turns.len(), 700);
}

#[test]
fn a_spectator_that_loses_the_host_plays_what_it_has_and_ends() {
    for shuts_down in [true, false] {
        let mut table = Table::begun(9, 1, link(40, 0.0), Setup { timeout: 60 * FRAME, ..public(setup(None)) });
        let spectator = watch(&mut table, link(40, 0.0));
        table.run(100);
        if shuts_down {
            table.sim.server().shut_down()
        } else {
            table.set_link(spectator, down())
        }
        let frames = table.until_ended(40 * SECOND, &[spectator]);
        assert_eq!(table.guest(spectator).ending(), Some(&Ending::Dropped(Seat::HOST)));
        assert_eq!(frames < SECOND, shuts_down);
        Replay::<Tally>::open(&table.guest(spectator).replay().unwrap()).unwrap().verify().unwrap();
    }
}
