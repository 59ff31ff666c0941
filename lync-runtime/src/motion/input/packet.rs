//! The two messages of an input pipe, whose bits `docs/wire.md` lists.

use super::controls::{ControlId, Encoded};
use super::playout::Position;
use crate::motion::Moment;
use crate::motion::clock::{Lags, Seen};
use crate::wire::numbers::widen;
use crate::wire::{ReadNumbers, WriteNumbers};
use crate::{MAX_LOSSY, Tick};
use lync_codec::__private::SetNumber;
use lync_codec::{BitReader, BitWriter, Codec, DecodeError, Sink, Source};
use std::iter::Peekable;

const TICK_BITS: u32 = 16;
const MAX_INPUTS: usize = 64;
/// An age, in the parts of a [`Moment`], is sent as a step from the one before it where that fits a byte.
const AGE_BITS: u32 = 22;
const MAX_AGE: i64 = (1 << AGE_BITS) - 1;
/// So many lags fit in a packet beside the largest input. A set past them is rewound as if it had none.
const MAX_LAGS: usize = 16;
/// A client only predicts with the spent controls, so leaving some out can cause nothing worse than a correction.
const MAX_SPENT: usize = 64;

/// One input of a packet.
pub(super) struct Outgoing<'a> {
    pub tick: Tick,
    pub encoded: &'a Encoded,
    /// Zero if the server is known to have used that input.
    pub after: Tick,
    pub seen: &'a Seen,
}

/// Packs inputs for as long as they fit, and leaves the others.
pub(super) fn write<'a>(latest: Tick, inputs: &mut Peekable<impl Iterator<Item = Outgoing<'a>>>) -> Vec<u8> {
    let mut out = BitWriter::default();
    out.put(u64::from(latest.0 as u16), TICK_BITS);
    let mut before = None;
    for _ in 0..MAX_INPUTS {
        let (start, Some(input)) = (out.len(), inputs.peek()) else { break };
        write_input(&mut out, input, before.as_ref(), latest);
        if out.len() >= 8 * MAX_LOSSY {
            out.truncate(start);
            break;
        }
        before = inputs.next();
    }
    out.put_bool(false);
    out.into_bytes()
}

fn write_input(out: &mut BitWriter, input: &Outgoing, before: Option<&Outgoing>, latest: Tick) {
    out.put_bool(true);
    let is_next = input.tick == before.map_or(latest, |before| before.tick - 1);
    out.put_bool(is_next);
    if !is_next {
        out.put_gamma(latest.since(input.tick), 2);
    }
    out.put_bool(input.after > Tick::ZERO);
    if input.after > Tick::ZERO {
        out.put_gamma(input.tick.since(input.after) - 1, 1);
    }
    let is_same = before.is_some_and(|before| before.encoded == input.encoded);
    out.put_bool(is_same);
    if !is_same {
        out.put_bits(&input.encoded.bytes, input.encoded.bits);
    }
    let age_of = |input: &Outgoing| Moment::from(input.tick).0.saturating_sub(input.seen.at.0).clamp(0, MAX_AGE);
    let step = i8::try_from(age_of(input) - before.map_or(0, age_of));
    out.put_bool(step.is_ok());
    match step {
        Ok(step) => out.put((step as u8).into(), 8),
        Err(_) => out.put(age_of(input) as u64, AGE_BITS),
    }
    let has_new_lags = before.map_or(!input.seen.lags.is_empty(), |before| before.seen.lags != input.seen.lags);
    out.put_bool(has_new_lags);
    if has_new_lags {
        out.put_gamma(input.seen.lags.len().min(MAX_LAGS) as u64, 0);
        for &(set, lag) in input.seen.lags.iter().take(MAX_LAGS) {
            out.put_gamma(set.0.into(), 2);
            out.put_gamma(lag.into(), 10);
        }
    }
}

/// Hands each input of a packet to `take`, with its tick, the tick that it comes after, and what was seen.
pub(super) fn read<I: Codec>(
    bytes: &[u8],
    near: Tick,
    mut take: impl FnMut(Tick, &I, Tick, Seen),
) -> Result<(), DecodeError> {
    let mut input = BitReader::new(bytes);
    let latest = Tick(widen(input.take(TICK_BITS)?, near.0));
    let (mut next, mut value, mut age, mut lags) = (latest, None, 0, Lags::new());
    for _ in 0..MAX_INPUTS {
        if !input.take_bool()? {
            break;
        }
        let tick = if input.take_bool()? { next } else { latest - input.take_gamma(2)? };
        let after = if input.take_bool()? { tick - 1 - input.take_gamma(1)? } else { Tick::ZERO };
        if !input.take_bool()? {
            value = Some(I::decode(&mut input)?);
        }
        let value =
            value.as_ref().ok_or_else(|| DecodeError::invalid("the first input of a packet repeats nothing"))?;
        age = if input.take_bool()? { age + i64::from(input.take(8)? as i8) } else { input.take(AGE_BITS)? as i64 };
        if input.take_bool()? {
            lags = read_lags(&mut input)?;
        }
        take(tick, value, after, Seen { at: Moment(Moment::from(tick).0.saturating_sub(age)), lags: lags.clone() });
        next = tick - 1;
    }
    Ok(())
}

fn read_lags(input: &mut BitReader) -> Result<Lags, DecodeError> {
    let mut lags = Lags::new();
    for _ in 0..input.take_at_most(0, MAX_LAGS, "the number of an input's lags")? {
        let set = input.take_at_most(2, u16::MAX.into(), "the number of a set")?;
        lags.push((SetNumber(set as u16), input.take_at_most(10, MAX_AGE as usize, "a set's lag")? as u32));
    }
    Ok(lags)
}

/// What the server says of a client's inputs in each tick.
pub(super) struct Ack {
    /// The server has the input of this tick, and every earlier one that has a press or a release.
    pub complete: Tick,
    pub position: Position,
}

pub(super) fn write_ack(complete: Tick, position: &Position, tick: Tick) -> Vec<u8> {
    let mut out = BitWriter::default();
    out.put_signed(tick.since(position.used) as i64);
    out.put_signed(complete.since(position.used) as i64);
    out.put_bool(position.is_silent);
    out.put_gamma(position.spent.len().min(MAX_SPENT) as u64, 0);
    for id in position.spent.iter().take(MAX_SPENT) {
        out.put(id.0.into(), 32);
    }
    out.into_bytes()
}

pub(super) fn read_ack(bytes: &[u8], tick: Tick) -> Result<Ack, DecodeError> {
    let mut input = BitReader::new(bytes);
    let used = tick - input.take_signed()?.unsigned_abs();
    let complete = Tick(used.0.saturating_add(input.take_signed()?.unsigned_abs()));
    let (is_silent, mut spent) = (input.take_bool()?, Vec::new());
    for _ in 0..input.take_at_most(0, MAX_SPENT, "the number of spent controls")? {
        spent.push(ControlId(input.take(32)? as u32));
    }
    Ok(Ack { complete, position: Position { used, is_silent, spent } })
}
