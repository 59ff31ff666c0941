//! A server and a client that play over QUIC on one simulated path, each in a loop of its own.

use lync::net::sim::{PathId, QuicNetwork, Traffic};
use lync::prelude::*;
use lync::sim::Link;
use std::time::Duration;

#[replicate]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unit {
    #[lync(len(0..=32))]
    pub name: String,
    #[lync(newest)]
    pub position: u64,
    /// When the position was written, in milliseconds.
    #[lync(newest)]
    pub stamp: u32,
}

#[derive(Codec)]
pub struct Parcel(#[lync(len(0..=1_000_000))] pub Vec<u8>);

#[schema]
pub struct Game {
    /// One record, which the server stamps in every tick.
    pub beacon: Set<Unit>,
    pub units: Set<Unit>,
    /// The client's stamps, one in every frame.
    pub pulses: ToServer<u32, Unreliable>,
    pub uploads: ToServer<Parcel>,
    pub downloads: ToClients<Parcel>,
}

/// Seeds, which set the phase between the two loops, and the client's frame rates. At 30 frames a second an
/// acknowledgement can wait a whole tick, every time.
pub const LOOPS: [(u64, u32); 3] = [(1, 60), (2, 30), (3, 30)];

/// 256 kbit/s.
pub const NARROW: u32 = 32_000;

pub fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

pub fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// 50 ms each way, and no other flaw.
pub fn clean() -> Link {
    Link { latency: ms(50), mtu: 1472, ..Link::default() }
}

pub fn limited(bandwidth: u32, buffer: Duration) -> Link {
    Link { bandwidth: Some(bandwidth), buffer, ..clean() }
}

pub fn dead() -> Link {
    Link { loss: 1.0, ..clean() }
}

/// The worst of one direction, and its sum, over a stretch of play.
#[derive(Clone, Copy, Debug, Default)]
pub struct Figures {
    /// The longest queue at the bottleneck that a flush found ahead of it.
    pub queue: Duration,
    /// The flushes that sent something, and those of them that found a queue of over 100 ms.
    pub flushes: usize,
    pub delayed: usize,
    /// The greatest age of the newest stamp that the receiver held, just after a `receive`.
    pub age: Duration,
    /// The stamps that were over a second old when they arrived.
    pub stale: usize,
    /// The bytes that were put on the link in a second.
    pub rate: u32,
}

pub struct Rig {
    pub network: QuicNetwork,
    pub path: PathId,
    pub server: Option<GameServer>,
    pub client: Option<GameClient>,
    /// The time between two of the client's frames.
    pub frame: Duration,
    /// How many of the units move in every tick.
    pub movers: i64,
    /// The bytes of parcels that each side has read.
    pub downloaded: usize,
    pub uploaded: usize,
    pub events: Vec<ServerEvent>,
    next_tick: Duration,
    next_frame: Duration,
    /// The newest stamp that the client holds, and that the server does.
    stamps: [Option<u32>; 2],
    random: fastrand::Rng,
}

impl Rig {
    /// A client that is about to dial a server with this many units. The seed also sets the phase between their loops.
    pub fn new(seed: u64, units: i64, down: Link, up: Link) -> Self {
        Self::with_config(seed, Config::default(), units, down, up)
    }

    pub fn with_config(seed: u64, config: Config, units: i64, down: Link, up: Link) -> Self {
        let (mut network, mut random) = (QuicNetwork::new(seed), fastrand::Rng::with_seed(seed));
        let (mut server, mut client) = (GameServer::new(config.clone()), GameClient::new());
        server.attach(network.listen(&config));
        server.beacon.add(0, Unit::default()).unwrap();
        let (transport, path) = network.dial(down, up);
        client.attach(transport);
        let mut rig = Self {
            network,
            path,
            server: Some(server),
            client: Some(client),
            frame: seconds(1) / 60,
            movers: 0,
            downloaded: 0,
            uploaded: 0,
            events: Vec::new(),
            next_tick: Duration::ZERO,
            next_frame: Duration::from_micros(random.u64(..33_333)),
            stamps: [None; 2],
            random,
        };
        rig.add_units(units);
        rig
    }

    /// The same with a client that runs this many frames a second.
    pub fn at_fps(self, fps: u32) -> Self {
        Self { frame: seconds(1) / fps, ..self }
    }

    /// The same with this many units that move.
    pub fn with_movers(self, movers: i64) -> Self {
        Self { movers, ..self }
    }

    /// Why the server lost the client, if it has.
    pub fn departure(&self) -> Option<&Reason> {
        self.events.iter().find_map(|event| match event {
            ServerEvent::Left { reason, .. } => Some(reason),
            _ => None,
        })
    }

    /// Plays until the client's connection has ended, and returns why.
    #[track_caller]
    pub fn ending(&mut self) -> Reason {
        self.until("the connection ends", |rig| rig.client().ended_by().is_some());
        self.client().ended_by().unwrap().clone()
    }

    #[track_caller]
    pub fn assert_connected(&mut self) {
        assert_eq!(self.departure(), None);
        assert_eq!(self.client().ended_by(), None);
    }

    pub fn server(&mut self) -> &mut GameServer {
        self.server.as_mut().unwrap()
    }

    pub fn client(&mut self) -> &mut GameClient {
        self.client.as_mut().unwrap()
    }

    pub fn add_units(&mut self, count: i64) {
        let first = self.server().units.len() as i64;
        for id in first..first + count {
            self.server().units.add(id, Unit { name: format!("unit-{id:05}"), ..Unit::default() }).unwrap();
        }
    }

    pub fn download(&mut self, bytes: usize) {
        self.server().downloads.send(To::All, &Parcel(vec![1; bytes])).unwrap();
    }

    pub fn upload(&mut self, bytes: usize) {
        self.client().uploads.send(&Parcel(vec![2; bytes])).unwrap();
    }

    pub fn set_links(&mut self, down: Link, up: Link) {
        self.network.set_links(self.path, down, up);
    }

    pub fn traffic(&self) -> [Traffic; 2] {
        self.network.traffic(self.path)
    }

    /// Plays until the client is synced, and returns the time since it dialled.
    pub fn join(&mut self) -> Duration {
        self.until("the client is synced", |rig| rig.client().is_synced());
        self.network.now()
    }

    /// Plays until `done`, and returns how long that took.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut done: impl FnMut(&mut Self) -> bool) -> Duration {
        let start = self.network.now();
        while !done(self) {
            assert!(self.network.now() < start + seconds(120), "gave up waiting until {what}");
            self.play(ms(10));
        }
        self.network.now() - start
    }

    /// Plays for this long, and returns the figures from the server and to it.
    pub fn play(&mut self, time: Duration) -> [Figures; 2] {
        let (end, before, mut figures) = (self.network.now() + time, self.traffic(), [Figures::default(); 2]);
        loop {
            let next = self.next_tick.min(self.next_frame);
            self.network.advance(next.min(end) - self.network.now());
            if next > end {
                break;
            }
            let (is_tick, found) = (next == self.next_tick, self.traffic());
            if is_tick {
                self.tick(&mut figures[1]);
            } else {
                self.run_frame(&mut figures[0]);
            }
            let way = usize::from(!is_tick);
            if self.traffic()[way].packets > found[way].packets {
                figures[way].queue = figures[way].queue.max(found[way].queue);
                figures[way].flushes += 1;
                figures[way].delayed += usize::from(found[way].queue > ms(100));
            }
        }
        for ((figures, before), after) in figures.iter_mut().zip(before).zip(self.traffic()) {
            figures.rate = ((after.bytes - before.bytes) as f64 / time.as_secs_f64()) as u32;
        }
        figures
    }

    fn tick(&mut self, figures: &mut Figures) {
        let now = self.network.now().as_millis() as u32;
        let Some(server) = &mut self.server else { return self.next_tick = Duration::MAX };
        self.next_tick += server.config().tick_period();
        server.receive();
        self.events.extend(server.events());
        let pulses = server.pulses.messages().map(|pulse| pulse.message);
        note_stamps(now, pulses, &mut self.stamps[1], figures);
        self.uploaded += server.uploads.messages().map(|parcel| parcel.message.0.len()).sum::<usize>();
        server.beacon.update(0, |beacon| beacon.stamp(now)).unwrap();
        for id in 0..self.movers {
            server.units.update(id, |unit| unit.position(self.random.u64(..)).stamp(now)).unwrap();
        }
        server.flush();
    }

    fn run_frame(&mut self, figures: &mut Figures) {
        let now = self.network.now().as_millis() as u32;
        self.next_frame += self.frame;
        let Some(client) = &mut self.client else { return };
        client.receive();
        let stamp = client.beacon.get(0).map(|beacon| beacon.stamp);
        let held = self.stamps[0];
        note_stamps(now, stamp.filter(|&stamp| Some(stamp) != held).into_iter(), &mut self.stamps[0], figures);
        self.downloaded += client.downloads.messages().map(|parcel| parcel.message.0.len()).sum::<usize>();
        if client.is_connected() {
            client.pulses.send(&now).unwrap();
        }
        client.flush();
    }
}

fn note_stamps(now: u32, arrived: impl Iterator<Item = u32>, newest: &mut Option<u32>, figures: &mut Figures) {
    for stamp in arrived {
        figures.stale += usize::from(now - stamp > 1000);
        *newest = (*newest).max(Some(stamp));
    }
    if let Some(newest) = *newest {
        figures.age = figures.age.max(ms((now - newest).into()));
    }
}
