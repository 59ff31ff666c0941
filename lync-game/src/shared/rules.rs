//! Which guests may read and write which paths.

use super::StateError;
use super::path::{check_pattern, index, invalid, names};
use lync_runtime::PlayerId;
use std::cmp::Reverse;

/// The name in a rule's pattern that stands for a player's id.
const PLAYER: &str = "{player}";

/// Who, besides the host, may do something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Every guest.
    Everyone,
    /// The player whose id the path holds where the rule's pattern has `{player}`.
    Owner,
    /// No guest.
    Host,
}

/// What guests may do at a path and under it. The host may do anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rule {
    /// Who is sent its values, its lock's holder, and its queue's length and first item.
    pub read: Access,
    /// Who may write, lock and push. To pop, a guest must be allowed to read as well.
    pub write: Access,
}

impl Rule {
    /// Everyone reads and writes.
    pub const OPEN: Self = Self { read: Access::Everyone, write: Access::Everyone };
    /// Everyone reads, and only the host writes.
    pub const READ_ONLY: Self = Self { read: Access::Everyone, write: Access::Host };
    /// Only the host reads and writes.
    pub const HIDDEN: Self = Self { read: Access::Host, write: Access::Host };
    /// Everyone reads, and the owner writes.
    pub const OWNED: Self = Self { read: Access::Everyone, write: Access::Owner };
    /// The owner reads and writes.
    pub const PRIVATE: Self = Self { read: Access::Owner, write: Access::Owner };
}

/// The rules of a whole tree, for [`State::open`](super::State::open). A path has the rule of its nearest ancestor
/// that has one, itself included.
#[derive(Clone, Debug)]
pub struct Rules(Vec<(String, Rule)>);

impl Rules {
    /// Starts with the root's rule.
    pub fn new(root: Rule) -> Self {
        Self(vec![(String::new(), root)])
    }

    /// Gives a rule to the paths that match `pattern`, in which `*` is any one name and `{player}` a player's id.
    /// Among patterns of one length, the first to have a plain name where the others do not prevails.
    #[must_use]
    pub fn at(mut self, pattern: impl Into<String>, rule: Rule) -> Self {
        self.0.push((pattern.into(), rule));
        self
    }
}

/// The guests that an [`Access`] comes to at one path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Guests {
    All,
    One(PlayerId),
    None,
}

impl Guests {
    pub fn include(self, player: PlayerId) -> bool {
        self == Self::All || self == Self::One(player)
    }
}

struct AccessRule {
    /// `None` matches any name.
    names: Vec<Option<String>>,
    owner_at: Option<usize>,
    rule: Rule,
}

impl AccessRule {
    fn new(pattern: &str, rule: Rule) -> Result<Self, StateError> {
        check_pattern(pattern)?;
        let owners = names(pattern).filter(|&name| name == PLAYER).count();
        let cause = if names(pattern).any(|name| name == "**") {
            "a rule covers all that is under its path, so it takes no `**`"
        } else if names(pattern).any(|name| name.contains(['{', '}']) && name != PLAYER) {
            "the only name in braces is `{player}`"
        } else if owners > 1 {
            "it has `{player}` twice"
        } else if owners == 0 && [rule.read, rule.write].contains(&Access::Owner) {
            "a rule for an owner needs `{player}` in its pattern, as in `players.{player}`"
        } else {
            let owner_at = names(pattern).position(|name| name == PLAYER);
            let names = names(pattern).map(|name| (name != "*" && name != PLAYER).then(|| name.to_owned()));
            return Ok(Self { names: names.collect(), owner_at, rule });
        };
        Err(invalid(pattern, cause))
    }

    /// Whether the two agree for as far as both go.
    fn is_in_line_with(&self, path: &str) -> bool {
        self.names.iter().zip(names(path)).all(|(own, name)| own.as_ref().is_none_or(|own| own == name))
    }

    fn guests(&self, access: Access, path: &str) -> Guests {
        match access {
            Access::Everyone => Guests::All,
            Access::Host => Guests::None,
            Access::Owner => {
                let owner = self.owner_at.and_then(|at| names(path).nth(at)).and_then(index);
                owner.map_or(Guests::None, |id| Guests::One(PlayerId(id)))
            }
        }
    }
}

/// Checked [`Rules`], with those that prevail first and the root's last.
pub(super) struct AccessList(Vec<AccessRule>);

impl AccessList {
    pub fn new(rules: &Rules) -> Result<Self, StateError> {
        let mut clauses: Vec<AccessRule> = Vec::new();
        for (pattern, rule) in &rules.0 {
            let clause = AccessRule::new(pattern, *rule)?;
            if clauses.iter().any(|other| other.names == clause.names) {
                return Err(invalid(pattern, "an earlier rule matches the very same paths"));
            }
            clauses.push(clause);
        }
        clauses.sort_by_cached_key(|clause| {
            (Reverse(clause.names.len()), clause.names.iter().map(Option::is_none).collect::<Vec<_>>())
        });
        Ok(Self(clauses))
    }

    fn nearest(&self, path: &str) -> &AccessRule {
        let depth = names(path).count();
        let mut covering = self.0.iter().filter(|clause| clause.names.len() <= depth && clause.is_in_line_with(path));
        covering.next().expect("the root has a rule")
    }

    pub fn readers(&self, path: &str) -> Guests {
        let clause = self.nearest(path);
        clause.guests(clause.rule.read, path)
    }

    pub fn writers(&self, path: &str) -> Guests {
        let clause = self.nearest(path);
        clause.guests(clause.rule.write, path)
    }

    /// For each rule that lets only an owner write, the pattern of this player's paths.
    pub fn owned_patterns(&self, player: PlayerId) -> Vec<String> {
        let id = player.0.to_string();
        let pattern = |clause: &AccessRule| {
            let mut names: Vec<_> = clause.names.iter().map(|name| name.as_deref().unwrap_or("*")).collect();
            names[clause.owner_at?] = &id;
            Some(names.join("."))
        };
        self.0.iter().filter(|clause| clause.rule.write == Access::Owner).filter_map(pattern).collect()
    }

    /// Whether a rule closes some place under `path` to both the player's reads and its writes. What is there plays
    /// no part, or the answer to a write of `path` would tell of it.
    pub fn hides_under(&self, path: &str, player: PlayerId) -> bool {
        let depth = names(path).count();
        self.0.iter().filter(|clause| clause.names.len() > depth && clause.is_in_line_with(path)).any(|clause| {
            [clause.rule.read, clause.rule.write].iter().all(|&access| !clause.guests(access, path).include(player))
        })
    }
}
