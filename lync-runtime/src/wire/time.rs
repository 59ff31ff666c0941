//! The time section, which ends the state of each flush in a schema that keeps time.

use super::numbers::{ReadNumbers, WriteNumbers, gamma_bits};
use crate::parts::{Section, Sections};
use lync_codec::__private::SetNumber;
use lync_codec::{BitReader, BitWriter, DecodeError, Sink, Source};
use smallvec::SmallVec;

/// What a flush left waiting for one client.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Waiting {
    Nothing,
    /// Some state. These sets, and no others, have newest values among it.
    State(SmallVec<[SetNumber; 4]>),
    /// Everything, since the client is held.
    Held,
}

/// What a client needs in order to have all that a flush did not leave waiting.
#[derive(Clone, Copy, Default)]
pub(crate) struct Prerequisites {
    /// How many datagrams before the one with the time section are still in flight. It is sent only if nothing
    /// waits.
    pub datagrams: u64,
    /// How many ticks ago the last state frame was sent.
    pub state_age: u64,
}

impl Waiting {
    /// The room that a flush keeps for the section, which may need a datagram of its own.
    pub const RESERVED_BYTES: usize = 10;

    pub(super) fn bits(&self, needs: Prerequisites, sections: Sections) -> usize {
        match self {
            Self::Nothing => 1 + gamma_bits(needs.datagrams, 2) + gamma_bits(needs.state_age, 2),
            Self::State(sets) => 3 + sets.len() * (1 + sections.bits() as usize) + gamma_bits(needs.state_age, 2),
            Self::Held => 2,
        }
    }

    pub(super) fn write(&self, out: &mut BitWriter, needs: Prerequisites, sections: Sections) {
        out.put_bool(*self == Self::Nothing);
        match self {
            Self::Nothing => {
                out.put_gamma(needs.datagrams, 2);
                out.put_gamma(needs.state_age, 2);
            }
            Self::State(sets) => {
                out.put_bool(false);
                for set in sets {
                    out.put_bool(true);
                    out.put(set.0.into(), sections.bits());
                }
                out.put_bool(false);
                out.put_gamma(needs.state_age, 2);
            }
            Self::Held => out.put_bool(true),
        }
    }

    pub fn read(input: &mut BitReader, sections: Sections) -> Result<(Self, Prerequisites), DecodeError> {
        if input.take_bool()? {
            let needs = Prerequisites { datagrams: input.take_gamma(2)?, state_age: input.take_gamma(2)? };
            return Ok((Self::Nothing, needs));
        }
        if input.take_bool()? {
            return Ok((Self::Held, Prerequisites::default()));
        }
        let mut sets = SmallVec::new();
        while input.take_bool()? {
            match sections.section(input.take(sections.bits())? as usize) {
                Some(Section::Set(set)) if !sets.contains(&SetNumber(set)) => sets.push(SetNumber(set)),
                _ => return Err(DecodeError::invalid("the time section names a set twice, or one that there is not")),
            }
        }
        Ok((Self::State(sets), Prerequisites { datagrams: 0, state_age: input.take_gamma(2)? }))
    }
}
