//! A room in play, on either side.

use crate::game::{HZ, MAX_PLAYERS, Player, Referee};
use anyhow::{Context, Result, bail};
use lync::rooms::{Code, Guest, Host, Idle, RoomEvent, Setup, Simple, Stage, State, StateEvent, Waiting};
use lync::{Config, Reason};

/// A room that is being opened or looked for.
pub enum Entering {
    Host(Waiting<Host<Simple>>),
    Guest(Waiting<Guest<Simple>>),
}

pub enum Entered {
    NotYet(Box<Entering>),
    In(Box<Room>),
}

impl Entering {
    /// Play begins at once, and friends drop in.
    pub fn host(idle: &Idle<Simple>, name: &str, public: bool) -> Result<Self> {
        let title = format!("{name}'s party");
        let setup = if public { Setup::public(title) } else { Setup::private(title) };
        let config = Config { tick_hz: HZ, ..Config::default() };
        Ok(Self::Host(idle.host(setup.capacity(MAX_PLAYERS).start_with(1).config(config))?))
    }

    pub fn join(idle: &Idle<Simple>, code: impl ToString) -> Result<Self> {
        Ok(Self::Guest(idle.join(code)?))
    }

    pub fn poll(self, name: &str, seed: u64) -> Result<Entered> {
        let mut side = match self {
            Self::Host(waiting) => match waiting.poll()? {
                Stage::Waiting(still) => return Ok(Entered::NotYet(Box::new(Self::Host(still)))),
                Stage::Playing(mut host) => Side::Host(Referee::open(&mut host.state, seed)?, Box::new(host)),
            },
            Self::Guest(waiting) => match waiting.poll()? {
                Stage::Waiting(still) => return Ok(Entered::NotYet(Box::new(Self::Guest(still)))),
                Stage::Playing(guest) => Side::Guest(Box::new(guest)),
            },
        };
        let me = side.state().me().context("the room ended")?;
        Ok(Entered::In(Box::new(Room { player: Player::new(side.state(), me, name)?, side })))
    }
}

pub enum Side {
    Host(Referee, Box<Host<Simple>>),
    Guest(Box<Guest<Simple>>),
}

impl Side {
    pub fn state(&mut self) -> &mut State {
        match self {
            Self::Host(_, host) => &mut host.state,
            Self::Guest(guest) => &mut guest.state,
        }
    }
}

pub struct Room {
    pub side: Side,
    pub player: Player,
}

impl Room {
    pub fn code(&self) -> Code {
        match &self.side {
            Side::Host(_, host) => host.code(),
            Side::Guest(guest) => guest.code(),
        }
    }

    /// Takes in what has arrived and acts on it. Returns the events, and fails once the room has ended.
    pub fn receive(&mut self) -> Result<Vec<StateEvent>> {
        let mut news = Vec::new();
        match &mut self.side {
            Side::Host(referee, host) => {
                host.receive();
                for event in host.events() {
                    if let RoomEvent::Left { peer, .. } = event {
                        news.push(referee.dismiss(&mut host.state, peer.player)?);
                    }
                }
                news.extend(referee.tick(&mut host.state)?);
            }
            Side::Guest(guest) => {
                guest.receive();
                for event in guest.events() {
                    match event {
                        RoomEvent::Ended { reason: Reason::ShutDown } => bail!("the party is over: the host left"),
                        RoomEvent::Ended { reason } => bail!("the party is over: {reason}"),
                        _ => {}
                    }
                }
            }
        }
        let events: Vec<_> = self.side.state().events().collect();
        for event in &events {
            self.player.handle(self.side.state(), event)?;
            if let Side::Host(referee, host) = &mut self.side {
                news.extend(referee.handle(&mut host.state, event)?);
            }
        }
        for text in news {
            self.player.tell(&text);
            self.side.state().emit("news", text)?;
        }
        self.player.watch(self.side.state())?;
        Ok(events)
    }

    pub fn flush(&mut self) {
        match &mut self.side {
            Side::Host(_, host) => host.flush(),
            Side::Guest(guest) => guest.flush(),
        }
    }
}
