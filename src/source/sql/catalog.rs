//! What the database says about a table or a query: its columns, its primary key and its indexes.

use super::pool::Pool;
use super::session::{Column, Statement};
use crate::error::{Error, Result, suggest};
use crate::job::{SqlDialect, SqlSourceSpec};
use crate::sql::escape;

#[derive(Default)]
pub struct Relation {
    /// What follows `FROM`.
    pub from: String,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    /// Not a view or a query, so it can have indexes.
    pub is_table: bool,
    /// Tells the table from another of its name. Only PostgreSQL's changes when it is made again:
    /// MySQL's is its database, since any `ALTER` renews its `CREATE_TIME`, and SQLite has none.
    pub serial: String,
    /// Changes when the table is made again, and in PostgreSQL when it is truncated.
    pub storage_version: String,
    /// The first column of each index.
    indexed: Vec<String>,
}

impl Relation {
    pub fn look_up(pool: &Pool, spec: &SqlSourceSpec) -> Result<Self> {
        match &spec.query {
            Some(query) => Self::of_query(pool, query),
            None => Self::of_table(pool, spec),
        }
    }

    pub fn has_index_on(&self, column: &str) -> bool {
        self.indexed.iter().chain(self.primary_key.first()).any(|first| first == column)
    }

    fn of_query(pool: &Pool, query: &str) -> Result<Self> {
        // Inside another query, SQLite would rename the second of two columns.
        let columns = pool.columns(query)?;
        for (at, column) in columns.iter().enumerate() {
            if columns[..at].iter().any(|earlier| earlier.name == column.name) {
                return Err(Error::bad_job(format!("the query has two columns `{}`", column.name))
                    .at(&pool.place)
                    .fix("give each its own name with AS"));
            }
        }
        // The line break ends a last comment.
        let from = format!("({query}\n) AS source");
        Ok(Self {
            columns: pool.columns(&format!("SELECT * FROM {from}"))?,
            from,
            ..Self::default()
        })
    }

    fn of_table(pool: &Pool, spec: &SqlSourceSpec) -> Result<Self> {
        let from = escape::qualified(spec.dialect, spec.schema.as_deref(), &spec.name);
        let questions = Questions::about(spec, &from);
        let ask = |sql: &str| {
            pool.patience.retry(|| pool.texts(Statement::from(sql.to_owned()), pool.patience))
        };
        let invisible = questions.invisible.as_deref().map_or(Ok(Vec::new()), ask)?;
        let list = invisible
            .iter()
            .fold("*".to_owned(), |list, name| list + ", " + &escape::name(spec.dialect, name));
        let columns =
            pool.columns(&format!("SELECT {list} FROM {from}")).map_err(|error| {
                match ask(&questions.names) {
                    Ok(names) if !names.contains(&spec.name) => {
                        missing(spec, &names).at(&pool.place)
                    }
                    _ => error,
                }
            })?;
        let mut relation = Self { from, columns, ..Self::default() };
        if let Some(serial) = ask(&questions.serial)?.pop() {
            (relation.is_table, relation.serial) = (true, serial);
            relation.storage_version = ask(&questions.storage_version)?.concat();
        }
        relation.primary_key = ask(&questions.primary_key)?;
        relation.indexed = ask(&questions.indexed)?;
        let never_null = ask(&questions.never_null)?;
        for column in &mut relation.columns {
            column.is_nullable &= !never_null.contains(&column.name);
        }
        Ok(relation)
    }
}

