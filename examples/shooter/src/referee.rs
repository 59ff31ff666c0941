//! The server's game: entering, taking weapons, shooting, dying, coming back, and chat.

use crate::{Controls, Deed, Fighter, Kind, News, Request, ShooterServer, Weapon, level};
use crate::{FULL_HEALTH, MAGAZINE, TICK_HZ};
use lync::motion::Input;
use lync::{Error, prelude::*};
use std::collections::VecDeque;

const RIFLES: usize = 3;
/// How near a fighter must come to a rifle to take it.
const REACH: f32 = 2.0;
/// A weapon gains a round this often.
const RELOAD_TICKS: u64 = TICK_HZ as u64 / 2;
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
        let mut server = ShooterServer::new(Config { tick_hz: TICK_HZ, max_clients: 64, ..Config::default() });
        server.fighters.on_grid_as_viewers(level::GRID, |fighter| fighter.pos.into());
        // A weapon that is held goes with its holder, whatever cell this gives it.
        server.weapons.on_grid(level::GRID, |weapon| weapon.lies_at.unwrap_or_default().into());

        let mut random = fastrand::Rng::with_seed(seed);
        for _ in 0..RIFLES {
            let lies_at = Some(level::free_place(&mut random));
            let rifle = Weapon { kind: Kind::Rifle, holder: Reference::NONE, lies_at, ammo: Some(MAGAZINE) };
            server.weapons.insert(rifle).expect("a free place is on the map");
        }
        Self { server, tally: Tally::default(), dead: VecDeque::new(), random }
    }

    /// Runs one tick, [`TICK_HZ`] times a second.
    pub fn tick(&mut self) -> Result<(), Error> {
        self.server.receive();
        for FromClient { client, message, .. } in self.server.requests.messages() {
            match message {
                Request::Enter(name) if self.fighter_of(client).is_none() => self.enter(client, name)?,
                Request::Enter(_) => {}
                Request::Say(text) => self.announce(client, Deed::Said(text))?,
            }
        }
        for input in self.server.fighters.step() {
            self.take_rifle(input.client())?;
            if input.pressed(|controls| controls.fire) {
                self.shoot(&input)?;
            }
        }
        while let Some((_, id)) = self.dead.pop_front_if(|(tick, _)| *tick <= self.server.tick()) {
            if self.server.fighters.contains(id) {
                self.server.fighters.jump(id, |f| f.health(FULL_HEALTH).pos(level::free_place(&mut self.random)))?;
                self.arm(id)?;
            }
        }
        if self.server.tick().0.is_multiple_of(RELOAD_TICKS) {
            self.reload()?;
        }
        // A leaver's fighter is still there, and goes by itself in this flush. This is last, so that nothing arms it
        // again.
        for event in self.server.events() {
            if let ServerEvent::Left { client, .. } = event
                && let Some((id, _)) = self.fighter_of(client)
            {
                self.disarm(id)?;
                self.announce(client, Deed::Left)?;
            }
        }
        self.server.flush();
        Ok(())
    }

    fn enter(&mut self, client: ClientId, name: String) -> Result<(), Error> {
        let pos = level::free_place(&mut self.random);
        let fighter = Fighter { name, pos, aim: 0.0, health: FULL_HEALTH, kills: 0, deaths: 0 };
        let id = self.server.fighters.spawn(client, fighter)?;
        self.arm(id)?;
        self.announce(client, Deed::Entered)
    }

    /// Hands a fighter a new pistol.
    fn arm(&mut self, id: i64) -> Result<(), Error> {
        let holder = self.server.fighters.reference(id)?;
        self.server.weapons.insert(Weapon { kind: Kind::Pistol, holder, lies_at: None, ammo: Some(MAGAZINE) })?;
        Ok(())
    }

    /// Takes a fighter's weapon away. A rifle falls where the fighter stands, and a pistol is gone.
    fn disarm(&mut self, id: i64) -> Result<(), Error> {
        let pos = self.server.fighters.get(id).map(|fighter| fighter.pos);
        match self.weapon_of(id) {
            Some((rifle, Kind::Rifle)) => self.server.weapons.update(rifle, |w| w.holder(Reference::NONE).lies_at(pos)),
            Some((pistol, Kind::Pistol)) => self.server.weapons.remove(pistol).map(drop),
            None => Ok(()),
        }
    }

    /// Swaps a fighter's pistol for a rifle that lies within its reach.
    fn take_rifle(&mut self, client: ClientId) -> Result<(), Error> {
        let Some((id, &Fighter { pos, .. })) = self.fighter_of(client) else { return Ok(()) };
        let is_in_reach = |weapon: &Weapon| weapon.lies_at.is_some_and(|at| at.distance(pos) <= REACH);
        let Some((rifle, _)) = self.server.weapons.iter().find(|(_, w)| is_in_reach(w)) else { return Ok(()) };
        if let Some((_, Kind::Pistol)) = self.weapon_of(id) {
            self.disarm(id)?;
            let holder = self.server.fighters.reference(id)?;
            self.server.weapons.update(rifle, |w| w.holder(holder).lies_at(None))?;
        }
        Ok(())
    }

    fn reload(&mut self) -> Result<(), Error> {
        let rounds = Vec::from_iter(self.server.weapons.iter().filter_map(|(id, weapon)| Some((id, weapon.ammo?))));
        for (id, left) in rounds.into_iter().filter(|&(_, left)| left < MAGAZINE) {
            self.server.weapons.update(id, |w| w.ammo(Some(left + 1)))?;
        }
        Ok(())
    }

    fn shoot(&mut self, input: &Input<Controls>) -> Result<(), Error> {
        let Some((id, shooter)) = self.fighter_of(input.client()) else { return Ok(()) };
        let (muzzle, direction) = ((id, shooter.pos), input.direction(shooter));
        // The dead have no weapon.
        let Some((weapon, kind)) = self.weapon_of(id) else { return Ok(()) };
        let Some(left @ 1..) = self.server.weapons.get(weapon).and_then(|w| w.ammo) else { return Ok(()) };
        self.server.weapons.update(weapon, |w| w.ammo(Some(left - 1)))?;

        let fighters = &self.server.fighters;
        let (shot, victim) = level::shoot(muzzle, direction, fighters.seen_by(input).iter());
        self.tally.shots += 1;
        self.tally.hits += u64::from(shot.hit);
        self.tally.hits_without_rewinding += u64::from(level::shoot(muzzle, direction, fighters.iter()).0.hit);
        self.server.shots.send(fighters.viewers_of_record(id)?.without(input.client()), &shot)?;

        // The victim may have died or left since the moment that the shooter saw.
        let living = |id| Some((id, fighters.get(id).filter(|victim| victim.is_alive())?.clone()));
        let Some((victim, Fighter { name, health, deaths, .. })) = victim.and_then(living) else { return Ok(()) };
        let damage = match kind {
            Kind::Pistol => 25,
            Kind::Rifle => 50,
        };
        self.server.fighters.update(victim, |f| f.health(health.saturating_sub(damage)))?;
        if health <= damage {
            self.disarm(victim)?;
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

    fn weapon_of(&self, fighter: i64) -> Option<(i64, Kind)> {
        let holder = self.server.fighters.reference(fighter).ok()?;
        let (id, weapon) = self.server.weapons.iter().find(|(_, weapon)| weapon.holder == holder)?;
        Some((id, weapon.kind))
    }
}
