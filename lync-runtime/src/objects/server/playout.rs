//! Playing an owner's moves out on the server's ticks, at the pace at which it made them.
//!
//! In a set that is drawn smoothly, each write of an interpolated field bears its owner's time. It waits in its
//! object's [`Track`] for as long as the client's [`Jitter`](super::jitter::Jitter) says, and each tick gives the
//! object the values that it had at one moment on the owner. Viewers, histories and the referee then see an object that
//! the server moves evenly, and need to know nothing of the owner's link or frames.
//!
//! Whatever else the client sends on its stream keeps its order, and waits for the earlier moves of its own object.

use super::Request;
use super::authority::{Pending, Tenure};
use super::referee::Judge;
use super::track::{Move, Track};
use crate::Reason;
use crate::objects::stamps::Stamp;
use crate::objects::wire::{Command, Header};
use crate::objects::{Attempt, Verdict, newest_fields};
use crate::options::{Keys, Rewind};
use lync_codec::{Codec, Patch, Record};
use std::collections::{BTreeSet, VecDeque};

/// The most moves and requests that wait for one client. Past it they are all played at once.
const MAX_WAITING: usize = 1 << 15;

enum Waiting<T: Record, C> {
    Command(Header, i64, Command<T, T::Patch, C>),
    Move(i64, Move<T::Patch>),
    /// The end of a batch that had a jump in it.
    Landed(Stamp),
}

impl<T: Record, C> Waiting<T, C> {
    /// Whether it is something that no later move may overtake.
    fn is_barrier(&self) -> bool {
        matches!(self, Self::Command(_, _, Command::Spawn(..) | Command::Write { jump: true, .. }))
    }
}

/// What waits to be played for one client.
pub(super) struct Playout<T: Record, C> {
    /// In the order of the stream, each with the server's time at which it has waited for too long.
    queue: VecDeque<(f64, Waiting<T, C>)>,
    barriers: usize,
    /// The objects whose tracks may have moves, and at least as many as there are of those.
    moving: BTreeSet<i64>,
    moves: usize,
}

impl<T: Record, C> Default for Playout<T, C> {
    fn default() -> Self {
        Self { queue: VecDeque::new(), barriers: 0, moving: BTreeSet::new(), moves: 0 }
    }
}

impl<T: Record, C> Playout<T, C> {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty() && self.moving.is_empty()
    }
}

