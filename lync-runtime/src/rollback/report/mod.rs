//! What the server tells a client about a world, beside its records.
//!
//! In each tick a *report* goes in a datagram. It has where the client's spawn ids stand, how many effects have been
//! sent, and the players that the client sees, with what they drive and their inputs. Each part is there only if it has
//! changed since the last report that is known to have arrived, so any one report brings the client up to date. An
//! effect is a reliable message of its own. `docs/wire.md` has the bits.

mod reader;
mod writer;

pub(super) use reader::{Report, Reports};
pub(super) use writer::{Forwarded, ReportWriter};

use crate::wire::{ReadNumbers, WriteNumbers};
use crate::{Error, MAX_LOSSY};
use lync_codec::{BitReader, BitWriter, Codec, DecodeError};
use smallvec::SmallVec;

/// The most players whose inputs one client is told.
pub const MAX_FORWARDED: usize = 256;

/// The records that one player drives: for each, its set's place in the world, and its id.
pub(super) type Driven = SmallVec<[(usize, i64); 2]>;

const EFFECT_COUNT_BITS: u32 = u16::BITS;

fn write_record(out: &mut BitWriter, (set, id): (usize, i64)) {
    out.put_gamma(set as u64, 0);
    out.put_signed(id);
}

fn read_record(input: &mut BitReader, sets: usize) -> Result<(usize, i64), DecodeError> {
    let set = input.take_at_most(0, sets, "a set of a world")?;
    if set == sets {
        return Err(DecodeError::invalid("a world has no such set"));
    }
    Ok((set, input.take_signed()?))
}

pub(super) fn write_effect(set: usize, record: i64, effect: &impl Codec) -> Result<Vec<u8>, Error> {
    let mut out = BitWriter::default();
    write_record(&mut out, (set, record));
    effect.encode(&mut out)?;
    Error::check_size("an effect", out.len().div_ceil(8), MAX_LOSSY)?;
    Ok(out.into_bytes())
}

pub(super) fn read_effect<E: Codec>(bytes: &[u8], sets: usize) -> Result<((usize, i64), E), DecodeError> {
    let mut input = BitReader::new(bytes);
    Ok((read_record(&mut input, sets)?, E::decode(&mut input)?))
}
