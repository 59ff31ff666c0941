//! `lync-bind MODULE FOLDER` does what `wasm-bindgen --target web` does, always in the version that the pages were
//! built with, and compresses the module.

use anyhow::{Context, Result};
use flate2::{Compression, write::GzEncoder};
use std::{fs, io::Write, path::PathBuf};

fn main() -> Result<()> {
    let mut paths = std::env::args_os().skip(1).map(PathBuf::from);
    let (module, folder) = paths.next().zip(paths.next()).context("usage: lync-bind MODULE FOLDER")?;
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(module)
        .out_name("game")
        .web(true)?
        .omit_default_module_path(false)
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate(&folder)?;
    let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
    gzip.write_all(&fs::read(folder.join("game_bg.wasm"))?)?;
    Ok(fs::write(folder.join("game_bg.wasm.gz"), gzip.finish()?)?)
}
