//! What a player gets on a bad link. Run with `--nocapture` to see the figures.

use crate::game::*;
use crate::rig::Rig;
use glam::Vec2;
use lync::prelude::*;
use lync::sim::Sim;
use lync_shooter::{Bot, Referee, Seat, TICK_HZ};

const TARGET: i64 = 1;
const RADIUS: f32 = 0.5;

/// A target that runs at 10 units a second and turns back at random, a second apart on average.
struct Runner {
    random: fastrand::Rng,
    speed: f32,
}

impl Runner {
    fn step(&mut self, server: &mut GameServer) {
        let hz = server.config().tick_hz;
        self.speed *= if self.random.u32(0..hz) == 0 { -1.0 } else { 1.0 };
        server.balls.edit(TARGET, |ball| ball.x += self.speed / hz as f32).unwrap();
    }
}

#[derive(Default)]
struct Figures {
    frames: u32,
    extrapolated: u32,
    shots: u32,
    hits: u32,
    unrewound_hits: u32,
}

impl Figures {
    /// A stick that never rests, so that every late input is a wrong one, and a shot at the target as drawn.
    fn frame(&mut self, client: &mut GameClient) {
        let turn = Vec2::from_angle(client.now().as_secs_f32() * 4.0);
        let aim = client.balls.get(TARGET).map_or(0, |ball| ball.x.to_bits().into());
        client.heroes.input(&Keys { run: turn.into(), mark: aim, ..Keys::default() }).unwrap();
        self.frames += 1;
        self.extrapolated += client.balls.extrapolated() as u32;
    }

    fn tick(&mut self, server: &mut GameServer) {
        for input in server.heroes.step().filter(|input| input.mark != 0) {
            let hits = |ball: &Ball| u32::from((ball.x - f32::from_bits(input.mark as u32)).abs() <= RADIUS);
            self.shots += 1;
            self.hits += server.balls.seen_by(&input).get(TARGET).as_ref().map_or(0, hits);
            self.unrewound_hits += hits(server.balls.get(TARGET).unwrap());
        }
    }

    fn judge(&self, what: &str, client: &mut GameClient) {
        let (stats, percent) = (client.heroes.stats(), |part, whole| 100.0 * f64::from(part) / f64::from(whole));
        let corrected = percent(stats.corrected as u32, stats.checked as u32);
        let (hit, unrewound) = (percent(self.hits, self.shots), percent(self.unrewound_hits, self.shots));
        let (extrapolated, delay) = (percent(self.extrapolated, self.frames), client.clock().delay().as_millis());
        println!(
            "{what}: {corrected:.2}% of {} ticks corrected; {hit:.2}% of {} shots hit, {unrewound:.1}% without \
             rewinding; {extrapolated:.2}% of {} frames extrapolated, at a delay of {delay} ms",
            stats.checked, self.shots, self.frames,
        );
        assert!(stats.checked > 3000 && corrected < 1.0);
        assert!(self.shots > 3000 && hit >= 99.0 && unrewound < 50.0);
        assert!(extrapolated < 1.0);
    }
}

#[test]
fn the_targets_hold_on_the_simulator() {
    for seed in 1..=3 {
        let (mut sim, client, _) = playing(seed, bad());
        let (mut runner, mut figures) =
            (Runner { random: fastrand::Rng::with_seed(seed), speed: 10.0 }, Figures::default());
        sim.server().balls.add(TARGET, ball(0.5)).unwrap();
        for _ in 0..9000 {
            sim.step_server_with(|server| {
                runner.step(server);
                figures.tick(server);
            });
            sim.step_clients_with(|_, client| figures.frame(client));
        }
        figures.judge(&format!("seed {seed}"), sim.client(client));
    }
}

#[test]
fn the_targets_hold_when_frames_are_not_ticks() {
    for (tick_hz, frame_hz) in [(30, 144), (60, 60), (64, 50)] {
        let mut rig = Rig::<Game>::new(tick_hz, frame_hz, bad());
        let mut runner = Runner { random: fastrand::Rng::with_seed(7), speed: 10.0 };
        let figures = std::cell::RefCell::new(Figures::default());
        rig.server.heroes.spawn(rig.client.id().unwrap(), Hero::default()).unwrap();
        rig.server.balls.add(TARGET, ball(0.5)).unwrap();
        for _ in 0..150 * frame_hz {
            let tick = |server: &mut GameServer| {
                runner.step(server);
                figures.borrow_mut().tick(server);
            };
            rig.frame(tick, |client| figures.borrow_mut().frame(client));
        }
        figures.borrow().judge(&format!("{tick_hz} ticks and {frame_hz} frames a second"), &mut rig.client);
    }
}

#[test]
fn a_crowd_that_takes_several_datagrams_is_rarely_extrapolated() {
    const CROWD: i64 = 400;
    let mut sim = Sim::<Game>::new(5, Config::default());
    let client = sim.connect(bad());
    (0..CROWD).for_each(|id| sim.server().balls.add(id, ball(0.0)).unwrap());
    let (mut stutters, mut last) = (0, 0.0);
    for tick in 1..=900 {
        let spin = glam::Quat::from_scaled_axis(glam::Vec3::ONE * tick as f32);
        (0..CROWD).for_each(|id| sim.server().balls.update(id, |f| f.x(tick as f32).spin(spin)).unwrap());
        sim.step();
        let balls = &sim.client(client).balls;
        let x = balls.get(CROWD / 2).map_or(0.0, |ball| ball.x);
        let is_even = (0.85..1.15).contains(&(x - std::mem::replace(&mut last, x)));
        stutters += u32::from(tick > 100 && (balls.extrapolated() > 0 || !is_even));
    }
    assert!(sim.bytes_sent(client) > 900 * 2 * 1200);
    println!("{stutters} of 800 frames stuttered, at a delay of {:?}", sim.client(client).clock().delay());
    assert!(stutters < 8);
}

#[test]
fn the_shooters_bots_fight_and_every_death_is_a_kill() {
    let mut referee = Referee::new(1);
    let mut players: Vec<_> = (0..5).map(|seed| (Bot::sharpshooter(seed), Seat::new("bot").unwrap())).collect();
    for (_, seat) in &mut players {
        seat.client.attach(lync::sim::Conditioned::new(referee.server.local_transport(), bad()));
    }
    let mut presses = 0;
    for _ in 0..60 * TICK_HZ {
        referee.tick().unwrap();
        for (bot, seat) in &mut players {
            let mut think = |client: &_| Some(bot.think(client)).inspect(|intent| presses += u64::from(intent.fire));
            seat.frame(|client| think(client).unwrap()).unwrap();
        }
    }
    let (tally, fighters) = (referee.tally, &referee.server.fighters);
    let kills: u32 = fighters.iter().map(|(_, fighter)| fighter.kills).sum();
    println!("{tally:?} from {presses} presses, and {kills} kills");
    assert!(kills > 10 && kills == fighters.iter().map(|(_, fighter)| fighter.deaths).sum::<u32>());
    assert!(
        tally.shots <= presses && tally.hits * 100 > tally.shots * 95 && tally.hits_without_rewinding * 2 < tally.hits
    );
}
