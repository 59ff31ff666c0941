//! Bots play on the simulator, and their predictions are held against the server.

use crate::audit::{Audit, Errors, Subject, VISIBLE};
use crate::host::Player;
use anyhow::Result;
use lync::sim::{Link, Sim};
use lync_rumble::{MAX_PLAYERS, Referee, Rumble, TICK_HZ};
use std::time::Duration;

const SECONDS: u32 = 60;
/// What is left out at the start of a match, while the clients join and find the server's time.
const WARM_UP_TICKS: u32 = TICK_HZ;

#[derive(clap::Args)]
pub struct Scenario {
    /// How many bots play
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=i64::from(MAX_PLAYERS)))]
    players: u8,
    /// The round trip, in milliseconds
    #[arg(long, default_value_t = 150, value_parser = clap::value_parser!(u32).range(..=800))]
    round_trip: u32,
    /// The most milliseconds that are added at random to each packet
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u32).range(..=200))]
    jitter: u32,
    /// How many packets in a hundred are lost, each way
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u8).range(..=50))]
    loss: u8,
    /// How many matches to play, with the seeds from 1 up
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    matches: u64,
}

/// The sums over all players and matches.
#[derive(Default)]
struct Figures {
    errors: Errors,
    frames: u64,
    bytes_down: u64,
    bytes_up: u64,
    replayed_ticks: u64,
    goals: u32,
}

impl Scenario {
    fn play(&self, seconds: u32) -> Result<Figures> {
        let mut figures = Figures::default();
        for seed in 1..=self.matches {
            self.play_match(seed, seconds, &mut figures)?;
        }
        Ok(figures)
    }

    fn play_match(&self, seed: u64, seconds: u32, figures: &mut Figures) -> Result<()> {
        let latency = Duration::from_millis(self.round_trip.into()) / 2;
        let jitter = Duration::from_millis(self.jitter.into());
        let link = Link { latency, jitter, loss: f64::from(self.loss) / 100.0, ..Link::default() };
        let mut sim = Sim::<Rumble>::new(seed, Referee::config());
        let mut referee = Referee::new(sim.server())?;
        let join = |place| (sim.connect(link), Player::new(seed, place));
        let (mut players, mut audit) = (Vec::from_iter((0..self.players.into()).map(join)), Audit::default());

        for tick in 0..WARM_UP_TICKS + seconds * TICK_HZ {
            let mut outcome = Ok(());
            sim.step_server_with(|server| outcome = referee.tick(server));
            outcome?;
            audit.watch_server(sim.server());
            for (id, player) in &mut players {
                let counts = |sim: &mut Sim<Rumble>| {
                    let client = sim.client(*id);
                    [client.bytes_received(), client.bytes_sent(), client.pitch.stats().replayed_ticks]
                };
                let (before, mut outcome) = (counts(&mut sim), Ok(()));
                sim.step_client_with(*id, |client| outcome = player.frame(client));
                outcome?;
                if tick >= WARM_UP_TICKS {
                    audit.watch_client(sim.client(*id))?;
                    let after = counts(&mut sim);
                    figures.frames += 1;
                    figures.bytes_down += after[0] - before[0];
                    figures.bytes_up += after[1] - before[1];
                    figures.replayed_ticks += after[2] - before[2];
                }
            }
        }
        audit.add_errors(&mut figures.errors);
        figures.goals += sim.server().pitch.balls.iter().flat_map(|(_, ball)| ball.score).sum::<u32>();
        Ok(())
    }
}

pub fn report(scenario: &Scenario, seconds: Option<u32>) -> Result<()> {
    let Figures { errors, frames, bytes_down, bytes_up, replayed_ticks, goals } =
        scenario.play(seconds.unwrap_or(SECONDS))?;
    println!("{:<22}{:>10}{:>10}{:>14}", "error, in cm", "samples", "median", "99th centile");
    for (subject, name) in [
        (Subject::OwnCar, "own car"),
        (Subject::Ball, "ball"),
        (Subject::Touch, "ball, at an own touch"),
        (Subject::OtherCar, "other cars"),
        (Subject::Crate, "moving crates"),
    ] {
        if errors.count(subject) > 0 {
            let [median, worst] = [50, 99].map(|centile| errors.centile(subject, centile));
            println!("{name:<22}{:>10}{median:>10.3}{worst:>14.3}", errors.count(subject));
        }
    }
    let per_frame = |total: u64| total as f64 / frames as f64;
    let [down, up] = [bytes_down, bytes_up].map(|bytes| per_frame(bytes) * f64::from(TICK_HZ) / 1000.0);
    println!(
        "{:.2}% of {} ticks had the own car or the ball over {} cm off; a client took {down:.1} kB/s, sent {up:.1} kB/s \
         and replayed {:.1} ticks a frame; {goals} goals",
        errors.percent_visibly_corrected(),
        errors.ticks,
        100.0 * VISIBLE,
        per_frame(replayed_ticks),
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_player_with_the_ball_is_seldom_corrected_and_touches_it_where_it_is() {
        let Figures { errors, goals, .. } =
            Scenario { players: 1, round_trip: 150, jitter: 0, loss: 2, matches: 2 }.play(30).unwrap();
        assert!(errors.count(Subject::Touch) >= 20 && errors.count(Subject::Crate) > 1000 && goals > 0);
        assert!(errors.percent_visibly_corrected() < 1.0, "{}", errors.percent_visibly_corrected());
        assert!(errors.centile(Subject::Touch, 50) < 2.0);
    }

    #[test]
    fn the_audit_finds_the_errors_that_other_players_cause() {
        let Figures { errors, .. } =
            Scenario { players: 4, round_trip: 150, jitter: 0, loss: 2, matches: 1 }.play(5).unwrap();
        assert!(errors.percent_visibly_corrected() > 1.0 && errors.centile(Subject::OtherCar, 99) > 2.0);
    }
}
