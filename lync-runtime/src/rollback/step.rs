//! What one step of a world has to go by, and what it can make beside records.

use super::body::Body;
use super::{Bodies, Simulate};
use crate::motion::Input;
use crate::options::RecordKeys;
use crate::set::record_ids::in_worlds;
use crate::{SetEntry, Tick};
use lync_codec::{ClientId, Codec, Record};
use std::time::Duration;

/// The most effects in one step. Any more are dropped, on both sides.
pub const MAX_EFFECTS: usize = 256;

/// An effect, and the record that made it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RecordEffect<E> {
    /// The name of the record's set in its world.
    pub set: &'static str,
    /// The record's id. It may have been removed in the same step.
    pub record: i64,
    /// What the step emitted.
    pub effect: E,
}

/// What one call of [`Simulate::step`] has to go by.
pub struct WorldStep<'a, W: Simulate> {
    /// The tick that is being played.
    pub tick: Tick,
    /// The seconds in a tick.
    pub dt: f32,
    /// This side's own state, as it was after the tick before.
    pub external: &'a mut W::External,
    pub(super) inputs: &'a [Input<W::Input>],
    /// Takes the id of a client's next spawn, if this machine knows it.
    pub(super) next_spawn: &'a mut dyn FnMut(ClientId) -> Option<i64>,
    pub(super) effects: &'a mut Vec<RecordEffect<W::Effect>>,
}

impl<'a, W: Simulate> WorldStep<'a, W> {
    /// This tick's inputs, in the order of their clients. The server has one for every client. A client has its own,
    /// and those of the players that it sees: the last that it was told of each, with no new press.
    pub fn inputs(&self) -> &'a [Input<W::Input>] {
        self.inputs
    }

    /// One client's input, if it is among [`inputs`](Self::inputs).
    pub fn input(&self, client: ClientId) -> Option<&'a Input<W::Input>> {
        Some(&self.inputs[self.inputs.binary_search_by_key(&client, Input::client).ok()?])
    }

    /// Adds a record that a player's input has made, and returns its id. That player owns it.
    ///
    /// The player's client gives it the very id that the server does, so it draws the record at once, and goes on with
    /// the same one when the server's arrives. For other clients this is an [`insert`](Bodies::insert).
    pub fn spawn<T: Record, E>(&mut self, set: &mut Bodies<T, E>, input: &Input<W::Input>, record: T) -> i64
    where
        E: SetEntry<Keys = RecordKeys>,
    {
        let mut ids = std::iter::from_fn(|| (self.next_spawn)(input.client()));
        let Some(id) = ids.find(|&id| !set.table.is_taken(id)) else { return set.insert(record) };
        set.table.add(id, record, Some(input.client()));
        id
    }

    /// Makes an effect, such as a sound, for those who see a record. Each of their games hears of it once, however often
    /// the tick is played: at once if its client predicts it, and otherwise when the server's word arrives.
    pub fn emit<T: Record, E>(&mut self, set: &Bodies<T, E>, id: i64, effect: W::Effect) {
        // The server's effect would name another id, and be fired as a second one.
        if self.effects.len() < MAX_EFFECTS && !set.table.stepped.find(id).is_some_and(Body::is_provisional) {
            self.effects.push(RecordEffect { set: set.table.name, record: id, effect });
        }
    }
}

/// Numbers one player's spawns alike on both sides, with no message between them.
///
/// A spawn is known by the player's last press and the spawns since. Its tick would not do, since a late input moves
/// that; nor would a plain count, since one spawn that the server refused would shift all the later ones.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct SpawnIds {
    /// Sets this connection's ids apart from all others.
    pub base: u64,
    /// The tick that the last press was made for.
    pub press: Tick,
    pub count: u64,
}

impl SpawnIds {
    /// The spawns after one press that have numbers of their own.
    const COUNT_BITS: u32 = 16;

    /// The ids of a client that joined at the time `now`. Whoever sees a rocket is told its id, so that must not be
    /// a simple function of who fired it.
    pub fn new(client: ClientId, now: Duration) -> Self {
        let seed = (now.as_nanos() as u64).rotate_left(24) ^ client.raw();
        Self { base: fastrand::Rng::with_seed(seed).u64(..1 << in_worlds::SPAWNED_BITS), ..Self::default() }
    }

    /// Takes in the input of the tick that is about to be stepped.
    pub fn follow<I: Codec>(&mut self, input: &Input<I>) {
        if let Some(press) = input.pressed_in() {
            (self.press, self.count) = (press, 0);
        }
    }

    pub fn next(&mut self) -> i64 {
        self.count = self.count.wrapping_add(1);
        // The number is scrambled, or two ids would tell of the presses and the hidden spawns between them.
        let number = self.base.wrapping_add(self.press.0 << Self::COUNT_BITS).wrapping_add(self.count);
        in_worlds::spawned(fastrand::Rng::with_seed(number).u64(..))
    }
}
