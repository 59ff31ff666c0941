//! Sets that are drawn between ticks: [`Interpolator`] on the client, and [`History`] on the server.

mod column;
mod curve;
mod frame;
mod history;
mod interpolated;
mod interpolator;
mod steps;
mod support;

pub use history::{History, Rewound};
pub use interpolated::{Interpolated, InterpolatedClient, InterpolatedServer};
pub use interpolator::{Appearance, Interpolator};

use super::{Input, numbers};
use lync_codec::{Describer, Record};
use lync_runtime::{Client, ClientEntry, ClientParts, Config, Entry, RoutedSet, Set, View};
use lync_runtime::{Server, ServerEntry, ServerParts, ServerSet};
use std::hash::Hash;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// A [`Set`] that clients draw smoothly, and that the server can rewind to what a player saw.
///
/// Mark the fields that move `linear`, `angular` or `spherical`. `E` is the entry underneath, as in
/// `Smooth<Crate, Routed<Crate, Cell>>`.
pub struct Smooth<T, E = Set<T>>(PhantomData<(T, E)>);

impl<T: Record, E: Entry<Client = View<T>, Server: HoldsSet<T>>> Entry for Smooth<T, E> {
    type Server = SmoothSet<T, E::Server>;
    type Client = SmoothView<T>;

    const MISTAKE: Option<&'static str> = E::MISTAKE;

    fn describe(describer: &mut Describer) {
        describer.note("smooth");
        E::describe(describer);
        for field in numbers::blended::<T>().iter() {
            let blend = format!("{:?}", T::BLENDS[field]).to_lowercase();
            describer.field(T::FIELDS[field].name, |describer| describer.note(blend));
        }
    }

    fn server(config: &Config) -> Self::Server {
        SmoothSet { set: E::server(config), history: History::default() }
    }

    fn client() -> SmoothView<T> {
        SmoothView { view: E::client(), drawn: Interpolator::default() }
    }
}

/// The server's half of an entry that is one set of `T`.
pub trait HoldsSet<T: Record>: ServerEntry {
    /// What groups the set's records.
    type Key: Clone + Eq + Hash + Send + 'static;

    /// The set.
    fn as_set(&self) -> &ServerSet<T, Self::Key>;

    /// The set, to write to.
    fn as_set_mut(&mut self) -> &mut ServerSet<T, Self::Key>;
}

impl<T: Record, K: Clone + Eq + Hash + Send + 'static> HoldsSet<T> for ServerSet<T, K> {
    type Key = K;

    fn as_set(&self) -> &Self {
        self
    }

    fn as_set_mut(&mut self) -> &mut Self {
        self
    }
}

impl<T: Record, K: Clone + Eq + Hash + Send + 'static> HoldsSet<T> for RoutedSet<T, K> {
    type Key = K;

    fn as_set(&self) -> &ServerSet<T, K> {
        self
    }

    fn as_set_mut(&mut self) -> &mut ServerSet<T, K> {
        self
    }
}

/// The server's half of [`Smooth`]. It dereferences to the set.
pub struct SmoothSet<T: Record, S = ServerSet<T>> {
    set: S,
    history: History<T>,
}

impl<T: Record, S> SmoothSet<T, S> {
    /// The records as this input's player was drawing them. The input can come from any entry.
    pub fn seen_by<I>(&self, input: &Input<I>) -> Rewound<'_, T> {
        self.history.seen_by(input)
    }

    /// What the set has published lately.
    pub fn history(&self) -> &History<T> {
        &self.history
    }
}

impl<T: Record, S> Deref for SmoothSet<T, S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.set
    }
}

impl<T: Record, S> DerefMut for SmoothSet<T, S> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.set
    }
}

impl<T: Record, S: HoldsSet<T>> ServerEntry for SmoothSet<T, S> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        parts.keep_time();
        self.set.parts(parts);
    }

    fn received(&mut self, server: &mut Server) {
        self.set.received(server);
    }

    fn flushing(&mut self, server: &mut Server) {
        self.set.flushing(server);
    }

    fn flushed(&mut self, server: &mut Server) {
        self.history.record(self.set.as_set(), server);
        self.set.flushed(server);
    }
}

/// The client's half of [`Smooth`]. It dereferences to an [`Interpolator`], so `get` and `iter` give what to draw.
pub struct SmoothView<T: Record> {
    view: View<T>,
    drawn: Interpolator<T>,
}

impl<T: Record> SmoothView<T> {
    /// The latest values that have arrived, with no delay.
    pub fn latest(&self) -> &View<T> {
        &self.view
    }

    /// The same, to read its [changes](View::changes).
    pub fn latest_mut(&mut self) -> &mut View<T> {
        &mut self.view
    }

    /// As [`Interpolator::appearances`].
    pub fn appearances(&mut self) -> impl Iterator<Item = Appearance<T>> + use<T> {
        self.drawn.appearances()
    }
}

impl<T: Record> Deref for SmoothView<T> {
    type Target = Interpolator<T>;

    fn deref(&self) -> &Interpolator<T> {
        &self.drawn
    }
}

impl<T: Record> ClientEntry for SmoothView<T> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.view.parts(parts);
    }

    fn received(&mut self, client: &mut Client) {
        self.drawn.update(&mut self.view, client);
    }
}
