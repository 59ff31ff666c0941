//! Turning what an entry has to tell into messages.

use crate::Lync;
use bevy_ecs::prelude::*;

/// A system that writes a message for each item that `poll` yields.
pub(crate) fn system<Side: 'static, I: Iterator<Item: Send + Sync + 'static> + 'static>(
    poll: fn(&mut Side) -> I,
) -> impl FnMut(NonSendMut<Side>, MessageWriter<Lync<I::Item>>) {
    move |mut side, mut messages| {
        messages.write_batch(poll(&mut side).map(Lync));
    }
}
