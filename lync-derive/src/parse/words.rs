//! The grammar of `#[lync(..)]`: words, each bare, with `(arguments)` or with `= value`.

use crate::errors::Errors;
use proc_macro2::{Delimiter, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Expr, ExprRange, Meta, RangeLimits, Result, Token, Type};

/// Every word, as it is written. A new attribute adds a line here, and an arm where it is read.
const USAGE: &[(&str, &str)] = &[
    ("alphabet", "`alphabet(\"abc\")`"),
    ("angle", "`angle(step = 0.01)`"),
    ("angular", "`angular`"),
    ("axes", "`axes(int(0..=9), varint, _)`, with one codec for each component"),
    ("clamp", "`clamp`"),
    ("crate", "`crate = path`"),
    ("each", "`each(int(0..=100))`, with the elements' codec"),
    ("follows", "`follows`, `follows(audience)` or `follows(owner)`"),
    ("half", "`half`"),
    ("int", "`int(0..=100)`"),
    ("key", "`key` on a field, or `#[replicate(key = id)]`"),
    ("keys", "`keys(len(1..=16))`, with the keys' codec"),
    ("len", "`len(0..=32)`"),
    ("linear", "`linear`"),
    ("newest", "`newest` or `newest(hz = 10)`"),
    ("owner_only", "`owner_only`"),
    ("quant", "`quant(-512.0..=512.0, step = 0.1)`"),
    ("quat", "`quat(bits = 10)`"),
    ("recursive", "`recursive(depth = 8)`"),
    ("rides", "`rides`"),
    ("serde", "`serde(len(0..=256))`"),
    ("spherical", "`spherical`"),
    ("stepped", "`stepped`"),
    ("tolerance", "`tolerance = 0.01`"),
    ("unit", "`unit(bits = 16)`"),
    ("validate", "`validate = path::to::function`, without quotes"),
    ("varint", "`varint`"),
    ("with", "`with = YourCodec`, without quotes"),
];

/// What people write who have met the idea under another name.
const OTHER_NAMES: &[(&str, &str)] = &[
    ("range", "int"),
    ("bits", "int"),
    ("max", "int"),
    ("min", "int"),
    ("max_len", "len"),
    ("length", "len"),
    ("quantize", "quant"),
    ("quantise", "quant"),
    ("step", "quant"),
    ("f16", "half"),
    ("interpolate", "linear"),
    ("lerp", "linear"),
    ("slerp", "spherical"),
    ("hz", "newest"),
    ("unreliable", "newest"),
    ("attach", "rides"),
    ("depth", "recursive"),
    ("owner", "owner_only"),
    ("parent", "follows"),
    ("private", "owner_only"),
];

enum Rest {
    Nothing,
    Arguments(TokenStream),
    Value(TokenStream),
}

pub struct Word {
    pub name: Ident,
    rest: Rest,
    tokens: TokenStream,
}

/// The two ends of `min..=max`.
pub struct Range(pub Expr, pub Expr);

