//! A client's replays are within its limits, start from the right external state, and are given nothing that is private.

use crate::stage::Stage;
use crate::{Frame, Oracle};
use lync::Tick;

#[derive(Default)]
pub struct Steps {
    /// The connection, and the latest tick that it has stepped.
    latest: (u32, Tick),
    /// By how many ticks its recent frames have replayed more than their share.
    debt: u64,
}

impl Oracle for Steps {
    fn frame(&mut self, stage: &mut Stage, player: usize, Frame { shown, witness, divergence, .. }: &Frame) {
        let (seat, visit) = (stage.players[player].seat, stage.players[player].visit);
        expect!(stage, divergence.is_none(), Replay, "the test mode found {divergence:?} in a step that is pure");
        let mut replayed = 0;
        for &(before, tick) in &witness.steps {
            let is_replayed = (visit, tick) <= self.latest;
            // A client that begins, or has fallen behind, goes on from the server's state with the external state it has.
            let follows = before.is_some_and(|before| before + 1 == tick) || !stage.is_timely(player);
            expect!(stage, follows, Replay, "it stepped {tick:?} with the external state of {before:?}");
            replayed += u64::from(is_replayed);
            self.latest = self.latest.max((visit, tick));
        }
        let (window, lead) = (stage.ticks(seat.limits.window), shown.predicted_tick.since(shown.confirmed_tick));
        expect!(stage, lead <= window, Work, "it predicts {lead} ticks, in a window of {window}");
        // The limit is on the mean, so one replay can take the share of the frames before it.
        self.debt = (self.debt + replayed).saturating_sub(seat.limits.ticks_per_frame.into());
        let is_within = replayed <= window && self.debt <= window || seat.checks_replays;
        expect!(stage, is_within, Work, "it replayed {replayed} ticks, and is {} over its limit", self.debt);
        if let Some(me) = stage.players[player].client {
            let overheard = witness.inputs.iter().find(|&&(client, whisper)| client != me && whisper != 0);
            expect!(stage, overheard.is_none(), Secret, "its step was given the whisper {overheard:?}");
        }
    }
}
