//! One player's frame: from what they mean to do, to the controls that are predicted and sent.

use crate::{ChangeSeat, Controls, RumbleClient, Vector};
use lync::{Error, prelude::*};

/// What a player means to do in one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Intent {
    /// Forwards at 1, and backwards at -1.
    pub throttle: i8,
    /// To the left at 1, and to the right at -1.
    pub steer: i8,
    /// The point that a gunner aims at.
    pub target: Option<Vector>,
    /// Whether fire is down, or has been since the last frame.
    pub fire: bool,
    /// Whether to change between a car and a turret.
    pub change_seat: bool,
}

/// What a player's machine keeps from frame to frame, besides its client.
#[derive(Default)]
pub struct Seat {
    /// Why the connection ended, once it has.
    pub ended: Option<Reason>,
    controls: Controls,
}

impl Seat {
    /// Runs one frame, at any rate, between the client's `receive` and its `flush`.
    pub fn frame(&mut self, client: &mut RumbleClient, intent: Intent) -> Result<(), Error> {
        for event in client.events() {
            if let ClientEvent::Disconnected { reason } = event {
                self.ended = Some(reason);
            }
        }
        if intent.change_seat && client.is_connected() {
            client.seat_changes.send(&ChangeSeat)?;
        }
        (self.controls.throttle, self.controls.steer) = (intent.throttle.signum(), intent.steer.signum());
        self.controls.aim = intent.target.zip(client.own_turret()).map(|(target, turret)| (target - turret).to_angle());
        self.controls.fire.set(intent.fire);
        client.pitch.input(&self.controls)
    }
}

impl RumbleClient {
    /// Where this player is drawn, while it is a gunner.
    pub fn own_turret(&self) -> Option<Vector> {
        let pose = self.pitch.gunners.world_pose(self.pitch.gunners.own_id()?, &self.pitch.cars).ok()?;
        Some(pose.position.into())
    }
}
