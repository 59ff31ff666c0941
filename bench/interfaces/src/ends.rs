//! A workload's two sides on QUIC, or in a room.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bench_workloads::{Client, End, Plain, Plan, Server, Side, Task, Workload};
use lync::net::ListenOptions;
use lync::prelude::*;
use lync::rooms::{Directory, Guest, Host, Idle, Setup, Stage};
use serde::{Deserialize, Serialize};

/// Where a server is to wait.
pub enum Place<'a> {
    Port { port: u16, workers: usize },
    Lobby(&'a str),
}

/// How clients find it.
#[derive(Serialize, Deserialize)]
pub enum Way {
    Ticket(String),
    Code { lobby: String, code: String },
}

pub struct Open<'a>(pub Plan, pub Place<'a>);

impl Task for Open<'_> {
    type Outcome = Result<(Side, Way)>;

    fn run<W: Workload>(self) -> Self::Outcome {
        let Self(plan, place) = self;
        let lobby = match place {
            Place::Lobby(lobby) => lobby,
            Place::Port { port, workers } => {
                let mut server = Server::<W>::new(plan.config());
                let options = ListenOptions { workers, ..ListenOptions::default() };
                let ticket = server.listen_with(format!("127.0.0.1:{port}"), options)?.ticket().to_string();
                return Ok((Side::server::<W>(plan, Listening(server))?, Way::Ticket(ticket)));
            }
        };
        let setup = Setup::private("bench").capacity(plan.clients + 1).start_with(1).config(plan.config());
        let mut waiting = idle::<W::Game>(lobby)?.host(setup)?;
        let host = loop {
            match waiting.poll()? {
                Stage::Waiting(still) => waiting = still,
                Stage::Playing(host) => break host,
            }
            sleep(Duration::from_millis(5));
        };
        let way = Way::Code { lobby: lobby.into(), code: host.code().to_string() };
        Ok((Side::server::<W>(plan, Hosting(host))?, way))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Dial(pub Plan, pub Way);

impl Task for &Dial {
    type Outcome = Result<Side>;

    fn run<W: Workload>(self) -> Self::Outcome {
        match &self.1 {
            Way::Ticket(ticket) => Side::clients::<W, _>(self.0, || {
                let mut client = Client::<W>::new();
                client.connect(ticket)?;
                Ok(Plain(client))
            }),
            Way::Code { lobby, code } => {
                let idle = idle::<W::Game>(lobby)?;
                Side::clients::<W, _>(self.0, || Ok(Visiting(Some(Stage::Waiting(idle.join(code)?)))))
            }
        }
    }
}

fn idle<S: Schema>(lobby: &str) -> Result<Idle<S>> {
    Ok(Idle::new("bench", "1")?.directory(lobby.parse::<Directory>()?))
}

struct Listening<S>(S);

impl<S: SchemaServer> End<S> for Listening<S> {
    fn tick(&mut self, game: &mut dyn FnMut(&mut S)) -> Result<()> {
        self.0.receive();
        game(&mut self.0);
        self.0.flush();
        Ok(())
    }
}

struct Hosting<S: Schema>(Host<S>);

impl<S: Schema> End<S::Server> for Hosting<S> {
    fn tick(&mut self, game: &mut dyn FnMut(&mut S::Server)) -> Result<()> {
        self.0.receive();
        game(&mut self.0);
        self.0.flush();
        Ok(())
    }
}

struct Visiting<S: Schema>(Option<Stage<Guest<S>>>);

impl<S: Schema> End<S::Client> for Visiting<S> {
    fn tick(&mut self, game: &mut dyn FnMut(&mut S::Client)) -> Result<()> {
        self.0 = Some(match self.0.take().context("the guest has failed")? {
            Stage::Waiting(waiting) => waiting.poll()?,
            Stage::Playing(mut guest) => {
                guest.receive();
                ensure!(guest.is_relayed(), "a guest has found a direct path");
                game(&mut guest);
                guest.flush();
                Stage::Playing(guest)
            }
        });
        Ok(())
    }
}
