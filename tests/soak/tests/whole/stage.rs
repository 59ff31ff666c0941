//! What all the oracles know: the time, who is connected, what has been done to whom, and what has failed.

use crate::plan::{Act, Machine, Plan, ms};
use crate::planted::Plant;
use crate::schema::{GameClient, GameServer, SPEED};
use fastrand::Rng;
use lync::sim::Link;
use lync::{ClientId, PlayerId, Reason};
use lync_soak::failure::{Check, Failure};
use std::time::Duration;

/// The most queue that Lync may add to a newest value.
pub const MAX_QUEUE: Duration = ms(100);
/// Play resumes within this time of an outage's end.
pub const RESUME: Duration = ms(1000);

/// One part of the game, with the oracles that judge it.
pub trait Layer {
    /// An act of the plan, in the server's tick.
    fn act(&mut self, _stage: &mut Stage, _act: Act, _server: &mut GameServer) {}

    /// The game has read a player's `Joined`.
    fn joined(&mut self, _stage: &mut Stage, _player: usize, _server: &mut GameServer) {}

    /// The game has read the `Left` or `TurnedAway` of a connection.
    fn left(&mut self, _client: ClientId, _reason: &Reason) {}

    /// Between the server's receive and flush.
    fn tick(&mut self, stage: &mut Stage, server: &mut GameServer);

    /// Between a client's receive and flush, whether or not it is connected.
    fn frame(&mut self, stage: &mut Stage, player: usize, client: &mut GameClient);

    /// What this player and the server do not agree on yet. Once play stops, that must come to be nothing.
    fn missing(&self, stage: &Stage, player: usize, server: &GameServer, client: &GameClient) -> Option<String>;

    /// The same for a player who has been told of the shutdown, and was synced and not held.
    fn missing_at_end(&self, stage: &Stage, player: usize, server: &GameServer, client: &GameClient) -> Option<String> {
        self.missing(stage, player, server, client)
    }
}

pub struct Stage {
    pub plan: Plan,
    pub random: Rng,
    pub now: Duration,
    /// Whether the game is writing. While it is not, it only answers.
    pub is_playing: bool,
    pub is_shut_down: bool,
    /// When the server's latest stall ends.
    pub hitched_until: Duration,
    pub players: Vec<Player>,
    /// The player whose frame it is.
    pub turn: Option<usize>,
    pub failures: Vec<Failure>,
}

pub struct Player {
    pub machine: Machine,
    /// The number of its latest connection, from 1.
    pub visit: usize,
    /// That connection's id, from the server's `Joined` to its `Left`.
    pub client: Option<ClientId>,
    /// The id that its last `Connected` gave it.
    pub welcomed_as: Option<ClientId>,
    /// Whether its last frame was told `Synced`, and how long that frame was.
    pub has_just_synced: bool,
    pub frame: Duration,
    pub is_held: bool,
    /// When its link or either loop was stopped, or it was held or had no connection.
    pub interruption: Span,
    /// When it last lacked what a synced client has.
    pub loading_at: Duration,
    /// When a queue of over a tick last stood on its link from the server, and to it.
    pub queued_at: [Duration; 2],
    /// When the server last had more for it than its narrow link had room for.
    pub held_back_at: Duration,
    /// When a queue last began to form in either direction, after a second with none.
    pub loaded_at: Duration,
    /// When its latest connection was let in.
    pub welcomed_at: Duration,
}

/// The latest stretch of trouble. Two that are too close for play to resume between them count as one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    pub start: Duration,
    pub end: Duration,
}

impl Span {
    pub fn extend(&mut self, now: Duration, time: Duration) {
        if now > self.end + RESUME {
            self.start = now;
        }
        self.end = self.end.max(now + time);
    }

    pub fn length(self) -> Duration {
        self.end - self.start
    }
}

impl Stage {
    pub fn new(plan: Plan) -> Self {
        let player = |&machine| Player {
            machine,
            visit: 0,
            client: None,
            welcomed_as: None,
            has_just_synced: false,
            frame: Duration::ZERO,
            is_held: false,
            interruption: Span::default(),
            loading_at: Duration::ZERO,
            queued_at: Default::default(),
            held_back_at: Duration::ZERO,
            loaded_at: Duration::ZERO,
            welcomed_at: Duration::ZERO,
        };
        Self {
            random: Rng::with_seed(!plan.seed),
            players: plan.machines.iter().map(player).collect(),
            plan,
            now: Duration::ZERO,
            is_playing: true,
            is_shut_down: false,
            hitched_until: Duration::ZERO,
            turn: None,
            failures: Vec::new(),
        }
    }

