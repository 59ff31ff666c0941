//! Football with cars in a browser, against bots.
//!
//! ```text
//! cargo run --release -p lync-rumble                        build the page, serve it, and print its address
//! cargo run --release -p lync-rumble -- measure             how well clients predict, on a simulated network
//! cargo run -p lync-rumble -- --check                       eight bots play over loopback
//! cargo run -p lync-rumble -- --check --browser             Chromium plays the page
//! ```

mod audit;
mod browser;
mod check;
mod host;
mod measure;

#[allow(dead_code, reason = "each example uses a part of this")]
#[path = "../../common"]
mod common {
    pub mod bots;
    pub mod exit;
    pub mod flags;
    pub mod pace;
    pub mod site;
}

use anyhow::Result;
use clap::{Parser, Subcommand};
use common::flags::{Run, Web};
use common::{exit::exit, pace::Ticks, site, site::Site};
use host::Host;
use lync_rumble::{MAX_PLAYERS, TICK_HZ};
use std::process::ExitCode;

/// Football with cars on rapier, in a browser
#[derive(Parser)]
#[command(name = "rumble", args_conflicts_with_subcommands = true)]
struct Flags {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    web: Web,
    /// How many of the eight places bots take
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(..i64::from(MAX_PLAYERS)))]
    bots: u8,
    /// With --check, play the page in Chromium
    #[arg(long, requires = "check")]
    browser: bool,
    #[command(flatten)]
    run: Run,
}

#[derive(Subcommand)]
enum Command {
    /// Have bots play on a simulated network, and print how well they predicted
    Measure(measure::Scenario),
}

fn main() -> ExitCode {
    exit(start(Flags::parse()))
}

fn start(Flags { command, web: Web { listen, port, screenshot }, bots, browser, run }: Flags) -> Result<()> {
    if let Some(Command::Measure(scenario)) = command {
        return measure::report(&scenario, run.seconds);
    }
    if run.check && !browser && screenshot.is_none() {
        return check::run(run.seconds);
    }
    let folder = site::build("lync-rumble", "examples/rumble/page")?;
    let kilobytes = site::kilobytes(&folder)?;
    if run.check {
        return browser::run(folder, kilobytes, screenshot);
    }
    eprintln!("Built the page in {}, with {kilobytes} kB of compressed WebAssembly.", folder.display());
    let mut host = Host::open(&listen, bots)?;
    let site = Site::serve(folder, port, Some(host.listener.clone()))?;
    println!("To play, open {}", site.origin);
    Ticks::new(TICK_HZ, run.seconds).until_interrupted()?.try_for_each(|_| host.tick())
}
