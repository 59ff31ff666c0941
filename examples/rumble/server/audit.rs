//! Holds what clients predicted and confirmed against what the server really had. It takes no figure from Lync's own
//! account of its corrections.

use anyhow::{Result, ensure};
use lync::prelude::*;
use lync_rumble::{Ball, Car, RumbleClient, RumbleServer, Vector};
use std::collections::{BTreeMap, BTreeSet};

/// A tick counts as visibly corrected if the player's car or the ball was first predicted further than this from where
/// it turned out to be. On a page that is 1,280 pixels wide, it is two fifths of a pixel.
pub const VISIBLE: f32 = 0.02;
/// The most by which a codec moves a position.
const ROUNDING: f32 = 0.001;

/// What a position belongs to, from one player's point of view.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    OwnCar,
    OtherCar,
    Ball,
    /// A predicted crate that is moving.
    Crate,
    /// The ball, in the tick in which this player's car begins to push it.
    Touch,
}

/// The server's state after one tick.
struct Truth {
    cars: BTreeMap<i64, Vector>,
    balls: BTreeMap<i64, Vector>,
    crates: BTreeMap<i64, Vector>,
    /// The cars that pushed the ball.
    pushers: BTreeSet<i64>,
}

/// What one client made of a tick when it first played it.
struct Guess {
    own: Option<i64>,
    positions: Vec<(Subject, i64, Vector)>,
}

#[derive(Default)]
pub struct Audit {
    truths: BTreeMap<Tick, Truth>,
    guesses: BTreeMap<(Tick, ClientId), Guess>,
    /// How many confirmed states have been found equal to the server's.
    pub confirmed: u64,
}

/// The errors of all first predictions, in metres.
#[derive(Default)]
pub struct Errors {
    sorted: BTreeMap<Subject, Vec<f32>>,
    pub ticks: u64,
    pub visibly_corrected: u64,
}

impl Audit {
    /// Call it after each flush.
    pub fn watch_server(&mut self, server: &RumbleServer) {
        let (pitch, physics) = (&server.pitch, &server.pitch.external);
        let pairs = physics.world().contact_pairs().filter(|pair| pair.total_impulse_magnitude() > 0.0);
        let pairs = pairs.filter_map(|pair| physics.record(pair.collider1).zip(physics.record(pair.collider2)));
        let pushers = pairs.flat_map(|(a, b)| [(a, b), (b, a)]).filter_map(|(a, b)| a.of::<Ball>().and(b.of::<Car>()));
        let truth = Truth {
            cars: pitch.cars.iter().map(|(id, car)| (id, car.pos)).collect(),
            balls: pitch.balls.iter().map(|(id, ball)| (id, ball.pos)).collect(),
            crates: pitch.crates.iter().map(|(id, it)| (id, it.pos)).collect(),
            pushers: pushers.collect(),
        };
        self.truths.insert(server.tick() - 1, truth);
    }

    /// Call it after each frame. It fails if the client's confirmed state is not the server's.
    pub fn watch_client(&mut self, client: &RumbleClient) -> Result<()> {
        let (pitch, own) = (&client.pitch, client.pitch.cars.own_id());
        let (Some(me), Some(predicted), Some(confirmed)) =
            (client.id(), pitch.predicted_tick(), pitch.confirmed_tick())
        else {
            return Ok(());
        };
        let car = |id| if own == Some(id) { Subject::OwnCar } else { Subject::OtherCar };
        let cars = pitch.cars.iter().filter_map(|(id, _)| Some((car(id), id, pitch.cars.predicted(id)?.pos)));
        let balls = pitch.balls.iter().filter_map(|(id, _)| Some((Subject::Ball, id, pitch.balls.predicted(id)?.pos)));
        let crates = pitch.crates.iter().filter_map(|(id, _)| Some((id, pitch.crates.predicted(id)?)));
        let crates = crates.filter(|(_, it)| it.vel != Vector::ZERO).map(|(id, it)| (Subject::Crate, id, it.pos));
        self.guesses
            .entry((predicted, me))
            .or_insert_with(|| Guess { own, positions: cars.chain(balls).chain(crates).collect() });

        if let Some(truth) = self.truths.get(&confirmed).filter(|_| pitch.is_whole()) {
            let is_equal = is_rounded(&truth.cars, pitch.cars.all_confirmed().map(|(id, car)| (id, car.pos)))
                && is_rounded(&truth.balls, pitch.balls.all_confirmed().map(|(id, ball)| (id, ball.pos)))
                && is_rounded(&truth.crates, pitch.crates.all_confirmed().map(|(id, it)| (id, it.pos)));
            ensure!(is_equal, "a client's confirmed state of tick {confirmed} is not the server's");
            self.confirmed += 1;
        }
        Ok(())
    }

    /// Adds the errors of every tick that both sides have played.
    pub fn add_errors(&self, errors: &mut Errors) {
        for (&(tick, _), Guess { own, positions }) in &self.guesses {
            let (Some(truth), Some(before)) = (self.truths.get(&tick), self.truths.get(&(tick - 1))) else { continue };
            let is_touch = own.is_some_and(|own| truth.pushers.contains(&own) && !before.pushers.contains(&own));
            let mut is_visible = false;
            for &(subject, id, guess) in positions {
                let real = match subject {
                    Subject::OwnCar | Subject::OtherCar => &truth.cars,
                    Subject::Ball | Subject::Touch => &truth.balls,
                    Subject::Crate => &truth.crates,
                };
                let Some(error) = real.get(&id).map(|real| real.distance(guess)) else { continue };
                errors.sorted.entry(subject).or_default().push(error);
                if subject == Subject::Ball && is_touch {
                    errors.sorted.entry(Subject::Touch).or_default().push(error);
                }
                is_visible |= matches!(subject, Subject::OwnCar | Subject::Ball) && error > VISIBLE;
            }
            errors.ticks += 1;
            errors.visibly_corrected += u64::from(is_visible);
        }
        errors.sorted.values_mut().for_each(|errors| errors.sort_by(f32::total_cmp));
    }
}

fn is_rounded(real: &BTreeMap<i64, Vector>, copies: impl Iterator<Item = (i64, Vector)>) -> bool {
    let copies = Vec::from_iter(copies);
    copies.len() == real.len()
        && real.iter().zip(copies).all(|((&id, real), copy)| id == copy.0 && real.distance(copy.1) < ROUNDING)
}

impl Errors {
    pub fn count(&self, subject: Subject) -> usize {
        self.sorted.get(&subject).map_or(0, Vec::len)
    }

    /// The error that this many in a hundred stay within, in centimetres. It is not a number if there were none.
    pub fn centile(&self, subject: Subject, centile: usize) -> f32 {
        self.sorted.get(&subject).map_or(f32::NAN, |errors| 100.0 * errors[(errors.len() - 1) * centile / 100])
    }

    pub fn percent_visibly_corrected(&self) -> f64 {
        100.0 * self.visibly_corrected as f64 / self.ticks as f64
    }
}
