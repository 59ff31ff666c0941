//! The runs of the game: at random, over QUIC, twice with different secrets, and with spoilt packets.

use crate::plan::{Act, Plan, Seat};
use crate::{Report, play};
use lync::Grid;
use lync::sim::Link;
use lync_soak::failure::{Check, Failure, Outcome};
use lync_soak::machine::Machine;
use lync_soak::repeat::soak;

/// What an ordinary `cargo test` checks.
const DEFAULT_TICKS: u64 = 3000;

/// Returns the ticks of a game that passes every check.
fn judge(seed: u64, report: Report) -> Outcome<u64> {
    let mut failures = report.failures.into_iter().map(|failure| failure.within(format_args!("SOAK_SEED={seed}")));
    let Some(first) = failures.next() else { return Ok(report.ticks) };
    failures.for_each(|failure| eprintln!("{:?}: {:.600}", failure.check, failure.text));
    Err(first)
}

/// Plays a game twice, with different secrets. The first player must be sent the same bytes in both.
pub fn twins(mut plan: Plan) -> Report {
    plan.rounds.truncate(1);
    // A crowd in one yard takes the place of one in the other.
    plan.rounds[0].acts.retain(|&(_, player, act)| plan.seats[player].yard == 0 || !matches!(act, Act::Crowd(_)));
    // The others know secrets too. What they are sent must not decide which of their packets are lost or late, or the
    // first player would rightly see them act at other times.
    for Machine { down, up, .. } in plan.seats[1..].iter_mut().map(|seat| &mut seat.machine) {
        [*down, *up] = [*down, *up].map(|link| Link { latency: link.latency, ..Link::default() });
    }
    let [mut one, other] = [1, 2].map(|secret| play(Plan { secret_seed: plan.seed ^ secret << 48, ..plan.clone() }));
    if let Some(index) = one.digests.iter().zip(&other.digests).position(|(one, other)| one != other) {
        let text = format!("in its tick {index}, what the first player cannot see has changed its bytes");
        one.failures.push(Failure { check: Check::Visible, text });
    }
    one.failures.extend(other.failures);
    Report { ticks: one.ticks + other.ticks, ..one }
}

#[test]
fn a_predicted_world_keeps_every_promise_under_many_seeds() {
    soak(DEFAULT_TICKS, |seed| judge(seed, play(Plan::new(seed))));
}

#[test]
fn an_effect_is_fired_once_though_word_of_it_is_lost_or_held_up() {
    for seed in [7, 42] {
        judge(seed, play(Plan::new(seed))).unwrap();
    }
}

#[test]
fn a_spawn_that_has_waited_for_the_budget_is_not_withdrawn_while_it_is_drawn() {
    judge(91, play(Plan::new(91))).unwrap();
}

#[test]
fn a_predicted_world_keeps_every_promise_over_quic() {
    soak(DEFAULT_TICKS / 4, |seed| judge(seed, play(Plan::new(seed).over_quic())));
}

#[test]
fn hidden_records_and_inputs_make_no_difference_to_a_players_bytes() {
    soak(DEFAULT_TICKS / 2, |seed| {
        let mut plan = Plan::new(seed);
        plan.grid.get_or_insert(Grid::new(12.0, 14.0));
        plan.seats.truncate(7);
        plan.seats.push(Seat { yard: 1, ..plan.seats[0] });
        judge(seed, twins(plan))
    });
}

/// The player whose packets are spoilt keeps dialling again. All the others must be none the worse.
#[test]
fn garbage_from_a_server_or_a_client_harms_nobody_else() {
    soak(DEFAULT_TICKS / 2, |seed| {
        let garbage = [[0.02, 0.0], [0.0, 0.05], [0.3, 0.0], [0.0, 0.5]][seed as usize % 4];
        judge(seed, play(Plan { garbage, ..Plan::new(seed) }))
    });
}
