//! Arena with clients that interpolate.

use lync::motion::{Smooth, SmoothSet};
use lync::{Replica, schema};

use crate::records::{Fighter, Stored};
use crate::schemas::Game;

#[schema]
pub struct Drawn {
    pub records: Smooth<Fighter>,
}

impl Game for Drawn {
    type Record = Fighter;
    type Set = SmoothSet<Fighter>;

    fn set(server: &mut Self::Server) -> &mut Self::Set {
        &mut server.records
    }

    fn view(client: &mut Self::Client) -> &mut Replica<Fighter> {
        client.records.latest_mut()
    }

    fn read(client: &mut Self::Client) -> u64 {
        client.records.redrawn().filter_map(|(_, record)| record.map(Stored::glance)).count() as u64
    }
}
