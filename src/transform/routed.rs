//! A batch after its transforms: the same source documents, with their records sorted by output.

use std::io::{self, Read, Write};
use std::sync::{Mutex, PoisonError};

use crate::batch::{Batch, ByteList};
use crate::error::Fault;
use crate::value::{Doc, OwnedDoc, Value};

/// The advice that faults have given. Only this process reads its spool, so a place in here will do.
static FIXES: Mutex<Vec<&str>> = Mutex::new(Vec::new());

/// Every batch in here has the same documents, in the same order.
#[derive(Default)]
pub struct Routed {
    /// Has records only for the documents that failed. `None` if the one output is the source batch.
    pub source: Option<Batch>,
    /// Why each of those failed.
    pub faults: ByteList,
    pub outputs: Vec<Output>,
    pub masked: u64,
    /// The documents whose script wants what they produced before to stay. Not spooled.
    pub kept: Vec<usize>,
}

pub struct Output {
    pub name: String,
    pub records: Batch,
    /// Per document, the records to delete, each as just its `_id`. Empty if there are none.
    pub removed: ByteList,
}

impl Output {
    pub fn removed_ids(&self, documents: std::ops::Range<usize>) -> Vec<Value<'_>> {
        let bytes = if self.removed.is_empty() { &[] } else { self.removed.span(documents) };
        Doc::sequence(bytes).filter_map(|record| record.get("_id")).collect()
    }
}

impl Routed {
    pub fn unchanged(name: &str, records: Batch) -> Self {
        Self {
            outputs: vec![Output { name: name.to_owned(), records, removed: ByteList::default() }],
            ..Self::default()
        }
    }

    /// A batch with the documents' identities.
    pub fn keys(&self) -> &Batch {
        self.source.as_ref().unwrap_or_else(|| &self.outputs[0].records)
    }

    pub fn size(&self) -> usize {
        let outputs =
            self.outputs.iter().map(|output| output.records.size() + output.removed.size());
        outputs.chain(self.source.iter().map(Batch::size)).sum()
    }

    /// Splits it into parts of at most `max_documents`.
    pub fn into_parts(self, max_documents: usize) -> Vec<Self> {
        let count = self.keys().len();
        if count <= max_documents {
            return vec![self];
        }
        let copy_part = |start: usize| {
            let documents = start..count.min(start + max_documents);
            let copy_list = |list: &ByteList| {
                if list.is_empty() {
                    ByteList::default()
                } else {
                    list.copy_range(documents.clone())
                }
            };
            let copy_output = |output: &Output| Output {
                name: output.name.clone(),
                records: output.records.copy_range(documents.clone()),
                removed: copy_list(&output.removed),
            };
            Self {
                source: self.source.as_ref().map(|source| source.copy_range(documents.clone())),
                faults: copy_list(&self.faults),
                outputs: self.outputs.iter().map(copy_output).collect(),
                masked: if start == 0 { self.masked } else { 0 },
                kept: Vec::new(),
            }
        };
        (0..count).step_by(max_documents).map(copy_part).collect()
    }

    /// Notes why the next document failed.
    pub fn push_fault(&mut self, Fault { field, what, fix }: Fault) {
        let mut fixes = FIXES.lock().unwrap_or_else(PoisonError::into_inner);
        let place = fixes.iter().position(|known| *known == fix).unwrap_or_else(|| {
            fixes.push(fix);
            fixes.len() - 1
        });
        let text = OwnedDoc::of("field", field.as_str()).with("what", what.as_str());
        self.faults.push(&[&place.to_le_bytes(), text.doc().bytes()].concat());
    }

    pub fn fault(&self, document: usize) -> Option<Fault> {
        let bytes = (document < self.faults.len()).then(|| self.faults.get(document))?;
        let (place, fault) = bytes.split_first_chunk()?;
        let text = |name| Doc::new(fault).get(name).and_then(Value::as_str).unwrap_or_default();
        let fixes = FIXES.lock().unwrap_or_else(PoisonError::into_inner);
        let fix = fixes.get(usize::from_le_bytes(*place)).copied().unwrap_or_default();
        Some(Fault { field: text("field").to_owned(), what: text("what").to_owned(), fix })
    }

    /// Writes it to a spool that this process reads back.
    pub fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        let masked = self.masked.to_le_bytes();
        let names = self.outputs.iter().map(|output| output.name.as_bytes());
        [&[u8::from(self.source.is_some())], &masked[..]]
            .into_iter()
            .chain(names)
            .collect::<ByteList>()
            .write_to(out)?;
        self.source.iter().try_for_each(|source| source.write_to(out))?;
        self.faults.write_to(out)?;
        self.outputs.iter().try_for_each(|output| {
            output.records.write_to(out).and_then(|()| output.removed.write_to(out))
        })
    }

    pub fn read_from(input: &mut impl Read) -> io::Result<Self> {
        let header = ByteList::read_from(input)?;
        let mut header = header.iter();
        let source = (header.next() == Some(&[1])).then(|| Batch::read_from(input)).transpose()?;
        let masked = u64::from_le_bytes(
            header.next().and_then(|bytes| bytes.try_into().ok()).unwrap_or_default(),
        );
        let faults = ByteList::read_from(input)?;
        let output = |name: &[u8]| {
            let name = String::from_utf8_lossy(name).into_owned();
            Ok(Output {
                name,
                records: Batch::read_from(input)?,
                removed: ByteList::read_from(input)?,
            })
        };
        Ok(Self {
            source,
            faults,
            masked,
            outputs: header.map(output).collect::<io::Result<_>>()?,
            kept: Vec::new(),
        })
    }
}
