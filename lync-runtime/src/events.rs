//! Events that wait for the game to poll them.

use std::collections::VecDeque;

/// The latest events, up to a total weight of `MOST`. A game that never reads them costs bounded memory, and is told so
/// once. An event that weighs nothing is never dropped.
pub struct Events<E, const MOST: usize> {
    /// Those that weigh nothing and have outlived older ones that did. They all come before `unread`.
    spared: Vec<E>,
    unread: VecDeque<(usize, E)>,
    weight: usize,
    overflowed: bool,
}

impl<E, const MOST: usize> Default for Events<E, MOST> {
    fn default() -> Self {
        Self { spared: Vec::new(), unread: VecDeque::new(), weight: 0, overflowed: false }
    }
}

impl<E, const MOST: usize> Events<E, MOST> {
    /// Adds an event that weighs one, and makes room for it.
    pub fn push(&mut self, event: E) {
        self.append(event, 1);
        self.trim();
    }

    /// Adds an event, and drops nothing until the next [`trim`](Self::trim).
    pub fn append(&mut self, event: E, weight: usize) {
        self.weight += weight;
        self.unread.push_back((weight, event));
    }

    /// Whether the events weigh as much as is kept.
    pub fn is_full(&self) -> bool {
        self.weight >= MOST
    }

    /// Drops the oldest events until the rest are within the limit.
    pub fn trim(&mut self) {
        if self.weight > MOST && !std::mem::replace(&mut self.overflowed, true) {
            let kind = std::any::type_name::<E>();
            tracing::warn!(kind, "the game has not read its events, so the oldest are dropped");
        }
        while let Some((weight, event)) = self.unread.pop_front_if(|_| self.weight > MOST) {
            self.weight -= weight;
            if weight == 0 {
                self.spared.push(event);
            }
        }
    }

    /// Forgets the latest event that `is_it`.
    pub fn withdraw(&mut self, is_it: impl Fn(&E) -> bool) {
        if let Some(index) = self.unread.iter().rposition(|(_, event)| is_it(event)) {
            self.weight -= self.unread.remove(index).map_or(0, |(weight, _)| weight);
        } else if let Some(index) = self.spared.iter().rposition(is_it) {
            self.spared.remove(index);
        }
    }

    /// Takes the oldest event that weighs anything, if it `is_due`.
    pub fn pop_if(&mut self, is_due: impl FnOnce(&E) -> bool) -> Option<E> {
        let (weight, event) = self.unread.pop_front_if(|(_, event)| is_due(event))?;
        self.weight -= weight;
        Some(event)
    }

    /// Takes every event, the oldest first.
    pub fn take(&mut self) -> impl Iterator<Item = E> + use<E, MOST> {
        let Self { spared, unread, .. } = std::mem::take(self);
        spared.into_iter().chain(unread.into_iter().map(|(_, event)| event))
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

    #[test]
    fn an_event_that_weighs_nothing_keeps_its_place_until_it_is_withdrawn() {
        let mut events = Events::<u8, 3>::default();
        [0, 2, 0, 2, 0, 1, 2].into_iter().zip(0..).for_each(|(weight, event)| events.append(event, weight));
        events.trim();
        events.withdraw(|&event| event == 2);
        assert!(events.take().eq([0, 4, 5, 6]));
    }
}
