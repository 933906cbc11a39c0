//! What is still to export. Knows nothing of formats or targets.
//!
//! Invariant: the ledger holds every exported identity above the floor, and all of them are at or
//! below the position. So the forward pass, above the position, can repeat nothing, and the catch-up
//! pass, at or below it, takes exactly what the ledger lacks.

mod changes;
mod checkpoint;
mod files;
mod key_checks;
mod key_reuse;
mod ledger;
mod read;
mod scan;
mod select;
mod split;
mod stragglers;
mod sweep;
mod take;

pub use checkpoint::Checkpoint;
pub use ledger::compact;
pub use select::{Selection, Wishes};
pub use split::split;
pub use sweep::Sweep;

use crate::error::{Error, Result};
use crate::identity::Identity;
use crate::job::{Job, Stream};
use crate::source::{ReachedToken, Source, Trail};
use crate::state::State;
use crate::value::Kind;
use ledger::{Segment, SegmentWriter};
use stragglers::Reader;

/// Follows one stream through one command.
pub struct Tracker<'a> {
    job: &'a Job,
    stream: Stream,
    source: &'a dyn Source,
    state: &'a State,
    pub documents_taken: u64,
    reached_token: ReachedToken,
    trail: Trail,
    pub checkpoint: Checkpoint,
    pub sweep: Sweep,
    /// Replaces `sweep` once the catch-up pass has been taken to its end.
    sweep_when_caught_up: Option<Sweep>,
    taken: SegmentWriter,
    rejected: SegmentWriter,
    retried: SegmentWriter,
    is_retrying: bool,
}

impl<'a> Tracker<'a> {
    pub fn new(
        job: &'a Job,
        stream: &Stream,
        source: &'a dyn Source,
        state: &'a State,
        checkpoint: Option<Checkpoint>,
        sweep: Sweep,
    ) -> Result<Self> {
        let mut tracker = Self {
            job,
            stream: stream.clone(),
            source,
            state,
            documents_taken: 0,
            reached_token: ReachedToken::default(),
            trail: Trail::default(),
            checkpoint: checkpoint.unwrap_or_else(|| Checkpoint::fresh(job, stream)),
            sweep,
            sweep_when_caught_up: None,
            taken: SegmentWriter::default(),
            rejected: SegmentWriter::default(),
            retried: SegmentWriter::default(),
            is_retrying: false,
        };
        tracker.check_incarnation()?;
        for exported in tracker.checkpoint.segments.iter().flat_map(Segment::ends) {
            source.check_key_types(&Identity::decode(exported))?;
        }
        if let Some(storage) = &source.traits().table_storage
            && tracker.detect_key_reuse(storage)?
        {
            return Err(Error::failed("the table has been truncated or recreated: exported keys now belong to other rows")
                .at(&stream.collection)
                .fix("`exporter reset` exports it all again; `exporter resume --adopt` accepts it as the same rows, updated"));
        }
        Ok(tracker)
    }

    fn check_incarnation(&mut self) -> Result<()> {
        let Some(current) = &self.source.traits().incarnation else { return Ok(()) };
        let known = self.checkpoint.incarnation.replace(current.clone());
        if known.is_none_or(|known| known == *current) {
            return Ok(());
        }
        let place = format!("{}.{}", self.job.source.database(), self.stream.collection);
        let place = place.trim_start_matches('.');
        match &self.checkpoint.position {
            _ if self.checkpoint.changes.is_some() => Err(Error::failed("the collection was dropped or replaced, which ends its change stream")
                .at(place)
                .fix("`exporter reset` copies it again as it is now, and brings a database target in line")),
            Some(position) if position.0.kind != Kind::ObjectId => Err(Error::failed("the source has been recreated, or has another `key`, so old keys may mean other records")
                .at(place)
                .fix("`exporter reset` exports it all again; `exporter resume --adopt` accepts it as the same data, restored or moved")),
            Some(_) => {
                tracing::warn!("{place} has been recreated; checking all its keys");
                self.sweep.owe_everything();
                Ok(())
            }
            None => Ok(()),
        }
    }

    fn reader(&self) -> Reader<'a> {
        let segments = self.checkpoint.segments.clone();
        Reader { source: self.source, patience: &self.job.patience, state: self.state, segments }
    }
}
