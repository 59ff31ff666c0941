//! The inputs that pass between the host and one guest, and what is measured from them: the lead, and silence.
//!
//! A packet has the same form both ways: the sender's confirmed tick and, for each seat, how many inputs the sender has and the
//! last of them. The counts are the acknowledgements, and every input is in every packet until it is acknowledged, so a
//! loss costs one frame and no round trip. A backlog that is too large for a datagram goes on the stream.
//! A packet of tick 0 also has what is left of the sender's countdown.

use super::input_log::take_number;
use super::simulation::Simulation;
use super::{MAX_INPUT_BYTES, MAX_PLAYERS, MAX_TICKS, Rules, Seat};
use lync_codec::{BitReader, BitWriter, ClientId, Codec, DecodeError, Sink, Source};
use lync_runtime::MAX_LOSSY;
use lync_runtime::entry::WriteNumbers;
use std::ops::Range;
use std::time::Duration;

const MATCH_ID_BITS: u32 = 4;
const TICK_ORDER: u32 = 14;
const COUNTDOWN_ORDER: u32 = 0;
/// What a datagram has for inputs, beside the counts of eight seats.
const DATAGRAM_ROOM: usize = MAX_LOSSY - 100;
/// The inputs in one piece of a backlog, of which each seat has one on its way at a time.
pub(super) const PIECE_BYTES: usize = 2 * MAX_INPUT_BYTES;
/// One packet moves the estimate of the lead by this share, and counts for this many ticks at most.
const LEAD_GAIN: f64 = 1.0 / 16.0;
const MAX_LEAD: f64 = 4.0;
/// Until a peer has been heard, one frame counts for at most this much of its silence. The rest was this machine
/// loading or waiting in a menu, before the peer had anything to answer.
const LONGEST_EARLY_FRAME: Duration = Duration::from_millis(100);

