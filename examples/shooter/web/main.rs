//! The shooter in a browser, together with native players and bots.
//!
//! ```text
//! cargo run --example web                                 build the page, serve it, and print its address
//! cargo run --release --example shooter join <ticket>     join the same game from a terminal
//! ```
//!
//! The page is `../page` and `../src/page.rs`. The server is the terminal's, which needs nothing more to take browsers.

mod check;
#[path = "../../common/mod.rs"]
mod common;
#[path = "../host.rs"]
mod host;
#[path = "../../common/site.rs"]
mod site;

use anyhow::Result;
use clap::Parser;
use common::{
    flags::{Run, Web},
    pace::Ticks,
};
use host::Host;
use lync_shooter::TICK_HZ;
use site::Site;
use std::process::ExitCode;

/// The shooter in a browser, together with native players and bots
#[derive(Parser)]
#[command(name = "web")]
struct Flags {
    #[command(flatten)]
    web: Web,
    /// How many bots play
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u8).range(..=32))]
    bots: u8,
    #[command(flatten)]
    run: Run,
}

fn main() -> ExitCode {
    common::exit(start(Flags::parse()))
}

fn start(Flags { web: Web { listen, port, screenshot }, bots, run }: Flags) -> Result<()> {
    let folder = site::build("lync-shooter", "examples/shooter/page")?;
    let kilobytes = site::kilobytes(&folder)?;
    if run.check {
        return check::run(folder, kilobytes, run.seconds, screenshot);
    }
    eprintln!("Built the page in {}, with {kilobytes} kB of compressed WebAssembly.", folder.display());
    let mut host = Host::open(&listen, bots)?;
    let site = Site::serve(folder, port, Some(host.listener.clone()))?;
    host.print_ticket();
    println!("\nTo play in a browser, open {}", site.origin);
    Ticks::new(4 * TICK_HZ, run.seconds).until_interrupted()?.try_for_each(|_| host.frame())
}
