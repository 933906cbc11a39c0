//! With `mode = "changes"`, works out what each change deletes: whatever its document produced
//! before, and produces no longer.
//!
//! Invariant: the state lists every record that the target may hold. So a record is listed before it
//! is written, and struck off only after its deletion is committed.

use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Mutex, PoisonError};

use super::claims::Claims;
use super::tombstones;
use crate::batch::{ByteList, Origin};
use crate::error::Result;
use crate::identity::{self, Change, Identity};
use crate::job::{Job, Stream};
use crate::state::{Product, State};
use crate::transform::{IdTransform, Output, Routed, with_operation};
use crate::value::{Doc, OwnedDoc, OwnedValue};

/// A record in the target: its output and its `_id`.
pub type Record = (String, OwnedValue);

pub struct Mirror<'a> {
    state: &'a State,
    stream: String,
    /// The run that began the current copy.
    generation: u64,
    is_database: bool,
    /// Whether several documents can give one record.
    may_share: bool,
    /// Set if each document is one record in this output, and files are the target. Nothing need
    /// be remembered then.
    plain_output: Option<String>,
    /// Set if the source's `_id` must not appear in the delete records of files.
    id_transform: Option<IdTransform>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The documents that have come through.
    seen: u64,
    /// What a document produces now, where the state still lists more. With the count that says when.
    shrunk: HashMap<Vec<u8>, (u64, Vec<Record>)>,
    order: VecDeque<(u64, Vec<u8>)>,
    /// For files: what each deleted document had produced, with the count that says when.
    deleted: VecDeque<(u64, Vec<u8>, Vec<u8>)>,
}

impl<'a> Mirror<'a> {
    pub fn new(job: &Job, state: &'a State, stream: &Stream, generation: u64) -> Self {
        let is_database = job.target.is_database();
        let is_plain = !is_database
            && stream.script.is_none()
            && job.transforms_of(stream).is_empty()
            && job.source.exports_everything();
        let plain_output = is_plain.then(|| stream.collection.clone());
        let id_exposure = job.trace_stream_field(stream, "_id");
        Self {
            state,
            stream: stream.to_string(),
            generation,
            is_database,
            may_share: !job.keeps_ids(stream),
            plain_output,
            id_transform: (!is_database && id_exposure.is_withheld()).then(|| {
                match id_exposure.is_moved_by_source {
                    true => IdTransform::ignoring_id(),
                    false => IdTransform::new(&job.transforms_of(stream)),
                }
            }),
            progress: Mutex::default(),
        }
    }

    /// Adds the batch's deletions. Batches must come in order.
    pub fn follow(&self, mut routed: Routed) -> Result<Routed> {
        let (origin, count) = (routed.keys().origin, routed.keys().len());
        let source_ids: Vec<OwnedValue> = routed
            .keys()
            .identities()
            .iter()
            .map(|identity| Identity::decode(identity).into_id())
            .collect();
        let is_delete = |document| {
            origin >= Origin::Purged
                && Change::of(routed.keys().identities().get(document)) == Change::Delete
        };
        let mut stale: Vec<Vec<Record>> = vec![Vec::new(); count];
        if let Some(output) = &self.plain_output {
            for document in (0..count).filter(|&document| is_delete(document)) {
                stale[document].push((output.clone(), source_ids[document].clone()));
            }
            return self.with_deletions(routed, &stale, &source_ids);
        }
        let keys: Vec<Vec<u8>> = source_ids.iter().map(|id| identity::of_id(id.value())).collect();
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        let mut listed: HashMap<&[u8], Product> = HashMap::new();
        let mut claims = Claims::default();
        let mut known = self.state.products(&self.stream, &keys)?;
        let mut tombstones = match self.is_database || origin != Origin::Changed {
            true => Vec::new(),
            false => tombstones::read(self.state, &self.stream, &keys)?,
        };
        // In a database only a document's last change in the batch counts, so deletes can go first.
        let last_change: HashMap<&[u8], usize> = keys.iter().map(Vec::as_slice).zip(0..).collect();
        let is_outdone = |document: usize| {
            let last = last_change[keys[document].as_slice()];
            self.is_database
                && last != document
                && !routed.kept.contains(&last)
                && routed.fault(last).is_none()
        };
        let outdone: Vec<bool> = (0..count).map(is_outdone).collect();
        for document in
            (0..count).filter(|&document| !outdone[document] && routed.fault(document).is_none())
        {
            let key = keys[document].as_slice();
            let product = listed.get(key).cloned().or(known[document].take());
            // This copy wrote it after all, so its deletion is in the change stream.
            if origin == Origin::Purged
                && product.as_ref().is_none_or(|product| product.generation >= self.generation)
            {
                continue;
            }
            let now = records_of(&routed, document, &source_ids[document]);
            // After `resume`, files get a delete record again.
            let tombstone =
                tombstones.get_mut(document).and_then(Option::take).filter(|_| now.is_empty());
            let ever = product
                .as_ref()
                .or(tombstone.as_ref())
                .map_or(Vec::new(), |it| decode(&it.records));
            let held = progress.shrunk.get(key).map_or(&ever, |(_, held)| held);
            let (now_set, ever_set) =
                (HashSet::<_>::from_iter(&now), HashSet::<_>::from_iter(&ever));
            if !routed.kept.contains(&document) {
                stale[document] =
                    held.iter().filter(|record| !now_set.contains(record)).cloned().collect();
            }
            let added = now.iter().filter(|record| !ever_set.contains(record));
            let all: Vec<Record> = ever.iter().chain(added).cloned().collect();
            if self.may_share {
                claims.note(&self.stream, key, &all, &now_set);
            }
            let is_listed = product.is_some_and(|product| product.generation == self.generation)
                && all.len() == ever.len();
            if !is_listed && !now.is_empty() {
                listed.insert(key, Product { generation: self.generation, records: encode(&all) });
            }
            let when = progress.seen + document as u64 + 1;
            if !self.is_database && is_delete(document) && !stale[document].is_empty() {
                progress.deleted.push_back((when, key.to_vec(), encode(&stale[document])));
            }
            if all.len() > now.len() || progress.shrunk.contains_key(key) {
                progress.shrunk.insert(key.to_vec(), (when, now));
                progress.order.push_back((when, key.to_vec()));
            }
        }
        self.state.set_products(
            &self.stream,
            listed.into_iter().map(|(key, product)| (key, Some(product))).collect(),
        )?;
        claims.settle(self.state, &mut stale)?;
        progress.seen += count as u64;
        if outdone.contains(&true) {
            for output in &mut routed.outputs {
                output.records = output.records.without_records(|document| outdone[document]);
            }
        }
        self.with_deletions(routed, &stale, &source_ids)
    }

