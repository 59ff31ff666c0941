//! Lync builds no long queue on a path, and still uses most of it.

use crate::rig::*;
use lync::sim::Link;

/// The time that a connection has to measure its path, from the dial.
const SETTLING: u64 = 2;

#[track_caller]
fn assert_fresh_and_busy(figures: Figures, bandwidth: u32) {
    println!("{figures:?}");
    assert!(figures.queue <= ms(100), "{figures:?}");
    assert!(figures.rate >= bandwidth / 10 * 6, "{figures:?}");
    // The path's 50 ms and the queue, the packet's own time, and a tick and a frame of waiting.
    assert!(figures.age <= ms(300), "{figures:?}");
}

#[test]
fn a_large_join_over_a_narrow_link_with_a_deep_buffer_keeps_newest_values_fresh() {
    for (seed, fps) in LOOPS {
        let link = limited(NARROW, seconds(5));
        let mut rig = Rig::new(seed, 20_000, link, link).at_fps(fps);
        let [start, _] = rig.play(seconds(SETTLING));
        println!("start {start:?}");
        assert!(start.queue <= ms(130), "{start:?}");
        assert_fresh_and_busy(rig.play(seconds(8))[0], NARROW);
        assert!(!rig.client().is_synced());
    }
}

#[test]
fn more_movers_than_the_link_carries_merge_and_build_no_queue() {
    for (seed, fps) in LOOPS {
        for bandwidth in [NARROW, 100_000] {
            let link = limited(bandwidth, seconds(2));
            let mut rig = Rig::new(seed, 500, link, link).at_fps(fps).with_movers(500);
            rig.play(seconds(SETTLING));
            assert_fresh_and_busy(rig.play(seconds(5))[0], bandwidth);
            let now = rig.network.now().as_millis() as u32;
            let oldest = rig.client().units.iter().map(|(_, unit)| now - unit.stamp).max().unwrap();
            assert!(oldest < 800, "a mover is {oldest} ms old");
        }
    }
}

#[test]
fn the_queue_of_a_sudden_drop_in_bandwidth_is_drained_and_the_bandwidth_is_used_when_it_returns() {
    for (seed, fps) in LOOPS {
        let wide = limited(1_000_000, seconds(5));
        let mut rig = Rig::new(seed, 500, wide, wide).at_fps(fps).with_movers(500);
        rig.play(seconds(SETTLING));
        let [before, _] = rig.play(seconds(1));
        rig.set_links(limited(NARROW, seconds(5)), wide);
        // What was sent before any acknowledgement could tell of the drop has to pass first.
        let [drop, _] = rig.play(seconds(3));
        println!("drop {drop:?}");
        assert!(drop.queue < ms(900), "{drop:?}");
        assert_fresh_and_busy(rig.play(seconds(3))[0], NARROW);
        rig.set_links(wide, wide);
        rig.play(seconds(6));
        let [after, _] = rig.play(seconds(1));
        assert!(after.rate > before.rate / 10 * 9, "{before:?}, then {after:?}");
    }
}

#[test]
fn an_upload_over_a_far_narrower_uplink_keeps_both_directions_fresh() {
    for (seed, fps) in LOOPS {
        let (down, up) = (limited(1_000_000, seconds(2)), limited(NARROW, seconds(5)));
        let mut rig = Rig::new(seed, 300, down, up).at_fps(fps).with_movers(300);
        rig.play(seconds(SETTLING));
        let [alone, _] = rig.play(seconds(1));
        rig.upload(900_000);
        rig.play(seconds(1));
        let [down, up] = rig.play(seconds(6));
        assert_fresh_and_busy(up, NARROW);
        // The acknowledgements wait in the uplink's queue, which must not pass for a queue of the server's.
        assert_fresh_and_busy(down, alone.rate);
    }
}

#[test]
fn a_delay_that_is_not_of_lyncs_making_does_not_throttle_it() {
    for (seed, fps) in LOOPS {
        let mut rig = Rig::new(seed, 300, clean(), clean()).at_fps(fps).with_movers(300);
        rig.play(seconds(SETTLING));
        let [before, _] = rig.play(seconds(1));
        rig.set_links(Link { latency: ms(250), ..clean() }, clean());
        rig.play(seconds(3));
        let [after, _] = rig.play(seconds(2));
        assert!(after.rate > before.rate / 10 * 9, "{before:?}, then {after:?}");
    }
}

#[test]
fn a_steady_game_is_not_held_back_by_jitter_and_loss() {
    for (seed, fps) in LOOPS {
        let [clean, rough] = [clean(), Link { jitter: ms(30), loss: 0.02, ..clean() }].map(|link| {
            let mut rig = Rig::new(seed, 200, link, link).at_fps(fps).with_movers(200);
            rig.play(seconds(2 * SETTLING));
            rig.play(seconds(10))[0]
        });
        println!("{clean:?} {rough:?}");
        assert!(rough.rate > clean.rate / 20 * 19 && rough.age < ms(200), "{clean:?}, against {rough:?}");
    }
}

/// Neither side can tell its own queue from the other's, so finding out the rate overshoots now and then.
#[test]
fn a_narrow_link_that_is_full_in_both_directions_keeps_newest_values_fresh() {
    for (seed, fps) in LOOPS {
        for latency in [ms(10), ms(50)] {
            let link = Link { latency, ..limited(NARROW, seconds(5)) };
            let mut rig = Rig::new(seed, 200, link, link).at_fps(fps).with_movers(200);
            rig.upload(900_000);
            rig.play(seconds(SETTLING));
            for figures in rig.play(seconds(20)) {
                println!("both ways, {latency:?}: {figures:?}");
                assert!(figures.delayed * 25 <= figures.flushes, "{figures:?}");
                assert!(figures.queue < ms(175) && figures.rate > NARROW / 2, "{figures:?}");
            }
        }
    }
}
