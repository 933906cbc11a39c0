//! `verify`: what the source has that the ledger or the target lacks.

use serde::Serialize;
use serde_json::value::RawValue;

use super::args::ReportArgs;
use super::console::{Console, to_json};
use super::layout::number;
use crate::error::Result;
use crate::exit::Exit;
use crate::identity::Key;
use crate::patience::Stop;
use crate::run;

#[derive(Serialize)]
struct Line<'a> {
    job: &'a str,
    missing: u64,
    waiting: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    missing_in_target: Option<u64>,
    missing_ids: Vec<Box<RawValue>>,
}

pub fn verify(console: &Console, ReportArgs { job, json }: ReportArgs) -> Result<Exit> {
    let file = job.read()?;
    let job = file.validate(&Stop::default())?;
    let run::Verdict { missing: unexported, absent, examples, waiting } = run::verify(&file, &job)?;
    let missing = unexported + absent.unwrap_or(0);
    if json {
        let ids = examples.into_iter().map(|(_, identity)| Key(identity.into_id()).to_json());
        console.print(to_json(&Line {
            job: &job.name,
            missing,
            waiting,
            missing_in_target: absent,
            missing_ids: ids.collect(),
        }));
    } else {
        console.print(format_args!(
            "{}: {} missing, {} waiting",
            job.name,
            number(missing),
            number(waiting)
        ));
        examples.iter().for_each(|(collection, identity)| {
            console.print(format_args!("  missing: {identity} of {collection}"))
        });
        if missing > examples.len() as u64 {
            console.print(format_args!("  and {} more", number(missing - examples.len() as u64)));
        }
        if unexported > 0 {
            tracing::info!(
                "{} never exported: `exporter run --sweep --drain` does that",
                number(unexported)
            );
        }
        if let Some(absent @ 1..) = absent {
            tracing::info!(
                "{} exported, but not in the target: `resend` or `reset` writes them again",
                number(absent)
            );
        }
    }
    Ok(if missing > 0 { Exit::Differences } else { Exit::Done })
}
