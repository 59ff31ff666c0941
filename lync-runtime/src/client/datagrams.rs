//! The server's datagrams, which can overtake the stream.
//!
//! A datagram is applied at once to every record that the client holds. If it also names records whose adds may
//! still be on the stream, it is parked, and applied again when more of the stream has come. The server can thus
//! count on every acknowledged value, and a late add stalls no other record.

use super::whole::Wholeness;
use crate::parts::Section;
use crate::wire::{Body, Peer, ReadNumbers, next_section, take_message};
use crate::{ClientParts, Reason, Received, Tick};
use lync_codec::{BitReader, Source};
use std::collections::VecDeque;
use std::time::Duration;

/// Past this many parked datagrams, those that might need parking are applied but count as lost.
const MAX_PARKED: usize = 512;
const MAX_CLAIMS: usize = 16;

/// A datagram that is to be applied again.
struct Parked {
    body: Body,
    bytes: Box<[u8]>,
    /// Where its sections start, in bits.
    start: usize,
}

/// The server's word that the client has everything through `body.tick`, if it has the datagrams from `first` to
/// that one, and the state frame of the tick `state`.
struct Claim {
    body: Body,
    first: u64,
    state: Tick,
}

#[derive(Default)]
pub(super) struct Datagrams {
    /// In the order of arrival, in which each value's low bits are sure to be enough.
    parked: VecDeque<Parked>,
    /// The last state frame that the parked datagrams were tried against.
    tried: Tick,
    claims: VecDeque<Claim>,
    /// The latest datagram that made a claim.
    ended: Option<Body>,
    pub wholeness: Wholeness,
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
        self.settle(peer, parts)?;
        let (start, ahead) = (8 * bytes.len() - input.remaining(), is_ahead(body, peer));
        let accepted = !ahead || self.parked.len() < MAX_PARKED;
        let whole = self.read_sections(&mut input, body, accepted, parts)?;
        if accepted {
            peer.accept(body);
            self.wholeness.note(body, self.ended, peer);
            if ahead && !whole {
                self.parked.push_back(Parked { body, bytes: bytes.into(), start });
            }
        }
        Ok(body.tick)
    }

    /// Applies what the stream has caught up with.
    pub fn settle(&mut self, peer: &Peer, parts: &mut ClientParts) -> Result<(), Reason> {
        if std::mem::replace(&mut self.tried, peer.state_applied) != peer.state_applied {
            for parked in std::mem::take(&mut self.parked) {
                let mut input = BitReader::new(&parked.bytes);
                input.skip(parked.start)?;
                if !self.read_sections(&mut input, parked.body, false, parts)? && is_ahead(parked.body, peer) {
                    self.parked.push_back(parked);
                }
            }
        }
        let holds =
            |claim: &Claim| claim.state <= peer.state_applied && peer.arrivals.has_all(claim.first, claim.body.number);
        if let Some(last) = self.claims.iter().rposition(holds) {
            let tick = self.claims[last].body.tick;
            parts.sets.iter_mut().for_each(|(mirror, replica)| mirror.complete_through(&mut **replica, tick));
            self.claims.drain(..=last);
        }
        Ok(())
    }

    /// Returns whether every value found its record. Only when `first_time` does anything but set state count.
    fn read_sections(
        &mut self,
        input: &mut BitReader,
        body: Body,
        first_time: bool,
        parts: &mut ClientParts,
    ) -> Result<bool, Reason> {
        let mut whole = true;
        while let Some(section) = next_section(input, parts.sections())? {
            match section {
                Section::Set(set) => {
                    let (mirror, replica) = &mut parts.sets[usize::from(set)];
                    whole &= mirror.read_chunk(input, &mut **replica, body.tick)?;
                }
                Section::Pipe(pipe) => {
                    let mut buffer = [0; crate::pipe::MAX_LOSSY_STAMPED];
                    let bytes = take_message(input, &mut buffer)?;
                    if first_time {
                        parts.pipes[usize::from(pipe)].deliver(Received { tick: body.tick, reliable: false, bytes })?;
                    }
                }
                Section::Time if input.take_bool()? => {
                    let first = body.number.saturating_sub(input.take_gamma(2)?);
                    let claim = Claim { body, first, state: body.tick - input.take_gamma(2)? };
                    if first_time {
                        self.ended = self.ended.filter(|ended| ended.tick > body.tick).or(Some(body));
                        self.claims.push_back(claim);
                        self.claims.drain(..self.claims.len().saturating_sub(MAX_CLAIMS));
                    }
                }
                Section::Time => {}
            }
        }
        Ok(whole)
    }
}

/// Whether state frames from before this datagram may still be on their way. The frame of its own tick does not
/// matter, since that carries the same values.
fn is_ahead(body: Body, peer: &Peer) -> bool {
    body.tick > peer.state_applied + 1
}
