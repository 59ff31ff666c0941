//! The operations that a client is sent ahead of everything else: those that take records or pages away from it.
//!
//! They come first because a later operation may put another record in the same slot. Each is about records that the
//! client holds or is waiting for, so their number is bounded however long it waits.

use super::AckState;
use super::subscription::Subscriptions;
use crate::Tick;
use crate::ids::PageNumber;
use crate::invariant::{Checked, ensure};
use crate::set::layout::Layout;
use crate::set::ops::Op;
use crate::shrink::Shrink;
use crate::wire::Packer;
use std::collections::VecDeque;

/// With more numbers than this in quarantine, the set is served until they are free, so that their memory is too.
const MAX_IDLE_QUARANTINE: usize = 256;

#[derive(Default)]
pub(super) struct PriorityOps {
    /// Each with the tick of the flush that made it, oldest first.
    ops: VecDeque<(Tick, Op)>,
    /// The numbers of closed pages, each with the tick of the frame that closed it. A number is not used again until
    /// the client has applied that frame, or a datagram for the new page could be applied to the old one.
    quarantine: VecDeque<(Tick, PageNumber)>,
}

impl PriorityOps {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ops.is_empty()
    }

    /// Whether there is no operation to send, and no number to free.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.ops.is_empty() && self.quarantine.is_empty()
    }

    /// The tick of the oldest that is unsent. It is `NEVER` if there is none and the set must be served all the same.
    #[inline]
    pub fn oldest(&self) -> Option<Tick> {
        let has_many_numbers = self.quarantine.len() > MAX_IDLE_QUARANTINE;
        self.ops.front().map(|&(tick, _)| tick).or(has_many_numbers.then_some(Tick::NEVER))
    }

    /// Queues an operation. A `Remove` or `Detach` joins one of the last two if it differs only in its slots.
    pub fn push(&mut self, op: Op, tick: Tick) {
        for (_, last) in self.ops.iter_mut().rev().take(2).take_while(|(made, _)| *made == tick) {
            match (last, op) {
                (Op::Remove(page, all, why), Op::Remove(number, slots, cause)) if (*page, *why) == (number, cause) => {
                    *all |= slots
                }
                (Op::Detach(page, all), Op::Detach(number, slots)) if *page == number => *all |= slots,
                _ => continue,
            }
            return;
        }
        self.ops.push_back((tick, op));
    }

    /// Returns whether all of them fitted.
    #[inline]
    pub fn send(
        &mut self,
        subscriptions: &mut Subscriptions,
        layout: &Layout,
        set: u16,
        acks: AckState,
        out: &mut Packer,
    ) -> bool {
        while let Some((_, number)) = self.quarantine.pop_front_if(|(closed, _)| *closed <= acks.applied) {
            subscriptions.release(number);
            subscriptions.shrink();
            self.quarantine.shrink(0);
            self.ops.shrink(0);
        }
        while let Some(&(tick, op)) = self.ops.front() {
            if !out.try_state(set, |out| op.write(out)) {
                return false;
            }
            self.ops.pop_front();
            if let Op::Close(number) = op {
                self.quarantine.push_back((acks.tick, number));
            } else if let Op::Remove(number, ..) | Op::Detach(number, _) = op
                && let Some(subscription) = subscriptions.get_mut(number)
            {
                if tick < acks.tick && !layout.columns.is_empty() {
                    subscription.loss_mut(acks.resolved).delay_reset(tick);
                }
                subscription.frame_sent(acks.tick, layout);
            }
        }
        true
    }

    pub fn check(&self, subscriptions: &Subscriptions) -> Checked {
        ensure(
            self.ops.iter().is_sorted_by_key(|(tick, _)| tick),
            "priority operations are in the order of their ticks",
        )?;
        let closing =
            self.ops.iter().filter_map(|&(_, op)| if let Op::Close(number) = op { Some(number) } else { None });
        let mut closed = closing.chain(self.quarantine.iter().map(|&(_, number)| number));
        ensure(closed.all(|number| subscriptions.get(number).is_none()), "a closed page's number is not in use")
    }
}
