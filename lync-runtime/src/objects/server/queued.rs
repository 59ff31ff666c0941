//! Keeping what waits for a client from being taken for news of a later object with the same id.
//!
//! A notice or call waits behind the state of its flush, and that state merges meanwhile. So a client that is behind
//! may never be sent the object that it is about, and be sent the id's next holder first. The server then sends a
//! [`Notice::Outdated`], which overtakes what waits. Only the ids that a game chooses are ever used twice.

use crate::objects::wire::Notice;
use crate::pipe::Subject;
use crate::set::record_ids::is_games_choice;
use crate::{Recipients, Server, ServerPipe, Tick, Way};
use foldhash::{HashMap, HashSet};
use lync_codec::__private::Target;
use lync_codec::ClientId;
use std::collections::BTreeMap;

/// The objects that a client's messages have named since it was last up to date.
#[derive(Default)]
struct Named {
    /// The last flush that had such a message.
    tick: Tick,
    in_tenures: HashSet<i64>,
    in_calls: HashMap<i64, Target>,
}

#[derive(Default)]
pub(super) struct Queued {
    clients: BTreeMap<ClientId, Named>,
    removed: Vec<i64>,
}

impl Queued {
    pub fn removed(&mut self, id: i64) {
        if !self.clients.is_empty() && is_games_choice(id) {
            self.removed.push(id);
        }
    }

    /// Forgets the clients that have caught up, and tells the others which of the calls that wait have lost their
    /// objects.
    pub fn start_flush(&mut self, pipe: &mut ServerPipe, server: &Server) {
        self.clients.retain(|&client, named| server.sent_through(client).is_some_and(|tick| tick < named.tick));
        for (&client, named) in self.clients.iter_mut().filter(|(_, named)| !named.in_calls.is_empty()) {
            for on in self.removed.iter().filter_map(|id| named.in_calls.remove(id)) {
                send(pipe, Recipients { to: client.into(), subject: Some(Subject::Record(on)) }, on.id, true);
            }
        }
        self.removed = Vec::new();
    }

    /// Notes that a client is being told of a new tenure, which outdates all that it is still to hear of earlier ones.
    pub fn begin_tenure(&mut self, client: ClientId, id: i64, pipe: &mut ServerPipe, tick: Tick) {
        if self.clients.get(&client).is_some_and(|named| named.in_tenures.contains(&id)) {
            send(pipe, client.into(), id, false);
        }
        if is_games_choice(id) {
            self.named(client, tick).in_tenures.insert(id);
        }
    }

    pub fn name_in_call(&mut self, clients: impl Iterator<Item = ClientId>, on: Target, tick: Tick) {
        for client in clients {
            self.named(client, tick).in_calls.insert(on.id, on);
        }
    }

    fn named(&mut self, client: ClientId, tick: Tick) -> &mut Named {
        let named = self.clients.entry(client).or_default();
        named.tick = tick;
        named
    }
}

fn send(pipe: &mut ServerPipe, to: Recipients, id: i64, is_removed: bool) {
    let bytes = lync_codec::encode(&Notice::<(), ()>::Outdated { id, is_removed }).expect("any id can be encoded");
    // It fails only under a limit on messages that no request could have met either.
    _ = pipe.send_anyway(to, Way::Urgent, &bytes);
}
