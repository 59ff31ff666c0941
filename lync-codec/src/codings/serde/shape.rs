//! Describes the inside of a serde type, so that the handshake can compare its names, order and types.

use super::probe::{Kind, Node, Step};
use crate::{Describer, description::SERDE_PART};

/// The most parts of one type that are described. Types that contain each other can unfold into very many.
const MAX_PARTS: usize = 4096;

type Probe = fn(&[Step]) -> Option<Node>;

/// Adds a line for each part of the type that `probe` looks into.
pub(super) fn describe(describer: &mut Describer, probe: Probe) {
    let mut walk = Walk { probe, path: Vec::new(), open: Vec::new(), parts_left: MAX_PARTS };
    describer.field("value", |describer| walk.describe(describer, probe(&[])));
}

struct Walk {
    probe: Probe,
    path: Vec<Step>,
    /// What each step of the path was taken from.
    open: Vec<Node>,
    parts_left: usize,
}

impl Walk {
    fn describe(&mut self, describer: &mut Describer, node: Option<Node>) {
        let mut say = |text: &str| describer.note(format_args!("{SERDE_PART}{text}"));
        let Some(node) = node else { return say("unknown") };
        if let Some(levels) = self.open.iter().rev().position(|&open| open == node) {
            return say(&format!("as {} levels up", levels + 1));
        }
        let (word, names): (&str, Vec<String>) = match node.kind {
            Kind::Leaf(name) => return say(name),
            Kind::Newtype => ("", vec![String::new()]),
            Kind::Option => ("option", vec![String::new()]),
            Kind::List => ("list", vec![String::new()]),
            Kind::Map => ("map", vec!["key".into(), "value".into()]),
            Kind::Tuple(length) => ("tuple", (0..length.min(MAX_PARTS)).map(|index| index.to_string()).collect()),
            Kind::Struct(names) => ("struct", names.iter().map(ToString::to_string).collect()),
            Kind::Enum(names) => ("enum", names.iter().map(ToString::to_string).collect()),
        };
        if !word.is_empty() {
            say(word);
        }
        self.open.push(node);
        for (index, name) in names.iter().enumerate() {
            let Some(parts_left) = self.parts_left.checked_sub(1) else { break };
            self.parts_left = parts_left;
            let part = self.enter(node.kind, index);
            describer.field(name, |describer| self.describe(describer, part));
            self.path.pop();
        }
        self.open.pop();
    }

    /// Extends the path to a part, and finds what is there.
    fn enter(&mut self, kind: Kind, index: usize) -> Option<Node> {
        if let Kind::Struct(names) = kind {
            self.path.push(Step::Field(names[index]));
            if let Some(part) = (self.probe)(&self.path) {
                return Some(part);
            }
            // A `Deserialize` that was written by hand may take its fields only in order.
            self.path.pop();
        }
        self.path.push(Step::Index(index));
        (self.probe)(&self.path)
    }
}
