use super::rig::layout;
use crate::Tick;
use crate::ids::{PageIndex, Seat};
use crate::set::fanout::AckState;
use crate::set::fanout::loss::LossState;
use crate::set::fanout::subscription::Subscription;
use crate::set::slots::Slots;

fn acks(tick: u64, resolved: u64, applied: u64) -> AckState {
    AckState { seat: Seat(0), tick: Tick(tick), resolved: Tick(resolved), applied: Tick(applied) }
}

/// A subscription that was opened at tick 1.
fn subscription() -> Subscription {
    let mut subscription = Subscription::new(PageIndex(0), 0, Slots::NONE, Tick(1));
    subscription.frame_sent(Tick(1), &layout());
    subscription
}

/// Sends a chunk. Returns its window's `since`, `lost` and `confirmed`.
fn send(subscription: &mut Subscription, acks: AckState) -> (u64, Option<(u64, u64)>, u64) {
    let window = subscription.window(acks);
    subscription.chunk_sent(acks.tick);
    assert_eq!(subscription.check(Slots::NONE), Ok(()));
    (window.since.0, window.lost.map(|(from, through)| (from.0, through.0)), window.confirmed.0)
}

/// This is the timeline in `docs/architecture.md`.
#[test]
fn a_loss_holds_the_confirmed_tick_back_until_its_repair_is_acknowledged() {
    let mut subscription = subscription();
    for (tick, resolved) in [(10, 8), (11, 9), (12, 10), (13, 10)] {
        assert_eq!(send(&mut subscription, acks(tick, resolved, 1)), (tick - 1, None, resolved));
    }
    subscription.loss_mut(Tick(10)).lose(Tick(11));
    assert!(subscription.needs_chunk(Tick(14), false));
    assert_eq!(send(&mut subscription, acks(14, 12, 1)), (13, Some((10, 11)), 10));
    assert!(!subscription.needs_chunk(Tick(15), false));
    assert_eq!(send(&mut subscription, acks(15, 13, 1)), (14, None, 10));
    assert_eq!(send(&mut subscription, acks(16, 14, 1)), (15, None, 14));
    assert!(subscription.keeps_up());
}

#[test]
fn a_repair_that_is_lost_too_is_repaired_from_the_same_confirmed_tick() {
    let mut subscription = subscription();
    subscription.loss_mut(Tick(10)).lose(Tick(11));
    send(&mut subscription, acks(14, 12, 1));
    subscription.loss_mut(Tick(13)).lose(Tick(14));
    assert_eq!(send(&mut subscription, acks(17, 15, 1)), (16, Some((10, 14)), 10));
}

#[test]
fn the_confirmed_tick_advances_by_checkpoints_while_every_other_chunk_has_to_wait() {
    let (mut subscription, mut confirmed) = (subscription(), Vec::new());
    for tick in (10..20).step_by(2) {
        subscription.loss_mut(Tick(tick - 3)).defer(acks(tick, tick - 3, 1));
        let window = send(&mut subscription, acks(tick + 1, tick - 2, 1));
        assert_eq!(window.0, tick - 1);
        confirmed.push(window.2);
    }
    assert_eq!(confirmed, [7, 9, 11, 13, 15]);
}

#[test]
fn a_late_reset_is_named_in_chunks_until_the_client_has_applied_the_frame_that_told_of_it() {
    let mut subscription = subscription();
    subscription.loss_mut(Tick(4)).delay_reset(Tick(5));
    subscription.frame_sent(Tick(8), &layout());
    assert_eq!(subscription.window(acks(9, 8, 7)).resets_known, Tick(4));
    assert_eq!(subscription.window(acks(10, 9, 8)).resets_known, Tick(8));
}

#[test]
fn chunks_carry_whole_values_until_the_client_has_applied_those_that_went_on_the_stream() {
    let mut subscription = subscription();
    subscription.loss_mut(Tick(4)).stream();
    subscription.frame_sent(Tick(6), &layout());
    assert_eq!(send(&mut subscription, acks(7, 6, 5)).2, 0);
    assert_eq!(send(&mut subscription, acks(8, 7, 6)).2, 7);
}

#[test]
fn ticks_that_are_out_of_order_fail_the_check() {
    let mut loss = LossState::new(Tick(10));
    loss.lose(Tick(9));
    assert_eq!(loss.check(), Err("a lost range starts at `confirmed` and is not empty"));
    loss.sent(Tick(9));
    assert_eq!(loss.check(), Err("a checkpoint is not before `confirmed`"));
}
