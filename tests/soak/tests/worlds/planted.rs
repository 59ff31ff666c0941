//! Shows that each oracle can fail, by making the game, or what is seen of it, differ on purpose from what they know.

use crate::plan::{Act, Plan, Round};
use crate::rows::{Kind, Name, Truth};
use crate::seeds::twins;
use crate::stage::Stage;
use crate::witness::Witness;
use crate::{Frame, play};
use lync::Tick;
use lync::rollback::EffectStatus;
use lync_soak::failure::Check;
use lync_soak::machine::ms;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plant {
    /// The confirmed balls are those of a later tick than the runners.
    MixedTicks,
    MissingBall,
    StuckTick,
    /// The server is taken to have hidden the balls, or to own every runner.
    HiddenBalls,
    Disowned,
    OtherTarget,
    /// Every prediction is a little to one side.
    Drift,
    DoubleFire,
    /// The server is taken to have made no sounds.
    Silence,
    CancelledForConfirmed,
    NoVerdict,
    LateDart,
    TwinDart,
    NoWithdrawal,
    /// A dart that has landed is taken for one that was withdrawn.
    HastyWithdrawal,
    UntoldRemoval,
    UnannouncedJump,
    UnloadedEngine,
    ForwardedWhisper,
    /// Each step is counted many times.
    Overwork,
    /// Everyone sees both yards.
    NoGrid,
}

/// Changes what the server is known to have held and done in a tick, if the plan says so.
pub fn misremember(stage: &Stage, held: &mut BTreeMap<Name, Truth>, witness: &mut Witness) {
    for (name, truth) in held {
        match stage.plan.plant {
            Some(Plant::HiddenBalls) if name.0 == Kind::Ball => truth.viewers = 0,
            Some(Plant::Disowned) => truth.owner = None,
            Some(Plant::OtherTarget) => truth.row.target = Some((Kind::Ball, -1)),
            _ => {}
        }
    }
    if stage.has(Plant::Silence) {
        witness.sounds.clear();
    }
}

/// Changes what a client is seen to do in a frame, if the plan says so.
pub fn misread(stage: &Stage, Frame { shown, heard, witness, .. }: &mut Frame) {
    let Some(plant) = stage.plan.plant else { return };
    match plant {
        Plant::MixedTicks => {
            for (&name, row) in shown.confirmed.iter_mut().filter(|(name, _)| name.0 == Kind::Ball) {
                *row = stage.truth(shown.confirmed_tick + 1, name).map_or(*row, |truth| truth.row);
            }
        }
        Plant::MissingBall => shown.confirmed.retain(|name, _| *name != (Kind::Ball, 1)),
        Plant::StuckTick => (shown.confirmed_tick, shown.confirmed) = (Tick(0), BTreeMap::new()),
        Plant::Drift => shown.predicted.values_mut().for_each(|row| row.pos[0] += 0.03),
        Plant::DoubleFire => {
            heard.extend(heard.clone().into_iter().filter(|heard| heard.status == EffectStatus::Fired))
        }
        Plant::CancelledForConfirmed => {
            for heard in heard.iter_mut().filter(|heard| heard.status == EffectStatus::Confirmed) {
                heard.status = EffectStatus::Cancelled;
            }
        }
        Plant::NoVerdict => heard.retain(|heard| heard.status != EffectStatus::Cancelled),
        Plant::LateDart => shown.drawn.retain(|name, row| name.0 != Kind::Dart || row.counts[0] > 2),
        Plant::TwinDart => {
            let dart = shown.drawn.values().find(|row| row.throw.is_some()).copied();
            shown.drawn.extend(dart.map(|row| ((Kind::Dart, i64::MAX), row)));
        }
        Plant::HastyWithdrawal => {
            let landed = shown.appearances.iter().filter(|&&((kind, _), has_come)| kind == Kind::Dart && !has_come);
            shown.withdrawn = landed.map(|&((_, id), _)| id).collect();
        }
        Plant::NoWithdrawal => shown.withdrawn.clear(),
        Plant::UntoldRemoval => shown.appearances.retain(|&(_, has_come)| has_come),
        Plant::Overwork => witness.steps = witness.steps.repeat(100),
        _ => {}
    }
}

fn plan(seed: u64, plant: Option<Plant>) -> Plan {
    let acts = [Act::Jam(ms(1000)), Act::Teleport, Act::Teleport, Act::Teleport];
    let acts = acts.into_iter().enumerate().map(|(index, act)| (ms(2600 + 200 * index as u64), 0, act)).collect();
    let mut plan = Plan { plant, ..Plan::fair(seed, vec![Round { length: ms(4500), acts }]) };
    plan.grid.take_if(|_| plant == Some(Plant::NoGrid));
    plan
}

fn is_caught(plant: Plant, check: Check) {
    let play = if check == Check::Visible { twins } else { play };
    let is_caught = |seed| play(plan(seed, Some(plant))).failures.iter().any(|failure| failure.check == check);
    assert!((0..5).any(is_caught), "five games with {plant:?} passed the check {check:?}");
}

#[test]
fn the_same_games_pass_with_nothing_planted() {
    for seed in 0..5 {
        let failures = twins(plan(seed, None)).failures;
        assert!(failures.is_empty(), "seed {seed}: {failures:?}");
    }
}

macro_rules! planted {
    ($($name:ident: $plant:ident => $check:ident,)*) => {
        $(#[test]
        fn $name() {
            is_caught(Plant::$plant, Check::$check);
        })*
    };
}

planted! {
    a_confirmed_state_of_two_ticks_is_caught: MixedTicks => Value,
    a_confirmed_state_that_lacks_a_record_is_caught: MissingBall => Torn,
    a_confirmed_state_that_falls_behind_is_caught: StuckTick => Starved,
    a_hidden_record_in_a_confirmed_state_is_caught: HiddenBalls => Leak,
    anothers_private_field_is_caught: Disowned => Secret,
    a_reference_to_another_record_is_caught: OtherTarget => Reference,
    a_prediction_that_stays_wrong_is_caught: Drift => Convergence,
    an_effect_that_is_fired_twice_is_caught: DoubleFire => Effect,
    a_confirmed_effect_that_never_happened_is_caught: Silence => Effect,
    a_real_effect_that_is_cancelled_is_caught: CancelledForConfirmed => Effect,
    an_effect_with_no_outcome_is_caught: NoVerdict => Effect,
    a_spawn_that_is_drawn_late_is_caught: LateDart => Spawn,
    a_spawn_that_is_drawn_twice_is_caught: TwinDart => Spawn,
    a_refused_spawn_that_is_not_withdrawn_is_caught: NoWithdrawal => Spawn,
    a_real_spawn_that_is_withdrawn_is_caught: HastyWithdrawal => Spawn,
    a_removal_that_is_not_told_is_caught: UntoldRemoval => Changes,
    a_pop_is_caught: UnannouncedJump => Pop,
    external_state_that_is_not_rolled_back_is_caught: UnloadedEngine => Replay,
    a_private_part_of_an_input_that_reaches_another_is_caught: ForwardedWhisper => Secret,
    a_frame_over_its_limit_is_caught: Overwork => Work,
    bytes_that_tell_of_a_private_input_are_caught: ForwardedWhisper => Visible,
    bytes_that_tell_of_hidden_records_are_caught: NoGrid => Visible,
}
