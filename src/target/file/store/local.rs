//! The local disk as a store: a hidden file beside the job's others, then a rename.
//!
//! Invariant: a staged file that is gone counts as published only with evidence. Another program may
//! have deleted it, and a consumer may have moved the result. So each staged file has an empty
//! sentinel, which is renamed just before the file is, and removed after the state has advanced.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use tempfile::TempPath;

use super::{Arrival, Draft, JobSource, PublishStatus, Staged, Staging, Store, staging_lost};
use crate::disk;
use crate::error::{Error, IoContext, Result};
use crate::target::in_doubt;

/// The sentinel's extensions. They end as the staged file's does, so one pattern deletes both.
const PREPARED: &str = "prepared.tmp";
const PUBLISHED: &str = "published.tmp";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Folder {
    pub(super) folder: PathBuf,
    pub(super) prefix: String,
}

impl Folder {
    pub fn clean(&self) -> Result<()> {
        for entry in self.folder.read_dir().into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(self.prefix.as_bytes()) {
                disk::remove_if_present(&entry.path())?;
            }
        }
        Ok(())
    }
}

impl Store for Folder {
    fn staging(&self) -> Staging {
        Staging::Local(self.clone())
    }

    fn display(&self, name: &Path) -> String {
        name.display().to_string()
    }

    fn name_of(&self, displayed: &str) -> Option<PathBuf> {
        displayed.starts_with('/').then(|| displayed.into())
    }

    fn max_size(&self) -> Option<u64> {
        None
    }

    fn is_taken(&self, name: &Path) -> Result<bool> {
        match name.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => {
                Err(Error::bad_job("the target is a folder, not a file")
                    .at(name.display())
                    .fix("end `path` with a file name, such as {{job}}-{{run}}.jsonl"))
            }
            Ok(_) => Ok(true),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(Error::io("use this name", name, &cause)),
        }
    }

    fn remove(&self, name: &Path) -> Result<()> {
        disk::remove_if_present(name)
    }

    fn check(&self) -> Result<()> {
        disk::check_folder(&self.folder)
    }

    fn create(&self, id: &str) -> Result<Draft> {
        disk::create_folders(&self.folder)?;
        let path = self.folder.join(format!("{}{id}.tmp", self.prefix));
        let file = File::options().read(true).write(true).create(true).truncate(true).open(&path);
        Ok(Draft { file: file.doing("create a file in the folder", &self.folder)?, path })
    }

    fn stage(&self, draft: Draft, name: PathBuf, arrival: Arrival) -> Result<Staged> {
        disk::create_folders(&self.folder)?;
        let file = relink_if_deleted(draft.file, &draft.path).doing("write", &draft.path)?;
        let metadata =
            file.sync_all().and_then(|()| file.metadata()).doing("write", &draft.path)?;
        let sentinel = draft.path.with_extension(PREPARED);
        File::create(&sentinel).doing("create the file", &sentinel)?;
        disk::sync_folder(&self.folder)?;
        let fingerprint =
            Fingerprint::of(&fs::metadata(&self.folder).doing("read the folder", &self.folder)?);
        // Whatever would stop the rename is better found before there is an intent.
        disk::create_folders(disk::folder_of(&name))?;
        let destination = arrival.free_name(&name, self)?;
        let identity = Some(Fingerprint::of(&metadata));
        Ok(Staged::Local(StagedFile {
            staged: draft.path,
            fingerprint,
            identity,
            destination,
            arrival,
        }))
    }

    fn publish(&self, staged: &Staged) -> Result<String> {
        match staged {
            Staged::Local(file) => file.publish(),
            Staged::Bucket(_) => Err(staged.misplaced()),
        }
    }

    fn check_staged(&self, staged: &Staged) -> Result<()> {
        match staged {
            Staged::Local(file) if !file.staged.exists() => {
                Err(staging_lost(file.staged.display()))
            }
            _ => Ok(()),
        }
    }

    fn remove_sentinel(&self, staged: &Staged) -> Result<()> {
        match staged {
            Staged::Local(file) => disk::remove_if_present(&file.staged.with_extension(PUBLISHED)),
            Staged::Bucket(_) => Err(staged.misplaced()),
        }
    }
}

/// The open `file` keeps its bytes if another program deletes `path`, so they are copied back.
fn relink_if_deleted(mut file: File, path: &Path) -> io::Result<File> {
    if Fingerprint::of(&file.metadata()?).is_at(path) {
        return Ok(file);
    }
    let mut copy = File::create(path)?;
    file.rewind()?;
    io::copy(&mut file, &mut copy).map(|_| copy)
}

/// Tells a file or folder from another that has taken its name. Inode numbers are soon reused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    inode: u64,
    created: Option<SystemTime>,
}

impl Fingerprint {
    pub fn of(metadata: &Metadata) -> Self {
        Self { inode: metadata.ino(), created: metadata.created().ok() }
    }

