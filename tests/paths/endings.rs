//! A peer hears why its connection ended, however far behind it is.

use crate::rig::*;
use lync::prelude::*;
use lync::sim::Link;
use std::time::Duration;

/// A client that needs about another 8 s for its 10,000 records.
fn far_behind(seed: u64) -> Rig {
    let link = limited(NARROW, ms(200));
    let mut rig = Rig::new(seed, 10_000, link, link);
    rig.play(seconds(1));
    rig
}

#[test]
fn a_client_that_is_far_behind_hears_of_a_shutdown_when_the_server_stops_lingering() {
    for linger in [Duration::ZERO, seconds(2)] {
        let mut rig = far_behind(1);
        rig.network.linger = linger;
        rig.server().shut_down();
        rig.server = None;
        let since = rig.network.now();
        assert_eq!(rig.ending(), Reason::ShutDown);
        assert!(rig.network.now() - since < linger + ms(500));
        assert!(rig.client().units.len() < 10_000);
    }
}

#[test]
fn a_server_that_is_kept_after_its_shutdown_delivers_all_that_was_written() {
    let mut rig = far_behind(1);
    rig.movers = 0;
    rig.server().shut_down();
    let _kept = rig.server.take();
    assert_eq!(rig.ending(), Reason::ShutDown);
    assert_eq!(rig.client().units.len(), 10_000);
}

#[test]
fn a_client_hears_of_a_shutdown_over_a_lossy_path() {
    for seed in 0..8 {
        let link = Link { loss: 0.2, ..limited(NARROW, ms(200)) };
        let mut rig = Rig::new(seed, 0, link, link);
        rig.join();
        rig.download(500_000);
        rig.server().shut_down();
        rig.server = None;
        assert_eq!(rig.ending(), Reason::ShutDown, "seed {seed}");
    }
}

#[test]
fn a_client_whose_link_dies_during_the_drain_still_knows_that_it_was_a_shutdown() {
    let mut rig = far_behind(1);
    rig.server().shut_down();
    rig.server = None;
    rig.play(ms(500));
    rig.set_links(dead(), dead());
    assert_eq!(rig.ending(), Reason::ShutDown);
}

#[test]
fn a_client_that_is_not_reading_hears_of_a_shutdown_when_it_next_does() {
    let mut rig = Rig::new(1, 0, clean(), clean());
    rig.join();
    rig.frame = seconds(10);
    rig.play(ms(100));
    for _ in 0..3 {
        rig.download(1_000_000);
    }
    rig.play(seconds(4));
    rig.server().shut_down();
    rig.server = None;
    assert_eq!(rig.ending(), Reason::ShutDown);
}

#[test]
fn a_kicked_client_hears_the_reason_though_its_messages_outlast_the_timeout() {
    let link = limited(NARROW, ms(200));
    let mut rig = Rig::with_config(1, Config { timeout: seconds(3), ..Config::default() }, 0, link, link);
    rig.join();
    rig.download(1_000_000);
    rig.play(ms(200));
    let (client, why) = (rig.server().clients().next().unwrap(), "é".repeat(Reason::MAX_TEXT / 2));
    rig.server().kick(client, why.clone());
    assert_eq!(rig.ending(), Reason::Kicked(why));
    assert_eq!(rig.downloaded, 0);
}

#[test]
fn a_server_hears_that_a_client_quit_in_the_middle_of_an_upload_whatever_reason_it_claims() {
    for reason in [Reason::Quit, Reason::Kicked("by myself".into())] {
        let mut rig = Rig::new(1, 0, clean(), limited(NARROW, ms(200)));
        rig.join();
        rig.upload(1_000_000);
        rig.play(ms(200));
        rig.client().disconnect_with(reason);
        rig.client = None;
        assert!(rig.until("the client is gone", |rig| rig.departure().is_some()) < seconds(3));
        assert_eq!((rig.departure(), rig.uploaded), (Some(&Reason::Quit), 0));
    }
}

#[test]
fn all_that_a_dropped_client_had_queued_is_read_though_its_connection_closes_long_before() {
    let mut rig = Rig::new(1, 0, clean(), clean());
    rig.join();
    (0..30_000).for_each(|_| rig.upload(1));
    rig.client = None;
    assert!(rig.until("the client is gone", |rig| rig.departure().is_some()) > seconds(4));
    assert_eq!((rig.departure(), rig.uploaded), (Some(&Reason::Quit), 30_000));
}
