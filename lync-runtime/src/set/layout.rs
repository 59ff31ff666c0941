//! What the untyped half of a set knows about its record type.
//!
//! A newest field whose codec always puts the same sequence of widths is seen as that many *lanes*: plain numbers,
//! of which a datagram carries only the low bits.

use super::options::OwnerRole;
use super::slots::Slots;
use lync_codec::{ClientId, Codec, DecodeError, Delivery, FieldInfo, Fields, Record, Sink, Source, low_bits};
use smallvec::SmallVec;

/// A field with more lanes than this is sent whole.
pub(crate) const MAX_LANES: usize = 16;
/// A page has only as many slots as let all their newest fields fit in this many bits, and so in one datagram.
const PAGE_BITS: usize = 900 * 8;

/// In a set that is predicted as a whole, a newest value is published this many more times after it changes. A client
/// that lost no more flushes in a row than that has every value of a tick as soon as that tick's flush arrives, without
/// waiting a round trip for a repair.
pub(crate) const ECHOES: usize = 6;

pub(crate) type Widths = SmallVec<[u32; 4]>;

/// One newest field.
pub(crate) struct ColumnLayout {
    pub field: usize,
    /// The bits of each lane; none if the field has no fixed layout.
    pub widths: Widths,
    pub hz: Option<u32>,
    pub is_owner_only: bool,
    /// Whether a value that has changed is published again in each of the next [`ECHOES`] flushes.
    pub echoes: bool,
}

pub(crate) struct Layout {
    /// How many fields travel: the record's, and for an object one more, which names its owner.
    pub fields: usize,
    pub newest: Fields,
    /// The newest fields that every viewer gets, which a jump or a move carries without listing them.
    pub shared_newest: Fields,
    pub owner_only: Fields,
    pub references: Fields,
    /// Both of those, whose values differ between viewers.
    pub per_viewer: Fields,
    /// The reference to the record whose owner owns this one.
    pub follows_owner: Option<usize>,
    /// Whether clients predict it with other sets, and so must know which ticks they have whole.
    pub is_in_world: bool,
    /// The newest fields that have lanes.
    pub laned: Fields,
    pub columns: Vec<ColumnLayout>,
    pub page_slots: usize,
    /// The most bytes that a record or a change of one can take.
    pub max_bytes: usize,
}

impl Layout {
    pub fn of<T: Record, C: OwnerRole<T>>() -> Self {
        let owner = FieldInfo { name: "(owner)", delivery: Delivery::Reliable, max_bits: <Option<ClientId>>::MAX_BITS };
        let fields = [T::FIELDS, if C::OWNERS_WRITE { std::slice::from_ref(&owner) } else { &[] }].concat();
        let mut layout = Self::new(&fields, T::OWNER_ONLY, T::REFERENCES, T::field_widths);
        for column in &mut layout.columns {
            column.echoes = C::IS_IN_WORLD;
        }
        Self { follows_owner: T::FOLLOWS_OWNER, is_in_world: C::IS_IN_WORLD, ..layout }
    }

    fn new(
        fields: &[FieldInfo],
        owner_only: Fields,
        references: Fields,
        widths_of: fn(usize) -> Option<Vec<u32>>,
    ) -> Self {
        // A slot can cost its name and its age in a chunk, and each of its fields a length or an escape.
        let (mut columns, mut laned, mut slot_bits) = (Vec::new(), Fields::NONE, 10);
        for (field, info) in fields.iter().enumerate() {
            let Delivery::Newest { hz } = info.delivery else { continue };
            let is_owner_only = owner_only.contains(field);
            let puts = widths_of(field).filter(|_| !is_owner_only).unwrap_or_default();
            let mut widths: Widths = puts.into_iter().flat_map(split).collect();
            if widths.is_empty() || widths.len() > MAX_LANES {
                widths.clear();
                slot_bits += 16;
            } else {
                laned |= Fields::one(field);
            }
            slot_bits += info.max_bits + 3;
            columns.push(ColumnLayout { field, widths, hz, is_owner_only, echoes: false });
        }
        let max_bits = fields.iter().fold(Fields::MAX + 8, |bits, info| bits.saturating_add(info.max_bits));
        let page_slots = (PAGE_BITS / slot_bits).clamp(1, Slots::MAX);
        Self {
            fields: fields.len(),
            newest: Fields::newest(fields),
            shared_newest: Fields::newest(fields).without(owner_only),
            owner_only,
            references,
            per_viewer: owner_only | references,
            follows_owner: None,
            is_in_world: false,
            laned,
            columns,
            page_slots,
            max_bytes: max_bits / 8,
        }
    }

