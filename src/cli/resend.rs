//! `resend`: finds the run that is meant, and exports its documents again.

use std::collections::BTreeSet;
use std::path::Path;

use super::args::ReportArgs;
use super::console::Console;
use super::report;
use super::signals::stop_on_signals;
use crate::error::{Error, Result};
use crate::exit::Exit;
use crate::job::{Destination, Job, JobFile, NameTemplate};
use crate::run::{self, Options};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("which").args(["run", "file"]).required(true)))]
pub struct ResendArgs {
    #[command(flatten)]
    report: ReportArgs,
    /// The run's number, from `history --all`
    #[arg(long, value_name = "N")]
    run: Option<u64>,
    /// Just this file, by its name or its path
    #[arg(long, value_name = "NAME")]
    file: Option<String>,
}

pub fn resend(console: &Console, args: ResendArgs) -> Result<Exit> {
    let file = args.report.job.read()?;
    let stop = stop_on_signals()?;
    let job = file.validate(&stop)?;
    let options = match args.file {
        Some(name) => options_for(&file, &job, &name).map_err(|error| error.at("--file"))?,
        None => Options { resend: args.run, ..Options::default() },
    };
    let original = run::runs(&file)?.into_iter().find(|(run, _)| Some(run.run) == options.resend);
    let job = match original {
        Some((run, _)) => file.validate_at(&stop, run.logical_time.unwrap_or(run.started_at))?,
        None => job,
    };
    report::export(console, &file, &job, options, args.report.json)
}

/// What writes this file's documents again, and no others.
fn options_for(file: &JobFile, job: &Job, name: &str) -> Result<Options> {
    let from_here = std::path::absolute(name).unwrap_or_default();
    let is_meant = |path: &String| Path::new(path).ends_with(name) || Path::new(path) == from_here;
    let mut runs = run::runs(file)?;
    let has_partitions = has_whole_partitions(job);
    // A partition is known by the name that its own run gave it.
    runs.retain(|(run, files)| {
        !name.is_empty() && files.iter().any(is_meant) && !(has_partitions && run.resent.is_some())
    });
    let originals: BTreeSet<u64> =
        runs.iter().map(|(run, _)| run.resent.unwrap_or(run.run)).collect();
    let files = runs.iter().map(|(_, files)| files).max_by_key(|files| files.len());
    let (files, choose) = (
        files.map_or(&[][..], Vec::as_slice),
        "find the run in `exporter history --all`, and give its number to --run",
    );
    let meant: Vec<usize> = (0..files.len()).filter(|&place| is_meant(&files[place])).collect();
    let again = |run, only_file| Ok(Options { resend: Some(run), only_file, ..Options::default() });
    match (&Vec::from_iter(originals)[..], &meant[..]) {
        ([], _) => Err(Error::bad_job("no run in the log wrote a file of this name").fix(choose)),
        (&[run], &[place]) if has_partitions => again(run, Some(place)),
        (&[run], _) if files.len() == 1 => again(run, None),
        ([run], [_, _, ..]) => {
            Err(Error::bad_job(format!("run {run} wrote several files of this name"))
                .fix("give the file's folder too"))
        }
        ([run], _) => Err(Error::bad_job(format!(
            "run {run} wrote {} files, and can only be sent again as a whole",
            files.len()
        ))
        .fix(format!("use --run {run}, and discard the new copies of the files that you have"))),
        ([first, .., last], _) => Err(Error::bad_job(format!(
            "several runs, from {first} to {last}, wrote a file of this name"
        ))
        .fix(choose)),
    }
}

/// Whether a record's own fields alone say which of a run's files it is in.
fn has_whole_partitions(job: &Job) -> bool {
    let Destination::Files(files) = &job.target.destination else { return false };
    let by_fields = |name: &NameTemplate| !name.fields().is_empty() && !name.depends_on_contents();
    files.name.as_ref().is_some_and(by_fields)
        && !files.has_parts()
        && job.is_one_stream()
        && !job.has_several_outputs()
}
