//! One end of a connection, the same for servers and clients: frames, datagrams and their acknowledgements.

mod acks;
mod control;
mod flight;
mod frames;
mod messages;
pub(crate) mod numbers;
mod packer;
mod peer;
mod time;

pub(crate) use control::{Control, Hello, Welcome};
pub(crate) use flight::Token;
pub(crate) use frames::{Frame, FrameWriter};
pub(crate) use messages::{Message, MessageQueue, QueueMark};
pub(crate) use numbers::{ReadNumbers, WriteNumbers, gamma, gamma_bits};
pub(crate) use packer::{Buffers, Packer};
pub(crate) use peer::{BodyHeader, FRAMES_PER_ACK, Peer, next_section, take_message};
pub(crate) use time::Waiting;
