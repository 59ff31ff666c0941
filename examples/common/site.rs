//! Building a crate into a page, and serving it. The browser tests and the benchmark build their pages with this too.

use anyhow::{Context, Result, anyhow, ensure};
use lync::net::Listener;
use std::{
    env, fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};
use tiny_http::{Header, Request, Response, Server};

const TARGET: &str = "wasm32-unknown-unknown";
/// A target folder apart, since the toolchain may be another.
const OUTPUT: &str = "target/web";
/// Names the folder of another Rust toolchain, for a machine whose own cannot have the target.
const TOOLCHAIN: &str = "LYNC_WASM_TOOLCHAIN";
/// The script and the style that any page may use.
const SHELL: &str = "examples/common/page";
const TYPES: [(&str, &str); 4] = [
    ("html", "text/html; charset=utf-8"),
    ("css", "text/css"),
    ("js", "text/javascript"),
    ("wasm", "application/wasm"),
];
/// With these, a page's clock has steps of 5 µs instead of 100.
const ISOLATION: [(&str, &str); 2] =
    [("Cross-Origin-Opener-Policy", "same-origin"), ("Cross-Origin-Embedder-Policy", "require-corp")];

/// Builds `package` and adds the files of `page`, a path from the workspace's root. Returns a folder that any web
/// server could serve.
pub fn build(package: &str, page: &str) -> Result<PathBuf> {
    let libraries = tool("rustc")?.args(["--print", "target-libdir", "--target", TARGET]).output();
    ensure!(
        Path::new(String::from_utf8(libraries.context("cannot run `rustc`")?.stdout)?.trim()).is_dir(),
        "Rust's WebAssembly target is missing; run `rustup target add {TARGET}`"
    );
    let cargo = |arguments: &[&str]| {
        let status = tool("cargo")?.args(arguments).status().context("cannot run `cargo`")?;
        ensure!(status.success(), "`cargo {}` failed", arguments.join(" "));
        Ok(())
    };
    let module = format!("{OUTPUT}/{TARGET}/page/{}.wasm", package.replace('-', "_"));
    let folder = folder(package)?;
    // Naming the crate type here spares native builds of the same crate a shared library.
    cargo(&["rustc", "--lib", "--crate-type", "cdylib", "--profile", "page", "--target", TARGET, "-p", package])?;
    cargo(&["run", "--quiet", "-p", "lync-bind", &module, &folder.to_string_lossy()])?;
    for files in [SHELL, page] {
        for file in fs::read_dir(root()?.join(files))? {
            let file = file?;
            fs::copy(file.path(), folder.join(file.file_name()))?;
        }
    }
    Ok(folder)
}

/// The size of a built page's compressed WebAssembly.
#[allow(dead_code, reason = "only the examples report it")]
pub fn kilobytes(folder: &Path) -> Result<u64> {
    Ok(fs::metadata(folder.join("game_bg.wasm.gz"))?.len().div_ceil(1000))
}

/// Where [`build`] leaves the page of `package`.
pub fn folder(package: &str) -> Result<PathBuf> {
    Ok(root()?.join(OUTPUT).join("site").join(package))
}

fn root() -> Result<&'static Path> {
    // Packages further down include this file too.
    let mut folders = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    folders.find(|folder| folder.join(SHELL).is_dir()).with_context(|| format!("the folder `{SHELL}` is missing"))
}

fn tool(name: &str) -> Result<Command> {
    let mut command = Command::new(name);
    command.current_dir(root()?).env("CARGO_TARGET_DIR", root()?.join(OUTPUT));
    if let Some(toolchain) = env::var_os(TOOLCHAIN) {
        let (bin, path) = (Path::new(&toolchain).join("bin"), env::var_os("PATH").unwrap_or_default());
        ensure!(bin.is_dir(), "{TOOLCHAIN} names {}, which has no `bin` folder", toolchain.display());
        command.env("PATH", env::join_paths([bin].into_iter().chain(env::split_paths(&path)))?);
    }
    Ok(command)
}

/// A web server for a built page, and at `/ticket` for the game's present ticket. It stops when it is dropped.
pub struct Site {
    server: Arc<Server>,
    /// Where the page is, with no slash at the end.
    pub origin: String,
}

impl Site {
    /// It listens on loopback alone: from anywhere else, a page needs https to use WebTransport.
    pub fn serve(folder: PathBuf, port: u16, game: Option<Listener>) -> Result<Self> {
        let server = Server::http(SocketAddr::from(([127, 0, 0, 1], port)));
        let server = Arc::new(server.map_err(|cause| anyhow!("cannot serve the page on port {port}: {cause}"))?);
        let (origin, requests) = (format!("http://{}", server.server_addr()), server.clone());
        std::thread::spawn(move || {
            for request in requests.incoming_requests() {
                _ = match content(&request, &folder, game.as_ref()) {
                    Some((body, headers)) => {
                        request.respond(headers.fold(Response::from_data(body), Response::with_header))
                    }
                    None => request.respond(Response::empty(404)),
                };
            }
        });
        Ok(Self { server, origin })
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn content(
    request: &Request,
    folder: &Path,
    game: Option<&Listener>,
) -> Option<(Vec<u8>, impl Iterator<Item = Header> + use<>)> {
    let name = request.url().split('?').next()?.strip_prefix('/')?;
    let name = if name.is_empty() { "index.html" } else { name };
    let (body, kind, encoding) = if name == "ticket" {
        (game?.ticket().to_string().into_bytes(), "text/plain", "identity")
    } else {
        let (stem, extension) = name.split_once('.')?;
        let (_, kind) = TYPES.into_iter().find(|&(known, _)| known == extension)?;
        stem.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_').then_some(())?;
        let (file, encoding) =
            if extension == "wasm" { (format!("{name}.gz"), "gzip") } else { (name.into(), "identity") };
        (fs::read(folder.join(file)).ok()?, kind, encoding)
    };
    let headers = [("Content-Type", kind), ("Content-Encoding", encoding), ("Cache-Control", "no-cache")];
    let headers = headers.into_iter().chain(ISOLATION);
    Some((body, headers.filter_map(|(name, value)| Header::from_bytes(name, value).ok())))
}
