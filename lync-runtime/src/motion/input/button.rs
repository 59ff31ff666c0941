//! A control whose presses cannot be missed.

use lync_codec::{Codec, DecodeError, Describer, Sink, Source, ValueError};

const COUNT_BITS: u32 = 3;

/// A button in an input. It counts its presses, so the server sees one that fell between two ticks or whose input
/// came late; a `bool` shows only what was down when each tick's input was made.
///
/// Keep the same value from frame to frame, and tell it what the player does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Button {
    down: bool,
    presses: u8,
}

impl Button {
    /// Says whether the button is down now.
    pub fn set(&mut self, down: bool) {
        if down && !self.down {
            self.tap();
        }
        self.down = down;
    }

    /// Counts a press and its release.
    pub fn tap(&mut self) {
        *self = Self { down: false, presses: (self.presses + 1) % (1 << COUNT_BITS) };
    }
}

#[diagnostic::do_not_recommend]
impl Codec for Button {
    const MAX_BITS: usize = 1 + COUNT_BITS as usize;

    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError> {
        sink.put(u64::from(self.presses) << 1 | u64::from(self.down), 1 + COUNT_BITS);
        Ok(())
    }

    fn decode(source: &mut impl Source) -> Result<Self, DecodeError> {
        source.take(1 + COUNT_BITS).map(|code| Self { down: code & 1 == 1, presses: (code >> 1) as u8 })
    }

    fn describe(describer: &mut Describer) {
        describer.codec("button", Self::MAX_BITS, Self::MAX_BITS);
    }

    fn same(&self, other: &Self) -> bool {
        self == other
    }
}

/// A part of an input that can be pressed: a `bool` or a [`Button`].
pub trait Control: Copy {
    /// Whether it is down.
    fn is_down(self) -> bool;

    /// Whether it has been pressed since it was as `before`.
    fn is_pressed_since(self, before: Self) -> bool;
}

impl Control for bool {
    fn is_down(self) -> bool {
        self
    }

    fn is_pressed_since(self, before: Self) -> bool {
        self && !before
    }
}

impl Control for Button {
    fn is_down(self) -> bool {
        self.down
    }

    fn is_pressed_since(self, before: Self) -> bool {
        self.presses != before.presses
    }
}
