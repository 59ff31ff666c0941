//! An entry of the game's own that holds other entries.

use crate::common::*;
use crate::town::{Body, RUNNING, STRIDE, body};
use lync::codec::Describer;
use lync::entry::{ClientEntry, Entry, ServerEntry};
use lync::{Client, Server};
use std::marker::PhantomData;

/// Holds the entry `E`, and counts its own hooks.
struct Counted<E>(PhantomData<E>);

struct Half<H> {
    inner: H,
    /// The calls of `received`, `flushing` and `flushed`.
    calls: [usize; 3],
}

impl<E: Entry> Entry for Counted<E> {
    type Server = Half<E::Server>;
    type Client = Half<E::Client>;

    fn describe(describer: &mut Describer) {
        E::describe(describer);
    }

    fn server(config: &Config) -> Self::Server {
        Half { inner: E::server(config), calls: [0; 3] }
    }

    fn client() -> Self::Client {
        Half { inner: E::client(), calls: [0; 3] }
    }
}

impl<H: ServerEntry> ServerEntry for Half<H> {
    fn visit_children<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut dyn ServerEntry)) {
        visit(&mut self.inner);
    }

    fn received(&mut self, _: &mut Server) {
        self.calls[0] += 1;
    }

    fn flushing(&mut self, _: &mut Server) {
        self.calls[1] += 1;
    }

    fn flushed(&mut self, _: &mut Server) {
        self.calls[2] += 1;
    }
}

impl<H: ClientEntry> ClientEntry for Half<H> {
    fn visit_children<'a>(&'a mut self, visit: &mut dyn FnMut(&'a mut dyn ClientEntry)) {
        visit(&mut self.inner);
    }

    fn received(&mut self, _: &mut Client) {
        self.calls[0] += 1;
    }

    fn flushing(&mut self, _: &mut Client) {
        self.calls[1] += 1;
    }
}

#[schema]
struct Nested {
    heroes: Counted<Counted<Predicted<Body>>>,
}

#[test]
fn each_hook_of_nested_entries_runs_once_in_a_tick() {
    let (mut sim, [ann]) = start::<Nested, 1>(Config::default());
    let id = sim.server().heroes.inner.inner.spawn(ann, body(0.0)).unwrap();
    let run = |sim: &mut Sim<Nested>| {
        for _ in 0..100 {
            sim.step_server();
            sim.step_clients_with(|_, client| client.heroes.inner.inner.input(&RUNNING).unwrap());
        }
        let (server, client) = sim.both(ann);
        let (set, view) = (&mut server.heroes, &mut client.heroes);
        let calls = [&mut set.calls, &mut set.inner.calls, &mut view.calls, &mut view.inner.calls].map(std::mem::take);
        (calls, set.inner.inner.get(id).unwrap().at[0], view.inner.inner.frames())
    };
    let ((_, from, drawn_before), (calls, to, drawn)) = (run(&mut sim), run(&mut sim));
    assert_eq!(calls, [[100; 3], [100; 3], [100, 100, 0], [100, 100, 0]]);
    assert_eq!((to - from, drawn - drawn_before), (100.0 * STRIDE, 100));
    assert!(sim.client(ann).heroes.inner.inner.predicted().unwrap().at[0] > to);
}

#[test]
fn servers_clients_sets_views_and_the_simulator_can_be_printed() {
    let (mut sim, [ann]) = start::<crate::town::Town, 1>(Config::default());
    sim.server().plain.add(12, body(0.0)).unwrap();
    sim.step();
    assert!(format!("{sim:?}").starts_with("Sim"));
    let (server, client) = sim.both(ann);
    assert!(format!("{:?}", **server).starts_with("Server") && format!("{:?}", **client).starts_with("Client"));
    for text in [format!("{:?}", server.plain), format!("{:?}", client.plain)] {
        assert!(text.starts_with("{12: Body"), "{text}");
    }
}
