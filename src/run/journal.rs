//! Every change to a job's state, made under its lock.
//!
//! Invariant: the position never passes a document that is not durably published.
//!
//! So a commit goes: prepare, record the intent, publish, advance. Only the intent must reach the
//! disk at once, since the run that finds it can always do the rest again.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};

use chrono::{TimeDelta, Utc};

use super::record::{Advance, Counts, Head, Intent, Outcome, Point, RunRecord, position_of};
use super::shards::Common;
use crate::disk;
use crate::error::{Error, ErrorKind, Result};
use crate::job::{Job, JobFile, StatePlace};
use crate::patience::Stop;
use crate::state::{Durability, Part, RunUpdate, State};
use crate::target::{Owner, Resolution, Staging};
use crate::track::{self, Checkpoint};

pub const LOGGED_RUNS: u64 = 1_000;
/// Older runs stay for the file names of their resume point, but not all of a long drain.
const RUNS_PER_POINT: u64 = 20;

const CONTINUOUS_POINT: TimeDelta = TimeDelta::hours(1);

pub struct Journal<'a> {
    pub state: &'a State,
    pub head: Head,
    pub file: &'a JobFile,
    part: Part,
    stop: Stop,
}

impl<'a> Journal<'a> {
    /// Refuses a state that belongs to another job file.
    pub fn load(state: &'a State, file: &'a JobFile, part: Part, stop: &Stop) -> Result<Self> {
        let folder = match &file.state {
            StatePlace::Folder(folder) => folder.canonicalize().unwrap_or_else(|_| folder.clone()),
            StatePlace::Shared(_) => disk::folder_of(&file.path).to_owned(),
        };
        let new_head = || Head {
            id: uuid::Uuid::new_v4().simple().to_string()[..12].into(),
            ..Head::default()
        };
        let mut head: Head = state.head(part)?.unwrap_or_else(new_head);
        if head.is_partial_copy {
            return Err(Error::failed("the state is a copy that was cut off")
                .at(state.place())
                .fix("set `state` back to the original, and run `exporter state copy` again"));
        }
        // A job file that is gone has been renamed or moved, and its state follows it.
        if let Ok(owner) = folder.join(&head.job_file).canonicalize()
            && owner.is_file()
            && file.path.canonicalize().is_ok_and(|path| path != owner)
        {
            return Err(Error::bad_job(format!("the state `{}` belongs to {}", file.name, owner.display()))
                .at(state.place())
                .fix("give this job its own `name` or `state`; or, if it replaces that file, remove that file"));
        }
        head.job_file = relative_to(&folder, &file.path);
        Ok(Self { state, head, file, part, stop: stop.clone() })
    }

    /// Finishes whatever the previous run left unfinished.
    pub fn recover(&mut self) -> Result<()> {
        self.recover_with(&mut Resolution::default())
    }

    /// As [`Self::recover`], with the user's `resolution` of a commit in doubt.
    pub fn recover_with(&mut self, resolution: &mut Resolution) -> Result<()> {
        if let Some(intent) = &self.head.intent {
            tracing::info!("settling the commit that run {} began", intent.run.run);
        }
        self.settle_as(resolution)?;
        self.head.staging.clear();
        self.close_unfinished_run(Outcome::Interrupted, None)
    }

    /// Finishes or drops the intent, if there is one, and removes what was staged without one.
    pub fn settle(&mut self) -> Result<()> {
        self.settle_as(&mut Resolution::default())
    }

    fn settle_as(&mut self, resolution: &mut Resolution) -> Result<()> {
        let staging = self.head.staging.clone();
        if let Some(intent) = &self.head.intent {
            match intent.prepared.settle(self.file, &self.head.id, &self.stop, resolution)? {
                Some(files) => self.advance(&files)?,
                None => self.drop_intent()?,
            }
        }
        // The stop that may have ended the run must not also keep its files from being removed.
        staging
            .iter()
            .try_for_each(|staging| staging.clean(&|| self.file.validate(&Stop::default())))
    }

