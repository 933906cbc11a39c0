//! Reads a job's past from its state. Takes no lock, so it works beside a run.

use chrono::{DateTime, Utc};

use super::journal::{Journal, LOGGED_RUNS};
use super::record::{Outcome, RunRecord};
use super::redaction::{get_visible_position, redact_runs};
use crate::error::Result;
use crate::identity::Key;
use crate::job::{JobFile, StatePlace};
use crate::patience::Stop;
use crate::state::{Roster, State};

const RECENT_RUNS: u64 = 20;

pub struct ResumePoint {
    pub run: u64,
    pub finished_at: DateTime<Utc>,
    pub position: Option<Key>,
    pub written: u64,
    pub files: Vec<String>,
    /// Whether the next run starts from here.
    pub is_current: bool,
}

/// Newest first.
pub fn points(file: &JobFile) -> Result<Vec<ResumePoint>> {
    let state = file.read_state()?;
    let head = Journal::load(&state, file, None, &Stop::default())?.head;
    let mut current = Some(&head.checkpoints);
    let points = head.points.iter().take(file.keep_points).map(|point| {
        Ok(ResumePoint {
            run: point.run,
            finished_at: point.finished_at,
            position: get_visible_position(file, &point.checkpoints),
            written: point.written,
            files: state.files(point.first_run, point.run)?,
            is_current: current.take_if(|current| point.is_at(current)).is_some(),
        })
    });
    points.collect()
}

/// The logged runs with their files, newest first.
pub fn runs(file: &JobFile) -> Result<Vec<(RunRecord, Vec<String>)>> {
    let state = file.read_state()?;
    Journal::load(&state, file, None, &Stop::default())?;
    let runs = latest_runs(file, &state, LOGGED_RUNS)?.into_iter();
    runs.map(|run| state.files(run.run, run.run).map(|files| (run, files))).collect()
}

fn latest_runs(file: &JobFile, state: &State, count: u64) -> Result<Vec<RunRecord>> {
    let mut runs: Vec<RunRecord> = state.runs(u64::MAX, count)?;
    let is_open = |run: &RunRecord| run.result == Outcome::Running;
    if runs.iter().any(is_open) && !state.is_locked()? {
        runs.iter_mut()
            .filter(|run| is_open(run))
            .for_each(|run| run.result = Outcome::Interrupted);
    }
    redact_runs(file, &mut runs);
    Ok(runs)
}

/// Newest first.
pub fn recent_runs(file: &JobFile, count: u64) -> Result<Vec<RunRecord>> {
    latest_runs(file, &file.read_state()?, count)
}

pub struct Status {
    /// Newest first.
    pub recent_runs: Vec<RunRecord>,
    pub position: Option<Key>,
    pub last_full_sweep: Option<DateTime<Utc>>,
    /// When the last successful run ended.
    pub last_success: Option<DateTime<Utc>>,
    /// When it began. Long ago, if there have been runs and none has succeeded.
    pub last_done: Option<DateTime<Utc>>,
    /// While shards have the job: each one's position, and whether it has finished.
    pub shards: Vec<(Option<Key>, bool)>,
}

pub fn status(file: &JobFile) -> Result<Status> {
    let state = file.read_state()?;
    let head = Journal::load(&state, file, None, &Stop::default())?.head;
    let recent_runs = latest_runs(file, &state, RECENT_RUNS)?;
    let never = || recent_runs.last().map(|_| DateTime::UNIX_EPOCH);
    let shards = head.open_sharding().map_or(Ok(Vec::new()), |sharding| sharding.heads(&state))?;
    Ok(Status {
        shards: shards
            .iter()
            .map(|shard| {
                (get_visible_position(file, &shard.checkpoints), shard.is_finished_shard())
            })
            .collect(),
        position: get_visible_position(file, &head.checkpoints),
        last_full_sweep: head.sweeps.values().map(|sweep| sweep.completed_at).min().flatten(),
        last_success: head.last_success.as_ref().map(|times| times.end),
        last_done: head.last_success.map(|times| times.start).or_else(never),
        recent_runs,
    })
}

/// The node that has a job with shared state, if one is up.
pub fn serving_node(file: &JobFile) -> Result<Option<String>> {
    let StatePlace::Shared(place) = &file.state else { return Ok(None) };
    Ok(Roster::read(place)?.node_of(&file.name, file.node.as_deref()).map(str::to_owned))
}
