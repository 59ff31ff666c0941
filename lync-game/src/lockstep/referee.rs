//! Comparing the players' hashes.

use super::play::Check;
use super::{Desync, Seat};
use lync_runtime::Tick;
use std::collections::VecDeque;

/// The hashes that one player has reported and that have not been compared.
#[derive(Default)]
pub(super) struct Reports {
    pub waiting: VecDeque<Check>,
    /// The tick of the latest, compared or not.
    pub latest: Option<u32>,
    /// Whether the player has halted, so that no more will come.
    pub halted: bool,
}

/// What one player has to say about the next check.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Word {
    Nothing,
    Hash(Check),
    Halted,
}

pub(super) enum Verdict {
    Wait,
    Agreed,
    AllHalted,
    Desync(Desync),
}

impl Word {
    #[inline]
    pub fn new(next: Option<&Check>, halted: bool) -> Self {
        next.map_or(if halted { Self::Halted } else { Self::Nothing }, |&check| Self::Hash(check))
    }
}

/// Judges the next check, once everyone has spoken. `agreed_at` is the tick of the check before.
#[inline]
pub(super) fn judge(words: impl Iterator<Item = (Seat, Word)> + Clone, agreed_at: u32) -> Verdict {
    if words.clone().any(|(_, word)| word == Word::Nothing) {
        return Verdict::Wait;
    }
    let saying = |said: Word| words.clone().filter(move |&(_, word)| word == said).map(|(seat, _)| seat);
    let most_said = words.clone().min_by_key(|&(_, word)| std::cmp::Reverse(saying(word).count()));
    let common = most_said.map_or(Word::Halted, |(_, word)| word);
    let odd: Vec<_> = words.clone().filter(|&(_, word)| word != common).map(|(seat, _)| seat).collect();
    if odd.is_empty() {
        return if common == Word::Halted { Verdict::AllHalted } else { Verdict::Agreed };
    }
    // Checks at different ticks mean that the game ended for some and went on for others.
    let tick = words.clone().map(|(_, word)| if let Word::Hash(check) = word { check.tick } else { agreed_at }).min();
    Verdict::Desync(Desync { tick: Tick(tick.unwrap_or(agreed_at).into()), odd, agreed: saying(common).collect() })
}
