//! Comparing the players' hashes.

use super::simulation::StateHash;
use super::{Desync, Seat};
use lync_runtime::Tick;
use std::collections::VecDeque;

/// The hashes that one player has reported and that have not been compared.
#[derive(Default)]
pub(super) struct Reports {
    pub waiting: VecDeque<StateHash>,
    /// The tick of the latest, compared or not.
    pub latest: Option<u32>,
    /// Whether the player has halted, so that no more will come.
    pub halted: bool,
}

/// What one player has to say about the next check.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Vote {
    Nothing,
    Hash(StateHash),
    Halted,
}

pub(super) enum Verdict {
    Wait,
    Agreed,
    AllHalted,
    Desync(Desync),
}

impl Vote {
    #[inline]
    pub fn new(next: Option<&StateHash>, halted: bool) -> Self {
        next.map_or(if halted { Self::Halted } else { Self::Nothing }, |&check| Self::Hash(check))
    }
}

/// Compares the next check, once everyone has reported it. `agreed_at` is the tick of the check before.
#[inline]
pub(super) fn judge(votes: impl Iterator<Item = (Seat, Vote)> + Clone, agreed_at: u32) -> Verdict {
    if votes.clone().any(|(_, vote)| vote == Vote::Nothing) {
        return Verdict::Wait;
    }
    let saying = |said: Vote| votes.clone().filter(move |&(_, vote)| vote == said).map(|(seat, _)| seat);
    let most_said = votes.clone().min_by_key(|&(_, vote)| std::cmp::Reverse(saying(vote).count()));
    let common = most_said.map_or(Vote::Halted, |(_, vote)| vote);
    let odd: Vec<_> = votes.clone().filter(|&(_, vote)| vote != common).map(|(seat, _)| seat).collect();
    if odd.is_empty() {
        return if common == Vote::Halted { Verdict::AllHalted } else { Verdict::Agreed };
    }
    // Checks at different ticks mean that the game ended for some and went on for others.
    let tick = votes.clone().map(|(_, vote)| if let Vote::Hash(check) = vote { check.tick } else { agreed_at }).min();
    Verdict::Desync(Desync { tick: Tick(tick.unwrap_or(agreed_at).into()), odd, agreed: saying(common).collect() })
}
