//! A game loop that goes on while its page is hidden.
//!
//! A browser gives a hidden page no animation frames, and one timer a second at best, but it does not hold back the
//! network. So whatever arrives runs a frame if none has run lately.

use super::js;
use std::{
    cell::{Cell, RefCell},
    ops::ControlFlow,
    rc::{Rc, Weak},
    time::Duration,
};
use wasm_bindgen_futures::spawn_local;

/// How long after a painted frame the page counts as hidden.
const PATIENCE: Duration = Duration::from_millis(100);
/// The least time between the frames of a hidden page.
const HIDDEN_PERIOD: Duration = Duration::from_millis(15);

thread_local! {
    static LOOPS: RefCell<Vec<Weak<Loop>>> = RefCell::default();
}

/// What kind of frame [`every_frame`] is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// The browser is about to paint the page.
    Painted,
    /// It is not, so the game should receive, step and flush, and draw nothing.
    Hidden,
}

type Game = Box<dyn FnMut(Frame) -> ControlFlow<()>>;

struct Loop {
    game: RefCell<Option<Game>>,
    hidden_frame_due: Cell<Duration>,
}

/// Calls `game` for each animation frame of the page, until it breaks. It returns at once.
///
/// While the page is hidden it goes on, at the pace of the server's packets and at least once a second, so the player
/// stays in the game and no one waits for them.
pub fn every_frame(game: impl FnMut(Frame) -> ControlFlow<()> + 'static) {
    let painted = Rc::new(Loop { game: RefCell::new(Some(Box::new(game))), hidden_frame_due: Cell::default() });
    LOOPS.with_borrow_mut(|loops| {
        loops.retain(|other| other.strong_count() > 0);
        loops.push(Rc::downgrade(&painted));
    });
    let timed = painted.clone();
    spawn_local(async move {
        while painted.game.borrow().is_some() {
            js::animation_frame().await;
            painted.run(Frame::Painted, PATIENCE);
        }
    });
    spawn_local(async move {
        while timed.game.borrow().is_some() {
            js::sleep(PATIENCE).await;
            timed.run_if_due();
        }
    });
}

/// Something has arrived.
pub(crate) fn stir() {
    LOOPS.with_borrow(Vec::clone).iter().filter_map(Weak::upgrade).for_each(|game| game.run_if_due());
}

impl Loop {
    fn run_if_due(&self) {
        if js::now() >= self.hidden_frame_due.get() {
            self.run(Frame::Hidden, HIDDEN_PERIOD);
        }
    }

    fn run(&self, frame: Frame, pause: Duration) {
        self.game.borrow_mut().take_if(|game| game(frame).is_break());
        self.hidden_frame_due.set(js::now() + pause);
    }
}
