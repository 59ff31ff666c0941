//! Shared state: an honest guest is refused nothing, a lock has one holder, and no item is given out twice.

use crate::plan::ms;
use crate::planted::Plant;
use crate::schema::{GameClient, GameServer};
use crate::stage::{Layer, Stage};
use lync::rooms::{Refusal, Rule, Rules, State, StateEvent};
use std::collections::BTreeSet;
use std::time::Duration;

pub struct Sharing {
    guests: Vec<Sharer>,
    pushed: u32,
    popped: BTreeSet<u32>,
    /// The gold that the lock's last holder found, and that player with its visit.
    last_grant: Option<(u32, usize, usize)>,
}

struct Sharer {
    path: String,
    /// What it last wrote there, and on which visit.
    written: (u32, usize),
    /// Until when it writes in every frame.
    busy_until: Duration,
}

impl Sharing {
    pub fn new(stage: &Stage, server: &mut GameServer) -> Self {
        server.state.open(Rules::new(Rule::OPEN).at("players.{player}", Rule::OWNED)).unwrap();
        let guest = |player| {
            let path = format!("players.{}.score", Stage::player_id(player));
            Sharer { path, written: (0, 0), busy_until: Duration::ZERO }
        };
        Self {
            guests: (0..stage.players.len()).map(guest).collect(),
            pushed: 0,
            popped: BTreeSet::new(),
            last_grant: None,
        }
    }

    /// Each holder of the lock adds one to the gold. The next finds that, unless it was lost with a connection.
    fn take_gold(&mut self, stage: &mut Stage, player: usize, state: &mut State) {
        let gold: u32 = state.get("gold").unwrap().unwrap_or(0);
        if let Some((before, holder, visit)) = self.last_grant.replace((gold, player, stage.players[player].visit)) {
            // A guest can also read a grant late, when the host has already freed the lock of its ended connection.
            let is_gone =
                |player: usize, visit| stage.players[player].visit != visit || stage.players[player].client.is_none();
            let is_excused = is_gone(holder, visit) || is_gone(player, stage.players[player].visit);
            expect!(
                stage,
                gold > before || is_excused,
                Lock,
                "it found {gold} gold after player {holder} found {before}"
            );
        }
        if !stage.has(Plant::UnguardedGold) {
            state.set("gold", gold + 1).unwrap();
        }
        state.unlock("gold").unwrap();
    }
}

impl Layer for Sharing {
    fn tick(&mut self, stage: &mut Stage, server: &mut GameServer) {
        if stage.happens(0.5) {
            self.pushed += u32::from(!stage.has(Plant::DoubledItem));
            server.state.push("deck", self.pushed).unwrap();
        }
    }

    fn frame(&mut self, stage: &mut Stage, player: usize, client: &mut GameClient) {
        let is_connected = client.is_connected();
        let state = &mut client.state;
        for event in state.events() {
            match event {
                StateEvent::Granted { .. } if is_connected => self.take_gold(stage, player, state),
                StateEvent::Popped { item: Some(item), .. } => {
                    let item = item.read().unwrap();
                    expect!(stage, self.popped.insert(item), Lock, "item {item} was given out twice");
                }
                StateEvent::Refused { refusal, path, .. } => {
                    expect!(stage, refusal == Refusal::Disconnected, Refused, "`{path}` was refused: {refusal}");
                }
                _ => {}
            }
        }
        if !is_connected || !stage.is_playing {
            return;
        }
        let guest = &mut self.guests[player];
        if stage.happens(0.2) {
            guest.busy_until = stage.now + ms(300);
        }
        if stage.now < guest.busy_until {
            guest.written = (stage.millis(), stage.players[player].visit);
            let path = if stage.has(Plant::ForbiddenWrite) { "players.9.score" } else { &guest.path };
            state.set(path, guest.written.0).unwrap();
        }
        if stage.happens(0.7) && !state.has_asked("gold") {
            state.lock("gold").unwrap();
        }
        if stage.happens(0.5) {
            state.pop("deck").unwrap();
        }
    }

    fn missing(&self, stage: &Stage, player: usize, server: &GameServer, client: &GameClient) -> Option<String> {
        let read = |state: &State, path: &str| state.get::<u32>(path).unwrap();
        let Sharer { path, written: (written, visit), .. } = &self.guests[player];
        if !stage.is_shut_down {
            if client.state.unanswered() > 0 || client.state.has_asked("gold") {
                return Some("a call on the shared state is not answered".into());
            }
            if *visit == stage.players[player].visit && read(&server.state, path) != Some(*written) {
                return Some(format!("the host lacks the last write to `{path}`"));
            }
        }
        let mut paths = self.guests.iter().map(|guest| guest.path.as_str()).chain(["gold"]);
        let differs = paths.find(|path| read(&client.state, path) != read(&server.state, path))?;
        Some(format!(
            "`{differs}` is {:?}, and {:?} on the host",
            read(&client.state, differs),
            read(&server.state, differs)
        ))
    }
}
