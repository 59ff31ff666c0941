//! A server and a client on loopback, which stop once the client has seen a fighter walk.

use std::net::{Ipv4Addr, UdpSocket};
use std::time::{Duration, UNIX_EPOCH};

use bevy::prelude::*;
use bevy::state::app::StatesPlugin;
use bevy_replicon::prelude::*;
use bevy_replicon_renet::netcode::{
    ClientAuthentication, NetcodeClientTransport, NetcodeServerTransport, ServerAuthentication, ServerConfig,
};
use bevy_replicon_renet::renet::ConnectionConfig;
use bevy_replicon_renet::{RenetChannelsExt, RenetClient, RenetServer, RepliconRenetPlugins};
use serde::{Deserialize, Serialize};

#[derive(Component, Serialize, Deserialize)]
struct Label(String);

#[derive(Component, Serialize, Deserialize)]
struct Hp(u8);

#[derive(Component, Serialize, Deserialize)]
struct Pos([f32; 3]);

fn app() -> (App, ConnectionConfig) {
    let mut app = App::new();
    app.add_plugins((MinimalPlugins, StatesPlugin, RepliconPlugins, RepliconRenetPlugins));
    app.replicate::<Label>().replicate::<Hp>().replicate::<Pos>().finish();
    let channels = app.world().resource::<RepliconChannels>();
    let (server_channels_config, client_channels_config) = (channels.server_configs(), channels.client_configs());
    (app, ConnectionConfig { server_channels_config, client_channels_config, ..default() })
}

fn main() -> Result {
    let now = UNIX_EPOCH.elapsed()?;
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    let server_addr = socket.local_addr()?;
    let config = ServerConfig {
        current_time: now,
        max_clients: 1,
        protocol_id: 0,
        public_addresses: vec![server_addr],
        authentication: ServerAuthentication::Unsecure,
    };
    let (mut server, channels) = app();
    server.insert_resource(RenetServer::new(channels)).insert_resource(NetcodeServerTransport::new(config, socket)?);
    server.add_systems(Update, |mut fighters: Query<&mut Pos>| fighters.iter_mut().for_each(|mut pos| pos.0[0] += 0.1));
    server.world_mut().spawn((Replicated, Label("walker".into()), Hp(100), Pos([0.0; 3])));

    let login = ClientAuthentication::Unsecure { client_id: 1, protocol_id: 0, server_addr, user_data: None };
    let transport = NetcodeClientTransport::new(now, login, UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?)?;
    let (mut client, channels) = app();
    client.insert_resource(RenetClient::new(channels)).insert_resource(transport);

    for _ in 0..300 {
        server.update();
        client.update();
        let world = client.world_mut();
        if world.query::<&Pos>().iter(world).any(|pos| pos.0[0] > 3.0) {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(33));
    }
    Err("the client never saw the fighter walk".into())
}
