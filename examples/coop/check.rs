//! `--check`: two bots in two processes play a match over loopback, and both replays must play as it did. With
//! `--rollback` the match must have rolled back, and the game must pass the check that does so in every tick.

use crate::common::pace::Ticks;
use crate::saves::Saves;
use crate::table::{Place, Table, setup};
use crate::well::{Settings, Well};
use anyhow::{Context, Result, bail, ensure};
use lync::lockstep::{Delay, Ending, Replay, Rules, Setup, Status, check_rollback};
use std::process::{Command, Stdio};
use std::time::Duration;

/// The match runs this many times faster than a person would see it, to get through some rows.
const HASTE: u32 = 10;
const PATIENCE_SECONDS: u32 = 60;

pub fn host(seconds: u32, rolls_back: bool) -> Result<()> {
    if rolls_back {
        check_rollback(2, check_setup(true), 10 * Well::HZ, Well::bot)?;
    }
    let folder = tempfile::tempdir()?;
    let [saves, guest_saves] = ["host", "guest"].map(|name| folder.path().join(name));
    let mut table = Table::host("127.0.0.1:0", &Saves::open(saves)?)?;
    let Place::Host { ticket, .. } = &table.place else { bail!("the host has no ticket") };
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["--check", &format!("--seconds={seconds}"), "--saves"]).arg(&guest_saves);
    let mut guest = command.args(["join", &ticket.to_string()]).stdout(Stdio::piped()).spawn()?;

    let played = play(&mut table, seconds, rolls_back).inspect_err(|_| drop(guest.kill()));
    let (bytes, recording) = (played?, table.recording.clone().context("nothing was recorded")?);
    let (line, session) = (summary(&mut table)?, table.session());
    let (hashes, stalls, game) = (session.hashes().collect::<Vec<_>>(), session.stalls(), session.game());
    ensure!(game.is_some_and(|game| game.rows > 0), "the bots finished no row: {line}");
    let (ticks, rollbacks) = (session.tick(), session.rollbacks().count);
    // The host goes on until the guest has heard the end.
    for _ in Ticks::new(Well::HZ, Some(PATIENCE_SECONDS)).take_while(|_| matches!(guest.try_wait(), Ok(None))) {
        table.frame(Duration::ZERO, Well::bot)?;
    }
    let output = guest.wait_with_output()?;
    let guest_line = String::from_utf8(output.stdout)?;
    let (guest_line, guest_rollbacks) = guest_line.split_once('\n').context("the guest did not finish")?;
    ensure!(output.status.success() && guest_line == line, "the host has {line}, and the guest {guest_line}");
    let rollbacks = rollbacks + guest_rollbacks.trim().parse::<u64>()?;
    ensure!((rollbacks > 0) == rolls_back, "the match rolled back {rollbacks} times");

    for path in [&recording, &Saves::open(guest_saves)?.last_replay()?] {
        let replayed = Replay::<Well>::open(&std::fs::read(path)?)?.verify()?;
        ensure!(replayed.hashes().eq(hashes.iter().copied()), "a replay has other hashes than its match");
    }
    let (rate, size) = (bytes as f64 / ticks.0 as f64, recording.metadata()?.len());
    println!(
        "{line}; {} hashes equal in 2 processes and 2 replays of {size} bytes; {stalls} stalls; \
         {rollbacks} rollbacks; {rate:.1} bytes a tick",
        hashes.len()
    );
    Ok(())
}

pub fn guest(ticket: &str, seconds: u32, saves: &Saves) -> Result<()> {
    let mut table = Table::join(ticket, saves)?;
    play(&mut table, seconds, false)?;
    println!("{}\n{}", summary(&mut table)?, table.session().rollbacks().count);
    Ok(())
}

fn check_setup(rolls_back: bool) -> Setup<Settings> {
    let patience = Duration::from_secs((PATIENCE_SECONDS * HASTE).into());
    Setup { seed: Some(1), delay: Delay::Ticks(8), timeout: patience, ..setup(Settings { first_level: 1 }, rolls_back) }
}

/// Plays one match with the bot at the keys. Returns the bytes that a host has sent. Only the host chooses rollback.
fn play(table: &mut Table, seconds: u32, rolls_back: bool) -> Result<u64> {
    // Loopback is quicker than the input delay, so there is something to guess only if the host's frames are longer.
    let ticks_per_frame = if rolls_back { 6 } else { 1 };
    for _ in Ticks::new(Well::HZ * HASTE / ticks_per_frame, Some(seconds.saturating_add(PATIENCE_SECONDS))) {
        table.frame(Duration::from_secs(1) / Well::HZ * ticks_per_frame, Well::bot)?;
        match (table.session().status() == Status::Waiting, &mut table.place) {
            (true, Place::Host { .. }) => table.begin(check_setup(rolls_back))?,
            (_, Place::Host { server, .. }) if server.well.ending().is_some() => {
                return Ok(server.clients().filter_map(|guest| server.bytes_sent(guest)).sum());
            }
            (_, Place::Host { server, .. })
                if server.well.tick().0 >= u64::from(seconds) * u64::from(HASTE * Well::HZ) =>
            {
                server.well.end()
            }
            (_, Place::Guest { client, .. }) if client.well.ending().is_some() => return Ok(0),
            _ => {}
        }
    }
    bail!("the match did not end. {}", table.notice)
}

fn summary(table: &mut Table) -> Result<String> {
    let session = table.session();
    let (Some(game), Some((tick, hash))) = (session.game(), session.hashes().next_back()) else {
        bail!("no match began")
    };
    match session.ending() {
        Some(Ending::Stopped | Ending::Finished) => {
            Ok(format!("{tick} ticks, {} rows, score {}, hash {hash:016x}", game.rows, game.score))
        }
        other => bail!("the match ended badly: {other:?}"),
    }
}
