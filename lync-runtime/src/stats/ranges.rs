//! The values that a set's fields have had, and the codecs that would hold them in fewer bits.

use super::shape::{Leaf, Number, Rounded, Shape, ValueReader, children};
use super::{FieldStats, SetStats, Tighter, ValueStats};
use crate::ids::Row;
use crate::set::{FieldBits, RecordStore};
use lync_codec::{BitReader, BitWriter, Describer, Fields, Line, bits_for};

/// The step that is proposed for a float which has none.
const FLOAT_STEP: f64 = 0.01;

struct Field {
    line: Line,
    shape: Shape,
    leaves: Vec<Leaf>,
    /// The size of all the values that were read.
    bits: u64,
    /// For each lane, the lowest and highest code that was read with its top bit clear, and with it set. Within
    /// each half a code rises or falls with its value, so one between those can widen no range.
    lanes: Vec<[(u32, u32); 2]>,
}

/// The ranges of the values that one set's fields have had since counting began.
pub(crate) struct FieldRanges {
    pub name: String,
    record: &'static str,
    fields: Vec<Field>,
    scratch: BitWriter,
}

impl FieldRanges {
    pub fn new(name: String, store: &dyn RecordStore) -> Self {
        let (record, describe, fields) = store.kind();
        let description =
            Describer::run(|describer| describer.protecting_owner_only(|describer| describer.field(&name, describe)));
        let fields = fields.iter().map(|field| {
            // A codec that was written by hand may say nothing of itself.
            let undescribed = [Line { path: format!("{name}.{}", field.name), codec: String::new(), bits: None }];
            let lines = children(description.lines())
                .find(|lines| lines[0].path == undescribed[0].path)
                .unwrap_or(&undescribed);
            let (line, mut leaves) = (lines[0].clone(), Vec::new());
            let shape = Shape::of(lines, &mut leaves);
            Field { line, shape, leaves, bits: 0, lanes: Vec::new() }
        });
        Self { fields: fields.collect(), name, record, scratch: BitWriter::default() }
    }

    fn read(
        &mut self,
        store: &dyn RecordStore,
        (row, revealed): (Row, Fields),
        index: usize,
        text: Option<&mut String>,
    ) -> Option<()> {
        let field = &mut self.fields[index];
        self.scratch.clear();
        store.encode_fields(row, Fields::one(index), revealed, &mut self.scratch);
        field.bits += if text.is_none() { self.scratch.len() as u64 } else { 0 };
        ValueReader { input: BitReader::new(self.scratch.finish()), leaves: &mut field.leaves, text }.read(&field.shape)
    }

    pub fn observe(&mut self, store: &dyn RecordStore, row: Row, fields: Fields) {
        for index in fields.iter() {
            // An object's owner travels as one more field, which is not among these.
            if self.fields.get(index).is_some_and(|field| !field.leaves.is_empty()) {
                self.read(store, (row, Fields::ANY), index, None);
            }
        }
    }

    /// The codes that have been seen in a field with this many lanes.
    pub fn lanes(&mut self, field: usize, count: usize) -> &mut [[(u32, u32); 2]] {
        let lanes = &mut self.fields[field].lanes;
        lanes.resize(count, [(u32::MAX, 0); 2]);
        lanes
    }

    /// Each field of a record, as text, for a viewer to whom these per-viewer fields are `revealed`.
    pub fn show(&mut self, store: &dyn RecordStore, row: Row, revealed: Fields) -> Vec<String> {
        let show = |index: usize| {
            let mut text = String::new();
            // A rotation's bits mean nothing without its codec, but its type can give the numbers.
            if let (Shape::Opaque(_), Some(numbers)) = (&self.fields[index].shape, store.numbers(row, index)) {
                let numbers = (0..numbers.count().min(16)).map(|at| Rounded(numbers.number(at)).to_string());
                return format!("[{}]", numbers.collect::<Vec<_>>().join(", "));
            }
            if self.read(store, (row, revealed), index, Some(&mut text)).is_none() {
                text += &format!("… <{} bits in all>", store.field_bits(row, index, revealed));
            }
            text
        };
        (0..store.kind().2.len()).map(show).collect()
    }

    pub fn figures(&self, spent: &[FieldBits]) -> SetStats {
        let fields = self.fields.iter().zip(spent).map(|(field, spent)| {
            let values = field.leaves.iter().filter(|leaf| leaf.least <= leaf.greatest).map(|leaf| {
                let round = |value| if leaf.is_whole() { value } else { Rounded(value).rounded() };
                let (least, greatest) = (round(leaf.least), round(leaf.greatest));
                let bits_now = leaf.bits as f64 / leaf.count as f64;
                let tighter = leaf.tightest(least, greatest).filter(|&(_, bits)| f64::from(bits) < bits_now);
                let tighter = tighter.map(|(codec, bits)| {
                    // A datagram has only a number's low bits, which its bounds do not affect, though a step does.
                    let is_float = matches!(leaf.number, Number::Float { .. });
                    let affected = spent.whole + if is_float { spent.low } else { 0 };
                    let share = (bits_now - f64::from(bits)) * leaf.count as f64 / field.bits as f64;
                    Tighter { codec, bits_now, bits, bits_saved: (share * affected as f64).round() as u64 }
                });
                let is_length = matches!(leaf.number, Number::Length { .. });
                ValueStats { path: leaf.path.clone(), is_length, least, greatest, tighter }
            });
            let Line { path, codec, bits } = field.line.clone();
            FieldStats { path, codec, bits, bits_sent: spent.whole + spent.low, values: values.collect() }
        });
        SetStats { name: self.name.clone(), record: self.record, fields: fields.collect() }
    }
}

impl Leaf {
    fn is_whole(&self) -> bool {
        matches!(self.number, Number::Int { .. } | Number::Length { .. } | Number::Varint { .. })
    }

    /// The smallest codec that holds a range, and its bits. There is none if the bounds are too large for a float to be
    /// exact.
    fn tightest(&self, least: f64, greatest: f64) -> Option<(String, u32)> {
        let (reach, bits) = (least.abs().max(greatest.abs()), bits_for((greatest - least) as u64));
        let quant = |step: f64, first: f64, last: f64| {
            let last = last.max(first + 1.0);
            let codec = format!("quant({}..={}, step = {step:?})", Rounded(first * step), Rounded(last * step));
            Some((codec, bits_for((last - first) as u64)))
        };
        match self.number {
            Number::Angle { .. } => None,
            _ if reach >= (1u64 << f64::MANTISSA_DIGITS) as f64 => None,
            Number::Int { .. } | Number::Varint { .. } => Some((format!("int({least}..={greatest})"), bits)),
            Number::Length { .. } => Some((format!("len({least}..={greatest})"), bits)),
            Number::Quant { step, .. } => quant(step, (least / step + 1e-3).floor(), (greatest / step - 1e-3).ceil()),
            Number::Float { bits: 32 } if reach * f64::from(f32::EPSILON) * 2.0 >= FLOAT_STEP => None,
            Number::Float { .. } => quant(FLOAT_STEP, (least / FLOAT_STEP).floor(), (greatest / FLOAT_STEP).ceil()),
        }
    }
}
