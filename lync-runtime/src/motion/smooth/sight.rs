//! The server's memory of who could see which key, so that a rewound view has only what its player was shown.

use crate::Server;
use crate::motion::Moment;
use crate::set::{Fanout, KeySerial};
use foldhash::HashMap;
use lync_codec::ClientId;
use smallvec::SmallVec;
use std::collections::VecDeque;

const STILL_SEEN: Moment = Moment(i64::MAX);

/// The stretches of time in which one client saw one key, each from its gain to its loss, the earliest first.
type Intervals = SmallVec<[(Moment, Moment); 1]>;

#[derive(Default)]
pub(super) struct SightHistory {
    clients: HashMap<ClientId, HashMap<KeySerial, Intervals>>,
    /// The losses that are still remembered, the earliest first.
    losses: VecDeque<(Moment, ClientId, KeySerial)>,
    /// The server's turnover when every client here was last known to be connected.
    turnover: u64,
}

impl SightHistory {
    /// Notes the flush of `at`, and forgets the intervals that had ended by `horizon`.
    pub fn record(&mut self, fanout: &Fanout, server: &Server, at: Moment, horizon: Moment) {
        for change in fanout.visibility_changes() {
            let client = fanout.client_in(change.seat);
            let intervals = self.clients.entry(client).or_default().entry(change.serial).or_default();
            if change.gained {
                intervals.push((at, STILL_SEEN));
            } else if let Some((_, lost)) = intervals.last_mut() {
                *lost = at;
                self.losses.push_back((at, client, change.serial));
            }
        }
        while let Some((_, client, key)) = self.losses.pop_front_if(|(lost, ..)| *lost <= horizon) {
            let Some(keys) = self.clients.get_mut(&client) else { continue };
            let intervals = keys.get_mut(&key).expect("an interval is kept until its loss is forgotten");
            intervals.remove(0);
            if intervals.is_empty() {
                keys.remove(&key);
            }
        }
        if std::mem::replace(&mut self.turnover, server.turnover()) != server.turnover() {
            self.clients.retain(|&client, _| server.has_seat(client));
        }
    }

    pub fn saw(&self, client: ClientId, key: KeySerial, at: Moment) -> bool {
        let intervals = self.clients.get(&client).and_then(|keys| keys.get(&key));
        intervals.is_some_and(|intervals| intervals.iter().any(|&(gained, lost)| gained <= at && at < lost))
    }
}
