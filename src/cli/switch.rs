//! `enable` and `disable`.

use super::args::JobArg;
use crate::error::Result;

pub fn switch(job: JobArg, enabled: bool) -> Result<()> {
    let file = job.read()?;
    file.set_enabled(enabled)?;
    tracing::info!("{}: the job is {}", file.name, if enabled { "enabled" } else { "disabled" });
    Ok(())
}