    /// The first `documents` that came through are committed, by the run with this number.
    pub fn committed(&self, documents: u64, run: u64) -> Result<()> {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        let deleted =
            std::iter::from_fn(|| progress.deleted.pop_front_if(|(when, ..)| *when <= documents));
        tombstones::write(
            self.state,
            &self.stream,
            run,
            deleted.map(|(_, key, records)| (key, records)),
        )?;
        let mut struck = Vec::new();
        while let Some((when, key)) = progress.order.pop_front_if(|(when, _)| *when <= documents) {
            if let Some((_, now)) = progress.shrunk.get(&key).filter(|(latest, _)| *latest == when)
            {
                let product = (!now.is_empty())
                    .then(|| Product { generation: self.generation, records: encode(now) });
                progress.shrunk.remove(&key);
                struck.push((key, product));
            }
        }
        self.state.set_products(
            &self.stream,
            struck.iter().map(|(key, product)| (key.as_slice(), product.clone())).collect(),
        )
    }

    /// A database is told to delete. Files get a record that says so.
    fn with_deletions(
        &self,
        mut routed: Routed,
        stale: &[Vec<Record>],
        source_ids: &[OwnedValue],
    ) -> Result<Routed> {
        let mut transform_id = self.id_transform.as_ref().map(IdTransform::start).transpose()?;
        for (name, _) in stale.iter().flatten() {
            if !routed.outputs.iter().any(|output| output.name == *name) {
                let records = routed.keys().without_records(|_| true);
                routed.outputs.push(Output {
                    name: name.clone(),
                    records,
                    removed: ByteList::default(),
                });
            }
        }
        for output in
            routed.outputs.iter_mut().filter(|_| stale.iter().any(|records| !records.is_empty()))
        {
            let mut bodies = ByteList::default();
            for ((stale, source_id), (_, records)) in
                stale.iter().zip(source_ids).zip(output.records.documents())
            {
                let ids = stale.iter().filter(|(name, _)| *name == output.name).map(|(_, id)| {
                    match &mut transform_id {
                        // The record had no `_id`, and is listed under its document's.
                        Some(transform) if id == source_id => transform(id.value()),
                        _ => OwnedDoc::of("_id", id.clone()),
                    }
                });
                bodies.push_with(|out| match self.is_database {
                    true => ids.for_each(|id| out.extend_from_slice(id.doc().bytes())),
                    false => {
                        ids.for_each(|id| with_operation(id.doc(), Change::Delete.name(), out));
                        out.extend_from_slice(records);
                    }
                });
            }
            match self.is_database {
                true => output.removed = bodies,
                false => output.records = output.records.with_bodies(bodies),
            }
        }
        Ok(routed)
    }
}

fn records_of(routed: &Routed, document: usize, source_id: &OwnedValue) -> Vec<Record> {
    let mut records: Vec<Record> = Vec::new();
    for output in &routed.outputs {
        let ids = output
            .records
            .records_of(document)
            .map(|record| record.get("_id").map_or(source_id.clone(), OwnedValue::from));
        records.extend(ids.map(|id| (output.name.clone(), id)));
    }
    records.dedup();
    records
}

fn encode(records: &[Record]) -> Vec<u8> {
    records
        .iter()
        .fold(OwnedDoc::new(), |doc, (output, id)| doc.with(output, id.clone()))
        .into_bytes()
}

fn decode(bytes: &[u8]) -> Vec<Record> {
    Doc::new(bytes)
        .fields()
        .map(|(output, id)| (String::from_utf8_lossy(output).into_owned(), id.into()))
        .collect()
}
