//! Holds what one client shows in each frame against the history.

use super::game::{GameClient, Kind, REFERENCE_NAMES, RIVAL, Shape, Values, retype};
use super::history::{ALWAYS, Access, Past};
use super::truth::{Life, Name, Truth};
use crate::failure::Outcome;
use foldhash::HashMap;
use lync::{Change, ClientId, Tick};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A record that the client has among its latest values.
struct Shown {
    values: Values,
    /// The first flush of the spell in sight that this copy is from, or an earlier tick if that is not known.
    since: Tick,
}

#[derive(Default)]
pub struct Observer {
    /// The first flush of this connection.
    pub joined: Tick,
    shown: BTreeMap<Name, Shown>,
    /// The secrets that the client has written itself.
    pub authored: BTreeSet<u32>,
    /// The objects that it has written, whose positions it can have ahead of the server.
    pub moved: BTreeSet<Life>,
    /// The objects that it has spawned, which it shows before the server has heard of them. They are checked as
    /// targets, as they are drawn, and at rest.
    pub spawned: BTreeSet<Life>,
}

/// What is known of one client.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub client: ClientId,
    pub truth: &'a Truth,
    pub pasts: &'a HashMap<Life, Past>,
    pub access: &'a HashMap<Life, Access>,
}

impl Facts<'_> {
    fn saw(&self, life: Life, ticks: Range<Tick>) -> bool {
        self.access.get(&life).is_some_and(|access| access.sees.when(true, ticks).is_some())
    }

    fn owned(&self, life: Life, ticks: Range<Tick>) -> bool {
        self.access.get(&life).is_some_and(|access| access.owns.when(true, ticks).is_some())
    }

    fn has_seen_since(&self, life: Life, tick: Tick) -> bool {
        self.access.get(&life).is_some_and(|access| access.sees.when(false, tick..Tick::NEVER).is_none())
    }

    /// Whether a record can be waiting for something that was written or came into sight after `tick`.
    fn may_wait_past(&self, life: Life, tick: Tick) -> bool {
        let (mut open, mut met) = (vec![life], BTreeSet::new());
        while let Some(life) = open.pop() {
            let (Some(past), Some(access)) = (self.pasts.get(&life), self.access.get(&life)) else { continue };
            let changes = past.targets.iter().map(|target| target.last().0);
            if changes.chain([access.sees.last().0, access.owns.last().0]).any(|changed| changed > tick) {
                return true;
            }
            if access.sees.last().1 && met.insert(life) {
                open.extend(past.targets.iter().filter_map(|target| target.last().1));
            }
        }
        false
    }
}

/// The name and life of what each reference resolves to, among the latest values or among those that are drawn.
fn resolve(client: &mut GameClient, values: &Values, is_drawn: bool) -> [Option<(Name, Life)>; 4] {
    values.references.map(|reference| {
        Kind::ALL.into_iter().find_map(|kind| {
            on_set!(client, kind, |view| {
                let reference = retype(reference);
                let (id, record) = if is_drawn { view.resolve(reference) } else { view.latest().resolve(reference) }?;
                Some(((kind, id), record.values().life))
            })
        })
    })
}

fn owns(client: &mut GameClient, (kind, id): Name) -> bool {
    kind.holds_objects() && on_objects!(client, kind, |view| view.owns(id))
}

fn drawn(client: &mut GameClient, kind: Kind) -> Vec<(i64, Values)> {
    on_set!(client, kind, |view| view.iter().map(|(id, record)| (id, record.values())).collect())
}

/// A record's id, its values unless it is gone, whether it is an add, and the tick.
fn news<T: Shape>(change: Change<T>) -> (i64, Option<Values>, bool, Tick) {
    match change {
        Change::Added { id, record, tick, .. } => (id, Some(record.values()), true, tick),
        Change::Changed { id, record, tick, .. } => (id, Some(record.values()), false, tick),
        Change::Removed { id, tick, .. } => (id, None, false, tick),
    }
}

