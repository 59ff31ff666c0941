//! The host's record of the guests in a match: who holds each seat, who is silent, and whether all agree.

use super::channel::{InputChannel, Packet};
use super::desync::{Reports, Verdict, Vote, judge};
use super::lobby::Applicant;
use super::message::{Begin, Checks, RequestId, ToGuest, violation};
use super::simulation::{Role, Simulation};
use super::snapshot::Lacks;
use super::upload::{Onset, Uploads};
use super::{Ending, OnDrop, Refusal, Rules, Seat, SeatKey};
use lync_codec::ClientId;
use lync_runtime::Reason;
use std::collections::VecDeque;
use std::time::Duration;

/// A guest whose hashes lag by this many seconds of play counts as silent, or it could hide a desync for ever.
const MAX_HASH_LAG: u32 = 20;
/// How many seats that are no longer held keep their last message.
const MAX_FAREWELLS: usize = 32;
/// The most bytes of a guest's text that are passed on.
const MAX_CAUSE: usize = 1000;

/// The reliable messages for the next flush.
pub(super) type Outbox = Vec<(ClientId, ToGuest)>;

/// A seat that a guest holds.
pub(super) struct GuestSeat {
    pub seat: Seat,
    /// The guest's connection, while it has one.
    pub client: Option<ClientId>,
    pub channel: InputChannel,
    key: SeatKey,
    /// That connection's request for the seat.
    request: RequestId,
    epoch: u32,
    /// How many inputs the guest had given when it began to load a snapshot, and when that was.
    loading_since: Option<(u32, Duration)>,
    /// Whether that connection has been told of its seat.
    announced_seat: bool,
    /// Whether it is sent a snapshot after that.
    has_snapshot: bool,
    /// An older connection that has been asked to repeat its claim.
    doubted: Option<ClientId>,
    /// For a late player, how many inputs the bot had given.
    joined_at: Option<u32>,
    reports: Reports,
}

impl GuestSeat {
    /// Notes that the guest has got further with a snapshot. That is a sign of life, but only for so long with no new
    /// input, or a guest could hold up the match for ever by loading slowly or again and again.
    pub fn note_loading<G: Rules>(&mut self, sim: &Simulation<G>) {
        const MAX_LOADING: Duration = Duration::from_secs(120);
        let given = sim.len(self.seat);
        self.loading_since.take_if(|(given_then, _)| *given_then != given);
        let (_, since) = *self.loading_since.get_or_insert((given, sim.clock));
        if sim.clock.saturating_sub(since) <= MAX_LOADING {
            self.channel.note_life(sim);
        }
    }

    fn new<G: Rules>(seat: Seat, applicant: Applicant, match_id: u8, sim: &Simulation<G>) -> Self {
        Self {
            seat,
            client: Some(applicant.client),
            channel: InputChannel::new(match_id, Seat::HOST, seat, sim),
            key: applicant.key,
            request: applicant.request,
            epoch: 0,
            loading_since: None,
            announced_seat: false,
            has_snapshot: false,
            doubted: None,
            joined_at: None,
            reports: Reports::default(),
        }
    }

    /// Takes up the match on a new connection, when so many checks have been compared.
    fn resume<G: Rules>(&mut self, onset: Onset, compared: usize, sim: &Simulation<G>) {
        self.channel.renew(sim);
        // A guest that starts from the host's state has the host's hashes up to there.
        let inherited = sim.checks.partition_point(|check| Some(check.tick) <= onset.tick).max(compared);
        let latest = sim.checks[..inherited].last().map(|check| check.tick);
        let waiting = sim.checks[compared..inherited].iter().copied().collect();
        self.reports = Reports { waiting, latest, halted: false };
        (self.announced_seat, self.has_snapshot) = (false, onset.has_snapshot);
    }
}

/// The last message to a seat. Its guest may have lost the connection before it came, and is then told on the next.
struct Farewell {
    seat: Seat,
    key: SeatKey,
    epoch: u32,
    message: ToGuest,
}

