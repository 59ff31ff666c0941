//! One client's copy of one set, rebuilt from its samples, each of which is held against the ledger.

use super::Subject;
use super::ledger::{Ledger, Life, Prints, Sight, Span};
use crate::failure::Outcome;
use crate::run::Evidence;
use lync::codec::{Fields, Patch};
use lync::{ClientId, Sample, SampleKind, Tick, View};
use std::collections::BTreeMap;

struct Held<T> {
    record: T,
    prints: Prints,
    /// The tick of its add on this connection; `None` if it is left from an earlier one.
    added: Option<Tick>,
    /// The earliest version that its ordinary fields can be of.
    version: usize,
    /// The tick of each field's last sample.
    ticks: [Tick; 6],
    /// The tick of its last add or jump.
    jumped: Tick,
}

pub struct Holder<T>(BTreeMap<i64, Held<T>>);

impl<T> Default for Holder<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Subject> Held<T> {
    const NEWEST: Fields = Fields::newest(T::FIELDS);
    const ORDINARY: Fields = Fields::all::<T>().without(Self::NEWEST);

    fn span(&self, sight: &Sight) -> Option<Span> {
        sight.span_at(self.record.life(), self.added?)
    }

    fn last_news(&self) -> Tick {
        self.ticks.into_iter().max().expect("there are fields")
    }

    /// The first version from `first` on, and through `tick`, whose ordinary fields are those held.
    fn find_version(&self, life: &Life, first: usize, tick: Tick) -> Option<usize> {
        (first..=life.version_at(tick)).find(|&version| life.versions[version].1.agree(&self.prints, Self::ORDINARY))
    }

    /// Checks `fields`, which have just been given their values as of `tick`.
    fn check(&mut self, fields: Fields, life: &Life, tick: Tick) -> Outcome {
        for field in fields.iter() {
            let before = std::mem::replace(&mut self.ticks[field], tick);
            demand!(before <= tick, Backwards, "`{}` went back from tick {before}", T::FIELDS[field].name);
        }
        let wrong = self.prints.differing(life.at(tick)) & fields & Self::NEWEST;
        demand!(wrong.is_empty(), Value, "the server held other values in {:?}", names::<T>(wrong));
        let jump = life.last_jump(tick);
        demand!(self.jumped >= jump, Torn, "{:?} came ahead of the jump of tick {jump}", names::<T>(fields));
        if !(fields & Self::ORDINARY).is_empty() {
            let first = if T::LARGE { self.version } else { life.version_at(tick) };
            let Some(version) = self.find_version(life, first, tick) else {
                fail!(
                    Torn,
                    "its ordinary fields were never held together, or are too old, after {:?}",
                    names::<T>(fields)
                );
            };
            self.version = version;
        }
        let whole =
            self.find_version(life, self.version.max(life.version_at(jump)), tick.max(self.last_news())).is_some();
        demand!(whole, Torn, "the jump of tick {jump} came without its ordinary fields");
        Ok(())
    }

    /// Checks a claim that the record was at `tick` as it is held.
    fn check_rest(&self, tick: Option<Tick>, ledger: &Ledger, sight: &Sight) -> Outcome {
        if let Some((tick, span)) = tick.zip(self.span(sight)) {
            demand!(tick < span.until, KnownThrough, "it is known through {tick}, but left sight at {}", span.until);
            let wrong = self.prints.differing(ledger.lives[&self.record.life()].at(tick));
            demand!(wrong.is_empty(), KnownThrough, "it is known through {tick}, but {:?} differ", names::<T>(wrong));
        }
        Ok(())
    }
}

fn names<T: Subject>(fields: Fields) -> Vec<&'static str> {
    fields.iter().map(|field| T::FIELDS[field].name).collect()
}

impl<T: Subject> Holder<T> {
    pub fn reconnected(mut self) -> Self {
        self.0.values_mut().for_each(|held| held.added = None);
        self
    }

    /// Returns the tick of the last add, which no removal may wait behind.
    pub fn take_in(&mut self, samples: Vec<Sample<T>>, ledger: &Ledger, client: ClientId) -> Outcome<Option<Tick>> {
        let mut last_add = None;
        for Sample { id, tick, kind } in samples {
            if matches!(kind, SampleKind::Added(_)) {
                last_add = Some(tick);
            }
            self.apply(id, tick, kind, ledger, &ledger.sights[&client])
                .map_err(|failure| failure.within(format_args!("record {id} as of tick {tick}")))?;
        }
        Ok(last_add)
    }

