//! The action game: players who run and shoot on a grid, records that the server moves, and a cart that changes hands.
//! It gives [`drawing`](crate::drawing) and [`inputs`](crate::inputs) what they judge, and judges rewinding itself.

use crate::drawing::{Drawn, Path, Watcher};
use crate::inputs::Hands;
use crate::mail::Sequence;
use crate::plan::{Act, ms};
use crate::planted::Plant;
use crate::schema::{Banner, Blimp, Body, Cart, Drone, GameClient, GameServer, Hero, Keys, SPEED, STEP};
use crate::stage::{Layer, RESUME, Stage};
use lync::motion::{Input, Interpolator};
use lync::objects::{Action, Callee, Orphan, Verdict};
use lync::options::OwnerRole;
use lync::prelude::*;
use lync::{Grid, Record, View};
use std::time::Duration;

/// The id of the one drone, the one blimp and the one cart, and of the car among the heroes.
const ID: i64 = 0;
/// The indices of their paths. Those of the players' heroes follow.
const DRONE: usize = 0;
const BLIMP: usize = 1;
const CART: usize = 2;
const CAR: usize = 3;
/// The longest that an owner's write waits on the server for its tick.
const PLAYOUT: Duration = ms(100);
/// The longest that the server rewinds, by default.
const REWIND_CAP: Duration = ms(1000);

pub struct Bodies {
    paths: Vec<Path>,
    /// Whether the authors of the drone, the blimp, the cart and the car are moving them.
    is_moving: [bool; 4],
    drone_born: Vec<u32>,
    cart_owner: Option<ClientId>,
    /// Of the ticks in which an owner moved the cart steadily: those in which the server did too, and the rest.
    cart_ticks: [u32; 2],
    players: Vec<Fighter>,
}

#[derive(Default)]
struct Fighter {
    /// The connection that all this is about.
    visit: usize,
    hands: Hands,
    watchers: Vec<Watcher>,
    /// What it has been told to ask for in its next frame.
    errand: Option<Act>,
    /// When it last did not move the cart.
    idle_at: Duration,
    calls: Sequence,
}

fn hero_id(player: usize) -> i64 {
    ID + 1 + player as i64
}

fn drawn_in<T: Body + Record, R: OwnerRole<T>>(
    view: &View<T, R, Interpolator<T>>,
    id: i64,
    is_own: bool,
) -> Option<Drawn> {
    let (pos, latest) = (view.get(id)?.pos(), view.latest().get(id).map(Body::pos));
    Some(Drawn { pos, is_own, is_guessing: view.extrapolated() > 0, tick: view.render_time().tick(), latest })
}

impl Bodies {
    pub fn new(stage: &Stage, server: &mut GameServer) -> Self {
        // The world is a ring of 60 m, cut open, so that those who run go in and out of each other's sight.
        server.heroes.on_grid_as_viewers(Grid::new(10.0, 10.0), |hero| [(hero.pos[0] % 60.0 - 30.0).abs(), 0.0]);
        server.heroes.add(ID, Hero::default()).unwrap();
        server.drones.add(ID, Drone::default()).unwrap();
        server.blimps.add(ID, Blimp::default()).unwrap();
        server.carts.place(ID as u32, Cart::default(), Orphan::Return).unwrap();
        let path = |name: &str, period| {
            Path::new(name.into(), ms(period).div_f64(stage.plan.pace), SPEED * stage.plan.pace as f32)
        };
        let mut paths = vec![path("the drone", 0), path("the blimp", 250), path("the cart", 0), path("the car", 0)];
        for player in 0..stage.players.len() {
            let id = hero_id(player);
            server.heroes.add(id, Hero::default()).unwrap();
            server.heroes.control(Stage::player_id(player), id).unwrap();
            let (bearer, quarry) = (server.heroes.reference(id).unwrap(), server.drones.reference(ID).unwrap());
            server.banners.add(id, Banner { bearer, quarry, quarry_born: 0 }).unwrap();
            paths.push(path(&format!("hero {player}"), 0));
        }

        let players = stage.players.iter().map(|_| Fighter::default()).collect();
        Self { paths, is_moving: [true; 4], drone_born: vec![0], cart_owner: None, cart_ticks: [0; 2], players }
    }

