//! Three processes meet by code, and bots play. Each guest also tries to cheat, and at the end says what it saw.

use crate::common::pace::Ticks;
use crate::game::{Field, HZ, TAG_POINTS, bot_step};
use crate::room::{Entered, Entering, Room, Side};
use anyhow::{Context, Result, bail, ensure};
use lync::rooms::{Data, Idle, Simple, StateEvent};
use serde::{Deserialize, Serialize};
use std::process::{Child, Command};

const GUESTS: [&str; 2] = ["Ada", "Bo"];
/// How long a process may take, besides the time that it is asked to play.
const PATIENCE: u32 = 60;

#[derive(Serialize, Deserialize)]
struct Report {
    tree: Data,
    coins_taken: u32,
    respawns: u32,
    cheats_refused: usize,
    cards_seen: usize,
}

/// A guest's process, which does not outlive the check.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn enter(mut entering: Entering, name: &str) -> Result<Box<Room>> {
    for _ in Ticks::new(HZ, Some(PATIENCE)) {
        match entering.poll(name, 1)? {
            Entered::NotYet(still) => entering = *still,
            Entered::In(room) => return Ok(room),
        }
    }
    bail!("{name} never got into the room")
}

fn step(room: &mut Room) -> Result<()> {
    let step = bot_step(&Field::read(room.side.state())?, room.player.me);
    room.player.walk(room.side.state(), step)
}

fn named<'a>(events: &'a [StateEvent], wanted: &'a str) -> impl Iterator<Item = &'a Data> {
    events.iter().filter_map(move |event| match event {
        StateEvent::Named { name, payload, .. } if name == wanted => Some(payload),
        _ => None,
    })
}

pub fn guest(idle: &Idle<Simple>, code: &str, name: &str) -> Result<()> {
    let mut room = enter(Entering::join(idle, code)?, name)?;
    let (me, state) = (room.player.me, room.side.state());
    state.set(format!("scores.{me}"), 1000)?;
    state.set("players.0.at", [0, 0])?;
    state.remove("coins")?;
    state.pop("deck")?;

    let (mut playing, mut cheats_refused) = (true, 0);
    for _ in Ticks::new(HZ, None) {
        let events = room.receive()?;
        cheats_refused += events.iter().filter(|event| matches!(event, StateEvent::Refused { .. })).count();
        playing &= named(&events, "stop").count() == 0;
        if playing {
            step(&mut room)?;
        }
        let (state, player) = (room.side.state(), &room.player);
        if named(&events, "settled?").count() > 0 && state.unanswered() == 0 {
            let (tree, cards_seen) = (state.get("")?.context("the root is a table")?, state.queue_len("deck"));
            let (coins_taken, respawns) = (player.coins_taken, player.respawns);
            state.emit("report", Report { tree, coins_taken, respawns, cheats_refused, cards_seen })?;
        }
        if named(&events, "bye").count() > 0 {
            break;
        }
        room.flush();
    }
    Ok(())
}

pub fn host(idle: &Idle<Simple>, seconds: u32) -> Result<()> {
    let mut room = enter(Entering::host(idle, "Host", false)?, "Host")?;
    let Side::Host(_, host) = &room.side else { bail!("hosting made a guest") };
    // As a person might type it.
    let (code, directory) = (host.code().to_string().to_lowercase().replace('-', " "), host.directory().to_string());
    let spawn = |name| {
        let flags = ["--check", "--name", name, "--join", &code, "--directory", &directory];
        Ok(Process(Command::new(std::env::current_exe()?).args(flags).spawn()?))
    };
    let mut processes = GUESTS.into_iter().map(spawn).collect::<Result<Vec<_>>>()?;

    let mut ticks = Ticks::new(HZ, Some(seconds.saturating_add(PATIENCE)));
    let mut until = |room: &mut Room, what: &str, done: &mut dyn FnMut(&mut Room, &[StateEvent]) -> Result<bool>| loop {
        ticks.next().with_context(|| format!("gave up waiting until {what}"))?;
        let events = room.receive()?;
        let done = done(room, &events)?;
        room.flush();
        if done {
            return anyhow::Ok(());
        }
    };
    until(&mut room, "all are in", &mut |room, _| Ok(Field::read(room.side.state())?.runners.len() == 3))?;
    let mut played = 0;
    until(&mut room, "coins were taken and someone was tagged", &mut |room, _| {
        step(room)?;
        played += 1;
        let lively = matches!(&room.side, Side::Host(referee, _) if referee.tags > 0 && referee.coins_paid >= 5);
        Ok(played / HZ >= seconds && lively)
    })?;
    room.side.state().emit("stop", ())?;
    if let Side::Host(referee, _) = &mut room.side {
        referee.end_chase();
    }

    // The last coins are still being paid for, so the host asks until both guests give it its own tree.
    let (mut reports, mut waited) = (Vec::<Report>::new(), 0);
    until(&mut room, "the three trees are equal", &mut |room, events| {
        let (state, tree) = (room.side.state(), |report: &Report| Some(report.tree.clone()));
        for report in named(events, "report") {
            reports.push(report.read()?);
        }
        waited += 1;
        if waited % HZ != 0 {
            return Ok(false);
        }
        let own = state.get::<Data>("")?;
        if reports.len() == GUESTS.len() && reports.iter().all(|report| tree(report) == own) {
            return Ok(true);
        }
        reports.clear();
        state.emit("settled?", ())?;
        Ok(false)
    })?;

    let points: u32 = Field::read(room.side.state())?.scores.values().sum();
    let Side::Host(referee, host) = &room.side else { bail!("hosting made a guest") };
    let (coins, tags) = (referee.coins_paid, referee.tags);
    let taken = room.player.coins_taken + reports.iter().map(|report| report.coins_taken).sum::<u32>();
    let respawns = room.player.respawns + reports.iter().map(|report| report.respawns).sum::<u32>();
    ensure!(taken == coins, "the players took {taken} coins, and {coins} were paid for");
    ensure!(points == referee.coin_points + tags * TAG_POINTS, "the scores add up to {points}, which was not awarded");
    ensure!(respawns == 3 + tags, "{tags} tags led to {respawns} starts");
    ensure!(reports.iter().all(|report| report.cheats_refused == 4), "a guest got away with a cheat");
    ensure!(host.state.queue_len("deck") > 0 && reports.iter().all(|report| report.cards_seen == 0), "the deck shows");

    room.side.state().emit("bye", ())?;
    until(&mut room, "the guests have gone", &mut |room, _| {
        let ended = processes.iter_mut().map(|process| process.0.try_wait()).collect::<Result<Vec<_>, _>>()?;
        ensure!(ended.iter().flatten().all(|status| status.success()), "a guest failed");
        Ok(ended.iter().all(Option::is_some) && Field::read(room.side.state())?.runners.len() == 1)
    })?;
    println!("3 processes met by code and ended with equal trees; coins {coins}, tags {tags}, points {points}");
    Ok(())
}
