//! What the state holds about a job, in the form that it is stored in.

use std::collections::{BTreeMap, HashSet};
use std::ops::{Range, RangeInclusive};
use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::shards::{ShardProgress, Sharding};
use crate::error::{Error, Result};
use crate::identity::Key;
use crate::job::{Job, Mode, SourceSpec, Stream};
use crate::source::Source;
use crate::state::{SegmentId, State};
use crate::table::Table;
use crate::target::{Prepared, Staging};
use crate::track::{Checkpoint, Sweep, Tracker};
use crate::value::OwnedDoc;

/// Where the job stands. It is always saved whole.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Head {
    /// Random. Marks what this state has staged in a target.
    pub id: String,
    /// The job file that owns this state, relative to the state's folder, or to its own.
    pub job_file: PathBuf,
    pub last_run: u64,
    /// By stream. One has none until a run takes a document of it, and after a reset.
    pub checkpoints: Checkpoints,
    pub sweeps: BTreeMap<String, Sweep>,
    /// Newest first.
    pub points: Vec<Point>,
    /// The columns of files, by output.
    pub tables: BTreeMap<String, Table>,
    /// Set by a reset. The columns stay until a run starts, in case the reset is taken back.
    pub forget_columns: bool,
    /// The mask paths that have matched a record, each after a hash of what shaped that record.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checked_masks: Vec<String>,
    /// Set while a run may have staged files there.
    pub staging: Vec<Staging>,
    pub intent: Option<Intent>,
    /// When the last run that succeeded began and ended.
    pub last_success: Option<Range<DateTime<Utc>>>,
    /// Until then, the runs of a continuous job extend its newest resume point.
    pub point_open_until: Option<DateTime<Utc>>,
    /// Set from the first shard's start until a reset.
    pub sharding: Option<Sharding>,
    /// Set on a shard's head.
    pub shard: Option<ShardProgress>,
    /// The latest cluster time that the source was read at. No later read may see an earlier one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_time: Option<u64>,
    /// Set while the state is being copied here.
    pub is_partial_copy: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    /// A drain is several runs.
    pub first_run: u64,
    pub run: u64,
    pub finished_at: DateTime<Utc>,
    pub written: u64,
    pub checkpoints: Checkpoints,
}

impl Point {
    pub fn is_at(&self, checkpoints: &Checkpoints) -> bool {
        let is_same = |(stream, ours): (&String, &Checkpoint)| {
            checkpoints.get(stream).is_some_and(|theirs| ours.is_at(theirs))
        };
        self.checkpoints.len() == checkpoints.len() && self.checkpoints.iter().all(is_same)
    }
}

pub type Checkpoints = BTreeMap<String, Checkpoint>;

/// One stream's position, or a document of several streams' positions.
pub fn position_of(checkpoints: &Checkpoints) -> Option<Key> {
    if checkpoints.len() <= 1 {
        return checkpoints.values().next()?.shown_position();
    }
    let positions = checkpoints
        .iter()
        .filter_map(|(stream, checkpoint)| Some((stream, checkpoint.shown_position()?)));
    let all =
        positions.fold(OwnedDoc::new(), |all, (stream, position)| all.with(stream, position.0));
    (!all.doc().is_empty()).then(|| Key(all.into()))
}

/// A commit that is prepared, and what the head becomes once it is published.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Intent {
    pub prepared: Prepared,
    /// Of the process that recorded it.
    pub fence: Option<u64>,
    pub run: RunRecord,
    /// `None` if the commit took no document, or only sent some again.
    pub advance: Option<Advance>,
    /// The columns that the commit learnt.
    pub tables: BTreeMap<String, Table>,
}

/// Where a commit leaves its stream.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advance {
    pub stream: String,
    pub checkpoint: Checkpoint,
    pub sweep: Sweep,
    /// The segments of just this commit's documents.
    pub segments: Vec<SegmentId>,
    /// Of the resume point that it makes or extends.
    pub first_run: u64,
    pub written: u64,
}

