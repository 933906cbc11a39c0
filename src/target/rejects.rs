//! The lines of the rejects file, one for each record of a document that was set aside, and of the
//! results file. Neither shows what the job masks.

use super::Failure;
use crate::batch::Batch;
use crate::job::Job;
use crate::value::json::{self, Flavor};
use crate::value::{Doc, OwnedDoc, OwnedValue, Value, shell, text};

const SOURCE_ID: &str = "sourceId";

/// `notes` are more fields for each line.
pub fn lines(job: &Job, batch: &Batch, failure: &Failure, notes: Option<&OwnedDoc>) -> Vec<u8> {
    let (mut lines, fault) = (Vec::new(), &failure.fault);
    for record in batch.records_of(failure.document) {
        let line = OwnedDoc::of(SOURCE_ID, failure.id(batch))
            .with("errorMessage", fault.what.as_str())
            .with_optional("field", Some(fault.field.as_str()).filter(|field| !field.is_empty()));
        let line = notes
            .iter()
            .flat_map(|notes| notes.doc().fields())
            .fold(line, |line, (name, value)| line.with(name, value));
        let line = match (job.has_masks(), is_json(record.as_value())) {
            (true, _) => line,
            (false, true) => line.with("record", record.as_value()),
            (false, false) => {
                let mut base64 = Vec::new();
                text::base64(&mut base64, record.bytes());
                line.with("recordBson", &*String::from_utf8_lossy(&base64))
            }
        };
        lines.push(line);
    }
    as_text(job, &lines)
}

pub fn as_text(job: &Job, lines: &[OwnedDoc]) -> Vec<u8> {
    if lines.is_empty() {
        return Vec::new();
    }
    let (mut text, hides_ids) =
        (Vec::new(), job.has_masks() && job.trace_field("_id").is_withheld());
    for line in lines {
        match hides_ids {
            true => write_line(without_source_id(line.doc()).doc(), &mut text),
            false => write_line(line.doc(), &mut text),
        }
    }
    text
}

fn without_source_id(line: Doc) -> OwnedDoc {
    let kept = line.fields().filter(|(name, _)| *name != SOURCE_ID.as_bytes());
    kept.fold(OwnedDoc::new(), |line, (name, value)| line.with(name, value))
}

/// A field that JSON cannot hold, such as an id that is not UTF-8, is written as text.
fn write_line(line: Doc, out: &mut Vec<u8>) {
    if json::write(out, line.as_value(), Flavor::Relaxed).is_err() {
        let readable = |value: Value| {
            if is_json(value) {
                OwnedValue::from(value)
            } else {
                shell::display(value).as_str().into()
            }
        };
        let line = line
            .fields()
            .fold(OwnedDoc::new(), |line, (name, value)| line.with(name, readable(value)));
        return write_line(line.doc(), out);
    }
    out.push(b'\n');
}

fn is_json(value: Value) -> bool {
    json::write(&mut Vec::new(), value, Flavor::Relaxed).is_ok()
}
