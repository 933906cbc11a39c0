//! Moves the checkpoint as documents reach the target.

use std::ops::Range;

use super::ledger::{self, Segment, SegmentWriter};
use super::{Checkpoint, Tracker};
use crate::batch::{Batch, Origin};
use crate::error::Result;
use crate::identity::{self, Identity, Key};
use crate::job::Mode;
use crate::state::SegmentId;

impl Tracker<'_> {
    /// Notes that these documents of the batch have gone to the target.
    pub fn take(&mut self, batch: &Batch, documents: Range<usize>) -> Result<()> {
        let Some(last) = documents.clone().last() else { return Ok(()) };
        self.documents_taken += documents.len() as u64;
        if self.job.track.mode == Mode::All {
            return Ok(());
        }
        if self.job.track.is_by_file && batch.origin == Origin::Forward {
            self.trail.take(documents.len(), batch.identities().get(last));
        }
        for identity in documents.map(|document| batch.identities().get(document)) {
            if self.job.track.keeps_ledger {
                self.taken.add(self.state, identity)?;
            }
            if batch.origin == Origin::Retried {
                self.retried.add(self.state, identity)?;
            }
        }
        self.reached(batch.origin)?;
        let key = Key::of(batch.identities().get(last));
        match batch.origin {
            Origin::Retried | Origin::Purged | Origin::End => {}
            Origin::Changed => {
                self.checkpoint.changes.iter_mut().for_each(|changes| changes.token = key.clone())
            }
            Origin::Late => self.sweep.owe_from(key),
            Origin::Forward => self.checkpoint.position = Some(key),
        }
        Ok(())
    }

    /// Notes that a document, which is also taken, was set aside.
    pub fn reject(&mut self, batch: &Batch, document: usize) -> Result<()> {
        let identity = batch.identities().get(document);
        match self.job.track.mode {
            Mode::All => Ok(()),
            Mode::New => self.rejected.add(self.state, identity),
            // What is tried again is the document, not the change.
            Mode::Changes => self
                .rejected
                .add(self.state, &identity::of_id(Identity::decode(identity).into_id().value())),
        }
    }

    /// Notes that the passes before this one have nothing more to give.
    pub fn reached(&mut self, pass: Origin) -> Result<()> {
        if pass > Origin::Retried && std::mem::take(&mut self.is_retrying) {
            self.end_retry()?;
        }
        if let Some(sweep) = self.sweep_when_caught_up.take_if(|_| pass > Origin::Late) {
            self.sweep = sweep;
        }
        if let Some(changes) = self.checkpoint.changes.as_mut().filter(|_| pass > Origin::Purged) {
            changes.is_copying = false;
            // A quiet collection's position must keep up with the oplog.
            if let Some(token) = self.reached_token.get().filter(|_| pass == Origin::End) {
                changes.token = token.clone();
            }
        }
        Ok(())
    }

    /// Queues every rejected document. Those that an unfinished retry did not reach come first, so that
    /// a limit cannot spend each retry on the same documents.
    pub(super) fn begin_retry(&mut self) -> Result<()> {
        let untried = self.take_untried_rejects()?;
        let rejects = &mut self.checkpoint.rejects;
        rejects.retrying = [untried, std::mem::take(&mut rejects.waiting)].concat();
        Ok(())
    }

    /// A rejected document that the retry did not find may match again later, so it goes on waiting.
    fn end_retry(&mut self) -> Result<()> {
        let unfound = self.take_untried_rejects()?;
        let unfound_count: u64 = unfound.iter().map(|segment| segment.count).sum();
        if unfound_count > 0 {
            tracing::warn!(
                "{unfound_count} rejected documents were not retried: they are gone, have another key, or no longer match"
            );
        }
        self.checkpoint.rejects.waiting.extend(unfound);
        Ok(())
    }

    /// Ends the current retry, and returns the documents that it has not taken.
    fn take_untried_rejects(&mut self) -> Result<Vec<Segment>> {
        let rejects = &mut self.checkpoint.rejects;
        let (retrying, mut retried) =
            (std::mem::take(&mut rejects.retrying), std::mem::take(&mut rejects.retried));
        retried.extend(self.retried.finish(self.state)?);
        let mut untried = SegmentWriter::default();
        for identities in self.difference(&retrying, retried) {
            identities?.iter().try_for_each(|identity| untried.add(self.state, identity))?;
        }
        untried.finish(self.state)
    }

    /// Brings the checkpoint up to all that has been taken. Returns the new segments.
    pub fn seal(&mut self) -> Result<Vec<SegmentId>> {
        if !self.job.track.keeps_ledger && !self.job.track.is_by_file {
            self.checkpoint.floor =
                self.checkpoint.position.clone().or(self.checkpoint.floor.take());
            self.checkpoint.segments.clear();
        }
        let segments = self.taken.finish(self.state)?;
        let ids = [ledger::ids(&segments), self.save_bookmarks()?].concat();
        self.checkpoint.rejects.waiting.extend(self.rejected.finish(self.state)?);
        self.checkpoint.rejects.retried.extend(self.retried.finish(self.state)?);
        self.checkpoint.segments.extend(segments);
        Ok(ids)
    }

    /// Bookmarks also move without a document, past files that give none. Returns the new segments.
    pub fn save_bookmarks(&mut self) -> Result<Vec<SegmentId>> {
        let progress = self.checkpoint.files.as_mut();
        progress
            .map_or(Ok(Vec::new()), |progress| progress.save(self.state, self.trail.take_moved()))
    }

    /// `stored` with bookmarks at the start of the new files, if there are any.
    pub fn with_new_seeds(&self, stored: Option<&Checkpoint>) -> Result<Option<Checkpoint>> {
        let Some(bookmarks) = self.trail.new_seeds() else { return Ok(None) };
        let mut checkpoint =
            stored.cloned().unwrap_or_else(|| Checkpoint::fresh(self.job, &self.stream));
        checkpoint.files.get_or_insert_default().save(self.state, bookmarks)?;
        Ok(Some(checkpoint))
    }
}
