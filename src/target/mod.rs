//! Where records go. A target prepares a commit, publishes it, and settles one left in doubt.
//! Knows nothing of sources or tracking.

mod delivery;
mod encode;
mod file;
mod mongo;
mod rejects;
mod schema;
mod sql;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use delivery::{Delivery, Prepared, Resolution};
pub use encode::{Encoded, Encoder, Encoders, Failure};
pub use file::Staging;

use crate::error::{Error, ErrorKind, Result};
use crate::identity::Key;
use crate::job::{Destination, Job, NameFacts, Stream};
use crate::mongo::Database;
use crate::table::{Rules, Survey, Table};
use crate::value::{OwnedDoc, OwnedValue, Value};

/// A database run that need not be whole commits this often.
const COMMIT_BYTES: usize = 64 << 20;
const COMMIT_TIME: Duration = Duration::from_secs(10);

/// Tells what this job stages and commits from what others do in the same place.
#[derive(Clone)]
pub struct Owner {
    pub id: String,
    /// Set if an earlier process may still be alive. It must then never touch what this one stages.
    pub fence: Option<u64>,
}

impl Owner {
    /// For the names of what is staged.
    fn mark(&self) -> String {
        self.fence.map_or(self.id.clone(), |fence| format!("{}.{fence}", self.id))
    }
}

fn open<'a>(job: &'a Job, owner: &Owner) -> Result<Box<dyn Target + 'a>> {
    Ok(match &job.target.destination {
        Destination::Files(spec) => Box::new(file::FileTarget::new(job, spec, &owner.mark())?),
        Destination::Sql(spec) => Box::new(sql::SqlTarget::new(job, spec, &owner.id)),
        Destination::Mongo(spec) => Box::new(mongo::MongoTarget::new(job, spec, owner)),
    })
}

/// A target holds any number of outputs: series of files, tables or collections. One commit covers
/// them all.
pub trait Target: Send {
    fn needs(&self) -> Needs;

    /// Where unfinished commits are kept, if they would outlive a killed process.
    fn staging(&self) -> Option<Staging> {
        None
    }

    /// Tells it where the records come from, if that is a database that it could be too.
    fn set_source(&mut self, _source: Option<Database>) {}

    /// Where a run would write one output, for people.
    fn describe(&mut self, facts: &NameFacts) -> Result<String>;

    /// Finds out, without writing, whether a run could write one output.
    fn check(&mut self, facts: &NameFacts) -> Result<()>;

    /// Which of these ids have no record. `None` if the target cannot be asked.
    fn absent(&mut self, _output: &str, _ids: Vec<OwnedValue>) -> Result<Option<Vec<OwnedValue>>> {
        Ok(None)
    }

    fn begin(&mut self, run: RunPlan) -> Result<()>;

    fn begin_stream(&mut self, _stream: &Stream) -> Result<()> {
        Ok(())
    }

    /// Whether the open commit can go on to take documents of this shape.
    fn can_continue(&self, _output: &str, _survey: &Survey) -> bool {
        true
    }

    /// Makes room for documents of this shape.
    fn learn(&mut self, _output: &str, _survey: &Survey) -> Result<()> {
        Ok(())
    }

    /// The tables as they are written now, each with its name.
    fn tables(&self) -> Vec<(String, Table)> {
        Vec::new()
    }

    /// Newly learnt columns, by output, that the state must keep because the target does not.
    fn memory(&mut self) -> BTreeMap<String, Table> {
        BTreeMap::new()
    }

    /// Takes these in place of the columns that it remembers. No commit may be open.
    fn recall(&mut self, _memory: &BTreeMap<String, Table>) {}

    fn encoders(&self) -> Encoders;

    /// Where the documents that fit into the open commit end. An empty commit takes at least one.
    fn room(&self, output: &str, encoded: &Encoded, documents: Range<usize>) -> usize;

    fn write(
        &mut self,
        output: &str,
        encoded: &Encoded,
        documents: Range<usize>,
    ) -> Result<Written>;

