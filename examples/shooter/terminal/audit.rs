//! Holds all that reaches a player against where everything really was at the tick in which it was sent.
//!
//! It measures the distances itself, and never asks Lync who may see what.

use anyhow::{Context, Result, ensure};
use lync::prelude::*;
use lync_shooter::{Kind, Seat, ShooterClient, ShooterServer, Vec2, level};
use std::collections::{BTreeMap, HashMap};
use std::fmt;

/// Nothing may arrive from further away than this.
const HORIZON: f32 = level::SIGHT + level::MARGIN + 0.01;

/// The server's world at the end of one tick.
struct Truth {
    fighters: HashMap<i64, Vec2>,
    /// Where each weapon was, and who held it.
    weapons: HashMap<i64, (Vec2, Option<i64>)>,
    /// The fighter of each player.
    players: HashMap<ClientId, i64>,
}

impl Truth {
    fn is_near(&self, player: ClientId, pos: Vec2) -> bool {
        self.players.get(&player).is_some_and(|own| self.fighters[own].distance(pos) <= HORIZON)
    }
}

/// How often each rule had something to decide. A rule that never did has not been shown to hold.
#[derive(Default)]
pub struct Cases {
    came_into_sight: u64,
    left_sight: u64,
    own_weapons: u64,
    others_weapons: u64,
    rifles_taken: u64,
    rifles_dropped: u64,
    shots: u64,
}

impl Cases {
    fn counts(&self) -> [(u64, &str); 7] {
        [
            (self.came_into_sight, "hidden fighters came into sight"),
            (self.left_sight, "left it"),
            (self.own_weapons, "changes to own weapons had the ammunition"),
            (self.others_weapons, "to others' had none"),
            (self.rifles_taken, "rifles were seen taken"),
            (self.rifles_dropped, "dropped"),
            (self.shots, "shots were seen fired"),
        ]
    }

    pub fn has_each(&self) -> bool {
        self.counts().iter().all(|&(count, _)| count > 0)
    }
}

impl fmt::Display for Cases {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.counts().map(|(count, what)| format!("{count} {what}")).join(", "))
    }
}

#[derive(Default)]
pub struct Audit {
    history: BTreeMap<Tick, Truth>,
    pub cases: Cases,
}

impl Audit {
    /// Remembers the tick that the server has just flushed.
    pub fn note_tick(&mut self, server: &ShooterServer) {
        let ShooterServer { fighters, weapons, .. } = server;
        let weapons = weapons.iter().filter_map(|(id, weapon)| match fighters.resolve(weapon.holder) {
            Some((holder, fighter)) => Some((id, (fighter.pos, Some(holder)))),
            None => Some((id, (weapon.lies_at?, None))),
        });
        let truth = Truth {
            fighters: fighters.iter().map(|(id, fighter)| (id, fighter.pos)).collect(),
            weapons: weapons.collect(),
            players: fighters.iter().filter_map(|(id, _)| Some((fighters.controller(id)?, id))).collect(),
        };
        self.history.insert(server.tick() - 1, truth);
    }

    /// Fails if a player's last frame brought anything that should have been hidden.
    pub fn inspect(&mut self, seat: &mut Seat) -> Result<()> {
        let Some(player) = seat.client.id() else { return Ok(()) };
        self.inspect_fighters(player, &mut seat.client)?;
        self.inspect_weapons(player, &mut seat.client)?;
        self.inspect_shots(player, seat)
    }

    fn inspect_fighters(&mut self, player: ClientId, client: &mut ShooterClient) -> Result<()> {
        for change in client.fighters.changes() {
            let (Change::Added { id, tick, .. } | Change::Changed { id, tick, .. }) = change else {
                self.cases.left_sight += 1;
                continue;
            };
            let is_near = |truth: &Truth| Some(truth.is_near(player, *truth.fighters.get(&id)?));
            ensure!(is_near(&self.history[&tick]) == Some(true), "a far fighter arrived");
            if let Change::Added { .. } = change {
                let mut earlier = self.history.range(..tick).map(|(_, truth)| truth);
                let was_far = |truth: &Truth| truth.players.contains_key(&player) && is_near(truth) == Some(false);
                self.cases.came_into_sight += u64::from(earlier.any(was_far));
            }
        }
        Ok(())
    }

    fn inspect_weapons(&mut self, player: ClientId, client: &mut ShooterClient) -> Result<()> {
        for change in client.weapons.changes() {
            let (Change::Added { id, record, tick, .. } | Change::Changed { id, record, tick, .. }) = change else {
                continue;
            };
            let truth = &self.history[&tick];
            let &(pos, holder) = truth.weapons.get(&id).context("a weapon that was nowhere arrived")?;
            ensure!(truth.is_near(player, pos), "a far weapon arrived");
            let is_own = holder == Some(truth.players[&player]);
            ensure!(is_own || record.ammo.is_none(), "the ammunition of another's weapon arrived");
            self.cases.own_weapons += u64::from(is_own && record.ammo.is_some());
            self.cases.others_weapons += u64::from(!is_own && holder.is_some());
            if let (Change::Changed { old, .. }, Kind::Rifle) = (change, record.kind) {
                self.cases.rifles_taken += u64::from(old.lies_at.is_some() && record.lies_at.is_none());
                self.cases.rifles_dropped += u64::from(old.lies_at.is_none() && record.lies_at.is_some());
            }
        }
        for (_, weapon) in client.weapons.iter().filter(|(_, weapon)| weapon.lies_at.is_none()) {
            ensure!(client.fighters.resolve(weapon.holder).is_some(), "a weapon is shown without its holder");
        }
        Ok(())
    }

    /// A shot tells where its shooter stood, so a fighter must at some tick have stood there in the player's sight.
    fn inspect_shots(&mut self, player: ClientId, seat: &Seat) -> Result<()> {
        let is_own = |muzzle: &Vec2| seat.client.fighters.own().is_some_and(|own| own.pos.distance(*muzzle) < 1.0);
        let new = seat.tracers.iter().filter(|tracer| tracer.strength == 1.0);
        for muzzle in new.map(|tracer| tracer.shot.path[0]).filter(|muzzle| !is_own(muzzle)) {
            let saw_shooter = |truth: &Truth| {
                truth.fighters.values().any(|&pos| pos.distance(muzzle) < 0.1 && truth.is_near(player, pos))
            };
            ensure!(self.history.values().rev().any(saw_shooter), "a far fighter's shot arrived");
            self.cases.shots += 1;
        }
        Ok(())
    }
}
