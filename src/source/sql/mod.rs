//! A SQL table or query as a source.
//!
//! Invariant: only the database compares keys, and a key that goes back to it is exactly the value
//! that it gave. So a range means the same rows here as in its `ORDER BY`.

mod catalog;
mod cell;
mod condition;
mod layout;
mod literal;
mod pool;
mod rows;
mod select;
mod session;

use std::sync::Arc;
use std::time::Duration;

use super::{Batches, End, KeyRange, Scan, Source, TableStorage, Traits};
use crate::error::{Error, Result, Warning};
use crate::identity::{Identity, Key, MASKED};
use crate::job::{Job, Mode, SqlDialect, SqlSourceSpec};
use crate::patience::Patience;
use crate::sql::escape;
use catalog::Relation;
use layout::Layout;
use pool::Pool;
use rows::RowWriter;
use select::Select;

pub fn open<'a>(spec: &'a SqlSourceSpec, job: &'a Job) -> Result<Box<dyn Source + 'a>> {
    let pool = Pool::connect(spec, &job.patience, job.has_masks())?;
    let relation = Relation::look_up(&pool, spec)?;
    let place = format!("{} in {}", spec.name, pool.place);
    let mut layout = Layout::new(&relation, spec, &job.track, &place).map_err(|e| e.at(&place))?;
    layout.hides_keys = job.hides_keys();
    let key: Vec<&str> = layout.key_columns().map(|column| column.name.as_str()).collect();
    let is_indexed = key.first().is_some_and(|first| relation.has_index_on(first));
    let traits = Traits {
        // Under other columns, no row would match its entry in the ledger.
        incarnation: (job.track.mode != Mode::All).then(|| {
            let names = layout.id_columns().map(|column| column.name.as_str());
            format!("{} {:?}", relation.serial, names.collect::<Vec<_>>())
        }),
        unique_keys: layout.has_unique_keys,
        keyless: layout.is_keyless,
        id_fields: layout.id_columns().map(|column| column.name.clone()).collect(),
        cheap_keys: is_indexed && layout.has_unique_keys,
        table_storage: (job.track.mode == Mode::New).then(|| TableStorage {
            version: relation.storage_version.clone(),
            // A view's rows may all change at once, so only keys that go back count against it.
            is_reliable: spec.dialect == SqlDialect::Postgres || !relation.is_table,
        }),
        ..Traits::default()
    };
    let lacks_index = relation.is_table && !is_indexed && job.track.mode != Mode::All;
    let from = relation.from;
    Ok(Box::new(SqlSource { spec, job, pool, from, layout: layout.into(), lacks_index, traits }))
}

struct SqlSource<'a> {
    spec: &'a SqlSourceSpec,
    job: &'a Job,
    pool: Pool<'a>,
    from: String,
    layout: Arc<Layout>,
    lacks_index: bool,
    traits: Traits,
}

impl SqlSource<'_> {
    fn select(&self) -> Select<'_> {
        Select::new(self.spec.dialect, &self.from, &self.layout)
    }

    fn scan_statement(&self, scan: &Scan) -> Result<session::Statement> {
        // One row more shows whether the last one's identity repeats.
        let limit = match self.layout.is_keyless {
            true => self.job.limit,
            false => scan.expected.map(|count| count.saturating_add(1)),
        };
        self.select().rows(scan, limit)
    }

    fn first_count(&self, statement: session::Statement, patience: &Patience) -> Result<u64> {
        let rows = self.pool.texts(statement, patience)?;
        Ok(rows.concat().parse().unwrap_or(0))
    }
}

impl Source for SqlSource<'_> {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn scan(&self, scan: &Scan) -> Result<Batches<'_>> {
        let statement = self.scan_statement(scan)?;
        tracing::debug!("reading {}", self.describe(scan));
        let mut writer = RowWriter::new(self.layout.clone(), scan.keys_only);
        Ok(Box::new(self.pool.start(&self.job.patience, move |session, patience, send| {
            session
                .read(&statement, patience, &mut |row| writer.push(row)?.map_or(Ok(()), send))?;
            Ok(writer.finish())
        })?))
    }

    fn nth_key(&self, range: &KeyRange, from: End, mut skip: u64) -> Result<Option<Key>> {
        if self.layout.is_keyless {
            return Ok(None);
        }
        let patience = &self.job.patience;
        let mut parts = self.select().parts(range, from).into_iter().peekable();
        while let Some(part) = parts.next() {
            let statement = self.select().nth_key(range, part, from, skip)?;
            let found = patience.retry(|| {
                let statement = statement.clone();
                let mut writer = RowWriter::new(self.layout.clone(), true);
                self.pool.ask(patience, move |session, patience| {
                    session.read(&statement, patience, &mut |row| writer.push(row).map(drop))?;
                    Ok(writer.finish())
                })
            })?;
            if let Some(batch) = found {
                return Ok(batch.identities().last().map(Key::of));
            }
            if skip > 0 && parts.peek().is_some() {
                let statement = self.select().count(range, part, None)?;
                let passed = patience.retry(|| self.first_count(statement.clone(), patience))?;
                skip = skip.saturating_sub(passed);
            }
        }
        Ok(None)
    }

    fn count(&self, range: &KeyRange, within: Option<Duration>) -> Result<Option<u64>> {
        let patience = &self.job.patience;
        let statement = self.select().count(range, condition::Part::Whole, within)?;
        let Some(timeout) = within else {
            return patience.retry(|| self.first_count(statement.clone(), patience)).map(Some);
        };
        match self.first_count(statement, &Patience { timeout, ..patience.clone() }) {
            Err(error) if error.is_passing() => Ok(None),
            count => count.map(Some),
        }
    }

    /// The databases keep only estimates.
    fn size(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    fn describe(&self, scan: &Scan) -> String {
        if self.job.hides_keys() {
            return format!("the rows of {} in a range of keys: {MASKED}", self.from);
        }
        self.scan_statement(scan).map_or_else(|error| error.what, |statement| statement.to_string())
    }

    fn check_key_types(&self, exported: &Identity) -> Result<()> {
        let Some(column) = self.layout.retyped_column(exported) else { return Ok(()) };
        let what =
            format!("`{}` has another type now, so exported rows would count as new", column.name);
        Err(Error::failed(what).at(&self.layout.place).fix(
            "`exporter resume --after KEY` goes on above the last key exported; `exporter reset` exports it all again",
        ))
    }

    fn warning(&self) -> Option<Warning> {
        let first = self.layout.key_columns().next().filter(|_| self.lacks_index)?;
        let index = escape::name(self.spec.dialect, &format!("{}_{}", self.spec.name, first.name));
        let columns: Vec<&str> = self.layout.key_columns().map(|c| c.quoted.as_str()).collect();
        Some(Warning {
            message: format!(
                "`{}` has no index on `{}`, so every run reads and sorts the whole table",
                self.spec.name, first.name
            ),
            fix: format!("CREATE INDEX {index} ON {} ({})", self.from, columns.join(", ")),
        })
    }

    /// Describing a table takes no right to read it, so an empty read is tried.
    fn check(&self) -> Result<Vec<Warning>> {
        let statement = session::Statement::from(format!("SELECT * FROM {} LIMIT 0", self.from));
        self.job.patience.retry(|| self.pool.texts(statement.clone(), &self.job.patience))?;
        Ok(self.warning().into_iter().collect())
    }
}
