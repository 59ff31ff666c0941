//! The inputs that pass between the host and one guest, and what their passing shows: a lead, or silence.
//!
//! A packet has the same form both ways: the sender's tick and, for each seat, how many inputs the sender has and the
//! last of them. The counts are the acknowledgements, and every input is in every packet until it is acknowledged, so a
//! loss costs one frame and no round trip. A backlog that is too large for a datagram goes on the stream.

use super::play::Play;
use super::track::take_number;
use super::{MAX_INPUT_BYTES, MAX_PLAYERS, MAX_TICKS, Rules, Seat};
use lync_codec::{BitReader, BitWriter, ClientId, Codec, DecodeError, Sink, Source};
use lync_runtime::__private::WriteNumbers;
use lync_runtime::MAX_LOSSY;
use std::ops::Range;
use std::time::Duration;

const ROUND_BITS: u32 = 4;
const TICK_ORDER: u32 = 14;
/// What a datagram has for inputs, beside the counts of eight seats.
const DATAGRAM_ROOM: usize = MAX_LOSSY - 100;
/// The inputs in one piece of a backlog, of which each seat has one on its way at a time.
pub(super) const PIECE_BYTES: usize = 2 * MAX_INPUT_BYTES;
/// One packet moves the estimate of the lead by this share, and counts for this many ticks at most.
const LEAD_GAIN: f64 = 1.0 / 16.0;
const MAX_LEAD: f64 = 4.0;
/// Until a peer has been heard, one frame counts for at most this much of its silence. The rest was this machine loading
/// or waiting in a menu, before the peer had anything to answer.
const LONGEST_EARLY_FRAME: Duration = Duration::from_millis(100);

