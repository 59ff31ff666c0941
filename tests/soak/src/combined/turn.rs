//! The random calls on records, each made on the server and noted in the model.

use super::Plant;
use super::game::{FRIEND, Game, Kind, MASTER, Node, RIVAL, SEAT, Shape, Values, retype};
use super::hand::{self, Action, Hand};
use super::observer::Observer;
use super::post::Post;
use super::truth::{Item, Life, Name, Truth};
use crate::failure::Outcome;
use crate::scenario::{chance, pick};
use crate::world::World;
use lync::objects::Orphan;
use lync::options::{Keys, OwnerRole, Rewind};
use lync::{ClientId, Error, Fields, Owner, Patch, Place, PlayerId, Reference, ServerSet};
use std::collections::BTreeMap;

pub struct Turn<'a> {
    pub hand: &'a mut Hand,
    pub world: &'a mut World<Game>,
    pub truth: &'a mut Truth,
    pub post: &'a mut Post,
    pub observers: &'a mut BTreeMap<ClientId, Observer>,
    /// A reference to each record that there has been.
    pub references: &'a mut BTreeMap<Life, Reference<Node>>,
    pub plant: Option<Plant>,
}

/// Writes the fields that differ, by the call that `choice` picks.
fn store<T: Shape, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>>(
    set: &mut ServerSet<T, K, C, H>,
    id: i64,
    values: &Values,
    choice: u8,
) -> Result<(), Error> {
    let (record, old) = (T::of(values), set.get(id).expect("the model has the record"));
    let fields = Fields::all::<T>().filter(|field| !record.same_field(old, field));
    match choice {
        0 if !fields.is_empty() => set.jump(id, |_| Patch::of(&record, fields)),
        0..3 => set.edit(id, |old| *old = record),
        _ => set.update(id, |_| Patch::of(&record, fields)),
    }
}