/// One entry in the run log. Its counts cover what was committed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRecord {
    pub run: u64,
    pub started_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    pub result: Outcome,
    pub error: Option<String>,
    pub counts: Counts,
    /// The position before the run, and after it.
    pub after: Option<Key>,
    pub position: Option<Key>,
    /// The tracked field, which gives its keys their meaning.
    pub field: String,
    /// The run whose documents this one sent again.
    pub resent: Option<u64>,
    /// The file of its rejects.
    pub rejects: Option<String>,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub next_batch: u64,
    /// The time that relative dates were evaluated at. `None` in runs of release 0.1.0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logical_time: Option<DateTime<Utc>>,
    /// Whether the run kept masked values out of `error`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_redacted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Running,
    Ok,
    Failed,
    /// The process was killed, or asked to stop.
    Interrupted,
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    /// Source documents.
    pub read: u64,
    /// Records.
    pub written: u64,
    pub failed: u64,
    pub skipped: u64,
    /// Source documents found at or below the position.
    pub late: u64,
    /// Values kept in `_extra`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub extra: u64,
    /// Records deleted from a database.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub deleted: u64,
    /// Values hidden by masks.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub masked: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Head {
    /// The current checkpoints and those of the resume points.
    pub fn all_checkpoints(&mut self) -> impl Iterator<Item = &mut Checkpoint> {
        self.checkpoints
            .values_mut()
            .chain(self.points.iter_mut().flat_map(|point| point.checkpoints.values_mut()))
    }

    /// Makes the current checkpoints the newest resume point, or the new end of that one.
    pub fn add_point(&mut self, runs: RangeInclusive<u64>, written: u64, kept: usize) {
        let ((first_run, run), checkpoints) = (runs.into_inner(), self.checkpoints.clone());
        self.points.retain(|older| older.first_run != first_run);
        self.points
            .insert(0, Point { first_run, run, finished_at: Utc::now(), written, checkpoints });
        self.points.truncate(kept);
    }

    /// The stream that is stored under this name. A file's or a table's name may hold a `$` itself.
    pub fn stream(&self, name: &str) -> Stream {
        let known = self.checkpoints.get(name).map(Checkpoint::collection);
        let collection = known.unwrap_or_else(|| name.split('$').next().unwrap_or(name));
        let script = name.strip_prefix(collection).and_then(|rest| rest.strip_prefix('$'));
        Stream { collection: collection.to_owned(), script: script.map(str::to_owned) }
    }

    /// Refuses a job whose positions would mean something else now.
    pub fn check_fits(&self, job: &Job, streams: &[Stream]) -> Result<()> {
        self.check_none_vanished(job, streams)?;
        let own = |stream: &Stream| self.checkpoints.get(&stream.to_string());
        // Collections may come and go in a list, but a job's only one may not change.
        let is_of_another = |stream: &Stream| {
            self.checkpoints.values().all(|known| known.collection() != stream.collection)
        };
        let other = |stream: &Stream| {
            self.checkpoints
                .values()
                .next()
                .filter(|_| !job.source.is_many() && is_of_another(stream))
        };
        streams.iter().try_for_each(|stream| {
            own(stream)
                .or(other(stream))
                .map_or(Ok(()), |checkpoint| checkpoint.check_fits(job, stream))
        })
    }

    /// A pattern just stops matching a dropped collection, and its mirror would go stale unnoticed.
    fn check_none_vanished(&self, job: &Job, streams: &[Stream]) -> Result<()> {
        let (Mode::Changes, SourceSpec::Mongo(source)) = (job.track.mode, &job.source) else {
            return Ok(());
        };
        let present: HashSet<&str> = streams.iter().map(|stream| &*stream.collection).collect();
        let mut followed = self.checkpoints.values().map(Checkpoint::collection);
        match followed.find(|name| !present.contains(name) && source.collections.contains(name)) {
            None => Ok(()),
            Some(name) => {
                Err(Error::failed("the collection was dropped or renamed, which ends its change stream")
                    .at(format!("{}.{name}", source.database))
                    .fix(format!("`exporter reset --collection {name}` goes on without it, and leaves its records in the target")))
            }
        }
    }

    pub fn tracker<'a>(
        &self,
        job: &'a Job,
        stream: &Stream,
        source: &'a dyn Source,
        state: &'a State,
    ) -> Result<Tracker<'a>> {
        let name = stream.to_string();
        Tracker::new(
            job,
            stream,
            source,
            state,
            self.checkpoints.get(&name).cloned(),
            self.sweeps.get(&name).cloned().unwrap_or_default(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_heads_match_the_golden_file() {
        crate::golden::assert_round_trip::<Head>("heads.json");
    }

    #[test]
    fn stored_runs_match_the_golden_file() {
        crate::golden::assert_round_trip::<RunRecord>("runs.json");
    }

    #[test]
    fn stored_commits_match_the_golden_file() {
        crate::golden::assert_round_trip::<Prepared>("prepared-commits.json");
    }

    #[test]
    fn stored_shard_data_matches_the_golden_file() {
        crate::golden::assert_round_trip::<crate::run::shards::Common>("shard-common.json");
    }
}
