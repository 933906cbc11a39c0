//! Creates and extends tables.
//!
//! Which field each column holds is kept in the database, in `_exporter_columns`, so that it stays
//! right through a reset, a lost state or a second job. MySQL commits on every change to a table, so
//! a change is noted first, and made again if it was cut off. Jobs that share a table change it one
//! at a time.

use serde::{Deserialize, Serialize};

use super::database::{Database, Existing};
use super::dialect::{Dialect, Loading};
use crate::error::{Error, Result};
use crate::table::{Column, INDEX, Member, Survey, Table, Type};

const MEMORY: &str = "_exporter_columns";

#[derive(Default, Serialize, Deserialize)]
struct Memory {
    table: Table,
    /// The table before a change that may not have been made yet.
    before: Option<Table>,
    is_adopted: bool,
}

pub struct SqlTable {
    pub name: String,
    memory: Memory,
    existing: Option<Existing>,
}

impl SqlTable {
    /// Reads only.
    pub fn load(database: &mut Database, name: &str) -> Result<Self> {
        let existing = database.describe(name)?;
        let mut memory = None;
        if let Some(existing) = &existing
            && database.describe(MEMORY)?.is_some()
        {
            let sql = format!(
                "SELECT description FROM {} WHERE {}",
                database.qualified(MEMORY),
                is_named(database, name)
            );
            let json =
                database.value(&sql)?.map(|json| serde_json::from_str::<Memory>(&json)).transpose();
            let json = json.map_err(|cause| {
                Error::failed(format!("cannot read what {MEMORY} says about `{name}`: {cause}"))
                    .at(database.session.place())
                    .fix("upgrade exporter, or delete that row to write the table as it stands")
            })?;
            // Otherwise it is about an earlier table of this name.
            memory = json.filter(|memory| memory.is_adopted || existing.is_ours);
        }
        let memory =
            memory.unwrap_or(Memory { is_adopted: existing.is_some(), ..Memory::default() });
        Ok(Self { name: name.to_owned(), memory, existing })
    }

    pub fn exists(&self) -> bool {
        self.existing.is_some()
    }

    pub fn table(&self) -> &Table {
        &self.memory.table
    }

    /// Makes room for what was surveyed. There must be no open transaction.
    pub fn grow(
        &mut self,
        database: &mut Database,
        owner: &str,
        survey: &Survey,
        member: Member,
        parent: Option<&Table>,
    ) -> Result<()> {
        let dialect = database.dialect;
        if self.memory.before.is_none() && self.grown(dialect, survey, member, parent).is_none() {
            return Ok(());
        }
        let [name, text] =
            [Column::text_key(), Column::of(Type::Text)].map(|column| dialect.type_name(&column));
        database.ensure(
            MEMORY,
            &format!("table_name {name} PRIMARY KEY, description {text} NOT NULL"),
        )?;
        let lock = crc32fast::hash(self.name.as_bytes());
        database.session.begin(owner)?;
        database.session.set_lock(lock, true)?;
        *self = Self::load(database, &self.name)?;
        if self.memory.before.is_some() {
            self.alter(database)?;
        }
        if let Some(grown) = self.grown(dialect, survey, member, parent) {
            let before = std::mem::replace(&mut self.memory.table, grown);
            if self.memory.is_adopted {
                self.remember(database)?;
            } else {
                self.refuse_pin_changes(&before, member)?;
                self.memory.before = Some(before);
                self.remember(database)?;
                self.alter(database)?;
            }
        }
        database.execute("COMMIT")?;
        database.session.set_lock(lock, false)
    }

    /// `None` if the table will do as it is.
    fn grown(
        &self,
        dialect: &dyn Dialect,
        survey: &Survey,
        member: Member,
        parent: Option<&Table>,
    ) -> Option<Table> {
        let actual = self.existing.as_ref().map_or(&[][..], |existing| &existing.columns);
        let names: Vec<String> = actual.iter().map(|column| column.name.clone()).collect();
        let known = &self.memory.table;
        let mut grown = match self.memory.is_adopted {
            true => known.adopted(survey, member, actual),
            false => known.grown(survey, member, dialect.rules(), &names),
        };
        parent.filter(|_| !self.memory.is_adopted).inspect(|parent| grown.follow_key(parent));
        let lacks_one = grown.columns.iter().any(|column| !names.contains(&column.name));
        (grown != *known || lacks_one).then_some(grown)
    }

