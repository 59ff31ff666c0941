//! A player's machine, which drives its own walker and the crate that it carries. People and bots share it.

use crate::game::*;
use anyhow::{Result, bail};
use fastrand::Rng;
use lync::objects::{Callee, Orphan, OwnerEvent};
use lync::prelude::*;

#[derive(Clone, Copy)]
pub enum Command {
    Walk(Spot),
    Drop,
    /// Picks up the nearest crate, or puts down the one that is carried.
    Lift,
    HandOver,
}

pub struct Player {
    pub client: WorldClient,
    pub carrying: Option<i64>,
    /// The last thing that happened to it.
    pub news: String,
    /// The crate that it has asked for.
    wanted: Option<i64>,
    /// For a bot: where it is strolling to, if it is.
    stroll: Option<Spot>,
}

impl Player {
    pub fn new(client: WorldClient) -> Self {
        Self { client, carrying: None, news: String::new(), wanted: None, stroll: None }
    }

    /// Its walker, once the server has made it.
    pub fn walker(&self) -> Option<(i64, &Walker)> {
        let id = self.client.walkers.owned().next()?;
        Some((id, self.client.walkers.get(id)?))
    }

    pub fn tick(&mut self, commands: &[Command]) -> Result<()> {
        self.client.receive();
        for event in self.client.events() {
            if let ClientEvent::Disconnected { reason } = event {
                bail!("disconnected: {reason}");
            }
        }
        if let Some((id, &Walker { at, .. })) = self.walker() {
            self.hear(at)?;
            let at = commands.iter().try_fold(at, |at, &command| self.obey(command, at))?;
            self.client.walkers.update(id, |walker| walker.at(at))?;
            if let Some(id) = self.carrying {
                self.client.crates.update(id, |it| it.at(at).carried(true))?;
            }
        }
        self.client.flush();
        Ok(())
    }

    fn hear(&mut self, at: Spot) -> Result<()> {
        for event in self.client.walkers.events() {
            if let OwnerEvent::Refused { refusal, .. } = event {
                self.news = format!("Refused: {refusal}.");
            }
        }
        for event in self.client.crates.events() {
            match event {
                OwnerEvent::Gained { id } if self.client.crates.owns(id) => self.take(id, at)?,
                OwnerEvent::Lost { id } if self.carrying == Some(id) => self.carrying = None,
                OwnerEvent::Refused { refusal, .. } => self.news = format!("Refused: {refusal}."),
                _ => {}
            }
        }
        for from in self.client.walkers.calls().filter_map(|call| call.from) {
            self.news = format!("Player {from} says thanks.");
        }
        Ok(())
    }

    /// A crate has become this player's: one that it dropped, asked for or was handed.
    fn take(&mut self, id: i64, at: Spot) -> Result<()> {
        let is_gift = self.client.crates.get(id).is_some_and(|it| it.carried);
        if self.wanted.take_if(|wanted| *wanted == id).is_none() && !is_gift {
            return Ok(());
        }
        if self.carrying.is_some() {
            return self.put_down(id);
        }
        self.carrying = Some(id);
        self.news = if is_gift { "You were handed a crate." } else { "You picked up a crate." }.into();
        if let Some((giver, _)) = self.nearest_walker(at).filter(|_| is_gift) {
            self.client.walkers.call(giver, Callee::Owner, Thanks)?;
        }
        Ok(())
    }

    fn put_down(&mut self, id: i64) -> Result<()> {
        self.client.crates.update(id, |it| it.carried(false))?;
        Ok(self.client.crates.hand_over(id, None)?)
    }

    /// Returns where the walker is afterwards.
    fn obey(&mut self, command: Command, at: Spot) -> Result<Spot> {
        let in_reach = |&(_, spot): &(i64, Spot)| distance(at, spot) <= REACH;
        match (command, self.carrying) {
            (Command::Walk(step), _) => return Ok([0, 1].map(|axis| (at[axis] + step[axis]).clamp(-EDGE, EDGE))),
            (Command::Drop, _) => {
                self.client.crates.spawn_with(Crate { at, carried: false }, Orphan::Return)?;
                self.news = "You dropped a crate.".into();
            }
            (Command::Lift, Some(id)) => {
                (self.carrying, self.news) = (None, "You put the crate down.".into());
                self.put_down(id)?;
            }
            (Command::Lift, None) => match self.nearest_crate(at).filter(in_reach) {
                Some((id, _)) if self.client.crates.owns(id) => {
                    (self.carrying, self.news) = (Some(id), "You picked up a crate.".into());
                }
                Some((id, _)) => {
                    self.wanted = Some(id);
                    self.client.crates.claim(id)?;
                }
                None => self.news = "No crate is in reach.".into(),
            },
            (Command::HandOver, Some(id)) => match self.nearest_walker(at).filter(in_reach) {
                Some((other, _)) => {
                    let heir = self.client.walkers.owner(other);
                    self.client.crates.hand_over(id, heir)?;
                }
                None => self.news = "Nobody is in reach.".into(),
            },
            (Command::HandOver, None) => self.news = "You are not carrying anything.".into(),
        }
        Ok(at)
    }

    fn nearest_crate(&self, at: Spot) -> Option<(i64, Spot)> {
        let lying = self.client.crates.iter().filter(|(_, it)| !it.carried);
        lying.map(|(id, it)| (id, it.at)).min_by_key(|&(_, spot)| distance(at, spot))
    }

    fn nearest_walker(&self, at: Spot) -> Option<(i64, Spot)> {
        let others = self.client.walkers.iter().filter(|&(id, _)| !self.client.walkers.owns(id));
        others.map(|(id, it)| (id, it.at)).min_by_key(|&(_, spot)| distance(at, spot))
    }

    /// One tick of a bot: it fetches a crate, brings it to the nearest player, and strolls about in between.
    pub fn tick_as_bot(&mut self, random: &mut Rng) -> Result<()> {
        let at = self.walker().map(|(_, walker)| walker.at).filter(|_| random.bool());
        let command = at.map(|at| self.think(at, random));
        self.tick(command.as_slice())
    }

    fn think(&mut self, at: Spot, random: &mut Rng) -> Command {
        let (goal, deed) = match self.carrying {
            Some(_) => (self.nearest_walker(at), Command::HandOver),
            None => (self.nearest_crate(at), Command::Lift),
        };
        let towards = |goal: Spot| Command::Walk([0, 1].map(|axis| (goal[axis] - at[axis]).signum()));
        self.stroll.take_if(|goal| *goal == at);
        match (self.stroll, goal) {
            _ if random.u8(..50) == 0 => [Command::Drop, Command::Lift][random.usize(..2)],
            (Some(spot), _) => towards(spot),
            (None, Some((_, spot))) if distance(at, spot) > 1 => towards(spot),
            (None, _) => {
                self.stroll = Some(at.map(|axis| (axis + random.i16(-12..=12)).clamp(-EDGE, EDGE)));
                deed
            }
        }
    }
}
