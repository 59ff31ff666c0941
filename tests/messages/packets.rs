//! Reliable and unreliable packets, each way.

use crate::game::*;
use crate::rig::{Rig, config, pair};
use lync::codec::Describer;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{ClientEntry, ClientParts, ClientReceiver, Entry, Error, ServerEntry, ServerParts, ServerSender};

everywhere!(
    reliable_packets_arrive_once_and_in_order,
    unreliable_packets_arrive_at_most_once,
    the_sender_is_the_connection,
    a_packet_of_a_mebibyte_arrives_each_way,
    a_packet_carries_the_tick_at_which_it_was_sent,
    a_late_joiner_sees_no_packet_from_before,
    a_client_s_parting_words_are_read,
);

fn reliable_packets_arrive_once_and_in_order(rig: &mut Rig) {
    let id = rig.connect();
    for number in 0..300 {
        rig.server().down.send(id, &number).unwrap();
        rig.server().down_urgent.send(id, &number).unwrap();
        rig.client(id).up.send(&number).unwrap();
        rig.run(usize::from(number % 5 == 0));
    }
    assert_eq!(rig.collect(300, |rig| heard(rig.client(id).down.messages())), numbers(300));
    assert_eq!(rig.collect(300, |rig| heard(rig.client(id).down_urgent.messages())), numbers(300));
    assert_eq!(rig.collect(300, |rig| told(rig.server().up.messages())), numbers(300));
    rig.run(30);
    assert_eq!((rig.client(id).down.next_message(), rig.server().up.next_message()), (None, None));
}

fn unreliable_packets_arrive_at_most_once(rig: &mut Rig) {
    let id = rig.connect();
    for number in 0..400 {
        rig.server().down_lossy.send(id, &number).unwrap();
        rig.client(id).up_lossy.send(&number).unwrap();
        rig.step();
    }
    rig.run(30);
    for mut arrived in [heard(rig.client(id).down_lossy.messages()), told(rig.server().up_lossy.messages())] {
        arrived.sort_unstable();
        assert!(arrived.is_sorted_by(|a, b| a < b), "one came twice");
        assert!((200..400).contains(&arrived.len()), "{} of 400 arrived", arrived.len());
    }
}

fn the_sender_is_the_connection(rig: &mut Rig) {
    let ids = [rig.connect(), rig.connect(), rig.connect()];
    ids.iter().zip(0..).for_each(|(&id, number)| rig.client(id).up.send(&number).unwrap());
    for FromClient { client, message, .. } in rig.collect(3, |rig| rig.server().up.messages().collect()) {
        assert_eq!(client, ids[message as usize]);
    }
}

fn a_packet_of_a_mebibyte_arrives_each_way(rig: &mut Rig) {
    let (id, blobs) = (rig.connect(), [Blob::of(10), Blob::of(1 << 20), Blob::of(11)]);
    for blob in &blobs {
        rig.server().down_blob.send(id, blob).unwrap();
        rig.client(id).up_blob.send(blob).unwrap();
    }
    assert!(rig.collect(3, |rig| heard(rig.client(id).down_blob.messages())) == blobs);
    assert!(rig.collect(3, |rig| told(rig.server().up_blob.messages())) == blobs);
}

fn a_packet_carries_the_tick_at_which_it_was_sent(rig: &mut Rig) {
    let id = rig.connect();
    for _ in 0..60 {
        let (tick, seen) = (rig.server().tick().0 as u32, rig.client(id).tick().0 as u32);
        let server = rig.server();
        server.down.send(id, &tick).unwrap();
        server.down_lossy.send(id, &tick).unwrap();
        server.down_paced.send(id, &tick).unwrap();
        // Within a step a client receives before it flushes, which would move its tick on.
        let client = rig.client(id);
        client.up.send(&seen).unwrap();
        client.up_lossy.send(&seen).unwrap();
        client.up_paced.send(&seen).unwrap();
        client.flush();
        rig.step();
    }
    let down = rig.collect(62, |rig| {
        let client = rig.client(id);
        client.down.messages().chain(client.down_lossy.messages()).chain(client.down_paced.messages()).collect()
    });
    down.iter().for_each(|packet| assert_eq!(packet.tick, Tick(packet.message.into())));
    let up = rig.collect(62, |rig| {
        let server = rig.server();
        server.up.messages().chain(server.up_lossy.messages()).chain(server.up_paced.messages()).collect()
    });
    up.iter().for_each(|packet| assert_eq!(packet.tick, Tick(packet.message.into())));
}

