//! Shows that each oracle of the whole game can fail, by making the game differ from what they know on purpose.

use crate::drawing::{Drawn, Path};
use crate::plan::{Act, Mishap, Plan, Round, ms};
use crate::schema::SPEED;
use crate::stage::Stage;
use lync_soak::failure::Check;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plant {
    SwallowedPress,
    GhostPress,
    /// The screen shows one press fewer for a frame.
    UndonePress,
    JumpAsUpdate,
    /// A record is drawn where it will be, or where it was long ago.
    Overshoot,
    LongDelay,
    /// The values that have arrived are taken to be a metre behind.
    ShortDelay,
    /// A record is drawn in steps of half a metre.
    Stutter,
    /// A record is drawn a little behind in every other tenth of a second.
    Tremor,
    /// A record is drawn far ahead while it is the player's own.
    NoBlend,
    /// Shots are judged against the present.
    NoRewind,
    /// A message is read as soon as it arrives.
    HastyCue,
    WrongQuarry,
    LateBeacon,
    DeepQueue,
    UnprovokedKick,
    LostNote,
    DroppedQuery,
    ForbiddenWrite,
    /// A holder of the lock leaves the gold as it found it.
    UnguardedGold,
    DoubledItem,
    /// A player's records are shown to it some time after `Joined`.
    LateAudience,
    ForgottenHold,
    /// The clients are told of the shutdown before its last flush.
    AbruptShutdown,
    SkippedCount,
    OtherVerdict,
    /// The server edits a record in every tick of the rest, and changes nothing.
    IdleWork,
}

/// Draws a record wrongly, if the plan says so.
pub fn misdraw(stage: &Stage, path: &Path, mut drawn: Drawn) -> Drawn {
    let x = drawn.pos[0];
    if stage.has(Plant::ShortDelay) {
        drawn.latest = Some([x - 1.0, drawn.pos[1]]);
    }
    drawn.pos[0] = match stage.plan.plant {
        Some(Plant::Overshoot) => x + SPEED,
        Some(Plant::LongDelay) => path.at(stage.now.saturating_sub(ms(1500))),
        Some(Plant::Stutter) => (x * 2.0).floor() / 2.0,
        Some(Plant::Tremor) if stage.millis() % 200 < 100 => x - 0.3,
        Some(Plant::NoBlend) if drawn.is_own => x + 10.0,
        _ => x,
    };
    drawn
}

fn is_caught(plant: Plant, check: Check, act: Option<Act>) {
    let acts = act.map(|act| (ms(3500), act)).into_iter().collect();
    let rounds = vec![Round { length: ms(6000), acts }, Round { length: ms(300), acts: Vec::new() }];
    let mut plan = Plan { plant: Some(plant), ..Plan::fair(rounds) };
    plan.machines[0].down.bandwidth = Some(100_000);
    let is_caught =
        |seed| crate::play(Plan { seed, ..plan.clone() }).failures.iter().any(|failure| failure.check == check);
    assert!((0..10).any(is_caught), "ten games with {plant:?} passed the check {check:?}");
}

macro_rules! planted {
    ($($name:ident: $plant:ident => $check:ident $(after $act:expr)?,)*) => {
        $(#[test]
        fn $name() {
            is_caught(Plant::$plant, Check::$check, [$($act)?].into_iter().next());
        })*
    };
}

planted! {
    a_lost_press_is_caught: SwallowedPress => Press,
    a_press_that_nobody_made_is_caught: GhostPress => Press,
    a_press_that_is_shown_undone_is_caught: UndonePress => Undone,
    a_glide_across_a_teleport_is_caught: JumpAsUpdate => Glide,
    a_record_past_its_last_value_is_caught: Overshoot => Path,
    a_record_that_is_drawn_too_late_is_caught: LongDelay => Lag,
    a_drawing_that_keeps_running_out_of_values_is_caught: ShortDelay => Late,
    an_uneven_pace_is_caught: Stutter => Pace,
    a_record_that_goes_back_is_caught: Tremor => Backwards,
    a_pop_at_a_change_of_hands_is_caught: NoBlend => Pop after Act::Give(0),
    a_shot_that_is_not_rewound_is_caught: NoRewind => Rewind,
    a_message_ahead_of_the_drawing_is_caught: HastyCue => Cue,
    a_reference_to_another_life_is_caught: WrongQuarry => Reference,
    a_stale_value_is_caught: LateBeacon => Stale,
    a_standing_queue_is_caught: DeepQueue => Queue,
    a_dropped_client_is_caught: UnprovokedKick => Dropped after Act::Mishap(0, Mishap::Kick),
    a_lost_message_is_caught: LostNote => Messages,
    an_unanswered_query_is_caught: DroppedQuery => Query,
    a_refusal_is_caught: ForbiddenWrite => Refused,
    a_lock_that_guards_nothing_is_caught: UnguardedGold => Lock,
    an_item_that_is_given_out_twice_is_caught: DoubledItem => Lock,
    a_client_that_is_synced_too_soon_is_caught: LateAudience => Beginning,
    state_for_a_held_client_is_caught: ForgottenHold => Hold after Act::Hold(0, ms(1000)),
    a_shutdown_that_loses_the_last_writes_is_caught: AbruptShutdown => Shutdown,
    a_lost_input_of_a_match_is_caught: SkippedCount => Match after Act::BeginMatch(20),
    two_verdicts_on_one_match_are_caught: OtherVerdict => Match after Act::BeginMatch(20),
    work_on_what_rests_is_caught: IdleWork => Cost,
}
