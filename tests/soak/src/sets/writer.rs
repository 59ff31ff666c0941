//! The random calls on a set, each made on the server and noted in the model.

use super::ledger::{Present, Written};
use super::{Keys, Stride, Subject};
use crate::failure::Outcome;
use crate::game::Game;
use crate::planted::Plant;
use crate::scenario::{Mix, chance, pick};
use crate::world::{Audience, World};
use fastrand::Rng;
use lync::codec::{Fields, Patch};
use lync::{ClientId, Priority, ServerSet};

const STRIDES: [Stride; 6] = [Stride::Creep, Stride::Walk, Stride::Walk, Stride::March, Stride::Run, Stride::Teleport];
/// The first of the keys that only the spy sees.
const SECRET_KEY: i64 = 200;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Add,
    Write,
    Jump,
    /// Writes and takes it back before the flush.
    Waver,
    /// Sends a newest field far off, and brings it back at the next tick.
    Spike,
    Rekey,
    Remove,
    Replace,
    Clear,
    Fill,
    /// Moves or removes all the records of one key.
    Exodus,
    Refused,
    Audience,
    Name,
    Prioritise,
}

/// One player of the game: the open one, or in a twin run also a secret one with ids, keys and luck of its own.
struct Hand<T> {
    random: Rng,
    ids: Vec<i64>,
    keys: Vec<i64>,
    last_life: u32,
    mix: Mix<Action>,
    /// The mean calls in a tick, and the share of the records that move.
    rate: f64,
    movers: f64,
    stride: Stride,
    /// The records to put back at the next tick, as they were.
    spiked: Vec<(i64, Fields, T)>,
    spy: Option<ClientId>,
}

pub struct Writer<T>(Vec<Hand<T>>);

impl<T: Subject> Writer<T> {
    pub fn new(world: &mut World<Game>, present: &mut Present<T>) -> Self {
        let mut hands = vec![Hand::new(world.random.fork(), None)];
        let secret = Hand::new(world.random.fork(), world.spy);
        if world.scenario.secrets == Some(true) && T::KEYS != Keys::Public {
            hands.push(secret);
        }
        for hand in &hands {
            for &key in &hand.keys {
                let audience = hand.spy.map_or_else(|| world.any_audience(), Audience::only);
                if T::KEYS != Keys::Public {
                    set_audience(world, present, key, audience);
                }
            }
        }
        Self(hands)
    }

    pub fn act(&mut self, world: &mut World<Game>, present: &mut Present<T>) -> Outcome {
        // The secret hand plays on both sides of the open one, so that what it takes and frees lies in between.
        let order = [1, 0, 1].into_iter().filter(|&hand| hand < self.0.len()).collect::<Vec<_>>();
        order.into_iter().try_for_each(|hand| Turn { hand: &mut self.0[hand], world, present }.play())
    }
}

impl<T: Subject> Hand<T> {
    fn new(mut random: Rng, spy: Option<ClientId>) -> Self {
        use Action::*;
        let counts = if T::LARGE { [1, 2, 3, 3, 6, 6, 6, 12, 12, 30] } else { [1, 3, 3, 6, 6, 12, 12, 30, 60, 300] };
        let (first, spacing) = pick(&mut random, &[(0, 2), (-40, 2), ((1 << 53) - 1000, 2), (2 - (1 << 53), 1 << 45)]);
        let secret = i64::from(spy.is_some());
        let ids: Vec<i64> = (0..pick(&mut random, &counts)).map(|index| first + index * spacing + secret).collect();
        let keys = match T::KEYS {
            Keys::Public => vec![0],
            Keys::Id => ids.clone(),
            Keys::Field | Keys::Routed => {
                (0..pick(&mut random, &[1, 2, 3, 8])).map(|key| key + secret * SECRET_KEY).collect()
            }
        };
        let records =
            [(Add, 12), (Write, 24), (Jump, 6), (Waver, 2), (Spike, 2), (Rekey, 12), (Remove, 6), (Replace, 4)];
        let rest = [(Clear, 1), (Fill, 1), (Exodus, 1), (Refused, 2), (Audience, 3), (Name, 3), (Prioritise, 1)];
        Self {
            ids,
            keys,
            last_life: (secret as u32) << 31,
            mix: Mix::new(&mut random, &[&records[..], &rest[..]].concat()),
            rate: pick(&mut random, &[0.05, 0.3, 1.0, 3.0, 10.0]),
            movers: pick(&mut random, &[0.0, 0.03, 0.3, 1.0]),
            stride: pick(&mut random, &STRIDES),
            spiked: Vec::new(),
            spy,
            random,
        }
    }
}

