//! A state in a MongoDB database, which any number of jobs and machines share.
//!
//! Invariant: a head changes only under the fence of its current lease, and all else that a process
//! writes is harmless once it has lost that lease. There are no transactions, since a frozen
//! process would keep their locks.
//!
//! Every `_id` starts with the job's name, so each job's documents are one range of each index.
//! Bytes in an `_id` are spelt in hex, which sorts as they do; binary values do not.

mod lease;
mod products;
mod roster;
mod store;

use std::time::Duration;

use bson::spec::BinarySubtype;
use bson::{Binary, Bson, Document, doc};

pub use roster::{Node, Roster};

use super::{Part, damaged, number_of};
use crate::error::{Error, ErrorKind, Result};
use crate::job::SharedPlace;
use crate::mongo::{self, Server};
use crate::patience::{Patience, Stop};
use crate::value::{Doc, OwnedDoc};
use lease::Lease;

const HEADS: &str = "_exporter_heads";
const COMMON: &str = "_exporter_common";
const RUNS: &str = "_exporter_runs";
const FILES: &str = "_exporter_files";
const SEGMENTS: &str = "_exporter_segments";
const BLOCKS: &str = "_exporter_blocks";
const PRODUCTS: &str = "_exporter_products";
const NODES: &str = "_exporter_nodes";

const DUPLICATE_KEY: i32 = 11000;
const TIMEOUT: Duration = Duration::from_secs(30);
/// Well past an election.
const RETRY_FOR: Duration = Duration::from_secs(60);
/// Far below the limits on one command.
const COMMAND_BYTES: usize = 4 << 20;
const COMMAND_STATEMENTS: usize = 10_000;

pub struct Mongo {
    database: Database,
    job: String,
    lease: Option<Lease>,
}

/// Commands that are safe to repeat, on the primary.
#[derive(Clone)]
struct Database {
    server: Server,
    name: String,
}

impl Mongo {
    pub fn open(place: &SharedPlace, job: &str) -> Result<Self> {
        Ok(Self {
            database: Database::connect(place, RETRY_FOR)?,
            job: job.to_owned(),
            lease: None,
        })
    }

    pub fn lease(mut self, part: Part, stop: &Stop) -> Result<Self> {
        let (lease, unapplied) =
            Lease::take(self.database.clone(), self.head_id(part), part, stop)?;
        self.lease = Some(lease);
        unapplied.map_or(Ok(()), |update| self.apply(&update))?;
        Ok(self)
    }

    fn held(&self) -> Result<&Lease> {
        self.lease.as_ref().ok_or_else(|| Error::failed("the state was opened only for reading"))
    }

    fn head_id(&self, part: Part) -> String {
        format!("{}/{}", self.job, number_of(part))
    }

    /// Sorts as the number does.
    fn id(&self, number: u64) -> String {
        format!("{}/{number:016x}", self.job)
    }
}

impl Database {
    fn connect(place: &SharedPlace, retry_for: Duration) -> Result<Self> {
        // A run that is asked to stop must still be able to say so in its state.
        let patience = Patience { timeout: TIMEOUT, retry_for, stop: Stop::default() };
        let server = Server::connect(&place.connection, &patience).map_err(about_the_state)?;
        Ok(Self { server, name: place.database.clone() })
    }

    fn place(&self) -> String {
        format!("mongodb://{}/{}", self.server.address, self.name)
    }

    /// `options` are further fields of the command.
    fn find(&self, collection: &str, filter: Document, options: Document) -> Result<Vec<Document>> {
        let mut command = doc! { "find": collection, "filter": filter, "batchSize": 100_000 };
        command.extend(options);
        self.list(&command)
    }

    fn list(&self, command: &Document) -> Result<Vec<Document>> {
        let found = self.server.list(&self.name, raw(command)?).and_then(|answer| Ok(answer?));
        found.map_err(about_the_state)?.iter().map(|document| self.parse(document)).collect()
    }

    fn by_id(&self, collection: &str, id: &str) -> Result<Option<Document>> {
        Ok(self.find(collection, doc! { "_id": id }, doc! {})?.pop())
    }

