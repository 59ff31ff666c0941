use super::rig::column_layout;
use super::slots;
use crate::Tick;
use crate::set::fanout::column::Column;
use crate::set::layout::Lanes;
use crate::set::slots::{Slot, Slots};

const TICK_HZ: u32 = 60;

fn column(hz: Option<u32>) -> Column {
    let mut column = Column::default();
    for _ in 0..8 {
        column.grow(&column_layout(hz));
    }
    column
}

fn write(column: &mut Column, slot: Slot, value: u32) {
    let mut lanes = Lanes::default();
    lanes.values[0] = value;
    column.write(slot, &lanes, &column_layout(None));
}

fn publish(column: &mut Column, tick: u64, values: &[(Slot, u32)]) {
    for &(slot, value) in values {
        write(column, slot, value);
    }
    assert!(column.publish(Tick(tick), TICK_HZ, &column_layout(None)));
}

/// The low bits that a client needs, and the slots that it is sent whole.
fn coding(column: &Column, confirmed: u64) -> Option<(u32, Slots)> {
    column.widths(Tick(confirmed), TICK_HZ, &column_layout(None)).map(|(widths, escaped)| (widths[0], escaped))
}

#[test]
fn a_loss_takes_in_only_the_slots_that_have_not_been_published_since() {
    let mut column = column(None);
    publish(&mut column, 11, &[(0, 1), (1, 1)]);
    publish(&mut column, 12, &[(0, 2)]);
    publish(&mut column, 14, &[(2, 1)]);
    assert_eq!(column.changed(Tick(13), None), slots(&[2]));
    assert_eq!(column.changed(Tick(13), Some((Tick(10), Tick(11)))), slots(&[1, 2]));
}

#[test]
fn the_low_bits_cover_every_step_since_the_confirmed_tick_in_either_direction() {
    let mut column = column(None);
    for tick in 2..=5 {
        publish(&mut column, tick, &[(0, 3 * (tick as u32 - 1))]);
    }
    assert_eq!(coding(&column, 4), Some((3, Slots::NONE)));
    assert_eq!(coding(&column, 1), Some((5, Slots::NONE)));
}

#[test]
fn a_slot_that_moves_much_further_than_the_rest_is_sent_whole_until_that_is_confirmed() {
    let mut column = column(None);
    publish(&mut column, 2, &[(0, 1), (1, 1), (2, 1), (3, 1), (4, 20_000)]);
    publish(&mut column, 3, &[(4, 20_001)]);
    assert_eq!(coding(&column, 1), Some((3, slots(&[4]))));
    assert_eq!(coding(&column, 2), Some((2, Slots::NONE)));
}

#[test]
fn a_client_that_is_further_behind_than_the_log_gets_every_changed_slot_whole() {
    let mut column = column(None);
    publish(&mut column, 2, &[(1, 1)]);
    for tick in 3..50 {
        publish(&mut column, tick, &[(0, tick as u32)]);
    }
    assert_eq!((column.changed(Tick(1), None), coding(&column, 1)), (slots(&[0, 1]), None));
}

#[test]
fn a_rate_that_does_not_divide_the_tick_rate_is_exact() {
    let (mut column, mut published) = (column(Some(25)), 0);
    for tick in 1..=600 {
        write(&mut column, 0, tick);
        published += u32::from(column.publish(Tick(tick.into()), TICK_HZ, &column_layout(Some(25))));
    }
    assert_eq!(published, 250);
}

#[test]
fn a_value_in_an_empty_slot_or_a_log_out_of_order_fails_the_check() {
    let (mut column, layout) = (column(None), column_layout(None));
    write(&mut column, 1, 1);
    assert_eq!(column.check(slots(&[0, 1]), &layout), Ok(()));
    assert_eq!(column.check(slots(&[0]), &layout), Err("only an occupied slot has an unpublished value"));
    publish(&mut column, 5, &[]);
    publish(&mut column, 4, &[(0, 1)]);
    assert_eq!(column.check(slots(&[0, 1]), &layout), Err("publications are logged in the order of their ticks"));
}
