//! The log tells of mistakes that no call can return an error for, and does not go on about them.

use crate::game::{Cloud, Sky, SkyClient, SkyServer, play, playing, running, steady};
use crate::listener::Listener;
use lync::objects::{Areas, Objects, Owned, Verdict};
use lync::prelude::*;
use lync::sim::Sim;
use std::cell::RefCell;
use std::fmt::Debug;
use tracing::{Level, field::Field};

thread_local!(static LINES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

const WARNINGS: Listener = Listener {
    wants: |metadata| *metadata.level() <= Level::WARN,
    hear: |event| {
        let mut line = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| line += &format!("{value:?} "));
        LINES.with_borrow_mut(|lines| lines.push(line));
    },
};

fn warnings_of(game: impl FnOnce()) -> Vec<String> {
    static INSTALLED: std::sync::Once = std::sync::Once::new();
    INSTALLED.call_once(|| tracing::subscriber::set_global_default(WARNINGS).unwrap());
    LINES.take();
    game();
    LINES.take()
}

#[test]
fn a_keyed_set_that_is_never_given_an_audience_is_told_of_once() {
    let sky = |players: usize, audience: Option<To>| {
        warnings_of(|| {
            let mut sim = Sim::<Sky>::new(1, Config::default());
            (0..players).for_each(|_| _ = sim.connect(steady(20)));
            sim.server().clouds.add(1, 0, Cloud { x: 0.0, rain: 0 }).unwrap();
            audience.into_iter().for_each(|to| sim.server().clouds.audience(0, to));
            sim.run(400);
        })
    };
    assert_eq!(sky(1, None), ["no client sees this keyed set: call `audience(key, to)` on it \"Cloud\" "]);
    assert_eq!([sky(0, None), sky(1, Some(To::All)), sky(1, Some(To::Nobody))].concat(), [""; 0]);
}

#[test]
fn a_step_that_is_undone_in_every_tick_is_told_of_once_in_ten_seconds() {
    let lines = warnings_of(|| {
        let (mut sim, _, id) = playing(1, steady(20));
        sim.server().heroes.jump(id, |hero| hero.pos([500.0, 0.0])).unwrap();
        (0..450).for_each(|_| _ = play(&mut sim, &running(1.0)));
    });
    assert_eq!(lines.len(), 2, "{lines:?}");
    assert!(["undone", "Hero", "`pos"].iter().all(|word| lines[0].contains(word)), "{lines:?}");
}

#[replicate(key = id)]
#[derive(Clone)]
struct Hand {
    cards: u8,
}

#[schema]
struct Yard {
    areas: Areas,
    clouds: Objects<Cloud>,
    hands: Owned<Hand>,
}

fn yard(set_up: impl FnOnce(&mut YardServer), tick: impl Fn(&mut YardServer)) -> Vec<String> {
    warnings_of(|| {
        let mut sim = Sim::<Yard>::new(1, Config::default());
        sim.connect(steady(20));
        set_up(sim.server());
        for _ in 0..400 {
            sim.step_server_with(&tick);
            sim.step_clients();
        }
    })
}

#[test]
fn a_referee_that_is_called_only_at_the_start_is_told_of_once() {
    let referee = |server: &mut YardServer| {
        server.areas.referee(|_| Verdict::Usual);
        server.clouds.referee(|_| Verdict::Usual);
    };
    let lines = yard(referee, |_| ());
    assert!(matches!(&lines[..], [areas, clouds] if areas.contains("Areas") && clouds.contains("Cloud")), "{lines:?}");
    assert_eq!([yard(|_| (), referee), yard(|_| (), |_| ())].concat(), [""; 0]);
}

#[test]
fn an_owned_set_is_told_of_a_missing_audience_too() {
    let lines = yard(|server| server.hands.add(1, Hand { cards: 5 }).unwrap(), |_| ());
    assert!(matches!(&lines[..], [line] if line.contains("`audience") && line.contains("Hand")), "{lines:?}");
}

/// The warnings from ten seconds of a game whose server and client make these calls in each tick.
fn warnings_of_loop(server: fn(&mut SkyServer), client: fn(&mut SkyClient)) -> Vec<String> {
    warnings_of(|| {
        let mut sim = Sim::<Sky>::new(1, Config::default());
        let id = sim.connect(steady(20));
        for _ in 0..10 * sim.server().config().tick_hz {
            sim.wait(1);
            server(sim.server());
            client(sim.client(id));
        }
    })
}

fn tick_server(server: &mut SkyServer) {
    server.receive();
    server.flush();
}

fn tick_client(client: &mut SkyClient) {
    client.receive();
    client.flush();
}

#[test]
fn a_loop_that_forgets_receive_or_flush_is_told_once_which_call_is_missing() {
    let no_flush = "sends nothing: call `flush()` at the end of each tick ";
    let no_receive = "takes nothing in: call `receive()` at the start of each tick ";
    assert_eq!(warnings_of_loop(SkyServer::receive, tick_client), [format!("the server {no_flush}")]);
    assert_eq!(warnings_of_loop(SkyServer::flush, tick_client), [format!("the server {no_receive}")]);
    assert_eq!(warnings_of_loop(tick_server, SkyClient::receive), [format!("the client {no_flush}")]);
    assert_eq!(warnings_of_loop(tick_server, SkyClient::flush), [format!("the client {no_receive}")]);
    assert_eq!(warnings_of_loop(tick_server, tick_client), [""; 0]);
}

#[test]
fn a_loop_that_stalls_or_polls_between_ticks_is_not_told_of_a_missing_call() {
    let lines = warnings_of(|| {
        let mut sim = Sim::<Sky>::new(1, Config::default());
        let id = sim.connect(steady(20));
        sim.wait(600);
        for _ in 0..1000 {
            sim.server().receive();
            sim.client(id).receive();
        }
        sim.step();
    });
    assert_eq!(lines, [""; 0]);
}
