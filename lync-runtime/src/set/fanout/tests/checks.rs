//! A set that has been corrupted fails its check, with the invariant that was broken.

use super::rig::{Rig, layout};
use super::slots;
use crate::ids::{KeyIndex, PageIndex, PageNumber, Row, Seat};
use crate::set::fanout::page::Page;
use crate::set::fanout::queue::Traffic;
use crate::set::fanout::subscription::Visibility;
use crate::set::ops::Op;
use crate::{Tick, To};

const KEY: KeyIndex = KeyIndex(0);
const PAGE: PageIndex = PageIndex(0);

/// What the check says after `corrupt` has had a set in which two clients see three records.
fn broken_by(corrupt: impl FnOnce(&mut Rig)) -> &'static str {
    let mut rig = Rig::new(2);
    rig.key(To::All);
    for _ in 0..3 {
        rig.add(KEY, 1);
    }
    rig.flush(1024);
    rig.flush(1024);
    corrupt(&mut rig);
    rig.check().unwrap_err()
}

#[test]
fn a_key_that_disagrees_with_its_records_or_pages_fails_the_check() {
    assert_eq!(broken_by(|rig| rig.fanout.keys.count_in(KEY)), "a key counts its records");
    assert_eq!(broken_by(|rig| rig.fanout.keys.page_filled(KEY)), "a page with space is listed");
    assert_eq!(broken_by(|rig| rig.fanout.pages[PAGE].position = 1), "a key's page knows its key and its position");
    assert_eq!(
        broken_by(|rig| rig.fanout.keys.drop_viewer(KEY, Seat(0))),
        "a page's subscribers are its key's viewers"
    );
}

#[test]
fn a_key_that_has_missed_a_change_of_the_roster_fails_the_check() {
    let join_unseen = |rig: &mut Rig| {
        let (seat, _) = rig.roster.arrive();
        rig.roster.join(seat, None);
        rig.roster.take_moves();
        rig.roster.settle();
    };
    assert_eq!(broken_by(join_unseen), "a key's viewers are its audience");
}

#[test]
fn a_page_that_disagrees_with_its_records_or_layout_fails_the_check() {
    assert_eq!(broken_by(|rig| rig.fanout.pages[PAGE].vacate(1)), "a record is in the slot that its address names");
    let shrink = |rig: &mut Rig| rig.fanout.settings.layout.page_slots = 2;
    assert_eq!(broken_by(shrink), "a page has no more slots than its layout allows");
}

#[test]
fn a_removal_that_never_reaches_its_page_fails_the_check() {
    let drop_departure = |rig: &mut Rig| {
        rig.remove(Row(0));
        assert_eq!(rig.fanout.writes.drain_departures().count(), 1);
    };
    assert_eq!(broken_by(drop_departure), "every occupied slot has a record");
}

#[test]
fn a_page_that_disagrees_with_the_frame_cache_fails_the_check() {
    assert_eq!(broken_by(|rig| rig.fanout.pages[PAGE].delta = Some(0)), "a page's delta is live and its own");
    let leak = |rig: &mut Rig| {
        rig.fanout.pages.insert(Page::new(KEY, 9, &layout()));
    };
    assert_eq!(broken_by(leak), "a page that is empty or has unpublished values has a delta");
}

#[test]
fn a_subscription_that_disagrees_with_its_page_fails_the_check() {
    let swap = |rig: &mut Rig| rig.fanout.pages[PAGE].subscribers.swap(0, 1);
    assert_eq!(broken_by(swap), "a subscription is at its position in its page's list");
    let mark = |rig: &mut Rig| rig.subscription(0, 0).visibility = Visibility::Gained;
    assert_eq!(broken_by(mark), "no change of visibility outlasts its flush");
    let close = |rig: &mut Rig| rig.fanout.viewers[Seat(0)].priority_ops.push(Op::Close(PageNumber(0)), Tick(2));
    assert_eq!(broken_by(close), "a closed page's number is not in use");
}

#[test]
fn work_that_no_later_flush_would_find_fails_the_check() {
    let backlog = |rig: &mut Rig| rig.subscription(0, 0).backlog_mut().add(slots(&[0]), Tick(2));
    assert_eq!(broken_by(backlog), "a backlog is queued");
    assert_eq!(
        broken_by(|rig| rig.subscription(0, 0).loss_mut(Tick(1)).lose(Tick(2))),
        "a chunk that is owed is queued"
    );
    let flag = |rig: &mut Rig| rig.subscription(0, 0).set_queued(Traffic::Newest, true);
    assert_eq!(broken_by(flag), "what is queued or parked has a queue to be in");
    let serve_nobody = |rig: &mut Rig| {
        rig.set_x(Row(0), 1);
        rig.publish();
    };
    assert_eq!(broken_by(serve_nobody), "a flush does or queues all of its tasks");
}
