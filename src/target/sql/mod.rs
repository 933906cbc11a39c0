//! SQL databases as a target. Rows and the commit's id share one transaction.

mod commits;
mod database;
mod dialect;
mod key;
mod load;
mod mysql;
mod names;
mod output;
mod postgres;
mod rows;
mod sqlite;
mod tables;

use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{
    COMMIT_BYTES, COMMIT_TIME, Encoded, Encoder, Encoders, Needs, Pending, Portion, RunPlan,
    Target, Written,
};
use crate::error::Result;
use crate::identity::Key;
use crate::job::{Job, NameFacts, SqlDialect, SqlSpec, Stream};
use crate::table::{Column, Namer, Survey, Table, fit_name};
use crate::value::{OwnedValue, Value};
use commits::Fence;
use database::Database;
use names::TableNames;
use output::Output;

/// The database idles between loads, so they are made larger than a batch.
const LOAD_DOCUMENTS: usize = 4_000;
/// A longer round trip is much of such a load.
const FAR: Duration = Duration::from_millis(3);
/// Each commit is half a dozen round trips.
const FAR_COMMIT_BYTES: usize = 4 * COMMIT_BYTES;

pub struct SqlTarget<'a> {
    job: &'a Job,
    spec: &'a SqlSpec,
    owner: String,
    database: Option<Database>,
    is_far: bool,
    /// Raised at the first write, so that an idle run changes nothing.
    fence: Option<Fence>,
    names: TableNames<'a>,
    outputs: BTreeMap<String, Output<'a>>,
    /// The open transaction's commit id, and when it began.
    transaction: Option<(String, Instant)>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Access {
    Read,
    /// With earlier runs shut out, since their transactions may hold locks.
    Alter,
    /// In the open transaction.
    Write,
}

impl<'a> SqlTarget<'a> {
    pub fn new(job: &'a Job, spec: &'a SqlSpec, owner: &str) -> Self {
        let (database, fence, outputs, transaction) = Default::default();
        Self {
            job,
            spec,
            owner: owner.to_owned(),
            database,
            is_far: false,
            fence,
            names: TableNames::new(job, dialect::choose(spec.dialect)),
            outputs,
            transaction,
        }
    }

    fn open(&mut self, name: &str, access: Access) -> Result<(&mut Output<'a>, &mut Database)> {
        let database = self
            .database
            .take()
            .map_or_else(|| connect(self.job, self.spec, access > Access::Read), Ok)?;
        let database = self.database.insert(database);
        if access > Access::Read && self.fence.is_none() {
            self.fence = Some(Fence::raise(database, &self.job.name, &self.owner)?);
        }
        let output = match self.outputs.entry(name.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(Output::load(self.job, database, &self.names.claim(name)?)?)
            }
        };
        if let (Access::Write, Some(fence)) = (access, &self.fence) {
            if self.transaction.is_none() {
                self.transaction = Some((fence.begin(database)?, Instant::now()));
            }
            if self.spec.replace && !output.is_emptied {
                output.empty(database)?;
            }
        }
        Ok((output, database))
    }
}

