//! References in values, and in sets that are interpolated, predicted or written by their owners.

use crate::common::*;

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
struct Prize {
    #[lync(key)]
    is_secret: bool,
    #[lync(len(0..=20_000))]
    ballast: Vec<u8>,
}

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
struct Seeker {
    #[lync(quant(-500.0..=500.0, step = 0.01), newest, linear)]
    x: f32,
    prize: Reference<Prize>,
    friend: Reference<Seeker>,
}

impl Predict for Seeker {
    type Input = bool;

    fn step(&mut self, step: Step<bool>) {
        self.x += if **step.input { 0.25 } else { 0.0 };
    }
}

#[schema]
struct Hunt {
    value: Value<Seeker>,
    smooth: Smooth<Seeker>,
    heroes: Predicted<Seeker>,
    objects: Objects<Seeker>,
    prizes: Set<Prize>,
}

const HERO: i64 = 1;

/// A client that has record 1 of each set, and that drives or owns it where it can.
fn hunt() -> (Sim<Hunt>, ClientId) {
    let (mut sim, [client]) = start::<Hunt, 1>(tight());
    let server = sim.server();
    server.prizes.audience(false, To::All);
    server.smooth.add(1, Seeker::default()).unwrap();
    server.heroes.add(HERO, Seeker::default()).unwrap();
    server.heroes.control(client, HERO).unwrap();
    server.objects.add(1, Seeker::default()).unwrap();
    server.objects.give(1, client).unwrap();
    run(&mut sim, 100);
    (sim, client)
}

/// Steps with the heroes running.
fn run(sim: &mut Sim<Hunt>, ticks: usize) {
    for _ in 0..ticks {
        sim.step_server();
        sim.step_clients_with(|_, client| client.heroes.input(&true).unwrap());
    }
}

fn seek(server: &mut HuntServer, id: i64, prize: Prize) {
    server.prizes.add(id, prize).unwrap();
    let prize = server.prizes.reference(id).unwrap();
    server.value.update(|f| f.prize(prize)).unwrap();
    server.smooth.update(1, |f| f.prize(prize)).unwrap();
    server.heroes.update(HERO, |f| f.prize(prize)).unwrap();
    server.objects.update(1, |f| f.prize(prize)).unwrap();
}

fn sought(client: &HuntClient) -> [Option<i64>; 6] {
    let (heroes, objects) = (&client.heroes, &client.objects);
    [client.value.get(), client.smooth.get(1), heroes.get(HERO), heroes.own(), heroes.predicted(), objects.get(1)]
        .map(|seeker| client.prizes.resolve(seeker.unwrap().prize).map(|(id, _)| id))
}

#[test]
fn every_kind_of_entry_follows_its_target_in_and_out_of_sight() {
    let (mut sim, client) = hunt();
    seek(sim.server(), 7, Prize { is_secret: true, ..Prize::default() });
    for is_secret in [true, false, true, false] {
        sim.server().prizes.update(7, |f| f.is_secret(is_secret)).unwrap();
        run(&mut sim, SETTLE);
        assert_eq!(sought(sim.client(client)), [Some(7).filter(|_| !is_secret); 6]);
    }
    sim.server().prizes.remove(7).unwrap();
    sim.server().prizes.add(7, Prize::default()).unwrap();
    for _ in 0..SETTLE {
        run(&mut sim, 1);
        assert_eq!(sought(sim.client(client)), [None; 6]);
    }
}

#[test]
fn every_kind_of_entry_keeps_its_old_target_until_the_new_one_has_arrived() {
    let (mut sim, client) = hunt();
    seek(sim.server(), 7, Prize::default());
    run(&mut sim, SETTLE);
    seek(sim.server(), 8, Prize { ballast: vec![0; 20_000], ..Prize::default() });
    for _ in 0..100 {
        run(&mut sim, 1);
        assert!(!sought(sim.client(client)).contains(&None), "{:?}", sought(sim.client(client)));
    }
    assert_eq!(sought(sim.client(client)), [Some(8); 6]);
}

#[test]
fn a_driver_is_sent_nothing_of_a_hidden_target() {
    let bytes = |prize: Option<Prize>| {
        let (mut sim, client) = hunt();
        if let Some(prize) = prize {
            seek(sim.server(), 7, prize);
        }
        run(&mut sim, 10);
        (sim.digest(client), sim.client(client).heroes.stats().corrected)
    };
    assert_eq!(bytes(Some(Prize { is_secret: true, ..Prize::default() })), bytes(None));
    assert_ne!(bytes(Some(Prize::default())), bytes(None));
}

#[test]
fn a_reference_in_a_predicted_record_causes_no_corrections() {
    let (mut sim, client) = hunt();
    let before = sim.client(client).heroes.stats().corrected;
    seek(sim.server(), 7, Prize::default());
    run(&mut sim, 60);
    assert_eq!(sim.client(client).heroes.stats().corrected, before);
}

#[test]
fn a_new_predicted_record_is_not_shown_to_its_driver_before_its_target() {
    let (mut sim, client) = hunt();
    sim.server().prizes.add(8, Prize { ballast: vec![0; 20_000], ..Prize::default() }).unwrap();
    let prize = sim.server().prizes.reference(8).unwrap();
    let id = sim.server().heroes.spawn(client, Seeker { prize, ..Seeker::default() }).unwrap();
    for _ in 0..100 {
        run(&mut sim, 1);
        let client = sim.client(client);
        assert!(client.heroes.get(id).is_none_or(|hero| client.prizes.resolve(hero.prize).is_some()));
    }
    assert_eq!(sim.client(client).heroes.own_id(), Some(id));
}

