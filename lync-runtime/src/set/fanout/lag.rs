//! How far one client is behind on one page's newest fields, after a loss or a wait.
//!
//! A link with no lag needs no cursors of its own: it has been sent every change in the flush that published it, so
//! it has confirmed all through the tick at which its connection's datagrams are resolved.

use super::Cursors;
use super::chunk::Window;
use crate::Tick;

#[derive(Default)]
pub(super) struct Lag {
    /// The changes after this tick are still to be sent.
    unsent_after: Option<Tick>,
    /// So are those after the first of these ticks and through the second, whose datagram was lost.
    lost: Option<(Tick, Tick)>,
    confirmed: Tick,
    /// A flush that sent all that was owed, and whose tick is confirmed once it is resolved with no loss.
    checkpoint: Option<Tick>,
    /// The first such flush since which nothing has had to wait.
    timely_from: Option<Tick>,
    /// A removal or jump from after the first tick went out late, in the state frame of the second. Until the client
    /// has that frame, it may have a later one and still not know of them.
    late: Option<(Tick, Tick)>,
    /// Newest values go on the stream, in frames up to this tick, so a datagram cannot tell what the client holds.
    streamed: Option<Tick>,
}

impl Lag {
    /// The lag of a link that has kept up so far.
    pub fn new(confirmed: Tick) -> Self {
        Self { confirmed, timely_from: Some(confirmed), ..Self::default() }
    }

    pub fn owes(&self) -> bool {
        self.unsent_after.is_some() || self.lost.is_some()
    }

    pub fn unsent_after(&self) -> Option<Tick> {
        self.unsent_after
    }

    /// Catches up with the connection. Returns whether the link is no longer behind in any way.
    pub fn settle(&mut self, resolved: Tick, applied: Tick) -> bool {
        let timely = self.timely_from.is_some_and(|from| from <= resolved);
        if timely {
            (self.confirmed, self.checkpoint) = (resolved, None);
        } else if let Some(checkpoint) = self.checkpoint.take_if(|checkpoint| *checkpoint <= resolved) {
            self.confirmed = checkpoint;
        }
        self.late.take_if(|(_, frame)| *frame <= applied);
        self.streamed.take_if(|frame| *frame <= applied);
        timely && self.late.is_none() && self.streamed.is_none()
    }

    /// Narrows the window of a link that keeps up to this one's.
    pub fn narrow(&self, window: &mut Window) {
        window.since = self.unsent_after.unwrap_or(window.since);
        window.lost = self.lost;
        window.confirmed = if self.streamed.is_some() { Tick::ZERO } else { self.confirmed };
        window.settled = self.late.map_or(window.settled, |(from, _)| from.min(window.settled));
    }

    /// This flush's changes must wait.
    pub fn defer(&mut self, at: Cursors) {
        self.settle(at.resolved, at.applied);
        if !self.owes() {
            self.checkpoint.get_or_insert((at.tick - 1).max(self.confirmed));
        }
        self.unsent_after.get_or_insert(at.tick - 1);
        self.timely_from = None;
    }

    /// A datagram of `tick` was lost, and every one before it is resolved.
    pub fn lose(&mut self, tick: Tick) {
        self.settle(tick - 1, Tick::ZERO);
        self.lost = Some((self.confirmed, tick));
        (self.checkpoint, self.timely_from) = (None, None);
    }

    /// All that was owed has left in the flush of `tick`.
    pub fn sent(&mut self, tick: Tick) {
        (self.unsent_after, self.lost) = (None, None);
        self.checkpoint.get_or_insert(tick);
        self.timely_from.get_or_insert(tick);
    }

    /// A removal or jump of `tick` did not, or may not, go out in its own flush.
    pub fn delay_birth(&mut self, tick: Tick) {
        self.late = Some((self.late.map_or(tick - 1, |(from, _)| from.min(tick - 1)), Tick::NEVER));
    }

    pub fn stream(&mut self) {
        self.streamed = Some(Tick::NEVER);
    }

    /// The state frame of `tick` has something for this link, after which these are still owed.
    pub fn frame_sent(&mut self, tick: Tick, owes_jumps: bool, owes_newest: bool) {
        if let Some((_, frame)) = self.late.as_mut().filter(|_| !owes_jumps) {
            *frame = tick.min(*frame);
        }
        if let Some(frame) = self.streamed.as_mut().filter(|_| !owes_newest) {
            *frame = tick.min(*frame);
        }
    }
}
