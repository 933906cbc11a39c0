//! Files as a target: any format in any store, or standard output. Each part is one commit.

mod format;
mod naming;
mod output;
mod partitions;
mod series;
mod shelf;
mod store;

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

pub use store::{Settled, Staged, Staging};

use super::{Encoded, Encoders, Needs, Pending, RunPlan, Target, Written};
use crate::error::{Error, ErrorKind, Result};
use crate::identity::Key;
use crate::job::{FilesSpec, IfExists, Job, NameFacts, Stream};
use crate::table::{Survey, Table};
use series::Series;
use shelf::{STDOUT, Shelf};
use store::Existing;

/// A run in parts learns its columns this much at a time, so that a killed one keeps its parts.
const SURVEY_BYTES: usize = 256 << 20;

pub struct FileTarget<'a> {
    job: &'a Job,
    spec: &'a FilesSpec,
    /// `None` for standard output.
    shelf: Option<Shelf<'a>>,
    run: RunPlan,
    /// Whether the open commit is the run's last.
    has_run_ended: bool,
    /// By output.
    series: BTreeMap<String, Series<'a>>,
    /// Held from the start of an append until it is published.
    extended: Vec<Existing>,
}

impl<'a> FileTarget<'a> {
    pub fn new(job: &'a Job, spec: &'a FilesSpec, owner: &str) -> Result<Self> {
        let shelf =
            spec.name.as_ref().map(|name| Shelf::new(job, spec, name, owner)).transpose()?;
        Ok(Self {
            job,
            spec,
            shelf,
            run: RunPlan::default(),
            has_run_ended: false,
            series: BTreeMap::new(),
            extended: Vec::new(),
        })
    }

    pub fn check_staged(&self, pending: &Pending) -> Result<()> {
        let (Pending::Files(files), Some(shelf)) = (pending, &self.shelf) else { return Ok(()) };
        files.iter().try_for_each(|file| shelf.store.check_staged(file))
    }

    /// The most bytes that the store takes in one file.
    fn store_limit(&self) -> Option<u64> {
        self.shelf.as_ref()?.store.max_size()
    }

    fn new_series(&self, names: NameFacts) -> Series<'a> {
        let max_size = self.spec.max_size.into_iter().chain(self.store_limit()).min();
        let is_told_apart = self
            .spec
            .name
            .as_ref()
            .is_some_and(|name| name.uses_output(self.job.scripts.is_empty()));
        let adds_output =
            self.job.has_several_outputs() && !is_told_apart && !self.spec.is_beside_target;
        let table = self.run.memory.get(&names.output).cloned().unwrap_or_default();
        let run = RunPlan {
            number: self.run.number,
            names: NameFacts { adds_output, ..names },
            files: self.run.files.clone(),
            only_file: self.run.only_file,
            ..RunPlan::default()
        };
        Series::new(self.job, self.spec, run, table, max_size)
    }

    /// The output's files, with the shelf that they go on.
    fn series(&mut self, output: &str) -> (&mut Series<'a>, Option<&mut Shelf<'a>>) {
        let series = self.series.remove(output);
        let series = series.unwrap_or_else(|| {
            self.new_series(NameFacts { output: output.to_owned(), ..self.run.names.clone() })
        });
        (self.series.entry(output.to_owned()).or_insert(series), self.shelf.as_mut())
    }
}

