//! A collection's change stream, as batches of documents as they are now.
//!
//! Events only say which documents changed. Those are then read by `_id` through the job's own
//! query, projection and pipeline, a reply's worth at a time. So an event is always small, and a
//! document that no longer matches simply has no records.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use super::{MongoSource, REPLY_DOCUMENTS};
use crate::batch::{Batch, Batcher, ByteList, Origin};
use crate::error::{Error, Result};
use crate::identity::{self, Change, Key};
use crate::mongo::{Cursor, Refusal, cursor_field, documents, to_cluster_time};
use crate::patience::Backoff;
use crate::source::{ReachedToken, Scan};
use crate::value::{Doc, OwnedDoc, OwnedValue, Value};

const NEEDS_A_REPLICA_SET: i32 = 40_573;
/// ChangeStreamHistoryLost, ChangeStreamFatalError and CappedPositionLost.
const HISTORY_LOST: [i32; 3] = [286, 280, 136];
/// CommandNotSupportedOnView and OptionNotSupportedOnView.
const NOT_A_COLLECTION: [i32; 2] = [166, 167];
/// How long the server waits for an event before it says that there is none.
const AWAIT: Duration = Duration::from_millis(10);
/// Bounds the documents that are read by `_id` and held at once.
const LOOKUP_BYTES: usize = 8 << 20;
const MAX_LOOKUPS: usize = 4_000;

impl MongoSource<'_> {
    /// The stream's position now.
    pub(super) fn current_token(&self) -> Result<Key> {
        let reply = self
            .server
            .ask(&self.spec.database, self.watch(None, 0))?
            .map_err(|refusal| self.explain(refusal))?;
        if let Some(id) = reply.doc().find("cursor.id") {
            let kill = OwnedDoc::of("killCursors", self.name.as_str())
                .with("cursors", OwnedValue::array([id]));
            // Otherwise the server ends it after ten idle minutes.
            let _ = self.server.ask(&self.spec.database, kill)?;
        }
        let token = reply.doc().find("cursor.postBatchResumeToken").map(|token| Key(token.into()));
        token.ok_or_else(|| {
            Error::failed("the server gave no position in its change stream")
                .at(&self.server.address)
        })
    }

    /// The cluster time that a majority has reached.
    fn majority_time(&self) -> Result<u64> {
        // With a sort, a router waits for every shard, and reports the latest of their times.
        let probe = OwnedDoc::of("find", self.name.as_str())
            .with("sort", OwnedDoc::of("_id", 1))
            .with("limit", 1)
            .with("singleBatch", true)
            .with("projection", OwnedDoc::of("_id", 1))
            .with("readConcern", OwnedDoc::of("level", "majority"));
        let reply = self.server.ask(&self.spec.database, probe)??;
        Ok(reply.doc().get("operationTime").map_or(0, to_cluster_time))
    }

    fn watch(&self, after: Option<&Key>, first_batch: i64) -> OwnedDoc {
        let options = OwnedDoc::new().with_optional("resumeAfter", after.map(Key::value));
        let fields = ["operationType", "documentKey._id", "clusterTime"].into_iter();
        let fields = fields.chain(
            self.spec
                .keeps_documents()
                .then_some("fullDocument")
                .filter(|_| self.spec.query.is_none() && !self.server.is_router()),
        );
        let project = OwnedDoc::of(
            "$project",
            fields.fold(OwnedDoc::new(), |project, field| project.with(field, 1)),
        );
        OwnedDoc::of("aggregate", self.name.as_str())
            .with("pipeline", OwnedValue::array([OwnedDoc::of("$changeStream", options), project]))
            .with("cursor", OwnedDoc::of("batchSize", first_batch))
    }

    fn explain(&self, refusal: Refusal) -> Error {
        let error = match refusal.code {
            NEEDS_A_REPLICA_SET => Error::bad_job("this server has no change streams, since it is not a replica set")
                .fix(r#"restart it with --replSet rs0 and run rs.initiate() (one member will do), or use mode = "new""#),
            code if NOT_A_COLLECTION.contains(&code) => {
                Error::bad_job("a view or a time series has no change stream").fix(r#"name the collection behind it, or use mode = "new""#)
            }
            code if HISTORY_LOST.contains(&code) => Error::failed("the oplog no longer holds the history since the job's position, so changes are lost")
                .fix("`exporter reset` copies everything again; then run more often, or enlarge the oplog"),
            _ => return refusal.error,
        };
        error.at(self.namespace())
    }
}

pub struct Changes<'a> {
    source: &'a MongoSource<'a>,
    cursor: Option<Cursor<'a>>,
    /// The last event that is in `events` or has been given.
    token: Key,
    /// Later events wait for the next run.
    until: u64,
    events: VecDeque<Event>,
    ready: VecDeque<Batch>,
    /// How many documents to read by `_id` at once. It follows their size.
    lookups: usize,
    has_ended: bool,
    reached: ReachedToken,
}

struct Event {
    identity: Vec<u8>,
    id: Vec<u8>,
    change: Change,
    time: u64,
    /// An insert or a replacement brings its document along.
    document: Option<OwnedDoc>,
}

impl<'a> Changes<'a> {
    pub fn new(source: &'a MongoSource<'a>, after: &Key, reached: ReachedToken) -> Result<Self> {
        let until = source.majority_time()?;
        let (events, ready) = Default::default();
        Ok(Self {
            source,
            cursor: None,
            token: after.clone(),
            until,
            events,
            ready,
            lookups: 16,
            has_ended: false,
            reached,
        })
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let mut backoff = Backoff::default();
        while self.ready.is_empty() {
            let step = match (self.events.is_empty(), self.has_ended) {
                (true, true) => {
                    self.reached.get_or_init(|| self.token.clone());
                    return Ok(None);
                }
                (true, false) => self.read_events().inspect_err(|_| self.cursor = None),
                (false, _) => self.read_documents(),
            };
            if let Err(error) = step {
                backoff.pause(&self.source.server.patience, error)?;
            }
        }
        Ok(self.ready.pop_front())
    }

