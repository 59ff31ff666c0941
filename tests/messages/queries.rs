//! Queries each way, and the five ways in which one ends.

use crate::game::*;
use crate::rig::{Rig, config, pair};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::time::Duration;

everywhere!(
    each_query_gets_its_own_reply_in_whatever_order_they_are_answered,
    a_dropped_query_ends_unanswered,
    a_query_ends_once_though_its_reply_comes_after_the_timeout,
    a_query_ends_when_its_peer_leaves,
    a_query_ends_when_the_server_shuts_down,
    a_query_can_be_awaited_and_answered_on_other_threads,
);

fn item(count: u8) -> Item {
    Item { count }
}

/// Asks one query each way, and waits until each has been read.
fn open(rig: &mut Rig, timeout: Duration) -> (ClientId, Pending<u32>, Pending<Item>, Responder<u32>, Responder<Item>) {
    let id = rig.connect();
    let up = rig.client(id).ask_server.ask_within(&item(2), timeout).unwrap();
    let down = rig.server().ask_client.ask_within(id, &4, timeout).unwrap();
    let on_server = rig.until(|rig| rig.server().ask_server.next_query());
    let on_client = rig.until(|rig| rig.client(id).ask_client.next_query());
    assert_eq!((on_server.client, on_server.request, on_client.request), (id, item(2), 4));
    (id, up, down, on_server.responder, on_client.responder)
}

fn each_query_gets_its_own_reply_in_whatever_order_they_are_answered(rig: &mut Rig) {
    let ids = [rig.connect(), rig.connect()];
    let mut asked = Vec::new();
    for (count, id) in (0..100).step_by(2).zip(ids.into_iter().cycle()) {
        let up = rig.client(id).ask_server.ask_within(&item(count), Duration::MAX).unwrap();
        asked.push((count, up, rig.server().ask_client.ask_within(id, &count.into(), Duration::MAX).unwrap()));
    }
    let on_server = rig.collect(50, |rig| rig.server().ask_server.queries().collect());
    let on_clients = rig.collect(50, |rig| ids.iter().flat_map(|&id| rig.client(id).ask_client.queries()).collect());
    assert!(asked.iter().all(|(_, up, down)| up.is_open() && down.is_open()));
    for (up, down) in on_server.into_iter().zip(on_clients).rev() {
        up.responder.answer(&(u32::from(up.request.count) + 1000)).unwrap();
        down.responder.answer(&item(down.request as u8)).unwrap();
        rig.step();
    }
    rig.until(|_| asked.iter().all(|(_, up, down)| !up.is_open() && !down.is_open()).then_some(()));
    for (count, mut up, mut down) in asked {
        assert_eq!((up.try_take(), down.try_take()), (Some(Ok(u32::from(count) + 1000)), Some(Ok(item(count)))));
        assert_eq!((up.try_take(), down.try_take()), (None, None));
    }
}

fn a_dropped_query_ends_unanswered(rig: &mut Rig) {
    let (_, mut up, mut down, on_server, on_client) = open(rig, Duration::MAX);
    drop((on_server, on_client));
    assert_eq!(rig.until(|_| up.try_take()), Err(QueryError::Unanswered));
    assert_eq!(rig.until(|_| down.try_take()), Err(QueryError::Unanswered));
}

fn a_query_ends_once_though_its_reply_comes_after_the_timeout(rig: &mut Rig) {
    let (id, mut up, mut down, on_server, on_client) = open(rig, Duration::from_millis(200));
    assert_eq!(rig.until(|_| up.try_take()), Err(QueryError::TimedOut));
    assert_eq!(rig.until(|_| down.try_take()), Err(QueryError::TimedOut));
    on_server.answer(&1).unwrap();
    on_client.answer(&item(2)).unwrap();
    rig.run(60);
    assert_eq!((up.try_take(), down.try_take()), (None, None));
    assert!(rig.server().is_connected(id));
}

fn a_query_ends_when_its_peer_leaves(rig: &mut Rig) {
    let (id, mut up, mut down, on_server, on_client) = open(rig, Duration::MAX);
    rig.server().kick(id, "bye");
    assert_eq!(rig.until(|_| up.try_take()), Err(QueryError::PeerLeft));
    assert_eq!(rig.until(|_| down.try_take()), Err(QueryError::PeerLeft));
    assert_eq!((on_server.answer(&1), on_client.answer(&item(2))), (Ok(()), Ok(())));

    let mut up = rig.client(id).ask_server.ask(&item(2)).unwrap();
    let mut down = rig.server().ask_client.ask(id, &4).unwrap();
    rig.step();
    assert_eq!((up.try_take(), down.try_take()), (Some(Err(QueryError::PeerLeft)), Some(Err(QueryError::PeerLeft))));
}

fn a_query_ends_when_the_server_shuts_down(rig: &mut Rig) {
    let (id, mut up, mut down, _on_server, _on_client) = open(rig, Duration::MAX);
    let mut answered = rig.client(id).ask_server.ask(&item(2)).unwrap();
    rig.until(|rig| rig.server().ask_server.next_query()).responder.answer(&7).unwrap();
    rig.server().shut_down();
    assert_eq!(down.try_take(), Some(Err(QueryError::ShutDown)));
    assert_eq!(rig.server().ask_client.ask(id, &4).unwrap().try_take(), Some(Err(QueryError::ShutDown)));
    assert_eq!(rig.until(|_| up.try_take()), Err(QueryError::ShutDown));
    assert_eq!(answered.try_take(), Some(Ok(7)));
}

