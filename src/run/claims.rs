//! Keeps a mirror's record while any document still produces it. A script can give several documents'
//! records one `_id`, such as their customer's.
//!
//! Invariant: a document that claims a record also lists it, so its next change can give the claim up.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::mirror::Record;
use crate::error::Result;
use crate::identity;
use crate::state::{Product, State};

/// Claims are stored as the products of this stream. No real one's name starts so.
pub const STREAM: &str = "$claims";

/// One batch's changes. A claim is the record's name, then its document's.
#[derive(Default)]
pub struct Claims(BTreeMap<Vec<u8>, bool>);

impl Claims {
    /// Of `all` the records that the document `key` lists, it produces only those in `now`.
    pub fn note(&mut self, stream: &str, key: &[u8], all: &[Record], now: &HashSet<&Record>) {
        for record in all {
            self.0.insert(
                [&name(record), stream.as_bytes(), &[0], key].concat(),
                now.contains(record),
            );
        }
    }

    /// Saves the changes, and drops from `stale` what is still claimed.
    pub fn settle(self, state: &State, stale: &mut [Vec<Record>]) -> Result<()> {
        let claim = |is_held: bool| is_held.then(|| Product { generation: 0, records: Vec::new() });
        state.set_products(
            STREAM,
            self.0.iter().map(|(id, &is_held)| (&id[..], claim(is_held))).collect(),
        )?;
        let mut names: BTreeSet<Vec<u8>> = stale.iter().flatten().map(name).collect();
        let mut claimed = BTreeSet::new();
        // One page of claims answers for all the names that it reaches.
        while let Some(first) = names.first() {
            let page = state.products_before(STREAM, 1, first)?;
            let Some(last) = page.last() else { break };
            let beyond = names.split_off(last);
            let is_claimed =
                |name: &Vec<u8>| page[page.partition_point(|claim| claim < name)].starts_with(name);
            claimed.extend(names.into_iter().filter(is_claimed));
            names = beyond;
        }
        stale
            .iter_mut()
            .for_each(|records| records.retain(|record| !claimed.contains(&name(record))));
        Ok(())
    }
}

/// No name is the start of another.
fn name((output, id): &Record) -> Vec<u8> {
    let id = identity::of_id(id.value());
    [output.as_bytes(), &[0], &(id.len() as u32).to_be_bytes(), &id].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn record_name_matches_the_golden_file() {
        crate::golden::assert_encodings("claims.txt", [name(&("customers".to_owned(), 7.into()))]);
    }
}
