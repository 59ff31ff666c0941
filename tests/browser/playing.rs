//! Sets, messages, objects and lockstep in a browser. `web --check` plays with motion.

use crate::fair::{Cart, Line, Race, listing, outcome};
use crate::relay::Relay;
use crate::rig::{Host, Page, assert_says};
use anyhow::Result;
use lync::lockstep::{Ending, Replay, Rollback, Setup};
use lync::net::ListenOptions;
use lync::prelude::*;
use std::time::Duration;

fn joined() -> Result<(Page, Host)> {
    let (mut page, mut host) = (Page::open()?, Host::open()?);
    let ticket = host.listener.ticket();
    page.join(&mut host, ticket)?;
    Ok((page, host))
}

#[test]
fn a_browser_and_a_native_player_see_each_other_move_and_chat() -> Result<()> {
    let (mut page, mut host) = joined()?;
    host.native.connect(host.listener.ticket())?;
    page.wait_until(&mut host, "the native player is in", |host| host.native.is_synced())?;

    page.browser.eval("probe.spawn(); probe.drive(17); probe.say('héllo 🌍')")?;
    let cart = host.native.carts.spawn(Cart { mile: 0 })?;
    page.wait_for(&mut host, "probe.carts().includes('mile: 0')")?;
    host.native.carts.update(cart, |cart| cart.mile(900))?;
    host.native.say.send(&Line("hello".into()))?;
    page.browser.eval("probe.drive(18)")?;
    page.wait_for(&mut host, "probe.carts().includes('mile: 900') && probe.chat().length == 2")?;
    page.wait_until(&mut host, "the native player has it all", |host| {
        host.chat.len() == 2 && host.native.carts.iter().any(|(_, cart)| cart.mile == 18)
    })?;
    assert_eq!(page.text("probe.carts()")?, listing(host.native.carts.iter()));
    assert_eq!(page.text("probe.chat().join()")?, host.chat.join(","));
    assert!(host.chat.contains(&"héllo 🌍".to_owned()));

    host.native.carts.hand_over(cart, host.joined[0])?;
    page.wait_for(&mut host, "probe.drive(55) == 2")?;
    page.wait_until(&mut host, "the new owner has moved it", |host| {
        host.native.carts.get(cart) == Some(&Cart { mile: 55 })
    })?;
    assert_eq!(page.browser.errors()?, [""; 0]);
    Ok(())
}

#[test]
fn over_a_bad_path_the_copy_equals_the_servers_and_the_round_trip_is_known() -> Result<()> {
    let (mut page, mut host) = (Page::open()?, Host::open()?);
    let relay = Relay::to(&host.listener);
    host.churn(300, 100);
    page.join(&mut host, &relay.ticket)?;
    (relay.path().loss, relay.path().latency) = (0.05, Duration::from_millis(60));
    for _ in 0..40 {
        host.churn(30, 10);
        page.wait_for(&mut host, "true")?;
        std::thread::sleep(host.server.config().tick_period());
    }
    page.wait_for_copy(&mut host)?;
    page.wait_for(&mut host, "probe.round_trip() >= 90")?;

    host.churn(1, 10);
    assert_ne!(page.text("probe.stalls()")?, host.stalls(), "the comparison can fail");
    Ok(())
}

#[test]
fn messages_larger_than_every_window_arrive_whole_both_ways() -> Result<()> {
    let (mut page, mut host) = joined()?;
    page.browser.eval("window.lines = ['a', 'b', 'c'].map(it => (it + '0123456').repeat(100000))")?;
    page.browser.eval("lines.forEach(line => probe.say(line))")?;
    page.wait_for(&mut host, "probe.chat().length == 3")?;
    assert!(page.browser.holds("probe.chat().join() == lines.join()")?);
    Ok(())
}

#[test]
fn lockstep_gives_the_same_hashes_live_and_from_each_others_replays() -> Result<()> {
    race(Setup::new(()))
}

