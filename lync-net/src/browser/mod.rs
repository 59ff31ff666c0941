//! The client in a browser, over WebTransport.

mod dial;
mod frames;
mod js;
mod line;
mod transport;

pub use frames::{Frame, every_frame};
pub use transport::WebTransport;
