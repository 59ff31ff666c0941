use super::slots;
use crate::Tick;
use crate::set::fanout::backlog::{Backlog, SlotChanges, UnsentChange};
use lync_codec::Fields;

#[test]
fn the_oldest_unsent_tick_advances_though_the_backlog_never_empties() {
    let mut backlog = Backlog::default();
    backlog.change_field(0, slots(&[0, 1]), Tick(1));
    backlog.clear(slots(&[0]));
    backlog.change_field(0, slots(&[0]), Tick(2));
    assert_eq!((backlog.round(), backlog.since()), (slots(&[1]), Tick(1)));
    backlog.clear(slots(&[1]));
    assert_eq!((backlog.round(), backlog.since()), (slots(&[0]), Tick(2)));
}

#[test]
fn a_record_that_moves_in_with_older_changes_goes_first_and_passes_its_age_to_no_other() {
    let mut backlog = Backlog::default();
    backlog.add(slots(&[0, 1]), Tick(5));
    backlog.put(2, UnsentChange { moved: true, ..UnsentChange::nothing(Tick(3)) });
    assert_eq!((backlog.round(), backlog.since()), (slots(&[2]), Tick(3)));
    assert_eq!(backlog.take(0).unwrap().since, Tick(5));
}

#[test]
fn changes_to_one_slot_merge_and_a_moved_record_is_not_added_again() {
    let (mut backlog, mut changes) = (Backlog::default(), SlotChanges::default());
    backlog.put(0, UnsentChange { moved: true, fields: Fields::one(1), ..UnsentChange::nothing(Tick(1)) });
    changes.add(slots(&[0]));
    changes.change(0, Fields::one(2), true);
    backlog.merge(&changes, Tick(2));
    let unsent = backlog.take(0).unwrap();
    assert_eq!((unsent.added, unsent.moved, unsent.jumped), (false, true, true));
    assert_eq!((unsent.fields, unsent.since), (Fields::one(1) | Fields::one(2), Tick(1)));
    assert!(backlog.take(0).is_none());
}

#[test]
fn a_parked_slot_joins_no_round_when_it_changes_again() {
    let mut backlog = Backlog::default();
    backlog.add(slots(&[0]), Tick(1));
    assert_eq!(backlog.park(0), Tick(1));
    backlog.change_field(0, slots(&[0, 1]), Tick(2));
    assert_eq!((backlog.round(), backlog.parked(), backlog.since()), (slots(&[1]), slots(&[0]), Tick(2)));
}

#[test]
fn a_backlog_that_contradicts_itself_or_its_page_fails_the_check() {
    let (mut backlog, occupied) = (Backlog::default(), slots(&[0, 1]));
    backlog.add(slots(&[0]), Tick(1));
    assert_eq!(backlog.check(occupied), Ok(()));
    assert_eq!(backlog.check(slots(&[1])), Err("only an occupied slot has changes"));
    backlog.park(1);
    assert_eq!(backlog.check(occupied), Err("a parked slot has changes"));
    backlog.put(1, UnsentChange { added: true, moved: true, ..UnsentChange::nothing(Tick(1)) });
    assert_eq!(backlog.check(occupied), Err("no record is both added and moved"));
}
