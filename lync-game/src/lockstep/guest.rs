//! The client's half: a seat in the host's match.

use super::link::{Link, Packet};
use super::message::{Begin, ToGuest, ToHost, from_bytes, to_bytes, violation};
use super::play::{Play, Role};
use super::{Ending, Event, MAX_TICKS, OnDrop, Rules, Seat, SeatKey, Session};
use lync_codec::ClientId;
use lync_runtime::{Client, ClientEntry, ClientParts, ClientPipe, Reason, Received, Way};
use std::ops::{Deref, DerefMut};

const MAX_CHECKS_IN_A_MESSAGE: usize = 512;

/// A client's half of a [`Lockstep`](super::Lockstep). It plays through the [`Session`] that it dereferences to.
///
/// If the connection ends during a match, connect the same client again: it takes its seat back by itself.
pub struct Guest<G: Rules> {
    pipe: ClientPipe,
    state: State<G>,
}

struct State<G: Rules> {
    session: Session<G>,
    /// The connection that the wish was last told to.
    connection: Option<ClientId>,
    wish: Option<Wish>,
    /// The seat, for as long as this guest plays with the host.
    place: Option<Place>,
    outbox: Vec<ToHost>,
}

#[derive(Clone, Copy)]
enum Wish {
    Play,
    Return(SeatKey),
    Leave,
}

struct Place {
    seat: Seat,
    key: SeatKey,
    tenure: u32,
    link: Link,
    /// Whether the host has given the seat to the present connection.
    granted: bool,
    /// How many checks the host has, and whether it knows that they are all.
    reported: usize,
    told_of_halt: bool,
}

impl<G: Rules> Guest<G> {
    pub(super) fn new(pipe: ClientPipe) -> Self {
        let state = State { session: Session::new(), connection: None, wish: None, place: None, outbox: Vec::new() };
        Self { pipe, state }
    }

    /// Asks for a seat in the host's next match, now or as soon as the client has connected. It holds for one match,
    /// and does nothing during one.
    pub fn confirm(&mut self) {
        if self.state.place.is_none() {
            self.state.want(Wish::Play);
        }
    }

    /// Asks for the seat that an earlier run of the program held, now or as soon as the client has connected. The
    /// match then [starts](Event::Started) again and catches up, or the key is [refused](Event::Refused).
    pub fn reclaim(&mut self, key: SeatKey) {
        if self.state.place.is_none() {
            self.state.want(Wish::Return(key));
        }
    }

    /// Takes back a confirmation, or leaves the match for good. After the next flush the others go on without waiting.
    pub fn leave(&mut self) {
        if let (Some(place), Some(play)) = (&self.state.place, self.state.session.running()) {
            play.end(Ending::Dropped(place.seat));
        }
        self.state.place = None;
        self.state.want(Wish::Leave);
        self.state.session.settle();
    }

    /// What [`reclaim`](Self::reclaim) needs, while this guest has a seat.
    pub fn key(&self) -> Option<SeatKey> {
        Some(self.state.place.as_ref()?.key)
    }
}

impl<G: Rules> State<G> {
    fn want(&mut self, wish: Wish) {
        self.wish = Some(wish);
        if self.connection.is_some() {
            self.ask();
        }
    }

    fn ask(&mut self) {
        self.outbox.extend(match (&self.place, self.wish) {
            (Some(_), _) | (None, Some(Wish::Return(_))) => Some(ToHost::Reclaim),
            (None, Some(Wish::Play)) => Some(ToHost::Confirm),
            (None, Some(Wish::Leave)) => Some(ToHost::Leave),
            (None, None) => None,
        });
    }

    /// The key of the seat that this guest holds or asks for.
    fn key(&self) -> Option<SeatKey> {
        match (&self.place, self.wish) {
            (Some(place), _) => Some(place.key),
            (None, Some(Wish::Return(key))) => Some(key),
            (None, _) => None,
        }
    }

