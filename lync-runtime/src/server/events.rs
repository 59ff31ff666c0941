//! The events that wait for the game, and for an extension if there is one.

use super::ServerEvent;
use super::meter::Meter;
use crate::Tick;
use crate::events::Events;

/// How often and how lately the game has taken its events.
#[derive(Clone, Copy, Default)]
pub(super) struct EventReads {
    pub count: u64,
    /// The server's tick at the last time.
    pub last: Option<Tick>,
}

impl EventReads {
    /// Whether the game can be expected to take them again, since it has in the last second.
    pub fn are_regular(self, tick: Tick, tick_hz: u32) -> bool {
        self.last.is_some_and(|last| tick.since(last) < tick_hz.max(2).into())
    }
}

#[derive(Default)]
pub(crate) struct EventQueue {
    for_game: Events<ServerEvent, { EventQueue::MAX }>,
    for_extension: Option<Vec<ServerEvent>>,
    pub(super) reads: EventReads,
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

    pub(super) fn take(&mut self, tick: Tick) -> impl Iterator<Item = ServerEvent> + use<> {
        self.reads = EventReads { count: self.reads.count + 1, last: Some(tick) };
        self.for_game.take()
    }

    pub fn take_for_extension(&mut self) -> Vec<ServerEvent> {
        self.for_extension.as_mut().map(std::mem::take).unwrap_or_default()
    }
}
