//! Lync in a real headless browser. These need one and Rust's WebAssembly target, so they run only when asked for:
//! `cargo test --test browser`.

mod admission;
mod background;
mod browser;
#[path = "probe/src/fair.rs"]
mod fair;
mod firefox;
mod playing;
#[path = "../behaviour/sockets/relay.rs"]
#[allow(dead_code, reason = "these tests spoil a path in only some of the ways")]
mod relay;
mod rig;
#[path = "../../examples/common/site.rs"]
mod site;
