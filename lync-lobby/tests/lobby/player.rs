//! A player that does what each line of its input says, and prints one line in reply.

use lync::prelude::*;
use lync::rooms::{Guest, Host, Idle, RoomError, RoomEvent, Setup, Side, Stage, Waiting};
use std::sync::mpsc::{self, TryRecvError};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(20);

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
struct Pulse {
    #[lync(newest)]
    beat: u32,
}

#[derive(Codec, Clone, PartialEq)]
struct Blob(#[lync(len(0..=1 << 20))] Vec<u8>);

#[schema]
struct Game {
    pulse: Value<Pulse>,
    echo: AskServer<Blob, Blob>,
    chatter: ToServer<u8>,
    last_words: ToClients<Blob>,
}

pub fn blob(size: usize) -> Vec<u8> {
    (0..size).map(|at| (at % 251) as u8).collect()
}

/// A blob as it is before it is encrypted.
pub fn encoded_blob(size: usize) -> Vec<u8> {
    lync::encode(&Blob(blob(size))).unwrap()
}

struct Player {
    idle: Idle<Game>,
    host: Option<Host<Game>>,
    guest: Option<Guest<Game>>,
    ended: Option<Reason>,
}

fn settle<T: Side>(mut waiting: Waiting<T>) -> Result<T, RoomError> {
    loop {
        match waiting.poll()? {
            Stage::Waiting(still) => waiting = still,
            Stage::Playing(side) => return Ok(side),
        }
        std::thread::sleep(TICK);
    }
}

impl Player {
    fn tick(&mut self) {
        if let Some(host) = &mut self.host {
            host.receive();
            host.echo.queries().for_each(|query| query.responder.answer(&query.request).unwrap());
            host.chatter.messages().for_each(drop);
            host.pulse.edit(|pulse| pulse.beat += 1).unwrap();
            host.flush();
        }
        if let Some(guest) = &mut self.guest {
            guest.receive();
            for event in guest.events() {
                if let RoomEvent::Ended { reason } = event {
                    self.ended = Some(reason);
                }
            }
            guest.flush();
        }
        std::thread::sleep(TICK);
    }

    fn until<T>(&mut self, mut outcome: impl FnMut(&mut Self) -> Option<T>) -> T {
        loop {
            self.tick();
            if let Some(outcome) = outcome(self) {
                return outcome;
            }
        }
    }

    fn guest(&mut self) -> &mut Guest<Game> {
        self.guest.as_mut().expect("it has joined")
    }

    /// Has so many bytes sent back on the stream, then waits for a datagram's news.
    fn echo(&mut self, size: usize) -> String {
        let blob = Blob(blob(size));
        let mut pending = self.guest().echo.ask_within(&blob, Duration::from_secs(50)).unwrap();
        if let Err(error) = self.until(|_| pending.try_take()).map(|reply| assert!(reply == blob)) {
            return format!("{error}: {:?}", self.ended);
        }
        let before = self.guest().pulse.get().cloned();
        self.until(|player| (player.guest().pulse.get() != before.as_ref()).then_some(()));
        if self.guest().is_relayed() { "relayed" } else { "direct" }.into()
    }

    fn obey(&mut self, line: &str) -> Result<String, RoomError> {
        Ok(match line.split_once(' ').unwrap_or((line, "")) {
            ("host", title) => {
                let config = Config { tick_hz: 50, timeout: Duration::from_secs(12), ..Config::default() };
                let setup = Setup::public(title).capacity(8).start_with(1).config(config);
                self.host.insert(settle(self.idle.host(setup)?)?).code().to_string()
            }
            ("join", code) => {
                self.guest = Some(settle(self.idle.join(code)?)?);
                "playing".into()
            }
            ("rejoin", _) => {
                let guest = settle(self.guest.take().unwrap().rejoin()?)?;
                format!("player {}", self.guest.insert(guest).player().unwrap())
            }
            ("browse", _) => {
                let mut browsing = self.idle.browse()?;
                let mut titles =
                    Vec::from_iter(self.until(|_| browsing.poll())?.rooms.into_iter().map(|room| room.title));
                titles.sort();
                titles.join(" ")
            }
            ("echo", size) => self.echo(size.parse().unwrap()),
            ("events", _) => {
                let name = |event| match event {
                    RoomEvent::Joined(_) => "joined".into(),
                    RoomEvent::Left { reason, .. } => format!("{reason:?}"),
                    other => format!("{other:?}"),
                };
                Vec::from_iter(self.host.as_mut().unwrap().events().map(name)).join(" ")
            }
            ("end", _) => self.until(|player| player.ended.take()).to_string(),
            ("chatter", _) => {
                println!("chattering");
                let reason = self.until(|player| {
                    _ = player.guest().chatter.send(&0);
                    player.ended.take()
                });
                let heard: usize = self.guest().last_words.messages().map(|words| words.message.0.len()).sum();
                format!("{heard} bytes, then {reason}")
            }
            ("quit", last_words) => {
                if let (Some(host), Ok(size)) = (&mut self.host, last_words.parse()) {
                    host.last_words.send(To::All, &Blob(blob(size))).unwrap();
                }
                let started = Instant::now();
                (self.host, self.guest) = (None, None);
                lync::net::finish_closing();
                println!("{}", started.elapsed().as_millis());
                std::process::exit(0)
            }
            _ => panic!("no such request: {line}"),
        })
    }
}

pub fn main(directory: &str) {
    let idle = Idle::new("tests", "1").unwrap().directory(directory.parse().unwrap());
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let mut player = Player { idle, host: None, guest: None, ended: None };
    loop {
        match lines.try_recv() {
            Ok(line) => println!("{}", player.obey(&line).unwrap_or_else(|error| error.to_string())),
            Err(TryRecvError::Empty) => player.tick(),
            Err(TryRecvError::Disconnected) => return,
        }
    }
}
