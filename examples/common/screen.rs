//! The terminal, which is put back as it was however the program ends.

use anyhow::Result;
use ratatui::{
    DefaultTerminal, Frame,
    crossterm::event::{self, KeyCode, KeyModifiers},
};
use std::time::Duration;

pub struct Screen(DefaultTerminal);

impl Screen {
    pub fn open() -> Result<Self> {
        Ok(Self(ratatui::try_init()?))
    }

    pub fn draw(&mut self, paint: impl FnOnce(&mut Frame)) -> Result<()> {
        self.0.draw(paint)?;
        Ok(())
    }

    /// The keys pressed since the last call, or `None` if one was q, Escape or Ctrl-C.
    pub fn keys(&mut self) -> Result<Option<Vec<KeyCode>>> {
        let mut keys = Vec::new();
        while event::poll(Duration::ZERO)? {
            let Some(key) = event::read()?.as_key_press_event() else { continue };
            match key.code {
                KeyCode::Char('q') | KeyCode::Esc => return Ok(None),
                KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return Ok(None),
                code => keys.push(code),
            }
        }
        Ok(Some(keys))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        ratatui::restore();
    }
}
