//! Recording, opening and playing.

use crate::game::{Chess, Duel, Sequel, Tally};
use crate::table::*;
use lync::lockstep::{Ending, Event, Replay, ReplayError, Rules, Session};
use lync::prelude::*;
use std::fs;
use std::time::Duration;

fn recorded(ticks: u32) -> Vec<u8> {
    let (mut session, mut machine) = (Session::local(2, setup(Some(ticks))).unwrap(), Machine::new(1));
    (0..ticks).for_each(|_| machine.frame(&mut session));
    session.replay().unwrap()
}

#[test]
fn a_recorded_match_plays_with_the_same_inputs_and_hashes() {
    let (mut table, folder) = (Table::begun(1, 2, link(60, 0.1), setup(Some(500))), tempfile::tempdir().unwrap());
    let path = |machine: usize| folder.path().join(machine.to_string());
    for machine in [1, 0, 2] {
        table.session(machine).record(fs::File::create(path(machine)).unwrap());
        table.run(100);
    }
    table.finish(20 * SECOND, &[0, 1, 2]);
    for machine in 0..3 {
        let replay = Replay::<Tally>::open(&fs::read(path(machine)).unwrap()).unwrap();
        assert_eq!((replay.ticks(), replay.ending()), (Tick(500), &Ending::Finished));
        let (mut session, mut watcher) = (replay.play(), Machine::new(0));
        (0..500).for_each(|_| watcher.frame(&mut session));
        assert!(watcher.turns == table.machines[0].turns && watcher.given.is_empty());
        assert!(session.hashes().eq(table.host().hashes()) && replay.hashes().eq(session.hashes()));
        assert_eq!((session.game(), session.ending()), (table.host().game(), Some(&Ending::Finished)));
    }
}

#[test]
fn at_any_moment_the_file_plays_up_to_the_last_second() {
    let (mut session, mut machine) = (Session::local(2, setup(None)).unwrap(), Machine::new(1));
    let file = tempfile::NamedTempFile::new().unwrap();
    session.record(file.reopen().unwrap());
    let on_disk = || Replay::<Tally>::open(&fs::read(&file).unwrap()).unwrap().verify().unwrap();
    for _ in 0..200 {
        machine.frame(&mut session);
        assert!(session.tick().since(on_disk().tick()) < 60 && on_disk().ending() == Some(&Ending::Cut));
    }
    drop(session);
    assert_eq!(on_disk().tick(), Tick(200));
}

#[test]
fn a_file_cut_anywhere_plays_as_far_as_it_goes_and_says_so() {
    let (bytes, mut furthest) = (recorded(200), Vec::new());
    for size in 0..bytes.len() {
        match Replay::<Tally>::open(&bytes[..size]) {
            Ok(replay) => {
                let session = replay.verify().unwrap();
                assert_eq!(session.ending(), Some(&Ending::Cut));
                furthest.push(session.tick().0);
            }
            Err(error) => assert_eq!((error, furthest.len()), (ReplayError::Header, 0)),
        }
    }
    furthest.dedup();
    assert_eq!(furthest, [0, 60, 120, 180, 200]);
}

#[test]
fn no_flipped_bit_passes_for_a_whole_replay_or_plays_a_wrong_one() {
    let bytes = recorded(130);
    for bit in 0..8 * bytes.len() {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        if let Ok(replay) = Replay::<Tally>::open(&damaged) {
            assert!(matches!(replay.verify().unwrap().ending(), Some(Ending::Cut | Ending::Damaged)), "bit {bit}");
        }
    }
}

#[test]
fn a_file_of_another_game_or_version_is_refused_by_name() {
    fn refusal<G: Rules>(bytes: &[u8]) -> String {
        Replay::<G>::open(bytes).unwrap_err().to_string()
    }
    let mut bytes = recorded(100);
    let chess = Session::<Chess>::local(1, setup(None)).unwrap().replay().unwrap();
    assert_eq!(refusal::<Tally>(&chess), r#"this is a replay of "chess\u{1b}[2J", not of "tally""#);
    assert_eq!(refusal::<Sequel>(&bytes), r#"this is a replay of version 1 of "tally", and this is version 2"#);
    assert_eq!(Replay::<Duel>::open(&bytes).unwrap().verify().err(), Some(ReplayError::Diverged(Tick(0))));
    assert_eq!(refusal::<Tally>(b"tick,input\n0,left\n"), "this is not a Lync replay");
    bytes[8] = 3;
    assert_eq!(
        refusal::<Tally>(&bytes),
        "this replay has format version 3, and this release of Lync reads versions 1 to 2"
    );
}

#[test]
fn a_replay_can_be_sought_through() {
    let mut session = Replay::<Tally>::open(&recorded(1000)).unwrap().play();
    assert_eq!(session.advance(Duration::from_secs(10), |_, _| unreachable!()).unwrap().len(), 600);
    assert_eq!(session.advance(Duration::MAX, |_, _| unreachable!()).unwrap().len(), 400);
}

#[test]
fn a_disk_that_fills_up_is_reported_once_and_costs_neither_the_match_nor_its_replay() {
    let (mut session, mut machine) = (Session::local(1, setup(Some(300))).unwrap(), Machine::new(1));
    session.record(std::io::Cursor::new([0; 100]));
    (0..300).for_each(|_| machine.frame(&mut session));
    assert!(matches!(machine.news(), [Event::RecordingFailed(_), Event::Ended { ending: Ending::Finished, .. }]));
    assert_eq!(Replay::<Tally>::open(&session.replay().unwrap()).unwrap().ticks(), Tick(300));
}

#[test]
fn a_recording_that_is_asked_for_between_matches_is_of_the_next_alone() {
    let (mut table, file) =
        (Table::begun(1, 1, link(0, 0.0), setup(Some(10))), tempfile::NamedTempFile::new().unwrap());
    for length in [20, 30] {
        table.finish(SECOND, &[0, 1]);
        if length == 20 {
            table.guest(1).record(file.reopen().unwrap());
        }
        table.guest(1).confirm();
        table.run(3);
        table.host().begin(setup(Some(length))).unwrap();
        table.run(3);
    }
    table.finish(SECOND, &[0, 1]);
    let replay = Replay::<Tally>::open(&fs::read(&file).unwrap()).unwrap();
    assert_eq!((replay.ticks(), replay.ending()), (Tick(20), &Ending::Finished));
}
