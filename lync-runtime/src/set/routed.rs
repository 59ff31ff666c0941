//! A set whose records are grouped by keys that are not sent.

use super::{ServerSet, View};
use crate::{Config, Entry, Error, Server, ServerEntry, ServerParts};
use lync_codec::{Describer, Record};
use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// A [`Set`](super::Set) whose records the server files under routing keys of type `K`, such as the cells of a map.
///
/// The key is no field, so it costs no bytes and clients never learn it. A key field of `T` counts as an ordinary one.
pub struct Routed<T, K>(PhantomData<(T, K)>);

impl<T: Record, K: Clone + Eq + Hash + Send + 'static> Entry for Routed<T, K> {
    type Server = RoutedSet<T, K>;
    type Client = View<T>;

    const MISTAKE: Option<&'static str> = super::Set::<T>::MISTAKE;

    fn describe(describer: &mut Describer) {
        super::Set::<T>::describe(describer);
    }

    fn server(config: &Config) -> RoutedSet<T, K> {
        RoutedSet(ServerSet::new(config, None))
    }

    fn client() -> View<T> {
        View::new()
    }
}

/// The server's half of [`Routed`]. It dereferences to a [`ServerSet`] for all but adding and routing.
pub struct RoutedSet<T: Record, K>(ServerSet<T, K>);

impl<T: Record, K: Clone + Eq + Hash + Send + 'static> RoutedSet<T, K> {
    /// Stores a record under a key. It fails as [`ServerSet::add`] does.
    pub fn add(&mut self, id: i64, key: K, record: T) -> Result<(), Error> {
        self.0.add_under(id, key, record)
    }

    /// Moves a record to another key, as writing a key field would.
    pub fn route(&mut self, id: i64, key: K) -> Result<(), Error> {
        self.0.row(id).map(|row| self.0.move_row(row, key))
    }
}

impl<T: Record, K> Deref for RoutedSet<T, K> {
    type Target = ServerSet<T, K>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<T: Record, K> DerefMut for RoutedSet<T, K> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<T: Record, K: Eq + Hash + Send + 'static> ServerEntry for RoutedSet<T, K> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        self.0.parts(parts);
    }

    fn flushed(&mut self, server: &mut Server) {
        self.0.flushed(server);
    }
}