fn a_query_can_be_awaited_and_answered_on_other_threads(rig: &mut Rig) {
    let (_, up, down, on_server, on_client) = open(rig, Duration::MAX);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
    let waiting = runtime.spawn(async { (up.await, down.await) });
    rig.run(5);
    assert!(!waiting.is_finished());
    runtime.spawn(async { (on_server.answer(&7), on_client.answer(&item(8))) });
    rig.until(|_| waiting.is_finished().then_some(()));
    assert_eq!(runtime.block_on(waiting).unwrap(), (Ok(7), Ok(item(8))));
}

#[test]
fn a_query_times_out_after_ten_seconds() {
    let (mut sim, id) = pair(config());
    let mut up = sim.client(id).ask_server.ask(&item(2)).unwrap();
    let mut down = sim.server().ask_client.ask(id, &4).unwrap();
    sim.run(300);
    assert!(up.is_open() && down.is_open());
    sim.run(2);
    assert_eq!((up.try_take(), down.try_take()), (Some(Err(QueryError::TimedOut)), Some(Err(QueryError::TimedOut))));
}

#[test]
fn time_spent_loading_before_the_flush_does_not_count() {
    let (mut sim, id) = pair(config());
    let mut up = sim.client(id).ask_server.ask(&item(2)).unwrap();
    sim.wait(15 * 30);
    sim.client(id).flush();
    sim.client(id).receive();
    sim.step_server_with(|server| server.ask_server.next_query().unwrap().responder.answer(&7).unwrap());
    sim.step_clients();
    assert_eq!(up.try_take(), Some(Ok(7)));
}

#[test]
fn a_query_ends_when_its_own_side_goes() {
    let (mut sim, id) = pair(config());
    let mut flushed = sim.client(id).ask_server.ask(&item(2)).unwrap();
    sim.step();
    sim.client(id).disconnect();
    sim.client(id).receive();
    assert_eq!(flushed.try_take(), Some(Err(QueryError::ShutDown)));

    let mut up = sim.client(id).ask_server.ask(&item(2)).unwrap();
    let mut down = sim.server().ask_client.ask(id, &4).unwrap();
    drop(sim);
    assert_eq!((up.try_take(), down.try_take()), (Some(Err(QueryError::ShutDown)), Some(Err(QueryError::ShutDown))));
}

#[test]
fn a_reply_that_does_not_fit_is_an_error_and_ends_its_query() {
    let (mut sim, id) = pair(config());
    let mut pending = [1 << 19, 1 << 21].map(|size| sim.client(id).fetch.ask(&size).unwrap());
    sim.run(2);
    let answer = |query: ClientQuery<u32, Blob>| query.responder.answer(&Blob::of(query.request as usize - 200_000));
    let results: Vec<_> = sim.server().fetch.queries().map(answer).collect();
    assert!(matches!(results[..], [Ok(()), Err(lync::Error::TooLarge { what: "a reply", .. })]), "{results:?}");
    sim.run(5);
    assert!(pending[0].try_take() == Some(Ok(Blob::of((1 << 19) - 200_000))));
    assert_eq!(pending[1].try_take(), Some(Err(QueryError::Unanswered)));
}

#[test]
fn a_reply_meant_for_an_earlier_connection_answers_nothing_on_the_next() {
    let (mut sim, id) = pair(config());
    let _first = sim.server().ask_client.ask(id, &1).unwrap();
    let _unread = sim.server().ask_client.ask(id, &2).unwrap();
    let mut asked_before = sim.client(id).ask_server.ask(&item(2)).unwrap();
    sim.run(2);
    let stale = sim.client(id).ask_client.next_query().unwrap();

    let client = sim.remove(id);
    let id = sim.try_connect(client, Link::default()).unwrap();
    let mut second = sim.server().ask_client.ask(id, &3).unwrap();
    sim.run(2);
    stale.responder.answer(&item(10)).unwrap();
    sim.run(2);
    assert!(second.is_open());
    assert_eq!(asked_before.try_take(), Some(Err(QueryError::ShutDown)));
    let fresh = sim.client(id).ask_client.next_query().unwrap();
    fresh.responder.answer(&item(10 * fresh.request as u8)).unwrap();
    sim.run(2);
    assert_eq!(second.try_take(), Some(Ok(item(30))));
}

#[test]
fn a_reply_can_be_a_result_and_both_sides_of_it_are_validated() {
    #[schema]
    struct Market {
        offer: AskClient<u8, Result<Item, Item>>,
    }

    let mut sim = Sim::<Market>::new(1, config());
    let (id, replies) = (sim.connect(Link::default()), [Ok(item(2)), Err(item(4)), Ok(item(1)), Err(item(3))]);
    let pending = [0, 1, 2, 3].map(|number| sim.server().offer.ask(id, &number).unwrap());
    sim.step();
    for query in sim.client(id).offer.queries() {
        query.responder.answer(&replies[usize::from(query.request)]).unwrap();
    }
    sim.run(2);
    let outcomes = pending.map(|mut pending| pending.try_take().unwrap());
    assert_eq!(outcomes, [Ok(replies[0]), Ok(replies[1]), Err(QueryError::Unanswered), Err(QueryError::Unanswered)]);
}

#[test]
fn a_query_asked_before_connecting_is_answered() {
    let (mut sim, mut client) = (Sim::<Game>::new(1, config()), GameClient::new());
    let mut pending = client.ask_server.ask(&item(2)).unwrap();
    sim.try_connect(client, Link::default()).unwrap();
    sim.run(2);
    sim.server().ask_server.next_query().unwrap().responder.answer(&7).unwrap();
    sim.step();
    assert_eq!(pending.try_take(), Some(Ok(7)));
}
