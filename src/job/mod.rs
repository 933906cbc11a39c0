//! Turns a TOML file into a validated [`Job`]. Reads only its own files.

mod bucket;
mod combinations;
mod connection;
mod cron;
mod deploy;
mod exposure;
mod field_path;
mod fields;
mod file_source;
mod files;
mod find;
mod mongo_target;
mod mongo_uri;
mod name;
mod raw;
mod schedule;
mod schema;
mod script;
mod source;
mod sql_source;
mod stage_flow;
mod state;
mod streams;
mod switch;
mod target;
mod text;
mod track;
mod transform;
mod variables;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::{DateTime, Utc};
use chrono_tz::Tz;

pub use bucket::{BucketSpec, Cloud, Endpoint, is_plain_name};
pub use connection::{Connection, SqlDialect};
pub use deploy::SECRET_ENDINGS;
pub use fields::FieldPlaceholders;
pub use file_source::{CellType, FileSpec, Place, Reading};
pub use files::{Compression, CsvSpec, FilesSpec, FormatName, FormatSpec, IfExists, Kinds};
pub use find::{implied_job, is_job, job_from_environment, jobs_in, nearby_jobs, toml_files};
pub use mongo_target::{BulkSpec, MongoTargetSpec, Verb};
pub use mongo_uri::parse_mongo_uri;
pub use name::{NameFacts, NameTemplate};
pub use schedule::Schedule;
pub use schema::json_schema;
pub use script::ScriptSpec;
pub use source::{Collections, MongoSpec, SourceSpec};
pub use sql_source::{PinnedType, SqlSourceSpec};
pub use state::{SharedPlace, StatePlace};
pub use streams::{Stream, Writers};
pub use target::{Destination, EXPIRES_AT, Metadata, SchemaLanguage, SqlSpec, TargetSpec};
pub use track::{Mode, TrackSpec};
pub use transform::{Action, Assignment, Mask, MaskKey, TransformSpec};
pub use variables::expand_variables;

use crate::error::Result;
use crate::patience::{Patience, Stop};
use crate::value::parse::Clock;
use raw::RawJob;
use text::TomlText;

/// More threads than this only wait for the one cursor.
const MAX_AUTOMATIC_THREADS: usize = 8;
const MAX_THREADS: usize = 64;

/// A job file, checked as far as finding its state needs. Listing history takes no secrets.
pub struct JobFile {
    pub name: String,
    /// Absolute.
    pub path: PathBuf,
    pub state: StatePlace,
    /// The node that serves it while that is up.
    pub node: Option<String>,
    pub enabled: bool,
    pub keep_points: usize,
    pub zone: Tz,
    pub schedule: Schedule,
    text: TomlText,
    raw: RawJob,
}

/// Everything that a run needs to know.
pub struct Job {
    pub name: String,
    pub source: SourceSpec,
    pub source_metadata: Metadata,
    pub limit: Option<u64>,
    pub track: TrackSpec,
    pub scripts: Vec<ScriptSpec>,
    pub transforms: Vec<TransformSpec>,
    pub target: TargetSpec,
    /// Set if failing records are set aside there, instead of stopping the run.
    pub rejects: Option<FilesSpec>,
    /// For temporary files: the state's, if it has one, since the system's may be in memory.
    pub scratch_folder: PathBuf,
    pub patience: Patience,
    pub parallelism: usize,
    pub is_continuous: bool,
    pub has_shared_state: bool,
    pub shard: Option<Shard>,
    pub clock: Clock,
    computes_fields: bool,
}

/// One of `count` ranges of keys, from 0.
#[derive(Clone, Copy)]
pub struct Shard {
    pub index: u32,
    pub count: u32,
}

impl Shard {
    /// Merging holds the locks of all at once.
    pub const MOST: u32 = 128;
}

