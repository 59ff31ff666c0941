//! The server's own part of the game: who has which number, and who sits where.

use crate::RELOAD_TICKS;
use crate::{Ball, Car, Crate, Gunner, MAX_PLAYERS, RumbleServer, TICK_HZ, Team, Vector, arena};
use lync::{Error, prelude::*};

/// Where a gunner sits on a car.
const TURRET: Vector = Vector::new(-0.3, 0.0);

/// What the server knows of a match besides its records.
pub struct Referee {
    /// Who has each number.
    players: [Option<ClientId>; MAX_PLAYERS as usize],
}

impl Referee {
    /// The settings for the server.
    pub fn config() -> Config {
        Config { tick_hz: TICK_HZ, max_clients: MAX_PLAYERS.into(), ..Config::default() }
    }

    /// Puts the ball and the crates on the pitch.
    pub fn new(server: &mut RumbleServer) -> Result<Self, Error> {
        server.pitch.balls.insert(Ball::default())?;
        for pos in arena::crate_places() {
            server.pitch.crates.insert(Crate { pos, ..Crate::default() })?;
        }
        Ok(Self { players: Default::default() })
    }

    /// Seats the players, between the server's `receive` and its `flush`. The flush then steps the pitch.
    pub fn tick(&mut self, server: &mut RumbleServer) -> Result<(), Error> {
        // Comings and goings are read off the list of clients, which no order of events can confuse.
        server.events().for_each(drop);
        self.number_players(server);
        for FromClient { client, .. } in server.seat_changes.messages() {
            if let Some((number, _)) = self.players().find(|&(_, player)| player == client) {
                change_seat(server, client, number)?;
            }
        }
        for (number, client) in self.players() {
            keep_seated(server, client, number)?;
        }
        Ok(())
    }

    fn players(&self) -> impl Iterator<Item = (u8, ClientId)> {
        (0..).zip(self.players).filter_map(|(number, player)| Some((number, player?)))
    }

    fn number_players(&mut self, server: &RumbleServer) {
        for player in &mut self.players {
            player.take_if(|client| !server.is_connected(*client));
        }
        for client in server.clients() {
            if !self.players.contains(&Some(client))
                && let Some(free) = self.players.iter_mut().find(|player| player.is_none())
            {
                *free = Some(client);
            }
        }
    }
}

/// Takes a gunner off its turret, or puts a driver on that of the nearest teammate who has none.
fn change_seat(server: &mut RumbleServer, client: ClientId, number: u8) -> Result<(), Error> {
    let pitch = &mut server.pitch;
    if let Some(gunner) = pitch.gunners.controlled_by(client) {
        return pitch.gunners.remove(gunner).map(drop);
    }
    let Some((own, &Car { pos, .. })) = pitch.cars.controlled_by(client).and_then(|id| Some((id, pitch.cars.get(id)?)))
    else {
        return Ok(());
    };
    let is_free = |&seat: &Reference<Car>| pitch.gunners.iter().all(|(_, gunner)| gunner.seat != seat);
    let mut mates =
        Vec::from_iter(pitch.cars.iter().filter(|&(id, car)| id != own && Team::of(car.number) == Team::of(number)));
    mates.sort_by(|a, b| a.1.pos.distance(pos).total_cmp(&b.1.pos.distance(pos)));
    let seat = mates.into_iter().filter_map(|(id, _)| pitch.cars.reference(id).ok()).find(is_free);
    if let Some(seat) = seat {
        pitch.cars.remove(own)?;
        pitch.gunners.spawn(client, Gunner { number, seat, pos: TURRET, angle: 0.0, reload: RELOAD_TICKS })?;
    }
    Ok(())
}

/// Gives a car to a player who has no seat: a newcomer, or a gunner who has got off or whose driver has gone.
fn keep_seated(server: &mut RumbleServer, client: ClientId, number: u8) -> Result<(), Error> {
    let pitch = &mut server.pitch;
    if let Some(id) = pitch.gunners.controlled_by(client) {
        if pitch.gunners.get(id).is_some_and(|gunner| pitch.cars.resolve(gunner.seat).is_some()) {
            return Ok(());
        }
        pitch.gunners.remove(id)?;
    }
    if pitch.cars.controlled_by(client).is_none() {
        let angle = Vector::new(Team::of(number).attack(), 0.0).to_angle();
        // A new seat starts unloaded, or changing seats would be a way to fire without pause.
        let (pos, reload) = (arena::car_place(number), RELOAD_TICKS);
        pitch.cars.spawn(client, Car { number, pos, angle, reload, ..Car::default() })?;
    }
    Ok(())
}
