//! What cannot go with the mark `rides`.

use super::{Coding, Field, Item};
use crate::errors::Errors;

/// Checks a field against itself and those before it.
pub fn check(field: &mut Field, item: &Item, errors: &mut Errors) {
    const FOLLOWS_ANOTHER: &str = "a rider's viewers must see its parent, so it can follow the audience of no other record: drop one of the marks";
    let follows_audience = |field: &Field| field.follows.as_ref().is_some_and(|follows| follows.audience);
    let has_parent = item.fields().any(|earlier| earlier.rides.is_some());
    let Some(span) = field.rides else {
        if has_parent && follows_audience(field) {
            errors.on(&field.ty, FOLLOWS_ANOTHER);
        }
        return;
    };
    let mistake = if !matches!(field.coding, Coding::Plain) || !field.ty.to_string().contains("Reference") {
        "`rides` needs a record to ride on: make this field a `Reference<T>`"
    } else if has_parent {
        "a record has one parent: keep one `rides`"
    } else if field.owner_only.is_some() {
        "a rider's viewers need its parent to draw it: drop `owner_only`"
    } else if item.fields().any(follows_audience) {
        FOLLOWS_ANOTHER
    } else {
        return;
    };
    errors.at(span, mistake);
    field.rides = None;
}
