//! Each effect is fired once, and is then confirmed if the server made it for this viewer, or else cancelled.

use crate::game::Sound;
use crate::rows::Kind;
use crate::stage::Stage;
use crate::witness::Made;
use crate::{Frame, Oracle};
use lync::Tick;
use lync::rollback::{EffectEvent, EffectId, EffectStatus, RecordEffect};
use lync_soak::failure::Check;
use lync_soak::machine::ms;
use std::collections::BTreeMap;
use std::time::Duration;

/// An effect that moves by no more than this in a replay is still the same one.
const SLACK: Duration = ms(100);

#[derive(Clone, Copy, Debug)]
pub struct Heard {
    pub id: EffectId,
    pub status: EffectStatus,
    pub tick: Tick,
    pub made: Made,
}

impl Heard {
    pub fn new(event: EffectEvent<RecordEffect<Sound>>) -> Self {
        let RecordEffect { set, record, effect: sound, .. } = event.effect;
        let kind = match set {
            "runners" => Kind::Runner,
            "balls" => Kind::Ball,
            other => panic!("no sound comes from {other}"),
        };
        Self { id: event.id, status: event.status, tick: event.tick, made: Made { source: (kind, record), sound } }
    }
}

#[derive(Default)]
pub struct Effects {
    /// The last news of each effect, and the connection on which that came.
    latest: BTreeMap<EffectId, (Heard, u32)>,
    /// The effects that have been fired for each sound, each with the tick that it then had.
    fired: BTreeMap<Made, Vec<(EffectId, Tick)>>,
}

impl Oracle for Effects {
    fn frame(&mut self, stage: &mut Stage, player: usize, frame: &Frame) {
        let visit = stage.players[player].visit;
        for &heard in &frame.heard {
            trace!("{:.3?} player {player}: {heard:?}", stage.now);
            let before = self.latest.insert(heard.id, (heard, visit)).map(|(before, _)| (before.status, before.made));
            let expected = (heard.status != EffectStatus::Fired).then_some((EffectStatus::Fired, heard.made));
            expect!(stage, before == expected, Effect, "{heard:?} came after {before:?}");
            let fired = self.fired.entry(heard.made).or_default();
            let is_live = |&&(id, _): &&(EffectId, Tick)| {
                let (other, its_visit) = self.latest[&id];
                id != heard.id && its_visit == visit && other.status != EffectStatus::Cancelled
            };
            let mut others = fired.iter().filter(is_live);
            match heard.status {
                EffectStatus::Fired => {
                    // A wrong guess can have a dart hit at quite another time, but a throw is the same however late it is.
                    let is_throw = matches!(heard.made.sound, Sound::Throw(_));
                    let twin = others.find(|(_, tick)| is_throw || tick.0.abs_diff(heard.tick.0) < stage.ticks(SLACK));
                    expect!(stage, twin.is_none(), Effect, "{heard:?} has been fired already, as {twin:?}");
                    fired.push((heard.id, heard.tick));
                }
                EffectStatus::Confirmed => {
                    let real = stage.sounds.get(&heard.made).copied();
                    let is_real = real == Some(heard.tick) && may_hear(stage, player, &heard);
                    expect!(stage, is_real, Effect, "{heard:?}, but the server made it in {real:?}, or for others");
                    let twin = others.find(|(id, _)| self.latest[id].0.status == EffectStatus::Confirmed);
                    expect!(stage, twin.is_none(), Effect, "{heard:?} has been confirmed already, as {twin:?}");
                }
                EffectStatus::Cancelled => {}
            }
        }
    }

    fn unsettled(&self, stage: &Stage, player: usize) -> Option<(Check, String)> {
        if let Some((heard, _)) = self.latest.values().find(|(heard, _)| heard.status == EffectStatus::Fired) {
            return Some((Check::Effect, format!("{heard:?} is neither confirmed nor cancelled")));
        }
        let synced_at = stage.players[player].synced_at?;
        let is_confirmed = |(id, _): &(EffectId, Tick)| self.latest[id].0.status == EffectStatus::Confirmed;
        let is_owed = |&(&made, &tick): &(&Made, &Tick)| {
            tick > synced_at && stage.saw(player, tick, made.source) && !stage.players[player].held_in.contains(&tick)
        };
        let mut owed = stage.sounds.iter().filter(is_owed);
        let lost = owed.find(|(made, _)| !self.fired.get(made).is_some_and(|ids| ids.iter().any(is_confirmed)))?;
        Some((Check::Effect, format!("{lost:?} was never confirmed")))
    }
}

/// Whether a player saw a sound's record after its tick, or before a tick that removed it.
fn may_hear(stage: &Stage, player: usize, &Heard { tick, made: Made { source, .. }, .. }: &Heard) -> bool {
    stage.saw(player, tick, source) || stage.truth(tick, source).is_none() && stage.saw(player, tick - 1, source)
}
