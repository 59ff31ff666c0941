//! One player's program: its connection, its hands on the controls, and its frame.

use crate::Network;
use crate::game::{GameClient, Keys, Press};
use crate::stage::Stage;
use crate::tap::Tap;
use fastrand::Rng;
use lync::prelude::*;
use lync::sim::Link;
use lync_soak::machine::ms;
use lync_soak::network::Route;
use lync_soak::random::chance;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

/// Presses are further apart than the longest tick, so that each has an input of its own to carry its number.
const BETWEEN_PRESSES: Duration = ms(120);

pub struct Guest {
    player: usize,
    pub client: GameClient,
    route: Option<Route>,
    /// A digest of all that it has been sent on the simulator's transport.
    pub digest: Arc<AtomicU64>,
    /// Until when nothing gets through from the server, and to it.
    down_until: [Duration; 2],
    is_down: [bool; 2],
    last_frame: Duration,
    pub next_frame: Duration,
    keys: Keys,
    pressed_at: Duration,
    /// For its frame times, for its controls, and for its whispers.
    random: [Rng; 3],
}

impl Guest {
    pub fn new(stage: &Stage, player: usize) -> Self {
        let (plan, salt) = (&stage.plan, (player as u64 + 1) << 32);
        let controls = if plan.seats[player].yard == 0 { plan.seed } else { plan.secret_seed };
        let whispers = if player == 0 { plan.seed } else { plan.secret_seed };
        let mut client = GameClient::new();
        *client.yards.limits() = plan.seats[player].limits;
        client.yards.check_replays(plan.seats[player].checks_replays);
        Self {
            player,
            client,
            route: None,
            digest: Arc::default(),
            down_until: [Duration::ZERO; 2],
            is_down: [false; 2],
            last_frame: Duration::ZERO,
            next_frame: ms(7) * player as u32,
            keys: Keys { press: Press { player: player as u8, number: 0 }, ..Keys::default() },
            pressed_at: Duration::ZERO,
            random: [plan.seed ^ salt, !controls ^ salt, whispers ^ salt << 8].map(Rng::with_seed),
        }
    }

    pub fn cut_off(&mut self, ways: [bool; 2], until: Duration) {
        for (end, is_cut) in self.down_until.iter_mut().zip(ways) {
            *end = if is_cut { until.max(*end) } else { *end };
        }
    }

    /// Begins and ends outages.
    pub fn update_links(&mut self, stage: &Stage, network: &mut Network) {
        let is_down = self.down_until.map(|end| stage.now < end);
        if std::mem::replace(&mut self.is_down, is_down) != is_down
            && let Some(route) = &self.route
        {
            network.set_links(route, self.links(stage));
        }
    }

    /// Starts a frame, and dials if it has no connection.
    pub fn begin_frame(&mut self, stage: &mut Stage, network: &mut Network) {
        let (links, player) = (self.links(stage), &mut stage.players[self.player]);
        let machine = player.seat.machine;
        let length = (1.0 + machine.unevenness * (2.0 * self.random[0].f64() - 1.0)) / machine.frame_hz;
        player.frame = stage.now - std::mem::replace(&mut self.last_frame, stage.now);
        self.next_frame = stage.now + Duration::from_secs_f64(length);
        // Spoilt inputs would keep the others from ever resting.
        if stage.is_garbled(self.player) && !stage.is_playing {
            return self.client.disconnect();
        }
        let player = &mut stage.players[self.player];
        if self.client.is_connected() || self.client.is_connecting() {
            return;
        }
        trace!("{:.3?} player {} dials", stage.now, self.player);
        (player.visit, player.client, player.synced_at) = (player.visit + 1, None, None);
        self.client.set_token(lync::encode(&(self.player as u32, player.visit)).unwrap());
        if stage.plan.is_over_quic {
            self.route = Some(network.dial(&mut self.client, links, machine.clock_rate));
            return;
        }
        let (transport, cable) = network.sim.dial(links[0]);
        cable.set_links(links[0], links[1]);
        cable.set_clock_rate(machine.clock_rate);
        let garbage = if stage.is_garbled(self.player) { stage.plan.garbage } else { [0.0; 2] };
        self.client.attach(Tap::new(transport, self.digest.clone(), garbage, self.random[0].u64(..)));
        self.route = Some(Route::Model(cable));
    }

    /// Moves the controls, and gives them to the world.
    pub fn give_input(&mut self, stage: &Stage) {
        let [_, random, secret] = &mut self.random;
        let seconds = stage.players[self.player].frame.min(ms(200)).as_secs_f64();
        if !stage.is_playing {
            self.keys.run = [0; 2];
        } else if chance(random, 2.0 * seconds) {
            self.keys.run = [random.i8(-1..=1), random.i8(-1..=1)];
        }
        if stage.is_playing && stage.now > self.pressed_at + BETWEEN_PRESSES && chance(random, 3.0 * seconds) {
            self.pressed_at = stage.now;
            self.keys.press.number += 1;
            let button = if random.bool() { &mut self.keys.throw } else { &mut self.keys.kick };
            button.tap();
            trace!("{:.3?} {:?}", stage.now, self.keys);
        }
        self.keys.whisper = secret.u8(1..);
        self.client.yards.input(&self.keys).unwrap();
    }

    fn links(&self, stage: &Stage) -> [Link; 2] {
        let machine = stage.players[self.player].seat.machine;
        let link = |link: Link, is_down| if is_down { Link { loss: 1.0, ..link } } else { link };
        [link(machine.down, self.is_down[0]), link(machine.up, self.is_down[1])]
    }
}
