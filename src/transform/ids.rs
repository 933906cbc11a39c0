//! The `_id` of a record: its source document's, with a postfix, or numbered to stand alone.

use std::collections::HashSet;

use super::Steps;
use crate::error::Result;
use crate::job::{Action, TransformSpec};
use crate::patience::Stop;
use crate::value::{Doc, OwnedDoc, OwnedValue, Value, build, shell};

/// What a stream's transforms make of an `_id` alone, for a document that no longer exists.
pub struct IdTransform(Vec<TransformSpec>);

impl IdTransform {
    pub fn new(transforms: &[&TransformSpec]) -> Self {
        // An expression needs the whole document, so the fields that it sets are left out.
        let without_expressions = |transform: &&TransformSpec| match &transform.action {
            Action::Set(fields) => TransformSpec {
                collections: None,
                action: Action::Ignore(fields.iter().map(|field| field.path.clone()).collect()),
            },
            _ => (*transform).clone(),
        };
        Self(transforms.iter().map(without_expressions).collect())
    }

    pub fn ignoring_id() -> Self {
        let action = Action::Ignore(vec!["_id".to_owned()]);
        Self(vec![TransformSpec { collections: None, action }])
    }

    /// Returns the function that gives the transformed record, which is empty if a transform fails.
    pub fn start(&self) -> Result<impl FnMut(Value) -> OwnedDoc + use<>> {
        let mut steps = Steps::new(&Vec::from_iter(&self.0), &Stop::default())?;
        Ok(move |id: Value| {
            let mut record = Vec::new();
            let applied = steps.apply(OwnedDoc::of("_id", id).doc(), &mut record);
            applied.map_or_else(|_| OwnedDoc::new(), |_| Doc::new(&record).into())
        })
    }
}

/// Appends the record with this `_id`, which comes first unless it is there already.
pub fn with_id(record: Doc, id: Value, out: &mut Vec<u8>) {
    if record.get("_id") == Some(id) {
        return out.extend_from_slice(record.bytes());
    }
    build::document(out, |out| {
        build::field(out, "_id", id);
        record
            .fields()
            .filter(|(name, _)| *name != b"_id")
            .for_each(|(name, value)| build::field(out, name, value));
    });
}

/// The id as a string with this ending.
pub fn ending_in(id: Value, ending: &str) -> OwnedValue {
    (shell::unquoted(id) + ending).as_str().into()
}

/// Whether one document's records can go into a database as they are.
#[inline]
pub fn are_distinct(records: &[u8]) -> bool {
    let mut records = Doc::sequence(records);
    records.next().is_none_or(|only| only.own_id().is_some()) && records.next().is_none()
}

/// Appends one document's records so that none overwrites another. One without an `_id` gets
/// `source_id`. A further one with the same `_id` gets it with `/2`, `/3` and so on.
pub fn make_distinct(records: &[u8], source_id: Value, out: &mut Vec<u8>) {
    let mut seen = HashSet::new();
    for (number, record) in (1..).zip(Doc::sequence(records)) {
        let id = record.own_id().unwrap_or(source_id);
        match seen.insert(crate::identity::of_id(id)) {
            true => with_id(record, id, out),
            false => with_id(record, ending_in(id, &format!("/{number}")).value(), out),
        }
    }
}
