//! Which of a server's reports a client has. A report holds all that has changed since that one.

use crate::{Fate, Receipt, Tick};
use std::collections::VecDeque;

#[derive(Default)]
pub(crate) struct SentReports {
    in_flight: VecDeque<(Receipt, Tick)>,
    acked: Tick,
}

impl SentReports {
    /// The tick of the latest report that has arrived.
    pub fn acked(&self) -> Tick {
        self.acked
    }

    pub fn add(&mut self, receipt: Receipt, tick: Tick) {
        self.in_flight.push_back((receipt, tick));
    }

    pub fn learn(&mut self, fate: Fate) {
        let (Fate::Delivered(receipt) | Fate::Lost(receipt)) = fate;
        let index = self.in_flight.iter().position(|(sent, _)| *sent == receipt);
        if let (Some((_, tick)), Fate::Delivered(_)) = (index.and_then(|index| self.in_flight.remove(index)), fate) {
            self.acked = self.acked.max(tick);
        }
    }
}
