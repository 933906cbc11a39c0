//! A MongoDB collection or view as a source.

mod catalog;
mod changes;
mod duplicates;
mod envelope;
mod filter;
mod plan;
mod request;
mod rows;
mod slices;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use super::{
    Batches, End, Expiry, KeyRange, ReachedToken, Scan, Source, Traits, ends_one_by_one,
    reject_missing_field,
};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::identity::{Key, TrackedField};
use crate::job::{Job, Mode, MongoSpec};
use crate::mongo::{Cursor, Database, Server, one_of};
use crate::threads::both;
use crate::value::{Doc, Kind, OwnedDoc, Value};
pub use catalog::collections;
use catalog::{Collection, CollectionKind, Indexing};
use envelope::Envelope;
use request::Request;
use slices::Slices;

const TIME_LIMIT_EXCEEDED: i32 = 50;
/// Documents in a reply, which the server also caps at 16 MiB. Small replies let encoding start
/// early and overlap with the server's work.
const REPLY_DOCUMENTS: u32 = 16_000;
/// Each further reply is a wait.
const FAR_REPLY_DOCUMENTS: u32 = 64_000;

/// The server's sample can be lopsided, so shards use it only where listing the keys is slow.
const SAMPLED_ABOVE: u64 = 10_000_000;
/// Documents whose field names are compared with a tracked field that none has.
const SAMPLED_DOCUMENTS: i32 = 20;

pub struct MongoSource<'a> {
    spec: &'a MongoSpec,
    name: String,
    job: &'a Job,
    field: &'a TrackedField,
    limit: Option<u64>,
    /// Whether a later run must be able to tell this run's documents from others.
    needs_identities: bool,
    server: Server,
    collection: Collection,
    indexing: Indexing,
    traits: Traits,
    /// Good enough to plan by, for the rest of the command.
    first_size: OnceLock<u64>,
    /// A range that will be scanned, and where to slice it.
    anticipated: Mutex<Option<(KeyRange, slices::Cuts)>>,
    /// The cluster time that every read waits for, whichever member it goes to.
    earliest_time: OnceLock<u64>,
    /// Whether keys are read from the documents, because an index may return them changed.
    reads_stored_keys: AtomicBool,
}

impl<'a> MongoSource<'a> {
    pub fn open(
        spec: &'a MongoSpec,
        job: &'a Job,
        server: Server,
        name: &str,
        has_run: bool,
    ) -> Result<Self> {
        let (database, field) = (&spec.database, &job.track.field);
        let look_up = || {
            Collection::look_up(&server, database, name).map_err(|error| match error.kind {
                ErrorKind::BadJob if has_run && job.track.mode == Mode::Changes => Error::failed(
                    "the collection was dropped or renamed, which ends its change stream",
                )
                .at(format!("{database}.{name}"))
                .fix("create it again or name the new one in the job, then run `exporter reset`"),
                _ => error,
            })
        };
        let indexing = || match field.is_id() {
            true => Ok(Indexing::Leading),
            false => catalog::indexing(&server, database, name, field.path()),
        };
        let (collection, indexing) = both(server.is_far, look_up, indexing)?;
        let indexing = match collection.kind {
            CollectionKind::Plain => indexing,
            CollectionKind::TimeSeries
                if collection.time_field.as_deref() != Some(field.path()) =>
            {
                Indexing::Absent
            }
            CollectionKind::TimeSeries | CollectionKind::View => Indexing::Possible,
        };
        let unique_keys = field.is_id() && collection.kind == CollectionKind::Plain;
        let traits = Traits {
            incarnation: collection.uuid.clone(),
            unique_keys: unique_keys && spec.collation.is_none(),
            keyless: spec.merges,
            cheap_keys: unique_keys && spec.query.is_none() && !collection.clustered,
            cheap_counts: indexing == Indexing::Leading && spec.query.is_none(),
            capped: collection.capped,
            id_fields: Vec::new(),
            orders_keys_by_type: true,
            table_storage: None,
            is_far: server.is_far,
        };
        let (limit, needs_identities) = (job.limit, job.track.mode != Mode::All);
        Ok(Self {
            spec,
            name: name.to_owned(),
            job,
            field,
            limit,
            needs_identities,
            server,
            collection,
            indexing,
            traits,
            first_size: OnceLock::new(),
            anticipated: Mutex::default(),
            earliest_time: OnceLock::new(),
            reads_stored_keys: AtomicBool::new(false),
        })
    }

    fn namespace(&self) -> String {
        format!("{}.{}", self.spec.database, self.name)
    }

    fn read_command(
        &self,
        request: &Request,
        first_batch: Option<u32>,
        not_before: Option<u64>,
    ) -> OwnedDoc {
        let concern =
            self.server.build_read_concern(not_before.or(self.earliest_time.get().copied()));
        self.command(request, first_batch).with("readConcern", concern)
    }

