//! The plain copy: each record becomes the document with its `_id`, byte for byte.
//!
//! Doing it twice changes nothing, so a fault or a crash is met by doing it again. Inserts are much
//! faster than upserts, so only the records whose `_id` exists are sent a second time, to replace.

use std::ops::Range;

use super::command::{DUPLICATE_KEY, WriteError, by_id, command, groups, replacement};
use super::link::Link;
use super::transaction::Transaction;
use crate::error::Result;
use crate::identity;
use crate::job::{MongoTargetSpec, Verb};
use crate::mongo::Database;
use crate::target::{Encoded, Failure, Written};
use crate::threads;
use crate::value::{Doc, OwnedDoc, Value};

const BATCH_SIZE: usize = 1_000;

pub struct Copier<'a> {
    pub link: &'a Link,
    pub collection: &'a str,
    pub spec: &'a MongoTargetSpec,
}

/// A record, and the source document that it is from.
type Record<'a> = (usize, Doc<'a>);

impl Copier<'_> {
    pub fn write(
        &self,
        encoded: &Encoded,
        documents: Range<usize>,
        connections: usize,
    ) -> Result<Written> {
        let records = documents.flat_map(|document| {
            encoded
                .records(document..document + 1)
                .map(move |row| (document, Doc::new(encoded.rows.get(row))))
        });
        let records: Vec<Record> = records.collect();
        // Of two records with one `_id`, the later must arrive later.
        let mut ids = foldhash::HashSet::default();
        let is_new = |(_, record): &Record| ids.insert(record.get("_id").map(identity::of_id));
        let connections = if records.iter().all(is_new) { connections } else { 1 };
        // Batches that start together end together, so a distant server would idle between turns.
        let share =
            if self.link.database.server.is_far { records.len().div_ceil(connections) } else { 0 };
        let size = self.spec.batch_size.unwrap_or(BATCH_SIZE.max(share));
        let batches: Vec<&[Record]> = records
            .chunks(size)
            .flat_map(|batch| groups(batch, |(_, record)| record.bytes().len()))
            .collect();
        let outcomes = threads::share_out(batches.len(), connections, |batch| {
            self.write_batch(batches[batch])
        })?;
        let mut all = Written::default();
        for written in outcomes {
            all.skipped += written.skipped;
            all.failures.extend(written.failures);
        }
        all.failures.sort_by_key(|failure| failure.document);
        all.failures.dedup_by_key(|failure| failure.document);
        Ok(all)
    }

    fn write_batch(&self, batch: &[Record]) -> Result<Written> {
        let (mut written, mut existing) = (Written::default(), Vec::new());
        let reply = self.link.write(&command(
            Verb::Insert,
            self.collection,
            batch.iter().map(|(_, record)| *record),
            false,
        ))?;
        for (error, &(document, record)) in
            reply.errors().filter_map(|error| batch.get(error.index).map(|record| (error, record)))
        {
            match (error.code == DUPLICATE_KEY, self.spec.overwrite) {
                // The server names one index, and a document that exists clashes in all of them.
                (true, true) => existing.push((document, replace(record, !error.is_of_id))),
                (true, false) if error.is_of_id => written.skipped += 1,
                (true, false) if self.has(record)? => written.skipped += 1,
                _ => written.failures.push(Failure { document, fault: error.fault() }),
            }
        }
        for group in groups(&existing, |(_, update)| update.doc().bytes().len()) {
            let statements = group.iter().map(|(_, statement)| statement.doc());
            let reply =
                self.link.write(&command(Verb::Replace, self.collection, statements, false))?;
            let failure = |error: WriteError| {
                Some(Failure { document: group.get(error.index)?.0, fault: error.fault() })
            };
            written.failures.extend(reply.errors().filter_map(failure));
        }
        Ok(written)
    }

    /// Whether a document has this record's `_id`.
    fn has(&self, record: Doc) -> Result<bool> {
        let query = by_id(record.get("_id").unwrap_or(Value::NULL));
        let count = OwnedDoc::of("count", self.collection).with("query", query);
        let Database { server, name } = &self.link.database;
        let reply =
            server.patience.retry(|| self.link.reply(server.on_primary(name, count.clone())))?;
        Ok(reply.count("n") > 0)
    }

    pub fn delete(&self, ids: &[Value], mut transaction: Option<&mut Transaction>) -> Result<()> {
        let statements: Vec<OwnedDoc> =
            ids.iter().map(|id| OwnedDoc::of("q", by_id(*id)).with("limit", 1)).collect();
        for group in groups(&statements, |statement| statement.doc().bytes().len()) {
            let deletion =
                command(Verb::Delete, self.collection, group.iter().map(OwnedDoc::doc), false);
            let reply = match &mut transaction {
                Some(transaction) => {
                    transaction.write(self.link, deletion).inspect(|_| transaction.end_batch())?
                }
                None => self.link.write(&deletion)?,
            };
            if let Some(error) = reply.errors().next() {
                return Err(self.link.refused("delete a document", &error.message));
            }
        }
        Ok(())
    }
}

/// An older router refuses an upsert without the shard key, so it is one only where it must be.
fn replace(record: Doc, may_be_new: bool) -> OwnedDoc {
    OwnedDoc::of("q", by_id(record.get("_id").unwrap_or(Value::NULL)))
        .with("u", replacement(record))
        .with("upsert", may_be_new)
}
