//! Shows that the checks can fail, by making the server or a client differ from the models on purpose.

use crate::failure::Check;
use crate::game::play;
use crate::scenario::Scenario;
use crate::seeds::twins;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plant {
    /// The server shows every key to everyone.
    OpenAudience,
    /// Two fields that the game wrote together reach the server a tick apart.
    SplitWrite,
    LostWrite,
    JumpAsUpdate,
    /// The server has twice the budget that the models know of.
    DoubleBudget,
    /// The first of the values that arrive at once is applied again after the others.
    RepeatedSample,
    /// Something else reads `changes()` first.
    SwallowedChanges,
    /// A record is taken as known through one tick more than the view says.
    BoldKnownThrough,
    /// A message skips the state that it should wait for.
    HastyMessage,
    DoubledMessage,
    /// What the spy does in secret is done under a key that everyone sees.
    OpenSecret,
}

fn is_caught(plant: Plant, check: Check) {
    let caught = |seed| {
        let scenario = Scenario { plant: Some(plant), gap: 0, overload: false, ..Scenario::new(seed) };
        let failure = if plant == Plant::OpenSecret { twins(scenario, play).err() } else { play(scenario).err() };
        failure.is_some_and(|failure| failure.check == check && failure.text.contains(&format!("SOAK_SEED={seed},")))
    };
    assert!((0..20).any(caught), "twenty runs with {plant:?} passed the check {check:?}");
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
    a_leak_is_caught: OpenAudience => Leak,
    a_torn_write_is_caught: SplitWrite => Torn,
    a_lost_write_is_caught: LostWrite => Convergence,
    a_torn_jump_is_caught: JumpAsUpdate => Torn,
    a_broken_budget_is_caught: DoubleBudget => Budget,
    a_value_that_goes_back_is_caught: RepeatedSample => Backwards,
    an_unreported_change_is_caught: SwallowedChanges => Changes,
    a_false_claim_of_rest_is_caught: BoldKnownThrough => KnownThrough,
    a_message_ahead_of_its_state_is_caught: HastyMessage => Order,
    a_doubled_message_is_caught: DoubledMessage => Messages,
    a_secret_that_shows_in_the_bytes_is_caught: OpenSecret => Visible,
}
