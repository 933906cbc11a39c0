//! `status`: how each job is doing.

use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use chrono_tz::Tz;
use serde::Serialize;
use serde_json::value::RawValue;

use super::args::{URI_GOES_IN_THE_JOB, existing_job, local_path};
use super::console::{Console, to_json};
use super::layout::{self, NONE, number};
use crate::error::{Error, Result};
use crate::exit::Exit;
use crate::identity::Key;
use crate::job::{self, JobFile};
use crate::patience::Stop;
use crate::run::{self, Outcome};

#[derive(clap::Args)]
pub struct StatusArgs {
    /// A job file or a folder [default: EXPORTER_JOB, else all jobs in . and ./jobs]
    #[arg(value_parser = local_path(URI_GOES_IN_THE_JOB), value_name = "JOB|DIR")]
    path: Option<PathBuf>,
    /// Print JSON to stdout
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct StatusLine {
    job: String,
    enabled: Option<bool>,
    last_result: Option<Outcome>,
    last_run_at: Option<DateTime<Utc>>,
    last_error: Option<String>,
    position: Option<Box<RawValue>>,
    waiting: Option<u64>,
    last_full_sweep: Option<DateTime<Utc>>,
    /// When its `cron` next fires.
    next_run: Option<DateTime<Utc>>,
    continuous: bool,
    /// The node that serves it.
    node: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    shards: Vec<ShardLine>,
    /// Why some of the rest is unknown.
    error: Option<String>,
    #[serde(skip)]
    shown_position: String,
    #[serde(skip)]
    zone: Tz,
}

#[derive(Serialize)]
struct ShardLine {
    position: Option<Box<RawValue>>,
    finished: bool,
}

/// One broken job never hides the others. The exit code is that of the first failure.
pub fn status(console: &Console, StatusArgs { path, json }: StatusArgs) -> Result<Exit> {
    let paths = match path.or_else(job::job_from_environment) {
        Some(folder) if folder.is_dir() => job::jobs_in(&folder),
        Some(file) => vec![existing_job(file)?],
        None => job::nearby_jobs(),
    };
    if paths.is_empty() {
        return Err(
            Error::bad_job("there is no job file there").fix("name a job, or a folder of jobs")
        );
    }
    // Side by side, so that servers that are down cost one wait between them.
    let mut lines = Vec::new();
    for some in paths.chunks(16) {
        std::thread::scope(|scope| {
            let threads: Vec<_> = some.iter().map(|path| scope.spawn(|| status_of(path))).collect();
            lines.extend(threads.into_iter().flat_map(|thread| thread.join()));
        });
    }
    let (lines, errors): (Vec<StatusLine>, Vec<Option<Error>>) = lines.into_iter().unzip();
    if json {
        console.print(to_json(&lines));
    } else {
        console.print(table(&lines));
        for line in &lines {
            line.last_error
                .iter()
                .for_each(|error| tracing::warn!("{}: the last run said: {error}", line.job));
        }
    }
    errors.iter().flatten().for_each(|error| console.report(error));
    Ok(errors.iter().flatten().next().map_or(Exit::Done, Error::exit))
}

fn table(lines: &[StatusLine]) -> String {
    let rows = lines.iter().map(|line| {
        [
            line.job.clone(),
            line.enabled.map_or(NONE, |enabled| if enabled { "yes" } else { "no" }).to_owned(),
            line.last_result.map_or(NONE.to_owned(), |result| result.to_string()),
            layout::time(line.last_run_at, line.zone),
            line.shown_position.clone(),
            line.waiting.map_or("?".to_owned(), number),
            layout::time(line.last_full_sweep, line.zone),
            if line.continuous {
                "continuous".to_owned()
            } else {
                layout::time(line.next_run, line.zone)
            },
            line.node.clone().unwrap_or(NONE.to_owned()),
        ]
    });
    let header = [
        "JOB",
        "ENABLED",
        "RESULT",
        "LAST RUN",
        "POSITION",
        "WAITING",
        "LAST FULL SWEEP",
        "NEXT RUN",
        "NODE",
    ];
    layout::table(header, rows)
}

fn status_of(path: &Path) -> (StatusLine, Option<Error>) {
    let job = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let mut line = StatusLine { job, shown_position: NONE.to_owned(), ..StatusLine::default() };
    let mut fill = || -> Result<()> {
        let file = JobFile::read(path)?;
        (line.job, line.enabled, line.zone) = (file.name.clone(), Some(file.enabled), file.zone);
        let cron = file.schedule.cron.as_ref().filter(|_| file.enabled);
        line.next_run = cron.and_then(|cron| cron.next_after(Utc::now(), file.zone));
        line.continuous = file.schedule.is_continuous;
        let status = run::status(&file)?;
        line.position = status.position.as_ref().map(Key::to_json);
        line.shown_position = layout::position(status.position.as_ref());
        let shard = |(position, finished): &(Option<Key>, bool)| ShardLine {
            position: position.as_ref().map(Key::to_json),
            finished: *finished,
        };
        line.shards = status.shards.iter().map(shard).collect();
        if !line.shards.is_empty() {
            let finished = line.shards.iter().filter(|shard| shard.finished).count();
            line.shown_position = format!("{finished} of {} shards finished", line.shards.len());
        }
        line.node = run::serving_node(&file)?;
        line.last_full_sweep = status.last_full_sweep;
        if let Some(run) = status.recent_runs.into_iter().next() {
            (line.last_result, line.last_run_at, line.last_error) =
                (Some(run.result), Some(run.started_at), run.error);
        }
        // The rest is worth showing even when the source cannot be asked.
        match file.validate(&Stop::default()).and_then(|job| run::waiting(&file, &job)) {
            Ok(waiting) => line.waiting = waiting,
            Err(error) => {
                tracing::warn!("{}: cannot count what is waiting: {}", file.name, error.what);
                line.error = Some(error.what);
            }
        }
        Ok(())
    };
    let error = fill().err();
    line.error = error.as_ref().map(|error| error.what.clone()).or(line.error);
    (line, error)
}
