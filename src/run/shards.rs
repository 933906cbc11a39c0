//! Spreads a first export over shards, each a range of keys with its own head and lock, and merges
//! them when all have finished.
//!
//! Invariant: a shard's head is closed before the job's head takes it in, and a closed shard never
//! runs again. So no document is exported both by a shard and after the merge.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::journal::Journal;
use super::record::{Checkpoints, Head, RunRecord};
use crate::error::{Error, ErrorKind, Result};
use crate::identity::Key;
use crate::job::{Job, JobFile, Mode, Shard};
use crate::patience::Stop;
use crate::source::Sources;
use crate::state::State;
use crate::table::Table;
use crate::track::{self, Checkpoint};

const PLAN_POLL: Duration = Duration::from_millis(200);

/// In the job's own head.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sharding {
    /// Tells these shards from those before a reset.
    id: String,
    pub count: u32,
    first_run: u64,
    /// By stream: its checkpoint before anything is exported, and the keys at which its ranges end.
    ranges: BTreeMap<String, (Checkpoint, Vec<Key>)>,
    pub is_merged: bool,
}

/// In a shard's head.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShardProgress {
    sharding: String,
    /// Whether its last run left nothing waiting.
    pub is_finished: bool,
    is_closed: bool,
}

/// What all shards draw on.
#[derive(Default, Serialize, Deserialize)]
pub struct Common {
    pub last_run: u64,
    pub tables: BTreeMap<String, Table>,
}

/// Runs `export` on the shard's journal, unless the shards have been merged. `export` says whether
/// it left documents waiting.
pub fn run(
    file: &JobFile,
    job: &Job,
    shard: Shard,
    export: impl FnOnce(&State) -> Result<bool>,
) -> Result<()> {
    let stop = &job.patience.stop;
    let id = agreed_plan(file, job, shard)?.id;
    let state = file.lock_state(Some(shard.index), stop)?;
    // The shards may have been merged or reset while this one waited.
    let sharding =
        state.head::<Head>(None)?.and_then(|head| head.sharding).filter(|now| now.id == id);
    let sharding = sharding.ok_or_else(|| {
        Error::failed("the job was reset as the shard started").fix("run it again")
    })?;
    let mut journal = sharding.journal(&state, file, shard.index, stop)?;
    let is_closed = journal.head.shard.as_ref().is_some_and(|progress| progress.is_closed);
    if is_closed && !sharding.is_merged && !journal.head.is_finished_shard() {
        return Err(
            Error::failed("a reset of the job was cut off").fix("run `exporter reset` again")
        );
    }
    if is_closed || sharding.is_merged {
        tracing::info!(
            "{}: the shards have been merged, so shard {} has nothing to do",
            job.name,
            shard.index
        );
        return Ok(());
    }
    journal.head.shard.iter_mut().for_each(|progress| progress.is_finished = false);
    journal.save()?;
    let has_more = export(&state)?;
    let mut journal = Journal::load(&state, file, Some(shard.index), stop)?;
    journal.head.shard.iter_mut().for_each(|progress| progress.is_finished = !has_more);
    journal.save()
}

/// The first shard to start makes the plan, and the others wait for it.
fn agreed_plan(file: &JobFile, job: &Job, shard: Shard) -> Result<Sharding> {
    if job.track.mode != Mode::New || job.track.is_by_file {
        return Err(Error::bad_job(
            r#"shards are ranges of keys, so they need a tracked field and mode = "new""#,
        )
        .fix("run the job without --shard"));
    }
    let (began, stop) = (Instant::now(), &job.patience.stop);
    let sharding = loop {
        if let Some(sharding) =
            file.read_state()?.head::<Head>(None)?.and_then(|head| head.sharding)
        {
            break sharding;
        }
        match file.lock_state(None, stop) {
            Ok(state) => {
                break plan(&mut Journal::load(&state, file, None, stop)?, job, shard.count)?;
            }
            Err(error)
                if error.kind != ErrorKind::Busy || began.elapsed() > job.patience.timeout =>
            {
                return Err(error);
            }
            Err(_) => stop.check().map(|()| std::thread::sleep(PLAN_POLL))?,
        }
    };
    if sharding.count != shard.count && !sharding.is_merged {
        return Err(Error::bad_job(format!(
            "the job has been cut into {} shards, not {}",
            sharding.count, shard.count
        ))
        .fix(format!("use --shard K/{}, or start again with `exporter reset`", sharding.count)));
    }
    Ok(sharding)
}

