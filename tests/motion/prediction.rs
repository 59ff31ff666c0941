use crate::game::*;
use crate::rig::Rig;
use lync::motion::{Predict, Predicted, Step};
use lync::prelude::*;
use lync::sim::{Link, Sim};

fn own(sim: &mut Sim<Game>, client: ClientId) -> Hero {
    sim.client(client).heroes.own().unwrap().clone()
}

#[test]
fn a_players_own_move_shows_in_the_same_tick() {
    for link in [Link::default(), bad()] {
        let (mut sim, client, id) = playing(1, link);
        play(&mut sim, &running(1.0));
        assert!(own(&mut sim, client).pos[0] > 0.0);
        assert_eq!(sim.client(client).heroes.predicted().unwrap().velocity[0], SPEED / 2.0);
        assert_eq!(sim.server().heroes.get(id).unwrap().pos[0], 0.0);
    }
}

#[test]
fn a_run_is_drawn_evenly_at_any_frame_rate_by_a_host_and_a_guest() {
    for (frame_hz, link) in [(60, Link::default()), (144, Link::default()), (144, steady(40))] {
        let mut rig = Rig::<Game>::new(30, frame_hz, link);
        rig.server.heroes.spawn(rig.client.id().unwrap(), Hero::default()).unwrap();
        let mut last = 0.0;
        for frame in 0..2000 {
            rig.frame(|_| (), |client| client.heroes.input(&running(1.0)).unwrap());
            let x = rig.client.heroes.own().map_or(0.0, |hero| hero.pos[0]);
            let pace = (x - std::mem::replace(&mut last, x)) * frame_hz as f32 / SPEED;
            assert!(frame < 300 || (0.8..1.2).contains(&pace), "{pace} at {frame_hz} frames a second");
        }
    }
}

#[test]
fn rounding_causes_no_corrections_and_swallows_no_small_steps() {
    let (mut sim, client, id) = playing(1, steady(75));
    sim.server().heroes.update(id, |f| f.pos([0.0333, 0.0777]).velocity([0.123, 0.0])).unwrap();
    // Each step is a sixtieth of what the position's codec can tell.
    (0..600).for_each(|_| drop(play(&mut sim, &running(0.01))));
    (0..200).for_each(|_| drop(play(&mut sim, &Keys::default())));
    let real = sim.server().heroes.get(id).unwrap().clone();
    assert!((real.pos[0] - 1.037).abs() < 0.01, "{real:?}");
    assert_eq!((own(&mut sim, client), sim.client(client).heroes.stats().corrected), (real, 1));
}

#[test]
fn a_field_that_is_not_numbers_is_rounded_alike_on_both_sides() {
    #[replicate]
    #[derive(Clone, Default)]
    struct Tank {
        #[lync(quant(0.0..=1000.0, step = 0.1))]
        fuel: Option<f32>,
    }
    impl Predict for Tank {
        type Input = ();
        fn step(&mut self, _: Step<()>) {
            self.fuel = Some(self.fuel.unwrap_or_default() + 0.13);
        }
    }
    #[schema]
    struct Depot {
        tanks: Predicted<Tank>,
    }
    let mut sim = Sim::<Depot>::new(1, Config::default());
    let client = sim.connect(bad());
    sim.server().tanks.spawn(client, Tank::default()).unwrap();
    sim.run(300);
    let stats = sim.client(client).tanks.stats();
    assert!(stats.checked > 200 && stats.corrected == 0, "{stats:?}");
}

#[test]
fn a_push_is_one_correction_which_replays_later_inputs_and_is_eased_in() {
    let mut rig = Rig::<Game>::new(30, 120, steady(75));
    let id = rig.server.heroes.spawn(rig.client.id().unwrap(), Hero::default()).unwrap();
    rig.idle(1200);
    let mut path = Vec::new();
    for frame in 0..240 {
        if frame == 60 {
            rig.server.heroes.edit(id, |hero| hero.pos[1] += 6.0).unwrap();
        }
        rig.frame(|_| (), |client| client.heroes.input(&running(1.0)).unwrap());
        path.push(rig.client.heroes.own().unwrap().pos);
    }
    assert_eq!((rig.client.heroes.stats().corrected, path[239][1]), (1, 6.0));
    for pair in path[40..].windows(2) {
        assert!((pair[1][0] - pair[0][0] - SPEED / 120.0).abs() < 0.006, "the run was disturbed: {pair:?}");
        assert!((0.0..0.3).contains(&(pair[1][1] - pair[0][1])), "the push was not eased: {pair:?}");
    }
}

