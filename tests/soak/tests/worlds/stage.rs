//! What all the oracles know: the time, who is connected, what the server has held and done, and what has failed.

use crate::game::Press;
use crate::plan::{Plan, Seat};
use crate::planted::Plant;
use crate::rows::{Name, Truth};
use crate::witness::Made;
use lync::{ClientId, Tick};
use lync_soak::failure::{Check, Failure};
use lync_soak::machine::ms;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

/// Play is back to normal within this time of a disturbance's end.
const RECOVERY: Duration = ms(2000);

pub struct Stage {
    pub plan: Plan,
    pub now: Duration,
    /// Whether players and the server are acting. While they are not, only slippery balls go on moving.
    pub is_playing: bool,
    pub players: Vec<Player>,
    /// What the server held after each of its ticks.
    pub history: BTreeMap<Tick, BTreeMap<Name, Truth>>,
    /// Each sound that the server made, with its tick.
    pub sounds: BTreeMap<Made, Tick>,
    /// Each dart that the server made, with its tick and id.
    pub darts: BTreeMap<Press, (Tick, i64)>,
    /// When each record jumped, or its id passed to another.
    pub jumps: BTreeMap<Name, Vec<Duration>>,
    /// The player whose frame it is.
    pub turn: Option<usize>,
    pub failures: Vec<Failure>,
}

pub struct Player {
    pub seat: Seat,
    /// Its present connection, from the server's `Joined` on.
    pub client: Option<ClientId>,
    /// The runner that the server has it drive.
    pub driven: Option<i64>,
    /// Whether the server is holding it, and the ticks in which it has.
    pub is_held: bool,
    pub held_in: BTreeSet<Tick>,
    /// How many connections it has made.
    pub visit: u32,
    /// The server's tick when this connection was first seen to be synced.
    pub synced_at: Option<Tick>,
    /// Until when its link or either loop was stopped, or it was held, crowded or not synced.
    pub disturbed_until: Duration,
    /// How long its last frame was.
    pub frame: Duration,
}

impl Stage {
    pub fn new(plan: Plan) -> Self {
        let player = |&seat| Player {
            seat,
            client: None,
            driven: None,
            is_held: false,
            held_in: BTreeSet::new(),
            visit: 0,
            synced_at: None,
            disturbed_until: Duration::ZERO,
            frame: Duration::ZERO,
        };
        Self {
            players: plan.seats.iter().map(player).collect(),
            plan,
            now: Duration::ZERO,
            is_playing: true,
            history: BTreeMap::new(),
            sounds: BTreeMap::new(),
            darts: BTreeMap::new(),
            jumps: BTreeMap::new(),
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

    /// The server's last tick.
    pub fn tick(&self) -> Tick {
        self.history.last_key_value().map_or(Tick(0), |(&tick, _)| tick)
    }

    /// The ticks in so much time, rounded up.
    pub fn ticks(&self, time: Duration) -> u64 {
        (time.as_secs_f64() * f64::from(self.plan.tick_hz)).ceil() as u64
    }

    pub fn truth(&self, tick: Tick, name: Name) -> Option<&Truth> {
        self.history.get(&tick)?.get(&name)
    }

    /// Whether the server let a player see a record at a tick.
    pub fn saw(&self, player: usize, tick: Tick, name: Name) -> bool {
        self.truth(tick, name).is_some_and(|truth| truth.is_seen_by(player))
    }

    pub fn disturb(&mut self, player: usize, time: Duration) {
        let until = &mut self.players[player].disturbed_until;
        *until = (self.now + time).max(*until);
    }

    /// Whether a player has got over all that disturbed it.
    pub fn is_calm(&self, player: usize) -> bool {
        self.now >= self.players[player].disturbed_until + RECOVERY
    }

    /// The same, on links that neither lose nor queue, so that there is a time by which anything must have arrived.
    pub fn is_timely(&self, player: usize) -> bool {
        let machine = self.players[player].seat.machine;
        self.is_calm(player)
            && [machine.down, machine.up].iter().all(|link| link.loss == 0.0 && link.bandwidth.is_none())
    }

    /// Whether each press is made once, by the player that it names. A spoilt input can name any.
    pub fn has_honest_inputs(&self) -> bool {
        self.plan.garbage[1] == 0.0
    }

    /// Whether a player's packets are spoilt, so that it is promised nothing but that nobody panics.
    pub fn is_garbled(&self, player: usize) -> bool {
        self.plan.garbage != [0.0; 2] && player + 1 == self.players.len()
    }
}
