//! A job's source as a whole: one connection, its collections, and look-ups in any of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use super::{End, KeyRange, Source, files, mongo, sql};
use crate::error::{Error, Result};
use crate::identity::{self, Key};
use crate::job::{Job, SourceSpec, Stream};
use crate::mongo::{Database, Server};
use crate::value::{OwnedDoc, Value};

/// Finds a document by its collection and `_id`.
pub type Lookup = Arc<dyn Fn(&str, Value) -> Result<Option<OwnedDoc>> + Send + Sync>;

/// Looked-up documents are kept, up to this much, since many documents name the same few.
const CACHE_BYTES: usize = 16 << 20;

/// Cheap to take, and almost always different once something has been added.
#[derive(Clone, PartialEq)]
pub struct Pulse(Option<u64>, Option<Key>);

pub struct Sources<'a> {
    job: &'a Job,
    database: Option<Database>,
}

impl<'a> Sources<'a> {
    pub fn connect(job: &'a Job) -> Result<Self> {
        let database = match &job.source {
            SourceSpec::Mongo(spec) => {
                let mut server = Server::connect(&spec.connection, &job.patience)?;
                server.hides_values = job.has_masks();
                Some(Database { server, name: spec.database.clone() })
            }
            SourceSpec::File(_) | SourceSpec::Sql(_) => None,
        };
        Ok(Self { job, database })
    }

    pub fn database(&self) -> Option<Database> {
        self.database.clone()
    }

    /// Makes every read see `cluster_time`, which [`Self::get_cluster_time`] gave an earlier run.
    pub fn continue_reads_after(&self, cluster_time: Option<u64>) -> Result<()> {
        self.database.iter().try_for_each(|it| it.server.continue_reads_after(cluster_time))
    }

    pub fn get_cluster_time(&self) -> Option<u64> {
        self.database.as_ref()?.server.get_cluster_time()
    }

    /// Patterns are matched anew each time, so new collections join by themselves.
    pub fn streams(&self) -> Result<Vec<Stream>> {
        let collections = match (&self.job.source, &self.database) {
            (SourceSpec::Mongo(spec), Some(database)) => {
                mongo::collections(database, &spec.collections)?
            }
            (source, _) => source.only_collection().map(str::to_owned).into_iter().collect(),
        };
        self.job.streams(&collections)
    }

    /// `has_run` says whether the stream has a checkpoint, for a better message if it is gone.
    pub fn open(&self, stream: &Stream, has_run: bool) -> Result<Box<dyn Source + 'a>> {
        Ok(match (&self.job.source, &self.database) {
            (SourceSpec::Mongo(spec), Some(database)) => Box::new(mongo::MongoSource::open(
                spec,
                self.job,
                database.server.clone(),
                &stream.collection,
                has_run,
            )?),
            (SourceSpec::File(spec), _) => files::open(spec, self.job, has_run)?,
            (SourceSpec::Sql(spec), _) => sql::open(spec, self.job)?,
            (SourceSpec::Mongo(_), None) => {
                return Err(Error::failed("the source is not connected"));
            }
        })
    }

    pub fn pulse(&self, stream: &Stream) -> Result<Pulse> {
        if let SourceSpec::File(spec) = &self.job.source {
            return files::stamp(spec, self.job).map(|stamp| Pulse(Some(stamp), None));
        }
        let source = self.open(stream, true)?;
        Ok(Pulse(source.size()?, source.nth_key(&KeyRange::all(), End::Highest, 0)?))
    }

    pub fn lookup(&self) -> Lookup {
        let (database, cache) = (self.database(), Mutex::new(Cache::default()));
        Arc::new(move |collection, id| {
            let database = database.as_ref().ok_or_else(|| {
                Error::bad_job("`load` needs a MongoDB source").fix("remove it from the script")
            })?;
            let (key, cache) = ((collection.to_owned(), identity::of_id(id)), || {
                cache.lock().unwrap_or_else(PoisonError::into_inner)
            });
            if let Some(known) = cache().documents.get(&key) {
                return Ok(known.clone());
            }
            let found = mongo::find_by_id(database, collection, id)?;
            cache().add(key, found.clone());
            Ok(found)
        })
    }
}

#[derive(Default)]
struct Cache {
    documents: HashMap<(String, Vec<u8>), Option<OwnedDoc>>,
    bytes: usize,
}

impl Cache {
    fn add(&mut self, key: (String, Vec<u8>), found: Option<OwnedDoc>) {
        if self.bytes > CACHE_BYTES {
            *self = Self::default();
        }
        self.bytes += 128 + key.1.len() + found.as_ref().map_or(0, |doc| doc.doc().bytes().len());
        self.documents.insert(key, found);
    }
}
