//! Whole states that release 0.1.0 wrote, each with its target. Every later version must continue
//! them with nothing lost or repeated, so an existing fixture is never recorded again.
//!
//! To record a new one, run its test with `TESTED_BINARY` set to a debug build of the release.

mod interrupted_commits;
mod jobs;
mod snapshot;