impl Target for SqlTarget<'_> {
    fn needs(&self) -> Needs {
        let bytes = if self.is_far { FAR_COMMIT_BYTES } else { COMMIT_BYTES };
        let stretch = if self.spec.atomic { Needs::WHOLE_RUN } else { (bytes, COMMIT_TIME) };
        Needs {
            survey: Some(dialect::choose(self.spec.dialect).rules()),
            stretch,
            portion: Some(if self.is_far { Portion::LARGE } else { Portion::of(LOAD_DOCUMENTS) }),
        }
    }

    fn describe(&mut self, facts: &NameFacts) -> Result<String> {
        let tables = self.names.claim(&facts.output)?.join(", ");
        let (_, database) = self.open(&facts.output, Access::Read)?;
        Ok(format!("{tables} in {}", database.session.place()))
    }

    fn check(&mut self, facts: &NameFacts) -> Result<()> {
        let tables = self.names.claim(&facts.output)?;
        let (_, database) = self.open(&facts.output, Access::Read)?;
        [&tables[0], commits::TABLE].into_iter().try_for_each(|table| database.check_rights(table))
    }

    fn absent(&mut self, output: &str, ids: Vec<OwnedValue>) -> Result<Option<Vec<OwnedValue>>> {
        let (output, database) = self.open(output, Access::Read)?;
        output.absent(database, ids)
    }

    fn begin(&mut self, run: RunPlan) -> Result<()> {
        if self.database.is_none() {
            let database = self.database.insert(connect(self.job, self.spec, true)?);
            let asked = Instant::now();
            self.is_far = database.value("SELECT 1").map(|_| asked.elapsed() > FAR)?;
        }
        for (_, output) in &run.outputs {
            self.names.claim(output)?;
            // The schema also describes the tables that get no rows in this run.
            if self.job.target.schema.is_some() {
                self.open(output, Access::Read)?;
            }
        }
        Ok(())
    }

    /// Tables change between transactions, and each stretch is one.
    fn can_continue(&self, _: &str, _: &Survey) -> bool {
        false
    }

    fn learn(&mut self, output: &str, survey: &Survey) -> Result<()> {
        if survey.is_empty() {
            return Ok(());
        }
        let (spec, owner, is_known) =
            (self.spec, self.owner.clone(), self.outputs.contains_key(output));
        let (output, database) = self.open(output, Access::Alter)?;
        if is_known {
            output.reload(database)?;
        }
        output.grow(database, spec, &owner, survey)
    }

    fn tables(&self) -> Vec<(String, Table)> {
        self.outputs.values().flat_map(Output::tables).collect()
    }

    fn encoders(&self) -> Encoders {
        let encoder = |(name, output): (&String, &Output)| {
            Some((name.clone(), output.writer.as_ref()?.0.clone() as Arc<dyn Encoder>))
        };
        // An output that has no tables ready has had no records.
        Encoders {
            by_output: self.outputs.iter().filter_map(encoder).collect(),
            ..Encoders::unchanged()
        }
    }

    fn room(&self, _: &str, _: &Encoded, documents: Range<usize>) -> usize {
        let is_due =
            self.transaction.as_ref().is_some_and(|(_, began)| began.elapsed() >= COMMIT_TIME);
        if is_due && !self.spec.atomic { documents.start } else { documents.end }
    }

    fn write(
        &mut self,
        output: &str,
        encoded: &Encoded,
        documents: Range<usize>,
    ) -> Result<Written> {
        let mut written = Written::default();
        if !encoded.records(documents.clone()).is_empty()
            && let (Output { writer: Some((_, loader)), .. }, database) =
                self.open(output, Access::Write)?
        {
            loader.load(database, encoded, documents, &mut written)?;
        }
        Ok(written)
    }

    fn delete(&mut self, output: &str, ids: &[Value]) -> Result<()> {
        let (output, database) = self.open(output, Access::Write)?;
        output.delete(database, ids)
    }

    /// An output that got no records is still replaced, by none.
    fn end_stream(&mut self, stream: &Stream) -> Result<()> {
        let replace = self.spec.replace;
        let mut replaced = self.job.outputs_of(stream).into_iter().filter(|_| replace);
        replaced.try_for_each(|output| self.open(&output, Access::Write).map(drop))
    }

    fn prepare(&mut self, _: Option<(Key, Key)>) -> Result<Pending> {
        Ok(match (self.transaction.take(), &self.database) {
            (Some((id, _)), Some(database)) => {
                Pending::Transaction { id, place: database.session.place().to_owned() }
            }
            _ => Pending::Nothing,
        })
    }

    fn publish(&mut self, pending: &Pending) -> Result<Vec<String>> {
        if let (Pending::Transaction { .. }, Some(database)) = (pending, &mut self.database) {
            database.execute("COMMIT")?;
        }
        Ok(Vec::new())
    }
}

fn connect(job: &Job, spec: &SqlSpec, may_create: bool) -> Result<Database> {
    let dialect = dialect::choose(spec.dialect);
    Ok(Database {
        dialect,
        session: dialect.connect(spec, &job.patience, may_create)?,
        schema: spec.schema.clone(),
    })
}

/// The id of the job's last commit in its database, once no other can happen.
pub fn last_commit(job: &Job, spec: &SqlSpec, owner: &str) -> Result<Option<String>> {
    commits::last_commit(&mut connect(job, spec, false)?, owner)
}

/// The statement that would create this table.
pub fn ddl(dialect: SqlDialect, name: &str, table: &Table) -> String {
    let dialect = dialect::choose(dialect);
    let mut namer = Namer::new(dialect.rules(), []);
    // A file's columns were named by its format's rules.
    let renamed = |column: &Column| {
        let mut column = column.clone();
        if !column.is_extra() {
            column.name = namer.name(&column.name);
        }
        column
    };
    let columns: Vec<Column> = table.columns.iter().map(renamed).collect();
    let name = &fit_name(name, dialect.rules());
    format!("CREATE TABLE {} ({})", dialect.quote(name), tables::definitions(dialect, &columns))
}
