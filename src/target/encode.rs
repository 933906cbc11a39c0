//! The part of writing that runs on many threads: records to the bytes that a target takes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use crate::batch::{Batch, ByteList};
use crate::error::{Error, Fault};
use crate::identity::Identity;
use crate::job::Job;
use crate::value::{Doc, OwnedValue};

pub trait Encoder: Send + Sync {
    fn encode(&self, batch: &Batch) -> Encoded;
}

/// An encoder for each output.
pub struct Encoders {
    pub by_output: HashMap<String, Arc<dyn Encoder>>,
    /// For outputs that the target has not heard of yet.
    pub other: Arc<dyn Encoder>,
}

impl Encoders {
    pub fn all(encoder: Arc<dyn Encoder>) -> Self {
        Self { by_output: HashMap::new(), other: encoder }
    }

    pub fn unchanged() -> Self {
        Self::all(Arc::new(Unchanged))
    }

    pub fn of(&self, output: &str) -> &dyn Encoder {
        &**self.by_output.get(output).unwrap_or(&self.other)
    }
}

/// Leaves each record as the BSON that it is.
pub struct Unchanged;

impl Encoder for Unchanged {
    fn encode(&self, batch: &Batch) -> Encoded {
        Encoded::from_records(batch, |record, out| {
            out.extend_from_slice(record.bytes());
            Ok(0)
        })
    }
}

/// A batch, encoded. A document with a record that failed has no records here.
#[derive(Default)]
pub struct Encoded {
    /// One item for each record.
    pub rows: ByteList,
    /// Whatever else the target needs for each record, such as its child rows.
    pub lanes: Vec<ByteList>,
    /// Running totals, at the end of each source document.
    totals: Vec<Totals>,
    pub failures: Vec<Failure>,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    records: u32,
    extra: u32,
}

/// A document that the target cannot hold.
#[derive(Clone)]
pub struct Failure {
    pub document: usize,
    pub fault: Fault,
}

impl Failure {
    /// The source document's `_id`.
    pub fn id(&self, batch: &Batch) -> OwnedValue {
        let identity = Identity::decode(batch.identities().get(self.document));
        let own_id = batch.records_of(self.document).find_map(|record| record.get("_id"));
        identity.id.or(own_id.map(OwnedValue::from)).unwrap_or(identity.key)
    }

    pub fn to_error(&self, batch: &Batch, job: &Job) -> Error {
        let Fault { field, what, fix } = &self.fault;
        let field = if field.is_empty() { String::new() } else { format!("field `{field}` of ") };
        Error::failed(format!("cannot write a record: {what}"))
            .at(format!("{field}the document with _id {}", job.format_key(self.id(batch).value())))
            .fix(format!(r#"{fix}; on_error = "reject" sets such records aside and goes on"#))
    }
}

impl Encoded {
    /// `write` appends a record, and says how many of its values went to `_extra`.
    #[inline]
    pub fn from_records<'a>(
        batch: &'a Batch,
        mut write: impl FnMut(Doc<'a>, &mut Vec<u8>) -> Result<u32, Fault>,
    ) -> Self {
        Self::with_lanes(batch, 0, |record, out, _| write(record, out))
    }

    /// `write` also pushes one item onto each lane.
    #[inline]
    pub fn with_lanes<'a>(
        batch: &'a Batch,
        lanes: usize,
        mut write: impl FnMut(Doc<'a>, &mut Vec<u8>, &mut [ByteList]) -> Result<u32, Fault>,
    ) -> Self {
        let mut encoded = Self { lanes: vec![ByteList::default(); lanes], ..Self::default() };
        encoded.rows.reserve(batch.size() * 3 / 2);
        let mut totals = Totals::default();
        for document in 0..batch.len() {
            let before = totals;
            for record in batch.records_of(document) {
                match encoded.rows.push_with(|out| write(record, out, &mut encoded.lanes)) {
                    Ok(extra) => {
                        totals = Totals { records: totals.records + 1, extra: totals.extra + extra }
                    }
                    // All of a document goes, or none, so that it can be tried again as a whole.
                    Err(fault) => {
                        totals = before;
                        let lists = encoded.lanes.iter_mut().chain([&mut encoded.rows]);
                        lists.for_each(|list| list.truncate(before.records as usize));
                        encoded.failures.push(Failure { document, fault });
                        break;
                    }
                }
            }
            encoded.totals.push(totals);
        }
        encoded
    }

    /// Ready bytes, as one document of one record.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self {
            rows: [bytes].into_iter().collect(),
            totals: vec![Totals { records: 1, extra: 0 }],
            ..Self::default()
        }
    }

    /// The records of these documents, as places in `rows`.
    pub fn records(&self, documents: Range<usize>) -> Range<usize> {
        self.before(documents.start).records as usize..self.before(documents.end).records as usize
    }

    /// How many values of these documents went to `_extra`.
    pub fn extra(&self, documents: Range<usize>) -> u64 {
        (self.before(documents.end).extra - self.before(documents.start).extra).into()
    }

    fn before(&self, document: usize) -> Totals {
        document.checked_sub(1).map_or_else(Totals::default, |previous| self.totals[previous])
    }
}
