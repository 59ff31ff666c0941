//! Paths, which are names with dots between them. The empty path is the root.

use super::{State, StateError};

/// The first name and the rest, unless this is the root. Names are too short for `str`'s own search to pay.
#[inline]
pub(super) fn split_first(path: &str) -> Option<(&str, &str)> {
    match path.bytes().position(|byte| byte == b'.') {
        Some(dot) => Some((&path[..dot], &path[dot + 1..])),
        None => (!path.is_empty()).then_some((path, "")),
    }
}

#[inline]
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

/// The parent of a path whose last name is a number, written as the items of a list have it.
pub(super) fn parent_of_item(path: &str) -> Option<&str> {
    let (parent, name) = path.rsplit_once('.')?;
    index(name).map(|_| parent)
}

/// The number that a name stands for. `07` and `+7` are other names than `7`, and stand for none.
pub(super) fn index(name: &str) -> Option<u64> {
    name.parse().ok().filter(|_| name == "0" || !name.starts_with(['0', '+']))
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
