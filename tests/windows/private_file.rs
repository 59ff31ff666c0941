//! Who can read a saved identity on Windows.

use lync::net::Identity;
use std::path::Path;
use windows_permissions::constants::{SeObjectType, SecurityInformation};
use windows_permissions::{utilities::current_process_sid, wrappers::GetNamedSecurityInfo};

/// The accounts that a file's access list names, but for the system's own, which Wine adds to every list.
fn accounts(path: &Path) -> Vec<String> {
    let security = GetNamedSecurityInfo(path, SeObjectType::SE_FILE_OBJECT, SecurityInformation::Dacl).unwrap();
    let list = security.dacl().unwrap();
    let accounts = (0..list.len()).map(|index| list.get_ace(index).unwrap().sid().unwrap().to_string());
    accounts.filter(|account| account != "S-1-5-18").collect()
}

#[test]
fn an_identity_file_is_for_its_owner_alone() {
    // Wine gives a file the list of its folder whatever it is told, so this one is made in the user's private folder.
    let new_file = || tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let (ordinary, identity) = (new_file(), new_file());
    std::fs::remove_file(&identity).unwrap();
    Identity::load_or_create(&identity).unwrap();
    let owner = [current_process_sid().unwrap().to_string()];
    assert_eq!(accounts(&identity), owner);
    assert_ne!(accounts(&ordinary), owner);
}
