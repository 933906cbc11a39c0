//! Where a job keeps its state.

use std::fmt;
use std::path::{Path, PathBuf};

use toml::Spanned;

use super::connection::Connection;
use super::mongo_uri::parse_mongo_uri;
use super::text::{TomlText, reject_malformed_uri, resolve};
use crate::error::{Error, Result};

#[derive(Clone)]
pub enum StatePlace {
    Folder(PathBuf),
    /// A MongoDB database, which several machines can reach.
    Shared(Box<SharedPlace>),
}

#[derive(Clone)]
pub struct SharedPlace {
    pub connection: Connection,
    pub database: String,
}

impl StatePlace {
    /// A relative folder starts at `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        reject_malformed_uri(text)?;
        if !text.contains("://") {
            return Ok(Self::Folder(resolve(folder, text)));
        }
        let uri = parse_mongo_uri(text.trim())?;
        if uri
            .read_preference
            .is_some_and(|preference| preference != mongodb::options::ReadPreference::Primary)
        {
            return Err(Error::bad_job("a state is read from the primary only")
                .fix("take `readPreference` out of the URI"));
        }
        let database = uri.default_database.ok_or_else(|| {
            Error::bad_job("the URI of the state names no database")
                .fix("write it as mongodb://host/database")
        })?;
        let connection = Connection { uri: text.trim().to_owned(), ..Connection::default() };
        Ok(Self::Shared(Box::new(SharedPlace { connection, database })))
    }

    pub(super) fn validate(
        text: &TomlText,
        setting: Option<&Spanned<String>>,
        is_named: bool,
    ) -> Result<Self> {
        let Some(setting) = setting else { return Self::parse("state", &text.folder) };
        let place = Self::parse(&text.expand_path(setting)?, &text.folder)
            .map_err(|error| error.at(text.place(setting.span())))?;
        if place.is_shared() && !is_named {
            return Err(text
                .error(setting, "a job with shared state needs a `name`, since files on other machines may be called the same")
                .fix(r#"add name = "…" at the top, unique among the jobs in that database"#));
        }
        Ok(place)
    }

    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Shared(_))
    }
}

/// Without credentials.
impl fmt::Display for StatePlace {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Folder(folder) => folder.display().fmt(f),
            Self::Shared(place) => write!(f, "the database `{}`", place.database),
        }
    }
}
