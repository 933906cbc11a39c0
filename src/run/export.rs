//! One stream's share of a run: batches in, commits out. The commit protocol's steps are taken
//! here, for every target.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use chrono::Utc;

use super::journal::Journal;
use super::mirror::Mirror;
use super::record::{Advance, Intent, Outcome, RunRecord};
use super::shards::Common;
use super::stretches::{Stretch, Stretches};
use super::{Observer, workers};
use crate::batch::Origin;
use crate::crash;
use crate::error::{ErrorKind, Result};
use crate::identity::Key;
use crate::job::{Job, Stream, Writers};
use crate::source::Sources;
use crate::table::{Survey, Surveyor};
use crate::target::{Delivery, Encoded, Encoder, Failure, Needs, Target};
use crate::track::Tracker;
use crate::transform::Routed;

/// About what a missing value takes in an encoded row.
const EMPTY_CELL_BYTES: usize = 2;
/// Bounds what the empty cells of one batch take.
const EMPTY_ROWS_BYTES: usize = 4 << 20;

pub type RoutedBatches<'a> = Box<dyn Iterator<Item = Result<Routed>> + Send + 'a>;

pub struct Export<'a, 'b, 'c> {
    pub job: &'a Job,
    pub stream: &'c Stream,
    pub sources: &'c Sources<'c>,
    pub journal: &'c mut Journal<'a>,
    pub tracker: &'c mut Tracker<'b>,
    pub mirror: Option<&'c Mirror<'a>>,
    pub writers: &'c mut Writers,
    pub delivery: &'c mut Delivery<'a>,
    pub observer: &'a dyn Observer,
    /// The resume point that this command is making: its first run, and the records before this run.
    pub point: (u64, u64),
    /// Its counts include the open commit.
    pub record: RunRecord,
    /// The first and last key in the open commit.
    pub keys: Option<(Key, Key)>,
}

