//! Shows what one document would cause, and writes nothing.

use super::inspect::{View, for_each_stream};
use crate::batch::{Batch, Origin};
use crate::error::{Error, Result};
use crate::identity::{Key, MASKED};
use crate::job::{Job, JobFile, Mode};
use crate::source::Scan;
use crate::target::Failure;
use crate::value::{Doc, OwnedDoc, OwnedValue, Typed, Value, parse, shell};

/// A shorter value would also match the line number and the words of an error.
const MIN_REDACTED_BYTES: usize = 3;

/// One document in one stream.
pub struct Trial {
    pub collection: String,
    pub script: Option<String>,
    pub source: OwnedDoc,
    pub writes: Vec<Write>,
    /// Why there are no writes, if there are none.
    pub note: Option<&'static str>,
}

pub enum Write {
    Put { output: String, record: OwnedDoc },
    Delete { output: String, id: OwnedValue },
}

/// Tries the document with this `_id` in each stream that has one. With `delete`, as if it were deleted.
pub fn trial(file: &JobFile, job: &Job, id: &str, delete: bool) -> Result<Vec<Trial>> {
    // A bare word is taken for the ObjectId or the string that it looks like.
    let spellings = [id.to_owned(), format!("ObjectId('{id}')")];
    let parsed = spellings.iter().find_map(|text| parse::value(text, Some(job.clock)).ok());
    let id = parsed.unwrap_or_else(|| id.into());
    let id = id.value();
    let trials: Vec<Trial> = for_each_stream(file, job, |view| try_in(view, id, delete))?
        .into_iter()
        .flatten()
        .collect();
    if trials.is_empty() {
        return Err(Error::bad_job(format!(
            "the source has no document with _id {}",
            job.format_key(id)
        ))
        .fix(r#"give the id with its type, as in 42, '"text"' or 'ObjectId("…")'"#));
    }
    Ok(trials)
}

fn try_in(view: &View, id: Value, delete: bool) -> Result<Option<Trial>> {
    let (job, stream) = (view.job, view.stream);
    let mut identity = Vec::new();
    job.track.field.identify(
        Some(if job.track.field.is_id() { id } else { Value::NULL }),
        Some(id),
        &mut identity,
    )?;
    let scan = Scan { only: Some([identity.as_slice()].into_iter().collect()), ..Scan::default() };
    let selected = view.source.scan(&scan)?.next().transpose()?;
    let first_record = || Some(selected.as_ref()?.records().next()?.into());
    let stored = if view.sources.database().is_some() {
        view.sources.lookup()(&stream.collection, id)?
    } else {
        first_record()
    };
    let Some(source) = stored else { return Ok(None) };
    let mut hidden_values = Vec::new();
    let source = redact_document(job, source.doc(), "", &mut hidden_values);
    hidden_values.sort_by_key(|text| std::cmp::Reverse(text.len()));
    let mut trial = Trial {
        collection: stream.collection.clone(),
        script: stream.script.clone(),
        source,
        writes: Vec::new(),
        note: None,
    };
    let Some(batch) = selected else {
        return Ok(Some(Trial { note: Some("the job's query does not match it"), ..trial }));
    };
    let route = view.route()?;
    let mut router = route.router()?;
    router.hides_values = false;
    let mut route = |batch: &Batch| {
        let routed = router.route(batch)?;
        match routed.fault(0) {
            Some(mut fault) => {
                for text in hidden_values.iter().filter(|text| text.len() >= MIN_REDACTED_BYTES) {
                    fault.what = fault.what.replace(text, MASKED);
                }
                Err(Failure { document: 0, fault }.to_error(routed.keys(), job))
            }
            None => Ok(routed),
        }
    };
    let visible_id = if job.hides_keys() { Key::masked().0 } else { id.into() };
    for output in route(&batch)?.outputs {
        trial.writes.extend(output.records.records().map(|record| match delete {
            true => Write::Delete {
                output: output.name.clone(),
                id: record.get("_id").map_or_else(|| visible_id.clone(), OwnedValue::from),
            },
            false => Write::Put { output: output.name.clone(), record: record.into() },
        }));
    }
    trial.note = match delete {
        _ if trial.writes.is_empty() => Some("it gives no record"),
        true if !route(&Batch::of_deletions([Key(id.into())], Origin::Changed))?
            .kept
            .is_empty() =>
        {
            Some("`onDelete` keeps what it produced")
        }
        true if job.track.mode != Mode::Changes => {
            Some(r#"only a job with mode = "changes" passes deletes on"#)
        }
        _ => None,
    };
    trial.writes.retain(|_| trial.note.is_none());
    Ok(Some(trial))
}

/// `document`, which is at `prefix` in the source, without the values that a mask may cover. Their
/// texts are added to `hidden_values`.
fn redact_document(
    job: &Job,
    document: Doc,
    prefix: &str,
    hidden_values: &mut Vec<String>,
) -> OwnedDoc {
    let mut redacted = OwnedDoc::new();
    for (name, value) in document.fields() {
        let path = format!("{prefix}{}", String::from_utf8_lossy(name));
        redacted = redacted.with(name, redact_value(job, value, &path, hidden_values));
    }
    redacted
}

fn redact_value(
    job: &Job,
    value: Value,
    path: &str,
    hidden_values: &mut Vec<String>,
) -> OwnedValue {
    match value.typed() {
        Typed::Document(inner) => {
            redact_document(job, inner, &format!("{path}."), hidden_values).into()
        }
        Typed::Array(items) => OwnedValue::array(
            items.values().map(|item| redact_value(job, item, path, hidden_values)),
        ),
        _ if job.trace_field(path).is_hidden() => {
            hidden_values.push(shell::unquoted(value));
            MASKED.into()
        }
        _ => value.into(),
    }
}
