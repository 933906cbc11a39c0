//! The `[target]` table, validated.

use std::collections::HashSet;

use toml::Spanned;

use super::connection::{Connection, DIALECTS, SqlDialect};
use super::field_path::{is_within, top_level_field};
use super::files::{FilesSpec, IfExists};
use super::mongo_target::{MongoTargetSpec, Verb};
use super::raw::RawTarget;
use super::text::{Setting, TomlText, flag, spans};
use super::track::Mode;
use crate::error::Result;
use crate::table::Choices;
use crate::value::parse::Clock;

pub struct TargetSpec {
    pub destination: Destination,
    pub table: Choices,
    pub schema: Option<SchemaSpec>,
    pub metadata: Metadata,
}

/// Where a target keeps the instant at which a record expires.
pub const EXPIRES_AT: &str = "_expires_at";

/// Which row metadata an end deals with.
pub struct Metadata {
    pub include_ttl: bool,
    pub last_write_field: Option<String>,
}

impl Metadata {
    pub(super) fn new(
        text: &TomlText,
        include_ttl: &Setting<bool>,
        field: &Setting,
    ) -> Result<Self> {
        Ok(Self {
            include_ttl: flag(include_ttl, false),
            last_write_field: top_level_field(text, field, "last-write metadata")?,
        })
    }

    pub fn is_used(&self) -> bool {
        self.include_ttl || self.last_write_field.is_some()
    }
}

pub enum Destination {
    Files(FilesSpec),
    Sql(SqlSpec),
    Mongo(MongoTargetSpec),
}

pub struct SqlSpec {
    pub dialect: SqlDialect,
    pub connection: Connection,
    pub table: Option<String>,
    pub schema: Option<String>,
    /// Whether a whole run is one transaction.
    pub atomic: bool,
    /// Whether a record replaces the row with its key, or is skipped.
    pub overwrite: bool,
    /// Whether a run's rows take the place of all that were there.
    pub replace: bool,
}

pub struct SchemaSpec {
    pub file: FilesSpec,
    pub language: SchemaLanguage,
}

#[derive(Clone, Copy)]
pub enum SchemaLanguage {
    Sql(SqlDialect),
    JsonSchema,
}

impl TargetSpec {
    pub(super) fn validate(
        text: &TomlText,
        table: &Spanned<RawTarget>,
        mode: Mode,
        clock: Clock,
    ) -> Result<Self> {
        let raw = table.get_ref();
        let connection = Connection::resolve(text, &raw.connection, &raw.into())?;
        let metadata = Metadata::new(text, &raw.include_ttl, &raw.last_write_field)?;
        let is_mongo = raw.path.is_none() && connection.uri.starts_with("mongodb");
        if !is_mongo {
            text.refuse(
                spans!(
                    raw,
                    database,
                    collection,
                    copy_indexes,
                    at_least_once,
                    operation,
                    query,
                    value
                ),
                "applies only to MongoDB",
            )?;
            text.refuse(
                spans!(raw, field_pattern, upsert, ordered, batch_size, results),
                "applies only to MongoDB",
            )?;
        }
        if raw.path.is_some() && metadata.is_used() {
            text.refuse(
                spans!(raw, include_ttl, last_write_field),
                "cannot be honoured by files, which just keep the `_metadata` that the source adds",
            )?;
        }
        let destination = match &raw.path {
            Some(path) => {
                text.refuse(
                    spans!(raw, uri, table, schema, atomic, child_tables, overwrite, replace),
                    "does not apply to a target with a `path`",
                )?;
                Destination::Files(FilesSpec::validate(text, raw, path, mode, &connection)?)
            }
            None => database(text, table, connection.clone(), mode, clock)?,
        };
        let schema = schema(text, raw, &destination, &connection)?;
        if let Some(columns) = &raw.columns {
            let expiry = metadata.include_ttl.then_some(EXPIRES_AT);
            let mut needed = expiry.into_iter().chain(metadata.last_write_field.as_deref());
            let is_listed = |name: &str| columns.get_ref().iter().any(|column| column == name);
            if let Some(name) = needed.find(|name| !is_listed(name)) {
                return Err(text
                    .error(columns, format!("`columns` has no place for the metadata in `{name}`"))
                    .fix(format!("add `{name}` to `columns`")));
            }
        }
        Ok(Self { destination, table: choices(text, raw)?, schema, metadata })
    }

    pub fn is_database(&self) -> bool {
        !matches!(self.destination, Destination::Files(_))
    }

    /// Whether a record takes the place of the one with its `_id`, so that it must have its own.
    pub fn is_keyed_by_id(&self) -> bool {
        match &self.destination {
            Destination::Files(_) => false,
            Destination::Sql(_) => true,
            Destination::Mongo(mongo) => mongo
                .bulk
                .as_ref()
                .is_none_or(|bulk| bulk.query.is_none() && bulk.verb != Verb::Insert),
        }
    }

    /// Whether records can arrive before their commit, and be written again after a crash.
    pub fn replays_writes(&self) -> bool {
        matches!(&self.destination, Destination::Mongo(mongo)
            if mongo.bulk.as_ref().is_none_or(|bulk| bulk.is_replayable()))
    }

    /// Whether each run's records take the place of the last run's.
    pub fn replaces_contents(&self) -> bool {
        match &self.destination {
            Destination::Files(files) => files.if_exists == IfExists::Overwrite,
            Destination::Sql(sql) => sql.replace,
            Destination::Mongo(mongo) => mongo.replace,
        }
    }

    /// The table or collection that takes every output, if the job names one.
    pub fn one_output(&self) -> Option<&str> {
        match &self.destination {
            Destination::Files(_) => None,
            Destination::Sql(sql) => sql.table.as_deref(),
            Destination::Mongo(mongo) => mongo.collection.as_deref(),
        }
    }

