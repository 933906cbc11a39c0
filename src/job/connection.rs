//! How to reach a server: keys in the job itself, or a named table in `connections.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use toml::Spanned;

use super::bucket::BucketKeys;
use super::mongo_uri::parse_mongo_uri;
use super::raw::RawConnection;
use super::text::{Setting, TomlText};
use crate::error::{Result, suggest};

pub const FILE_VARIABLE: &str = "EXPORTER_CONNECTIONS";

/// Holds secrets, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Connection {
    pub uri: String,
    /// Where relative paths in the URI start.
    pub folder: PathBuf,
    pub password: Option<String>,
    pub tls_ca: Option<PathBuf>,
    pub tls_cert: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub bucket: Box<BucketKeys>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SqlDialect {
    Sqlite,
    Postgres,
    MySql,
}

pub const DIALECTS: [(&str, SqlDialect); 4] = [
    ("postgres", SqlDialect::Postgres),
    ("postgresql", SqlDialect::Postgres),
    ("mysql", SqlDialect::MySql),
    ("sqlite", SqlDialect::Sqlite),
];

impl SqlDialect {
    pub(super) fn of_uri(uri: &str) -> Option<Self> {
        let (scheme, _) = uri.split_once(':')?;
        DIALECTS.iter().find(|(name, _)| *name == scheme).map(|(_, dialect)| *dialect)
    }
}

impl Connection {
    /// The table's own keys, over those of the connection that it names.
    pub(super) fn resolve(text: &TomlText, name: &Setting, keys: &RawConnection) -> Result<Self> {
        let named = match name {
            Some(name) => {
                let (file, keys) = named(text, name)?;
                Self::default().overlaid(&file, &keys)?
            }
            None => Self::default(),
        };
        named.overlaid(text, keys)
    }

    /// The SQL database that the URI, which `key` set, is for. `None` is MongoDB.
    pub(super) fn dialect(
        &self,
        text: &TomlText,
        key: &Spanned<String>,
    ) -> Result<Option<SqlDialect>> {
        match SqlDialect::of_uri(&self.uri) {
            None if self.uri.is_empty() => Err(text
                .error(key, "the `uri` is missing or empty")
                .fix("give the database's `uri`, or a `path` for files")),
            None if !self.uri.starts_with("mongodb") => {
                Err(text.error(key, "this is not the URI of a database").fix(
                    "start it with mongodb://, postgres://, mysql:// or sqlite:; files and buckets go in `path`",
                ))
            }
            dialect => Ok(dialect),
        }
    }

    /// The database that a MongoDB URI, which `key` set, names.
    pub(super) fn mongo_database(
        &self,
        text: &TomlText,
        key: &Spanned<String>,
    ) -> Result<Option<String>> {
        let uri = parse_mongo_uri(&self.uri).map_err(|error| error.at(text.place(key.span())))?;
        Ok(uri.default_database)
    }

    fn overlaid(self, text: &TomlText, keys: &RawConnection) -> Result<Self> {
        let password = match (&keys.password, &keys.password_file) {
            (Some(password), None) => Some(text.expand(password)?),
            (None, Some(file)) => Some(read_password(text, file)?),
            (None, None) => self.password,
            (Some(_), Some(file)) => {
                return Err(text
                    .error(file, "`password` and `password_file` are both set")
                    .fix("keep one of them"));
            }
        };
        let uri = keys.uri.as_ref().map(|uri| text.expand(uri)).transpose()?;
        let connection = Self {
            folder: if uri.is_some() { text.folder.clone() } else { self.folder },
            uri: uri.map_or(self.uri, |uri| uri.trim().to_owned()),
            password,
            tls_ca: text.path_from(&keys.tls_ca).or(self.tls_ca),
            tls_cert: text.path_from(&keys.tls_cert).or(self.tls_cert),
            tls_key: text.path_from(&keys.tls_key).or(self.tls_key),
            bucket: Box::new(self.bucket.overlaid(text, keys)?),
        };
        match &keys.tls_key {
            Some(key) if connection.tls_cert.is_none() => Err(text
                .error(key, "`tls_key` has no certificate")
                .fix("add `tls_cert`, the client certificate that the key belongs to")),
            _ => Ok(connection),
        }
    }
}

/// Where the job's named connections are.
pub fn file_of(job: &TomlText) -> PathBuf {
    std::env::var_os(FILE_VARIABLE)
        .map_or_else(|| job.path.with_file_name("connections.toml"), PathBuf::from)
}

/// The file of connections, and its table of this name.
pub fn named(job: &TomlText, name: &Spanned<String>) -> Result<(TomlText, RawConnection)> {
    let file = TomlText::read(&file_of(job)).map_err(|error| {
        error.fix(format!("put connections.toml beside the job, or name it in {FILE_VARIABLE}"))
    })?;
    let mut tables: BTreeMap<String, RawConnection> = file.parse()?;
    let wanted = name.get_ref();
    let Some(keys) = tables.remove(wanted) else {
        // A URI in this place would bring its password along.
        let shown = if wanted.contains(':') { "of that name" } else { &format!("`{wanted}`") };
        let advice = suggest(wanted, tables.keys());
        return Err(job
            .error(name, format!("{} has no connection {shown}", file.path.display()))
            .fix(advice.unwrap_or_else(|| "add a table of that name, with a `uri`".into())));
    };
    Ok((file, keys))
}

fn read_password(text: &TomlText, file: &Spanned<String>) -> Result<String> {
    match std::fs::read_to_string(text.folder.join(file.get_ref())) {
        Ok(line) => Ok(line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into()),
        Err(cause) => Err(text
            .error(file, format!("cannot read `password_file`: {cause}"))
            .fix("name a file that holds just the password, relative to this file")),
    }
}
