//! What each source document has in the target, in MongoDB. An entry keeps the fence that wrote it,
//! so that a process that has lost its lease cannot change it back.

use std::collections::HashMap;

use bson::{Document, doc};

use super::{Mongo, PRODUCTS, binary};
use crate::error::Result;
use crate::state::Product;
use crate::value::text::hex_string;

/// Ids in one request.
const FETCH_COUNT: usize = 1_000;

impl Mongo {
    pub(super) fn find_products(
        &self,
        stream: &str,
        ids: &[Vec<u8>],
    ) -> Result<Vec<Option<Product>>> {
        let (database, mut found) = (&self.database, HashMap::new());
        for some in ids.chunks(FETCH_COUNT) {
            let wanted: Vec<String> = some.iter().map(|id| self.product_id(stream, id)).collect();
            // This process will rely on them without writing them, so they get its fence first.
            let claim = |fence: i64| doc! { "q": { "_id": { "$in": &wanted }, "fence": { "$lt": fence } }, "u": { "$set": { "fence": fence } }, "multi": true };
            database.each(
                "update",
                PRODUCTS,
                self.lease.as_ref().map(|lease| claim(lease.fence)),
            )?;
            for entry in database.find(PRODUCTS, doc! { "_id": { "$in": wanted } }, doc! {})? {
                let generation = database.field(entry.get_i64("generation"))? as u64;
                let records = database.field(entry.get_binary_generic("records"))?.clone();
                found.insert(
                    database.field(entry.get_binary_generic("id"))?.clone(),
                    Product { generation, records },
                );
            }
        }
        Ok(ids.iter().map(|id| found.get(id).cloned()).collect())
    }

    pub(super) fn write_products(
        &self,
        stream: &str,
        products: Vec<(&[u8], Option<Product>)>,
    ) -> Result<()> {
        let fence = self.held()?.fence;
        let ours =
            |id: &[u8]| doc! { "_id": self.product_id(stream, id), "fence": { "$lte": fence } };
        let (mut puts, mut forgotten): (Vec<Document>, Vec<Document>) = Default::default();
        for (id, product) in products {
            let Some(Product { generation, records }) = product else {
                forgotten.push(ours(id));
                continue;
            };
            let entry = doc! { "id": binary(id.to_vec()), "fence": fence, "generation": generation as i64, "records": binary(records) };
            puts.push(doc! { "q": ours(id), "u": entry, "upsert": true });
        }
        self.database.each("update", PRODUCTS, puts)?;
        self.database.delete(PRODUCTS, forgotten)
    }

    pub(super) fn list_products(
        &self,
        stream: &str,
        generation: u64,
        after: &[u8],
    ) -> Result<Vec<Vec<u8>>> {
        let range = doc! { "$gt": self.product_id(stream, after), "$lt": format!("{}/{}0", self.job, hex_string(stream.as_bytes())) };
        let filter = doc! { "_id": range, "generation": { "$lt": generation as i64 } };
        let options =
            doc! { "sort": { "_id": 1 }, "limit": FETCH_COUNT as i32, "projection": { "id": 1 } };
        let found = self.database.find(PRODUCTS, filter, options)?;
        found
            .iter()
            .map(|entry| self.database.field(entry.get_binary_generic("id")).cloned())
            .collect()
    }

    fn product_id(&self, stream: &str, id: &[u8]) -> String {
        format!("{}/{}/{}", self.job, hex_string(stream.as_bytes()), hex_string(id))
    }
}
