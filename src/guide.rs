//! Makes every example in the manual a test.

macro_rules! pages {
    ($($(#[$condition:meta])* $name:ident: $path:literal,)*) => {
        $($(#[$condition])* #[doc = include_str!(concat!("../", $path))] mod $name {})*
    };
}

pages! {
    budget: "docs/budget.md",
    codecs: "docs/codecs.md",
    #[cfg(feature = "net")]
    connecting: "docs/connecting.md",
    entries: "docs/entries.md",
    schemas: "docs/schemas.md",
    messages: "docs/messages.md",
    sets: "docs/sets.md",
    testing: "docs/testing.md",
}