/// A packet to send.
pub(super) enum Packet<'a> {
    Datagram(&'a [u8]),
    Piece(&'a [u8]),
}

pub(super) struct Link {
    pub round: u8,
    own: Seat,
    peer: Seat,
    /// How many of each seat's inputs the peer has, and how many it will have once the stream has arrived.
    acked: [u32; MAX_PLAYERS],
    promised: [u32; MAX_PLAYERS],
    /// Whether those are known. Until they are, only counts are sent.
    primed: bool,
    /// The latest tick that the peer has told of, and how many of this machine's inputs it then had in hand.
    pub peer_tick: u32,
    peer_margin: u32,
    /// How many ticks this machine is ahead of the peer.
    pub lead: f64,
    /// Whether a packet has come since the last look, and whether the peer has got any further.
    heard: bool,
    moved: bool,
    alive_at: Duration,
    /// The time of the last look, until the peer has been heard.
    unheard_at: Option<Duration>,
    /// When the last packet left, and the sum of its counts.
    sent: (Duration, u64),
    writer: BitWriter,
}

impl Link {
    pub fn new<G: Rules>(round: u8, own: Seat, peer: Seat, play: &Play<G>) -> Self {
        Self {
            round,
            own,
            peer,
            acked: [play.terms.delay; _],
            promised: [play.terms.delay; _],
            primed: true,
            peer_tick: 0,
            peer_margin: 0,
            lead: 0.0,
            heard: false,
            moved: false,
            alive_at: play.clock,
            unheard_at: Some(play.clock),
            sent: (play.clock, 0),
            writer: BitWriter::default(),
        }
    }

    /// Starts again on a new connection, to a peer that may have forgotten everything.
    pub fn renew<G: Rules>(&mut self, play: &Play<G>) {
        *self = Self { primed: false, alive_at: self.alive_at, ..Self::new(self.round, self.own, self.peer, play) };
    }

    /// Takes in a packet. `guest` is the sender, if this is the host, which trusts it with its own seat alone.
    #[inline]
    pub fn read<G: Rules>(
        &mut self,
        bytes: &[u8],
        play: &mut Play<G>,
        guest: Option<ClientId>,
    ) -> Result<(), DecodeError> {
        let mut input = BitReader::new(bytes);
        if input.take(ROUND_BITS)? != self.round_code() {
            return Ok(());
        }
        let (tick, before) = (take_number(&mut input, TICK_ORDER)?, play.len(self.peer));
        // No guest can have played a tick without the host's input, or have given its own further ahead than the delay.
        let (last_tick, last_input) = match guest {
            Some(_) => (play.len(self.own), (play.len(self.own) + play.terms.delay + 1).min(MAX_TICKS)),
            None => (MAX_TICKS, MAX_TICKS),
        };
        for (seat, track) in play.seats().zip(&mut play.tracks) {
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
                track.read(end - count..end, &mut input, vet)?;
            }
            let acked = &mut self.acked[seat.index()];
            *acked = end.min(track.len()).max(*acked);
            if seat == self.own && tick >= self.peer_tick {
                self.peer_margin = end - tick;
            }
        }
        self.moved |= tick > self.peer_tick || play.len(self.peer) > before;
        (self.peer_tick, self.heard, self.primed) = (tick.max(self.peer_tick), true, true);
        input.finish()
    }

    /// How long the peer has been silent. While it is `awaited`, packets in which it gets no further do not count.
    #[inline]
    pub fn silence<G: Rules>(&mut self, play: &Play<G>, awaited: bool) -> Duration {
        if let Some(before) = self.unheard_at {
            self.alive_at += (play.clock - before).saturating_sub(LONGEST_EARLY_FRAME);
            self.unheard_at = (!self.heard).then_some(play.clock);
        }
        if std::mem::take(&mut self.heard) {
            // The one that is ahead has fewer of the other's inputs in hand. The time on the way is the same for both.
            let lead = (f64::from(self.peer_margin) - f64::from(play.len(self.peer) - play.tick)) / 2.0;
            self.lead += (lead.clamp(-MAX_LEAD, MAX_LEAD) - self.lead) * LEAD_GAIN;
            if std::mem::take(&mut self.moved) || !awaited {
                self.alive_at = play.clock;
            }
        }
        play.clock - self.alive_at
    }

    /// Makes nothing that has come since the last look count as a sign of life.
    pub fn disregard(&mut self) {
        (self.heard, self.moved) = (false, false);
    }

    /// Sends the inputs of `seats` that the peer lacks, if there is news or it is time to repeat them.
    #[inline]
    pub fn send<G: Rules>(&mut self, play: &Play<G>, seats: Range<usize>, mut send: impl FnMut(Packet)) {
        let sum = play.tracks[seats.clone()].iter().map(|track| u64::from(track.len())).sum::<u64>();
        let news = (play.clock, sum + u64::from(play.tick) + 1);
        let repeat_after = (Duration::from_millis(750) / G::HZ).min(play.terms.pause_after / 8);
        if news.1 == self.sent.1 && play.clock - self.sent.0 < repeat_after {
            return;
        }
        self.sent = news;

        let mut tails = [const { 0..0 }; MAX_PLAYERS];
        for (tail, track) in tails.iter_mut().zip(&play.tracks) {
            *tail = track.len()..track.len();
        }
        let (bare, mut crowded) = (tails.clone(), false);
        for seat in seats.clone().filter(|_| self.primed) {
            let (track, from) = (&play.tracks[seat], self.acked[seat].max(self.promised[seat]));
            let share = DATAGRAM_ROOM / seats.len();
            tails[seat].start = from;
            crowded |= !track.surely_fits(from, share) && track.reach(from, share) < track.len();
        }
        if !crowded {
            return send(Packet::Datagram(self.write(play, play.tick, &tails)));
        }
        for seat in seats.filter(|&seat| !tails[seat].is_empty()) {
            let (track, from, mut alone) = (&play.tracks[seat], tails[seat].start, bare.clone());
            if track.reach(from, DATAGRAM_ROOM) == track.len() {
                alone[seat].start = from;
            } else if self.acked[seat] >= self.promised[seat] {
                let mut piece = [const { 0..0 }; MAX_PLAYERS];
                self.promised[seat] = track.reach(from, PIECE_BYTES);
                piece[seat] = from..self.promised[seat];
                send(Packet::Piece(self.write(play, 0, &piece)));
            }
            send(Packet::Datagram(self.write(play, play.tick, &alone)));
        }
    }

    /// A packet with these stretches, none of which ends before `tick`.
    #[inline]
    fn write<G: Rules>(&mut self, play: &Play<G>, tick: u32, stretches: &[Range<u32>]) -> &[u8] {
        self.writer.clear();
        self.writer.put(self.round_code(), ROUND_BITS);
        self.writer.put_gamma(tick.into(), TICK_ORDER);
        for (track, ticks) in play.tracks.iter().zip(stretches) {
            self.writer.put_gamma((ticks.end - tick).into(), 2);
            self.writer.put_gamma((ticks.end - ticks.start).into(), 0);
            if !ticks.is_empty() {
                track.write(ticks.clone(), &mut self.writer);
            }
        }
        self.writer.finish()
    }

    #[inline]
    fn round_code(&self) -> u64 {
        u64::from(self.round) % (1 << ROUND_BITS)
    }
}