    /// If the save fails, the intent stands, and its staged files are left for the next run.
    pub fn drop_intent(&mut self) -> Result<()> {
        let intent = self.head.intent.take();
        self.save().inspect_err(|_| self.head.intent = intent)
    }

    /// Records that the run has ended and has left no staged file or sentinel.
    pub fn clear_staging(&mut self) -> Result<()> {
        if std::mem::take(&mut self.head.staging).is_empty() {
            return Ok(());
        }
        self.state.save::<RunRecord>(&self.head, None, Durability::Soon)
    }

    pub fn owner(&self) -> Owner {
        Owner { id: self.head.id.clone(), fence: self.state.fence() }
    }

    pub fn logged(&self, number: u64) -> Result<Option<RunRecord>> {
        Ok(self.state.runs::<RunRecord>(number, 1)?.pop().filter(|run| run.run == number))
    }

    pub fn resendable(&self, number: u64) -> Result<RunRecord> {
        match self.logged(number)? {
            Some(RunRecord { resent: Some(original), .. }) => {
                Err(Error::bad_job(format!("run {number} was itself a resend"))
                    .fix(format!("resend run {original}")))
            }
            Some(run) => Ok(run),
            None => Err(Error::bad_job(format!("there is no run {number} in the log"))
                .fix(format!("`exporter history --all` lists the last {LOGGED_RUNS} runs"))),
        }
    }

    pub fn begin_run(
        &mut self,
        staging: Vec<Staging>,
        resent: Option<u64>,
        job: &Job,
    ) -> Result<RunRecord> {
        let position = position_of(&self.head.checkpoints).filter(|_| job.is_one_stream());
        self.head.last_run = match self.part {
            None => self.head.last_run + 1,
            Some(_) => self.state.change_common(|common: &mut Common| {
                common.last_run += 1;
                Ok(common.last_run)
            })?,
        };
        self.head.staging = staging;
        let record = RunRecord {
            run: self.head.last_run,
            started_at: Utc::now(),
            finished_at: None,
            result: Outcome::Running,
            error: None,
            counts: Counts::default(),
            after: position.clone(),
            position,
            resent,
            field: job.track.tracked_by().to_owned(),
            rejects: None,
            next_batch: 0,
            logical_time: Some(job.clock.now),
            is_redacted: job.has_masks(),
        };
        self.state.save(&self.head, Some(RunUpdate::of(record.run, &record)), Durability::Soon)?;
        Ok(record)
    }

    /// For a run that has no stream, and so no commit to end it.
    pub fn end_empty_run(&mut self, mut run: RunRecord) -> Result<RunRecord> {
        (run.result, run.finished_at) = (Outcome::Ok, Some(Utc::now()));
        self.head.last_success = Some(run.started_at..Utc::now());
        self.state
            .save(&self.head, Some(RunUpdate::of(run.run, &run)), Durability::Soon)
            .map(|()| run)
    }

    pub fn intend(&mut self, intent: Intent) -> Result<()> {
        // Even if saving fails, the intent may be on the disk, so its files must be left alone.
        self.head.intent = Some(intent);
        self.save()
    }

