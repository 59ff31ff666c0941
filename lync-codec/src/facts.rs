//! What is known of a codec at compile time.

/// Attributes that are somewhere inside a type, and that a set's record must not have there.
#[derive(Clone, Copy, Debug)]
pub struct Marks(u8);

impl Marks {
    pub const NONE: Self = Self(0);
    pub const VALIDATE: Self = Self(1);
    pub const NEWEST: Self = Self(2);
    pub const KEY: Self = Self(4);
    pub const OWNER_ONLY: Self = Self(8);
    pub const REFERENCE: Self = Self(16);

    pub const fn has(self, mark: Self) -> bool {
        self.0 & mark.0 != 0
    }

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn all(mut marks: &[Self]) -> Self {
        let mut found = Self::NONE;
        while let [first, rest @ ..] = marks {
            (found, marks) = (found.and(*first), rest);
        }
        found
    }

    /// Why a type with these marks cannot be a field of a record.
    pub const fn mistake_in_record(self) -> Option<&'static str> {
        if self.has(Self::VALIDATE) {
            Some(
                "this type has `validate` inside it, which checks clients' messages and would never run in a record \
                 that the server writes: use a type without `validate` here",
            )
        } else if self.has(Self::NEWEST) {
            Some(
                "this type has a `newest` field inside it, but only a record's own fields can be `newest`: use a \
                 `#[derive(Codec)]` type here, and mark this field `newest`",
            )
        } else if self.has(Self::KEY) {
            Some(
                "this type has a `key` inside it, which would hide nothing here: use a `#[derive(Codec)]` type, and \
                 put `key` on one of the record's own fields",
            )
        } else if self.has(Self::OWNER_ONLY) {
            Some(
                "this type has an `owner_only` field inside it, which would hide nothing here: use a \
                 `#[derive(Codec)]` type, and mark this field `owner_only`",
            )
        } else {
            None
        }
    }
}

/// A codec's sizes, and what the macros check. Sizes saturate.
#[derive(Clone, Copy, Debug)]
pub struct Facts {
    pub min_bits: usize,
    pub max_bits: usize,
    /// Whether it is one of the exact types that can be a key.
    pub keyable: bool,
    /// The marks that are reached without passing through a `recursive` field.
    pub marks: Marks,
    /// What is wrong with its attribute. A codec never panics at compile time: the macro does, at the user's tokens.
    pub mistake: Option<&'static str>,
}

const fn least(a: usize, b: usize) -> usize {
    if a < b { a } else { b }
}

const fn most(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}

impl Facts {
    /// Those of a `recursive` field, which cannot be worked out from its type without going round in a circle.
    pub const RECURSIVE: Self = Self::between(0, usize::MAX);

    pub const fn between(min_bits: usize, max_bits: usize) -> Self {
        Self { min_bits, max_bits, keyable: false, marks: Marks::NONE, mistake: None }
    }

    pub const fn fixed(bits: u32) -> Self {
        Self::between(bits as usize, bits as usize)
    }

    pub const fn keyable(self, keyable: bool) -> Self {
        Self { keyable, ..self }
    }

    pub const fn marked(self, marks: Marks) -> Self {
        Self { marks: self.marks.and(marks), ..self }
    }

    /// Adds a mistake, unless there is one already.
    pub const fn flawed(self, mistake: Option<&'static str>) -> Self {
        if self.mistake.is_some() { self } else { Self { mistake, ..self } }
    }

    /// Drops a mistake that has been reported where it was made.
    pub const fn reported(self) -> Self {
        Self { mistake: None, ..self }
    }

    /// One value, then another.
    pub const fn then(self, next: Self) -> Self {
        let (min, max) = (self.min_bits.saturating_add(next.min_bits), self.max_bits.saturating_add(next.max_bits));
        Self { min_bits: min, max_bits: max, keyable: false, ..self.marked(next.marks).flawed(next.mistake) }
    }

    /// From `min` to `max` such values.
    pub const fn repeated(self, min: usize, max: usize) -> Self {
        let (min_bits, max_bits) = (self.min_bits.saturating_mul(min), self.max_bits.saturating_mul(max));
        Self { min_bits, max_bits, keyable: false, ..self }
    }

    /// The fields of a struct, tuple or variant.
    pub const fn sequence(mut fields: &[Self]) -> Self {
        let mut all = Self::fixed(0);
        while let [first, rest @ ..] = fields {
            (all, fields) = (all.then(*first), rest);
        }
        all
    }

    /// The index of a variant, then that variant.
    pub const fn choice(mut variants: &[Self]) -> Self {
        let index = Self::fixed(crate::bits_for(variants.len() as u64 - 1));
        let mut any = Self::between(usize::MAX, 0);
        while let [first, rest @ ..] = variants {
            let (min_bits, max_bits) = (least(any.min_bits, first.min_bits), most(any.max_bits, first.max_bits));
            (any, variants) = (Self { min_bits, max_bits, ..any.then(*first) }, rest);
        }
        index.then(any)
    }
}

/// `Some(message)` unless `holds`.
pub(crate) const fn unless(holds: bool, message: &'static str) -> Option<&'static str> {
    if holds { None } else { Some(message) }
}
