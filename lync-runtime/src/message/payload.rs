//! Between values and the bytes of a message.

use crate::pipe::Stamp;
use crate::{Error, Received, Tick};
use lync_codec::{BitReader, BitWriter, ClientId, Codec, DecodeError, ValueError};

/// Encodes one message after another into the same memory.
#[derive(Default)]
pub(super) struct Encoder(BitWriter);

impl Encoder {
    /// The most memory that is kept for the next message, in bits.
    const KEPT_BITS: usize = 8 << 16;

    /// Hands `send` the bytes of what `header` writes, then of `value`.
    #[inline]
    pub fn encode<R>(
        &mut self,
        header: impl FnOnce(&mut BitWriter),
        value: &impl Codec,
        send: impl FnOnce(&[u8]) -> Result<R, Error>,
    ) -> Result<R, Error> {
        self.0.clear();
        header(&mut self.0);
        let outcome = value.encode(&mut self.0).map_err(Error::from).and_then(|()| send(self.0.finish()));
        if self.0.len() > Self::KEPT_BITS {
            self.0 = BitWriter::default();
        }
        outcome
    }
}

/// Why a message was dropped.
pub(super) enum BadMessage {
    Decode(DecodeError),
    Invalid(ValueError),
}

impl From<DecodeError> for BadMessage {
    fn from(error: DecodeError) -> Self {
        Self::Decode(error)
    }
}

impl BadMessage {
    pub fn report(&self, server: &mut crate::Server, client: ClientId, entry: usize) {
        match self {
            Self::Decode(error) => server.reject(client, entry, error.path(), error.reason()),
            Self::Invalid(error) => server.reject(client, entry, error.path(), error.reason()),
        }
    }
}

/// The value that takes up the rest of a message.
#[inline]
pub(super) fn rest<T: Codec>(mut input: BitReader) -> Result<T, DecodeError> {
    let value = T::decode(&mut input)?;
    input.finish().map(|()| value)
}

/// The value that takes up the rest of a client's message, if it passes its `validate` functions.
#[inline]
pub(super) fn validated<T: Codec>(input: BitReader, sender: ClientId) -> Result<T, BadMessage> {
    let value: T = rest(input)?;
    value.validate(sender).map_err(BadMessage::Invalid)?;
    Ok(value)
}

/// A packet whose content has not been read yet.
pub(super) struct UndecodedPacket<'a> {
    /// The tick at which it was sent.
    pub tick: Tick,
    pub serial: u64,
    pub content: BitReader<'a>,
}

#[inline]
pub(super) fn open(packet: Received<'_>, newest: bool) -> Result<UndecodedPacket<'_>, DecodeError> {
    let mut content = BitReader::new(packet.bytes);
    let Stamp { age, serial } = if newest { Stamp::read(&mut content)? } else { Stamp { age: 0, serial: 0 } };
    Ok(UndecodedPacket { tick: packet.tick - age, serial, content })
}
