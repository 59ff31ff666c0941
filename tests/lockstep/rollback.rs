//! Matches that guess the inputs which have not come, and go back when they do.

use crate::game::{BOT_KEYS, Chess, Fault, Move, Tally, beats};
use crate::table::*;
use lync::lockstep::{EffectStatus, Ending, Event, OnDrop, Replay, Rules, Session, Setup, Status};
use lync::prelude::*;
use lync::sim::Link;
use std::collections::BTreeMap;
use std::time::Duration;

fn depth(table: &mut Table, machine: usize) -> u64 {
    let session = table.session(machine);
    session.tick().since(session.confirmed_tick())
}

#[test]
fn an_input_plays_after_its_delay_however_long_the_round_trip_and_all_confirm_the_same_match() {
    for delay in 0..=2 {
        let mut table = Table::begun(delay.into(), 2, link(150, 0.02), guessing(delay, 20, Some(600)));
        table.run(5 * SECOND);
        for machine in 0..3 {
            // The input for a tick is asked for in the frame that is `delay` ticks before it.
            assert_eq!(table.session(machine).tick(), Tick(table.machines[machine].given.len() as u64));
            assert!(table.session(machine).delay() == delay && depth(&mut table, machine) >= 2);
        }
        assert_eq!(table.finish(10 * SECOND, &[0, 1, 2]), Ending::Finished);
        for machine in 0..3 {
            let played = table.machines[0].turns[delay as usize..].iter().map(|inputs| &inputs[machine]);
            assert!(played.eq(&table.machines[machine].given[..600 - delay as usize]), "no input is lost or doubled");
            let session = table.session(machine);
            assert!(session.rollbacks().count > 50 && session.rollbacks().deepest <= 20, "{:?}", session.rollbacks());
            assert_eq!((session.stalls(), session.game()), (0, session.confirmed_game()));
        }
        let replayed = Replay::<Tally>::open(&table.guest(1).replay().unwrap()).unwrap().verify().unwrap();
        assert_eq!(replayed.game(), table.host().game());
    }
}

#[test]
fn the_game_that_is_shown_is_the_confirmed_one_played_on_with_own_inputs_and_the_last_of_the_others() {
    let mut table = Table::begun(1, 1, link(150, 0.1), guessing(0, 30, None));
    for _ in 0..300 {
        let before = table.host().tick();
        table.step();
        let (shown, mut model) =
            (table.host().game().cloned().unwrap(), table.host().confirmed_game().cloned().unwrap());
        if table.host().tick() == before {
            continue;
        }
        let machine = &table.machines[0];
        let guess = machine.turns.last().map_or_else(Move::default, |inputs| inputs[1].clone());
        for own in &machine.given[model.ticks as usize..shown.ticks as usize] {
            model.step(&[own.clone(), guess.clone()]);
        }
        assert_eq!(model, shown);
    }
    assert!(table.host().rollbacks().count > 20);
}

#[test]
fn a_right_guess_costs_no_step_and_a_wrong_one_at_most_the_window() {
    let mut table = Table::begun(2, 3, Link { jitter: 4 * FRAME, ..link(200, 0.3) }, guessing(1, 12, None));
    table.run(10 * SECOND);
    for machine in 0..4 {
        assert_eq!(table.session(machine).rollbacks().deepest, 12);
        assert!((12..=14).contains(&table.machines[machine].most_steps), "{}", table.machines[machine].most_steps);
    }

    // The host's only partner holds one input throughout.
    let mut table = Table::begun(2, 1, link(150, 0.0), guessing(1, 12, None));
    table.machines[1].frozen = true;
    for _ in 0..5 * SECOND {
        table.step();
        let client = table.sim.client(table.id(1));
        client.receive();
        client.game.advance(FRAME, |_, _| Move::default()).unwrap();
        client.flush();
    }
    assert!(depth(&mut table, 0) > 2);
    assert_eq!((table.host().rollbacks().count, table.machines[0].most_steps), (0, 1));
}

