//! The client's half: a seat in the host's match, or a place among its spectators.

use super::application::Application;
use super::channel::{InputChannel, Packet};
use super::countdown::Countdown;
use super::download::Download;
use super::message::{Begin, Checks, Piece, ToGuest, ToHost, Watch, from_bytes, to_bytes, violation};
use super::setup::check_countdown;
use super::simulation::{Role, Simulation};
use super::snapshot::Lacks;
use super::upload::ACK_BYTES;
use super::watching::Watching;
use super::{Ending, Event, MAX_TICKS, OnDrop, Rules, Seat, SeatKey, Session};
use lync_codec::ClientId;
use lync_runtime::{Client, ClientEntry, ClientParts, ClientPipe, Reason, Received, Way};
use std::ops::{Deref, DerefMut};
use std::time::Duration;

const MAX_CHECKS_IN_A_MESSAGE: usize = 512;

/// A client's half of a [`Lockstep`](super::Lockstep). It plays through the [`Session`] that it dereferences to.
///
/// If the connection ends after [`confirm`](Self::confirm), connect the same client again: by itself it takes back its
/// place or its seat, or learns how the match ended.
pub struct Guest<G: Rules> {
    pipe: ClientPipe,
    state: GuestState<G>,
}

struct GuestState<G: Rules> {
    session: Session<G>,
    connection: Option<ClientId>,
    application: Application,
    /// The seat, for as long as this guest plays with the host.
    held: Option<HeldSeat>,
    watching: Option<Watching>,
    /// What the present connection is bringing to a guest that has joined late.
    download: Option<Download<G>>,
    /// An ending that waits for that, so that the replay is whole when the game hears of it.
    deferred_ending: Option<Ending>,
    /// The bytes of snapshots, history and live ticks that have come since the last acknowledgement.
    unacknowledged: usize,
    outbox: Vec<ToHost>,
}

struct HeldSeat {
    seat: Seat,
    key: SeatKey,
    epoch: u32,
    channel: InputChannel,
    /// Whether the host has given the seat to the present connection.
    granted: bool,
    /// How many checks the host has, and whether it knows that they are all.
    reported: usize,
    told_of_halt: bool,
}

impl<G: Rules> Guest<G> {
    pub(super) fn new(pipe: ClientPipe) -> Self {
        let state = GuestState {
            session: Session::new(),
            connection: None,
            application: Application::new(),
            held: None,
            watching: None,
            download: None,
            deferred_ending: None,
            unacknowledged: 0,
            outbox: Vec::new(),
        };
        Self { pipe, state }
    }

    /// Asks for a seat in the host's next match, now or as soon as the client has connected. It holds for one match,
    /// and does nothing during one. A match that is on has a seat only if it takes
    /// [late players](super::Setup::late_players).
    pub fn confirm(&mut self) {
        if self.state.is_free() {
            self.state.application.confirm();
        }
    }

    /// Asks for the seat that an earlier run of the program held, now or as soon as the client has connected. The
    /// match then [starts](Event::Started) again and catches up, or the key is [refused](Event::Refused).
    pub fn reclaim(&mut self, key: SeatKey) {
        if self.state.is_free() {
            self.state.application.reclaim(key);
        }
    }

    /// Asks to watch the match that is on, or else the next, now or as soon as the client has connected. It holds for
    /// one match, and does nothing during one. The host's [setup](super::Setup::spectators) must have room.
    pub fn spectate(&mut self) {
        if self.state.is_free() {
            self.state.application.spectate();
        }
    }

    /// Takes back what has been asked for, or leaves the match for good. After the next flush the others go on without
    /// waiting.
    pub fn leave(&mut self) {
        self.state.download = None;
        self.state.end_deferred();
        if let (Some(held), Some(sim)) = (&self.state.held, self.state.session.running()) {
            sim.end(Ending::Dropped(held.seat));
        }
        if let (Some(_), Some(sim)) = (self.state.watching.take(), self.state.session.running()) {
            sim.end(Ending::Cut);
        }
        self.state.held = None;
        self.state.application.give_up();
        self.state.session.settle();
    }

    /// What [`reclaim`](Self::reclaim) needs, while this guest has a seat.
    pub fn key(&self) -> Option<SeatKey> {
        Some(self.state.held.as_ref()?.key)
    }
}

