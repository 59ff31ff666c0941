use lync::prelude::*;

#[schema]
struct Game {
    news: ToClients<u8>,
    votes: ToServer<u8>,
    clock: AskServer<(), u64>,
}

fn on_server(server: &mut GameServer, client: ClientId) {
    server.votes.send(client, &1);
    server.clock.ask(client, &());
}

fn on_client(client: &mut GameClient) {
    client.news.send(&1);
}

fn main() {}
