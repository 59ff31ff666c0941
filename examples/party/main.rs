//! Tag with coins, for up to eight: one player hosts, and the others type a code. It has no schema of its own.
//!
//! `game.rs` is the game, `room.rs` gets it into a room, and `menu.rs` leads there.

mod check;
#[path = "../common/mod.rs"]
mod common;
mod game;
mod menu;
mod room;
mod view;

use anyhow::{Result, ensure};
use clap::Parser;
use common::{flags::Run, pace::Ticks, screen::Screen};
use lync::rooms::{Directory, Idle, Simple};
use menu::Menu;
use ratatui::crossterm::event::{self, KeyCode, KeyModifiers};
use std::{process::ExitCode, time::Duration};

/// Tag with coins. With no flags, it shows a menu to host a room, browse the public ones or enter a code.
#[derive(Parser)]
struct Flags {
    /// What the others see you as
    #[arg(long, default_value = "Player")]
    name: String,
    /// Go straight to the room with this code
    #[arg(long, value_name = "CODE")]
    join: Option<String>,
    /// Where rooms are looked up: `lan`, or the ticket that a lobby prints
    #[arg(long, default_value = "lan")]
    directory: Directory,
    #[command(flatten)]
    run: Run,
}

fn main() -> ExitCode {
    common::exit(run(Flags::parse()))
}

fn run(flags: Flags) -> Result<()> {
    let idle = Idle::<Simple>::new("lync-party", "1")?.directory(flags.directory);
    match (flags.run.duration().filter(|_| flags.run.check), flags.join) {
        (Some(seconds), None) => check::host(&idle.directory(Directory::loopback()), seconds),
        (Some(_), Some(code)) => check::guest(&idle, &code, &flags.name),
        (None, code) => {
            ensure!(flags.run.is_attended(), "party needs a terminal; with none, use --check");
            play(Menu::new(idle, flags.name, code), flags.run.duration())
        }
    }
}

fn play(mut menu: Menu, seconds: Option<u32>) -> Result<()> {
    let mut screen = Screen::open()?;
    for _ in Ticks::new(game::HZ, seconds) {
        // `Screen::keys` would take a q in a code for the wish to quit.
        let mut keys = Vec::new();
        while event::poll(Duration::ZERO)? {
            let Some(key) = event::read()?.as_key_press_event() else { continue };
            if key.code == KeyCode::Char('c') && key.modifiers.contains(KeyModifiers::CONTROL) {
                return Ok(());
            }
            keys.push(key.code);
        }
        if !menu.tick(&keys) {
            break;
        }
        screen.draw(|frame| view::draw(frame, &mut menu))?;
    }
    Ok(())
}
