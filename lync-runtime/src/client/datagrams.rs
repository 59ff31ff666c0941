//! The server's datagrams, which can overtake the stream.
//!
//! A datagram is applied at once to every record that the client holds. If it also names records whose adds may still
//! be on the stream, it is kept as *early*, and is applied again when more of the stream has come. So the server can
//! count on every value that was acknowledged, and a late add stalls no other record.

use super::whole_ticks::WholeTickTracker;
use crate::parts::Section;
use crate::wire::{BodyHeader, Peer, ReadNumbers, Waiting, next_section, take_message};
use crate::{ClientParts, Reason, Received, Tick};
use lync_codec::{BitReader, Source};
use std::collections::VecDeque;
use std::time::Duration;

/// With this many early datagrams kept, another that is ahead of the stream is applied but not acknowledged. The server
/// then counts it as lost, and sends its values again.
const MAX_EARLY: usize = 512;
const MAX_CLAIMS: usize = 16;

/// A datagram that is to be applied again.
struct EarlyDatagram {
    body: BodyHeader,
    bytes: Box<[u8]>,
    /// Where its sections start, in bits.
    start: usize,
}

/// The server's word that the client has everything through `body.tick`, if it has the datagrams from `first` to
/// that one, and the state frame of the tick `state`.
struct CompletionClaim {
    body: BodyHeader,
    first: u64,
    state: Tick,
}

#[derive(Default)]
pub(super) struct Datagrams {
    /// In the order of arrival. Applied in that order, each value's low bits are enough to recover it.
    early: VecDeque<EarlyDatagram>,
    /// The last state frame that the early datagrams were tried against.
    tried: Tick,
    claims: VecDeque<CompletionClaim>,
    /// Memory for one lossy message after another.
    message: Vec<u8>,
    pub whole_ticks: WholeTickTracker,
}

impl Datagrams {
    /// Takes in a datagram, and returns its tick.
    pub fn read(
        &mut self,
        bytes: &[u8],
        peer: &mut Peer,
        parts: &mut ClientParts,
        now: Duration,
    ) -> Result<Tick, Reason> {
        let mut input = BitReader::new(bytes);
        let Some(body) = peer.read_header(&mut input, now)? else { return Ok(Tick::ZERO) };
        self.catch_up_with_stream(peer, parts)?;
        let (start, ahead) = (8 * bytes.len() - input.remaining(), is_ahead(body, peer));
        let accepted = !ahead || self.early.len() < MAX_EARLY;
        self.whole_ticks.apply(body, peer);
        let all_applied = self.read_sections(&mut input, body, accepted, parts)?;
        if accepted {
            peer.accept(body);
            if !all_applied {
                // A record that a later state frame has moved takes no value of this tick, so its silence is no rest.
                self.whole_ticks.overtake(peer.state_applied);
            }
            self.whole_ticks.note(body, peer);
            if ahead && !all_applied {
                self.early.push_back(EarlyDatagram { body, bytes: bytes.into(), start });
            }
        }
        Ok(body.tick)
    }

    /// Applies the early datagrams again if a state frame has arrived, and acts on the claims whose conditions are now
    /// met.
    #[inline]
    pub fn catch_up_with_stream(&mut self, peer: &Peer, parts: &mut ClientParts) -> Result<(), Reason> {
        if self.early.is_empty() && self.claims.is_empty() {
            self.tried = peer.state_applied;
            return Ok(());
        }
        self.retry(peer, parts)
    }

    fn retry(&mut self, peer: &Peer, parts: &mut ClientParts) -> Result<(), Reason> {
        if std::mem::replace(&mut self.tried, peer.state_applied) != peer.state_applied {
            for early in std::mem::take(&mut self.early) {
                let mut input = BitReader::new(&early.bytes);
                input.skip(early.start)?;
                self.whole_ticks.apply(early.body, peer);
                if !self.read_sections(&mut input, early.body, false, parts)? && is_ahead(early.body, peer) {
                    self.early.push_back(early);
                }
            }
        }
        let holds = |claim: &CompletionClaim| {
            claim.state <= peer.state_applied && peer.received.has_all(claim.first, claim.body.number)
        };
        if let Some(last) = self.claims.iter().rposition(holds) {
            let tick = self.claims[last].body.tick;
            for (mirror, replica) in &mut parts.sets {
                mirror.complete_through(&mut **replica, tick);
            }
            self.claims.drain(..=last);
        }
        Ok(())
    }

    /// Returns whether every value found its record. Messages and claims are taken only if `first_time`, so that
    /// reading a datagram again does not repeat them.
    fn read_sections(
        &mut self,
        input: &mut BitReader,
        body: BodyHeader,
        first_time: bool,
        parts: &mut ClientParts,
    ) -> Result<bool, Reason> {
        let mut all_applied = true;
        while let Some(section) = next_section(input, parts.sections())? {
            match section {
                Section::Set(set) => {
                    let (mirror, replica) = &mut parts.sets[usize::from(set)];
                    all_applied &= mirror.read_chunk(input, &mut **replica, body.tick)?;
                }
                Section::Pipe(pipe) => {
                    let bytes = take_message(input, &mut self.message)?;
                    if first_time {
                        parts.pipes[usize::from(pipe)].deliver(Received { tick: body.tick, reliable: false, bytes })?;
                    }
                }
                Section::Time => {
                    let first_of_flush = body.number.saturating_sub(input.take_gamma(0)?);
                    let (waiting, needs) = Waiting::read(input, parts.sections())?;
                    if !first_time {
                        continue;
                    }
                    let (is_complete, state) = (waiting == Waiting::Nothing, body.tick - needs.state_age);
                    self.whole_ticks.note_time(body, first_of_flush, state, waiting);
                    if is_complete {
                        let first = body.number.saturating_sub(needs.datagrams);
                        self.claims.push_back(CompletionClaim { body, first, state });
                        self.claims.drain(..self.claims.len().saturating_sub(MAX_CLAIMS));
                    }
                }
            }
        }
        Ok(all_applied)
    }
}

/// Whether state frames from before this datagram may still be on their way. The frame of its own tick does not
/// matter, since that carries the same values.
fn is_ahead(body: BodyHeader, peer: &Peer) -> bool {
    body.tick > peer.state_applied + 1
}
