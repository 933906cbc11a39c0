//! Encodes records as a dialect's rows. The lanes hold each record's key, then its child rows.

use super::dialect::Dialect;
use super::key::KeySpelling;
use crate::batch::Batch;
use crate::error::Fault;
use crate::table::{Scratch, Splitter, Typist};
use crate::target::{Encoded, Encoder};
use crate::value::{Doc, Value};

pub struct Rows {
    pub dialect: &'static dyn Dialect,
    pub main: Typist,
    pub child_paths: Vec<String>,
    pub children: Vec<Child>,
}

pub struct Child {
    pub rows: Typist,
    /// Spells just the parent's id, as this table does.
    pub key: KeySpelling,
}

impl Rows {
    #[inline]
    fn write<'a>(
        &self,
        typist: &Typist,
        record: Doc<'a>,
        scratch: &mut Scratch<'a>,
        out: &mut Vec<u8>,
    ) -> Result<u32, Fault> {
        let mut columns = typist.columns.iter().enumerate();
        let extra = typist.write(record, scratch, &mut |cell| {
            if let Some((place, column)) = columns.next() {
                self.dialect.write_cell(cell, column, place == 0, out);
            }
        })?;
        self.dialect.end_row(out);
        Ok(extra)
    }
}

impl Encoder for Rows {
    fn encode(&self, batch: &Batch) -> Encoded {
        let mut scratch = Scratch::default();
        if self.children.is_empty() {
            return Encoded::from_records(batch, |record, out| {
                self.write(&self.main, record, &mut scratch, out)
            });
        }
        let mut splitter = Splitter::new(&self.child_paths);
        Encoded::with_lanes(batch, 2 * self.children.len(), |record, out, lanes| {
            let (parent, children) = splitter.split(record);
            let mut scratch = Scratch::default();
            let mut extra = self.write(&self.main, parent, &mut scratch, out)?;
            for (((child, rows), lanes), path) in
                self.children.iter().zip(children).zip(lanes.chunks_mut(2)).zip(&self.child_paths)
            {
                let key = child.key.literal(record.get("_id").unwrap_or(Value::NULL));
                lanes[0].push(key.map(|key| key + ",").unwrap_or_default().as_bytes());
                for written in lanes[1].push_with(|out| {
                    rows.map(|row| self.write(&child.rows, row, &mut scratch, out))
                        .collect::<Vec<_>>()
                }) {
                    extra += written.map_err(|fault| fault.within(path))?;
                }
            }
            Ok(extra)
        })
    }
}
