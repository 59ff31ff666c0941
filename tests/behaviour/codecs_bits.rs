//! The bit writer and reader, against `bitvec`.

use crate::codecs::seeded;
use bitvec::prelude::*;
use lync::codec::{BitReader, BitWriter, Sink, Source, low_bits};
use proptest::prelude::*;

type Model = BitVec<u8, Lsb0>;

#[derive(Clone, Debug)]
enum Step {
    Number(u64, u32),
    Bytes(Vec<u8>),
    Bits(Vec<u8>, prop::sample::Index),
    Truncate(prop::sample::Index),
    Finish,
}

fn step() -> impl Strategy<Value = Step> {
    let bytes = || prop::collection::vec(any::<u8>(), 0..100);
    prop_oneof![
        5 => (any::<u64>(), 0..=64u32).prop_map(|(value, bits)| Step::Number(value & low_bits(bits), bits)),
        1 => bytes().prop_map(Step::Bytes),
        1 => (bytes(), any::<prop::sample::Index>()).prop_map(|(bytes, bits)| Step::Bits(bytes, bits)),
        1 => any::<prop::sample::Index>().prop_map(Step::Truncate),
        1 => Just(Step::Finish),
    ]
}

fn number(bits: &BitSlice<u8, Lsb0>) -> u64 {
    if bits.is_empty() { 0 } else { bits.load_le() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_writer_makes_the_bits_that_bitvec_does(steps in prop::collection::vec(step(), 0..20)) {
        let (mut writer, mut model) = (BitWriter::default(), Model::new());
        for step in steps {
            match step {
                Step::Number(value, bits) => {
                    writer.put(value, bits);
                    model.extend_from_bitslice(&value.to_le_bytes().view_bits::<Lsb0>()[..bits as usize]);
                }
                Step::Bytes(bytes) => {
                    writer.put_bytes(&bytes);
                    model.extend_from_raw_slice(&bytes);
                }
                Step::Bits(bytes, bits) => {
                    let bits = bits.index(bytes.len() * 8 + 1);
                    writer.put_bits(&bytes, bits);
                    model.extend_from_bitslice(&bytes.view_bits::<Lsb0>()[..bits]);
                }
                Step::Truncate(bits) => {
                    let bits = bits.index(model.len() + 2);
                    writer.truncate(bits);
                    model.truncate(bits);
                }
                Step::Finish => {
                    writer.finish();
                    model.resize(model.len().next_multiple_of(8), false);
                }
            }
            prop_assert_eq!(writer.len(), model.len());
        }
        model.set_uninitialized(false);
        prop_assert_eq!(writer.into_bytes(), model.into_vec());
    }

    #[test]
    fn the_reader_sees_the_bits_that_bitvec_does(
        bytes in prop_oneof![prop::collection::vec(any::<u8>(), 0..12), prop::collection::vec(any::<u8>(), 0..200)],
        reads in prop::collection::vec((0..4u8, 0..=64usize), 0..30),
    ) {
        let (mut reader, mut model) = (BitReader::new(&bytes), bytes.view_bits::<Lsb0>());
        for (kind, size) in reads {
            let sure = BitReader::PEEK_BITS;
            prop_assert_eq!(reader.peek() & low_bits(sure), number(&model[..model.len().min(sure as usize)]));
            let (got, width) = match kind {
                0 => (reader.take_vec(size).map(|bytes| bytes.into_iter().map(u64::from).collect()), 8),
                1 => {
                    let mut bytes = vec![0; size];
                    (reader.take_bytes(&mut bytes).map(|()| bytes.into_iter().map(u64::from).collect()), 8)
                }
                _ => (reader.take(size as u32).map(|value| vec![value]), size),
            };
            let count = if kind < 2 { size } else { 1 };
            if count * width > model.len() {
                prop_assert!(got.is_err());
                break;
            }
            prop_assert_eq!(got, Ok((0..count).map(|index| number(&model[index * width..][..width])).collect::<Vec<_>>()));
            model = &model[count * width..];
            prop_assert_eq!(reader.remaining(), model.len());
        }
    }
}
