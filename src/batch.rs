//! The one currency between stages: source documents as raw BSON, each with its identity.

use std::io::{self, Read, Write};
use std::ops::Range;

use crate::error::Fault;
use crate::identity::{Change, Key};
use crate::value::{Doc, Value};

/// Small enough to stay in a core's cache while it is encoded.
const FULL_BYTES: usize = 512 << 10;

/// Byte strings, stored end to end.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ByteList {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl ByteList {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// The memory that the items take.
    pub fn size(&self) -> usize {
        self.bytes.len() + size_of_val(self.ends.as_slice())
    }

    #[inline]
    pub fn get(&self, index: usize) -> &[u8] {
        self.span(index..index + 1)
    }

    /// Several neighbouring items as one slice.
    #[inline]
    pub fn span(&self, items: Range<usize>) -> &[u8] {
        let start_of = |index: usize| index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.bytes[start_of(items.start)..start_of(items.end)]
    }

    #[inline]
    pub fn last(&self) -> Option<&[u8]> {
        Some(self.get(self.len().checked_sub(1)?))
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + Clone {
        (0..self.len()).map(|index| self.get(index))
    }

    pub fn copy_range(&self, items: Range<usize>) -> Self {
        let offset = self.span(0..items.start).len();
        let ends = self.ends[items.clone()].iter().map(|end| end - offset).collect();
        Self { bytes: self.span(items).to_vec(), ends }
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve(bytes);
    }

    #[inline]
    pub fn push(&mut self, item: &[u8]) {
        self.push_with(|bytes| bytes.extend_from_slice(item));
    }

    pub fn truncate(&mut self, items: usize) {
        self.ends.truncate(items);
        self.bytes.truncate(self.ends.last().copied().unwrap_or(0));
    }

    /// Adds the item that `write` appends.
    #[inline]
    pub fn push_with<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let result = write(&mut self.bytes);
        self.ends.push(self.bytes.len());
        result
    }

    pub fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        let numbers = std::iter::once(self.len()).chain(self.ends.iter().copied());
        out.write_all(&numbers.flat_map(usize::to_le_bytes).collect::<Vec<u8>>())?;
        out.write_all(&self.bytes)
    }

    pub fn read_from(input: &mut impl Read) -> io::Result<Self> {
        let mut number = || -> io::Result<usize> {
            let mut bytes = [0; size_of::<usize>()];
            input.read_exact(&mut bytes)?;
            Ok(usize::from_le_bytes(bytes))
        };
        let ends = (0..number()?).map(|_| number()).collect::<io::Result<Vec<usize>>>()?;
        let mut bytes = vec![0; ends.last().copied().unwrap_or(0)];
        input.read_exact(&mut bytes)?;
        Ok(Self { bytes, ends })
    }
}

impl<'a> FromIterator<&'a [u8]> for ByteList {
    fn from_iter<I: IntoIterator<Item = &'a [u8]>>(items: I) -> Self {
        let mut list = Self::default();
        items.into_iter().for_each(|item| list.push(item));
        list
    }
}

/// Source documents in key order.
///
/// A document usually gives one record. Through a pipeline it may give several or none, and they
/// stay together, so that a limit or a commit always falls between documents.
#[derive(Debug, Default)]
pub struct Batch {
    identities: ByteList,
    /// Per document, its records one after another.
    bodies: ByteList,
    pub origin: Origin,
    /// The documents that the source could not read, in order. Their bodies only stand in for them.
    faults: Vec<(usize, Fault)>,
}

/// The pass that found a batch's documents. A command makes them in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Origin {
    /// They were rejected before.
    Retried,
    /// At or below the position.
    Late,
    #[default]
    Forward,
    /// An earlier copy wrote them, and they are gone from the source.
    Purged,
    /// From the change stream.
    Changed,
    /// No batch has this: all passes are over.
    End,
}

impl Batch {
    pub fn of(identities: ByteList, bodies: ByteList, faults: Vec<(usize, Fault)>) -> Self {
        Self { identities, bodies, origin: Origin::Forward, faults }
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    pub fn fault(&self, document: usize) -> Option<&Fault> {
        let place = self.faults.binary_search_by_key(&document, |(document, _)| *document);
        place.ok().map(|place| &self.faults[place].1)
    }

    /// The number of source documents.
    pub fn len(&self) -> usize {
        self.identities.len()
    }

    pub fn is_empty(&self) -> bool {
        self.identities.is_empty()
    }

    pub fn size(&self) -> usize {
        self.identities.size() + self.bodies.size()
    }

    pub fn identities(&self) -> &ByteList {
        &self.identities
    }

    /// The records of one document.
    #[inline]
    pub fn records_of(&self, document: usize) -> impl Iterator<Item = Doc<'_>> {
        Doc::sequence(self.bodies.get(document))
    }

