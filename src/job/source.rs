//! The `[source]` table, validated.

use toml::Spanned;

use super::connection::Connection;
use super::file_source::{FileSpec, Place};
use super::raw::RawSource;
use super::sql_source::SqlSourceSpec;
use super::streams::Names;
use super::text::{TomlText, spans};
use super::track::Mode;
use crate::error::Result;
use crate::mongo::all_of;
use crate::value::parse::Clock;
use crate::value::project::Projection;
use crate::value::{Doc, Kind, OwnedDoc, OwnedValue, Value};

/// Stages whose output for a document depends on no other selected document.
const PER_DOCUMENT_STAGES: [&str; 11] = [
    "$match",
    "$project",
    "$addFields",
    "$set",
    "$unset",
    "$unwind",
    "$lookup",
    "$graphLookup",
    "$replaceRoot",
    "$replaceWith",
    "$redact",
];

pub enum SourceSpec {
    Mongo(Box<MongoSpec>),
    File(Box<FileSpec>),
    Sql(Box<SqlSourceSpec>),
}

pub struct MongoSpec {
    pub connection: Connection,
    pub database: String,
    pub collections: Collections,
    pub query: Option<OwnedDoc>,
    pub projection: Option<OwnedDoc>,
    pub pipeline: Vec<OwnedDoc>,
    /// Whether the pipeline merges or reorders documents, so that its output has no keys.
    pub merges: bool,
    pub collation: Option<OwnedDoc>,
    pub hint: Option<OwnedValue>,
    /// The conditions of `query` that have no `Today()` or `Ago()`.
    pub timeless_query: Option<OwnedDoc>,
    /// The projection and the stages with their relative dates at a fixed time, for comparing jobs.
    pub timeless_stages: Vec<OwnedDoc>,
}

pub struct Collections {
    pub include: Names,
    exclude: Names,
    /// Whether the job has a list, however short it is now.
    is_many: bool,
}

impl Collections {
    /// A pattern leaves out the server's own collections, and ours.
    pub fn contains(&self, name: &str) -> bool {
        let is_internal = name.starts_with("system.") || name.starts_with("_exporter_");
        self.include.exact.iter().any(|exact| exact == name)
            || (self.include.contains(name) && !is_internal && !self.exclude.contains(name))
    }
}

impl MongoSpec {
    /// Whether the records are the documents as they are stored.
    pub fn keeps_documents(&self) -> bool {
        self.projection.is_none() && self.pipeline.is_empty()
    }

    /// Whether the records are certain to have this field, if the documents do.
    pub fn keeps_field(&self, path: &str) -> bool {
        let sample = path
            .rsplit('.')
            .fold(OwnedValue::from(1), |inner, name| OwnedDoc::of(name, inner).into());
        let survives = |projection: Projection| {
            let mut projected = Vec::new();
            projection.apply(Doc::new(&sample.bytes), &mut projected);
            Doc::new(&projected).find(path).is_some()
        };
        self.pipeline.is_empty()
            && self
                .projection
                .as_ref()
                .is_none_or(|spec| Projection::parse(spec.doc()).is_ok_and(survives))
    }
}

