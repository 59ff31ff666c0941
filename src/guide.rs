//! Makes every example in the manual a test.

macro_rules! pages {
    ($($(#[$condition:meta])* $name:ident: $path:literal,)*) => {
        $($(#[$condition])* #[doc = include_str!(concat!("../", $path))] mod $name {})*
    };
}

pages! {
    #[cfg(feature = "game")]
    areas: "docs/areas.md",
    #[cfg(feature = "game")]
    attachment: "docs/attachment.md",
    #[cfg(feature = "net")]
    browser: "docs/browser.md",
    budget: "docs/budget.md",
    codecs: "docs/codecs.md",
    #[cfg(feature = "net")]
    connecting: "docs/connecting.md",
    entries: "docs/entries.md",
    guarantees: "docs/guarantees.md",
    inspector: "docs/inspector.md",
    #[cfg(feature = "game")]
    motion: "docs/motion.md",
    #[cfg(feature = "rooms")]
    lobby: "docs/lobby.md",
    #[cfg(feature = "game")]
    rollback: "docs/rollback.md",
    #[cfg(feature = "rooms")]
    rooms: "docs/rooms.md",
    #[cfg(all(feature = "game", feature = "net"))]
    production: "docs/production.md",
    #[cfg(feature = "net")]
    readme: "README.md",
    schemas: "docs/schemas.md",
    #[cfg(feature = "game")]
    lockstep: "docs/lockstep.md",
    messages: "docs/messages.md",
    #[cfg(feature = "game")]
    model: "docs/model.md",
    #[cfg(feature = "game")]
    objects: "docs/objects.md",
    owners: "docs/owners.md",
    references: "docs/references.md",
    sets: "docs/sets.md",
    #[cfg(feature = "game")]
    shared_state: "docs/shared-state.md",
    testing: "docs/testing.md",
}