impl Observer {
    pub fn check_frame(&mut self, client: &mut GameClient, facts: Facts) -> Outcome {
        for kind in Kind::ALL {
            for (id, values, is_add, tick) in on_set!(client, kind, |view| Vec::from_iter(view.changes().map(news))) {
                let values = values.filter(|values| !self.spawned.contains(&values.life));
                self.take_in((kind, id), values, is_add.then_some(tick), facts)
                    .map_err(|failure| failure.within(format_args!("{kind:?} {id} as of tick {tick}")))?;
            }
        }
        for (&name, shown) in &self.shown {
            let latest = on_set!(client, name.0, |view| view.latest().get(name.1).map(Shape::values));
            demand!(latest == Some(shown.values), Changes, "{name:?} is {latest:?}, not {:?}", shown.values);
            self.check_references(client, name, shown, facts)
                .map_err(|failure| failure.within(format_args!("{name:?}, life {}", shown.values.life)))?;
        }
        for kind in [Kind::Routed, Kind::Heroes, Kind::Crates] {
            for (id, values) in drawn(client, kind) {
                self.check_drawn(client, (kind, id), &values, facts).map_err(|failure| {
                    failure.within(format_args!("{kind:?} {id}, drawn with life {}", values.life))
                })?;
            }
        }
        Ok(())
    }

    fn take_in(&mut self, name: Name, values: Option<Values>, added: Option<Tick>, facts: Facts) -> Outcome {
        trace!("client {} has {name:?}, added at {added:?}: {values:?}", facts.client);
        let before = self.shown.remove(&name);
        let is_of_this_connection = |shown: &&Shown| shown.since >= self.joined;
        let Some(values) = values else {
            if let Some(Shown { values, since }) = before.as_ref().filter(is_of_this_connection) {
                demand!(!facts.has_seen_since(values.life, *since), Removal, "it vanishes in sight");
            }
            return Ok(());
        };
        let life = values.life;
        demand!(facts.truth.names.get(&life) == Some(&name), Value, "it is another record: {values:?}");
        if let Some(before) = before.as_ref().filter(is_of_this_connection) {
            demand!(before.values.life == life, Id, "life {} changes into life {life}", before.values.life);
        }
        let past = &facts.pasts[&life];
        let Some(written) = past.stamp.when(values.stamp, ALWAYS) else { fail!(Value, "it never was {values:?}") };
        demand!(facts.saw(life, written.clone()), Leak, "it is shown as it was in {written:?}, out of sight");
        let mut positions = past.position.during(ALWAYS);
        let was_there = positions.any(|(ticks, position)| position == values.position && facts.saw(life, ticks));
        demand!(was_there || self.moved.contains(&life), Leak, "it was never in sight at {:?}", values.position);
        self.check_secrets(&values, facts)?;
        let since = match added {
            Some(tick) => facts.access[&life].sees.when(true, Tick::ZERO..tick + 1).map(|ticks| ticks.start),
            None => before.filter(|before| before.values.life == life).map(|before| before.since),
        };
        // A spell that an earlier connection began goes on in this one.
        let since = since.unwrap_or(Tick::ZERO).max(if added >= Some(self.joined) { self.joined } else { Tick::ZERO });
        self.shown.insert(name, Shown { values, since });
        Ok(())
    }

    fn check_secrets(&self, values: &Values, facts: Facts) -> Outcome {
        for (secret, past) in values.secrets.into_iter().zip(&facts.pasts[&values.life].secrets) {
            if secret.is_some_and(|secret| !self.authored.contains(&secret)) {
                let was_told = past.when(secret, ALWAYS).is_some_and(|ticks| facts.owned(values.life, ticks));
                demand!(was_told, Secret, "it has {secret:?}, which it never held for this owner");
            }
        }
        Ok(())
    }

    /// A reference resolves to what the server meant when the record had these ordinary fields. It is absent only if
    /// that was nothing, or if the client has had no right to it at some time since.
    fn check_references(&self, client: &mut GameClient, name: Name, shown: &Shown, facts: Facts) -> Outcome {
        let Values { life, stamp, .. } = shown.values;
        let (past, access) = (&facts.pasts[&life], &facts.access[&life]);
        // An owner's references come with the state and its other fields in notices, so neither dates the other. Nor do
        // the pieces of a large record date its references, which are sent after them.
        let written = if past.is_large || owns(client, name) {
            ALWAYS
        } else {
            past.stamp.when(stamp, ALWAYS).expect("it was checked")
        };
        for (field, resolved) in resolve(client, &shown.values, false).into_iter().enumerate() {
            let (label, targets) = (REFERENCE_NAMES[field], &past.targets[field]);
            if let Some((found, target)) = resolved {
                let meant = targets.when(Some(target), written.clone());
                demand!(meant.is_some(), Reference, "`{label}` resolves to {found:?}, life {target}, at stamp {stamp}");
                let may_know = field != RIVAL || facts.owned(life, ALWAYS);
                demand!(may_know, Secret, "`{label}` resolves for one who never owned it");
                continue;
            }
            let may_be_absent = |(ticks, target): (Range<Tick>, Option<Life>)| {
                ticks.start < self.joined
                    || target.is_none_or(|target| !facts.has_seen_since(target, ticks.start))
                    || field == RIVAL && access.owns.when(false, ticks.start..Tick::NEVER).is_some()
            };
            let ticks = written.start.max(shown.since)..written.end;
            demand!(
                ticks.is_empty() || targets.during(ticks.clone()).any(may_be_absent),
                Dangling,
                "`{label}` is absent, but in {ticks:?} it named {:?}, which has been in sight since",
                targets.at(ticks.start).map(|target| (facts.truth.names[&target], target))
            );
        }
        Ok(())
    }

