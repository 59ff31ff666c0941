//! What a game in WebAssembly asks of the script around it, and how it tells that script of its end.

use lync::Reason;
use std::{error::Error, ops::ControlFlow};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// What a page's `main.js` offers the game.
    pub type Page;
    #[wasm_bindgen(method)]
    pub fn input(this: &Page) -> JsValue;
    #[wasm_bindgen(method)]
    pub fn draw(this: &Page, scene: JsValue);
    #[wasm_bindgen(method)]
    pub fn tell(this: &Page, news: &str);
    #[wasm_bindgen(method)]
    fn end(this: &Page, reason: &str, worth_retrying: bool);
}

/// How a frame went.
pub type Outcome = Result<(), Box<dyn Error>>;

impl Page {
    /// Goes on to the next frame, unless this one failed or the connection has `ended`.
    pub fn go_on(&self, outcome: Outcome, ended: Option<&Reason>, was_connected: bool) -> ControlFlow<()> {
        match (outcome, ended) {
            (Ok(()), None) => return ControlFlow::Continue(()),
            // This is what a page finds that has been frozen for long, or whose device has slept.
            (_, Some(reason @ (Reason::TimedOut | Reason::Transport(_)))) => {
                self.end(&reason.to_string(), was_connected)
            }
            (_, Some(reason)) => self.end(&reason.to_string(), false),
            (Err(error), _) => self.end(&error.to_string(), false),
        }
        ControlFlow::Break(())
    }
}
