//! What becomes of a client's bad messages.

use crate::game::*;
use crate::rig::{Rig, config, pair};
use lync::codec::Describer;
use lync::prelude::*;
use lync::sim::{Link, Sim};
use lync::{ClientPipe, Entry, Pipe, Rejection, ServerPipe, Way};
use std::marker::PhantomData;

everywhere!(
    a_bad_packet_is_reported_and_those_around_it_are_unharmed,
    a_bad_request_or_reply_is_reported_and_ends_its_query
);

fn rejections(server: &mut lync::Server) -> Vec<Rejection> {
    let rejection = |event| if let ServerEvent::Rejected(rejection) = event { Some(rejection) } else { None };
    server.events().filter_map(rejection).collect()
}

fn gift(to: ClientId, counts: &[u8]) -> Gift {
    Gift { to, items: counts.iter().map(|&count| Item { count }).collect() }
}

fn a_bad_packet_is_reported_and_those_around_it_are_unharmed(rig: &mut Rig) {
    let [giver, other] = [rig.connect(), rig.connect()];
    for gift in [gift(other, &[2]), gift(other, &[4, 5]), gift(other, &[6]), gift(giver, &[8]), gift(other, &[])] {
        rig.client(giver).gifts.send(&gift).unwrap();
    }
    let arrived = rig.collect(3, |rig| told(rig.server().gifts.messages()));
    assert_eq!(arrived, [gift(other, &[2]), gift(other, &[6]), gift(other, &[])]);
    let reports = rejections(rig.server());
    let facts: Vec<_> = reports.iter().map(|bad| (bad.client, bad.entry, &*bad.field, &*bad.cause)).collect();
    assert_eq!(
        facts,
        [(giver, "gifts", "items[1].count", "5 is odd"), (giver, "gifts", "", "a gift to oneself\x1b[2J")]
    );
    assert_eq!(reports[0].to_string(), format!("client {giver} sent a bad `gifts.items[1].count`: 5 is odd"));
    assert_eq!(reports[1].to_string(), format!(r"client {giver} sent a bad `gifts`: a gift to oneself\u{{1b}}[2J"));
    assert!(rig.server().is_connected(giver));
}

fn a_bad_request_or_reply_is_reported_and_ends_its_query(rig: &mut Rig) {
    let id = rig.connect();
    let mut up = rig.client(id).ask_server.ask(&Item { count: 1 }).unwrap();
    assert_eq!(rig.until(|_| up.try_take()), Err(QueryError::Unanswered));
    assert!(rig.server().ask_server.next_query().is_none());

    let mut down = rig.server().ask_client.ask(id, &0).unwrap();
    rig.until(|rig| rig.client(id).ask_client.next_query()).responder.answer(&Item { count: 3 }).unwrap();
    assert_eq!(rig.until(|_| down.try_take()), Err(QueryError::Unanswered));
    let reports = rejections(rig.server());
    let facts: Vec<_> = reports.iter().map(|bad| (bad.entry, &*bad.field, &*bad.cause)).collect();
    assert_eq!(facts, [("ask_server", "count", "1 is odd"), ("ask_client", "count", "3 is odd")]);
}

#[test]
fn a_bad_newest_packet_does_not_displace_a_good_one() {
    let (mut sim, id) = pair(config());
    for count in [2, 3] {
        sim.client(id).hand.send(&Item { count }).unwrap();
        sim.run(2);
    }
    assert_eq!(told(sim.server().hand.messages()), [Item { count: 2 }]);
    assert_eq!(rejections(sim.server()).len(), 1);
}

#[test]
fn reports_are_rate_limited_for_each_client_and_count_every_message() {
    let (mut sim, noisy) = pair(config());
    let quiet = sim.connect(Link::default());
    for _ in 0..90 {
        (0..20).for_each(|_| sim.client(noisy).gifts.send(&gift(quiet, &[1])).unwrap());
        sim.step();
    }
    sim.client(quiet).gifts.send(&gift(noisy, &[1])).unwrap();
    sim.run(60);
    let (of_noisy, of_quiet): (Vec<_>, Vec<_>) =
        rejections(sim.server()).into_iter().partition(|bad| bad.client == noisy);
    assert_eq!((of_noisy.len(), of_quiet.len()), (8 + 3, 1));
    assert_eq!(of_noisy.iter().map(|bad| 1 + bad.unreported).sum::<u64>(), 90 * 20);
}

