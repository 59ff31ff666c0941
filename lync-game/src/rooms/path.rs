//! Paths, which are names with dots between them. The empty path is the root.

use super::{State, StateError};

pub(super) fn names(path: &str) -> impl Iterator<Item = &str> + Clone {
    path.split_terminator('.')
}

/// The path's ancestors from the top down, then the path itself. The root is left out.
pub(super) fn lineage(path: &str) -> impl Iterator<Item = &str> + Clone {
    path.match_indices('.').map(|(end, _)| &path[..end]).chain(Some(path).filter(|path| !path.is_empty()))
}

pub(super) fn join(parent: &str, name: &str) -> String {
    if parent.is_empty() { name.to_owned() } else { [parent, name].join(".") }
}

/// Refuses what cannot name one place.
pub(super) fn check(path: &str) -> Result<(), StateError> {
    check_names(path, |name| matches!(name, "*" | "**").then_some("`*` and `**` are only for watches and rules"))
}

/// Refuses what cannot name a set of places.
pub(super) fn check_pattern(pattern: &str) -> Result<(), StateError> {
    check_names(pattern, |name| {
        (name.contains('*') && !matches!(name, "*" | "**")).then_some("`*` and `**` must each stand for a whole name")
    })
}

fn check_names(path: &str, fault: impl Fn(&str) -> Option<&'static str>) -> Result<(), StateError> {
    if path.len() > State::MAX_PATH {
        return Err(invalid(path, "it has over 1,024 bytes"));
    }
    if path.is_empty() {
        return Ok(());
    }
    let cause = path.split('.').enumerate().find_map(|(depth, name)| match name {
        "" => Some("it has an empty name"),
        _ if depth == State::MAX_DEPTH => Some("it is over 32 levels deep"),
        _ => fault(name),
    });
    cause.map_or(Ok(()), |cause| Err(invalid(path, cause)))
}

pub(super) fn invalid(path: &str, cause: &'static str) -> StateError {
    StateError::Path { path: path[..path.floor_char_boundary(State::MAX_PATH)].to_owned(), cause }
}

/// A checked pattern: `*` stands for one name, and `**` for any number, none included.
pub(super) struct Pattern(Vec<String>);

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, StateError> {
        check_pattern(pattern).map(|()| Self(names(pattern).map(str::to_owned).collect()))
    }

    /// The path that every match is at or under.
    pub fn stem(&self) -> String {
        self.0.iter().take_while(|name| !name.contains('*')).fold(String::new(), |stem, name| join(&stem, name))
    }

    pub fn matches(&self, path: &str) -> bool {
        // Bit n says that the first n names of the pattern can stand for what has been read, so nothing backtracks.
        let parts = || self.0.iter().map(String::as_str).enumerate();
        let skip = |reached: u64| {
            parts().fold(reached, |reached, (at, part)| reached | (reached >> at & u64::from(part == "**")) << (at + 1))
        };
        let mut reached = skip(1);
        for name in names(path) {
            let step = |(at, part): (usize, &str)| match part {
                "**" => 1 << at,
                _ => u64::from(part == "*" || part == name) << (at + 1),
            };
            reached = parts().filter(|(at, _)| reached >> at & 1 == 1).map(step).fold(0, |all, one| all | one);
            if reached == 0 {
                return false;
            }
            reached = skip(reached);
        }
        reached >> self.0.len() & 1 == 1
    }
}
