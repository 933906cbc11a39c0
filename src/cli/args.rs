//! The arguments that several commands take.

use std::path::{Path, PathBuf};

use clap::Args;
use clap::builder::{PathBufValueParser, TypedValueParser};

use crate::disk;
use crate::error::{Error, Result, suggest};
use crate::job::{self, JobFile, Shard};

pub const URI_GOES_IN_THE_JOB: &str = "put the URI in a job file, and name that file";

#[derive(Args)]
pub struct JobArg {
    /// The job file [default: EXPORTER_JOB, else the only job in . and ./jobs]
    #[arg(value_parser = local_path(URI_GOES_IN_THE_JOB), value_name = "JOB")]
    path: Option<PathBuf>,
}

#[derive(Args)]
pub struct ReportArgs {
    #[command(flatten)]
    pub job: JobArg,
    /// Print JSON to stdout
    #[arg(long)]
    pub json: bool,
}

impl JobArg {
    pub fn path(self) -> Result<PathBuf> {
        match self.path {
            Some(path) => existing_job(path),
            None => job::implied_job().inspect(|path| tracing::info!("using {}", path.display())),
        }
    }

    pub fn read(self) -> Result<JobFile> {
        JobFile::read(&self.path()?)
    }
}

/// A job's name, or its folder, is easily typed for its path. The error offers the jobs nearby.
pub fn existing_job(path: PathBuf) -> Result<PathBuf> {
    let (what, mut jobs) = match path.try_exists() {
        _ if path.is_dir() => ("this is a folder, not a job file", job::jobs_in(&path)),
        Ok(false) => ("there is no such job file", job::jobs_in(disk::folder_of(&path))),
        _ => return Ok(path),
    };
    if jobs.is_empty() {
        jobs = job::nearby_jobs();
    }
    let fix = suggest(&path.to_string_lossy(), jobs.iter().map(|job| job.to_string_lossy()));
    let fix = fix.unwrap_or("check the path; `exporter init` writes a new job".into());
    Err(Error::bad_job(what).at(path.display()).fix(fix))
}

/// `advice` says where a URI does belong.
pub fn local_path(advice: &'static str) -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(move |path| refuse_uri(&path, advice).map(|()| path))
}

/// Errors quote a path, so a URI, which may hold a password, is not let in as one.
pub fn refuse_uri(path: &Path, advice: &str) -> Result<()> {
    match path.to_string_lossy().contains("://") {
        true => Err(Error::bad_job("a URI stands where a path belongs").fix(advice)),
        false => Ok(()),
    }
}

pub fn shard(text: &str) -> Result<Shard, String> {
    let numbers =
        text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    let shard = numbers.map(|(index, count)| Shard { index, count });
    shard.filter(|shard| shard.index < shard.count && shard.count <= Shard::MOST).ok_or_else(|| {
        format!("write K/N, with K from 0 to N - 1 and N at most {}, as in 0/4", Shard::MOST)
    })
}
