//! Reads what was selected, pass by pass, or what an earlier run took.

use super::ledger::{self, Segment};
use super::{Selection, Tracker, files, stragglers};
use crate::batch::{ByteList, Origin};
use crate::error::Result;
use crate::job::Mode;
use crate::source::{Batches, KeyRange, Scan, same_ids};
use crate::state::SegmentId;

impl<'a> Tracker<'a> {
    /// The selected documents: stragglers, then new ones. At most `expected` will be taken.
    pub fn read(&self, selection: &Selection, expected: Option<u64>) -> Batches<'a> {
        let reader = self.reader();
        let stragglers = selection.catch_up.clone().map(|range| reader.stragglers(range));
        let new = selection.forward.clone().map(|range| {
            reader.scan(Scan {
                expected,
                is_long: self.checkpoint.position.is_none(),
                ..Scan::documents(range)
            })
        });
        let rejects = selection.rejects.then(|| self.read_rejects());
        let trail = (self.job.track.mode != Mode::All).then(|| self.trail.clone());
        let files = self
            .source
            .whole_files()
            .zip(selection.files.clone())
            .map(|(source, plan)| source.read(plan, trail));
        let following = self.checkpoint.changes.as_ref();
        let purged =
            following.filter(|changes| changes.is_copying && self.job.target.is_database());
        let purged = purged.map(|changes| changes.purge(self.reader(), self.stream.to_string()));
        let changed =
            following.map(|changes| changes.changes(self.source, self.reached_token.clone()));
        let passes = [
            rejects,
            stragglers,
            new.map(|scan| Box::new(scan) as Batches),
            files,
            purged,
            changed,
        ];
        Box::new(passes.into_iter().flatten().flatten())
    }

    fn read_rejects(&self) -> Batches<'a> {
        let (reader, rejects) = (self.reader(), &self.checkpoint.rejects);
        // The documents matched when they were rejected, and the query's window has moved on since.
        let ignores_relative_dates = self.job.track.mode == Mode::New;
        let untried = self.difference(&rejects.retrying, rejects.retried.clone());
        let files = self.source.whole_files().zip(self.checkpoint.files.clone());
        stragglers::for_each_chunk(untried, move |chunk| match &files {
            Some((source, progress)) => {
                let fetched = match progress.latest(reader.state) {
                    Ok(bookmarks) => {
                        source.read_again(files::around(&chunk, &bookmarks), &progress.types)
                    }
                    Err(error) => Box::new(std::iter::once(Err(error))),
                };
                stragglers::only(&chunk, fetched, Origin::Retried)
            }
            None => reader.fetch_unchanged(
                chunk,
                Scan { ignores_relative_dates, ..Scan::default() },
                Origin::Retried,
            ),
        })
    }

    /// The identities that were written to the target, a request's worth at a time.
    pub fn exported(&self) -> impl Iterator<Item = Result<ByteList>> + use<'a> {
        let rejects = &self.checkpoint.rejects;
        let written = self.difference(
            &self.checkpoint.segments,
            [&rejects.waiting[..], &rejects.retrying].concat(),
        );
        stragglers::in_chunks(written)
    }

    pub(super) fn difference(
        &self,
        all: &[Segment],
        but: Vec<Segment>,
    ) -> impl Iterator<Item = Result<ByteList>> + Send + use<'a> {
        let state = self.state;
        ledger::blocks(state, ledger::ids(all))
            .map(move |block| ledger::lacking(state, &but, &block?))
    }

    /// The identities in `range` that the ledger lacks.
    pub fn lacking(&self, range: KeyRange) -> impl Iterator<Item = Result<ByteList>> + use<'a> {
        self.reader().lacking(range)
    }

    /// The documents in these segments as they are now, under whatever key.
    pub fn read_again(&self, segments: Vec<SegmentId>) -> Result<Batches<'a>> {
        if let Some((source, progress)) =
            self.source.whole_files().zip(self.checkpoint.files.as_ref())
        {
            return Ok(source.read_again(files::taken_in(self.state, segments)?, &progress.types));
        }
        let (reader, blocks) = (self.reader(), ledger::blocks(self.state, segments));
        Ok(stragglers::for_each_chunk(blocks, move |identities| {
            // Under a collation, the server also matches ids that differ.
            let is_wanted = same_ids(&identities);
            let fetched = reader.scan(Scan { only: Some(identities), ..Scan::default() });
            Box::new(fetched.map(move |batch| {
                batch.map(|batch| batch.filtered(|at| is_wanted(batch.identities().get(at))))
            }))
        }))
    }
}
