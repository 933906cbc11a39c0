//! How long a run waits and retries, and how it is told to stop.
//!
//! The rest of the crate is synchronous. Drivers' futures run here, on one shared runtime.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::error::{Error, ErrorKind, Result};

pub fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: OnceLock<std::io::Result<Runtime>> = OnceLock::new();
    RUNTIME
        .get_or_init(|| {
            tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()
        })
        .as_ref()
        .map_err(|cause| Error::failed(format!("cannot start threads: {cause}")))
}

/// A request to stop, shared by all the threads of a command.
#[derive(Clone, Debug, Default)]
pub struct Stop(watch::Sender<Option<Error>>);

impl Stop {
    /// As a signal does. It cannot be withdrawn.
    pub fn request(&self) {
        self.0.send_replace(Some(stopped()));
    }

    /// Wakes the other threads after a failure in one. They all report that failure, unless a
    /// final one follows it.
    pub fn request_for(&self, error: &Error) {
        self.0.send_modify(|reason| {
            if reason.as_ref().is_none_or(|earlier| is_final(error) && !is_final(earlier)) {
                *reason = Some(error.clone());
            }
        });
    }

    /// Lets the command go on after a failure that is not final.
    pub fn withdraw(&self) {
        self.0.send_modify(|reason| _ = reason.take_if(|error| !is_final(error)));
    }

    pub fn check(&self) -> Result<()> {
        self.0.borrow().clone().map_or(Ok(()), Err)
    }

    /// Wakes early if a stop is requested.
    pub fn sleep(&self, time: Duration) {
        if let Ok(runtime) = runtime() {
            runtime.block_on(async { _ = tokio::time::timeout(time, self.requested()).await });
        }
    }

    async fn requested(&self) -> Error {
        // The sender is `self`, so the channel cannot close.
        let _ = self.0.subscribe().wait_for(Option::is_some).await;
        self.check().err().unwrap_or_else(stopped)
    }
}

/// A signal or a lost lease, which no retry may clear.
fn is_final(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Stopped | ErrorKind::Busy)
}

fn stopped() -> Error {
    Error::new(ErrorKind::Stopped, "stopped by a signal")
        .fix("run again: it goes on from the last finished commit")
}

#[derive(Clone, Debug)]
pub struct Patience {
    /// The longest wait for any one reply.
    pub timeout: Duration,
    pub retry_for: Duration,
    pub stop: Stop,
}

impl Patience {
    /// Waits for one reply from `server`. `reply` is dropped on a timeout or a stop.
    pub fn wait<T>(&self, server: &str, reply: impl Future<Output = T>) -> Result<T> {
        runtime()?.block_on(async {
            tokio::select! {
                biased;
                reason = self.stop.requested() => Err(reason),
                reply = reply => Ok(reply),
                () = tokio::time::sleep(self.timeout) => Err(self.timed_out(server)),
            }
        })
    }

    /// Like [`Self::wait`], for a future that must not be dropped half-way.
    pub fn wait_detached<T: Send + 'static>(
        &self,
        server: &str,
        reply: impl Future<Output = T> + Send + 'static,
    ) -> Result<T> {
        self.wait(server, runtime()?.spawn(reply))?
            .map_err(|cause| Error::failed(format!("the driver failed: {cause}")).at(server))
    }

    /// Repeats `attempt` while it meets passing faults, for at most `retry_for`.
    pub fn retry<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let mut backoff = Backoff::default();
        loop {
            match attempt() {
                Ok(value) => return Ok(value),
                Err(error) => backoff.pause(self, error)?,
            }
        }
    }

    fn timed_out(&self, server: &str) -> Error {
        let timeout = humantime::format_duration(self.timeout);
        Error::new(ErrorKind::Passing, format!("timed out: no reply within {timeout}"))
            .at(server)
            .fix("check the server's load and the job's indexes, or raise `timeout`")
    }
}

/// The pauses within one outage.
#[derive(Default)]
pub struct Backoff {
    since: Option<Instant>,
    attempts: u32,
}

impl Backoff {
    /// Sleeps before the next attempt, or gives `error` back when there should be none.
    pub fn pause(&mut self, patience: &Patience, error: Error) -> Result<()> {
        let spent = self.since.get_or_insert_with(Instant::now).elapsed();
        let left = patience.retry_for.saturating_sub(spent);
        if !error.is_passing() {
            return Err(error);
        }
        patience.stop.check()?;
        if left.is_zero() {
            return Err(error.given_up());
        }
        let pause = Duration::from_millis(50 << self.attempts.min(6)).min(left);
        self.attempts += 1;
        tracing::warn!("{}; trying again in {} ms", error.what, pause.as_millis());
        patience.stop.sleep(pause);
        patience.stop.check()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_never_clears_a_lost_lease() {
        let transient = Error::new(ErrorKind::Passing, "lost the connection");
        let lost_lease = Error::new(ErrorKind::Busy, "another process has taken the job over");
        for errors in [[&transient, &lost_lease], [&lost_lease, &transient]] {
            let stop = Stop::default();
            errors.into_iter().for_each(|error| stop.request_for(error));
            stop.withdraw();
            assert_eq!(stop.check().unwrap_err().kind, ErrorKind::Busy);
        }
    }
}
