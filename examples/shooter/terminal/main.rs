//! A top-down shooter with prediction, interpolation and lag compensation, where a player is sent only what is in
//! sight.
//!
//! ```text
//! cargo run --release --example shooter                  host a game with bots, and play in it
//! cargo run --release --example shooter serve            a dedicated server, which prints its ticket
//! cargo run --release --example shooter join <ticket>    play on either kind of server
//! ```
//!
//! Add `--latency 60 --jitter 30 --loss 5` to play over a bad connection. The game itself is the crate in `../src`;
//! here are only its sockets and its terminal.

mod audit;
mod check;
#[path = "../../common/mod.rs"]
mod common;
mod controls;
#[path = "../host.rs"]
mod host;
mod view;

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, Subcommand};
use common::{
    flags::{Pasted, Run},
    pace::Ticks,
    screen::Screen,
};
use controls::Keyboard;
use host::Host;
use lync::{
    net::QuicTransport,
    sim::{Conditioned, Link},
};
use lync_shooter::{Bot, Seat, TICK_HZ};
use std::{process::ExitCode, time::Duration};

const FRAME_HZ: u32 = 60;

/// A top-down shooter with prediction, interpolation and lag compensation
#[derive(Parser)]
#[command(name = "shooter")]
struct Flags {
    #[command(subcommand)]
    role: Option<Role>,
    /// What the others call you
    #[arg(long, global = true, default_value = "player")]
    name: String,
    /// Where a server listens; 0.0.0.0:4433 lets other machines join
    #[arg(long, global = true, default_value = "127.0.0.1:0")]
    listen: String,
    /// How many bots a server runs
    #[arg(long, global = true, default_value_t = 4, value_parser = clap::value_parser!(u8).range(..=32))]
    bots: u8,
    /// Milliseconds to add to your connection, each way
    #[arg(long, global = true, default_value_t = 0, value_parser = clap::value_parser!(u64).range(..=1000))]
    latency: u64,
    /// The most milliseconds to add to that at random
    #[arg(long, global = true, default_value_t = 0, value_parser = clap::value_parser!(u64).range(..=1000))]
    jitter: u64,
    /// The percentage of your packets to lose
    #[arg(long, global = true, default_value_t = 0, value_parser = clap::value_parser!(u8).range(..=100))]
    loss: u8,
    #[command(flatten)]
    run: Run,
}

#[derive(Subcommand)]
enum Role {
    /// Run a dedicated server until Ctrl-C, and print its ticket
    Serve,
    /// Join a server
    Join(Pasted),
}

fn main() -> ExitCode {
    common::exit(start(Flags::parse()))
}

fn start(Flags { role, name, listen, bots, latency, jitter, loss, run }: Flags) -> Result<()> {
    let (latency, jitter) = (Duration::from_millis(latency), Duration::from_millis(jitter));
    let link = Link { latency, jitter, loss: f64::from(loss) / 100.0, ..Link::default() };
    let mut seat = Seat::new(&name).context("cannot use this --name")?;
    match role {
        Some(_) if run.check => bail!("--check starts its own server and clients, so it takes no command"),
        Some(Role::Serve) => {
            ensure!(link == Link::default(), "--latency, --jitter and --loss are for a player's own connection");
            let mut host = Host::open(&listen, bots)?;
            host.print_ticket();
            Ticks::new(4 * TICK_HZ, run.seconds).until_interrupted()?.try_for_each(|_| host.frame())
        }
        Some(Role::Join(pasted)) => {
            connect(&mut seat, pasted.ticket(), link)?;
            play(seat, None, &run)
        }
        None if run.is_attended() => {
            let mut host = Host::open(&listen, bots)?;
            host.print_ticket();
            if link == Link::default() {
                seat.client.attach(host.referee.server.local_transport());
            } else {
                connect(&mut seat, common::bots::own_ticket(&host.listener)?, link)?;
            }
            play(seat, Some(host), &run)
        }
        None => check::run(link, run.seconds),
    }
}

fn connect(seat: &mut Seat, ticket: impl ToString, link: Link) -> Result<()> {
    seat.client.attach(Conditioned::new(QuicTransport::connect(ticket, Default::default())?, link));
    Ok(())
}

/// Plays until the person quits. With no terminal, a bot plays instead.
fn play(mut seat: Seat, mut host: Option<Host>, run: &Run) -> Result<()> {
    let mut terminal = run.is_attended().then(|| anyhow::Ok((Screen::open()?, Keyboard::open()?))).transpose()?;
    let (ticket, mut bot) = (host.as_ref().map(|host| host.listener.ticket().to_string()), Bot::new(0));
    for _ in Ticks::new(FRAME_HZ, run.duration()).until_interrupted()? {
        host.as_mut().map_or(Ok(()), Host::frame)?;
        if let Some((screen, keyboard)) = &mut terminal {
            let Some(intent) = keyboard.read(&mut seat)? else { break };
            seat.frame(|_| intent)?;
            screen.draw(|frame| keyboard.map = view::draw(frame, &mut seat, keyboard, ticket.as_deref()))?;
        } else {
            seat.frame(|client| bot.think(client))?;
        }
        if let Some(reason) = &seat.ended {
            bail!("disconnected: {reason}");
        }
    }
    // The server goes first, so that the player's own goodbye does not wait for it.
    drop((terminal, host));
    let own = seat.client.fighters.own().context("the server never answered")?;
    println!("{} kills and {} deaths", own.kills, own.deaths);
    Ok(())
}
