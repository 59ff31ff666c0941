//! Freshness: Lync adds at most 100 ms of queue to a newest value in either direction, whatever else it has to send,
//! and play resumes within a second of an outage's end.

use crate::Network;
use crate::connections::Connections;
use crate::cost::Counted;
use crate::plan::{Act, ms};
use crate::planted::Plant;
use crate::schema::{GameClient, GameServer, Pebble};
use crate::stage::{Layer, MAX_QUEUE, RESUME, Stage};
use lync::objects::Orphan;
use std::time::Duration;

/// The most bytes in one pebble's write.
const PEBBLE_BYTES: u64 = 16;

/// Each side writes the time, and the other reads how old that is.
pub struct Freshness {
    /// When the game last stood still, and wrote nothing.
    stood_at: Duration,
    /// Each player's latest cursor, as the server has it.
    cursors: Vec<u32>,
    pebbles: Vec<i64>,
    swarm: [Duration; 2],
    /// What the pebbles' owner last wrote, and on which visit.
    written: (u32, usize),
}

impl Freshness {
    pub fn new(stage: &Stage, server: &mut GameServer) -> Self {
        let pebble = Pebble { written_at: 0, weight: Counted };
        let mut spawn = |_| server.pebbles.spawn_for(Stage::player_id(0), pebble.clone(), Orphan::Return).unwrap();
        Self {
            stood_at: Duration::ZERO,
            cursors: vec![0; stage.players.len()],
            pebbles: (0..stage.plan.pebbles).map(&mut spawn).collect(),
            swarm: [Duration::ZERO; 2],
            written: (0, 0),
        }
    }

    /// Checks a value that has been written all along since `since`, and takes at most `way` to arrive.
    fn check_age(stage: &mut Stage, player: usize, what: &str, written_at: u32, way: Duration, since: Duration) {
        if stage.is_lossless(player) && stage.is_undisturbed(player, way) && stage.now > since + way {
            let age = stage.now - ms(written_at.into());
            expect!(stage, age <= way + ms(1), Stale, "player {player}'s {what} is {age:.0?} old, over {way:.0?}");
        }
    }
}

impl Layer for Freshness {
    fn act(&mut self, stage: &mut Stage, act: Act, _: &mut GameServer) {
        if let Act::Swarm(time) = act {
            self.swarm = [stage.now, stage.now + time];
        }
    }

    fn tick(&mut self, stage: &mut Stage, server: &mut GameServer) {
        for cursor in server.cursor.messages() {
            if let Some(player) = stage.player_on(cursor.client) {
                self.cursors[player] = cursor.message;
            }
        }
        if !stage.is_playing {
            self.stood_at = stage.now;
            self.swarm = [Duration::ZERO; 2];
            if stage.has(Plant::IdleWork) {
                server.pebbles.edit(self.pebbles[0], |_| ()).unwrap();
            }
            return;
        }
        if !stage.has(Plant::LateBeacon) || stage.millis() % 600 < 100 {
            server.beacon.update(|beacon| beacon.written_at(stage.millis())).unwrap();
        }
        for player in 0..stage.players.len() {
            Self::check_age(stage, player, "cursor", self.cursors[player], stage.way_up(player), self.stood_at);
        }
        if stage.now < self.swarm[1] && stage.is_calm(0, Duration::ZERO) {
            // Writes that wait merge, so each pebble has its turn in the time that the link takes to carry them all.
            // They share it with the rest of the game.
            let all = Duration::from_secs(2 * PEBBLE_BYTES * self.pebbles.len() as u64);
            let turn = stage.players[0].machine.up.bandwidth.map_or(Duration::ZERO, |bandwidth| all / bandwidth);
            let oldest = server.pebbles.iter().map(|(_, pebble)| pebble.written_at).min().unwrap_or_default();
            Self::check_age(stage, 0, "oldest pebble", oldest, stage.way_up(0) + turn, self.swarm[0]);
        }
    }

    fn frame(&mut self, stage: &mut Stage, player: usize, client: &mut GameClient) {
        if !stage.is_playing || !client.is_connected() {
            return;
        }
        client.cursor.send(&stage.millis()).unwrap();
        if let Some(beacon) = client.beacon.get() {
            Self::check_age(stage, player, "beacon", beacon.written_at, stage.way_down(player), self.stood_at);
        }
        if player == 0 && stage.now < self.swarm[1] && self.pebbles.iter().all(|&id| client.pebbles.owns(id)) {
            for &id in &self.pebbles {
                client.pebbles.update(id, |pebble| pebble.written_at(stage.millis())).unwrap();
            }
            self.written = (stage.millis(), stage.players[0].visit);
        }
    }

    fn missing(&self, stage: &Stage, player: usize, server: &GameServer, client: &GameClient) -> Option<String> {
        if client.beacon.get().map(|beacon| beacon.written_at) != Some(server.beacon.get().written_at) {
            return Some("it lacks the beacon's last value".into());
        }
        // What an owner writes is lost only with its connection.
        let is_owed = self.written.1 == stage.players[0].visit && !stage.is_shut_down;
        let is_owner = player == 0 && stage.is_shut_down;
        self.pebbles.iter().find_map(|&id| {
            let held = server.pebbles.get(id).map(|pebble| pebble.written_at);
            let copy = client.pebbles.get(id).map(|pebble| pebble.written_at);
            let is_wrong = (is_owed && held != Some(self.written.0)) || (!is_owner && copy != held);
            is_wrong.then(|| format!("pebble {id} is {copy:?}, and {held:?} on the server, for {}", self.written.0))
        })
    }
}

/// Watches the queue at each link's bottleneck, which a newest value that is sent now would wait in.
pub struct Queues {
    /// For each player and direction, since when its queue has been too long.
    long_since: Vec<[Option<Duration>; 2]>,
}

impl Queues {
    pub fn new(players: usize) -> Self {
        Self { long_since: vec![[None; 2]; players] }
    }

    /// A sender learns of a queue only from the delay of what has passed through it, a round trip and that queue later.
    /// So a queue may be too long for a moment, but not for as long as play may take to resume.
    pub fn check(&mut self, stage: &mut Stage, connections: &Connections, network: &Network) {
        for (player, long_since) in self.long_since.iter_mut().enumerate() {
            let machine = stage.players[player].machine;
            if machine.down.bandwidth.or(machine.up.bandwidth).is_none() {
                continue;
            }
            let Some(mut queues) = connections.latest(player).map(|visit| network.queues(&visit.route)) else {
                continue;
            };
            trace!("{:.3?} queues of player {player}: {queues:.0?}", stage.now);
            for (way, &queue) in queues.iter().enumerate() {
                if queue > stage.tick() {
                    let state = &mut stage.players[player];
                    if std::mem::replace(&mut state.queued_at[way], stage.now) + RESUME < stage.now {
                        state.loaded_at = stage.now;
                    }
                }
            }
            if stage.has(Plant::DeepQueue) {
                queues[0] += 2 * MAX_QUEUE;
            }
            for ((queue, since), way) in queues.into_iter().zip(long_since).zip(["from", "to"]) {
                let is_long = queue > stage.max_queue(player) && stage.is_undisturbed(player, Duration::ZERO);
                *since = is_long.then(|| since.unwrap_or(stage.now));
                let is_brief = since.is_none_or(|since| stage.now < since + RESUME);
                expect!(stage, is_brief, Queue, "player {player} has {queue:.0?} of queue {way} the server");
            }
        }
    }
}