fn a_late_joiner_sees_no_packet_from_before(rig: &mut Rig) {
    rig.connect();
    rig.server().down.send(To::All, &1).unwrap();
    rig.server().down_newest.send(To::All, &1).unwrap();
    rig.step();
    let late = rig.connect();
    rig.server().down.send(To::All, &2).unwrap();
    assert_eq!(rig.collect(1, |rig| heard(rig.client(late).down.messages())), [2]);
    rig.run(30);
    assert_eq!(rig.client(late).down_newest.next_message(), None);
}

fn a_client_s_parting_words_are_read(rig: &mut Rig) {
    let id = rig.connect();
    rig.client(id).up.send(&7).unwrap();
    rig.client(id).flush();
    rig.client(id).disconnect();
    rig.until(|rig| (!rig.server().is_connected(id)).then_some(()));
    assert_eq!(told(rig.server().up.messages()), [7]);
}

#[test]
fn a_packet_that_does_not_fit_is_an_error_and_harms_no_other() {
    let (mut sim, id) = pair(config());
    let too_large = Error::TooLarge { what: "a reliable message", size: (1 << 20) + 1, limit: 1 << 20 };
    assert_eq!(sim.server().down_blob.send(id, &Blob::of((1 << 20) + 1)), Err(too_large.clone()));
    assert_eq!(sim.client(id).up_blob.send(&Blob::of((1 << 20) + 1)), Err(too_large));

    let gift = |count| Gift { to: ClientId::from_raw(9), items: vec![Item { count }] };
    sim.client(id).gifts.send(&gift(2)).unwrap();
    let error = sim.client(id).gifts.send(&gift(102)).unwrap_err();
    assert_eq!(error.to_string(), "`items[0].count`: 102 is outside 0..=100");
    sim.client(id).gifts.send(&gift(4)).unwrap();
    sim.run(2);
    assert_eq!(told(sim.server().gifts.messages()), [gift(2), gift(4)]);
    assert_eq!(sim.client(id).down_blob.next_message(), None);
}

#[test]
fn what_is_sent_while_connecting_waits_unless_it_is_unreliable() {
    let mut sim = Sim::<Game>::new(1, Config { approval: true, ..config() });
    let id = sim.connect(Link::default());
    let client = sim.client(id);
    [client.up.send(&1), client.up_lossy.send(&2), client.up_newest.send(&3)].into_iter().for_each(Result::unwrap);
    sim.run(5);
    sim.server().approve(id, PlayerId(1)).unwrap();
    sim.run(5);
    let server = sim.server();
    let arrived = server.up.messages().chain(server.up_lossy.messages()).chain(server.up_newest.messages());
    assert_eq!(told(arrived), [1, 3]);
}

#[test]
fn the_last_flush_delivers_its_packets() {
    let mut sim = Sim::<Game>::new(1, config());
    let id = sim.connect(crate::rig::BAD);
    sim.server().down_blob.send(id, &Blob::of(100_000)).unwrap();
    sim.server().shut_down();
    sim.run(300);
    assert!(heard(sim.client(id).down_blob.messages()) == [Blob::of(100_000)]);
}

#[test]
fn small_packets_cost_at_most_two_bytes_of_framing_each() {
    let (mut sim, id) = pair(config());
    let mut cost = |count: u32, send: fn(&mut GameServer, &u32)| {
        let before = sim.bytes_sent(id);
        (0..count).for_each(|number| send(sim.server(), &number));
        sim.run(2);
        sim.bytes_sent(id) - before
    };
    // The byte or few that are left over say which tick the flush has.
    assert_eq!(cost(150, |server, number| server.down.send(To::All, number).unwrap()), 150 * (4 + 2) + 1);
    assert!(cost(150, |server, number| server.down_lossy.send(To::All, number).unwrap()) <= 150 * (4 + 2));
}

#[cfg(feature = "net")]
#[test]
fn small_packets_share_a_udp_packet() {
    let mut rig = Rig::on_sockets();
    let id = rig.connect();
    let udp_packets = |rig: &mut Rig| {
        let Rig::Sockets { clients, .. } = rig else { unreachable!() };
        let mut path = clients[0].2.path();
        path.loss = 0.0;
        path.packets_to_client
    };
    // A keep-alive or a probe of the path can fall into any one round.
    let rounds = (0..10).map(|_| {
        let before = udp_packets(&mut rig);
        (0..100).for_each(|number| rig.server().down.send(id, &number).unwrap());
        (0..50).for_each(|number| rig.server().down_lossy.send(id, &number).unwrap());
        rig.collect(100, |rig| heard(rig.client(id).down.messages()));
        udp_packets(&mut rig) - before
    });
    assert_eq!(rounds.min(), Some(1));
}

