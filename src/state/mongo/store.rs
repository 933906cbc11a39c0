//! The commands that keep a state in MongoDB.

use std::sync::atomic::Ordering;

use bson::{Document, doc};
use twox_hash::XxHash3_64;

use super::{
    BLOCKS, COMMON, FILES, HEADS, Mongo, PRODUCTS, RUNS, SEGMENTS, binary, inside, lease, pack,
};
use crate::error::Result;
use crate::state::{Block, Durability, Part, Product, RunUpdate, SegmentId, Store, check_format};
use crate::value::text::hex_string;

/// A reader has no snapshot, so segments stay this long after the last head has let go of them.
const GRACE_MILLIS: i32 = 3_600_000;

impl Mongo {
    /// Brings the log up to what the head says of a run. It is safe to repeat, however late.
    pub(super) fn apply(&self, update: &Document) -> Result<()> {
        let database = &self.database;
        let (run, version) =
            (database.field(update.get_i64("run"))?, database.field(update.get_i64("version"))?);
        let id = self.id(run as u64);
        if let Ok(files) = update.get_binary_generic("files") {
            let id = format!("{id}/{:x}", XxHash3_64::oneshot(files));
            database.each("insert", FILES, [doc! { "_id": id, "run": run, "version": version, "files": binary(files.clone()) }])?;
        }
        if let Some(segments) = update.get("segments") {
            let own = doc! { "$set": { "run": run, "stream": update.get("stream") } };
            database.each(
                "update",
                SEGMENTS,
                [doc! { "q": { "_id": { "$in": segments } }, "u": own, "multi": true }],
            )?;
        }
        let (older, record) =
            (doc! { "_id": id, "version": { "$lte": version } }, update.get("record"));
        database.each("update", RUNS, [doc! { "q": older, "u": { "run": run, "version": version, "record": record }, "upsert": true }])?;
        self.held().map(|lease| lease.is_behind.store(false, Ordering::Relaxed))
    }

    fn ours(&self, conditions: Document) -> Document {
        inside(&self.job).into_iter().chain(conditions).collect()
    }

    fn delete_segments(&self, segments: &[SegmentId]) -> Result<()> {
        let ids = || segments.iter().map(|&segment| self.id(segment as u64));
        self.database.delete(BLOCKS, ids().map(|id| inside(&id)))?;
        self.database.delete(SEGMENTS, ids().map(|id| doc! { "_id": id }))
    }

    fn segment_ids(&self, found: &[Document]) -> Result<Vec<SegmentId>> {
        found.iter().map(|segment| self.database.field(segment.get_i64("segment"))).collect()
    }
}

impl Store for Mongo {
    fn place(&self) -> String {
        format!("`{}` in {}", self.job, self.database.place())
    }

    fn fence(&self) -> Option<u64> {
        self.lease.as_ref().map(|lease| lease.fence as u64)
    }

    fn is_locked(&self) -> Result<bool> {
        let mut held = inside(&self.job);
        held.insert("$expr", doc! { "$gt": ["$until", "$$NOW"] });
        let holders =
            self.database.find(HEADS, held, doc! { "projection": { "machine": 1, "pid": 1 } })?;
        Ok(!holders.iter().all(lease::has_died))
    }

    fn head_text(&self, part: Part) -> Result<Option<String>> {
        let found = self.database.by_id(HEADS, &self.head_id(part))?.unwrap_or_default();
        check_format(found.get_i32("format").unwrap_or(0), self.place())?;
        // A process that was frozen must not act on what its successor has written.
        if let Some(lease) = self
            .lease
            .as_ref()
            .filter(|lease| lease.part == part && found.get_i64("fence").ok() != Some(lease.fence))
        {
            lease.confirm()?;
        }
        found.contains_key("head").then(|| self.database.unpack(&found, "head")).transpose()
    }

