//! Beginnings: a synced client has all that it may see, a reconnection tells only what differs, and a held client gets
//! no state.

use crate::plan::Act;
use crate::planted::Plant;
use crate::schema::{GameClient, GameServer, Item, Rock};
use crate::stage::{Layer, Stage};
use lync::prelude::*;
use std::time::Duration;

const ITEMS: usize = 20;
const HEAPS: u32 = 200;

pub struct Joining {
    /// How often the rocks have been replaced. A rock's id starts with that number.
    landslides: i64,
    players: Vec<Joiner>,
}

#[derive(Clone, Default)]
struct Joiner {
    /// The landslides before its `Joined`, and the rocks of the last.
    joined_to: (i64, usize),
    has_had_items: bool,
    /// The time that the beacon told before the hold began, and when that ends.
    hold: Option<(u32, Duration)>,
}

impl Joining {
    pub fn new(stage: &Stage, server: &mut GameServer) -> Self {
        for player in 0..stage.players.len() {
            for _ in 0..ITEMS {
                server.items.insert(Item { owner: Stage::player_id(player) }).unwrap();
            }
        }
        Self { landslides: 0, players: vec![Joiner::default(); stage.players.len()] }
    }

    fn replace_rocks(&mut self, stage: &mut Stage, count: u32, server: &mut GameServer) {
        self.landslides += 1;
        server.rocks.clear();
        for heap in 0..HEAPS.min(count) {
            server.rocks.audience(heap as u16, To::All);
        }
        for number in 0..count {
            let rock = Rock { heap: (number % HEAPS) as u16, mass: stage.random.u64(..) };
            server.rocks.add(self.landslides << 16 | i64::from(number), rock).unwrap();
        }
    }
}

impl Layer for Joining {
    fn act(&mut self, stage: &mut Stage, act: Act, server: &mut GameServer) {
        match act {
            Act::Rocks(count) => self.replace_rocks(stage, count, server),
            Act::Hold(player, time) => {
                let Some(client) = stage.players[player].client.filter(|_| !stage.players[player].is_held) else {
                    return;
                };
                if !stage.has(Plant::ForgottenHold) {
                    server.hold(client);
                }
                stage.players[player].is_held = true;
                stage.players[player].interruption.extend(stage.now, time);
                self.players[player].hold = Some((server.beacon.get().written_at, stage.now + time));
            }
            _ => {}
        }
    }

    fn joined(&mut self, stage: &mut Stage, player: usize, server: &mut GameServer) {
        self.players[player].joined_to = (self.landslides, server.rocks.len());
        if !stage.has(Plant::LateAudience) {
            server.items.audience(Stage::player_id(player), stage.players[player].client.expect("it has joined"));
        }
    }

    fn tick(&mut self, stage: &mut Stage, server: &mut GameServer) {
        let is_late = stage.has(Plant::LateAudience);
        for (player, (joiner, state)) in self.players.iter_mut().zip(&mut stage.players).enumerate() {
            let Some(client) = state.client else { continue };
            if joiner.hold.take_if(|(_, end)| *end <= stage.now || !state.is_held).is_some() {
                server.release(client);
                state.is_held = false;
                state.interruption.extend(stage.now, Duration::ZERO);
            }
            if is_late && stage.now > state.loading_at + crate::plan::ms(200) {
                server.items.audience(Stage::player_id(player), client);
            }
        }
    }

    fn frame(&mut self, stage: &mut Stage, player: usize, client: &mut GameClient) {
        let joiner = &mut self.players[player];
        if let (Some((before, _)), Some(beacon)) = (joiner.hold, client.beacon.get()) {
            let is_new = stage.players[player].is_held && beacon.written_at > before;
            expect!(stage, !is_new, Hold, "it is held, and has what was written at {} ms", beacon.written_at);
        }
        if stage.players[player].has_just_synced {
            let (items, rocks) = (client.items.len(), client.rocks.len());
            expect!(stage, items == ITEMS, Beginning, "it is synced with {items} of its {ITEMS} items");
            let (landslides, owed) = joiner.joined_to;
            let has_rocks = landslides != self.landslides || rocks == owed;
            expect!(stage, has_rocks, Beginning, "it is synced with {rocks} of {owed} rocks");
            let changes = client.items.changes().count();
            let is_news = !std::mem::replace(&mut joiner.has_had_items, true);
            expect!(stage, is_news || changes == 0, Beginning, "its items are as they were, with {changes} changes");
        }
    }

    fn missing(&self, _: &Stage, _: usize, server: &GameServer, client: &GameClient) -> Option<String> {
        let has = |(id, rock): (i64, &Rock)| client.rocks.get(id).is_some_and(|copy| copy.mass == rock.mass);
        let has_all = client.rocks.len() == server.rocks.len() && server.rocks.iter().all(has);
        (!has_all)
            .then(|| format!("it has {} rocks, which are not the server's {}", client.rocks.len(), server.rocks.len()))
    }
}
