//! A player that needs no person. It knows only what its client draws.

use crate::{Intent, Kind, ShooterClient, Vec2, level};
use std::f32::consts::TAU;
use std::time::Duration;

/// Wanders, makes for a rifle when it wants one, and shoots at the nearest fighter in its line of sight.
pub struct Bot {
    random: fastrand::Rng,
    /// The most by which it aims off a target's centre.
    sloppiness: f32,
    /// The least time between two shots.
    reload: Duration,
    run: Vec2,
    turns_at: Duration,
    fires_at: Duration,
}

impl Bot {
    /// One that a person can beat.
    pub fn new(seed: u64) -> Self {
        Self { sloppiness: 3.5, reload: Duration::from_millis(700), ..Self::sharpshooter(seed) }
    }

    /// One that always aims at the very centre.
    pub fn sharpshooter(seed: u64) -> Self {
        let (random, reload, zero) = (fastrand::Rng::with_seed(seed), Duration::from_millis(200), Duration::ZERO);
        Self { random, sloppiness: 0.0, reload, run: Vec2::ZERO, turns_at: zero, fires_at: zero }
    }

    /// What to do in this frame.
    pub fn think(&mut self, client: &ShooterClient) -> Intent {
        let (now, fighters) = (client.now(), &client.fighters);
        let Some((id, own)) = fighters.own_id().zip(fighters.own()).filter(|(_, own)| own.is_alive()) else {
            return Intent::default();
        };
        let Some(weapon) = client.own_weapon() else { return Intent::default() };
        let is_blocked = !level::is_free(own.pos + self.run);
        if is_blocked || now >= self.turns_at {
            let rifle = client.weapons.iter().find_map(|(_, lying)| lying.lies_at);
            self.run = match (rifle, weapon.kind) {
                (Some(rifle), Kind::Pistol) if !is_blocked => (rifle - own.pos).normalize_or_zero(),
                _ => self.heading(),
            };
            self.turns_at = now + Duration::from_millis(self.random.u64(400..1600));
        }
        let in_sight = fighters.others().filter(|(other, fighter)| {
            let direction = (fighter.pos - own.pos).normalize_or(Vec2::X);
            level::shoot((id, own.pos), direction, [(*other, *fighter)].into_iter()).0.hit
        });
        let distance = |pos: &Vec2| pos.distance_squared(own.pos);
        let mut target = in_sight.map(|(_, fighter)| fighter.pos).min_by(|a, b| distance(a).total_cmp(&distance(b)));
        let fire = target.is_some() && weapon.is_loaded() && now >= self.fires_at;
        if fire {
            target = target.map(|centre| centre + self.heading() * self.sloppiness * self.random.f32());
            self.fires_at = now + self.reload.mul_f32(1.0 + self.random.f32());
        }
        Intent { run: self.run, target, fire }
    }

    fn heading(&mut self) -> Vec2 {
        Vec2::from_angle(self.random.f32() * TAU)
    }
}
