//! Confirming and beginning.

use crate::game::{BOT_KEYS, Duel, NetClient, Sequel, Settings, Tally};
use crate::table::*;
use lync::lockstep::{Delay, Ending, Event, Lockstep, OnDrop, Refusal, Session, Setup, Status};
use lync::prelude::*;
use lync::sim::Link;
use std::time::Duration;

#[test]
fn those_who_confirm_begin_with_the_hosts_seed_and_settings_and_the_rest_stay_out() {
    let mut table = Table::new(1);
    let [idle, second, first, fickle] = [(); 4].map(|()| table.connect(link(50, 0.0)));
    for guest in [first, fickle, second] {
        table.guest(guest).confirm();
        table.run(10);
    }
    table.guest(fickle).leave();
    table.run(10);
    let ids = [first, fickle, second].map(|guest| table.id(guest));
    assert_eq!(table.machines[0].events[..3], ids.map(Event::Confirmed));
    assert_eq!(table.machines[0].events[3..], [Event::Withdrew(ids[1])]);

    table.host().begin(Setup { bots: 1, seed: None, ..setup(Some(100)) }).unwrap();
    table.run(10);
    assert_eq!((table.host().client(seat(1)), table.host().seat_of(ids[2])), (Some(ids[0]), Some(seat(2))));
    let start = table.host().start().cloned().unwrap();
    assert_eq!((start.players, &start.settings), (4, &Settings { length: Some(100) }));
    for (machine, index) in [(first, 1), (second, 2)] {
        assert_eq!(table.guest(machine).start(), Some(&start));
        let key = table.guest(machine).key();
        assert_eq!(table.machines[machine].events, [Event::Started { seat: Some(seat(index)), key }]);
    }
    assert_eq!(table.finish(3 * SECOND, &[0, first, second]), Ending::Finished);
    assert_eq!(table.guest(idle).status(), Status::Waiting);
    assert_eq!(table.guest(fickle).status(), Status::Waiting);
}

#[test]
fn a_guest_can_confirm_before_it_connects_and_withdraws_by_going() {
    let (mut table, mut client) = (Table::new(1), NetClient::new());
    client.game.confirm();
    let id = table.sim.try_connect(client, Link::default()).unwrap();
    table.sim.run(3);
    table.sim.disconnect(id);
    table.sim.run(1);
    assert_eq!(table.host().events().collect::<Vec<_>>(), [Event::Confirmed(id), Event::Withdrew(id)]);
    assert_eq!(table.host().confirmed().len(), 0);
}

#[test]
fn a_ninth_player_and_a_latecomer_are_told_why_they_have_no_seat() {
    let mut table = Table::new(1);
    for _ in 0..8 {
        let guest = table.connect(Link::default());
        table.guest(guest).confirm();
        table.run(2);
    }
    table.host().begin(setup(None)).unwrap();
    table.guest(8).confirm();
    table.run(3);
    assert_eq!(table.machines[8].events, [Refusal::Full, Refusal::Begun].map(Event::Refused));
}

#[test]
fn a_setup_outside_its_limits_is_refused_by_name_and_changes_nothing() {
    let mut table = Table::new(1);
    let refusal = |table: &mut Table, setup| table.host().begin(setup).unwrap_err().to_string();
    assert!(refusal(&mut table, setup(None)).contains("wait for a guest's `confirm`"));
    let guest = table.connect(Link::default());
    table.guest(guest).confirm();
    table.run(3);
    assert!(refusal(&mut table, Setup { bots: 7, ..setup(None) }).contains("is 9, but must be in 2..=8"));
    assert!(refusal(&mut table, Setup { delay: Delay::Ticks(0), ..setup(None) }).contains("`delay` is 0"));
    assert!(refusal(&mut table, Setup { timeout: Duration::MAX, ..setup(None) }).contains("timeout"));
    assert!(Session::<Tally>::local(usize::MAX, Setup { bots: 2, ..setup(None) }).is_err());
    table.host().begin(setup(Some(20))).unwrap();
    assert!(refusal(&mut table, setup(None)).contains("a match is on"));
    assert_eq!(table.finish(SECOND, &[0, 1]), Ending::Finished);
}