/// Passes for the entry `E` in the handshake, but one side sends whatever bytes it likes.
struct RawClient<E>(PhantomData<E>);
struct RawServer<E>(PhantomData<E>);

impl<E: Entry> Entry for RawClient<E> {
    type Server = E::Server;
    type Client = ClientPipe;
    fn describe(describer: &mut Describer) {
        E::describe(describer);
    }
    fn server(config: &Config) -> E::Server {
        E::server(config)
    }
    fn client() -> ClientPipe {
        Pipe::client()
    }
}

impl<E: Entry> Entry for RawServer<E> {
    type Server = ServerPipe;
    type Client = E::Client;
    fn describe(describer: &mut Describer) {
        E::describe(describer);
    }
    fn server(config: &Config) -> ServerPipe {
        Pipe::server(config)
    }
    fn client() -> E::Client {
        E::client()
    }
}

#[schema]
struct Forged {
    items: RawClient<ToServer<Item>>,
    hand: RawClient<ToServer<Item, Newest>>,
    news: RawClient<ToClients<u8>>,
    asks: RawClient<AskServer<Gift, u8>>,
    replies: RawClient<AskClient<u8, Item>>,
    lies: RawServer<ToClients<Item>>,
    fresh_lies: RawServer<ToClients<Item, Newest>>,
    odd_asks: RawServer<AskClient<Item, u8>>,
    odd_replies: RawServer<AskServer<u8, Item>>,
}

#[test]
fn bytes_that_the_codec_refuses_are_reported_by_field() {
    let mut sim = Sim::<Forged>::new(1, config());
    let id = sim.connect(Link::default());
    for bytes in [&[2][..], &[127], &[], &[4, 0], &[6]] {
        sim.client(id).items.send(Way::Reliable, bytes).unwrap();
    }
    sim.client(id).news.send(Way::Reliable, &[1]).unwrap();
    sim.run(2);
    assert_eq!(told(sim.server().items.messages()), [Item { count: 2 }, Item { count: 6 }]);
    let reports = rejections(sim.server());
    let places: Vec<_> = reports.iter().map(|bad| (bad.entry, &*bad.field)).collect();
    assert_eq!(places, [("items", "count"), ("items", "count"), ("items", ""), ("news", "")]);
    for (report, words) in reports.iter().zip(["127", "cut short", "left over", "only the server"]) {
        assert!(report.cause.contains(words), "{report}");
    }
}

fn noise(random: &mut fastrand::Rng) -> (Way, Vec<u8>) {
    let way = random.choice([Way::Reliable, Way::Lossy]).unwrap();
    (way, (0..random.choice([0, 1, 2, 3, 12]).unwrap()).map(|_| random.u8(..) & random.u8(..)).collect())
}

#[test]
fn a_client_s_random_bytes_never_reach_the_game_unchecked() {
    let (mut sim, mut random) = (Sim::<Forged>::new(1, config()), fastrand::Rng::with_seed(1));
    let id = sim.connect(Link::default());
    let (mut accepted, mut pending) = (Vec::new(), Vec::new());
    for _ in 0..1000 {
        pending.push(sim.server().replies.ask(id, &0).unwrap());
        let ForgedClient { items, hand, news, asks, replies, .. } = sim.client(id);
        for pipe in [items, hand, news, asks, replies] {
            let (way, bytes) = noise(&mut random);
            pipe.send(way, &bytes).unwrap();
        }
        sim.step();
        let server = sim.server();
        accepted.extend(told(server.items.messages().chain(server.hand.messages())));
        accepted.extend(server.asks.queries().flat_map(|query| query.request.items));
    }
    accepted.extend(pending.iter_mut().filter_map(|pending| pending.try_take()?.ok()));
    assert!(accepted.len() > 50 && accepted.iter().all(|item| item.count <= 100 && item.count % 2 == 0));
    assert!(sim.server().is_connected(id));
}

#[test]
fn a_server_s_bad_bytes_end_the_connection_with_a_reason() {
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..40 {
        let mut sim = Sim::<Forged>::new(1, config());
        let id = sim.connect(Link::default());
        for _ in 0..50 {
            let ForgedServer { lies, fresh_lies, odd_asks, odd_replies, .. } = sim.server();
            let (way, bytes) = noise(&mut random);
            [lies, fresh_lies, odd_asks, odd_replies][round % 4].send(id, way, &bytes).unwrap();
            sim.step();
        }
        let last = sim.client(id).events().last();
        assert!(matches!(last, Some(ClientEvent::Disconnected { reason: Reason::Protocol(_) })), "{last:?}");
    }
}