fn missing(spec: &SqlSourceSpec, names: &[String]) -> Error {
    let advice = match spec.name.split_once('.') {
        Some((schema, table)) if spec.dialect != SqlDialect::Sqlite => {
            Some(format!(r#"write schema = "{schema}" and table = "{table}""#))
        }
        _ => suggest(&spec.name, names),
    };
    Error::bad_job(format!("the table `{}` does not exist", spec.name)).fix(advice.unwrap_or_else(
        || "this user sees no tables there; check the URI, `schema` and the user's rights".into(),
    ))
}

/// Queries that each give one column.
struct Questions {
    /// The tables and views beside it.
    names: String,
    /// A row if it is a table.
    serial: String,
    storage_version: String,
    primary_key: String,
    indexed: String,
    never_null: String,
    /// The columns that `*` leaves out, such as a primary key that MySQL has generated.
    invisible: Option<String>,
}

impl Questions {
    fn about(spec: &SqlSourceSpec, quoted: &str) -> Self {
        let literal = |text: &str| escape::literal(spec.dialect, text);
        let schema = spec.schema.as_deref().map(literal);
        match spec.dialect {
            SqlDialect::Sqlite => Self::for_sqlite(&literal(&spec.name)),
            SqlDialect::Postgres => Self::for_postgres(schema, &literal(quoted)),
            SqlDialect::MySql => Self::for_mysql(schema, &literal(&spec.name)),
        }
    }

    fn for_sqlite(table: &str) -> Self {
        Self {
            names: "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')".to_owned(),
            serial: format!(
                "SELECT '' FROM sqlite_master WHERE type = 'table' AND name = {table} COLLATE NOCASE"
            ),
            storage_version: "SELECT schema_version FROM pragma_schema_version".to_owned(),
            primary_key: format!(
                "SELECT name FROM pragma_table_info({table}) WHERE pk ORDER BY pk"
            ),
            indexed: format!(
                "SELECT info.name FROM pragma_index_list({table}) list, pragma_index_info(list.name) info \
                 WHERE info.seqno = 0 AND NOT list.partial"
            ),
            // A primary key may hold nulls, unless it is the row id, which has no index of its own.
            never_null: format!(
                "SELECT name FROM pragma_table_info({table}) WHERE \"notnull\" OR (pk AND NOT EXISTS \
                 (SELECT 1 FROM pragma_index_list({table}) WHERE origin = 'pk'))"
            ),
            invisible: None,
        }
    }

    fn for_postgres(schema: Option<String>, table: &str) -> Self {
        let table = format!("to_regclass({table})");
        let schemas = schema.unwrap_or_else(|| "ANY (current_schemas(false))".to_owned());
        Self {
            names: format!(
                "SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace \
                 WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname = {schemas}"
            ),
            serial: format!(
                "SELECT oid FROM pg_class WHERE oid = {table} AND relkind IN ('r', 'p')"
            ),
            storage_version: format!(
                "SELECT md5(string_agg(relfilenode::text, ' ' ORDER BY oid)) FROM pg_class \
                 WHERE oid = {table} OR oid IN (SELECT relid FROM pg_partition_tree({table}))"
            ),
            primary_key: format!(
                "SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid \
                 AND attnum = ANY (conkey) WHERE conrelid = {table} AND contype = 'p' \
                 ORDER BY array_position(conkey, attnum)"
            ),
            indexed: format!(
                "SELECT attname FROM pg_index JOIN pg_attribute ON attrelid = indrelid \
                 AND attnum = indkey[0] WHERE indrelid = {table} AND indisvalid AND indpred IS NULL"
            ),
            // A constraint that is `NOT VALID` says nothing of older rows.
            never_null: format!(
                "SELECT attname FROM pg_attribute WHERE attrelid = {table} AND attnotnull \
                 AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = attrelid \
                 AND contype = 'n' AND NOT convalidated AND attnum = ANY (conkey))"
            ),
            invisible: None,
        }
    }

    fn for_mysql(schema: Option<String>, table: &str) -> Self {
        let in_schema = format!("TABLE_SCHEMA = {}", schema.as_deref().unwrap_or("DATABASE()"));
        let is_it = format!("{in_schema} AND TABLE_NAME = {table}");
        let of_columns =
            format!("SELECT COLUMN_NAME FROM information_schema.COLUMNS WHERE {is_it}");
        let of_indexes =
            format!("SELECT COLUMN_NAME FROM information_schema.STATISTICS WHERE {is_it}");
        Self {
            names: format!("SELECT TABLE_NAME FROM information_schema.TABLES WHERE {in_schema}"),
            serial: format!(
                "SELECT TABLE_SCHEMA FROM information_schema.TABLES WHERE {is_it} AND TABLE_TYPE = 'BASE TABLE'"
            ),
            storage_version: format!(
                "SELECT CREATE_TIME FROM information_schema.TABLES WHERE {is_it}"
            ),
            primary_key: format!("{of_indexes} AND INDEX_NAME = 'PRIMARY' ORDER BY SEQ_IN_INDEX"),
            indexed: format!("{of_indexes} AND SEQ_IN_INDEX = 1"),
            never_null: format!("{of_columns} AND IS_NULLABLE = 'NO'"),
            invisible: Some(format!(
                "{of_columns} AND EXTRA LIKE '%INVISIBLE%' ORDER BY ORDINAL_POSITION"
            )),
        }
    }
}
