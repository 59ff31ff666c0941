//! The generated code. Impls sit in an anonymous `const`, name everything by its full path, and call bodies that
//! `lync-codec` has written once.

mod blend;
mod codec;
mod field;
mod patch;
mod per_viewer;
mod record;
mod riding;
mod schema;
mod world;

use crate::parse::{Coding, Field, Item, Kind, mentions};
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::{Generics, parse_quote};

pub fn item(item: &Item) -> TokenStream {
    match item.kind {
        Kind::Schema => return schema::emit(item),
        Kind::World => return world::emit(item),
        Kind::Codec | Kind::Record => {}
    }
    let context = Context::new(item);
    let (lync, mut checks) = (&item.lync, Checks::default());
    let fields: TokenStream = item.fields().map(|field| field::emit(&context, field, &mut checks)).collect();
    let (types, record) = match item.kind {
        Kind::Record => (record::types(item), record::emit(&context, &mut checks)),
        _ => Default::default(),
    };
    let (codec, concrete) = (codec::emit(&context, &checks.generic), checks.concrete);
    quote! {
        #types
        #[allow(deprecated, unused_qualifications, trivial_numeric_casts, clippy::all, clippy::pedantic, clippy::nursery)]
        const _: () = {
            use #lync::codec as __codec;
            use #lync::codec::__private as __lync;
            #fields #codec #record #concrete
        };
    }
}

/// An item, with what all its impls share.
struct Context<'a> {
    item: &'a Item,
    /// The item's generics, and what its fields need in order to be sent.
    bounded: Generics,
}

impl<'a> Context<'a> {
    fn new(item: &'a Item) -> Self {
        let mut bounded = item.generics.clone();
        let bounds = &mut bounded.make_where_clause().predicates;
        for field in item.fields().filter(|field| field.is_generic) {
            let (ty, (coding, _)) = (&field.ty, field::coding(item, field));
            if field.depth.is_some() {
                // A bound on the field's own type would be circular.
                let used = item.generics.type_params().map(|param| &param.ident).filter(|name| mentions(ty, name));
                used.for_each(|name| bounds.push(parse_quote!(#name: __codec::Codec)));
            } else if matches!(field.coding, Coding::Plain) {
                bounds.push(parse_quote!(#ty: __codec::Codec));
            } else {
                bounds.push(parse_quote!(#coding: __lync::Coding<#ty>));
            }
        }
        Self { item, bounded }
    }

    /// `<Marker as Field>`, through which everything is done to a field.
    fn on(&self, field: &Field) -> TokenStream {
        let marker = field::marker(self.item, field);
        quote!(<#marker as __lync::Field>)
    }
}

/// The checks that need types or constants. Each is an `Option<&str>`, and fails the build with what it holds.
#[derive(Default)]
struct Checks {
    /// `const` items, which `cargo check` evaluates.
    concrete: TokenStream,
    /// Statements for a `const` block, which runs once the generic parameters are known.
    generic: TokenStream,
}

impl Checks {
    fn add(&mut self, span: Span, is_generic: bool, mistake: TokenStream) {
        let check = report(span, mistake);
        if is_generic { self.generic.extend(check) } else { self.concrete.extend(quote!(const _: () = #check;)) }
    }
}

/// A statement that fails the evaluation of a constant at `span`, if there is a `mistake`.
fn report(span: Span, mistake: TokenStream) -> TokenStream {
    quote_spanned!(span=> if let ::core::option::Option::Some(__mistake) = #mistake { ::core::panic!("{}", __mistake) })
}

/// The item's name with an ending, such as `FighterSet`.
fn name_with(item: &Item, ending: &str) -> Ident {
    format_ident!("{}{ending}", item.name.unraw(), span = Span::call_site().located_at(item.name.span()))
}

/// `tokens`, shown at `span` in errors.
fn located(tokens: impl ToTokens, span: Span) -> TokenStream {
    let locate = |mut token: TokenTree| {
        let place = token.span().located_at(span);
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), located(group.stream(), span)).into();
        }
        token.set_span(place);
        token
    };
    tokens.into_token_stream().into_iter().map(locate).collect()
}