#[test]
fn a_new_object_is_not_given_to_its_owner_before_its_target() {
    let (mut sim, client) = hunt();
    sim.server().prizes.add(8, Prize { ballast: vec![0; 20_000], ..Prize::default() }).unwrap();
    let prize = sim.server().prizes.reference(8).unwrap();
    let id = sim.server().objects.spawn_for(client, Seeker { prize, ..Seeker::default() }, Place::Usual).unwrap();
    until(&mut sim, |sim| sim.client(client).objects.contains(id) || sim.client(client).objects.owns(id));
    let client = sim.client(client);
    assert!(client.prizes.resolve(client.objects.get(id).unwrap().prize).is_some());
}

#[test]
fn a_target_that_is_not_drawn_yet_resolves_to_its_latest_values() {
    let (mut sim, client) = hunt();
    sim.server().smooth.add(2, Seeker { x: 5.0, ..Seeker::default() }).unwrap();
    let friend = sim.server().smooth.reference(2).unwrap();
    sim.server().value.update(|f| f.friend(friend)).unwrap();
    sim.step();
    let client = sim.client(client);
    assert!(!client.smooth.contains(2));
    assert_eq!(
        client.smooth.resolve(client.value.get().unwrap().friend).map(|(id, friend)| (id, friend.x)),
        Some((2, 5.0))
    );
}

#[test]
fn a_client_cannot_write_a_reference_but_goes_on_writing_beside_it() {
    let (mut sim, client) = hunt();
    seek(sim.server(), 7, Prize::default());
    sim.run(2);
    let copy = sim.client(client);
    let (refused, seeker) =
        (Error::ServerWrites { record: "Seeker", field: "prize" }, copy.objects.get(1).unwrap().clone());
    assert_eq!(copy.objects.update(1, |f| f.prize(Reference::NONE)), Err(refused.clone()));
    assert_eq!(copy.objects.edit(1, |seeker| seeker.prize = Reference::NONE), Err(refused.clone()));
    assert_eq!(copy.objects.spawn(seeker.clone()), Err(refused.clone()));
    assert_eq!(copy.objects.place(5, seeker, Place::Usual), Err(refused));
    copy.objects.edit(1, |seeker| seeker.x = 3.0).unwrap();
    sim.run(3);
    let server = sim.server();
    assert_eq!(
        server.objects.get(1).map(|seeker| (seeker.x, seeker.prize)),
        Some((3.0, server.prizes.reference(7).unwrap()))
    );
}

#[test]
fn the_server_can_refer_to_an_object_in_the_tick_when_a_client_spawned_it() {
    let (mut sim, client) = hunt();
    let id = sim.client(client).objects.spawn(Seeker::default()).unwrap();
    let early = sim.client(client).objects.reference(id).unwrap();
    sim.step_clients();
    sim.step_server_with(|server| {
        server.objects.referee(|_| Verdict::Usual);
        let friend = server.objects.reference(id).unwrap();
        server.objects.update(id, |f| f.friend(friend)).unwrap();
    });
    sim.run(2);
    let objects = &sim.client(client).objects;
    let friend = objects.get(id).unwrap().friend;
    assert_eq!([early, friend].map(|reference| objects.resolve(reference).map(|(id, _)| id)), [Some(id); 2]);
}

#[test]
fn a_drawn_record_has_its_target_for_as_long_as_both_are_drawn() {
    let (mut sim, client) = hunt();
    let smooth = &mut sim.server().smooth;
    smooth.add(2, Seeker { friend: smooth.reference(1).unwrap(), ..Seeker::default() }).unwrap();
    sim.run(SETTLE);
    sim.server().smooth.audience((), To::Nobody);
    let frames = until(&mut sim, |sim| {
        let smooth = &sim.client(client).smooth;
        let Some(seeker) = smooth.get(2) else { return true };
        assert!(smooth.contains(1));
        assert_eq!(smooth.resolve(seeker.friend).map(|(id, _)| id), Some(1));
        false
    });
    assert!(frames > 1);
}

#[test]
fn an_object_whose_destruction_is_refused_is_a_target_again() {
    let (mut sim, client) = hunt();
    let id = sim.server().objects.spawn_for(client, Seeker::default(), Place::Usual).unwrap();
    let friend = sim.server().objects.reference(id).unwrap();
    sim.server().value.update(|f| f.friend(friend)).unwrap();
    sim.run(2);
    let resolves = |client: &HuntClient| client.objects.resolve(client.value.get().unwrap().friend).is_some();
    sim.client(client).objects.destroy(id).unwrap();
    assert!(!resolves(sim.client(client)));
    sim.step_clients();
    sim.step_server_with(|server| server.objects.referee(|_| Verdict::refuse("no")));
    sim.step_clients();
    assert!(resolves(sim.client(client)));
}

#[test]
fn every_kind_of_entry_has_its_target_again_after_a_reconnection() {
    for target_changes in [false, true] {
        let (mut sim, client) = hunt();
        seek(sim.server(), 7, Prize::default());
        run(&mut sim, SETTLE);
        sim.disconnect(client);
        if target_changes {
            sim.server().prizes.update(7, |f| f.ballast(vec![1])).unwrap();
        }
        sim.run(2);
        let client = reconnect(&mut sim, client, lag(2));
        let server = sim.server();
        server.heroes.control(client, HERO).unwrap();
        server.objects.give(1, client).unwrap();
        until(&mut sim, |sim| sim.client(client).is_synced());
        let copy = sim.client(client);
        assert!(copy.prizes.resolve(copy.smooth.get(1).unwrap().prize).is_some(), "{target_changes}");
        run(&mut sim, SETTLE);
        assert_eq!(sought(sim.client(client)), [Some(7); 6], "{target_changes}");
    }
}
