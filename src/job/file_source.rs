//! The keys of a `[source]` that reads files, validated.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use encoding_rs::Encoding;
use globset::{GlobBuilder, GlobMatcher};
use toml::Spanned;

use super::bucket::BucketSpec;
use super::connection::Connection;
use super::field_path::top_level_field;
use super::files::{FormatName, Kinds, delimiter};
use super::raw::RawSource;
use super::text::{TomlText, flag, resolve, spans};
use crate::error::Result;
use crate::table::Type;
use crate::value::OwnedDoc;
use crate::value::matcher::Matcher;
use crate::value::parse::Clock;
use crate::value::project::Projection;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub struct FileSpec {
    /// Names the stream and its output.
    pub name: String,
    pub place: Place,
    /// Set if `place` is the folder in which a glob starts.
    pub glob: Option<Glob>,
    /// `None` leaves it to each file's extension.
    pub format: Option<FormatName>,
    pub query: Option<OwnedDoc>,
    pub reading: Arc<Reading>,
}

pub enum Place {
    /// Standard input, or a program's values. It can be read only once, so it is kept in a file.
    Input(OnceLock<Result<Arc<File>>>),
    Local(PathBuf),
    Bucket(Box<BucketSpec>, String),
}

pub struct Glob {
    matcher: GlobMatcher,
    /// How many folders deep a match can be.
    pub depth: usize,
}

impl Glob {
    pub fn pattern(&self) -> &str {
        self.matcher.glob().glob()
    }

    /// `*.csv` also matches `A.CSV`.
    pub fn matches(&self, name: &str) -> bool {
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
        self.matcher.is_match(name)
            || self.matcher.is_match([stem, &extension.to_lowercase()].concat())
    }
}

/// What the threads that parse need to know.
#[derive(Default)]
pub struct Reading {
    pub matcher: Option<Matcher>,
    pub projection: Option<Projection>,
    pub file_field: Option<String>,
    /// By column. `*` stands for all the others.
    pub types: BTreeMap<String, CellType>,
    pub delimiter: Option<u8>,
    /// `None` is UTF-8.
    pub encoding: Option<&'static Encoding>,
    pub header_line: Option<u64>,
    pub nest: bool,
    pub formula_guard: bool,
}

/// What a cell's text is read as.
#[derive(Clone, Debug, PartialEq)]
pub enum CellType {
    Text,
    Bool,
    Int32,
    Int64,
    Double,
    Decimal,
    /// With its `strftime` format, unless it is ISO 8601.
    Date(Option<String>),
    ObjectId,
    Uuid,
    Json,
}

impl CellType {
    fn parse(name: &str) -> Option<Self> {
        let word = name.trim().to_lowercase();
        if word.starts_with("date(") || word.starts_with("timestamp(") {
            let format = name.trim().split_once('(')?.1.strip_suffix(')')?;
            return chrono::format::StrftimeItems::new(format)
                .parse()
                .is_ok()
                .then(|| Self::Date(Some(format.to_owned())));
        }
        Some(match (word.as_str(), word.parse()) {
            ("objectid", _) => Self::ObjectId,
            ("decimal" | "numeric", _) | (_, Ok(Type::Decimal { .. })) => Self::Decimal,
            (_, Ok(Type::AnyText)) => Self::Text,
            (_, Ok(Type::Bool)) => Self::Bool,
            (_, Ok(Type::Integer { bits: 32 })) => Self::Int32,
            (_, Ok(Type::Integer { .. })) => Self::Int64,
            (_, Ok(Type::Double)) => Self::Double,
            (_, Ok(Type::Timestamp { .. })) => Self::Date(None),
            (_, Ok(Type::Uuid)) => Self::Uuid,
            (_, Ok(Type::Json)) => Self::Json,
            _ => return None,
        })
    }
}

impl FileSpec {
    pub(super) fn validate(
        text: &TomlText,
        raw: &RawSource,
        setting: &Spanned<String>,
        connection: &Connection,
        clock: Clock,
    ) -> Result<Self> {
        const REASON: &str = "does not apply to a source with a `path`";
        text.refuse(spans!(raw, uri, password, database, collection, collections), REASON)?;
        text.refuse(spans!(raw, exclude, pipeline, collation, hint), REASON)?;
        text.refuse(spans!(raw, table, schema, sql, key), REASON)?;
        let path = text.expand_path(setting)?;
        let (bucket, key) = BucketSpec::split(text, setting, &path, connection)?.unzip();
        let path = key.unwrap_or(&path);
        let is_literal = bucket.is_none() && resolve(&text.folder, path).exists();
        let (fixed, glob) = match path.find(WILDCARDS).filter(|_| !is_literal) {
            Some(wild) => {
                let (fixed, pattern) =
                    path.split_at(path[..wild].rfind('/').map_or(0, |at| at + 1));
                (fixed, Some(glob(text, setting, pattern)?))
            }
            None => (path, None),
        };
        let (place, last_part) = match bucket {
            None if path == "-" => (Place::Input(OnceLock::new()), "input".to_owned()),
            None => {
                let path = resolve(&text.folder, fixed);
                let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
                (Place::Local(path), name)
            }
            Some(bucket) => {
                let name = fixed.rsplit('/').find(|part| !part.is_empty()).unwrap_or(&bucket.name);
                let name = name.to_owned();
                (Place::Bucket(bucket, fixed.trim_matches('/').to_owned()), name)
            }
        };
        let format = text.choice(&raw.format, &FormatName::READABLE)?;
        if format.or(Kinds::of(path).format).is_some_and(|format| !format.is_delimited()) {
            text.refuse(
                spans!(raw, delimiter, header_line, nest, formula_guard),
                "applies only to CSV",
            )?;
            if format.or(Kinds::of(path).format) != Some(FormatName::Parquet) {
                text.refuse(spans!(raw, types), "applies only to CSV, Parquet and SQL")?;
            }
        }
        let query = text.document(&raw.query, clock)?;
        Ok(Self {
            name: Kinds::of(&last_part).stem.to_owned(),
            reading: Arc::new(reading(text, raw, query.as_ref(), clock)?),
            place,
            glob,
            format,
            query,
        })
    }