#[derive(Default)]
pub(super) struct SeatTable {
    /// Empty between matches.
    pub guests: Vec<GuestSeat>,
    pub match_id: u8,
    /// The oldest first. They outlast their match.
    farewells: VecDeque<Farewell>,
    /// The connections that have lost a seat in this match. Their last packets would be taken for another seat's.
    unseated: Vec<ClientId>,
    /// How many checks everyone has agreed on.
    compared: usize,
    /// The tick at which the guests have been told to halt.
    announced: Option<u32>,
}

impl SeatTable {
    pub fn seat<G: Rules>(&mut self, applicants: impl Iterator<Item = Applicant>, sim: &Simulation<G>) {
        let match_id = self.match_id.wrapping_add(1);
        let guest = |(seat, applicant)| GuestSeat::new(seat, applicant, match_id, sim);
        self.guests = sim.seats().skip(1).zip(applicants).map(guest).collect();
        (self.match_id, self.compared, self.announced) = (match_id, 0, None);
        self.unseated.clear();
    }

    /// Gives a late player the first seat that has only ever had a bot, from the end of that bot's inputs.
    pub fn seat_late<G: Rules>(
        &mut self,
        applicant: Applicant,
        sim: &mut Simulation<G>,
        uploads: &mut Uploads,
        outbox: &mut Outbox,
    ) -> Result<(), Refusal> {
        let (client, is_ending) = (applicant.client, sim.halted || sim.stop.0 < super::MAX_TICKS);
        if is_ending || self.guest_of(client).is_some() || self.unseated.contains(&client) {
            return Err(Refusal::Begun);
        }
        let seat = sim.seats().nth(sim.config.people.into()).ok_or(Refusal::Full)?;
        sim.roles[seat.index()] = Role::Remote;
        sim.note_people(seat.0 + 1);
        self.broadcast(ToGuest::People(sim.config.people), outbox);
        let mut guest = GuestSeat {
            epoch: 1,
            joined_at: Some(sim.len(seat)),
            ..GuestSeat::new(seat, applicant, self.match_id, sim)
        };
        guest.resume(uploads.begin(client, Lacks::Snapshot, None, sim), self.compared, sim);
        self.guests.push(guest);
        Ok(())
    }

    #[inline]
    pub fn guest_of(&mut self, client: ClientId) -> Option<&mut GuestSeat> {
        self.guests.iter_mut().find(|guest| guest.client == Some(client))
    }

    /// Moves a seat to the connection that `proves` its key, even from one that is still open.
    pub fn claim<G: Rules>(
        &mut self,
        (client, request): (ClientId, RequestId),
        proves: impl Fn(SeatKey) -> bool,
        (epoch, mut lacks): (Option<u32>, Lacks),
        sim: &Simulation<G>,
        uploads: &mut Uploads,
        outbox: &mut Outbox,
    ) -> Result<(), Refusal> {
        if self.guest_of(client).is_some_and(|guest| !proves(guest.key)) {
            return Err(Refusal::Begun);
        }
        let guest = self.guests.iter_mut().find(|guest| proves(guest.key)).ok_or(Refusal::UnknownKey)?;
        // A claim can still be on its way when its guest gives up that connection, and must not take the seat from the
        // next. Only a connection that is alive can repeat it.
        let is_overtaken = guest.client.is_some_and(|holder| holder.raw() > client.raw());
        if is_overtaken && guest.doubted.replace(client) != Some(client) {
            outbox.push((client, ToGuest::ClaimAgain(request)));
            return Ok(());
        }
        (guest.request, guest.doubted) = (request, None);
        if let Some(older) = guest.client.replace(client).filter(|&older| older != client) {
            outbox.push((older, ToGuest::Over(Ending::Dropped(guest.seat))));
        }
        if epoch != Some(guest.epoch) {
            (guest.epoch, lacks) = (guest.epoch.wrapping_add(1), Lacks::Snapshot);
        }
        guest.resume(uploads.begin(client, lacks, None, sim), self.compared, sim);
        Ok(())
    }

    /// The seat of a key, unless another run of the program has played in it since `epoch`.
    pub fn seat_of(&self, proves: impl Fn(SeatKey) -> bool, epoch: Option<u32>) -> Option<Seat> {
        let guest = self.guests.iter().find(|guest| proves(guest.key))?;
        epoch.is_none_or(|epoch| epoch == guest.epoch).then_some(guest.seat)
    }

