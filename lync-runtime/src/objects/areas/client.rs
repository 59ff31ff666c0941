//! The client's half of [`Areas`](super::Areas).

use super::{Area, AreaNotice, Presence};
use crate::objects::{Events, Refusal};
use crate::{Client, ClientEntry, ClientParts, ClientPipe, Entry, Error, Pipe, Way};
use std::collections::BTreeSet;

/// News of a client's areas. It comes after the records that the change adds and removes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AreaEvent {
    /// The client is in an area.
    Entered(Area),
    /// The client is out of an area, or has lost its connection.
    Left(Area),
    /// The server refused to let it enter or leave.
    Refused {
        /// The area.
        area: Area,
        /// Why.
        refusal: Refusal,
    },
}

/// The areas that this client is in. The cells of grids are not among them.
pub struct ClientAreas {
    pipe: ClientPipe,
    areas: BTreeSet<Area>,
    events: Events<AreaEvent>,
}

impl ClientAreas {
    pub(super) fn new() -> Self {
        Self { pipe: Pipe::client(), areas: BTreeSet::new(), events: Events::default() }
    }

    /// Asks to be put in an area. Unless the client is there already, an event gives the answer.
    pub fn ask_to_enter(&mut self, area: Area) -> Result<(), Error> {
        self.ask(Presence { area, inside: true })
    }

    /// Asks to be taken out of an area. Unless the client is not there, an event gives the answer.
    pub fn ask_to_leave(&mut self, area: Area) -> Result<(), Error> {
        self.ask(Presence { area, inside: false })
    }

    fn ask(&mut self, presence: Presence) -> Result<(), Error> {
        self.pipe.send(Way::Reliable, &lync_codec::encode(&presence)?).map(drop)
    }

    /// Whether the client is in this area.
    pub fn contains(&self, area: Area) -> bool {
        self.areas.contains(&area)
    }

    /// The areas, sorted.
    pub fn iter(&self) -> impl Iterator<Item = Area> {
        self.areas.iter().copied()
    }

    /// Takes the events since the last call. The iterator does not borrow the client.
    pub fn events(&mut self) -> impl Iterator<Item = AreaEvent> + use<> {
        self.events.take()
    }
}

impl ClientEntry for ClientAreas {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.pipe.parts(parts);
    }

    fn received(&mut self, client: &mut Client) {
        for message in self.pipe.messages() {
            let event = match lync_codec::decode(message.bytes) {
                Ok(AreaNotice::Is(Presence { area, inside: true })) if self.areas.insert(area) => {
                    AreaEvent::Entered(area)
                }
                Ok(AreaNotice::Is(Presence { area, inside: false })) if self.areas.remove(&area) => {
                    AreaEvent::Left(area)
                }
                Ok(AreaNotice::Is(_)) => continue,
                Ok(AreaNotice::Refused(area, refusal)) => AreaEvent::Refused { area, refusal },
                Err(error) => {
                    client.disconnect_with(error.into());
                    break;
                }
            };
            self.events.push(event);
        }
        if !client.is_connected() {
            std::mem::take(&mut self.areas).into_iter().for_each(|area| self.events.push(AreaEvent::Left(area)));
        }
    }
}
