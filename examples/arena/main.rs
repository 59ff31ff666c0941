//! Two teams fight over loot. A client sees its own team's fighters, its own inventory, and nothing of the enemy.
//!
//! ```text
//! cargo run --release --example arena                  a server and bots, drawn as one client sees them
//! cargo run --release --example arena serve            a server, which prints its ticket
//! cargo run --release --example arena join <ticket>    a client of that server
//! ```
//!
//! `world.rs` is the server's game, `view.rs` draws a client's copy, and `check.rs` compares the two.

mod check;
#[path = "../common/mod.rs"]
mod common;
mod view;
mod world;

use anyhow::Result;
use clap::{Parser, Subcommand};
use common::{
    bots,
    flags::{Address, Pasted, Run},
    pace::{Meter, Ticks, settle},
    screen::Screen,
};
use lync::{
    net::{Identity, ListenOptions},
    prelude::*,
};
use lync_schemas::arena::ArenaClient;
use ratatui::crossterm::event::KeyCode;
use std::{path::PathBuf, process::ExitCode};
use world::{TICK_HZ, World};

/// Two teams fight over loot; each client sees only its own team and its own inventory
#[derive(Parser)]
#[command(name = "arena")]
struct Flags {
    #[command(subcommand)]
    role: Option<Role>,
    /// How many clients to run beside the server
    #[arg(long, global = true, default_value_t = 24, value_parser = clap::value_parser!(u16).range(..=500))]
    bots: u16,
    #[command(flatten)]
    run: Run,
}

#[derive(Subcommand)]
enum Role {
    /// Run a server until Ctrl-C, and print its ticket
    Serve {
        #[command(flatten)]
        address: Address,
        /// Keep the server's key in this file, so that its ticket outlives a restart
        #[arg(long)]
        identity: Option<PathBuf>,
    },
    /// Join a server
    Join(Pasted),
}

fn main() -> ExitCode {
    common::exit(start(Flags::parse()))
}

fn start(Flags { role, bots, run }: Flags) -> Result<()> {
    let bots = usize::from(bots);
    match role {
        Some(_) if run.check => anyhow::bail!("--check starts its own server and clients, so it takes no command"),
        Some(Role::Serve { address, identity }) => serve(&address.listen, identity, bots, &run),
        Some(Role::Join(pasted)) => join(&pasted.ticket(), &run),
        None if run.is_attended() => show(bots.max(1), &run),
        None => check::run(bots.max(2), run.duration()),
    }
}

fn show(bots: usize, run: &Run) -> Result<()> {
    let mut world = World::new()?;
    let listener = world.server.listen("127.0.0.1:0")?;
    let mut clients: Vec<ArenaClient> = bots::connect(&listener, bots)?;
    let (mut screen, mut watched, mut meter) = (Screen::open()?, 0, Meter::default());
    for _ in Ticks::new(TICK_HZ, run.duration()) {
        let Some(keys) = screen.keys()? else { break };
        if keys.contains(&KeyCode::Tab) {
            (watched, meter) = ((watched + 1) % bots, Meter::default());
        }
        world.tick()?;
        bots::step(&mut clients)?;
        meter.record(clients[watched].bytes_received());
        screen.draw(|frame| view::draw(frame, &clients[watched], &meter, "Tab: another client   q: quit"))?;
    }
    drop(world);
    Ok(())
}

fn serve(address: &str, identity: Option<PathBuf>, bots: usize, run: &Run) -> Result<()> {
    let mut world = World::new()?;
    let options = ListenOptions { identity: identity.map(Identity::load_or_create).transpose()?, ..Default::default() };
    let listener = world.server.listen_with(address, options)?;
    eprintln!("Listening on {} with {bots} bots. To play, run `arena join` with this ticket:", listener.local_addr());
    println!("{}", listener.ticket());

    let mut clients: Vec<ArenaClient> = bots::connect(&listener, bots)?;
    for _ in Ticks::new(TICK_HZ, run.seconds).until_interrupted()? {
        let news = world.tick()?;
        bots::step(&mut clients)?;
        let is_bot = |client| clients.iter().any(|bot| bot.id() == Some(client));
        news.iter().filter(|(client, _)| !is_bot(*client)).for_each(|(_, line)| eprintln!("{line}"));
    }
    drop(world);
    Ok(())
}

fn join(ticket: &str, run: &Run) -> Result<()> {
    let mut client = ArenaClient::new();
    client.connect(ticket)?;
    settle("the client is in", || bots::step(std::slice::from_mut(&mut client)).map(|()| client.is_synced()))?;

    let (mut screen, mut meter) = (run.is_attended().then(Screen::open).transpose()?, Meter::default());
    for _ in Ticks::new(TICK_HZ, run.duration()).until_interrupted()? {
        bots::step(std::slice::from_mut(&mut client))?;
        meter.record(client.bytes_received());
        if let Some(screen) = &mut screen {
            let Some(_) = screen.keys()? else { break };
            screen.draw(|frame| view::draw(frame, &client, &meter, "q: quit"))?;
        }
    }
    drop(screen);
    let (fighters, stacks) = (client.fighters.len(), client.inventory.len());
    println!("saw {fighters} fighters and {stacks} stacks, at {} bytes a second", meter.per_second());
    Ok(())
}
