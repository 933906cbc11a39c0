//! For changes that go to files: the records that a deleted document had produced.
//!
//! A run that follows `resume` writes their delete records again. So a tombstone is kept while a
//! resume point is older than the run that wrote it, and no longer.

use crate::error::Result;
use crate::state::{Product, State};

/// Tombstones are stored as the products of this stream, with their run as the generation.
pub const STREAM: &str = "$deleted";

fn build_id(stream: &str, key: &[u8]) -> Vec<u8> {
    [stream.as_bytes(), &[0], key].concat()
}

pub fn read(state: &State, stream: &str, keys: &[Vec<u8>]) -> Result<Vec<Option<Product>>> {
    state.products(STREAM, &Vec::from_iter(keys.iter().map(|key| build_id(stream, key))))
}

/// Each of `deleted` is a document's key and its encoded records.
pub fn write(
    state: &State,
    stream: &str,
    run: u64,
    deleted: impl Iterator<Item = (Vec<u8>, Vec<u8>)>,
) -> Result<()> {
    let (ids, products): (Vec<_>, Vec<_>) = deleted
        .map(|(key, records)| (build_id(stream, &key), Some(Product { generation: run, records })))
        .unzip();
    if ids.is_empty() {
        return Ok(());
    }
    state.set_products(STREAM, ids.iter().map(Vec::as_slice).zip(products).collect())
}

/// Removes the tombstones of the runs up to `last_run`.
pub fn prune(state: &State, last_run: u64) -> Result<()> {
    let mut after = vec![0];
    loop {
        let ids = state.products_before(STREAM, last_run + 1, &after)?;
        let Some(last) = ids.last() else { return Ok(()) };
        state.set_products(STREAM, ids.iter().map(|id| (id.as_slice(), None)).collect())?;
        after.clone_from(last);
    }
}
