//! The pages between starting the program and playing, and the keys of each.

use crate::room::{Entered, Entering, Room};
use anyhow::Result;
use lync::rooms::{Browsing, Idle, Page, Simple};
use ratatui::crossterm::event::KeyCode::{self, Backspace, Char, Down, Enter, Esc, Left, Right, Up};

pub const CHOICES: [&str; 4] = ["Host a private room", "Host a public room", "Browse public rooms", "Enter a code"];
const MAX_TYPED: usize = 40;

pub enum Place {
    Start { cursor: usize },
    Typing(String),
    Fetching(Box<Browsing>),
    Listing { page: Page, cursor: usize },
    Entering(Box<Entering>),
    Playing(Box<Room>),
}

const START: Place = Place::Start { cursor: 0 };

pub struct Menu {
    pub place: Place,
    /// Why the last choice came to nothing, or the last game ended.
    pub problem: String,
    idle: Idle<Simple>,
    name: String,
}

impl Menu {
    pub fn new(idle: Idle<Simple>, name: String, code: Option<String>) -> Self {
        let mut menu = Self { place: START, problem: String::new(), idle, name };
        if let Some(code) = code {
            menu.advance(|menu, _| menu.join(code));
        }
        menu
    }

    /// Returns whether the program goes on.
    pub fn tick(&mut self, keys: &[KeyCode]) -> bool {
        self.advance(Self::poll);
        for &key in keys {
            if matches!((&self.place, key), (Place::Start { .. }, Esc | Char('q'))) {
                return false;
            }
            self.problem.clear();
            self.advance(|menu, place| menu.press(place, key));
        }
        if let Place::Playing(room) = &mut self.place {
            room.flush();
        }
        true
    }

    /// Whatever fails leads back to the start.
    fn advance(&mut self, step: impl FnOnce(&Self, Place) -> Result<Place>) {
        let place = std::mem::replace(&mut self.place, START);
        match step(self, place) {
            Ok(place) => self.place = place,
            Err(error) => self.problem = error.to_string(),
        }
    }

    fn join(&self, code: impl ToString) -> Result<Place> {
        Ok(Place::Entering(Box::new(Entering::join(&self.idle, code)?)))
    }

    fn poll(&self, place: Place) -> Result<Place> {
        Ok(match place {
            Place::Fetching(mut browsing) => match browsing.poll() {
                Some(page) => Place::Listing { page: page?, cursor: 0 },
                None => Place::Fetching(browsing),
            },
            Place::Entering(entering) => match entering.poll(&self.name, seed())? {
                Entered::NotYet(entering) => Place::Entering(entering),
                Entered::In(room) => Place::Playing(room),
            },
            Place::Playing(mut room) => {
                room.receive()?;
                Place::Playing(room)
            }
            other => other,
        })
    }

    fn press(&self, place: Place, key: KeyCode) -> Result<Place> {
        let moved = |cursor: usize, count: usize| (cursor + if key == Up { count - 1 } else { 1 }) % count;
        Ok(match (place, key) {
            (_, Esc) => START,
            (Place::Start { cursor }, Up | Down) => Place::Start { cursor: moved(cursor, CHOICES.len()) },
            (Place::Start { cursor }, Enter) => self.choose(cursor)?,
            (Place::Start { .. }, Char(digit @ '1'..='4')) => self.choose(digit as usize - '1' as usize)?,
            (Place::Typing(code), Enter) => self.join(code)?,
            (Place::Typing(mut code), key) => {
                match key {
                    Char(letter) if code.len() < MAX_TYPED && !letter.is_control() => code.push(letter),
                    Backspace => drop(code.pop()),
                    _ => {}
                }
                Place::Typing(code)
            }
            (_, Char('q')) => START,
            (Place::Listing { .. }, Char('r')) => Place::Fetching(Box::new(self.idle.browse()?)),
            (Place::Listing { page: Page { next: Some(next), .. }, .. }, Right) => {
                Place::Fetching(Box::new(self.idle.browse_from(next)?))
            }
            (Place::Listing { page, cursor }, Up | Down) if !page.rooms.is_empty() => {
                Place::Listing { cursor: moved(cursor, page.rooms.len()), page }
            }
            (Place::Listing { page, cursor }, Enter) if !page.rooms.is_empty() => self.join(page.rooms[cursor].code)?,
            (Place::Playing(mut room), key) => {
                let Room { side, player } = &mut *room;
                match key {
                    Left | Char('a') => player.walk(side.state(), [-1, 0])?,
                    Right | Char('d') => player.walk(side.state(), [1, 0])?,
                    Up | Char('w') => player.walk(side.state(), [0, -1])?,
                    Down | Char('s') => player.walk(side.state(), [0, 1])?,
                    Char(' ') => {
                        side.state().emit("wave", ())?;
                        player.tell("you wave");
                    }
                    _ => {}
                }
                Place::Playing(room)
            }
            (other, _) => other,
        })
    }

    fn choose(&self, choice: usize) -> Result<Place> {
        Ok(match choice {
            0 | 1 => Place::Entering(Box::new(Entering::host(&self.idle, &self.name, choice == 1)?)),
            2 => Place::Fetching(Box::new(self.idle.browse()?)),
            _ => Place::Typing(String::new()),
        })
    }
}

/// The standard library's hash keys are random, and a deck must not be the same in every game.
fn seed() -> u64 {
    std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ())
}
