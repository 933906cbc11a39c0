//! Finds the documents that the ledger lacks, by their keys, and fetches documents by identity.

use std::collections::HashSet;

use super::ledger::{self, Segment};
use super::scan::SteadyScan;
use crate::batch::{Batch, ByteList, Origin};
use crate::error::Result;
use crate::identity::Key;
use crate::patience::Patience;
use crate::source::{Batches, KeyRange, Scan, Source};
use crate::state::State;

/// Identities in one request. Even the longest keys stay far below the limit on a command.
const FETCH_COUNT: usize = 1_000;
const FETCH_BYTES: usize = 1 << 20;

/// A source beside a ledger of it.
#[derive(Clone)]
pub struct Reader<'a> {
    pub source: &'a dyn Source,
    pub patience: &'a Patience,
    pub state: &'a State,
    pub segments: Vec<Segment>,
}

impl<'a> Reader<'a> {
    pub fn scan(&self, scan: Scan) -> SteadyScan<'a> {
        SteadyScan::new(self.source, self.patience, scan)
    }

    /// The identities in `range` that the ledger lacks, in key order.
    pub fn lacking(
        &self,
        range: KeyRange,
    ) -> impl Iterator<Item = Result<ByteList>> + Send + use<'a> {
        let (state, segments) = (self.state, self.segments.clone());
        self.scan(Scan::keys(range))
            .map(move |keys| ledger::lacking(state, &segments, keys?.identities()))
    }

    /// The documents in `range` that the ledger lacks, in key order.
    pub fn stragglers(&self, range: KeyRange) -> Batches<'a> {
        let reader = self.clone();
        for_each_chunk(self.lacking(range), move |chunk| reader.fetch_late(chunk))
    }

    /// Fetches listed identities within their first and last key, which helps where `_id` has no
    /// index. A listed key can be wrong, so whatever that misses is fetched again without bounds.
    fn fetch_late(&self, identities: ByteList) -> Batches<'a> {
        let [first, last] =
            [identities.iter().next(), identities.last()].map(|end| end.map(Key::of));
        let range = KeyRange::all().starting_at(first.as_ref()).up_to(last.as_ref());
        let mut missing: HashSet<Vec<u8>> = identities.iter().map(<[u8]>::to_vec).collect();
        let mut batches = self.fetch_unchanged(identities, Scan::documents(range), Origin::Late);
        let reader = self.clone();
        Box::new(std::iter::from_fn(move || {
            if let Some(batch) = batches.next() {
                let fetched = batch.iter().flat_map(|batch| batch.identities().iter());
                fetched.for_each(|identity| _ = missing.remove(identity));
                return Some(batch);
            }
            let rest: ByteList = std::mem::take(&mut missing).iter().map(Vec::as_slice).collect();
            if rest.is_empty() {
                return None;
            }
            batches = reader.fetch_unchanged(rest, Scan::default(), Origin::Late);
            batches.next()
        }))
    }

    /// A document whose key changed since the scan has a new identity, and is left to be found
    /// under that one. So no identity is fetched twice.
    pub fn fetch_unchanged(&self, identities: ByteList, scan: Scan, origin: Origin) -> Batches<'a> {
        let fetched = self.scan(Scan { only: Some(identities.clone()), ..scan });
        only(&identities, Box::new(fetched), origin)
    }
}

/// The fetched documents that have exactly these identities.
pub fn only<'a>(identities: &ByteList, fetched: Batches<'a>, origin: Origin) -> Batches<'a> {
    let wanted: HashSet<Vec<u8>> = identities.iter().map(<[u8]>::to_vec).collect();
    Box::new(fetched.map(move |batch| {
        let mut batch: Batch = batch?;
        batch.origin = origin;
        Ok(batch.filtered(|index| wanted.contains(batch.identities().get(index))))
    }))
}

/// Chains what `fetch` gives for each request's worth of the identities.
pub fn for_each_chunk<'a>(
    lists: impl Iterator<Item = Result<ByteList>> + Send + 'a,
    fetch: impl Fn(ByteList) -> Batches<'a> + Send + 'a,
) -> Batches<'a> {
    Box::new(in_chunks(lists).flat_map(move |chunk| match chunk {
        Ok(chunk) => fetch(chunk),
        Err(error) => Box::new(std::iter::once(Err(error))),
    }))
}

pub fn in_chunks(
    lists: impl Iterator<Item = Result<ByteList>>,
) -> impl Iterator<Item = Result<ByteList>> {
    lists.flat_map(|list| match list {
        Ok(list) => chunks(&list).into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    })
}

fn chunks(identities: &ByteList) -> Vec<ByteList> {
    let mut chunks: Vec<ByteList> = Vec::new();
    for identity in identities.iter() {
        let open = chunks.pop_if(|chunk| chunk.len() < FETCH_COUNT && chunk.size() < FETCH_BYTES);
        let mut chunk = open.unwrap_or_default();
        chunk.push(identity);
        chunks.push(chunk);
    }
    chunks
}
