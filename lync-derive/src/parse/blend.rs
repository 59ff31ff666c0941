//! The words of an attribute that say how a field is interpolated.

use super::words::{self, Word};
use super::{Item, Kind};
use crate::errors::Errors;
use proc_macro2::Ident;

/// Each word, and its variant of `Blend`.
const WORDS: [(&str, Option<&str>); 4] =
    [("linear", Some("Linear")), ("angular", Some("Angular")), ("spherical", Some("Spherical")), ("stepped", None)];

/// Takes those words out of `words`, and gives the variant of `Blend` unless the field is stepped.
pub fn take(words: &mut Vec<Word>, item: &Item, errors: &mut Errors) -> Option<Ident> {
    let found = WORDS.map(|(name, variant)| Some((words::take(words, name)?, variant)));
    let mut found = found.into_iter().flatten();
    let (word, variant) = found.next()?;
    let (name, has) = (&word.name, |codec| words.iter().any(|word| word.name == codec));
    let mistake = if item.kind != Kind::Record {
        format!("`{name}` is for a record's own fields: put it on a field of the `#[replicate]` struct")
    } else if let Some((other, _)) = found.next() {
        format!("a field is interpolated in one way: keep `{name}` or `{}`", other.name)
    } else if name == "linear" && has("angle") {
        "an angle wraps round, so a straight line would turn it the long way: write `angular`".to_owned()
    } else if (name == "linear" || name == "angular") && (has("quat") || has("unit")) {
        "a rotation or a direction must keep its length as it turns: write `spherical`".to_owned()
    } else {
        return errors.keep(word.bare()).and(variant).map(|variant| Ident::new(variant, name.span()));
    };
    errors.on(&word, mistake);
    None
}
