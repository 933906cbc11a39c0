//! A job's target and the files that go with it, committed as one.
//!
//! The target is published first, and decides: its rejects, results and schema follow only if it did.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::file::{FileTarget, Settled, Staged};
use super::{
    Encoded, Failure, Owner, Pending, RunPlan, Staging, Target, Written, in_doubt, mongo, rejects,
    schema, sql,
};
use crate::batch::Batch;
use crate::error::{Error, ErrorKind, Result};
use crate::identity::Key;
use crate::job::{Destination, FilesSpec, Job, JobFile, NameFacts};
use crate::patience::Stop;
use crate::value::OwnedDoc;

const PARTLY_PUBLISHED: &str = "the commit's other files did arrive; run `exporter settle --delivered`, then `resend` that run";

pub struct Delivery<'a> {
    job: &'a Job,
    pub target: Box<dyn Target + 'a>,
    /// By [`Side`].
    sides: [Option<FileTarget<'a>>; 3],
}

/// The files that go with a target.
#[derive(Clone, Copy)]
enum Side {
    Rejects,
    Results,
    Schema,
}

/// What a later run needs to settle a commit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Prepared {
    target: Pending,
    /// By [`Side`].
    sides: Vec<Pending>,
}

impl<'a> Delivery<'a> {
    /// Does not connect yet.
    pub fn open(job: &'a Job, owner: &Owner) -> Result<Self> {
        let side = |spec: Option<&'a FilesSpec>, role: &str| {
            spec.map(|spec| FileTarget::new(job, spec, &format!("{}.{role}", owner.mark())))
                .transpose()
        };
        let sides = [
            side(job.rejects.as_ref(), "rejects")?,
            side(job.target.results(), "results")?,
            side(job.target.schema.as_ref().map(|schema| &schema.file), "schema")?,
        ];
        Ok(Self { job, target: super::open(job, owner)?, sides })
    }

    pub fn staging(&self) -> Vec<Staging> {
        self.sides
            .iter()
            .flatten()
            .map(Target::staging)
            .chain([self.target.staging()])
            .flatten()
            .collect()
    }

    /// The files beside the target are named by `own_names`, even when the target's are an earlier run's.
    pub fn begin(&mut self, run: RunPlan, own_names: NameFacts) -> Result<()> {
        for file in self.sides.iter_mut().flatten() {
            file.begin(RunPlan {
                number: run.number,
                names: own_names.clone(),
                ..RunPlan::default()
            })?;
        }
        self.target.begin(run)
    }

    pub fn write(
        &mut self,
        output: &str,
        encoded: &Encoded,
        documents: Range<usize>,
    ) -> Result<Written> {
        let written = self.target.write(output, encoded, documents)?;
        let lines = rejects::as_text(self.job, &written.results);
        self.write_side(Side::Results, &lines).map(|()| written)
    }

    /// Sets a document aside and counts its records, or fails if the job stops on errors.
    pub fn reject(
        &mut self,
        batch: &Batch,
        failure: &Failure,
        notes: Option<&OwnedDoc>,
    ) -> Result<u64> {
        if self.job.rejects.is_none() {
            return Err(failure.to_error(batch, self.job));
        }
        self.write_side(Side::Rejects, &rejects::lines(self.job, batch, failure, notes))?;
        Ok(batch.records_of(failure.document).count() as u64)
    }

    fn write_side(&mut self, side: Side, bytes: &[u8]) -> Result<()> {
        let file = self.sides[side as usize].as_mut().filter(|_| !bytes.is_empty());
        file.map_or(Ok(()), |file| file.write("", &Encoded::of_bytes(bytes), 0..1).map(drop))
    }

    pub fn prepare(&mut self, keys: Option<(Key, Key)>) -> Result<Prepared> {
        if let Some(spec) = &self.job.target.schema {
            let has_main = !self.job.keeps_outputs_apart();
            let text = schema::text(spec.language, &self.target.tables(), has_main);
            self.write_side(Side::Schema, text.unwrap_or_default().as_bytes())?;
        }
        let sides = self
            .sides
            .iter_mut()
            .map(|file| file.as_mut().map_or(Ok(Pending::Nothing), |file| file.prepare(None)));
        Ok(Prepared { sides: sides.collect::<Result<_>>()?, target: self.target.prepare(keys)? })
    }

    /// Returns the target's files. After [`ErrorKind::StagingLost`], nothing has been published.
    pub fn publish(&mut self, prepared: &Prepared) -> Result<Vec<String>> {
        for (file, pending) in self.sides.iter().zip(&prepared.sides) {
            file.iter().try_for_each(|file| file.check_staged(pending))?;
        }
        let files = self.target.publish(&prepared.target)?;
        for (file, pending) in self.sides.iter_mut().zip(&prepared.sides) {
            let published = file.as_mut().map(|file| file.publish(pending)).transpose();
            published.map_err(super::file::forbid_rollback)?;
        }
        Ok(files)
    }

    /// Called once the state records the commit.
    pub fn remove_sentinels(&self, prepared: &Prepared) -> Result<()> {
        for (file, pending) in self.sides.iter().zip(&prepared.sides) {
            file.iter().try_for_each(|file| file.remove_sentinels(pending))?;
        }
        self.target.remove_sentinels(&prepared.target)
    }
}

