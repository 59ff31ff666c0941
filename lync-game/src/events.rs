//! Events that wait for the game to poll them.

use std::collections::{VecDeque, vec_deque};

/// The latest `MOST` events. A game that never reads them costs bounded memory, and is told so once.
pub(crate) struct Events<E, const MOST: usize> {
    unread: VecDeque<E>,
    overflowed: bool,
}

impl<E, const MOST: usize> Default for Events<E, MOST> {
    fn default() -> Self {
        Self { unread: VecDeque::new(), overflowed: false }
    }
}

impl<E, const MOST: usize> Events<E, MOST> {
    pub fn push(&mut self, event: E) {
        if self.unread.len() == MOST {
            self.unread.pop_front();
            if !std::mem::replace(&mut self.overflowed, true) {
                let kind = std::any::type_name::<E>();
                tracing::warn!(kind, "the game has not read its events, so the oldest are dropped");
            }
        }
        self.unread.push_back(event);
    }

    pub fn take(&mut self) -> vec_deque::IntoIter<E> {
        std::mem::take(self).unread.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::Events;

    #[test]
    fn the_oldest_events_give_way_until_the_game_reads_again() {
        let mut events = Events::<u8, 3>::default();
        (0..3).for_each(|event| events.push(event));
        assert!(!events.overflowed);
        (3..5).for_each(|event| events.push(event));
        assert!(events.overflowed);
        assert!(events.take().eq(2..5));
        assert!(!events.overflowed && events.take().next().is_none());
    }
}
