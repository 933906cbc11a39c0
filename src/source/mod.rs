//! Where documents come from: batches of raw BSON, in key order. Knows nothing of targets or state.

mod expiry;
mod files;
mod mongo;
mod range;
mod sources;
mod sql;

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use expiry::Expiry;
pub use files::{Bookmark, ColumnTypes, Plan, Share, Trail, WholeFiles, place_of};
pub use range::KeyRange;
pub use sources::{Lookup, Pulse, Sources};

use crate::batch::{Batch, ByteList};
use crate::error::{Error, Result, Warning, suggest};
use crate::identity::{self, Identity, Key};
use crate::value::Doc;

pub type Batches<'a> = Box<dyn Iterator<Item = Result<Batch>> + Send + 'a>;

/// Set when a change stream has been read to its end: how far the server had looked.
pub type ReachedToken = Arc<OnceLock<Key>>;

/// Every method but [`Source::scan`] retries passing faults by itself.
pub trait Source: Sync {
    fn traits(&self) -> &Traits;

    /// The documents that match the job's query, ascending by key.
    fn scan(&self, scan: &Scan) -> Result<Batches<'_>>;

    /// Says that `range`, which holds most of the source, will be scanned next.
    fn anticipate(&self, _range: &KeyRange) -> Result<()> {
        Ok(())
    }

    /// The key `skip` places from one end of `range`. Where it is cheaper, this also counts
    /// documents that the query does not match, so it serves only to draw bounds.
    fn nth_key(&self, range: &KeyRange, from: End, skip: u64) -> Result<Option<Key>>;

    /// The lowest key and the highest, counted as [`Self::nth_key`] counts.
    fn ends(&self) -> Result<Option<(Key, Key)>> {
        ends_one_by_one(self)
    }

    /// How many documents match in `range`. `None` if counting takes longer than `within`.
    fn count(&self, range: &KeyRange, within: Option<Duration>) -> Result<Option<u64>>;

    /// The number of documents, matching or not, if the source keeps that figure.
    fn size(&self) -> Result<Option<u64>>;

    /// Those of `count` random keys that are in `range`, ascending. Empty where that would not be
    /// cheap, or would not follow the query.
    fn sample_keys(&self, _range: &KeyRange, _count: u64) -> Result<Vec<Key>> {
        Ok(Vec::new())
    }

    /// The request that `scan` would make, for people.
    fn describe(&self, scan: &Scan) -> String;

    /// Set if the source is files that are tracked whole, by bookmarks instead of keys.
    fn whole_files(&self) -> Option<&WholeFiles<'_>> {
        None
    }

    /// Where the source's stream of changes stands now.
    fn change_token(&self) -> Result<Key> {
        Err(Error::bad_job("this source has no stream of changes").fix(r#"use mode = "new""#))
    }

    /// From now on, reads see every change that comes before the token.
    fn read_as_of(&self, _token: &Key) {}

    /// The changes after this token, up to now. It retries passing faults by itself.
    fn changes(&self, _after: &Key, _reached: ReachedToken) -> Result<Batches<'_>> {
        self.change_token().map(|_| Box::new(std::iter::empty()) as Batches)
    }

    /// Fails if a key's column has changed its type since this identity was exported. Its record
    /// would have another identity now, and so be exported again.
    fn check_key_types(&self, _exported: &Identity) -> Result<()> {
        Ok(())
    }

    /// Called if every key is null. Fails if no document has the tracked field at all.
    fn check_tracked_field(&self) -> Result<()> {
        Ok(())
    }

    /// What makes its documents expire, if the job asks.
    fn expiries(&self) -> Result<Vec<Expiry>> {
        Ok(Vec::new())
    }

    /// What is known, without asking, to make this run slow.
    fn warning(&self) -> Option<Warning> {
        None
    }

    /// Asks the source what would make runs slow.
    fn check(&self) -> Result<Vec<Warning>> {
        Ok(Vec::new())
    }
}

fn ends_one_by_one(source: &(impl Source + ?Sized)) -> Result<Option<(Key, Key)>> {
    let Some(highest) = source.nth_key(&KeyRange::all(), End::Highest, 0)? else { return Ok(None) };
    Ok(source.nth_key(&KeyRange::all(), End::Lowest, 0)?.map(|lowest| (lowest, highest)))
}

/// The error for a tracked field that no document has, unless `sample` has no field at all.
fn reject_missing_field<'a>(path: &str, sample: impl Iterator<Item = Doc<'a>>) -> Result<()> {
    fn collect_paths(document: Doc, prefix: &str, paths: &mut BTreeSet<String>) {
        for (name, value) in document.fields() {
            let path = format!("{prefix}{}", String::from_utf8_lossy(name));
            value.as_document().inspect(|&inner| collect_paths(inner, &format!("{path}."), paths));
            paths.insert(path);
        }
    }
    let mut paths = BTreeSet::new();
    sample.for_each(|document| collect_paths(document, "", &mut paths));
    suggest(path, paths).map_or(Ok(()), |hint| {
        Err(Error::bad_job(format!("no document has the tracked field `{path}`")).fix(hint))
    })
}

/// What tracking needs to know about a source.
#[derive(Default)]
pub struct Traits {
    /// Changes when the source is dropped and made again.
    pub incarnation: Option<String>,
    /// No two documents have the same key.
    pub unique_keys: bool,
    /// The output has no keys and ignores `Scan::expected`: it is read whole, up to the job's limit.
    pub keyless: bool,
    /// Listing keys reads only an index.
    pub cheap_keys: bool,
    /// Every document matches, and counting a range of them reads only an index.
    pub cheap_counts: bool,
    /// Old documents make way for new ones.
    pub capped: bool,
    /// The fields whose values stand in for the `_id` of a record that has none.
    pub id_fields: Vec<String>,
    /// Questions that do not depend on each other are best asked at once.
    pub is_far: bool,
    /// Keys of different BSON types sort apart, instead of being converted to a column's type.
    pub orders_keys_by_type: bool,
    /// Set if the source's keys can restart, as those of a SQL table do.
    pub table_storage: Option<TableStorage>,
}

/// Identifies the storage of a table, as far as its database tells.
pub struct TableStorage {
    /// Also changes with some maintenance that keeps the rows.
    pub version: String,
    /// Whether every `TRUNCATE` and every new table changes `version`.
    pub is_reliable: bool,
}

#[derive(Clone, Default)]
pub struct Scan {
    pub range: KeyRange,
    /// Only documents with one of these identities' `_id`s, whatever their key is now.
    pub only: Option<ByteList>,
    /// Leave the records out.
    pub keys_only: bool,
    /// No more than this many documents will be taken. The source may still offer more.
    pub expected: Option<u64>,
    /// The range is known to hold most of the source.
    pub is_long: bool,
    /// With `only`, leave out the query's conditions on relative dates.
    pub ignores_relative_dates: bool,
}

impl Scan {
    pub fn documents(range: KeyRange) -> Self {
        Self { range, ..Self::default() }
    }

    pub fn keys(range: KeyRange) -> Self {
        Self { range, keys_only: true, ..Self::default() }
    }
}

/// Tells whether an identity has the `_id` of one of these, whatever its key.
pub fn same_ids(identities: &ByteList) -> impl Fn(&[u8]) -> bool + Send + use<> {
    let id = |identity: &[u8]| identity::of_id(Identity::decode(identity).into_id().value());
    let wanted: HashSet<Vec<u8>> = identities.iter().map(id).collect();
    move |identity| wanted.contains(&id(identity))
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Lowest,
    Highest,
}
