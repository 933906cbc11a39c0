//! What other programs can call: run a job, or feed it their own values.

use std::fmt;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use serde::Serialize;

use crate::error::{self, IoContext};
use crate::job::{self, FormatName, JobFile, Place, SourceSpec};
use crate::patience::Stop;
use crate::run::{self, Observer, Options};
use crate::threads::joined;

/// A job, as a job file describes it.
///
/// Its methods block until the run is over, and share the job's state and lock with the
/// `exporter` command. Progress and warnings are `tracing` events.
pub struct Job(JobFile);

/// What a call did, over all its runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The number of the last run.
    pub run: u64,
    /// Source documents.
    pub read: u64,
    /// Records that reached the target.
    pub written: u64,
    /// Records that were set aside, with `on_error = "reject"`.
    pub failed: u64,
    /// Records whose key the target had, with `overwrite = false`.
    pub skipped: u64,
    /// Documents that turned up at or below the position.
    pub late: u64,
    /// The paths or URLs of the files that were written.
    pub files: Vec<String>,
    /// Whether the job's limit left documents waiting.
    pub more: bool,
}

/// Says what went wrong, where, and what to do. It never holds a secret.
#[derive(Debug)]
pub struct Error(error::Error);

impl Job {
    /// Reads a job file. One that has no `[source]` is for [`Job::feed`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        JobFile::read_for_library(path.as_ref(), None).map(Self).map_err(Error)
    }

    /// As [`Job::open`], for a job file that exists only as this text. `path` gives the job its
    /// name, and the folder in which relative paths start.
    pub fn from_toml(path: impl AsRef<Path>, text: &str) -> Result<Self, Error> {
        JobFile::read_for_library(path.as_ref(), Some(text)).map(Self).map_err(Error)
    }

    /// Exports what is new, up to the job's limit. A disabled job exports nothing.
    pub fn run(&self) -> Result<Summary, Error> {
        self.execute(false, |_| Ok(()))
    }

    /// Runs until nothing is left.
    pub fn drain(&self) -> Result<Summary, Error> {
        self.execute(true, |_| Ok(()))
    }

    /// Takes these values through the job's transforms to its target. Each must serialize as a
    /// struct or a map. They wait in a temporary file, so memory does not grow with their number.
    ///
    /// With a `field` under `[track]`, values that an earlier call exported are left out. Without
    /// one, all are new, unless the last call failed half-way through these same values.
    ///
    /// A disabled job refuses them.
    pub fn feed<T: Serialize>(
        &self,
        values: impl IntoIterator<Item = T>,
    ) -> Result<Summary, Error> {
        // A source keeps its documents for a later run. These values would be gone.
        if !self.0.enabled {
            let error = error::Error::bad_job("the job is disabled, so it takes no values");
            return Err(Error(
                error.at(self.0.path.display()).fix("enable it, and feed them again"),
            ));
        }
        self.execute(true, |job| {
            let (true, SourceSpec::File(source)) = (job.source.is_input(), &mut job.source) else {
                return Err(error::Error::bad_job("this job has a source of its own")
                    .at(self.0.path.display())
                    .fix(r#"to feed it values, remove [source], or give that path = "-""#));
            };
            source.format = Some(FormatName::Bson);
            source.place = Place::Input(Ok(Arc::new(keep(values, &job.scratch_folder)?)).into());
            Ok(())
        })
    }

    fn execute(
        &self,
        drain: bool,
        prepare: impl FnOnce(&mut job::Job) -> error::Result<()>,
    ) -> Result<Summary, Error> {
        let (file, total) = (&self.0, Total::default());
        if !file.enabled {
            return Ok(Summary::default());
        }
        let mut job = file.validate(&Stop::default()).map_err(Error)?;
        prepare(&mut job).map_err(Error)?;
        // The caller's thread may belong to an async runtime, on which ours could not wait.
        let run = || run::run(file, &job, Options { drain, ..Options::default() }, &total);
        let ended = std::thread::scope(|scope| scope.spawn(run).join());
        joined(ended).map_err(Error)?;
        Ok(total.0.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

fn keep<T: Serialize>(
    values: impl IntoIterator<Item = T>,
    folder: &Path,
) -> error::Result<std::fs::File> {
    const ACTION: &str = "write a temporary file in the folder";
    crate::disk::create_folders(folder)?;
    let mut file = BufWriter::with_capacity(1 << 18, crate::disk::scratch_file(folder)?);
    for (value, number) in values.into_iter().zip(1_u64..) {
        let bytes = bson::serialize_to_vec(&value).map_err(|cause| {
            error::Error::failed(format!("cannot make a record of a value: {cause}"))
                .at(format!("value {number}"))
                .fix("give structs or maps with string keys, and integers that fit in an i64")
        })?;
        file.write_all(&bytes).doing(ACTION, folder)?;
    }
    file.into_inner().map_err(|failure| failure.into_error()).doing(ACTION, folder)
}

#[derive(Default)]
struct Total(Mutex<Summary>);

impl Observer for Total {
    fn finished(&self, run: &run::Summary) {
        let (mut total, counts) =
            (self.0.lock().unwrap_or_else(PoisonError::into_inner), run.record.counts);
        (total.run, total.more) = (run.record.run, run.more);
        total.read += counts.read;
        total.written += counts.written;
        total.failed += counts.failed;
        total.skipped += counts.skipped;
        total.late += counts.late;
        total.files.extend_from_slice(&run.files);
    }
}

impl Error {
    /// What the command would exit with: 2 for a bad job, 75 if it is already running, else 1.
    pub fn exit_code(&self) -> u8 {
        self.0.exit_code()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}