    /// Notices that the connection has ended, or is a new one.
    #[inline]
    fn follow(&mut self, connection: Option<ClientId>) {
        if std::mem::replace(&mut self.connection, connection) != connection {
            self.outbox.clear();
            self.place.iter_mut().for_each(|place| place.granted = false);
            if connection.is_some() {
                self.ask();
            }
        }
    }

    #[inline]
    fn hear(&mut self, message: Received, client: &Client) -> Result<(), Reason> {
        if !message.reliable {
            return self.read_inputs(message.bytes);
        }
        let seated = self.place.as_ref().zip(self.session.running());
        match (from_bytes(message.bytes)?, seated) {
            (ToGuest::Inputs(bytes), _) => self.read_inputs(&bytes)?,
            (ToGuest::Begin(begin), _) => self.sit(begin)?,
            (ToGuest::Challenge(challenge), _) => {
                if let Some(key) = self.key().filter(|_| client.is_connected()) {
                    let tenure = self.place.as_ref().map(|place| place.tenure);
                    self.outbox.push(ToHost::Claim { proof: key.prove(challenge, client.channel_binding()), tenure });
                }
            }
            (ToGuest::Refused(refusal), seated) => {
                if let Some((place, play)) = seated.filter(|(place, _)| !place.granted) {
                    play.end(if play.halted { play.outcome() } else { Ending::Dropped(place.seat) });
                    self.place = None;
                }
                self.wish = None;
                self.session.report(Event::Refused(refusal));
            }
            // The host spoke before it heard that this guest had left.
            (_, None) => {}
            (ToGuest::Away { seat, .. } | ToGuest::Gone(seat), Some((_, play)))
                if seat.index() >= play.tracks.len() =>
            {
                return Err(violation("the match has no such seat"));
            }
            (ToGuest::Stop { ending, .. } | ToGuest::Over(ending), Some((_, play)))
                if !ending.fits(play.tracks.len()) =>
            {
                return Err(violation("the match has no such seat"));
            }
            (ToGuest::Away { seat, silence }, Some((place, play))) => {
                if seat != place.seat {
                    play.set_away(seat, silence);
                }
            }
            (ToGuest::Gone(seat), Some((_, play))) => play.away[seat.index()] = None,
            (ToGuest::Stop { tick, ending }, Some((_, play))) => play.stop_at(tick, ending),
            (ToGuest::Over(ending), Some((_, play))) => {
                play.end(ending);
                self.place = None;
            }
            (ToGuest::Farewell, Some(_)) => self.do_without_host(),
        }
        Ok(())
    }

    /// A datagram that overtakes the grant of the seat counts as lost.
    #[inline]
    fn read_inputs(&mut self, bytes: &[u8]) -> Result<(), Reason> {
        match (&mut self.place, self.session.running()) {
            (Some(place), Some(play)) if place.granted => place.link.read(bytes, play, None).map_err(violation),
            _ => Ok(()),
        }
    }

    fn sit(&mut self, begin: Begin) -> Result<(), Reason> {
        let Begin { round, seat, key, tenure, terms, logged, compared } = begin;
        if seat == Seat::HOST || seat.0 >= terms.players || logged > MAX_TICKS {
            return Err(violation("the seat that was given cannot be"));
        }
        if self.place.is_none() && matches!(self.wish, None | Some(Wish::Leave)) {
            return Ok(());
        }
        let Some(key) = key.or(self.key()) else {
            // The game confirmed while its claim was on the way, so it no longer wants that seat.
            self.outbox.push(ToHost::Leave);
            return Ok(());
        };
        let goes_on =
            self.place.as_ref().is_some_and(|place| (place.seat, place.key, place.tenure) == (seat, key, tenure));
        if !goes_on {
            let role = |other| if other == seat { Role::Person } else { Role::Elsewhere };
            self.session.begin(Play::new(terms, role, Some(key)).map_err(violation)?);
        }
        let Some(play) = self.session.running() else { return Ok(()) };
        (play.shared, play.logged) = (true, logged);
        // The host goes on to tell who is still away.
        play.seats().for_each(|seat| _ = play.set_away(seat, None));
        let mut link = Link::new(round, seat, Seat::HOST, play);
        if goes_on || tenure > 0 {
            link.renew(play);
        }
        let reported = compared as usize;
        self.place = Some(Place { seat, key, tenure, link, granted: true, reported, told_of_halt: false });
        self.wish = None;
        Ok(())
    }

