//! Reads a long range as consecutive slices, several at once, and gives their replies in order.
//!
//! One cursor keeps only one of the server's cores busy. Each slice ends at a key in the range, and
//! the next starts above that key, so together they are the range whatever is written meanwhile.

use std::collections::VecDeque;
use std::sync::PoisonError;

use mongodb::raw_batch_cursor::RawBatch;

use super::{MongoSource, REPLY_DOCUMENTS, filter};
use crate::error::Result;
use crate::identity::Key;
use crate::mongo::Cursor;
use crate::source::{End, KeyRange, Scan, Source};
use crate::value::{Kind, OwnedDoc, OwnedValue};

/// A smaller collection is read before more cursors could help.
const LARGE_COLLECTION: u64 = 100_000;
/// A shorter range is not worth a sample.
const LONG_RANGE: u64 = 10_000;
const MAX_CURSORS: usize = 4;
/// Enough to keep a server busy while replies are on their way.
const FAR_CURSORS: usize = 8;
const FAR_FIRST_DOCUMENTS: u64 = 4_000;
/// A slice should be about one reply, since only that much is fetched ahead.
const SLICE_BYTES: u64 = 4 << 20;
/// Each sampled key costs the server a random read.
const DOCUMENTS_PER_SAMPLE: u64 = 1_000;
const MAX_SAMPLES: u64 = 4_000;

pub struct Slices<'a> {
    source: &'a MongoSource<'a>,
    open: VecDeque<Cursor<'a>>,
    /// What no cursor covers yet, and the sampled keys in it.
    rest: Option<Scan>,
    cuts: Cuts,
    /// In a slice. It follows their size.
    documents: u64,
}

/// Where slices may end, and how many are read at once.
pub struct Cuts {
    sample: VecDeque<Key>,
    documents_per_sample: u64,
    cursors: usize,
}

impl Cuts {
    /// `None` where slices would cost the server more than they save.
    fn find(source: &MongoSource, scan: &Scan) -> Result<Option<Self>> {
        let (server, threads) = (&source.server, source.job.parallelism);
        let cursors =
            if server.is_far && threads > 1 { FAR_CURSORS } else { threads.min(MAX_CURSORS) };
        let is_open_ended = scan.expected.is_none() && scan.only.is_none() && !scan.keys_only;
        // A query may have a better index, which each slice would then read again.
        let follows_index =
            source.traits.cheap_counts && !source.traits.keyless && !source.collection.clustered;
        let is_plain = source.spec.hint.is_none() && source.spec.collation.is_none();
        // A router spreads one cursor over its shards already.
        if cursors == 1 || !is_open_ended || !follows_index || !is_plain || server.is_router() {
            return Ok(None);
        }
        let size = source
            .first_size
            .get()
            .map_or_else(|| source.size(), |&size| Ok(Some(size)))?
            .unwrap_or(0);
        if size <= LARGE_COLLECTION
            || !(scan.is_long || source.nth_key(&scan.range, End::Lowest, LONG_RANGE)?.is_some())
        {
            return Ok(None);
        }
        let samples = (size / DOCUMENTS_PER_SAMPLE).min(MAX_SAMPLES);
        let sample = sample(source, &scan.range, samples)?;
        Ok(Some(Self { sample, documents_per_sample: size / samples, cursors }))
    }
}

/// Samples the range now, while the run is still being planned.
pub fn anticipate(source: &MongoSource, range: &KeyRange) -> Result<()> {
    let cuts = Cuts::find(source, &Scan { is_long: true, ..Scan::documents(range.clone()) })?;
    *source.anticipated.lock().unwrap_or_else(PoisonError::into_inner) =
        cuts.map(|cuts| (range.clone(), cuts));
    Ok(())
}

impl<'a> Slices<'a> {
    pub fn one(source: &'a MongoSource<'a>, cursor: Cursor<'a>) -> Self {
        let cuts = Cuts { sample: VecDeque::new(), documents_per_sample: 1, cursors: 1 };
        Self { source, open: [cursor].into(), rest: None, cuts, documents: 0 }
    }

    pub fn several(source: &'a MongoSource<'a>, scan: &Scan) -> Result<Option<Self>> {
        let anticipated = source.anticipated.lock().unwrap_or_else(PoisonError::into_inner).take();
        let cuts = match anticipated.filter(|(range, _)| scan.is_long && *range == scan.range) {
            Some((_, cuts)) => Some(cuts),
            None => Cuts::find(source, scan)?,
        };
        // Near by, short first slices let encoding start early.
        let documents = if source.server.is_far { FAR_FIRST_DOCUMENTS } else { 0 };
        Ok(cuts.map(|cuts| Self {
            source,
            open: VecDeque::new(),
            rest: Some(scan.clone()),
            cuts,
            documents,
        }))
    }

    pub fn next_reply(&mut self) -> Result<Option<RawBatch>> {
        loop {
            self.open_more()?;
            let Some(cursor) = self.open.front_mut() else { return Ok(None) };
            if let Some(reply) = cursor.next_reply()?? {
                // The next slice is asked for before this reply is taken apart.
                return self.open_more().map(|()| Some(reply));
            }
        }
    }

    /// Sizes later slices by a reply that held this many documents.
    pub fn learn(&mut self, reply: &RawBatch, documents: u64) {
        let fitting = SLICE_BYTES * documents / reply.as_raw_document().as_bytes().len() as u64;
        self.documents = fitting.min(u64::from(REPLY_DOCUMENTS) * 3 / 4);
    }

    fn open_more(&mut self) -> Result<()> {
        self.open.pop_front_if(|cursor| cursor.is_closed());
        while let Some(rest) = self.rest.take_if(|_| self.open.len() < self.cuts.cursors) {
            let step = (self.documents / self.cuts.documents_per_sample).max(1) as usize;
            let end = self.cuts.sample.drain(..step.min(self.cuts.sample.len())).next_back();
            let slice = Scan { range: rest.range.up_to(end.as_ref()), ..rest.clone() };
            self.open.push_back(self.source.cursor(&slice, None)?.0);
            self.rest = end.map(|end| Scan { range: rest.range.past(&end), ..rest });
        }
        Ok(())
    }
}

/// Those of `count` random keys that are in the range, ascending. With none, it is one slice.
pub fn sample(source: &MongoSource, range: &KeyRange, count: u64) -> Result<VecDeque<Key>> {
    let field = source.field.path();
    let stages = [
        OwnedDoc::of("$sample", OwnedDoc::of("size", count as i64)),
        OwnedDoc::of("$project", OwnedDoc::of(field, 1)),
        OwnedDoc::of("$match", filter::within(field, range).unwrap_or_default()),
        OwnedDoc::of("$sort", OwnedDoc::of(field, 1)),
    ];
    let command = OwnedDoc::of("aggregate", source.name.as_str())
        .with("pipeline", OwnedValue::array(stages))
        .with("cursor", OwnedDoc::of("batchSize", count as i64 + 1));
    let rows = source.server.list(&source.spec.database, command)?.unwrap_or_default();
    let keys = rows.iter().filter_map(|row| source.field.find(row.doc()));
    Ok(keys.filter(|key| key.kind != Kind::Array).map(|key| Key(key.into())).collect())
}
