//! Cost follows what changes: a game at rest sends a few bytes a tick to keep time, and looks at no record.

use crate::schema::{GameClient, GameServer, Keys};
use lync::Codec;
use lync::codec::{DecodeError, Describer, Sink, Source, ValueError};
use std::cell::Cell;

/// What a tick at rest may send one way: the time, an acknowledgement, and the report of a player's record.
const BYTES_AT_REST: u64 = 50;
/// The size of one whole input.
const INPUT_BYTES: u64 = Keys::MAX_BITS.div_ceil(8) as u64;
/// What it may send besides for each input that is not acknowledged yet, since each datagram has them all.
const BYTES_PER_INPUT: u64 = 3;

thread_local! {
    static VISITS: Cell<u64> = const { Cell::new(0) };
}

/// A field that counts each time that it is copied, compared or encoded.
#[derive(Debug)]
pub struct Counted;

fn visit() {
    VISITS.set(VISITS.get() + 1);
}

impl Clone for Counted {
    fn clone(&self) -> Self {
        visit();
        Self
    }
}

impl Codec for Counted {
    const MAX_BITS: usize = 1;

    fn encode(&self, sink: &mut impl Sink) -> Result<(), ValueError> {
        visit();
        sink.put(0, 1);
        Ok(())
    }

    fn decode(source: &mut impl Source) -> Result<Self, DecodeError> {
        source.take(1).map(|_| Self)
    }

    fn describe(describer: &mut Describer) {
        describer.codec("counted", 1, 1);
    }

    fn same(&self, _: &Self) -> bool {
        visit();
        true
    }
}

/// All that the game has cost so far.
pub struct Meter {
    ticks: u64,
    visits: u64,
    /// For each player, from the server and to it.
    bytes: Vec<[u64; 2]>,
}

impl Meter {
    pub fn read(server: &GameServer, clients: &[GameClient], ticks: u64) -> Self {
        let down = |client: &GameClient| client.id().and_then(|id| server.bytes_sent(id)).unwrap_or(0);
        let bytes = clients.iter().map(|client| [down(client), client.bytes_sent()]).collect();
        Self { ticks, visits: VISITS.get(), bytes }
    }

    /// What was spent since `before` that a game at rest should not spend.
    pub fn excess_since(&self, before: &Self, clients: &[GameClient]) -> Option<String> {
        let ticks = self.ticks - before.ticks;
        if self.visits > before.visits {
            return Some(format!("records were visited {} times in {ticks} ticks", self.visits - before.visits));
        }
        for (player, client) in clients.iter().enumerate() {
            let bytes = [0, 1].map(|way| self.bytes[player][way].saturating_sub(before.bytes[player][way]));
            let answer_time = client.answer_time().unwrap_or_default().as_secs_f64();
            let inputs = (answer_time * f64::from(client.tick_hz())).ceil() as u64;
            if bytes[0] > BYTES_AT_REST * ticks
                || bytes[1] > (BYTES_AT_REST + INPUT_BYTES + BYTES_PER_INPUT * inputs) * ticks
            {
                return Some(format!("player {player} cost {bytes:?} bytes down and up in {ticks} ticks"));
            }
            if client.drones.redrawn().count() + client.blimps.redrawn().count() > 0 {
                return Some(format!("player {player} draws a record anew"));
            }
        }
        None
    }
}