    /// How the match ended for a guest that still waits to hear.
    pub fn farewell(&self, proves: impl Fn(SeatKey) -> bool, epoch: u32) -> Option<ToGuest> {
        let farewell = self.farewells.iter().rev().find(|farewell| proves(farewell.key))?;
        let was_displaced = farewell.epoch != epoch;
        Some(if was_displaced { ToGuest::Over(Ending::Dropped(farewell.seat)) } else { farewell.message.clone() })
    }

    /// Takes in a guest's hashes.
    pub fn report<G: Rules>(
        &mut self,
        client: ClientId,
        Checks { match_id, hashes, halted, unhashable }: Checks,
        sim: &mut Simulation<G>,
    ) -> Result<(), Reason> {
        let current = match_id == self.match_id;
        let Some(GuestSeat { reports, .. }) = self.guest_of(client).filter(|guest| current && guest.announced_seat)
        else {
            return Ok(());
        };
        for check in hashes {
            if reports.halted || reports.latest >= Some(check.tick) || check.tick > sim.len(Seat::HOST) {
                return Err(violation("a hash is for a tick that cannot be"));
            }
            reports.latest = Some(check.tick);
            reports.waiting.push_back(check);
        }
        if let Some(cause) = unhashable {
            sim.end(Ending::Unhashable(cause[..cause.floor_char_boundary(MAX_CAUSE)].into()));
        } else if halted {
            // If the game has ended for that guest alone, the others go as far as its inputs do, and are compared
            // there.
            reports.halted = true;
            sim.stop_at(reports.latest.unwrap_or(0) + sim.config.delay, Ending::Stopped);
        }
        Ok(())
    }

    /// Takes a guest's seat away for good.
    pub fn unseat<G: Rules>(&mut self, seat: Seat, sim: &mut Simulation<G>, outbox: &mut Outbox) {
        let Some(index) = self.guests.iter().position(|guest| guest.seat == seat) else { return };
        // A guest that has not heard of its seat would ignore the loss of it, and go on waiting for one.
        self.announce_seats(sim, outbox);
        let guest = self.guests.remove(index);
        self.unseated.extend(guest.client);
        // A late player that never got as far as an input must not end the match of the others.
        let on_drop = if guest.joined_at == Some(sim.len(seat)) { OnDrop::Bot } else { sim.config.on_drop };
        self.see_off(guest, ToGuest::Over(Ending::Dropped(seat)), outbox);
        self.broadcast(ToGuest::Gone(seat), outbox);
        sim.away[seat.index()] = None;
        match on_drop {
            OnDrop::Bot => sim.hand_over(seat),
            OnDrop::End => sim.stop_at(sim.len(seat), Ending::Dropped(seat)),
        }
    }

    /// Announces new seats, checks for silence, compares hashes and announces a stop.
    #[inline]
    pub fn update<G: Rules>(&mut self, sim: &mut Simulation<G>, outbox: &mut Outbox) {
        if sim.unhashable().is_some() {
            return sim.end(sim.outcome());
        }
        self.announce_seats(sim, outbox);
        self.watch(sim, outbox);
        self.compare(sim);
        let stop = if sim.halted { sim.len(Seat::HOST).min(sim.stop.0) } else { sim.stop.0 };
        if stop < self.announced.unwrap_or(super::MAX_TICKS) {
            self.announced = Some(stop);
            self.broadcast(ToGuest::Stop { tick: stop, ending: sim.stop.1.clone() }, outbox);
        }
    }

    /// Sends each guest the inputs that it lacks.
    #[inline]
    pub fn relay<G: Rules>(&mut self, sim: &Simulation<G>, mut send: impl FnMut(ClientId, Packet)) {
        for GuestSeat { client, channel, .. } in &mut self.guests {
            if let Some(client) = *client {
                channel.send(sim, 0..sim.logs.len(), |packet| send(client, packet));
            }
        }
    }

    /// Sends the last message of a match to its guests, and frees their seats.
    pub fn dismiss<G: Rules>(&mut self, sim: &Simulation<G>, last: ToGuest, outbox: &mut Outbox) {
        self.announce_seats(sim, outbox);
        for guest in std::mem::take(&mut self.guests) {
            self.see_off(guest, last.clone(), outbox);
        }
    }

