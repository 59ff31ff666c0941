//! Strings of bits, least significant bit first.

use crate::DecodeError;

/// Takes the numbers that a codec produces. One `encode` thus serves writing, checking and measuring.
pub trait Sink {
    /// Takes a number of `bits` bits, at most 64. The bits of `value` above those must be zero.
    fn put(&mut self, value: u64, bits: u32);

    /// Takes whole bytes.
    fn put_bytes(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.put(byte.into(), 8));
    }

    /// Takes one bit.
    #[inline]
    fn put_bool(&mut self, value: bool) {
        self.put(value.into(), 1);
    }

    /// Whether only the widths matter, so that a codec which has checked its value may put zeros for it.
    #[inline]
    fn only_counts(&self) -> bool {
        false
    }
}

/// Hands a codec the numbers that it put into a [`Sink`].
pub trait Source {
    /// Gives a number of `bits` bits, at most 64.
    fn take(&mut self, bits: u32) -> Result<u64, DecodeError>;

    /// How many bits are left. A decoder checks a length against this before it allocates.
    fn remaining(&self) -> usize;

    /// Fills `bytes`.
    fn take_bytes(&mut self, bytes: &mut [u8]) -> Result<(), DecodeError> {
        bytes.iter_mut().try_for_each(|byte| self.take(8).map(|value| *byte = value as u8))
    }

    /// Gives `len` bytes. Nothing is allocated unless they are there.
    #[inline]
    fn take_vec(&mut self, len: usize) -> Result<Vec<u8>, DecodeError> {
        if len > self.remaining() / 8 {
            return Err(DecodeError::cut_short());
        }
        let mut bytes = vec![0; len];
        self.take_bytes(&mut bytes)?;
        Ok(bytes)
    }

    /// Gives one bit.
    #[inline]
    fn take_bool(&mut self) -> Result<bool, DecodeError> {
        Ok(self.take(1)? == 1)
    }
}

/// A number whose lowest `bits` bits are set, for `bits` up to 64.
#[inline]
pub const fn low_bits(bits: u32) -> u64 {
    ((1u128 << bits) - 1) as u64
}

/// The fewest bits that hold every number up to `highest`.
#[inline]
pub const fn bits_for(highest: u64) -> u32 {
    u64::BITS - highest.leading_zeros()
}

/// A [`Sink`] that only counts bits. Encoding into it checks a value against its codec.
#[derive(Clone, Copy, Debug, Default)]
pub struct BitCounter(pub usize);

impl Sink for BitCounter {
    #[inline]
    fn put(&mut self, _: u64, bits: u32) {
        self.0 += bits as usize;
    }

    #[inline]
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.0 += bytes.len() * 8;
    }

    #[inline]
    fn only_counts(&self) -> bool {
        true
    }
}

/// Packs bits into bytes, through an accumulator that spills whole words.
#[derive(Clone, Debug, Default)]
pub struct BitWriter {
    bytes: Vec<u8>,
    word: u64,
    /// How many bits of `word` are in use: always fewer than 64.
    used: u32,
}

