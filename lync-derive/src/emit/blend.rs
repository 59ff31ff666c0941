//! The items of `impl Record` that interpolation and prediction use.

use super::located;
use crate::parse::{Field, Item};
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

pub fn items(item: &Item) -> TokenStream {
    let blends = item.fields().map(|Field { blend, ty, .. }| match blend {
        Some(blend) => {
            let blended = located(quote!(__lync::blended), ty.span());
            quote_spanned!(ty.span()=> #blended::<#ty>(__codec::Blend::#blend))
        }
        None => quote!(__codec::Blend::Stepped),
    });
    let index: Vec<_> = item.fields().map(|field| field.number).collect();
    let member: Vec<_> = item.fields().map(|field| &field.member).collect();
    let ty: Vec<_> = item.fields().map(|field| &field.ty).collect();
    quote! {
        const BLENDS: &'static [__codec::Blend] = &[#(#blends),*];

        #[inline]
        fn numbers(&self, __field: usize) -> ::core::option::Option<&dyn __codec::Numbers> {
            #[allow(unused_imports)]
            use __lync::NoNumbers as _;
            match __field { #(#index => <__lync::Probe<#ty>>::numbers(&self.#member),)* _ => ::core::option::Option::None }
        }

        #[inline]
        fn numbers_mut(&mut self, __field: usize) -> ::core::option::Option<&mut dyn __codec::Numbers> {
            #[allow(unused_imports)]
            use __lync::NoNumbers as _;
            match __field { #(#index => <__lync::Probe<#ty>>::numbers_mut(&mut self.#member),)* _ => ::core::option::Option::None }
        }
    }
}