    fn do_without_host(&mut self) {
        let (Some(place), Some(play)) = (self.place.take(), self.session.running()) else { return };
        if play.halted {
            play.end(play.outcome());
        } else if play.terms.on_drop == OnDrop::End || play.stop.0 < MAX_TICKS {
            play.end(Ending::Dropped(Seat::HOST));
        } else {
            play.seats().filter(|&seat| seat != place.seat).for_each(|seat| play.hand_over(seat));
            (play.shared, play.logged, play.pace.lead) = (false, 0, 0.0);
        }
        self.want(Wish::Leave);
    }

    /// Looks after the match, before a flush.
    #[inline]
    fn tend(&mut self, mut send: impl FnMut(&[u8])) {
        let Some(place) = &mut self.place else { return };
        let Some(play) = self.session.running() else {
            self.place = None;
            return self.want(Wish::Leave);
        };
        let silence = place.link.silence(play, play.waits_for(Seat::HOST));
        if silence >= play.terms.timeout {
            return self.do_without_host();
        }
        play.set_away(Seat::HOST, (!place.granted || silence >= play.terms.pause_after).then_some(silence));
        play.pace.lead = place.link.lead;
        if !place.granted {
            return;
        }
        let own = place.seat.index();
        place.link.send(play, own..own + 1, |packet| match packet {
            Packet::Datagram(bytes) => send(bytes),
            Packet::Piece(bytes) => self.outbox.push(ToHost::Inputs(bytes.into())),
        });
        let unreported = play.checks.get(place.reported..).unwrap_or_default();
        let checks = &unreported[..unreported.len().min(MAX_CHECKS_IN_A_MESSAGE)];
        let halted = play.halted && checks.len() == unreported.len();
        if !checks.is_empty() || halted != place.told_of_halt {
            (place.reported, place.told_of_halt) = (place.reported + checks.len(), halted);
            self.outbox.push(ToHost::Checks { round: place.link.round, checks: checks.into(), halted });
        }
    }
}

impl<G: Rules> ClientEntry for Guest<G> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.pipe.parts(parts);
    }

    fn received(&mut self, client: &mut Client) {
        // The host's last words arrive together with the end of the connection, so they are heard first.
        if let Err(reason) = self.pipe.messages().try_for_each(|message| self.state.hear(message, client)) {
            client.disconnect_with(reason);
        }
        // A host that has shut down has no log any more, so there is nothing to wait for.
        if self.state.connection.is_some() && client.ended_by() == Some(&Reason::ShutDown) {
            self.state.do_without_host();
        }
        self.state.follow(client.id());
        self.state.session.settle();
    }

    fn flushing(&mut self, client: &mut Client) {
        self.state.follow(client.id());
        let mut send = |way, bytes: &[u8]| {
            if let Err(error) = self.pipe.send(way, bytes) {
                client.disconnect_with(Reason::Limit(error.to_string()));
            }
        };
        self.state.tend(|bytes| send(Way::Lossy, bytes));
        self.state.outbox.drain(..).for_each(|message| send(Way::Urgent, &to_bytes(&message)));
        self.state.session.settle();
    }
}

impl<G: Rules> Deref for Guest<G> {
    type Target = Session<G>;

    fn deref(&self) -> &Session<G> {
        &self.state.session
    }
}

impl<G: Rules> DerefMut for Guest<G> {
    fn deref_mut(&mut self) -> &mut Session<G> {
        &mut self.state.session
    }
}
