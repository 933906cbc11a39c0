//! What differs between SQL databases. A new one is a [`Dialect`] with its [`Session`].

use super::{mysql::MySql, postgres::Postgres, sqlite::Sqlite};
use crate::error::Result;
use crate::job::{SqlDialect, SqlSpec};
use crate::patience::Patience;
use crate::sql::{Refused, escape};
use crate::table::{Cell, Column, Rules, Type};

pub fn choose(dialect: SqlDialect) -> &'static dyn Dialect {
    match dialect {
        SqlDialect::Sqlite => &Sqlite,
        SqlDialect::Postgres => &Postgres,
        SqlDialect::MySql => &MySql,
    }
}

/// Tables that carry this comment are ours to extend.
pub const OURS: &str = "Made by exporter";

pub trait Dialect: Sync {
    fn kind(&self) -> SqlDialect;

    fn rules(&self) -> &'static Rules;

    fn connect(
        &self,
        spec: &SqlSpec,
        patience: &Patience,
        may_create: bool,
    ) -> Result<Box<dyn Session>>;

    fn quote(&self, name: &str) -> String {
        escape::name(self.kind(), name)
    }

    fn literal(&self, text: &str) -> String {
        escape::literal(self.kind(), text)
    }

    /// Whether `Orders` and `orders` can be one table. MySQL goes by its server's file system.
    fn may_ignore_case_of_tables(&self) -> bool {
        self.kind() != SqlDialect::Postgres
    }

    fn type_name(&self, column: &Column) -> String;

    /// The type of a column that the database describes so, where that is not the usual reading.
    fn special_type(&self, lower_case_name: &str) -> Option<Type>;

    /// Statements that create the table from its column definitions, and mark it as ours.
    fn create_table(&self, table: &str, definitions: &str) -> Vec<String>;

    /// The clause of `ALTER TABLE` that widens a column, if the database needs one.
    fn retype(&self, column: &Column) -> Option<String>;

    /// One statement where possible, so that the table is rewritten at most once.
    fn alter_table(&self, table: &str, changes: &[String]) -> Vec<String> {
        let statement = format!("ALTER TABLE {table} {}", changes.join(", "));
        (!changes.is_empty()).then_some(statement).into_iter().collect()
    }

    /// Queries about a table, in [`Catalog`]'s terms.
    fn catalog(&self, schema: Option<&str>, table: &str) -> Catalog;

    /// Appends one cell of a row, in the form that [`Session::load`] takes.
    fn write_cell(&self, cell: Cell, column: &Column, is_first: bool, out: &mut Vec<u8>);

    fn end_row(&self, out: &mut Vec<u8>);

    /// The same value, as it stands in a statement.
    fn cell_literal(&self, cell: Cell, column: &Column) -> String;
}

pub struct Catalog {
    /// Each column's name and type, in order. No rows if there is no such table.
    pub columns: String,
    /// The name and a column of each unique key, the primary one first.
    pub keys: String,
    /// The table's comment, and whether it can roll back (`1` or `0`).
    pub traits: String,
    /// A row if the schema exists.
    pub schema: Option<String>,
}

pub trait Session: Send {
    /// The server and database, for messages. Never holds credentials.
    fn place(&self) -> &str;

    /// Returns how many rows it changed.
    fn execute(&mut self, sql: &str) -> Result<u64, Refused>;

    /// For a statement whose outcome matters only to the next, and that can travel with it.
    fn execute_with_next(&mut self, sql: &str) -> Result<()> {
        Ok(self.execute(sql).map(drop)?)
    }

    /// Rows as text, with null as the empty string.
    fn query(&mut self, sql: &str) -> Result<Vec<Vec<String>>>;

    /// Fails, leaving nothing changed, if this user may not add rows to the quoted `table`. If that
    /// does not exist yet, `creation` holds the statements that would make it.
    fn check_rights(&mut self, table: &str, creation: &[String]) -> Result<()>;

    /// The rows of each query, in one round trip if the driver can.
    fn query_each(&mut self, queries: &[&str]) -> Result<Vec<Vec<Vec<String>>>> {
        queries.iter().map(|sql| self.query(sql)).collect()
    }

    /// Ends any transaction that a dead run of `owner` has left on the server.
    fn end_others(&mut self, owner: &str) -> Result<()>;

    /// Starts a transaction that `end_others` can find.
    fn begin(&mut self, owner: &str) -> Result<()>;

    /// Waits for a lock inside a transaction, or gives it up once that has ended.
    fn set_lock(&mut self, number: u32, is_held: bool) -> Result<()>;

    /// Returns how many of the rows were new. With `OnConflict::Update` the figure means nothing.
    fn load(
        &mut self,
        into: &Loading,
        rows: &[u8],
        on_conflict: OnConflict,
    ) -> Result<u64, Refused>;
}

/// A table to load into. All names are quoted.
#[derive(Clone)]
pub struct Loading {
    pub table: String,
    pub columns: Vec<String>,
    /// Empty if the rows have no key.
    pub key: Vec<String>,
    pub is_ours: bool,
}

impl Loading {
    /// The clause that SQLite and PostgreSQL share.
    pub fn conflict_clause(&self, on_conflict: OnConflict) -> String {
        let others = self.columns.iter().filter(|column| !self.key.contains(column));
        let updates: Vec<String> =
            others.map(|column| format!("{column} = excluded.{column}")).collect();
        let key = self.key.join(", ");
        match on_conflict {
            OnConflict::Fail => String::new(),
            OnConflict::Update if !updates.is_empty() => {
                format!(" ON CONFLICT ({key}) DO UPDATE SET {}", updates.join(", "))
            }
            OnConflict::Update | OnConflict::Skip => format!(" ON CONFLICT ({key}) DO NOTHING"),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum OnConflict {
    Fail,
    Update,
    Skip,
}