#[test]
fn a_jump_by_the_server_or_the_step_is_drawn_at_once_by_everyone() {
    let (mut sim, client, id) = playing(1, bad());
    let (watcher, mut keys) = (sim.connect(bad()), Keys::default());
    sim.run(30);
    for tick in 0..90 {
        match tick {
            0 => sim.server().heroes.jump(id, |f| f.pos([0.0, 100.0])).unwrap(),
            45 => keys.blink.tap(),
            _ => {}
        }
        play(&mut sim, &keys);
        assert!([client, watcher].iter().all(|&who| sim.client(who).heroes.get(id).unwrap().pos[1] % 100.0 == 0.0));
    }
    assert!([client, watcher].iter().all(|&who| sim.client(who).heroes.get(id).unwrap().pos[1] == 200.0));
}

#[test]
fn a_correction_for_a_tick_that_is_not_predicted_yet_is_kept_and_checked() {
    let (mut sim, client, id) = playing(1, steady(20));
    (0..20).for_each(|_| sim.step_server());
    sim.server().heroes.update(id, |f| f.pos([9.0, 0.0])).unwrap();
    (0..2).for_each(|_| sim.step_server());
    let (pushed, before) = (sim.server().tick() - 2, sim.client(client).heroes.stats());
    assert!(sim.client(client).clock().input_time().tick() < pushed);
    sim.step_clients();
    let heroes = &sim.client(client).heroes;
    assert_eq!((heroes.predicted().unwrap().pos, heroes.stats().corrected), ([9.0, 0.0], before.corrected + 1));
}

#[test]
fn the_server_wins_when_the_worlds_differ_and_a_shared_one_needs_no_correction() {
    for known in [None, Some(2.0)] {
        let (mut sim, client, _) = playing(1, steady(75));
        (sim.server().heroes.world.wall, sim.client(client).heroes.world.wall) = (Some(2.0), known);
        (0..60).for_each(|_| drop(play(&mut sim, &running(1.0))));
        (0..60).for_each(|_| drop(play(&mut sim, &Keys::default())));
        assert_eq!(own(&mut sim, client).pos, [2.0, 0.0]);
        assert_eq!(sim.client(client).heroes.stats().corrected > 0, known.is_none());
    }
}

#[test]
fn a_step_that_leaves_a_codecs_range_is_undone_on_both_sides() {
    let (mut sim, client, id) = playing(1, steady(75));
    sim.server().heroes.jump(id, |f| f.pos([498.0, 0.0])).unwrap();
    (0..90).for_each(|_| drop(play(&mut sim, &running(1.0))));
    assert_eq!(&own(&mut sim, client), sim.server().heroes.get(id).unwrap());
    assert_eq!(sim.client(client).heroes.stats().corrected, 1);
}

#[test]
fn a_field_too_large_for_a_report_comes_from_the_set() {
    let (mut sim, client, id) = playing(1, bad());
    for story in ["short".to_owned(), "long ".repeat(700), "short again".to_owned()] {
        sim.server().heroes.update(id, |f| f.story(story.clone())).unwrap();
        (0..40).for_each(|_| drop(play(&mut sim, &running(1.0))));
        assert_eq!(own(&mut sim, client).story, story);
    }
}

#[test]
fn a_spawned_record_goes_with_its_player_and_a_controlled_one_stays() {
    let (mut sim, first, id) = playing(1, steady(20));
    let second = sim.connect(steady(20));
    sim.server().heroes.add(100, Hero::default()).unwrap();
    sim.server().heroes.control(second, 100).unwrap();
    assert!(sim.server().heroes.control(second, 101).is_err());
    sim.run(10);
    assert_eq!((sim.client(second).heroes.own_id(), sim.client(second).heroes.iter().count()), (Some(100), 2));
    [first, second].into_iter().for_each(|client| sim.disconnect(client));
    sim.step_server_with(|server| assert!(server.heroes.contains(id), "the game can still read it as it leaves"));
    assert!(sim.server().heroes.iter().map(|(id, _)| id).eq([100]));
    assert_eq!(sim.server().heroes.controller(100), None);
}