    pub fn records(&self) -> impl Iterator<Item = Doc<'_>> {
        Doc::sequence(&self.bodies.bytes)
    }

    /// A copy with only the documents whose index `keep` accepts.
    pub fn filtered(&self, mut keep: impl FnMut(usize) -> bool) -> Self {
        let mut kept = Self { origin: self.origin, ..Self::default() };
        for index in (0..self.len()).filter(|&index| keep(index)) {
            kept.faults
                .extend(self.fault(index).map(|fault| (kept.identities.len(), fault.clone())));
            kept.identities.push(self.identities.get(index));
            kept.bodies.push(self.bodies.get(index));
        }
        kept
    }

    /// Each document's identity and records.
    pub fn documents(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        self.identities.iter().zip(self.bodies.iter())
    }

    /// The same documents, with other records.
    pub fn with_bodies(&self, bodies: ByteList) -> Self {
        Self {
            identities: self.identities.clone(),
            bodies,
            origin: self.origin,
            faults: Vec::new(),
        }
    }

    /// As many documents from index `start` on as there are `bodies`, with those as their records.
    pub fn with_bodies_from(&self, start: usize, bodies: ByteList) -> Self {
        let identities = self.identities.copy_range(start..start + bodies.len());
        Self { identities, bodies, origin: self.origin, faults: Vec::new() }
    }

    /// A copy of these documents, without their faults.
    pub fn copy_range(&self, documents: Range<usize>) -> Self {
        self.with_bodies_from(documents.start, self.bodies.copy_range(documents))
    }

    /// One document's identity and records.
    #[inline]
    pub fn get_document(&self, index: usize) -> (&[u8], &[u8]) {
        (self.identities.get(index), self.bodies.get(index))
    }

    /// The same documents, with the records that `write` appends for each identity and its records.
    pub fn rewritten(&self, mut write: impl FnMut(&[u8], &[u8], &mut Vec<u8>)) -> Self {
        let mut bodies = ByteList::default();
        bodies.reserve(self.bodies.size());
        self.documents()
            .for_each(|(identity, records)| bodies.push_with(|out| write(identity, records, out)));
        self.with_bodies(bodies)
    }

    /// The same documents, with no records for those whose index `is_dropped` accepts.
    pub fn without_records(&self, is_dropped: impl Fn(usize) -> bool) -> Self {
        self.with_bodies(
            self.bodies
                .iter()
                .enumerate()
                .map(|(index, body)| if is_dropped(index) { &[] } else { body })
                .collect(),
        )
    }

    pub fn append(&mut self, later: &Self) {
        let before = self.len();
        self.faults.extend(later.faults.iter().map(|(at, fault)| (before + at, fault.clone())));
        for (identity, records) in later.documents() {
            self.identities.push(identity);
            self.bodies.push(records);
        }
    }

    /// The deletions of the documents with these `_id`s.
    pub fn of_deletions(ids: impl IntoIterator<Item = Key>, origin: Origin) -> Self {
        let mut batch = Self { origin, ..Self::default() };
        for id in ids {
            batch.identities.push(&Change::Delete.identity(Value::NULL, id.value()));
            batch.bodies.push(&[]);
        }
        batch
    }

    /// Writes the batch to a spool that this process reads back.
    pub fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&[self.origin as u8])?;
        self.identities.write_to(out)?;
        self.bodies.write_to(out)
    }

    pub fn read_from(input: &mut impl Read) -> io::Result<Self> {
        let mut origin = [0];
        input.read_exact(&mut origin)?;
        let origins = [Origin::Retried, Origin::Late, Origin::Purged, Origin::Changed];
        let origin = origins.into_iter().find(|known| [*known as u8] == origin).unwrap_or_default();
        let identities = ByteList::read_from(input)?;
        Ok(Self { identities, bodies: ByteList::read_from(input)?, origin, faults: Vec::new() })
    }
}

/// Gathers a source's records into batches. Neighbours with one identity are one document.
#[derive(Default)]
pub struct Batcher(Batch);

impl Batcher {
    /// Whether a record with this identity would join the previous record's document.
    #[inline]
    pub fn continues(&self, identity: &[u8]) -> bool {
        self.0.identities.last() == Some(identity)
    }

    /// Adds the record that `write` appends, if any. Returns the batch that this completes.
    #[inline]
    pub fn push(&mut self, identity: &[u8], write: impl FnOnce(&mut Vec<u8>)) -> Option<Batch> {
        let mut complete = None;
        if self.continues(identity) {
            self.0.bodies.ends.pop();
        } else {
            if self.0.size() >= FULL_BYTES {
                complete = self.finish();
                self.0.bodies.reserve(FULL_BYTES + FULL_BYTES / 8);
            }
            self.0.identities.push(identity);
        }
        self.0.bodies.push_with(write);
        complete
    }

    /// What is left, once the source has no more records.
    pub fn finish(&mut self) -> Option<Batch> {
        Some(std::mem::take(&mut self.0)).filter(|batch| !batch.is_empty())
    }
}
