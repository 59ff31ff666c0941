//! One player's frame: from what they mean to do, to what there is to draw.

use crate::{Controls, MAX_LINE, News, Request, ShooterClient, Shot, Vec2, Weapon, level};
use lync::{Error, prelude::*};
use std::collections::VecDeque;
use std::time::Duration;

const TRACER_TIME: Duration = Duration::from_millis(150);
const KEPT_NEWS: usize = 50;

/// What a player means to do in one frame.
#[derive(Clone, Copy, Debug, Default)]
pub struct Intent {
    /// The way to run.
    pub run: Vec2,
    /// The point to aim at, or none to keep the aim.
    pub target: Option<Vec2>,
    /// Whether fire was pressed since the last frame.
    pub fire: bool,
}

/// A shot that is being drawn.
#[derive(Clone, Copy, Debug)]
pub struct Tracer {
    /// The shot.
    pub shot: Shot,
    /// From 1, when it is new, to 0.
    pub strength: f32,
    fired: Duration,
}

/// A client, and what it has to show. Draw `client.fighters` and `client.weapons` after each frame.
pub struct Seat {
    /// Attach a transport to it.
    pub client: ShooterClient,
    /// The recent shots.
    pub tracers: Vec<Tracer>,
    /// The recent news, oldest first.
    pub news: VecDeque<News>,
    /// Why the connection ended, once it has.
    pub ended: Option<Reason>,
    enter: Request,
    controls: Controls,
}

impl Seat {
    /// A player who enters under this name as soon as the client connects. It fails if the name does not fit.
    pub fn new(name: &str) -> Result<Self, Error> {
        let enter = Request::Enter(name.to_owned());
        lync::encode(&enter)?;
        let (client, tracers, news, ended, controls) = Default::default();
        Ok(Self { client, tracers, news, ended, enter, controls })
    }

    /// Runs one frame, at any rate. `intent` gets the client when it is up to date, as a bot needs.
    pub fn frame(&mut self, intent: impl FnOnce(&ShooterClient) -> Intent) -> Result<(), Error> {
        self.client.receive();
        for event in self.client.events() {
            match event {
                ClientEvent::Connected { .. } if self.client.is_connected() => {
                    self.ended = None;
                    self.client.requests.send(&self.enter)?;
                }
                ClientEvent::Disconnected { reason } => self.ended = Some(reason),
                _ => {}
            }
        }
        self.news.extend(self.client.news.messages().map(|news| news.message));
        self.news.drain(..self.news.len().saturating_sub(KEPT_NEWS));

        let Intent { run, target, fire } = intent(&self.client);
        (self.controls.run, self.controls.target) = (run, target);
        if fire {
            self.controls.fire.tap();
        }
        self.client.fighters.input(&self.controls)?;
        self.trace(fire);
        self.client.flush();
        Ok(())
    }

    /// Tells everyone as much of `text` as fits in a line.
    pub fn say(&mut self, text: &str) -> Result<(), Error> {
        let text = text.trim();
        let line = &text[..text.floor_char_boundary(MAX_LINE)];
        if line.is_empty() { Ok(()) } else { self.client.requests.send(&Request::Say(line.to_owned())) }
    }

    fn trace(&mut self, fired_now: bool) {
        let (now, fighters) = (self.client.now(), &self.client.fighters);
        let fires = fired_now && self.client.own_weapon().is_some_and(Weapon::is_loaded);
        // The player's own shot shows at once, and the server will judge it against the same picture.
        let shooter = fighters.own_id().zip(fighters.own()).filter(|_| fires);
        let own = shooter.map(|(id, own)| level::shoot((id, own.pos), self.controls.direction(own), fighters.iter()).0);
        let shots = self.client.shots.messages().map(|shot| shot.message).chain(own);
        self.tracers.extend(shots.map(|shot| Tracer { shot, strength: 1.0, fired: now }));
        self.tracers.retain_mut(|tracer| {
            tracer.strength = 1.0 - (now - tracer.fired).div_duration_f32(TRACER_TIME);
            tracer.strength > 0.0
        });
    }
}
