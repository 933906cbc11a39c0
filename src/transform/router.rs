//! Takes each document of a stream through its script and transforms, to its outputs.

use std::sync::Arc;

use super::routed::{Output, Routed};
use super::{Lookup, Refusal, Script, Steps, ids, metadata};
use crate::batch::{Batch, ByteList, Origin};
use crate::error::{Fault, Result};
use crate::identity::{Change, Identity};
use crate::job::{Job, Mode, Stream, TransformSpec};
use crate::source::Expiry;
use crate::value::{Doc, OwnedDoc, Value};

/// A script can make records far larger than their documents.
const PART_BYTES: usize = 4 << 20;

/// What is to be done to a stream's records. Each thread makes its own [`Router`] from it.
pub struct Route<'a> {
    pub job: &'a Job,
    pub stream: &'a Stream,
    pub transforms: Vec<&'a TransformSpec>,
    pub lookup: Lookup,
    pub expiries: Arc<[Expiry]>,
}

impl<'a> Route<'a> {
    /// Whether records reach the target as they are read, so that no threads are needed here.
    pub fn is_direct(&self) -> bool {
        let job = self.job;
        let has_metadata = job.source_metadata.is_used() || job.target.metadata.is_used();
        self.stream.script.is_none()
            && self.transforms.is_empty()
            && !has_metadata
            && job.track.mode != Mode::Changes
    }

    /// For a direct route.
    pub fn pass(&'a self, mut batch: Batch) -> Result<Routed> {
        if batch.has_faults() {
            return self.router()?.route(&batch);
        }
        if self.job.target.is_keyed_by_id()
            && !batch.documents().all(|(_, records)| ids::are_distinct(records))
        {
            batch = batch.rewritten(|identity, records, out| {
                ids::make_distinct(records, Identity::decode(identity).into_id().value(), out)
            });
        }
        Ok(Routed::unchanged(self.default_output(), batch))
    }

    fn default_output(&self) -> &'a str {
        self.job.target.one_output().unwrap_or(&self.stream.collection)
    }

    pub fn router(&'a self) -> Result<Router<'a>> {
        let stop = &self.job.patience.stop;
        let script = self
            .job
            .script_of(self.stream)
            .map(|spec| Script::new(spec, self.lookup.clone(), stop));
        let steps = (!self.transforms.is_empty()).then(|| Steps::new(&self.transforms, stop));
        let masks = self.transforms.iter().copied().filter(|step| step.is_mask());
        let masks = Steps::new(&Vec::from_iter(masks), stop)?;
        let (lifted, made, buffer) = Default::default();
        Ok(Router {
            route: self,
            hides_values: self.job.has_masks(),
            script: script.transpose()?,
            steps: steps.transpose()?,
            masks,
            lifted,
            made,
            buffer,
        })
    }
}

pub struct Router<'a> {
    route: &'a Route<'a>,
    /// Whether faults leave out what a script has thrown.
    pub hides_values: bool,
    script: Option<Script>,
    steps: Option<Steps>,
    /// Just those of the steps, for an `_id` that a record gets after them.
    masks: Steps,
    lifted: Vec<u8>,
    /// What the script has made of the current record.
    made: Vec<(String, OwnedDoc)>,
    buffer: Vec<u8>,
}

/// An output while it is being filled. The current document's records are in `open`.
struct Filling {
    name: String,
    bodies: ByteList,
    open: Vec<u8>,
}

