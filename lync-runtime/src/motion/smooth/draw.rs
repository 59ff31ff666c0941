//! An [`Interpolator`] as the way in which a view is drawn, beside the records that the client moves itself.

use super::Interpolator;
use super::curve::Period;
use super::handovers::Circumstances;
use crate::motion::Clocked;
use crate::options::Draw;
use crate::{Client, Replica};
use lync_codec::Record;

impl<T: Record> Interpolator<T> {
    /// The records that are being blended between the two timelines.
    pub(crate) fn handed_over(&self) -> Vec<i64> {
        self.handovers.ids().collect()
    }

    pub(crate) fn cancel_handover(&mut self, id: i64) {
        self.handovers.cancel(id);
    }
}

impl<T: Record> Draw<T> for Interpolator<T> {
    const INTERPOLATES: bool = true;

    fn update(&mut self, replica: &mut Replica<T>, client: &mut Client) {
        self.advance(replica, client);
    }

    #[inline]
    fn get<'a>(&'a self, _: &'a Replica<T>, id: i64) -> Option<&'a T> {
        self.get(id)
    }

    fn iter<'a>(&'a self, _: &'a Replica<T>) -> impl Iterator<Item = (i64, &'a T)> {
        self.iter()
    }

    fn len(&self, _: &Replica<T>) -> usize {
        self.len()
    }

    fn is_leaving(&self, id: i64) -> bool {
        self.is_dying(id)
    }

    fn withdraw(&mut self, id: i64) {
        self.kill(id);
        self.handovers.cancel(id);
    }

    fn gain(&mut self, id: i64) {
        // One that is lost and gained again goes on from where that has left it.
        let drawn = self.handovers.get(id).cloned();
        self.handovers.begin(id, drawn, true);
    }

    fn lose(&mut self, id: i64, local: &T) {
        let drawn = self.handovers.get(id).unwrap_or(local).clone();
        self.handovers.begin(id, Some(drawn), false);
    }

    fn draw_handovers<'a>(&mut self, local: impl Fn(i64) -> Option<&'a T>, replica: &Replica<T>, client: &mut Client) {
        if self.handovers.is_idle() {
            return;
        }
        let (hz, newest) = (client.tick_hz(), client.tick());
        let circumstances = Circumstances {
            is_connected: client.is_connected(),
            newest,
            period: Period::slowest::<T>(hz),
            hz,
            now: client.now(),
            render_time: self.render_time(),
            input_time: client.clock().input_time(),
        };
        let mut handovers = std::mem::take(&mut self.handovers);
        handovers.draw(self, local, replica, &circumstances);
        self.handovers = handovers;
    }

    fn follow_local(&mut self, id: i64, local: Option<&T>) {
        self.handovers.follow_local(id, local);
    }

    #[inline]
    fn in_handover(&self, id: i64) -> Option<&T> {
        self.handovers.get(id)
    }
}
