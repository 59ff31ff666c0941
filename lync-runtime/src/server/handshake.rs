//! What a new connection must present, and by when.

use super::Roster;
use crate::Reason;
use crate::ids::Seat;
use crate::wire::Hello;
use lync_codec::{ClientId, Description};
use std::collections::VecDeque;
use std::time::Duration;

pub(super) struct Handshakes {
    description: Description,
    max_hello: usize,
    /// When each recent connection must have joined by, earliest first.
    deadlines: VecDeque<(Duration, ClientId)>,
}

impl Handshakes {
    pub fn new(description: Description) -> Self {
        let hello = Hello { description, token: Vec::new() };
        // A hello that is somewhat too large is still read, so that the client can be told what is wrong with it.
        let max_hello = 2 * hello.to_bytes().len() + 4 * Hello::MAX_TOKEN;
        Self { description: hello.description, max_hello, deadlines: VecDeque::new() }
    }

    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The most bytes in a client's first frame.
    pub fn max_hello(&self) -> usize {
        self.max_hello
    }

    pub fn begin(&mut self, client: ClientId, deadline: Duration) {
        self.deadlines.push_back((deadline, client));
    }

    pub fn verify(&self, hello: &Hello) -> Result<(), Reason> {
        if let Some(difference) = self.description.difference(&hello.description) {
            return Err(Reason::Schema(difference.to_string()));
        }
        if hello.token.len() > Hello::MAX_TOKEN {
            return Err(Reason::Limit(format!("a token can have at most {} bytes", Hello::MAX_TOKEN)));
        }
        Ok(())
    }

    /// Takes the next client that has not joined by its deadline.
    #[inline]
    pub fn pop_overdue(&mut self, now: Duration, roster: &Roster) -> Option<Seat> {
        loop {
            let &(deadline, client) = self.deadlines.front()?;
            let waiting = roster.seat(client).filter(|&seat| !roster.has_joined(seat));
            if waiting.is_some() && deadline >= now {
                return None;
            }
            self.deadlines.pop_front();
            if waiting.is_some() {
                return waiting;
            }
        }
    }
}
