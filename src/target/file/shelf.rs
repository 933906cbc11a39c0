//! Takes one file from its first byte to being staged: its name, its store and what is in its way.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::fd::AsFd;
use std::path::PathBuf;

use super::format::{FileWriter, Format};
use super::naming::with_suffix;
use super::output::Output;
use super::store::{self, Arrival, Draft, Existing, Staged, Store};
use crate::batch::ByteList;
use crate::error::{IoContext, Result};
use crate::job::{Compression, FilesSpec, IfExists, Job, NameFacts, NameTemplate, Shard};
use crate::patience::Patience;
use crate::target::RunPlan;

pub const STDOUT: &str = "standard output";

/// Where a job's files go.
pub struct Shelf<'a> {
    spec: &'a FilesSpec,
    pub template: &'a NameTemplate,
    pub store: Box<dyn Store>,
    patience: Patience,
    /// A frozen process cannot be kept from finishing an append that another has finished for it.
    may_append: bool,
    drafts: u64,
}

/// A file that is being written.
pub struct OpenFile {
    writer: Box<dyn FileWriter>,
    draft: Draft,
    /// For an append: the name, and the file that has it now.
    extended: Option<(PathBuf, Option<Existing>)>,
    records: u64,
}

impl OpenFile {
    pub fn stdout(format: &dyn Format) -> Result<Self> {
        // The standard library's own handle would look for line ends in every write.
        let stdout =
            std::io::stdout().as_fd().try_clone_to_owned().doing("write", STDOUT.as_ref())?;
        Self::start(Draft { file: File::from(stdout), path: STDOUT.into() }, format, None, None)
    }

    fn start(
        draft: Draft,
        format: &dyn Format,
        compression: Option<Compression>,
        extended: Option<(PathBuf, Option<Existing>)>,
    ) -> Result<Self> {
        let existing = extended.as_ref().and_then(|(_, existing)| existing.as_ref());
        let start = || {
            let mut out = Output::new(draft.file.try_clone()?, compression)?;
            if existing.is_some_and(|existing| existing.lacks_line_end) {
                out.write_all(b"\n")?;
            }
            format.start(out, existing.is_some_and(|existing| existing.append.continues()))
        };
        Ok(Self { writer: start().doing("write", &draft.path)?, draft, extended, records: 0 })
    }

    pub fn write(&mut self, rows: &ByteList, records: Range<usize>) -> Result<()> {
        self.records += records.len() as u64;
        self.writer.write(rows, records).doing("write", &self.draft.path)
    }

    /// Flushes the last byte, and syncs it if standard output is a file.
    pub fn finish_stdout(self) -> Result<()> {
        let file = &self.draft.file;
        let sync = |()| if file.metadata()?.is_file() { file.sync_all() } else { Ok(()) };
        self.writer
            .finish()
            .and_then(Output::finish)
            .and_then(sync)
            .doing("write", &self.draft.path)
    }
}

impl<'a> Shelf<'a> {
    pub fn new(
        job: &Job,
        spec: &'a FilesSpec,
        template: &'a NameTemplate,
        owner: &str,
    ) -> Result<Self> {
        if spec.if_exists == IfExists::Append && !template.fields().is_empty() {
            store::raise_open_file_limit();
        }
        let root = template.root(&job.name_facts(0, job.clock.now));
        Ok(Self {
            spec,
            template,
            store: store::open(job, spec, root, format!(".{}.{owner}.", job.name))?,
            patience: job.patience.clone(),
            may_append: !job.has_shared_state,
            drafts: 0,
        })
    }

    fn name(&self, run: &RunPlan, facts: &NameFacts) -> Result<PathBuf> {
        let decided =
            run.files.get(facts.part as usize - 1).filter(|_| self.template.fields().is_empty());
        if let Some(name) = decided.and_then(|name| self.store.name_of(name)) {
            return Ok(name);
        }
        let name = self.template.render(facts)?;
        let name =
            if facts.adds_output { with_suffix(&name, &facts.output_in_a_name()) } else { name };
        let shard = facts.shard.filter(|_| !self.template.uses_shard() && !self.overwrites());
        let name = shard.map_or(name.clone(), |shard| with_suffix(&name, &format!("shard{shard}")));
        // Other things can split a run too, and its first part then keeps the plain name.
        let is_one_file = self.spec.is_beside_target && (self.appends() || self.overwrites());
        let is_part = self.spec.has_parts() || (facts.part > 1 && !is_one_file);
        if is_part && !self.template.uses_part() {
            return Ok(with_suffix(&name, &format!("{:05}", facts.part)));
        }
        Ok(name)
    }

