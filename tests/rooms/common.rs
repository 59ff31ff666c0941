use lync::net::Ticket;
use lync::prelude::*;
use lync::rooms::lobby::{Lobby, LobbyOptions};
use lync::rooms::{Code, Directory, Guest, Host, Idle, Page, RoomError, Setup, Side, Stage, Waiting};
use std::time::{Duration, Instant};

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Score {
    pub points: u32,
}

#[schema]
pub struct Game {
    pub score: Value<Score>,
    pub cheers: ToServer<u8>,
}

/// Something that must keep running while a test waits.
pub trait Running {
    fn run(&mut self);
}

impl Running for () {
    fn run(&mut self) {}
}

impl<S: Schema> Running for Host<S> {
    fn run(&mut self) {
        self.receive();
        self.flush();
    }
}

impl<S: Schema> Running for Guest<S> {
    fn run(&mut self) {
        self.receive();
        self.flush();
    }
}

impl Running for Lobby {
    fn run(&mut self) {
        self.step();
    }
}

impl<T: Running> Running for &mut T {
    fn run(&mut self) {
        T::run(self);
    }
}

impl<T: Running> Running for Vec<T> {
    fn run(&mut self) {
        self.iter_mut().for_each(T::run);
    }
}

impl<A: Running, B: Running> Running for (A, B) {
    fn run(&mut self) {
        self.0.run();
        self.1.run();
    }
}

#[track_caller]
pub fn until<W: Running, T>(world: &mut W, mut outcome: impl FnMut(&mut W) -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        world.run();
        if let Some(outcome) = outcome(world) {
            return outcome;
        }
        assert!(started.elapsed() < Duration::from_secs(30), "it never happened");
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Polls once, and gives the outcome if the waiting is over.
pub fn poll<T: Side>(waiting: &mut Option<Waiting<T>>) -> Option<Result<T, RoomError>> {
    match waiting.take()?.poll() {
        Ok(Stage::Waiting(still)) => *waiting = Some(still),
        Ok(Stage::Playing(side)) => return Some(Ok(side)),
        Err(error) => return Some(Err(error)),
    }
    None
}

#[track_caller]
pub fn settle<T: Side>(world: &mut impl Running, waiting: Result<Waiting<T>, RoomError>) -> Result<T, RoomError> {
    let mut waiting = Some(waiting?);
    until(world, |_| poll(&mut waiting))
}

pub fn idle(directory: Directory) -> Idle<Game> {
    Idle::new("tests", "1.0").unwrap().directory(directory)
}

/// A room with its own directory, in play with no guests.
pub fn room(capacity: usize) -> Host<Game> {
    settle(&mut (), idle(Directory::loopback()).host(Setup::private("a room").capacity(capacity).start_with(1)))
        .unwrap()
}

#[track_caller]
pub fn join(host: &mut Host<Game>) -> Result<Guest<Game>, RoomError> {
    let waiting = idle(host.directory()).join(host.code());
    settle(host, waiting)
}

pub fn listen(options: LobbyOptions) -> (Lobby, Ticket) {
    let mut lobby = Lobby::new(options);
    let ticket = lobby.server().listen("127.0.0.1:0").unwrap().ticket();
    (lobby, ticket)
}

pub fn lobby(options: LobbyOptions) -> (Lobby, Idle<Game>) {
    let (lobby, ticket) = listen(options);
    (lobby, idle(Directory::at([ticket]).unwrap()))
}

#[track_caller]
pub fn open(world: &mut impl Running, idle: &Idle<Game>, setup: Setup) -> Result<Host<Game>, RoomError> {
    settle(world, idle.host(setup.start_with(1)))
}

#[track_caller]
pub fn browse(world: &mut impl Running, idle: &Idle<Game>) -> Page {
    let mut browsing = idle.browse().unwrap();
    until(world, |_| browsing.poll()).unwrap()
}

pub fn no_rooms_code() -> Code {
    "0000-0000".parse().unwrap()
}
