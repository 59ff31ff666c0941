//! Prediction, a grid, owners and followers together, over real QUIC on loopback.

#![cfg(feature = "net")]

use crate::common::*;
use crate::town::{Body, GRID, Keys, body};
use std::time::{Duration, Instant};

#[replicate]
#[derive(Clone, Debug, PartialEq)]
struct Weapon {
    #[lync(follows)]
    holder: Reference<Body>,
    #[lync(owner_only)]
    rounds: Option<u8>,
}

#[schema]
struct Arena {
    weapons: Set<Weapon>,
    heroes: Predicted<Body>,
}

struct Match {
    server: ArenaServer,
    clients: [ArenaClient; 2],
}

impl Match {
    /// Ticks until `done`, and checks in every frame that each weapon has its holder. The limit only ends a test that
    /// has failed.
    #[track_caller]
    fn until(&mut self, mut done: impl FnMut(&Self) -> bool) {
        let started = Instant::now();
        while !done(self) {
            assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting");
            self.server.receive();
            self.server.flush();
            for client in &mut self.clients {
                client.receive();
                assert!(client.weapons.iter().all(|(_, weapon)| client.heroes.resolve(weapon.holder).is_some()));
                client.heroes.input(&Keys::default()).unwrap();
                client.flush();
            }
            std::thread::sleep(self.server.config().tick_period());
        }
    }

    /// For each client, how many weapons it sees, and of how many it has the rounds.
    fn weapons(&self) -> [(usize, usize); 2] {
        let loaded = |client: &ArenaClient| client.weapons.iter().filter(|(_, weapon)| weapon.rounds.is_some()).count();
        self.clients.each_ref().map(|client| (client.weapons.len(), loaded(client)))
    }
}

#[test]
fn weapons_follow_a_predicted_holder_across_a_grid_and_to_another_player() {
    let mut game = Match { server: ArenaServer::new(tight()), clients: [ArenaClient::new(), ArenaClient::new()] };
    game.server.heroes.on_grid_as_viewers(GRID.exact(), |hero| hero.at);
    let listener = game.server.listen("127.0.0.1:0").unwrap();
    for client in &mut game.clients {
        client.connect(listener.ticket()).unwrap();
    }
    game.until(|game| game.clients.iter().all(|client| client.is_synced()));

    let [ann, bob] = game.clients.each_ref().map(|client| client.id().unwrap());
    let hero = game.server.heroes.spawn(ann, body(0.0)).unwrap();
    game.server.heroes.spawn(bob, body(100.0)).unwrap();
    let holder = game.server.heroes.reference(hero).unwrap();
    for _ in 0..300 {
        game.server.weapons.insert(Weapon { holder, rounds: Some(6) }).unwrap();
    }
    game.until(|game| game.weapons() == [(300, 300), (0, 0)] && game.clients[0].heroes.own_id() == Some(hero));

    game.server.heroes.jump(hero, |f| f.at([98.0, 0.0])).unwrap();
    game.until(|game| game.weapons() == [(300, 300), (300, 0)]);

    game.server.heroes.control(bob, hero).unwrap();
    game.until(|game| game.weapons() == [(0, 0), (300, 300)] && game.clients[1].heroes.own_id() == Some(hero));
}
