//! Tabs that are hidden, stalled or frozen.

use crate::browser::Browser;
use crate::rig::{Host, Page};
use anyhow::Result;
use lync::{Reason, net::ListenOptions};
use std::time::{Duration, Instant};

const TIMEOUT: Duration = Duration::from_secs(5);

fn impatient(browser: Browser) -> Result<(Page, Host)> {
    let (mut page, mut host) =
        (Page::open_in(browser)?, Host::open_with("127.0.0.1:0", TIMEOUT, ListenOptions::default())?);
    let ticket = host.listener.ticket();
    page.join(&mut host, ticket)?;
    Ok((page, host))
}

#[test]
fn a_hidden_tab_stays_in_the_game_for_longer_than_the_timeout() -> Result<()> {
    let (mut page, mut host) = impatient(Browser::launch()?)?;
    page.browser.set_hidden(true)?;
    page.wait_for(&mut host, "document.hidden")?;
    page.browser.eval("window.before = probe.hidden_frames()")?;
    let hidden = Instant::now();
    page.wait_until(&mut host, "two timeouts have passed", |host| {
        host.churn(10, 10);
        hidden.elapsed() > 2 * TIMEOUT
    })?;
    page.wait_for_copy(&mut host)?;
    assert!(page.browser.holds("probe.hidden_frames() - before > 30")?, "timers alone would give ten frames");

    page.browser.set_hidden(false)?;
    page.wait_for(&mut host, "!document.hidden")?;
    host.churn(100, 10);
    page.wait_for_copy(&mut host)?;
    assert_eq!(host.left, []);
    Ok(())
}

#[test]
fn a_page_that_runs_no_frames_holds_the_server_back_and_then_catches_up() -> Result<()> {
    const WRITTEN: usize = 40 << 20;
    let (mut page, mut host) = (Page::open()?, Host::open()?);
    let ticket = host.listener.ticket();
    page.join(&mut host, ticket)?;
    page.browser.eval("probe.pause(true); window.before = memory.buffer.byteLength")?;
    let mut ticks = 0..WRITTEN / (25 * 4000);
    page.wait_until(&mut host, "the server has written it all", |host| {
        host.churn(25, 4000);
        ticks.next().is_none()
    })?;
    let grown = page.browser.eval("memory.buffer.byteLength - before")?.as_u64().unwrap();
    assert!((1 << 20..8 << 20).contains(&grown), "the page's memory grew by {grown} bytes");
    let sent = host.server.bytes_sent(host.joined[0]).unwrap();
    assert!(sent < 16 << 20, "the server sent or queued {sent} bytes");

    page.browser.eval("probe.pause(false)")?;
    page.wait_for_copy(&mut host)?;
    assert_eq!(host.left, []);
    Ok(())
}

#[test]
fn in_chromium_a_frozen_tab_is_dropped_and_catches_up_when_it_connects_again() -> Result<()> {
    let (mut page, mut host) = impatient(Browser::chromium(&[])?)?;
    page.browser.set_frozen(true)?;
    host.churn(10, 10);
    page.wait_until(&mut host, "the browser has hung up, or the server has given up", |host| {
        host.churn(10, 10);
        !host.left.is_empty()
    })?;
    assert!(matches!(host.left[..], [Reason::TimedOut | Reason::Transport(_)]), "{:?}", host.left);

    page.browser.set_frozen(false)?;
    let ending = page.ending(&mut host)?;
    assert!(["timed out", "the connection was lost"].contains(&ending.as_str()), "{ending}");
    assert_ne!(page.text("probe.stalls()")?, host.stalls());
    let ticket = host.listener.ticket();
    page.join(&mut host, ticket)?;
    page.wait_for_copy(&mut host)
}
