//! Adds a staged file to the end of an existing one, exactly once.
//!
//! The intent records the file's length. Whatever follows that length after a crash must be the
//! start of the staged bytes, and the rest is then added.

use std::fs::{File, TryLockError};
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::JobSource;
use super::local::Fingerprint;
use crate::error::{Error, IoContext, Result};
use crate::job::Compression;
use crate::patience::Patience;
use crate::target::file::format::Format;
use crate::target::file::naming::with_suffix;
use crate::target::file::output::decompressed;
use crate::target::in_doubt;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Append {
    file: Fingerprint,
    length: u64,
}

/// The file that a commit will extend. Its lock keeps other jobs' appends out until then.
pub struct Existing {
    _locked: File,
    pub append: Append,
    pub lacks_line_end: bool,
}

impl Existing {
    /// The first of `name`, `name-2`, … that is absent or that `format` can follow.
    pub fn find(
        name: &Path,
        format: &dyn Format,
        compression: Option<Compression>,
        patience: &Patience,
    ) -> Result<(PathBuf, Option<Self>)> {
        let mut candidate = name.to_owned();
        for number in 2.. {
            let file = match File::open(&candidate) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => break,
                opened => opened.doing("open the file", &candidate)?,
            };
            patience.retry(|| lock(&file, &candidate))?;
            let existing =
                Self::inspect(file, format, compression).doing("read the file", &candidate)?;
            if existing.is_some() {
                return Ok((candidate, existing));
            }
            candidate = with_suffix(name, &number.to_string());
        }
        Ok((candidate, None))
    }

    fn inspect(
        file: File,
        format: &dyn Format,
        compression: Option<Compression>,
    ) -> io::Result<Option<Self>> {
        let metadata = file.metadata()?;
        let length = metadata.len();
        let mut last = *b"\n";
        if length > 0 {
            if !format.can_follow(&mut decompressed(&file, compression)?)? {
                return Ok(None);
            }
            if format.has_lines() && compression.is_none() {
                file.read_exact_at(&mut last, length - 1)?;
            }
        }
        let append = Append { file: Fingerprint::of(&metadata), length };
        Ok(Some(Self { _locked: file, append, lacks_line_end: last != *b"\n" }))
    }
}

/// Locks the file that an interrupted append extends. `None` if it is gone.
pub fn lock_for_recovery(path: &Path, job: JobSource) -> Result<Option<File>> {
    let file = match File::open(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened.doing("open the file", path)?,
    };
    // Recovery of local files needs a valid job only for its `retry_for`.
    lock(&file, path).or_else(|_| job()?.patience.retry(|| lock(&file, path)))?;
    Ok(Some(file))
}

/// A commit holds one lock, and so one open file, for each partition that it appends to.
pub fn raise_open_file_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    // If this fails, the `open` that exceeds the limit reports it.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

fn lock(file: &File, path: &Path) -> Result<()> {
    file.try_lock().map_err(|cause| match cause {
        TryLockError::WouldBlock => Error::new(
            crate::error::ErrorKind::Passing,
            "another program holds the file to append to",
        )
        .at(path.display())
        .fix("let it finish, or raise `retry_for`"),
        TryLockError::Error(cause) => Error::io("lock the file", path, &cause),
    })
}

impl Append {
    pub fn continues(&self) -> bool {
        self.length > 0
    }

    /// Whether `destination` is still the file that the commit found, at the same length.
    pub fn is_unchanged(&self, destination: &Path) -> bool {
        self.file.is_at(destination)
            && destination.metadata().is_ok_and(|it| it.len() == self.length)
    }

    pub fn complete(&self, staged: &Path, destination: &Path) -> Result<()> {
        let changed =
            || in_doubt(destination.display(), "their file has since been moved or changed");
        if !self.file.is_at(destination) {
            return Err(changed());
        }
        let failed = |cause: io::Error| Error::io("append to the file", destination, &cause);
        let mut addition = File::open(staged).doing("read the staged file", staged)?;
        let mut file = File::options().read(true).append(true).open(destination).map_err(failed)?;
        let Some(arrived) = self.arrived(&addition, &file).map_err(failed)? else {
            return Err(changed());
        };
        let added = addition
            .seek(SeekFrom::Start(arrived))
            .and_then(|_| io::copy(&mut addition, &mut file));
        if added.is_err() {
            // Best effort: the next run copes with half a record, but a reader might not.
            let _ = file.set_len(self.length);
        }
        added.and_then(|_| file.sync_all()).map_err(failed)
    }

    /// How many of the staged bytes are in the file already. `None` if others are in their place.
    fn arrived(&self, addition: &File, mut file: &File) -> io::Result<Option<u64>> {
        let Some(grown_by) = file.metadata()?.len().checked_sub(self.length) else {
            return Ok(None);
        };
        let arrived = grown_by.min(addition.metadata()?.len());
        file.seek(SeekFrom::Start(self.length))?;
        let (mut ours, mut theirs) = (BufReader::new(addition.take(arrived)), Vec::new());
        loop {
            let expected = ours.fill_buf()?;
            theirs.resize(expected.len(), 0);
            file.read_exact(&mut theirs)?;
            if expected.is_empty() || expected != theirs {
                return Ok(expected.is_empty().then_some(arrived));
            }
            ours.consume(theirs.len());
        }
    }
}