    /// `not_before` is a cluster time that the server must have reached.
    fn read(&self, scan: &Scan, not_before: Option<u64>) -> Result<Batches<'_>> {
        let is_index_only = scan.keys_only && self.allows_index_only_reads();
        let (slices, envelope) = match Slices::several(self, scan)? {
            Some(slices) => (slices, self.scan_request(scan).envelope),
            None => self
                .cursor(scan, not_before)
                .map(|(cursor, envelope)| (Slices::one(self, cursor), envelope))?,
        };
        Ok(Box::new(rows::Rows::new(self, slices, envelope, scan.keys_only, is_index_only)))
    }

    fn cursor(&self, scan: &Scan, not_before: Option<u64>) -> Result<(Cursor<'_>, Envelope)> {
        let request = self.scan_request(scan);
        tracing::debug!("reading {}", self.format_request(&request));
        let expected = scan.expected.and_then(|count| u32::try_from(count).ok());
        // One more than the limit lets the server close the cursor with its first reply.
        let most = if self.server.is_far { FAR_REPLY_DOCUMENTS } else { REPLY_DOCUMENTS };
        let first_batch = expected.map_or(most, |count| count.min(most) + 1);
        let command = self.read_command(&request, Some(first_batch), not_before);
        let cursor = Cursor::open(&self.server, &self.spec.database, command, Some(most), None)?;
        Ok((cursor, request.envelope))
    }

    /// Whether `row`, from a read of keys, must be read again. An index returns some decimals above 2^53
    /// with another value than the document has, so the first decimal ends index-only reads.
    fn must_reread_keys(&self, row: Doc, was_index_only: bool) -> bool {
        let must_reread = was_index_only && contains_decimal(row.as_value());
        if must_reread {
            self.reads_stored_keys.store(true, Ordering::Relaxed);
        }
        must_reread
    }

    fn allows_index_only_reads(&self) -> bool {
        !self.reads_stored_keys.load(Ordering::Relaxed)
    }

    fn counted(&self, command: OwnedDoc) -> Result<Option<u64>> {
        match self.server.ask(&self.spec.database, command)? {
            Err(refusal) if refusal.code == TIME_LIMIT_EXCEEDED => Ok(None),
            reply => {
                Ok(reply?.doc().get("n").and_then(Value::as_whole_number).map(|n| n.max(0) as u64))
            }
        }
    }
}