    fn read_events(&mut self) -> Result<()> {
        let source = self.source;
        let open = || {
            let command = source.watch(Some(&self.token), REPLY_DOCUMENTS.into());
            Cursor::open(
                &source.server,
                &source.spec.database,
                command,
                Some(REPLY_DOCUMENTS),
                Some(AWAIT),
            )
        };
        let cursor = self.cursor.take().map_or_else(open, Ok)?;
        let reply =
            self.cursor.insert(cursor).next_reply()?.map_err(|refusal| source.explain(refusal))?;
        let reply = reply.ok_or_else(|| self.ended("closed"))?;
        for event in documents(&reply) {
            let time = event.get("clusterTime").map_or(0, to_cluster_time);
            if time > self.until {
                self.end();
                return Ok(());
            }
            self.add(event, time)?;
        }
        // With nothing to report, the server still says how far it has looked.
        if let Some(token) = cursor_field(&reply, "postBatchResumeToken") {
            self.token = Key(token.into());
        }
        // A router holds an event back until every shard has passed its time.
        let end_time = self.until + u64::from(source.server.is_router());
        if documents(&reply).next().is_none()
            && time_of(&self.token).is_none_or(|time| time >= end_time)
        {
            self.end();
        }
        Ok(())
    }

    fn end(&mut self) {
        (self.has_ended, self.cursor) = (true, None);
    }

    fn add(&mut self, event: Doc, time: u64) -> Result<()> {
        let token = event.get("_id").unwrap_or(Value::NULL);
        let change = match event.get("operationType").and_then(Value::as_str).unwrap_or_default() {
            "insert" => Some(Change::Insert),
            "update" | "replace" => Some(Change::Update),
            "delete" => Some(Change::Delete),
            "drop" | "dropDatabase" => return Err(self.ended("dropped")),
            "rename" | "invalidate" => return Err(self.ended("renamed or replaced")),
            _ => None,
        };
        if let (Some(change), Some(id)) = (change, event.find("documentKey._id")) {
            let document =
                event.get("fullDocument").and_then(Value::as_document).map(OwnedDoc::from);
            self.events.push_back(Event {
                identity: change.identity(token, id),
                id: identity::of_id(id),
                change,
                time,
                document,
            });
        }
        self.token = Key(token.into());
        Ok(())
    }

    fn ended(&self, how: &str) -> Error {
        Error::failed(format!("the collection was {how}, which ends its change stream"))
            .at(self.source.namespace())
            .fix("`exporter reset` copies it again as it is now, and brings a database target in line")
    }

    fn read_documents(&mut self) -> Result<()> {
        // A change of shard key is a delete on one shard and an insert on another, in either order.
        let is_router = self.source.server.is_router();
        let needs_lookup = |event: &Event| {
            event.document.is_none() && (event.change != Change::Delete || is_router)
        };
        let mut lookups = 0;
        let within_limit = self.events.iter().take_while(|event| {
            lookups += usize::from(needs_lookup(event));
            lookups <= self.lookups
        });
        let count = within_limit.count();
        let wanted: ByteList = self
            .events
            .range(..count)
            .filter(|event| needs_lookup(event))
            .map(|event| &event.id[..])
            .collect();
        let fetched: Vec<Batch> =
            match self.events.range(..count).next_back().filter(|_| !wanted.is_empty()) {
                // A member that lags must first catch up with these events.
                Some(last) => self
                    .source
                    .read(&Scan { only: Some(wanted.clone()), ..Scan::default() }, Some(last.time))?
                    .collect::<Result<_>>()?,
                None => Vec::new(),
            };
        let current: HashMap<&[u8], &[u8]> = fetched.iter().flat_map(Batch::documents).collect();
        // A document is held once for each of its events.
        let bytes: usize = wanted.iter().filter_map(|id| Some(current.get(id)?.len())).sum();
        if let Some(fitting) = (LOOKUP_BYTES * wanted.len()).checked_div(bytes) {
            self.lookups = fitting.clamp(1, MAX_LOOKUPS.min(self.lookups * 8));
        } else if !wanted.is_empty() {
            self.lookups = MAX_LOOKUPS.min(self.lookups * 2);
        }
        let mut batcher = Batcher::default();
        for mut event in self.events.drain(..count) {
            let looked_up = current.get(&event.id[..]).copied().filter(|_| needs_lookup(&event));
            if event.change == Change::Delete && looked_up.is_some() {
                Change::Update.overwrite(&mut event.identity);
            }
            let records =
                event.document.as_ref().map(|document| document.doc().bytes()).or(looked_up);
            self.ready.extend(
                batcher.push(&event.identity, |out| {
                    out.extend_from_slice(records.unwrap_or_default())
                }),
            );
        }
        self.ready.extend(batcher.finish());
        self.ready.iter_mut().for_each(|batch| batch.origin = Origin::Changed);
        Ok(())
    }
}

impl Iterator for Changes<'_> {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

/// A token starts with its cluster time, in hexadecimal after a type byte.
pub(super) fn time_of(token: &Key) -> Option<u64> {
    let data = token.value().as_document()?.get("_data")?.as_str()?;
    u64::from_str_radix(data.strip_prefix("82")?.get(..16)?, 16).ok()
}
