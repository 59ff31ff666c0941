//! Runs matches in which every machine plays the same inputs, and times a frame of each.

use std::time::Duration;

use anyhow::{Result, ensure};
use cpu_time::ThreadTime;
use fastrand::Rng;

use crate::{Figures, Lane, Metric, Packet, Port, Scenario, Seat};

/// Frames, and ticks, in a second.
pub const HZ: u32 = 60;
/// A frame takes about as long as reading the clock, so this many matches share each reading.
const MATCHES: usize = 16;
/// The frames for the handshake. They lose nothing, since ggrs repeats a handshake by the wall clock.
const WARM_UP: u32 = 300;

/// With rollback, every library's input delay and the most ticks that it may guess: Lync's defaults.
const ROLLBACK_DELAY: u32 = 1;
pub const WINDOW: u32 = 16;

/// The buttons that a player holds.
pub type Buttons = u16;

/// One player's program. In its [`Port`], a packet's seat is the machine at the other end.
pub trait Machine: Sized {
    /// The machine of one of `scenario.clients` players. The first is the host, where a library has one.
    fn new(scenario: &Scenario, seat: Seat) -> Result<Self>;

    /// The timed part: takes in the inbox, gives an input from `record`, plays the ticks that are due, and sends.
    fn frame(&mut self, record: &mut Record, port: &mut Port) -> Result<()>;

    /// The last state that rests on no guess.
    fn confirmed(&self) -> State;
}

/// One player's script, and what its machine has played.
pub struct Record {
    script: Vec<Buttons>,
    /// How many ticks the machine shows, guessed or not.
    pub ticks: usize,
}

/// The game, which is no more than a digest of its inputs.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct State {
    /// How many ticks have been played.
    pub ticks: u32,
    /// All their inputs, mixed.
    pub digest: u64,
}

impl Record {
    /// What the player holds when so many ticks have been played.
    #[inline]
    pub fn input(&self, tick: usize) -> Buttons {
        self.script[tick]
    }
}

