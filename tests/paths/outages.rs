//! Play resumes soon after an outage, with nothing stale.

use crate::rig::*;
use lync::{Reason, sim::Link};
use std::time::Duration;

/// Both sides send all that they may until the links become these, and for that long.
fn assert_resumes(outage: Duration, down: Link, up: Link) {
    for (seed, fps) in LOOPS {
        let mut rig = Rig::new(seed, 100, clean(), clean()).at_fps(fps).with_movers(100);
        rig.play(seconds(1));
        rig.upload(1_000_000);
        rig.play(ms(500));
        rig.set_links(down, up);
        let during = rig.play(outage);
        rig.set_links(clean(), clean());
        let resuming = rig.play(seconds(1));
        let after = rig.play(seconds(1));
        rig.assert_connected();
        for way in 0..2 {
            assert!(u128::from(during[way].rate) * outage.as_millis() < 200_000_000, "{during:?}");
            assert_eq!(resuming[way].stale + after[way].stale, 0, "{resuming:?}");
            assert!(after[way].age < ms(200), "{after:?}");
        }
        rig.until("the upload has arrived", |rig| rig.uploaded == 1_000_000);
    }
}

#[test]
fn play_resumes_within_a_second_of_an_outage_of_any_length_below_the_timeout() {
    for outage in [ms(400), ms(1100), seconds(3), seconds(6), seconds(14), seconds(19)] {
        assert_resumes(outage, dead(), dead());
    }
}

#[test]
fn play_resumes_within_a_second_of_an_outage_of_one_direction() {
    assert_resumes(seconds(14), dead(), clean());
    assert_resumes(seconds(14), clean(), dead());
}

#[test]
fn a_lone_message_that_is_sent_into_an_outage_arrives_within_a_second_of_its_end() {
    let mut rig = Rig::new(1, 0, clean(), clean());
    rig.join();
    rig.set_links(dead(), dead());
    rig.download(10);
    rig.upload(10);
    rig.play(seconds(14));
    rig.set_links(clean(), clean());
    assert!(rig.until("both have arrived", |rig| rig.downloaded + rig.uploaded == 20) < seconds(1));
}

#[test]
fn an_outage_beyond_the_timeout_ends_the_connection_on_both_sides() {
    let mut rig = Rig::new(1, 0, clean(), clean());
    rig.join();
    rig.set_links(dead(), dead());
    rig.play(seconds(21));
    assert_eq!(rig.departure(), Some(&Reason::TimedOut));
    assert_eq!(rig.client().ended_by(), Some(&Reason::TimedOut));
}