    fn apply(&mut self, id: i64, tick: Tick, kind: SampleKind<T>, ledger: &Ledger, sight: &Sight) -> Outcome {
        match kind {
            SampleKind::Added(record) => {
                demand!(self.0.get(&id).is_none_or(|held| held.added.is_none()), Changes, "it is added twice");
                let Some(span) = sight.span_at(record.life(), tick) else { fail!(Leak, "it is added out of sight") };
                let (life, prints) = (&ledger.lives[&record.life()], Prints::of(&record));
                demand!(life.id == id, Value, "it is record {}", life.id);
                let version = life.version_at(span.from);
                let mut held = Held { record, prints, added: Some(tick), version, ticks: [tick; 6], jumped: tick };
                held.check(Fields::all::<T>(), life, tick)?;
                self.0.insert(id, held);
            }
            SampleKind::Changed { patch, jump, rested_through } => {
                let Some(held) = self.0.get_mut(&id) else { fail!(Changes, "it changes, but is not held") };
                let span = held.span(sight);
                demand!(span.is_some_and(|span| tick < span.until), Leak, "it changes out of its sight {span:?}");
                held.check_rest(rested_through, ledger, sight)?;
                let fields = patch.fields();
                patch.apply(&mut held.record);
                held.prints.update(&held.record, fields);
                if jump {
                    held.jumped = tick;
                }
                let life = &ledger.lives[&held.record.life()];
                held.check(fields, life, tick)?;
                let behind = Held::<T>::NEWEST.iter().any(|field| held.ticks[field] < life.last_jump(tick));
                demand!(!behind, Torn, "a jump came without its newest fields");
                held.ticks[0] = held.ticks[0].max(if fields.is_empty() { tick } else { Tick::ZERO });
            }
            SampleKind::Removed(cause) => {
                let Some(held) = self.0.remove(&id) else { fail!(Changes, "it is removed, but is not held") };
                if let Some(span) = held.span(sight) {
                    demand!(span.until <= tick && span.cause == cause, Removal, "{cause:?} does not end {span:?}");
                }
            }
        }
        Ok(())
    }

    /// Compares the view with what its samples add up to. `boldness` exaggerates `known_through`.
    pub fn compare(&self, view: &View<T>, ledger: &Ledger, client: ClientId, boldness: u64) -> Outcome {
        demand!(
            view.len() == self.0.len(),
            Changes,
            "the view has {} records and its samples {}",
            view.len(),
            self.0.len()
        );
        let sight = &ledger.sights[&client];
        for (&id, held) in &self.0 {
            demand!(view.get(id) == Some(&held.record), Changes, "record {id} is not what its samples add up to");
            let known = view.known_through(id).map(|tick| tick + boldness);
            held.check_rest(known, ledger, sight).map_err(|failure| failure.within(format_args!("record {id}")))?;
        }
        Ok(())
    }

    pub fn confirm(&self, evidence: Evidence, ledger: &Ledger, client: ClientId) -> Outcome {
        let sight = &ledger.sights[&client];
        if let Some(tick) = evidence.removals_through {
            for (id, held) in &self.0 {
                match held.span(sight) {
                    Some(span) if span.until <= tick => fail!(Removal, "record {id} outlasts {span:?} at tick {tick}"),
                    None if evidence.synced => fail!(Removal, "record {id} is a ghost of an earlier connection"),
                    _ => {}
                }
            }
        }
        let Some(tick) = evidence.state_through else { return Ok(()) };
        for number in &sight.now {
            if sight.span_at(*number, tick).is_some_and(|span| span.until == Tick::NEVER) {
                let life = &ledger.lives[number];
                let held = self.0.get(&life.id).filter(|held| held.added.is_some() && held.record.life() == *number);
                let fresh = held.and_then(|held| held.find_version(life, life.version_at(tick), Tick::NEVER));
                demand!(fresh.is_some(), Order, "record {} is missing or older than tick {tick}", life.id);
            }
        }
        Ok(())
    }

    pub fn converged(&self, ledger: &Ledger, client: ClientId) -> Outcome {
        let visible = &ledger.sights[&client].now;
        for life in visible.iter().map(|life| &ledger.lives[life]) {
            let Some(held) = self.0.get(&life.id) else { fail!(Convergence, "record {} is missing", life.id) };
            let wrong = held.prints.differing(life.at(Tick::NEVER));
            demand!(wrong.is_empty(), Convergence, "record {} is stale in {:?}", life.id, names::<T>(wrong));
        }
        demand!(self.0.len() == visible.len(), Convergence, "it holds {} records of {}", self.0.len(), visible.len());
        Ok(())
    }
}
