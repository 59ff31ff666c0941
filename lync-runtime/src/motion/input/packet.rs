//! The two messages of an input pipe.
//!
//! A client sends the low bits of a tick, then its inputs from that tick backwards. Each is a bit that says whether
//! it is the same as the one before it in the packet, its value if not, and how far behind its tick the client was
//! drawing. The server answers each tick with the low bits of the latest tick that it has an input for.

use crate::motion::Moment;
use crate::wire::numbers::widen;
use crate::{MAX_LOSSY, Tick};
use lync_codec::{BitReader, BitWriter, Codec, DecodeError, Sink, Source};

const TICK_BITS: u32 = 16;
const MAX_INPUTS: usize = 64;
/// An age, in the parts of a [`Moment`], is sent as a step from the one before it where that fits a byte.
const AGE_BITS: u32 = 22;

/// An input that has been checked against its codec.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Encoded {
    pub bytes: Vec<u8>,
    pub bits: usize,
}

/// Packs inputs of consecutive ticks, the latest first, for as long as they fit.
pub(super) fn write<'a>(latest: Tick, inputs: impl Iterator<Item = (&'a Encoded, Moment)>) -> Vec<u8> {
    let (mut out, mut later, mut later_age) = (BitWriter::default(), None, 0);
    out.put(u64::from(latest.0 as u16), TICK_BITS);
    for (back, (input, seen)) in (0..).zip(inputs.take(MAX_INPUTS)) {
        let (start, same) = (out.len(), later.replace(input) == Some(input));
        out.put_bool(true);
        out.put_bool(same);
        if !same {
            out.put_bits(&input.bytes, input.bits);
        }
        let age = Moment::from(latest - back).0.saturating_sub(seen.0).clamp(0, (1 << AGE_BITS) - 1);
        let step = i8::try_from(age - std::mem::replace(&mut later_age, age));
        out.put_bool(step.is_ok());
        match step {
            Ok(step) => out.put((step as u8).into(), 8),
            Err(_) => out.put(age as u64, AGE_BITS),
        }
        if out.len() >= 8 * MAX_LOSSY {
            out.truncate(start);
            break;
        }
    }
    out.put_bool(false);
    out.into_bytes()
}

/// Hands each input of a packet to `take`, with its tick and the moment seen, until that returns `false`.
pub(super) fn read<I: Codec>(
    bytes: &[u8],
    near: Tick,
    mut take: impl FnMut(Tick, &I, Moment) -> bool,
) -> Result<(), DecodeError> {
    let (mut input, mut value, mut age) = (BitReader::new(bytes), None, 0);
    let latest = take_tick(&mut input, near)?;
    for back in 0..MAX_INPUTS as u64 {
        if !input.take_bool()? {
            break;
        }
        if !input.take_bool()? {
            value = Some(I::decode(&mut input)?);
        }
        let value =
            value.as_ref().ok_or_else(|| DecodeError::invalid("the first input of a packet repeats nothing"))?;
        age = if input.take_bool()? { age + i64::from(input.take(8)? as i8) } else { input.take(AGE_BITS)? as i64 };
        if !take(latest - back, value, Moment(Moment::from(latest - back).0 - age)) {
            break;
        }
    }
    Ok(())
}

pub(super) fn write_ack(latest: Tick) -> [u8; 2] {
    (latest.0 as u16).to_le_bytes()
}

pub(super) fn read_ack(bytes: &[u8], near: Tick) -> Result<Tick, DecodeError> {
    take_tick(&mut BitReader::new(bytes), near)
}

/// Reads the low bits of a tick, which is the one with those bits that is nearest to `near`.
fn take_tick(input: &mut BitReader, near: Tick) -> Result<Tick, DecodeError> {
    input.take(TICK_BITS).map(|low| Tick(widen(low, near.0)))
}
