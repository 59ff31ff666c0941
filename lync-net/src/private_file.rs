//! Files that only their owner can read.

use crate::tls;
use data_encoding::HEXLOWER;
use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Write},
    path::Path,
};

const MAX_FILE: usize = 64 << 10;

pub(crate) fn read(path: &Path) -> io::Result<String> {
    let (file, mut bytes) = (File::open(path)?, Vec::new());
    if (&file).take(MAX_FILE as u64 + 1).read_to_end(&mut bytes)? > MAX_FILE {
        return Err(io::Error::other("it is larger than 64 KiB, so it is not an identity"));
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(&file.metadata()?) & 0o077 != 0 {
        return Err(io::Error::other("other users have access to it; run `chmod 600` on it"));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8 text; save it in that encoding"))
}

/// Makes a file that appears whole or not at all, and fails if there is one already.
pub(crate) fn create(path: &Path, text: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let draft = path.with_file_name(format!(".{}", HEXLOWER.encode(&tls::random::<8>()?)));
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(&draft)?;
    let outcome = file.write_all(text.as_bytes()).and_then(|()| file.sync_all()).and_then(|()| publish(&draft, path));
    _ = fs::remove_file(&draft);
    outcome
}

/// Linking never replaces a file, as renaming would. But FAT and some shared folders have no links.
fn publish(draft: &Path, path: &Path) -> io::Result<()> {
    match fs::hard_link(draft, path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists && !path.try_exists()? => fs::rename(draft, path),
        outcome => outcome,
    }
}