impl State {
    /// The next state, from a tick's inputs in the order of the seats.
    #[inline]
    pub fn after(self, inputs: impl Iterator<Item = Buttons>) -> Self {
        let mix = |digest: u64, input| (digest.rotate_left(5) ^ u64::from(input)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        Self { ticks: self.ticks + 1, digest: inputs.fold(self.digest, mix) }
    }
}

/// The frames from one machine to another.
fn latency(scenario: &Scenario) -> u32 {
    (scenario.link.round_trip.1 * HZ).div_ceil(2000).max(1)
}

/// The input delay of every library. Without rollback, Lync needs the first figure between two guests. ggrs needs the
/// second, because it can then decode only about one packet in each round trip.
pub fn delay(scenario: &Scenario) -> u32 {
    if scenario.guesses {
        return ROLLBACK_DELAY;
    }
    (2 * latency(scenario) + 4).max(3 * latency(scenario) + 1)
}

/// Measures a scenario. Fails unless every machine plays just the inputs of the scripts, at nearly full speed.
pub fn run<M: Machine>(scenario: &Scenario) -> Result<Figures> {
    let players = scenario.clients as usize;
    ensure!((2..=8).contains(&players), "a match has 2 to 8 players, which --clients sets");
    let mut rng = Rng::with_seed(scenario.seed);
    let mut machines = Vec::new();
    for seat in scenario.seats().flat_map(|seat| [seat; MATCHES]) {
        let record = Record { script: script(WARM_UP + scenario.ticks + 1, &mut rng), ticks: 0 };
        machines.push((M::new(scenario, seat)?, record, Port::default()));
    }

    let mut network = Network { in_flight: Vec::new(), stream_due: vec![0; machines.len() * players], players, rng };
    let (mut times, mut bytes, mut untimed) = (vec![Duration::ZERO; players], vec![0; players], 0);
    let (mut shown, mut stalls) = (vec![0; machines.len()], 0);
    for now in 0..WARM_UP + scenario.ticks {
        if now == WARM_UP {
            times.fill(Duration::ZERO);
            bytes.fill(0);
            untimed = machines.iter().map(|(_, record, _)| record.ticks).sum();
        }
        for (_, to, from, lane, bytes) in network.in_flight.extract_if(.., |(due, ..)| *due <= now) {
            machines[to].2.inbox.push(from, lane, &bytes);
        }
        for (seat, machines) in machines.chunks_mut(MATCHES).enumerate() {
            let clock = ThreadTime::now();
            machines.iter_mut().try_for_each(|(machine, record, port)| machine.frame(record, port))?;
            times[seat] += clock.elapsed();
            for (game, (.., port)) in machines.iter_mut().enumerate() {
                bytes[seat] += network.send(scenario, now, (game, seat), port);
            }
        }
        for ((_, record, _), shown) in machines.iter().zip(&mut shown) {
            stalls += u32::from(std::mem::replace(shown, record.ticks) == record.ticks && now >= WARM_UP);
        }
    }

    let records: Vec<_> = machines.iter().map(|(_, record, _)| record).collect();
    for (index, (machine, record, _)) in machines.iter().enumerate() {
        let scripts = || records[index % MATCHES..].iter().step_by(MATCHES).map(|record| &record.script);
        let given = |tick: usize| tick.checked_sub(delay(scenario) as usize);
        let inputs = |tick| scripts().map(move |script| given(tick).map_or(0, |given| script[given]));
        let confirmed = machine.confirmed();
        let model = (0..confirmed.ticks as usize).fold(State::default(), |state, tick| state.after(inputs(tick)));
        ensure!(confirmed == model, "a machine played other inputs");
        let window = if scenario.guesses { WINDOW } else { 0 };
        ensure!(record.ticks <= (confirmed.ticks + window) as usize, "a machine guessed too far");
    }
    let ticks = (records.iter().map(|record| record.ticks).sum::<usize>() - untimed) as f64;
    let each = ticks / records.len() as f64;
    ensure!(each >= 0.9 * f64::from(scenario.ticks), "only {each} of {} frames played a tick", scenario.ticks);
    Ok(Figures::from([
        (Metric::Ticks, each.round()),
        (Metric::Stalls, f64::from(stalls) / records.len() as f64),
        (Metric::PlayerTime, times.iter().sum::<Duration>().as_secs_f64() / ticks),
        (Metric::PlayerBytes, bytes.iter().sum::<usize>() as f64 / ticks),
        (Metric::HostTime, times[0].as_secs_f64() * players as f64 / ticks),
        (Metric::HostBytes, (bytes[0] * players) as f64 / ticks),
    ]))
}

/// Ten times a second, one of twelve buttons goes down or up.
fn script(ticks: u32, rng: &mut Rng) -> Vec<Buttons> {
    let press = |held: &mut Buttons, _| {
        *held ^= Buttons::from(rng.u32(..HZ) < 10) << rng.u32(..12);
        Some(*held)
    };
    (0..ticks).scan(0, press).collect()
}

/// A link from every machine of a match to every other.
struct Network {
    in_flight: Vec<(u32, usize, Seat, Lane, Vec<u8>)>,
    /// When the last reliable packet arrives, by receiver and sender.
    stream_due: Vec<u32>,
    players: usize,
    rng: Rng,
}

impl Network {
    /// Empties a port, and returns how many bytes its outbox held.
    fn send(&mut self, scenario: &Scenario, now: u32, (game, from): (usize, usize), port: &mut Port) -> usize {
        let (loss, mut sent) = (if now < WARM_UP { 0.0 } else { scenario.link.loss }, 0);
        for Packet { seat, lane, bytes } in port.outbox.iter() {
            let (to, mut due) = (seat.index() * MATCHES + game, now + latency(scenario));
            sent += bytes.len();
            if let Lane::Reliable(_) = lane {
                while self.rng.f64() < loss {
                    due += 2 * latency(scenario) + 1;
                }
                let stream_due = &mut self.stream_due[to * self.players + from];
                due = due.max(*stream_due);
                *stream_due = due;
            } else if self.rng.f64() < loss {
                continue;
            }
            self.in_flight.push((due, to, Seat(from as u32), lane, bytes.to_vec()));
        }
        port.inbox.clear();
        port.outbox.clear();
        sent
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Workload;

    /// Plays at full speed without ever hearing from the others.
    struct Loner(State);

    impl Machine for Loner {
        fn new(_: &Scenario, _: Seat) -> Result<Self> {
            Ok(Self(State::default()))
        }

        fn frame(&mut self, record: &mut Record, _: &mut Port) -> Result<()> {
            self.0 = self.0.after([record.input(record.ticks); 2].into_iter());
            record.ticks += 1;
            Ok(())
        }

        fn confirmed(&self) -> State {
            self.0
        }
    }

    #[test]
    fn a_library_that_plays_other_inputs_fails() {
        let error = run::<Loner>(&Scenario { ticks: 10, ..Scenario::new(Workload::Lockstep) }).unwrap_err();
        assert_eq!(error.to_string(), "a machine played other inputs");
    }
}
