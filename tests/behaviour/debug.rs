//! Servers, clients and the simulator can be fields of a type that derives `Debug`.

use crate::world::{World, WorldClient};
use lync::prelude::*;
use lync::sim::{Link, Sim};

#[test]
fn a_server_a_client_and_a_simulator_print_a_summary_without_the_token() {
    let (mut sim, mut client) = (Sim::<World>::new(1, Config::default()), WorldClient::new());
    client.set_token("secret");
    let id = sim.try_connect(client, Link::default()).unwrap();
    sim.step();
    let server = "Server { tick: Tick(2), clients: 1, shut_down: false, .. }";
    assert_eq!(format!("{:?}", sim.server()), format!("WorldServer({server})"));
    let client =
        format!("Client {{ id: Some({id:?}), tick: {:?}, synced: true, ended_by: None, .. }}", sim.client(id).tick());
    assert_eq!(format!("{:?}", sim.client(id)), format!("WorldClient({client})"));
    assert_eq!(format!("{sim:?}"), format!("Sim {{ now: {:?}, server: {server}, clients: [{id:?}], .. }}", sim.now()));
}