impl JobFile {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(TomlText::read(path)?)
    }

    /// With `contents` in place of the file's. A job with no `[source]` takes a program's values.
    pub fn read_for_library(path: &Path, contents: Option<&str>) -> Result<Self> {
        let mut text = contents
            .map_or_else(|| TomlText::read(path), |text| TomlText::of(path, text.into()))?;
        if !text.parse::<toml::Table>()?.contains_key("source") {
            text.append("\n[source]\npath = '-'\n");
        }
        Self::parse(text)
    }

    fn parse(mut text: TomlText) -> Result<Self> {
        let raw: RawJob = text.parse()?;
        text.zone = schedule::zone(&text, &raw.schedule)?;
        let name = name(&text, &raw)?;
        Ok(Self {
            state: StatePlace::validate(&text, raw.state.as_ref(), raw.name.is_some())?,
            node: raw.node.clone().map(toml::Spanned::into_inner),
            path: text.folder.join(text.path.file_name().unwrap_or_default()),
            enabled: text::flag(&raw.enabled, true),
            schedule: Schedule::validate(&text, &raw.schedule)?,
            keep_points: raw.keep_points.map_or(5, NonZeroUsize::get),
            zone: text.zone,
            name,
            text,
            raw,
        })
    }

    /// Relative dates in the job are fixed now, so a job serves one command.
    pub fn validate(&self, stop: &Stop) -> Result<Job> {
        self.validate_at(stop, Utc::now())
    }

    /// With relative dates as they were at `now`.
    pub fn validate_at(&self, stop: &Stop, now: DateTime<Utc>) -> Result<Job> {
        let (text, raw) = (&self.text, &self.raw);
        let clock = Clock { now, zone: self.zone };
        let track =
            TrackSpec::validate(text, &raw.track, raw.source.get_ref().path.is_some(), clock)?;
        let source = SourceSpec::validate(text, &raw.source, track.mode, clock)?;
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let mut job = Job {
            source_metadata: Metadata::new(
                text,
                &raw.source.get_ref().include_ttl,
                &raw.source.get_ref().last_write_field,
            )?,
            name: self.name.clone(),
            limit: raw.source.get_ref().limit.filter(|&limit| limit > 0),
            scripts: ScriptSpec::validate_all(text, &raw.script)?,
            transforms: TransformSpec::validate_all(text, &raw.transform)?,
            target: TargetSpec::validate(text, &raw.target, track.mode, clock)?,
            rejects: rejects(text, raw)?,
            scratch_folder: match &self.state {
                StatePlace::Folder(folder) => folder.clone(),
                StatePlace::Shared(_) => std::env::temp_dir(),
            },
            has_shared_state: self.state.is_shared(),
            shard: None,
            patience: Patience {
                timeout: text.duration(&raw.timeout)?.unwrap_or(Duration::from_secs(300)),
                retry_for: text.duration(&raw.retry_for)?.unwrap_or(Duration::from_secs(60)),
                stop: stop.clone(),
            },
            parallelism: raw
                .parallelism
                .map_or(cores.min(MAX_AUTOMATIC_THREADS), |threads| threads.get().min(MAX_THREADS)),
            is_continuous: self.schedule.is_continuous,
            computes_fields: self.computes_fields(),
            source,
            track,
            clock,
        };
        job.track.field.hides_ids = job.hides_keys();
        bucket::check_keys(text, raw, &job)?;
        job.check_combinations().map_err(|error| error.at(text.path.display()))?;
        Ok(job)
    }
}

impl Job {
    /// What the placeholders stand for at the start of a run.
    pub fn name_facts(&self, run: u64, start: DateTime<Utc>) -> NameFacts {
        let collection = self.source.only_collection().unwrap_or_default();
        NameFacts {
            output: if self.scripts.is_empty() { collection } else { "" }.to_owned(),
            job: self.name.clone(),
            database: self.source.database().to_owned(),
            collection: collection.to_owned(),
            run,
            start: start.with_timezone(&self.clock.zone).fixed_offset(),
            part: 1,
            shard: self.shard.map(|shard| shard.index),
            ..NameFacts::default()
        }
    }
}

fn name(text: &TomlText, raw: &RawJob) -> Result<String> {
    let Some(setting) = &raw.name else {
        return Ok(text.path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
    };
    file_name_part(text, setting)
}

fn file_name_part(text: &TomlText, setting: &toml::Spanned<String>) -> Result<String> {
    let name = setting.get_ref();
    let is_bad = |c: char| c.is_control() || c == '/' || c == '\\';
    if name.is_empty() || name.len() > 128 || name.starts_with('.') || name.contains(is_bad) {
        return Err(text
            .error(setting, "this name cannot be part of a file name")
            .fix("use up to 128 characters, with no slash and no leading dot"));
    }
    Ok(name.clone())
}

fn sets_failures_aside(text: &TomlText, raw: &RawJob) -> Result<bool> {
    Ok(text.choice(&raw.on_error, &[("stop", false), ("reject", true)])? == Some(true))
}

fn rejects(text: &TomlText, raw: &RawJob) -> Result<Option<FilesSpec>> {
    let (true, Some(on_error)) = (sets_failures_aside(text, raw)?, &raw.on_error) else {
        return Ok(None);
    };
    let template = raw.rejects.as_ref().map(|path| text.expand_path(path)).transpose()?;
    let template = template.as_deref().unwrap_or("rejects/{{job}}-{{run}}.jsonl");
    let setting = raw.rejects.as_ref().unwrap_or(on_error);
    let target = raw.target.get_ref();
    let connection = Connection::resolve(text, &target.connection, &target.into())?;
    FilesSpec::beside_target(text, setting, template, IfExists::Append, &connection).map(Some)
}
