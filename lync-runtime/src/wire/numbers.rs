//! Codes for numbers that are usually small.

use lync_codec::{BitReader, BitWriter, DecodeError, Sink, Source, low_bits};

/// The size of [`WriteNumbers::put_gamma`]'s code.
#[inline]
pub(crate) fn gamma_bits(value: u64, order: u32) -> usize {
    (2 * ((value >> order) + 1).ilog2() + 1 + order) as usize
}

/// [`WriteNumbers::put_gamma`]'s code and its size, for a value below 2^31.
#[inline(always)]
pub(crate) fn gamma(value: u64, order: u32) -> (u64, u32) {
    let shifted = value + (1 << order);
    let bits = shifted.ilog2();
    (((shifted ^ 1 << bits) << 1 | 1) << (bits - order), 2 * bits + 1 - order)
}

/// The value and size of the gamma code that `word` starts with, if that is within its first `bits` bits.
#[inline(always)]
pub(crate) fn gamma_in(word: u64, bits: u32, order: u32) -> Option<(u64, u32)> {
    let zeros = word.trailing_zeros();
    let (width, size) = (zeros + order, 2 * zeros + 1 + order);
    (size <= bits).then(|| ((word >> (zeros + 1) & ((1 << width) - 1) | 1 << width) - (1 << order), size))
}

/// Maps 0, -1, 1, -2 and so on to 0, 1, 2, 3.
#[inline]
pub fn zigzag(value: i64) -> u64 {
    (value << 1 ^ value >> 63) as u64
}

/// Undoes [`zigzag`].
#[inline]
pub fn unzigzag(value: u64) -> i64 {
    (value >> 1) as i64 ^ -((value & 1) as i64)
}

/// Writes the variable-length codes of the wire format.
pub trait WriteNumbers {
    /// An exponential Golomb code for a value below 2^56; those below 2^`order` take `order + 1` bits.
    fn put_gamma(&mut self, value: u64, order: u32);
    /// A signed value of any size: its length, then its bits.
    fn put_signed(&mut self, value: i64);
}

impl WriteNumbers for BitWriter {
    #[inline(always)]
    fn put_gamma(&mut self, value: u64, order: u32) {
        if value < 1 << 31 {
            let (code, bits) = gamma(value, order);
            self.put(code, bits);
        } else {
            put_long_gamma(self, value, order);
        }
    }

    #[inline(always)]
    fn put_signed(&mut self, value: i64) {
        let code = zigzag(value);
        let bits = u64::BITS - code.leading_zeros();
        self.put_gamma(bits.into(), 2);
        self.put(code & low_bits(bits.saturating_sub(1)), bits.saturating_sub(1));
    }
}

#[cold]
fn put_long_gamma(out: &mut BitWriter, value: u64, order: u32) {
    let shifted = value + (1 << order);
    let bits = shifted.ilog2();
    out.put(1 << (bits - order), bits - order + 1);
    out.put(shifted & low_bits(bits), bits);
}

/// Reads what [`WriteNumbers`] wrote.
pub trait ReadNumbers {
    /// The number of zeros before the next one, all of which it takes.
    fn take_unary(&mut self) -> Result<u32, DecodeError>;
    /// Reads what [`WriteNumbers::put_gamma`] wrote.
    fn take_gamma(&mut self, order: u32) -> Result<u64, DecodeError>;
    /// A gamma code whose value must be at most `max`.
    fn take_at_most(&mut self, order: u32, max: usize, what: &str) -> Result<usize, DecodeError>;
    /// Reads what [`WriteNumbers::put_signed`] wrote.
    fn take_signed(&mut self) -> Result<i64, DecodeError>;
}

impl ReadNumbers for BitReader<'_> {
    #[inline(always)]
    fn take_unary(&mut self) -> Result<u32, DecodeError> {
        let mut zeros = 0u32;
        loop {
            let run = self.peek().trailing_zeros();
            if run < Self::PEEK_BITS {
                self.skip(run as usize + 1)?;
                return Ok(zeros + run);
            }
            self.skip(Self::PEEK_BITS as usize)?;
            zeros += Self::PEEK_BITS;
        }
    }

    #[inline(always)]
    fn take_gamma(&mut self, order: u32) -> Result<u64, DecodeError> {
        match gamma_in(self.peek(), Self::PEEK_BITS, order) {
            Some((value, bits)) => self.skip(bits as usize).map(|()| value),
            None => take_long_gamma(self, order),
        }
    }

    #[inline(always)]
    fn take_at_most(&mut self, order: u32, max: usize, what: &str) -> Result<usize, DecodeError> {
        match self.take_gamma(order)? {
            value if value <= max as u64 => Ok(value as usize),
            value => Err(too_large(what, value, max)),
        }
    }

    #[inline]
    fn take_signed(&mut self) -> Result<i64, DecodeError> {
        match self.take_at_most(2, 64, "a number's length")? as u32 {
            0 => Ok(0),
            bits => Ok(unzigzag(self.take(bits - 1)? | 1 << (bits - 1))),
        }
    }
}

#[cold]
fn take_long_gamma(input: &mut BitReader, order: u32) -> Result<u64, DecodeError> {
    let bits = input.take_unary()? + order;
    if bits > 56 {
        return Err(DecodeError::invalid("a number is too long"));
    }
    Ok((input.take(bits)? | 1 << bits) - (1 << order))
}

#[cold]
fn too_large(what: &str, value: u64, max: usize) -> DecodeError {
    DecodeError::invalid(format_args!("{what} is {value}, but can be at most {max}"))
}

/// The number with these low 16 bits that is nearest to `near`.
#[inline]
pub fn widen(low: u64, near: u64) -> u64 {
    near.saturating_add_signed(((low as u16).wrapping_sub(near as u16) as i16).into())
}
