//! `impl Codec` for a struct or an enum.

use super::{Context, field};
use crate::parse::{Field, Kind, Variant};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;

/// `generic_checks` run when the impl is used with real types.
pub fn emit(context: &Context, generic_checks: &TokenStream) -> TokenStream {
    let (item, name) = (context.item, &context.item.name);
    let (parameters, arguments, bounds) = context.bounded.split_for_impl();
    let shape = Shape::new(context);
    let (facts, marks) = (shape.facts(), item.fields().map(|field| context.on(field)));
    let (encode, decode, describe, widths) = (shape.encode(), shape.decode(), shape.describe(), shape.widths());
    let (validate, same) = (shape.validate(), shape.same());
    let checks = (!generic_checks.is_empty()).then(|| quote!(const { #generic_checks };));
    let nesting = (item.kind == Kind::Record).then(|| quote!(__lync::check_nesting::<Self>();));
    let depth = item.fields().any(|field| field.depth.is_some()).then(|| {
        quote!(::std::thread_local!(static __DEPTH: ::core::cell::Cell<u32> = const { ::core::cell::Cell::new(0) });)
    });
    quote! {
        #depth
        #[automatically_derived]
        #[diagnostic::do_not_recommend]
        impl #parameters __codec::Codec for #name #arguments #bounds {
            const MAX_BITS: usize = <Self as __codec::Codec>::FACTS.max_bits;
            const FACTS: __lync::Facts = #facts;
            const MARKS: __lync::Marks = __lync::Marks::all(&[<Self as __codec::Codec>::FACTS.marks #(, #marks::MARKS)*]);

            #[inline]
            fn encode(&self, __sink: &mut impl __codec::Sink) -> __lync::Outcome { #checks #encode }

            #[inline]
            fn decode(__source: &mut impl __codec::Source) -> __lync::Decoded<Self> { #checks #decode }

            fn describe(__describer: &mut __codec::Describer) {
                #checks #nesting
                __lync::describe_type::<Self>(__describer, |__describer| { #describe });
            }

            #[inline]
            fn same(&self, __other: &Self) -> bool { #same }

            fn widths(__widths: &mut ::std::vec::Vec<u32>) -> bool { #widths }

            #validate
        }
    }
}

/// A struct is handled as an enum with one variant, and no index for it.
struct Shape<'a> {
    context: &'a Context<'a>,
    variants: &'a [Variant],
    /// The width of an enum's index.
    index_bits: Option<u32>,
}

fn binding(prefix: &str, field: &Field) -> Ident {
    format_ident!("__{prefix}{}", field.number)
}

/// `Self::Variant { field: value, .. }`, as a pattern or an expression.
fn fill(variant: &Variant, value: impl Fn(&Field) -> TokenStream) -> TokenStream {
    let (name, members) = (variant.name.iter(), variant.fields.iter().map(|field| &field.member));
    let values = variant.fields.iter().map(value);
    quote!(Self #(::#name)* { #(#members: #values),* })
}

fn pattern(variant: &Variant, prefix: &str) -> TokenStream {
    fill(variant, |field| {
        let name = binding(prefix, field);
        quote!(#name)
    })
}

impl<'a> Shape<'a> {
    fn new(context: &'a Context) -> Self {
        let variants = &context.item.variants[..];
        let is_enum = variants.first().is_some_and(|variant| variant.name.is_some());
        Self { context, variants, index_bits: is_enum.then(|| variants.len().next_power_of_two().ilog2()) }
    }

    fn has_data(&self) -> bool {
        self.context.item.fields().next().is_some()
    }

    /// `match self`, with the statements of `arm` for each variant, and then `Ok(())`.
    fn each_variant(&self, arm: impl Fn(u64, &Variant) -> TokenStream) -> TokenStream {
        let arms = (0..).zip(self.variants).map(|(index, variant)| {
            let (pattern, body) = (pattern(variant, "a"), arm(index, variant));
            quote!(#pattern => { #body })
        });
        let body = (!self.variants.is_empty()).then(|| quote!(match self { #(#arms)* }));
        quote!(#body ::core::result::Result::Ok(()))
    }

    /// `Field::method(binding, argument)?;` for each field.
    fn try_each(&self, variant: &Variant, method: TokenStream, argument: TokenStream) -> TokenStream {
        let call = |field| {
            let (on, value) = (self.context.on(field), binding("a", field));
            quote!(#on::#method(#value, #argument)?;)
        };
        variant.fields.iter().map(call).collect()
    }

    fn sequence(&self, variant: &Variant) -> TokenStream {
        let is_generic = !self.context.item.generics.params.is_empty();
        let facts = variant.fields.iter().map(|field| {
            let (on, reported) =
                (self.context.on(field), (is_generic && !field.is_generic).then(|| quote!(.reported())));
            quote!(#on::FACTS #reported)
        });
        quote!(__lync::Facts::sequence(&[#(#facts),*]))
    }

    fn facts(&self) -> TokenStream {
        let item = self.context.item;
        let mut facts = match (self.index_bits, self.variants) {
            (None, [variant @ Variant { fields, .. }]) => {
                let (sequence, only) = (self.sequence(variant), fields.iter().filter(|_| fields.len() == 1));
                let only = only.map(|field| self.context.on(field));
                quote!(#sequence #(.keyable(#only::FACTS.keyable))*)
            }
            (None, _) => quote!(__lync::Facts::fixed(0).keyable(true)),
            (Some(bits), _) if !self.has_data() => quote!(__lync::Facts::fixed(#bits).keyable(true)),
            (Some(_), variants) => {
                let variants = variants.iter().map(|variant| self.sequence(variant));
                quote!(__lync::Facts::choice(&[#(#variants),*]))
            }
        };
        let marks = [
            (item.validate.is_some() || item.fields().any(|field| field.validate.is_some()), quote!(VALIDATE)),
            (item.fields().any(|field| field.newest.is_some()), quote!(NEWEST)),
            (item.fields().any(|field| field.owner_only.is_some()), quote!(OWNER_ONLY)),
            (item.key_is_id || item.fields().any(|field| field.key.is_some()), quote!(KEY)),
        ];
        facts.extend(marks.into_iter().filter(|(has, _)| *has).map(|(_, mark)| quote!(.marked(__lync::Marks::#mark))));
        facts.extend(item.generics.params.is_empty().then(|| quote!(.reported())));
        facts
    }

    fn encode(&self) -> TokenStream {
        if let Some(bits) = self.index_bits.filter(|_| !self.has_data()) {
            let (indices, patterns) = (0..self.variants.len() as u64, self.variants.iter().map(|it| pattern(it, "a")));
            return quote! {
                __codec::Sink::put(__sink, match self { #(#patterns => #indices),* }, #bits);
                ::core::result::Result::Ok(())
            };
        }
        self.each_variant(|index, variant| {
            let put = self.index_bits.map(|bits| quote!(__codec::Sink::put(__sink, #index, #bits);));
            let fields = self.try_each(variant, quote!(encode), quote!(__sink));
            quote!(#put #fields)
        })
    }

    fn decode(&self) -> TokenStream {
        let build = |variant| {
            fill(variant, |field| {
                let on = self.context.on(field);
                quote!(#on::decode(__source)?)
            })
        };
        let mut values: Vec<_> = self.variants.iter().map(build).collect();
        let Some(last) = values.pop() else { return quote!(::core::unreachable!()) };
        let (count, indices) = (self.variants.len() as u64, 0..values.len() as u64);
        let value = match self.index_bits {
            Some(_) => quote!(match __lync::take_variant(__source, #count)? { #(#indices => #values,)* _ => #last }),
            None => last,
        };
        quote!(::core::result::Result::Ok(#value))
    }

    fn describe(&self) -> TokenStream {
        let item = self.context.item;
        let is_newtype = self.index_bits.is_none() && item.fields().any(|field| field.name.is_empty());
        let shape = match (self.index_bits, item.key_is_id) {
            (Some(_), _) => "enum",
            (None, true) => "struct, key = id",
            (None, false) => "struct",
        };
        let facts = quote!(<Self as __codec::Codec>::FACTS);
        let mut lines =
            if is_newtype { quote!() } else { quote!(__lync::describe_shape(__describer, "", #shape, #facts);) };
        for variant in self.variants {
            if let Some(name) = &variant.name {
                let (name, facts) = (name.unraw().to_string(), self.sequence(variant));
                lines.extend(quote!(__lync::describe_shape(__describer, #name, "variant", const { #facts });));
            }
            for field in &variant.fields {
                if item.kind == Kind::Record && (field.key.is_some() || field.newest.is_some()) {
                    let (name, delivery) = (&field.name, super::record::delivery(field));
                    lines.extend(quote!(__lync::describe_role(__describer, #name, #delivery);));
                }
                let (on, name) = (self.context.on(field), &field.name);
                lines.extend(field.owner_only.map(|_| quote!(__lync::describe_owner_only(__describer, #name);)));
                lines.extend(quote!(#on::describe(__describer);));
            }
        }
        lines
    }

    fn validate(&self) -> Option<TokenStream> {
        let item = self.context.item;
        let fields = self.each_variant(|_, variant| self.try_each(variant, quote!(validate), quote!(__sender)));
        let body = match &item.validate {
            Some(path) => {
                let verdict = field::verdict(path, quote!(self));
                quote!(let __fields: __lync::Outcome = { #fields }; __fields?; #verdict)
            }
            // A record cannot have a `validate` anywhere inside.
            None if item.kind == Kind::Record || !self.has_data() => return None,
            None => fields,
        };
        Some(quote!(#[inline] fn validate(&self, __sender: __codec::ClientId) -> __lync::Outcome { #body }))
    }

    fn same(&self) -> TokenStream {
        let arms = self.variants.iter().filter(|variant| !variant.fields.is_empty()).map(|variant| {
            let tests = variant.fields.iter().map(|field| {
                let (on, a, b) = (self.context.on(field), binding("a", field), binding("b", field));
                quote!(#on::same(#a, #b))
            });
            let (a, b) = (pattern(variant, "a"), pattern(variant, "b"));
            quote!((#a, #b) => #(#tests)&&*,)
        });
        let others = match self.index_bits {
            Some(_) => quote!(::core::mem::discriminant(self) == ::core::mem::discriminant(__other)),
            None => quote!(true),
        };
        quote!(match (self, __other) { #(#arms)* #[allow(unreachable_patterns)] _ => #others })
    }

    fn widths(&self) -> TokenStream {
        if self.variants.len() > 1 && self.has_data() {
            return quote!(false);
        }
        let (index, fields) = (self.index_bits.iter(), self.context.item.fields().map(|field| self.context.on(field)));
        quote!(#(__widths.push(#index);)* #(#fields::widths(__widths) &&)* true)
    }
}