fn set_audience<T: Subject>(world: &mut World<Game>, present: &mut Present<T>, key: i64, audience: Audience) {
    let audience = if world.scenario.plant == Some(Plant::OpenSecret) { Audience::everyone() } else { audience };
    let to = if world.scenario.plant == Some(Plant::OpenAudience) { lync::To::All } else { audience.to() };
    T::set(world.sim.server()).audience(T::route(key), to);
    *present.audience(key) = audience;
}

struct Turn<'a, T: Subject> {
    hand: &'a mut Hand<T>,
    world: &'a mut World<Game>,
    present: &'a mut Present<T>,
}

impl<T: Subject> Turn<'_, T> {
    const NEWEST: Fields = Fields::newest(T::FIELDS);

    fn play(mut self) -> Outcome {
        if self.hand.last_life << 1 == 0 {
            self.apply(Action::Fill)?;
        }
        for (id, fields, before) in std::mem::take(&mut self.hand.spiked) {
            self.write(id, false, |record, _| fields.iter().for_each(|field| record.copy_field(&before, field)))?;
        }
        for index in 0..if self.hand.movers > 0.0 { self.hand.ids.len() } else { 0 } {
            if chance(&mut self.hand.random, self.hand.movers) {
                let fields = Self::NEWEST & Fields(self.hand.random.u64(..) | self.hand.random.u64(..));
                self.mutate(self.hand.ids[index], fields, self.hand.stride, false)?;
            }
        }
        while chance(&mut self.hand.random, self.hand.rate / (1.0 + self.hand.rate)) {
            let action = self.hand.mix.pick(&mut self.hand.random);
            self.apply(action)?;
        }
        Ok(())
    }

    fn apply(&mut self, action: Action) -> Outcome {
        let Hand { random, ids, keys, .. } = self.hand;
        let (id, key, stride) = (pick(random, ids), pick(random, keys), pick(random, &STRIDES));
        let fields =
            Fields::all::<T>() & Fields(random.u64(..) & random.u64(..) | 1 << random.usize(..T::FIELDS.len()));
        let priority = pick(random, &[Priority::LOW, Priority::NORMAL, Priority::HIGH]);
        let (choice, before) = (random.u8(..4), self.present.records.get(&id).map(|written| written.record.clone()));
        match action {
            Action::Add => self.add(id, key),
            Action::Write | Action::Jump => self.mutate(id, fields, stride, action == Action::Jump),
            Action::Waver => {
                self.mutate(id, fields, stride, false)?;
                self.write(id, false, |record, _| *record = before.expect("there is a record to write"))
            }
            Action::Spike => {
                self.hand.spiked.extend(before.map(|before| (id, Self::NEWEST, before)));
                self.mutate(id, Self::NEWEST, Stride::Teleport, false)
            }
            Action::Rekey => self.rekey(id, key),
            Action::Remove => self.remove(id),
            Action::Replace => self.remove(id).and_then(|()| self.add(id, key)),
            Action::Fill => ids.clone().into_iter().try_for_each(|id| {
                let key = pick(&mut self.hand.random, &self.hand.keys);
                if self.present.records.contains_key(&id) { Ok(()) } else { self.add(id, key) }
            }),
            Action::Exodus => {
                let from = pick(random, keys);
                let leaving = self.present.records.iter().filter(|(_, written)| written.key == from);
                let leaving: Vec<i64> = leaving.map(|(&id, _)| id).collect();
                leaving.into_iter().try_for_each(|id| if choice == 0 { self.remove(id) } else { self.rekey(id, key) })
            }
            Action::Refused => self.refuse(id, fields, before),
            Action::Clear | Action::Audience | Action::Name | Action::Prioritise => {
                self.arrange(action, key, choice, priority);
                Ok(())
            }
        }
    }

    /// The calls that name no record. The secret hand makes only those that concern its own keys.
    fn arrange(&mut self, action: Action, key: i64, choice: u8, priority: Priority) {
        let (world, route) = (&mut *self.world, T::route(key));
        match (action, self.hand.spy) {
            (Action::Clear, None) => {
                T::set(world.sim.server()).clear();
                for id in Vec::from_iter(self.present.records.keys().copied()) {
                    let life = self.present.remove(id).expect("it was just listed").life();
                    self.present.cleared.push(life);
                }
            }
            (Action::Audience, None) => {
                let audience = world.any_audience();
                set_audience(world, self.present, key, audience);
            }
            (Action::Audience, Some(spy)) => {
                let audience = if choice > 0 { Audience::only(spy) } else { Audience::default() };
                set_audience(world, self.present, key, audience);
            }
            (Action::Name, None) => {
                let (client, shown) = (world.any_client(), choice > 0);
                let name = if shown { ServerSet::show } else { ServerSet::hide };
                name(T::set(world.sim.server()), route, client);
                self.present.audience(key).named.insert(client, shown);
            }
            (Action::Prioritise, None) => {
                let client = world.any_client();
                let set = T::set(world.sim.server());
                match choice {
                    0 => set.priority(priority),
                    1 => set.priority_for(client, priority),
                    2 => set.key_priority(route, priority),
                    _ => set.key_priority_for(route, client, priority),
                }
            }
            (Action::Prioritise, Some(_)) => T::set(world.sim.server()).key_priority(route, priority),
            _ => {}
        }
    }

    fn add(&mut self, id: i64, key: i64) -> Outcome {
        let key = if T::KEYS == Keys::Id { id } else { key };
        self.hand.last_life += 1;
        let mut record = T::blank(self.hand.last_life);
        record.set_key(key);
        (0..T::FIELDS.len()).for_each(|field| record.mutate(field, Stride::Teleport, &mut self.hand.random));
        let result = T::add(self.world.sim.server(), id, key, record.clone());
        demand!(result.is_ok() != self.present.records.contains_key(&id), Call, "adding {id} gives {result:?}");
        self.present.records.entry(id).or_insert(Written { record, key, touched: true, jumped: false });
        // An audience goes with the record whose id is its key, so without this most such records would have no
        // viewers.
        if T::KEYS == Keys::Id && !self.present.audiences.contains_key(&id) && !self.hand.last_life.is_multiple_of(4) {
            let audience = self.hand.spy.map_or_else(|| self.world.any_audience(), Audience::only);
            set_audience(self.world, self.present, id, audience);
        }
        Ok(())
    }

    fn remove(&mut self, id: i64) -> Outcome {
        let removed = T::set(self.world.sim.server()).remove(id).ok();
        demand!(removed == self.present.remove(id), Call, "removing {id}");
        Ok(())
    }

    fn rekey(&mut self, id: i64, key: i64) -> Outcome {
        let Some(written) = self.present.records.get_mut(&id).filter(|_| T::KEYS != Keys::Id) else { return Ok(()) };
        written.key = key;
        let result = T::reroute(self.world.sim.server(), id, key);
        demand!(result.is_ok(), Call, "routing {id} gives {result:?}");
        self.write(id, false, |record, _| record.set_key(key))
    }

    fn mutate(&mut self, id: i64, fields: Fields, stride: Stride, jump: bool) -> Outcome {
        self.write(id, jump, |record, random| fields.iter().for_each(|field| record.mutate(field, stride, random)))
    }

    /// Changes the model's record, and then the server's by any of the calls that can.
    fn write(&mut self, id: i64, jump: bool, change: impl FnOnce(&mut T, &mut Rng)) -> Outcome {
        let Some(written) = self.present.records.get_mut(&id) else { return Ok(()) };
        change(&mut written.record, &mut self.hand.random);
        (written.touched, written.jumped) = (true, written.jumped | jump);
        let (set, record) = (T::set(self.world.sim.server()), &written.record);
        let old = set.get(id).expect("the model has the record");
        let differing = (0..T::FIELDS.len()).filter(|&field| !record.same_field(old, field));
        // One field that may not differ is named too.
        let named = differing
            .fold(Fields::one(self.hand.random.usize(..T::FIELDS.len())), |all, field| all | Fields::one(field));
        let result = match (jump && self.world.scenario.plant != Some(Plant::JumpAsUpdate), self.hand.random.u8(..4)) {
            (true, _) => set.jump(id, |_| Patch::of(record, named)),
            (false, 0) => set.edit(id, |old| old.clone_from(record)),
            (false, _) => set.update(id, |_| Patch::of(record, named)),
        };
        demand!(result.is_ok(), Call, "writing {record:?} gives {result:?}");
        Ok(())
    }

    /// Makes calls that must fail. The model notes nothing, so any effect that they have is found.
    fn refuse(&mut self, id: i64, fields: Fields, record: Option<T>) -> Outcome {
        let mut record = record.unwrap_or_else(|| T::blank(0));
        fields.iter().for_each(|field| record.mutate(field, Stride::Teleport, &mut self.hand.random));
        record.spoil();
        let set = T::set(self.world.sim.server());
        let results = [
            set.update(id, |_| Patch::of(&record, Fields::all::<T>())),
            set.jump(id, |_| Patch::of(&record, Fields::all::<T>())),
            set.edit(id, |old| old.clone_from(&record)),
            T::add(self.world.sim.server(), id, self.hand.keys[0], record),
        ];
        demand!(results.iter().all(Result::is_err), Call, "bad writes to {id} give {results:?}");
        Ok(())
    }
}