impl<G: Rules> GuestState<G> {
    /// Whether it is in no match of the host's.
    fn is_free(&self) -> bool {
        self.held.is_none() && self.watching.is_none() && self.deferred_ending.is_none()
    }

    /// Notices that the connection has ended, or is a new one.
    #[inline]
    fn track_connection(&mut self, connection: Option<ClientId>) {
        if std::mem::replace(&mut self.connection, connection) != connection {
            self.outbox.clear();
            self.application.reconnect();
            if let Some(held) = &mut self.held {
                held.granted = false;
            }
            if let (Some(watching), Some(sim)) = (&mut self.watching, self.session.running()) {
                watching.cut_off(sim);
            }
            (self.download, self.unacknowledged) = (None, 0);
            self.end_deferred();
        }
    }

    #[inline]
    fn handle(&mut self, message: Received, client: &Client) -> Result<(), Reason> {
        if !message.reliable {
            return self.read_inputs(message.bytes);
        }
        match from_bytes(message.bytes)? {
            ToGuest::Inputs(bytes) => self.read_inputs(&bytes)?,
            ToGuest::Begin(begin) => self.take_seat(begin, latency(client))?,
            ToGuest::Watch(watch) => self.watch(watch, latency(client))?,
            ToGuest::Challenge(challenge) => self.application.challenged(challenge),
            ToGuest::ClaimAgain(request) => self.application.claim_again(request),
            ToGuest::Refused(request, _) if !self.application.stands(request) => {}
            ToGuest::Refused(_, refusal) => {
                match (self.held.take(), &mut self.watching, self.session.running()) {
                    (Some(held), _, Some(sim)) => {
                        sim.end(if sim.halted { sim.outcome() } else { Ending::Dropped(held.seat) })
                    }
                    (_, Some(watching), Some(sim)) => watching.finish(Ending::Cut, sim),
                    _ => {}
                }
                if self.application.refused() {
                    self.session.report(Event::Refused(refusal));
                }
            }
            // The host spoke before it heard that this guest had left.
            _ if self.is_free() && self.download.is_none() => {}
            message => self.follow(message)?,
        }
        Ok(())
    }

    /// Takes in a message about the match that this guest is in.
    fn follow(&mut self, message: ToGuest) -> Result<(), Reason> {
        let (own, Some(sim)) = (self.held.as_ref().map(|held| held.seat), self.session.running()) else {
            return Ok(());
        };
        if let ToGuest::Snapshot(Piece { bytes, .. }) | ToGuest::History(Piece { bytes, .. }) | ToGuest::Live(bytes) =
            &message
        {
            self.unacknowledged += bytes.len();
        }
        match (message, &mut self.download, &mut self.watching) {
            (ToGuest::Away { seat, .. } | ToGuest::Gone(seat), ..) if seat.index() >= sim.logs.len() => {
                return Err(violation("the match has no such seat"));
            }
            (ToGuest::Stop { ending, .. } | ToGuest::Over(ending), ..) if !ending.fits(sim.logs.len()) => {
                return Err(violation("the match has no such seat"));
            }
            (ToGuest::Away { seat, silence }, ..) if Some(seat) != own => _ = sim.set_away(seat, silence),
            (ToGuest::People(people), ..) => sim.note_people(people),
            (ToGuest::Gone(seat), ..) => sim.away[seat.index()] = None,
            (ToGuest::Snapshot(piece), Some(download), _) => {
                download.read_snapshot(piece, sim)?;
                if let Some(held) = &mut self.held {
                    held.channel.note_life(sim);
                }
            }
            (ToGuest::History(piece), Some(download), _) => {
                download.read_history(piece, sim)?;
                if sim.lacks == Lacks::Nothing {
                    self.download = None;
                    self.end_deferred();
                }
            }
            (ToGuest::Live(bytes), _, Some(watching)) => watching.read(&bytes, sim)?,
            _ if own.is_none() => {}
            (ToGuest::Stop { tick, ending }, ..) => sim.stop_at(tick, ending),
            (ToGuest::Over(ending), ..) => self.close(ending),
            (ToGuest::HostLeft, ..) => {
                // The host has ended so, and so do guests that lack the last inputs. One that has halted must agree.
                if sim.config.on_drop == OnDrop::End {
                    self.close(Ending::Dropped(Seat::HOST));
                }
                self.application.close();
                self.do_without_host();
            }
            _ => {}
        }
        Ok(())
    }

