//! The players' connections: how they are made and broken, and whether both sides tell the truth about each end.

use crate::Network;
use crate::plan::{Machine, Mishap, ms};
use crate::planted::Plant;
use crate::schema::{GameClient, GameServer};
use crate::stage::{Layer, Stage};
use lync::prelude::*;
use lync::sim::Link;
use lync_soak::network::Route;
use std::time::Duration;

/// An interruption of this length may add up to the default timeout, with the time on the way and a slow resumption.
pub const NEARLY_TIMEOUT: Duration = ms(18_000);

/// How long a player waits for an answer when it dials, as `ConnectOptions::timeout` has it.
const DIAL_TIMEOUT: Duration = ms(10_000);

/// One connection.
pub struct Visit {
    pub route: Route,
    dialled_at: Duration,
    /// Whether its link is down for good.
    has_vanished: bool,
    client: Option<ClientId>,
    /// Each reason that has been given for it to end.
    causes: Vec<Reason>,
    /// What the server and the client were told.
    pub left: Option<Reason>,
    pub disconnected: Option<Reason>,
}

#[derive(Default)]
struct Line {
    visits: Vec<Visit>,
    /// Until when nothing gets through from the server, and to it.
    down_until: [Duration; 2],
    is_down: [bool; 2],
    /// When the player dials, if it has no connection.
    dials_at: Option<Duration>,
}

pub struct Connections {
    lines: Vec<Line>,
    /// The requests that wait for the game's look-up: when it ends, and the client with its player and visit.
    requests: Vec<(Duration, ClientId, usize, usize)>,
}

impl Connections {
    pub fn new(players: usize) -> Self {
        let line = |_| Line { dials_at: Some(Duration::ZERO), ..Line::default() };
        Self { lines: (0..players).map(line).collect(), requests: Vec::new() }
    }

    pub fn latest(&self, player: usize) -> Option<&Visit> {
        self.lines[player].visits.last()
    }

    /// Begins and ends outages.
    pub fn update_links(&mut self, stage: &Stage, network: &mut Network) {
        for (line, player) in self.lines.iter_mut().zip(&stage.players) {
            let is_down = line.down_until.map(|end| stage.now < end);
            if std::mem::replace(&mut line.is_down, is_down) != is_down {
                for visit in line.visits.iter().filter(|visit| !visit.has_vanished) {
                    network.set_links(&visit.route, line.links(player.machine));
                }
            }
        }
    }

    pub fn befall(
        &mut self,
        stage: &mut Stage,
        player: usize,
        mishap: Mishap,
        network: &mut Network,
        client: &mut GameClient,
    ) {
        let (line, now) = (&mut self.lines[player], stage.now);
        let (ways, time) = match mishap {
            Mishap::Outage(time) => (0..2, time),
            Mishap::Deaf(time) => (0..1, time),
            Mishap::Mute(time) => (1..2, time),
            Mishap::Hitch(time) => (0..0, time),
            _ => (0..0, Duration::ZERO),
        };
        stage.players[player].interruption.extend(now, time);
        for end in &mut line.down_until[ways] {
            *end = (now + time).max(*end);
        }
        let Some(visit) = line.visits.last_mut().filter(|visit| visit.disconnected.is_none()) else { return };
        match (mishap, &visit.route) {
            (Mishap::Cut, Route::Model(cable)) => {
                visit.causes.push(Reason::Transport("the connection was cut".into()));
                cable.cut();
            }
            // Nothing but silence breaks a QUIC connection from outside.
            (Mishap::Quit | Mishap::Vanish | Mishap::Cut, _) => {
                if mishap != Mishap::Quit {
                    visit.causes.push(Reason::TimedOut);
                    visit.has_vanished = true;
                    network.set_links(&visit.route, [Link { loss: 1.0, ..Link::default() }; 2]);
                }
                visit.causes.push(Reason::Quit);
                visit.disconnected = Some(Reason::Quit);
                client.disconnect();
            }
            (Mishap::Kick, _) => {
                if let Some(id) = visit.client {
                    if !stage.has(Plant::UnprovokedKick) {
                        visit.causes.push(Reason::Kicked("out".into()));
                    }
                    network.server().kick(id, "out");
                }
            }
            _ => {}
        }
    }

    pub fn shut_down(&mut self) {
        for visit in self.lines.iter_mut().flat_map(|line| &mut line.visits) {
            visit.causes.push(Reason::ShutDown);
        }
    }

    /// Reads the server's events and answers its requests, as the manual's loop does. The layers
    /// are told who has joined or left.
    pub fn tick(&mut self, stage: &mut Stage, server: &mut GameServer, layers: &mut [Box<dyn Layer>]) {
        for event in server.events() {
            trace!("{:.3?} {event:?}", stage.now);
            match event {
                ServerEvent::Requested { client, token } => {
                    let (player, visit) = lync::decode::<(u32, u32)>(&token).expect("it is the player's token");
                    let (player, visit) = (player as usize, visit as usize);
                    self.lines[player].visits[visit - 1].client = Some(client);
                    let look_up = if stage.random.bool() { Duration::ZERO } else { ms(120) };
                    self.requests.push((stage.now + look_up, client, player, visit));
                }
                ServerEvent::Joined { client, .. } => {
                    let is_latest = |line: &Line| line.visits.last().is_some_and(|visit| visit.client == Some(client));
                    if let Some(player) = self.lines.iter().position(is_latest) {
                        stage.players[player].client = Some(client);
                        layers.iter_mut().for_each(|layer| layer.joined(stage, player, server));
                    }
                }
                ServerEvent::Left { client, reason, .. } | ServerEvent::TurnedAway { client, reason } => {
                    layers.iter_mut().for_each(|layer| layer.left(client, &reason));
                    self.left(stage, client, reason);
                }
                other => stage.fail(lync_soak::failure::Check::Dropped, format!("an honest client caused {other:?}")),
            }
        }
        for (_, client, player, visit) in self.requests.extract_if(.., |request| request.0 <= stage.now) {
            let (earlier, later) = self.lines[player].visits.split_at_mut(visit - 1);
            if later.len() > 1 {
                later[0].causes.push(Reason::Refused("stale".into()));
                server.refuse(client, "stale");
            } else if server.approve(client, Stage::player_id(player)).is_ok() {
                earlier.iter_mut().for_each(|visit| visit.causes.push(Reason::Replaced));
            }
        }
    }

