//! Changes to folders that survive a power cut.

use std::fs::{File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use crate::error::{IoContext, Result};

pub fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Makes the creations, renames and removals in `folder` durable.
pub fn sync_folder(folder: &Path) -> Result<()> {
    File::open(folder).and_then(|folder| folder.sync_all()).doing("sync the folder", folder)
}

/// Creates the absolute path `folder` and its missing parents.
pub fn create_folders(folder: &Path) -> Result<()> {
    let missing: Vec<&Path> = folder.ancestors().take_while(|folder| !folder.is_dir()).collect();
    std::fs::create_dir_all(folder).doing("create the folder", folder)?;
    missing.into_iter().try_for_each(|created| sync_folder(folder_of(created)))
}

/// Finds out, leaving nothing behind, whether files could be created in `folder` once it exists.
pub fn check_folder(folder: &Path) -> Result<()> {
    let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("/"));
    tempfile::tempfile_in(nearest).map(drop).doing("create a file in the folder", nearest)
}

/// A file with no name, so that not even a killed run leaves it behind. A command that only looks
/// may find no `folder` yet, and uses the system's.
pub fn scratch_file(folder: &Path) -> Result<File> {
    let file = if folder.is_dir() { tempfile::tempfile_in(folder) } else { tempfile::tempfile() };
    file.doing("create a temporary file in the folder", folder)
}

/// Takes every permission from the group and from others, if `path` exists and this user owns it.
pub fn restrict_to_owner(path: &Path) -> Result<()> {
    let Ok(metadata) = path.metadata() else { return Ok(()) };
    if metadata.mode() & 0o077 == 0 || metadata.uid() != rustix::process::geteuid().as_raw() {
        return Ok(());
    }
    match std::fs::set_permissions(path, Permissions::from_mode(metadata.mode() & 0o700)) {
        // Some file systems have no permissions.
        Err(cause)
            if matches!(cause.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported) =>
        {
            Ok(())
        }
        restricted => restricted.doing("restrict access to the file", path),
    }
}

/// Opens `path` for appending. A new file is readable only by its owner.
pub fn open_private(path: &Path) -> std::io::Result<File> {
    File::options().create(true).append(true).mode(0o600).open(path)
}

pub fn remove_if_present(path: &Path) -> Result<()> {
    match std::fs::remove_file(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.doing("remove the file", path),
    }
}
