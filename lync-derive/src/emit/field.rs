//! A marker type for each field, which carries its coding and the numbers in its attribute.

use super::{Checks, Context, located};
use crate::parse::{Coding, Field, Item, Range};
use proc_macro2::{Literal, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::Expr;
use syn::spanned::Spanned;

/// The marker's type. It is generic only if the field is, so that `const` items can check the others.
pub fn marker(item: &Item, field: &Field) -> TokenStream {
    let (name, (_, arguments, _)) = (format_ident!("__Field{}", field.number), item.generics.split_for_impl());
    if field.is_generic { quote!(#name #arguments) } else { quote!(#name) }
}

pub fn emit(context: &Context, field: &Field, checks: &mut Checks) -> TokenStream {
    let (item, on) = (context.item, context.on(field));
    let (marker, (coding, settings), Field { ty, name, .. }) = (marker(item, field), coding(item, field), field);
    let plain = syn::Generics::default();
    let (generics, bounded) = if field.is_generic { (&item.generics, &context.bounded) } else { (&plain, &plain) };
    let ((parameters, arguments, own_bounds), bounds) = (generics.split_for_impl(), &bounded.where_clause);
    let (marker_name, item_name) = (format_ident!("__Field{}", field.number), &item.name);
    let body = field.is_generic.then(|| quote!((::core::marker::PhantomData<fn() -> #item_name #arguments>)));
    let settings = settings.iter().enumerate().map(|(index, (ty, value))| {
        let index = Literal::usize_unsuffixed(index);
        quote!(impl #parameters __lync::Setting<#ty, #index> for #marker #own_bounds { const VALUE: #ty = #value; })
    });
    checks.add(field.span, field.is_generic, quote!(#on::CODING.mistake));
    let recursive = field.depth.as_ref().map(|depth| {
        let limit = whole(depth);
        checks.add(depth.span(), field.is_generic, quote!(__lync::Depth::mistake(#limit)));
        quote! {
            const FACTS: __lync::Facts = __lync::Facts::RECURSIVE;
            const MARKS: __lync::Marks = Self::CODING.marks;
            const DEPTH: ::core::option::Option<__lync::Depth> =
                ::core::option::Option::Some(__lync::Depth { limit: #limit, count: &__DEPTH });
        }
    });
    let validate = field.validate.as_ref().map(|path| {
        let verdict = verdict(path, quote!(__value));
        quote! {
            #[inline]
            fn check(__value: &#ty, __sender: __codec::ClientId) -> __lync::Outcome { #verdict }
        }
    });
    quote! {
        struct #marker_name #parameters #body #own_bounds;
        #(#settings)*
        impl #parameters __lync::Field for #marker #bounds {
            type Value = #ty;
            type Coding = #coding;
            const NAME: &'static str = #name;
            #recursive #validate
        }
    }
}

/// A call of the user's `validate` function, with any error in its signature shown at its name.
pub fn verdict(path: &syn::Path, value: TokenStream) -> TokenStream {
    let (verdict, arguments) =
        (located(quote!(__lync::Verdict::outcome), path.span()), located(quote!(#value, __sender), path.span()));
    quote_spanned!(path.span()=> #verdict(#path(#arguments)))
}

/// The type of a field's coding, and the type and value of each of its settings.
pub fn coding(item: &Item, field: &Field) -> (TokenStream, Vec<(TokenStream, TokenStream)>) {
    let mut builder = Builder { marker: marker(item, field), settings: Vec::new() };
    let coding = builder.coding(&field.coding);
    // A type that does not fit its coding is reported at the coding's tokens, so they are put on the whole type.
    let mut ends = field.ty.clone().into_iter().map(|token| token.span());
    let first = ends.next().unwrap_or(field.span);
    let mut tokens = coding.into_iter();
    let head = located(tokens.next(), first);
    let tail = located(TokenStream::from_iter(tokens), ends.last().unwrap_or(first));
    (quote!(#head #tail), builder.settings)
}

struct Builder {
    marker: TokenStream,
    settings: Vec<(TokenStream, TokenStream)>,
}

impl Builder {
    fn coding(&mut self, coding: &Coding) -> TokenStream {
        let (name, arguments) = match coding {
            Coding::Plain => ("Plain", quote!()),
            Coding::Broken => ("Broken", quote!()),
            Coding::Varint => ("Varint", quote!()),
            Coding::Half { clamp } => ("Half", quote!(#clamp)),
            Coding::With(ty) => ("With", quote!(#ty)),
            Coding::Each(each) => ("Each", self.coding(each)),
            Coding::Int { range: Range(min, max), clamp } => {
                let (min, max) = (whole(min), whole(max));
                (
                    "Int",
                    self.set(
                        quote!(__lync::IntRange),
                        quote!(__lync::IntRange { min: #min, max: #max, clamp: #clamp }),
                    ),
                )
            }
            Coding::Quant { range: Range(min, max), step, clamp } => {
                let [min, max, step] = [min, max, step].map(float);
                let value = quote!(__lync::QuantRange { min: #min, max: #max, step: #step, clamp: #clamp });
                ("Quant", self.set(quote!(__lync::QuantRange), value))
            }
            Coding::Angle { step } => ("Angle", self.set(quote!(::core::primitive::f64), float(step))),
            Coding::Unit { bits } => ("Unit", self.set(quote!(i128), whole(bits))),
            Coding::Quat { bits } => ("Quat", self.set(quote!(i128), whole(bits))),
            Coding::Serde(range) => ("Serde", self.set(quote!(__lync::Length), length(range))),
            Coding::Len { range, each, keys } => {
                let length = self.set(quote!(__lync::Length), length(range));
                let (each, keys) = (self.coding(each), self.coding(keys));
                ("Len", quote!(#length, #each, #keys))
            }
            Coding::Alphabet { range, letters } => {
                let length = length(range);
                (
                    "Alphabet",
                    self.set(quote!(&'static __lync::Letters), quote!(&__lync::Letters::new(#length, #letters))),
                )
            }
            Coding::Axes(axes) => {
                let axes = axes.iter().map(|axis| self.coding(axis));
                ("Axes", quote!((#(#axes,)*)))
            }
        };
        let name = format_ident!("{name}");
        quote!(__lync::#name<#arguments>)
    }

    /// Adds a setting, and gives the generic arguments that name it.
    fn set(&mut self, ty: TokenStream, value: TokenStream) -> TokenStream {
        let (marker, index) = (&self.marker, Literal::usize_unsuffixed(self.settings.len()));
        self.settings.push((ty, value));
        quote!(#marker, #index)
    }
}

fn length(Range(min, max): &Range) -> TokenStream {
    let (min, max) = (whole(min), whole(max));
    quote!(__lync::Length::new(#min, #max))
}

pub fn float(number: &Expr) -> TokenStream {
    quote!((#number) as ::core::primitive::f64)
}

/// An integer of any type as an `i128`.
pub fn whole(number: &Expr) -> TokenStream {
    // Left to itself, arithmetic on bare literals would be done in `i32`.
    fn is_untyped(tokens: TokenStream) -> bool {
        tokens.into_iter().all(|token| match token {
            TokenTree::Literal(literal) => {
                syn::parse2::<syn::LitInt>(literal.into_token_stream()).is_ok_and(|int| int.suffix().is_empty())
            }
            TokenTree::Group(group) => is_untyped(group.stream()),
            other => matches!(other, TokenTree::Punct(_)),
        })
    }
    match is_untyped(number.to_token_stream()) {
        true => number.to_token_stream(),
        false => quote!(__lync::whole((#number) as i128, #number)),
    }
}