#[test]
fn control_can_pass_to_another_player() {
    let (mut sim, first, id) = playing(1, bad());
    let second = sim.connect(bad());
    sim.server().heroes.control(second, id).unwrap();
    sim.run(30);
    for _ in 0..60 {
        sim.step_server();
        sim.step_clients_with(|who, client| {
            client.heroes.input(&running(if who == first { -1.0 } else { 1.0 })).unwrap()
        });
    }
    assert_eq!([first, second].map(|who| sim.client(who).heroes.own_id()), [None, Some(id)]);
    assert!([first, second].iter().all(|&who| sim.client(who).heroes.get(id).unwrap().pos[0] > 5.0));
}

#[test]
fn a_removed_record_is_not_drawn_again_in_the_past() {
    let (mut sim, client, id) = playing(1, steady(75));
    sim.client(client).clock().set_delay(Some(ms(300)));
    sim.run(60);
    sim.server().heroes.remove(id).unwrap();
    for _ in 0..20 {
        sim.step();
        assert_eq!(sim.client(client).heroes.others().count(), 0);
    }
    assert_eq!(sim.client(client).heroes.own(), None);
}

#[test]
fn a_record_that_is_hidden_from_its_driver_makes_no_difference_to_its_bytes() {
    let digest = |x| {
        let mut sim = Sim::<Game>::new(1, Config::default());
        let client = sim.connect(steady(20));
        sim.server().heroes.audience((), To::Nobody);
        sim.server().heroes.spawn(client, Hero { pos: [x, 0.0], ..Hero::default() }).unwrap();
        sim.run(30);
        assert_eq!(sim.client(client).heroes.own(), None);
        sim.digest(client)
    };
    assert_eq!(digest(1.0), digest(2.0));
}

#[test]
fn a_spawned_record_goes_with_its_player_whatever_it_has_driven_since() {
    let (mut sim, first, id) = playing(1, steady(20));
    let [second, third, fourth] = [(); 3].map(|()| sim.connect(steady(20)));
    let heroes = &mut sim.server().heroes;
    let [_, released, taken] = [second, third, fourth].map(|client| heroes.spawn(client, Hero::default()).unwrap());
    heroes.add(100, Hero::default()).unwrap();
    // One gets into a car and out again, and another is still in it when it leaves.
    for (client, id) in [(first, 100), (first, id), (second, 100)] {
        heroes.control(client, id).unwrap();
    }
    heroes.release(third);
    heroes.control(fourth, 100).unwrap();
    heroes.control(second, taken).unwrap();
    sim.clients().into_iter().for_each(|client| sim.disconnect(client));
    sim.step();
    let left = std::collections::BTreeSet::from_iter(sim.server().heroes.iter().map(|(id, _)| id));
    assert_eq!(left, [released, taken, 100].into());
}

#[test]
fn the_latest_view_has_the_servers_changes_and_no_prediction() {
    let (mut sim, client, id) = playing(1, steady(100));
    drop(sim.client(client).heroes.latest_mut().changes());
    (0..2).for_each(|_| drop(play(&mut sim, &running(1.0))));
    assert_eq!(sim.client(client).heroes.latest_mut().changes().count(), 0);
    assert!(sim.client(client).heroes.predicted().unwrap().pos[0] > 0.0);
    sim.server().heroes.update(id, |f| f.hp(7)).unwrap();
    sim.server().balls.add(1, ball(0.0)).unwrap();
    sim.run(4);
    let client = sim.client(client);
    let changes = Vec::from_iter(client.heroes.latest_mut().changes());
    assert!(matches!(changes[..], [Change::Changed { record, old, .. }] if (old.hp, record.hp) == (0, 7)));
    assert!(matches!(client.balls.latest_mut().changes().next(), Some(Change::Added { id: 1, .. })));
}

#[test]
fn a_write_to_a_field_that_the_step_does_not_use_is_no_correction() {
    let (mut sim, client, id) = playing(1, steady(60));
    for hp in 1..=50 {
        sim.server().heroes.update(id, |hero| hero.hp(hp)).unwrap();
        play(&mut sim, &running(1.0));
    }
    sim.run(10);
    let heroes = &sim.client(client).heroes;
    assert_eq!((heroes.own().unwrap().hp, heroes.stats().corrected), (50, 0));
}