impl BitWriter {
    /// An empty writer with room for `bytes` bytes.
    #[inline]
    pub fn with_capacity(bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), word: 0, used: 0 }
    }

    /// The number of bits written.
    #[inline]
    pub fn len(&self) -> usize {
        self.bytes.len() * 8 + self.used as usize
    }

    /// Whether nothing is written.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Forgets everything, and keeps the memory.
    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        (self.word, self.used) = (0, 0);
    }

    /// Forgets all but the first `bits` bits.
    pub fn truncate(&mut self, bits: usize) {
        if bits < self.len() {
            self.finish();
            self.used = (bits % 8) as u32;
            self.word = u64::from(self.bytes[bits / 8]) & low_bits(self.used);
            self.bytes.truncate(bits / 8);
        }
    }

    /// Appends the first `bits` bits of `bytes`.
    #[inline]
    pub fn put_bits(&mut self, bytes: &[u8], bits: usize) {
        let (whole, rest) = bytes.split_at(bits / 64 * 8);
        if !whole.is_empty() {
            let start = self.bytes.len();
            self.bytes.resize(start + whole.len(), 0);
            let (mut carry, used) = (self.word, self.used);
            for (to, from) in self.bytes[start..].as_chunks_mut::<8>().0.iter_mut().zip(whole.as_chunks::<8>().0) {
                let word = u64::from_le_bytes(*from);
                *to = (carry | word << used).to_le_bytes();
                carry = word >> 1 >> (63 - used);
            }
            self.word = carry;
        }
        let tail = (bits % 64) as u32;
        self.put(load(rest) & low_bits(tail), tail);
    }

    /// Pads the last byte with zeros and returns all the bytes. Writing may go on, from that byte boundary.
    #[inline]
    pub fn finish(&mut self) -> &[u8] {
        if self.used > 0 {
            let len = self.bytes.len() + self.used.div_ceil(8) as usize;
            self.bytes.extend_from_slice(&self.word.to_le_bytes());
            self.bytes.truncate(len);
            (self.word, self.used) = (0, 0);
        }
        &self.bytes
    }

    /// Pads the last byte with zeros and gives up the bytes.
    #[inline]
    pub fn into_bytes(mut self) -> Vec<u8> {
        self.finish();
        self.bytes
    }
}

impl Sink for BitWriter {
    #[inline]
    fn put(&mut self, value: u64, bits: u32) {
        debug_assert!(value & !low_bits(bits) == 0, "{value} does not fit in {bits} bits");
        let (word, used) = (self.word | value << self.used, self.used + bits);
        if used < 64 {
            (self.word, self.used) = (word, used);
        } else {
            self.bytes.extend_from_slice(&word.to_le_bytes());
            (self.word, self.used) = (value >> 1 >> (63 - self.used), used - 64);
        }
    }

    #[inline]
    fn put_bytes(&mut self, bytes: &[u8]) {
        self.put_bits(bytes, bytes.len() * 8);
    }
}

/// The first eight bytes as a number, with zeros for those that are missing.
#[inline]
fn load(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// Reads what a [`BitWriter`] wrote.
#[derive(Clone, Debug)]
pub struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
}

impl<'a> BitReader<'a> {
    /// How many bits [`peek`](Self::peek) is sure to show.
    pub const PEEK_BITS: u32 = 57;

    /// A reader at the first bit of `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, position: 0 }
    }

    /// The next bits without taking them, with zeros past the end.
    #[inline]
    pub fn peek(&self) -> u64 {
        load(&self.bytes[self.position / 8..]) >> (self.position % 8)
    }

    /// Passes over `bits` bits.
    #[inline]
    pub fn skip(&mut self, bits: usize) -> Result<(), DecodeError> {
        if bits > self.remaining() {
            return Err(DecodeError::cut_short());
        }
        self.position += bits;
        Ok(())
    }

    /// Succeeds if nothing is left but the zeros that pad the last byte.
    #[inline]
    pub fn finish(&self) -> Result<(), DecodeError> {
        if self.remaining() < 8 && self.peek() == 0 { Ok(()) } else { Err(DecodeError::left_over(self.remaining())) }
    }
}

impl Source for BitReader<'_> {
    #[inline]
    fn take(&mut self, bits: u32) -> Result<u64, DecodeError> {
        let mut value = self.peek();
        if bits > Self::PEEK_BITS {
            self.skip(32)?;
            value = value & low_bits(32) | self.peek() << 32;
            self.skip(bits as usize - 32)?;
        } else {
            self.skip(bits as usize)?;
        }
        Ok(value & low_bits(bits))
    }

    #[inline]
    fn remaining(&self) -> usize {
        self.bytes.len() * 8 - self.position
    }

    #[inline]
    fn take_bytes(&mut self, bytes: &mut [u8]) -> Result<(), DecodeError> {
        let (words, rest) = bytes.as_chunks_mut::<7>();
        for word in words {
            word.copy_from_slice(&self.take(56)?.to_le_bytes()[..7]);
        }
        let last = self.take(rest.len() as u32 * 8)?.to_le_bytes();
        rest.iter_mut().zip(last).for_each(|(to, from)| *to = from);
        Ok(())
    }
}
