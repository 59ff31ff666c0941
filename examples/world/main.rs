//! A map far larger than the view, where players and bots walk, drop crates, carry them and hand them over.
//!
//! ```text
//! cargo run --release --example world                  play, with a server and bots in the same process
//! cargo run --release --example world serve            a server, which prints its ticket
//! cargo run --release --example world join <ticket>    play on that server
//! ```
//!
//! `game.rs` is the schema, `host.rs` the referee, and `player.rs` what each player's machine does.

mod check;
#[path = "../common/mod.rs"]
mod common;
mod game;
mod host;
mod player;
mod view;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};
use common::{
    bots,
    flags::{Address, Pasted, Run},
    pace::{Meter, Ticks, settle},
    screen::Screen,
};
use fastrand::Rng;
use game::{TICK_HZ, WorldClient};
use host::Host;
use lync::{net::Listener, prelude::*};
use player::{Command, Player};
use ratatui::crossterm::event::KeyCode;
use std::process::ExitCode;

/// Walk a large map, and drop, carry and hand over crates that players own
#[derive(Parser)]
#[command(name = "world")]
struct Flags {
    #[command(subcommand)]
    role: Option<Role>,
    /// How many bots to run beside the server
    #[arg(long, global = true, default_value_t = 12, value_parser = clap::value_parser!(u16).range(..=500))]
    bots: u16,
    #[command(flatten)]
    run: Run,
}

#[derive(Subcommand)]
enum Role {
    /// Run a server until Ctrl-C, and print its ticket
    Serve(Address),
    /// Play on a server
    Join(Pasted),
}

fn main() -> ExitCode {
    let Flags { role, bots, run } = Flags::parse();
    let bots = usize::from(bots);
    common::exit(match role {
        Some(_) if run.check => {
            Err(anyhow::anyhow!("--check starts its own server and clients, so it takes no command"))
        }
        Some(Role::Serve(address)) => serve(&address.listen, bots, &run),
        Some(Role::Join(pasted)) => join(&pasted.ticket(), &run),
        None if run.is_attended() => host_and_play(bots, &run),
        None => check::run(bots.max(4), run.duration()),
    })
}

fn join_bots(listener: &Listener, count: usize) -> Result<Vec<Player>> {
    Ok(bots::connect(listener, count)?.into_iter().map(Player::new).collect())
}

fn tick_all(host: &mut Host, bots: &mut [Player], random: &mut Rng) -> Result<()> {
    host.tick()?;
    bots.iter_mut().try_for_each(|bot| bot.tick_as_bot(random))
}

fn host_and_play(bots: usize, run: &Run) -> Result<()> {
    let (mut host, mut client, mut random) = (Host::new()?, WorldClient::new(), Rng::new());
    let listener = host.server.listen("127.0.0.1:0")?;
    let mut bots = join_bots(&listener, bots)?;
    client.attach(host.server.local_transport());
    let outcome = play(Player::new(client), run, || tick_all(&mut host, &mut bots, &mut random));
    drop(host);
    outcome
}

fn serve(address: &str, bots: usize, run: &Run) -> Result<()> {
    let (mut host, mut random) = (Host::new()?, Rng::new());
    let listener = host.server.listen(address)?;
    eprintln!("Listening on {} with {bots} bots. To play, run `world join` with this ticket:", listener.local_addr());
    println!("{}", listener.ticket());
    let mut bots = join_bots(&listener, bots)?;
    let mut ticks = Ticks::new(TICK_HZ, run.seconds).until_interrupted()?;
    let outcome = ticks.try_for_each(|_| tick_all(&mut host, &mut bots, &mut random));
    drop(host);
    outcome
}

fn join(ticket: &str, run: &Run) -> Result<()> {
    ensure!(run.is_attended(), "`join` needs a terminal to play in");
    let mut player = Player::new(WorldClient::new());
    player.client.connect(ticket)?;
    settle("the client is in", || player.tick(&[]).map(|()| player.client.is_synced()))?;
    play(player, run, || Ok(()))
}

/// Runs a person's client, and `others` in each tick before it.
fn play(mut player: Player, run: &Run, mut others: impl FnMut() -> Result<()>) -> Result<()> {
    let (mut screen, mut meter) = (Screen::open()?, Meter::default());
    for _ in Ticks::new(TICK_HZ, run.duration()) {
        let Some(keys) = screen.keys()? else { break };
        others()?;
        player.tick(&Vec::from_iter(keys.into_iter().filter_map(command)))?;
        meter.record(player.client.bytes_received());
        screen.draw(|frame| view::draw(frame, &player, meter.per_second()))?;
    }
    Ok(())
}

fn command(key: KeyCode) -> Option<Command> {
    Some(match key {
        KeyCode::Left | KeyCode::Char('a') => Command::Walk([-1, 0]),
        KeyCode::Right | KeyCode::Char('d') => Command::Walk([1, 0]),
        KeyCode::Up | KeyCode::Char('w') => Command::Walk([0, -1]),
        KeyCode::Down | KeyCode::Char('s') => Command::Walk([0, 1]),
        KeyCode::Char('c') => Command::Drop,
        KeyCode::Char(' ') => Command::Lift,
        KeyCode::Char('h') => Command::HandOver,
        _ => return None,
    })
}