impl<T, C, K, H, R> Judge<'_, T, C, K, H, R>
where
    T: Record,
    C: Codec + Send + 'static,
    K: Keys<T>,
    H: Rewind<T>,
    R: FnMut(Request<T, C>) -> Verdict,
{
    /// Takes in a command for a set that is drawn smoothly, and carries it out if it has nothing to wait for.
    pub(super) fn admit(
        &mut self,
        header: Header,
        id: i64,
        command: Command<T, T::Patch, C>,
        reliable: bool,
    ) -> Result<(), Reason> {
        // The object of a move that follows a barrier may not even exist yet.
        let is_barred = reliable && self.playout.barriers > 0;
        match command {
            Command::Write { patch, jump: false, timing: Some(timing) }
                if !is_barred || self.tenure(id, header).is_some() =>
            {
                if self.tenure(id, header).is_none() {
                    return Ok(());
                }
                let is_ordinary = !patch.fields().without(newest_fields::<T>()).is_empty();
                let authority = &mut self.set.control;
                let (Some(tenure), Some(account)) =
                    (authority.tenures.get_mut(&id), authority.accounts.get_mut(&self.client))
                else {
                    return Ok(());
                };
                let track = tenure.track.get_or_insert_default();
                match track.admit((header, patch, timing), &mut account.jitter, &authority.clock) {
                    Some(step) if is_barred || is_ordinary && !self.playout.queue.is_empty() => {
                        self.enqueue(Waiting::Move(id, step));
                    }
                    Some(step) => self.insert(id, step),
                    None => {}
                }
            }
            command => {
                let has_moves = self.track(id).is_some_and(|track| track.has_through(header.batch));
                if reliable && (has_moves || !self.playout.queue.is_empty()) {
                    self.enqueue(Waiting::Command(header, id, command));
                } else {
                    self.carry_out(header, id, command)?;
                }
            }
        }
        if self.playout.queue.len() + self.playout.moves > MAX_WAITING { self.play(true) } else { Ok(()) }
    }

    /// Tells the client that a batch with a jump has been dealt with, once it has.
    pub(super) fn land(&mut self, batch: Stamp) {
        if self.playout.queue.is_empty() {
            self.set.control.pending.push(Pending::Landed(self.client, batch));
        } else {
            self.enqueue(Waiting::Landed(batch));
        }
    }

    /// Plays what is due in this tick, or with `hurry` everything.
    pub(super) fn play(&mut self, hurry: bool) -> Result<(), Reason> {
        while let Some((overdue_at, waiting)) = self.playout.queue.front() {
            if let Waiting::Command(Header { batch, .. }, id, _) = *waiting {
                let hurry = hurry || self.set.control.clock.now >= *overdue_at;
                while self.track(id).is_some_and(|track| track.has_through(batch)) {
                    if !self.play_move(id, hurry) {
                        self.play_tracks(false);
                        return Ok(());
                    }
                }
            }
            let (_, waiting) = self.playout.queue.pop_front().expect("it was just looked at");
            self.playout.barriers -= usize::from(waiting.is_barrier());
            match waiting {
                Waiting::Command(header, id, command) => self.carry_out(header, id, command)?,
                Waiting::Move(id, step) => self.insert(id, step),
                Waiting::Landed(batch) => self.set.control.pending.push(Pending::Landed(self.client, batch)),
            }
        }
        self.play_tracks(hurry);
        Ok(())
    }

    fn enqueue(&mut self, waiting: Waiting<T, C>) {
        let clock = &self.set.control.clock;
        self.playout.barriers += usize::from(waiting.is_barrier());
        self.playout.queue.push_back((clock.now + clock.max_wait + clock.step / 2.0, waiting));
    }

    fn insert(&mut self, id: i64, step: Move<T::Patch>) {
        if let Some(track) = self.tenure(id, step.header).and_then(|tenure| tenure.track.as_mut()) {
            track.insert(step);
            if track.is_overfull() {
                self.play_move(id, true);
            }
            self.playout.moving.insert(id);
            self.playout.moves += 1;
        }
    }

    fn play_tracks(&mut self, hurry: bool) {
        let (mut moving, mut moves) = (std::mem::take(&mut self.playout.moving), 0);
        moving.retain(|&id| {
            while self.play_move(id, hurry) {}
            self.glide(id);
            let left = self.track(id).map_or(0, |track| track.len());
            moves += left;
            left > 0
        });
        (self.playout.moving, self.playout.moves) = (moving, moves);
    }

    /// Plays an object's first move if its time has come. Returns whether it had.
    fn play_move(&mut self, id: i64, hurry: bool) -> bool {
        let authority = &mut self.set.control;
        let tenure = authority.tenures.get_mut(&id).filter(|tenure| tenure.owner == self.client);
        let (Some(track), Some(account)) =
            (tenure.and_then(|it| it.track.as_mut()), authority.accounts.get(&self.client))
        else {
            return false;
        };
        track.aim(&account.jitter, &authority.clock);
        let Some(Move { header, patch, fields, .. }) = track.take_due(hurry) else { return false };
        let outcome = self.write(id, header, patch, fields, false);
        self.report(id, Attempt::Write, outcome);
        true
    }

    fn glide(&mut self, id: i64) {
        let tenure = self.set.control.tenures.get_mut(&id).filter(|tenure| tenure.owner == self.client);
        let Some(mut track) = tenure.and_then(|tenure| tenure.track.take_if(|track| track.len() > 0)) else { return };
        let writes = self.set.get(id).map(|record| track.glide(record)).unwrap_or_default();
        self.set.control.tenures.entry(id).and_modify(|tenure| tenure.track = Some(track));
        for (header, patch) in writes {
            // The move has not been reached, so an earlier one that is still on its way is not late yet.
            let Some(fields) = self.tenure(id, header).map(|tenure| tenure.open_to(header) & patch.fields()) else {
                return;
            };
            let outcome = self.judge_write(id, patch, fields, false);
            self.report(id, Attempt::Write, outcome);
        }
    }

    fn track(&self, id: i64) -> Option<&Track<T>> {
        let tenure: &Tenure<T> = self.set.control.tenures.get(&id)?;
        tenure.track.as_deref().filter(|_| tenure.owner == self.client)
    }
}
