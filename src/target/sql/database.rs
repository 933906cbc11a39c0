//! A session with its dialect: names, and what the database says about its tables.

use super::dialect::{Dialect, OURS, Session};
use crate::error::{Error, Result};
use crate::sql::escape;
use crate::table::{Actual, Type};

pub struct Database {
    pub dialect: &'static dyn Dialect,
    pub session: Box<dyn Session>,
    pub schema: Option<String>,
}

pub struct Existing {
    pub columns: Vec<Actual>,
    /// The columns of each unique key, the primary one first.
    pub keys: Vec<Vec<String>>,
    pub is_ours: bool,
}

impl Database {
    /// Quoted, with its schema.
    pub fn qualified(&self, table: &str) -> String {
        escape::qualified(self.dialect.kind(), self.schema.as_deref(), table)
    }

    pub fn execute(&mut self, sql: &str) -> Result<u64> {
        tracing::trace!("{sql}");
        self.session.execute(sql).map_err(|refused| Error::from(refused).at(self.session.place()))
    }

    /// The first value of the first row.
    pub fn value(&mut self, sql: &str) -> Result<Option<String>> {
        Ok(self.session.query(sql)?.into_iter().flatten().next())
    }

    pub fn describe(&mut self, table: &str) -> Result<Option<Existing>> {
        let catalog = self.dialect.catalog(self.schema.as_deref(), table);
        let mut answers = self
            .session
            .query_each(&[&catalog.columns, &catalog.traits, &catalog.keys])?
            .into_iter();
        let [columns, mut traits, keys] = [(); 3].map(|()| {
            answers.next().into_iter().flatten().filter_map(|row| <[String; 2]>::try_from(row).ok())
        });
        let column = |[name, kind]: [String; 2]| Actual {
            name,
            kind: read_type(self.dialect, &kind.to_lowercase()),
        };
        let columns: Vec<Actual> = columns.map(column).collect();
        if columns.is_empty() {
            return Ok(None);
        }
        let [comment, rolls_back] = traits.next().unwrap_or_default();
        if rolls_back == "0" {
            return Err(Error::bad_job(format!(
                "the table `{table}` has no transactions, so a crash could repeat rows"
            ))
            .at(self.session.place())
            .fix("change its engine to InnoDB"));
        }
        let key_columns: Vec<[String; 2]> = keys.collect();
        let keys = key_columns
            .chunk_by(|a, b| a[0] == b[0])
            .map(|key| key.iter().map(|[_, name]| name.clone()).collect());
        Ok(Some(Existing { columns, keys: keys.collect(), is_ours: comment.contains(OURS) }))
    }

    /// Creates one of our own tables, unless it exists. Asking first needs fewer privileges.
    pub fn ensure(&mut self, table: &str, definitions: &str) -> Result<()> {
        let statements = self.creation(table, definitions)?;
        match statements.iter().try_for_each(|sql| self.execute(sql).map(drop)) {
            // Another job has just made it.
            Err(error) if !error.is_passing() && self.creation(table, definitions)?.is_empty() => {
                Ok(())
            }
            created => created,
        }
    }

    /// Fails, leaving nothing changed, if this user may not fill the table, or create it.
    pub fn check_rights(&mut self, table: &str) -> Result<()> {
        let creation = self.creation(table, "id BIGINT PRIMARY KEY")?;
        self.session.check_rights(&self.qualified(table), &creation)
    }

    /// The statements that make the table, and its schema if need be. None if it exists.
    fn creation(&mut self, table: &str, definitions: &str) -> Result<Vec<String>> {
        let catalog = self.dialect.catalog(self.schema.as_deref(), table);
        if self.value(&catalog.columns)?.is_some() {
            return Ok(Vec::new());
        }
        let mut statements = self.dialect.create_table(&self.qualified(table), definitions);
        if let (Some(schema), Some(exists)) = (self.schema.clone(), catalog.schema)
            && self.value(&exists)?.is_none()
        {
            statements
                .insert(0, format!("CREATE SCHEMA IF NOT EXISTS {}", self.dialect.quote(&schema)));
        }
        Ok(statements)
    }
}

/// What a column can be given without the database rounding it. Ranges and lengths are left to the
/// database, which refuses what is beyond them.
fn read_type(dialect: &dyn Dialect, name: &str) -> Type {
    if let Some(special) = dialect.special_type(name) {
        return special;
    }
    let word = name.split(['(', ' ']).next().filter(|_| !name.ends_with("[]")).unwrap_or_default();
    let sizes = name.split(['(', ')']).nth(1).unwrap_or_default().split(',');
    let sizes: Vec<u8> = sizes
        .map_while(|size| size.trim().parse::<u16>().ok())
        .map(|size| size.min(255) as u8)
        .collect();
    match (word, sizes.as_slice()) {
        ("boolean" | "bool", _) => Type::Bool,
        ("bigint" | "int" | "integer" | "smallint" | "tinyint" | "mediumint", _) => Type::LONG,
        ("double" | "float", &[precision, scale]) => Type::Decimal { precision, scale },
        ("double", _) => Type::Double,
        ("real" | "float", _) => Type::Float,
        ("numeric" | "decimal", []) => Type::Numeric,
        ("numeric" | "decimal", [precision, scale @ ..]) => {
            Type::Decimal { precision: *precision, scale: scale.first().copied().unwrap_or(0) }
        }
        ("timestamp" | "datetime", [places @ 0..3]) => {
            Type::Timestamp { step: 10_i64.pow(3 - u32::from(*places)) }
        }
        ("timestamp" | "datetime", _) => Type::INSTANT,
        ("date", _) => Type::DATE,
        ("json" | "jsonb", _) => Type::Json,
        ("bytea" | "blob" | "longblob" | "mediumblob" | "tinyblob" | "varbinary", _) => {
            Type::Binary
        }
        _ => Type::AnyText,
    }
}
