//! The ways to track a collection, judged from a sample of it, with the likeliest first.

use super::draft::Table;
use crate::error::Result;
use crate::mongo::Database;
use crate::value::{Kind, OwnedDoc, Value};

const WORDS_FOR_CHANGE: [&str; 4] = ["updat", "modif", "chang", "edited"];

/// Each way's label, and its `[track]` table.
pub fn ways(
    database: &Database,
    collection: &str,
    sample: &[OwnedDoc],
) -> Result<Vec<(String, Table)>> {
    // A user who may not list indexes can still export.
    let indexes = database.indexes(collection).unwrap_or_default();
    let by_date = |field: &str| {
        let is_indexed = indexes.iter().any(|index| {
            let keys = index.doc().get("key").and_then(Value::as_document);
            keys.and_then(|keys| keys.fields().next()).is_some_and(|key| key.0 == field.as_bytes())
        });
        let advice = if is_indexed { "" } else { " (needs an index)" };
        (
            format!("{field}: new documents, and again when it changes{advice}"),
            Table::tracking(field),
        )
    };
    let (of_change, other_dates): (Vec<&str>, Vec<&str>) = dates(sample)
        .partition(|field| WORDS_FOR_CHANGE.iter().any(|word| field.to_lowercase().contains(word)));
    let mode = |name: &str, note| Table::default().note(note).with("mode", name);
    let mut ways: Vec<_> = of_change.into_iter().map(by_date).collect();
    ways.push(("_id: each document once".to_owned(), Table::tracking("_id")));
    ways.extend(other_dates.into_iter().map(by_date));
    if database.server.is_replicated() {
        let table = mode("changes", "A full copy, and then every insert, update and delete.");
        ways.push(("A change stream: inserts, updates and deletes".to_owned(), table));
    }
    ways.push(("Nothing: everything, each run".to_owned(), mode("all", "Everything, each run.")));
    Ok(ways)
}

/// The top-level fields that are a date in every document.
fn dates(sample: &[OwnedDoc]) -> impl Iterator<Item = &str> {
    let is_date = |name: &&str| {
        let in_document = |doc: &OwnedDoc| doc.doc().get(name).map(|value| value.kind);
        sample.iter().all(|doc| in_document(doc) == Some(Kind::DateTime))
    };
    let is_path = |name: &&str| *name != "_id" && !name.contains(['.', '$']);
    field_names(sample).into_iter().filter(is_path).filter(is_date)
}

/// The top-level fields, in the order in which they first appear.
pub fn field_names(sample: &[OwnedDoc]) -> Vec<&str> {
    let mut seen = std::collections::HashSet::new();
    let names = sample.iter().flat_map(|doc| doc.doc().fields());
    names
        .filter_map(|(name, _)| str::from_utf8(name).ok())
        .filter(|name| seen.insert(*name))
        .collect()
}
