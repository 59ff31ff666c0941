//! The server's game: entering, shooting, dying, coming back, and chat.

use crate::{Controls, Deed, FULL_HEALTH, Fighter, News, Request, ShooterServer, TICK_HZ, level};
use lync::motion::Input;
use lync::{Error, prelude::*};
use std::collections::VecDeque;

const DAMAGE: u8 = 25;
const RESPAWN_TICKS: u64 = 2 * TICK_HZ as u64;

/// What has been shot so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    /// All shots.
    pub shots: u64,
    /// Those that hit a fighter where the shooter saw it.
    pub hits: u64,
    /// Those that would have hit one where it really was.
    pub hits_without_rewinding: u64,
}

/// A server and the rules.
pub struct Referee {
    /// Attach transports to it.
    pub server: ShooterServer,
    /// What has been shot so far.
    pub tally: Tally,
    /// The dead, each with the tick at which it comes back.
    dead: VecDeque<(Tick, i64)>,
    random: fastrand::Rng,
}

impl Referee {
    /// A game with nobody in it.
    pub fn new(seed: u64) -> Self {
        let server = ShooterServer::new(Config { tick_hz: TICK_HZ, max_clients: 64, ..Config::default() });
        Self { server, tally: Tally::default(), dead: VecDeque::new(), random: fastrand::Rng::with_seed(seed) }
    }

    /// Runs one tick, [`TICK_HZ`] times a second.
    pub fn tick(&mut self) -> Result<(), Error> {
        self.server.receive();
        for event in self.server.events() {
            if let ServerEvent::Left { client, .. } = event {
                // The fighter is still there, and goes by itself in this flush.
                self.announce(client, Deed::Left)?;
            }
        }
        for FromClient { client, message, .. } in self.server.requests.messages() {
            match message {
                Request::Enter(name) if self.fighter_of(client).is_none() => self.enter(client, name)?,
                Request::Enter(_) => {}
                Request::Say(text) => self.announce(client, Deed::Said(text))?,
            }
        }
        for input in self.server.fighters.step() {
            if input.pressed(|controls| controls.fire) {
                self.shoot(&input)?;
            }
        }
        while let Some((_, id)) = self.dead.pop_front_if(|(tick, _)| *tick <= self.server.tick()) {
            if self.server.fighters.contains(id) {
                self.server.fighters.jump(id, |f| f.health(FULL_HEALTH).pos(level::free_place(&mut self.random)))?;
            }
        }
        self.server.flush();
        Ok(())
    }

    fn enter(&mut self, client: ClientId, name: String) -> Result<(), Error> {
        let pos = level::free_place(&mut self.random);
        self.server
            .fighters
            .spawn(client, Fighter { name, pos, aim: 0.0, health: FULL_HEALTH, kills: 0, deaths: 0 })?;
        self.announce(client, Deed::Entered)
    }

    fn shoot(&mut self, input: &Input<Controls>) -> Result<(), Error> {
        let Some((id, shooter)) = self.fighter_of(input.client()).filter(|(_, f)| f.is_alive()) else { return Ok(()) };
        let (muzzle, direction, fighters) = ((id, shooter.pos), input.direction(shooter), &self.server.fighters);
        let (shot, victim) = level::shoot(muzzle, direction, fighters.seen_by(input).iter());
        self.tally.shots += 1;
        self.tally.hits += u64::from(shot.hit);
        self.tally.hits_without_rewinding += u64::from(level::shoot(muzzle, direction, fighters.iter()).0.hit);
        self.server.shots.send(To::except(input.client()), &shot)?;

        // The victim may have died or left since the moment that the shooter saw.
        let living = |id| Some((id, self.server.fighters.get(id).filter(|victim| victim.is_alive())?.clone()));
        let Some((victim, Fighter { name, health, deaths, .. })) = victim.and_then(living) else { return Ok(()) };
        self.server.fighters.update(victim, |f| f.health(health.saturating_sub(DAMAGE)))?;
        if health <= DAMAGE {
            self.server.fighters.update(victim, |f| f.deaths(deaths + 1))?;
            self.server.fighters.edit(id, |f| f.kills += 1)?;
            self.dead.push_back((self.server.tick() + RESPAWN_TICKS, victim));
            self.announce(input.client(), Deed::Killed(name))?;
        }
        Ok(())
    }

    fn announce(&mut self, client: ClientId, deed: Deed) -> Result<(), Error> {
        let Some((_, fighter)) = self.fighter_of(client) else { return Ok(()) };
        let news = News { who: fighter.name.clone(), deed };
        self.server.news.send(To::All, &news)
    }

    fn fighter_of(&self, client: ClientId) -> Option<(i64, &Fighter)> {
        let id = self.server.fighters.controlled_by(client)?;
        Some((id, self.server.fighters.get(id)?))
    }
}
