//! The events that wait for the game, and for an extension if there is one.

use super::ServerEvent;
use super::meter::Meter;
use crate::events::Events;

#[derive(Default)]
pub(crate) struct EventQueue {
    for_game: Events<ServerEvent, { EventQueue::MAX }>,
    for_extension: Option<Vec<ServerEvent>>,
    polls: u64,
}

impl EventQueue {
    pub(super) const MAX: usize = 1 << 16;

    /// From now on an extension gets a copy of each event, and it alone gets [`ServerEvent::Requested`].
    pub fn add_extension(&mut self) {
        self.for_extension = Some(Vec::new());
    }

    pub(super) fn push(&mut self, event: ServerEvent, meter: &mut Meter) {
        if let Some(events) = &mut self.for_extension {
            events.push(event.clone());
            if matches!(event, ServerEvent::Requested { .. }) {
                return;
            }
        }
        if self.for_game.is_full() {
            meter.event_dropped();
        }
        self.for_game.push(event);
    }

    pub(super) fn take(&mut self) -> impl Iterator<Item = ServerEvent> + use<> {
        self.polls += 1;
        self.for_game.take()
    }

    pub fn take_for_extension(&mut self) -> Vec<ServerEvent> {
        self.for_extension.as_mut().map(std::mem::take).unwrap_or_default()
    }

    /// How many times the game has taken its events.
    pub(super) fn polls(&self) -> u64 {
        self.polls
    }
}
