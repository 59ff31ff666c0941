//! A client that uses only the public calls is never put out, and what it cannot have is refused.

use crate::freshness::{Probe, lab, narrow};
use crate::game::*;
use lync::Limits;
use lync::sim::Turn;
use std::time::Duration;

fn limited(limits: Limits) -> Config {
    Config { limits, ..Config::default() }
}

#[test]
fn an_owner_of_more_than_the_rate_limits_carry_stays_connected() {
    let (mut sim, [ann]) =
        yard_with(1, limited(Limits { messages_per_second: 40, bytes_per_second: 4000, ..Limits::default() }));
    let ids = Vec::from_iter((0..200).map(|_| sim.client(ann).carts.spawn(cart(0.0)).unwrap()));
    for tick in 0..900_u16 {
        for &id in &ids {
            sim.client(ann).carts.update(id, |f| f.pos([f32::from(tick % 500), 0.0]).load((tick % 100) as u8)).unwrap();
        }
        sim.step();
    }
    sim.run(90);
    let (server, client) = sim.both(ann);
    assert!(client.is_connected() && ids.iter().all(|&id| server.carts.get(id) == client.carts.get(id)));
}

#[test]
fn requests_in_every_frame_all_arrive_at_a_thousand_frames_a_second_and_through_an_outage() {
    let (mut sim, ann) = lab(1, lag(1));
    sim.set_frame_rate(ann, 1000.0);
    let (mut made, mut heard) = (0, [0, 0]);
    for (link, seconds) in [(lag(1), 1), (Link { loss: 1.0, ..lag(1) }, 12), (lag(1), 3)] {
        sim.set_link(ann, link);
        sim.run_for(Duration::from_secs(seconds), |turn| match turn {
            Turn::Server(server) => {
                for (probes, heard) in [&mut server.first, &mut server.second].into_iter().zip(&mut heard) {
                    for call in probes.calls() {
                        *heard += 1;
                        assert!(call.call == *heard && probes.get(0).unwrap().slow >= *heard);
                    }
                }
            }
            Turn::Client(_, client) if made < 13_500 => {
                made += 1;
                for probes in [&mut client.first, &mut client.second] {
                    probes.update(0, |probe| probe.slow(made)).unwrap();
                    probes.call(0, Callee::Server, made).unwrap();
                }
            }
            Turn::Client(..) => {}
        });
    }
    assert_eq!(heard, [13_500; 2]);
}

#[test]
fn requests_that_the_queue_has_no_room_for_are_refused_and_the_rest_arrive() {
    let (mut sim, [ann]) =
        yard_with(1, limited(Limits { message_bytes: 4000, queued_bytes: 50_000, ..Limits::default() }));
    sim.set_link(ann, Link { loss: 1.0, ..lag(1) });
    let (mut placed, mut asked) = (0, 0);
    for _ in 0..100 {
        for _ in 0..3 {
            match sim.client(ann).carts.place(placed, Cart { label: "x".repeat(1000), ..cart(0.0) }, YARD) {
                Ok(()) => placed += 1,
                Err(error) => assert!(matches!(error, Error::QueueFull { .. }), "{error}"),
            }
            asked += usize::from(sim.client(ann).areas.ask_to_enter(BARN).is_ok());
        }
        sim.step();
    }
    sim.set_link(ann, narrow());
    sim.run(180);
    assert!(sim.client(ann).is_connected() && (30..100).contains(&placed) && asked < 300, "{placed}, {asked}");
    assert_eq!(sim.server().carts.len(), placed as usize);
    assert_eq!(sim.client(ann).areas.events().filter(|it| matches!(it, AreaEvent::Refused { .. })).count(), asked);
}

#[test]
fn writes_that_fit_a_message_one_by_one_arrive_though_they_have_merged() {
    #[replicate]
    #[derive(Clone, Debug, Default, PartialEq)]
    struct Book {
        #[lync(len(0..=400))]
        front: String,
        #[lync(len(0..=400))]
        back: String,
    }
    #[schema]
    struct Shelf {
        books: Objects<Book>,
    }
    let mut sim = Sim::<Shelf>::new(1, limited(Limits { message_bytes: 500, ..Limits::default() }));
    let ann = sim.connect(Link::default());
    sim.step();
    for _ in 0..20 {
        let books = &mut sim.client(ann).books;
        let id = books.spawn(Book::default()).unwrap();
        books.update(id, |book| book.front("f".repeat(400))).unwrap();
        books.update(id, |book| book.back("b".repeat(400))).unwrap();
    }
    sim.run(5);
    assert_eq!(sim.server().books.iter().filter(|(_, book)| book.front.len() + book.back.len() == 800).count(), 20);
}

#[test]
fn many_clients_that_call_one_slow_owner_do_not_put_it_out() {
    for to in [Callee::Owner, Callee::Others] {
        let (mut sim, [owner, callers @ ..]) =
            yard_with::<9>(1, limited(Limits { message_bytes: 4000, queued_bytes: 200_000, ..Limits::default() }));
        let id = spawned(&mut sim, owner, Place::Usual);
        sim.set_link(owner, Link { bandwidth: Some(4000), ..narrow() });
        let (mut heard, mut refusals) = (0, 0);
        for tick in 0..500 {
            for caller in callers {
                (0..10).filter(|_| tick < 200).for_each(|_| sim.client(caller).carts.call(id, to, Honk(1)).unwrap());
                refusals += events(&mut sim, caller).len();
                sim.client(caller).carts.calls().for_each(drop);
            }
            sim.step();
            heard += sim.client(owner).carts.calls().count();
        }
        assert!(sim.client(owner).is_connected() && heard > 1000, "{to:?}");
        assert_eq!(heard + refusals, 8 * 10 * 200, "{to:?}");
    }
}

#[test]
fn a_client_that_is_given_a_great_many_objects_at_once_hears_of_each() {
    let (mut sim, ann) = lab(0, Link::default());
    let ids = Vec::from_iter((0..70_000).map(|_| sim.server().first.spawn(Probe::default()).unwrap()));
    while sim.client(ann).first.len() < ids.len() {
        sim.step();
    }
    ids.iter().for_each(|&id| sim.server().first.give(id, ann).unwrap());
    let mut gained = 0;
    for _ in 0..100 {
        sim.step();
        assert!(sim.server().queued_bytes(ann).unwrap() < 2 << 20);
        gained += sim.client(ann).first.events().count();
    }
    assert_eq!(gained, ids.len());
}

#[test]
fn a_call_of_the_server_to_a_client_with_a_full_queue_is_refused() {
    let (mut sim, [ann]) =
        yard_with(1, limited(Limits { message_bytes: 4000, queued_bytes: 50_000, ..Limits::default() }));
    let id = spawned(&mut sim, ann, Place::Usual);
    sim.set_link(ann, Link { loss: 1.0, ..lag(1) });
    let (mut made, mut heard) = (0, 0);
    for _ in 0..100 {
        made += (0..500).filter(|_| sim.server().carts.call(id, Callee::Owner, Honk(1)).is_ok()).count();
        sim.step();
    }
    sim.set_link(ann, lag(1));
    for _ in 0..30 {
        sim.step();
        heard += sim.client(ann).carts.calls().count();
    }
    assert!(sim.client(ann).is_connected() && heard == made && made < 50_000, "{heard} of {made}");
}
