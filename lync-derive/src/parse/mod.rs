//! An annotated item as a small model, checked as far as its tokens allow.

mod blend;
mod coding;
mod field;
mod riding;
mod words;

pub use coding::Coding;
pub use field::{Field, Follows, mentions};
pub use words::Range;

use crate::errors::Errors;
use proc_macro2::Ident;
use syn::punctuated::Punctuated;
use syn::{Attribute, Data, DeriveInput, Fields, GenericParam, Generics, Path, Token, Visibility, parse_quote};

/// The most fields that a record can have: one bit of a `u64` for each.
const MAX_FIELDS: usize = 64;

/// Which macro is running.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Codec,
    Record,
    Schema,
    World,
}

impl Kind {
    pub fn needs_struct(self) -> &'static str {
        match self {
            Self::Codec => "a codec is a struct, or an enum with at least one variant",
            Self::Record => {
                "a record is a struct with named fields: use `#[derive(Codec)]` here, and make this a field of one"
            }
            Self::Schema => "a schema is a struct with a named field for each entry, as in `fighters: Set<Fighter>`",
            Self::World => "a world is a struct with a named field for each set, as in `cars: Bodies<Car>`",
        }
    }
}

pub struct Item {
    pub kind: Kind,
    /// The path of the `lync` crate.
    pub lync: Path,
    pub vis: Visibility,
    pub name: Ident,
    pub generics: Generics,
    /// A struct has one, without a name. An item of the wrong shape has none.
    pub variants: Vec<Variant>,
    pub key_is_id: bool,
    pub validate: Option<Path>,
}

pub struct Variant {
    pub name: Option<Ident>,
    pub fields: Vec<Field>,
}

impl Item {
    pub fn parse(input: DeriveInput, kind: Kind, errors: &mut Errors) -> Self {
        let DeriveInput { attrs, vis, ident: name, generics, data, .. } = input;
        let lync = crate_path(&attrs);
        let mut item = Self { kind, lync, vis, name, generics, variants: Vec::new(), key_is_id: false, validate: None };
        for word in words::read(words::lists(&attrs, errors), errors) {
            let result = item.option(&word);
            errors.keep(result);
        }
        match &data {
            Data::Struct(data) if kind == Kind::Codec || !matches!(data.fields, Fields::Unnamed(_)) => {
                item.add_variant(None, &data.fields, errors);
            }
            Data::Enum(data) if kind == Kind::Codec && !data.variants.is_empty() => {
                for variant in &data.variants {
                    for list in words::lists(&variant.attrs, errors) {
                        errors.on(
                            list,
                            "a variant takes no attribute: put it on a field, as in `Hit(#[lync(varint)] u32)`",
                        );
                    }
                    item.add_variant(Some(&variant.ident), &variant.fields, errors);
                }
            }
            _ => errors.on(&item.name, kind.needs_struct()),
        }
        if let Some(field) = item.fields().nth(MAX_FIELDS).filter(|_| kind == Kind::Record) {
            let advice = "move some that change together into a struct with `#[derive(Codec)]`";
            errors.on(&field.member, format_args!("a record has at most {MAX_FIELDS} fields: {advice}"));
        }
        item
    }

    /// Reads a word that is about the whole item.
    fn option(&mut self, word: &words::Word) -> syn::Result<()> {
        match (word.name.to_string().as_str(), self.kind) {
            ("crate", _) => _ = word.value::<Path>()?,
            ("validate", Kind::Codec) => self.validate = Some(word.value()?),
            ("validate", Kind::Record) => return Err(syn::Error::new_spanned(word, field::VALIDATE_IN_RECORD)),
            ("key", Kind::Record) if word.value::<Ident>()? == "id" => self.key_is_id = true,
            ("key", Kind::Record) => return Err(word.misused()),
            (_, Kind::Schema | Kind::World) => return Err(word.stray("put it on a field of a record or message")),
            _ => return Err(word.stray("put it on a field")),
        }
        Ok(())
    }

    fn add_variant(&mut self, name: Option<&Ident>, fields: &Fields, errors: &mut Errors) {
        let index = self.variants.len();
        self.variants.push(Variant { name: name.cloned(), fields: Vec::new() });
        for (field, member) in fields.iter().zip(fields.members()) {
            let field = Field::parse(field, member, name, fields.len() == 1, self, errors);
            self.variants[index].fields.push(field);
        }
    }

    /// The fields of all the variants.
    pub fn fields(&self) -> impl Iterator<Item = &Field> + Clone {
        self.variants.iter().flat_map(|variant| &variant.fields)
    }

    /// The names of the generic parameters.
    pub fn parameters(&self) -> impl Iterator<Item = &Ident> {
        self.generics.params.iter().map(|parameter| match parameter {
            GenericParam::Lifetime(parameter) => &parameter.lifetime.ident,
            GenericParam::Type(parameter) => &parameter.ident,
            GenericParam::Const(parameter) => &parameter.ident,
        })
    }
}

/// The path in `#[lync(crate = path)]`, or `::lync`. Mistakes are left for [`Item::parse`] to report.
pub fn crate_path(attributes: &[Attribute]) -> Path {
    let errors = &mut Errors::default();
    let word = words::take(&mut words::read(words::lists(attributes, errors), errors), "crate");
    word.and_then(|word| word.value().ok()).unwrap_or_else(|| parse_quote!(::lync))
}

/// Reports and removes `Codec` in a record's `#[derive(..)]`, which would implement it a second time.
pub fn drop_derived_codec(attributes: &mut [Attribute], errors: &mut Errors) {
    for attribute in attributes.iter_mut().filter(|attribute| attribute.path().is_ident("derive")) {
        let Ok(paths) = attribute.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated) else { continue };
        let is_codec = |path: &Path| path.is_ident("Codec") || quote::quote!(#path).to_string() == "lync :: Codec";
        let (codecs, others): (Vec<_>, Vec<_>) = paths.into_iter().partition(is_codec);
        if let Some(codec) = codecs.first() {
            errors.on(codec, "`#[replicate]` already implements `Codec`: take it out of the derive");
            *attribute = parse_quote!(#[derive(#(#others),*)]);
        }
    }
}
