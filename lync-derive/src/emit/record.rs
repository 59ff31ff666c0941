//! What `#[replicate]` adds to a codec: `impl Record`, the aliases, and the checks of keys and newest fields.

use super::field::whole;
use super::{Checks, Context, name_with, patch, report};
use crate::parse::{Field, Item};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::spanned::Spanned;
use syn::{Generics, parse_quote};

/// The types that users name.
pub fn types(item: &Item) -> TokenStream {
    let Item { lync, vis, name, .. } = item;
    let (parameters, arguments, _) = item.generics.split_for_impl();
    let (set, view, patch) = (name_with(item, "Set"), name_with(item, "View"), patch::definition(item));
    let set_doc = format!("The server's set of [`{name}`] records.");
    let view_doc = format!("A client's copy of the [`{name}`] records that it may see.");
    quote! {
        #[doc = #set_doc]
        #[allow(dead_code, type_alias_bounds)]
        #vis type #set #parameters = #lync::ServerSet<#name #arguments>;
        #[doc = #view_doc]
        #[allow(dead_code, type_alias_bounds)]
        #vis type #view #parameters = #lync::View<#name #arguments>;
        #patch
    }
}

pub fn emit(context: &Context, checks: &mut Checks) -> TokenStream {
    check(context, checks);
    let (item, name) = (context.item, &context.item.name);
    let generics = generics(context);
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let (patch_name, text) = (name_with(item, "Patch"), syn::ext::IdentExt::unraw(name).to_string());
    let (key_type, keying, key) = match item.fields().find_map(|field| Some((field, field.key?))) {
        Some((field @ Field { number, member, .. }, span)) => {
            let key = quote!(::core::clone::Clone::clone(&self.#member));
            (key_type(context, field, span, checks), quote!(Field(#number)), key)
        }
        None if item.key_is_id => (quote!(i64), quote!(Id), quote!(__id)),
        None => (quote!(()), quote!(Public), quote!()),
    };
    let index: Vec<_> = item.fields().map(|field| field.number).collect();
    let member: Vec<_> = item.fields().map(|field| &field.member).collect();
    let on: Vec<_> = item.fields().map(|field| context.on(field)).collect();
    let (names, delivery) = (item.fields().map(|field| &field.name), item.fields().map(delivery));
    let blends = super::blend::items(item);
    let per_viewer = super::per_viewer::emit(context, checks);
    let (rides, rider) = super::riding::emit(item, &generics);
    let (other, patch) = (quote!(_ => __lync::no_such_field(__field)), patch::emit(context, &generics));
    quote! {
        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        #[allow(unreachable_code)]
        impl #parameters __codec::Record for #name #arguments #bounds {
            type Key = #key_type;
            type Patch = #patch_name #arguments;

            const NAME: &'static str = #text;
            const FIELDS: &'static [__codec::FieldInfo] =
                &[#(__codec::FieldInfo { name: #names, delivery: #delivery, max_bits: #on::FACTS.max_bits }),*];
            const KEYING: __codec::Keying = __codec::Keying::#keying;
            #per_viewer
            #rides
            #blends

            #[inline]
            fn key(&self, __id: i64) -> #key_type { #key }

            #[inline]
            fn encode_field(&self, __field: usize, __sink: &mut impl __codec::Sink) -> __lync::Outcome {
                match __field { #(#index => #on::encode(&self.#member, __sink),)* #other }
            }

            #[inline(always)]
            fn decode_field(&mut self, __field: usize, __source: &mut impl __codec::Source) -> __lync::Decoded<()> {
                match __field { #(#index => #on::decode_into(&mut self.#member, __source),)* #other }
            }

            #[inline]
            fn copy_field(&mut self, __from: &Self, __field: usize) {
                match __field { #(#index => ::core::clone::Clone::clone_from(&mut self.#member, &__from.#member),)* #other }
            }

            #[inline]
            fn same_field(&self, __other: &Self, __field: usize) -> bool {
                match __field { #(#index => #on::same(&self.#member, &__other.#member),)* #other }
            }

            fn field_widths(__field: usize) -> ::core::option::Option<::std::vec::Vec<u32>> {
                __lync::collect_widths(match __field { #(#index => #on::widths,)* #other })
            }
        }
        #patch
        #rider
    }
}

/// The type of the key field, behind the check that it can be one.
fn key_type(context: &Context, field: &Field, span: Span, checks: &mut Checks) -> TokenStream {
    let (ty, on) = (&field.ty, context.on(field));
    let mistake = quote!(__lync::key_mistake::<#ty>(#on::FACTS));
    if field.is_generic {
        checks.add(span, true, mistake);
        return ty.clone();
    }
    let check = report(span, mistake);
    checks.concrete.extend(quote!(const __KEY: bool = { #check true };));
    quote!(<#ty as __lync::Checked<{ __KEY }>>::Type)
}

/// The bounds of the codec, and those that a generic record needs as well.
fn generics(context: &Context) -> Generics {
    let (mut generics, name) = (context.bounded.clone(), &context.item.name);
    let (_, arguments, _) = context.item.generics.split_for_impl();
    let (bounds, owned) =
        (&mut generics.make_where_clause().predicates, quote!(::core::clone::Clone + ::core::marker::Send + 'static));
    if !context.item.generics.params.is_empty() {
        bounds.push(parse_quote!(#name #arguments: #owned));
    }
    for Field { ty, key, blend, .. } in context.item.fields().filter(|field| field.is_generic) {
        bounds.extend(blend.iter().map(|_| -> syn::WherePredicate { parse_quote!(#ty: __codec::Numbers) }));
        let key = key.map(|_| quote!(+ ::core::cmp::Eq + ::core::hash::Hash + ::core::fmt::Debug));
        bounds.push(parse_quote!(#ty: #owned #key));
    }
    generics
}

pub fn delivery(field: &Field) -> TokenStream {
    match field.newest.as_ref().map(|newest| newest.hz.as_ref().map(whole)) {
        None => quote!(__codec::Delivery::Reliable),
        Some(None) => quote!(__codec::Delivery::Newest { hz: ::core::option::Option::None }),
        Some(Some(hz)) => quote!(__lync::newest_at(#hz)),
    }
}

fn check(context: &Context, checks: &mut Checks) {
    let item = context.item;
    for field @ Field { is_generic, .. } in item.fields() {
        if let Some(hz) = field.newest.as_ref().and_then(|newest| newest.hz.as_ref()) {
            let rate = whole(hz);
            checks.add(hz.span(), *is_generic, quote!(__lync::hz_mistake(#rate)));
        }
    }
    // Each newest field is checked with those before it, so the error is at the one that goes over the limit.
    let newest: Vec<_> = item.fields().filter_map(|field| Some((field, field.newest.as_ref()?.span))).collect();
    for (count, (_, span)) in (1..).zip(&newest) {
        let fields = newest[..count].iter().map(|(field, _)| field);
        let (is_generic, on) = (fields.clone().any(|field| field.is_generic), fields.map(|field| context.on(field)));
        checks.add(*span, is_generic, quote!(__lync::newest_mistake(&[#(#on::FACTS),*])));
    }
}