    fn see_off(&mut self, guest: GuestSeat, message: ToGuest, outbox: &mut Outbox) {
        let GuestSeat { seat, client, key, epoch, .. } = guest;
        if let Some(client) = client {
            outbox.push((client, message.clone()));
        }
        if self.farewells.len() == MAX_FAREWELLS {
            self.farewells.pop_front();
        }
        self.farewells.push_back(Farewell { seat, key, epoch, message });
    }

    fn broadcast(&self, message: ToGuest, outbox: &mut Outbox) {
        let clients = self.guests.iter().filter(|guest| guest.announced_seat).filter_map(|guest| guest.client);
        outbox.extend(clients.map(|client| (client, message.clone())));
    }

    #[inline]
    fn announce_seats<G: Rules>(&mut self, sim: &Simulation<G>, outbox: &mut Outbox) {
        for guest in self.guests.iter_mut().filter(|guest| !guest.announced_seat) {
            let &mut GuestSeat { client: Some(client), seat, request, epoch, has_snapshot, .. } = guest else {
                continue;
            };
            let (match_id, countdown) = (self.match_id, sim.countdown.left());
            let (config, logged) = (sim.config.clone(), sim.len(seat));
            let compared = (self.compared + guest.reports.waiting.len()) as u32;
            let begin = ToGuest::Begin(Begin {
                match_id,
                seat,
                request,
                epoch,
                config,
                logged,
                compared,
                countdown,
                has_snapshot,
            });
            let away = sim.seats().zip(sim.away).filter(|(_, since)| since.is_some());
            let away = away.map(|(seat, since)| ToGuest::Away { seat, silence: since.map(|since| sim.clock - since) });
            let stop = self.announced.map(|tick| ToGuest::Stop { tick, ending: sim.stop.1.clone() });
            outbox.extend([begin].into_iter().chain(away).chain(stop).map(|message| (client, message)));
            guest.announced_seat = true;
        }
    }

    #[inline]
    fn watch<G: Rules>(&mut self, sim: &mut Simulation<G>, outbox: &mut Outbox) {
        sim.pace.lead = 0.0;
        for index in (0..self.guests.len()).rev() {
            let GuestSeat { seat, client, ref mut channel, ref reports, .. } = self.guests[index];
            let owed = sim.checks.get(self.compared + reports.waiting.len()).filter(|_| !reports.halted);
            if owed
                .is_some_and(|check| channel.peer_tick.min(sim.tick) > check.tick.saturating_add(MAX_HASH_LAG * G::HZ))
            {
                channel.disregard();
            }
            let silence = channel.silence(sim, sim.waits_for(seat) || sim.halted && !reports.halted);
            if silence >= sim.config.timeout {
                self.unseat(seat, sim, outbox);
                continue;
            }
            let caught_up = channel.peer_tick + sim.reach() + 1 >= sim.len(seat);
            let was_away = sim.away[seat.index()].is_some();
            let away = client.is_none() || silence >= sim.config.pause_after || was_away && !caught_up;
            sim.pace.lead = sim.pace.lead.max(channel.lead);
            let silence = away.then_some(silence);
            if sim.set_away(seat, silence) {
                self.broadcast(ToGuest::Away { seat, silence }, outbox);
            }
        }
    }

    #[inline]
    fn compare<G: Rules>(&mut self, sim: &mut Simulation<G>) {
        loop {
            let own = (Seat::HOST, Vote::new(sim.checks.get(self.compared), sim.halted));
            let vote = |GuestSeat { seat, reports, .. }: &GuestSeat| {
                (*seat, Vote::new(reports.waiting.front(), reports.halted))
            };
            let agreed_at = sim.checks[..self.compared].last().map_or(0, |check| check.tick);
            match judge([own].into_iter().chain(self.guests.iter().map(vote)), agreed_at) {
                Verdict::Wait => return,
                Verdict::AllHalted => return sim.end(sim.outcome()),
                Verdict::Desync(desync) => return sim.end(Ending::Desync(desync)),
                Verdict::Agreed => self.compared += 1,
            }
            for guest in &mut self.guests {
                guest.reports.waiting.pop_front();
            }
        }
    }
}