    /// Ends the match, or halts it until its history has come.
    fn close(&mut self, ending: Ending) {
        (self.held, self.watching) = (None, None);
        self.application.close();
        let Some(sim) = self.session.running() else { return };
        if self.download.is_some() && matches!(sim.lacks, Lacks::History(_)) {
            sim.halt();
            self.deferred_ending = Some(ending);
        } else {
            self.download = None;
            sim.end(ending);
        }
    }

    fn end_deferred(&mut self) {
        if let (Some(ending), Some(sim)) = (self.deferred_ending.take(), self.session.running()) {
            sim.end(ending);
        }
    }

    /// A datagram that overtakes the grant of the seat, or the snapshot, counts as lost.
    #[inline]
    fn read_inputs(&mut self, bytes: &[u8]) -> Result<(), Reason> {
        match (&mut self.held, self.session.running()) {
            (Some(held), Some(sim)) if held.granted && sim.lacks != Lacks::Snapshot => {
                held.channel.read(bytes, sim, None).map_err(violation)
            }
            _ => Ok(()),
        }
    }

    fn take_seat(&mut self, begin: Begin, latency: Duration) -> Result<(), Reason> {
        let Begin { match_id, seat, request, epoch, config, logged, compared, countdown, has_snapshot } = begin;
        if seat == Seat::HOST || seat.0 >= config.players || logged > MAX_TICKS {
            return Err(violation("the seat that was given cannot be"));
        }
        check_countdown(countdown).map_err(violation)?;
        // The game may have changed its mind while the answer was on the way, which the host is about to hear.
        let Some(key) = self.application.key_of(request) else { return Ok(()) };
        let goes_on = self.held.as_ref().is_some_and(|held| (held.seat, held.key, held.epoch) == (seat, key, epoch));
        let people = config.people;
        if !goes_on {
            let role = |other| if other == seat { Role::Local } else { Role::Remote };
            let mut sim = Simulation::new(config, role, Some(key)).map_err(violation)?;
            sim.countdown = Countdown::new(countdown, latency);
            (sim.lacks, sim.catch_up_to) = (Lacks::Snapshot, logged.saturating_sub(sim.reach()));
            self.session.begin(sim);
        }
        let Some(sim) = self.session.running() else { return Ok(()) };
        self.download = Download::begin(has_snapshot, sim)?;
        (sim.shared, sim.logged) = (true, logged);
        sim.note_people(people);
        // The host goes on to tell who is still away.
        sim.seats().for_each(|seat| _ = sim.set_away(seat, None));
        let mut channel = InputChannel::new(match_id, seat, Seat::HOST, sim);
        if goes_on || epoch > 0 {
            channel.renew(sim);
        }
        let reported = compared as usize;
        self.held = Some(HeldSeat { seat, key, epoch, channel, granted: true, reported, told_of_halt: false });
        self.application.granted(key, epoch);
        Ok(())
    }

    fn watch(&mut self, watch: Watch, latency: Duration) -> Result<(), Reason> {
        if !self.application.admitted(watch.request) {
            return Ok(());
        }
        let (has_snapshot, people) = (watch.has_snapshot, watch.config.people);
        if let (Some(watching), Some(sim)) = (&mut self.watching, self.session.running()) {
            watching.resume(sim);
        } else {
            let (watching, sim) = Watching::begin(watch, latency)?;
            self.watching = Some(watching);
            self.session.begin(sim);
        }
        if let Some(sim) = self.session.running() {
            sim.note_people(people);
            self.download = Download::begin(has_snapshot, sim)?;
        }
        Ok(())
    }

    fn do_without_host(&mut self) {
        if let (Some(watching), Some(sim)) = (&mut self.watching, self.session.running()) {
            return watching.finish(Ending::Dropped(Seat::HOST), sim);
        }
        let (Some(held), Some(sim)) = (self.held.take(), self.session.running()) else { return };
        if sim.halted {
            sim.end(sim.outcome());
        } else if sim.config.on_drop == OnDrop::End || sim.stop.0 < MAX_TICKS || sim.lacks == Lacks::Snapshot {
            sim.end(Ending::Dropped(Seat::HOST));
        } else {
            sim.seats().filter(|&seat| seat != held.seat).for_each(|seat| sim.hand_over(seat));
            (sim.shared, sim.logged, sim.catch_up_to, sim.pace.lead) = (false, 0, 0, 0.0);
        }
        self.application.give_up();
    }

