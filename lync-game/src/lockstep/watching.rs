//! A spectator's side. It plays the host's replay as that is written, a little behind, and checks its hashes.

use super::countdown::Countdown;
use super::download::BlockStream;
use super::message::{Bookmark, Watch, violation};
use super::replay::{Block, read_ticks};
use super::setup::{MatchConfig, check_countdown};
use super::simulation::{Role, Simulation};
use super::snapshot::Lacks;
use super::upload::live_ticks;
use super::{Ending, MAX_TICKS, Rules, Seat};
use lync_runtime::{Reason, Tick};
use std::time::Duration;

/// Each stall leaves more ticks in hand. Those that have not been needed for this long are made up again.
const RESERVE_PERIOD: Duration = Duration::from_secs(10);
/// A spectator that is this many seconds behind skips ahead.
const MAX_LAG: u32 = 2;

pub(super) struct Watching {
    match_id: u8,
    blocks: BlockStream,
    /// Since when, by the match's clock, the host has not been serving this spectator.
    cut_off_at: Option<Duration>,
    /// Whether no more ticks will come.
    is_whole: bool,
    /// The ending that the host has sent.
    told: Option<Ending>,
    /// The fewest ticks that have been in hand since that time.
    least_reserve: (u32, Duration),
}

impl Watching {
    /// A match to watch, which begins as the host says.
    pub fn begin<G: Rules>(watch: Watch, latency: Duration) -> Result<(Self, Simulation<G>), Reason> {
        let Watch { match_id, config, tick, countdown, .. } = watch;
        check_countdown(countdown).map_err(violation)?;
        let config = MatchConfig { delay: 0, window: 0, ..config };
        let mut sim = Simulation::new(config, |_| Role::Remote, None).map_err(violation)?;
        (sim.shared, sim.expected, sim.lacks) = (true, Some(Default::default()), Lacks::Snapshot);
        // A spectator that is there from the start hears every effect, though the host has played a tick or two by now.
        sim.catch_up_to = if tick <= MAX_LAG * G::HZ { 0 } else { tick.min(MAX_TICKS) };
        sim.countdown = Countdown::new(countdown, latency);
        let least_reserve = (u32::MAX, Duration::ZERO);
        Ok((
            Self {
                match_id,
                blocks: BlockStream::default(),
                cut_off_at: None,
                is_whole: false,
                told: None,
                least_reserve,
            },
            sim,
        ))
    }

    /// Notes that the connection has ended.
    pub fn cut_off<G: Rules>(&mut self, sim: &Simulation<G>) {
        self.cut_off_at.get_or_insert(sim.clock);
    }

    /// Where a new connection is to go on.
    pub fn bookmark<G: Rules>(&self, sim: &Simulation<G>) -> Bookmark {
        let checks = sim.skipped_checks + sim.checks.len() + sim.expected.as_ref().map_or(0, |checks| checks.len());
        let (match_id, seed) = (self.match_id, sim.config.seed);
        Bookmark { match_id, seed, ticks: sim.known(), checks: checks as u32, lacks: sim.lacks }
    }

    /// Goes on from the bookmark. The host goes on to tell who is still away.
    pub fn resume<G: Rules>(&mut self, sim: &mut Simulation<G>) {
        (self.blocks, self.cut_off_at) = (BlockStream::default(), None);
        sim.seats().for_each(|seat| _ = sim.set_away(seat, None));
    }

    /// Takes in more of the replay.
    pub fn read<G: Rules>(&mut self, bytes: &[u8], sim: &mut Simulation<G>) -> Result<(), Reason> {
        let (mut ending, players) = (None, sim.logs.len());
        self.blocks.read(bytes, |block| match (block, &mut sim.expected) {
            (Block::Ticks { count, inputs, checks }, Some(expected)) if sim.lacks != Lacks::Snapshot => {
                let before = expected.back().or(sim.checks.last());
                read_ticks(&mut sim.logs, before, count, inputs, &checks).map_err(violation)?;
                expected.extend(checks);
                Ok(())
            }
            (Block::End(last), _) if last.fits(players) => {
                ending = Some(last);
                Ok(())
            }
            _ => Err(violation("a block of ticks has come out of turn")),
        })?;
        if let Some(ending) = ending {
            self.told = Some(ending.clone());
            self.finish(ending, sim);
        }
        Ok(())
    }

    /// Whether this is the ending that the host has sent.
    pub fn is_told(&self, ending: &Ending) -> bool {
        self.told.as_ref() == Some(ending)
    }

    /// Has the match end so, once the ticks that have come are played.
    pub fn finish<G: Rules>(&mut self, ending: Ending, sim: &mut Simulation<G>) {
        if !std::mem::replace(&mut self.is_whole, true) {
            sim.catch_up_to = sim.catch_up_to.min(sim.known());
            sim.stop_at(sim.known(), ending);
        }
    }

    /// Keeps pace with the host. Returns the ending, once it is reached.
    pub fn update<G: Rules>(&mut self, sim: &mut Simulation<G>) -> Option<Ending> {
        if let Some(silence) = self.cut_off_at.filter(|_| !self.is_whole).map(|at| sim.clock - at) {
            sim.set_away(Seat::HOST, Some(silence));
            if silence >= sim.config.timeout {
                self.finish(Ending::Dropped(Seat::HOST), sim);
            }
        }
        let reserve = sim.known() - sim.tick;
        if sim.halted && reserve > 0 && sim.tick < sim.stop.0 {
            // The game is over here, and went on for the players.
            return Some(Ending::Diverged(Tick(sim.tick.into())));
        } else if (sim.halted && sim.tick >= sim.stop.0) || (self.is_whole && sim.lacks == Lacks::Snapshot) {
            return Some(sim.stop.1.clone());
        }

        let margin = live_ticks(G::HZ);
        if reserve > MAX_LAG * G::HZ + margin {
            sim.catch_up_to = sim.catch_up_to.max(sim.known() - 2 * margin);
        }
        let (least, since) = &mut self.least_reserve;
        *least = reserve.min(*least);
        if sim.clock - *since >= RESERVE_PERIOD {
            sim.pace.lag = least.saturating_sub(margin).into();
            self.least_reserve = (u32::MAX, sim.clock);
        }
        None
    }
}
