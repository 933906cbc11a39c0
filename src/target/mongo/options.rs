//! The options and indexes that a copy takes from its source collection.
//!
//! Only a `replace` copy equals the source at one moment. Any other also holds documents that the
//! source has changed or deleted since, so it takes nothing that would reject or remove those.

use super::indexes::omit_options;
use crate::error::Result;
use crate::mongo::Database;
use crate::value::{OwnedDoc, OwnedValue, Value};

/// The options of `create` that apply to a plain collection.
const COPIED_OPTIONS: [&str; 11] = [
    "collation",
    "capped",
    "size",
    "max",
    "validator",
    "validationLevel",
    "validationAction",
    "clusteredIndex",
    "expireAfterSeconds",
    "changeStreamPreAndPostImages",
    "storageEngine",
];

/// The options that `collection` was created with. Empty if it does not exist.
pub fn read_options(database: &Database, collection: &str) -> Result<OwnedDoc> {
    let entry = database.entry(collection)?.unwrap_or_default();
    Ok(entry
        .doc()
        .get("options")
        .and_then(Value::as_document)
        .map(OwnedDoc::from)
        .unwrap_or_default())
}

pub fn select_options(options: &OwnedDoc, names: &[&str]) -> OwnedDoc {
    names.iter().fold(OwnedDoc::new(), |selected, name| {
        selected.with_optional(name, options.doc().get(name))
    })
}

/// The options for a `replace` copy of `collection`.
pub fn read_replica_options(source: &Database, collection: &str) -> Result<OwnedDoc> {
    let options = read_options(source, collection)?;
    if options.doc().get("timeseries").is_some() {
        return Ok(select_options(&options, &["collation"]));
    }
    let options = select_options(&options, &COPIED_OPTIONS);
    let Some(validator) = options.doc().get("validator") else { return Ok(options) };
    // Documents can predate their validator, and `readWrite` may not bypass it or add it later.
    let count = OwnedDoc::of("count", collection)
        .with("query", OwnedDoc::of("$nor", OwnedValue::array([validator])))
        .with("limit", 1);
    let reply = source.server.ask(&source.name, count)??;
    if reply.doc().get("n").and_then(Value::as_whole_number) == Some(0) {
        return Ok(options);
    }
    tracing::warn!(
        r#"`{collection}` holds documents that fail its validator, so its copy gets validationAction "warn""#
    );
    Ok(omit_options(&options, &["validationAction"]).with("validationAction", "warn"))
}

/// The source's indexes, without the index options in `omitted`.
pub fn read_indexes(
    source: &Database,
    collection: &str,
    omitted: &[&str],
) -> Result<Vec<OwnedDoc>> {
    let indexes = source.indexes(collection)?;
    // The `_id` index has the collection's collation, which an index that names none would inherit.
    let has_default_collation = indexes.iter().map(OwnedDoc::doc).any(|index| {
        index.get("name").and_then(Value::as_str) == Some("_id_")
            && index.get("collation").is_some()
    });
    let copy_index = |index: &OwnedDoc| {
        let is_binary = has_default_collation && index.doc().get("collation").is_none();
        omit_options(index, omitted)
            .with_optional("collation", is_binary.then(|| OwnedDoc::of("locale", "simple")))
    };
    Ok(indexes.iter().map(copy_index).collect())
}
