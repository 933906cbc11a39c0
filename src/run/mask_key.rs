//! Names a checked mask path by the meaning of everything that decides which fields reach its step.
//!
//! The names are stored, so their encoding never changes.

use twox_hash::XxHash3_64;

use crate::job::{Action, Job, SourceSpec, TransformSpec};
use crate::value::{OwnedDoc, OwnedValue};

/// The stored name of `path`, which the transform at index `step` masks.
pub fn build_mask_key(job: &Job, step: usize, path: &str) -> String {
    let source: OwnedValue = match &job.source {
        SourceSpec::Mongo(spec) => OwnedValue::array(spec.timeless_stages.iter().cloned()),
        SourceSpec::Sql(spec) => spec.query.as_deref().unwrap_or_default().into(),
        SourceSpec::File(spec) => spec.reading.nest.into(),
    };
    let meaning = OwnedDoc::of("source", source)
        .with("scripts", encode_texts(job.scripts.iter().map(|script| &script.code)))
        .with("transforms", OwnedValue::array(job.transforms[..step].iter().map(encode_transform)))
        .with("collections", encode_texts(job.transforms[step].collections.iter().flatten()));
    format!("2:{:016x}:{path}", XxHash3_64::oneshot(meaning.doc().bytes()))
}

fn encode_transform(transform: &TransformSpec) -> OwnedDoc {
    let (name, mut arguments): (_, Vec<String>) = match &transform.action {
        Action::Ignore(paths) => ("ignore", paths.clone()),
        Action::Include(kept) => ("include", kept.list_paths()),
        Action::Rename(pairs) => {
            ("rename", pairs.iter().map(|(old, new)| format!("{old}\0{new}")).collect())
        }
        Action::Aggregate { into, stays, .. } => {
            ("aggregate", stays.list_paths().iter().map(|path| format!("{into}\0{path}")).collect())
        }
        Action::Set(fields) => (
            "set",
            fields
                .iter()
                .map(|field| format!("{}\0{}", field.path, field.expression.trim()))
                .collect(),
        ),
        Action::Mask(..) => ("mask", transform.mask_paths()),
    };
    arguments.sort();
    OwnedDoc::of(name, encode_texts(&arguments))
        .with("collections", encode_texts(transform.collections.iter().flatten()))
}

fn encode_texts<'a>(texts: impl IntoIterator<Item = &'a String>) -> OwnedValue {
    OwnedValue::array(texts.into_iter().map(String::as_str))
}

/// The name that release 0.1.0 stored, so that a path that it checked stays checked.
pub fn build_legacy_mask_key(job: &Job, step: usize, path: &str) -> String {
    let source = match &job.source {
        SourceSpec::Mongo(spec) => format!("{:?}{:?}", spec.projection, spec.pipeline),
        SourceSpec::Sql(spec) => spec.query.clone().unwrap_or_default(),
        SourceSpec::File(spec) => spec.reading.nest.to_string(),
    };
    let format_transform = |transform: &TransformSpec| {
        let action = match &transform.action {
            Action::Ignore(paths) => format!("Ignore({paths:?})"),
            Action::Include(kept) => format!("Include({kept:?})"),
            Action::Rename(pairs) => format!("Rename({pairs:?})"),
            Action::Aggregate { into, stays, moves } => {
                format!("Aggregate {{ into: {into:?}, stays: {stays:?}, moves: {moves:?} }}")
            }
            Action::Set(fields) => {
                let fields = fields.iter().map(|field| {
                    format!(
                        "Assignment {{ path: {:?}, expression: {:?}, place: {:?} }}",
                        field.path, field.expression, field.place
                    )
                });
                format!("Set([{}])", Vec::from_iter(fields).join(", "))
            }
            Action::Mask(masks, _) => format!("Mask({masks:?}, MaskKey)"),
        };
        format!("TransformSpec {{ collections: {:?}, action: {action} }}", transform.collections)
    };
    let code = Vec::from_iter(job.scripts.iter().map(|script| &script.code));
    let transforms = Vec::from_iter(job.transforms[..step].iter().map(format_transform)).join(", ");
    format!(
        "{:016x}:{path}",
        XxHash3_64::oneshot(format!("{source}{code:?}[{transforms}]").as_bytes())
    )
}
