//! From keys and the mouse to what the player means.
//!
//! A terminal does not tell when a key is let go, so a key sets a direction that lasts until the next.

use anyhow::Result;
use lync_shooter::{Intent, MAX_LINE, Seat, Vec2, level};
use ratatui::{
    crossterm::{
        event::{self, DisableMouseCapture, EnableMouseCapture, Event, KeyCode, KeyModifiers, MouseEventKind},
        execute,
    },
    layout::Rect,
};
use std::{io::stdout, time::Duration};

pub const HELP: &str = "wasd run, x stop, mouse/←→/Tab aim, click/Space fire, Enter chat, q quit";
/// The radians that an arrow key turns by.
const TURN: f32 = 0.13;

#[derive(Clone, Copy)]
enum Aim {
    Angle(f32),
    Point(Vec2),
    /// At a fighter, wherever it is drawn.
    Locked(i64),
}

pub struct Keyboard {
    /// Where the map was last drawn.
    pub map: Rect,
    /// The line of chat that is being typed.
    pub draft: Option<String>,
    run: Vec2,
    aim: Aim,
}

impl Keyboard {
    pub fn open() -> Result<Self> {
        execute!(stdout(), EnableMouseCapture)?;
        Ok(Self { map: Rect::ZERO, draft: None, run: Vec2::ZERO, aim: Aim::Angle(0.0) })
    }

    /// What the player has done since the last call, or `None` if they quit.
    pub fn read(&mut self, seat: &mut Seat) -> Result<Option<Intent>> {
        let mut fire = false;
        while event::poll(Duration::ZERO)? {
            let event = event::read()?;
            if let Event::Mouse(mouse) = event {
                let cell = Vec2::new(mouse.column.into(), mouse.row.into()) + 0.5;
                let corner = Vec2::new(self.map.left().into(), self.map.bottom().into());
                let size = Vec2::new(self.map.width.max(1).into(), -f32::from(self.map.height.max(1)));
                self.aim = Aim::Point((cell - corner) / size * level::SIZE);
                fire |= matches!(mouse.kind, MouseEventKind::Down(_));
            }
            let Some(key) = event.as_key_press_event() else { continue };
            match (key.code, &mut self.draft) {
                (KeyCode::Char('c'), _) if key.modifiers.contains(KeyModifiers::CONTROL) => return Ok(None),
                (KeyCode::Char('q') | KeyCode::Esc, None) => return Ok(None),
                (KeyCode::Char(' '), None) => fire = true,
                (code, None) => self.steer(code, seat),
                (KeyCode::Char(letter), Some(draft)) if draft.len() + letter.len_utf8() <= MAX_LINE => {
                    draft.push(letter)
                }
                (KeyCode::Backspace, Some(draft)) => _ = draft.pop(),
                (KeyCode::Enter, draft) => seat.say(&draft.take().unwrap_or_default())?,
                (KeyCode::Esc, draft) => *draft = None,
                _ => {}
            }
        }
        let fighters = &seat.client.fighters;
        let target = match self.aim {
            Aim::Angle(angle) => fighters.own().map(|own| own.pos + Vec2::from_angle(angle) * 100.0),
            Aim::Point(point) => Some(point),
            Aim::Locked(id) => fighters.get(id).map(|fighter| fighter.pos),
        };
        Ok(Some(Intent { run: self.run, target, fire }))
    }

    fn steer(&mut self, code: KeyCode, seat: &Seat) {
        let fighters = &seat.client.fighters;
        let angle = match self.aim {
            Aim::Angle(angle) => angle,
            _ => fighters.own().map_or(0.0, |own| own.aim),
        };
        match code {
            KeyCode::Char('w') => self.run = Vec2::Y,
            KeyCode::Char('a') => self.run = Vec2::NEG_X,
            KeyCode::Char('s') => self.run = Vec2::NEG_Y,
            KeyCode::Char('d') => self.run = Vec2::X,
            KeyCode::Char('x') => self.run = Vec2::ZERO,
            KeyCode::Left => self.aim = Aim::Angle(angle + TURN),
            KeyCode::Right => self.aim = Aim::Angle(angle - TURN),
            KeyCode::Tab => {
                let locked = if let Aim::Locked(id) = self.aim { id } else { i64::MAX };
                let next = fighters.others().map(|(id, _)| id).min_by_key(|&id| (id <= locked, id));
                self.aim = next.map_or(self.aim, Aim::Locked);
            }
            KeyCode::Enter => self.draft = Some(String::new()),
            _ => {}
        }
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        _ = execute!(stdout(), DisableMouseCapture);
    }
}
