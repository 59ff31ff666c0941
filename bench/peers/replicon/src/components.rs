//! A component for each field, with positions and rotations quantised by hand.

use bench_driver::{Body, Fighter, Key, Record, by_hand};
use bevy::prelude::*;
use bevy_replicon::prelude::*;
use serde::{Deserialize, Serialize};

macro_rules! components {
    ($($name:ident($inner:ty);)*) => {$(
        #[derive(Component, PartialEq, Serialize, Deserialize)]
        pub struct $name(pub $inner);
    )*};
}

components! {
    Label(String);
    Team(u8);
    Hp(u8);
    Pos([i16; 3]);
    Title(String);
    Car(bool);
    Place([u8; 5]);
    Rot([u8; 4]);
}

/// One of a wide record's extra fields.
#[derive(Component, PartialEq, Serialize, Deserialize)]
pub struct Stat<const N: usize>(pub [u8; 2]);

/// Runs `$body` for each stat, with its index as the constant `$n`.
macro_rules! each_stat {
    ($n:ident => $body:expr) => { each_stat!($n => $body; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15) };
    ($n:ident => $body:expr; $($index:literal)*) => {{ $({ const $n: usize = $index; $body; })* }};
}
pub(crate) use each_stat;

/// Gives the movers an archetype of their own, so that the server can skip the others as a whole.
#[derive(Component)]
pub struct Mover;

/// A record's cell or owner. It is not replicated.
#[derive(Component)]
#[component(immutable)]
pub struct Keyed(pub Key);

/// The keys that a client sees.
#[derive(Component)]
#[component(immutable)]
pub struct View(pub Vec<Key>);

impl VisibilityFilter for Keyed {
    type ClientComponent = View;
    type Scope = Entity;

    fn is_visible(&self, _client: Entity, view: Option<&View>) -> bool {
        view.is_some_and(|view| view.0.contains(&self.0))
    }
}

#[derive(Event, Serialize, Deserialize)]
pub struct Announcement(pub [u8; 20]);

/// Spawns a record with whatever else its entity needs, in as few moves between archetypes as its shape allows.
pub fn spawn<'w>(world: &'w mut World, record: &Record, rest: impl Bundle) -> EntityWorldMut<'w> {
    let fighter = match record {
        Record::Fighter(fighter) | Record::Wide(fighter, _) => fighter,
        Record::Body(body) => {
            let (place, rot) = (by_hand::pack_place(body.pos), by_hand::pack_rot(body.rot));
            return world.spawn((Car(body.car), Place(place), Rot(rot), rest));
        }
    };
    let pos = Pos(by_hand::pack_pos(fighter.pos));
    let mut entity = world.spawn((Label(fighter.name.clone()), Team(fighter.team), Hp(fighter.hp), pos, rest));
    if let Some(title) = &fighter.title {
        entity.insert(Title(title.clone()));
    }
    if let Record::Wide(_, stats) = record {
        each_stat!(N => entity.insert(Stat::<N>(stats[N].to_le_bytes())));
    }
    entity
}

/// The record that an entity stands for, or `None` if a component is missing.
pub fn record(entity: EntityRef) -> Option<Record> {
    if let Some(car) = entity.get::<Car>() {
        let pos = by_hand::unpack_place(entity.get::<Place>()?.0);
        return Some(Record::Body(Body { car: car.0, pos, rot: by_hand::unpack_rot(entity.get::<Rot>()?.0) }));
    }
    let fighter = Fighter {
        name: entity.get::<Label>()?.0.clone(),
        team: entity.get::<Team>()?.0,
        hp: entity.get::<Hp>()?.0,
        pos: by_hand::unpack_pos(entity.get::<Pos>()?.0),
        title: entity.get::<Title>().map(|title| title.0.clone()),
    };
    if !entity.contains::<Stat<0>>() {
        return Some(Record::Fighter(fighter));
    }
    let mut stats = [0; _];
    each_stat!(N => stats[N] = u16::from_le_bytes(entity.get::<Stat<N>>()?.0));
    Some(Record::Wide(fighter, stats))
}
