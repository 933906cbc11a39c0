//! The keys of a `[source]` that reads a SQL database, validated.

use toml::Spanned;

use super::connection::{Connection, SqlDialect};
use super::raw::RawSource;
use super::text::{Setting, TomlText, spans};
use crate::error::Result;

/// What a source's `types` can make of a column.
#[derive(Clone, Copy)]
pub enum PinnedType {
    Text,
    Json,
    Boolean,
    Timestamp,
}

const TYPES: [(&str, PinnedType); 4] = [
    ("text", PinnedType::Text),
    ("json", PinnedType::Json),
    ("boolean", PinnedType::Boolean),
    ("timestamp", PinnedType::Timestamp),
];

pub struct SqlSourceSpec {
    /// Names the stream and its output: the table's name, or `query`.
    pub name: String,
    pub dialect: SqlDialect,
    pub connection: Connection,
    pub schema: Option<String>,
    /// What is read instead of a table.
    pub query: Option<String>,
    /// The columns that identify a row. Empty for the table's primary key.
    pub key: Vec<String>,
    pub types: Vec<(String, PinnedType)>,
}

impl SqlSourceSpec {
    pub(super) fn validate(
        text: &TomlText,
        table: &Spanned<RawSource>,
        dialect: SqlDialect,
        connection: Connection,
    ) -> Result<Self> {
        let raw = table.get_ref();
        refuse_keys_of_mongo(text, raw)?;
        if dialect == SqlDialect::Sqlite {
            text.refuse(spans!(raw, schema), "does not apply to SQLite")?;
        }
        let (name, query) = match (filled(text, &raw.table)?, filled(text, &raw.sql)?) {
            (Some(name), _) => {
                text.refuse(spans!(raw, sql), "cannot stand beside `table`")?;
                (name, None)
            }
            (None, Some(sql)) => {
                text.refuse(spans!(raw, schema), "applies only with `table`")?;
                let sql = sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
                ("query".to_owned(), Some(sql.trim_start().to_owned()))
            }
            (None, None) => {
                return Err(text
                    .error(table, "the source names no `table` or `sql`")
                    .fix(r#"add table = "…" or sql = "SELECT …" under [source]"#));
            }
        };
        let mut types = Vec::new();
        for (column, word) in raw.types.iter().flat_map(Spanned::get_ref) {
            let pinned = text.choice(&Some(word.clone()), &TYPES)?;
            types.extend(pinned.map(|pinned| (column.clone(), pinned)));
        }
        let (schema, key) = (filled(text, &raw.schema)?, key(text, &raw.key)?);
        Ok(Self { name, dialect, connection, schema, query, key, types })
    }
}

fn refuse_keys_of_mongo(text: &TomlText, raw: &RawSource) -> Result<()> {
    let refuse = |keys: &[_], fix: &str| {
        text.refuse(keys, "does not apply to a SQL source").map_err(|error| error.fix(fix))
    };
    refuse(spans!(raw, collection, collections, exclude), "name one table with `table`")?;
    refuse(spans!(raw, database), "name the database in the URI, and a schema with `schema`")?;
    refuse(
        spans!(raw, query, projection, pipeline, collation, hint),
        r#"say it in SQL, as in sql = "SELECT id, total FROM orders WHERE paid""#,
    )?;
    refuse(spans!(raw, include_ttl), "remove it: rows do not expire")
}

fn filled(text: &TomlText, setting: &Setting) -> Result<Option<String>> {
    match setting {
        Some(value) if value.get_ref().trim().is_empty() || value.get_ref().contains('\0') => {
            Err(text
                .error(value, "this is empty, or holds a zero byte")
                .fix("correct or remove it"))
        }
        _ => Ok(setting.clone().map(Spanned::into_inner)),
    }
}

fn key(text: &TomlText, setting: &Setting<Vec<String>>) -> Result<Vec<String>> {
    let Some(setting) = setting else { return Ok(Vec::new()) };
    let names = setting.get_ref();
    if names.is_empty() || names.iter().enumerate().any(|(at, name)| names[..at].contains(name)) {
        return Err(text
            .error(setting, "`key` lists no column, or one twice")
            .fix(r#"list the columns that identify a row, as in key = ["order_id", "line"]"#));
    }
    Ok(names.clone())
}
