//! Inputs: every press and release reaches the server's game exactly once and in order, nothing else makes one, and
//! the player's own screen never shows one undone.

use crate::plan::ms;
use crate::planted::Plant;
use crate::schema::{GameClient, Keys};
use crate::stage::{RESUME, Stage};
use lync::Tick;
use lync::motion::Input;
use std::collections::VecDeque;
use std::time::Duration;

/// The silence after which the server lets go of a player's controls. It counts ticks, which after a stall come in a burst.
const SILENCE: Duration = ms(500);
/// The age at which a press that has not reached the server's game may expire.
const EXPIRY: Duration = ms(2000);
/// The longest frame that is not a stall.
const STALL: Duration = ms(250);

/// One player's hands, on one connection.
#[derive(Default)]
pub struct Hands {
    pub keys: Keys,
    buttons: [Presses; 2],
    /// Until when a menu is open, and the game gives the default input.
    menu_until: Duration,
    /// When the server last had an input of the player's own.
    heard_in: Tick,
    /// The record that it drives and the presses that this showed in the last frame.
    shown: Option<(i64, u32)>,
    /// When one of its presses was last allowed to expire, or it was given another record to drive.
    pub excused_at: Duration,
}

#[derive(Default)]
struct Presses {
    is_down: bool,
    /// When each press was made that the server's game has not had.
    owed: VecDeque<Duration>,
    /// How many more were made, which may have expired.
    old: usize,
    made_at: Duration,
    is_down_on_server: bool,
}

impl Hands {
    /// Moves the fingers, and returns the input of this frame.
    pub fn play(&mut self, stage: &mut Stage, player: usize) -> Keys {
        if stage.now < self.menu_until {
            return Keys { aims: self.keys.aims, ..Keys::default() };
        }
        self.keys.run = stage.is_playing && self.keys.run != stage.happens(if self.keys.run { 0.2 } else { 1.5 });
        for (number, (button, presses)) in self.keys.buttons.iter_mut().zip(&mut self.buttons).enumerate() {
            if presses.is_down {
                presses.is_down = stage.is_playing && !stage.happens(4.0);
                button.set(presses.is_down);
            } else if stage.happens(2.0) {
                trace!("{:.3?} player {player} presses button {number}", stage.now);
                // A game learns of a press only in the frame after it, and Lync dates it to the start of that wait.
                presses.owed.push_back(stage.now - stage.players[player].frame.min(STALL));
                (presses.is_down, presses.made_at) = (stage.random.bool(), stage.now);
                if stage.has(Plant::SwallowedPress) && stage.random.u8(..4) == 0 {
                    presses.is_down = false;
                } else if presses.is_down {
                    button.set(true);
                } else {
                    button.tap();
                }
            } else if stage.has(Plant::GhostPress) && stage.happens(1.0) {
                button.tap();
            }
        }
        if self.buttons.iter().all(|presses| !presses.is_down) && stage.happens(0.2) {
            trace!("{:.3?} player {player} opens the menu", stage.now);
            self.menu_until = stage.now + ms(300);
        }
        self.keys.clone()
    }

    /// Checks the player's own record, which counts the presses of the first button.
    pub fn check_screen(&mut self, stage: &mut Stage, client: &GameClient) {
        let mut shown = client.heroes.own_id().zip(client.heroes.own().map(|hero| hero.presses));
        if stage.has(Plant::UndonePress) && stage.happens(2.0) {
            shown = shown.map(|(id, presses)| (id, presses.saturating_sub(1)));
        }
        if let (Some((id, presses)), Some((last_id, before))) = (shown, std::mem::replace(&mut self.shown, shown)) {
            // A press that expires is undone. So is one that was shown on a record which the server has since taken
            // from the player, and counts on the next.
            let is_excused = stage.now < self.excused_at + EXPIRY || self.buttons[0].old > 0 || stage.is_shut_down;
            expect!(
                stage,
                id != last_id || presses >= before || is_excused,
                Undone,
                "{before} presses became {presses}"
            );
        }
    }

    /// Checks what the server's game gets in one tick.
    pub fn check_input(&mut self, stage: &mut Stage, player: usize, input: &Input<Keys>) {
        trace!(
            "{:.3?} input of player {player}: {:?} {:?}, repeated: {}",
            stage.now,
            input.run,
            input.buttons,
            input.is_repeated()
        );
        let may_be_silent = !stage.is_undisturbed(player, EXPIRY) || !stage.is_lossless(player);
        let silence = Duration::from_secs(input.tick().since(self.heard_in)) / stage.plan.tick_hz;
        let was_silent = may_be_silent && silence >= SILENCE;
        if !input.is_repeated() {
            self.heard_in = input.tick();
        }
        self.expire(stage, player);
        let mut latest = None;
        for (number, presses) in self.buttons.iter_mut().enumerate() {
            let mut released = input.released(|keys| keys.buttons[number]);
            if presses.is_down_on_server && released {
                (presses.is_down_on_server, released) = (false, false);
                let is_made = !presses.is_down || !presses.owed.is_empty() || presses.old > 0;
                expect!(
                    stage,
                    is_made || was_silent,
                    Press,
                    "player {player} still holds button {number}, which is released"
                );
            }
            if input.pressed(|keys| keys.buttons[number]) {
                expect!(
                    stage,
                    !presses.is_down_on_server,
                    Press,
                    "player {player}'s button {number} was never released"
                );
                let made = presses.owed.pop_front();
                expect!(
                    stage,
                    made.is_some() || presses.old > 0,
                    Press,
                    "player {player} did not press button {number}"
                );
                presses.old = presses.old.saturating_sub(usize::from(made.is_none()));
                (presses.is_down_on_server, latest) = (true, latest.max(made));
            }
            if released {
                expect!(
                    stage,
                    presses.is_down_on_server,
                    Press,
                    "player {player}'s button {number} was released twice"
                );
                presses.is_down_on_server = false;
            }
        }
        let earliest = self.buttons.iter().filter_map(|presses| presses.owed.front()).min();
        let is_in_order = earliest.zip(latest).is_none_or(|(&earliest, latest)| earliest >= latest);
        let is_sure = self.buttons.iter().all(|presses| presses.old == 0);
        expect!(
            stage,
            is_in_order || !is_sure,
            PressOrder,
            "player {player}'s press of {latest:.3?} overtook that of {earliest:.3?}"
        );
    }

    fn expire(&mut self, stage: &mut Stage, player: usize) {
        for presses in &mut self.buttons {
            while let Some(made) = presses.owed.pop_front_if(|made| stage.now > *made + EXPIRY) {
                // Only an interruption, or a long run of losses, keeps a press from the game for so long.
                let is_held_up = stage.players[player].interruption.end > made || !stage.is_lossless(player);
                expect!(stage, is_held_up, Press, "player {player}'s press of {made:.3?} never came");
                (presses.old, self.excused_at) = (presses.old + 1, stage.now);
            }
            // An old press that is told after all is taken for the next, and so on until none is on its way.
            let is_idle = stage.now > presses.made_at + RESUME;
            if is_idle && stage.now > self.excused_at + EXPIRY && stage.is_undisturbed(player, EXPIRY) {
                presses.old = 0;
            }
        }
    }

    pub fn missing(&self) -> Option<String> {
        let is_open = |presses: &Presses| !presses.owed.is_empty() || presses.is_down_on_server;
        self.buttons.iter().position(is_open).map(|number| format!("the server lacks an edge of button {number}"))
    }
}
