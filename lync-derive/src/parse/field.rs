//! One field, with all that its attributes say.

use super::coding::Coding;
use super::words::{self, Word};
use super::{Item, Kind};
use crate::errors::Errors;
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, GenericArgument, Member, Path, PathArguments, Type, Visibility};

pub const VALIDATE_IN_RECORD: &str =
    "`validate` checks what clients send, and only the server writes a record: put it on a message's type instead";

pub struct Field {
    /// Its place among all the fields of the item, those of other variants included.
    pub number: usize,
    pub member: Member,
    /// Its step in a path, which is empty in a newtype.
    pub name: String,
    pub vis: Visibility,
    pub docs: Vec<Attribute>,
    /// Its type, with `Self` spelt out.
    pub ty: TokenStream,
    /// Whether its type or attribute uses a generic parameter, so that no `const` item can check it.
    pub is_generic: bool,
    pub coding: Coding,
    /// Where a mistake in the coding is shown: at the attribute, or at the type if there is none.
    pub span: Span,
    pub key: Option<Span>,
    pub newest: Option<Newest>,
    pub owner_only: Option<Span>,
    pub follows: Option<Follows>,
    pub rides: Option<Span>,
    /// The variant of `Blend`, unless the field is stepped.
    pub blend: Option<Ident>,
    pub tolerance: Option<Expr>,
    pub depth: Option<Expr>,
    pub validate: Option<Path>,
}

pub struct Newest {
    pub span: Span,
    pub hz: Option<Expr>,
}

/// What a record takes over from the one that a field refers to.
pub struct Follows {
    pub audience: bool,
    pub owner: bool,
}

impl Follows {
    fn parse(word: &Word, item: &Item) -> syn::Result<Self> {
        let follows = match word.bare().is_ok() {
            true => Self { audience: true, owner: true },
            false => match word.arguments()?.to_string().as_str() {
                "audience" => Self { audience: true, owner: false },
                "owner" => Self { audience: false, owner: true },
                _ => return Err(word.misused()),
            },
        };
        let mut earlier = item.fields().filter_map(|field| field.follows.as_ref());
        if earlier.any(|earlier| earlier.audience && follows.audience || earlier.owner && follows.owner) {
            let message = "a record has one audience and one owner: follow each through one field at most";
            return Err(syn::Error::new_spanned(word, message));
        }
        Ok(follows)
    }
}

impl Field {
    /// `variant` is the name of the enum's variant, and `alone` whether that or the struct has no other field.
    pub fn parse(
        field: &syn::Field,
        member: Member,
        variant: Option<&Ident>,
        alone: bool,
        item: &Item,
        errors: &mut Errors,
    ) -> Self {
        let own = match &member {
            Member::Named(name) => Some(name.unraw().to_string()),
            Member::Unnamed(index) => (!alone).then(|| index.index.to_string()),
        };
        let path: Vec<_> = variant.map(|name| name.unraw().to_string()).into_iter().chain(own).collect();
        let ty = spell_out_self(field.ty.to_token_stream(), item);
        let before = errors.count();
        let lists: Vec<_> =
            words::lists(&field.attrs, errors).into_iter().map(|list| spell_out_self(list, item)).collect();
        let is_generic = item.parameters().any(|name| lists.iter().chain([&ty]).any(|tokens| mentions(tokens, name)));
        let mut words = words::read(lists, errors);
        let mut parsed = Self {
            number: item.fields().count(),
            member,
            name: path.join("."),
            vis: field.vis.clone(),
            docs: field.attrs.iter().filter(|attribute| attribute.path().is_ident("doc")).cloned().collect(),
            ty,
            is_generic,
            coding: Coding::Broken,
            span: field.ty.span(),
            key: None,
            newest: None,
            owner_only: None,
            follows: None,
            rides: None,
            blend: None,
            tolerance: None,
            depth: None,
            validate: None,
        };
        if matches!(item.kind, Kind::Schema | Kind::World) {
            for word in words {
                errors.on(word, "an entry takes no attribute: put it on a field of the record or message");
            }
            return parsed;
        }
        let is_readable = errors.count() == before;
        parsed.blend = super::blend::take(&mut words, item, errors);
        let says_recursive = words.iter().any(|word| word.name == "recursive");
        words.retain(|word| errors.keep(parsed.role(word, item)) == Some(false));
        parsed.span = words.first().map_or(parsed.span, |word| word.name.span());
        let coding = Coding::parse(words, false, errors);
        // Without a depth, working out the size of a recursive type would be a second, and baffling, error.
        let is_opaque = matches!(coding, Coding::With(_) | Coding::Serde(_) | Coding::Broken);
        if !says_recursive && is_readable && !is_opaque && plainly_holds(&field.ty, &item.name) {
            let message = "contains itself through this field: add a limit, as in `#[lync(recursive(depth = 8))]`";
            errors.on(&field.ty, format_args!("`{}` {message}", item.name));
        } else if is_readable && says_recursive == parsed.depth.is_some() {
            parsed.coding = coding;
        }
        parsed.check_key(item, errors);
        super::riding::check(&mut parsed, item, errors);
        if let Some(span) =
            parsed.owner_only.filter(|_| parsed.follows.as_ref().is_some_and(|follows| follows.audience))
        {
            errors.at(span, "a record's viewers can tell whose audience it follows, so this reference cannot be `owner_only`: drop that, or write `follows(owner)`");
        }
        if let Some(span) = parsed.owner_only.filter(|_| matches!(parsed.coding, Coding::With(_) | Coding::Serde(_))) {
            errors.at(span, "Lync must encode the `Option` of an `owner_only` field itself: put the value and its codec in a struct with `#[derive(Codec)]`");
        }
        parsed
    }

