//! The records of every set in one plain form, as the server holds them and as a client shows them.

use crate::game::{Ball, Charm, Dart, GameClient, GameServer, Press, Runner, STEP, distance};
use lync::motion::Appearance;
use lync::{ClientId, Reference, Tick};
use lync_soak::failure::IS_TRACING;
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Runner,
    Ball,
    Dart,
    Charm,
}

pub type Name = (Kind, i64);
pub type Rows = BTreeMap<Name, Row>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Row {
    pub pos: [f32; 2],
    pub vel: [f32; 2],
    /// The public fields that are whole numbers.
    pub counts: [u16; 2],
    pub throw: Option<Press>,
    pub fuel: Option<u16>,
    /// What its reference resolves to.
    pub target: Option<Name>,
}

impl Row {
    /// Whether all that every viewer is sent is the same, but for the rounding of a codec.
    pub fn is_rounding_of(&self, exact: &Self) -> bool {
        // An `f32` near 200 is itself rounded to a sixtieth of a step.
        let error = distance(self.pos, exact.pos).max(distance(self.vel, exact.vel));
        error <= 0.55 * STEP && (self.counts, self.throw) == (exact.counts, exact.throw)
    }
}

/// Finds the records that references name, on one machine.
trait Resolver {
    fn ball(&self, reference: Reference<Ball>) -> Option<i64>;
    fn runner(&self, reference: Reference<Runner>) -> Option<i64>;
}

macro_rules! resolver {
    ($($side:ty),*) => {
        $(impl Resolver for $side {
            fn ball(&self, reference: Reference<Ball>) -> Option<i64> {
                self.yards.balls.resolve(reference).map(|(id, _)| id)
            }

            fn runner(&self, reference: Reference<Runner>) -> Option<i64> {
                self.yards.runners.resolve(reference).map(|(id, _)| id)
            }
        })*
    };
}

resolver!(GameServer, GameClient);

impl Runner {
    fn row(&self, side: &impl Resolver) -> Row {
        let target = side.ball(self.ball).map(|id| (Kind::Ball, id));
        Row { pos: self.pos, counts: [self.hits, 0], fuel: self.fuel, target, ..Row::default() }
    }
}

impl Ball {
    fn row(&self, _: &impl Resolver) -> Row {
        Row { pos: self.pos, vel: self.vel, counts: [self.kicks, self.is_slippery.into()], ..Row::default() }
    }
}

impl Dart {
    fn row(&self, _: &impl Resolver) -> Row {
        Row { pos: self.pos, vel: self.vel, counts: [self.age, 0], throw: Some(self.throw), ..Row::default() }
    }
}

impl Charm {
    fn row(&self, side: &impl Resolver) -> Row {
        let target = side.runner(self.bearer).map(|id| (Kind::Runner, id));
        Row { counts: [self.charge, self.team.into()], target, ..Row::default() }
    }
}

/// Runs the block once for each set of one side.
macro_rules! each_set {
    ($side:expr, |$kind:ident, $set:ident| $body:block) => {
        each_set!(@ $side, $kind, $set, $body, Runner runners, Ball balls, Dart darts, Charm charms)
    };
    (@ $side:expr, $kind:ident, $set:ident, $body:block, $($name:ident $field:ident),*) => {
        $({
            let ($kind, $set) = (Kind::$name, &$side.yards.$field);
            $body
        })*
    };
}

/// A record as the server holds it.
#[derive(Clone, Copy, Debug)]
pub struct Truth {
    pub row: Row,
    /// A bit for each player who sees it.
    pub viewers: u8,
    pub owner: Option<ClientId>,
}

impl Truth {
    pub fn is_seen_by(&self, player: usize) -> bool {
        self.viewers >> player & 1 == 1
    }
}

/// `clients` has each player's present connection.
pub fn held(server: &GameServer, clients: &[Option<ClientId>]) -> BTreeMap<Name, Truth> {
    let mut held = Vec::new();
    each_set!(server, |kind, set| {
        for (id, record) in set.iter() {
            let sees = |client: &Option<ClientId>| client.is_some_and(|client| set.is_seen_by(id, client));
            let viewers = clients.iter().rev().fold(0, |viewers, client| viewers << 1 | u8::from(sees(client)));
            held.push(((kind, id), Truth { row: record.row(server), viewers, owner: set.owner(id) }));
        }
    });
    held.into_iter().collect()
}

/// What a client shows in one frame.
#[derive(Clone, Default)]
pub struct Shown {
    pub drawn: Rows,
    /// Each record that has come or gone, and whether it came.
    pub appearances: Vec<(Name, bool)>,
    pub confirmed_tick: Tick,
    pub is_whole: bool,
    pub confirmed: Rows,
    pub predicted_tick: Tick,
    pub predicted: Rows,
    pub own: Option<i64>,
    pub withdrawn: Vec<i64>,
}

impl Shown {
    pub fn read(client: &mut GameClient) -> Self {
        let yards = &mut client.yards;
        let mut shown = Self {
            confirmed_tick: yards.confirmed_tick().unwrap_or_default(),
            is_whole: yards.is_whole(),
            predicted_tick: yards.predicted_tick().unwrap_or_default(),
            own: yards.runners.own_id(),
            withdrawn: yards.darts.withdrawn().collect(),
            ..Self::default()
        };
        shown.note(Kind::Runner, yards.runners.appearances());
        shown.note(Kind::Ball, yards.balls.appearances());
        shown.note(Kind::Dart, yards.darts.appearances());
        shown.note(Kind::Charm, yards.charms.appearances());
        let client = &*client;
        each_set!(client, |kind, set| {
            shown.confirmed.extend(set.all_confirmed().map(|(id, record)| ((kind, id), record.row(client))));
            for (id, record) in set.iter() {
                shown.drawn.insert((kind, id), record.row(client));
                shown.predicted.extend(set.predicted(id).map(|record| ((kind, id), record.row(client))));
            }
        });
        shown
    }

    /// Prints a line for the frame, and one for each record.
    pub fn trace(&self, now: Duration, player: usize) {
        let Self { confirmed_tick, predicted_tick, is_whole, appearances, .. } = self;
        trace!("{now:.3?} frame {player}: {confirmed_tick}..{predicted_tick}, whole: {is_whole}, {appearances:?}");
        for (name, row) in self.drawn.iter().filter(|_| *IS_TRACING) {
            let [confirmed, predicted] = [&self.confirmed, &self.predicted].map(|rows| Some(rows.get(name)?.pos));
            trace!("{now:.3?} drawn {player}: {name:?} at {:?}, between {confirmed:?} and {predicted:?}", row.pos);
        }
    }

    fn note<T>(&mut self, kind: Kind, appearances: impl Iterator<Item = Appearance<T>>) {
        self.appearances.extend(appearances.map(|appearance| match appearance {
            Appearance::Added { id, .. } => ((kind, id), true),
            Appearance::Removed { id, .. } => ((kind, id), false),
        }));
    }
}
