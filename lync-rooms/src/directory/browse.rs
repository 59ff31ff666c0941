//! The list of public rooms, a page at a time.

use super::inquiry::{Inquiry, QUERY_TIME, single};
use super::protocol::{Game, List, Row, Rows};
use crate::{Code, Directory, RoomError};
use lync_runtime::Printable;
use std::{collections::BTreeMap, fmt};

/// A public room. Its texts are other players', with any control characters as escapes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// What to [join](crate::Idle::join) it by.
    pub code: Code,
    /// Its title.
    pub title: String,
    /// Its host's version of the game.
    pub version: String,
    /// Whether that is this player's version too.
    pub same_version: bool,
    /// How many are in, the host included.
    pub players: usize,
    /// How many can be.
    pub capacity: usize,
}

/// Some of a game's public rooms. A room that stays open is on exactly one page, whatever others come and go.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// The rooms, in the order of their codes.
    pub rooms: Vec<Listing>,
    /// What to give to [`browse_from`](crate::Idle::browse_from) for the next page, if there is one.
    pub next: Option<Cursor>,
}

impl Page {
    /// The most rooms on a page.
    pub const SIZE: usize = 50;
}

/// Where a [`Page`] begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cursor(Code);

/// A [`Page`] that is being fetched. Dropping it gives up.
#[must_use = "the page arrives here"]
pub struct Browsing {
    inquiry: Option<Inquiry<Rows>>,
    version: String,
    rows: BTreeMap<Code, Row>,
    more: bool,
}

impl Browsing {
    pub(crate) fn start(game: Game, directory: &Directory, cursor: Option<Cursor>) -> Result<Self, RoomError> {
        let list = List { game: game.name.clone(), after: cursor.map(|cursor| cursor.0) };
        let inquiry = Inquiry::start(
            &game.name,
            directory,
            Box::new(move |to, _| single(to.list.ask_within(&list, QUERY_TIME))),
        )?;
        Ok(Self { inquiry: Some(inquiry), version: game.version, rows: BTreeMap::new(), more: false })
    }

    /// Does one frame's work, and gives the outcome once: it is `None` until then, and again afterwards.
    pub fn poll(&mut self) -> Option<Result<Page, RoomError>> {
        let done = self.inquiry.as_mut()?.poll(|Rows { rows, more }| {
            self.rows.extend(rows.into_iter().map(|row| (row.code, row)));
            self.more |= more;
        });
        if let Ok(false) = done {
            return None;
        }
        self.inquiry = None;
        Some(done.map(|_| self.page()))
    }

    fn page(&self) -> Page {
        let listing = |row: &Row| Listing {
            code: row.code,
            title: Printable(&row.title).to_string(),
            version: Printable(&row.version).to_string(),
            same_version: row.version == self.version,
            players: row.players,
            capacity: row.capacity,
        };
        let rooms: Vec<Listing> = self.rows.values().take(Page::SIZE).map(listing).collect();
        let next = rooms.last().filter(|_| self.more || self.rows.len() > Page::SIZE).map(|last| Cursor(last.code));
        Page { rooms, next }
    }
}

impl fmt::Debug for Browsing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Browsing").finish_non_exhaustive()
    }
}
