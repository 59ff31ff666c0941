//! Motion, objects, sets and messages in one schema: a dungeon that players join, leave and come back to.

use crate::game::ms;
use lync::motion::{Appearance, Button, Interpolated, Predict, Predicted, Smooth, Step};
use lync::objects::{Objects, Orphan, Verdict};
use lync::prelude::*;
use lync::sim::{Link, Sim};
use std::collections::BTreeSet;

const DOOR: f32 = 100.0;
const CRATE: i64 = 1;

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
struct Body {
    #[lync(key)]
    room: u8,
    wounds: u8,
    #[lync(quant(0.0..=DOOR, step = 0.25), newest, linear)]
    x: f32,
}

#[derive(Codec, Clone, Default)]
struct Keys {
    run: bool,
    hit: Button,
}

impl Predict for Body {
    type Input = Keys;

    fn step(&mut self, step: Step<Keys>) {
        self.x = DOOR.min(self.x + f32::from(step.input.run));
    }
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
struct Crate {
    #[lync(quant(0.0..=DOOR, step = 0.25), newest, linear)]
    x: f32,
}

#[replicate]
#[derive(Clone, Debug, PartialEq)]
struct Purse {
    #[lync(key)]
    owner: PlayerId,
    gold: u8,
}

#[schema]
struct Dungeon {
    heroes: Predicted<Body>,
    /// One in each room, under the room's number.
    monsters: Smooth<Body>,
    crates: Interpolated<Objects<Crate>>,
    purses: Set<Purse>,
    pay: AskServer<u8, Option<u8>>,
    paid: ToClients<PlayerId>,
}

fn tick(server: &mut DungeonServer, rooms: [GroupId; 2]) -> Result<(), lync::Error> {
    for event in server.events() {
        match event {
            ServerEvent::Requested { client, token } => server.approve(client, PlayerId(token[0].into()))?,
            ServerEvent::Joined { client, player: Some(owner) } => {
                server.heroes.spawn(client, Body::default())?;
                server.add_to_group(rooms[0], client);
                server.purses.audience(owner, client);
                if !server.purses.contains(owner.0 as i64) {
                    server.purses.add(owner.0 as i64, Purse { owner, gold: 10 })?;
                }
            }
            _ => {}
        }
    }
    for input in server.heroes.step() {
        let Some(id) = server.heroes.controlled_by(input.client()) else { continue };
        let Body { room, x, .. } = *server.heroes.get(id).unwrap();
        if input.pressed(|keys| keys.hit) && server.monsters.seen_by(&input).get(room.into()).is_some() {
            server.monsters.edit(room.into(), |monster| monster.wounds += 1)?;
        }
        if (room, x) == (0, DOOR) {
            server.heroes.jump(id, |hero| hero.room(1).x(0.0))?;
            server.remove_from_group(rooms[0], input.client());
            server.add_to_group(rooms[1], input.client());
        }
    }
    server.crates.referee(|_| Verdict::Allow);
    for query in server.pay.queries() {
        let Some(player) = server.player(query.client) else { continue };
        let left = server.purses.get(player.0 as i64).unwrap().gold.checked_sub(query.request);
        if let Some(left) = left {
            server.purses.update(player.0 as i64, |purse| purse.gold(left))?;
            server.paid.send(To::All, &player)?;
        }
        query.responder.answer(&left)?;
    }
    Ok(())
}

struct Player {
    client: DungeonClient,
    keys: Keys,
    /// The monsters that it has been told to draw.
    scene: BTreeSet<i64>,
}

impl Player {
    fn frame(&mut self) {
        let client = &mut self.client;
        client.receive();
        client.heroes.input(&self.keys).unwrap();
        if client.crates.owns(CRATE) && self.keys.run {
            client.crates.edit(CRATE, |it| it.x = (it.x + 1.0).min(20.0)).unwrap();
        }
        for appearance in client.monsters.appearances() {
            match appearance {
                Appearance::Added { id, .. } => assert!(self.scene.insert(id)),
                Appearance::Removed { id, .. } => assert!(self.scene.remove(&id)),
            }
        }
        assert_eq!(self.scene, client.monsters.iter().map(|(id, _)| id).collect());
        client.flush();
    }
}

const ANN: usize = 0;
const BOB: usize = 1;
const CAT: usize = 2;

struct Table {
    sim: Sim<Dungeon>,
    rooms: [GroupId; 2],
    players: [Player; 3],
}

impl Table {
    fn new(seed: u64) -> Self {
        let mut sim = Sim::<Dungeon>::new(seed, Config { approval: true, ..Config::default() });
        let server = sim.server();
        let rooms = [0, 1].map(|room| {
            let group = server.new_group();
            server.heroes.audience(room, group);
            server.monsters.audience(room, group);
            server.monsters.add(room.into(), Body { room, ..Body::default() }).unwrap();
            group
        });
        server.crates.place(CRATE as u32, Crate { x: 0.0 }, Orphan::Pass).unwrap();
        let player = |_| Player { client: DungeonClient::new(), keys: Keys::default(), scene: BTreeSet::new() };
        Self { sim, rooms, players: std::array::from_fn(player) }
    }

