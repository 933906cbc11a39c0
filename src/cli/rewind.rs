//! `resume` and `reset`: where the next run starts.

use chrono::Utc;

use super::args::JobArg;
use crate::error::{Error, Result};
use crate::identity::Key;
use crate::job::JobFile;
use crate::run::{self, Rewind};
use crate::value::Kind;
use crate::value::parse::{self, Clock};

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    job: JobArg,
    #[command(flatten)]
    start: Start,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Start {
    /// Start where point N of `history` ended
    #[arg(long, value_name = "N")]
    point: Option<usize>,
    /// Export everything above this key, such as 'ObjectId("…")', and nothing else
    #[arg(long, value_name = "VALUE", allow_negative_numbers = true)]
    after: Option<String>,
    /// Accept a restored or moved collection as the same one
    #[arg(long)]
    adopt: bool,
}

#[derive(clap::Args)]
pub struct ResetArgs {
    #[command(flatten)]
    job: JobArg,
    /// Only this collection
    #[arg(long, value_name = "NAME")]
    collection: Option<String>,
    /// Only this script
    #[arg(long, value_name = "NAME")]
    script: Option<String>,
}

pub fn resume(ResumeArgs { job, start }: ResumeArgs) -> Result<()> {
    let file = job.read()?;
    let to = match (start.point, start.after) {
        (Some(point), _) => Rewind::Point(point),
        (None, Some(text)) => Rewind::After(key(&file, &text)?),
        (None, None) => Rewind::Adopt,
    };
    rewind(&file, to)
}

pub fn reset(ResetArgs { job, collection, script }: ResetArgs) -> Result<()> {
    rewind(&job.read()?, Rewind::Fresh { collection, script })
}

fn rewind(file: &JobFile, to: Rewind) -> Result<()> {
    let part = match &to {
        Rewind::Fresh { collection, script } => collection.iter().chain(script).cloned().collect(),
        _ => Vec::new(),
    };
    match run::rewind(file, to)? {
        _ if !part.is_empty() => tracing::info!(
            "{}: the next run starts {} from the beginning",
            file.name,
            part.join(" through ")
        ),
        Some(position) => tracing::info!("{}: the next run starts after {position}", file.name),
        None => tracing::info!("{}: the next run starts from the beginning", file.name),
    }
    Ok(())
}

fn key(file: &JobFile, text: &str) -> Result<Key> {
    let value = parse::value(text, Some(Clock { now: Utc::now(), zone: file.zone }));
    match value {
        Ok(value) if value.kind != Kind::Array => Ok(Key(value)),
        Ok(_) => Err(Error::bad_job("an array is not a key").at("--after").fix("give one value")),
        Err(cause) => Err(Error::bad_job(cause.what).at("--after").fix(cause.fix)),
    }
}