#[test]
fn matches_follow_each_other_on_the_same_connections_untouched_by_late_packets() {
    let late = Link { jitter: Duration::from_millis(150), duplicate: 0.5, ..link(20, 0.1) };
    let mut table = Table::begun(2, 2, late, setup(Some(40)));
    for round in 0..20 {
        assert_eq!(table.finish(20 * SECOND, &[0, 1, 2]), Ending::Finished, "round {round}");
        (1..=2).for_each(|guest| table.guest(guest).confirm());
        table.until(5 * SECOND, |table| table.host().confirmed().len() == 2);
        table.host().begin(setup(Some(40))).unwrap();
        table.until(5 * SECOND, |table| (1..=2).all(|guest| table.guest(guest).ending().is_none()));
    }
}

#[test]
fn each_match_has_a_seed_of_its_own_unless_the_host_gives_one() {
    let seed = || Session::<Tally>::local(1, Setup::default()).unwrap().start().unwrap().seed;
    assert_ne!(seed(), seed());
}

#[test]
fn another_version_of_the_game_is_refused_in_the_handshake() {
    #[schema]
    struct Newer {
        game: Lockstep<Sequel>,
    }

    let (mut table, mut client) = (Table::new(1), NewerClient::new());
    client.attach(table.sim.transport(Link::default()));
    for _ in 0..3 {
        client.receive();
        client.flush();
        table.step();
    }
    let Some(ClientEvent::Disconnected { reason: Reason::Schema(text) }) = client.events().last() else { panic!() };
    assert!(text.contains("version 1") && text.contains("version 2"), "{text}");
}

#[test]
fn a_game_for_two_never_meets_another_number_of_players() {
    #[schema]
    struct Ring {
        game: Lockstep<Duel>,
    }

    let mut sim = lync::sim::Sim::<Ring>::new(1, Config::default());
    let guests = [(); 2].map(|()| sim.connect(Link::default()));
    guests.into_iter().for_each(|guest| sim.client(guest).game.confirm());
    sim.run(3);
    assert_eq!(sim.client(guests[1]).game.events().collect::<Vec<_>>(), [Event::Refused(Refusal::Full)]);
    assert!(Session::<Duel>::local(1, setup(None)).is_err());
    let solo = Session::<Tally>::local(1, setup(None)).unwrap().replay().unwrap();
    assert!(
        lync::lockstep::Replay::<Duel>::open(&solo).unwrap_err().to_string().contains("is 1, but must be in 2..=2")
    );
}

#[test]
fn a_late_player_takes_a_bots_seat_if_the_setup_says_so_and_is_then_like_any_other() {
    for (setup, played) in [(setup(Some(900)), 50), (setup(Some(900)), 400), (guessing(0, 16, Some(900)), 400)] {
        let setup = Setup { bots: 1, late_players: true, spectators: 1, on_drop: OnDrop::Bot, ..setup };
        let mut table = Table::begun(1, 1, link(60, 0.05), setup);
        let [spectator, late, later] = [(); 3].map(|()| table.connect(link(60, 0.05)));
        table.guest(spectator).spectate();
        table.run(played);
        table.guest(late).confirm();
        table.run(2 * SECOND);
        table.guest(later).confirm();
        table.run(2 * SECOND);
        assert_eq!(table.machines[later].events, [Event::Refused(Refusal::Full)]);
        assert_eq!((table.guest(late).seat(), table.machines[late].first_turn > 0), (Some(seat(2)), played > 240));
        table.guest(late).leave();
        assert_eq!(table.finish(15 * SECOND, &[0, 1, spectator]), Ending::Finished);

        let inputs = table.machines[0].turns.iter().map(|inputs| &inputs[2]);
        let own: Vec<_> = inputs.skip(played).skip_while(|input| input.keys == BOT_KEYS).collect();
        let given: Vec<_> = table.machines[late].given[..150].iter().collect();
        assert!(own.windows(150).take(6).any(|played| played == given));
        for machine in [0, 1, spectator] {
            let news = table.machines[machine].news();
            assert!(matches!(news, [Event::Joined(seat), Event::Replaced { .. }, _] if seat.index() == 2), "{news:?}");
        }
    }
}

#[test]
fn a_late_player_that_never_gives_an_input_leaves_its_seat_to_the_bot_and_gets_no_other() {
    let mut table = Table::begun(1, 1, Link::default(), Setup { bots: 2, late_players: true, ..setup(Some(200)) });
    let late = table.connect(link(100, 0.0));
    table.guest(late).confirm();
    table.until(SECOND, |table| table.host().client(seat(2)).is_some());
    table.guest(late).leave();
    table.guest(late).confirm();
    assert_eq!(table.finish(5 * SECOND, &[0, 1]), Ending::Finished);
    assert_eq!(table.machines[late].events, [Event::Refused(Refusal::Begun)]);
}
