//! What `impl Record` gains from the fields that differ between viewers: `owner_only` ones, and references.

use super::{Checks, Context};
use crate::parse::{Coding, Field, Follows};
use proc_macro2::TokenStream;
use quote::quote;
use syn::spanned::Spanned;

pub fn emit(context: &Context, checks: &mut Checks) -> TokenStream {
    let (owner_only, references) = (owner_only(context, checks), references(context, checks));
    quote!(#owner_only #references)
}

/// An item of `Shape`, for the field's type.
fn of_shape(field: &Field, item: TokenStream) -> TokenStream {
    let ty = &field.ty;
    quote!(({
        #[allow(unused_imports)]
        use __lync::OtherShape as _;
        __lync::Shape::<#ty>::#item
    }))
}

fn owner_only(context: &Context, checks: &mut Checks) -> Option<TokenStream> {
    let mut index = Vec::new();
    for field in context.item.fields() {
        let Some(span) = field.owner_only else { continue };
        checks.add(span, field.is_generic, of_shape(field, quote!(OWNER_ONLY_MISTAKE)));
        index.push(field.number);
    }
    (!index.is_empty()).then(|| quote!(const OWNER_ONLY: __codec::Fields = __codec::Fields(0 #(| 1 << #index)*);))
}

/// Only a field whose type mentions `Reference` is looked at more closely, so other records generate nothing.
fn may_be_reference(field: &Field) -> bool {
    matches!(field.coding, Coding::Plain) && field.ty.to_string().contains("Reference")
}

fn references(context: &Context, checks: &mut Checks) -> Option<TokenStream> {
    let is_reference =
        |field| if may_be_reference(field) { of_shape(field, quote!(IS_REFERENCE)) } else { quote!(false) };
    for field in context.item.fields() {
        let (on, is_reference) = (context.on(field), is_reference(field));
        let (follows, newest) = (field.follows.is_some(), field.newest.is_some());
        let mistake = quote!(__lync::record_field_mistake(#on::MARKS, #is_reference, #follows, #newest));
        checks.add(field.ty.span(), field.is_generic, mistake);
    }
    let fields: Vec<_> = context.item.fields().filter(|field| may_be_reference(field)).collect();
    if fields.is_empty() {
        return None;
    }
    let index: Vec<_> = fields.iter().map(|field| field.number).collect();
    let member: Vec<_> = fields.iter().map(|field| &field.member).collect();
    let is_reference = fields.iter().map(|field| is_reference(field));
    let target = fields.iter().map(|field| of_shape(field, quote!(target)));
    let set_target = fields.iter().map(|field| of_shape(field, quote!(set_target)));
    let leader = |is_followed: fn(&Follows) -> bool| match fields
        .iter()
        .find(|field| field.follows.as_ref().is_some_and(is_followed))
    {
        Some(Field { number, .. }) => quote!(::core::option::Option::Some(#number)),
        None => quote!(::core::option::Option::None),
    };
    let (audience, owner) = (leader(|follows| follows.audience), leader(|follows| follows.owner));
    Some(quote! {
        const REFERENCES: __codec::Fields = __codec::Fields(0 #(| (#is_reference as u64) << #index)*);
        const FOLLOWS_AUDIENCE: ::core::option::Option<usize> = #audience;
        const FOLLOWS_OWNER: ::core::option::Option<usize> = #owner;

        fn target(&self, __field: usize) -> ::core::option::Option<__lync::Target> {
            match __field { #(#index => #target(&self.#member),)* _ => ::core::option::Option::None }
        }

        fn set_target(&mut self, __field: usize, __target: ::core::option::Option<__lync::Target>) {
            match __field { #(#index => #set_target(&mut self.#member, __target),)* _ => {} }
        }
    })
}
