//! MongoDB as a target: a plain copy, or the job's own operation for each record.

mod bulk;
mod collections;
mod command;
mod copy;
mod indexes;
mod link;
mod options;
mod statements;
mod swap;
mod transaction;

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

pub use swap::Swap;

use super::{
    COMMIT_BYTES, COMMIT_TIME, Encoded, Encoders, Needs, Owner, Pending, Portion, RunPlan, Target,
    Written, in_doubt,
};
use crate::error::{Error, Result};
use crate::identity::{self, Key};
use crate::job::{BulkSpec, Destination, Job, MongoTargetSpec, NameFacts, Stream, Verb};
use crate::mongo::Database;
use crate::value::{OwnedDoc, OwnedValue, Value};
use bulk::Bulk;
use collections::Collections;
use copy::Copier;
use link::Link;
use transaction::Transaction;

/// Small batches share a transaction, up to this many documents.
const TRANSACTION_DOCUMENTS: usize = 1_000;
/// Each batch is a round trip, and the server gives a transaction only a minute.
const TRANSACTION_BATCHES: usize = 100;
const TRANSACTION_BYTES: usize = 4 << 20;
/// Documents handed over at a time in a plain copy.
const COPY_DOCUMENTS: usize = 16_000;
/// Enough to keep a server busy while replies are on their way.
const FAR_CONNECTIONS: usize = 8;

pub struct MongoTarget<'a> {
    job: &'a Job,
    spec: &'a MongoTargetSpec,
    owner: String,
    /// The statements to write with. `None` for a plain copy.
    bulk: Option<Arc<BulkSpec>>,
    link: Option<Link>,
    collections: Collections<'a>,
    /// Whether the writes need a transaction to happen exactly once.
    is_transactional: bool,
    transaction: Option<Transaction>,
    next_batch: u64,
    open: Option<OpenCommit>,
}

struct OpenCommit {
    began: Instant,
    documents: usize,
    bytes: usize,
}

impl<'a> MongoTarget<'a> {
    pub fn new(job: &'a Job, spec: &'a MongoTargetSpec, owner: &Owner) -> Self {
        // A node that was frozen would replay its writes over newer ones. A swap is out of its reach.
        let needs_fence = job.has_shared_state && !spec.at_least_once && !spec.replace;
        let bulk =
            spec.bulk.clone().or_else(|| needs_fence.then(|| spec.copy_as_statements().into()));
        let is_transactional = needs_fence
            || (!spec.at_least_once && bulk.as_ref().is_some_and(|bulk| !bulk.is_replayable()));
        let adds = bulk.as_ref().is_some_and(|bulk| bulk.upsert || bulk.verb == Verb::Insert);
        let collections = Collections::new(job, spec, owner, is_transactional && adds);
        let (owner, (link, transaction, next_batch, open)) = (owner.id.clone(), Default::default());
        Self {
            job,
            spec,
            owner,
            bulk,
            link,
            collections,
            is_transactional,
            transaction,
            next_batch,
            open,
        }
    }

    fn link(&mut self) -> Result<Link> {
        if let Some(link) = &self.link {
            return Ok(link.clone());
        }
        let link = Link::connect(self.spec, &self.job.patience)?;
        if self.is_transactional && !link.database.server.is_replicated() {
            let who = match self.job.has_shared_state {
                true => "with shared state, writes need",
                false => "this operation needs",
            };
            let what =
                format!("{who} transactions to happen exactly once, and the server has none");
            return Err(Error::bad_job(what).at(link.place()).fix(
                "run it as a replica set (one member will do), or set at_least_once = true to allow repeats after a crash",
            ));
        }
        Ok(self.link.insert(link).clone())
    }

    fn is_far(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.database.server.is_far)
    }

    fn take_over(&mut self, link: &Link) -> Result<()> {
        if self.is_transactional && self.transaction.is_none() {
            self.transaction = Some(Transaction::take_over(link, &self.job.name, &self.owner)?);
        }
        Ok(())
    }

    fn write_batches(
        &mut self,
        spec: &BulkSpec,
        name: &str,
        encoded: &Encoded,
        documents: Range<usize>,
    ) -> Result<Written> {
        let (link, mut written) = (&self.link()?, Written::default());
        for record in encoded.records(documents.clone()) {
            let collection = bulk::own_collection(encoded, record).unwrap_or(name);
            self.collections.make_ready(link, collection)?;
        }
        self.take_over(link)?;
        let (overwrite, stops_on_error) = (self.spec.overwrite, self.job.rejects.is_none());
        let mut bulk = Bulk {
            link,
            spec,
            overwrite,
            collection: name,
            transaction: self.transaction.as_mut(),
            stops_on_error,
        };
        for start in documents.clone().step_by(spec.batch_size) {
            bulk.write(
                encoded,
                start..documents.end.min(start + spec.batch_size),
                self.next_batch,
                &mut written,
            )?;
            self.next_batch += 1;
            if stops_on_error && !written.failures.is_empty() {
                break;
            }
        }
        Ok(written)
    }
}

