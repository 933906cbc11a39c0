//! Where files are kept. A store hides a file until it is complete, then gives it its name at once.

mod append;
mod bucket;
mod local;

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use append::{Existing, raise_open_file_limit};

use super::naming::with_suffix;
use crate::error::{Error, ErrorKind, Result};
use crate::job::{FilesSpec, Job};

/// `root` is the deepest folder that holds all the job's files. Staged names start with `prefix`.
pub fn open(job: &Job, spec: &FilesSpec, root: PathBuf, prefix: String) -> Result<Box<dyn Store>> {
    Ok(match &spec.bucket {
        Some(spec) => Box::new(bucket::Bucket::new(job, spec, &root.join(prefix + "staging"))?),
        None => Box::new(local::Folder { folder: root, prefix }),
    })
}

/// A name is an absolute path: on the disk, or within the bucket.
pub trait Store: Send {
    fn staging(&self) -> Staging;

    /// The name as users write it.
    fn display(&self, name: &Path) -> String;

    /// The name that [`Self::display`] gave this text for, if it is in this store.
    fn name_of(&self, displayed: &str) -> Option<PathBuf>;

    /// The most bytes that one file can have.
    fn max_size(&self) -> Option<u64>;

    /// Makes the first contact, which fails sooner than a later request would.
    fn reach(&self) -> Result<()> {
        Ok(())
    }

    fn is_taken(&self, name: &Path) -> Result<bool>;

    fn remove(&self, name: &Path) -> Result<()>;

    /// Finds out, leaving nothing behind, whether files could be written.
    fn check(&self) -> Result<()>;

    /// A local file to write into. `id` differs for each file that the job ever stages.
    fn create(&self, id: &str) -> Result<Draft>;

    /// Makes a complete draft durable and hidden in the store, on its way to `name`.
    fn stage(&self, draft: Draft, name: PathBuf, arrival: Arrival) -> Result<Staged>;

    /// Returns the name that the file got, displayed.
    fn publish(&self, staged: &Staged) -> Result<String>;

    /// Fails with [`ErrorKind::StagingLost`] if the staged file is gone, where finding out is free.
    fn check_staged(&self, _staged: &Staged) -> Result<()> {
        Ok(())
    }

    /// Removes the evidence that `staged` was published, once the state records it.
    fn remove_sentinel(&self, staged: &Staged) -> Result<()>;
}

pub struct Draft {
    pub file: File,
    /// Where it is, for the store and for messages.
    pub path: PathBuf,
}

/// How a staged file takes its place.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Arrival {
    /// Never over another file: a taken name gets this run number.
    Beside {
        run: u64,
    },
    /// Never over another file: a taken name is an error.
    Alone,
    Replacing,
    Appending(append::Append),
}

impl Arrival {
    /// The name that a file on its way to `wanted` gets now.
    pub fn free_name(&self, wanted: &Path, store: &dyn Store) -> Result<PathBuf> {
        self.first_name(wanted, store, |name| store.is_taken(name))
    }

    fn first_name(
        &self,
        wanted: &Path,
        store: &dyn Store,
        mut is_taken: impl FnMut(&Path) -> Result<bool>,
    ) -> Result<PathBuf> {
        let mut name = wanted.to_owned();
        for attempt in 1.. {
            name = match (is_taken(&name)?, self) {
                (true, Self::Alone) => {
                    return Err(Error::failed(
                        r#"the file already exists, and if_exists is "fail""#,
                    )
                    .at(store.display(&name))
                    .fix("move it away, or put {{run}} in `path`"));
                }
                (true, Self::Beside { run }) if attempt == 1 => {
                    with_suffix(wanted, &format!("{run:06}"))
                }
                (true, Self::Beside { run }) => with_suffix(wanted, &format!("{run:06}-{attempt}")),
                _ => break,
            };
        }
        Ok(name)
    }
}

/// Gives the job, to a store that needs its credentials.
pub type JobSource<'a> = &'a dyn Fn() -> Result<Job>;

