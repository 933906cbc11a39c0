//! The keys of a `[target]` that writes files, validated.

use std::path::Path;

use toml::Spanned;

use super::bucket::BucketSpec;
use super::connection::Connection;
use super::name::NameTemplate;
use super::raw::RawTarget;
use super::text::{Setting, TomlText, flag, spans};
use super::track::Mode;
use crate::error::Result;
use crate::value::json::Flavor;

pub struct FilesSpec {
    /// `None` is standard output.
    pub name: Option<NameTemplate>,
    /// Set if the names are keys in a bucket.
    pub bucket: Option<Box<BucketSpec>>,
    pub format: FormatSpec,
    pub compression: Option<Compression>,
    pub if_exists: IfExists,
    pub write_empty: bool,
    pub max_rows: Option<u64>,
    /// In bytes before compression.
    pub max_size: Option<u64>,
    /// Whether this is a run's rejects or schema: one file, however many commits there are.
    pub is_beside_target: bool,
}

#[derive(Clone, Copy)]
pub enum FormatSpec {
    JsonLines(Flavor),
    JsonArray { flavor: Flavor, pretty: bool },
    Bson,
    Csv(CsvSpec),
    Parquet,
    Xlsx,
}

impl FormatSpec {
    /// Whether a file is just its records, so that two files end to end are one.
    pub fn is_plain_sequence(self) -> bool {
        matches!(self, Self::JsonLines(_) | Self::Bson)
    }

    pub fn is_tabular(self) -> bool {
        matches!(self, Self::Csv(_) | Self::Parquet | Self::Xlsx)
    }
}

#[derive(Clone, Copy)]
pub struct CsvSpec {
    pub delimiter: u8,
    pub header: bool,
    pub bom: bool,
    pub formula_guard: bool,
    /// For the arrays and subdocuments that cells hold as JSON.
    pub flavor: Flavor,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    Gzip,
    Zstd,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum IfExists {
    Suffix,
    Fail,
    Overwrite,
    Append,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FormatName {
    JsonLines,
    Json,
    Bson,
    Csv,
    Tsv,
    Parquet,
    Xlsx,
}

const FORMATS: [(&str, FormatName); 8] = [
    ("jsonl", FormatName::JsonLines),
    ("ndjson", FormatName::JsonLines),
    ("json", FormatName::Json),
    ("bson", FormatName::Bson),
    ("csv", FormatName::Csv),
    ("tsv", FormatName::Tsv),
    ("parquet", FormatName::Parquet),
    ("xlsx", FormatName::Xlsx),
];

impl FormatName {
    pub(super) const READABLE: [(&str, Self); 7] = *FORMATS.first_chunk().unwrap();

    pub fn is_delimited(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }
}

/// What a file's extensions say, in any letter case.
pub struct Kinds<'a> {
    pub stem: &'a str,
    /// The one before the compression's, in lower case.
    pub extension: String,
    pub format: Option<FormatName>,
    pub compression: Option<Compression>,
}

impl<'a> Kinds<'a> {
    pub fn of(name: &'a str) -> Self {
        let split = |name: &'a str| {
            name.rsplit_once('.')
                .map_or((name, String::new()), |(stem, end)| (stem, end.to_lowercase()))
        };
        let ((stem, extension), compression) = match split(name) {
            (stem, end) if end == "gz" => (split(stem), Some(Compression::Gzip)),
            (stem, end) if end == "zst" => (split(stem), Some(Compression::Zstd)),
            plain => (plain, None),
        };
        let format = FORMATS.iter().find(|(name, _)| *name == extension).map(|(_, format)| *format);
        Self { stem, extension, format, compression }
    }

    /// Whether the extension promises something that is neither read nor written here.
    pub fn is_foreign(extension: &str) -> bool {
        ["zip", "bz2", "xz", "lz4", "xls", "xml", "avro"].contains(&extension)
    }
}

impl FilesSpec {
    pub fn has_parts(&self) -> bool {
        self.max_rows.is_some() || self.max_size.is_some()
    }

