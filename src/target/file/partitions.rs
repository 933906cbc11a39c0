//! Sorts a commit's records by the file that they go to, for names with `{{field}}`.
//!
//! Records wait in memory, then in one temporary file, so only one file is ever open however many
//! values there are.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::batch::{Batch, ByteList};
use crate::error::{IoContext, Result};
use crate::job::FieldPlaceholders;
use crate::target::{Encoded, Encoder};

const WAITING_BYTES: usize = 24 << 20;
const ACTION: &str = "use a temporary file in the folder";

/// Adds a lane with each record's values for the name.
pub struct WithValues {
    pub format: Arc<dyn Encoder>,
    pub fields: FieldPlaceholders,
}

impl Encoder for WithValues {
    fn encode(&self, batch: &Batch) -> Encoded {
        let mut encoded = self.format.encode(batch);
        let mut values = ByteList::default();
        for document in
            (0..batch.len()).filter(|&document| !encoded.records(document..document + 1).is_empty())
        {
            batch
                .records_of(document)
                .for_each(|record| values.push_with(|out| self.fields.write(record, out)));
        }
        encoded.lanes.push(values);
        encoded
    }
}

pub struct Partitions {
    folder: PathBuf,
    /// Different values can give one name, and must then share a file.
    by_values: HashMap<Vec<u8>, Option<usize>>,
    by_name: HashMap<PathBuf, usize>,
    all: Vec<Partition>,
    waiting_bytes: usize,
    spilled: Option<File>,
}

pub struct Partition {
    pub values: String,
    waiting: ByteList,
    /// Where its earlier records are in the temporary file.
    extents: Vec<(u64, usize)>,
}

impl Partitions {
    pub fn new(folder: &Path) -> Self {
        let (by_values, by_name, all) = Default::default();
        Self { folder: folder.to_owned(), by_values, by_name, all, waiting_bytes: 0, spilled: None }
    }

    /// Leaves the row out, and returns false, if its values have no `name`.
    pub fn add(
        &mut self,
        values: &[u8],
        row: &[u8],
        name: impl FnOnce(&str) -> Result<Option<PathBuf>>,
    ) -> Result<bool> {
        let place = match self.by_values.get(values) {
            Some(&place) => place,
            None => {
                let text = String::from_utf8_lossy(values).into_owned();
                let place =
                    name(&text)?.map(|name| *self.by_name.entry(name).or_insert(self.all.len()));
                if place == Some(self.all.len()) {
                    self.all.push(Partition {
                        values: text,
                        waiting: ByteList::default(),
                        extents: Vec::new(),
                    });
                }
                *self.by_values.entry(values.to_vec()).or_insert(place)
            }
        };
        let Some(place) = place else { return Ok(false) };
        self.all[place].waiting.push(row);
        self.waiting_bytes += row.len() + size_of::<usize>();
        if self.waiting_bytes >= WAITING_BYTES {
            self.spill().doing(ACTION, &self.folder)?;
        }
        Ok(true)
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = self.spilled.take().map_or_else(|| tempfile::tempfile_in(&self.folder), Ok)?;
        let file = self.spilled.insert(file);
        let mut offset = file.stream_position()?;
        let (mut out, mut bytes) = (io::BufWriter::new(file), Vec::new());
        for partition in self.all.iter_mut().filter(|partition| !partition.waiting.is_empty()) {
            bytes.clear();
            std::mem::take(&mut partition.waiting).write_to(&mut bytes)?;
            out.write_all(&bytes)?;
            partition.extents.push((offset, bytes.len()));
            offset += bytes.len() as u64;
        }
        self.waiting_bytes = 0;
        out.flush()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Partition> {
        self.all.iter()
    }

    /// Gives `write` the partition's records, in the order that they came.
    pub fn replay(
        &self,
        partition: &Partition,
        mut write: impl FnMut(&ByteList) -> Result<()>,
    ) -> Result<()> {
        for (file, &(offset, length)) in self.spilled.iter().cycle().zip(&partition.extents) {
            let mut bytes = vec![0; length];
            let rows = file
                .read_exact_at(&mut bytes, offset)
                .and_then(|()| ByteList::read_from(&mut bytes.as_slice()));
            write(&rows.doing(ACTION, &self.folder)?)?;
        }
        write(&partition.waiting)
    }
}
