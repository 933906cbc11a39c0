//! The keys of a `[target]` that writes to MongoDB, validated.

use std::sync::Arc;

use toml::Spanned;

use super::connection::Connection;
use super::files::{FilesSpec, IfExists};
use super::raw::RawTarget;
use super::text::{Setting, TomlText, flag, spans};
use crate::error::Result;
use crate::value::parse::Clock;
use crate::value::template::{Role, Template, Text};

pub struct MongoTargetSpec {
    pub connection: Connection,
    pub database: String,
    /// `None` takes the output's name.
    pub collection: Option<String>,
    /// `None` copies them if the records are the source's documents, unchanged.
    pub copy_indexes: Option<bool>,
    /// Whether a record replaces the document with its `_id`, or is skipped.
    pub overwrite: bool,
    pub replace: bool,
    /// Whether a crash may repeat writes.
    pub at_least_once: bool,
    /// `None` lets a plain copy send as much at a time as the server takes.
    pub batch_size: Option<usize>,
    /// `None` is a plain copy by `_id`.
    pub bulk: Option<Arc<BulkSpec>>,
}

pub struct BulkSpec {
    pub verb: Verb,
    /// Whether it applies to every match.
    pub is_many: bool,
    pub upsert: bool,
    pub ordered: bool,
    pub batch_size: usize,
    pub query: Option<Template>,
    pub value: Option<Template>,
    /// Set if each record names its collection.
    pub collection: Option<Text>,
    pub results: Option<FilesSpec>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Verb {
    Insert,
    Update,
    Replace,
    Delete,
}

#[derive(Clone, Copy)]
struct Operation {
    /// `None` updates or replaces, as `value` is written.
    verb: Option<Verb>,
    is_many: bool,
    upserts: bool,
    is_one_at_a_time: bool,
}

const fn operation(
    verb: Option<Verb>,
    is_many: bool,
    upserts: bool,
    is_one_at_a_time: bool,
) -> Operation {
    Operation { verb, is_many, upserts, is_one_at_a_time }
}

#[rustfmt::skip]
const OPERATIONS: [(&str, Operation); 12] = [
    //                         verb                 many   upsert one at a time
    ("insertOne",    operation(Some(Verb::Insert),  false, false, false)),
    ("updateOne",    operation(Some(Verb::Update),  false, false, false)),
    ("updateMany",   operation(Some(Verb::Update),  true,  false, false)),
    ("replaceOne",   operation(Some(Verb::Replace), false, false, false)),
    ("deleteOne",    operation(Some(Verb::Delete),  false, false, false)),
    ("deleteMany",   operation(Some(Verb::Delete),  true,  false, false)),
    ("insert",       operation(Some(Verb::Insert),  false, false, true)),
    ("remove",       operation(Some(Verb::Delete),  true,  false, true)),
    ("save",         operation(Some(Verb::Replace), false, true,  true)),
    ("update",       operation(None,                  false, false, true)),
    ("update_multi", operation(Some(Verb::Update),  true,  false, true)),
    ("upsert",       operation(None,                  false, true,  true)),
];

/// The server takes no more statements in one command.
const MAX_BATCH_SIZE: usize = 100_000;

impl MongoTargetSpec {
    pub(super) fn validate(
        text: &TomlText,
        table: &Spanned<RawTarget>,
        uri_key: &Spanned<String>,
        connection: Connection,
        replace: bool,
        clock: Clock,
    ) -> Result<Self> {
        let raw = table.get_ref();
        text.refuse(
            spans!(raw, table, schema, atomic, child_tables, columns, types, schema_path),
            "does not apply to MongoDB",
        )?;
        let in_uri = connection.mongo_database(text, uri_key)?;
        let database = raw
            .database
            .clone()
            .map(Spanned::into_inner)
            .or(in_uri)
            .filter(|name| !name.is_empty());
        let database = database.ok_or_else(|| {
            text.error(table, "the target names no `database`")
                .fix(r#"add database = "…" under [target]"#)
        })?;
        let marks = marks(text, &raw.field_pattern)?;
        let collection = raw.collection.as_ref().map(|name| Text::parse(name.get_ref(), marks));
        let by_record = collection.filter(|name| !name.is_constant());
        let chooses: &[_] = spans!(raw, operation, query, value, upsert, ordered, results);
        let is_bulk = by_record.is_some() || chooses.iter().any(|(_, span)| span.is_some());
        if is_bulk && replace {
            text.refuse(spans!(raw, replace), "applies only to a plain copy")?;
        }
        Ok(Self {
            collection: raw.collection.clone().map(Spanned::into_inner),
            bulk: is_bulk
                .then(|| bulk(text, raw, &connection, marks, by_record, clock))
                .transpose()?
                .map(Arc::new),
            copy_indexes: raw.copy_indexes.as_ref().map(|flag| *flag.get_ref()),
            overwrite: flag(&raw.overwrite, true),
            at_least_once: flag(&raw.at_least_once, false),
            batch_size: raw.batch_size.as_ref().map(|size| size.get_ref().get()),
            connection,
            database,
            replace,
        })
    }

    /// What a plain copy does, for where it must happen in a transaction.
    pub fn copy_as_statements(&self) -> BulkSpec {
        let (query, value, collection, results) = Default::default();
        let batch_size = self.batch_size.unwrap_or(1_000).min(MAX_BATCH_SIZE);
        BulkSpec {
            verb: Verb::Replace,
            is_many: false,
            upsert: true,
            ordered: false,
            batch_size,
            query,
            value,
            collection,
            results,
        }
    }
}

impl BulkSpec {
    /// Whether doing a batch twice leaves the same documents, and has nothing to report.
    pub fn is_replayable(&self) -> bool {
        matches!(self.verb, Verb::Replace | Verb::Delete)
            && self.query.is_none()
            && self.results.is_none()
    }
}

fn bulk(
    text: &TomlText,
    raw: &RawTarget,
    connection: &Connection,
    marks: (&str, &str),
    collection: Option<Text>,
    clock: Clock,
) -> Result<BulkSpec> {
    let named = text.choice(&raw.operation, &OPERATIONS)?;
    let operation = named.unwrap_or(operation(Some(Verb::Replace), false, true, false));
    let template = |setting: &Setting, role| {
        let parse = |setting: &Spanned<String>| {
            Template::parse(setting.get_ref(), marks, role, clock)
                .map_err(|(what, fix)| text.error(setting, what).fix(fix))
        };
        setting.as_ref().map(parse).transpose()
    };
    let (query, value) = (template(&raw.query, Role::Query)?, template(&raw.value, Role::Value)?);
    let has_operators = value.as_ref().is_some_and(Template::is_update);
    let verb = operation.verb.unwrap_or(if has_operators { Verb::Update } else { Verb::Replace });
    match verb {
        Verb::Insert => text.refuse(spans!(raw, query, upsert), "does not apply to an insert")?,
        Verb::Delete => text.refuse(spans!(raw, value, upsert), "does not apply to a delete")?,
        Verb::Update | Verb::Replace => {}
    }
    if let Some(setting) = raw.value.as_ref().filter(|_| has_operators != (verb == Verb::Update)) {
        return Err(match has_operators {
            true => text
                .error(setting, "`value` has update operators, but the operation takes a document")
                .fix(r#"set operation = "updateOne""#),
            false => text
                .error(setting, "`value` has no update operators")
                .fix(r#"write { $set: { … } }, or set operation = "replaceOne""#),
        });
    }
    if let Some(setting) =
        raw.query.as_ref().filter(|_| query.as_ref().is_some_and(Template::matches_everything))
        && (verb == Verb::Delete || operation.is_many)
    {
        return Err(text
            .error(setting, "an empty query would apply to every document")
            .fix("name a field, as in '{ sku: @{sku} }'"));
    }
    if !flag(&raw.overwrite, true)
        && (query.is_some() || !matches!(verb, Verb::Insert | Verb::Replace))
    {
        text.refuse(spans!(raw, overwrite), "applies only to inserts and to replacing by `_id`")?;
    }
    if (verb == Verb::Delete || value.is_some())
        && (flag(&raw.include_ttl, false) || raw.last_write_field.is_some())
    {
        text.refuse(
            spans!(raw, include_ttl, last_write_field),
            "cannot be honoured by a delete or a `value`, which do not write the whole record",
        )?;
    }
    let results = raw.results.as_ref().map(|path| {
        FilesSpec::beside_target(text, path, &text.expand_path(path)?, IfExists::Append, connection)
    });
    let batch_size = raw.batch_size.as_ref().map(|size| size.get_ref().get().min(MAX_BATCH_SIZE));
    Ok(BulkSpec {
        verb,
        is_many: operation.is_many,
        upsert: flag(&raw.upsert, operation.upserts),
        ordered: flag(&raw.ordered, named.is_some()),
        batch_size: batch_size.unwrap_or(if operation.is_one_at_a_time { 1 } else { 1_000 }),
        results: results.transpose()?,
        query,
        value,
        collection,
    })
}

/// What stands before and after a field's name in a template.
fn marks<'a>(text: &TomlText, pattern: &'a Setting) -> Result<(&'a str, &'a str)> {
    let Some(setting) = pattern else { return Ok(("@{", "}")) };
    let marks = setting
        .get_ref()
        .split_once("field")
        .filter(|(before, after)| !before.is_empty() && !after.is_empty());
    marks.ok_or_else(|| {
        text.error(setting, "this is not a pattern for placeholders")
            .fix(r#"put marks on both sides of the word, as in "<<field>>""#)
    })
}
