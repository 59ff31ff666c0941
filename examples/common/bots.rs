//! Clients in the server's own process, which reach it over real sockets all the same.

use anyhow::{Result, bail};
use lync::{
    ClientEvent, SchemaClient,
    net::{Connect, Listener},
};
use std::net::{Ipv4Addr, SocketAddr};

/// Clients that have begun to connect. Drop the server first: each client would otherwise wait for it in turn.
pub fn connect<C: SchemaClient>(listener: &Listener, count: usize) -> Result<Vec<C>> {
    let mut address = listener.local_addr();
    if address.ip().is_unspecified() {
        address = SocketAddr::from((Ipv4Addr::LOCALHOST, address.port()));
    }
    let ticket = listener.ticket().with_addresses([address.into()])?;
    let connect = |_| {
        let mut client = C::new();
        client.connect(&ticket)?;
        Ok(client)
    };
    (0..count).map(connect).collect()
}

/// One tick of clients that only watch. It fails if one has lost its connection.
pub fn step<C: SchemaClient>(clients: &mut [C]) -> Result<()> {
    for client in clients {
        client.receive();
        for event in client.events() {
            if let ClientEvent::Disconnected { reason } = event {
                bail!("disconnected: {reason}");
            }
        }
        client.flush();
    }
    Ok(())
}
