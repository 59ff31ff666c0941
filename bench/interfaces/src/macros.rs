//! What the macros add to `cargo check`, beside serde's derives on the same types.

use std::fs;
use std::process::Command;

use anyhow::Result;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

use crate::tables::{self, ratio, time};
use crate::{rig, root};

const TYPES: [usize; 3] = [10, 100, 1000];
const MANIFEST: &str = r#"[workspace]

[package]
name = "generated"
edition = "2024"

[dependencies]
lync = { path = "../../..", default-features = false }
serde = { version = "1", features = ["derive"] }
"#;
const FIELDS: [(&str, &str); 7] = [
    ("len(0..=32)", "String"),
    ("int(0..=1000)", "u16"),
    ("quant(-512.0..=512.0, step = 0.1)", "[f32; 3]"),
    ("varint", "i64"),
    ("angle(step = 0.01)", "Option<f32>"),
    ("len(0..=8)", "Vec<u8>"),
    ("half", "f32"),
];

#[derive(Clone, Copy, PartialEq)]
enum Derives {
    Neither,
    Serde,
    Lync,
}

pub fn measure() -> Result<()> {
    let folder = root("bench/target/generated");
    fs::create_dir_all(folder.join("src"))?;
    fs::write(folder.join("Cargo.toml"), MANIFEST)?;
    fs::copy(root("Cargo.lock"), folder.join("Cargo.lock"))?;
    let check = |derives, types| {
        fs::write(folder.join("src/lib.rs"), source(derives, types))?;
        let mut cargo = Command::new("cargo");
        cargo.current_dir(&folder).env("CARGO_INCREMENTAL", "0").args(["check", "--quiet", "--target-dir", ".."]);
        let before = children_time()?;
        rig::run(&mut cargo)?;
        anyhow::Ok(children_time()? - before)
    };
    // This one builds the dependencies.
    check(Derives::Lync, 1)?;
    let mut rows = Vec::new();
    for types in TYPES {
        let [neither, serde, lync] = [Derives::Neither, Derives::Serde, Derives::Lync].map(|with| check(with, types));
        let (serde, lync) = (serde?, lync?);
        rows.push(vec![types.to_string(), time(neither?), time(serde), time(lync), ratio(Some(lync), Some(serde))]);
    }
    let header = ["Types", "With neither", "serde", "Lync", "Lync to serde"].map(String::from);
    tables::print("The macros: `cargo check` of one crate", header, rows.into_iter());
    Ok(())
}

fn children_time() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// Structs of four to seven fields. With Lync, half are records and half are packets, and each is an entry of a schema.
fn source(derives: Derives, types: usize) -> String {
    let (mut text, mut entries) = (String::new(), String::new());
    for number in 0..types {
        let (marks, entry) = match (derives, number % 2) {
            (Derives::Neither, _) => ("", ""),
            (Derives::Serde, _) => ("#[derive(serde::Serialize, serde::Deserialize)]", ""),
            (Derives::Lync, 0) => ("#[lync::replicate]", "Set"),
            (Derives::Lync, _) => ("#[derive(lync::Codec)]", "ToServer"),
        };
        text += &format!("{marks}\n#[derive(Clone, Debug, PartialEq)]\npub struct Type{number} {{\n");
        for (field, (codec, kind)) in FIELDS.iter().cycle().skip(number % 7).take(4 + number / 2 % 4).enumerate() {
            if derives == Derives::Lync {
                text += &format!("    #[lync({codec})]\n");
            }
            text += &format!("    pub field{field}: {kind},\n");
        }
        text += "}\n";
        entries += &format!("    pub entry{number}: lync::{entry}<Type{number}>,\n");
    }
    if derives == Derives::Lync {
        text += &format!("#[lync::schema]\npub struct Game {{\n{entries}}}\n");
    }
    text
}
