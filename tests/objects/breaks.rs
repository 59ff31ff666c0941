//! Both sides agree on who owns an object, wherever in a change of hands a connection breaks.

use crate::game::*;
use lync::motion::Interpolated;
use std::time::Duration;

#[schema]
struct Depot {
    carts: Interpolated<Objects<Cart>>,
}

const PLAYERS: [PlayerId; 2] = [PlayerId(1), PlayerId(2)];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Way {
    Give,
    GiveToPlayer,
    Claim,
    HandOver,
    Orphan,
    Destroy,
    Reconnect,
}

struct Run {
    sim: Sim<Depot>,
    clients: [ClientId; 2],
    /// Whether the events of each client say that it owns the cart.
    told: [bool; 2],
    id: i64,
}

impl Run {
    fn new(seed: u64, way: Way) -> Self {
        let config = Config { approval: true, timeout: Duration::from_millis(500), ..Config::default() };
        let mut sim = Sim::<Depot>::new(seed, config);
        let clients = PLAYERS.map(|player| {
            let client = sim.connect(Self::link());
            sim.server().approve(client, player).unwrap();
            client
        });
        let owner = if way == Way::Reconnect { Owner::from(PLAYERS[0]) } else { clients[0].into() };
        let id = sim.server().carts.spawn_for(owner, cart(0.0), Orphan::Pass).unwrap();
        let mut run = Self { sim, clients, told: [false; 2], id };
        run.play(8, true);
        run
    }

    fn link() -> Link {
        Link { jitter: Duration::from_millis(30), ..lag(2) }
    }

    /// Whoever believes that it owns the cart pushes it, if it `moves`.
    fn play(&mut self, ticks: usize, moves: bool) {
        for _ in 0..ticks {
            let before = self.sim.server().carts.get(self.id).map(|cart| cart.pos[0]);
            self.sim.step_server_with(|server| server.carts.referee(|_| Verdict::Allow));
            assert!(
                self.sim.server().carts.get(self.id).is_none_or(|cart| Some(cart.pos[0]) >= before),
                "it went back"
            );
            self.sim.step_clients();
            for (client, told) in self.clients.into_iter().zip(&mut self.told) {
                let carts = &mut self.sim.client(client).carts;
                for event in carts.events() {
                    match event {
                        OwnerEvent::Gained { .. } => assert!(!std::mem::replace(told, true), "it was gained twice"),
                        OwnerEvent::Lost { .. } => *told = false,
                        _ => {}
                    }
                }
                if moves && carts.owns(self.id) {
                    carts
                        .edit(self.id, |cart| (cart.pos[0], cart.load) = (cart.pos[0] + 1.0, (cart.load + 1) % 100))
                        .unwrap();
                }
            }
        }
    }

    fn begin(&mut self, way: Way) {
        let (id, [ann, bob]) = (self.id, self.clients);
        match way {
            Way::Give => self.sim.server().carts.give(id, bob).unwrap(),
            Way::GiveToPlayer => self.sim.server().carts.give(id, PLAYERS[1]).unwrap(),
            Way::Claim => self.sim.client(bob).carts.claim(id).unwrap(),
            Way::HandOver => self.sim.client(ann).carts.hand_over(id, bob).unwrap(),
            Way::Orphan => self.sim.client(ann).disconnect(),
            Way::Destroy => {
                self.sim.client(ann).carts.destroy(id).unwrap();
                self.told[0] = false;
            }
            Way::Reconnect => self.reconnect(0),
        }
    }

    /// Cuts a client's cable, and has it come back with the same copy, whether or not the server has noticed.
    fn reconnect(&mut self, index: usize) {
        self.sim.cable(self.clients[index]).cut();
        let copy = self.sim.remove(self.clients[index]);
        self.clients[index] = self.sim.try_connect(copy, Self::link()).unwrap();
        self.sim.server().approve(self.clients[index], PLAYERS[index]).unwrap();
    }
}

#[test]
fn both_sides_agree_after_a_break_at_every_step_of_every_change_of_hands() {
    let ways = [Way::Give, Way::GiveToPlayer, Way::Claim, Way::HandOver, Way::Orphan, Way::Destroy, Way::Reconnect];
    for (way, step) in ways.into_iter().flat_map(|way| (0..8).map(move |step| (way, step))) {
        for (broken, away) in [(&[0][..], 0), (&[1], 0), (&[0], 20), (&[1], 20), (&[0, 1], 3)] {
            let case = format!("{way:?}, with {broken:?} cut after {step} ticks for {away}");
            let mut run = Run::new(step as u64, way);
            run.begin(way);
            run.play(step, true);
            broken.iter().for_each(|&index| run.sim.cable(run.clients[index]).cut());
            run.play(away, true);
            broken.iter().for_each(|&index| run.reconnect(index));
            run.play(10, true);
            run.play(25, false);

            let (id, server) = (run.id, run.sim.server());
            let (held, owner) = (server.carts.get(id).cloned(), server.carts.owner(id));
            assert!(held.is_some() || way == Way::Destroy, "{case}");
            if let Owner::Player(player) = server.carts.given_to(id) {
                assert_eq!(owner, server.client_of(player), "{case}");
            }
            assert!(owner.is_none_or(|owner| run.clients.contains(&owner)), "{case}");
            for (client, told) in run.clients.into_iter().zip(run.told) {
                let (is_owner, copy) = (owner == Some(client), run.sim.client(client));
                if copy.is_connected() {
                    let expected =
                        held.clone().map(|it| if is_owner { it } else { Cart { ammo: None, fuel: None, ..it } });
                    assert_eq!((copy.carts.get(id), copy.carts.owner(id)), (expected.as_ref(), owner), "{case}");
                }
                assert_eq!((copy.carts.owns(id), told), (is_owner, is_owner), "{case}");
            }
        }
    }
}
