//! A lobby whose operator reads along. Its relay has no TLS, and all that the relay passes on is kept.

use futures_util::{SinkExt, StreamExt};
use iroh::{SecretKey, dns::DnsResolver};
use iroh_relay::client::ClientBuilder;
use iroh_relay::protos::relay::{ClientToRelayMsg, RelayToClientMsg};
use iroh_relay::server::{RelayConfig, Server, ServerConfig};
use iroh_relay::tls::{CaTlsConfig, default_provider};
use lync::net::Listen;
use lync::rooms::lobby::{Lobby, LobbyOptions, Relay};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Mutex;
use std::{thread, time::Duration};

/// By connection. In this direction a WebSocket is not masked.
static PASSED_ON: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

fn listen_in(tap: &TcpListener, relay: SocketAddr) {
    for (number, player) in tap.incoming().enumerate() {
        let (mut player, mut relay) = (player.unwrap(), TcpStream::connect(relay).unwrap());
        let (mut from, mut to) = (player.try_clone().unwrap(), relay.try_clone().unwrap());
        PASSED_ON.lock().unwrap().push(Vec::new());
        thread::spawn(move || io::copy(&mut from, &mut to));
        thread::spawn(move || {
            let mut buffer = [0; 16 << 10];
            while let Ok(length @ 1..) = relay.read(&mut buffer) {
                PASSED_ON.lock().unwrap()[number].extend(&buffer[..length]);
                player.write_all(&buffer[..length])?;
            }
            io::Result::Ok(())
        });
    }
}

/// Sends bytes through the relay and back with no QUIC round them.
async fn send_plainly(url: &str, bytes: Vec<u8>) {
    let (key, tls) = (SecretKey::from_bytes(&[7; 32]), CaTlsConfig::default().client_config(default_provider()));
    let resolver = DnsResolver::builder().disable_fallback().build();
    let builder = ClientBuilder::new(url.parse::<iroh::RelayUrl>().unwrap(), key.clone(), resolver);
    let mut client = builder.tls_client_config(tls.unwrap()).connect().await.unwrap();
    client.send(ClientToRelayMsg::Datagrams { dst_endpoint_id: key.public(), datagrams: bytes.into() }).await.unwrap();
    while !matches!(client.next().await.unwrap().unwrap(), RelayToClientMsg::Datagrams { .. }) {}
}

/// Prints its ticket. To each line it answers how many bytes it has passed on, and whether it could read any of a
/// player's blob in them; to the line `leak`, after it has sent one plainly.
pub fn main(ip: &str) {
    let (runtime, mut config) = (tokio::runtime::Runtime::new().unwrap(), ServerConfig::default());
    config.relay = Some(RelayConfig::new((Ipv4Addr::LOCALHOST, 0)));
    let relay = runtime.block_on(Server::spawn(config)).unwrap();
    let (tap, address) = (TcpListener::bind((ip, 0)).unwrap(), relay.http_addr().unwrap());
    let url = format!("http://{}", tap.local_addr().unwrap());
    thread::spawn(move || listen_in(&tap, address));

    let mut lobby = Lobby::new(LobbyOptions::default());
    let certificate = rcgen::generate_simple_self_signed([ip.to_owned()]).unwrap().cert.der().to_vec();
    lobby.set_relay(Relay { url: url.clone(), quic_port: 4461, certificate }).unwrap();
    println!("{}", lobby.server().listen(format!("{ip}:0")).unwrap().ticket());
    thread::spawn(move || {
        loop {
            lobby.step();
            thread::sleep(Duration::from_secs(1) / Lobby::HZ);
        }
    });

    // A blob lies at any bit of a byte, so it is sought at each of the eight.
    let plain = crate::player::blob(17);
    let shifted =
        |bits: u32| plain.windows(2).map(|pair| (u16::from_le_bytes([pair[0], pair[1]]) >> bits) as u8).collect();
    let sought: Vec<Vec<u8>> = (0..8).map(shifted).collect();
    for line in io::stdin().lines() {
        if line.unwrap() == "leak" {
            runtime.block_on(send_plainly(&url, crate::player::encoded_blob(1000)));
        }
        let bytes = PASSED_ON.lock().unwrap().concat();
        let is_readable = bytes.windows(16).any(|window| sought.iter().any(|piece| piece == window));
        println!("{} {}", bytes.len(), if is_readable { "readable" } else { "unreadable" });
    }
}
