//! A value of any shape, which stands between the game's serde types and the tree or the wire.

mod coding;
mod items;
mod read;
mod write;

use super::path::{check, index, invalid, join};
use super::{State, StateError};
use serde::{Serialize, de::DeserializeOwned};
use std::borrow::Cow;
use std::cell::Cell;
use std::collections::BTreeMap;

/// What a value counts for besides its path and its text.
const OVERHEAD: usize = 64;

/// What a path, an event or a queue's item holds. Turn it into your own type with [`read`](Self::read).
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Data {
    /// Nothing: `None` or `()`.
    #[default]
    Nil,
    /// A boolean.
    Bool(bool),
    /// A whole number, from `i64::MIN` to `u64::MAX`. A float with a whole value is one too, so 3.0 is the same as 3.
    Int(i128),
    /// Any other finite number.
    Float(f64),
    /// A string.
    Text(String),
    /// A `Vec`, array or tuple. In the tree, its items are named `0`, `1` and so on.
    List(Vec<Data>),
    /// A struct or map.
    Table(BTreeMap<String, Data>),
}

impl Data {
    /// Any serde value as data. It fails for what could not be read back: NaN, infinity, `Some` of nothing, and a map
    /// whose keys are not distinct strings, numbers or booleans.
    pub fn of(value: impl Serialize) -> Result<Self, StateError> {
        value.serialize(write::Writer::default())
    }

    /// The data as a serde type.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, StateError> {
        T::deserialize(read::Reader { data: self, gaps_left: &Cell::new(items::MAX_GAPS) })
    }

    pub(super) const fn table() -> Self {
        Self::Table(BTreeMap::new())
    }

    pub(super) fn is_container(&self) -> bool {
        matches!(self, Self::List(_) | Self::Table(_))
    }

    /// Whether it is a boolean, a number or a string.
    pub(super) fn is_single(&self) -> bool {
        !matches!(self, Self::Nil | Self::List(_) | Self::Table(_))
    }

    /// The same without the contents of a table or list.
    pub(super) fn shallow(&self) -> Self {
        match self {
            Self::List(_) => Self::List(Vec::new()),
            Self::Table(_) => Self::table(),
            single => single.clone(),
        }
    }

    pub(super) fn children(&self) -> impl Iterator<Item = (Cow<'_, str>, &Self)> {
        let (list, table) = match self {
            Self::List(items) => (&items[..], None),
            Self::Table(fields) => (&[][..], Some(fields)),
            _ => (&[][..], None),
        };
        let items = list.iter().enumerate().map(|(index, item)| (index.to_string().into(), item));
        items.chain(table.into_iter().flatten().map(|(name, field)| (name.into(), field)))
    }

    pub(super) fn child(&self, name: &str) -> Option<&Self> {
        match self {
            Self::List(items) => items.get(usize::try_from(index(name)?).ok()?),
            Self::Table(fields) => fields.get(name),
            _ => None,
        }
    }

    /// What it counts for in limits and quotas, at a path of this many bytes. It is about the memory that it takes.
    pub(super) fn size(&self, path: usize) -> usize {
        let text = if let Self::Text(text) = self { text.len() } else { 0 };
        OVERHEAD + path + text + self.children().map(|(name, child)| child.size(path + 1 + name.len())).sum::<usize>()
    }

    /// Refuses data of which some part would have no valid path, if it were written at `path`.
    pub(super) fn check_at(&self, path: &str) -> Result<(), StateError> {
        if path.is_empty() && !matches!(self, Self::Nil | Self::Table(_)) {
            return Err(StateError::value("", "the root can only be a table"));
        }
        self.children().try_for_each(|(name, child)| {
            let path = join(path, &name);
            if name.is_empty() || name.contains('.') {
                return Err(invalid(&path, "a table's key cannot be empty or have a dot in it"));
            }
            check(&path).and_then(|()| child.check_at(&path))
        })
    }

    fn float(number: f64) -> Result<Self, String> {
        const EXACT: f64 = (1u64 << 53) as f64;
        match number {
            _ if !number.is_finite() => Err(format!("{number} is not a finite number")),
            _ if number.fract() == 0.0 && number.abs() <= EXACT => Ok(Self::Int((number as i64).into())),
            _ => Ok(Self::Float(number)),
        }
    }

    fn int(number: i128) -> Result<Self, String> {
        let fits = (i64::MIN.into()..=u64::MAX.into()).contains(&number);
        if fits { Ok(Self::Int(number)) } else { Err(format!("{number} does not fit in 64 bits")) }
    }

    fn check_text(bytes: usize) -> Result<(), String> {
        let limit = State::MAX_TEXT;
        if bytes <= limit { Ok(()) } else { Err(format!("a string of {bytes} bytes is over the limit of {limit}")) }
    }
}
