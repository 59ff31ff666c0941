//! The client in a browser, over WebTransport.

mod connection;
mod dial;
mod frames;
mod js;
mod side_stream;
mod transport;

pub use frames::{Frame, every_frame};
pub use transport::WebTransport;
