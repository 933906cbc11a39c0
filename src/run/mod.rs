//! What can be done with a job: run it, move it back, or look at it. Knows no concrete source or
//! target.

mod claims;
mod command;
mod ends;
mod export;
mod feed;
mod history;
mod inspect;
mod journal;
mod mask_key;
mod mirror;
mod record;
mod redaction;
mod rewind;
mod routing;
mod shards;
mod spelling;
mod spool;
mod stretches;
mod tombstones;
mod transfer;
mod trial;
mod watch;
mod workers;

use std::time::{Duration, Instant};

pub use ends::{End, ends};
pub use history::{ResumePoint, Status, points, recent_runs, runs, serving_node, status};
pub use inspect::{Verdict, check, dry_run, verify, waiting};
pub use record::{Counts, Outcome, RunRecord};
pub use rewind::{Rewind, rewind, settle};
pub use transfer::copy_state;
pub use trial::{Trial, Write, trial};
pub use watch::Watch;

use crate::error::Result;
use crate::job::{Job, JobFile};
use crate::source::Sources;
use crate::state::State;
use crate::threads::joined;
use command::Command;
use journal::Journal;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Repeat until nothing is left.
    pub drain: bool,
    /// Check every key for stragglers.
    pub sweep: bool,
    /// Try the rejected documents again first.
    pub retry_rejects: bool,
    /// Export this earlier run's documents again, instead of what is new.
    pub resend: Option<u64>,
    /// Of that run's files, the one partition that is wanted.
    pub only_file: Option<usize>,
}

pub trait Observer: Sync {
    /// Whether to spend a moment counting, for [`Self::expect`].
    fn wants_total(&self) -> bool {
        false
    }
    fn expect(&self, _documents: u64) {}
    /// Documents have been read, and wait until their columns are known.
    fn read(&self, _documents: u64) {}
    fn written(&self, _documents: u64) {}
    fn finished(&self, summary: &Summary);
}

pub struct Summary {
    pub record: RunRecord,
    pub files: Vec<String>,
    /// Whether the limit left documents waiting.
    pub more: bool,
    pub elapsed: Duration,
}

pub fn run<'a>(
    file: &JobFile,
    job: &'a Job,
    options: Options,
    observer: &dyn Observer,
) -> Result<()> {
    let (started, stop, connect) = (Instant::now(), &job.patience.stop, || Sources::connect(job));
    let export = |state: &State, connecting: Option<Connecting<'_, 'a>>| {
        crate::crash::point("locked");
        let mut journal = Journal::load(state, file, job.shard.map(|shard| shard.index), stop)?;
        journal.recover()?;
        shards::merge(&mut journal)?;
        let sources = || connecting.map_or_else(connect, |thread| joined(thread.join()));
        let has_more = Command::start(job, &mut journal, options, observer, started, sources)
            .inspect_err(|error| journal.fail(error))?;
        // A shard cannot tell what the others still need.
        job.shard.map_or_else(|| journal.tidy(), |_| Ok(())).map(|()| has_more)
    };
    if let Some(shard) = job.shard {
        return shards::run(file, job, shard, |state| export(state, None));
    }
    std::thread::scope(|scope| {
        // Opening the state takes about as long as connecting. A failure there ends this wait.
        let connecting = Some(scope.spawn(connect));
        let ended = file.lock_state(None, stop).and_then(|state| export(&state, connecting));
        ended.map(drop).inspect_err(|error| stop.request_for(error))
    })
}

type Connecting<'scope, 'job> = std::thread::ScopedJoinHandle<'scope, Result<Sources<'job>>>;