    fn drive(&mut self, stage: &Stage, player: usize, server: &mut GameServer) {
        let driver =
            (0..self.players.len()).find(|&player| server.heroes.controlled_by(Stage::player_id(player)) == Some(ID));
        let changes = driver
            .map(|driver| (driver, hero_id(driver)))
            .into_iter()
            .chain((driver != Some(player)).then_some((player, ID)));
        for (player, id) in changes {
            server.heroes.control(Stage::player_id(player), id).unwrap();
            self.players[player].hands.excused_at = stage.now;
            self.paths[CAR + 1 + player].changed_hands_at = stage.now;
        }
        self.paths[CAR].changed_hands_at = stage.now;
    }

    /// The server moves what no player does, and now and then teleports the drone or gives its id to another.
    fn move_own(&mut self, stage: &mut Stage, server: &mut GameServer) {
        for is_moving in &mut self.is_moving {
            *is_moving = stage.is_playing && *is_moving != stage.happens(if *is_moving { 0.2 } else { 0.7 });
        }
        let step = SPEED / stage.plan.tick_hz as f32;
        if self.is_moving[DRONE] {
            server.drones.edit(ID, |drone| drone.pos[0] += step).unwrap();
        }
        if self.is_moving[BLIMP] {
            server.blimps.edit(ID, |blimp| blimp.pos[0] += step).unwrap();
        }
        if self.is_moving[CART] && server.carts.owner(ID).is_none() {
            server.carts.edit(ID, |cart| cart.pos[0] += step).unwrap();
        }
        if self.is_moving[CAR] && server.heroes.given_to(ID) == Owner::Server {
            server.heroes.edit(ID, |car| car.pos[0] += step).unwrap();
        }
        if stage.happens(if stage.has(Plant::JumpAsUpdate) { 2.0 } else { 0.15 }) {
            let Drone { pos: [x, lane], mut born } = *server.drones.get(ID).unwrap();
            let pos = [x, lane + 1.0];
            if stage.has(Plant::JumpAsUpdate) {
                server.drones.update(ID, |drone| drone.pos(pos)).unwrap();
            } else if stage.random.bool() {
                server.drones.jump(ID, |drone| drone.pos(pos)).unwrap();
            } else {
                born = pos[1] as u32;
                server.drones.remove(ID).unwrap();
                server.drones.add(ID, Drone { pos, born }).unwrap();
                let quarry = server.drones.reference(ID).unwrap();
                let quarry_born = born + u32::from(stage.has(Plant::WrongQuarry));
                server.banners.update(hero_id(0), |banner| banner.quarry(quarry).quarry_born(quarry_born)).unwrap();
            }
            self.drone_born.push(born);
        }
    }

