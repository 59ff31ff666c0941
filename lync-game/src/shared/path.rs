//! Paths, which are names with dots between them. The empty path is the root.

use super::{State, StateError};

/// The first name and the rest, unless this is the root. Names are too short for `str`'s own search to pay.
pub(super) fn split_first(path: &str) -> Option<(&str, &str)> {
    match path.bytes().position(|byte| byte == b'.') {
        Some(dot) => Some((&path[..dot], &path[dot + 1..])),
        None => (!path.is_empty()).then_some((path, "")),
    }
}

pub(super) fn names(mut path: &str) -> impl Iterator<Item = &str> + Clone {
    std::iter::from_fn(move || {
        let name;
        (name, path) = split_first(path)?;
        Some(name)
    })
}

/// The path's ancestors from the top down, then the path itself. The root is left out.
pub(super) fn lineage(path: &str) -> impl Iterator<Item = &str> + Clone {
    (1..=path.len()).filter(|&end| matches!(path.as_bytes().get(end), None | Some(b'.'))).map(|end| &path[..end])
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
    let cause = path.split(['.']).enumerate().find_map(|(depth, name)| match name {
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
pub(super) struct Pattern {
    names: Vec<String>,
    /// A bit for each place that has `*`, and for each that has `**`.
    stars: [u64; 2],
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self, StateError> {
        check_pattern(pattern)?;
        let places = |star| names(pattern).enumerate().map(|(at, name)| u64::from(name == star) << at).sum();
        Ok(Self { names: names(pattern).map(str::to_owned).collect(), stars: ["*", "**"].map(places) })
    }

    /// The path that every match is at or under.
    pub fn stem(&self) -> String {
        self.names.iter().take_while(|name| !name.contains('*')).fold(String::new(), |stem, name| join(&stem, name))
    }

    pub fn matches(&self, path: &str) -> bool {
        // Bit n says that the first n names of the pattern can stand for what has been read, so nothing backtracks.
        let [one, any] = self.stars;
        // The carry runs from a bit that is reached through the rest of its row of `**`, and one place further.
        let skip = |reached: u64| reached | (((reached & any) + any) ^ any);
        let mut reached = skip(1);
        for name in names(path) {
            let plain = reached & !(one | any);
            let same = self.names.iter().enumerate().filter(|&(at, part)| plain >> at & 1 == 1 && part == name);
            reached = skip((reached & any) | (same.fold(reached & one, |taken, (at, _)| taken | 1 << at) << 1));
            if reached == 0 {
                return false;
            }
        }
        reached >> self.names.len() & 1 == 1
    }
}
