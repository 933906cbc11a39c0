//! `schedule`: a ready entry for another scheduler. Each scheduler is one file.

mod crontab;
mod kubernetes;
mod systemd;

use std::path::Path;

use chrono_tz::Tz;

use super::args::JobArg;
use super::console::Console;
use crate::error::{Error, IoContext, Result};
use crate::exit::Exit;
use crate::job::{JobFile, Shard};

/// A run that found the job running already is no failure.
const BUSY: u8 = Exit::Busy.code();

#[derive(clap::Args)]
pub struct ScheduleArgs {
    #[command(flatten)]
    job: JobArg,
    /// The scheduler to write for
    #[arg(long = "as", value_enum)]
    scheduler: Scheduler,
    /// The time zone of the machine whose crontab it is [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    cron_zone: Option<Tz>,
    /// For Kubernetes: the image that the Dockerfile built [default: exporter:VERSION]
    #[arg(long)]
    image: Option<String>,
    /// For Kubernetes: also print a Job that spreads the first export over this many pods
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=i64::from(Shard::MOST)))]
    shards: Option<u32>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Scheduler {
    Crontab,
    Systemd,
    Kubernetes,
}

/// What every scheduler has to be told.
struct Task {
    file: JobFile,
    /// The job's name, in characters that need no quoting anywhere.
    label: String,
    program: String,
    arguments: Vec<String>,
    /// The names of the environment variables that a run needs.
    variables: Vec<String>,
}

pub fn schedule(console: &Console, args: ScheduleArgs) -> Result<()> {
    let is_for_kubernetes = matches!(args.scheduler, Scheduler::Kubernetes);
    if !is_for_kubernetes && (args.image.is_some() || args.shards.is_some()) {
        return Err(Error::bad_job("--image and --shards apply only to Kubernetes")
            .fix("leave them out, or use `--as kubernetes`"));
    }
    let path = args.job.path()?;
    let task = Task::of(&path)?;
    let entry = match args.scheduler {
        Scheduler::Crontab => crontab::entry(&task, args.cron_zone),
        Scheduler::Systemd => systemd::units(&task),
        Scheduler::Kubernetes => kubernetes::manifests(&task, args.image.as_deref(), args.shards),
    };
    let placed = |error: Error| if error.at.is_some() { error } else { error.at(path.display()) };
    console.print(entry.map_err(placed)?);
    if !task.file.enabled {
        tracing::warn!("the job is disabled, so its runs do nothing until `exporter enable`");
    }
    if task.file.writes_to_stdout() {
        tracing::warn!("the job writes to stdout, so its data would go to the scheduler's log");
    }
    Ok(())
}

impl Task {
    fn of(path: &Path) -> Result<Self> {
        let (file, variables) = JobFile::read_with_variables(path)?;
        if file.schedule.is_continuous {
            return Err(Error::bad_job("a continuous job has no times to give to a scheduler")
                .at(path.display())
                .fix("run its folder with `exporter serve`, or replace `continuous` with `cron`"));
        }
        let program = std::env::current_exe().doing("find this program", Path::new("exporter"))?;
        let mut arguments = vec!["run".to_owned(), "--quiet".to_owned()];
        arguments.extend(file.schedule.drains.then(|| "--drain".to_owned()));
        arguments.push(text_of(&file.path)?);
        Ok(Self {
            label: file.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"),
            program: text_of(&program)?,
            variables: variables.into_iter().collect(),
            arguments,
            file,
        })
    }

    /// The command line, unquoted.
    fn words(&self) -> impl Iterator<Item = &str> {
        [&self.program].into_iter().chain(&self.arguments).map(String::as_str)
    }
}

fn text_of(path: &Path) -> Result<String> {
    path.to_str().map(str::to_owned).ok_or_else(|| {
        Error::bad_job("this path is not UTF-8").at(path.display()).fix("rename or move it")
    })
}

fn no_schedule() -> Error {
    Error::bad_job("the job does not say when to run")
        .fix(r#"add a [schedule] table with a line such as cron = "*/15 * * * *""#)
}

/// Whether a shell and systemd both take `word` as it stands.
fn is_plain(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
}

/// Ascending values with commas between them, and `through` in each stretch of three or more.
fn list(values: &[u32], through: &str, spell: impl Fn(u32) -> String) -> String {
    let stretches = values.chunk_by(|a, b| a + 1 == *b).flat_map(|stretch| match stretch {
        [first, _, .., last] => vec![format!("{}{through}{}", spell(*first), spell(*last))],
        few => few.iter().copied().map(&spell).collect(),
    });
    stretches.collect::<Vec<_>>().join(",")
}