    fn note_paths(&mut self, stage: &mut Stage, server: &GameServer) {
        let (now, step) = (stage.now, SPEED / stage.plan.tick_hz as f32);
        let heroes = (ID..=hero_id(self.players.len() - 1)).map(|id| server.heroes.get(id).unwrap().pos);
        let others =
            [server.drones.get(ID).unwrap().pos, server.blimps.get(ID).unwrap().pos, server.carts.get(ID).unwrap().pos];
        let owner = server.carts.owner(ID);
        for (index, (path, pos)) in self.paths.iter_mut().zip(others.into_iter().chain(heroes)).enumerate() {
            trace!("{now:.3?} in {:?} the server has {} at {pos:?}", server.tick(), path.name);
            let mut is_steady = (pos[0] - path.last() - step).abs() < STEP;
            if index == CART && owner.is_some() {
                let author = owner.and_then(|owner| stage.player_on(owner));
                match author.filter(|&author| stage.is_lossless(author) && stage.is_calm(author, Duration::ZERO)) {
                    Some(author) => {
                        let machine = stage.players[author].machine;
                        path.author_lag =
                            path.author_lag.max(stage.way_up(author) + machine.up.jitter + machine.frame());
                        path.speed = SPEED * machine.clock_rate as f32;
                        // An owner's write can be too late for its tick, as a value can for the drawing. That too must
                        // be rare, unless it takes longer than the server ever lets one wait.
                        let due = path.speed * stage.tick().as_secs_f32();
                        let is_even = (pos[0] - path.last() - due).abs() <= 0.2 * due + STEP;
                        let is_moved = now > self.players[author].idle_at + path.author_lag;
                        let is_queueing = now < stage.players[author].queued_at[1] + RESUME;
                        if is_moved && !is_queueing && machine.frame() + machine.up.jitter + stage.tick() < PLAYOUT {
                            self.cart_ticks[usize::from(!is_even)] += 1;
                            let [even, uneven] = self.cart_ticks;
                            let is_rare = uneven <= even / 20 + stage.plan.tick_hz / 3;
                            expect!(
                                stage,
                                is_rare,
                                Pace,
                                "the server moved the cart unevenly in {uneven} ticks, and evenly in {even}"
                            );
                        }
                        is_steady = is_moved && is_even;
                    }
                    None => (path.uneven_at, is_steady) = (now, false),
                }
            } else if index == CART {
                path.speed = SPEED * stage.plan.pace as f32;
            }
            path.note(now, server.tick(), pos, is_steady && path.changed_hands_at != now);
        }
    }

    /// The rewound view must have each target where the shooter drew it, with two exceptions. Where the shooter drew a
    /// guess, or a straight line across a lost value, the view has the true path. And no rewind goes past the cap.
    fn check_rewind(&self, stage: &mut Stage, player: usize, input: &Input<Keys>, server: &GameServer) {
        let seen = [
            server.drones.seen_by(input).get(ID).map(|drone| drone.pos),
            server.blimps.seen_by(input).get(ID).map(|blimp| blimp.pos),
            server.carts.seen_by(input).get(ID).map(|cart| cart.pos),
            server.heroes.seen_by(input).get(ID).map(|car| car.pos),
        ];
        for ((path, mut seen), aim) in self.paths.iter().zip(seen).zip(input.aims) {
            let Some(aim) = aim else { continue };
            if stage.has(Plant::NoRewind) {
                seen = Some([path.last(), path.lane]);
            }
            let back = path.lag(stage, player) + stage.way_up(player);
            // On a steady run a straight line across a lost value is the true path, unless values are so rare that the
            // client takes the gap for a rest.
            let is_straight = path.period.is_zero() && path.is_steady(stage, player) && stage.is_calm(player, back);
            let is_true = path.is_timely(stage, player) || is_straight;
            let is_within_cap = path.at(stage.now.saturating_sub(REWIND_CAP) + 2 * stage.tick()) < aim[0]
                || aim[0] + STEP >= path.last();
            if is_true && is_within_cap && stage.now > path.changed_hands_at + back + ms(1000) {
                // An owner's steps are not all alike, so even on a steady run a straight line across several can be
                // beside them.
                let error = stage.path_error(player) + if path.is_timely(stage, player) { 2.0 * STEP } else { 0.1 };
                let is_same = seen.is_some_and(|seen| (0..2).all(|axis| (seen[axis] - aim[axis]).abs() <= error));
                expect!(
                    stage,
                    is_same,
                    Rewind,
                    "player {player} drew {} at {aim:?}, and is rewound to {seen:?}",
                    path.name
                );
            }
        }
    }

