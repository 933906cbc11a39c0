//! A TOML file's text, and errors that point into it without showing its values.

use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use toml::Spanned;

use super::variables::expand_variables;
use crate::error::{Error, ErrorKind, IoContext, Result, suggest};
use crate::value::parse::{self, Clock};
use crate::value::{Kind, OwnedDoc, OwnedValue};

const MAX_BYTES: u64 = 1 << 20;
const NOT_TOML: &str = "not valid TOML";

/// A key's value and where it stands.
pub type Setting<T = String> = Option<Spanned<T>>;

pub struct TomlText {
    /// As the user spelt it, for messages.
    pub path: PathBuf,
    /// Absolute. Relative paths in the file start here.
    pub folder: PathBuf,
    /// The schedule's, for dates in file names.
    pub zone: chrono_tz::Tz,
    text: String,
}

impl TomlText {
    pub fn read(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
        read.doing("read the file", path).map_err(bad_path)?;
        Self::of(path, bytes)
    }

    /// As if the file at `path` held these bytes.
    pub fn of(path: &Path, bytes: Vec<u8>) -> Result<Self> {
        let folder =
            std::path::absolute(path).and_then(|path| crate::disk::folder_of(&path).canonicalize());
        let folder = folder.doing("find the file's folder", path).map_err(bad_path)?;
        if bytes.len() as u64 > MAX_BYTES {
            return Err(Error::bad_job("the file is larger than the limit of 1 MiB")
                .at(path.display())
                .fix("check that this is the job file, or shorten its query"));
        }
        let text = String::from_utf8(bytes).map_err(|cause| {
            let valid = &cause.as_bytes()[..cause.utf8_error().valid_up_to()];
            Error::bad_job("the file is not UTF-8")
                .at(format!("{}:{}", path.display(), line_number(valid)))
                .fix("save it as UTF-8")
        })?;
        Ok(Self { path: path.to_owned(), folder, zone: chrono_tz::UTC, text })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn append(&mut self, lines: &str) {
        self.text += lines;
    }

    pub fn into_text(self) -> String {
        self.text
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|cause| {
            let error = explain(cause.message());
            match cause.span() {
                Some(span) => match self
                    .stray_character(span.start)
                    .filter(|_| error.what.starts_with(NOT_TOML))
                {
                    Some(fix) => error.at(self.place(span)).fix(fix),
                    None => error.at(self.place(span)),
                },
                None => error.at(self.path.display()),
            }
        })
    }

