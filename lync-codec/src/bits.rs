//! Strings of bits, least significant bit first.

use crate::DecodeError;

/// Takes the numbers that a codec produces. One `encode` thus serves writing, checking and measuring.
pub trait Sink {
    /// Whether it stands for a set, whose records cannot have some attributes inside them.
    #[doc(hidden)]
    const IS_RECORD: bool = false;

    /// Whether it wants to be told of [fields](Self::enter_field).
    #[doc(hidden)]
    const FOLLOWS_FIELDS: bool = false;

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

    /// Whether the bits are for a hash or a snapshot. A codec that rounds or clamps then puts the value as it is, in
    /// any number of bits, so that no difference is hidden. Only an [exact source](Source::is_exact) reads them.
    #[inline]
    fn is_exact(&self) -> bool {
        false
    }

    /// Says that what follows, until the matching [`leave_field`](Self::leave_field), is a field of a derived type.
    #[doc(hidden)]
    fn enter_field(&mut self, _name: &'static str) {}

    #[doc(hidden)]
    fn leave_field(&mut self) {}

    /// Says that the next number is something that a player can press: a `bool`, or a button with this history.
    #[doc(hidden)]
    #[inline(always)]
    fn note_control(&mut self, _presses: Option<Presses>) {}
}

/// The presses that a button has counted. Every press in a process has a serial number, which rises from 1.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Presses {
    pub count: u64,
    /// The serial numbers of the first and the last of them. Both are zero in a button that was decoded.
    pub first: u64,
    pub last: u64,
}

/// Hands a codec the numbers that it put into a [`Sink`].
pub trait Source {
    /// Gives a number of `bits` bits, at most 64.
    fn take(&mut self, bits: u32) -> Result<u64, DecodeError>;

    /// How many bits are left. A decoder checks a length against this before it allocates.
    fn remaining(&self) -> usize;

    /// Whether the bits were put into an [exact sink](Sink::is_exact).
    #[inline]
    fn is_exact(&self) -> bool {
        false
    }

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
    if bits < 64 { (1 << bits) - 1 } else { u64::MAX }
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
        match whole.as_chunks::<8>().0 {
            words if words.len() > 4 => self.put_words(words),
            words => words.iter().for_each(|word| self.put(u64::from_le_bytes(*word), 64)),
        }
        let tail = (bits % 64) as u32;
        self.put(load(rest) & low_bits(tail), tail);
    }

    /// Appends at least one word, in a loop that carries nothing from round to round and so is vectorised.
    fn put_words(&mut self, words: &[[u8; 8]]) {
        let (start, used) = (self.bytes.len(), self.used);
        self.bytes.extend_from_slice(words.as_flattened());
        if used > 0 {
            let (to, word) = (self.bytes[start..].as_chunks_mut::<8>().0, |bytes: &[u8; 8]| u64::from_le_bytes(*bytes));
            to[0] = (self.word | word(&words[0]) << used).to_le_bytes();
            for ((to, low), high) in to[1..].iter_mut().zip(words).zip(&words[1..]) {
                *to = (word(low) >> (64 - used) | word(high) << used).to_le_bytes();
            }
            self.word = word(&words[words.len() - 1]) >> (64 - used);
        }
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
        if bytes.len() <= 8 {
            self.put(load(bytes), 8 * bytes.len() as u32);
        } else {
            self.put_bits(bytes, 8 * bytes.len());
        }
    }
}

/// The first eight bytes as a number, with zeros for those that are missing.
#[inline]
fn load(bytes: &[u8]) -> u64 {
    // Two reads that overlap cover any length without a loop.
    if let Some(word) = bytes.first_chunk() {
        u64::from_le_bytes(*word)
    } else if let (Some(low), Some(high)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u64::from(u32::from_le_bytes(*low)) | u64::from(u32::from_le_bytes(*high)) << (8 * (bytes.len() - 4))
    } else if let (Some(&low), Some(high)) = (bytes.first(), bytes.last_chunk()) {
        u64::from(low) | u64::from(u16::from_le_bytes(*high)) << (8 * (bytes.len() - 2))
    } else {
        bytes.first().copied().map_or(0, u64::from)
    }
}

/// Reads what a [`BitWriter`] wrote.
#[derive(Clone, Debug)]
pub struct BitReader<'a> {
    bytes: &'a [u8],
    position: usize,
    /// The last seven bytes, or all if there are fewer, since a whole word cannot be read from there.
    tail: u64,
}

impl<'a> BitReader<'a> {
    /// How many bits [`peek`](Self::peek) is sure to show.
    pub const PEEK_BITS: u32 = 57;

    /// A reader at the first bit of `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        let tail = bytes.last_chunk().map_or_else(|| load(bytes), |word| u64::from_le_bytes(*word) >> 8);
        Self { bytes, position: 0, tail }
    }

    /// The next bits without taking them, with zeros past the end.
    #[inline]
    pub fn peek(&self) -> u64 {
        self.peek_at(self.position)
    }

    /// What [`peek`](Self::peek) showed `bits` bits ago. With it a run of known length is [skipped](Self::skip) once,
    /// and then read with no check for its end.
    #[doc(hidden)]
    #[inline]
    pub fn peek_back(&self, bits: usize) -> u64 {
        self.peek_at(self.position - bits)
    }

    #[inline]
    fn peek_at(&self, position: usize) -> u64 {
        let start = position / 8;
        match self.bytes.get(start..start + 8).and_then(<[u8]>::first_chunk) {
            Some(word) => u64::from_le_bytes(*word) >> (position % 8),
            None => self.tail >> (position - self.bytes.len().saturating_sub(7) * 8),
        }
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
        if self.is_finished() { Ok(()) } else { Err(DecodeError::left_over(self.remaining())) }
    }

    #[inline]
    pub(crate) fn is_finished(&self) -> bool {
        self.remaining() < 8 && self.peek() == 0
    }
}

impl Source for BitReader<'_> {
    #[inline(always)]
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
        let (start, shift) = (self.position / 8, self.position % 8);
        self.skip(bytes.len() * 8)?;
        let from = &self.bytes[start..];
        if shift == 0 {
            bytes.copy_from_slice(&from[..bytes.len()]);
        } else {
            // Each byte is made of two neighbours and nothing else, so the loop is vectorised.
            for ((to, low), high) in bytes.iter_mut().zip(from).zip(&from[1..]) {
                *to = low >> shift | high << (8 - shift);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn take_vec(&mut self, len: usize) -> Result<Vec<u8>, DecodeError> {
        let (start, shift) = (self.position / 8, self.position % 8);
        self.skip(len.saturating_mul(8))?;
        let from = &self.bytes[start..];
        if shift == 0 {
            return Ok(from[..len].to_vec());
        }
        Ok(from[..len].iter().zip(&from[1..=len]).map(|(low, high)| low >> shift | high << (8 - shift)).collect())
    }
}