/// The user's word on a commit in doubt, and whether recovery needed it.
#[derive(Default)]
pub struct Resolution {
    pub was_delivered: Option<bool>,
    pub is_applied: bool,
    /// How the commit was settled.
    pub is_published: bool,
}

impl Resolution {
    /// Returns `error` unless it is a doubt that the user has resolved.
    fn resolve_doubt(&mut self, error: Error) -> Result<bool> {
        let was_delivered = self.was_delivered.filter(|_| error.kind == ErrorKind::InDoubt);
        self.is_applied |= was_delivered.is_some();
        was_delivered.ok_or(error)
    }
}

fn was_committed(job: &Job, owner: &str, id: &str, place: &str) -> Result<bool> {
    let last = match &job.target.destination {
        Destination::Sql(spec) => sql::last_commit(job, spec, owner)?,
        Destination::Mongo(spec) => mongo::last_commit(job, spec, owner)?,
        Destination::Files(_) => return Err(in_doubt(place, "the job now has another target")),
    };
    last.map(|last| last == id)
        .ok_or_else(|| in_doubt(place, "the job's database has no record of the job"))
}

impl Prepared {
    /// Finishes a commit that may or may not have been published. Returns the target's files, or
    /// `None` if the commit did not happen and now never can.
    ///
    /// It never guesses. What the target cannot show is decided by `resolution`.
    pub fn settle(
        &self,
        file: &JobFile,
        owner: &str,
        stop: &Stop,
        resolution: &mut Resolution,
    ) -> Result<Option<Vec<String>>> {
        // Local files need nothing from the job, which may have changed or lack its secrets.
        let job = || file.validate(stop);
        let in_database = match &self.target {
            Pending::Transaction { id, place } => was_committed(&job()?, owner, id, place),
            Pending::Swaps { swaps, place } => {
                mongo::finish_swaps(&job()?, swaps, place).map(|()| true)
            }
            Pending::Nothing | Pending::Files(_) => Ok(true),
        };
        if !in_database.or_else(|error| resolution.resolve_doubt(error))? {
            return Ok(None);
        }
        let accepts_doubts = resolution.was_delivered == Some(true);
        let should_roll_back = |found: &Settled| {
            if found.doubts.is_empty() { !found.lost.is_empty() } else { !accepts_doubts }
        };
        let Settled { mut published, doubts, lost } =
            Staged::settle(staged(&self.target), &job, should_roll_back)?;
        let can_roll_back = published.is_empty();
        if can_roll_back
            && doubts.is_empty()
            && let Some(file) = lost.first()
        {
            tracing::warn!(
                "the staged file for {} was deleted, so its commit is exported again",
                file.name()
            );
            return Ok(None);
        }
        let lost = lost.into_iter().map(|file| {
            let error = in_doubt(file.name(), "another program has since deleted this staged file");
            (file, error.fix(PARTLY_PUBLISHED))
        });
        for (file, doubt) in doubts.into_iter().chain(lost) {
            match resolution.resolve_doubt(doubt.clone())? {
                true => published.push(file.name()),
                false if can_roll_back => return Ok(None),
                // Exporting the commit again would repeat its other files.
                false => published.push(file.rescue()?.ok_or_else(|| doubt.fix(PARTLY_PUBLISHED))?),
            }
        }
        for side in &self.sides {
            let Settled { doubts, lost, .. } = Staged::settle(staged(side), &job, |_| false)?;
            for file in lost {
                tracing::warn!("{} may lack some lines: its staged file was deleted", file.name());
            }
            for (file, doubt) in doubts {
                if file.rescue()?.is_none() {
                    tracing::warn!("{} may lack some lines: {}", file.name(), doubt.what);
                }
            }
        }
        resolution.is_published = true;
        Ok(Some(published))
    }

    pub fn rejects(&self) -> Option<String> {
        staged(self.sides.get(Side::Rejects as usize)?).first().map(Staged::name)
    }
}

fn staged(pending: &Pending) -> &[Staged] {
    match pending {
        Pending::Files(files) => files,
        Pending::Nothing | Pending::Transaction { .. } | Pending::Swaps { .. } => &[],
    }
}