    fn push_cart(&mut self, stage: &mut Stage, player: usize, client: &mut GameClient) {
        let (fighter, owns) = (&mut self.players[player], client.carts.owns(ID));
        if owns && self.is_moving[CART] && stage.is_playing {
            let state = &stage.players[player];
            let step = SPEED * state.frame.min(ms(250)).mul_f64(state.machine.clock_rate).as_secs_f32();
            client.carts.edit(ID, |cart| cart.pos[0] += step).unwrap();
        } else {
            fighter.idle_at = stage.now;
        }
        match fighter.errand.take() {
            Some(Act::HandOver(to)) if owns => {
                client.carts.hand_over(ID, stage.players[to].client.filter(|_| to != player)).unwrap()
            }
            Some(Act::Claim(_)) if client.carts.latest().contains(ID) => client.carts.claim(ID).unwrap(),
            _ => {}
        }
        if client.is_synced() && stage.happens(1.0) {
            client.carts.call(ID, Callee::Server, fighter.calls.next()).unwrap();
        }
        client.carts.events().for_each(|event| trace!("{:.3?} player {player}: {event:?}", stage.now));
    }

    fn drawn(client: &GameClient, index: usize) -> Option<Drawn> {
        let id = index.saturating_sub(CAR) as i64;
        match index {
            DRONE => drawn_in(&client.drones, id, false),
            BLIMP => drawn_in(&client.blimps, id, false),
            CART => drawn_in(&client.carts, id, client.carts.owns(id)),
            _ => drawn_in(&client.heroes, id, client.heroes.own_id() == Some(id)),
        }
    }

    fn check_references(&self, stage: &mut Stage, client: &GameClient) {
        if let Some(Drone { pos, born }) = client.drones.get(ID) {
            let is_alive = self.drone_born.get(pos[1].round() as usize) == Some(born);
            expect!(stage, is_alive, Glide, "the drone that was born in lane {born} is drawn at {pos:?}");
        }
        // A copy from an earlier connection is put right only by the time that the client is synced.
        for (id, banner) in client.banners.iter().filter(|_| client.is_synced()) {
            let bearer = client.heroes.resolve(banner.bearer).map(|(id, _)| id);
            expect!(stage, bearer.is_none_or(|bearer| bearer == id), Reference, "banner {id} is borne by {bearer:?}");
            let born = client.drones.resolve(banner.quarry).map(|(_, drone)| drone.born);
            let is_right = born.is_none_or(|born| born == banner.quarry_born);
            expect!(
                stage,
                is_right,
                Reference,
                "banner {id} names the drone of lane {}, not {born:?}",
                banner.quarry_born
            );
        }
    }
}

impl Layer for Bodies {
    fn act(&mut self, stage: &mut Stage, act: Act, server: &mut GameServer) {
        match act {
            Act::Give(player) => {
                let client = stage.players[player].client.filter(|&client| Some(client) != self.cart_owner);
                server.carts.give(ID, client).unwrap();
            }
            Act::HandOver(_) => {
                if let Some(owner) = self.cart_owner.and_then(|owner| stage.player_on(owner)) {
                    self.players[owner].errand = Some(act);
                }
            }
            Act::Claim(player) => self.players[player].errand = Some(act),
            Act::Drive(player) => self.drive(stage, player, server),
            _ => {}
        }
    }

    fn tick(&mut self, stage: &mut Stage, server: &mut GameServer) {
        server.carts.referee(|request| match request.action {
            Action::Claim { .. } => Verdict::Allow,
            _ => Verdict::Usual,
        });
        server.carts.events().for_each(|event| trace!("{:.3?} {event:?}", stage.now));
        let owner = server.carts.owner(ID);
        if std::mem::replace(&mut self.cart_owner, owner) != owner {
            self.paths[CART].changed_hands_at = stage.now;
        }
        for call in server.carts.calls() {
            if let Some(player) = call.from.and_then(|client| stage.player_on(client)) {
                self.players[player].calls.read(stage, "call", call.call);
            }
        }
        for input in server.heroes.step() {
            let Some(player) = stage.player_on(input.client()) else { continue };
            self.players[player].hands.check_input(stage, player, &input);
            if (0..2).any(|button| input.pressed(|keys| keys.buttons[button])) {
                self.check_rewind(stage, player, &input, server);
            }
        }
        self.move_own(stage, server);
        self.note_paths(stage, server);
    }