    /// The name that these values give, unless the run is for another partition only.
    pub fn partition(&self, run: &RunPlan, values: &str) -> Result<Option<PathBuf>> {
        let facts = NameFacts { values: values.into(), ..run.names.clone() };
        let name = self.template.render(&facts)?;
        let Some(wanted) = run.only_file.and_then(|place| run.files.get(place)) else {
            return Ok(Some(name));
        };
        let of_shards = (0..Shard::MOST).map(|shard| with_suffix(&name, &format!("shard{shard}")));
        let mut names = of_shards
            .chain([name.clone()])
            .flat_map(|name| [with_suffix(&name, &format!("{:06}", facts.run)), name]);
        let is_wanted = names.any(|name| self.store.display(&name) == *wanted);
        Ok(is_wanted.then_some(name))
    }

    fn appends(&self) -> bool {
        self.spec.if_exists == IfExists::Append && self.may_append
    }

    fn overwrites(&self) -> bool {
        self.spec.if_exists == IfExists::Overwrite
    }

    /// After overwriting a longer run, removes that one's parts from `run`'s next number on. The last
    /// goes first, so that the run after a crash still finds the rest.
    pub fn remove_later_parts(&self, run: &RunPlan) -> Result<()> {
        let may_have_parts = self.spec.has_parts() || self.store.max_size().is_some();
        if !(self.overwrites() && may_have_parts && self.knows_names_ahead()) {
            return Ok(());
        }
        let mut stale = Vec::new();
        // Without parts, `write_empty` decides what becomes of the one file.
        for part in run.names.part.max(if self.spec.has_parts() { 1 } else { 2 }).. {
            let name = self.name(run, &NameFacts { part, ..run.names.clone() })?;
            if !self.store.is_taken(&name)? {
                break;
            }
            stale.push(name);
        }
        stale.iter().rev().try_for_each(|name| self.store.remove(name))
    }

    fn knows_names_ahead(&self) -> bool {
        !self.template.depends_on_contents() && self.template.fields().is_empty()
    }

    fn arrival(&self, run: u64) -> Arrival {
        match self.spec.if_exists {
            IfExists::Suffix | IfExists::Append => Arrival::Beside { run },
            IfExists::Fail => Arrival::Alone,
            IfExists::Overwrite => Arrival::Replacing,
        }
    }

    /// The name that the run's first file would get now. Fails if it could get none.
    pub fn foresee(&self, run: &RunPlan) -> Result<String> {
        let name = self.name(run, &run.names)?;
        let is_free_to_move = self.knows_names_ahead() && !self.appends();
        let name = if is_free_to_move {
            self.arrival(run.number).free_name(&name, &*self.store)?
        } else {
            name
        };
        Ok(self.store.display(&name))
    }

    pub fn open(
        &mut self,
        run: &RunPlan,
        facts: &NameFacts,
        format: &dyn Format,
    ) -> Result<OpenFile> {
        self.drafts += 1;
        let draft = self.store.create(&format!("{}-{}", run.number, self.drafts))?;
        let find = || {
            Existing::find(&self.name(run, facts)?, format, self.spec.compression, &self.patience)
        };
        // A resend, which is named after an earlier run, would repeat records in a live file.
        let extended = (self.appends() && run.number == facts.run).then(find).transpose()?;
        OpenFile::start(draft, format, self.spec.compression, extended)
    }

    /// Also returns the file that an append will extend, whose lock should be held until then.
    pub fn stage(
        &self,
        file: OpenFile,
        run: &RunPlan,
        facts: NameFacts,
    ) -> Result<(Staged, Option<Existing>)> {
        file.writer.finish().and_then(Output::finish).doing("write", &file.draft.path)?;
        let (name, existing) = match file.extended {
            Some(extended) => extended,
            None => (self.name(run, &NameFacts { count: file.records, ..facts })?, None),
        };
        let appending =
            existing.as_ref().map(|existing| Arrival::Appending(existing.append.clone()));
        Ok((
            self.store.stage(file.draft, name, appending.unwrap_or(self.arrival(run.number)))?,
            existing,
        ))
    }
}