#[test]
fn a_payload_is_encoded_once_however_many_receive_it() {
    use lync::codec::{DecodeError, Sink, Source, ValueError};
    use std::cell::Cell;

    struct Counted(Cell<u32>);
    impl Codec for Counted {
        const MAX_BITS: usize = 0;
        fn encode(&self, _: &mut impl Sink) -> Result<(), ValueError> {
            self.0.set(self.0.get() + 1);
            Ok(())
        }
        fn decode(_: &mut impl Source) -> Result<Self, DecodeError> {
            Ok(Self(Cell::new(0)))
        }
        fn describe(_: &mut Describer) {}
    }
    #[schema]
    struct Counting {
        down: ToClients<Counted>,
    }

    let (mut sim, payload) = (Sim::<Counting>::new(1, config()), Counted(Cell::new(0)));
    let ids: Vec<_> = (0..20).map(|_| sim.connect(Link::default())).collect();
    sim.server().down.send(To::All, &payload).unwrap();
    sim.step();
    assert!(ids.iter().all(|&id| sim.client(id).down.messages().count() == 1));
    assert_eq!(payload.0.get(), 1);
}

#[test]
fn an_entry_that_holds_a_packet_need_only_list_its_parts() {
    struct Bell;
    struct Rope(ServerSender<u8>);
    struct Ear(ClientReceiver<u8>, Vec<u8>);
    impl Entry for Bell {
        type Server = Rope;
        type Client = Ear;
        fn describe(describer: &mut Describer) {
            ToClients::<u8>::describe(describer);
        }
        fn server(config: &Config) -> Rope {
            Rope(ToClients::server(config))
        }
        fn client() -> Ear {
            Ear(ToClients::client(), Vec::new())
        }
    }
    impl ServerEntry for Rope {
        fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
            self.0.parts(parts);
        }
        fn flushing(&mut self, server: &mut lync::Server) {
            self.0.send(To::All, &(server.tick().0 as u8)).unwrap();
        }
    }
    impl ClientEntry for Ear {
        fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
            self.0.parts(parts);
        }
        fn received(&mut self, _: &mut lync::Client) {
            self.1.extend(heard(self.0.messages()));
        }
    }
    #[schema]
    struct Tower {
        bell: Bell,
    }

    let mut sim = Sim::<Tower>::new(1, config());
    let id = sim.connect(Link::default());
    sim.run(3);
    assert_eq!(sim.client(id).bell.1, [1, 2, 3]);
}

#[test]
fn direction_way_and_rate_are_part_of_the_handshake() {
    let descriptions = [
        ToClients::<u8>::describe,
        ToServer::<u8>::describe,
        ToClients::<u8, Urgent>::describe,
        ToClients::<u8, Unreliable>::describe,
        ToClients::<u8, Newest>::describe,
        ToClients::<u8, Newest<10>>::describe,
        ToClients::<u16>::describe,
        AskServer::<u8, u8>::describe,
        AskServer::<u8, u16>::describe,
        AskClient::<u8, u8>::describe,
    ]
    .map(Describer::run);
    for (at, description) in descriptions.iter().enumerate() {
        assert!(descriptions[..at].iter().all(|other| other.difference(description).is_some()), "{description}");
    }
}

#[test]
fn what_is_flushed_with_no_connection_goes_nowhere_not_even_to_the_next_one() {
    let (mut sim, id) = crate::rig::pair(Config::default());
    sim.disconnect(id);
    let mut client = sim.remove(id);
    assert_eq!([client.up_lossy.send(&1), client.up_newest.send(&1)], [Ok(()), Ok(())]);
    let mut query = client.ask_server.ask(&Item { count: 2 }).unwrap();
    client.flush();
    assert!(matches!(query.try_take(), Some(Err(_))));
    sim.try_connect(client, lync::sim::Link::default()).unwrap();
    sim.run(5);
    let server = sim.server();
    assert_eq!(server.up.messages().chain(server.up_lossy.messages()).chain(server.up_newest.messages()).count(), 0);
    assert_eq!(server.ask_server.queries().count(), 0);
}