    pub fn is_at(&self, path: &Path) -> bool {
        fs::metadata(path).is_ok_and(|metadata| Self::of(&metadata) == *self)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedFile {
    staged: PathBuf,
    /// Of the folder that it is staged in.
    fingerprint: Fingerprint,
    /// Of the staged file. `None` if release 0.1.0 staged it, without a sentinel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    identity: Option<Fingerprint>,
    destination: PathBuf,
    arrival: Arrival,
}

impl StagedFile {
    pub fn name(&self) -> String {
        self.destination.display().to_string()
    }

    pub fn inspect_status(&self) -> Result<PublishStatus> {
        if self.staged.try_exists().doing("read", &self.staged)? {
            return Ok(PublishStatus::Staged);
        }
        let has_sentinel = |extension| self.staged.with_extension(extension).exists();
        let is_same_directory = self.fingerprint.is_at(disk::folder_of(&self.staged));
        let is_published = match &self.identity {
            Some(identity) => identity.is_at(&self.destination) || has_sentinel(PUBLISHED),
            None => is_same_directory,
        };
        let is_unpublished = match &self.arrival {
            Arrival::Appending(append) => append.is_unchanged(&self.destination),
            _ => has_sentinel(PREPARED),
        };
        if is_published {
            Ok(PublishStatus::Published)
        } else if is_unpublished {
            Ok(PublishStatus::Lost)
        } else if is_same_directory {
            Err(in_doubt(self.name(), "another program has since deleted the job's hidden files"))
        } else {
            Err(in_doubt(self.name(), "the file's folder has since been moved or replaced"))
        }
    }

    /// Whether no byte of a file that is still staged has reached its destination.
    pub fn is_unpublished(&self) -> bool {
        match &self.arrival {
            Arrival::Appending(append) => append.is_unchanged(&self.destination),
            _ => fs::metadata(&self.staged).is_ok_and(|staged| staged.nlink() == 1),
        }
    }

    /// Publishes a file that an earlier attempt left staged.
    pub fn resume_publish(&self, job: JobSource) -> Result<String> {
        let staged = fs::metadata(&self.staged).doing("read", &self.staged)?;
        // Where a rename could clobber, publishing is a link and then a removal.
        if staged.nlink() > 1 && Fingerprint::of(&staged).is_at(&self.destination) {
            return disk::remove_if_present(&self.staged).map(|()| self.name());
        }
        let _lock = match &self.arrival {
            Arrival::Appending(_) => super::append::lock_for_recovery(&self.destination, job)?,
            _ => None,
        };
        self.publish()
    }

    pub fn rescue(&self) -> Result<Option<String>> {
        let beside = Self { arrival: Arrival::Beside { run: 0 }, ..self.clone() };
        self.staged.exists().then(|| beside.publish()).transpose()
    }

    fn publish(&self) -> Result<String> {
        let (from, to) = (disk::folder_of(&self.staged), disk::folder_of(&self.destination));
        disk::create_folders(to)?;
        let name = match &self.arrival {
            Arrival::Appending(append) => {
                append.complete(&self.staged, &self.destination)?;
                self.mark_published()?;
                disk::remove_if_present(&self.staged)?;
                self.destination.clone()
            }
            _ => {
                self.mark_published()?;
                self.rename_to_destination().inspect_err(|_| {
                    // The rename's own error matters more than one in undoing the mark.
                    let _ = self.rename_sentinel(PUBLISHED, PREPARED);
                })?
            }
        };
        disk::sync_folder(to)?;
        if from != to {
            disk::sync_folder(from)?;
        }
        Ok(name.display().to_string())
    }

    fn mark_published(&self) -> Result<()> {
        match self.rename_sentinel(PREPARED, PUBLISHED) {
            // An earlier attempt has renamed it, or another program has deleted it.
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
            renamed => renamed.doing("publish", &self.destination),
        }
    }

    fn rename_sentinel(&self, from: &str, to: &str) -> io::Result<()> {
        fs::rename(self.staged.with_extension(from), self.staged.with_extension(to))
    }

    fn rename_to_destination(&self) -> Result<PathBuf> {
        let store =
            Folder { folder: disk::folder_of(&self.staged).to_owned(), prefix: String::new() };
        loop {
            let name = self.arrival.free_name(&self.destination, &store)?;
            let renamed = match self.arrival {
                Arrival::Replacing => fs::rename(&self.staged, &name),
                _ => rename_without_clobbering(&self.staged, &name),
            };
            match renamed {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                Err(_) if !self.staged.exists() => return Err(staging_lost(self.staged.display())),
                renamed => return renamed.doing("publish", &name).map(|()| name),
            }
        }
    }
}

fn rename_without_clobbering(from: &Path, to: &Path) -> io::Result<()> {
    let mut staged = TempPath::try_from_path(from)?;
    staged.disable_cleanup(true);
    staged.persist_noclobber(to).map_err(|failed| failed.error)
}
