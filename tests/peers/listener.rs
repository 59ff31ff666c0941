//! A log subscriber for tests that want events alone.

use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Metadata};

pub struct Listener {
    pub wants: fn(&Metadata<'_>) -> bool,
    pub hear: fn(&Event<'_>),
}

impl tracing::Subscriber for Listener {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        (self.wants)(metadata)
    }

    fn event(&self, event: &Event<'_>) {
        (self.hear)(event);
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}
