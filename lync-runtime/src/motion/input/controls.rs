//! Finding and changing the controls of an input, whatever its type, by way of its encoding.

use super::button::Level;
use lync_codec::{BitReader, BitWriter, Codec, DecodeError, Presses, Sink, ValueError};
use smallvec::SmallVec;

/// Names a control by the fields that lead to it, so that it keeps its name when an `Option` or a list before it
/// changes size. Both sides work out the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct ControlId(pub u32);

impl ControlId {
    /// One step of FNV-1a.
    fn mix(self, word: u32) -> Self {
        Self((self.0 ^ word).wrapping_mul(0x0100_0193))
    }
}

/// Where a control is in an encoding.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub id: ControlId,
    /// `None` for a `bool`.
    pub presses: Option<Presses>,
    bit: usize,
}

impl Site {
    fn bits(self) -> std::ops::Range<usize> {
        self.bit..self.bit + if self.presses.is_some() { Level::BUTTON_BITS as usize } else { 1 }
    }
}

/// An input that has been checked against its codec.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Encoded {
    pub bytes: Vec<u8>,
    pub bits: usize,
}

impl Encoded {
    pub fn decode<I: Codec>(&self) -> Result<I, DecodeError> {
        I::decode(&mut BitReader::new(&self.bytes))
    }

    pub fn level(&self, site: Site) -> Level {
        let bits = site.bits().rev().map(|bit| self.bytes[bit / 8] >> (bit % 8) & 1);
        Level::from_code(bits.fold(0, |code, bit| code << 1 | u64::from(bit)))
    }

    pub fn set_level(&mut self, site: Site, level: Level) {
        for (place, bit) in site.bits().enumerate() {
            let byte = &mut self.bytes[bit / 8];
            *byte = *byte & !(1 << (bit % 8)) | ((level.code() >> place & 1) as u8) << (bit % 8);
        }
    }
}

/// An encoded input, and its controls.
#[derive(Clone, Default)]
pub(super) struct Controls {
    pub encoded: Encoded,
    pub sites: Vec<Site>,
}

impl Controls {
    pub fn of<I: Codec>(input: &I) -> Result<Self, ValueError> {
        let mut finder = Finder::default();
        input.encode(&mut finder)?;
        Ok(Self { encoded: Encoded { bits: finder.out.len(), bytes: finder.out.into_bytes() }, sites: finder.sites })
    }

    pub fn levels(&self) -> impl Iterator<Item = (ControlId, Level)> {
        self.sites.iter().map(|&site| (site.id, self.encoded.level(site)))
    }
}

/// A field that is being encoded, and how many fields and controls it has had so far.
#[derive(Clone, Copy, Default)]
struct Scope {
    id: ControlId,
    children: u32,
}

impl Scope {
    fn next_child(&mut self) -> ControlId {
        self.children += 1;
        self.id.mix(self.children)
    }
}

#[derive(Default)]
struct Finder {
    out: BitWriter,
    sites: Vec<Site>,
    scope: Scope,
    outer_scopes: SmallVec<[Scope; 4]>,
}

impl Sink for Finder {
    const FOLLOWS_FIELDS: bool = true;

    fn put(&mut self, value: u64, bits: u32) {
        self.out.put(value, bits);
    }

    fn put_bytes(&mut self, bytes: &[u8]) {
        self.out.put_bytes(bytes);
    }

    fn enter_field(&mut self, name: &'static str) {
        let id = name.bytes().fold(self.scope.next_child(), |id, byte| id.mix(byte.into()));
        self.outer_scopes.push(std::mem::replace(&mut self.scope, Scope { id, children: 0 }));
    }

    fn leave_field(&mut self) {
        self.scope = self.outer_scopes.pop().unwrap_or_default();
    }

    fn note_control(&mut self, presses: Option<Presses>) {
        let id = self.scope.next_child().mix(presses.is_some().into());
        self.sites.push(Site { id, presses, bit: self.out.len() });
    }
}
