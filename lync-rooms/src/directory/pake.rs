//! How a guest asks a host on its LAN whether it has a code, without telling it the code.
//!
//! Any machine can answer a search, and a code has too few bits to hide behind a hash. So the two run SPAKE2, a
//! password-authenticated key exchange, which gives them the same key only if they have the same code. Each then
//! confirms its key, the guest first. A peer without the code can test one guess in each exchange, and none offline.
//!
//! The key also depends on the game's name and on the host's TLS key, which the connection has proved. So a host that
//! passes the guest's messages on to the real one gets nothing either.

use crate::Code;
use lync_derive::Codec;
use lync_net::Ticket;
use ring::hmac;
use spake2::{Ed25519Group, Identity, Password, Spake2};

/// One side's SPAKE2 message: a byte for the side, and a point of the curve.
#[derive(Codec, Clone, Debug)]
#[lync(crate = crate::api)]
pub(crate) struct KeyShare(#[lync(len(33..=33))] Vec<u8>);

/// Shows that its sender has the key.
#[derive(Codec, Clone, Debug)]
#[lync(crate = crate::api)]
pub(crate) struct Confirmation(#[lync(len(32..=32))] Vec<u8>);

#[derive(Clone, Copy)]
pub(super) enum Role {
    Guest,
    Host,
}

/// All that a guest and a host must agree on to get the same key.
pub(super) struct Credentials {
    code: Password,
    game: Identity,
    host: Identity,
}

/// An exchange that waits for the peer's share.
pub(super) struct KeyExchange(Spake2<Ed25519Group>);

pub(super) struct SessionKey(hmac::Key);

impl Credentials {
    /// `directory` is the ticket of the directory inside the host.
    pub fn new(code: Code, game: &str, directory: &Ticket) -> Self {
        Self {
            code: Password::new(code.to_string()),
            game: Identity::new(game.as_bytes()),
            host: Identity::new(directory.key_hash().map_or(&[], |hash| hash)),
        }
    }

    pub fn start(&self, role: Role) -> (KeyExchange, KeyShare) {
        let (state, share) = match role {
            Role::Guest => Spake2::start_a(&self.code, &self.game, &self.host),
            Role::Host => Spake2::start_b(&self.code, &self.game, &self.host),
        };
        (KeyExchange(state), KeyShare(share))
    }
}

impl KeyExchange {
    /// `None` if the share is malformed.
    pub fn finish(self, peer: &KeyShare) -> Option<SessionKey> {
        Some(SessionKey(hmac::Key::new(hmac::HMAC_SHA256, &self.0.finish(&peer.0).ok()?)))
    }
}

impl SessionKey {
    pub fn confirm(&self, role: Role) -> Confirmation {
        Confirmation(hmac::sign(&self.0, &[role as u8]).as_ref().to_vec())
    }

    pub fn is_confirmed_by(&self, role: Role, confirmation: &Confirmation) -> bool {
        hmac::verify(&self.0, &[role as u8], &confirmation.0).is_ok()
    }
}
