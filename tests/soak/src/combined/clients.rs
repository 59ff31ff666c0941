//! What clients do at random, and the referee that notes what comes of it.

use super::game::{GameServer, Kind, Shape, Values, retype};
use super::hand;
use super::truth::{Item, Life, Name};
use super::turn::Turn;
use super::{CombinedModel, Plant};
use crate::failure::Outcome;
use crate::scenario::pick;
use hand::Action::{Claim, HandOver, OwnerSetArea, OwnerWrite, Spawn, Steer};
use lync::objects::{Action, Orphan, Request, Verdict};
use lync::{ClientId, Owner, Patch, Place};

/// The most objects of one kind that a client spawns.
const SPAWNS: usize = 4;

impl Turn<'_> {
    /// Does nothing unless the action is a client's.
    pub fn play_client(&mut self, action: hand::Action, name: Name) {
        let (id, other) = (self.world.any_player(), self.world.any_client());
        let is_twin = self.world.spy.is_some();
        let (hand, Some(observer)) = (&mut *self.hand, self.observers.get_mut(&id)) else { return };
        let kind = pick(&mut hand.random, &[Kind::Crates, Kind::Cards]);
        let (position, area, serial) = (hand.any_position(name, None), hand.any_area(name), hand.next_serial());
        let client = self.world.sim.client(id);
        let mut ids = on_objects!(client, kind, |view| Vec::from_iter(view.latest().iter().map(|(id, _)| id)));
        ids.retain(|&id| action == Claim || on_objects!(client, kind, |view| view.owns(id)));
        ids.retain(|&id| !(is_twin && hand::is_reserved(id)));
        ids.sort_unstable();
        let (object, choice) = (hand.random.choice(ids), hand.random.usize(..3));
        trace!("  client {id} picks {kind:?} {object:?}");
        let result = match (action, object) {
            (Steer, _) => client.heroes.input(&[-3, 0, 1][choice]),
            (Spawn, _) if observer.spawned.len() < SPAWNS && on_objects!(client, kind, |view| view.can_spawn()) => {
                let has_usual = kind == Kind::Cards || self.truth.grid.kinds.contains(&kind);
                let terms = (if has_usual { Place::Usual } else { area.into() }, Orphan::Return);
                let team = hand.any_team(name);
                let values = Values { life: serial, team, stamp: 1, position, ..Values::default() };
                observer.spawned.insert(serial);
                observer.moved.insert(serial);
                on_objects!(client, kind, |view| view.spawn_with(Shape::of(&values), terms).map(drop))
            }
            (Claim, Some(object)) => on_objects!(client, kind, |view| view.claim(object)),
            (HandOver, Some(object)) => on_objects!(client, kind, |view| view.hand_over(object, other)),
            (OwnerSetArea, Some(object)) if kind == Kind::Crates => match choice {
                0 => client.crates.remove_from_area(object, area),
                _ => client.crates.add_to_area(object, area),
            },
            (OwnerWrite, Some(object)) => on_objects!(client, kind, |view| view.edit(object, |record| {
                let mut values = record.values();
                match values.secrets.get_mut(choice) {
                    Some(secret) => *secret = Some(serial),
                    None => values.position = position,
                }
                observer.authored.insert(serial);
                observer.moved.insert(values.life);
                *record = Shape::of(&values);
            })),
            _ => Ok(()),
        };
        if result != Err(lync::Error::Disconnected) {
            result.expect("a client's call is on what it has");
        }
    }
}

impl CombinedModel {
    /// Allows every request that the server puts to it.
    pub(super) fn referee(&mut self, server: &mut GameServer) -> Outcome {
        let mut outcomes = Vec::new();
        for kind in [Kind::Crates, Kind::Cards] {
            on_objects!(server, kind, |set| set.referee(|request| {
                outcomes.push(self.hear(kind, request));
                Verdict::Allow
            }));
        }
        for life in self.truth.items.keys() {
            let (kind, id) = self.truth.names[life];
            let reference = || on_set!(server, kind, |set| retype(set.reference(id).expect("it was just spawned")));
            self.references.entry(*life).or_insert_with(reference);
        }
        outcomes.into_iter().collect()
    }

    fn hear<T: Shape>(&mut self, kind: Kind, request: Request<T>) -> Outcome {
        let Request { client, id, record, action, .. } = request;
        let (name, life) = ((kind, id), record.values().life);
        trace!("the referee hears client {client} about {name:?}");
        if let Action::Spawn(terms) = action {
            let mut item = Item { values: record.values(), given: client.into(), ..Item::default() };
            item.set_place(&terms.place, self.truth.grid.kinds.contains(&kind));
            self.truth.insert(name, item);
            self.hands[0].names.push(name);
            return Ok(());
        }
        let client = self.observers.keys().copied().find(|_| self.plant == Some(Plant::Forgery)).unwrap_or(client);
        let may_act = matches!(action, Action::Claim) || self.was_writer(client, life);
        demand!(may_act, Author, "client {client} acts on {name:?}");
        let item = self.truth.items.get_mut(&life).expect("the server has it");
        match action {
            Action::Write { patch, .. } => {
                let mut written = T::of(&item.values);
                patch.clone().apply(&mut written);
                item.values = Values { stamp: item.values.stamp, ..written.values() };
            }
            Action::AddToArea(area) => item.set_area(area, true),
            Action::RemoveFromArea(area) => item.set_area(area, false),
            Action::Claim => item.given = client.into(),
            Action::HandOver(to) => item.given = Owner::from(to),
            _ => fail!(Call, "client {client} makes a request that the game did not"),
        }
        Ok(())
    }

    /// Whether a client owned and saw an object at the last flush, or has spawned it since.
    fn was_writer(&self, client: ClientId, life: Life) -> bool {
        let access = self.history.access.get(&client).and_then(|access| access.get(&life));
        access.map_or(self.truth.owner(life) == client.into(), |access| access.owns.last().1)
    }
}
