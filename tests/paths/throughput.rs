//! What does not mean congestion does not slow a connection.

use crate::rig::*;
use lync::{Config, sim::Link};
use std::time::Duration;

/// The time from the dial until a client has 20,000 records, for each pair of loops.
fn joins(link: Link) -> [Duration; 3] {
    let joins = LOOPS.map(|(seed, fps)| Rig::new(seed, 20_000, link, link).at_fps(fps).join());
    println!("{joins:?}");
    joins
}

/// The budget alone makes that join take 2 s.
#[test]
fn a_join_on_a_clean_path_is_bound_by_the_budget() {
    assert!(joins(clean()).iter().all(|&join| join < ms(2800)));
}

#[test]
fn reordering_hardly_slows_a_join() {
    assert!(joins(Link { jitter: ms(30), ..clean() }).iter().all(|&join| join < ms(3500)));
}

#[test]
fn random_loss_hardly_slows_a_join() {
    assert!(joins(Link { loss: 0.05, ..clean() }).iter().all(|&join| join < ms(3500)));
}

#[test]
fn the_losses_of_a_shallow_buffer_do_slow_the_sender() {
    let sent = |link| {
        let mut rig = Rig::new(1, 0, link, clean());
        rig.join();
        rig.download(1_000_000);
        rig.until("it has arrived", |rig| rig.downloaded > 0);
        rig.traffic()[0].bytes
    };
    let (deep, shallow) = (sent(limited(100_000, seconds(1))), sent(limited(100_000, ms(20))));
    assert!(shallow < deep / 4 * 5, "{shallow} bytes, against {deep}");
}

/// Such loss leaves CUBIC with its least window, which is two packets of whatever size the path takes.
#[test]
fn the_rate_recovers_from_a_spell_of_heavy_loss() {
    for ((seed, fps), mtu) in LOOPS.into_iter().zip([1200, 1472, 1280]) {
        let good = Link { mtu, ..clean() };
        let mut rig = Rig::new(seed, 300, good, good).at_fps(fps).with_movers(300);
        rig.join();
        let [before, _] = rig.play(seconds(2));
        rig.set_links(Link { loss: 0.25, ..good }, good);
        let [during, _] = rig.play(seconds(8));
        rig.set_links(good, good);
        rig.play(seconds(3));
        let [after, _] = rig.play(seconds(1));
        assert!(during.rate < before.rate / 2, "the loss should slow it: {during:?}, against {before:?}");
        assert!(after.rate > before.rate / 4 * 3, "{after:?}, against {before:?}");
    }
}

#[test]
fn a_server_with_long_ticks_comes_to_send_its_whole_budget() {
    for (seed, fps) in LOOPS {
        let config = Config { tick_hz: 5, ..Config::default() };
        let mut rig = Rig::with_config(seed, config, 1000, clean(), clean()).at_fps(fps).with_movers(1000);
        rig.play(seconds(5));
        let [down, _] = rig.play(seconds(2));
        assert!(down.rate > 5 * 8000, "{down:?}");
    }
}

#[test]
fn a_client_is_kept_and_served_at_any_frame_rate() {
    for frame in [Duration::from_micros(500), ms(250), seconds(7)] {
        let config = Config { timeout: seconds(8), ..Config::default() };
        let link = limited(200_000, seconds(1));
        let mut rig = Rig::with_config(1, config, 100, link, link).with_movers(100);
        rig.join();
        rig.frame = frame;
        // More than the stream's window, so the server has to wait for the client to read.
        rig.download(700_000);
        rig.download(700_000);
        rig.upload(10_000);
        rig.play(seconds(10));
        rig.until("all has arrived", |rig| (rig.downloaded, rig.uploaded) == (1_400_000, 10_000));
        rig.assert_connected();
    }
}

#[test]
fn a_nearby_client_is_sent_a_whole_budget_in_every_tick_from_the_start() {
    let link = Link { latency: ms(1), ..clean() };
    let mut rig = Rig::new(1, 20_000, link, link);
    rig.play(ms(150));
    assert!(rig.play(ms(500))[0].rate > 30 * 8000);
}

#[test]
fn one_seed_gives_one_run() {
    let run = |seed| {
        let link = Link { jitter: ms(30), loss: 0.05, ..limited(NARROW, seconds(1)) };
        let mut rig = Rig::new(seed, 100, link, link).with_movers(100);
        rig.play(seconds(3));
        rig.traffic()
    };
    assert_eq!([run(1), run(1), run(1)], [run(1); 3]);
    assert_ne!(run(1), run(2));
}