impl Target for MongoTarget<'_> {
    fn needs(&self) -> Needs {
        let whole_batches = |size: usize| size * TRANSACTION_DOCUMENTS.div_ceil(size);
        let portion = match &self.bulk {
            Some(bulk) => Portion::of(whole_batches(bulk.batch_size)),
            None if self.is_far() => Portion::LARGE,
            None => Portion::of(COPY_DOCUMENTS),
        };
        Needs { survey: None, stretch: Needs::WHOLE_RUN, portion: Some(portion) }
    }

    fn describe(&mut self, facts: &NameFacts) -> Result<String> {
        Ok(format!("{} in {}", facts.output, self.link()?.place()))
    }

    fn check(&mut self, facts: &NameFacts) -> Result<()> {
        let link = self.link()?;
        self.collections.admit(&link, &facts.output)
    }

    fn set_source(&mut self, source: Option<Database>) {
        self.collections.source = source;
    }

    fn absent(
        &mut self,
        output: &str,
        mut ids: Vec<OwnedValue>,
    ) -> Result<Option<Vec<OwnedValue>>> {
        if self.spec.bulk.is_some() {
            return Ok(None);
        }
        let find =
            OwnedDoc::of("find", output).with("filter", crate::mongo::one_of("_id", ids.clone()));
        let database = self.link()?.database;
        let found = database
            .server
            .list(&database.name, find.with("projection", OwnedDoc::of("_id", 1)))??;
        let found: HashSet<_> =
            found.iter().filter_map(|doc| doc.doc().get("_id")).map(identity::of_id).collect();
        ids.retain(|id| !found.contains(&identity::of_id(id.value())));
        Ok(Some(ids))
    }

    fn begin(&mut self, run: RunPlan) -> Result<()> {
        self.next_batch = run.next_batch;
        self.collections.swaps.clear();
        let link = self.link()?;
        run.outputs.iter().try_for_each(|(_, name)| self.collections.refuse_own_source(&link, name))
    }

    fn begin_stream(&mut self, stream: &Stream) -> Result<()> {
        self.collections.stream = Some(stream.clone());
        Ok(())
    }

    fn encoders(&self) -> Encoders {
        match &self.bulk {
            Some(spec) => Encoders::all(Arc::new(statements::Statements {
                spec: spec.clone(),
                overwrite: self.spec.overwrite,
            })),
            None => Encoders::unchanged(),
        }
    }

    fn room(&self, _: &str, _: &Encoded, documents: Range<usize>) -> usize {
        let (most_documents, most_bytes) = match &self.bulk {
            Some(bulk) if self.is_transactional => {
                let batches = TRANSACTION_DOCUMENTS.div_ceil(bulk.batch_size);
                (bulk.batch_size * batches.min(TRANSACTION_BATCHES), TRANSACTION_BYTES)
            }
            _ if self.spec.replace => return documents.end,
            _ => (usize::MAX, COMMIT_BYTES),
        };
        let count = documents.len().min(most_documents);
        let is_full = self.open.as_ref().is_some_and(|open| {
            open.documents + count > most_documents
                || open.bytes >= most_bytes
                || open.began.elapsed() >= COMMIT_TIME
        });
        documents.start + if is_full { 0 } else { count }
    }

    fn write(
        &mut self,
        output: &str,
        encoded: &Encoded,
        documents: Range<usize>,
    ) -> Result<Written> {
        let open =
            self.open.get_or_insert(OpenCommit { began: Instant::now(), documents: 0, bytes: 0 });
        open.documents += documents.len();
        open.bytes += encoded.rows.span(encoded.records(documents.clone())).len();
        if let Some(spec) = self.bulk.clone() {
            return self.write_batches(&spec, output, encoded, documents);
        }
        let (link, threads) = (&self.link()?, self.job.parallelism);
        let collection = &self.collections.make_ready(link, output)?;
        let connections = if self.is_far() && threads > 1 { FAR_CONNECTIONS } else { threads };
        Copier { link, collection, spec: self.spec }.write(encoded, documents, connections)
    }

    fn delete(&mut self, output: &str, ids: &[Value]) -> Result<()> {
        let link = &self.link()?;
        let collection = &self.collections.make_ready(link, output)?;
        self.take_over(link)?;
        Copier { link, collection, spec: self.spec }.delete(ids, self.transaction.as_mut())
    }

    fn end_stream(&mut self, stream: &Stream) -> Result<()> {
        let link = self.link()?;
        self.collections.finish(&link, stream)
    }

    fn next_batch(&self) -> u64 {
        self.next_batch
    }

    fn prepare(&mut self, _: Option<(Key, Key)>) -> Result<Pending> {
        self.open = None;
        let place = self.link()?.place();
        let swaps: Vec<Swap> =
            self.collections.swaps.values_mut().filter_map(Option::take).collect();
        Ok(match self.transaction.as_mut().and_then(|transaction| transaction.open.take()) {
            Some(id) => Pending::Transaction { id, place },
            None if swaps.is_empty() => Pending::Nothing,
            None => Pending::Swaps { swaps, place },
        })
    }

    fn publish(&mut self, pending: &Pending) -> Result<Vec<String>> {
        match (pending, &self.transaction) {
            (Pending::Transaction { .. }, Some(transaction)) => transaction.commit()?,
            (Pending::Swaps { swaps, .. }, _) => {
                swaps.iter().try_for_each(|swap| swap.publish(&self.link()?))?
            }
            _ => {}
        }
        Ok(Vec::new())
    }
}

/// The id of the job's last commit in its database, once no other can happen.
pub fn last_commit(job: &Job, spec: &MongoTargetSpec, owner: &str) -> Result<Option<String>> {
    transaction::last_commit(&Link::connect(spec, &job.patience)?, owner)
}

pub fn finish_swaps(job: &Job, swaps: &[Swap], place: &str) -> Result<()> {
    let Destination::Mongo(spec) = &job.target.destination else {
        return Err(in_doubt(place, "the job now has another target"));
    };
    let link = Link::connect(spec, &job.patience)?;
    swaps.iter().try_for_each(|swap| swap.publish(&link))
}
