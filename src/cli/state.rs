//! `state copy` and `settle`, which change the state by hand.

use super::args::{JobArg, shard};
use crate::error::{IoContext, Result};
use crate::job::{Shard, StatePlace};
use crate::run;

#[derive(clap::Args)]
pub struct CopyArgs {
    #[command(flatten)]
    job: JobArg,
    /// A folder, or mongodb://host/database
    #[arg(long, value_name = "PLACE")]
    to: String,
}

#[derive(clap::Args)]
pub struct SettleArgs {
    #[command(flatten)]
    job: JobArg,
    #[command(flatten)]
    verdict: Verdict,
    /// The shard whose commit it is
    #[arg(long, value_name = "K/N", value_parser = shard)]
    shard: Option<Shard>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Verdict {
    /// Its records arrived: do not export them again
    #[arg(long)]
    delivered: bool,
    /// They did not: the next run exports them
    #[arg(long)]
    lost: bool,
}

pub fn copy(CopyArgs { job, to }: CopyArgs) -> Result<()> {
    let file = job.read()?;
    let here = std::env::current_dir().doing("find the working folder", ".".as_ref())?;
    let place = StatePlace::parse(&to, &here).map_err(|error| error.at("--to"))?;
    let (job, run) = (&file.name, run::copy_state(&file, &place)?);
    let name = if place.is_shared() { format!(", and `name` to {job:?}") } else { String::new() };
    tracing::info!(
        "{job}: the state, up to run {run}, is now also in {place}\n  set `state` to that place{name}, before the job runs again"
    );
    Ok(())
}

pub fn settle(SettleArgs { job, verdict, shard }: SettleArgs) -> Result<()> {
    let file = job.read()?;
    let run = run::settle(&file, shard.map(|shard| shard.index), verdict.delivered)?;
    tracing::info!("{}: run {run} is settled", file.name);
    Ok(())
}