impl SourceSpec {
    pub(super) fn validate(
        text: &TomlText,
        table: &Spanned<RawSource>,
        mode: Mode,
        clock: Clock,
    ) -> Result<Self> {
        let raw = table.get_ref();
        let connection = Connection::resolve(text, &raw.connection, &raw.into())?;
        if let Some(path) = &raw.path {
            return FileSpec::validate(text, raw, path, &connection, clock)
                .map(|spec| Self::File(spec.into()));
        }
        text.refuse(
            spans!(raw, format, file_field, delimiter, encoding, header_line, nest, formula_guard),
            "applies only to a source with a `path`",
        )?;
        let Some(key) = raw.uri.as_ref().or(raw.connection.as_ref()) else {
            return Err(text
                .error(table, "the source has no `uri`, `connection` or `path`")
                .fix(r#"add uri = "mongodb://host/database""#));
        };
        Ok(match connection.dialect(text, key)? {
            Some(dialect) => {
                Self::Sql(SqlSourceSpec::validate(text, table, dialect, connection)?.into())
            }
            None => Self::Mongo(mongo(text, table, key, connection, mode, clock)?.into()),
        })
    }

    pub fn database(&self) -> &str {
        match self {
            Self::Mongo(mongo) => &mongo.database,
            Self::File(_) | Self::Sql(_) => "",
        }
    }

    /// The name of the collection, table, folder or file. `None` if there is a list.
    pub fn only_collection(&self) -> Option<&str> {
        match self {
            Self::Mongo(mongo) => mongo
                .collections
                .include
                .exact
                .first()
                .filter(|_| !self.is_many())
                .map(String::as_str),
            Self::File(file) => Some(&file.name),
            Self::Sql(sql) => Some(&sql.name),
        }
    }

    /// Whether it is standard input, which only a run should use up.
    pub fn is_input(&self) -> bool {
        matches!(self, Self::File(file) if matches!(file.place, Place::Input(_)))
    }

    pub fn is_many(&self) -> bool {
        matches!(self, Self::Mongo(mongo) if mongo.collections.is_many)
    }

    /// Whether it would export a collection of this name in its database.
    pub fn reads(&self, collection: &str) -> bool {
        matches!(self, Self::Mongo(mongo) if mongo.collections.contains(collection))
    }

    pub fn keeps_documents(&self) -> bool {
        matches!(self, Self::Mongo(mongo) if mongo.keeps_documents())
    }

    /// Whether every document gives one record, with its own `_id` or none.
    pub fn exports_everything(&self) -> bool {
        self.keeps_each_id() && matches!(self, Self::Mongo(mongo) if mongo.query.is_none())
    }

    /// Whether each document gives one record, with its own `_id` or none.
    pub fn keeps_each_id(&self) -> bool {
        let Self::Mongo(mongo) = self else { return true };
        let id = mongo.projection.as_ref().and_then(|projection| projection.doc().get("_id"));
        mongo.pipeline.is_empty()
            && id.is_none_or(|id| id.as_whole_number().is_some() || id.kind == Kind::Boolean)
    }

    pub fn collation(&self) -> Option<&OwnedDoc> {
        match self {
            Self::Mongo(mongo) => mongo.collation.as_ref(),
            Self::File(_) | Self::Sql(_) => None,
        }
    }
}

fn mongo(
    text: &TomlText,
    table: &Spanned<RawSource>,
    uri_key: &Spanned<String>,
    connection: Connection,
    mode: Mode,
    clock: Clock,
) -> Result<MongoSpec> {
    let raw = table.get_ref();
    text.refuse(spans!(raw, table, schema, sql, key, types), "does not apply to MongoDB")?;
    let in_uri = connection.mongo_database(text, uri_key)?;
    let required = |key: &str, value: Option<String>| {
        value.filter(|name| !name.is_empty() && !name.contains('\0')).ok_or_else(|| {
            text.error(table, format!("the source names no `{key}`"))
                .fix(format!(r#"add {key} = "…" under [source]"#))
        })
    };
    let database = raw.database.clone().map(Spanned::into_inner).or(in_uri);
    let (pipeline, merges) = match &raw.pipeline {
        Some(setting) => pipeline(text, setting, mode, clock)?,
        None => (Vec::new(), false),
    };
    let hint = match raw.hint.as_ref().map(|hint| hint.get_ref().trim()) {
        Some(name) if !name.starts_with('{') => Some(name.into()),
        _ => text.document(&raw.hint, clock)?.map(OwnedValue::from),
    };
    let exclude = Names::new(raw.exclude.as_ref().map_or(&[], |names| names.get_ref()));
    let collections = match raw.collections.as_ref().filter(|names| !names.get_ref().is_empty()) {
        Some(names) => {
            text.refuse(spans!(raw, collection), "cannot stand beside `collections`")?;
            Collections { include: Names::new(names.get_ref()), exclude, is_many: true }
        }
        None => {
            text.refuse(spans!(raw, exclude), "applies only with `collections`")?;
            let name = required("collection", raw.collection.clone().map(Spanned::into_inner))?;
            Collections { include: Names::only(name), exclude, is_many: false }
        }
    };
    let fixed_clock = Clock { now: chrono::DateTime::UNIX_EPOCH, zone: chrono_tz::Tz::UTC };
    let query = text.document(&raw.query, clock)?;
    let mut timeless_stages = Vec::from_iter(text.document(&raw.projection, fixed_clock)?);
    if let Some(setting) = &raw.pipeline {
        timeless_stages.extend(self::pipeline(text, setting, mode, fixed_clock)?.0);
    }
    Ok(MongoSpec {
        timeless_query: query
            .as_ref()
            .zip(text.document(&raw.query, fixed_clock)?)
            .map(|(now, fixed)| select_equal_conditions(now.doc(), fixed.doc())),
        timeless_stages,
        connection,
        database: required("database", database)?,
        collections,
        query,
        projection: text.document(&raw.projection, clock)?,
        collation: text.document(&raw.collation, clock)?,
        pipeline,
        merges,
        hint,
    })
}

/// The stages, and whether any of them merges or reorders documents.
fn pipeline(
    text: &TomlText,
    setting: &Spanned<String>,
    mode: Mode,
    clock: Clock,
) -> Result<(Vec<OwnedDoc>, bool)> {
    let malformed = || {
        text.error(setting, "a pipeline is an array of stages")
            .fix(r#"write it as '[{ $unwind: "$items" }]'"#)
    };
    let array = text.value(setting, setting.get_ref(), clock)?;
    let (mut stages, mut merges) = (Vec::new(), false);
    for stage in array.value().as_array().ok_or_else(malformed)?.values() {
        let stage = stage.as_document().ok_or_else(malformed)?;
        let name = String::from_utf8_lossy(stage.fields().next().ok_or_else(malformed)?.0);
        if name == "$out" || name == "$merge" {
            return Err(text
                .error(setting, format!("{name} writes to the source, which a job only reads"))
                .fix(format!("remove {name}; [target] says where the output goes")));
        }
        if !PER_DOCUMENT_STAGES.contains(&&*name) {
            if mode != Mode::All {
                return Err(text
                    .error(setting, format!("{name} does not work on one document at a time"))
                    .fix(r#"set mode = "all" under [track], or remove the stage"#));
            }
            merges = true;
        }
        stages.push(stage.into());
    }
    Ok((stages, merges))
}

/// The conditions that two evaluations of one query agree on, also inside `$and`.
fn select_equal_conditions(query: Doc, other: Doc) -> OwnedDoc {
    let pairs = query.fields().zip(other.fields());
    all_of(pairs.flat_map(|((name, value), (_, other))| match name {
        _ if value == other => vec![OwnedDoc::new().with(name, value)],
        b"$and" => {
            let [left, right] = [value, other].map(|list| {
                list.as_array().into_iter().flat_map(Doc::values).filter_map(Value::as_document)
            });
            left.zip(right).map(|(left, right)| select_equal_conditions(left, right)).collect()
        }
        _ => Vec::new(),
    }))
}