impl Source for MongoSource<'_> {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn scan(&self, scan: &Scan) -> Result<Batches<'_>> {
        self.read(scan, None)
    }

    fn anticipate(&self, range: &KeyRange) -> Result<()> {
        slices::anticipate(self, range)
    }

    fn change_token(&self) -> Result<Key> {
        self.current_token()
    }

    fn read_as_of(&self, token: &Key) {
        // The stream starts just after the newest write.
        if let Some(time) = changes::time_of(token) {
            self.earliest_time.get_or_init(|| time.saturating_sub(1));
        }
    }

    fn changes(&self, after: &Key, reached: ReachedToken) -> Result<Batches<'_>> {
        Ok(Box::new(changes::Changes::new(self, after, reached)?))
    }

    fn expiries(&self) -> Result<Vec<Expiry>> {
        if !self.job.source_metadata.include_ttl {
            return Ok(Vec::new());
        }
        let cannot = |why: String, fix: &str| {
            Error::bad_job(format!("`include_ttl` cannot be honoured: {why}"))
                .at(self.namespace())
                .fix(fix)
        };
        let indexes = Database { server: self.server.clone(), name: self.spec.database.clone() }
            .indexes(&self.name)?;
        let expiries: Result<Vec<_>, _> =
            indexes.iter().filter_map(|index| Expiry::of_index(index.doc())).collect();
        let expiries = expiries.map_err(|why| cannot(why, "simplify the TTL index's filter"))?;
        if expiries.is_empty() && !self.job.source.is_many() {
            return Err(cannot(
                "the collection has no TTL index".to_owned(),
                "remove `include_ttl`",
            ));
        }
        match expiries.iter().find(|expiry| !self.spec.keeps_field(&expiry.field)) {
            Some(lost) => Err(cannot(
                format!("`{}` may not reach the records", lost.field),
                "keep it in `projection`, and use transforms instead of a pipeline",
            )),
            None => Ok(expiries),
        }
    }

    fn nth_key(&self, range: &KeyRange, from: End, skip: u64) -> Result<Option<Key>> {
        // With an index of its own, a key is found at once, however few documents match.
        let mut matching = self.indexing != Indexing::Leading;
        loop {
            let is_index_only = self.allows_index_only_reads();
            let command =
                self.read_command(&self.key_request(range, from, skip, matching), None, None);
            let Some(row) = self.server.list(&self.spec.database, command)??.pop() else {
                return Ok(None);
            };
            if self.must_reread_keys(row.doc(), is_index_only) {
                continue;
            }
            let key = self.field.find(row.doc());
            // An array is an error only in a document that the job would export.
            if !matching && key.is_some_and(|key| key.kind == Kind::Array) {
                matching = true;
                continue;
            }
            let mut identity = Vec::new();
            self.field.identify(key, row.doc().get("_id"), &mut identity)?;
            return Ok(Some(Key::of(&identity)));
        }
    }

    /// Both in one round trip, where an index has them.
    fn ends(&self) -> Result<Option<(Key, Key)>> {
        if self.indexing != Indexing::Leading || self.server.is_router() {
            return ends_one_by_one(self);
        }
        let rows = self
            .server
            .list(&self.spec.database, self.read_command(&self.ends_request(), None, None))??;
        if rows.iter().any(|row| self.must_reread_keys(row.doc(), true)) {
            return ends_one_by_one(self);
        }
        let key = |row: &OwnedDoc| {
            let mut identity = Vec::new();
            self.field
                .identify(self.field.find(row.doc()), None, &mut identity)
                .ok()
                .map(|()| Key::of(&identity))
        };
        match rows.iter().map(key).collect::<Vec<_>>().as_slice() {
            [] => Ok(None),
            [Some(lowest), Some(highest)] => Ok(Some((lowest.clone(), highest.clone()))),
            // One is an array, or the collection has just changed.
            _ => ends_one_by_one(self),
        }
    }

    fn count(&self, range: &KeyRange, within: Option<Duration>) -> Result<Option<u64>> {
        self.counted(
            OwnedDoc::of("count", self.name.as_str())
                .with("query", self.filter(range, true))
                .with_optional("hint", self.spec.hint.clone())
                .with_optional("collation", self.spec.collation.clone())
                .with_optional("maxTimeMS", within.map(|time| time.as_millis() as i64)),
        )
    }

    fn sample_keys(&self, range: &KeyRange, count: u64) -> Result<Vec<Key>> {
        let is_plain =
            self.traits.cheap_keys && self.traits.unique_keys && self.spec.collation.is_none();
        if !is_plain || self.size()?.is_none_or(|size| size <= SAMPLED_ABOVE) {
            return Ok(Vec::new());
        }
        slices::sample(self, range, count).map(Vec::from)
    }

    fn size(&self) -> Result<Option<u64>> {
        match self.collection.kind {
            CollectionKind::Plain => {
                let size = self.counted(OwnedDoc::of("count", self.name.as_str()))?;
                Ok(size.inspect(|&size| _ = self.first_size.set(size)))
            }
            CollectionKind::View | CollectionKind::TimeSeries => Ok(None),
        }
    }

    fn check_tracked_field(&self) -> Result<()> {
        let find = |collection: &str, filter| {
            let command = OwnedDoc::of("find", collection).with("filter", filter);
            self.server.list(&self.spec.database, command.with("limit", SAMPLED_DOCUMENTS))
        };
        // It is no typing error if any of the job's collections has the field.
        let database = Database { server: self.server.clone(), name: self.spec.database.clone() };
        let has_field = OwnedDoc::of(self.field.path(), OwnedDoc::of("$exists", true));
        for collection in catalog::collections(&database, &self.spec.collections)? {
            if !find(&collection, has_field.clone())??.is_empty() {
                return Ok(());
            }
        }
        let sample = find(&self.name, OwnedDoc::new())??;
        reject_missing_field(self.field.path(), sample.iter().map(OwnedDoc::doc))
    }

    fn describe(&self, scan: &Scan) -> String {
        self.format_request(&self.scan_request(scan))
    }

    fn warning(&self) -> Option<Warning> {
        (self.indexing == Indexing::Absent && !self.spec.merges).then(|| self.missing_index())
    }

    fn check(&self) -> Result<Vec<Warning>> {
        self.review_plan()
    }
}

fn contains_decimal(value: Value) -> bool {
    match value.kind {
        Kind::EmbeddedDocument | Kind::Array => {
            Doc::new(value.bytes).values().any(contains_decimal)
        }
        kind => kind == Kind::Decimal128,
    }
}

pub fn find_by_id(database: &Database, collection: &str, id: Value) -> Result<Option<OwnedDoc>> {
    let find = OwnedDoc::of("find", collection)
        .with("filter", one_of("_id", vec![id.into()]))
        .with("singleBatch", true);
    let reply = database.server.ask(
        &database.name,
        find.with("limit", 1).with("readConcern", database.server.build_read_concern(None)),
    )??;
    Ok(reply.doc().find("cursor.firstBatch.0").and_then(Value::as_document).map(OwnedDoc::from))
}
