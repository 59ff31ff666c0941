//! A schema for each shape of record and way of choosing viewers, so that no run pays for another's sets.

use anyhow::{Context, Result, bail};
use bench_driver::Key;
use lync::motion::{Smooth, SmoothSet};
use lync::options::{ByServer, Keys, NoHistory, RecordKeys, Rewind, RouteKeys};
use lync::{Change, ClientId, Replica, Routed, RoutedSet, Schema, ServerSet, Set, To, ToClients, View, schema};

use crate::records::{Body, Fighter, Lurker, Stored, WideFighter, WideLurker};

/// A schema of one set, and perhaps one message.
pub trait Game: Schema {
    type Record: Stored;
    type Set: Filing<Self::Record>;

    fn set(server: &mut Self::Server) -> &mut Self::Set;
    fn view(client: &mut Self::Client) -> &mut Replica<Self::Record>;

    /// Reads the records that have changed, and counts them.
    fn read(client: &mut Self::Client) -> u64 {
        let mut reads = 0;
        for change in Self::view(client).changes() {
            if let Change::Added { record, .. } | Change::Changed { record, .. } = change {
                record.glance();
            }
            reads += 1;
        }
        reads
    }

    fn announce(_server: &mut Self::Server, _text: &[u8; 20]) -> Result<()> {
        bail!("the schema has no messages")
    }

    /// Reads the announcements that have arrived, and counts them.
    fn listen(_client: &mut Self::Client) -> u64 {
        0
    }
}

/// The server's half of `Smooth`, with plain clients. They share the server's core here, so clients that did more
/// than those of `arena` would leave it colder caches, and that would pass for the cost of history.
pub enum Remembered {}

impl lync::Entry for Remembered {
    type Server = <Smooth<Fighter> as lync::Entry>::Server;
    type Client = View<Fighter>;

    fn describe(describer: &mut lync::codec::Describer) {
        Smooth::<Fighter>::describe(describer);
    }

    fn server(config: &lync::Config) -> Self::Server {
        Smooth::<Fighter>::server(config)
    }

    fn client() -> View<Fighter> {
        Set::<Fighter>::client()
    }
}

/// Writes each schema and its [`Game`]. After a set's entry comes the type through which the server writes it.
macro_rules! games {
    ($($name:ident: $record:ty, $entry:ty => $set:ty $(, $field:ident: $message:ty { $($method:item)* })?;)*) => {$(
        #[schema]
        pub struct $name {
            pub records: $entry,
            $(pub $field: $message,)?
        }

        impl Game for $name {
            type Record = $record;
            type Set = $set;

            fn set(server: &mut Self::Server) -> &mut Self::Set {
                &mut server.records
            }

            fn view(client: &mut Self::Client) -> &mut Replica<$record> {
                client.records.latest_mut()
            }

            $($($method)*)?
        }
    )*};
}

games! {
    Open: Fighter, Set<Fighter> => ServerSet<Fighter>;
    Keyed: Fighter, Routed<Fighter, Key> => RoutedSet<Fighter, Key>;
    Foggy: Lurker, Set<Lurker> => ServerSet<Lurker>;
    OpenWide: WideFighter, Set<WideFighter> => ServerSet<WideFighter>;
    KeyedWide: WideFighter, Routed<WideFighter, Key> => RoutedSet<WideFighter, Key>;
    FoggyWide: WideLurker, Set<WideLurker> => ServerSet<WideLurker>;
    Match: Body, Set<Body> => ServerSet<Body>;
    Rewindable: Fighter, Remembered => SmoothSet<Fighter>;
    // The set is there because bevy_replicon runs its replication beside its events.
    Announcing: Fighter, Set<Fighter> => ServerSet<Fighter>, announcements: ToClients<[u8; 20]> {
        fn announce(server: &mut Self::Server, text: &[u8; 20]) -> Result<()> {
            Ok(server.announcements.send(To::All, text)?)
        }

        fn listen(client: &mut Self::Client) -> u64 {
            client.announcements.messages().map(std::hint::black_box).count() as u64
        }
    };
}

/// The calls that depend on how a set is keyed. A script asks only for those that its set has.
pub trait Filing<T: Stored> {
    type Keys: Keys<T>;
    type Rewind: Rewind<T>;

    fn records(&mut self) -> &mut ServerSet<T, Self::Keys, ByServer, Self::Rewind>;
    fn file(&mut self, id: i64, key: Key, record: T) -> Result<()>;

    fn routed(&mut self) -> Result<&mut RoutedSet<T, Key>> {
        bail!("the set has no routing keys")
    }

    fn set_sight(&mut self, _id: i64, _client: ClientId, _is_shown: bool) -> Result<()> {
        bail!("the set is not keyed by id")
    }
}

impl<T: Stored, H: Rewind<T>> Filing<T> for ServerSet<T, RecordKeys, ByServer, H>
where
    T::Key: KeyOfId,
{
    type Keys = RecordKeys;
    type Rewind = H;

    fn records(&mut self) -> &mut Self {
        self
    }

    fn file(&mut self, id: i64, _: Key, record: T) -> Result<()> {
        Ok(self.add(id, record)?)
    }

    fn set_sight(&mut self, id: i64, client: ClientId, is_shown: bool) -> Result<()> {
        let key = T::Key::of(id).context("the set is not keyed by id")?;
        if is_shown {
            self.show(key, client)
        } else {
            self.hide(key, client)
        }
        Ok(())
    }
}

/// The key of a record with this id, in a set that is keyed by id.
pub trait KeyOfId: Sized {
    fn of(id: i64) -> Option<Self>;
}

impl KeyOfId for () {
    fn of(_: i64) -> Option<Self> {
        None
    }
}

impl KeyOfId for i64 {
    fn of(id: i64) -> Option<Self> {
        Some(id)
    }
}

impl<T: Stored> Filing<T> for RoutedSet<T, Key> {
    type Keys = RouteKeys<Key>;
    type Rewind = NoHistory;

    fn records(&mut self) -> &mut Self {
        self
    }

    fn file(&mut self, id: i64, key: Key, record: T) -> Result<()> {
        Ok(self.add(id, key, record)?)
    }

    fn routed(&mut self) -> Result<&mut Self> {
        Ok(self)
    }
}
