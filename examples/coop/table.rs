//! The ways to play. Each holds a `Session`, and all that differs between them is what happens round its `advance`.

use crate::saves::Saves;
use crate::well::{Action, Settings, Well};
use anyhow::Result;
use lync::lockstep::{
    Delay, Event, Lockstep, OnDrop, Refusal, Replay, Rollback, Rules, Seat, SeatKey, Session, Setup, Status,
};
use lync::net::Ticket;
use lync::prelude::*;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const REDIAL_EVERY: Duration = Duration::from_secs(1);
const COUNTDOWN: Duration = Duration::from_secs(3);

#[schema]
pub struct Coop {
    pub well: Lockstep<Well>,
}

pub enum Place {
    Local { session: Box<Session<Well>>, people: usize },
    Host { server: Box<CoopServer>, ticket: Ticket },
    Guest { client: Box<CoopClient>, ticket: Ticket, dialled: Instant },
    Replay(Box<Session<Well>>),
}

pub struct Table {
    pub place: Place,
    /// The latest thing that the player should know.
    pub notice: String,
    /// Where the present match is being recorded.
    pub recording: Option<PathBuf>,
    saves: Saves,
}

pub fn setup(settings: Settings, rolls_back: bool) -> Setup<Settings> {
    let rollback = rolls_back.then(Rollback::default);
    Setup { delay: Delay::FromRoundTrip, rollback, countdown: COUNTDOWN, on_drop: OnDrop::Bot, ..Setup::new(settings) }
}

impl Table {
    pub fn local(people: usize, settings: Settings, saves: &Saves) -> Result<Self> {
        let session = Box::new(Session::local(people, Setup { bots: 2 - people, ..setup(settings, false) })?);
        Ok(Self::new(Place::Local { session, people }, saves))
    }

    pub fn host(address: &str, saves: &Saves) -> Result<Self> {
        let mut server = Box::new(CoopServer::new(Config { tick_hz: Well::HZ, ..Config::default() }));
        let ticket = server.listen(address)?.ticket();
        Ok(Self::new(Place::Host { server, ticket }, saves))
    }

    pub fn join(ticket: &str, saves: &Saves) -> Result<Self> {
        let (ticket, mut client) = (ticket.parse()?, Box::new(CoopClient::new()));
        client.connect(&ticket)?;
        match saves.seat(&ticket) {
            Some(key) => client.well.reclaim(key),
            None => client.well.confirm(),
        }
        Ok(Self::new(Place::Guest { client, ticket, dialled: Instant::now() }, saves))
    }

    pub fn watch(replay: &[u8], saves: &Saves) -> Result<Self> {
        Ok(Self::new(Place::Replay(Box::new(Replay::open(replay)?.play())), saves))
    }

    fn new(place: Place, saves: &Saves) -> Self {
        Self { place, notice: String::new(), recording: None, saves: saves.clone() }
    }

    pub fn session(&mut self) -> &mut Session<Well> {
        match &mut self.place {
            Place::Local { session, .. } | Place::Replay(session) => session,
            Place::Host { server, .. } => &mut server.well,
            Place::Guest { client, .. } => &mut client.well,
        }
    }

    /// Whether keys move pieces now.
    pub fn takes_keys(&mut self) -> bool {
        let session = self.session();
        session.status() == Status::Playing && session.countdown().is_none()
    }

    pub fn frame(&mut self, elapsed: Duration, input: impl FnMut(&Well, Seat) -> Action) -> Result<()> {
        self.receive()?;
        self.session().advance(elapsed, input)?;
        self.session().events().for_each(|event| self.note(event));
        self.flush();
        Ok(())
    }

    /// Begins the next match, or asks the host to.
    pub fn begin(&mut self, setup: Setup<Settings>) -> Result<()> {
        match &mut self.place {
            Place::Local { people, .. } => *self = Self::local(*people, setup.settings, &self.saves)?,
            Place::Host { server, .. } if server.well.confirmed().len() > 0 => server.well.begin(setup)?,
            Place::Guest { client, .. } if client.is_connected() => {
                client.well.confirm();
                self.notice = "Waiting for the host to begin.".into();
            }
            _ => {}
        }
        Ok(())
    }

    /// Tells the partner, who would otherwise wait for this player to come back.
    pub fn leave(mut self) {
        match &mut self.place {
            Place::Host { server, .. } => server.well.leave(),
            Place::Guest { client, .. } => client.well.leave(),
            Place::Local { .. } | Place::Replay(_) => {}
        }
        self.flush();
    }

    fn receive(&mut self) -> Result<()> {
        match &mut self.place {
            Place::Host { server, .. } => server.receive(),
            Place::Guest { client, ticket, dialled } => {
                client.receive();
                for event in client.events() {
                    if let ClientEvent::Disconnected { reason } = event {
                        self.notice = format!("No connection: {reason}.");
                    }
                }
                let is_cut_off = !client.is_connected() && !client.is_connecting();
                if is_cut_off && client.well.key().is_some() && dialled.elapsed() > REDIAL_EVERY {
                    *dialled = Instant::now();
                    client.connect(ticket)?;
                }
            }
            Place::Local { .. } | Place::Replay(_) => {}
        }
        Ok(())
    }

    fn flush(&mut self) {
        match &mut self.place {
            Place::Host { server, .. } => server.flush(),
            Place::Guest { client, .. } => client.flush(),
            Place::Local { .. } | Place::Replay(_) => {}
        }
    }

    fn save(&mut self, key: Option<SeatKey>) -> Result<()> {
        if let (Some(key), Place::Guest { ticket, .. }) = (key, &self.place) {
            self.saves.keep_seat(ticket, key)?;
        }
        let (file, path) = self.saves.new_replay()?;
        self.session().record(file);
        self.recording = Some(path);
        Ok(())
    }

    fn note(&mut self, event: Event) {
        self.notice = match (event, &mut self.place) {
            (Event::Started { .. }, Place::Replay(_)) | (Event::Returned(_) | Event::Withdrew(_), _) => String::new(),
            (Event::Started { key, .. }, _) => {
                self.save(key).err().map(|error| format!("This match cannot be saved: {error:#}.")).unwrap_or_default()
            }
            (Event::Confirmed(_), _) => "Your partner is ready. Press Enter to begin.".into(),
            // The stored seat was in an earlier match of the same host.
            (Event::Refused(Refusal::UnknownKey), Place::Guest { client, .. }) if client.well.game().is_none() => {
                client.well.confirm();
                String::new()
            }
            (Event::Refused(refusal), _) => format!("No seat: {refusal}."),
            (Event::Replaced { .. }, _) => "Your partner is gone, and a bot plays on.".into(),
            (Event::RecordingFailed(cause), _) => format!("The replay cannot be saved: {cause}."),
            _ => return,
        };
    }
}