    /// Lines of text that go with a run. `template` is `setting`, expanded or its default.
    pub(super) fn beside_target<T>(
        text: &TomlText,
        setting: &Spanned<T>,
        template: &str,
        if_exists: IfExists,
        connection: &Connection,
    ) -> Result<Self> {
        let (name, bucket) = name(text, setting, template, connection)?;
        if name.depends_on_contents() || !name.fields().is_empty() {
            return Err(text
                .error(setting, "this name cannot depend on the records")
                .fix("use {{job}}, {{run}} or the date"));
        }
        let cannot_append = bucket.is_some() && if_exists == IfExists::Append;
        Ok(Self {
            name: Some(name),
            bucket,
            format: FormatSpec::JsonLines(Flavor::Relaxed),
            compression: Kinds::of(template).compression,
            if_exists: if cannot_append { IfExists::Suffix } else { if_exists },
            write_empty: false,
            max_rows: None,
            max_size: None,
            is_beside_target: true,
        })
    }

    pub(super) fn validate(
        text: &TomlText,
        raw: &RawTarget,
        path: &Spanned<String>,
        mode: Mode,
        connection: &Connection,
    ) -> Result<Self> {
        let template = text.expand_path(path)?;
        let (name, bucket) = match template.as_str() {
            "-" => {
                text.refuse(
                    spans!(raw, if_exists, max_rows, max_size),
                    "does not apply to stdout",
                )?;
                (None, None)
            }
            _ => name(text, path, &template, connection)
                .map(|(name, bucket)| (Some(name), bucket))?,
        };
        let Kinds { extension, format: by_extension, compression, .. } = Kinds::of(&template);
        if Kinds::is_foreign(&extension) {
            return Err(text
            .error(path, format!(".{extension} files cannot be written"))
            .fix("use .jsonl, .json, .csv, .tsv or .bson, with .gz or .zst to compress; or .parquet or .xlsx"));
        }
        let format = text.choice(&raw.format, &FORMATS)?.or(by_extension);
        let format = format_spec(text, raw, format.unwrap_or(FormatName::JsonLines))?;
        if compression.is_some() && matches!(format, FormatSpec::Parquet | FormatSpec::Xlsx) {
            return Err(text
                .error(path, "this format is compressed already")
                .fix("remove the .gz or .zst"));
        }
        Ok(Self {
            is_beside_target: false,
            if_exists: if_exists(text, raw, mode, format, name.as_ref(), bucket.is_some())?,
            write_empty: flag(&raw.write_empty, true),
            max_rows: raw.max_rows.as_ref().map(|rows| rows.get_ref().get()),
            max_size: raw.max_size.as_ref().map(|size| max_size(text, size)).transpose()?,
            name,
            bucket,
            format,
            compression,
        })
    }
}

fn name<T>(
    text: &TomlText,
    setting: &Spanned<T>,
    template: &str,
    connection: &Connection,
) -> Result<(NameTemplate, Option<Box<BucketSpec>>)> {
    let (bucket, key) = BucketSpec::split(text, setting, template, connection)?.unzip();
    let folder = if bucket.is_some() { Path::new("/") } else { &text.folder };
    let name = NameTemplate::parse(key.unwrap_or(template), folder, text.zone)
        .map_err(|error| text.error(setting, error.what).fix(error.fix.unwrap_or_default()))?;
    Ok((name, bucket))
}

