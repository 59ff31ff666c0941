//! The host's record of the guests in a match: who holds each seat, who is silent, and whether all agree.

use super::key::{Challenge, Proof};
use super::link::{Link, Packet};
use super::message::{Begin, ToGuest, violation};
use super::play::{Check, Play};
use super::referee::{Reports, Verdict, Word, judge};
use super::{Ending, OnDrop, Refusal, Rules, Seat, SeatKey};
use lync_codec::ClientId;
use lync_runtime::Reason;

/// A guest whose hashes lag by this many seconds of play counts as silent, or it could hide a desync for ever.
const MAX_HASH_LAG: u32 = 20;

/// The reliable messages for the next flush.
pub(super) type Outbox = Vec<(ClientId, ToGuest)>;

/// A seat that a guest holds.
pub(super) struct Chair {
    pub seat: Seat,
    /// The guest's connection, while it has one.
    pub client: Option<ClientId>,
    pub link: Link,
    key: SeatKey,
    /// Whether the seat has ever been claimed with its key.
    claimed: bool,
    tenure: u32,
    /// Whether that connection has been told of its seat.
    greeted: bool,
    reports: Reports,
}

#[derive(Default)]
pub(super) struct Table {
    /// Empty between matches.
    pub chairs: Vec<Chair>,
    round: u8,
    /// The host's own secret for this match, from which it derives challenges.
    secret: Option<SeatKey>,
    /// How many checks everyone has agreed on.
    compared: usize,
    /// The tick at which the guests have been told to halt.
    announced: Option<u32>,
}

impl Table {
    pub fn seat<G: Rules>(&mut self, clients: impl Iterator<Item = ClientId>, play: &Play<G>) {
        let round = self.round.wrapping_add(1);
        let chair = |(seat, client)| Chair {
            seat,
            client: Some(client),
            link: Link::new(round, Seat::HOST, seat, play),
            key: SeatKey::generate(),
            claimed: false,
            tenure: 0,
            greeted: false,
            reports: Reports::default(),
        };
        let chairs = play.seats().skip(1).zip(clients).map(chair).collect();
        *self = Self { chairs, round, secret: Some(SeatKey::generate()), ..Self::default() };
    }

    #[inline]
    pub fn chair_of(&mut self, client: ClientId) -> Option<&mut Chair> {
        self.chairs.iter_mut().find(|chair| chair.client == Some(client))
    }

    /// What this connection must sign to claim a seat, while there are seats.
    pub fn challenge(&self, client: ClientId) -> Result<Challenge, Refusal> {
        let secret = self.secret.filter(|_| !self.chairs.is_empty());
        secret.map(|secret| secret.challenge(client)).ok_or(Refusal::UnknownKey)
    }

    /// Moves a seat to the connection that proves its key, even from one that is still open.
    pub fn claim<G: Rules>(
        &mut self,
        client: ClientId,
        (proof, tenure): (Proof, Option<u32>),
        play: &Play<G>,
        outbox: &mut Outbox,
    ) -> Result<(), Refusal> {
        let challenge = self.challenge(client)?;
        if self.chair_of(client).is_some_and(|chair| !chair.key.verifies(challenge, &proof)) {
            return Err(Refusal::Begun);
        }
        let chair = self.chairs.iter_mut().find(|chair| chair.key.verifies(challenge, &proof));
        let chair = chair.ok_or(Refusal::UnknownKey)?;
        chair.claimed = true;
        if let Some(older) = chair.client.replace(client).filter(|&older| older != client) {
            outbox.push((older, ToGuest::Over(Ending::Dropped(chair.seat))));
        }
        if tenure != Some(chair.tenure) {
            chair.tenure = chair.tenure.wrapping_add(1);
        }
        chair.link.renew(play);
        let latest = play.checks[..self.compared].last().map(|check| check.tick);
        (chair.greeted, chair.reports) = (false, Reports { latest, ..Reports::default() });
        Ok(())
    }

    /// Takes in a guest's hashes.
    pub fn report<G: Rules>(
        &mut self,
        client: ClientId,
        (round, checks, halted): (u8, Vec<Check>, bool),
        play: &mut Play<G>,
    ) -> Result<(), Reason> {
        let current = round == self.round;
        let Some(Chair { reports, .. }) = self.chair_of(client).filter(|chair| current && chair.greeted) else {
            return Ok(());
        };
        for check in checks {
            if reports.halted || reports.latest >= Some(check.tick) || check.tick > play.len(Seat::HOST) {
                return Err(violation("a hash is for a tick that cannot be"));
            }
            reports.latest = Some(check.tick);
            reports.waiting.push_back(check);
        }
        if halted {
            // If the game has ended for that guest alone, the others go as far as its inputs do, and are compared there.
            reports.halted = true;
            play.stop_at(reports.latest.unwrap_or(0) + play.terms.delay, Ending::Stopped);
        }
        Ok(())
    }

