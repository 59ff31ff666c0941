//! Where two descriptions part.

use crate::description::SERDE_PART;
use crate::error::Shown;
use crate::{Description, Line};
use std::fmt::{self, Display};

/// The first place at which a server's and a client's schemas differ.
///
/// Either side's text may be a peer's, so [`Display`] escapes both and cuts them short.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    server: Option<Line>,
    client: Option<Line>,
}

impl Difference {
    /// The server's line, unless its description ended before.
    pub fn server(&self) -> Option<&Line> {
        self.server.as_ref()
    }

    /// The client's line, unless its description ended before.
    pub fn client(&self) -> Option<&Line> {
        self.client.as_ref()
    }
}

impl Description {
    /// The first difference between this, a server's description, and a client's. If one of them says nothing of
    /// the inside of its `serde` fields, as one that an earlier release pinned does, the rest is compared.
    pub fn difference(&self, client: &Description) -> Option<Difference> {
        fn words(line: Option<&Line>) -> Option<(&str, &str)> {
            line.map(|line| (&*line.path, &*line.codec))
        }
        let is_serde_part = |line: &Line| line.bits.is_none() && line.codec.starts_with(SERDE_PART);
        let both_have_parts = [self, client].iter().all(|side| side.lines().iter().any(is_serde_part));
        let [ours, theirs]: [Vec<&Line>; 2] = [self, client]
            .map(|side| side.lines().iter().filter(|line| both_have_parts || !is_serde_part(line)).collect());
        let mut pairs =
            (0..ours.len().max(theirs.len())).map(|index| (ours.get(index).copied(), theirs.get(index).copied()));
        // A field's size is part of its parent's, so sizes come last, and children before their parents.
        let in_words = pairs.clone().find(|&(server, client)| words(server) != words(client));
        let (server, client) = in_words.or_else(|| pairs.rfind(|(server, client)| server != client))?;
        Some(Difference { server: server.cloned(), client: client.cloned() })
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |text| Shown(text, 200);
        match (&self.server, &self.client) {
            (Some(server), Some(client)) if server.path == client.path => {
                let [ours, theirs] = [server, client].map(|line| match line.bits {
                    Some(bits) if server.codec == client.codec => format!("`{}` in {bits} bits", shown(&line.codec)),
                    _ => format!("`{}`", shown(&line.codec)),
                });
                write!(f, "`{}` is {ours} on the server but {theirs} on the client", shown(&server.path))
            }
            (server, client) => {
                let [ours, theirs] = [server, client].map(|line| match line {
                    Some(line) => format!("`{}` ({})", shown(&line.path), shown(&line.codec)),
                    None => "nothing more".to_owned(),
                });
                write!(f, "the server has {ours} where the client has {theirs}")
            }
        }
    }
}