    pub fn has_failed(&self, check: Check) -> bool {
        self.failures.iter().any(|failure| failure.check == check)
    }

    pub fn fail(&mut self, check: Check, text: String) {
        let side = self.turn.map_or("the server".into(), |player| format!("player {player}"));
        let failure = Failure { check, text }.within(format_args!("at {:.3?}, {side}", self.now));
        trace!("FAILED {failure:?}");
        self.failures.push(failure);
    }

    pub fn has(&self, plant: Plant) -> bool {
        self.plan.plant == Some(plant)
    }

    pub fn player_id(player: usize) -> PlayerId {
        PlayerId(player as u64 + 1)
    }

    /// The player whose latest connection this is.
    pub fn player_on(&self, client: ClientId) -> Option<usize> {
        self.players.iter().position(|player| player.client == Some(client))
    }

    /// The real time from one tick to the next.
    pub fn tick(&self) -> Duration {
        Duration::from_secs_f64(1.0 / f64::from(self.plan.tick_hz) / self.plan.pace)
    }

    pub fn millis(&self) -> u32 {
        self.now.as_millis() as u32
    }

    /// Whether something that happens so many times a second, in play, happens in this tick or frame.
    pub fn happens(&mut self, per_second: f64) -> bool {
        let elapsed = self.turn.map_or_else(|| self.tick(), |player| self.players[player].frame.min(ms(200)));
        self.is_playing && self.random.f64() < per_second * elapsed.as_secs_f64()
    }

    /// Whether nothing has interrupted a player for so long, and for the time that play takes to resume before that.
    pub fn is_undisturbed(&self, player: usize, time: Duration) -> bool {
        !self.is_shut_down && self.now >= self.players[player].interruption.end + RESUME + time
    }

    /// The same, and it has been synced for as long.
    pub fn is_calm(&self, player: usize, time: Duration) -> bool {
        self.is_undisturbed(player, time) && self.now >= self.players[player].loading_at + RESUME + time
    }

    /// The most queue that Lync may add for a player now. A sender sees only round trips, which gives two exceptions to
    /// the 100 ms. It takes some to find the rate of a path that is new, long or newly loaded. And while a narrow link
    /// is full in both directions, they do not tell whose queue is whose.
    pub fn max_queue(&self, player: usize) -> Duration {
        let Player { machine: Machine { down, up, .. }, queued_at, loaded_at, welcomed_at, .. } = self.players[player];
        if down.bandwidth.and(up.bandwidth).is_some() && queued_at.iter().all(|&at| self.now < at + RESUME) {
            ms(250)
        } else if down.bandwidth.or(up.bandwidth).is_some()
            && (self.now < (welcomed_at + ms(3000)).max(loaded_at + RESUME) || down.latency + up.latency >= ms(300))
        {
            ms(150)
        } else {
            MAX_QUEUE
        }
    }

    /// The longest from a write on one side to its reading on the other, if `link` loses nothing.
    pub fn way(&self, player: usize, link: Link) -> Duration {
        // A full packet takes time to pass the bottleneck even when none is ahead of it.
        let passing = link.bandwidth.map_or(Duration::ZERO, |bandwidth| Duration::from_secs(1200) / bandwidth);
        link.latency
            + link.jitter
            + passing
            + self.max_queue(player)
            + self.tick()
            + self.players[player].machine.frame()
    }

    pub fn way_down(&self, player: usize) -> Duration {
        self.way(player, self.players[player].machine.down)
    }

    pub fn way_up(&self, player: usize) -> Duration {
        self.way(player, self.players[player].machine.up)
    }

    /// How far from its path a record can be drawn on a link that loses nothing. A value that is overtaken
    /// is as good as lost, and so is one that merges with the next while it waits for a full link.
    pub fn path_error(&self, player: usize) -> f32 {
        let jitter = self.players[player].machine.down.jitter;
        let overtaken = if jitter > self.tick() { jitter } else { Duration::ZERO };
        let is_full = self.is_queueing(player) || self.now < self.players[player].held_back_at + RESUME;
        let merged = if is_full { self.max_queue(player) } else { Duration::ZERO };
        SPEED * (overtaken + merged).as_secs_f32()
    }

    /// Whether a queue has stood on a player's link from the server within the last second.
    pub fn is_queueing(&self, player: usize) -> bool {
        self.now < self.players[player].queued_at[0] + RESUME
    }

    /// Whether a player's links lose nothing at random. A run of losses has no greatest length, so only then is there
    /// a time by which something must have arrived.
    pub fn is_lossless(&self, player: usize) -> bool {
        let Machine { down, up, .. } = self.players[player].machine;
        down.loss == 0.0 && up.loss == 0.0
    }
}
