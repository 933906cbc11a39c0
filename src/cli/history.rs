//! `history`: the resume points, or the log of runs.

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::value::RawValue;

use super::args::ReportArgs;
use super::console::{Console, to_json};
use super::layout::{self, number};
use crate::error::Result;
use crate::identity::Key;
use crate::job::JobFile;
use crate::run::{self, Counts, Outcome};

#[derive(clap::Args)]
pub struct HistoryArgs {
    #[command(flatten)]
    report: ReportArgs,
    /// List the last 1,000 runs instead
    #[arg(long)]
    all: bool,
}

#[derive(Serialize)]
struct PointLine<'a> {
    point: usize,
    run: u64,
    finished_at: DateTime<Utc>,
    position: Option<Box<RawValue>>,
    written: u64,
    files: &'a [String],
    current: bool,
}

#[derive(Serialize)]
struct RunLine<'a> {
    run: u64,
    started_at: DateTime<Utc>,
    finished_at: Option<DateTime<Utc>>,
    result: Outcome,
    error: Option<&'a str>,
    #[serde(flatten)]
    counts: Counts,
    position: Option<Box<RawValue>>,
    files: &'a [String],
    resent: Option<u64>,
}

pub fn history(console: &Console, HistoryArgs { report, all }: HistoryArgs) -> Result<()> {
    let list = if all { runs } else { points };
    list(console, &report.job.read()?, report.json)
}

fn points(console: &Console, file: &JobFile, json: bool) -> Result<()> {
    let points = run::points(file)?;
    let numbered = points.iter().zip(1..);
    if json {
        let lines = numbered.map(|(point, number)| PointLine {
            point: number,
            run: point.run,
            finished_at: point.finished_at,
            position: point.position.as_ref().map(Key::to_json),
            written: point.written,
            files: &point.files,
            current: point.is_current,
        });
        console.print(to_json(&lines.collect::<Vec<_>>()));
    } else if points.is_empty() {
        console.print(format_args!("{} has no resume points yet", file.name));
    } else {
        let rows = numbered.map(|(point, place)| {
            [
                format!("{place}{}", if point.is_current { " *" } else { "" }),
                point.run.to_string(),
                layout::time(Some(point.finished_at), file.zone),
                layout::position(point.position.as_ref()),
                number(point.written),
                layout::files(&point.files),
            ]
        });
        console.print(layout::table(
            ["POINT", "RUN", "FINISHED", "POSITION", "WRITTEN", "FILES"],
            rows,
        ));
        if points.iter().any(|point| point.is_current) {
            tracing::info!("* the next run starts here");
        }
    }
    Ok(())
}

fn runs(console: &Console, file: &JobFile, json: bool) -> Result<()> {
    let runs = run::runs(file)?;
    if json {
        let lines = runs.iter().map(|(run, files)| RunLine {
            run: run.run,
            started_at: run.started_at,
            finished_at: run.finished_at,
            result: run.result,
            error: run.error.as_deref(),
            counts: run.counts,
            position: run.position.as_ref().map(Key::to_json),
            files,
            resent: run.resent,
        });
        console.print(to_json(&lines.collect::<Vec<_>>()));
    } else if runs.is_empty() {
        console.print(format_args!("{} has not run yet", file.name));
    } else {
        let rows = runs.iter().map(|(run, files)| {
            let weekday = run.started_at.with_timezone(&file.zone).format("%a");
            [
                layout::run(run),
                format!("{weekday} {}", layout::time(Some(run.started_at), file.zone)),
                run.result.to_string(),
                number(run.counts.written),
                number(run.counts.late),
                layout::position(run.position.as_ref()),
                run.error.clone().unwrap_or_else(|| layout::files(files)),
            ]
        });
        let header = ["RUN", "STARTED", "RESULT", "WRITTEN", "LATE", "POSITION", "FILES OR ERROR"];
        console.print(layout::table(header, rows));
    }
    Ok(())
}