    /// Whether a folder or a glob takes the file that has this name within it.
    pub fn takes(&self, name: &str) -> bool {
        // Such files are unfinished, or say something about the others.
        let is_aside =
            |part: &str| part.starts_with('.') || ["_SUCCESS", "_temporary"].contains(&part);
        let kinds = Kinds::of(name);
        !name.split('/').any(is_aside)
            && match &self.glob {
                Some(glob) => glob.matches(name),
                None if kinds.stem.ends_with(".metadata") => false,
                None => kinds.format.is_some() || self.format.is_some(),
            }
    }

    /// Whether a file written to this bucket and path would be read.
    pub(super) fn would_read(&self, bucket: Option<&BucketSpec>, path: &Path) -> bool {
        let root = match (&self.place, bucket) {
            (Place::Local(root), None) => root.clone(),
            (Place::Bucket(ours, key), Some(theirs)) if ours.url == theirs.url => {
                Path::new("/").join(key)
            }
            _ => return false,
        };
        let inside = path.strip_prefix(root).map(Path::to_string_lossy);
        inside.is_ok_and(|name| name.is_empty() || self.takes(&name))
    }
}

fn glob(text: &TomlText, setting: &Spanned<String>, pattern: &str) -> Result<Glob> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build().map_err(|cause| {
        text.error(setting, format!("this is neither a file nor a glob: {}", cause.kind()))
            .fix(r#"write a glob like "in/*.csv" or "in/**/*.{json,csv}""#)
    })?;
    let depth = if pattern.contains("**") { usize::MAX } else { pattern.split('/').count() };
    Ok(Glob { matcher: glob.compile_matcher(), depth })
}

fn reading(
    text: &TomlText,
    raw: &RawSource,
    query: Option<&OwnedDoc>,
    clock: Clock,
) -> Result<Reading> {
    let matcher = raw.query.as_ref().zip(query).map(|(setting, query)| {
        Matcher::new(query.doc()).map_err(|why| text.error(setting, why).fix("change the query"))
    });
    let projection = text.document(&raw.projection, clock)?;
    let projection = raw.projection.as_ref().zip(projection).map(|(setting, projection)| {
        Projection::parse(projection.doc())
            .map_err(|why| text.error(setting, why).fix("list fields with 1 to keep, or 0 to drop"))
    });
    let encoding = raw.encoding.as_ref().map(|label| {
        let known = Encoding::for_label_no_replacement(label.get_ref().as_bytes());
        known
            .or((label.get_ref().eq_ignore_ascii_case("latin-1"))
                .then_some(encoding_rs::WINDOWS_1252))
            .ok_or_else(|| {
                text.error(label, format!("unknown encoding `{}`", label.get_ref()))
                    .fix(r#"name one such as "windows-1252", "utf-16" or "shift_jis""#)
            })
    });
    let types = raw.types.iter().flat_map(|types| types.get_ref()).map(|(column, name)| {
        CellType::parse(name.get_ref()).map(|kind| (column.clone(), kind)).ok_or_else(|| {
            text.error(name, format!("unknown type `{}`", name.get_ref())).fix(
                "use text, boolean, integer, bigint, double, decimal, date, date(%d/%m/%Y), objectid, uuid or json",
            )
        })
    });
    Ok(Reading {
        matcher: matcher.transpose()?,
        projection: projection.transpose()?,
        file_field: top_level_field(text, &raw.file_field, "the file's name")?,
        types: types.collect::<Result<_>>()?,
        delimiter: delimiter(text, &raw.delimiter)?,
        encoding: encoding.transpose()?.filter(|encoding| *encoding != encoding_rs::UTF_8),
        header_line: raw.header_line.as_ref().map(|line| line.get_ref().get()),
        nest: flag(&raw.nest, false),
        formula_guard: flag(&raw.formula_guard, true),
    })
}
