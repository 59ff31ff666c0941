//! Certificates, origins, and what a player is told who cannot get in.

use crate::browser::Browser;
use crate::relay;
use crate::rig::{Host, Page, assert_says};
use anyhow::Result;
use lync::net::{Connect, Identity, ListenOptions};
use lync_chromium::{PATIENCE, json};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, PublicKeyData};
use std::time::Duration;

fn host(options: ListenOptions) -> Result<Host> {
    Host::open_with("127.0.0.1:0", PATIENCE, options)
}

#[test]
fn renewal_drops_no_one_and_only_a_browsers_old_ticket_lapses() -> Result<()> {
    let mut page = Page::open()?;
    let mut host = host(ListenOptions { renewal: Duration::from_secs(8), ..ListenOptions::default() })?;
    let old = host.listener.ticket();
    let present = |host: &Host| host.listener.ticket().certificate_hashes()[0];
    page.wait_until(&mut host, "the first renewal", |host| present(host) != old.certificate_hashes()[0])?;
    page.join(&mut host, &old)?;
    page.wait_until(&mut host, "the second renewal", |host| !old.certificate_hashes().contains(&present(host)))?;
    host.native.connect(&old)?;
    page.wait_until(&mut host, "the native player is in", |host| host.native.is_synced())?;
    host.churn(10, 10);
    page.wait_for_copy(&mut host)?;
    assert_eq!(host.left, []);

    page.connect(&old)?;
    assert_says(page.ending(&mut host)?, "Get the server's present ticket");
    let new = host.listener.ticket();
    page.join(&mut host, new)
}

#[test]
fn a_ticket_outlives_a_restart_and_its_dead_addresses_are_passed_over() -> Result<()> {
    let options = ListenOptions { identity: Some(Identity::generate()?), ..ListenOptions::default() };
    let (mut page, ticket) = (Page::open()?, host(options.clone())?.listener.ticket());
    let (mut host, silent) = (host(options)?, relay::bind());
    let addresses = [silent.local_addr()?, host.listener.local_addr(), host.listener.local_addr()];
    page.join(&mut host, ticket.with_addresses(addresses.map(Into::into))?)?;
    assert_eq!((host.joined.len(), page.browser.errors()?.len()), (1, 0));
    Ok(())
}

#[test]
fn one_page_joins_one_server_after_another() -> Result<()> {
    let (mut page, mut hosts) = (Page::open()?, [Host::open()?, Host::open()?]);
    hosts.iter_mut().try_for_each(|host| {
        let ticket = host.listener.ticket();
        page.join(host, ticket)
    })
}

#[test]
fn in_chromium_a_certificate_from_an_authority_works_once_the_browser_trusts_it() -> Result<()> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let (authority, key) = (CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, KeyPair::generate()?);
    let chain = CertificateParams::new(["127.0.0.1".to_owned()])?.signed_by(&key, &authority)?.pem() + &authority.pem();
    let mut host = host(ListenOptions {
        identity: Some(Identity::from_certificate(chain, key.serialize_pem())?),
        advertise: vec!["127.0.0.1:0".parse()?],
        ..ListenOptions::default()
    })?;
    let (mut page, address) = (Page::open_in(Browser::chromium(&[])?)?, host.listener.local_addr());
    page.connect(address)?;
    assert_says(page.ending(&mut host)?, "an authority that the browser trusts");

    let pin = page.text(&format!(
        "crypto.subtle.digest('SHA-256', new Uint8Array({:?})).then(it => btoa(String.fromCharCode(...new Uint8Array(it))))",
        authority.key().subject_public_key_info()
    ))?;
    let trust = format!("--ignore-certificate-errors-spki-list={pin}");
    Page::open_in(Browser::chromium(&[&trust, "--webtransport-developer-mode"])?)?.join(&mut host, address)
}

#[test]
fn a_port_that_browsers_refuse_is_named_as_the_cause() -> Result<()> {
    let (mut page, mut host) = (Page::open()?, Host::open_with("127.0.0.1:6566", PATIENCE, ListenOptions::default())?);
    page.connect(host.listener.ticket())?;
    assert_says(page.ending(&mut host)?, "browsers refuse that port");
    Ok(())
}

#[test]
fn only_pages_of_the_allowed_origins_get_in() -> Result<()> {
    let mut page = Page::open()?;
    let allowing = |origins: &[&str]| {
        host(ListenOptions { origins: Some(origins.iter().map(|&it| it.into()).collect()), ..ListenOptions::default() })
    };
    let mut others = allowing(&["https://game.invalid", "http://127.0.0.1"])?;
    page.connect(others.listener.ticket())?;
    assert_says(page.ending(&mut others)?, "takes no players from this page's origin");
    assert_eq!(others.joined, []);
    others.native.connect(others.listener.ticket())?;
    page.wait_until(&mut others, "the native player is in", |host| host.native.is_synced())?;

    let mut nobody = allowing(&[])?;
    page.connect(nobody.listener.ticket())?;
    assert_says(page.ending(&mut nobody)?, "for native clients only");

    let mut ours = allowing(&["https://game.invalid", &format!("{}/", page.site.origin.to_uppercase())])?;
    let ticket = ours.listener.ticket();
    page.join(&mut ours, ticket)
}

#[test]
fn a_player_who_cannot_connect_is_told_what_to_do() -> Result<()> {
    let (mut page, mut host, silent) = (Page::open()?, Host::open()?, relay::bind());
    let ticket = host.listener.ticket();
    assert_says(page.connect(&ticket.to_string()[..40]).unwrap_err(), "copy all of it again");

    let unanswered = ticket.with_addresses([silent.local_addr()?.into()])?;
    page.browser.eval(&format!("probe.connect({}, 1)", json!(unanswered.to_string())))?;
    assert_says(page.ending(&mut host)?, "Is the server running, and its UDP port open?");

    page.browser.eval("delete window.WebTransport")?;
    page.connect(&ticket)?;
    assert_says(page.ending(&mut host)?, "this browser has no WebTransport; update it");

    page.browser.eval("Object.defineProperty(window, 'isSecureContext', { value: false }).length")?;
    page.connect(&ticket)?;
    assert_says(page.ending(&mut host)?, "open this one over https");
    assert_eq!(page.browser.errors()?, [""; 0]);
    Ok(())
}
