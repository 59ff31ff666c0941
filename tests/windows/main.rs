//! The tests of sockets and rooms, as one program for Windows. `.ci/windows` runs it under Wine.
#![cfg(windows)]

#[path = "../behaviour"]
mod behaviour {
    mod sockets;
}
mod private_file;
#[path = "../rooms/main.rs"]
mod rooms;

// The tests of rooms look for it at the root.
use rooms::common;
