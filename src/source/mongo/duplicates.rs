//! Detects two documents with one `_id`, which a collection can hold if its shard key is not `_id`.
//!
//! The ledger, or a target that is keyed by `_id`, would take the second for the first, and lose it.

use std::collections::HashSet;

use twox_hash::XxHash3_64;

use super::envelope::{Envelope, Opened};
use super::{CollectionKind, MongoSource};
use crate::error::{Error, Result};
use crate::job::Mode;
use crate::mongo::{all_of, one_of};
use crate::source::KeyRange;
use crate::value::{Doc, OwnedDoc, OwnedValue};

/// Bounds the memory for documents with equal keys.
const MAX_TIED_IDENTITIES: usize = 4_000_000;
const IDS_PER_REQUEST: usize = 4_000;

/// Follows one scan through a router.
#[derive(Default)]
pub struct DuplicateDetector {
    /// Whether documents with different keys would overwrite each other in the target.
    checks_every_id: bool,
    current_key: Option<OwnedValue>,
    /// Hashes of the identities that have `current_key`.
    tied_identities: HashSet<u64>,
    suspects: Vec<OwnedValue>,
}

impl DuplicateDetector {
    /// `None` where `_id` is unique, or where the scan exports both documents.
    pub fn new(source: &MongoSource, envelope: &Envelope, keys_only: bool) -> Option<Self> {
        let job = source.job;
        let checks_every_id = !keys_only && !source.field.is_id() && job.target.is_keyed_by_id();
        // A pipeline's rows repeat their document's identity, and the scan of keys covers those.
        let repeats_identities =
            matches!(envelope, Envelope::Wrapped) || job.track.mode == Mode::All;
        let is_needed = source.server.is_router()
            && source.collection.kind == CollectionKind::Plain
            && !source.traits.keyless
            && (checks_every_id || !repeats_identities);
        is_needed.then(|| Self { checks_every_id, ..Self::default() })
    }

    /// Returns whether the scan has given this identity before.
    pub fn observe_row(&mut self, row: &Opened, identity: &[u8]) -> bool {
        if self.current_key.as_ref().map(OwnedValue::value) != row.key
            || self.tied_identities.len() >= MAX_TIED_IDENTITIES
        {
            self.current_key = row.key.map(OwnedValue::from);
            self.tied_identities.clear();
            self.tied_identities.shrink_to(16);
        }
        let is_repeated = !self.tied_identities.insert(XxHash3_64::oneshot(identity));
        if is_repeated || self.checks_every_id {
            self.suspects.extend(row.id.map(OwnedValue::from));
        }
        is_repeated
    }

    /// Fails if the source has two matching documents with the `_id` of a suspect row.
    pub fn check_suspects(&mut self, source: &MongoSource) -> Result<()> {
        for ids in std::mem::take(&mut self.suspects).chunks(IDS_PER_REQUEST) {
            let filter =
                all_of([source.filter(&KeyRange::all(), true), one_of("_id", ids.to_vec())]);
            let stages = [
                OwnedDoc::of("$match", filter),
                OwnedDoc::of(
                    "$group",
                    OwnedDoc::of("_id", "$_id").with("ids", OwnedDoc::of("$push", "$_id")),
                ),
                OwnedDoc::of("$match", OwnedDoc::of("ids.1", OwnedDoc::of("$exists", true))),
            ];
            let command = OwnedDoc::of("aggregate", source.name.as_str())
                .with("pipeline", OwnedValue::array(stages))
                .with("cursor", OwnedDoc::new())
                .with_optional("collation", source.spec.collation.clone())
                .with("readConcern", source.server.build_read_concern(None));
            let repeated = source.server.list(&source.spec.database, command)??;
            // A collation also groups ids that differ.
            let mut grouped = repeated
                .iter()
                .filter_map(|row| row.doc().get("ids")?.as_array())
                .flat_map(Doc::values);
            let mut seen = HashSet::new();
            if let Some(id) = grouped.find(|&id| !seen.insert(crate::identity::of_id(id))) {
                let id = source.job.format_key(id);
                return Err(Error::failed(format!(
                    "two documents, on different shards, have the _id {id}"
                ))
                .at(source.namespace())
                .fix("give one of them another `_id`, or exclude one in `query`"));
            }
        }
        Ok(())
    }
}