    /// Returns once a majority has it. A clash of ids means that it is there already, or outdated.
    fn write(&self, command: &Document) -> Result<Document> {
        let command = raw(command)?;
        let attempt = || {
            let reply =
                self.parse(&self.server.write_to_majority(&self.name, command.clone())??)?;
            let errors =
                reply.get_array("writeErrors").into_iter().flatten().filter_map(Bson::as_document);
            let code = |error: &Document| error.get_i32("code").unwrap_or(0);
            match errors.into_iter().find(|error| code(error) != DUPLICATE_KEY) {
                None => Ok(reply),
                Some(error) => {
                    let kind = if mongo::is_passing(code(error)) {
                        ErrorKind::Passing
                    } else {
                        ErrorKind::Failed
                    };
                    Err(Error::new(kind, error.get_str("errmsg").unwrap_or_default())
                        .at(self.place()))
                }
            }
        };
        self.server.patience.retry(attempt).map_err(about_the_state)
    }

    /// Sends the statements of an `insert`, `update` or `delete`, and returns how many matched.
    fn each(
        &self,
        verb: &str,
        collection: &str,
        statements: impl IntoIterator<Item = Document>,
    ) -> Result<i32> {
        let list = match verb {
            "insert" => "documents",
            "update" => "updates",
            _ => "deletes",
        };
        let (mut statements, mut matched) = (statements.into_iter().peekable(), 0);
        while statements.peek().is_some() {
            let (mut some, mut bytes) = (Vec::new(), 0);
            while let Some(next) =
                statements.next_if(|_| bytes < COMMAND_BYTES && some.len() < COMMAND_STATEMENTS)
            {
                bytes += next.to_vec().map_or(0, |bytes| bytes.len());
                some.push(next);
            }
            matched += self
                .write(&doc! { verb: collection, list: some, "ordered": false })?
                .get_i32("n")
                .unwrap_or(0);
        }
        Ok(matched)
    }

    fn delete(&self, collection: &str, filters: impl IntoIterator<Item = Document>) -> Result<()> {
        self.each(
            "delete",
            collection,
            filters.into_iter().map(|filter| doc! { "q": filter, "limit": 0 }),
        )
        .map(drop)
    }

    fn parse(&self, document: &OwnedDoc) -> Result<Document> {
        Document::from_reader(document.doc().bytes()).map_err(|cause| damaged(self.place(), cause))
    }

    /// A field that this module wrote.
    fn field<T>(&self, found: bson::error::Result<T>) -> Result<T> {
        found.map_err(|cause| damaged(self.place(), cause))
    }

    fn unpack(&self, document: &Document, field: &str) -> Result<String> {
        let bytes = zstd::decode_all(self.field(document.get_binary_generic(field))?.as_slice());
        bytes
            .and_then(|bytes| String::from_utf8(bytes).map_err(std::io::Error::other))
            .map_err(|cause| damaged(self.place(), cause))
    }
}

/// A head can list more than a document could hold as text.
fn pack(text: &str) -> Result<Binary> {
    let packed = zstd::bulk::compress(text.as_bytes(), 1);
    packed.map(binary).map_err(|cause| Error::failed(format!("cannot pack the state: {cause}")))
}

fn binary(bytes: Vec<u8>) -> Binary {
    Binary { subtype: BinarySubtype::Generic, bytes }
}

/// The ids that start with `folder` and a slash.
fn inside(folder: &str) -> Document {
    doc! { "_id": { "$gte": format!("{folder}/"), "$lt": format!("{folder}0") } }
}

fn raw(command: &Document) -> Result<OwnedDoc> {
    let bytes = command
        .to_vec()
        .map_err(|cause| Error::failed(format!("cannot build a command: {cause}")))?;
    Ok(Doc::new(&bytes).into())
}

fn about_the_state(error: Error) -> Error {
    let error = Error { what: format!("cannot use the state: {}", error.what), ..error };
    match error.kind {
        ErrorKind::Passing | ErrorKind::Down => error.with_kind(ErrorKind::Down),
        _ => {
            error.fix("check the URI in `state`, and that its user has the `readWrite` role there")
        }
    }
}