    pub fn results(&self) -> Option<&FilesSpec> {
        let Destination::Mongo(mongo) = &self.destination else { return None };
        mongo.bulk.as_ref()?.results.as_ref()
    }

    pub fn is_stdout(&self) -> bool {
        matches!(&self.destination, Destination::Files(files) if files.name.is_none())
    }
}

fn database(
    text: &TomlText,
    table: &Spanned<RawTarget>,
    connection: Connection,
    mode: Mode,
    clock: Clock,
) -> Result<Destination> {
    let raw = table.get_ref();
    let Some(key) = raw.uri.as_ref().or(raw.connection.as_ref()) else {
        return Err(text
            .error(table, "the target has no `path`, `uri` or `connection`")
            .fix(r#"add path = "out/{{job}}-{{run}}.jsonl", or "-" for standard output"#));
    };
    let dialect = connection.dialect(text, key)?;
    text.refuse(
        spans!(raw, format, json, pretty, if_exists, write_empty, max_rows, max_size),
        "applies only to files",
    )?;
    text.refuse(spans!(raw, delimiter, header, bom, formula_guard), "applies only to CSV")?;
    let replace = replace(text, raw, mode)?;
    let Some(dialect) = dialect else {
        return MongoTargetSpec::validate(text, table, key, connection, replace, clock)
            .map(Destination::Mongo);
    };
    if dialect == SqlDialect::Sqlite {
        text.refuse(spans!(raw, schema), "does not apply to SQLite")?;
    }
    Ok(Destination::Sql(SqlSpec {
        dialect,
        connection,
        table: raw.table.clone().map(Spanned::into_inner),
        schema: raw.schema.clone().map(Spanned::into_inner),
        atomic: replace || flag(&raw.atomic, false),
        overwrite: flag(&raw.overwrite, true),
        replace,
    }))
}

fn replace(text: &TomlText, raw: &RawTarget, mode: Mode) -> Result<bool> {
    match &raw.replace {
        Some(setting) if *setting.get_ref() && mode != Mode::All => Err(text
            .error(setting, "replacing would lose the documents of earlier runs")
            .fix(r#"set mode = "all" under [track], or remove `replace`"#)),
        setting => Ok(flag(setting, false)),
    }
}

fn choices(text: &TomlText, raw: &RawTarget) -> Result<Choices> {
    let whole = raw.last_write_field.clone().map(Spanned::into_inner);
    let mut choices = Choices { columns: paths(text, &raw.columns)?, whole, ..Choices::default() };
    for (path, name) in raw.types.iter().flat_map(|types| types.get_ref()) {
        let kind = name.get_ref().parse();
        let kind = kind.map_err(|fix| {
            text.error(name, format!("unknown type `{}`", name.get_ref())).fix(fix)
        })?;
        if choices
            .columns
            .as_ref()
            .is_some_and(|columns| !columns.iter().any(|column| is_within(path, column)))
        {
            return Err(text
                .error(name, format!("`{path}` is not one of the `columns`"))
                .fix("list it there, or remove it here"));
        }
        choices.types.insert(path.clone(), kind);
    }
    if let (Some(children), Some(setting)) = (paths(text, &raw.child_tables)?, &raw.child_tables) {
        if children
            .iter()
            .any(|inner| children.iter().any(|outer| inner != outer && is_within(inner, outer)))
        {
            return Err(text
                .error(setting, "one child table is inside another")
                .fix("keep the outer one; the inner array becomes a JSON column of it"));
        }
        if choices.columns.as_ref().is_some_and(|columns| !columns.iter().any(|path| path == "_id"))
        {
            return Err(text
                .error(setting, "child rows need their parent's `_id`")
                .fix("add `_id` to `columns`"));
        }
        choices.child_tables = children;
    }
    Ok(choices)
}

fn paths(text: &TomlText, setting: &Setting<Vec<String>>) -> Result<Option<Vec<String>>> {
    let Some(setting) = setting else { return Ok(None) };
    let paths: Vec<String> = setting.get_ref().iter().map(|path| path.trim().into()).collect();
    let mut seen = HashSet::new();
    if paths.is_empty()
        || paths.iter().any(|path| path.is_empty() || path.contains('\0') || !seen.insert(path))
    {
        return Err(text
            .error(setting, "this list is empty, or has an empty or repeated entry")
            .fix(r#"list each dotted path once, such as ["_id", "address.city"]"#));
    }
    Ok(Some(paths))
}

fn schema(
    text: &TomlText,
    raw: &RawTarget,
    destination: &Destination,
    connection: &Connection,
) -> Result<Option<SchemaSpec>> {
    let Some(setting) = &raw.schema_path else {
        return text.refuse(spans!(raw, dialect), "applies only with `schema_path`").map(|()| None);
    };
    let path = text.expand_path(setting)?;
    let of_target = match destination {
        Destination::Sql(sql) => sql.dialect,
        Destination::Files(_) | Destination::Mongo(_) => SqlDialect::Postgres,
    };
    let language = match path.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
        "sql" | "ddl" => {
            SchemaLanguage::Sql(text.choice(&raw.dialect, &DIALECTS)?.unwrap_or(of_target))
        }
        "json" => SchemaLanguage::JsonSchema,
        _ => {
            return Err(text
                .error(setting, "the extension does not say what kind of schema to write")
                .fix("end it in .sql or .ddl for DDL, or in .json for JSON Schema"));
        }
    };
    let file = FilesSpec::beside_target(text, setting, &path, IfExists::Overwrite, connection)?;
    Ok(Some(SchemaSpec { file, language }))
}