impl Export<'_, '_, '_> {
    /// Writes the batches, and commits all but the last of them.
    pub fn write_all(&mut self, batches: RoutedBatches) -> Result<()> {
        let Needs { survey: Some(rules), stretch: length, .. } = self.delivery.target.needs()
        else {
            return self.write(batches);
        };
        let surveyor = Surveyor::new(&self.job.target.table, rules);
        let stretches = Stretches { job: self.job, observer: self.observer, surveyor, length };
        stretches.for_each(batches, |Stretch { spool, surveys }| {
            self.learn(&surveys)?;
            self.write(spool.replay()?)
        })
    }

    /// Shards learn one at a time, each from what the others have learnt, so their columns agree.
    fn learn(&mut self, surveys: &BTreeMap<String, Survey>) -> Result<()> {
        let can_continue =
            |(output, survey): (&String, _)| self.delivery.target.can_continue(output, survey);
        if self.keys.is_some() && (self.job.shard.is_some() || !surveys.iter().all(can_continue)) {
            self.commit()?;
        }
        let target = &mut *self.delivery.target;
        let learn = |target: &mut dyn Target| {
            surveys.iter().try_for_each(|(output, survey)| target.learn(output, survey))
        };
        if self.job.shard.is_none() {
            return learn(target);
        }
        self.journal.state.change_common(|common: &mut Common| {
            target.recall(&common.tables);
            learn(target).map(|()| common.tables.extend(target.memory()))
        })
    }

    /// Commits what is left. `next` is the pass that the source has got to, if that is known.
    pub fn finish(mut self, next: Option<Origin>, ends_run: bool) -> Result<RunRecord> {
        next.map_or(Ok(()), |pass| self.tracker.reached(pass))?;
        self.delivery.target.end_stream(self.stream)?;
        if ends_run {
            (self.record.result, self.record.finished_at) = (Outcome::Ok, Some(Utc::now()));
            self.delivery.target.end_run()?;
        }
        if ends_run || self.keys.is_some() || self.job.target.replaces_contents() {
            self.commit()?;
        } else {
            self.note_idle()?;
        }
        Ok(self.record)
    }

    fn write(&mut self, batches: impl Iterator<Item = Result<Routed>> + Send) -> Result<()> {
        let (job, encoders) = (self.job, self.delivery.target.encoders());
        let encode = |routed: &Routed| encode(routed, |output| encoders.of(output));
        // Each row has a cell for every column, however few fields its record has.
        let tables = self.delivery.target.tables();
        let row_bytes = tables
            .iter()
            .map(|(_, table)| table.count_leaves() * EMPTY_CELL_BYTES)
            .max()
            .unwrap_or(0);
        let max_documents = (EMPTY_ROWS_BYTES / row_bytes.max(1)).max(1);
        let batches = batches.flat_map(move |routed| match routed {
            Ok(routed) => routed.into_parts(max_documents).into_iter().map(Ok).collect(),
            Err(error) => vec![Err(error)],
        });
        workers::in_order(
            job,
            batches,
            |routed: &Routed| routed.size().max(routed.keys().len() * row_bytes),
            || Ok(&encode),
            |routed, encoded| {
                let mut start = 0;
                loop {
                    let rest = start..routed.keys().len();
                    let outputs = routed.outputs.iter().zip(&encoded);
                    let end = outputs
                        .map(|(output, encoded)| {
                            self.delivery.target.room(&output.name, encoded, rest.clone())
                        })
                        .min();
                    start = end.unwrap_or(rest.end);
                    self.write_documents(&routed, &encoded, rest.start..start)?;
                    if start == rest.end {
                        self.record.counts.masked += routed.masked;
                        return Ok(());
                    }
                    self.commit()?;
                }
            },
        )
    }

    /// Adds these documents to the open commit, or to its rejects.
    fn write_documents(
        &mut self,
        routed: &Routed,
        encoded: &[Encoded],
        documents: Range<usize>,
    ) -> Result<()> {
        let (keys, Some(last)) = (routed.keys(), documents.clone().last()) else { return Ok(()) };
        let key = |document: usize| Key::of(keys.identities().get(document));
        let first = self.keys.take().map_or_else(|| key(documents.start), |(first, _)| first);
        self.keys = Some((first, key(last)));
        let (counts, mut rejected) = (&mut self.record.counts, Vec::new());
        for document in documents.clone().filter(|_| !routed.faults.is_empty()) {
            if let Some(fault) = routed.fault(document) {
                counts.failed += self.delivery.reject(keys, &Failure { document, fault }, None)?;
                rejected.push(document);
            }
        }
        for (output, encoded) in routed.outputs.iter().zip(encoded) {
            self.writers.add(self.job, self.stream, &output.name)?;
            let mut failures: Vec<_> = encoded
                .failures
                .iter()
                .filter(|failure| documents.contains(&failure.document))
                .cloned()
                .collect();
            if let (Some(failure), None) = (failures.first(), &self.job.rejects) {
                return Err(failure.to_error(&output.records, self.job));
            }
            let removed = output.removed_ids(documents.clone());
            if !removed.is_empty() {
                self.delivery.target.delete(&output.name, &removed)?;
                counts.deleted += removed.len() as u64;
            }
            let mut written = self.delivery.write(&output.name, encoded, documents.clone())?;
            counts.written += encoded.records(documents.clone()).len() as u64 - written.skipped;
            counts.skipped += written.skipped;
            counts.extra += encoded.extra(documents.clone());
            failures.append(&mut written.failures);
            failures.sort_by_key(|failure| failure.document);
            for failure in failures {
                counts.failed += self.delivery.reject(
                    &output.records,
                    &failure,
                    written.notes.get(&failure.document),
                )?;
                counts.written = counts.written.saturating_sub(
                    encoded.records(failure.document..failure.document + 1).len() as u64,
                );
                rejected.push(failure.document);
            }
        }
        counts.read += documents.len() as u64;
        counts.late += if keys.origin == Origin::Late { documents.len() as u64 } else { 0 };
        self.observer.written(documents.len() as u64);
        if self.record.resent.is_some() {
            return Ok(());
        }
        rejected.into_iter().try_for_each(|document| self.tracker.reject(keys, document))?;
        self.tracker.take(keys, documents)
    }

    /// With nothing taken, what the tracker has learnt is safe to save at any time.
    fn note_idle(&mut self) -> Result<()> {
        let (head, name) = (&mut self.journal.head, self.stream.to_string());
        if self.record.resent.is_none() {
            head.sweeps.insert(name.clone(), self.tracker.sweep.clone());
            let has_moved = !self.tracker.save_bookmarks()?.is_empty();
            if has_moved
                || head.checkpoints.contains_key(&name)
                || self.tracker.checkpoint.changes.is_some()
            {
                head.checkpoints.insert(name, self.tracker.checkpoint.clone());
            }
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.job.patience.stop.check()?;
        crash::point("written");
        let took_documents = self.keys.is_some();
        let prepared = self.delivery.prepare(self.keys.take())?;
        crash::point("prepared");
        self.record.rejects = self.record.rejects.take().or(prepared.rejects());
        self.record.next_batch = self.delivery.target.next_batch();
        let mut advance = None;
        if took_documents && self.record.resent.is_none() {
            let (segments, checkpoint) = (self.tracker.seal()?, self.tracker.checkpoint.clone());
            self.record.position = checkpoint.shown_position().filter(|_| self.job.is_one_stream());
            advance = Some(Advance {
                stream: self.stream.to_string(),
                sweep: self.tracker.sweep.clone(),
                first_run: self.point.0,
                written: self.point.1 + self.record.counts.written,
                checkpoint,
                segments,
            });
        } else {
            self.note_idle()?;
        }
        let (moves_on, tables) = (advance.is_some(), self.delivery.target.memory());
        self.journal.head.cluster_time = self.sources.get_cluster_time();
        self.journal.intend(Intent {
            prepared: prepared.clone(),
            fence: self.journal.state.fence(),
            run: self.record.clone(),
            advance,
            tables,
        })?;
        crash::point("intended");
        let files = match self.delivery.publish(&prepared) {
            Err(error) if error.kind == ErrorKind::StagingLost => {
                self.journal.drop_intent()?;
                return Err(error.with_kind(ErrorKind::Passing));
            }
            files => files?,
        };
        crash::point("published");
        self.journal.advance(&files)?;
        crash::point("done");
        match self.delivery.remove_sentinels(&prepared) {
            Ok(()) if self.record.result != Outcome::Running => self.journal.clear_staging()?,
            Ok(()) => {}
            // The commit is complete, and the next run cleans its staging location.
            Err(error) => tracing::debug!("cannot remove a sentinel: {}", error.what),
        }
        // Advancing may have merged segments.
        if let Some(advanced) =
            self.journal.head.checkpoints.get(&self.stream.to_string()).filter(|_| moves_on)
        {
            self.tracker.checkpoint = advanced.clone();
        }
        self.mirror.map_or(Ok(()), |mirror| {
            mirror.committed(self.tracker.documents_taken, self.record.run)
        })
    }
}

/// A document that fails in one output is left out of all, so that it can be tried again as a whole.
fn encode<'a>(routed: &Routed, encoder: impl Fn(&str) -> &'a dyn Encoder) -> Vec<Encoded> {
    let mut encoded: Vec<Encoded> =
        routed.outputs.iter().map(|output| encoder(&output.name).encode(&output.records)).collect();
    let failed: HashMap<usize, Failure> = encoded
        .iter()
        .flat_map(|encoded| &encoded.failures)
        .map(|failure| (failure.document, failure.clone()))
        .collect();
    if encoded.len() > 1 && !failed.is_empty() {
        for (output, encoded) in routed.outputs.iter().zip(&mut encoded) {
            *encoded = encoder(&output.name)
                .encode(&output.records.without_records(|document| failed.contains_key(&document)));
            let has_records =
                |failure: &&Failure| output.records.records_of(failure.document).next().is_some();
            encoded.failures = failed.values().filter(has_records).cloned().collect();
        }
    }
    encoded
}
