//! Who gets a packet.

use crate::game::*;
use crate::rig::{Rig, config};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{Error, Recipients};

everywhere!(a_packet_reaches_just_those_that_it_names);

fn a_packet_reaches_just_those_that_it_names(rig: &mut Rig) {
    let [a, b, c] = [rig.connect(), rig.connect(), rig.connect()];
    let server = rig.server();
    let group = server.new_group();
    [a, b].into_iter().for_each(|client| server.add_to_group(group, client));
    server.units.audience(1, [b, c]);
    server.units.add(7, unit(1)).unwrap();
    let recipients: [Recipients; 10] = [
        To::Nobody.into(),
        a.into(),
        group.into(),
        To::from(group).and(b).and(c).into(),
        To::except(group).into(),
        To::except(a).into(),
        server.units.viewers_of(1),
        server.units.viewers_of(2),
        server.units.viewers_of_record(7).unwrap().without(b),
        To::All.into(),
    ];
    recipients.into_iter().zip(0..).for_each(|(to, number)| server.down.send(to, &number).unwrap());
    for (client, expected) in [(a, &[1, 2, 3, 9][..]), (b, &[2, 3, 5, 6, 9]), (c, &[3, 4, 5, 6, 8, 9])] {
        assert_eq!(rig.collect(expected.len(), |rig| heard(rig.client(client).down.messages())), expected);
    }
}

/// Unit 7 is under key 0, which the first client sees; the second sees key 1. A packet of each kind goes to `to`,
/// and then `afterwards` runs in the same tick. Returns which clients got them.
fn reached(
    to: impl Fn(&GameServer) -> Recipients,
    afterwards: impl FnOnce(&mut GameServer, [ClientId; 2]),
) -> [bool; 2] {
    let mut sim = Sim::<Game>::new(1, config());
    let clients = [sim.connect(Link::default()), sim.connect(Link::default())];
    sim.server().units.audience(0, clients[0]);
    sim.server().units.audience(1, clients[1]);
    sim.server().units.add(7, unit(0)).unwrap();
    sim.run(2);
    let (to, server) = (to(sim.server()), sim.server());
    server.down.send(to.clone(), &1).unwrap();
    server.down_urgent.send(to.clone(), &1).unwrap();
    server.down_lossy.send(to.clone(), &1).unwrap();
    server.down_newest.send(to, &1).unwrap();
    afterwards(server, clients);
    sim.run(5);
    clients.map(|id| {
        let client = sim.client(id);
        let reliable = client.down.messages().chain(client.down_urgent.messages());
        let count = reliable.chain(client.down_lossy.messages()).chain(client.down_newest.messages()).count();
        assert!(count == 0 || count == 4);
        count > 0
    })
}

fn record(server: &GameServer) -> Recipients {
    server.units.viewers_of_record(7).unwrap()
}

#[test]
fn a_key_s_viewers_are_those_at_the_flush() {
    let key = |key| move |server: &GameServer| server.units.viewers_of(key);
    assert_eq!(reached(key(0), |_, _| ()), [true, false]);
    assert_eq!(reached(key(0), |server, [_, b]| server.units.audience(0, b)), [false, true]);
    assert_eq!(reached(key(0), |server, [a, _]| server.units.hide(0, a)), [false, false]);
    assert_eq!(reached(key(0), |server, [_, b]| server.units.show(0, b)), [true, true]);
    assert_eq!(reached(key(9), |server, [_, b]| server.units.audience(9, b)), [false, true]);
}

#[test]
fn a_record_s_viewers_are_those_of_its_key_at_the_flush() {
    assert_eq!(reached(record, |_, _| ()), [true, false]);
    assert_eq!(reached(record, |server, _| server.units.update(7, |f| f.team(1)).unwrap()), [false, true]);
    assert_eq!(reached(record, |server, _| server.units.audience(0, To::Nobody)), [false, false]);
}

#[test]
fn a_removed_record_s_viewers_are_those_of_its_last_key() {
    let remove = |server: &mut GameServer| drop(server.units.remove(7).unwrap());
    assert_eq!(reached(record, |server, _| remove(server)), [true, false]);
    assert_eq!(reached(record, |server, _| server.units.clear()), [true, false]);
    let moved_then_removed = reached(record, |server, _| {
        server.units.update(7, |f| f.team(1)).unwrap();
        remove(server);
    });
    assert_eq!(moved_then_removed, [false, true]);
    let replaced_by_another = reached(record, |server, _| {
        remove(server);
        server.units.add(7, unit(1)).unwrap();
    });
    assert_eq!(replaced_by_another, [true, false]);
}

#[test]
fn each_set_and_value_has_viewers_of_its_own() {
    #[replicate]
    #[derive(Clone, Default)]
    struct Score {
        points: u8,
    }
    #[schema]
    struct Match {
        public: Set<Score>,
        private: Value<Score>,
        cheers: ToClients<u8>,
    }

    let mut sim = Sim::<Match>::new(1, config());
    let [a, b] = [sim.connect(Link::default()), sim.connect(Link::default())];
    let server = sim.server();
    server.cheers.send(server.public.viewers_of(()), &1).unwrap();
    server.cheers.send(server.private.viewers(), &2).unwrap();
    server.private.audience((), b);
    sim.step();
    assert_eq!([a, b].map(|id| heard(sim.client(id).cheers.messages())), [vec![1], vec![1, 2]]);
}

#[test]
fn a_group_is_its_members_at_the_flush() {
    let mut sim = Sim::<Game>::new(1, config());
    let [a, b] = [sim.connect(Link::default()), sim.connect(Link::default())];
    let server = sim.server();
    let group = server.new_group();
    server.add_to_group(group, a);
    server.down.send(group, &1).unwrap();
    server.remove_from_group(group, a);
    server.add_to_group(group, b);
    sim.step();
    assert_eq!([a, b].map(|id| sim.client(id).down.messages().count()), [0, 1]);
}

#[test]
fn recipients_kept_from_an_earlier_tick_never_follow_another_record() {
    let mut sim = Sim::<Game>::new(1, config());
    let id = sim.connect(Link::default());
    sim.server().units.audience(1, id);
    sim.server().units.add(7, unit(0)).unwrap();
    let kept = record(sim.server());
    sim.server().units.remove(7).unwrap();
    sim.step();
    assert_eq!(sim.server().units.viewers_of_record(7).err(), Some(Error::IdAbsent { record: "Unit", id: 7 }));
    sim.server().units.add(8, unit(1)).unwrap();
    sim.server().down.send(kept, &1).unwrap();
    sim.step();
    assert_eq!(sim.client(id).down.next_message(), None);
}

#[test]
fn messages_to_others_make_no_difference_to_a_client_s_bytes() {
    let digest = |secrets: bool| {
        let mut sim = Sim::<Game>::new(1, config());
        let [spy, other] = [sim.connect(Link::default()), sim.connect(Link::default())];
        for number in 0..200 {
            for to in [Some(other).filter(|_| secrets), Some(spy).filter(|_| number % 3 == 0)].into_iter().flatten() {
                let server = sim.server();
                server.down.send(to, &number).unwrap();
                server.down_lossy.send(to, &number).unwrap();
                server.down_paced.send(to, &number).unwrap();
                drop(server.ask_client.ask(to, &number).unwrap());
            }
            sim.step();
        }
        (sim.digest(spy), sim.digest(other))
    };
    let (with, without) = (digest(true), digest(false));
    assert_eq!(with.0, without.0);
    assert_ne!(with.1, without.1);
}
