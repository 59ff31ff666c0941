//! Keys, pages and subscriptions, through whole flushes.

use super::rig::{Rig, Sent};
use super::slots;
use crate::ids::{PageNumber, Row, Seat};
use crate::{Tick, To};

const AMPLE: usize = 1 << 16;

#[test]
fn a_key_fills_a_free_slot_before_it_makes_a_page_and_drops_a_page_that_empties() {
    let mut rig = Rig::new(1);
    let key = rig.key(To::All);
    let rows: Vec<Row> = (0..5).map(|_| rig.add(key, 1)).collect();
    rig.flush(AMPLE);
    assert_eq!(rig.fanout.keys[key].pages().len(), 2);

    rig.remove(rows[4]);
    rig.flush(AMPLE);
    rig.remove(rows[1]);
    let new = rig.add(key, 1);
    rig.flush(AMPLE);
    let &[page] = rig.fanout.keys[key].pages() else { panic!("one page should be left") };
    assert_eq!(rig.fanout.pages[page].row(1), new);
}

#[test]
fn a_write_that_is_undone_before_the_flush_sends_nothing() {
    let mut rig = Rig::new(1);
    let key = rig.key(To::All);
    let row = rig.add(key, 1);
    rig.flush(AMPLE);
    for value in [9, 7] {
        rig.set_note(row, &[value]);
        rig.set_x(row, u16::from(value) - 7);
    }
    assert_eq!(rig.flush(AMPLE), [Sent::default()]);
}

#[test]
fn a_client_that_gains_a_page_as_a_record_leaves_it_is_sent_what_it_would_be_had_the_record_left_before() {
    let newcomer_is_sent = |flush_between: bool| {
        let mut rig = Rig::new(2);
        let key = rig.key(To::Nobody);
        rig.show(key, 0, true);
        let [gone, _] = [rig.add(key, 1), rig.add(key, 1)];
        rig.flush(AMPLE);
        if !flush_between {
            rig.flush(AMPLE);
        }
        rig.remove(gone);
        if flush_between {
            rig.flush(AMPLE);
        }
        rig.show(key, 1, true);
        rig.flush(AMPLE).remove(1)
    };
    assert_ne!(newcomer_is_sent(false), Sent::default());
    assert_eq!(newcomer_is_sent(false), newcomer_is_sent(true));
}

#[test]
fn a_client_that_copies_cached_chunks_gets_the_bytes_of_the_one_that_had_them_encoded() {
    let mut rig = Rig::new(2);
    let key = rig.key(To::All);
    let rows: Vec<Row> = (0..40).map(|_| rig.add(key, 1)).collect();
    rig.flush(AMPLE);
    // The small budget stops both clients part of the way through the pages.
    for (step, budget) in (1..).zip([AMPLE, 30, AMPLE, AMPLE]) {
        for &row in &rows {
            rig.set_x(row, step * row.0 as u16);
        }
        let sent = rig.flush(budget);
        assert!(!sent[0].datagrams.is_empty());
        assert_eq!(sent[0], sent[1]);
        assert_eq!(rig.fanout.viewers[Seat(1)].deferred.is_some(), budget < AMPLE);
    }
}

#[test]
fn a_subscription_has_a_backlog_only_until_the_client_has_caught_up() {
    let mut rig = Rig::new(1);
    let key = rig.key(To::All);
    for _ in 0..4 {
        rig.add(key, 100);
    }
    rig.flush(250);
    assert_eq!(rig.subscription(0, 0).backlog().unwrap().round(), slots(&[2, 3]));
    assert_eq!(rig.fanout.inspect().oldest_unsent_reliable(Seat(0)), Some(Tick(1)));
    rig.flush(250);
    assert!(rig.subscription(0, 0).keeps_up());
    assert_eq!(rig.fanout.inspect().oldest_unsent_reliable(Seat(0)), None);
}

#[test]
fn a_lost_chunk_is_repaired_in_the_next_flush_though_nothing_more_is_written() {
    let mut rig = Rig::new(1);
    let key = rig.key(To::All);
    let row = rig.add(key, 1);
    rig.flush(AMPLE);
    rig.set_x(row, 5);
    rig.flush(AMPLE);
    rig.fanout.lost(Seat(0), PageNumber(0), Tick(2));
    assert!(!rig.flush(AMPLE)[0].datagrams.is_empty());
    assert_eq!(rig.flush(AMPLE), [Sent::default()]);
}

#[test]
fn a_closed_page_keeps_its_number_until_the_client_has_applied_the_frame_that_closed_it() {
    let mut rig = Rig::new(1);
    let keys = [To::All, To::Nobody, To::Nobody].map(|audience| rig.key(audience));
    for key in keys {
        rig.add(key, 1);
    }
    let numbers = |rig: &mut Rig| {
        rig.flush(AMPLE);
        rig.fanout.viewers[Seat(0)].subscriptions.iter().map(|(number, _)| number.0).collect::<Vec<_>>()
    };
    assert_eq!(numbers(&mut rig), [0]);
    rig.show(keys[0], 0, false);
    assert_eq!(numbers(&mut rig), []);
    rig.show(keys[1], 0, true);
    assert_eq!(numbers(&mut rig), [1]);
    rig.show(keys[2], 0, true);
    assert_eq!(numbers(&mut rig), [0, 1]);
}

#[test]
fn a_client_that_leaves_is_taken_out_of_its_keys_and_pages() {
    let mut rig = Rig::new(3);
    let key = rig.key(To::All);
    rig.add(key, 1);
    rig.flush(AMPLE);
    rig.roster.leave(Seat(0));
    rig.flush(AMPLE);
    assert_eq!(rig.fanout.keys[key].viewers(), [Seat(1), Seat(2)]);
    assert!(rig.fanout.viewers.get(Seat(0)).is_none());
}