    /// The database would convert the column's values, and might round them.
    fn refuse_pin_changes(&self, before: &Table, member: Member) -> Result<()> {
        let mut pairs = before.columns.iter().zip(&self.memory.table.columns);
        let is_repinned = |(old, new): &(&Column, &Column)| {
            let is_same = old.kind == new.kind || old.kind.to_string() == new.kind.to_string();
            !is_same && old.kind != Type::Unknown && member.pin(&new.path).is_some()
        };
        match pairs.find(is_repinned) {
            None => Ok(()),
            Some((old, new)) => Err(Error::bad_job(format!(
                "`types` makes `{}` {}, but the table `{}` already has it as {}",
                new.name, new.kind, self.name, old.kind
            ))
            .fix("remove that entry from `types`, or write to a new table")),
        }
    }

    fn alter(&mut self, database: &mut Database) -> Result<()> {
        let (dialect, table) = (database.dialect, database.qualified(&self.name));
        let before = self.memory.before.take().unwrap_or_default();
        let columns = &self.memory.table.columns;
        let statements = match &self.existing {
            None => dialect.create_table(&table, &definitions(dialect, columns)),
            Some(existing) => {
                let change = |(place, column): (usize, &Column)| match before.columns.get(place) {
                    _ if !existing.columns.iter().any(|actual| actual.name == column.name) => {
                        Some(format!("ADD COLUMN {}", definition(dialect, column)))
                    }
                    Some(old) if dialect.type_name(old) != dialect.type_name(column) => {
                        dialect.retype(column)
                    }
                    _ => None,
                };
                let changes: Vec<String> = columns.iter().enumerate().filter_map(change).collect();
                dialect.alter_table(&table, &changes)
            }
        };
        statements.iter().try_for_each(|sql| database.execute(sql).map(drop))?;
        self.remember(database)?;
        self.existing = database.describe(&self.name)?;
        Ok(())
    }

    /// One statement writes it, since MySQL may have left the transaction.
    fn remember(&self, database: &mut Database) -> Result<()> {
        let json = serde_json::to_string(&self.memory)
            .map_err(|cause| Error::failed(cause.to_string()))?;
        let (table, [name, json]) = (
            database.qualified(MEMORY),
            [&self.name, &json].map(|text| database.dialect.literal(text)),
        );
        let is_it = is_named(database, &self.name);
        let sql = match database.value(&format!("SELECT 1 FROM {table} WHERE {is_it}"))? {
            Some(_) => format!("UPDATE {table} SET description = {json} WHERE {is_it}"),
            None => format!("INSERT INTO {table} VALUES ({name}, {json})"),
        };
        database.execute(&sql).map(drop)
    }

    /// How rows with these columns are loaded.
    pub fn loading(&self, database: &Database, columns: &[Column]) -> Loading {
        let names: Vec<&String> = columns.iter().map(|column| &column.name).collect();
        let keys = self.existing.iter().flat_map(|existing| &existing.keys);
        let id = columns.iter().find(|column| column.path == ["_id"]).map(|column| &column.name);
        // The first key that the rows fill, unless `_id` is one.
        let key = keys
            .filter(|key| key.iter().all(|name| names.contains(&name)))
            .min_by_key(|key| !key.iter().eq(id));
        let quote = |name: &String| database.dialect.quote(name);
        Loading {
            table: database.qualified(&self.name),
            columns: names.iter().copied().map(quote).collect(),
            key: key.into_iter().flatten().map(quote).collect(),
            is_ours: !self.memory.is_adopted,
        }
    }
}

fn is_named(database: &Database, table: &str) -> String {
    format!("table_name = {}", database.dialect.literal(table))
}

fn definition(dialect: &dyn Dialect, column: &Column) -> String {
    format!("{} {}", dialect.quote(&column.name), dialect.type_name(column)).trim_end().to_owned()
}

pub fn definitions(dialect: &dyn Dialect, columns: &[Column]) -> String {
    let mut lines: Vec<String> = columns.iter().map(|column| definition(dialect, column)).collect();
    let key = columns.iter().find(|column| column.key.is_some());
    let index = columns
        .iter()
        .find(|column| column.path == [INDEX] && key.is_some_and(|key| key.path != ["_id"]));
    let key: Vec<String> =
        key.into_iter().chain(index).map(|column| dialect.quote(&column.name)).collect();
    if !key.is_empty() {
        lines.push(format!("PRIMARY KEY ({})", key.join(", ")));
    }
    format!("\n  {}\n", lines.join(",\n  "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_columns_match_the_golden_file() {
        crate::golden::assert_round_trip::<Memory>("sql-columns.json");
    }
}
