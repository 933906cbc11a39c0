//! `check`: whether a job is valid, and what would make it better.

use serde_json::json;

use super::args::ReportArgs;
use super::console::Console;
use crate::error::Result;
use crate::patience::Stop;
use crate::run;

pub fn check(console: &Console, ReportArgs { job, json }: ReportArgs) -> Result<()> {
    let file = job.read()?;
    let checked = file.validate(&Stop::default()).and_then(|job| run::check(&file, &job));
    if json {
        let findings: Vec<_> = match &checked {
            Ok(warnings) => warnings
                .iter()
                .map(|warning| json!({ "level": "warning", "message": warning.message, "fix": warning.fix }))
                .collect(),
            Err(error) => vec![json!({ "level": "error", "message": error.what, "at": error.at, "fix": error.fix })],
        };
        console.print(json!({ "job": file.name, "ok": checked.is_ok(), "findings": findings }));
        return checked.map(drop);
    }
    let warnings = checked?;
    console
        .print(format_args!("{}: the job is valid, and both its ends can be reached", file.name));
    for warning in warnings {
        console.print(format_args!("warning: {}\n  fix: {}", warning.message, warning.fix));
    }
    Ok(())
}
