//! The items of `impl Record` that interpolation and prediction use.

use super::field::{float, whole};
use super::located;
use crate::parse::{Coding, Field, Item};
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
    let tolerances = item.fields().map(tolerance);
    let index: Vec<_> = item.fields().map(|field| field.number).collect();
    let member: Vec<_> = item.fields().map(|field| &field.member).collect();
    let ty: Vec<_> = item.fields().map(|field| &field.ty).collect();
    quote! {
        const BLENDS: &'static [__codec::Blend] = &[#(#blends),*];
        const TOLERANCES: &'static [__codec::Tolerance] = &[#(#tolerances),*];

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

fn tolerance(Field { coding, blend, tolerance, ty, .. }: &Field) -> TokenStream {
    let measure = match (coding, blend) {
        (_, Some(blend)) => quote!(#blend),
        (Coding::Angle { .. }, None) => quote!(Angular),
        (Coding::Quat { .. }, None) => quote!(Spherical),
        (_, None) => quote!(Stepped),
    };
    let asked = tolerance.as_ref().map_or(quote!(0.0), |tolerance| {
        let (measured, tolerance) = (located(quote!(__lync::measured), ty.span()), float(tolerance));
        quote_spanned!(ty.span()=> #measured::<#ty>(#tolerance))
    });
    let step = step(coding);
    quote!(__codec::Tolerance::new(__codec::Blend::#measure, #step, #asked))
}

/// How far apart the numbers are that a coding can send, or zero if it sends all or they are not evenly spaced.
fn step(coding: &Coding) -> TokenStream {
    match coding {
        Coding::Quant { step, .. } => float(step),
        Coding::Angle { step } => float(step),
        Coding::Quat { bits } => {
            let bits = whole(bits);
            quote!(__codec::Tolerance::quat_step(#bits))
        }
        Coding::Unit { bits } => {
            let bits = whole(bits);
            quote!(__codec::Tolerance::unit_step(#bits))
        }
        Coding::Each(each) => step(each),
        // The finest axis decides, or its errors would pass for the rounding of a coarser one.
        Coding::Axes(axes) => {
            let finer = |one, other| quote!(::core::primitive::f64::min(#one, #other));
            axes.iter().map(step).reduce(finer).unwrap_or(quote!(0.0))
        }
        _ => quote!(0.0),
    }
}