    /// What pasting from a page or a word processor has left on the line at `offset`.
    fn stray_character(&self, offset: usize) -> Option<&'static str> {
        let start = self.text.get(..offset)?.rfind('\n').map_or(0, |end| end + 1);
        self.text[start..].lines().next()?.chars().find_map(|c| match c {
            '\r' => Some("the lines end in a lone carriage return; save the file with LF or CRLF"),
            '\u{a0}' | '\u{200b}' | '\u{3000}' => {
                Some("replace the line's non-breaking or invisible space with a plain one")
            }
            '“' | '”' | '‘' | '’' => Some("replace the curly quotes with straight ones"),
            '`' => Some("remove the Markdown backticks"),
            _ => None,
        })
    }

    /// The file, line and key of `span`. The value is left out, since it may be a secret.
    pub fn place(&self, span: Range<usize>) -> String {
        let before = self.text.get(..span.start).unwrap_or_default();
        let place = format!("{}:{}", self.path.display(), line_number(before.as_bytes()));
        let line = self.text[before.rfind('\n').map_or(0, |end| end + 1)..].lines().next();
        let line = line.unwrap_or_default().trim();
        let is_name =
            |text: &str| text.chars().all(|c| c.is_alphanumeric() || "_-.[] ".contains(c));
        match line.split_once('=') {
            Some((key, _)) if is_name(key) => format!("{place}: {} = …", key.trim()),
            None if line.starts_with('[') && is_name(line) => format!("{place}: {line}"),
            _ => place,
        }
    }

    pub fn error<T>(&self, setting: &Spanned<T>, what: impl Into<String>) -> Error {
        Error::bad_job(what).at(self.place(setting.span()))
    }

    /// Fails if any of these keys is set. `reason` ends the sentence "`key` ...".
    pub fn refuse(&self, keys: &[(&str, Option<Range<usize>>)], reason: &str) -> Result<()> {
        match keys.iter().find_map(|(key, span)| Some((key, span.clone()?))) {
            Some((key, span)) => Err(Error::bad_job(format!("`{key}` {reason}"))
                .at(self.place(span))
                .fix(format!("remove `{key}`"))),
            None => Ok(()),
        }
    }

    /// The setting with each `${VAR}` replaced.
    pub fn expand(&self, setting: &Spanned<String>) -> Result<String> {
        expand_variables(setting.get_ref(), |name| std::env::var(name).ok())
            .map_err(|error| error.at(self.place(setting.span())))
    }

    /// No shell reads a job, so `~/` would quietly be a folder of that name.
    pub fn expand_path(&self, setting: &Spanned<String>) -> Result<String> {
        let path = self.expand(setting)?;
        if path.starts_with("~/") {
            return Err(self
                .error(setting, "`~` is not the home folder here")
                .fix("write ${HOME} in its place"));
        }
        reject_malformed_uri(&path).map_err(|error| error.at(self.place(setting.span())))?;
        Ok(path)
    }

    pub fn path_from(&self, setting: &Setting) -> Option<PathBuf> {
        setting.as_ref().map(|path| resolve(&self.folder, path.get_ref()))
    }

    /// One of a few words, in any letter case.
    pub fn choice<T: Copy>(&self, setting: &Setting, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(setting) = setting else { return Ok(None) };
        let word = setting.get_ref().trim();
        match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
            Some((_, choice)) => Ok(Some(*choice)),
            None => Err(self
                .error(setting, format!("unknown value `{word}`"))
                .fix(suggest(word, choices.iter().map(|(name, _)| name)).unwrap_or_default())),
        }
    }

    pub fn duration(&self, setting: &Setting) -> Result<Option<Duration>> {
        const YEAR: Duration = Duration::from_secs(365 * 86_400);
        let Some(setting) = setting else { return Ok(None) };
        match humantime::parse_duration(setting.get_ref()) {
            Ok(duration) => Ok(Some(duration.min(YEAR))),
            Err(cause) => Err(self
                .error(setting, format!("not a duration: {cause}"))
                .fix(r#"write a number and a unit, such as "90s" or "5m""#)),
        }
    }

    /// A value in shell syntax or Extended JSON, from the `text` of `setting`.
    pub fn value<T>(&self, setting: &Spanned<T>, text: &str, clock: Clock) -> Result<OwnedValue> {
        parse::value(text, Some(clock)).map_err(|cause| {
            // Exact unless the string has TOML escapes; then the key's own line is named.
            let written = self.text.get(setting.span()).unwrap_or_default();
            let start = setting.span().start + written.find(text).map_or(0, |at| at + cause.offset);
            let near: String =
                text.get(cause.offset..).unwrap_or_default().chars().take(24).collect();
            let near = match near.lines().next() {
                Some(near) => format!("near `{near}`"),
                None => "at its end".to_owned(),
            };
            Error::bad_job(format!("{}, {near}", cause.what))
                .at(self.place(start..start))
                .fix(cause.fix)
        })
    }

    /// A document in shell syntax or Extended JSON. An empty one counts as not set.
    pub fn document(&self, setting: &Setting, clock: Clock) -> Result<Option<OwnedDoc>> {
        let Some(setting) = setting.as_ref().filter(|text| !text.get_ref().trim().is_empty())
        else {
            return Ok(None);
        };
        let value = self.value(setting, setting.get_ref(), clock)?;
        if value.kind != Kind::EmbeddedDocument {
            return Err(self
                .error(setting, "this must be a document")
                .fix("write it in braces, such as '{ status: 1 }'"));
        }
        Ok(value.value().as_document().filter(|doc| !doc.is_empty()).map(OwnedDoc::from))
    }
}

/// The places of some keys, for [`TomlText::refuse`].
macro_rules! spans {
    ($table:expr, $($key:ident),+) => {
        &[$((stringify!($key), $table.$key.as_ref().map(toml::Spanned::span))),+]
    };
}
pub(super) use spans;

/// A URI without its `://` would name a local directory, with any password in that name.
pub fn reject_malformed_uri(path: &str) -> Result<()> {
    const SCHEMES: [&str; 8] =
        ["mongodb", "mongodb+srv", "postgres", "postgresql", "mysql", "s3", "az", "gs"];
    let scheme = path.trim_start().split([':', '/']).next().unwrap_or_default();
    let rest = &path.trim_start()[scheme.len()..];
    let has_scheme = SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(scheme))
        && (rest.starts_with(':') || rest.starts_with("//"));
    let has_password = path.split('/').any(|name| {
        !name.contains("{{") && name.split_once('@').is_some_and(|(login, _)| login.contains(':'))
    });
    if path.contains("://") || !(has_scheme || has_password) {
        return Ok(());
    }
    Err(Error::bad_job("this looks like a URI, but it has no `://` after its scheme")
        .fix("write it as scheme://host/…, as in mongodb://host/database or s3://bucket/key"))
}

/// `path` as seen from `folder`, which holds no links, so that a leading `..` can be folded away.
pub fn resolve(folder: &Path, path: &str) -> PathBuf {
    let (mut folder, mut path) = (folder, Path::new(path));
    while let (Ok(rest), Some(parent)) = (path.strip_prefix(".."), folder.parent()) {
        (folder, path) = (parent, rest);
    }
    folder.join(path).components().collect()
}

pub fn flag(setting: &Setting<bool>, default: bool) -> bool {
    setting.as_ref().map_or(default, |flag| *flag.get_ref())
}

fn bad_path(error: Error) -> Error {
    error.with_kind(ErrorKind::BadJob).fix("check the path")
}

fn line_number(before: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', before).count() + 1
}

/// Rewords the TOML reader's message, dropping any value that it quotes.
fn explain(message: &str) -> Error {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let name = quoted.next().unwrap_or_default();
    if message.starts_with("unknown field") {
        Error::bad_job(format!("unknown key `{name}`"))
            .fix(suggest(name, quoted).unwrap_or_else(|| "remove it".to_owned()))
    } else if message.starts_with("missing field") {
        Error::bad_job(format!("`{name}` is missing")).fix(format!("add a [{name}] table"))
    } else if let Some((_, expected)) = message.rsplit_once(", expected ")
        && (message.starts_with("invalid type") || message.starts_with("invalid value"))
    {
        let expected = match expected {
            "u64" | "usize" => "a whole number, 0 or more, without quotes",
            "a nonzero u64" | "a nonzero usize" => "a whole number, 1 or more, without quotes",
            "a boolean" => "true or false, without quotes",
            "a string" => "a string in quotes",
            "a sequence" => r#"a list, such as ["a", "b"]"#,
            table if table.starts_with("struct") => "a table",
            other => other,
        };
        Error::bad_job("this value has the wrong type").fix(format!("write {expected}"))
    } else {
        Error::bad_job(format!("{NOT_TOML}: {}", message.trim_end())).fix(
            "write each key once, as key = \"value\"; put a query in 'single quotes', or in ''' if it spans lines",
        )
    }
}
