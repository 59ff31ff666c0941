//! The server's side of the reports to one client.

use super::{Driven, EFFECT_COUNT_BITS, MAX_FORWARDED, write_record};
use crate::motion::MAX_INPUT;
use crate::rollback::step::SpawnIds;
use crate::set::record_ids::in_worlds::SPAWNED_BITS;
use crate::wire::WriteNumbers;
use crate::{MAX_LOSSY, Tick};
use lync_codec::{BitWriter, ClientId, Codec, Sink};
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(PartialEq)]
struct EncodedInput {
    bytes: Vec<u8>,
    bits: usize,
}

/// What a client is told of one player in one tick.
#[derive(Clone)]
pub(in crate::rollback) struct Forwarded {
    client: ClientId,
    driven: Driven,
    /// All its viewers share this. A client is not told its own.
    input: Option<Arc<EncodedInput>>,
}

impl Forwarded {
    pub fn own(client: ClientId, driven: Driven) -> Self {
        Self { client, driven, input: None }
    }

    /// An input that does not fit is told as the default.
    pub fn new<I: Codec + Default>(client: ClientId, driven: &[(usize, i64)], input: &I) -> Self {
        let encode = |input: &I| {
            let mut out = BitWriter::default();
            input.encode(&mut out).ok().filter(|()| out.len() <= 8 * MAX_INPUT)?;
            let bits = out.len();
            Some(Arc::new(EncodedInput { bytes: out.into_bytes(), bits }))
        };
        Self { client, driven: driven.into(), input: encode(input).or_else(|| encode(&I::default())) }
    }
}

/// A value, and the tick at which it last changed.
#[derive(Default)]
struct Dated<T> {
    value: T,
    changed: Tick,
}

impl<T: PartialEq> Dated<T> {
    fn set(&mut self, value: T, tick: Tick) {
        if self.value != value {
            *self = Self { value, changed: tick };
        }
    }
}

/// One player, as the client is told of it. One that drives nothing is gone.
#[derive(Default)]
struct Told {
    driven: Dated<Driven>,
    input: Dated<Option<Arc<EncodedInput>>>,
}

impl Told {
    fn write(&self, client: ClientId, acked: Tick, out: &mut BitWriter) {
        out.put_bool(true);
        out.put_gamma(client.raw(), 3);
        out.put_bool(self.driven.changed > acked);
        if self.driven.changed > acked {
            out.put_gamma(self.driven.value.len() as u64, 0);
            self.driven.value.iter().for_each(|&record| write_record(out, record));
        }
        out.put_bool(self.input.value.is_some());
        if let Some(EncodedInput { bytes, bits }) = self.input.value.as_deref() {
            out.put_bits(bytes, *bits);
        }
    }
}

#[derive(Default)]
pub(in crate::rollback) struct ReportWriter {
    spawns: Dated<SpawnIds>,
    effects: Dated<u16>,
    players: BTreeMap<ClientId, Told>,
}

impl ReportWriter {
    /// The report of `tick`, for a client that has that of `acked`. `players` are in the order of their ids.
    pub fn write(
        &mut self,
        spawns: SpawnIds,
        effects: u16,
        players: Vec<Forwarded>,
        tick: Tick,
        acked: Tick,
    ) -> Vec<u8> {
        self.spawns.set(spawns, tick);
        self.effects.set(effects, tick);
        self.follow(players, tick, acked);

        let mut out = BitWriter::default();
        out.put_bool(acked == Tick::ZERO);
        if acked == Tick::ZERO {
            out.put(spawns.base, SPAWNED_BITS);
        }
        out.put_bool(self.spawns.changed > acked);
        if self.spawns.changed > acked {
            out.put_gamma(tick.since(spawns.press), 3);
            out.put_gamma(spawns.count, 0);
        }
        out.put_bool(self.effects.changed > acked);
        if self.effects.changed > acked {
            out.put(effects.into(), EFFECT_COUNT_BITS);
        }
        self.write_players(&mut out, tick, acked);
        out.into_bytes()
    }

    fn follow(&mut self, mut players: Vec<Forwarded>, tick: Tick, acked: Tick) {
        let mut others = 0;
        players.retain(|player| {
            others += usize::from(player.input.is_some());
            !player.driven.is_empty() && (player.input.is_none() || others <= MAX_FORWARDED)
        });
        self.players.retain(|client, told| {
            if players.binary_search_by_key(client, |player| player.client).is_err() {
                told.driven.set(Driven::new(), tick);
                told.input.set(None, tick);
            }
            !told.driven.value.is_empty() || told.driven.changed > acked
        });
        for Forwarded { client, driven, input } in players {
            let told = self.players.entry(client).or_default();
            told.driven.set(driven, tick);
            told.input.set(input, tick);
        }
    }

    /// Writes the players that have changed. If they do not all fit they take turns, after those without an input: the
    /// client itself, and those who are gone.
    fn write_players(&mut self, out: &mut BitWriter, tick: Tick, acked: Tick) {
        let is_due = |told: &Told| told.driven.changed.max(told.input.changed) > acked;
        let mut due = Vec::from_iter(self.players.iter_mut().filter(|(_, told)| is_due(told)));
        let first = tick.0.checked_rem(due.len() as u64).unwrap_or(0);
        due.rotate_left(first as usize);
        due.sort_by_key(|(_, told)| told.input.value.is_some());
        let mut entry = BitWriter::default();
        for (&client, told) in due {
            entry.clear();
            told.write(client, acked, &mut entry);
            let bits = entry.len();
            if out.len() + bits < 8 * MAX_LOSSY {
                out.put_bits(entry.finish(), bits);
                continue;
            }
            // This report may be acknowledged, and must not be taken to have told of the player.
            told.input.changed = tick + 1;
            if told.driven.changed > acked {
                told.driven.changed = tick + 1;
            }
        }
        out.put_bool(false);
    }
}
