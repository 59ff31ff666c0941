//! How far one client is behind on one page's newest fields, after a datagram was lost or had to wait.
//!
//! A subscription that keeps up needs no ticks of its own. It was sent every change in the flush that published it,
//! so it holds everything through the connection's [`resolved`](AckState::resolved) tick. A [`LossState`] exists only
//! while that is untrue. `docs/architecture.md` follows one through a loss.

use super::AckState;
use super::chunk::ChunkWindow;
use crate::Tick;
use crate::invariant::{Checked, ensure};

/// The seven fields answer three questions.
///
/// **What must the next chunk hold?** Whatever was published after `unsent_after` or within `lost`. While either is
/// set the subscription [owes](Self::owes) a chunk, and one chunk clears both.
///
/// **Which values may the chunk be coded against?** Those of `confirmed` or later. That tick stands still while
/// anything is missing, and has two ways to advance. It steps to `checkpoint` once that tick is resolved with no
/// further loss, which lets it advance even if the budget delays every other flush. It follows the connection again
/// once `timely_from` is resolved. A wait clears `timely_from`, and a loss clears both. So `confirmed <= checkpoint`,
/// `lost` starts at `confirmed` and excludes a `checkpoint`, and `timely_from` is never set while a chunk is owed.
///
/// **What does the stream still have to deliver?** `late_reset` and `streamed` each name a state frame, and make
/// chunks assume less until the client has applied it. They are independent of the other five.
#[derive(Default)]
pub(super) struct LossState {
    /// What was published after this tick has had to wait, and is still to be sent.
    unsent_after: Option<Tick>,
    /// What was published after the first of these ticks and through the second may have been lost.
    lost: Option<(Tick, Tick)>,
    /// Every value that the client holds is from this tick or a later one.
    confirmed: Tick,
    /// A tick through which everything has been sent, but is not yet known to have arrived.
    checkpoint: Option<Tick>,
    /// The flush since which every change has been sent on time, with no loss reported.
    timely_from: Option<Tick>,
    /// A removal or jump from after the first tick missed its own flush, and went in the state frame of the second,
    /// or has still to go if that is `NEVER`. Having applied an earlier frame does not prove that the client knows of
    /// it.
    late_reset: Option<(Tick, Tick)>,
    /// Newest values went on the stream, in state frames up to this tick, or have still to go if it is `NEVER`.
    /// Until the client has applied them its values are unknown, so chunks carry whole values.
    streamed: Option<Tick>,
}

impl LossState {
    /// The state of a subscription that has kept up through `confirmed`.
    pub fn new(confirmed: Tick) -> Self {
        Self { confirmed, timely_from: Some(confirmed), ..Self::default() }
    }

    /// Whether a chunk must be sent even if the page publishes nothing more.
    pub fn owes(&self) -> bool {
        self.unsent_after.is_some() || self.lost.is_some()
    }

    pub fn unsent_after(&self) -> Option<Tick> {
        self.unsent_after
    }

    /// Takes in the connection's acknowledgements. Returns whether the client has caught up, so that this can be
    /// dropped.
    pub fn acknowledge(&mut self, resolved: Tick, applied: Tick) -> bool {
        let timely = self.timely_from.is_some_and(|from| from <= resolved);
        if timely {
            (self.confirmed, self.checkpoint) = (resolved, None);
        } else if let Some(checkpoint) = self.checkpoint.take_if(|checkpoint| *checkpoint <= resolved) {
            self.confirmed = checkpoint;
        }
        self.late_reset.take_if(|(_, frame)| *frame <= applied);
        self.streamed.take_if(|frame| *frame <= applied);
        timely && self.late_reset.is_none() && self.streamed.is_none()
    }

    /// Changes the window of a subscription that keeps up into this one's, which needs more and may assume less.
    pub fn adjust(&self, window: &mut ChunkWindow) {
        window.since = self.unsent_after.unwrap_or(window.since);
        window.lost = self.lost;
        window.confirmed = if self.streamed.is_some() { Tick::ZERO } else { self.confirmed };
        if let Some((from, _)) = self.late_reset {
            window.resets_known = window.resets_known.min(from);
        }
    }

    /// Notes that this flush's chunk has to wait.
    pub fn defer(&mut self, acks: AckState) {
        self.acknowledge(acks.resolved, acks.applied);
        if !self.owes() {
            self.checkpoint.get_or_insert((acks.tick - 1).max(self.confirmed));
        }
        self.unsent_after.get_or_insert(acks.tick - 1);
        self.timely_from = None;
    }

    /// Notes that the chunk of `tick` was lost. Losses are reported in order, so all earlier ticks are resolved.
    pub fn lose(&mut self, tick: Tick) {
        self.acknowledge(tick - 1, Tick::ZERO);
        self.lost = Some((self.confirmed, tick));
        (self.checkpoint, self.timely_from) = (None, None);
    }

    /// Notes that all that was owed has left in the flush of `tick`.
    pub fn sent(&mut self, tick: Tick) {
        (self.unsent_after, self.lost) = (None, None);
        self.checkpoint.get_or_insert(tick);
        self.timely_from.get_or_insert(tick);
    }

    /// Notes that a removal or jump of `tick` did not, or may not, go out in its own flush.
    pub fn delay_reset(&mut self, tick: Tick) {
        let from = self.late_reset.map_or(tick - 1, |(from, _)| from.min(tick - 1));
        self.late_reset = Some((from, Tick::NEVER));
    }

    /// Notes that newest values have been put in the backlog, to go on the stream.
    pub fn stream(&mut self) {
        self.streamed = Some(Tick::NEVER);
    }

    /// Notes that the state frame of `tick` has something for this page. The flags say what the backlog still holds.
    pub fn frame_sent(&mut self, tick: Tick, owes_jumps: bool, owes_newest: bool) {
        if !owes_jumps && let Some((_, frame)) = &mut self.late_reset {
            *frame = tick.min(*frame);
        }
        if !owes_newest && let Some(frame) = &mut self.streamed {
            *frame = tick.min(*frame);
        }
    }

    pub fn check(&self) -> Checked {
        ensure(!self.owes() || self.timely_from.is_none(), "a subscription that owes a chunk is not timely")?;
        ensure(self.checkpoint.is_none_or(|tick| self.confirmed <= tick), "a checkpoint is not before `confirmed`")?;
        ensure(self.unsent_after.is_none_or(|tick| self.confirmed <= tick), "nothing unsent is confirmed")?;
        if let Some((from, through)) = self.lost {
            ensure(from == self.confirmed && from < through, "a lost range starts at `confirmed` and is not empty")?;
            ensure(self.checkpoint.is_none(), "there is no checkpoint until a loss is repaired")?;
        }
        ensure(self.late_reset.is_none_or(|(from, frame)| from < frame), "a late reset is sent after it happens")
    }
}
