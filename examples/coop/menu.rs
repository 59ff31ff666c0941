//! Choosing how to play.

use crate::Mode;
use crate::well::{MAX_FIRST_LEVEL, Settings};
use ratatui::crossterm::event::KeyCode;

const MAX_TICKET: usize = 4096;

pub const CHOICES: [(Mode, &str); 5] = [
    (Mode::Local, "Two players at this keyboard"),
    (Mode::Bot, "Play with a bot"),
    (Mode::Host, "Host a game"),
    (Mode::Join { ticket: String::new() }, "Join a game"),
    (Mode::Watch { file: None }, "Watch the last replay"),
];

pub struct Menu {
    pub cursor: usize,
    pub settings: Settings,
    /// The ticket, while it is being typed.
    pub ticket: Option<String>,
    /// Why the last choice came to nothing.
    pub problem: String,
}

impl Menu {
    pub fn new(settings: Settings) -> Self {
        Self { cursor: 0, settings, ticket: None, problem: String::new() }
    }

    /// Takes a key, and returns the choice that it completes.
    pub fn press(&mut self, key: KeyCode) -> Option<Mode> {
        let level = &mut self.settings.first_level;
        match (key, &mut self.ticket) {
            (KeyCode::Char(letter), Some(ticket)) if ticket.len() < MAX_TICKET && !letter.is_control() => {
                ticket.push(letter)
            }
            (KeyCode::Backspace, Some(ticket)) => drop(ticket.pop()),
            (KeyCode::Enter, Some(_)) => return self.ticket.take().map(|ticket| Mode::Join { ticket }),
            (KeyCode::Esc, Some(_)) => self.ticket = None,
            (KeyCode::Up, None) => self.cursor = (self.cursor + CHOICES.len() - 1) % CHOICES.len(),
            (KeyCode::Down, None) => self.cursor = (self.cursor + 1) % CHOICES.len(),
            (KeyCode::Left, None) => *level = (*level - 1).max(1),
            (KeyCode::Right, None) => *level = (*level + 1).min(MAX_FIRST_LEVEL),
            (KeyCode::Char(digit @ '1'..='5'), None) => {
                self.cursor = digit as usize - '1' as usize;
                return self.press(KeyCode::Enter);
            }
            (KeyCode::Enter, None) => match &CHOICES[self.cursor].0 {
                Mode::Join { .. } => self.ticket = Some(String::new()),
                mode => return Some(mode.clone()),
            },
            _ => {}
        }
        None
    }
}