fn plan(journal: &mut Journal, job: &Job, count: u32) -> Result<Sharding> {
    journal.recover()?;
    let head = &mut journal.head;
    if let Some(sharding) = &head.sharding {
        return Ok(sharding.clone());
    }
    if !head.checkpoints.is_empty() {
        return Err(Error::bad_job("shards are for a first export, and this job has run before")
            .fix("run it without --shard, or export everything again after `exporter reset`"));
    }
    let (sources, mut ranges) = (Sources::connect(job)?, BTreeMap::new());
    for stream in sources.streams()? {
        let source = sources.open(&stream, false)?;
        let fresh = head.tracker(job, &stream, &*source, journal.state)?.checkpoint;
        let ends = track::split(&*source, &job.patience, &fresh.eligible(job), count)?;
        ranges.insert(stream.to_string(), (fresh, ends));
    }
    let last_run = journal.state.change_common(|common: &mut Common| {
        common.last_run = common.last_run.max(head.last_run);
        common.tables = if head.forget_columns { BTreeMap::new() } else { head.tables.clone() };
        Ok(common.last_run)
    })?;
    let id = uuid::Uuid::new_v4().simple().to_string();
    let sharding = Sharding { id, count, first_run: last_run + 1, ranges, is_merged: false };
    head.sharding = Some(sharding.clone());
    journal.save().map(|()| sharding)
}

impl Sharding {
    /// The shard's, with what its last run left unfinished settled.
    fn journal<'a>(
        &self,
        state: &'a State,
        file: &'a JobFile,
        index: u32,
        stop: &Stop,
    ) -> Result<Journal<'a>> {
        let mut journal = Journal::load(state, file, Some(index), stop)?;
        journal.recover()?;
        journal.head = self.head_of(index, Some(journal.head));
        Ok(journal)
    }

    fn head_of(&self, index: u32, stored: Option<Head>) -> Head {
        let stored = stored.unwrap_or_default();
        if stored.shard.as_ref().is_some_and(|progress| progress.sharding == self.id) {
            return stored;
        }
        let range = |(stream, (fresh, ends)): (&String, &(Checkpoint, Vec<Key>))| {
            let (at, is_last) = (index as usize, index + 1 == self.count);
            let floor = at.checked_sub(1).and_then(|before| ends.get(before)).cloned();
            // A source with no keys has no ranges, but for the last, open one.
            (is_last || at < ends.len()).then(|| {
                (
                    stream.clone(),
                    Checkpoint { floor, ceiling: ends.get(at).cloned(), ..fresh.clone() },
                )
            })
        };
        Head {
            id: stored.id,
            checkpoints: self.ranges.iter().filter_map(range).collect(),
            shard: Some(ShardProgress {
                sharding: self.id.clone(),
                is_finished: false,
                is_closed: false,
            }),
            ..Head::default()
        }
    }

    /// Every shard's head, as it is now.
    pub fn heads(&self, state: &State) -> Result<Vec<Head>> {
        (0..self.count).map(|index| Ok(self.head_of(index, state.head(Some(index))?))).collect()
    }
}

impl Head {
    /// Set while shards have the job.
    pub fn open_sharding(&self) -> Option<&Sharding> {
        self.sharding.as_ref().filter(|sharding| !sharding.is_merged)
    }

