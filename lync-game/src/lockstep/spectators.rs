//! The host's record of those who watch. The match never waits for one, and nothing that one does can end it.

use super::message::{Bookmark, RequestId, ToGuest, Watch};
use super::simulation::Simulation;
use super::snapshot::Lacks;
use super::table::{Outbox, SeatTable};
use super::upload::Uploads;
use super::{MAX_PLAYERS, Refusal, Rules};
use lync_codec::ClientId;

struct Request {
    client: ClientId,
    id: RequestId,
    bookmark: Option<Bookmark>,
}

struct Spectator {
    client: ClientId,
    /// The seats that it has been told are reconnecting.
    away: [bool; MAX_PLAYERS],
    /// How many seats it knows to have had a person.
    people: u8,
}

#[derive(Default)]
pub(super) struct Spectators {
    /// In the order of asking. Between matches they wait for the next.
    requests: Vec<Request>,
    watching: Vec<Spectator>,
    /// How many the latest match has room for.
    limit: usize,
}

impl Spectators {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.requests.is_empty() && self.watching.is_empty()
    }

    pub fn clients(&self) -> impl ExactSizeIterator<Item = ClientId> {
        self.watching.iter().map(|spectator| spectator.client)
    }

    pub fn add(&mut self, client: ClientId, id: RequestId, bookmark: Option<Bookmark>) {
        self.requests.push(Request { client, id, bookmark });
    }

    pub fn remove(&mut self, is_it: impl Fn(ClientId) -> bool) {
        self.requests.retain(|request| !is_it(request.client));
        self.watching.retain(|spectator| !is_it(spectator.client));
    }

    /// Makes room for so many in a match that begins.
    pub fn begin(&mut self, limit: usize) {
        self.watching.clear();
        self.limit = limit;
    }

    /// Answers the requests that can be answered, and tells who is reconnecting.
    pub fn update<G: Rules>(
        &mut self,
        sim: Option<&Simulation<G>>,
        table: &SeatTable,
        uploads: &mut Uploads,
        outbox: &mut Outbox,
    ) {
        let is_on = sim.is_some_and(|sim| sim.ending.is_none());
        let due: Vec<_> = self.requests.extract_if(.., |request| is_on || request.bookmark.is_some()).collect();
        for request in due {
            let answer = match sim.filter(|sim| request.bookmark.is_none_or(|mark| mark.is_in(table.match_id, sim))) {
                None => ToGuest::Refused(request.id, Refusal::Over),
                Some(_) if self.watching.len() >= self.limit => ToGuest::Refused(request.id, Refusal::NoRoomToWatch),
                Some(sim) => self.admit(&request, table.match_id, sim, uploads),
            };
            outbox.push((request.client, answer));
        }
        let Some(sim) = sim else { return };
        for Spectator { client, away, people } in &mut self.watching {
            if std::mem::replace(people, sim.config.people) != sim.config.people {
                outbox.push((*client, ToGuest::People(*people)));
            }
            for (seat, since) in sim.seats().zip(sim.away) {
                if std::mem::replace(&mut away[seat.index()], since.is_some()) == since.is_some() {
                    continue;
                }
                let is_held = table.guests.iter().any(|guest| guest.seat == seat);
                let silence = since.map(|since| sim.clock - since);
                outbox.push((*client, if is_held { ToGuest::Away { seat, silence } } else { ToGuest::Gone(seat) }));
            }
        }
        if !is_on {
            self.watching.clear();
        }
    }

    fn admit<G: Rules>(
        &mut self,
        request: &Request,
        match_id: u8,
        sim: &Simulation<G>,
        uploads: &mut Uploads,
    ) -> ToGuest {
        let (lacks, from) = match request.bookmark {
            Some(Bookmark { lacks, ticks, checks, .. }) => (lacks, (ticks, checks as usize)),
            None => (Lacks::Snapshot, (0, 0)),
        };
        let has_snapshot = uploads.begin(request.client, lacks, Some(from), sim).has_snapshot;
        self.watching.push(Spectator { client: request.client, away: [false; _], people: sim.config.people });
        let (config, countdown) = (sim.config.clone(), sim.countdown.left());
        ToGuest::Watch(Watch { match_id, request: request.id, config, tick: sim.tick, countdown, has_snapshot })
    }
}

impl Bookmark {
    fn is_in<G: Rules>(&self, match_id: u8, sim: &Simulation<G>) -> bool {
        let is_played = self.ticks <= sim.tick && self.checks as usize <= sim.checks.len();
        (self.match_id, self.seed) == (match_id, sim.config.seed) && is_played
    }
}