/// A packet to send.
pub(super) enum Packet<'a> {
    Datagram(&'a [u8]),
    Piece(&'a [u8]),
}

pub(super) struct InputChannel {
    pub match_id: u8,
    own: Seat,
    peer: Seat,
    /// How many of each seat's inputs the peer has, and how many it will have once the stream has arrived.
    acked: [u32; MAX_PLAYERS],
    promised: [u32; MAX_PLAYERS],
    /// Whether those are known. Until they are, only counts are sent.
    primed: bool,
    /// The latest tick that the peer has told of, and how many of this machine's inputs it then had in hand.
    pub peer_tick: u32,
    peer_margin: i64,
    /// How many ticks this machine is ahead of the peer.
    pub lead: f64,
    /// Whether a packet has come since the last call of `silence`, and whether the peer has got any further.
    heard: bool,
    moved: bool,
    alive_at: Duration,
    /// The time of that call, until the peer has been heard.
    unheard_at: Option<Duration>,
    /// When the last packet left, and the sum of its counts.
    sent: (Duration, u64),
    writer: BitWriter,
}

impl InputChannel {
    pub fn new<G: Rules>(match_id: u8, own: Seat, peer: Seat, sim: &Simulation<G>) -> Self {
        Self {
            match_id,
            own,
            peer,
            acked: [sim.config.delay; _],
            promised: [sim.config.delay; _],
            primed: true,
            peer_tick: 0,
            peer_margin: 0,
            lead: 0.0,
            heard: false,
            moved: false,
            alive_at: sim.clock,
            unheard_at: Some(sim.clock),
            sent: (sim.clock, 0),
            writer: BitWriter::default(),
        }
    }

    /// Starts again on a new connection, to a peer that may have forgotten everything.
    pub fn renew<G: Rules>(&mut self, sim: &Simulation<G>) {
        *self = Self { primed: false, alive_at: self.alive_at, ..Self::new(self.match_id, self.own, self.peer, sim) };
    }

    /// Takes in a packet. `guest` is the sender, if this is the host, which trusts it with its own seat alone.
    #[inline]
    pub fn read<G: Rules>(
        &mut self,
        bytes: &[u8],
        sim: &mut Simulation<G>,
        guest: Option<ClientId>,
    ) -> Result<(), DecodeError> {
        let mut input = BitReader::new(bytes);
        if input.take(MATCH_ID_BITS)? != self.short_match_id() {
            return Ok(());
        }
        let (tick, before) = (take_number(&mut input, TICK_ORDER)?, sim.len(self.peer));
        let countdown = if tick == 0 { take_number(&mut input, COUNTDOWN_ORDER)? } else { 0 };
        if guest.is_none() {
            sim.countdown.report(Duration::from_millis(countdown.into()));
        }
        // No guest can have confirmed a tick without the host's input, or have given its own out of reach of that.
        let (last_tick, last_input) = match guest {
            Some(_) => (sim.len(self.own), (sim.len(self.own) + sim.reach() + 1).min(MAX_TICKS)),
            None => (MAX_TICKS, MAX_TICKS),
        };
        let mut ends = [0; MAX_PLAYERS];
        for (seat, log) in sim.seats().zip(&mut sim.logs) {
            let end = tick.saturating_add(take_number(&mut input, 2)?);
            let count = take_number(&mut input, 0)?;
            if tick > last_tick || end > last_input || count > end {
                return Err(DecodeError::invalid("a packet tells of ticks that cannot be"));
            }
            if count > 0 {
                // A guest's first bit would give its seat to a bot.
                if guest.is_some() && (seat != self.peer || input.peek() & 1 == 1) {
                    return Err(DecodeError::invalid("a guest can give only its own inputs"));
                }
                let vet =
                    |new: &G::Input| guest.map_or(Ok(()), |guest| new.validate(guest)).map_err(DecodeError::invalid);
                log.read(end - count..end, &mut input, vet)?;
            }
            let acked = &mut self.acked[seat.index()];
            *acked = end.min(log.len()).max(*acked);
            ends[seat.index()] = end;
        }
        if tick >= self.peer_tick {
            self.peer_margin = margin(sim, tick, ends[self.peer.index()], ends[self.own.index()]);
        }
        self.moved |= tick > self.peer_tick || sim.len(self.peer) > before;
        (self.peer_tick, self.heard, self.primed) = (tick.max(self.peer_tick), true, true);
        input.finish()
    }

    /// How long the peer has been silent. While it is `awaited`, packets in which it gets no further do not count.
    #[inline]
    pub fn silence<G: Rules>(&mut self, sim: &Simulation<G>, awaited: bool) -> Duration {
        if let Some(before) = self.unheard_at {
            self.alive_at += (sim.clock - before).saturating_sub(LONGEST_EARLY_FRAME);
            self.unheard_at = (!self.heard).then_some(sim.clock);
        }
        if std::mem::take(&mut self.heard) {
            // The one that is ahead has fewer of the other's inputs in hand. The time on the way is the same for both.
            let lead = (self.peer_margin - margin(sim, sim.tick, sim.len(self.own), sim.len(self.peer))) as f64 / 2.0;
            self.lead += (lead.clamp(-MAX_LEAD, MAX_LEAD) - self.lead) * LEAD_GAIN;
            if std::mem::take(&mut self.moved) || !awaited {
                self.alive_at = sim.clock;
            }
        }
        sim.clock - self.alive_at
    }

    /// Notes that the peer has shown life in another way than by a packet.
    pub fn note_life<G: Rules>(&mut self, sim: &Simulation<G>) {
        self.alive_at = sim.clock;
        self.unheard_at = self.unheard_at.map(|_| sim.clock);
    }

    /// Stops the packets since the last call of `silence` from counting as signs of life.
    pub fn disregard(&mut self) {
        (self.heard, self.moved) = (false, false);
    }

    /// Sends the inputs of `seats` that the peer lacks, if there is news or it is time to repeat them.
    #[inline]
    pub fn send<G: Rules>(&mut self, sim: &Simulation<G>, seats: Range<usize>, mut send: impl FnMut(Packet)) {
        let sum = sim.logs[seats.clone()].iter().map(|log| u64::from(log.len())).sum::<u64>();
        let news = (sim.clock, sum + u64::from(sim.tick) + 1);
        let repeat_after = (Duration::from_millis(750) / G::HZ).min(sim.config.pause_after / 8);
        if news.1 == self.sent.1 && sim.clock - self.sent.0 < repeat_after {
            return;
        }
        self.sent = news;

        let mut tails = [const { 0..0 }; MAX_PLAYERS];
        for (tail, log) in tails.iter_mut().zip(&sim.logs) {
            *tail = log.len()..log.len();
        }
        let (bare, mut crowded) = (tails.clone(), false);
        for seat in seats.clone().filter(|_| self.primed) {
            let (log, from) = (&sim.logs[seat], self.acked[seat].max(self.promised[seat]));
            let share = DATAGRAM_ROOM / seats.len();
            tails[seat].start = from;
            crowded |= !log.surely_fits(from, share) && log.reach(from, share) < log.len();
        }
        if !crowded {
            return send(Packet::Datagram(self.write(sim, sim.tick, &tails)));
        }
        for seat in seats.filter(|&seat| !tails[seat].is_empty()) {
            let (log, from, mut alone) = (&sim.logs[seat], tails[seat].start, bare.clone());
            if log.reach(from, DATAGRAM_ROOM) == log.len() {
                alone[seat].start = from;
            } else if self.acked[seat] >= self.promised[seat] {
                let mut piece = [const { 0..0 }; MAX_PLAYERS];
                self.promised[seat] = log.reach(from, PIECE_BYTES);
                piece[seat] = from..self.promised[seat];
                send(Packet::Piece(self.write(sim, 0, &piece)));
            }
            send(Packet::Datagram(self.write(sim, sim.tick, &alone)));
        }
    }

    /// A packet with these stretches, none of which ends before `tick`.
    #[inline]
    fn write<G: Rules>(&mut self, sim: &Simulation<G>, tick: u32, stretches: &[Range<u32>]) -> &[u8] {
        self.writer.clear();
        self.writer.put(self.short_match_id(), MATCH_ID_BITS);
        self.writer.put_gamma(tick.into(), TICK_ORDER);
        if tick == 0 {
            self.writer.put_gamma(sim.countdown.left().as_millis() as u64, COUNTDOWN_ORDER);
        }
        for (log, ticks) in sim.logs.iter().zip(stretches) {
            self.writer.put_gamma((ticks.end - tick).into(), 2);
            self.writer.put_gamma((ticks.end - ticks.start).into(), 0);
            if !ticks.is_empty() {
                log.write(ticks.clone(), &mut self.writer);
            }
        }
        self.writer.finish()
    }

    #[inline]
    fn short_match_id(&self) -> u64 {
        u64::from(self.match_id) % (1 << MATCH_ID_BITS)
    }
}

/// By how many ticks a machine's copy of another's inputs is ahead of its play, given its confirmed tick and how many
/// inputs it has of its own and of the other's. With rollback play is past the confirmed tick, and its own inputs tell
/// how far.
#[inline]
fn margin<G: Rules>(sim: &Simulation<G>, tick: u32, own: u32, others: u32) -> i64 {
    i64::from(others) - i64::from(if sim.config.window > 0 { own } else { tick })
}