#[test]
fn a_page_that_rolls_back_gives_the_same_hashes() -> Result<()> {
    race(Setup { rollback: Some(Rollback { delay: 0, ..Rollback::default() }), ..Setup::new(()) })
}

fn race(setup: Setup<()>) -> Result<()> {
    let (mut page, mut host) = joined()?;
    page.browser.eval("probe.enter_race()")?;
    page.wait_until(&mut host, "the browser has confirmed", |host| host.server.race.confirmed().len() == 1)?;
    host.server.race.begin(setup)?;
    page.wait_for(&mut host, "probe.race()")?;
    page.wait_until(&mut host, "the host's match is over", |host| host.server.race.ending().is_some())?;
    let (race, native) = (&host.server.race, outcome(&host.server.race));
    assert_eq!((race.ending(), race.tick()), (Some(&Ending::Finished), Tick(120)));
    assert!(race.hashes().count() > 1);
    assert_eq!(page.text("probe.race()")?, format!("Finished {native}"));

    let mut replay = race.replay().unwrap();
    assert_eq!(page.text(&format!("probe.verify({replay:?})"))?, native);
    let theirs: Vec<u8> = serde_json::from_value(page.browser.eval("[...probe.replay()]")?)?;
    assert_eq!(outcome(&Replay::<Race>::open(&theirs)?.verify()?), native);
    replay.truncate(replay.len() / 2);
    assert_ne!(page.text(&format!("probe.verify({replay:?})")).ok(), Some(native), "the comparison can fail");
    Ok(())
}

#[test]
fn last_words_and_reasons_arrive_whichever_side_ends_it() -> Result<()> {
    let (mut page, mut host) = joined()?;
    let ticket = host.listener.ticket();
    host.server.chat.send(To::All, &Line("x".repeat(200_000)))?;
    page.wait_for(&mut host, "probe.chat().length == 1")?;
    host.server.kick(host.joined[0], "too loud");
    assert_eq!(page.ending(&mut host)?, "kicked: too loud");

    host.native.connect(&ticket)?;
    page.wait_until(&mut host, "the native player is in", |host| host.native.is_synced())?;
    page.join(&mut host, &ticket)?;
    page.browser.eval("probe.say('bye'); probe.disconnect()")?;
    page.wait_until(&mut host, "the browser has left", |host| host.left.len() == 2 && !host.chat.is_empty())?;
    assert_eq!((&host.left[1], host.chat[0].as_str()), (&Reason::Quit, "bye"));

    page.join(&mut host, &ticket)?;
    drop(host);
    page.browser.wait_for("probe.ended()")?;
    assert_says(page.text("probe.ended()")?, "the server shut down");
    assert_eq!(page.browser.errors()?, [""; 0]);
    Ok(())
}

#[test]
fn a_page_that_is_far_behind_hears_of_a_shutdown() -> Result<()> {
    let (mut page, mut host) = joined()?;
    // A page that does not read takes a megabyte, so the goodbye at the end of the stream cannot reach it.
    page.browser.eval("probe.pause(true)")?;
    for _ in 0..6 {
        host.server.chat.send(To::All, &Line("x".repeat(800_000)))?;
    }
    let address = host.listener.local_addr();
    host.server.shut_down();
    drop(host);
    // This waits until the old server has given up.
    let mut host = Host::open_with(address, Duration::from_secs(20), ListenOptions::default())?;
    page.browser.eval("probe.pause(false)")?;
    assert_eq!(page.ending(&mut host)?, "the server shut down");
    assert!(page.browser.holds("probe.chat().length < 6")?);
    Ok(())
}

#[test]
fn the_server_hears_of_a_page_that_is_left_without_waiting_for_its_timeout() -> Result<()> {
    let (mut page, mut host) = joined()?;
    page.browser.open("about:blank")?;
    page.wait_until(&mut host, "the browser has left", |host| !host.left.is_empty())?;
    assert_ne!(host.left, [Reason::TimedOut]);
    Ok(())
}
