//! Copies a job's state to another place, whole: position, ledger, resume points, log and columns.

use std::collections::{BTreeSet, HashMap};

use super::claims;
use super::journal::{Journal, LOGGED_RUNS};
use super::record::{Head, RunRecord};
use crate::error::{Error, Result};
use crate::job::{JobFile, StatePlace};
use crate::patience::Stop;
use crate::state::{Durability, RunUpdate, SegmentId, State};
use crate::track::Checkpoint;

/// Blocks that are written at a time.
const BLOCKS: usize = 256;

/// Returns the number of the last run.
pub fn copy_state(file: &JobFile, to: &StatePlace) -> Result<u64> {
    let stop = &Stop::default();
    let source = file.lock_state(None, stop)?;
    let mut journal = Journal::load(&source, file, None, stop)?;
    journal.recover()?;
    let mut head = journal.head;
    if head.last_run == 0 && head.checkpoints.is_empty() {
        return Err(Error::bad_job("the job has no state to copy")
            .at(source.place())
            .fix("copy first, and change `state` afterwards"));
    }
    if head.open_sharding().is_some() {
        return Err(Error::bad_job("the job's shards have not been merged")
            .fix("let them finish, and run the job once"));
    }
    let target =
        State::open_for_writing(to, &file.name, None, stop).map_err(|error| match error.kind {
            crate::error::ErrorKind::Busy => error
                .fix("name a place other than the job's own, where no job of this name is running"),
            _ => error,
        })?;
    refuse_to_replace(&target, &head)?;
    // Until the last step, the copy says that it is not one.
    let partial = Head { id: head.id.clone(), is_partial_copy: true, ..Head::default() };
    target.save::<RunRecord>(&partial, None, Durability::Now)?;
    target.clear()?;
    let mut segments = Segments { source: &source, target: &target, copies: HashMap::new() };
    for run in source.runs::<RunRecord>(u64::MAX, LOGGED_RUNS * 2)?.iter().rev() {
        let files = source.files(run.run, run.run)?;
        let update = RunUpdate { new_files: &files, ..RunUpdate::of(run.run, run) };
        target.save(&partial, Some(update), Durability::Soon)?;
        for owned in source.segments_of(run.run)?.chunk_by(|a, b| a.0 == b.0) {
            let copies =
                owned.iter().map(|(_, id)| segments.copy(*id)).collect::<Result<Vec<_>>>()?;
            let update =
                RunUpdate { new_segments: (&owned[0].0, &copies), ..RunUpdate::of(run.run, run) };
            target.save(&partial, Some(update), Durability::Soon)?;
        }
    }
    for segment in head.all_checkpoints().flat_map(Checkpoint::ledgers).flatten() {
        segment.id = segments.copy(segment.id)?;
    }
    let in_points = head.points.iter().flat_map(|point| point.checkpoints.keys());
    let streams: BTreeSet<&String> =
        head.checkpoints.keys().chain(head.sweeps.keys()).chain(in_points).collect();
    streams
        .into_iter()
        .map(String::as_str)
        .chain([claims::STREAM, super::tombstones::STREAM])
        .try_for_each(|stream| copy_products(&source, &target, stream))?;
    head.job_file = Default::default();
    target.save::<RunRecord>(&head, None, Durability::Now).map(|()| head.last_run)
}

/// Only an older copy of this same state may be replaced.
fn refuse_to_replace(target: &State, head: &Head) -> Result<()> {
    match target.head::<Head>(None)? {
        Some(there)
            if (there.id != head.id && there.last_run > 0)
                || there.last_run > head.last_run
                || there.open_sharding().is_some() =>
        {
            Err(Error::bad_job("another state of this name is there, or a newer one")
                .at(target.place())
                .fix("choose another place, or remove that state"))
        }
        _ => Ok(()),
    }
}

/// Each store numbers its own segments.
struct Segments<'a> {
    source: &'a State,
    target: &'a State,
    copies: HashMap<SegmentId, SegmentId>,
}

impl Segments<'_> {
    fn copy(&mut self, id: SegmentId) -> Result<SegmentId> {
        if let Some(&copy) = self.copies.get(&id) {
            return Ok(copy);
        }
        let (mut copy, mut blocks, mut next) = (None, Vec::new(), vec![0]);
        while let Some(block) = self.source.block(id, &next)? {
            next = [&block.last[..], &[0]].concat();
            blocks.push(block);
            if blocks.len() == BLOCKS {
                copy = Some(self.target.add_blocks(copy, &std::mem::take(&mut blocks))?);
            }
        }
        let copy = self.target.add_blocks(copy, &blocks)?;
        Ok(*self.copies.entry(id).or_insert(copy))
    }
}

fn copy_products(source: &State, target: &State, stream: &str) -> Result<()> {
    let mut after = vec![0];
    loop {
        let ids = source.products_before(stream, i64::MAX as u64, &after)?;
        let Some(last) = ids.last() else { return Ok(()) };
        target.set_products(
            stream,
            ids.iter().map(Vec::as_slice).zip(source.products(stream, &ids)?).collect(),
        )?;
        after.clone_from(last);
    }
}
