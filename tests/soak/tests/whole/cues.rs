//! A message can be read when the drawing reaches its tick: it is not read before the drone is drawn where it was then.

use crate::mail::Sequence;
use crate::planted::Plant;
use crate::schema::{GameClient, GameServer, STEP};
use crate::stage::{Layer, Stage};
use lync::prelude::*;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Cues {
    sequences: BTreeMap<ClientId, Sequence>,
}

impl Layer for Cues {
    fn tick(&mut self, stage: &mut Stage, server: &mut GameServer) {
        if !stage.happens(2.0) {
            return;
        }
        let x = server.drones.get(0).expect("there is always a drone").pos[0];
        for client in stage.players.iter().filter_map(|player| player.client) {
            let number = self.sequences.entry(client).or_default().next();
            server.cues.send(client, &(client, number, x)).unwrap();
        }
    }

    fn frame(&mut self, stage: &mut Stage, player: usize, client: &mut GameClient) {
        let reached = if stage.has(Plant::HastyCue) { client.tick() } else { client.drones.render_time().tick() };
        for FromServer { message: (id, number, x), .. } in client.cues.messages_through(reached) {
            self.sequences.entry(id).or_default().read(stage, "cue", number);
            // A value that is late can leave the drone behind its path.
            let is_on_time = stage.is_lossless(player) && stage.is_calm(player, stage.way_down(player));
            let Some(drone) = client.drones.get(0).filter(|_| is_on_time && client.drones.extrapolated() == 0) else {
                continue;
            };
            let [drawn, lane] = drone.pos;
            // So can a jump, which may overtake the last values before it.
            let is_before_a_jump = client.drones.latest().get(0).is_none_or(|latest| latest.pos[1] > lane + 0.5);
            let is_there = is_before_a_jump || drawn >= x - stage.path_error(player) - STEP;
            expect!(stage, is_there, Cue, "a message of the drone at {x} is read while it is drawn at {drawn}");
        }
    }

    fn missing(&self, stage: &Stage, player: usize, _: &GameServer, _: &GameClient) -> Option<String> {
        self.sequences.get(&stage.players[player].welcomed_as?)?.missing("cue")
    }
}
