//! Replicon on renet, with netcode's encryption and connect tokens.

use std::net::{Ipv4Addr, UdpSocket};
use std::time::UNIX_EPOCH;

use anyhow::Result;
use bench_driver::{Guest, Host, Op, Record, Replica, Scenario, Seat};
use bevy::prelude::*;
use bevy_replicon::prelude::*;
use bevy_replicon_renet::netcode::{
    ClientAuthentication, ConnectToken, NetcodeClientTransport, NetcodeServerTransport, ServerAuthentication,
    ServerConfig,
};
use bevy_replicon_renet::renet::ConnectionConfig;
use bevy_replicon_renet::{
    RenetChannelsExt, RenetClient, RenetServer, RepliconRenetClientPlugin, RepliconRenetServerPlugin,
};

use crate::game::{GameClient, GameServer};

const PROTOCOL: u64 = 1;
/// The guests make their own tokens, as a game's login service would, so both processes know the key.
const KEY: [u8; 32] = *b"a key for loopback benchmarks...";
const TOKEN_SECONDS: u64 = 300;
const TIMEOUT_SECONDS: i32 = 30;

pub struct RenetHost(GameServer);

impl Host for RenetHost {
    type Guest = RenetGuest;

    fn listen(scenario: &Scenario) -> Result<(Self, String)> {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = socket.local_addr()?;
        let config = ServerConfig {
            current_time: UNIX_EPOCH.elapsed()?,
            max_clients: scenario.clients as usize,
            protocol_id: PROTOCOL,
            public_addresses: vec![address],
            authentication: ServerAuthentication::Secure { private_key: KEY },
        };
        let transport = NetcodeServerTransport::new(config, socket)?;
        let game = GameServer::new(scenario, |app| {
            let server = RenetServer::new(channels(app));
            app.add_plugins(RepliconRenetServerPlugin).insert_resource(server).insert_resource(transport);
        });
        Ok((Self(game), address.to_string()))
    }

    fn joined(&mut self) -> usize {
        self.0.joined()
    }

    fn tick(&mut self, ops: &[Op]) -> Result<()> {
        self.0.tick(ops)
    }
}

pub struct RenetGuest(GameClient);

impl Guest for RenetGuest {
    fn connect(scenario: &Scenario, seat: Seat, invitation: &str) -> Result<Self> {
        let (now, hosts) = (UNIX_EPOCH.elapsed()?, vec![invitation.parse()?]);
        let connect_token =
            ConnectToken::generate(now, PROTOCOL, TOKEN_SECONDS, seat.0.into(), TIMEOUT_SECONDS, hosts, None, &KEY)?;
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        let transport = NetcodeClientTransport::new(now, ClientAuthentication::Secure { connect_token }, socket)?;
        Ok(Self(GameClient::new(scenario, |app| {
            let client = RenetClient::new(channels(app));
            app.add_plugins(RepliconRenetClientPlugin).insert_resource(client).insert_resource(transport);
        })))
    }

    fn tick(&mut self) -> Result<u64> {
        Ok(self.0.tick())
    }
}

impl Replica for RenetGuest {
    fn held(&mut self) -> usize {
        self.0.held()
    }

    fn copy(&mut self) -> Result<Vec<Record>> {
        self.0.copy()
    }
}

fn channels(app: &App) -> ConnectionConfig {
    let channels = app.world().resource::<RepliconChannels>();
    ConnectionConfig {
        server_channels_config: channels.server_configs(),
        client_channels_config: channels.client_configs(),
        ..ConnectionConfig::default()
    }
}
