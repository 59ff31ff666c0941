//! What `impl Record` gains when some fields are `owner_only`.

use super::{Checks, Context};
use proc_macro2::TokenStream;
use quote::quote;

pub fn emit(context: &Context, checks: &mut Checks) -> Option<TokenStream> {
    let fields: Vec<_> = context.item.fields().filter_map(|field| Some((field, field.owner_only?))).collect();
    for (field, span) in &fields {
        let ty = &field.ty;
        let mistake = quote!(({
            #[allow(unused_imports)]
            use __lync::NotAnOption as _;
            __lync::Shape::<#ty>::OWNER_ONLY_MISTAKE
        }));
        checks.add(*span, field.is_generic, mistake);
    }
    let index: Vec<_> = fields.iter().map(|(field, _)| field.number).collect();
    let member: Vec<_> = fields.iter().map(|(field, _)| &field.member).collect();
    let on: Vec<_> = fields.iter().map(|(field, _)| context.on(field)).collect();
    (!fields.is_empty()).then(|| {
        quote! {
            const OWNER_ONLY: __codec::Fields = __codec::Fields(0 #(| 1 << #index)*);

            fn encode_owner_only(__patch: &Self::Patch, __field: usize, __sink: &mut impl __codec::Sink) -> __lync::Outcome {
                match __field {
                    #(#index => match &__patch.#member {
                        ::core::option::Option::Some(__value) => #on::encode(__value, __sink),
                        ::core::option::Option::None => __codec::Codec::encode(&false, __sink),
                    },)*
                    _ => ::core::result::Result::Ok(()),
                }
            }

            fn decode_owner_only(
                __patch: &mut Self::Patch,
                __field: usize,
                __source: &mut impl __codec::Source,
            ) -> __lync::Decoded<()> {
                match __field {
                    #(#index => __patch.#member = ::core::option::Option::Some(#on::decode(__source)?),)*
                    _ => {}
                }
                ::core::result::Result::Ok(())
            }
        }
    })
}