/// A complete file that waits for its name.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Staged {
    Local(local::StagedFile),
    Bucket(bucket::StagedObject),
}

/// What a store shows of a staged file. A store that cannot tell returns an error in doubt.
#[derive(Clone, Copy, PartialEq)]
pub enum PublishStatus {
    Staged,
    Published,
    /// It was deleted before it was published.
    Lost,
}

/// The outcome of recovering one store's files. With none published, the commit can be repeated.
#[derive(Default)]
pub struct Settled {
    pub published: Vec<String>,
    pub doubts: Vec<(Staged, Error)>,
    pub lost: Vec<Staged>,
}

fn staging_lost(staged: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::StagingLost,
        "another program deleted a staged file before it was published",
    )
    .at(staged)
    .fix("make that program skip names that start with a dot, as with rsync --exclude='.*'")
}

impl Settled {
    /// Returns any other kind of `error`.
    fn record_doubt(&mut self, file: &Staged, error: Error) -> Result<()> {
        if error.kind != ErrorKind::InDoubt {
            return Err(error);
        }
        self.doubts.push((file.clone(), error));
        Ok(())
    }
}

impl Staged {
    pub fn name(&self) -> String {
        match self {
            Self::Local(file) => file.name(),
            Self::Bucket(object) => object.name(),
        }
    }

    /// Finishes publishing one store's files. If none is published yet and `should_roll_back` accepts
    /// what is missing, the others stay staged, so that the whole commit can be exported again.
    pub fn settle(
        files: &[Self],
        job: JobSource,
        should_roll_back: impl Fn(&Settled) -> bool,
    ) -> Result<Settled> {
        let (mut bucket, mut settled, mut staged) = (None, Settled::default(), Vec::new());
        for file in files {
            let status = match file {
                Self::Local(file) => file.inspect_status(),
                Self::Bucket(object) => object.inspect_status(job, &mut bucket),
            };
            match status {
                Ok(PublishStatus::Staged) => staged.push(file),
                Ok(PublishStatus::Published) => settled.published.push(file.name()),
                Ok(PublishStatus::Lost) => settled.lost.push(file.clone()),
                Err(error) => settled.record_doubt(file, error)?,
            }
        }

        // Files are published in order, so only the first staged one can be partly published.
        let is_untouched = || staged.first().is_none_or(|first| first.is_unpublished(&bucket));
        if settled.published.is_empty() && should_roll_back(&settled) && is_untouched() {
            return Ok(settled);
        }
        for file in staged {
            let name = match (file, &bucket) {
                (Self::Local(file), _) => file.resume_publish(job),
                (Self::Bucket(object), Some(bucket)) => bucket.deliver(object, true),
                (Self::Bucket(_), None) => Err(file.misplaced()),
            };
            match name {
                Ok(name) => settled.published.push(name),
                Err(error) => settled.record_doubt(file, error)?,
            }
        }
        Ok(settled)
    }

    /// Whether no byte of a file that is still staged has reached its destination.
    fn is_unpublished(&self, bucket: &Option<bucket::Bucket>) -> bool {
        match self {
            Self::Local(file) => file.is_unpublished(),
            Self::Bucket(object) => bucket.as_ref().is_some_and(|it| it.has_no_copy(object)),
        }
    }

    /// Publishes a file that is in doubt under a free name, if its staged copy is still at hand.
    pub fn rescue(&self) -> Result<Option<String>> {
        match self {
            Self::Local(file) => file.rescue(),
            Self::Bucket(_) => Ok(None),
        }
    }

    fn misplaced(&self) -> Error {
        Error::failed("the file was staged in another store").at(self.name()).fix("run again")
    }
}

/// The place of one job's staged files.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Staging {
    Local(local::Folder),
    Bucket(bucket::HiddenFolder),
}

impl Staging {
    /// Removes what an unfinished run left. There must be no intent.
    pub fn clean(&self, job: JobSource) -> Result<()> {
        match self {
            Self::Local(folder) => folder.clean(),
            Self::Bucket(folder) => folder.clean(job),
        }
    }
}
