//! One output's tables: the main one, and one for each of its child arrays.

use std::collections::HashSet;
use std::sync::Arc;

use super::database::Database;
use super::dialect::{Dialect, Loading, OnConflict};
use super::key::KeySpelling;
use super::load::Loader;
use super::rows::{Child, Rows};
use super::tables::SqlTable;
use crate::error::{Error, Result};
use crate::job::{Job, Mode, SqlSpec};
use crate::table::{Column, Member, PARENT_ID, Survey, Table, Typist};
use crate::value::{OwnedValue, Value};

pub struct Output<'a> {
    job: &'a Job,
    tables: Vec<SqlTable>,
    /// Set once the tables have been made ready for rows.
    pub writer: Option<(Arc<Rows>, Loader)>,
    /// Whether this run has emptied them, with `replace`.
    pub is_emptied: bool,
}

impl<'a> Output<'a> {
    /// Reads only.
    pub fn load(job: &'a Job, database: &mut Database, names: &[String]) -> Result<Self> {
        let tables =
            names.iter().map(|name| SqlTable::load(database, name)).collect::<Result<_>>()?;
        Ok(Self { job, tables, writer: None, is_emptied: false })
    }

    /// Another job may have changed the tables.
    pub fn reload(&mut self, database: &mut Database) -> Result<()> {
        for table in &mut self.tables {
            *table = SqlTable::load(database, &table.name)?;
        }
        Ok(())
    }

    fn member(&self, table: usize) -> Member<'a> {
        Member { choices: &self.job.target.table, child: table.checked_sub(1) }
    }

    /// The tables that exist, as they are written.
    pub fn tables(&self) -> impl Iterator<Item = (String, Table)> {
        let tables = self.tables.iter().enumerate().filter(|(_, table)| table.exists());
        tables
            .map(|(place, table)| (table.name.clone(), table.table().selection(self.member(place))))
    }

    pub fn grow(
        &mut self,
        database: &mut Database,
        spec: &SqlSpec,
        owner: &str,
        survey: &Survey,
    ) -> Result<()> {
        for place in 0..self.tables.len() {
            let (member, parent) =
                (self.member(place), (place > 0).then(|| self.tables[0].table().clone()));
            // A child table with no new rows must still follow a change in its parent's key.
            if survey.has_rows(member) || self.tables[place].exists() {
                self.tables[place].grow(database, owner, survey, member, parent.as_ref())?;
            }
        }
        let dialect = database.dialect;
        let typist = |place: usize| {
            Typist::new(&self.tables[place].table().selection(self.member(place)), dialect.rules())
        };
        let (main, mut children, mut loadings) = (typist(0), Vec::new(), Vec::new());
        if main.columns.is_empty() {
            return Err(Error::bad_job(format!("no column of the table `{}` is named like a field", self.tables[0].name))
                .fix("name its columns after the fields, as in `_id` and `address_city`, or use another `table`"));
        }
        for (place, table) in self.tables.iter().enumerate().skip(1) {
            let rows = typist(place);
            let key = rows.columns.iter().find(|column| column.path == [PARENT_ID]);
            loadings.push(
                key.map(|key| (table.loading(database, &rows.columns), dialect.quote(&key.name))),
            );
            children.push(Child {
                key: KeySpelling::new(key.unwrap_or(&Column::text_key()), dialect),
                rows,
            });
        }
        let loader = Loader {
            main: self.tables[0].loading(database, &main.columns),
            children: loadings,
            on_conflict: if spec.overwrite { OnConflict::Update } else { OnConflict::Skip },
            has_met_conflict: false,
            stops_on_error: self.job.rejects.is_none(),
        };
        self.refuse_repeats(&loader.main, &main.columns, dialect)?;
        let child_paths = self.job.target.table.child_tables.clone();
        self.writer = Some((Arc::new(Rows { dialect, main, child_paths, children }), loader));
        Ok(())
    }

    /// Refuses a table without the key that this job needs to write a document a second time.
    fn refuse_repeats(
        &self,
        main: &Loading,
        columns: &[Column],
        dialect: &dyn Dialect,
    ) -> Result<()> {
        let (job, table) = (self.job, &self.tables[0].name);
        let id = columns.iter().find(|column| column.path == ["_id"]);
        let is_keyed_by_id = id.is_some_and(|id| main.key == [dialect.quote(&id.name)]);
        let splits_documents = !job.scripts.is_empty() && job.keeps_outputs_apart();
        let what = if job.track.mode == Mode::Changes && !is_keyed_by_id {
            "no unique `_id`, so its rows cannot follow updates and deletes"
        } else if main.key.is_empty() && splits_documents && job.rejects.is_some() {
            "no unique key, so retrying a document that another table refused would repeat its rows"
        } else {
            return Ok(());
        };
        Err(Error::bad_job(format!("the table `{table}` has {what}"))
            .fix("give it a unique column `_id`, and add that to `columns` if they are listed"))
    }

    pub fn empty(&mut self, database: &mut Database) -> Result<()> {
        for table in self.tables.iter().rev().filter(|table| table.exists()) {
            database.execute(&format!("DELETE FROM {}", database.qualified(&table.name)))?;
        }
        self.is_emptied = true;
        Ok(())
    }

    /// Deletes the rows with these ids, and their children.
    pub fn delete(&self, database: &mut Database, ids: &[Value]) -> Result<()> {
        for place in (0..self.tables.len()).rev().filter(|&place| self.tables[place].exists()) {
            match self.select(database, place, ids) {
                Some((_, rows)) => drop(database.execute(&format!("DELETE {rows}"))?),
                None if place > 0 => {}
                None => {
                    return Err(Error::bad_job(format!(
                        "the table `{}` has no `_id` column, so its rows cannot follow deletes",
                        self.tables[0].name
                    ))
                    .fix("add `_id` to the table, and to `columns` if they are listed"));
                }
            }
        }
        Ok(())
    }

    /// Which of these ids have no row. `None` if the table does not keep ids that can be compared.
    pub fn absent(
        &self,
        database: &mut Database,
        mut ids: Vec<OwnedValue>,
    ) -> Result<Option<Vec<OwnedValue>>> {
        let values: Vec<Value> = ids.iter().map(OwnedValue::value).collect();
        let Some((column, rows)) = self.select(database, 0, &values) else {
            return Ok((!self.tables[0].exists()).then_some(ids));
        };
        let key = KeySpelling::new(column, database.dialect);
        if !key.has_one_text() {
            return Ok(None);
        }
        let sql = format!("SELECT {} {rows}", database.dialect.quote(&column.name));
        let found: HashSet<String> = database.session.query(&sql)?.into_iter().flatten().collect();
        ids.retain(|id| !key.text(id.value()).is_some_and(|key| found.contains(&key)));
        Ok(Some(ids))
    }

    /// A table's column for ids, and the `FROM … WHERE …` of its rows for these.
    fn select(
        &self,
        database: &Database,
        place: usize,
        ids: &[Value],
    ) -> Option<(&Column, String)> {
        let (dialect, table) = (database.dialect, &self.tables[place]);
        let column = table
            .table()
            .columns
            .iter()
            .find(|column| column.path == [if place == 0 { "_id" } else { PARENT_ID }])?;
        let key = KeySpelling::new(column, dialect);
        let keys: String = ids.iter().filter_map(|id| Some(key.literal(*id)? + ", ")).collect();
        let keys = keys.strip_suffix(", ").unwrap_or("NULL");
        Some((
            column,
            format!(
                "FROM {} WHERE {} IN ({keys})",
                database.qualified(&table.name),
                dialect.quote(&column.name)
            ),
        ))
    }
}
