//! Starting in the middle of a match: the host's confirmed state at once, and the history before it afterwards.

use super::forecast::States;
use super::input_log::InputLog;
use super::message::{from_bytes, to_bytes, violation};
use super::replay::Track;
use super::simulation::{Simulation, StateHash};
use super::{MAX_SNAPSHOT_BYTES, MAX_TICKS, Rules, Start, hash};
use lync_codec::{BitReader, BitWriter, DecodeError, ExactReader, ExactWriter};
use lync_runtime::{Error, Reason};
use serde::{Deserialize, Serialize};

/// What a machine that has joined late is still to get from the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Lacks {
    Nothing,
    /// The state to start from, and so the history too. It plays no tick meanwhile.
    Snapshot,
    /// The inputs and checks up to this tick, which only its replay and its list of hashes need.
    History(u32),
}

#[derive(Serialize, Deserialize)]
struct Snapshot<'a> {
    /// The state's tick and hash.
    at: StateHash,
    /// The state, with nothing rounded.
    state: &'a [u8],
    /// Each seat's last input, and the tick from which a bot has had it.
    seats: Vec<(Vec<u8>, Option<u32>)>,
    /// The last check, and how many came before it.
    check: StateHash,
    skipped_checks: u32,
}

/// Why a state cannot be sent as a snapshot.
#[derive(Debug, thiserror::Error)]
pub(super) enum NoSnapshot {
    #[error(transparent)]
    Unfit(#[from] Error),
    #[error("a part of the state may not be read back as it is: see `Rules::restore_unhashed`")]
    Inexact,
}

/// A state's bytes, with nothing rounded.
pub(super) fn save<G: Rules>(game: &G) -> Result<Vec<u8>, Error> {
    let mut bits = BitWriter::default();
    game.encode(&mut ExactWriter(&mut bits))?;
    Ok(bits.into_bytes())
}

/// The state of those bytes, and whether the game has rebuilt what they leave out.
pub(super) fn load<G: Rules>(bytes: &[u8], start: &Start<G::Settings>) -> Result<(G, bool), DecodeError> {
    let mut reader = ExactReader(BitReader::new(bytes));
    let mut game = G::decode(&mut reader)?;
    reader.0.finish()?;
    let is_restored = game.restore_unhashed(start);
    Ok((game, is_restored))
}

impl<G: Rules> Simulation<G> {
    /// The bytes from which another machine can go on at the confirmed tick, which must not be the first.
    pub(super) fn snapshot(&self) -> Result<Vec<u8>, NoSnapshot> {
        let game = self.states.confirmed();
        let (state, at) = (save(game)?, StateHash { tick: self.tick, hash: hash(game)? });
        let mut seats = Vec::new();
        for log in &self.logs {
            let mut input = G::Input::default();
            log.seek(self.tick - 1, &mut input);
            seats.push((lync_runtime::encode(&input)?, log.handover.filter(|&from| from < self.tick)));
        }
        let (&check, earlier) = self.checks.split_last().expect("the state before the first tick is checked");
        let bytes = to_bytes(&Snapshot { at, state: &state, seats, check, skipped_checks: earlier.len() as u32 });
        Error::check_size("a snapshot", bytes.len(), MAX_SNAPSHOT_BYTES)?;

        // An equal hash is no proof, as it leaves out just what the bytes do.
        match load::<G>(&state, &self.start) {
            Ok((copy, is_restored)) if (is_restored || copy.same(game)) && hash(&copy) == Ok(at.hash) => Ok(bytes),
            _ => Err(NoSnapshot::Inexact),
        }
    }

    /// Goes on from a snapshot, in a match that has played no tick.
    pub(super) fn load_snapshot(&mut self, bytes: &[u8]) -> Result<(), Reason> {
        let Snapshot { at, state, seats, check, skipped_checks } = from_bytes(bytes)?;
        if !(self.config.delay.max(1)..=MAX_TICKS).contains(&at.tick)
            || check.tick > at.tick
            || skipped_checks > check.tick
            || seats.len() != self.logs.len()
        {
            return Err(violation("a snapshot does not fit its match"));
        }
        let (game, _) = load::<G>(state, &self.start).map_err(|error| violation(error.in_field("snapshot")))?;
        if hash(&game) != Ok(at.hash) {
            return Err(violation("the state in a snapshot does not have its hash"));
        }
        let mut logs = Vec::new();
        for (input, handover) in seats {
            let mut log = InputLog::new(at.tick - 1);
            lync_runtime::decode(&input).and_then(|input| log.push(input)).map_err(violation)?;
            log.handover = handover;
            logs.push(log);
        }
        let mut states = States::new(game, at.tick, logs.len());
        states.succeed(&mut self.states);
        (self.states, self.logs, self.tick) = (states, logs, at.tick);
        (self.checks, self.skipped_checks) = (vec![check], skipped_checks as usize);
        self.lacks = Lacks::History(at.tick);
        self.seek_logs();
        Ok(())
    }

    /// Takes in all that came before the snapshot, after which this machine has as much as one that played it.
    pub(super) fn backfill(&mut self, history: Track<G::Input>) -> Result<(), Reason> {
        let joins_up = history.checks.get(self.skipped_checks) == self.checks.first();
        if self.lacks != Lacks::History(history.ticks()) || !joins_up {
            return Err(violation("the history does not lead to the snapshot"));
        }
        for (log, older) in self.logs.iter_mut().zip(history.logs) {
            log.backfill(older);
        }
        self.checks.splice(..0, history.checks.into_iter().take(self.skipped_checks));
        (self.lacks, self.skipped_checks) = (Lacks::Nothing, 0);
        self.seek_logs();
        Ok(())
    }
}
