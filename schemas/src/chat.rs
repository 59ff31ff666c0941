//! A chat room. Who is there is a set, what they say is packets, and entering and catching up are queries.

use lync::prelude::*;

/// The most characters in one line.
pub const MAX_CHARACTERS: usize = 200;
/// The most lines that a newcomer is told of.
pub const MAX_HISTORY: usize = 50;
/// The codec bounds bytes, of which a character takes up to four; `validate` counts the characters.
const MAX_BYTES: usize = 4 * MAX_CHARACTERS;

/// The side that a player is on.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Team {
    /// One side.
    Red,
    /// The other.
    Blue,
}

/// Who hears a line.
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    /// Everyone in the room.
    Global,
    /// The speaker's team.
    Team,
}

/// A player who is in the room.
#[replicate]
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// No two have the same.
    #[lync(len(1..=32))]
    pub name: String,
    /// Whose team channel they hear.
    pub team: Team,
}

/// A player's request to enter the room.
#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Introduction {
    /// What to call them.
    #[lync(len(1..=32), validate = is_a_name)]
    pub name: String,
    /// The team that they pick.
    pub team: Team,
}

/// The server's answer to an [`Introduction`].
#[derive(Codec, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    /// They are in.
    Welcome,
    /// Someone in the room has that name.
    NameTaken,
    /// They were in already, and stay as they were.
    AlreadyIn,
}

/// What a player says. It has no field for the speaker, whom the server knows from the connection.
#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Say {
    /// Who should hear it.
    pub channel: Channel,
    /// Any characters at all, so show it through [`lync::Printable`].
    #[lync(len(1..=MAX_BYTES), validate = is_a_line)]
    pub text: String,
}

/// What the server relays.
#[derive(Codec, Clone, Debug, PartialEq)]
pub struct Line {
    /// Who said it. They may have left since.
    #[lync(len(1..=32))]
    pub speaker: String,
    /// Who heard it.
    pub channel: Channel,
    /// What they said.
    #[lync(len(1..=MAX_BYTES))]
    pub text: String,
}

/// The last lines from before a player entered, of those that the player may hear.
#[derive(Codec, Clone, Debug, PartialEq)]
pub struct History {
    /// Oldest first.
    #[lync(len(0..=MAX_HISTORY))]
    pub lines: Vec<Line>,
}

fn is_a_name(name: &str, _sender: ClientId) -> Result<(), &'static str> {
    let allowed = |letter: char| letter.is_alphanumeric() || matches!(letter, '-' | '_');
    if name.chars().all(allowed) { Ok(()) } else { Err("a name has only letters, digits, `-` and `_`") }
}

fn is_a_line(text: &str, _sender: ClientId) -> Result<(), String> {
    match text.chars().count() {
        _ if text.trim().is_empty() => Err("the line is blank".into()),
        ..=MAX_CHARACTERS => Ok(()),
        count => Err(format!("the line has {count} characters, and can have {MAX_CHARACTERS}")),
    }
}

/// The room.
#[schema]
pub struct Chat {
    /// Who is in, by client id.
    pub members: Set<Member>,
    /// Asks to come in.
    pub enter: AskServer<Introduction, Admission>,
    /// Asks what was said before.
    pub history: AskServer<(), History>,
    /// From a player.
    pub say: ToServer<Say>,
    /// To those who may hear it.
    pub lines: ToClients<Line>,
}