fn format_spec(text: &TomlText, raw: &RawTarget, name: FormatName) -> Result<FormatSpec> {
    let flavors =
        [("relaxed", Flavor::Relaxed), ("canonical", Flavor::Canonical), ("plain", Flavor::Plain)];
    let flavor = text.choice(&raw.json, &flavors)?.unwrap_or_default();
    let pretty = flag(&raw.pretty, false);
    if pretty && name != FormatName::Json {
        text.refuse(spans!(raw, pretty), r#"applies only to format = "json""#)?;
    }
    if !matches!(name, FormatName::Csv | FormatName::Tsv) {
        text.refuse(spans!(raw, delimiter, header, bom, formula_guard), "applies only to CSV")?;
    }
    if matches!(name, FormatName::JsonLines | FormatName::Json | FormatName::Bson) {
        text.refuse(spans!(raw, columns), "applies only to tables; `projection` picks fields")?;
    }
    if name != FormatName::Parquet && raw.schema_path.is_none() {
        text.refuse(spans!(raw, types), "applies only to Parquet, SQL and `schema_path`")?;
    }
    let csv = |default: u8| -> Result<FormatSpec> {
        Ok(FormatSpec::Csv(CsvSpec {
            delimiter: delimiter(text, &raw.delimiter)?.unwrap_or(default),
            header: flag(&raw.header, true),
            bom: flag(&raw.bom, false),
            formula_guard: flag(&raw.formula_guard, true),
            flavor,
        }))
    };
    match name {
        FormatName::JsonLines => Ok(FormatSpec::JsonLines(flavor)),
        FormatName::Json => Ok(FormatSpec::JsonArray { flavor, pretty }),
        FormatName::Bson => Ok(FormatSpec::Bson),
        FormatName::Csv => csv(b','),
        FormatName::Tsv => csv(b'\t'),
        FormatName::Parquet => Ok(FormatSpec::Parquet),
        FormatName::Xlsx => Ok(FormatSpec::Xlsx),
    }
}

pub(super) fn delimiter(text: &TomlText, setting: &Setting) -> Result<Option<u8>> {
    let Some(setting) = setting else { return Ok(None) };
    match setting.get_ref().as_bytes() {
        b"\\t" | b"tab" => Ok(Some(b'\t')),
        // Numbers, dates and ids are written unquoted, so none of their characters will do.
        &[byte] if !byte.is_ascii_alphanumeric() && !b"\"\r\n.-+:".contains(&byte) => {
            Ok(Some(byte))
        }
        _ => Err(text
            .error(setting, "this cannot separate CSV fields")
            .fix(r#"use one character such as ",", ";", "|" or "\t""#)),
    }
}

fn if_exists(
    text: &TomlText,
    raw: &RawTarget,
    mode: Mode,
    format: FormatSpec,
    name: Option<&NameTemplate>,
    is_in_bucket: bool,
) -> Result<IfExists> {
    use IfExists::*;
    let choices =
        [("suffix", Suffix), ("fail", Fail), ("overwrite", Overwrite), ("append", Append)];
    let (Some(choice), Some(setting)) = (text.choice(&raw.if_exists, &choices)?, &raw.if_exists)
    else {
        return Ok(Suffix);
    };
    let refuse = |what: &str, fix: &str| Err(text.error(setting, what).fix(fix));
    match choice {
        Overwrite if mode != Mode::All => refuse(
            "overwriting would lose the documents of earlier runs",
            r#"use "suffix" or "append", or set mode = "all" under [track]"#,
        ),
        Append if is_in_bucket => refuse(
            "an object in a bucket cannot be appended to",
            "remove `if_exists`, and put {{run}} in `path`",
        ),
        Append
            if matches!(
                format,
                FormatSpec::JsonArray { .. } | FormatSpec::Parquet | FormatSpec::Xlsx
            ) =>
        {
            refuse(
                "only JSONL, CSV and BSON files can be appended to",
                "use one of those, or put {{run}} in `path`",
            )
        }
        Append if name.is_some_and(NameTemplate::depends_on_contents) => refuse(
            "a name with {{first}}, {{last}} or {{count}} cannot be appended to",
            "take that placeholder out of `path`",
        ),
        _ => Ok(choice),
    }
}

fn max_size(text: &TomlText, setting: &Spanned<toml::Value>) -> Result<u64> {
    let bytes = match setting.get_ref() {
        toml::Value::Integer(bytes) => u64::try_from(*bytes).ok(),
        toml::Value::String(size) => size.parse::<bytesize::ByteSize>().ok().map(|size| size.0),
        _ => None,
    };
    bytes.filter(|&bytes| bytes > 0).ok_or_else(|| {
        text.error(setting, "this is not a size").fix(r#"write bytes, or "100MB" or "1GiB""#)
    })
}
