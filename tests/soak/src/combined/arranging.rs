//! The random calls that write no record on the server: audiences, areas, viewpoints, messages and priorities.

use super::Plant;
use super::hand::Action;
use super::post::Address;
use super::truth::{Name, Viewers};
use super::turn::Turn;
use crate::scenario::{chance, pick};
use crate::world::Audience;
use lync::{ClientId, Priority, Recipients, To, Way};

impl Turn<'_> {
    /// Gives most keys an audience and most clients a place, so that a run starts with something to see.
    pub fn furnish(&mut self) {
        for name in self.hand.names.clone() {
            for action in [Action::Address, Action::Enter, Action::Look] {
                self.arrange(action, name);
            }
        }
    }

    pub fn arrange(&mut self, action: Action, name: Name) {
        // The open keys and places that a disguised record is in are not the secret hand's to arrange.
        if self.hand.is_disguised(name) && action != Action::Send {
            return;
        }
        match action {
            Action::Address if name.0.has_keys() => self.address(name),
            Action::Enter => {
                let (client, area, is_in) = (self.any_client(), self.hand.any_area(name), self.hand.random.u8(..4) > 0);
                let (server, members) = (self.world.sim.server(), self.world.groups.entry(area.into()).or_default());
                trace!("  client {client} is in {area:?}: {is_in}");
                if is_in {
                    server.add_to_group(area, client);
                    members.insert(client);
                } else {
                    server.areas.leave(client, area);
                    members.remove(&client);
                }
            }
            Action::Look if !self.truth.grid.kinds.is_empty() => {
                let client = self.any_client();
                let position = self.hand.any_position(name, self.truth.cameras.get(&client).copied());
                let position = Some(position).filter(|_| chance(&mut self.hand.random, 0.8));
                trace!("  client {client} looks from {position:?}");
                self.truth.grid.look(self.world.sim.server(), client, position);
                match position {
                    Some(position) => self.truth.cameras.insert(client, position),
                    None => self.truth.cameras.remove(&client),
                };
            }
            Action::Send => self.send(name),
            Action::Prioritise if self.hand.spy.is_none() => {
                let priority = pick(&mut self.hand.random, &[Priority::LOW, Priority::NORMAL, Priority::HIGH]);
                on_set!(self.world.sim.server(), name.0, |set| set.priority(priority));
            }
            _ if self.hand.spy.is_none() => self.play_client(action, name),
            _ => {}
        }
    }

    fn any_client(&mut self) -> ClientId {
        self.hand.spy.unwrap_or_else(|| self.world.any_client())
    }

    fn any_viewers(&mut self, is_derived: bool) -> Viewers {
        let name = self.hand.any_name();
        let without = chance(&mut self.hand.random, 0.2).then(|| self.any_client());
        let has_own_key = name.0.has_keys() && !self.hand.is_disguised(name);
        match (self.truth.living(name), self.hand.spy) {
            _ if is_derived && has_own_key && self.hand.random.bool() => {
                Viewers::OfKey(self.hand.any_key(name), without)
            }
            (Some(life), _) if is_derived => Viewers::OfRecord(life, without),
            (_, Some(spy)) => Viewers::Listed(Audience::only(spy)),
            _ if chance(&mut self.hand.random, 0.2) => Viewers::Listed(Audience::of(self.hand.any_area(name).into())),
            _ => Viewers::Listed(self.world.any_audience()),
        }
    }

    fn recipients(&mut self, viewers: &Viewers) -> Recipients {
        let server = self.world.sim.server();
        let (recipients, without) = match *viewers {
            Viewers::Listed(ref audience) => (audience.to().into(), None),
            Viewers::OfRecord(life, without) => {
                let (kind, id) = self.truth.names[&life];
                (on_set!(server, kind, |set| set.viewers_of_record(id)).expect("it is there"), without)
            }
            Viewers::OfKey((kind, key), without) => {
                (on_keyed_set!(server, kind, |set| set.viewers_of(key as _)), without)
            }
        };
        without.into_iter().fold(recipients, Recipients::without)
    }

    /// Gives an audience to a key such as this record could have.
    pub fn address(&mut self, name: Name) {
        let (key, is_derived) = (self.hand.any_key(name), chance(&mut self.hand.random, 0.25));
        let viewers = if self.hand.is_disguised(name) {
            Viewers::Listed(Audience::everyone())
        } else {
            self.any_viewers(is_derived)
        };
        let recipients = self.recipients(&viewers);
        on_keyed_set!(self.world.sim.server(), key.0, |set| set.audience(key.1 as _, recipients));
        trace!("  key {key:?} is for {viewers:?}");
        self.truth.audiences.insert(key, viewers);
    }

    fn send(&mut self, name: Name) {
        let (address, recipients) = if self.hand.spy.is_none() && chance(&mut self.hand.random, 0.2) {
            let position = self.hand.any_position(name, None);
            (Address::Cell(position), self.truth.grid.cell(position).into())
        } else {
            let is_derived = chance(&mut self.hand.random, 0.7);
            let viewers = self.any_viewers(is_derived);
            let recipients = self.recipients(&viewers);
            (Address::Viewers(viewers), recipients)
        };
        let recipients = if self.plant == Some(Plant::Broadcast) { To::All.into() } else { recipients };
        let way = if self.plant == Some(Plant::HastyMessage) { Way::Urgent } else { Way::Reliable };
        let number = self.hand.next_serial();
        self.world.sim.server().mail.send(recipients, way, &number.to_le_bytes()).expect("it is within the limits");
        trace!("  message {number} is for {address:?}");
        self.post.sent.push((number, address));
    }
}
