//! A chat room with a global channel and one for each team.
//!
//! ```text
//! cargo run --example chat                                   a room, with you in it; it prints its ticket
//! cargo run --example chat serve                             a room alone
//! cargo run --example chat join <ticket> --name kit --team blue
//! ```
//!
//! The schema is `schemas/src/chat.rs`. `room.rs` is the server, `player.rs` a client, and `check.rs` tests both.

mod check;
#[path = "../common/mod.rs"]
mod common;
mod player;
mod room;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};
use common::{
    bots,
    flags::{Address, Pasted, Run},
    pace::Ticks,
};
use lync::prelude::*;
use lync_schemas::chat::{ChatClient, Team};
use player::Player;
use room::Room;
use std::io::{BufRead, Write, stdin, stdout};
use std::process::ExitCode;
use std::sync::mpsc::{Receiver, TryRecvError, sync_channel};

const TICK_HZ: u32 = 30;
/// Keeps a file that is piped in well below the server's limits.
const LINES_PER_TICK: usize = 16;

/// A chat room with a global channel and one for each team
#[derive(Parser)]
#[command(name = "chat")]
struct Flags {
    #[command(subcommand)]
    role: Option<Role>,
    /// What the others see you as
    #[arg(long, global = true, default_value = "guest")]
    name: String,
    /// Whose team channel you hear
    #[arg(long, global = true, value_enum, ignore_case = true, default_value_t = Side::Red)]
    team: Side,
    #[command(flatten)]
    run: Run,
}

#[derive(Clone, Copy, ValueEnum)]
enum Side {
    Red,
    Blue,
}

#[derive(Subcommand)]
enum Role {
    /// Run a room until Ctrl-C, and print its ticket
    Serve(Address),
    /// Join a room, and say each line of the input
    Join(Pasted),
}

fn main() -> ExitCode {
    common::exit(start())
}

fn start() -> Result<()> {
    let Flags { role, name, team, run } = Flags::parse();
    let team = match team {
        Side::Red => Team::Red,
        Side::Blue => Team::Blue,
    };
    match role {
        Some(_) if run.check => anyhow::bail!("--check starts its own server and clients, so it takes no command"),
        Some(Role::Serve(address)) => serve(&address.listen, &run),
        Some(Role::Join(pasted)) => {
            let mut client = ChatClient::new();
            client.connect(pasted.ticket())?;
            talk(&mut Player::new(client, &name, team)?, None, &run)
        }
        None if run.is_attended() => {
            let mut room = Room::new();
            let listener = room.server.listen("127.0.0.1:0")?;
            eprintln!("In another terminal: chat join {} --name kit --team blue", listener.ticket());
            talk(&mut Player::new(bots::connect(&listener, 1)?.remove(0), &name, team)?, Some(room), &run)
        }
        None => check::run(),
    }
}

fn serve(address: &str, run: &Run) -> Result<()> {
    let mut room = Room::new();
    let listener = room.server.listen(address)?;
    eprintln!("Listening on {}. To talk, run `chat join` with this ticket:", listener.local_addr());
    println!("{}", listener.ticket());
    for _ in Ticks::new(TICK_HZ, run.seconds).until_interrupted()? {
        for event in room.tick()? {
            match event {
                ServerEvent::Joined { client, .. } => eprintln!("client {client} joined"),
                ServerEvent::Left { client, reason, .. } => eprintln!("client {client} is gone: {reason}"),
                ServerEvent::Rejected(rejection) => eprintln!("{rejection}"),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Says what is typed and prints what is heard, until a second after the input ends, or for `--seconds`.
fn talk(player: &mut Player, mut room: Option<Room>, run: &Run) -> Result<()> {
    let (typed, mut last_tick) = (typed_lines(), u64::MAX);
    if run.is_attended() {
        eprintln!("Type a line for everyone, or start it with `/t ` for your team. Ctrl-D leaves.");
    }
    for tick in Ticks::new(TICK_HZ, run.seconds).until_interrupted()? {
        room.as_mut().map(Room::tick).transpose()?;
        for _ in 0..if player.is_chatting() { LINES_PER_TICK } else { 0 } {
            match typed.try_recv() {
                Ok(line) => player.say(&line).unwrap_or_else(|error| eprintln!("not sent: {error}")),
                Err(TryRecvError::Disconnected) => last_tick = last_tick.min(tick + u64::from(TICK_HZ)),
                Err(TryRecvError::Empty) => break,
            }
        }
        player.tick()?.iter().try_for_each(|line| writeln!(stdout(), "{line}"))?;
        if tick >= last_tick && run.seconds.is_none() {
            break;
        }
    }
    Ok(())
}

/// The input's lines that are not blank, read on a thread since reading blocks.
fn typed_lines() -> Receiver<String> {
    let (sender, receiver) = sync_channel(LINES_PER_TICK);
    std::thread::spawn(move || {
        let lines = stdin().lock().split(b'\n').map_while(Result::ok);
        let lines = lines.map(|line| String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').trim().to_owned());
        lines.filter(|line| !line.is_empty()).try_for_each(|line| sender.send(line))
    });
    receiver
}
