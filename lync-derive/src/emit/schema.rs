//! What `#[schema]` generates: the server, the client, and `impl Schema`.

use super::{name_with, report};
use crate::parse::{Field, Item};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::spanned::Spanned;

pub fn emit(item: &Item) -> TokenStream {
    let (Item { lync, name, .. }, (parameters, arguments, bounds)) = (item, item.generics.split_for_impl());
    let (server, client) = (name_with(item, "Server"), name_with(item, "Client"));
    let sides = [side(item, "Server", quote!(server(__core.config()))), side(item, "Client", quote!(client()))];
    let (names, entries) = (item.fields().map(|field| &field.name), item.fields().map(|field| entry(item, field)));
    let listed = names.clone();
    let aliases = item.fields().filter(|field| !field.is_generic).map(|field| checked(item, field));
    quote! {
        #(#aliases)*
        #(#sides)*

        #[automatically_derived]
        impl #parameters ::core::default::Default for #client #arguments #bounds {
            fn default() -> Self { <Self as #lync::SchemaClient>::new() }
        }

        #[automatically_derived]
        impl #parameters ::core::ops::Drop for #client #arguments #bounds {
            fn drop(&mut self) { <Self as #lync::SchemaClient>::disconnect(self) }
        }

        #[automatically_derived]
        impl #parameters #lync::Schema for #name #arguments #bounds {
            type Server = #server #arguments;
            type Client = #client #arguments;

            const ENTRIES: &'static [&'static str] = &[#(#listed),*];

            fn describe(__describer: &mut #lync::codec::Describer) {
                #(__describer.field(#names, #entries::describe);)*
            }
        }
    }
}

fn alias(item: &Item, field: &Field) -> Ident {
    format_ident!("__{}Entry{}", item.name, field.number)
}

/// An alias of an entry's type, behind the check that it is one. Otherwise each use would repeat the error.
fn checked(item: &Item, field: &Field) -> TokenStream {
    let (lync, ty, alias) = (&item.lync, &field.ty, alias(item, field));
    let check = quote!({ const fn entry<T: #lync::Entry>() -> bool { true } entry::<#ty>() });
    let mistake = report(ty.span(), quote!(<#alias as #lync::Entry>::MISTAKE));
    quote! {
        const _: () = #mistake;
        #[cfg(not(doc))]
        type #alias = <#ty as #lync::codec::__private::Checked<#check>>::Type;
        #[cfg(doc)]
        type #alias = #ty;
    }
}

/// `<Type as Entry>`
fn entry(item: &Item, field: &Field) -> TokenStream {
    let (lync, ty, alias) = (&item.lync, &field.ty, alias(item, field));
    if field.is_generic { quote!(<#ty as #lync::Entry>) } else { quote!(<#alias as #lync::Entry>) }
}

/// The server or the client. `make` is the call that makes an entry's half.
fn side(item: &Item, side: &str, make: TokenStream) -> TokenStream {
    let (Item { lync, vis, name: schema, .. }, (parameters, arguments, bounds)) =
        (item, item.generics.split_for_impl());
    let (name, core) = (name_with(item, side), format_ident!("{side}"));
    let (side_trait, half_trait) = (format_ident!("Schema{side}"), format_ident!("{side}Entry"));
    let doc = format!("The {} of [`{schema}`], with a field for each entry.", side.to_lowercase());
    let mut hidden = format_ident!("__core");
    while item.fields().any(|field| hidden == field.name) {
        hidden = format_ident!("{hidden}_");
    }
    let member: Vec<_> = item.fields().map(|field| &field.member).collect();
    let entries: Vec<_> = item.fields().map(|field| entry(item, field)).collect();
    let docs = item.fields().map(|Field { docs, name, .. }| match format!("The `{name}` entry.") {
        doc if docs.is_empty() => quote!(#[doc = #doc]),
        _ => quote!(#(#docs)*),
    });
    quote! {
        #[doc = #doc]
        #[allow(dead_code, non_snake_case, private_interfaces, clippy::all, clippy::pedantic)]
        #vis struct #name #parameters #bounds {
            #(#docs pub #member: #entries::#core,)*
            #hidden: #lync::#core,
        }

        #[automatically_derived]
        impl #parameters ::core::ops::Deref for #name #arguments #bounds {
            type Target = #lync::#core;
            #[inline]
            fn deref(&self) -> &#lync::#core { &self.#hidden }
        }

        #[automatically_derived]
        impl #parameters ::core::ops::DerefMut for #name #arguments #bounds {
            #[inline]
            fn deref_mut(&mut self) -> &mut #lync::#core { &mut self.#hidden }
        }

        #[automatically_derived]
        impl #parameters ::core::fmt::Debug for #name #arguments #bounds {
            fn fmt(&self, __f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                __f.debug_tuple(::core::stringify!(#name)).field(&self.#hidden).finish()
            }
        }

        #[automatically_derived]
        impl #parameters #lync::#side_trait for #name #arguments #bounds {
            type Schema = #schema #arguments;

            fn assemble(__core: #lync::#core) -> Self {
                Self { #(#member: #entries::#make,)* #hidden: __core }
            }

            #[inline]
            fn split<__R>(
                &mut self,
                __run: impl ::core::ops::FnOnce(&mut #lync::#core, &mut [&mut dyn #lync::#half_trait]) -> __R,
            ) -> __R {
                self.#hidden.run_entries(&mut [#(&mut self.#member),*], __run)
            }
        }
    }
}
