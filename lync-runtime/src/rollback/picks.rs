//! Telling the server which records a client predicts. The player sees those in the present, so `seen_by` must not
//! rewind them. A client sends all its picks, reliably, whenever they change.

use crate::wire::{ReadNumbers, WriteNumbers};
use lync_codec::{BitReader, BitWriter, DecodeError, Sink, Source};

/// The most records of one set that a client lists. With more it says that it predicts all.
const MAX_LISTED: usize = 1024;

/// The records of one set that a client predicts.
#[derive(Clone, PartialEq)]
pub enum Picks {
    /// Every one that it sees.
    All,
    /// Those with these ids, in rising order.
    Only(Vec<i64>),
}

impl Picks {
    /// The picks of a client that predicts `ids` and sees `seen` records.
    pub(super) fn new(ids: impl ExactSizeIterator<Item = i64>, seen: usize) -> Self {
        if ids.len() >= seen || ids.len() > MAX_LISTED { Self::All } else { Self::Only(ids.collect()) }
    }

    /// The message for each set's picks, in order.
    pub(super) fn write(sets: &[Self]) -> Vec<u8> {
        let mut out = BitWriter::default();
        for picks in sets {
            out.put_bool(*picks == Self::All);
            let Self::Only(ids) = picks else { continue };
            out.put_gamma(ids.len() as u64, 1);
            let mut last = 0;
            for &id in ids {
                out.put_signed(id - std::mem::replace(&mut last, id));
            }
        }
        out.into_bytes()
    }

    pub(super) fn read(bytes: &[u8], sets: usize) -> Result<Vec<Self>, DecodeError> {
        let mut input = BitReader::new(bytes);
        let all = (0..sets).map(|_| Self::read_set(&mut input)).collect::<Result<_, _>>()?;
        input.finish().map(|()| all)
    }

    fn read_set(input: &mut BitReader) -> Result<Self, DecodeError> {
        if input.take_bool()? {
            return Ok(Self::All);
        }
        let (mut ids, mut last) = (Vec::new(), 0_i64);
        for _ in 0..input.take_at_most(1, MAX_LISTED, "the records that a client predicts")? {
            last = last.wrapping_add(input.take_signed()?);
            ids.push(last);
        }
        Ok(Self::Only(ids))
    }
}