    /// What is drawn mixes ticks, so it is only held against all that the record has ever been.
    fn check_drawn(&self, client: &mut GameClient, name: Name, values: &Values, facts: Facts) -> Outcome {
        if self.spawned.contains(&values.life) && !facts.pasts.contains_key(&values.life) {
            return Ok(());
        }
        demand!(facts.truth.names.get(&values.life) == Some(&name), Value, "it is another record: {values:?}");
        self.check_secrets(values, facts)?;
        for (field, resolved) in resolve(client, values, true).into_iter().enumerate() {
            let Some((found, target)) = resolved else { continue };
            let meant = facts.pasts[&values.life].targets[field].when(Some(target), ALWAYS);
            demand!(meant.is_some(), Reference, "`{}` resolves to {found:?}, life {target}", REFERENCE_NAMES[field]);
        }
        Ok(())
    }

    /// Checks a claim that the client has all its reliable state through `tick`.
    pub fn confirm(&mut self, tick: Tick, is_synced: bool, facts: Facts) -> Outcome {
        // What is left of an earlier connection goes only when the catch-up ends, and a message can come before that.
        for (name, shown) in self.shown.iter_mut().filter(|(_, shown)| is_synced || shown.since >= self.joined) {
            let from = if is_synced { self.joined } else { tick };
            demand!(facts.saw(shown.values.life, from..Tick::NEVER), Removal, "{name:?} outlasts tick {tick}");
            if is_synced {
                shown.since = shown.since.max(self.joined);
            }
        }
        for &life in facts.truth.items.keys().filter(|&&life| facts.has_seen_since(life, tick)) {
            if self.spawned.contains(&life) {
                continue;
            }
            let name = facts.truth.names[&life];
            let held = self.shown.get(&name).map(|shown| shown.values).filter(|values| values.life == life);
            let is_overlaid = name.0.holds_objects() && facts.owned(life, ALWAYS);
            let is_fresh = held.is_some_and(|held| is_overlaid || held.stamp >= facts.pasts[&life].stamp.at(tick));
            demand!(is_fresh || facts.may_wait_past(life, tick), Order, "{name:?} is {held:?} after tick {tick}");
        }
        Ok(())
    }
}

/// Whether a client draws exactly the records that it may see, with the references and secrets that it may have.
pub fn check_rest(client: &mut GameClient, facts: Facts) -> Outcome {
    let truth = facts.truth;
    let sees = |life: &Life| facts.access.get(life).is_some_and(|access| access.sees.last().1);
    let mut held = BTreeMap::new();
    for kind in Kind::ALL {
        held.extend(drawn(client, kind).into_iter().map(|(id, values)| ((kind, id), values)));
    }
    for (life, item) in truth.items.iter().filter(|(life, _)| sees(life)) {
        let (name, is_owner) = (truth.names[life], facts.access[life].owns.last().1);
        let Some(values) = held.remove(&name) else { fail!(Convergence, "{name:?} is missing") };
        let secrets = if is_owner { item.values.secrets } else { [None; 2] };
        let due = Values { references: values.references, secrets, ..item.values };
        demand!(values == due, Convergence, "{name:?} is {values:?}, not {due:?}");
        let mut targets = item.targets.map(|target| target.filter(sees));
        targets[RIVAL] = targets[RIVAL].filter(|_| is_owner);
        let resolved = resolve(client, &values, true).map(|found| found.map(|(_, life)| life));
        demand!(resolved == targets, Convergence, "the references of {name:?} are to {resolved:?}, not {targets:?}");
        if name.0.holds_objects() {
            let writer = truth.owning_client(*life).filter(|owner| truth.viewers(*life).contains(owner));
            let told = on_objects!(client, name.0, |view| view.owner(name.1));
            let is_right = told == writer && owns(client, name) == (writer == Some(facts.client));
            demand!(is_right, Convergence, "it takes {told:?} for the writer of {name:?}, not {writer:?}");
        }
    }
    demand!(held.is_empty(), Convergence, "it still draws {held:?}");
    Ok(())
}
