//! Why a value cannot be encoded, and why bits cannot be decoded.
//!
//! Both errors are one pointer wide and are built in cold functions, so that they cost the good path nothing.

use std::fmt::{self, Display};

#[derive(Clone, Debug, PartialEq, Eq)]
struct Problem {
    path: String,
    reason: String,
}

impl Problem {
    fn prepend(&mut self, step: impl Display) {
        let dot = if self.path.is_empty() || self.path.starts_with('[') { "" } else { "." };
        self.path = format!("{step}{dot}{}", self.path);
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path.is_empty() { f.write_str(&self.reason) } else { write!(f, "`{}`: {}", self.path, self.reason) }
    }
}

/// A value that its codec does not allow, or that a `validate` function refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ValueError(Box<Problem>);

/// Bits that are not the encoding of any value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct DecodeError(Box<Problem>);

macro_rules! with_path {
    ($($error:ident),*) => {$(
        impl $error {
            /// An error with this reason, which should name the value and what is allowed.
            #[cold]
            #[inline(never)]
            pub fn invalid(reason: impl Display) -> Self {
                Self(Box::new(Problem { path: String::new(), reason: reason.to_string() }))
            }

            /// The way to the field at fault, such as `loadout.slots[2]`. Empty if it is the value as a whole.
            pub fn path(&self) -> &str {
                &self.0.path
            }

            /// What is wrong, without the path.
            pub fn reason(&self) -> &str {
                &self.0.reason
            }

            /// The same error, seen from the value that has this field. An empty name adds nothing.
            #[cold]
            #[inline(never)]
            pub fn in_field(mut self, name: &str) -> Self {
                if !name.is_empty() {
                    self.0.prepend(name);
                }
                self
            }

            /// The same error, seen from the array or list that has this element.
            #[cold]
            #[inline(never)]
            pub fn at(mut self, index: usize) -> Self {
                self.0.prepend(format_args!("[{index}]"));
                self
            }
        }
    )*};
}
with_path!(ValueError, DecodeError);

impl ValueError {
    #[cold]
    #[inline(never)]
    pub(crate) fn outside<T: fmt::Debug, B: fmt::Debug>(value: T, min: B, max: B) -> Self {
        Self::invalid(format_args!("{value:?} is outside {min:?}..={max:?}"))
    }
}

impl DecodeError {
    /// The input ended in the middle of a value.
    #[cold]
    #[inline(never)]
    pub fn cut_short() -> Self {
        Self::invalid("the input is cut short")
    }

    /// The input goes on for `bits` bits after the value.
    #[cold]
    #[inline(never)]
    pub(crate) fn left_over(bits: usize) -> Self {
        Self::invalid(format_args!("{bits} bits are left over after the value"))
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn unused_code(code: u64, highest: u64) -> Self {
        Self::invalid(format_args!("the code {code} is past the last one, {highest}"))
    }
}

/// Text that may be a peer's, shown on one line with nothing that a terminal would act on, and cut short.
pub(crate) struct Shown<'a>(pub &'a str, pub usize);

impl Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut letters = self.0.chars();
        for letter in letters.by_ref().take(self.1) {
            match letter {
                '"' | '\'' => write!(f, "{letter}")?,
                _ => write!(f, "{}", letter.escape_debug())?,
            }
        }
        if letters.next().is_some() { f.write_str("...") } else { Ok(()) }
    }
}
