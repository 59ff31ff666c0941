//! Who gets a message, which is settled at its flush.

use crate::To;
use crate::ids::Seat;
use crate::server::Roster;
use crate::set::{AudienceRef, Fanout, RecordStore};
use lync_codec::ClientId;

/// Those who get a message: anything that makes a [`To`], or the viewers of a key or record.
///
/// It names them without listing them. The list is made at the flush, by the groups, keys and audiences that the
/// flush goes by, so a message about a record reaches just those who then hold that record.
#[derive(Clone, Debug)]
pub struct Recipients {
    to: To,
    /// If there is one, only those in `to` who also see this.
    sighting: Option<AudienceRef>,
}

impl Recipients {
    pub(crate) fn seeing(sighting: AudienceRef) -> Self {
        Self { to: To::All, sighting: Some(sighting) }
    }

    /// The same, but never this client: everyone who sees the shot except the shooter, say.
    #[must_use]
    pub fn without(self, client: ClientId) -> Self {
        Self { to: self.to.without(client), ..self }
    }

    /// Replaces `seats` with the clients that are in it. The sets must not have published this tick yet.
    pub(crate) fn resolve(&self, sets: &[(&mut Fanout, &mut dyn RecordStore)], roster: &Roster, seats: &mut Vec<Seat>) {
        let Some(sighting) = &self.sighting else { return self.to.resolve(roster, seats) };
        let audience = sets.iter().find_map(|(fanout, source)| fanout.viewers_of(sighting, &**source));
        audience.unwrap_or(&To::Nobody).resolve(roster, seats);
        seats.retain(|&seat| self.to.includes(seat, roster));
    }
}

impl<T: Into<To>> From<T> for Recipients {
    fn from(to: T) -> Self {
        Self { to: to.into(), sighting: None }
    }
}
