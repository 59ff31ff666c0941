//! The guests that have confirmed for the host's next match.

use super::message::RequestId;
use super::{Event, Rules, SeatKey, Session};
use lync_codec::ClientId;
use lync_runtime::Server;
use std::time::Duration;

pub(super) struct Applicant {
    pub client: ClientId,
    /// The request that the seat will answer.
    pub request: RequestId,
    pub key: SeatKey,
    pub round_trip: Duration,
}

/// Each change is reported to the host's game as it is made.
#[derive(Default)]
pub(super) struct Lobby {
    /// In the order of their seats.
    pub applicants: Vec<Applicant>,
}

impl Lobby {
    pub fn add<G: Rules>(&mut self, client: ClientId, request: RequestId, key: SeatKey, session: &mut Session<G>) {
        self.applicants.push(Applicant { client, request, key, round_trip: Duration::ZERO });
        session.report(Event::Confirmed(client));
    }

    pub fn remove<G: Rules>(&mut self, is_it: impl Fn(&Applicant) -> bool, session: &mut Session<G>) {
        for applicant in self.applicants.extract_if(.., |applicant| is_it(applicant)) {
            session.report(Event::Withdrew(applicant.client));
        }
    }

    /// Gives a place to the guest's new connection, if `proves` holds for its key, and returns whether it did. A guest
    /// can be back before the host notices that its old connection has ended.
    pub fn claim<G: Rules>(
        &mut self,
        client: ClientId,
        request: RequestId,
        proves: impl Fn(SeatKey) -> bool,
        session: &mut Session<G>,
    ) -> bool {
        self.remove(|applicant| applicant.client == client, session);
        let Some(applicant) = self.applicants.iter_mut().find(|applicant| proves(applicant.key)) else { return false };
        session.report(Event::Withdrew(applicant.client));
        session.report(Event::Confirmed(client));
        (applicant.client, applicant.request) = (client, request);
        true
    }

    /// Notices who is no longer connected, and measures the others' round trips.
    #[inline]
    pub fn update<G: Rules>(&mut self, server: &Server, session: &mut Session<G>) {
        if self.applicants.is_empty() {
            return;
        }
        self.remove(|applicant| !server.is_connected(applicant.client), session);
        for applicant in &mut self.applicants {
            applicant.round_trip = server.round_trip(applicant.client).unwrap_or_default();
        }
    }
}
