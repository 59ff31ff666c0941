//! Lync's macros: `#[replicate]`, `#[schema]`, `#[derive(Codec)]` and `#[derive(World)]`. Use them through `lync`.
//!
//! `parse` reads attributes into a model and checks what tokens can show; `emit` writes the code, with `const` items
//! for the checks that need types or constants. Code is emitted even after a mistake, so that no other follows from it.

mod emit;
mod errors;
mod parse;

use errors::Errors;
use parse::{Item, Kind};
use proc_macro::TokenStream;
use quote::quote;
use syn::{DeriveInput, parse_macro_input};

/// Makes a struct or enum usable as a field or a message.
///
/// A field's `#[lync(..)]` attribute says how it is sent:
///
/// | Type | Attribute |
/// |---|---|
/// | integers | none, `int(a..=b)`, `varint` |
/// | floats | none, `half`, `quant(a..=b, step = s)`, `angle(step = s)` |
/// | `[f32; 3]`, `[f32; 4]` | `unit(bits = n)`, `quat(bits = n)` |
/// | options, arrays, tuples, vectors | the component's, or `axes(.., ..)` with one for each |
/// | `String`, `Vec<u8>` | `len(a..=b)`, and perhaps `alphabet("..")` |
/// | `Vec<T>`, maps, sets | `len(a..=b)`, and perhaps `each(..)` and `keys(..)` |
/// | anything else | `with = Type`, `serde(len(a..=b))` |
///
/// It may add `clamp`, `recursive(depth = n)` and `validate = path`. The type itself takes `validate = path`, and
/// `crate = path` if the `lync` crate goes by another name.
#[proc_macro_derive(Codec, attributes(lync))]
pub fn derive_codec(input: TokenStream) -> TokenStream {
    expand(parse_macro_input!(input), Kind::Codec)
}

/// Makes a struct the record of a set.
///
/// For `Fighter` it implements `Codec` and `Record`, and generates `FighterSet` for the server, `FighterView` for the
/// client, and `FighterPatch`. Fields take the attributes of `#[derive(Codec)]`, except `validate`, and also `key`,
/// `newest`, `newest(hz = n)` and `owner_only`; a `Reference` also takes `rides`, `follows`, `follows(audience)` or
/// `follows(owner)`. With `#[replicate(key = id)]` each record is its own key. `linear`,
/// `angular`, `spherical` or `stepped`, the default, says how `lync::motion` interpolates a field, and
/// `tolerance = x` how wrong `lync::rollback` may predict it without a replay.
#[proc_macro_attribute]
pub fn replicate(arguments: TokenStream, item: TokenStream) -> TokenStream {
    hand_to_derive(arguments, item, Kind::Record)
}

/// Makes a struct of entries, such as `Set<Fighter>`, a schema.
///
/// For `Game` it implements `Schema`, and generates `GameServer` and `GameClient` with a public field for each entry.
#[proc_macro_attribute]
pub fn schema(arguments: TokenStream, item: TokenStream) -> TokenStream {
    hand_to_derive(arguments, item, Kind::Schema)
}

/// Makes a struct of `Bodies` a world that one step moves on, for a `PredictedWorld`.
///
/// For `Pitch` it implements `World`, and generates `PitchSets` for the server and `PitchViews` for a client, each with
/// a public field for every set.
#[proc_macro_derive(World, attributes(lync))]
pub fn derive_world(input: TokenStream) -> TokenStream {
    expand(parse_macro_input!(input), Kind::World)
}

#[doc(hidden)]
#[proc_macro_derive(ReplicatedRecord, attributes(lync))]
pub fn derive_record(input: TokenStream) -> TokenStream {
    expand(parse_macro_input!(input), Kind::Record)
}

#[doc(hidden)]
#[proc_macro_derive(SchemaEntries, attributes(lync))]
pub fn derive_schema(input: TokenStream) -> TokenStream {
    expand(parse_macro_input!(input), Kind::Schema)
}

/// Turns an attribute into a derive, which sees the item only after `#[cfg]` and `#[cfg_attr]` have been applied.
fn hand_to_derive(arguments: TokenStream, item: TokenStream, kind: Kind) -> TokenStream {
    let (arguments, mut errors) = (proc_macro2::TokenStream::from(arguments), Errors::default());
    let Ok(mut item) = syn::parse::<DeriveInput>(item.clone()) else {
        errors.at(proc_macro2::Span::call_site(), kind.needs_struct());
        return errors.before(item.into()).into();
    };
    item.attrs.push(syn::parse_quote!(#[lync(#arguments)]));
    let lync = parse::crate_path(&item.attrs);
    let derive = if kind == Kind::Record {
        parse::drop_derived_codec(&mut item.attrs, &mut errors);
        quote!(#[derive(#lync::codec::__private::ReplicatedRecord)])
    } else {
        quote!(#[derive(#lync::codec::__private::SchemaEntries)] #[allow(dead_code)])
    };
    errors.before(quote!(#derive #item)).into()
}

fn expand(input: DeriveInput, kind: Kind) -> TokenStream {
    let mut errors = Errors::default();
    let item = Item::parse(input, kind, &mut errors);
    errors.before(emit::item(&item)).into()
}
