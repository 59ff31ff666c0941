//! What a check reports.

use std::sync::LazyLock;

/// The promise that was broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// A client was sent something that it could not see at that tick.
    Leak,
    /// A client holds a value that the server did not hold at that tick.
    Value,
    /// A value gave way to an older one.
    Backwards,
    /// Fields that were written together arrived apart.
    Torn,
    /// A record vanished while in sight, for the wrong cause, or too late.
    Removal,
    Budget,
    /// `changes()` or `samples()` disagrees with `iter()`.
    Changes,
    /// State is missing that a message, `sent_through` or `is_synced` vouched for.
    Order,
    KnownThrough,
    Published,
    Messages,
    /// A call was accepted that should be refused, or the reverse.
    Call,
    /// A connection ended that nobody ended.
    Dropped,
    /// State stopped advancing on a good link.
    Starved,
    Convergence,
    /// Bytes were sent with nothing to say.
    Idle,
    /// Hidden records made a difference to a client's bytes.
    Visible,
    /// An object has two owners, or another than it should.
    Owner,
    /// An object's owner has left, or does not see it.
    Orphan,
    /// A client that does not own an object got to write it.
    Author,
    /// A write from an earlier tenure got through.
    Tenure,
    /// Two objects got one id.
    Id,
    /// A reference resolves to another record than the server meant.
    Reference,
    /// A record is shown before one that it refers to and that the client may see.
    Dangling,
    /// A client holds an `owner_only` value that was never its own.
    Secret,
    /// A rider's pose is read in another frame than it was written in.
    Frame,
    /// A press or release was lost, doubled or made up.
    Press,
    PressOrder,
    /// A player's own screen took back a press.
    Undone,
    /// A record is drawn where its author never had it, or not at all.
    Path,
    /// A record is drawn further behind than its own rate and the link explain.
    Lag,
    /// Values are often late for the drawing, on a link that gives no reason.
    Late,
    Pace,
    Pop,
    /// A record is drawn between two lives of its id, or on its way across a jump.
    Glide,
    Rewind,
    /// A message was read before the drawing had reached its tick.
    Cue,
    /// A newest value is older than the link explains.
    Stale,
    /// Too long a queue stands at a link's bottleneck.
    Queue,
    Query,
    /// An honest guest's call was refused.
    Refused,
    /// A lock or a queue's item went to two at once.
    Lock,
    /// A client was let in or synced without what that promises.
    Beginning,
    Hold,
    /// A side was told a wrong reason for a connection's end, or none.
    Ending,
    /// A shutdown did not deliver all that was written.
    Shutdown,
    /// A lockstep match lost an input, or its players disagree on its start or its verdict.
    Match,
    /// An effect was fired twice, or its outcome is not what the server did.
    Effect,
    /// A predicted spawn was drawn late or twice, or became neither the server's nor withdrawn.
    Spawn,
    /// A replay did not start from the state that it should.
    Replay,
    /// A frame made more steps than its limit.
    Work,
    /// A game at rest costs work or bytes.
    Cost,
    /// One of the server's own structures is inconsistent.
    Invariant,
    Panic,
}

#[derive(Debug)]
pub struct Failure {
    pub check: Check,
    pub text: String,
}

impl Failure {
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        Self { text: format!("{place}: {}", self.text), ..self }
    }
}

pub static IS_TRACING: LazyLock<bool> = LazyLock::new(|| std::env::var_os("SOAK_TRACE").is_some());

pub type Outcome<T = ()> = Result<T, Failure>;

#[cfg(test)]
macro_rules! fail {
    ($check:ident, $($text:tt)+) => {
        return Err($crate::failure::Failure { check: $crate::failure::Check::$check, text: format!($($text)+) })
    };
}

/// Prints a line if `SOAK_TRACE` is set, to follow a failing seed by.
#[macro_export]
macro_rules! trace {
    ($($text:tt)+) => {
        if *$crate::failure::IS_TRACING {
            eprintln!($($text)+);
        }
    };
}

/// Notes a failure unless the condition holds. The game goes on, so that one fault does not hide another.
#[macro_export]
macro_rules! expect {
    ($stage:expr, $holds:expr, $check:ident, $($text:tt)+) => {
        let holds: bool = $holds;
        if !holds && !$stage.has_failed($crate::failure::Check::$check) {
            let text = format!($($text)+);
            $stage.fail($crate::failure::Check::$check, text);
        }
    };
}

#[cfg(test)]
macro_rules! demand {
    ($holds:expr, $check:ident, $($text:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            fail!($check, $($text)+);
        }
    };
}