    /// Checks the host's silence, and sends this guest's new inputs and hashes.
    #[inline]
    fn update(&mut self, mut send: impl FnMut(&[u8])) {
        let Some(sim) = self.session.running() else { return };
        sim.countdown.end_frame();
        if let Some(watching) = &mut self.watching
            && let Some(ending) = watching.update(sim)
        {
            // Unless the match has ended for the host too, it must hear that this place is free.
            if !watching.is_told(&ending) {
                self.download = None;
                self.application.give_up();
            }
            return self.close(ending);
        }
        let Some(held) = &mut self.held else { return };
        let silence = held.channel.silence(sim, sim.waits_for(Seat::HOST));
        if silence >= sim.config.timeout {
            return self.do_without_host();
        }
        sim.set_away(Seat::HOST, (!held.granted || silence >= sim.config.pause_after).then_some(silence));
        sim.pace.lead = held.channel.lead;
        if !held.granted || sim.lacks == Lacks::Snapshot {
            return;
        }
        let own = held.seat.index();
        held.channel.send(sim, own..own + 1, |packet| match packet {
            Packet::Datagram(bytes) => send(bytes),
            Packet::Piece(bytes) => self.outbox.push(ToHost::Inputs(bytes.into())),
        });
        let unreported = sim.checks.get(held.reported.saturating_sub(sim.skipped_checks)..).unwrap_or_default();
        let checks = &unreported[..unreported.len().min(MAX_CHECKS_IN_A_MESSAGE)];
        let halted = sim.halted && checks.len() == unreported.len();
        if !checks.is_empty() || halted != held.told_of_halt {
            (held.reported, held.told_of_halt) = (held.reported + checks.len(), halted);
            let (match_id, hashes) = (held.channel.match_id, checks.into());
            let unhashable = sim.unhashable().filter(|_| halted).map(str::to_owned);
            self.outbox.push(ToHost::Checks(Checks { match_id, hashes, halted, unhashable }));
        }
    }
}

impl<G: Rules> ClientEntry for Guest<G> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.pipe.parts(parts);
    }

    fn received(&mut self, client: &mut Client) {
        if let Some(sim) = self.state.session.running().filter(|sim| sim.countdown.is_running()) {
            sim.countdown.latency = latency(client);
        }
        // The host's last messages can arrive together with the end of the connection, so they are handled first.
        if let Err(reason) = self.pipe.messages().try_for_each(|message| self.state.handle(message, client)) {
            client.disconnect_with(reason);
        }
        // A host that has shut down has no log any more, so there is nothing to wait for. A connection can begin and end
        // within one `receive`, and has then never been tracked.
        let is_concerned = self.state.connection.is_some() || self.state.session.running().is_some();
        if is_concerned && client.ended_by() == Some(&Reason::ShutDown) {
            self.state.do_without_host();
        }
        self.state.track_connection(client.id());
        self.state.session.settle();
    }

    fn flushing(&mut self, client: &mut Client) {
        self.state.track_connection(client.id());
        if client.is_connected() {
            let GuestState { session, application, watching, outbox, .. } = &mut self.state;
            let progress = || match &session.sim {
                Some(sim) => (sim.lacks, watching.as_ref().map(|watching| watching.bookmark(sim))),
                None => (Lacks::Nothing, None),
            };
            while let Some(message) = application.poll(|| client.channel_binding(), progress) {
                outbox.push(message);
            }
        }
        if self.state.unacknowledged >= ACK_BYTES {
            self.state.outbox.push(ToHost::Received(std::mem::take(&mut self.state.unacknowledged) as u32));
        }
        let mut send = |way, bytes: &[u8]| {
            if let Err(error) = self.pipe.send_anyway(way, bytes) {
                client.disconnect_with(Reason::Limit(error.to_string()));
            }
        };
        self.state.update(|bytes| send(Way::Lossy, bytes));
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

/// How long a packet takes to come from the host.
fn latency(client: &Client) -> Duration {
    client.round_trip().unwrap_or_default() / 2
}
