//! What one piece of a file parses to: the records that the query selects, and the unreadable ones.

use std::sync::Arc;

use twox_hash::XxHash3_64;

use super::listing::Entry;
use crate::batch::ByteList;
use crate::identity::TrackedField;
use crate::job::Reading;
use crate::value::{Doc, OwnedDoc, Value, build, exact};

pub struct Records {
    pub entry: Arc<Entry>,
    reading: Arc<Reading>,
    field: Option<TrackedField>,
    pub bodies: ByteList,
    /// For each body, a document of its key and its `_id` before the projection.
    handles: ByteList,
    pub notes: Vec<Note>,
    /// All of the piece's records, selected or not, and its lines.
    pub count: u64,
    pub lines: u64,
    buffer: Vec<u8>,
    scratch: Vec<u8>,
}

/// Where a record is within its piece, counting from 1.
pub struct Note {
    pub number: u64,
    pub line: u64,
    /// Of its content.
    pub hash: u64,
    pub flaw: Option<Box<Flaw>>,
}

/// Why a record cannot be read.
#[derive(Debug)]
pub struct Flaw {
    pub what: String,
    pub fix: &'static str,
}

impl Flaw {
    pub fn new(what: impl Into<String>, fix: &'static str) -> Self {
        Self { what: what.into(), fix }
    }

    pub fn of_encoding() -> Self {
        Self::new(
            "the text is not valid in the source's encoding",
            r#"say which it is under [source], as in encoding = "windows-1252", or save it as UTF-8"#,
        )
    }
}

impl Records {
    pub fn new(entry: Arc<Entry>, reading: Arc<Reading>, field: Option<TrackedField>) -> Self {
        let (bodies, handles, notes, buffer, scratch) = Default::default();
        Self { entry, reading, field, bodies, handles, notes, count: 0, lines: 0, buffer, scratch }
    }

    /// Adds the record that `write` appends, which starts on this line and is spelt `text` there.
    #[inline]
    pub fn push(
        &mut self,
        line: u64,
        text: &[u8],
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), Flaw>,
    ) {
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.clear();
        match write(&mut buffer) {
            Ok(()) => self.add(line, text, Doc::new(&buffer)),
            Err(flaw) => self.refuse(line, text, flaw),
        }
        self.buffer = buffer;
    }

    #[inline]
    pub fn add(&mut self, line: u64, text: &[u8], record: Doc) {
        // The decoder puts this in place of what it cannot read.
        if self.reading.encoding.is_some()
            && memchr::memmem::find(text, "\u{fffd}".as_bytes()).is_some()
        {
            return self.refuse(line, text, Flaw::of_encoding());
        }
        let Self { entry, reading, field, bodies, handles, scratch, .. } = self;
        let hash = XxHash3_64::oneshot(if text.is_empty() { record.bytes() } else { text });
        self.count += 1;
        let record = match &reading.file_field {
            None => record,
            Some(name) if record.get(name).is_some() => {
                self.count -= 1;
                let flaw = Flaw::new(
                    format!("the record has its own `{name}`"),
                    "choose another `file_field`",
                );
                return self.refuse(line, text, flaw);
            }
            Some(name) => {
                scratch.clear();
                build::document(scratch, |out| {
                    out.extend_from_slice(&record.bytes()[4..record.bytes().len() - 1]);
                    build::field_with(out, name, |out| exact::string(out, entry.name.as_bytes()));
                });
                Doc::new(scratch)
            }
        };
        if reading.matcher.as_ref().is_some_and(|matcher| !matcher.matches(record)) {
            return;
        }
        let parts =
            [("k", field.as_ref().and_then(|field| field.find(record))), ("i", record.own_id())];
        handles.push_with(|out| {
            build::document(out, |out| {
                for (name, value) in parts {
                    value.into_iter().for_each(|value| build::field(out, name, value));
                }
            })
        });
        bodies.push_with(|out| match &reading.projection {
            Some(projection) => projection.apply(record, out),
            None => out.extend_from_slice(record.bytes()),
        });
        self.notes.push(Note { number: self.count, line, hash, flaw: None });
    }

    /// Notes a record that cannot be read. Its text stands in for it among the rejects.
    #[cold]
    pub fn refuse(&mut self, line: u64, text: &[u8], flaw: Flaw) {
        self.count += 1;
        let stand_in = OwnedDoc::build(|out| match std::str::from_utf8(text) {
            Ok(_) => build::field_with(out, "text", |out| exact::string(out, text)),
            Err(_) => build::field_with(out, "bytes", |out| exact::binary(out, text)),
        });
        self.bodies.push(stand_in.doc().bytes());
        self.handles.push(Doc::EMPTY.bytes());
        let (hash, flaw) = (XxHash3_64::oneshot(text), Some(flaw.into()));
        self.notes.push(Note { number: self.count, line, hash, flaw });
    }

    pub fn key(&self, index: usize) -> Option<Value<'_>> {
        Doc::new(self.handles.get(index)).get("k")
    }

    pub fn own_id(&self, index: usize) -> Option<Value<'_>> {
        Doc::new(self.handles.get(index)).get("i")
    }
}
