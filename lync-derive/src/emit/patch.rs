//! A record's patch: an `Option` and a builder method for each field.
//!
//! A field can have any name, `clone` and `default` included, so traits are always called by their full path.

use super::{Context, name_with};
use crate::parse::{Field, Item};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, parse_quote};

pub fn definition(item: &Item) -> TokenStream {
    let (Item { vis, name: record, .. }, name) = (item, name_with(item, "Patch"));
    let (parameters, arguments, bounds) = item.generics.split_for_impl();
    let doc = format!("New values for some fields of a [`{record}`]. A field that is `None` stays as it is.");
    let fields = item.fields().map(|Field { vis, member, ty, name, .. }| {
        let doc = format!("The new `{name}`, if there is one.");
        quote!(#[doc = #doc] #vis #member: ::core::option::Option<#ty>)
    });
    let methods = item.fields().map(|Field { vis, member, ty, name, docs, .. }| {
        let doc = format!(" Sets `{name}`.");
        quote! {
            #[doc = #doc] #[doc = ""] #(#docs)*
            #[inline]
            #[must_use]
            #vis fn #member(mut self, value: #ty) -> Self {
                self.#member = ::core::option::Option::Some(value);
                self
            }
        }
    });
    quote! {
        #[doc = #doc]
        #[allow(dead_code, non_snake_case, private_interfaces, clippy::all, clippy::pedantic, clippy::nursery)]
        #vis struct #name #parameters #bounds { #(#fields),* }

        #[allow(dead_code, non_snake_case, private_interfaces, clippy::all, clippy::pedantic, clippy::nursery)]
        impl #parameters #name #arguments #bounds { #(#methods)* }
    }
}

/// `generics` are those of the record's `impl Record`.
pub fn emit(context: &Context, generics: &Generics) -> TokenStream {
    let (item, record, name) = (context.item, &context.item.name, name_with(context.item, "Patch"));
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let index: Vec<_> = item.fields().map(|field| field.number).collect();
    let member: Vec<_> = item.fields().map(|field| &field.member).collect();
    let on: Vec<_> = item.fields().map(|field| context.on(field)).collect();
    let (text, names) = (name.to_string(), item.fields().map(|field| &field.name));
    // Behind `for<..>`, a bound that does not hold leaves the impl unusable, where otherwise it would be an error.
    let mut printable = item.generics.clone();
    for Field { ty, .. } in item.fields() {
        printable.make_where_clause().predicates.push(parse_quote!(for<'__any> #ty: ::core::fmt::Debug));
    }
    let (own_bounds, printable) = (&item.generics.where_clause, &printable.where_clause);
    quote! {
        #[automatically_derived]
        impl #parameters ::core::default::Default for #name #arguments #own_bounds {
            #[inline]
            fn default() -> Self { Self { #(#member: ::core::option::Option::None),* } }
        }

        #[automatically_derived]
        impl #parameters ::core::clone::Clone for #name #arguments #bounds {
            #[inline]
            fn clone(&self) -> Self { Self { #(#member: ::core::clone::Clone::clone(&self.#member)),* } }
        }

        #[automatically_derived]
        impl #parameters ::core::fmt::Debug for #name #arguments #printable {
            #[inline]
            fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __lync::print_patch(__f, #text, &[#((#names, __lync::printable(&self.#member))),*])
            }
        }

        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl #parameters __codec::Codec for #name #arguments #bounds {
            const MAX_BITS: usize = <Self as __codec::Codec>::FACTS.max_bits;
            const FACTS: __lync::Facts = __lync::patch_facts(&[#(#on::FACTS),*]);

            #[inline]
            fn encode(&self, __sink: &mut impl __codec::Sink) -> __lync::Outcome {
                #(#on::encode_patched(&self.#member, __sink)?;)*
                ::core::result::Result::Ok(())
            }

            #[inline]
            fn decode(__source: &mut impl __codec::Source) -> __lync::Decoded<Self> {
                ::core::result::Result::Ok(Self { #(#member: #on::decode_patched(__source)?),* })
            }

            #[inline]
            fn describe(__describer: &mut __codec::Describer) {
                __lync::describe_shape(__describer, "", "patch", <Self as __codec::Codec>::FACTS);
                <#record #arguments as __codec::Codec>::describe(__describer);
            }
        }

        #[automatically_derived]
        impl #parameters __codec::Patch<#record #arguments> for #name #arguments #bounds {
            #[inline]
            fn fields(&self) -> __codec::Fields {
                __codec::Fields(0 #(| __lync::bit_if_some(&self.#member, #index))*)
            }

            #[inline]
            fn check(&self) -> __lync::Outcome {
                __codec::Codec::encode(self, &mut __codec::BitCounter(0))
            }

            #[inline]
            fn apply(self, __record: &mut #record #arguments) {
                #(if let ::core::option::Option::Some(__value) = self.#member { __record.#member = __value; })*
            }

            #[inline]
            fn of(__record: &#record #arguments, __fields: __codec::Fields) -> Self {
                Self { #(#member: __lync::clone_if(__fields, #index, &__record.#member)),* }
            }
        }
    }
}