    /// The run's update goes into the head's own document first, which makes the two one step.
    fn save_text(&self, head: &str, run: Option<RunUpdate<str>>, _: Durability) -> Result<()> {
        let lease = self.held()?;
        let (version, head) = (lease.next_version(), pack(head)?);
        let Some(RunUpdate { number, record, new_files, new_segments: (stream, segments) }) = run
        else {
            return lease.set(version, doc! { "head": head });
        };
        let mut update = doc! { "run": number as i64, "version": version, "record": record };
        if !new_files.is_empty() {
            update.insert("files", pack(&new_files.join("\0"))?);
        }
        if !segments.is_empty() {
            let ids: Vec<String> =
                segments.iter().map(|&segment| self.id(segment as u64)).collect();
            update.extend(doc! { "stream": stream, "segments": ids });
        }
        lease.is_behind.store(true, Ordering::Relaxed);
        lease.set(version, doc! { "head": head, "update": &update })?;
        self.apply(&update)
    }

    fn common_text(&self) -> Result<(i64, Option<String>)> {
        let found = self.database.by_id(COMMON, &format!("{}/shards", self.job))?;
        let Some(found) = found else { return Ok((0, None)) };
        Ok((
            self.database.field(found.get_i64("version"))?,
            Some(self.database.unpack(&found, "text")?),
        ))
    }

    fn swap_common_text(&self, version: i64, text: &str) -> Result<bool> {
        let current = doc! { "_id": format!("{}/shards", self.job), "version": version };
        let swap = doc! { "q": current, "u": { "version": version + 1, "text": pack(text)? }, "upsert": true };
        Ok(self.database.each("update", COMMON, [swap])? == 1)
    }

    fn run_texts(&self, newest: u64, count: u64) -> Result<Vec<String>> {
        let range = doc! { "_id": { "$gte": self.id(0), "$lte": self.id(newest) } };
        let found = self.database.find(
            RUNS,
            range,
            doc! { "sort": { "_id": -1 }, "limit": count as i64 },
        )?;
        found
            .iter()
            .map(|run| self.database.field(run.get_str("record")).map(str::to_owned))
            .collect()
    }

    fn files(&self, first_run: u64, last_run: u64) -> Result<Vec<String>> {
        let range = doc! { "_id": { "$gte": self.id(first_run), "$lt": self.id(last_run + 1) } };
        let mut files = Vec::new();
        for commit in
            self.database.find(FILES, range, doc! { "sort": { "run": 1, "version": 1 } })?
        {
            files.extend(self.database.unpack(&commit, "files")?.split('\0').map(str::to_owned));
        }
        Ok(files)
    }

    fn segments_of(&self, run: u64) -> Result<Vec<(String, SegmentId)>> {
        let found = self.database.find(
            SEGMENTS,
            self.ours(doc! { "run": run as i64 }),
            doc! { "sort": { "_id": 1 } },
        )?;
        let streams =
            found.iter().map(|segment| segment.get_str("stream").unwrap_or_default().to_owned());
        Ok(streams.zip(self.segment_ids(&found)?).collect())
    }

