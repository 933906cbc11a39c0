//! Turns a cursor's replies into batches.

use std::collections::VecDeque;

use super::MongoSource;
use super::duplicates::DuplicateDetector;
use super::envelope::Envelope;
use super::slices::Slices;
use crate::batch::{Batch, Batcher};
use crate::error::{Error, ErrorKind, Result};
use crate::identity::Key;
use crate::mongo::documents;
use crate::value::{Doc, OwnedValue};

pub struct Rows<'a> {
    source: &'a MongoSource<'a>,
    slices: Slices<'a>,
    envelope: Envelope,
    keys_only: bool,
    is_index_only: bool,
    duplicates: Option<DuplicateDetector>,
    batcher: Batcher,
    ready: VecDeque<Batch>,
    identity: Vec<u8>,
    /// Stands in for the key where a pipeline's output has none.
    row_number: i64,
}

impl<'a> Rows<'a> {
    pub fn new(
        source: &'a MongoSource,
        slices: Slices<'a>,
        envelope: Envelope,
        keys_only: bool,
        is_index_only: bool,
    ) -> Self {
        let duplicates = DuplicateDetector::new(source, &envelope, keys_only);
        let (batcher, ready, identity) = Default::default();
        Self {
            source,
            slices,
            envelope,
            keys_only,
            is_index_only,
            duplicates,
            batcher,
            ready,
            identity,
            row_number: 0,
        }
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        while self.ready.is_empty() {
            let Some(reply) = self.slices.next_reply()? else { return Ok(self.batcher.finish()) };
            let mut count = 0;
            for row in documents(&reply) {
                count += 1;
                if self.source.must_reread_keys(row, self.is_index_only) {
                    return Err(Error::new(ErrorKind::ScanRestart, "the index holds decimal keys"));
                }
                self.identify(row)?;
                // A document that moves between shards can be read on both.
                if let Some(duplicates) = &mut self.duplicates
                    && duplicates
                        .observe_row(&self.envelope.open(row, self.source.field), &self.identity)
                    && !matches!(self.envelope, Envelope::Wrapped)
                {
                    continue;
                }
                let complete = self.batcher.push(&self.identity, |out| {
                    if !self.keys_only {
                        self.envelope.write_record(row, out);
                    }
                });
                if let Some(batch) = complete {
                    self.ready.push_back(batch);
                }
            }
            if let Some(duplicates) = &mut self.duplicates {
                duplicates.check_suspects(self.source)?;
            }
            self.slices.learn(&reply, count);
        }
        Ok(self.ready.pop_front())
    }

    #[inline]
    fn identify(&mut self, row: Doc) -> Result<()> {
        let field = self.source.field;
        if self.source.traits.keyless {
            self.row_number += 1;
            let number = OwnedValue::from(self.row_number);
            return field.identify(Some(number.value()), None, &mut self.identity);
        }
        let opened = self.envelope.open(row, field);
        field.identify(opened.key, opened.id, &mut self.identity)?;
        if opened.id.is_none() && self.source.needs_identities {
            return self.refuse_if_indistinct();
        }
        Ok(())
    }

    /// A view or a time series can have rows with no `_id`. Their keys must then tell them apart.
    fn refuse_if_indistinct(&self) -> Result<()> {
        let field = self.source.field;
        let repeats =
            !matches!(self.envelope, Envelope::Wrapped) && self.batcher.continues(&self.identity);
        let what = match (field.is_id(), repeats) {
            (true, _) => "a document has no `_id`".to_owned(),
            (false, true) => format!(
                "two documents have no `_id`, and `{}` is {} in both",
                field.path(),
                self.source.job.format_key(Key::of(&self.identity).value())
            ),
            (false, false) => return Ok(()),
        };
        Err(Error::failed(what).at(self.source.namespace()).fix(
            r#"give each document an `_id`, track a field that is unique, or use mode = "all""#,
        ))
    }
}

impl Iterator for Rows<'_> {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}