impl Router<'_> {
    /// For a batch whose output cannot be much larger than it is.
    pub fn route(&mut self, batch: &Batch) -> Result<Routed> {
        self.route_from(batch, 0, usize::MAX)
    }

    /// Gives `emit` the batch in consecutive parts, each of a bounded size after its transforms.
    pub fn route_in_parts(
        &mut self,
        batch: &Batch,
        emit: &mut dyn FnMut(Routed) -> Result<()>,
    ) -> Result<()> {
        let (max_bytes, mut start) = (PART_BYTES.max(batch.size() * 2), 0);
        while start < batch.len() {
            let part = self.route_from(batch, start, max_bytes)?;
            start += part.keys().len();
            emit(part)?;
        }
        Ok(())
    }

    /// Routes the documents from index `start` on, until their records take `max_bytes`.
    fn route_from(&mut self, batch: &Batch, start: usize, max_bytes: usize) -> Result<Routed> {
        let job = self.route.job;
        let (mut routed, mut outputs, mut failed) =
            (Routed::default(), Vec::<Filling>::new(), ByteList::default());
        let is_keyed = job.target.is_keyed_by_id();
        for (document, index) in (start..batch.len()).enumerate() {
            let (identity, records) = batch.get_document(index);
            let change = (batch.origin >= Origin::Purged).then(|| Change::of(identity));
            let outcome = match batch.fault(index) {
                Some(unreadable) => Err(Refusal::Record(unreadable.clone())),
                None => Doc::sequence(records).try_fold(0, |masked, record| {
                    Ok(masked
                        + self.route_record(record, identity, change, document, &mut outputs)?)
                }),
            };
            let is_gone = change.is_some_and(|change| change != Change::Insert)
                && outputs.iter().all(|output| output.open.is_empty());
            let outcome = outcome.and_then(|masked| {
                if let Some(script) = self.script.as_mut().filter(|_| is_gone)
                    && !script.on_delete(Identity::decode(identity).into_id().value())?
                {
                    routed.kept.push(document);
                }
                Ok(masked)
            });
            let fault = match outcome {
                Ok(masked) => {
                    routed.masked += u64::from(masked);
                    None
                }
                Err(Refusal::Run(error)) => return Err(error),
                Err(Refusal::Thrown { fault, place }) if self.hides_values => Some(Fault {
                    what: format!(
                        "{place}: its error may quote a masked value, so only `exporter test` shows it"
                    ),
                    ..fault
                }),
                Err(Refusal::Record(fault) | Refusal::Thrown { fault, .. }) => Some(fault),
            };
            if let Some(fault) = fault {
                outputs.iter_mut().for_each(|output| output.open.clear());
                routed.push_fault(fault);
                failed.push(if records.is_empty() { Doc::EMPTY.bytes() } else { records });
            } else {
                routed.faults.push(&[]);
                failed.push(&[]);
            }
            for Filling { bodies, open, .. } in &mut outputs {
                match is_keyed && !ids::are_distinct(open) {
                    true => {
                        let id = self.masked_id(identity);
                        bodies.push_with(|out| ids::make_distinct(open, id, out))
                    }
                    false => bodies.push(open),
                }
                open.clear();
            }
            if outputs.iter().map(|output| output.bodies.size()).sum::<usize>() >= max_bytes {
                break;
            }
        }
        let output = |Filling { name, bodies, .. }| Output {
            name,
            records: batch.with_bodies_from(start, bodies),
            removed: ByteList::default(),
        };
        Ok(Routed {
            source: Some(batch.with_bodies_from(start, failed)),
            outputs: outputs.into_iter().map(output).collect(),
            ..routed
        })
    }

    /// The source document's `_id`, as the masks leave it.
    fn masked_id(&mut self, identity: &[u8]) -> Value<'_> {
        let alone = OwnedDoc::of("_id", Identity::decode(identity).into_id());
        self.buffer.clear();
        let masked = self.masks.apply(alone.doc(), &mut self.buffer);
        masked.ok().and_then(|_| Doc::new(&self.buffer).get("_id")).unwrap_or(Value::NULL)
    }

    /// Returns how many values were masked.
    fn route_record(
        &mut self,
        record: Doc,
        identity: &[u8],
        change: Option<Change>,
        document: usize,
        outputs: &mut Vec<Filling>,
    ) -> Result<u32, Refusal> {
        let Self { route, script, steps, lifted, made, buffer, .. } = self;
        let job = route.job;
        let mut record = record;
        if job.source_metadata.is_used() {
            lifted.clear();
            metadata::lift(
                record,
                &route.expiries,
                job.source_metadata.last_write_field.as_deref(),
                lifted,
            );
            record = Doc::new(lifted);
        }
        let mut finish = |name: &str, record: Doc| {
            let place =
                outputs.iter().position(|output| output.name == name).unwrap_or_else(|| {
                    let bodies = std::iter::repeat_n(&[][..], document).collect();
                    outputs.push(Filling { name: name.to_owned(), bodies, open: Vec::new() });
                    outputs.len() - 1
                });
            finish_record(job, steps, record, change, buffer, &mut outputs[place].open)
        };
        let Some(script) = script else { return finish(route.default_output(), record) };
        made.clear();
        script.run(record, &mut |name, made_record| {
            made.push((name.to_owned(), made_record.into()))
        })?;
        let postfix = job.script_of(route.stream).and_then(|script| script.id_postfix.as_deref());
        let decoded = record.own_id().is_none().then(|| Identity::decode(identity).into_id());
        let source_id =
            record.own_id().or(decoded.as_ref().map(|id| id.value())).unwrap_or(Value::NULL);
        let (mut masked, mut identified) = (0, Vec::new());
        for (name, made_record) in made.iter() {
            let id = made_record.doc().own_id().unwrap_or(source_id);
            let with_postfix = postfix.map(|postfix| ids::ending_in(id, postfix));
            identified.clear();
            ids::with_id(
                made_record.doc(),
                with_postfix.as_ref().map_or(id, |id| id.value()),
                &mut identified,
            );
            masked += finish(job.target.one_output().unwrap_or(name), Doc::new(&identified))?;
        }
        Ok(masked)
    }
}

/// Applies the transforms, and then what the target does with metadata.
#[inline]
fn finish_record(
    job: &Job,
    steps: &mut Option<Steps>,
    record: Doc,
    change: Option<Change>,
    buffer: &mut Vec<u8>,
    out: &mut Vec<u8>,
) -> Result<u32, Refusal> {
    let (wanted, is_log) =
        (&job.target.metadata, job.track.mode == Mode::Changes && !job.target.is_database());
    let is_last = !wanted.is_used() && !is_log;
    buffer.clear();
    let into = if is_last { &mut *out } else { &mut *buffer };
    let masked = match steps {
        Some(steps) => steps.apply(record, into)?,
        None => {
            into.extend_from_slice(record.bytes());
            0
        }
    };
    if is_log {
        metadata::with_operation(Doc::new(buffer), change.map_or("copy", Change::name), out);
    } else if !is_last {
        metadata::restore(
            Doc::new(buffer),
            wanted.include_ttl,
            wanted.last_write_field.as_deref(),
            out,
        );
    }
    Ok(masked)
}
