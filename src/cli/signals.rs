//! Turns SIGINT and SIGTERM into a request to stop.

use tokio::signal::unix::{SignalKind, signal};

use crate::error::{Error, Result};
use crate::exit::Exit;
use crate::patience::{Stop, runtime};

/// The first SIGINT or SIGTERM asks for a clean stop. A second ends the process, which is safe too.
pub fn stop_on_signals() -> Result<Stop> {
    let runtime = runtime()?;
    let _inside = runtime.enter();
    let listen = |kind| {
        signal(kind).map_err(|cause| Error::failed(format!("cannot handle signals: {cause}")))
    };
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let stop = Stop::default();
    let asked = stop.clone();
    runtime.spawn(async move {
        for _ in 0..2 {
            tokio::select! {
                _ = interrupt.recv() => asked.request(),
                _ = terminate.recv() => asked.request(),
            }
        }
        std::process::exit(Exit::Failed.code().into());
    });
    Ok(stop)
}
