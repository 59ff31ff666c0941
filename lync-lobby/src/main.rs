//! `lync-lobby`: a directory of rooms for any number of games, with a relay beside it.

mod flags;
mod nats;
mod relay;

use anyhow::Result;
use clap::Parser;
use flags::Flags;
use lync_net::{Identity, Listen, ListenOptions};
use lync_rooms::lobby::Lobby;
use std::io::IsTerminal;
use std::{process::ExitCode, time::Duration};
use tokio::time::MissedTickBehavior;
use tracing_subscriber::EnvFilter;

#[tokio::main]
async fn main() -> ExitCode {
    let flags = Flags::parse();
    // The relay logs an error for each player who hangs up.
    let quiet = "error,lync_lobby=info,iroh_relay::server::http_server=off";
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| quiet.into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr);
    log.with_ansi(std::io::stderr().is_terminal()).init();
    match run(flags).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("lync-lobby: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(flags: Flags) -> Result<()> {
    let mut lobby = Lobby::new(flags.lobby());
    let identity = Some(Identity::load_or_create(&flags.identity)?);
    // With no browsers to serve, the ticket names no certificate, and so never changes.
    let origins = Some(Vec::new());
    let options = ListenOptions { identity, origins, advertise: flags.advertise.clone(), ..ListenOptions::default() };
    let listener = lobby.server().listen_with(flags.listen, options)?;

    let mut relay = None;
    if !flags.no_relay {
        let (server, whereabouts) = relay::start(&flags, &listener.ticket().addresses()[0]).await?;
        tracing::info!(url = whereabouts.url, "the relay is up");
        lobby.set_relay(whereabouts)?;
        relay = Some(server);
    }
    let mut bucket = match &flags.nats {
        Some(servers) => Some(nats::Bucket::open(servers, &flags.bucket, flags.lobby().share_lifetime()).await?),
        None => None,
    };

    let mut stop = std::pin::pin!(stop_signal()?);
    let addresses: Vec<String> = listener.ticket().addresses().iter().map(ToString::to_string).collect();
    tracing::info!(listening = %listener.local_addr(), "the ticket sends players to {}", addresses.join(", "));
    println!("{}", listener.ticket());

    let mut ticks = tokio::time::interval(Duration::from_secs(1) / Lobby::HZ);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = ticks.tick() => {
                lobby.step();
                bucket.iter_mut().for_each(|bucket| bucket.exchange(&mut lobby));
            }
            error = relay::failure(&mut relay) => return Err(error),
            // The rooms stay in the bucket, so that they can be found while their hosts move.
            () = &mut stop => return Ok(()),
        }
    }
}

#[cfg(unix)]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}
