//! `run`, and what it prints with `--dry-run`.

use super::args::{ReportArgs, shard};
use super::console::Console;
use super::layout::{self, counted, number};
use super::report;
use super::signals::stop_on_signals;
use crate::error::Result;
use crate::exit::Exit;
use crate::job::{Job, JobFile, Shard};
use crate::patience::Stop;
use crate::run::{self, Options};

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    report: ReportArgs,
    /// Show the query, the count and the file name, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Repeat until nothing is left
    #[arg(long)]
    drain: bool,
    /// Take at most N documents in a run, whatever the job says; 0 is no limit
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Check every key at or below the position for stragglers
    #[arg(long)]
    sweep: bool,
    /// First try the documents that earlier runs rejected, as they are now
    #[arg(long, conflicts_with = "dry_run")]
    retry_rejects: bool,
    /// Export only range K, from 0, of N ranges of keys, to spread a first export
    #[arg(long, value_name = "K/N", value_parser = shard, conflicts_with = "dry_run")]
    shard: Option<Shard>,
}

pub fn run(console: &Console, args: RunArgs) -> Result<Exit> {
    let RunArgs { report: ReportArgs { job, json }, drain, sweep, retry_rejects, .. } = args;
    let file = job.read()?;
    if !file.enabled && !args.dry_run {
        tracing::info!("{}: the job is disabled, so nothing was done", file.name);
        return Ok(Exit::Done);
    }
    let stop = if args.dry_run { Stop::default() } else { stop_on_signals()? };
    let mut job = file.validate(&stop)?;
    job.limit = args.limit.map_or(job.limit, |limit| (limit > 0).then_some(limit));
    job.shard = args.shard;
    let options = Options { drain, sweep, retry_rejects, ..Options::default() };
    match args.dry_run {
        true => dry_run(console, &file, &job, options, json).map(|()| Exit::Done),
        false => report::export(console, &file, &job, options, json),
    }
}

fn dry_run(
    console: &Console,
    file: &JobFile,
    job: &Job,
    options: Options,
    json: bool,
) -> Result<()> {
    for plan in run::dry_run(file, job, options)? {
        if json {
            console.print(serde_json::json!({
                "job": job.name, "run": plan.run, "dry_run": true, "query": plan.query, "count": plan.count,
                "late": plan.late, "more": plan.more, "target": plan.destination,
            }));
            continue;
        }
        let late = if plan.late > 0 {
            format!(", {} of them late", number(plan.late))
        } else {
            String::new()
        };
        console.print(format_args!(
            "{}: run {} would export {}{late}\n  query: {}\n  to: {}",
            job.name,
            plan.run,
            counted(plan.count, "document"),
            plan.query,
            layout::path(&plan.destination),
        ));
    }
    Ok(())
}
