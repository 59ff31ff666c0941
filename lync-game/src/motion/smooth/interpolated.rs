//! Interpolation for entries that are more than one set.

use super::Interpolator;
use lync_codec::{Describer, Record};
use lync_runtime::{Client, ClientEntry, ClientParts, Config, Entry, Server, ServerEntry, ServerParts, View};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

/// Any entry whose client's half dereferences to a [`View`], with that view [drawn](InterpolatedClient::drawn) smoothly
/// as well: `Interpolated<Objects<Crate>>`. Both halves dereference to those of `E`.
pub struct Interpolated<E>(PhantomData<E>);

impl<T: Record, E: Entry<Client: DerefMut<Target = View<T>>>> Entry for Interpolated<E> {
    type Server = InterpolatedServer<E::Server>;
    type Client = InterpolatedClient<T, E::Client>;

    const MISTAKE: Option<&'static str> = E::MISTAKE;

    fn describe(describer: &mut Describer) {
        describer.note("interpolated");
        E::describe(describer);
    }

    fn server(config: &Config) -> Self::Server {
        InterpolatedServer(E::server(config))
    }

    fn client() -> Self::Client {
        InterpolatedClient { half: E::client(), drawn: Interpolator::default() }
    }
}

/// The server's half of [`Interpolated`].
pub struct InterpolatedServer<S>(S);

impl<S: ServerEntry> ServerEntry for InterpolatedServer<S> {
    fn parts<'a>(&'a mut self, parts: &mut ServerParts<'a>) {
        parts.keep_time();
        self.0.parts(parts);
    }

    fn received(&mut self, server: &mut Server) {
        self.0.received(server);
    }

    fn flushing(&mut self, server: &mut Server) {
        self.0.flushing(server);
    }

    fn flushed(&mut self, server: &mut Server) {
        self.0.flushed(server);
    }
}

impl<S> Deref for InterpolatedServer<S> {
    type Target = S;

    fn deref(&self) -> &S {
        &self.0
    }
}

impl<S> DerefMut for InterpolatedServer<S> {
    fn deref_mut(&mut self) -> &mut S {
        &mut self.0
    }
}

/// The client's half of [`Interpolated`].
pub struct InterpolatedClient<T: Record, C> {
    half: C,
    drawn: Interpolator<T>,
}

impl<T: Record, C> InterpolatedClient<T, C> {
    /// The records at the render time. Draw what this client itself moves from `get`, which has no delay.
    pub fn drawn(&self) -> &Interpolator<T> {
        &self.drawn
    }

    /// As [`Interpolator::appearances`].
    pub fn appearances(&mut self) -> impl Iterator<Item = super::Appearance<T>> + use<T, C> {
        self.drawn.appearances()
    }
}

impl<T: Record, C: ClientEntry + DerefMut<Target = View<T>>> ClientEntry for InterpolatedClient<T, C> {
    fn parts<'a>(&'a mut self, parts: &mut ClientParts<'a>) {
        self.half.parts(parts);
    }

    fn received(&mut self, client: &mut Client) {
        self.half.received(client);
        self.drawn.update(&mut self.half, client);
    }

    fn flushing(&mut self, client: &mut Client) {
        self.half.flushing(client);
    }
}

impl<T: Record, C> Deref for InterpolatedClient<T, C> {
    type Target = C;

    fn deref(&self) -> &C {
        &self.half
    }
}

impl<T: Record, C> DerefMut for InterpolatedClient<T, C> {
    fn deref_mut(&mut self) -> &mut C {
        &mut self.half
    }
}
