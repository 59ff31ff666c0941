//! The physics as a part of a deterministic game, which is rolled back by cloning it.

use super::*;
use lync::lockstep::{Ending, Lockstep, Rollback, Rules, Saving, Setup, Start, Unhashed};
use lync::sim::{Link, Sim};
use std::time::Duration;

/// Two balls that the players roll into a wall.
#[derive(Codec, Clone)]
struct Skittles {
    #[lync(len(0..=16))]
    things: Vec<Thing>,
    physics: Unhashed<glue::Physics<Floor>>,
    tick: u32,
}

impl Rules for Skittles {
    const NAME: &'static str = "skittles";
    const ROLLBACK: Option<Saving<Self>> = Some(Saving::by_clone());
    type Input = bool;
    type Settings = ();

    fn new(_: &Start<()>) -> Self {
        let balls = [-3.0, 3.0].map(|x| Thing::new(Kind::Ball, x, 0.5));
        Self { things: balls.into_iter().chain(stack(0.0, 3)).collect(), physics: Unhashed::default(), tick: 0 }
    }

    fn step(&mut self, inputs: &[bool]) {
        for (ball, _) in self.things.iter_mut().zip(inputs).filter(|&(_, &pushes)| pushes) {
            ball.linvel += at(-ball.position.x.signum() * 0.5, 0.0);
        }
        self.physics.step(DT, [&mut self.things]);
        self.tick += 1;
    }

    fn is_over(&self) -> bool {
        self.tick == 120
    }
}

#[schema]
struct Alley {
    game: Lockstep<Skittles>,
}

#[test]
fn a_match_with_rollback_has_the_same_hash_on_both_machines_in_every_tick() {
    let frame = Duration::from_secs(1) / Skittles::HZ;
    let mut sim = Sim::<Alley>::new(3, Config { tick_hz: Skittles::HZ, ..Config::default() });
    let guest = sim.connect(Link { latency: Duration::from_millis(75), loss: 0.02, ..Link::default() });
    sim.client(guest).game.confirm();
    for turn in 0..300 {
        sim.step_server_with(|server| {
            if server.game.confirmed().len() == 1 {
                let setup = Setup { rollback: Some(Rollback::default()), check_every: frame, ..Setup::new(()) };
                server.game.begin(setup).unwrap();
            }
            server.game.advance(frame, |_, _| turn % 17 < 9).unwrap();
        });
        sim.step_clients_with(|_, client| _ = client.game.advance(frame, |_, _| turn % 23 < 9).unwrap());
    }
    let (server, client) = sim.both(guest);
    assert!(matches!(client.game.ending(), Some(Ending::Finished)), "{:?}", client.game.ending());
    let things = &server.game.game().unwrap().things;
    assert_eq!(things, &client.game.game().unwrap().things);
    assert!(things[2..].iter().any(|thing| thing.position.x.abs() > 0.3));
}