    pub fn is_finished_shard(&self) -> bool {
        self.shard.as_ref().is_some_and(|progress| progress.is_finished)
    }
}

/// Takes finished shards into the job's head, as one resume point. Fails while one is unfinished.
pub fn merge(journal: &mut Journal) -> Result<()> {
    let Some(sharding) = journal.head.open_sharding().cloned() else { return Ok(()) };
    refuse_unfinished(&sharding.heads(journal.state)?)?;
    let shards = close(journal, &sharding, true)?;
    let head = &mut journal.head;
    head.cluster_time = shards.iter().map(|shard| shard.cluster_time).max().flatten();
    let mut checkpoints = Checkpoints::new();
    for (stream, checkpoint) in shards.into_iter().flat_map(|shard| shard.checkpoints) {
        let fresh = sharding.ranges.get(&stream).map_or(&checkpoint, |(fresh, _)| fresh).clone();
        checkpoints.entry(stream).or_insert(fresh).extend(checkpoint);
    }
    // A range may have gained documents since its shard finished.
    checkpoints
        .keys()
        .for_each(|stream| head.sweeps.entry(stream.clone()).or_default().owe_everything());
    let runs: Vec<RunRecord> = journal
        .state
        .runs(head.last_run, (head.last_run + 1).saturating_sub(sharding.first_run).max(1))?;
    let written =
        runs.iter().filter(|run| run.run >= sharding.first_run).map(|run| run.counts.written).sum();
    (head.tables, head.forget_columns) = (journal.state.common::<Common>()?.tables, false);
    (head.checkpoints, head.point_open_until) = (checkpoints, None);
    head.add_point(sharding.first_run..=head.last_run, written, journal.file.keep_points);
    head.sharding = Some(Sharding { is_merged: true, ranges: BTreeMap::new(), ..sharding });
    tracing::info!("merged {} shards", sharding.count);
    journal.save()
}

/// Ends the shards without taking in what they did. The caller saves the job's head.
pub fn abandon(journal: &mut Journal) -> Result<()> {
    if let Some(sharding) = journal.head.open_sharding().cloned() {
        close(journal, &sharding, false)?;
        journal.head.sharding = None;
    }
    Ok(())
}

/// All the locks are taken first, so that none is closed while another runs.
fn close(journal: &mut Journal, sharding: &Sharding, must_be_finished: bool) -> Result<Vec<Head>> {
    let (file, stop) = (journal.file, Stop::default());
    let states = (0..sharding.count)
        .map(|index| file.lock_state(Some(index), &stop))
        .collect::<Result<Vec<_>>>()?;
    // This fails if the job has passed to another, whose shards these may then be.
    journal.save()?;
    let shards =
        states.iter().zip(0..).map(|(state, index)| sharding.journal(state, file, index, &stop));
    let mut shards = shards.collect::<Result<Vec<_>>>()?;
    let heads: Vec<Head> = shards.iter().map(|shard| shard.head.clone()).collect();
    if must_be_finished {
        refuse_unfinished(&heads)?;
    }
    for shard in &mut shards {
        shard.head.shard.iter_mut().for_each(|progress| progress.is_closed = true);
        shard.save()?;
    }
    journal.head.last_run = journal.head.last_run.max(journal.state.common::<Common>()?.last_run);
    Ok(heads)
}

fn refuse_unfinished(heads: &[Head]) -> Result<()> {
    let unfinished: Vec<String> = (0..heads.len())
        .filter(|&at| !heads[at].is_finished_shard())
        .map(|at| at.to_string())
        .collect();
    let Some(first) = unfinished.first() else { return Ok(()) };
    Err(Error::new(
        ErrorKind::Busy,
        format!(
            "the job's shards are not all finished: {} of {} to go",
            unfinished.join(", "),
            heads.len()
        ),
    )
    .fix(format!(
        "wait for them, or run one yourself, as in `exporter run --drain --shard {first}/{}`",
        heads.len()
    )))
}
