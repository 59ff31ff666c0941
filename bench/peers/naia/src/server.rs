//! naia's server. A key is a room; fog is one room with a scope for each user.

use anyhow::{Context, Result};
use bench_driver::{Op, Port, Record, Scenario, Seat, Sight, by_hand};
use naia_server::{ConnectEvent, RoomKey, Server, ServerConfig, UserKey};
use naia_shared::{Instant, Property, Serde, TestClock, UnsignedInteger};

use crate::client::NaiaClient;
use crate::protocol::{Body, Fighter, Pos, Stats, TICK_MILLIS, connection, protocol};
use crate::socket::{self, Socket};
use crate::world::{Entity, World};

pub struct NaiaServer {
    server: Server<Entity>,
    /// A record's entity is its id, since both count from zero in the order of the adds.
    world: World,
    socket: Socket,
    scenario: Scenario,
    /// By key.
    rooms: Vec<RoomKey>,
    /// By id.
    room_of: Vec<RoomKey>,
    /// By seat.
    users: Vec<Option<UserKey>>,
}

impl bench_driver::Server for NaiaServer {
    type Client = NaiaClient;

    fn new(scenario: &Scenario) -> Result<Self> {
        TestClock::init(0);
        let config = ServerConfig { require_auth: false, connection: connection(), ..ServerConfig::default() };
        let mut server = Server::new(config, protocol(scenario));
        let socket = Socket::new(Seat(0));
        server.listen(socket.clone());
        let rooms = (0..scenario.keys()).map(|_| server.create_room().key()).collect();
        let (world, users) = (World::default(), vec![None; scenario.clients as usize]);
        Ok(Self { server, world, socket, scenario: scenario.clone(), rooms, room_of: Vec::new(), users })
    }

    fn joined(&mut self) -> usize {
        self.users.iter().flatten().count()
    }

    fn tick(&mut self, ops: &[Op], port: &mut Port) -> Result<()> {
        TestClock::advance(TICK_MILLIS);
        let now = Instant::now();
        self.socket.swap(port);
        self.socket.release(usize::MAX);
        self.server.receive_all_packets();
        self.server.process_all_packets(&mut self.world, &now);
        for user in self.server.take_world_events().read::<ConnectEvent>() {
            self.admit(user);
        }
        self.server.take_tick_events(&now);
        for op in ops {
            self.apply(op).with_context(|| format!("cannot apply {op:?}"))?;
        }
        // Sharing a room is enough to be in scope, so there is nothing to decide.
        self.server.mark_scope_checks_pending_handled();
        self.server.send_all_packets(&mut self.world);
        self.socket.swap(port);
        Ok(())
    }
}

impl NaiaServer {
    fn admit(&mut self, user: UserKey) {
        let seat = socket::seat(&self.server.user(&user).address());
        self.users[seat.index()] = Some(user);
        for key in self.scenario.view(seat) {
            self.server.room_mut(&self.rooms[key.index()]).add_user(&user);
        }
        if self.scenario.sight() == Sight::PerRecord {
            self.server.room_mut(&self.rooms[0]).add_user(&user);
        }
    }

    fn apply(&mut self, op: &Op) -> Option<()> {
        let (server, world) = (&mut self.server, &mut self.world);
        match *op {
            Op::Add(id, ref record, key, _) => {
                let room = self.rooms[key.index()];
                let mut entity = server.spawn_entity(world);
                match &**record {
                    Record::Fighter(fighter) => entity.insert_component(Fighter::pack(fighter)),
                    Record::Wide(fighter, stats) => {
                        entity.insert_component(Fighter::pack(fighter)).insert_component(Stats::pack(*stats))
                    }
                    Record::Body(body) => entity.insert_component(Body::pack(body)),
                }
                .enter_room(&room);
                self.room_of.push(room);
                if self.scenario.sight() == Sight::PerRecord {
                    for user in self.users.iter().flatten() {
                        server.user_scope_mut(user).exclude(&Entity(id.0));
                    }
                }
            }
            Op::Remove(id) => server.entity_mut(world, &Entity(id.0)).despawn(),
            Op::Move(id, pos) => set(&mut world.get_mut::<Fighter>(Entity(id.0))?.pos, Pos::pack(pos)),
            Op::Hp(id, hp) => set(&mut world.get_mut::<Fighter>(Entity(id.0))?.hp, UnsignedInteger::new(hp)),
            Op::Stat(id, index, value) => {
                set(world.get_mut::<Stats>(Entity(id.0))?.properties()[usize::from(index)], value);
            }
            Op::Pose(id, pos, rot) => {
                let body = world.get_mut::<Body>(Entity(id.0))?;
                set(&mut body.place, by_hand::pack_place(pos));
                set(&mut body.rot, by_hand::pack_rot(rot));
            }
            Op::Rekey(id, key) => {
                let new = self.rooms[key.index()];
                let old = std::mem::replace(&mut self.room_of[id.index()], new);
                server.entity_mut(world, &Entity(id.0)).enter_room(&new).leave_room(&old);
            }
            Op::Sight(id, seat, true) => _ = server.user_scope_mut(&self.users[seat.index()]?).include(&Entity(id.0)),
            Op::Sight(id, seat, false) => _ = server.user_scope_mut(&self.users[seat.index()]?).exclude(&Entity(id.0)),
            Op::Announce(_) => return None,
        }
        Some(())
    }
}

/// A write that quantises to the value already there is not a change, as in Lync.
fn set<T: Serde>(property: &mut Property<T>, value: T) {
    if **property != value {
        **property = value;
    }
}