impl Target for FileTarget<'_> {
    fn needs(&self) -> Needs {
        let (rules, target) = (format::rules(self.spec.format), &self.job.target);
        let has_all_it_needs =
            !self.spec.format.is_tabular() || (rules.is_text && target.table.columns.is_some());
        let stretch = match (self.spec.has_parts(), self.store_limit()) {
            (true, _) => (SURVEY_BYTES, Duration::MAX),
            (false, Some(limit)) => (limit.try_into().unwrap_or(usize::MAX), Duration::MAX),
            (false, None) => Needs::WHOLE_RUN,
        };
        Needs {
            survey: (!has_all_it_needs || target.schema.is_some()).then_some(rules),
            stretch,
            portion: None,
        }
    }

    fn staging(&self) -> Option<Staging> {
        self.shelf.as_ref().map(|shelf| shelf.store.staging())
    }

    fn describe(&mut self, facts: &NameFacts) -> Result<String> {
        let run = RunPlan { number: facts.run, ..self.new_series(facts.clone()).run };
        self.shelf.as_ref().map_or(Ok(STDOUT.to_owned()), |shelf| shelf.foresee(&run))
    }

    fn check(&mut self, facts: &NameFacts) -> Result<()> {
        self.shelf.as_ref().map_or(Ok(()), |shelf| shelf.store.check())?;
        self.describe(facts).map(drop)
    }

    fn begin(&mut self, run: RunPlan) -> Result<()> {
        (self.run, self.series, self.extended) = (run, BTreeMap::new(), Vec::new());
        self.has_run_ended = false;
        self.shelf.as_ref().map_or(Ok(()), |shelf| shelf.store.reach())?;
        for (collection, output) in self.run.outputs.clone() {
            self.run.names.collection = collection;
            let fails_if_taken = self.spec.if_exists == IfExists::Fail;
            // Better now than after reading everything.
            if let ((series, Some(shelf)), true) = (self.series(&output), fails_if_taken) {
                shelf.foresee(&series.run)?;
            }
        }
        Ok(())
    }

    fn begin_stream(&mut self, stream: &Stream) -> Result<()> {
        self.run.names.collection = stream.collection.clone();
        Ok(())
    }

    fn can_continue(&self, output: &str, survey: &Survey) -> bool {
        self.series.get(output).is_none_or(|series| series.can_continue(survey))
    }

    fn learn(&mut self, output: &str, survey: &Survey) -> Result<()> {
        self.series(output).0.learn(survey);
        Ok(())
    }

    fn tables(&self) -> Vec<(String, Table)> {
        self.series.iter().map(|(output, series)| (output.clone(), series.columns())).collect()
    }

    fn memory(&mut self) -> BTreeMap<String, Table> {
        self.series
            .iter_mut()
            .filter_map(|(output, series)| Some((output.clone(), series.newly_learnt()?)))
            .collect()
    }

    fn recall(&mut self, memory: &BTreeMap<String, Table>) {
        self.run.memory.clone_from(memory);
        for (output, series) in &mut self.series {
            memory.get(output).into_iter().for_each(|table| series.adopt(table.clone()));
        }
    }

    fn encoders(&self) -> Encoders {
        let by_output =
            self.series.iter().map(|(output, series)| (output.clone(), series.encoder()));
        Encoders {
            by_output: by_output.collect(),
            other: self.new_series(NameFacts::default()).encoder(),
        }
    }

    fn room(&self, output: &str, encoded: &Encoded, documents: Range<usize>) -> usize {
        match self.series.get(output) {
            Some(series) => series.room(encoded, documents),
            None => self.new_series(NameFacts::default()).room(encoded, documents),
        }
    }

    fn write(
        &mut self,
        output: &str,
        encoded: &Encoded,
        documents: Range<usize>,
    ) -> Result<Written> {
        let collection = self.run.names.collection.clone();
        let (series, shelf) = self.series(output);
        // A script can send several collections to one output.
        series.run.names.collection = collection;
        series
            .write(shelf, encoded, documents)
            .map(|skipped| Written { skipped, ..Written::default() })
    }

    fn end_run(&mut self) -> Result<()> {
        if self.run.only_file.is_some() && !self.series.values().any(Series::has_partitions) {
            return Err(Error::failed(
                "none of that run's documents would go to a file of this name now",
            )
            .fix(
                "if `path` has changed since, change it back; `--run` sends the whole run again",
            ));
        }
        self.has_run_ended = true;
        for series in self.series.values_mut() {
            series.wants_a_file = self.run.blank && self.spec.write_empty;
        }
        Ok(())
    }

    fn prepare(&mut self, keys: Option<(Key, Key)>) -> Result<Pending> {
        let mut staged = Vec::new();
        for series in self.series.values_mut() {
            self.extended.extend(series.stage(self.shelf.as_mut(), keys.clone(), &mut staged)?);
        }
        Ok(Pending::Files(staged))
    }

    fn publish(&mut self, pending: &Pending) -> Result<Vec<String>> {
        let _unlocked_afterwards = std::mem::take(&mut self.extended);
        let (Pending::Files(files), Some(shelf)) = (pending, &self.shelf) else {
            return Ok(Vec::new());
        };
        self.check_staged(pending)?;
        let mut names = Vec::new();
        for file in files {
            match shelf.store.publish(file) {
                Ok(name) => names.push(name),
                Err(error) if names.is_empty() => return Err(error),
                Err(error) => return Err(forbid_rollback(error)),
            }
        }
        if self.has_run_ended {
            self.series.values().try_for_each(|series| shelf.remove_later_parts(&series.run))?;
        }
        Ok(names)
    }

    fn remove_sentinels(&self, pending: &Pending) -> Result<()> {
        let (Pending::Files(files), Some(shelf)) = (pending, &self.shelf) else { return Ok(()) };
        files.iter().try_for_each(|file| shelf.store.remove_sentinel(file))
    }
}

/// For an `error` that follows the first published file, after which only recovery may decide.
pub fn forbid_rollback(error: Error) -> Error {
    if error.kind == ErrorKind::StagingLost { error.with_kind(ErrorKind::Passing) } else { error }
}