    /// Takes a guest's seat away for good.
    pub fn unseat<G: Rules>(&mut self, seat: Seat, play: &mut Play<G>, outbox: &mut Outbox) {
        let Some(index) = self.chairs.iter().position(|chair| chair.seat == seat) else { return };
        outbox.extend(self.chairs.remove(index).client.map(|client| (client, ToGuest::Over(Ending::Dropped(seat)))));
        self.tell_all(ToGuest::Gone(seat), outbox);
        play.away[seat.index()] = None;
        match play.terms.on_drop {
            OnDrop::Bot => play.hand_over(seat),
            OnDrop::End => play.stop_at(play.len(seat), Ending::Dropped(seat)),
        }
    }

    /// Looks after the match, before a flush.
    #[inline]
    pub fn tend<G: Rules>(&mut self, play: &mut Play<G>, outbox: &mut Outbox) {
        self.greet(play, outbox);
        self.watch(play, outbox);
        self.compare(play);
        let stop = if play.halted { play.len(Seat::HOST).min(play.stop.0) } else { play.stop.0 };
        if stop < self.announced.unwrap_or(super::MAX_TICKS) {
            self.announced = Some(stop);
            self.tell_all(ToGuest::Stop { tick: stop, ending: play.stop.1.clone() }, outbox);
        }
    }

    /// Sends each guest the inputs that it lacks.
    #[inline]
    pub fn relay<G: Rules>(&mut self, play: &Play<G>, mut send: impl FnMut(ClientId, Packet)) {
        for Chair { client, link, .. } in &mut self.chairs {
            if let Some(client) = *client {
                link.send(play, 0..play.tracks.len(), |packet| send(client, packet));
            }
        }
    }

    /// Says the last word of a match to its guests, and forgets their seats.
    pub fn dismiss<G: Rules>(&mut self, play: &Play<G>, word: ToGuest, outbox: &mut Outbox) {
        self.greet(play, outbox);
        self.tell_all(word, outbox);
        self.chairs.clear();
    }

    fn tell_all(&self, message: ToGuest, outbox: &mut Outbox) {
        let clients = self.chairs.iter().filter(|chair| chair.greeted).filter_map(|chair| chair.client);
        outbox.extend(clients.map(|client| (client, message.clone())));
    }

    #[inline]
    fn greet<G: Rules>(&mut self, play: &Play<G>, outbox: &mut Outbox) {
        for chair in self.chairs.iter_mut().filter(|chair| !chair.greeted) {
            let &mut Chair { client: Some(client), seat, key, claimed, tenure, .. } = chair else { continue };
            let key = (!claimed).then_some(key);
            let (terms, logged, compared) = (play.terms.clone(), play.len(seat), self.compared as u32);
            let begin = ToGuest::Begin(Begin { round: self.round, seat, key, tenure, terms, logged, compared });
            let away = play.seats().zip(play.away).filter(|(_, since)| since.is_some());
            let away = away.map(|(seat, since)| ToGuest::Away { seat, silence: since.map(|since| play.clock - since) });
            let stop = self.announced.map(|tick| ToGuest::Stop { tick, ending: play.stop.1.clone() });
            outbox.extend([begin].into_iter().chain(away).chain(stop).map(|message| (client, message)));
            chair.greeted = true;
        }
    }

    #[inline]
    fn watch<G: Rules>(&mut self, play: &mut Play<G>, outbox: &mut Outbox) {
        play.pace.lead = 0.0;
        for index in (0..self.chairs.len()).rev() {
            let Chair { seat, client, ref mut link, ref reports, .. } = self.chairs[index];
            let owed = play.checks.get(self.compared + reports.waiting.len()).filter(|_| !reports.halted);
            if owed.is_some_and(|check| link.peer_tick.min(play.tick) > check.tick.saturating_add(MAX_HASH_LAG * G::HZ))
            {
                link.disregard();
            }
            let silence = link.silence(play, play.waits_for(seat) || play.halted && !reports.halted);
            if silence >= play.terms.timeout {
                self.unseat(seat, play, outbox);
                continue;
            }
            let caught_up = link.peer_tick + play.terms.delay + 1 >= play.len(seat);
            let was_away = play.away[seat.index()].is_some();
            let away = client.is_none() || silence >= play.terms.pause_after || was_away && !caught_up;
            play.pace.lead = play.pace.lead.max(link.lead);
            let silence = away.then_some(silence);
            if play.set_away(seat, silence) {
                self.tell_all(ToGuest::Away { seat, silence }, outbox);
            }
        }
    }

    #[inline]
    fn compare<G: Rules>(&mut self, play: &mut Play<G>) {
        loop {
            let own = (Seat::HOST, Word::new(play.checks.get(self.compared), play.halted));
            let word =
                |Chair { seat, reports, .. }: &Chair| (*seat, Word::new(reports.waiting.front(), reports.halted));
            let agreed_at = play.checks[..self.compared].last().map_or(0, |check| check.tick);
            match judge([own].into_iter().chain(self.chairs.iter().map(word)), agreed_at) {
                Verdict::Wait => return,
                Verdict::AllHalted => return play.end(play.outcome()),
                Verdict::Desync(desync) => return play.end(Ending::Desync(desync)),
                Verdict::Agreed => self.compared += 1,
            }
            for chair in &mut self.chairs {
                chair.reports.waiting.pop_front();
            }
        }
    }
}
