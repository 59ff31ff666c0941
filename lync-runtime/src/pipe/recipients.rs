//! Who gets a message, which is settled at its flush.

use crate::To;
use crate::ids::Seat;
use crate::server::Roster;
use crate::set::{Fanout, RecordStore};
use lync_codec::__private::{SetNumber, Target};
use lync_codec::ClientId;
use std::any::Any;
use std::sync::Arc;

/// Those who get a message or see a key: anything that makes a [`To`], or the viewers of a key or record.
///
/// It names them without listing them. The list is made at the flush, by the groups, keys and audiences that the
/// flush goes by, so a message about a record reaches just those who then hold that record.
#[derive(Clone, Debug)]
pub struct Recipients {
    pub(crate) to: To,
    /// If there is one, only those in `to` who also see this.
    pub(crate) subject: Option<Subject>,
}

/// Something in a set that clients may see.
#[derive(Clone, Debug)]
pub(crate) enum Subject {
    Key(SetNumber, Arc<dyn Any + Send + Sync>),
    Record(Target),
}

impl Subject {
    pub fn set(&self) -> SetNumber {
        match self {
            Self::Key(set, _) | Self::Record(Target { set, .. }) => *set,
        }
    }

    /// The audience that the coming flush will give it.
    fn audience<'a>(&self, fanout: &'a Fanout, store: &dyn RecordStore) -> Option<&'a To> {
        let key = match self {
            Self::Key(_, name) => store.find_last_key(&**name),
            Self::Record(target) => Some(fanout.last_key(store.last_row(*target)?)?),
        };
        Some(fanout.audience(key))
    }
}

impl Recipients {
    pub(crate) fn seeing(subject: Subject) -> Self {
        Self { to: To::All, subject: Some(subject) }
    }

    /// The same, but never this client: everyone who sees the shot except the shooter, say.
    #[must_use]
    pub fn without(self, client: ClientId) -> Self {
        Self { to: self.to.without(client), ..self }
    }

    /// Replaces `seats` with the clients that are in it. The sets must not have published this tick yet.
    pub(crate) fn resolve(&self, sets: &[(&mut Fanout, &mut dyn RecordStore)], roster: &Roster, seats: &mut Vec<Seat>) {
        let Some(subject) = &self.subject else { return self.to.resolve(roster, seats) };
        let audience = sets.get(subject.set().index()).and_then(|(fanout, store)| subject.audience(fanout, &**store));
        audience.unwrap_or(&To::Nobody).resolve(roster, seats);
        seats.retain(|&seat| self.to.includes(seat, roster));
    }
}

impl<T: Into<To>> From<T> for Recipients {
    fn from(to: T) -> Self {
        Self { to: to.into(), subject: None }
    }
}
