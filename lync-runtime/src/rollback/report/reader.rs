//! What the reports have told a client, tick by tick, and its guesses for the ticks that they have not told of.

use super::{Driven, EFFECT_COUNT_BITS, MAX_FORWARDED, read_record};
use crate::Tick;
use crate::motion::Input;
use crate::rollback::step::SpawnIds;
use crate::set::record_ids::in_worlds::SPAWNED_BITS;
use crate::wire::ReadNumbers;
use lync_codec::{BitReader, ClientId, Codec, DecodeError, Source};
use std::collections::VecDeque;

/// The most reports that are kept. Only a client that has confirmed nothing for so long has more.
const MAX_KEPT: usize = 256;

#[derive(Clone)]
struct Player<I> {
    client: ClientId,
    driven: Driven,
    /// `None` for this client itself.
    input: Option<I>,
}

/// All that the server had told a client by one tick.
#[derive(Clone)]
pub(in crate::rollback) struct Report<I> {
    pub tick: Tick,
    pub spawns: SpawnIds,
    /// How many effects had been sent. The count wraps round.
    pub effects: u16,
    /// In the order of their ids.
    players: Vec<Player<I>>,
}

impl<I: Codec + Clone> Report<I> {
    /// Each client that drives a record of the set, and that record's id.
    pub fn drivers(&self, set: usize) -> impl Iterator<Item = (ClientId, i64)> {
        self.players.iter().filter_map(move |player| {
            let &(_, id) = player.driven.iter().find(|(other, _)| *other == set)?;
            Some((player.client, id))
        })
    }

    fn place(&self, client: ClientId) -> Result<usize, usize> {
        self.players.binary_search_by_key(&client, |player| player.client)
    }

    fn read(
        &mut self,
        input: &mut BitReader,
        sets: usize,
        concerned: &mut Vec<(usize, i64)>,
    ) -> Result<(), DecodeError> {
        if input.take_bool()? {
            self.spawns.base = input.take(SPAWNED_BITS)?;
        }
        if input.take_bool()? {
            (self.spawns.press, self.spawns.count) = (self.tick - input.take_gamma(3)?, input.take_gamma(0)?);
        }
        if input.take_bool()? {
            self.effects = input.take(EFFECT_COUNT_BITS)? as u16;
        }
        while input.take_bool()? {
            self.read_player(input, sets, concerned)?;
        }
        Ok(())
    }

    fn read_player(
        &mut self,
        input: &mut BitReader,
        sets: usize,
        concerned: &mut Vec<(usize, i64)>,
    ) -> Result<(), DecodeError> {
        let client = ClientId::from_raw(input.take_gamma(3)?);
        let before = self.place(client).ok().map(|index| self.players.remove(index));
        let before = before.unwrap_or(Player { client, driven: Driven::new(), input: None });
        let mut driven = before.driven.clone();
        if input.take_bool()? {
            let count = input.take_at_most(0, sets, "the records that a player drives")?;
            driven = (0..count).map(|_| read_record(input, sets)).collect::<Result<_, _>>()?;
        }
        let controls = Option::<I>::decode(input)?;
        if driven != before.driven || !controls.same(&before.input) {
            concerned.extend(driven.iter().chain(&before.driven));
        }
        // Word of those who are gone can be waiting for its turn.
        if self.players.len() > 4 * MAX_FORWARDED {
            return Err(DecodeError::invalid("a world's report tells of too many players"));
        }
        if !driven.is_empty() {
            let index = self.players.partition_point(|player| player.client < client);
            self.players.insert(index, Player { client, driven, input: controls });
        }
        Ok(())
    }
}

/// The reports from the last confirmed tick on, the oldest first. Those that were lost or came late are missing.
pub(in crate::rollback) struct Reports<I>(VecDeque<Report<I>>);

impl<I: Codec + Clone> Reports<I> {
    pub fn new() -> Self {
        Self(VecDeque::new())
    }

    /// Takes in a report, unless a later one has come. `concerned` gets the records whose drivers or inputs are not
    /// what was guessed.
    pub fn read(
        &mut self,
        bytes: &[u8],
        tick: Tick,
        sets: usize,
        concerned: &mut Vec<(usize, i64)>,
    ) -> Result<(), DecodeError> {
        let mut report = match self.0.back() {
            Some(last) if tick <= last.tick => return Ok(()),
            Some(last) => Report { tick, ..last.clone() },
            None => Report { tick, spawns: SpawnIds::default(), effects: 0, players: Vec::new() },
        };
        report.read(&mut BitReader::new(bytes), sets, concerned)?;
        if self.0.len() == MAX_KEPT {
            self.0.pop_front();
        }
        self.0.push_back(report);
        Ok(())
    }

    pub fn latest_first(&self) -> impl Iterator<Item = &Report<I>> + Clone {
        self.0.iter().rev()
    }

    /// The last report at or before `tick`, or else the first. There must be one.
    pub fn at(&self, tick: Tick) -> &Report<I> {
        &self.0[self.0.partition_point(|report| report.tick <= tick).saturating_sub(1)]
    }

    /// Forgets those before a tick that has one.
    pub fn forget_before(&mut self, tick: Tick) {
        self.0.drain(..self.0.partition_point(|report| report.tick < tick));
    }

    /// Fills `inputs` with all those of a tick. A player is guessed to go on doing what it was last known to do.
    pub fn inputs(&self, own: Input<I>, inputs: &mut Vec<Input<I>>) {
        let tick = own.tick();
        let (report, before) = (self.at(tick), self.at(tick - 1));
        inputs.clear();
        for Player { client, input, .. } in &report.players {
            let Some(value) = input.as_ref().filter(|_| *client != own.client()) else { continue };
            let previous = before.place(*client).ok().and_then(|index| before.players[index].input.as_ref());
            let previous = previous.unwrap_or(value).clone();
            inputs.push(Input::forwarded(*client, tick, value.clone(), previous, report.tick != tick));
        }
        inputs.insert(inputs.partition_point(|input| input.client() < own.client()), own);
    }
}
