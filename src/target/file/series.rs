//! One output's files in one run: its columns, its parts, and the part that is open.

use std::ops::Range;
use std::sync::Arc;

use super::format::{self, Format};
use super::partitions::{Partitions, WithValues};
use super::shelf::{OpenFile, Shelf};
use super::store::{Existing, Staged};
use crate::error::Result;
use crate::identity::Key;
use crate::job::{FieldPlaceholders, FilesSpec, Job, NameFacts};
use crate::table::{Member, Survey, Table};
use crate::target::{Encoded, Encoder, RunPlan};

pub struct Series<'a> {
    job: &'a Job,
    spec: &'a FilesSpec,
    pub run: RunPlan,
    /// Whether a blank file is written if the output has had none.
    pub wants_a_file: bool,
    max_size: Option<u64>,
    table: Table,
    has_learnt: bool,
    format: Arc<dyn Format>,
    part: Part,
}

/// What the open commit holds.
#[derive(Default)]
struct Part {
    file: Option<OpenFile>,
    partitions: Option<Partitions>,
    records: u64,
    bytes: u64,
}

impl<'a> Series<'a> {
    /// `table` holds the columns of earlier runs.
    pub fn new(
        job: &'a Job,
        spec: &'a FilesSpec,
        run: RunPlan,
        table: Table,
        max_size: Option<u64>,
    ) -> Self {
        let member = Member::main(&job.target.table);
        // Listed columns exist even if no document does.
        let table = table.grown(&Survey::default(), member, format::rules(spec.format), &[]);
        let format = format::choose(spec.format, &table.selection(member), job);
        Self {
            job,
            spec,
            run,
            wants_a_file: false,
            max_size,
            table,
            has_learnt: false,
            format,
            part: Part::default(),
        }
    }

    fn member(&self) -> Member<'a> {
        Member::main(&self.job.target.table)
    }

    fn grown(&self, survey: &Survey) -> Table {
        self.table.grown(survey, self.member(), format::rules(self.spec.format), &[])
    }

    fn fields(&self) -> Option<&'a FieldPlaceholders> {
        self.spec.name.as_ref().map(|name| name.fields()).filter(|fields| !fields.is_empty())
    }

    pub fn has_partitions(&self) -> bool {
        self.part.partitions.iter().any(|partitions| partitions.iter().next().is_some())
    }

    pub fn can_continue(&self, survey: &Survey) -> bool {
        let has_rows = self.spec.format.is_tabular() && self.part.records > 0;
        !has_rows || self.grown(survey).looks_like(&self.table, format::rules(self.spec.format))
    }

    pub fn learn(&mut self, survey: &Survey) {
        self.adopt(self.grown(survey));
        self.has_learnt = true;
    }

    pub fn adopt(&mut self, table: Table) {
        self.table = table;
        self.format =
            format::choose(self.spec.format, &self.table.selection(self.member()), self.job);
    }

    /// The table, if it may have changed since this was last asked.
    pub fn newly_learnt(&mut self) -> Option<Table> {
        std::mem::take(&mut self.has_learnt).then(|| self.table.clone())
    }

    /// The columns as they are written.
    pub fn columns(&self) -> Table {
        let mut table = self.table.selection(self.member());
        table.columns.retain(|column| self.spec.format.is_tabular() || !column.is_extra());
        table
    }

    pub fn encoder(&self) -> Arc<dyn Encoder> {
        match self.fields() {
            Some(fields) => {
                Arc::new(WithValues { format: self.format.clone(), fields: fields.clone() })
            }
            None => self.format.clone(),
        }
    }

    /// Where the documents that fit into the open part end.
    pub fn room(&self, encoded: &Encoded, documents: Range<usize>) -> usize {
        let fits = |end: usize| {
            let added = encoded.records(documents.start..end);
            let size = self.format.overhead()
                + self.part.bytes
                + encoded.rows.span(added.clone()).len() as u64;
            self.spec.max_rows.is_none_or(|max| self.part.records + added.len() as u64 <= max)
                && self.max_size.is_none_or(|max| size <= max)
        };
        if fits(documents.end) {
            return documents.end;
        }
        // A document goes in, however large, while the part has no records, or if it adds none.
        let must_go_in = |next: usize| {
            (self.part.records == 0 && encoded.records(documents.start..next).is_empty())
                || encoded.records(next..next + 1).is_empty()
        };
        documents
            .clone()
            .find(|&next| !fits(next + 1) && !must_go_in(next))
            .unwrap_or(documents.end)
    }

    /// Returns how many of the records were skipped.
    pub fn write(
        &mut self,
        shelf: Option<&mut Shelf>,
        encoded: &Encoded,
        documents: Range<usize>,
    ) -> Result<u64> {
        let records = encoded.records(documents);
        self.part.records += records.len() as u64;
        self.part.bytes += encoded.rows.span(records.clone()).len() as u64;
        if let (Some(shelf), Some(values)) = (&shelf, encoded.lanes.last()) {
            let partitions = self
                .part
                .partitions
                .get_or_insert_with(|| Partitions::new(&self.job.scratch_folder));
            let name = |values: &str| shelf.partition(&self.run, values);
            let add = |record| partitions.add(values.get(record), encoded.rows.get(record), name);
            return records.map(add).map(|is_added| Ok(u64::from(!is_added?))).sum();
        }
        if records.is_empty() {
            return Ok(0);
        }
        let file = self.part.file.take().map_or_else(|| self.open_file(shelf), Ok)?;
        self.part.file.insert(file).write(&encoded.rows, records).map(|()| 0)
    }

    fn open_file(&self, shelf: Option<&mut Shelf>) -> Result<OpenFile> {
        match shelf {
            Some(shelf) => shelf.open(&self.run, &self.run.names, &*self.format),
            None => OpenFile::stdout(&*self.format),
        }
    }

    /// Closes the open part, and adds its files to `staged`. Returns the locked files that they will extend.
    pub fn stage(
        &mut self,
        mut shelf: Option<&mut Shelf>,
        keys: Option<(Key, Key)>,
        staged: &mut Vec<Staged>,
    ) -> Result<Vec<Existing>> {
        let Part { mut file, partitions, records, .. } = std::mem::take(&mut self.part);
        if file.is_none()
            && self.wants_a_file
            && self.run.names.part == 1
            && self.fields().is_none()
        {
            file = Some(self.open_file(shelf.as_deref_mut())?);
        }
        let (first, last) = keys.filter(|_| records > 0).unzip();
        let facts = NameFacts { first, last, ..self.run.names.clone() };
        self.run.names.part += u64::from(file.is_some() || records > 0);
        let Some(shelf) = shelf else {
            return file.map_or(Ok(()), OpenFile::finish_stdout).map(|()| Vec::new());
        };
        let mut extended = Vec::new();
        let mut stage_file = |shelf: &Shelf, file, facts| -> Result<()> {
            let (file, existing) = shelf.stage(file, &self.run, facts)?;
            staged.push(file);
            extended.extend(existing);
            Ok(())
        };
        for (partitions, partition) in
            partitions.iter().flat_map(|all| all.iter().map(move |one| (all, one)))
        {
            self.job.patience.stop.check()?;
            let facts = NameFacts { values: partition.values.clone(), ..facts.clone() };
            let mut file = shelf.open(&self.run, &facts, &*self.format)?;
            partitions.replay(partition, |rows| file.write(rows, 0..rows.len()))?;
            stage_file(shelf, file, facts)?;
        }
        if let Some(file) = file {
            stage_file(shelf, file, facts)?;
        }
        Ok(extended)
    }
}