    fn tidy(
        &self,
        oldest: u64,
        keep_run: &dyn Fn(u64) -> bool,
        keep_segment: &dyn Fn(SegmentId) -> bool,
    ) -> Result<()> {
        let database = &self.database;
        let old = doc! { "_id": { "$gte": self.id(0), "$lte": self.id(oldest) } };
        let old = if oldest > 0 {
            database.find(RUNS, old, doc! { "projection": { "run": 1 } })?
        } else {
            Vec::new()
        };
        let old: Vec<i64> = old
            .iter()
            .flat_map(|run| run.get_i64("run"))
            .filter(|&run| !keep_run(run as u64))
            .collect();
        if !old.is_empty() {
            let disown = doc! { "q": self.ours(doc! { "run": { "$in": &old } }), "u": { "$unset": { "run": 1 } }, "multi": true };
            database.each("update", SEGMENTS, [disown])?;
            database.delete(FILES, old.iter().map(|&run| inside(&self.id(run as u64))))?;
            database.delete(RUNS, old.iter().map(|&run| doc! { "_id": self.id(run as u64) }))?;
        }
        let is_due = doc! { "$expr": { "$lt": [{ "$add": ["$dead_at", GRACE_MILLIS] }, "$$NOW"] } };
        let mut unowned = self.ours(doc! { "run": null });
        unowned.extend(is_due);
        let mut found = database.find(SEGMENTS, unowned, doc! {})?;
        found.retain(|segment| segment.get_i64("segment").is_ok_and(|id| !keep_segment(id)));
        if found.is_empty() {
            return Ok(());
        }
        // If the lease still holds now, none of these can be a later holder's.
        self.held()?.confirm()?;
        let (expired, newly_dead): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|segment| segment.contains_key("dead_at"));
        let mark = |segment: &Document| doc! { "q": { "_id": segment.get("_id") }, "u": { "$currentDate": { "dead_at": true } } };
        database.each("update", SEGMENTS, newly_dead.iter().map(mark))?;
        self.delete_segments(&self.segment_ids(&expired)?)
    }

    fn add_blocks(&self, segment: Option<SegmentId>, blocks: &[Block]) -> Result<SegmentId> {
        let database = &self.database;
        let segment = match segment {
            Some(segment) => segment,
            None => {
                let (counter, step) = (
                    doc! { "_id": format!("{}/segments", self.job) },
                    doc! { "$inc": { "last": 1_i64 } },
                );
                let reply = database.write(&doc! { "findAndModify": COMMON, "query": counter, "update": step, "upsert": true, "new": true })?;
                let segment = database.field(
                    reply.get_document("value").and_then(|counter| counter.get_i64("last")),
                )?;
                database.each(
                    "insert",
                    SEGMENTS,
                    [doc! { "_id": self.id(segment as u64), "segment": segment }],
                )?;
                segment
            }
        };
        let document = |Block { last, data }: &Block| {
            doc! { "_id": format!("{}/{}", self.id(segment as u64), hex_string(last)), "last": binary(last.clone()), "data": binary(data.clone()) }
        };
        database.each("insert", BLOCKS, blocks.iter().map(document)).map(|_| segment)
    }

    fn block(&self, segment: SegmentId, identity: &[u8]) -> Result<Option<Block>> {
        let folder = self.id(segment as u64);
        let range = doc! { "_id": { "$gte": format!("{folder}/{}", hex_string(identity)), "$lt": format!("{folder}0") } };
        let found =
            self.database.find(BLOCKS, range, doc! { "sort": { "_id": 1 }, "limit": 1 })?.pop();
        let bytes =
            |block: &Document, field| self.database.field(block.get_binary_generic(field)).cloned();
        found
            .map(|block| Ok(Block { last: bytes(&block, "last")?, data: bytes(&block, "data")? }))
            .transpose()
    }

    fn products(&self, stream: &str, ids: &[Vec<u8>]) -> Result<Vec<Option<Product>>> {
        self.find_products(stream, ids)
    }

    fn set_products(&self, stream: &str, products: Vec<(&[u8], Option<Product>)>) -> Result<()> {
        self.write_products(stream, products)
    }

    fn products_before(&self, stream: &str, generation: u64, after: &[u8]) -> Result<Vec<Vec<u8>>> {
        self.list_products(stream, generation, after)
    }

    /// Takes only what was there while the lease held, however late it gets to that.
    fn clear(&self) -> Result<()> {
        let (database, lease) = (&self.database, self.held()?);
        let segments = self.segment_ids(&database.find(SEGMENTS, inside(&self.job), doc! {})?)?;
        lease.confirm()?;
        self.delete_segments(&segments)?;
        let older = || self.ours(doc! { "version": { "$lt": lease.next_version() } });
        [RUNS, FILES]
            .into_iter()
            .try_for_each(|collection| database.delete(collection, [older()]))?;
        database.delete(PRODUCTS, [self.ours(doc! { "fence": { "$lte": lease.fence } })])
    }
}