impl Turn<'_> {
    pub fn play(mut self) -> Outcome {
        if !self.hand.has_begun() {
            self.furnish();
            self.apply(Action::Fill)?;
        }
        while chance(&mut self.hand.random, self.hand.rate / (1.0 + self.hand.rate)) {
            let action = self.hand.mix.pick(&mut self.hand.random);
            self.apply(action).map_err(|failure| failure.within(format_args!("{action:?}")))?;
        }
        Ok(())
    }

    fn apply(&mut self, action: Action) -> Outcome {
        let name = self.hand.any_name();
        trace!("{action:?} {name:?}, life {:?}", self.truth.living(name));
        match (action, self.truth.living(name)) {
            (Action::Add, None) => self.add(name)?,
            (Action::Fill, _) => {
                for name in self.hand.names.clone() {
                    if self.truth.living(name).is_none() {
                        self.add(name)?;
                    }
                }
            }
            (Action::Remove | Action::Replace, Some(life)) => {
                on_set!(self.world.sim.server(), name.0, |set| set.remove(name.1).map(drop)).expect("it is there");
                self.truth.remove(life);
                if action == Action::Replace {
                    self.add(name)?;
                }
            }
            (Action::Clear, _) if self.hand.spy.is_none() => {
                on_set!(self.world.sim.server(), name.0, |set| set.clear());
                for life in Vec::from_iter(self.truth.items.keys().copied()) {
                    if self.truth.names[&life].0 == name.0 {
                        self.truth.remove(life);
                    }
                }
            }
            (Action::Point | Action::Confide, _) if self.hand.spy.is_some() && self.hand.random.bool() => {
                self.write_reserved(action)?;
            }
            (Action::Point, Some(life)) => {
                let field = pick(&mut self.hand.random, &[FRIEND, FRIEND, FRIEND, RIVAL, SEAT, MASTER]);
                let share = if field < SEAT { 0.8 } else { 0.4 };
                let target = self.any_target(name, field, share);
                self.point(life, field, target)?;
            }
            (Action::Chain, _) => self.chain()?,
            (Action::Write, Some(life)) => {
                let ballast = self.hand.any_ballast();
                self.write(life, true, |item| item.values.ballast = ballast)?;
            }
            (Action::Confide, Some(life)) if !self.is_reserved(name) => self.confide(life, false)?,
            (Action::Move, Some(life)) => {
                let position = self.hand.any_position(name, Some(self.truth.items[&life].values.position));
                self.write(life, false, |item| item.values.position = position)?;
            }
            (Action::Rekey, Some(life)) => {
                let team = self.hand.any_team(name);
                if name.0 == Kind::Routed {
                    self.world.sim.server().routed.route(name.1, team).expect("it is there");
                }
                self.write(life, true, |item| item.values.team = team)?;
            }
            (Action::Place, Some(life)) if !name.0.has_keys() => {
                let place = self.any_place(name);
                let server = self.world.sim.server();
                on_unkeyed_set!(server, name.0, |set| set.move_to(name.1, place.clone())).expect("it is there");
                let has_grid = self.truth.grid.kinds.contains(&name.0);
                self.item(life).set_place(&place, has_grid);
            }
            (Action::SetArea, Some(life)) if !name.0.has_keys() => {
                let (area, is_in) = (self.hand.any_area(name), self.hand.random.bool());
                let result = on_unkeyed_set!(self.world.sim.server(), name.0, |set| match is_in {
                    true => set.add_to_area(name.1, area),
                    false => set.remove_from_area(name.1, area),
                });
                demand!(result.is_ok(), Call, "changing the areas of {name:?} gives {result:?}");
                self.item(life).set_area(area, is_in);
            }
            (Action::Give, Some(life)) => self.give(life)?,
            (Action::Control, Some(life)) if name.0 == Kind::Heroes && self.hand.spy.is_none() => self.control(life),
            _ => self.arrange(action, name),
        }
        Ok(())
    }

    fn item(&mut self, life: Life) -> &mut Item {
        self.truth.items.get_mut(&life).expect("it is alive")
    }

    fn is_reserved(&self, (_, id): Name) -> bool {
        self.world.spy.is_some() && hand::is_reserved(id)
    }

    fn any_place(&mut self, name: Name) -> Place {
        // In a located set the usual place is the owner's, which the objects' own model covers.
        let is_open = self.hand.spy.is_none() || self.hand.is_disguised(name);
        let has_usual = self.truth.grid.kinds.contains(&name.0) || !name.0.is_located() && is_open;
        if has_usual && chance(&mut self.hand.random, 0.7) {
            return Place::Usual;
        }
        Place::Within((0..pick(&mut self.hand.random, &[0, 1, 1, 1, 2])).map(|_| self.hand.any_area(name)).collect())
    }

    /// What a reference of this record's could name, which may be itself or be gone.
    fn any_target(&mut self, name: Name, field: usize, share: f64) -> Option<Life> {
        let hand = &mut *self.hand;
        if field == SEAT && hand.is_disguised(name) {
            let first = hand.random.usize(..hand.names.len());
            let mut names = hand.names.iter().cycle().skip(first).take(hand.names.len());
            return names.find_map(|name| self.truth.holders.get(name).copied());
        }
        let names = if field == SEAT || hand.random.bool() { &hand.names } else { &hand.open_names };
        let target = pick(&mut hand.random, names);
        self.truth.holders.get(&target).copied().filter(|_| chance(&mut hand.random, share))
    }

    /// Whether this hand may set a reference of one of its own records.
    fn may_point(&self, name: Name, field: usize) -> bool {
        // A secret hero that an open client came to own would be that client's viewpoint.
        let is_secret_hero = name.0 == Kind::Heroes && self.hand.spy.is_some();
        field == SEAT || !(self.is_reserved(name) || field == MASTER && is_secret_hero)
    }

    /// The values that the server is given, which a planted fault can make differ from the model's.
    fn disguise(&self, item: &Item) -> Values {
        let mut references = item.targets.map(|target| target.map_or(Reference::NONE, |life| self.references[&life]));
        match self.plant {
            Some(Plant::LostReference) => references[FRIEND] = Reference::NONE,
            Some(Plant::ReferenceById) => {
                if let Some(friend) = item.targets[FRIEND] {
                    references[FRIEND] = self.references[&self.truth.holders[&self.truth.names[&friend]]];
                }
            }
            Some(Plant::Unseated) => references[SEAT] = Reference::NONE,
            Some(Plant::BareDisguise) if self.hand.spy.is_some() => references[SEAT] = Reference::NONE,
            Some(Plant::Masterless) => references[MASTER] = Reference::NONE,
            _ => {}
        }
        Values { references, ..item.values }
    }

    fn add(&mut self, name @ (kind, id): Name) -> Outcome {
        // The ids of the objects that clients have spawned are not the server's to use again.
        if !Hand::IDS.contains(&id) {
            return Ok(());
        }
        let life = self.hand.next_serial();
        let mut item = Item::default();
        for field in [FRIEND, RIVAL, SEAT, MASTER] {
            let target = self.any_target(name, field, self.hand.ties[field]);
            item.targets[field] = target.filter(|_| self.may_point(name, field));
        }
        if self.hand.is_disguised(name) && item.targets[SEAT].is_none() {
            return Ok(());
        }
        let (team, position) = (self.hand.any_team(name), self.hand.any_position(name, None));
        let secret = Some(life).filter(|_| !self.is_reserved(name));
        let ballast = self.hand.any_ballast();
        item.values = Values { life, team, stamp: 1, position, secrets: [secret; 2], ballast, ..Values::default() };
        item.values = self.disguise(&item);
        let place = if kind.has_keys() { Place::Usual } else { self.any_place(name) };
        let (server, values) = (self.world.sim.server(), &item.values);
        let result = match kind {
            Kind::Keyed => server.keyed.add(id, Shape::of(values)),
            Kind::ById => server.by_id.add(id, Shape::of(values)),
            Kind::Cards => server.cards.add(id, Shape::of(values)),
            Kind::Routed => server.routed.add(id, team, Shape::of(values)),
            _ if place == Place::Usual => on_unkeyed_set!(server, kind, |set| set.add(id, Shape::of(values))),
            _ => on_unkeyed_set!(server, kind, |set| set.add_in(id, place.clone(), Shape::of(values))),
        };
        demand!(result.is_ok(), Call, "adding {name:?} gives {result:?}");
        if kind.holds_objects() {
            on_objects!(server, kind, |set| set.set_orphan(id, Orphan::Return)).expect("it is there");
        }
        self.references.insert(life, on_set!(server, kind, |set| retype(set.reference(id).expect("it is there"))));
        item.set_place(&place, self.truth.grid.kinds.contains(&kind));
        self.truth.insert(name, item);
        trace!("  add {name:?} in {place:?}: {:?}", self.truth.items[&life]);
        if kind == Kind::ById && chance(&mut self.hand.random, 0.8) {
            self.address(name);
        }
        if self.hand.random.bool() { self.give(life) } else { Ok(()) }
    }

    fn write(&mut self, life: Life, is_stamped: bool, change: impl FnOnce(&mut Item)) -> Outcome {
        let item = self.item(life);
        item.values.stamp += u32::from(is_stamped);
        change(item);
        let (values, (kind, id)) = (self.disguise(&self.truth.items[&life]), self.truth.names[&life]);
        self.item(life).values = values;
        let choice = self.hand.random.u8(..8);
        trace!("  write {kind:?} {id} by call {choice}: {:?}", self.truth.items[&life]);
        let result = on_set!(self.world.sim.server(), kind, |set| store(set, id, &values, choice));
        demand!(result.is_ok(), Call, "writing {values:?} gives {result:?}");
        Ok(())
    }

    fn point(&mut self, life: Life, field: usize, target: Option<Life>) -> Outcome {
        if !self.may_point(self.truth.names[&life], field) {
            return Ok(());
        }
        self.write(life, true, |item| {
            if field == MASTER && item.targets[MASTER].or(target).is_some() {
                item.given = Owner::Server;
            }
            item.targets[field] = target;
        })
    }

    fn chain(&mut self) -> Outcome {
        let mut lives = Vec::from_iter(self.hand.names.iter().filter_map(|&name| self.truth.living(name)));
        self.hand.random.shuffle(&mut lives);
        let fields = pick::<&[usize]>(&mut self.hand.random, &[&[FRIEND], &[SEAT], &[MASTER], &[SEAT, MASTER]]);
        let is_circle = chance(&mut self.hand.random, 0.2);
        for (index, &life) in lives.iter().enumerate() {
            let next = lives.get(index + 1).or(lives.first().filter(|_| is_circle)).copied();
            if next.is_some() || !self.hand.is_disguised(self.truth.names[&life]) {
                for &field in fields {
                    self.point(life, field, next)?;
                }
            }
        }
        Ok(())
    }

    fn confide(&mut self, life: Life, is_stamped: bool) -> Outcome {
        let (field, secret) = (self.hand.random.usize(..2), self.hand.next_serial());
        let secret = Some(secret).filter(|_| chance(&mut self.hand.random, 0.9));
        self.write(life, is_stamped, |item| item.values.secrets[field] = secret)
    }

    /// The secret hand's writes to an open record, of which only the spy may get a byte.
    fn write_reserved(&mut self, action: Action) -> Outcome {
        let name = pick(&mut self.hand.random, &self.hand.open_names);
        let Some(life) = self.truth.living(name).filter(|_| self.is_reserved(name)) else { return Ok(()) };
        if action == Action::Confide {
            return self.confide(life, self.plant == Some(Plant::StampedSecret));
        }
        let field = pick(&mut self.hand.random, &[FRIEND, RIVAL]);
        let is_open = field == RIVAL && self.hand.random.bool() || self.plant == Some(Plant::OpenFriend);
        let target = if is_open { pick(&mut self.hand.random, &self.hand.open_names) } else { self.hand.any_name() };
        let target = self.truth.holders.get(&target).copied().filter(|_| chance(&mut self.hand.random, 0.8));
        self.write(life, false, |item| item.targets[field] = target)
    }

    fn any_owner(&mut self, name: Name) -> Owner {
        let choice = self.hand.random.u8(..8);
        let is_spys = self.is_reserved(name) || self.hand.spy.is_some() && (name.0 == Kind::Heroes || choice > 4);
        match (choice, self.world.spy.filter(|_| is_spys)) {
            (0, _) => Owner::Server,
            // The spy would see open objects from there, and others would be told that it writes them.
            _ if name.0 == Kind::Heroes && self.hand.is_disguised(name) => Owner::Server,
            (_, Some(spy)) => spy.into(),
            (1..4, None) if self.world.scenario.config.approval => PlayerId(self.hand.random.u64(1..4)).into(),
            _ if self.hand.spy.is_some() => {
                pick(&mut self.hand.random, &Vec::from_iter(self.world.players.keys().copied())).into()
            }
            _ => self.world.any_client().into(),
        }
    }

    /// The hero that the owner drove before goes back to the server.
    fn control(&mut self, life: Life) {
        let name = self.truth.names[&life];
        let owner = self.any_owner(name);
        // Which hero the spy drives is up to the secret hand too.
        if self.truth.items[&life].targets[MASTER].is_some() || Some(owner) == self.world.spy.map(Owner::Client) {
            return;
        }
        trace!("  {owner:?} takes control of {name:?}");
        let heroes = &mut self.world.sim.server().heroes;
        let (before, is_owner) = (heroes.controlled_by(owner), heroes.owned_by(owner).any(|id| id == name.1));
        heroes.control(owner, name.1).expect("it follows no owner");
        if !is_owner {
            self.item(life).given = owner;
        }
        if let Some(before) = before.and_then(|id| self.truth.living((Kind::Heroes, id))).filter(|&it| it != life) {
            self.item(before).given = Owner::Server;
        }
    }

    fn give(&mut self, life: Life) -> Outcome {
        let name @ (kind, id) = self.truth.names[&life];
        let owner = self.any_owner(name);
        let told = match (self.plant, owner) {
            (Some(Plant::OtherOwner), _) => self.world.any_player().into(),
            (Some(Plant::OwnerByConnection), Owner::Player(player)) => self.world.sim.server().client_of(player).into(),
            _ => owner,
        };
        trace!("  give {name:?} to {told:?}");
        let follows = self.truth.items[&life].targets[MASTER].is_some();
        match on_set!(self.world.sim.server(), kind, |set| set.give(id, told)) {
            Ok(()) if !follows => self.item(life).given = owner,
            Err(Error::FollowsOwner { .. }) if follows => {}
            Err(Error::OutOfSight { .. }) if kind.holds_objects() => {}
            _ if self.plant.is_some() => {}
            result => fail!(Call, "giving {name:?} to {owner:?} gives {result:?}"),
        }
        Ok(())
    }
}
