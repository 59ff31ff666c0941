//! Files that only their owner can read.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    path::Path,
};
use tempfile::NamedTempFile;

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
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = create_temporary(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    // This closes the file, without which Windows would not rename it.
    file.into_temp_path().persist_noclobber(path)?;
    Ok(())
}

/// On Unix a temporary file is private from the moment that it exists.
#[cfg(not(windows))]
fn create_temporary(folder: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(folder)
}

/// On Windows a new file inherits its folder's access list. So it is shared with nobody until it has a list of its own.
#[cfg(windows)]
fn create_temporary(folder: &Path) -> io::Result<NamedTempFile> {
    use std::os::windows::fs::OpenOptionsExt;
    use windows_permissions::constants::{AccessRights, SeObjectType, SecurityInformation};
    use windows_permissions::{LocalBox, SecurityDescriptor, utilities, wrappers};

    let access = AccessRights::GenericWrite | AccessRights::WriteDac;
    let mut file = tempfile::Builder::new().make_in(folder, |path| {
        File::options().write(true).create_new(true).access_mode(access.bits()).share_mode(0).open(path)
    })?;
    // In SDDL: a list that inherits nothing, and allows this user all access.
    let owner_only: LocalBox<SecurityDescriptor> =
        format!("D:P(A;;FA;;;{})", utilities::current_process_sid()?).parse()?;
    let parts = SecurityInformation::Dacl | SecurityInformation::ProtectedDacl;
    wrappers::SetSecurityInfo(
        file.as_file_mut(),
        SeObjectType::SE_FILE_OBJECT,
        parts,
        None,
        None,
        owner_only.dacl(),
        None,
    )
    .map_err(|cause| io::Error::other(format!("other users cannot be kept from reading it: {cause}")))?;
    Ok(file)
}
