//! What `#[derive(World)]` generates: the server's sets, a client's views, and `impl World`.

use super::{name_with, report};
use crate::parse::{Field, Item};
use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

pub fn emit(item: &Item) -> TokenStream {
    let (Item { lync, name, .. }, (parameters, arguments, bounds)) = (item, item.generics.split_for_impl());
    let (sets, views) = (name_with(item, "Sets"), name_with(item, "Views"));
    let halves = [
        halves(item, &sets, quote!(Server), format!("The server's sets of [`{name}`].")),
        halves(item, &views, quote!(Client), format!("A client's views of [`{name}`].")),
    ];
    let member: Vec<_> = item.fields().map(|field| &field.member).collect();
    let entry: Vec<_> = item.fields().map(|field| entry(item, field)).collect();
    let names: Vec<_> = item.fields().map(|field| &field.name).collect();
    let checks = item.fields().filter(|field| !field.is_generic).map(|field| {
        let entry = self::entry(item, field);
        let mistake = report(field.ty.span(), quote!(#entry::MISTAKE));
        quote!(const _: () = #mistake;)
    });
    let private = quote!(#lync::rollback::__private);
    quote! {
        #(#halves)*
        #(#checks)*

        #[automatically_derived]
        impl #parameters #lync::rollback::World for #name #arguments #bounds {
            type Sets = #sets #arguments;
            type Views = #views #arguments;

            fn empty() -> Self {
                Self { #(#member: #private::WorldField::empty(#names),)* }
            }

            fn describe(__describer: &mut #lync::codec::Describer) {
                #(__describer.field(#names, #entry::describe);)*
            }

            fn new_sets(__config: &#lync::Config) -> Self::Sets {
                #sets { #(#member: #entry::server(__config),)* }
            }

            fn new_views() -> Self::Views {
                #views { #(#member: #entry::client(),)* }
            }

            fn tables(&self) -> impl ::core::iter::Iterator<Item = &dyn #private::AnyTable> {
                ::core::iter::IntoIterator::into_iter([#(#private::WorldField::table(&self.#member)),*])
            }

            fn tables_mut(&mut self) -> impl ::core::iter::Iterator<Item = &mut dyn #private::AnyTable> {
                ::core::iter::IntoIterator::into_iter([#(#private::WorldField::table_mut(&mut self.#member)),*])
            }

            fn sets(__sets: &mut Self::Sets) -> impl ::core::iter::Iterator<Item = &mut dyn #private::WorldSet> {
                ::core::iter::IntoIterator::into_iter([#(&mut __sets.#member as &mut dyn #private::WorldSet),*])
            }

            fn views(__views: &mut Self::Views) -> impl ::core::iter::Iterator<Item = &mut dyn #private::WorldView> {
                ::core::iter::IntoIterator::into_iter([#(&mut __views.#member as &mut dyn #private::WorldView),*])
            }
        }
    }
}

/// The entry that replicates a field's records.
fn entry(Item { lync, .. }: &Item, Field { ty, .. }: &Field) -> TokenStream {
    quote_spanned!(ty.span()=> <<#ty as #lync::rollback::__private::WorldField>::Entry as #lync::Entry>)
}

/// A struct with one side's half of each set.
fn halves(item: &Item, name: &Ident, side: TokenStream, doc: String) -> TokenStream {
    let (vis, (parameters, _, bounds)) = (&item.vis, item.generics.split_for_impl());
    let fields = item.fields().map(|field @ Field { docs, name, member, .. }| {
        let (entry, doc) = (entry(item, field), format!("The `{name}` set."));
        let docs = if docs.is_empty() { quote!(#[doc = #doc]) } else { quote!(#(#docs)*) };
        quote!(#docs pub #member: #entry::#side)
    });
    quote! {
        #[doc = #doc]
        #[allow(dead_code, non_snake_case, private_interfaces, clippy::all, clippy::pedantic)]
        #vis struct #name #parameters #bounds { #(#fields,)* }
    }
}
