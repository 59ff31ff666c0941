//! What a record gains from a reference that is marked `rides`.

use super::located;
use crate::parse::{Field, Item};
use proc_macro2::TokenStream;
use quote::quote;
use syn::Generics;
use syn::spanned::Spanned;

/// An item of `impl Record`, and `impl Rides`.
pub fn emit(item: &Item, generics: &Generics) -> (TokenStream, TokenStream) {
    let Some(Field { number, ty, .. }) = item.fields().find(|field| field.rides.is_some()) else {
        return Default::default();
    };
    let (Item { lync, name, .. }, (parameters, arguments, bounds)) = (item, generics.split_for_impl());
    let riding = located(quote!(#lync::motion::riding::<Self, #ty>(#number)), ty.span());
    (
        quote!(const RIDES: ::core::option::Option<__lync::Riding<Self>> = ::core::option::Option::Some(#riding);),
        quote!(impl #parameters #lync::motion::Rides<#ty> for #name #arguments #bounds {}),
    )
}