#[test]
fn past_the_window_the_match_stalls_and_pauses_until_the_player_is_back() {
    let mut table = Table::begun(3, 2, link(40, 0.0), guessing(1, 10, Some(400)));
    table.run(100);
    table.set_link(2, down());
    table.run(2 * SECOND);
    for machine in 0..3 {
        assert_eq!(depth(&mut table, machine), 10);
        assert_eq!((table.session(machine).stalls(), table.session(machine).status()), (1, Status::Paused));
    }
    table.set_link(2, link(40, 0.0));
    assert_eq!(table.finish(10 * SECOND, &[0, 1, 2]), Ending::Finished);
    assert_eq!(table.machines[1].news()[..2], [Event::Reconnecting(seat(2)), Event::Returned(seat(2))]);
}

#[test]
fn each_effect_fires_once_and_is_then_confirmed_if_it_happened_and_cancelled_if_not() {
    let mut table = Table::begun(4, 2, link(150, 0.05), guessing(0, 20, None));
    table.run(10 * SECOND);
    table.host().unseat(seat(2));
    table.finish(2 * SECOND, &[0, 1]);
    for machine in &table.machines[..2] {
        let mut lives = BTreeMap::<_, Vec<_>>::new();
        machine.effects.iter().for_each(|event| lives.entry(event.id).or_default().push(event.status));
        let count = |last| lives.values().filter(|life| **life == [EffectStatus::Fired, last]).count();
        let (confirmed, cancelled) = (count(EffectStatus::Confirmed), count(EffectStatus::Cancelled));
        assert!(confirmed + cancelled == lives.len() && cancelled > 10, "{confirmed} and {cancelled}");

        let real = machine.turns.iter().enumerate();
        let real = real.flat_map(|(tick, inputs)| beats(tick, inputs).map(move |beat| (Tick(tick as u64), beat)));
        let told = machine.effects.iter().filter(|event| event.status == EffectStatus::Confirmed);
        assert!(told.map(|event| (event.tick, event.effect)).eq(real));
    }
}

#[test]
fn an_effect_fires_in_the_frame_of_its_tick_and_with_no_guess_is_confirmed_then_too() {
    let mut table = Table::begun(4, 1, link(300, 0.0), guessing(0, 30, None));
    table.step();
    let statuses = |machine: &Machine| machine.effects.iter().map(|event| event.status).collect::<Vec<_>>();
    assert_eq!(statuses(&table.machines[0]), [EffectStatus::Fired; 2]);

    let mut machine = Machine::new(1);
    machine.frame(&mut Session::local(1, guessing(2, 30, None)).unwrap());
    assert_eq!(statuses(&machine), [EffectStatus::Fired, EffectStatus::Confirmed]);
}

#[test]
fn a_machine_that_is_ahead_slows_down_until_both_guess_as_far() {
    for (host_speed, guest_speed) in [(1.0, 1.0), (1.03, 1.0), (1.0, 1.03)] {
        let mut table = Table::begun(5, 1, link(150, 0.02), guessing(0, 30, None));
        (table.machines[0].speed, table.machines[1].speed) = (host_speed, guest_speed);
        table.run(SECOND);
        table.machines[1].frozen = true;
        table.run(15);
        table.machines[1].frozen = false;
        table.run(SECOND / 4);
        assert!(depth(&mut table, 0) > depth(&mut table, 1) + 10);
        table.run(8 * SECOND);
        let mut sums = [0, 0];
        for _ in 0..100 {
            table.step();
            sums = [0, 1].map(|machine| sums[machine] + depth(&mut table, machine));
        }
        assert!(sums[0].abs_diff(sums[1]) <= 300, "{sums:?} at {host_speed} and {guest_speed}");
        assert_eq!(table.host().stalls() + table.guest(1).stalls(), 0);
    }
}

#[test]
fn an_ending_that_was_only_guessed_is_taken_back() {
    let mut table = Table::begun(6, 1, link(200, 0.0), guessing(0, 30, Some(300)));
    table.run(100);
    // The host's game ends on every guess for a while, as it would on a guess that the other player stands still.
    let tick = table.host().tick().0 as u32;
    table.machines[0].fault = Some((tick + 1, Fault::EndEarly));
    table.until(5, |table| table.host().game().unwrap().is_over());
    table.machines[0].fault = None;
    assert!(table.host().status() == Status::Playing && table.machines[0].news().is_empty());
    assert_eq!(table.finish(10 * SECOND, &[0, 1]), Ending::Finished);
    assert_eq!(table.host().tick(), Tick(300));
}