    /// The intent has been published as these files.
    pub fn advance(&mut self, files: &[String]) -> Result<()> {
        let mut head = self.head.clone();
        let Some(intent) = head.intent.take() else { return Ok(()) };
        if let Some(advance) = &intent.advance {
            if std::mem::take(&mut head.forget_columns) {
                head.tables.clear();
            }
            head.checkpoints.insert(advance.stream.clone(), advance.checkpoint.clone());
            head.sweeps.insert(advance.stream.clone(), advance.sweep.clone());
            let Advance { first_run, written, .. } = *advance;
            if head.points.first().is_none_or(|newest| newest.first_run != first_run) {
                head.point_open_until = Some(Utc::now() + CONTINUOUS_POINT);
            }
            head.add_point(first_run..=intent.run.run, written, self.file.keep_points);
            let mut ledgers: Vec<_> =
                head.all_checkpoints().flat_map(Checkpoint::ledgers).collect();
            track::compact(self.state, &mut ledgers)?;
        }
        head.tables.extend(intent.tables);

        if let (Outcome::Ok, None, Some(end)) =
            (intent.run.result, intent.run.resent, intent.run.finished_at)
        {
            head.last_success = Some(intent.run.started_at..end);
        }
        let new_segments = intent
            .advance
            .as_ref()
            .map_or(("", &[][..]), |advance| (&advance.stream, &advance.segments));
        let run = RunUpdate::of(intent.run.run, &intent.run);
        let run = RunUpdate { new_files: files, new_segments, ..run };
        self.state.save(&head, Some(run), Durability::Soon)?;
        self.head = head;
        Ok(())
    }

    /// Logs why the run ended. The error that ended it matters more than one in logging it.
    pub fn fail(&mut self, error: &Error) {
        let outcome =
            if error.kind == ErrorKind::Stopped { Outcome::Interrupted } else { Outcome::Failed };
        // An intent is left for the next run, which has a better chance of settling it.
        if error.kind == ErrorKind::Busy && self.has_successor_moved_on() {
            self.head.intent = None;
        }
        let cleaned = if self.head.intent.is_none() { self.settle() } else { Ok(()) };
        if let Err(second) =
            self.close_unfinished_run(outcome, Some(error.in_one_line())).and(cleaned)
        {
            tracing::debug!("cannot log the failure: {}", second.what);
        }
    }

    /// Whether the process that took over has dealt with all that this one recorded.
    fn has_successor_moved_on(&self) -> bool {
        let head = self.file.read_state().and_then(|state| state.head::<Head>(self.part));
        head.ok()
            .flatten()
            .is_some_and(|head| head.intent.is_none_or(|intent| intent.fence > self.state.fence()))
    }

    fn close_unfinished_run(&mut self, outcome: Outcome, error: Option<String>) -> Result<()> {
        let last = self.logged(self.head.last_run)?;
        let Some(mut run) = last.filter(|run| run.result == Outcome::Running) else {
            return Ok(());
        };
        (run.result, run.finished_at, run.error) =
            (outcome, error.as_ref().map(|_| Utc::now()), error);
        self.state.save(&self.head, Some(RunUpdate::of(run.run, &run)), Durability::Soon)
    }

    pub fn save(&self) -> Result<()> {
        self.state.save::<RunRecord>(&self.head, None, Durability::Now)
    }

    /// Drops old runs and unused segments. Nothing may be reading the ledger, and no intent stand.
    pub fn tidy(&mut self) -> Result<()> {
        let has_new_point =
            self.head.points.first().is_some_and(|point| point.run == self.head.last_run);
        let follows_changes = self.head.checkpoints.values().any(|it| it.changes.is_some());
        if let Some(oldest) = self.head.points.last().filter(|_| follows_changes && has_new_point) {
            super::tombstones::prune(self.state, oldest.run)?;
        }
        let checkpoints = self.head.all_checkpoints();
        let live: HashSet<_> =
            checkpoints.flat_map(Checkpoint::ledgers).flatten().map(|s| s.id).collect();
        let in_a_point = |run: u64| {
            let holds = |point: &Point| {
                run >= point.first_run
                    && point.run.checked_sub(run).is_some_and(|age| age < RUNS_PER_POINT)
            };
            self.head.points.iter().any(holds)
        };
        self.state.tidy(self.head.last_run.saturating_sub(LOGGED_RUNS), &in_a_point, &|id| {
            live.contains(&id)
        })
    }
}

/// Relative, so that a folder of jobs can be moved or copied with its state.
fn relative_to(folder: &Path, path: &Path) -> PathBuf {
    let shared = folder.components().zip(path.components()).take_while(|(a, b)| a == b).count();
    let up = folder.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}
