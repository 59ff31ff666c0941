//! A falling-blocks game for two, in lockstep: at one keyboard, with a bot, or over the network.
//!
//! `well.rs` is the game, and `table.rs` is all that it takes to play it in each of those ways.

mod bot;
mod check;
#[path = "../common/mod.rs"]
mod common;
mod menu;
mod piece;
mod saves;
mod table;
mod view;
mod well;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use common::{flags::Run, pace::Ticks, screen::Screen};
use lync::lockstep::{Rules, Status};
use menu::Menu;
use ratatui::crossterm::event::{self, KeyCode, KeyModifiers};
use saves::Saves;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};
use table::{Place, Table};
use well::{Action, MAX_FIRST_LEVEL, Settings, Well};

/// A falling-blocks game for two. With no command, it shows a menu.
#[derive(Parser)]
struct Flags {
    #[command(subcommand)]
    mode: Option<Mode>,
    /// The level to begin at
    #[arg(long, global = true, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=MAX_FIRST_LEVEL.into()))]
    level: u8,
    /// As the host: play keys at once, and roll back when the partner's arrive
    #[arg(long, global = true)]
    rollback: bool,
    /// The UDP address that a host listens on
    #[arg(long, global = true, default_value = "0.0.0.0:0")]
    listen: String,
    /// The folder for replays and the seat's key [default: coop-saves, beside the program]
    #[arg(long, global = true)]
    saves: Option<PathBuf>,
    #[command(flatten)]
    run: Run,
}

#[derive(Clone, clap::Subcommand)]
enum Mode {
    /// Two players at this keyboard
    Local,
    /// Play with a bot
    Bot,
    /// Host a game, and show its ticket
    Host,
    /// Join a game, or come back to it after a crash
    Join { ticket: String },
    /// Watch a replay: by default the last
    Watch { file: Option<PathBuf> },
}

fn main() -> ExitCode {
    common::exit(start())
}

fn start() -> Result<()> {
    let flags = Flags::parse();
    let folder = flags.saves.clone().unwrap_or(std::env::current_exe()?.with_file_name("coop-saves"));
    match (&flags.mode, flags.run.duration().filter(|_| flags.run.check)) {
        (Some(Mode::Join { ticket }), Some(seconds)) => check::guest(ticket, seconds, &Saves::open(folder)?),
        (_, Some(seconds)) => check::host(seconds, flags.rollback),
        (_, None) => {
            ensure!(flags.run.is_attended(), "coop needs a terminal; with none, use --check");
            play(&flags, &Saves::open(folder)?)
        }
    }
}

fn play(flags: &Flags, saves: &Saves) -> Result<()> {
    let mut menu = Menu::new(Settings { first_level: flags.level });
    let open = |mode: Mode, settings| match mode {
        Mode::Local => Table::local(2, settings, saves),
        Mode::Bot => Table::local(1, settings, saves),
        Mode::Host => Table::host(&flags.listen, saves),
        Mode::Join { ticket } => Table::join(&ticket, saves),
        Mode::Watch { file } => {
            let file = file.map_or_else(|| saves.last_replay(), Ok)?;
            Table::watch(&std::fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?, saves)
        }
    };
    let mut table = flags.mode.clone().map(|mode| open(mode, menu.settings)).transpose()?;
    let (mut screen, mut last_frame) = (Screen::open()?, Instant::now());
    let mut pressed = [VecDeque::new(), VecDeque::new()];

    'frames: for _ in Ticks::new(Well::HZ, flags.run.duration()) {
        let mut elapsed = std::mem::replace(&mut last_frame, Instant::now()).elapsed();
        while event::poll(Duration::ZERO)? {
            let Some(key) = event::read()?.as_key_press_event() else { continue };
            match (key.code, &mut table) {
                (KeyCode::Char('c'), _) if key.modifiers.contains(KeyModifiers::CONTROL) => break 'frames,
                (KeyCode::Esc | KeyCode::Char('q'), None) if menu.ticket.is_none() => break 'frames,
                (KeyCode::Esc, Some(_)) => table.take().into_iter().for_each(Table::leave),
                (KeyCode::Right, Some(Table { place: Place::Replay(_), .. })) => elapsed += Duration::from_secs(10),
                (code, Some(table)) => match table.session().status() {
                    Status::Playing => {
                        pressed_by(table, code).into_iter().for_each(|(side, action)| pressed[side].push_back(action))
                    }
                    Status::Waiting | Status::Ended(_) if code == KeyCode::Enter => {
                        table.begin(table::setup(menu.settings, flags.rollback))?
                    }
                    _ => {}
                },
                (code, None) => {
                    let opened = menu.press(code).map(|mode| open(mode, menu.settings)).transpose();
                    menu.problem = opened.as_ref().err().map(|error| format!("{error:#}")).unwrap_or_default();
                    table = opened.unwrap_or_default();
                }
            }
        }
        if let Some(table) = &mut table {
            table.frame(elapsed, |_, seat| pressed[seat.index()].pop_front().unwrap_or_default())?;
            screen.draw(|frame| view::table(frame, table))?;
        } else {
            screen.draw(|frame| view::menu(frame, &menu))?;
        }
        if table.as_mut().is_none_or(|table| !table.takes_keys()) {
            pressed.iter_mut().for_each(VecDeque::clear);
        }
    }
    table.into_iter().for_each(Table::leave);
    Ok(())
}

/// Whose key this is, and what it does. A player who has the keyboard alone can use either set.
fn pressed_by(table: &mut Table, key: KeyCode) -> Option<(usize, Action)> {
    use {Action::*, KeyCode::Char};
    const LETTERS: [KeyCode; 6] = [Char('a'), Char('d'), Char('w'), Char('s'), Char(' '), Char('c')];
    const ARROWS: [KeyCode; 6] = [KeyCode::Left, KeyCode::Right, KeyCode::Up, KeyCode::Down, KeyCode::Enter, Char('/')];
    let key = key.as_char().map_or(key, |letter| Char(letter.to_ascii_lowercase()));
    let index = LETTERS.iter().chain(&ARROWS).position(|&known| known == key)?;
    let is_shared = matches!(table.place, Place::Local { people: 2, .. });
    let side = if is_shared { index / 6 } else { table.session().seat()?.index() };
    Some((side, [Left, Right, Rotate, SoftDrop, HardDrop, Hold][index % 6]))
}
