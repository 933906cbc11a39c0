//! Finds, sets and moves a field by its dotted path. Paths descend through arrays.

use crate::error::Fault;
use crate::transform::refusal::{MAX_RECORD_BYTES, too_large};
use crate::value::{Doc, Kind, Typed, Value, build};

/// Whether `record` has a field that `ignore` or `mask` would find at this path.
pub fn has_path(record: Doc, dotted: &str) -> bool {
    fn inside(value: Value, dotted: &str) -> bool {
        match value.typed() {
            Typed::Document(doc) => has_path(doc, dotted),
            Typed::Array(items) => items.values().any(|item| inside(item, dotted)),
            _ => false,
        }
    }
    record.fields().any(|(name, value)| {
        let continues = |rest: &[u8]| rest.is_empty() || rest[0] == b'.';
        name.strip_prefix(dotted.as_bytes()).is_some_and(continues)
            || (dotted.as_bytes().starts_with(name)
                && dotted.as_bytes()[name.len()] == b'.'
                && inside(value, &dotted[name.len() + 1..]))
    })
}

type Written = Result<(), Fault>;
type Rewrite<'a> = dyn FnMut(Doc, &mut Vec<u8>) -> Written + 'a;

/// Appends `value`, with `rewrite` applied to it if it is a document, or to those in it if it is
/// an array.
pub fn each_document(value: Value, out: &mut Vec<u8>, rewrite: &mut Rewrite) -> Written {
    match value.typed() {
        Typed::Document(doc) => rewrite(doc, out),
        Typed::Array(items) => build::document(out, |out| {
            items.fields().try_for_each(|(index, item)| {
                build::header(out, index, item.kind);
                each_document(item, out, rewrite)
            })
        }),
        _ => {
            out.extend_from_slice(value.bytes);
            Ok(())
        }
    }
}

/// Appends `doc` with `value` at `path`, making the parents it lacks. No value removes the field.
pub fn set(doc: Doc, path: &str, value: Option<Value>, out: &mut Vec<u8>) -> Written {
    let Some((name, rest)) = path.split_once('.') else {
        return replace(doc, path, out, |_, out| {
            value.inspect(|value| build::field(out, path, *value));
            Ok(())
        });
    };
    replace(doc, name, out, |parent, out| {
        let parent = match parent {
            Some(parent) if value.is_none() => parent,
            None if value.is_none() => return Ok(()),
            None | Some(Value { kind: Kind::Null, .. }) => Doc::EMPTY.as_value(),
            Some(parent) if matches!(parent.kind, Kind::EmbeddedDocument | Kind::Array) => parent,
            Some(_) => {
                return Err(Fault {
                    field: name.to_owned(),
                    what: format!("`{rest}` cannot be put inside a value that is not a document"),
                    fix: "use another path, or first rename or ignore the field that is in the way",
                });
            }
        };
        build::header(out, name, parent.kind);
        // Every item of an array gets its own copy of the value.
        let end = out.len() + MAX_RECORD_BYTES;
        each_document(parent, out, &mut |doc, out| {
            if out.len() > end { Err(too_large()) } else { set(doc, rest, value, out) }
        })
        .map_err(|fault| fault.within(name))
    })
}

/// Appends `doc`, with what `write` appends in the place of the field `name`, or else at the end.
fn replace(
    doc: Doc,
    name: &str,
    out: &mut Vec<u8>,
    write: impl FnOnce(Option<Value>, &mut Vec<u8>) -> Written,
) -> Written {
    let (mut start, mut end, mut found) = (4, 4, None);
    for (key, value) in doc.fields() {
        end += key.len() + value.bytes.len() + 2;
        if key == name.as_bytes() {
            found = Some(value);
            break;
        }
        start = end;
    }
    let fields = doc.bytes().split_last().map_or(&[][..], |(_, fields)| fields);
    build::document(out, |out| {
        out.extend_from_slice(fields.get(4..start).unwrap_or_default());
        write(found, out)?;
        out.extend_from_slice(fields.get(end..).unwrap_or_default());
        Ok(())
    })
}

/// A rename that gives a field another parent.
pub struct Move {
    /// The names that both paths start with. The move happens in each document found there.
    shared: Vec<String>,
    old: String,
    new: String,
    without: Vec<u8>,
}

impl Move {
    pub fn new(mut old: &str, mut new: &str) -> Self {
        let mut shared = Vec::new();
        while let (Some(a), Some(b)) = (old.split_once('.'), new.split_once('.'))
            && a.0 == b.0
        {
            shared.push(a.0.to_owned());
            (old, new) = (a.1, b.1);
        }
        Self { shared, old: old.to_owned(), new: new.to_owned(), without: Vec::new() }
    }

    pub fn apply(&mut self, record: Doc, out: &mut Vec<u8>) -> Written {
        let Self { shared, old, new, without } = self;
        below(record, shared, out, &mut |doc, out| {
            let Some(value) = single(doc, old) else {
                if has_path(doc, old) {
                    return Err(across_array(old, new));
                }
                out.extend_from_slice(doc.bytes());
                return Ok(());
            };
            without.clear();
            set(doc, old, None, without)?;
            let doc = Doc::new(without);
            let mut parents =
                new.match_indices('.').filter_map(|(end, _)| single(doc, &new[..end]));
            if parents.any(|parent| parent.kind == Kind::Array) {
                return Err(across_array(old, new));
            }
            if single(doc, new).is_some() {
                return Err(taken(old, new));
            }
            set(doc, new, Some(value), out)
        })
    }
}

/// Appends `doc` with `rewrite` applied to the documents at `path`.
fn below(doc: Doc, path: &[String], out: &mut Vec<u8>, rewrite: &mut Rewrite) -> Written {
    let Some((name, rest)) = path.split_first() else { return rewrite(doc, out) };
    replace(doc, name, out, |value, out| {
        let Some(value) = value else { return Ok(()) };
        build::header(out, name, value.kind);
        each_document(value, out, &mut |doc, out| below(doc, rest, out, rewrite))
            .map_err(|fault| fault.within(name))
    })
}

/// The value at a path that passes through no array.
fn single<'a>(doc: Doc<'a>, path: &str) -> Option<Value<'a>> {
    path.split('.').try_fold(doc.as_value(), |value, name| value.as_document()?.get(name))
}

pub fn taken(old: &str, new: &str) -> Fault {
    Fault {
        field: old.to_owned(),
        what: format!("it cannot be renamed to `{new}`, which already has a value"),
        fix: "ignore or rename the other field in an earlier [[transform]]",
    }
}

fn across_array(old: &str, new: &str) -> Fault {
    Fault {
        field: old.to_owned(),
        what: format!("renaming it to `{new}` would move it into or out of an array"),
        fix: r#"give the whole new path, as in "items.sku" = "items.code", or use a script"#,
    }
}
