//! A schema as a flat list of lines, which the handshake compares and a project can pin in a file.

use crate::error::Shown;
use crate::facts::Facts;
use serde::{Deserialize, Deserializer, Serialize, de};
use std::fmt::{self, Display};

/// How the codec of a line begins if that line is a part of a `serde` field's type.
pub(crate) const SERDE_PART: &str = "serde ";

/// All that two sides must agree on: names, order, codecs, bounds, steps, keys and rates.
///
/// It is flat, so that reading a peer's cannot recurse. Its [`Display`] is a table of what each field costs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    lines: Vec<Line>,
}

impl Description {
    /// The version of the format. Deserialising a description with any other is an error that names both.
    pub const VERSION: u32 = 1;

    /// A line for each entry, field and variant, parents before their children.
    pub fn lines(&self) -> &[Line] {
        &self.lines
    }
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        Description::VERSION => Ok(Description::VERSION),
        other => Err(de::Error::custom(format_args!(
            "this description has format version {other}, and this release of Lync reads version {}",
            Description::VERSION
        ))),
    }
}

/// One entry, field or variant of a [`Description`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line {
    /// Where it is, such as `fighters.loadout.weapon`.
    pub path: String,
    /// How it is sent, from the outside in, such as `option, int(0..=100)`.
    pub codec: String,
    /// What it costs, with all that it contains. `None` if it is not a value.
    pub bits: Option<Cost>,
}

/// The size of a value in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// No value takes fewer.
    pub min: u32,
    /// No value takes more. `None` if the type is recursive, or the number does not fit.
    pub max: Option<u32>,
}

impl Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.max {
            Some(max) if max == self.min => write!(f, "{max}"),
            Some(max) => write!(f, "{} to {max}", self.min),
            None => write!(f, "{} or more", self.min),
        }
    }
}

impl Display for Description {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cells = |line: &Line| {
            let bits = line.bits.map(|bits| bits.to_string()).unwrap_or_default();
            [Shown(&line.path, 200).to_string(), bits, Shown(&line.codec, 400).to_string()]
        };
        let heading = ["field", "bits", "codec"].map(String::from);
        let rows: Vec<_> = std::iter::once(heading).chain(self.lines.iter().map(cells)).collect();
        let [left, middle] = [0, 1].map(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
        rows.iter().try_for_each(|[path, bits, codec]| writeln!(f, "{path:left$}  {bits:>middle$}  {codec}"))
    }
}

/// Collects a [`Description`]. What is said at one path, with no other in between, makes one line.
#[derive(Debug)]
pub struct Describer {
    path: String,
    lines: Vec<Line>,
    /// The types being described, outermost first, each with its path.
    open: Vec<(&'static str, String)>,
    pub(crate) is_in_set: bool,
}

impl Describer {
    /// The description that `describe` makes: `Describer::run(Fighter::describe)`.
    pub fn run(describe: impl FnOnce(&mut Describer)) -> Description {
        let mut describer = Self { path: String::new(), lines: Vec::new(), open: Vec::new(), is_in_set: false };
        describe(&mut describer);
        Description { version: Description::VERSION, lines: describer.lines }
    }

    /// Describes a part under its name. An empty name stays at the present path.
    pub fn field(&mut self, name: &str, describe: impl FnOnce(&mut Describer)) {
        let parent = self.path.len();
        if parent > 0 && !name.is_empty() {
            self.path.push('.');
        }
        self.path.push_str(name);
        describe(self);
        self.path.truncate(parent);
    }

    /// Says something that both sides must agree on, and that takes no bits.
    pub fn note(&mut self, text: impl Display) {
        self.say(&text, None);
    }

    /// Names a codec and its settings, with the fewest and the most bits that it takes.
    pub fn codec(&mut self, text: impl Display, min_bits: usize, max_bits: usize) {
        // Sizes saturate at `usize::MAX`, and a 32-bit client must describe them as a 64-bit server does.
        let narrow = |bits| u32::try_from(bits).ok().filter(|&bits| bits < u32::MAX);
        self.say(&text, Some(Cost { min: narrow(min_bits).unwrap_or(u32::MAX), max: narrow(max_bits) }));
    }

    pub(crate) fn facts(&mut self, text: impl Display, facts: Facts) {
        self.codec(text, facts.min_bits, facts.max_bits);
    }

    /// Describes a derived type, or, inside itself, refers back to where that began.
    pub(crate) fn once(&mut self, type_name: &'static str, facts: Facts, describe: fn(&mut Describer)) {
        if let Some((_, path)) = self.open.iter().find(|(open, _)| *open == type_name) {
            let text = if path.is_empty() { "as the whole".to_owned() } else { format!("as {path}") };
            return self.facts(text, facts);
        }
        self.open.push((type_name, self.path.clone()));
        describe(self);
        self.open.pop();
    }

    fn say(&mut self, text: &dyn Display, bits: Option<Cost>) {
        match self.lines.last_mut().filter(|line| line.path == self.path) {
            Some(line) => (line.codec, line.bits) = (format!("{}, {text}", line.codec), line.bits.or(bits)),
            None => self.lines.push(Line { path: self.path.clone(), codec: text.to_string(), bits }),
        }
    }
}
