//! Packets, queries and the limits on clients.

/// Makes each of these functions a test on the simulator at 25% loss, and another on real sockets.
macro_rules! everywhere {
    ($($test:ident),* $(,)?) => {
        mod simulated {
            $(#[test] fn $test() { (0..3).for_each(|seed| super::$test(&mut crate::rig::Rig::simulated(seed))) })*
        }
        #[cfg(feature = "net")]
        mod on_sockets {
            $(#[test] fn $test() { super::$test(&mut crate::rig::Rig::on_sockets()) })*
        }
    };
}

mod game;
mod leaving;
mod limits;
mod newest;
mod order;
mod packets;
mod queries;
mod queues;
mod recipients;
#[cfg(feature = "net")]
#[allow(dead_code, reason = "these tests only lose packets")]
#[path = "../behaviour/sockets/relay.rs"]
mod relay;
mod rig;
mod trust;
