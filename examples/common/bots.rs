//! Clients in the server's own process, which reach it over real sockets all the same.

use anyhow::{Result, bail};
use lync::{
    ClientEvent, SchemaClient,
    net::{Connect, Listener, Ticket},
};
use std::net::{Ipv4Addr, SocketAddr};

/// A ticket that leads to the server without leaving this machine.
pub fn own_ticket(listener: &Listener) -> Result<Ticket> {
    let mut address = listener.local_addr();
    if address.ip().is_unspecified() {
        address = SocketAddr::from((Ipv4Addr::LOCALHOST, address.port()));
    }
    Ok(listener.ticket().with_addresses([address.into()])?)
}

/// Clients that have begun to connect. Drop the server first: each client would otherwise wait for it in turn.
pub fn connect<C: SchemaClient>(listener: &Listener, count: usize) -> Result<Vec<C>> {
    let ticket = own_ticket(listener)?;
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
