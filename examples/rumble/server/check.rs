//! Eight bots play over loopback, and what the example shows is held to be true.

use crate::audit::{Audit, Errors, Subject};
use crate::{common::pace::Ticks, host::Host};
use anyhow::{Result, bail, ensure};
use lync::rollback::{EffectId, EffectStatus};
use lync_rumble::{Effect, MAX_PLAYERS, RumbleClient, TICK_HZ, Vector, arena};
use std::collections::BTreeSet;

const SECONDS: u32 = 5;
/// The bots play on past their time until everything has happened once, but not for longer than this.
const OVERTIME_SECONDS: u32 = 30;

/// What one client has been seen to do.
#[derive(Default)]
struct Witness {
    fired: BTreeSet<EffectId>,
    settled: BTreeSet<EffectId>,
    /// The rockets whose blasts have been confirmed. A rocket bursts only once.
    burst: BTreeSet<i64>,
    /// The rockets that it predicted before the server had them, and that the server does not have yet.
    awaited: BTreeSet<i64>,
    /// How many such the server then made under the same id.
    adopted: usize,
    /// The frames in which it drew a gunner on a moving car.
    rides: usize,
    blasts: usize,
    kicks: usize,
}

impl Witness {
    fn watch(&mut self, client: &mut RumbleClient, real_rockets: &BTreeSet<i64>) -> Result<()> {
        for event in client.pitch.effects() {
            if event.status == EffectStatus::Fired {
                ensure!(self.fired.insert(event.id), "two effects had one id");
                let is_late = event.effect.effect == Effect::Blast && self.burst.contains(&event.effect.record);
                ensure!(!is_late, "a blast was fired again after it had been confirmed");
            } else {
                ensure!(self.fired.contains(&event.id) && self.settled.insert(event.id), "an effect ended out of turn");
            }
            if event.status == EffectStatus::Confirmed {
                let is_new = event.effect.effect != Effect::Blast || self.burst.insert(event.effect.record);
                ensure!(is_new, "a blast was confirmed twice");
                self.blasts += usize::from(event.effect.effect == Effect::Blast);
                self.kicks += usize::from(event.effect.effect == Effect::Kick);
            }
        }

        let pitch = &client.pitch;
        self.adopted += self.awaited.extract_if(.., |id| real_rockets.contains(id)).count();
        self.awaited.extend(pitch.rockets.iter().map(|(id, _)| id).filter(|id| !real_rockets.contains(id)));

        for (id, gunner) in pitch.gunners.iter() {
            let Some((_, car)) = pitch.cars.resolve(gunner.seat) else { continue };
            let turret = pitch.gunners.world_pose(id, &pitch.cars)?.position;
            ensure!(car.pos.distance(turret.into()) < arena::CAR_HALF.y, "a gunner was drawn off its car");
            self.rides += usize::from(car.vel.length() > 1.0);
        }
        Ok(())
    }
}

/// Something that the example shows and that has not happened yet.
fn lacking(host: &Host, witnesses: &[Witness]) -> Option<&'static str> {
    let has_happened = [
        (witnesses.iter().any(|witness| witness.adopted > 0), "no rocket was drawn before the server made it"),
        (witnesses.iter().all(|witness| witness.blasts > 0), "a client had no blast confirmed"),
        (witnesses.iter().all(|witness| witness.rides > 0), "a client drew no gunner on a moving car"),
        (witnesses.iter().all(|witness| witness.kicks > 0), "a client had no kick of the ball confirmed"),
        (moved_crates(host) > 0, "no crate was moved"),
    ];
    has_happened.into_iter().find(|&(has, _)| !has).map(|(_, what)| what)
}

pub fn run(seconds: Option<u32>) -> Result<()> {
    let seconds = seconds.unwrap_or(SECONDS);
    let mut host = Host::open("127.0.0.1:0", MAX_PLAYERS)?;
    let mut witnesses = Vec::from_iter(host.clients.iter().map(|_| Witness::default()));
    let (mut audit, mut real_rockets, mut ticks) = (Audit::default(), BTreeSet::new(), 0);
    for tick in Ticks::new(TICK_HZ, Some(seconds.saturating_add(OVERTIME_SECONDS))) {
        host.tick()?;
        audit.watch_server(&host.server);
        real_rockets.extend(host.server.pitch.rockets.iter().map(|(id, _)| id));
        for (client, witness) in host.clients.iter_mut().zip(&mut witnesses) {
            audit.watch_client(client)?;
            witness.watch(client, &real_rockets)?;
        }
        ticks = tick + 1;
        if ticks >= u64::from(seconds) * u64::from(TICK_HZ) && lacking(&host, &witnesses).is_none() {
            break;
        }
    }

    if let Some(what) = lacking(&host, &witnesses) {
        bail!(what);
    }
    let mut errors = Errors::default();
    audit.add_errors(&mut errors);
    let [car, ball] = [Subject::OwnCar, Subject::Ball].map(|subject| errors.centile(subject, 50));
    println!(
        "{MAX_PLAYERS} bots played {ticks} ticks: {} touches of the ball, {} crates moved, {} rockets predicted, {} effects \
         fired once, {} confirmed states equal to the server's; median errors of {car:.3} cm for the own car and {ball:.3} cm \
         for the ball",
        errors.count(Subject::Touch),
        moved_crates(&host),
        witnesses.iter().map(|witness| witness.adopted).sum::<usize>(),
        witnesses.iter().map(|witness| witness.fired.len()).sum::<usize>(),
        audit.confirmed,
    );
    ensure!(audit.confirmed > ticks * u64::from(MAX_PLAYERS) / 2, "too few of the clients' states were whole");
    ensure!(car < 2.0 && ball < 2.0, "the predictions were too far off");
    Ok(())
}

fn moved_crates(host: &Host) -> usize {
    let has_moved = |pos: Vector| arena::crate_places().all(|place| place.distance(pos) > 0.05);
    host.server.pitch.crates.iter().filter(|(_, it)| has_moved(it.pos)).count()
}
