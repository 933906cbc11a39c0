//! Puts the values that an export kept in its `_extra` column back where they came from.

use std::collections::BTreeMap;

use crate::table::{EXTRA, steps_of};
use crate::value::{Doc, Kind, MAX_DEPTH, Value, build};

type Edit<'a> = (&'a [Vec<u8>], Value<'a>);

/// Rewrites the record that fills `record`, unless its `_extra` is somebody else's.
pub fn restore(record: &mut Vec<u8>) {
    let Some(extra) = Doc::new(record).get(EXTRA) else { return };
    // Nearly always it is null, and the last field.
    let (end, header) = (record.len() - 1, EXTRA.len() + 2);
    if extra.kind == Kind::Null && std::ptr::eq(extra.bytes.as_ptr(), &record[end]) {
        record.truncate(end - header);
        record.push(0);
        let length = record.len() as u32;
        return record[..4].copy_from_slice(&length.to_le_bytes());
    }
    let Some(kept) = extra.as_document().or((extra.kind == Kind::Null).then_some(Doc::EMPTY))
    else {
        return;
    };
    let paths: Vec<_> = kept.fields().map(|(path, value)| (steps_of(path), value)).collect();
    if paths.iter().any(|(steps, _)| steps.len() > MAX_DEPTH) {
        return;
    }
    let edits: Vec<Edit> = paths.iter().map(|(steps, value)| (steps.as_slice(), *value)).collect();
    let mut restored = Vec::with_capacity(record.len());
    merge(
        Doc::new(record).fields().filter(|(name, _)| *name != EXTRA.as_bytes()),
        &edits,
        &mut restored,
    );
    *record = restored;
}

fn merge<'a>(
    fields: impl Iterator<Item = (&'a [u8], Value<'a>)>,
    edits: &[Edit],
    out: &mut Vec<u8>,
) {
    let mut by_name: BTreeMap<&[u8], Vec<Edit>> = BTreeMap::new();
    for (name, rest, value) in
        edits.iter().filter_map(|(steps, value)| Some((steps.first()?, &steps[1..], value)))
    {
        by_name.entry(name).or_default().push((rest, *value));
    }
    build::document(out, |out| {
        for (name, old) in fields {
            match by_name.remove(name) {
                Some(edits) => edit(name, old, &edits, out),
                None => build::field(out, name, old),
            }
        }
        by_name.iter().for_each(|(name, edits)| edit(name, Value::NULL, edits, out));
    });
}

fn edit(name: &[u8], old: Value, edits: &[Edit], out: &mut Vec<u8>) {
    if let Some((_, whole)) = edits.iter().find(|(rest, _)| rest.is_empty()) {
        return build::field(out, name, *whole);
    }
    build::header(
        out,
        name,
        if old.kind == Kind::Array { Kind::Array } else { Kind::EmbeddedDocument },
    );
    merge(old.as_document().or(old.as_array()).unwrap_or(Doc::EMPTY).fields(), edits, out);
}