    /// Only a database is asked to.
    fn delete(&mut self, output: &str, _ids: &[Value]) -> Result<()> {
        Err(Error::failed(format!("records cannot be deleted from `{output}`")))
    }

    /// Called before the last commit of a stream's turn.
    fn end_stream(&mut self, _stream: &Stream) -> Result<()> {
        Ok(())
    }

    /// Called before the last commit of a run.
    fn end_run(&mut self) -> Result<()> {
        Ok(())
    }

    /// The number of the run's next batch, where the target numbers them.
    fn next_batch(&self) -> u64 {
        0
    }

    /// Makes the open commit durable but invisible. `keys` are its first and last.
    fn prepare(&mut self, keys: Option<(Key, Key)>) -> Result<Pending>;

    /// Makes a prepared commit visible, atomically. Returns its files.
    fn publish(&mut self, pending: &Pending) -> Result<Vec<String>>;

    /// Removes the evidence of a publish, once the state records the commit.
    fn remove_sentinels(&self, _pending: &Pending) -> Result<()> {
        Ok(())
    }
}

/// What a target asks of the run.
#[derive(Clone, Copy)]
pub struct Needs {
    /// Set if documents must be surveyed, under these rules, before they are encoded.
    pub survey: Option<&'static Rules>,
    /// How much to survey at a time: until this many bytes, or for this long.
    pub stretch: (usize, Duration),
    /// How much it wants at a time, if it minds.
    pub portion: Option<Portion>,
}

/// It ends at whichever of these comes first.
#[derive(Clone, Copy)]
pub struct Portion {
    pub documents: usize,
    pub bytes: usize,
}

impl Portion {
    /// For a server that is far away, where each portion costs a wait.
    const LARGE: Self = Self { documents: 200_000, bytes: 22 << 20 };

    fn of(documents: usize) -> Self {
        Self { documents, bytes: 8 << 20 }
    }
}

impl Needs {
    const WHOLE_RUN: (usize, Duration) = (usize::MAX, Duration::MAX);
}

#[derive(Clone, Default)]
pub struct RunPlan {
    pub number: u64,
    pub names: NameFacts,
    /// The names of the parts, where they are already decided.
    pub files: Vec<String>,
    /// Of those files, the one partition to write again. Other records are skipped.
    pub only_file: Option<usize>,
    /// Whether a run with no records may leave a blank file.
    pub blank: bool,
    /// The outputs that the run is known to have, each after its source collection.
    pub outputs: Vec<(String, String)>,
    /// All that [`Target::memory`] has said.
    pub memory: BTreeMap<String, Table>,
    pub next_batch: u64,
}

/// What became of the documents that a target was given.
#[derive(Default)]
pub struct Written {
    /// Records that were left out because their keys exist.
    pub skipped: u64,
    /// Documents that the target itself refused.
    pub failures: Vec<Failure>,
    /// By document, more fields for its line in the rejects.
    pub notes: HashMap<usize, OwnedDoc>,
    /// Lines for the results file.
    pub results: Vec<OwnedDoc>,
}

/// What a later run needs to settle one target's commit.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pending {
    /// There is nothing left to publish.
    Nothing,
    Files(Vec<file::Staged>),
    /// An open transaction that has written this id beside its rows.
    Transaction {
        id: String,
        place: String,
    },
    /// Collections that wait to take the place of others.
    Swaps {
        swaps: Vec<mongo::Swap>,
        place: String,
    },
}

fn taken_over(place: impl std::fmt::Display) -> Error {
    Error::failed("another run of this job has taken over the target")
        .at(place)
        .fix("run only one copy of a job's state; `exporter history` shows where this one stands")
}

fn in_doubt(place: impl std::fmt::Display, reason: &str) -> Error {
    Error::new(ErrorKind::InDoubt, format!("a run was cut off as it published its records, and {reason}")).at(place).fix(
        "find out whether they arrived, then run `exporter settle --delivered` or `exporter settle --lost`",
    )
}
