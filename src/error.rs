//! The one error type: what went wrong, where, and what to do. Its kind alone decides retry and
//! exit code.

use std::fmt;
use std::io;
use std::path::Path;

use crate::exit::Exit;
use crate::value::json::InvalidText;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The job file or the command line is wrong.
    BadJob,
    /// Trying again now would fail in the same way.
    Failed,
    /// A fault that often clears by itself, such as a lost connection or an election.
    Passing,
    /// A passing fault that has lasted too long.
    Down,
    /// A staged file was removed, and it is certain that its commit published nothing.
    StagingLost,
    /// The source must open its scan again. Nothing has failed.
    ScanRestart,
    /// Only the user can say whether a commit arrived.
    InDoubt,
    /// Another process holds the job.
    Busy,
    /// A signal asked for the stop.
    Stopped,
}

#[derive(Clone, Debug, thiserror::Error)]
pub struct Error {
    pub kind: ErrorKind,
    pub what: String,
    pub at: Option<String>,
    pub fix: Option<String>,
}

impl Error {
    pub fn new(kind: ErrorKind, what: impl Into<String>) -> Self {
        Self { kind, what: what.into(), at: None, fix: None }
    }

    pub fn bad_job(what: impl Into<String>) -> Self {
        Self::new(ErrorKind::BadJob, what)
    }

    pub fn failed(what: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, what)
    }

    /// A failure to `action` (a verb) the file or folder at `path`.
    pub fn io(action: &str, path: &Path, cause: &io::Error) -> Self {
        use io::ErrorKind::*;
        let fix = match cause.kind() {
            StorageFull | QuotaExceeded => "free some space on that disk and run again",
            FileTooLarge => "raise the file size limit, or split the run with `max_size`",
            PermissionDenied | ReadOnlyFilesystem => "give this user access, or use another path",
            BrokenPipe => "let the reader take all the output; the position has not moved",
            _ => "check the path and the disk, then run again",
        };
        Self::failed(format!("cannot {action}: {cause}")).at(path.display()).fix(fix)
    }

    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { at: Some(place.to_string()), ..self }
    }

    pub fn fix(self, advice: impl Into<String>) -> Self {
        Self { fix: Some(advice.into()), ..self }
    }

    pub fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// What went wrong and where.
    pub fn in_one_line(&self) -> String {
        self.at.as_ref().map_or(self.what.clone(), |at| format!("{} (at {at})", self.what))
    }

    pub fn is_passing(&self) -> bool {
        self.kind == ErrorKind::Passing
    }

    /// A passing fault that will not be tried again means that the server is down.
    pub fn given_up(self) -> Self {
        if self.is_passing() { self.with_kind(ErrorKind::Down) } else { self }
    }

    pub fn exit(&self) -> Exit {
        match self.kind {
            ErrorKind::Failed
            | ErrorKind::Passing
            | ErrorKind::Down
            | ErrorKind::StagingLost
            | ErrorKind::ScanRestart
            | ErrorKind::InDoubt
            | ErrorKind::Stopped => Exit::Failed,
            ErrorKind::BadJob => Exit::BadJob,
            ErrorKind::Busy => Exit::Busy,
        }
    }

    pub fn exit_code(&self) -> u8 {
        self.exit().code()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.what)?;
        if let Some(at) = &self.at {
            write!(f, "\n  at: {at}")?;
        }
        if let Some(fix) = &self.fix {
            write!(f, "\n  fix: {fix}")?;
        }
        Ok(())
    }
}

/// Names the action and the path in an I/O failure.
pub trait IoContext<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::io(action, path, &cause))
    }
}

/// Advice for a name that does not exist: the closest known one, else the closest few.
pub fn suggest<S: AsRef<str>>(typed: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    let typed = typed.to_lowercase();
    let likeness = |name: &str| strsim::jaro_winkler(&typed, &name.to_lowercase());
    let mut names: Vec<(f64, String)> = known
        .into_iter()
        .map(|name| (likeness(name.as_ref()), format!("`{}`", name.as_ref())))
        .collect();
    names.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (best, name) = names.first()?;
    if *best > 0.8 {
        return Some(format!("did you mean {name}?"));
    }
    let names: Vec<&str> = names.iter().take(20).map(|(_, name)| name.as_str()).collect();
    Some(format!("use one of {}", names.join(", ")))
}

/// Advice for a file that a job names and that does not exist: the closest one beside it.
pub fn suggest_file(path: &Path) -> String {
    let neighbours = path.with_file_name("").read_dir().into_iter().flatten().flatten();
    let names = neighbours.map(|entry| entry.file_name().to_string_lossy().into_owned());
    suggest(&path.file_name().unwrap_or_default().to_string_lossy(), names)
        .unwrap_or_else(|| "a relative path starts at the job file's folder".into())
}

/// Something that `check` noticed and that does not stop a run.
#[derive(Clone, Debug)]
pub struct Warning {
    pub message: String,
    pub fix: String,
}

/// Why one record cannot be written. The run goes on without it if the job rejects such records.
#[derive(Clone, Debug)]
pub struct Fault {
    /// A dotted path. Empty if the target did not say.
    pub field: String,
    pub what: String,
    pub fix: &'static str,
}

impl From<InvalidText> for Fault {
    fn from(invalid: InvalidText) -> Self {
        Self {
            field: invalid.field,
            what: "the text is not valid UTF-8".to_owned(),
            fix: "repair the value, leave it out with `projection`, or export to BSON, which keeps the bytes",
        }
    }
}

impl Fault {
    /// The same fault, as seen from the parent of the value that it was found in.
    pub fn within(mut self, parent: &str) -> Self {
        self.field = [parent, &self.field].join(if self.field.is_empty() { "" } else { "." });
        self
    }
}
