//! A job that is being put together, and its text: TOML with a comment on each choice.

use super::address::{Address, Secret};
use super::home::Home;
use crate::error::Result;
use crate::job::JobFile;
use crate::patience::Stop;

const HEADING: &str = "\
# An export job. `exporter check` tries both ends, and `exporter run` exports what is new.
# Relative paths start at this file's folder.
";
const SCHEDULE: &str = "
# For `exporter serve`, or for cron and systemd through `exporter schedule`.
# [schedule]
# cron = \"*/15 * * * *\"
# timezone = \"UTC\"
";
/// Fits wherever a secret can stand, also in a list of properties.
const STAND_IN: &str = "not:shown";

#[derive(Clone)]
pub struct Draft {
    pub top: Table,
    pub source: Table,
    pub track: Table,
    pub transforms: Vec<Table>,
    pub target: Table,
}

/// The lines under one heading, and the secrets that they refer to.
#[derive(Clone, Default)]
pub struct Table {
    lines: String,
    secrets: Vec<Secret>,
}

impl Draft {
    /// Exports each of the collection's documents once, to stdout.
    pub fn new(address: &Address, database: Option<&str>, collection: &str) -> Self {
        let mut source = Table::at(address);
        if let Some(database) = database {
            source = source.with("database", database);
        }
        Self {
            top: Table::default(),
            source: source.with("collection", collection),
            track: Table::tracking("_id"),
            transforms: Vec::new(),
            target: Table::stdout(),
        }
    }

    pub fn text(&self) -> String {
        let mut text = HEADING.to_owned();
        if !self.top.lines.is_empty() {
            text += &format!("\n{}", self.top.lines);
        }
        let tables = [("[source]", &self.source), ("[track]", &self.track)]
            .into_iter()
            .chain(self.transforms.iter().map(|table| ("[[transform]]", table)))
            .chain([("[target]", &self.target)]);
        text.extend(tables.map(|(heading, table)| format!("\n{heading}\n{}", table.lines)));
        text + SCHEDULE
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Secret> {
        self.source.secrets.iter().chain(&self.target.secrets)
    }

    /// As a run would, but with the secrets' variables not set yet.
    pub fn validate(&self, home: &Home) -> Result<()> {
        let text = self.secrets().fold(self.text(), |text, secret| {
            text.replace(&format!("${{{}}}", secret.variable), STAND_IN)
        });
        // The job's own folder may not exist yet.
        let name = home.path.file_name().unwrap_or_default();
        let file = JobFile::read_for_library(name.as_ref(), Some(&text));
        file.and_then(|file| file.validate(&Stop::default())).map(drop).map_err(|mut error| {
            // A line number is no use in a file that was never written; its key is.
            error.at = error.at.and_then(|at| Some(at.rsplit_once(": ")?.1.to_owned()));
            error
        })
    }
}

impl Table {
    pub fn at(address: &Address) -> Self {
        let table = Self { lines: String::new(), secrets: address.secrets.clone() };
        let table = table.with("uri", address.uri.as_str());
        match &address.password {
            Some(reference) => table
                .note("Read from the environment on each run.")
                .with("password", reference.as_str()),
            None => table,
        }
    }

    pub fn stdout() -> Self {
        Self::default().note("Standard output.").with("path", "-")
    }

    pub fn files(template: &str) -> Self {
        Self::default()
            .note("May hold {{job}}, {{run}} or {{date}}. A name that is taken gets the run's number.")
            .with("path", template)
    }

    pub fn tracking(field: &str) -> Self {
        let note = match field {
            "_id" => {
                "Each document is exported once. For everything on each run, set mode = \"all\"."
            }
            _ => "A document is exported again whenever this field takes a new value.",
        };
        Self::default().note(note).with("field", field)
    }

    pub fn note(mut self, comment: &'static str) -> Self {
        self.lines += &format!("# {comment}\n");
        self
    }

    pub fn with(mut self, key: &'static str, value: impl Into<toml::Value>) -> Self {
        self.lines += &format!("{key} = {}\n", value.into());
        self
    }
}

/// The names in a list such as `a, b.c`.
pub fn names(list: &str) -> Vec<&str> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).collect()
}
