//! One question, put to every directory that a guest knows of or can find.

use super::lan::Search;
use super::protocol::ProtocolClient;
use super::{Directory, DirectoryKind, TIMEOUT, connect_options};
use crate::RoomError;
use lync_codec::Codec;
use lync_net::{Connect, Ticket};
use lync_runtime::{ClientEvent, Error, Pending, QueryError, SchemaClient};
use std::time::{Duration, Instant};

/// The most hosts that one search of a LAN asks.
const MAX_DIRECTORIES: usize = 256;
/// Once one lobby has answered, how long the others have. So one that is down costs little.
const GRACE: Duration = Duration::from_secs(1);

/// How long a query may take, the connecting included.
pub(super) const QUERY_TIME: Duration = TIMEOUT.saturating_mul(2);

/// The queries to one directory. It is polled with that directory's client until it gives the outcome.
pub(super) type Request<R> = Box<dyn FnMut(&mut ProtocolClient) -> Option<Result<R, QueryError>> + Send>;

type Ask<R> = Box<dyn Fn(&mut ProtocolClient, &Ticket) -> Request<R> + Send>;

/// A request that is just one query.
pub(super) fn single<R: Codec + Send + 'static>(query: Result<Pending<R>, Error>) -> Request<R> {
    let mut pending = query.expect("the game's name was checked");
    Box::new(move |_| pending.try_take())
}

pub(super) struct Inquiry<R> {
    ask: Ask<R>,
    search: Option<Search>,
    is_lan: bool,
    /// Those that have been asked.
    tickets: Vec<Ticket>,
    calls: Vec<(ProtocolClient, Request<R>)>,
    first_answer: Option<Instant>,
    failures: Vec<String>,
}

impl<R> Inquiry<R> {
    pub fn start(game: &str, directory: &Directory, ask: Ask<R>) -> Result<Self, RoomError> {
        let (search, known) = match &directory.0 {
            DirectoryKind::Lan => (Some(Search::start(game)?), &[][..]),
            DirectoryKind::At(tickets) => (None, &tickets[..]),
            DirectoryKind::Loopback => {
                let problem = "a loopback directory is for hosting; its guests use the host's `directory()`";
                return Err(RoomError::Setting(problem.into()));
            }
        };
        let (tickets, calls, failures) = Default::default();
        let mut inquiry = Self { ask, is_lan: search.is_some(), search, tickets, calls, first_answer: None, failures };
        known.iter().try_for_each(|ticket| inquiry.call(ticket.clone()))?;
        Ok(inquiry)
    }

    fn call(&mut self, ticket: Ticket) -> Result<(), RoomError> {
        // A host on this machine answers on each of its interfaces.
        let is_known = self.is_lan && self.tickets.iter().any(|known| known.key_hash() == ticket.key_hash());
        if !is_known && self.tickets.len() < MAX_DIRECTORIES {
            let mut client = ProtocolClient::new();
            client.connect_with(&ticket, connect_options())?;
            let request = (self.ask)(&mut client, &ticket);
            self.calls.push((client, request));
            self.tickets.push(ticket);
        }
        Ok(())
    }

    /// Hands over the answers that have come, and says whether that is all of them.
    pub fn poll(&mut self, mut answer: impl FnMut(R)) -> Result<bool, RoomError> {
        let mut found = Vec::new();
        if let Some(finished) = self.search.take_if(|search| !search.poll(|ticket| found.push(ticket))) {
            self.failures.extend(finished.refusal());
        }
        found.into_iter().try_for_each(|ticket| self.call(ticket))?;
        self.calls.retain_mut(|(client, request)| {
            client.receive();
            let outcome = request(client);
            client.flush();
            match outcome {
                None => return true,
                Some(Ok(reply)) => {
                    self.first_answer.get_or_insert_with(Instant::now);
                    answer(reply);
                }
                Some(Err(error)) => self.failures.push(why_it_ended(client).unwrap_or_else(|| error.to_string())),
            }
            false
        });
        // Each directory on a LAN has a room of its own, so none speaks for another.
        let waited_enough = !self.is_lan && self.first_answer.is_some_and(|at| at.elapsed() > GRACE);
        match waited_enough || self.search.is_none() && self.calls.is_empty() {
            true if self.first_answer.is_none() && !self.failures.is_empty() => {
                Err(RoomError::Directory(self.failures.join("; ")))
            }
            done => Ok(done),
        }
    }
}

/// Why this client's connection has just ended, if it has.
pub(super) fn why_it_ended(client: &mut ProtocolClient) -> Option<String> {
    client.events().find_map(|event| match event {
        ClientEvent::Disconnected { reason } => Some(reason.to_string()),
        _ => None,
    })
}