    fn frame(&mut self, stage: &mut Stage, player: usize, client: &mut GameClient) {
        let visit = stage.players[player].visit;
        if self.players[player].visit != visit {
            let watchers = vec![Watcher::default(); self.paths.len()];
            self.players[player] = Fighter { visit, watchers, ..Fighter::default() };
        }
        if !client.is_connected() {
            self.players[player].idle_at = stage.now;
            return;
        }
        self.push_cart(stage, player, client);
        let Fighter { hands, watchers, .. } = &mut self.players[player];
        for (index, aim) in hands.keys.aims.iter_mut().enumerate() {
            // Where a value was late, the rewound view has the true path and not what the client made of it.
            let (watcher, path) = (&mut watchers[index], &self.paths[index]);
            let is_target = |&drawn: &Drawn| {
                watcher.is_on_time(stage, player, path, drawn)
                    && !drawn.is_own
                    && !watcher.is_blending(stage, player, path)
            };
            *aim = Self::drawn(client, index).filter(is_target).map(|drawn| drawn.pos);
        }
        client.heroes.input(&hands.play(stage, player)).unwrap();
        hands.check_screen(stage, client);
        for (index, (watcher, path)) in watchers.iter_mut().zip(&self.paths).enumerate() {
            let drawn = Self::drawn(client, index).map(|drawn| crate::planted::misdraw(stage, path, drawn));
            // On a full link, the removal of one life of an id goes ahead of the next life.
            let is_shown = drawn.is_some()
                || stage.is_queueing(player)
                || index >= CAR
                || !stage.is_calm(player, ms(1000))
                || !stage.is_lossless(player);
            expect!(stage, is_shown, Path, "{} is not drawn", path.name);
            trace!("{:.3?} player {player} draws {} at {drawn:?}, of {}", stage.now, path.name, path.last());
            watcher.check(stage, player, path, drawn);
        }
        self.check_references(stage, client);
    }

    fn missing(&self, stage: &Stage, player: usize, server: &GameServer, client: &GameClient) -> Option<String> {
        for (index, path) in self.paths.iter().enumerate() {
            let id = index.saturating_sub(CAR) as i64;
            let is_seen = match stage.players[player].client {
                _ if index < CAR => true,
                Some(viewer) if !stage.is_shut_down => server.heroes.is_seen_by(id, viewer),
                _ => client.heroes.contains(id),
            };
            let drawn = Self::drawn(client, index).map(|drawn| drawn.pos);
            let is_there = |[x, lane]: [f32; 2]| (x - path.last()).abs() <= STEP && (lane - path.lane).abs() <= STEP;
            // An owner's last writes are lost with its connection.
            let is_ahead = index == CART && stage.is_shut_down && self.cart_owner == stage.players[player].client;
            if !is_ahead && drawn.map(is_there) != is_seen.then_some(true) {
                return Some(format!("{} is drawn at {drawn:?}, and is at {}", path.name, path.last()));
            }
            if index > CAR && client.banners.contains(id) != is_seen {
                return Some(format!("the banner of {} is not seen with it", path.name));
            }
        }
        if stage.is_shut_down {
            return None;
        }
        if client.carts.owner(ID) != server.carts.owner(ID) {
            return Some(format!(
                "the cart is owned by {:?}, and not {:?}",
                server.carts.owner(ID),
                client.carts.owner(ID)
            ));
        }
        let Fighter { hands, calls, .. } = &self.players[player];
        hands.missing().or_else(|| calls.missing("call"))
    }
}