    /// Reads a word that is about the field and not its codec, and tells whether it was one.
    fn role(&mut self, word: &Word, item: &Item) -> syn::Result<bool> {
        let refuse = |message| Err(syn::Error::new_spanned(word, message));
        let (span, in_record) = (word.name.span(), item.kind == Kind::Record);
        match word.name.to_string().as_str() {
            "key" if !in_record => {
                return refuse("`key` is for a record's own fields: put it in the `#[replicate]` struct");
            }
            "key" => self.key = word.bare().map(|()| Some(span))?,
            "newest" if !in_record => {
                return refuse(
                    "`newest` is for a record's own fields: put it on the field of the `#[replicate]` struct that holds this type",
                );
            }
            "newest" if word.bare().is_ok() => self.newest = Some(Newest { span, hz: None }),
            "newest" => self.newest = Some(Newest { span, hz: Some(word.setting("hz")?) }),
            "owner_only" if !in_record => {
                return refuse("`owner_only` is for a record's own fields: put it in the `#[replicate]` struct");
            }
            "owner_only" => self.owner_only = word.bare().map(|()| Some(span))?,
            "follows" if !in_record => {
                return refuse("`follows` is for a record's own fields: put it in the `#[replicate]` struct");
            }
            "follows" => self.follows = Some(Follows::parse(word, item)?),
            "rides" if !in_record => {
                return refuse("`rides` is for a record's own fields: put it in the `#[replicate]` struct");
            }
            "rides" => self.rides = word.bare().map(|()| Some(span))?,
            "tolerance" if !in_record => {
                return refuse("`tolerance` is for a record's own fields: put it in the `#[replicate]` struct");
            }
            "tolerance" => self.tolerance = Some(word.value()?),
            "recursive" => self.depth = Some(word.setting("depth")?),
            "validate" if in_record => return refuse(VALIDATE_IN_RECORD),
            "validate" => self.validate = Some(word.value()?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn check_key(&mut self, item: &Item, errors: &mut Errors) {
        let Some(span) = self.key else { return };
        let mistake = if item.key_is_id {
            "`key = id` already makes each record its own key: keep that or this"
        } else if item.fields().any(|field| field.key.is_some()) {
            "a record has one key: keep one, or combine both in an integer"
        } else if self.newest.is_some() {
            "a key decides who sees the record, so it must arrive reliably: drop `newest`"
        } else if let Some(mistake) = self.coding.unfit_for_key() {
            mistake
        } else {
            return;
        };
        errors.at(span, mistake);
        self.key = None;
    }
}

/// Whether `ty` is the item, or holds it in standard containers. A handle such as `Id<Self>` does not.
///
/// This goes by spelling, and only to give a better message: the compiler refuses each circle that it misses.
fn plainly_holds(ty: &Type, item: &Ident) -> bool {
    const CONTAINERS: &[&str] = &["Box", "Option", "Vec", "HashMap", "BTreeMap", "HashSet", "BTreeSet"];
    match ty {
        Type::Array(array) => plainly_holds(&array.elem, item),
        Type::Tuple(tuple) => tuple.elems.iter().any(|ty| plainly_holds(ty, item)),
        Type::Path(path) if path.qself.is_none() => {
            let segments = &path.path.segments;
            segments.last().is_some_and(|last| match &last.arguments {
                _ if segments.len() == 1 && (last.ident == *item || last.ident == "Self") => true,
                PathArguments::AngleBracketed(inner) if CONTAINERS.iter().any(|name| last.ident == name) => {
                    inner.args.iter().any(|inner| matches!(inner, GenericArgument::Type(ty) if plainly_holds(ty, item)))
                }
                _ => false,
            })
        }
        _ => false,
    }
}

/// Whether `name` starts a path anywhere in `tokens`.
pub fn mentions(tokens: &TokenStream, name: &Ident) -> bool {
    let mut after_colon = false;
    tokens.clone().into_iter().any(|token| {
        let continues =
            std::mem::replace(&mut after_colon, matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':'));
        match token {
            TokenTree::Ident(ident) => ident == *name && !continues,
            TokenTree::Group(group) => mentions(&group.stream(), name),
            _ => false,
        }
    })
}

/// Replaces `Self`, which means something else in the generated items.
fn spell_out_self(tokens: TokenStream, item: &Item) -> TokenStream {
    let replace = |token| match token {
        TokenTree::Ident(ident) if ident == "Self" => {
            let (name, (_, arguments, _)) = (&item.name, item.generics.split_for_impl());
            let (mut name, arguments) = (name.clone(), arguments.as_turbofish());
            name.set_span(name.span().located_at(ident.span()));
            quote_spanned!(ident.span()=> #name #arguments)
        }
        TokenTree::Group(group) => {
            let mut replaced = Group::new(group.delimiter(), spell_out_self(group.stream(), item));
            replaced.set_span(group.span());
            replaced.into_token_stream()
        }
        other => other.into_token_stream(),
    };
    tokens.into_iter().map(replace).collect()
}
