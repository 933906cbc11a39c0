//! Detects a table that was truncated or recreated, and whose keys have restarted.
//!
//! No catalog tells that in all databases, so the checkpoint keeps digests of the first rows. Those
//! have the lowest keys, which a restarted sequence reuses first. A row that was updated still shares
//! a distinguishing value with its digests, and a new row under the same key does not.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::{Tracker, ledger};
use crate::batch::ByteList;
use crate::error::{Error, Result};
use crate::identity::{Identity, Key, as_base64};
use crate::source::{End, KeyRange, Scan, TableStorage};
use crate::value::Kind;

const SAMPLED_ROWS: usize = 8;

/// By column, for values that are not null. Masked and ignored columns are left out, since a digest
/// reveals a value that has few possibilities.
type Digests = BTreeMap<String, u16>;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TableSample {
    storage_version: String,
    rows: Vec<SampledRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct SampledRow {
    #[serde(with = "as_base64")]
    identity: Vec<u8>,
    digests: Digests,
    /// Whether the table lacked it when a run last looked.
    was_deleted: bool,
}

impl TableSample {
    /// Whether `current` is another row than `row`, and not an update of it.
    fn is_replaced(&self, row: &SampledRow, current: &Digests) -> bool {
        let is_shared = |column: &String, digest: &u16| {
            self.rows.iter().filter(|other| other.digests.get(column) == Some(digest)).count() > 1
        };
        let mut has_changed = false;
        for (column, digest) in &row.digests {
            match current.get(column) {
                Some(actual) if actual == digest && !is_shared(column, digest) => return false,
                Some(actual) => has_changed |= actual != digest,
                None => {}
            }
        }
        has_changed
    }
}

impl Tracker<'_> {
    /// Whether keys in the ledger now belong to other rows. If not, the sample is brought up to date.
    pub(super) fn detect_key_reuse(&mut self, storage: &TableStorage) -> Result<bool> {
        let mut sample = self.checkpoint.table_sample.take().unwrap_or_default();
        let identities: ByteList = sample.rows.iter().map(|row| &row.identity[..]).collect();
        let mut current = HashMap::new();
        if !identities.is_empty() {
            current.extend(self.read_digests(Scan { only: Some(identities), ..Scan::default() })?);
        }
        if let Some(position) = &self.checkpoint.position
            && self.has_replaced_rows(&sample, &current, storage, position)?
        {
            return Ok(true);
        }
        for row in &mut sample.rows {
            let digests = current.remove(&row.identity);
            row.was_deleted = digests.is_none();
            row.digests = digests.unwrap_or_else(|| std::mem::take(&mut row.digests));
        }
        if sample.rows.len() < SAMPLED_ROWS {
            let first_rows = Scan::documents(self.checkpoint.eligible(self.job));
            let first_rows = Scan { expected: Some(SAMPLED_ROWS as u64), ..first_rows };
            for (identity, digests) in self.read_digests(first_rows)? {
                if sample.rows.iter().all(|row| row.identity != identity) {
                    sample.rows.push(SampledRow { identity, digests, was_deleted: false });
                }
            }
            sample.rows.truncate(SAMPLED_ROWS);
        }
        sample.storage_version.clone_from(&storage.version);
        self.checkpoint.table_sample = Some(sample);
        Ok(false)
    }

    fn has_replaced_rows(
        &self,
        sample: &TableSample,
        current: &HashMap<Vec<u8>, Digests>,
        storage: &TableStorage,
        position: &Key,
    ) -> Result<bool> {
        let has_new_storage = sample.storage_version != storage.version;
        let has_lost_position = || {
            let onwards = KeyRange::all().starting_at(position);
            Ok::<_, Error>(self.source.nth_key(&onwards, End::Lowest, 0)?.is_none())
        };
        if current.is_empty() {
            return Ok(
                self.has_exported_key_below(sample)? && (has_new_storage || has_lost_position()?)
            );
        }
        let mut present =
            sample.rows.iter().filter_map(|row| Some((row, current.get(&row.identity)?)));
        if !self.job.transforms.is_empty() && current.values().all(Digests::is_empty) {
            // The transforms withhold every column that could tell one row from another.
            return Ok(has_new_storage || present.any(|(row, _)| row.was_deleted));
        }

        let (replaced, kept): (Vec<_>, Vec<_>) =
            present.partition(|(row, digests)| sample.is_replaced(row, digests));
        if replaced.len() <= kept.len() {
            return Ok(false);
        }
        // An UPDATE of every row looks the same, so any other sign of a restart decides.
        Ok(has_new_storage
            || replaced.iter().any(|(row, _)| row.was_deleted)
            || (!storage.is_reliable && kept.is_empty() && replaced.len() > 1)
            || has_lost_position()?)
    }

    /// Whether a sequence number has returned that was exported, and deleted before the sampling.
    fn has_exported_key_below(&self, sample: &TableSample) -> Result<bool> {
        let first_key = sample.rows.first().map(|row| Identity::decode(&row.identity).key);
        let Some(first_key) = first_key.filter(|key| key.value().as_whole_number().is_some())
        else {
            return Ok(false);
        };
        let below = Scan::documents(KeyRange::all().up_to(&Key(first_key)));
        let rows = self.read_digests(Scan { expected: Some(1), ..below })?;
        let lowest: ByteList = rows.iter().take(1).map(|(identity, _)| &identity[..]).collect();
        Ok(ledger::lacking(self.state, &self.checkpoint.segments, &lowest)?.len() < lowest.len())
    }

    fn read_digests(&self, scan: Scan) -> Result<Vec<(Vec<u8>, Digests)>> {
        let (key_columns, mut rows) = (&self.source.traits().id_fields, Vec::new());
        for batch in self.reader().scan(scan) {
            let batch = batch?;
            for (identity, record) in batch.identities().iter().zip(batch.records()) {
                let values = record.fields().filter(|(_, value)| value.kind != Kind::Null);
                let digests = values
                    .map(|(name, value)| (String::from_utf8_lossy(name).into_owned(), value))
                    .filter(|(name, _)| {
                        !key_columns.contains(name)
                            && name != self.job.track.field.path()
                            && !self.job.trace_field(name).is_withheld()
                    })
                    .map(|(name, value)| {
                        (name, XxHash3_64::oneshot(&crate::identity::of_id(value)) as u16)
                    });
                rows.push((identity.to_vec(), digests.collect()));
            }
        }
        Ok(rows)
    }
}
