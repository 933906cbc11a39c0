//! Turns rows into batches of records, each with its identity.

use std::sync::Arc;

use super::cell;
use super::layout::Layout;
use super::session::Row;
use crate::batch::{Batch, Batcher};
use crate::error::{Error, Result};
use crate::identity::{Identity, TrackedField, format_key};
use crate::value::{Kind, Value, build};

pub struct RowWriter {
    layout: Arc<Layout>,
    /// The rows then have only the identity's columns.
    keys_only: bool,
    tracked: TrackedField,
    batcher: Batcher,
    row_number: i64,
    identity: Vec<u8>,
    key: Vec<u8>,
    id: Vec<u8>,
    scratch: Vec<u8>,
}

impl RowWriter {
    pub fn new(layout: Arc<Layout>, keys_only: bool) -> Self {
        let (batcher, row_number, identity, key, id, scratch) = Default::default();
        // Not the job's own field: a column `_id` need not be what identifies a row.
        let mut tracked = TrackedField::new("key");
        tracked.hides_ids = layout.hides_keys;
        Self { layout, keys_only, tracked, batcher, row_number, identity, key, id, scratch }
    }

    /// Returns the batch that this row completes.
    pub fn push(&mut self, row: &dyn Row) -> Result<Option<Batch>> {
        self.identify(row)?;
        if self.batcher.continues(&self.identity) {
            return Err(self.repeated());
        }
        Ok(self.batcher.push(&self.identity, |out| {
            if self.keys_only {
                return;
            }
            build::document(out, |out| {
                for (at, column) in self.layout.columns.iter().enumerate() {
                    let cell = row.cell(at, &mut self.scratch);
                    build::field_with(out, &column.name, |out| {
                        cell::write(out, cell, &column.in_record)
                    });
                }
            });
        }))
    }

    pub fn finish(&mut self) -> Option<Batch> {
        self.batcher.finish()
    }

    fn identify(&mut self, row: &dyn Row) -> Result<()> {
        let layout = &*self.layout;
        if layout.is_keyless {
            self.row_number += 1;
            let number = Value { kind: Kind::Int64, bytes: &self.row_number.to_le_bytes() };
            return self.tracked.identify(Some(number), None, &mut self.identity);
        }
        let mut selected = 0..;
        let mut write_column = |out: &mut Vec<u8>, at: usize| {
            let in_row = selected.next().filter(|_| self.keys_only).unwrap_or(at);
            cell::write(
                out,
                row.cell(in_row, &mut self.scratch),
                layout.columns[at].natural.in_key(),
            )
        };
        let mut write = |out: &mut Vec<u8>, columns: &[usize]| {
            out.clear();
            match columns {
                [] => None,
                [only] => Some(write_column(out, *only)),
                several => build::document(out, |out| {
                    for &at in several {
                        build::field_with(out, &layout.columns[at].name, |out| {
                            write_column(out, at)
                        });
                    }
                    Some(Kind::EmbeddedDocument)
                }),
            }
        };
        let key = write(&mut self.key, &layout.key).map(|kind| Value { kind, bytes: &self.key });
        let id = write(&mut self.id, &layout.id).map(|kind| Value { kind, bytes: &self.id });
        self.tracked.identify(key, id, &mut self.identity)
    }

    /// The ledger could not tell two such rows apart, so one would be lost.
    #[cold]
    fn repeated(&self) -> Error {
        let names: Vec<String> =
            self.layout.id_columns().map(|column| format!("`{}`", column.name)).collect();
        let value =
            format_key(Identity::decode(&self.identity).into_id().value(), self.layout.hides_keys);
        Error::failed(format!("two rows have the same {}: {value}", names.join(" and ")))
            .at(&self.layout.place)
            .fix("list columns that tell all rows apart in `key`, under [source]")
    }
}