    fn join(&mut self, who: usize) {
        let link = Link { latency: ms(80), jitter: ms(40), loss: 0.15, duplicate: 0.05, ..Link::default() };
        self.players[who].client.set_token(vec![who as u8]);
        self.players[who].client.attach(self.sim.transport(link));
        self.run(60);
    }

    fn run(&mut self, ticks: u32) {
        for _ in 0..ticks {
            self.sim.step_server_with(|server| tick(server, self.rooms).unwrap());
            self.players.iter_mut().for_each(Player::frame);
        }
    }
}

#[test]
fn the_layers_agree_through_a_late_join_a_reconnection_and_a_kick() {
    for seed in 0..4 {
        let mut table = Table::new(seed);
        [ANN, BOB].into_iter().for_each(|who| table.join(who));
        let ann = &mut table.players[ANN];
        let mut replies = [6, 6].map(|price| ann.client.pay.ask(&price).unwrap());
        ann.client.crates.claim(CRATE).unwrap();
        ann.keys.run = true;
        table.run(80);
        table.join(CAT);
        table.players.iter_mut().for_each(|player| player.keys.hit.tap());
        table.run(60);

        assert_eq!(replies.each_mut().map(|reply| reply.try_take()), [Some(Ok(Some(4))), Some(Ok(None))]);
        let heard = table.players.each_mut().map(|player| player.client.paid.next_message().map(|paid| paid.message));
        assert_eq!(heard, [Some(PlayerId(0)), Some(PlayerId(0)), None]);
        for (who, room, wounds, heroes) in [(ANN, 1, 1, 1), (BOB, 0, 2, 2), (CAT, 0, 2, 2)] {
            let client = &table.players[who].client;
            assert_eq!(Vec::from_iter(client.monsters.iter()), [(room.into(), &Body { room, wounds, x: 0.0 })]);
            assert_eq!(client.heroes.iter().count(), heroes);
            assert_eq!(client.crates.drawn().get(CRATE), Some(&Crate { x: 20.0 }));
        }

        table.players[ANN].client.disconnect();
        table.players[ANN].keys.run = false;
        table.run(30);
        table.join(ANN);
        let bob = table.players[BOB].client.id().unwrap();
        table.sim.server().kick(bob, "idle");
        table.run(60);

        for (who, gold) in [(ANN, 4), (CAT, 10)] {
            let client = &table.players[who].client;
            assert_eq!(
                Vec::from_iter(client.purses.iter()),
                [(who as i64, &Purse { owner: PlayerId(who as u64), gold })]
            );
            assert_eq!(Vec::from_iter(client.monsters.iter()), [(0, &Body { wounds: 2, ..Body::default() })]);
            assert_eq!(Vec::from_iter(client.heroes.iter().map(|(_, hero)| hero)), [&Body::default(); 2]);
        }
        let owners = table.players.iter().filter(|player| player.client.crates.owns(CRATE));
        assert_eq!(owners.count(), 1);
    }
}

#[test]
fn what_is_drawn_after_a_shutdown_is_the_last_that_the_server_wrote() {
    for seed in 0..4 {
        let mut table = Table::new(seed);
        [ANN, BOB].into_iter().for_each(|who| table.join(who));
        let [ann, bob] = [ANN, BOB].map(|who| table.players[who].client.heroes.own_id().unwrap());
        table.players[ANN].keys.run = true;
        table.run(30);

        let (server, fallen) = (table.sim.server(), Body { room: 0, wounds: 9, x: 3.0 });
        server.heroes.edit(ann, |hero| *hero = fallen.clone()).unwrap();
        server.heroes.release(table.players[ANN].client.id().unwrap());
        server.heroes.remove(bob).unwrap();
        server.monsters.edit(0, |monster| *monster = fallen.clone()).unwrap();
        server.monsters.add(7, fallen.clone()).unwrap();
        server.crates.update(CRATE, |it| it.x(50.0)).unwrap();
        server.shut_down();
        table.run(60);

        for Player { client, scene, .. } in &table.players[..CAT] {
            assert_eq!(Vec::from_iter(client.heroes.iter()), [(ann, &fallen)], "seed {seed}");
            assert_eq!((client.monsters.get(0), client.monsters.extrapolated()), (Some(&fallen), 0));
            assert_eq!(scene, &BTreeSet::from([0, 7]));
            assert_eq!(client.crates.drawn().get(CRATE), Some(&Crate { x: 50.0 }));
        }
    }
}