    /// The index among the columns of a newest field.
    #[inline]
    pub fn column(&self, field: usize) -> usize {
        if self.columns.len() == 1 { 0 } else { (self.newest.0 & low_bits(field as u32)).count_ones() as usize }
    }

    pub fn slot_bits(&self) -> u32 {
        bits_to_count(self.page_slots)
    }

    pub fn field_bits(&self) -> u32 {
        bits_to_count(self.fields)
    }
}

fn bits_to_count(values: usize) -> u32 {
    values.next_power_of_two().ilog2()
}

/// The lanes of one `put`: a wide one is two.
fn split(bits: u32) -> impl Iterator<Item = u32> {
    [Some(bits.min(32)), (bits > 32).then(|| bits - 32)].into_iter().flatten()
}

/// Takes the lanes of one value from its field's codec.
#[derive(Default)]
pub(crate) struct Lanes {
    pub values: [u32; MAX_LANES],
    next: usize,
}

impl Lanes {
    #[inline]
    pub fn rewind(&mut self) -> &mut Self {
        self.next = 0;
        self
    }

    #[inline]
    fn advance(&mut self) -> &mut u32 {
        self.next += 1;
        &mut self.values[(self.next - 1) % MAX_LANES]
    }
}

impl Sink for Lanes {
    #[inline]
    fn put(&mut self, value: u64, bits: u32) {
        *self.advance() = value as u32;
        if bits > 32 {
            *self.advance() = (value >> 32) as u32;
        }
    }
}

/// Hands a field's codec the lanes that it once put.
pub(crate) struct LaneReader<'a>(pub &'a [u32]);

impl Source for LaneReader<'_> {
    #[inline]
    fn take(&mut self, bits: u32) -> Result<u64, DecodeError> {
        let mut next = || self.0.split_off_first().map(|&lane| u64::from(lane)).ok_or_else(DecodeError::cut_short);
        Ok(if bits > 32 { next()? | next()? << 32 } else { next()? })
    }

    fn remaining(&self) -> usize {
        32 * self.0.len()
    }
}

/// Calls `run` with `count`, as a constant if it is small, so that the loops over lanes within are unrolled.
#[inline(always)]
pub(crate) fn unrolled<R>(count: usize, mut run: impl FnMut(usize) -> R) -> R {
    match count {
        1 => run(1),
        2 => run(2),
        3 => run(3),
        4 => run(4),
        _ => run(count),
    }
}

/// Calls `run` with a newest field of `T`, as a constant if it is one of the first two, so that its codec is inlined.
#[inline(always)]
pub(crate) fn with_newest<T: Record, R>(field: usize, mut run: impl FnMut(usize) -> R) -> R {
    let newest = const { Fields::newest(T::FIELDS).0 };
    let (first, second) = (newest.trailing_zeros(), (newest & newest.wrapping_sub(1)).trailing_zeros());
    match newest.count_ones() {
        count @ 1.. if count == 1 || field == first as usize => run(first as usize),
        count @ 2.. if count == 2 || field == second as usize => run(second as usize),
        _ => run(field),
    }
}

/// The shorter way from one value of a lane to another, as its `bits` wrap round.
#[inline]
pub(crate) fn step(from: u32, to: u32, bits: u32) -> i32 {
    let unused = u64::BITS - bits.max(1);
    (i64::from(to.wrapping_sub(from)) << unused >> unused) as i32
}
