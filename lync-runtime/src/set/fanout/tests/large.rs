use super::rig::{Rig, Sent};
use crate::ids::{PageNumber, Row, Seat};
use crate::set::fanout::large::{LargeTransfers, Transfer};
use crate::{Tick, To};

fn transfer(row: u32, since: u64) -> Transfer {
    Transfer { row: Row(row), number: PageNumber(row), slot: 0, since: Tick(since) }
}

#[test]
fn transfers_go_in_the_order_of_arrival_whatever_their_ages() {
    let mut large = LargeTransfers::default();
    large.push(transfer(0, 5));
    large.push(transfer(1, 3));
    assert_eq!((large.first_page(), large.oldest()), (Some(PageNumber(0)), Tick(3)));
    large.remove(Row(1));
    assert_eq!(large.oldest(), Tick(5));
}

#[test]
fn a_large_record_that_changes_key_on_its_way_is_not_started_again() {
    let mut rig = Rig::new(1);
    let [from, to] = [rig.key(To::All), rig.key(To::All)];
    let row = rig.add(from, 5000);
    let mut bytes = rig.flush(1024)[0].stream.len() + rig.flush(1024)[0].stream.len();
    rig.fanout.route(row, to);
    for _ in 0..4 {
        bytes += rig.flush(1024)[0].stream.len();
    }
    assert!(rig.fanout.viewers[Seat(0)].deferred.is_none());
    assert!((5000..5100).contains(&bytes), "{bytes} bytes were sent");
}

#[test]
fn removing_a_large_record_stops_its_pieces() {
    let mut rig = Rig::new(1);
    let key = rig.key(To::All);
    let row = rig.add(key, 5000);
    assert!(rig.flush(1024)[0].stream.len() > 1000);
    rig.remove(row);
    assert_eq!(rig.flush(1024), [Sent::default()]);
}

#[test]
fn transfers_that_disagree_with_the_parked_slots_fail_the_check() {
    let (mut large, parked) = (LargeTransfers::default(), [(Row(0), PageNumber(0), 0)]);
    assert_eq!(large.check(&parked), Err("a parked record has a transfer"));
    large.push(transfer(0, 1));
    assert_eq!(large.check(&parked), Ok(()));
    assert_eq!(large.check(&[]), Err("every transfer is of a parked record"));
    large.follow(Row(0), PageNumber(1), 0);
    assert_eq!(large.check(&parked), Err("a transfer follows its record"));
}
