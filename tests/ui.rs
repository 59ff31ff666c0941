//! What the compiler says of schemas. After changing a message, run `TRYBUILD=overwrite cargo test --test ui`.

use std::{fs, path::Path};

/// With no passing case beside them, trybuild runs `cargo check`, so these mistakes show in an editor too.
#[test]
fn each_mistake_is_reported_once_at_its_tokens() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}

#[test]
fn each_schema_compiles_by_itself_without_a_warning() {
    let cases = trybuild::TestCases::new();
    for name in lync_schemas::ALL.iter().map(|schema| schema.name) {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("schemas/src/{name}.rs"));
        let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}.rs"));
        fs::write(&program, format!("#![deny(warnings)]\n#[path = {source:?}]\npub mod schema;\nfn main() {{}}\n"))
            .unwrap();
        cases.pass(program);
    }
    // Beside those it runs `cargo build`, which alone shows these.
    cases.compile_fail("tests/ui/build/*.rs");
}