#[test]
fn a_desync_is_found_in_the_confirmed_ticks() {
    for fault in [Fault::Miscount, Fault::EndEarly] {
        let mut table = Table::begun(7, 2, link(150, 0.02), guessing(0, 20, None));
        table.machines[2].fault = Some((100, fault));
        table.until_ended(5 * SECOND, &[0, 1, 2]);
        let Some(Ending::Desync(desync)) = table.guest(1).ending() else { panic!("{:?}", table.guest(1).ending()) };
        assert_eq!(desync.odd, [seat(2)]);
    }
}

#[test]
fn however_a_player_goes_the_others_end_or_get_its_bot_at_one_tick() {
    for seed in 0..24 {
        let on_drop = [OnDrop::End, OnDrop::Bot][seed as usize % 2];
        let setup = Setup { on_drop, bots: 1, timeout: 90 * FRAME, ..guessing(seed as u32 % 3, 16, Some(300)) };
        let mut table = Table::begun(seed, 2, Link { jitter: 2 * FRAME, ..link(100, 0.1) }, setup);
        table.run(100 + seed as usize);
        match seed / 2 % 4 {
            0 => table.guest(2).leave(),
            1 => table.crash(2),
            2 => table.host().unseat(seat(2)),
            _ => table.host().end(),
        }
        let ending = table.finish(15 * SECOND, &[0, 1]);
        match (seed / 2 % 4, on_drop) {
            (3, _) => assert_eq!(ending, Ending::Stopped),
            (_, OnDrop::End) => assert_eq!(ending, Ending::Dropped(seat(2))),
            (_, OnDrop::Bot) => {
                let replaced = |machine: usize| {
                    table.machines[machine].news().iter().find(|event| matches!(event, Event::Replaced { .. })).unwrap()
                };
                assert_eq!((ending, replaced(0)), (Ending::Finished, replaced(1)));
                assert!(table.machines[1].turns[299][2..].iter().all(|input| input.keys == BOT_KEYS));
            }
        }
    }
}

#[test]
fn without_the_host_a_guest_plays_on_with_bots_and_guesses_no_more() {
    let mut table = Table::begun(8, 2, link(150, 0.0), Setup { on_drop: OnDrop::Bot, ..guessing(1, 16, Some(300)) });
    table.run(100);
    table.host().leave();
    table.run(20);
    assert_eq!((depth(&mut table, 1), table.guest(1).status()), (0, Status::Playing));
    assert_eq!(table.finish(5 * SECOND, &[1]), Ending::Finished);
    Replay::<Tally>::open(&table.guest(1).replay().unwrap()).unwrap().verify().unwrap();
}

#[test]
fn with_no_delay_a_countdown_is_nobodys_silence_and_all_start_together() {
    let setup = Setup { countdown: Duration::from_secs(3), ..guessing(0, 16, None) };
    let mut table = Table::begun(9, 2, link(150, 0.0), setup);
    table.run(3 * SECOND - 2);
    assert!(table.machines.iter().all(|machine| machine.given.is_empty() && machine.news().is_empty()));
    table.run(10);
    let ticks = [0, 1, 2].map(|machine| table.session(machine).tick().0);
    assert!(ticks.iter().all(|tick| (7..=10).contains(tick)), "{ticks:?}");
}

#[test]
fn a_setup_that_cannot_be_played_says_why() {
    let refusal = |setup| Session::<Tally>::local(1, setup).err().unwrap().to_string();
    assert_eq!(refusal(guessing(3, 8, None)), "the setting `rollback.delay` is 3, but must be in 0..=2");
    assert_eq!(refusal(guessing(0, 0, None)), "the setting `rollback.window` is 0, but must be in 1..=128");
    assert_eq!(
        refusal(Setup { spectators: 65, ..setup(None) }),
        "the setting `spectators` is 65, but must be in 0..=64"
    );
    let error = Session::<Chess>::local(1, guessing(0, 8, None)).err().unwrap();
    assert!(error.to_string().contains("set its `Rules::ROLLBACK`"), "{error}");
}
