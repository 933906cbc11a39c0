//! The indexes that a job gives its target's collections.

use super::link::Link;
use crate::error::Result;
use crate::job::EXPIRES_AT;
use crate::value::{OwnedDoc, OwnedValue, Value, build};

/// The collection has such an index already, under another name or with other options.
const INDEX_CONFLICTS: [i32; 2] = [85, 86];

/// Creates the indexes that `collection` lacks.
pub fn add(link: &Link, collection: &str, indexes: &[OwnedDoc]) -> Result<()> {
    if indexes.is_empty() {
        return Ok(());
    }
    let existing = link.database.indexes(collection)?;
    warn_about_inherited_ttl(collection, indexes, &existing);
    let is_new = |index: &&OwnedDoc| {
        let name = index.doc().get("name");
        let is_built_in =
            name.and_then(Value::as_str) == Some("_id_") || index.doc().get("clustered").is_some();
        !is_built_in && !existing.iter().any(|other| other.doc().get("name") == name)
    };
    for index in indexes.iter().filter(is_new) {
        let index = omit_options(index, &["ns"]);
        let create =
            OwnedDoc::of("createIndexes", collection).with("indexes", OwnedValue::array([index]));
        link.administer(&link.database.name, &create, &INDEX_CONFLICTS)?;
    }
    Ok(())
}

/// Release 0.1.0 copied TTL indexes. One that the user made looks the same, so none is dropped.
fn warn_about_inherited_ttl(collection: &str, requested: &[OwnedDoc], existing: &[OwnedDoc]) {
    let has_ttl = |index: &OwnedDoc| index.doc().get("expireAfterSeconds").is_some();
    for index in existing.iter().filter(|index| has_ttl(index)) {
        let name = index.doc().get("name");
        if requested.iter().any(|other| other.doc().get("name") == name && !has_ttl(other)) {
            let name = name.and_then(Value::as_str).unwrap_or_default();
            tracing::warn!(
                "the TTL index `{name}` deletes documents from the copy `{collection}`; drop it to keep them"
            );
        }
    }
}

pub fn omit_options(options: &OwnedDoc, omitted: &[&str]) -> OwnedDoc {
    let kept =
        options.doc().fields().filter(|(name, _)| !omitted.iter().any(|it| it.as_bytes() == *name));
    OwnedDoc::build(|out| kept.for_each(|(name, value)| build::field(out, name, value)))
}

/// Makes each document expire at the instant that it holds.
pub fn expiry() -> OwnedDoc {
    OwnedDoc::of("key", OwnedDoc::of(EXPIRES_AT, 1))
        .with("name", "_expires_at_1")
        .with("expireAfterSeconds", 0)
}

/// Whether this index, on the same field, would keep [`expiry`] from being created.
pub fn blocks_expiry(index: &OwnedDoc) -> bool {
    let index = index.doc();
    let key = index.get("key").and_then(Value::as_document);
    key.is_some_and(|key| key.fields().all(|(name, _)| name == EXPIRES_AT.as_bytes()))
        && (index.get("expireAfterSeconds").and_then(Value::as_whole_number) != Some(0)
            || index.get("partialFilterExpression").is_some())
}
