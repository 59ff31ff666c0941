//! Sets that are drawn between ticks: [`Interpolator`] on the client, and [`History`] on the server.

mod column;
mod curve;
mod draw;
mod frame;
mod handover;
mod handovers;
mod history;
mod interpolator;
mod sight;
mod steps;
mod support;

pub use history::{History, KeepsHistory, Rewound};
pub use interpolator::{Appearance, Interpolator};

use super::{Input, Moment, numbers};
use crate::options::{ByServer, Keys, OwnerRole, RecordKeys, Rewind};
use crate::{ServerSet, Set, SetEntry, View};
use lync_codec::{Describer, Record};
use std::marker::PhantomData;

/// A set that clients draw smoothly, and that the server can rewind to what a player saw: both [`Interpolated`] and
/// [`Rewindable`].
///
/// Mark the fields that move `linear`, `angular` or `spherical`. `E` is the set underneath, as in
/// `Smooth<Crate, Routed<Crate, Cell>>` or `Smooth<Crate, Objects<Crate>>`.
pub struct Smooth<T, E = Set<T>>(PhantomData<(T, E)>);

crate::set::entry_of_spelling!(Smooth<T, E>);

impl<T: Record, E: SetEntry<Record = T>> SetEntry for Smooth<T, E> {
    type Record = T;
    type Keys = E::Keys;
    type Role = E::Role;
    type Rewind = History<T>;
    type Draw = Interpolator<T>;

    const IS_LOCATED: bool = E::IS_LOCATED;
    const CONFLICT: Option<&'static str> = E::CONFLICT;

    fn describe_set(describer: &mut Describer) {
        describer.note("smooth");
        E::describe_set(describer);
        for field in numbers::blended::<T>().iter() {
            let blend = format!("{:?}", T::BLENDS[field]).to_lowercase();
            describer.field(T::FIELDS[field].name, |describer| describer.note(blend));
        }
    }
}

/// Any set, drawn smoothly by its clients. The server keeps no history for it: `Interpolated<Objects<Crate>>`.
pub struct Interpolated<E>(PhantomData<E>);

crate::set::entry_of_spelling!(Interpolated<E>);

impl<E: SetEntry> SetEntry for Interpolated<E> {
    type Record = E::Record;
    type Keys = E::Keys;
    type Role = E::Role;
    type Rewind = E::Rewind;
    type Draw = Interpolator<E::Record>;

    const IS_LOCATED: bool = E::IS_LOCATED;
    const CONFLICT: Option<&'static str> = E::CONFLICT;

    fn describe_set(describer: &mut Describer) {
        describer.note("interpolated");
        E::describe_set(describer);
    }
}

/// Any set, with a history that the server can rewind. Lync does not interpolate it, so it is for a game that draws the
/// set at the [render time](super::Clock::render_time) by its own means, or does not draw it at all.
pub struct Rewindable<E>(PhantomData<E>);

crate::set::entry_of_spelling!(Rewindable<E>);

impl<E: SetEntry> SetEntry for Rewindable<E> {
    type Record = E::Record;
    type Keys = E::Keys;
    type Role = E::Role;
    type Rewind = History<E::Record>;
    type Draw = E::Draw;

    const IS_LOCATED: bool = E::IS_LOCATED;
    const CONFLICT: Option<&'static str> = E::CONFLICT;

    /// A history makes no difference to clients.
    fn describe_set(describer: &mut Describer) {
        E::describe_set(describer);
    }
}

/// The server's half of [`Smooth`].
pub type SmoothSet<T, K = RecordKeys> = ServerSet<T, K, ByServer, History<T>>;

/// The client's half of [`Smooth`].
pub type SmoothView<T> = View<T, ByServer, Interpolator<T>>;

impl<T: Record, K: Keys<T>, C: OwnerRole<T>, H: Rewind<T>> ServerSet<T, K, C, H> {
    /// The records as this input's player was drawing them: those that it could see, in the past, and those that it
    /// moves itself as they are now. The input can come from any entry.
    pub fn seen_by<I>(&self, input: &Input<I>) -> Rewound<'_, T>
    where
        H: KeepsHistory<T>,
    {
        let own = C::moved_by(self, input.client()).filter(|&id| self.is_seen_by(id, input.client()));
        let others = match C::predicts_all(&self.control, input.client()) {
            true => self.history().latest_for(input),
            false => self.history().seen_by(input),
        };
        others.with_own(own.filter_map(|id| Some((id, self.get(id)?))))
    }

    /// What the set has published lately.
    pub fn history(&self) -> &History<T>
    where
        H: KeepsHistory<T>,
    {
        self.history.history()
    }
}

impl<T: Record, C: OwnerRole<T>> View<T, C, Interpolator<T>> {
    /// Every record at the render time, even those that this client moves itself.
    pub fn drawn(&self) -> &Interpolator<T> {
        &self.drawing
    }

    /// As [`Interpolator::render_time`].
    pub fn render_time(&self) -> Moment {
        self.drawing.render_time()
    }

    /// As [`iter`](Self::iter), without the records that this client moves itself.
    pub fn others(&self) -> impl Iterator<Item = (i64, &T)> {
        self.remote()
    }

    /// As [`Interpolator::appearances`]. The client's own records are among them, at the time when the others' would
    /// be.
    pub fn appearances(&mut self) -> impl Iterator<Item = Appearance<T>> + use<T, C> {
        C::appearances(self).unwrap_or_else(|| self.drawing.appearances().collect()).into_iter()
    }

    /// As [`Interpolator::redrawn`]. The records that this client has moved itself are among them.
    pub fn redrawn(&self) -> impl Iterator<Item = (i64, Option<&T>)> {
        let others = self.drawing.redrawn().filter(|(id, _)| self.local(*id).is_none());
        let others = others.filter(|(id, _)| self.drawing.handovers.get(*id).is_none());
        let own = C::redrawn_local_ids(&self.control).chain(self.drawing.handovers.ids());
        others.chain(own.map(|id| (id, self.get(id))))
    }

    /// As [`Interpolator::frames`].
    pub fn frames(&self) -> u64 {
        self.drawing.frames()
    }

    /// As [`Interpolator::extrapolated`].
    pub fn extrapolated(&self) -> usize {
        self.drawing.extrapolated()
    }
}
