//! The parts of an input that can be pressed.

use lync_codec::{Codec, DecodeError, Describer, Presses, Sink, Source, ValueError};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

/// The serial number of the next press of any button. It lets a sender tell a new press from an old one that it is
/// shown again, as when a game gives `Keys::default()` for a while and then its own keys.
static NEXT_PRESS: AtomicU64 = AtomicU64::new(1);

/// A button in an input. It counts its presses, so it can be told of several between two frames, or of a tap that has
/// no length; a `bool` shows only what is down in each frame.
///
/// Keep the same value from frame to frame, and tell it what the player does.
#[derive(Clone, Copy, Default)]
pub struct Button {
    down: bool,
    presses: Presses,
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
        let last = NEXT_PRESS.fetch_add(1, Ordering::Relaxed);
        let first = if self.presses.count == 0 { last } else { self.presses.first };
        *self = Self { down: false, presses: Presses { count: self.presses.count + 1, first, last } };
    }

    fn level(self) -> Level {
        Level { down: self.down, presses: Level::short_count(self.presses.count) }
    }
}

impl PartialEq for Button {
    fn eq(&self, other: &Self) -> bool {
        self.level() == other.level()
    }
}

impl Eq for Button {}

impl fmt::Debug for Button {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Button").field("down", &self.down).field("presses", &self.presses.count).finish()
    }
}

#[diagnostic::do_not_recommend]
impl Codec for Button {
    const MAX_BITS: usize = Level::BUTTON_BITS as usize;

    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError> {
        sink.note_control(Some(self.presses));
        sink.put(self.level().code(), Level::BUTTON_BITS);
        Ok(())
    }

    fn decode(source: &mut impl Source) -> Result<Self, DecodeError> {
        let Level { down, presses } = Level::from_code(source.take(Level::BUTTON_BITS)?);
        Ok(Self { down, presses: Presses { count: presses.into(), ..Presses::default() } })
    }

    fn describe(describer: &mut Describer) {
        describer.codec("button", Self::MAX_BITS, Self::MAX_BITS);
    }

    fn same(&self, other: &Self) -> bool {
        self == other
    }
}

/// A control as it is encoded. A `bool` has only the first bit.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Level {
    pub down: bool,
    /// Zero until the first press, and then from 1 to [`CYCLE`](Self::CYCLE), round and round. So going back to the
    /// default never looks like a press.
    pub presses: u8,
}

impl Level {
    pub const BUTTON_BITS: u32 = 4;
    pub const CYCLE: u64 = 7;

    pub fn short_count(count: u64) -> u8 {
        count.checked_sub(1).map_or(0, |earlier| earlier % Self::CYCLE + 1) as u8
    }

    pub fn is_pressed_since(self, before: Self) -> bool {
        if self.presses > 0 { self.presses != before.presses } else { self.down && !before.down }
    }

    pub fn code(self) -> u64 {
        u64::from(self.presses) << 1 | u64::from(self.down)
    }

    pub fn from_code(code: u64) -> Self {
        Self { down: code & 1 == 1, presses: (code >> 1) as u8 }
    }
}

/// A part of an input that can be pressed: a `bool` or a [`Button`].
pub trait Control: Copy {
    /// Whether it is down.
    fn is_down(self) -> bool;

    /// Whether it has been pressed since it was as `before`.
    fn is_pressed_since(self, before: Self) -> bool;

    /// Whether it has been released since it was as `before`.
    fn is_released_since(self, before: Self) -> bool {
        if self.is_pressed_since(before) {
            before.is_down() || !self.is_down()
        } else {
            before.is_down() && !self.is_down()
        }
    }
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
        self.presses.count > 0 && self.level().presses != before.level().presses
    }
}
