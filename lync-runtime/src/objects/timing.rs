//! The times that an owner gives its moves, in a set that is drawn smoothly.

use lync_derive::Codec;
use std::time::Duration;

/// A moment on an owner's own clock, in 64ths of a tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct OwnerTime(pub i64);

impl OwnerTime {
    /// The units in one tick.
    pub const TICK: i64 = 64;

    pub fn of(time: Duration, tick_hz: u32) -> Self {
        Self((time.as_secs_f64() * f64::from(tick_hz) * Self::TICK as f64).round() as i64)
    }

    pub fn ticks(self) -> f64 {
        self.0 as f64 / Self::TICK as f64
    }
}

/// When an owner gave the interpolated fields of a write their values.
#[derive(Codec, Clone, Copy)]
#[lync(crate = crate::api)]
pub(super) struct Timing {
    /// The [`OwnerTime`] of the write. On the wire it is counted from that of the batch's last timed write.
    #[lync(varint)]
    pub at: i64,
    /// How long the object had been moving by then, or `None` if that is too long to matter.
    pub moving_for: Option<u16>,
    /// Whether the owner has lately lost datagrams.
    pub is_lossy: bool,
}

/// Tells an object's motion from its rests, by the times at which its owner writes the interpolated fields.
#[derive(Default)]
pub(super) struct Motion {
    /// When it set off, and when it last moved.
    span: Option<(OwnerTime, OwnerTime)>,
    /// The time in its last write that was sent.
    sent: Option<OwnerTime>,
    /// Whether it has since been moved by less than its codecs show.
    creeps: bool,
}

impl Motion {
    /// Writes that are further apart than this are separate moves. It allows for a game that writes ten times a second.
    const LONGEST_STEP: Duration = Duration::from_millis(120);
    /// By then the start of a motion has been played, or is too late to be.
    const LONG: Duration = Duration::from_millis(300);

    pub fn moved(&mut self, now: OwnerTime, tick_hz: u32) {
        // The server takes two writes with one time for a write and its repeat.
        let now = self.sent.map_or(now, |sent| now.max(OwnerTime(sent.0 + 1)));
        // The long gaps of a slow crawl would make the server wait, for a motion that nobody can see.
        let longest = if self.creeps { 0 } else { OwnerTime::of(Self::LONGEST_STEP, tick_hz).0 };
        let start = match self.span {
            Some((start, last)) if now.0 - last.0 <= longest.max(OwnerTime::TICK * 3 / 2) => start,
            _ => OwnerTime(now.0 - OwnerTime::TICK),
        };
        (self.span, self.creeps) = (Some((start, now)), false);
    }

    /// A jump is not timed, so what follows it must not be taken for the sequel of what came before.
    pub fn jumped(&mut self) {
        self.span = self.span.map(|(_, last)| (last, last));
    }

    pub fn crept(&mut self) {
        self.creeps = true;
    }

    /// The timing of a write that is being sent, unless the object has never moved.
    pub fn stamp(&mut self, tick_hz: u32, is_lossy: bool) -> Option<Timing> {
        let (start, at) = self.span?;
        self.sent = Some(at);
        let long = OwnerTime::of(Self::LONG, tick_hz).0.max(4 * OwnerTime::TICK);
        let moving_for = u16::try_from(at.0 - start.0).ok().filter(|&time| i64::from(time) < long);
        Some(Timing { at: at.0, moving_for, is_lossy })
    }
}
