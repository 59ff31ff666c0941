//! A short match between bots that never misaim, over real connections that have been made bad.

use crate::common::pace::{Ticks, settle};
use crate::{FRAME_HZ, audit::Audit, connect, host::Host};
use anyhow::{Context, Result, ensure};
use lync::sim::Link;
use lync_shooter::{Bot, Deed, Intent, Kind, Seat, ShooterServer, Tally, level};
use std::time::Duration;

const PLAYERS: usize = 6;
const SECONDS: u32 = 6;
const GREETING: &str = "good game";

struct Match {
    host: Host,
    players: Vec<(Bot, Seat)>,
    audit: Audit,
}

impl Match {
    fn frame(&mut self, fighting: bool) -> Result<()> {
        self.host.frame_with(|server| self.audit.note_tick(server))?;
        for (bot, seat) in &mut self.players {
            seat.frame(|client| if fighting { bot.think(client) } else { Intent::default() })?;
            ensure!(seat.ended.is_none(), "a player was disconnected: {:?}", seat.ended);
            self.audit.inspect(seat)?;
        }
        Ok(())
    }

    fn wait_until(&mut self, what: &str, holds: impl Fn(&Host, &Seat) -> bool) -> Result<()> {
        settle(what, || self.frame(false).map(|()| self.players.iter().all(|(_, seat)| holds(&self.host, seat))))
    }
}

pub fn run(mut link: Link, seconds: Option<u32>) -> Result<()> {
    if link == Link::default() {
        link = Link { latency: Duration::from_millis(60), jitter: Duration::from_millis(30), loss: 0.05, ..link };
    }
    let mut game = Match { players: Vec::new(), audit: Audit::default(), host: Host::open("127.0.0.1:0", 0)? };
    for number in 0..PLAYERS {
        let mut seat = Seat::new(&format!("bot {number}"))?;
        connect(&mut seat, game.host.listener.ticket(), link)?;
        game.players.push((Bot::sharpshooter(number as u64), seat));
    }
    game.wait_until("everyone is armed", |_, seat| seat.client.own_weapon().is_some())?;
    let rifles = count_rifles(&game.host.referee.server);

    let (mut drawn, mut guessed) = (0, 0);
    for _ in Ticks::new(FRAME_HZ, seconds.or(Some(SECONDS))) {
        game.frame(true)?;
        for (_, seat) in &game.players {
            drawn += seat.client.fighters.iter().count() as u64;
            guessed += seat.client.fighters.extrapolated() as u64;
        }
    }

    let has_seen_enough = settle("each rule of sight has been put to the test", || {
        game.frame(true)?;
        Ok(game.audit.cases.has_each())
    });
    has_seen_enough.with_context(|| game.audit.cases.to_string())?;

    game.players[0].1.say(GREETING)?;
    let greeting = Deed::Said(GREETING.to_owned());
    game.wait_until("everyone has read the chat", |_, seat| seat.news.iter().any(|news| news.deed == greeting))?;
    game.wait_until("everyone draws all that is in sight", |host, seat| draws_all(&host.referee.server, seat))?;
    let fighters = &game.host.referee.server.fighters;
    let (kills, deaths) = fighters.iter().fold((0, 0), |(kills, deaths), (_, f)| (kills + f.kills, deaths + f.deaths));

    let (_, mut leaver) = game.players.remove(0);
    let gone = leaver.client.fighters.own_id().context("the leaver has no fighter")?;
    leaver.client.disconnect();
    game.wait_until("the leaver's fighter is gone", |host, seat| {
        !host.referee.server.fighters.contains(gone) && !seat.client.fighters.contains(gone)
    })?;
    ensure!(count_rifles(&game.host.referee.server) == rifles, "a rifle has been lost");

    let Tally { shots, hits, hits_without_rewinding } = game.host.referee.tally;
    let stats = game.players.iter().map(|(_, seat)| seat.client.fighters.stats());
    let (checked, corrected) = stats.fold((0, 0), |sum, stats| (sum.0 + stats.checked, sum.1 + stats.corrected));
    let percent = |part: u64, whole: u64| 100.0 * part as f64 / whole.max(1) as f64;
    let (hit, corrected, guessed) = (percent(hits, shots), percent(corrected, checked), percent(guessed, drawn));
    println!(
        "{shots} shots at a {} ms round trip: {hit:.0}% hit ({:.0}% without rewinding), {kills} kills, \
         {corrected:.1}% of ticks corrected with the wounds, {guessed:.1}% of fighters drawn extrapolated",
        link.round_trip().as_millis(),
        percent(hits_without_rewinding, shots),
    );
    println!("nothing hidden arrived: {}", game.audit.cases);
    // These leave room for a busy machine, and for a fighter's own step taking it behind a wall as it fires.
    ensure!(kills > 0 && kills == deaths, "there were {kills} kills and {deaths} deaths");
    ensure!(hit >= 80.0 && hits >= hits_without_rewinding, "too few shots hit");
    ensure!(corrected < 25.0, "too many ticks were corrected");
    ensure!(guessed < 10.0, "too many fighters were extrapolated");
    Ok(())
}

/// Whether a player draws each fighter that is in sight as the server has it, alive and armed, and each rifle too.
fn draws_all(server: &ShooterServer, Seat { client, .. }: &Seat) -> bool {
    let Some(own) = client.fighters.own() else { return false };
    let is_in_sight = |pos| own.pos.distance(pos) < level::SIGHT;
    let mut fighters = server.fighters.iter().filter(|(_, real)| is_in_sight(real.pos));
    let mut rifles = server.weapons.iter().filter(|(_, real)| real.lies_at.is_some_and(is_in_sight));
    rifles.all(|(id, _)| client.weapons.contains(id))
        && fighters.all(|(id, real)| {
            let same = |drawn| lync::encode(drawn).ok() == lync::encode(real).ok();
            real.is_alive() && client.fighters.get(id).is_some_and(same) && client.weapon_of(id).is_some()
        })
}

/// The rifles that lie on the map or that a fighter holds.
fn count_rifles(server: &ShooterServer) -> usize {
    let rifles = server.weapons.iter().filter(|(_, weapon)| weapon.kind == Kind::Rifle);
    rifles.filter(|(_, rifle)| rifle.lies_at.is_some() || server.fighters.resolve(rifle.holder).is_some()).count()
}