impl Parse for Word {
    fn parse(input: ParseStream) -> Result<Self> {
        let name = input.call(Ident::parse_any)?;
        if input.peek(syn::token::Paren) {
            let group: proc_macro2::Group = input.parse()?;
            Ok(Self { rest: Rest::Arguments(group.stream()), tokens: quote!(#name #group), name })
        } else if let Some(equals) = input.parse::<Option<Token![=]>>()? {
            let value = if name == "with" && !input.peek(syn::Lit) {
                input.parse::<Type>()?.into_token_stream()
            } else {
                input.parse::<Expr>()?.into_token_stream()
            };
            Ok(Self { tokens: quote!(#name #equals #value), rest: Rest::Value(value), name })
        } else {
            Ok(Self { rest: Rest::Nothing, tokens: name.to_token_stream(), name })
        }
    }
}

impl ToTokens for Word {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.tokens.to_tokens(tokens);
    }
}

/// The tokens inside every `#[lync(..)]` among `attributes`.
pub fn lists(attributes: &[Attribute], errors: &mut Errors) -> Vec<TokenStream> {
    let ours = attributes.iter().filter(|attribute| attribute.path().is_ident("lync"));
    ours.filter_map(|attribute| match &attribute.meta {
        Meta::List(list) => Some(list.tokens.clone()),
        other => errors.keep(Err(Error::new_spanned(other, "write `#[lync(..)]`, as in `#[lync(int(0..=100))]`"))),
    })
    .collect()
}

/// The words of some lists, without repeats.
pub fn read(lists: impl IntoIterator<Item = TokenStream>, errors: &mut Errors) -> Vec<Word> {
    let mut words: Vec<Word> = Vec::new();
    for list in lists {
        for word in errors.keep(Punctuated::<Word, Token![,]>::parse_terminated.parse2(list)).into_iter().flatten() {
            if words.iter().any(|earlier| earlier.name == word.name) {
                errors.on(&word, format_args!("`{}` is here twice: keep one", word.name));
            } else {
                words.push(word);
            }
        }
    }
    words
}

/// Removes the word with this name.
pub fn take(words: &mut Vec<Word>, name: &str) -> Option<Word> {
    words.iter().position(|word| word.name == name).map(|index| words.remove(index))
}

fn usage(name: &str) -> Option<&'static str> {
    USAGE.iter().find(|(known, _)| *known == name).map(|(_, usage)| *usage)
}

impl Word {
    /// The error for a word that has the wrong shape.
    pub fn misused(&self) -> Error {
        Error::new_spanned(self, format_args!("write {}", usage(&self.name.to_string()).unwrap_or("another attribute")))
    }

    /// The error for a word that means nothing where it stands. `hint` says what does, if the word is a real one.
    pub fn stray(&self, hint: &str) -> Error {
        let name = self.name.to_string();
        let distance = |known: &str| strsim::damerau_levenshtein(known, &name.to_lowercase());
        let nearest = USAGE.iter().map(|(known, _)| *known).min_by_key(|known| distance(known));
        let meant = OTHER_NAMES.iter().find(|(other, _)| *other == name).map(|(_, ours)| *ours);
        let message = match meant.or(nearest.filter(|known| distance(known) <= name.len().div_ceil(4))) {
            Some(known) if known == name => format!("`{name}` does not belong here: {hint}"),
            Some(known) => format!("unknown attribute `{name}`: write {}", usage(known).unwrap_or(known)),
            None => {
                let known: Vec<_> = USAGE.iter().map(|(known, _)| *known).collect();
                format!("unknown attribute `{name}`: the attributes are {}", known.join(", "))
            }
        };
        Error::new(self.name.span(), message)
    }

    /// `word`
    pub fn bare(&self) -> Result<()> {
        if matches!(self.rest, Rest::Nothing) { Ok(()) } else { Err(self.misused()) }
    }

    /// `word = value`
    pub fn value<T: Parse>(&self) -> Result<T> {
        let Rest::Value(value) = &self.rest else { return Err(self.misused()) };
        syn::parse2(value.clone()).map_err(|_| self.misused())
    }

    /// `word(tokens)`
    pub fn arguments(&self) -> Result<TokenStream> {
        match &self.rest {
            Rest::Arguments(tokens) if !tokens.is_empty() => Ok(tokens.clone()),
            _ => Err(self.misused()),
        }
    }

    /// `word(a, b)`, with exactly `N` expressions.
    pub fn expressions<const N: usize>(&self) -> Result<[Expr; N]> {
        let all = Punctuated::<Expr, Token![,]>::parse_terminated.parse2(self.arguments()?);
        all.ok().and_then(|all| Vec::from_iter(all).try_into().ok()).ok_or_else(|| self.misused())
    }

    /// `word(name = value)`
    pub fn setting(&self, name: &str) -> Result<Expr> {
        let [argument] = self.expressions()?;
        self.named(argument, name)
    }

    /// `word(min..=max)`
    pub fn range(&self) -> Result<Range> {
        let [argument] = self.expressions()?;
        self.bounds(argument)
    }

    /// An argument of this word that reads `name = value`.
    pub fn named(&self, argument: Expr, name: &str) -> Result<Expr> {
        match argument {
            Expr::Assign(assign) if assign.left.to_token_stream().to_string() == name => Ok(*assign.right),
            _ => Err(self.misused()),
        }
    }

    /// An argument of this word that reads `min..=max`.
    pub fn bounds(&self, argument: Expr) -> Result<Range> {
        match argument {
            Expr::Group(group) => self.bounds(*group.expr),
            Expr::Range(ExprRange { start: Some(min), end: Some(max), limits, .. }) => match limits {
                RangeLimits::Closed(_) => Ok(Range(*min, *max)),
                dots => Err(Error::new_spanned(dots, "both bounds are included: write `..=`")),
            },
            _ => Err(self.misused()),
        }
    }

    /// `word(a, (b, c), _)`: a list of words for each argument.
    pub fn groups(&self) -> Result<Vec<TokenStream>> {
        let group = |input: ParseStream| match input.cursor().token_tree() {
            Some((TokenTree::Group(group), _)) if group.delimiter() == Delimiter::Parenthesis => {
                input.parse::<TokenTree>().map(|_| group.stream())
            }
            _ if input.peek(Token![_]) => input.parse::<Token![_]>().map(|_| TokenStream::new()),
            _ => input.parse::<Word>().map(ToTokens::into_token_stream),
        };
        let all = |input: ParseStream| input.parse_terminated(group, Token![,]);
        all.parse2(self.arguments()?).map(Vec::from_iter).map_err(|_| self.misused())
    }
}