    fn left(&mut self, stage: &mut Stage, client: ClientId, reason: Reason) {
        self.requests.retain(|request| request.1 != client);
        for (player, line) in self.lines.iter_mut().enumerate() {
            if let Some(visit) = line.visits.iter_mut().find(|visit| visit.client == Some(client)) {
                visit.judge(stage, player, &reason);
                expect!(stage, visit.left.is_none(), Ending, "player {player} left twice");
                visit.left = Some(reason.clone());
                if stage.players[player].client.take_if(|latest| *latest == client).is_some() {
                    stage.players[player].interruption.extend(stage.now, Duration::ZERO);
                }
            }
        }
    }

    /// Dials if it is time to. It comes before the frame's receive.
    pub fn dial(&mut self, stage: &mut Stage, player: usize, network: &mut Network, client: &mut GameClient) {
        let (line, state) = (&mut self.lines[player], &mut stage.players[player]);
        if line.dials_at.take_if(|at| *at <= stage.now).is_none() || stage.is_shut_down {
            return;
        }
        trace!("{:.3?} player {player} dials", stage.now);
        (state.visit, state.client, state.is_held) = (line.visits.len() + 1, None, false);
        client.set_token(lync::encode(&(player as u32, state.visit as u32)).expect("any two numbers fit"));
        let route = network.dial(client, line.links(state.machine), state.machine.clock_rate);
        line.visits.push(Visit {
            route,
            dialled_at: stage.now,
            has_vanished: false,
            client: None,
            causes: Vec::new(),
            left: None,
            disconnected: None,
        });
    }

    /// Reads a client's events.
    pub fn frame(&mut self, stage: &mut Stage, player: usize, client: &mut GameClient) {
        let line = &mut self.lines[player];
        let mut synced = false;
        for event in client.events() {
            trace!("{:.3?} player {player}: {event:?}", stage.now);
            let visit = line.visits.last_mut().expect("it has dialled");
            match event {
                ClientEvent::Connected { client: id, player: approved } => {
                    let is_right = visit.client == Some(id) && approved == Some(Stage::player_id(player));
                    expect!(stage, is_right, Beginning, "it was let in as {id} and {approved:?}");
                    (stage.players[player].welcomed_as, stage.players[player].welcomed_at) = (Some(id), stage.now);
                }
                ClientEvent::Synced => synced = true,
                ClientEvent::Disconnected { reason } => {
                    visit.judge(stage, player, &reason);
                    visit.disconnected = Some(reason);
                }
                _ => {}
            }
        }
        // Giving up on a handshake is the work of `connect`, which dials a real socket and so is not used here.
        if let Some(visit) =
            line.visits.last_mut().filter(|visit| visit.client.is_none() && visit.disconnected.is_none())
            && stage.plan.is_over_quic
            && stage.now > visit.dialled_at + DIAL_TIMEOUT
        {
            let is_excused = stage.is_shut_down || line.down_until.iter().any(|&end| end > visit.dialled_at);
            expect!(stage, is_excused, Dropped, "it had no answer, on a link that worked");
            visit.causes.extend([Reason::Quit, Reason::TimedOut]);

            client.disconnect();
        }
        let is_over = line.visits.last().is_some_and(|visit| visit.disconnected.is_some());
        if is_over && line.dials_at.is_none() {
            line.dials_at = Some(stage.now + ms(stage.random.u64(..400)));
        }
        let state = &mut stage.players[player];
        state.has_just_synced = synced;
        if !client.is_connected() || state.client.is_none() || state.is_held {
            state.interruption.extend(stage.now, Duration::ZERO);
        }
        if !client.is_synced() {
            state.loading_at = stage.now;
        }
    }
}

impl Line {
    fn links(&self, machine: Machine) -> [Link; 2] {
        let link = |link: Link, is_down| if is_down { Link { loss: 1.0, ..link } } else { link };
        [link(machine.down, self.is_down[0]), link(machine.up, self.is_down[1])]
    }
}

impl Visit {
    /// A connection ends only for a reason that it was given.
    fn judge(&self, stage: &mut Stage, player: usize, reason: &Reason) {
        let timed_out = *reason == Reason::TimedOut && stage.players[player].interruption.length() >= NEARLY_TIMEOUT;
        if timed_out || self.causes.contains(reason) {
            return;
        }
        let causes = &self.causes;
        expect!(stage, !causes.is_empty(), Dropped, "player {player} was dropped: {reason:?}");
        expect!(stage, causes.is_empty(), Ending, "player {player} ended with {reason:?}, and not one of {causes:?}");
    }
}
