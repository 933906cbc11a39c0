//! Parquet, with native nested types and zstd. Row groups are encoded side by side.

mod packed_row;
mod row_group;
mod schema;

use std::collections::VecDeque;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::thread::JoinHandle;

use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::{FileWriter, Format, Output};
use crate::batch::{Batch, ByteList};
use crate::table::{Column, Rules, Scratch, Table, Typist};
use crate::target::{Encoded, Encoder};
use crate::threads::joined;
use packed_row::RowPacker;
use row_group::{PackedRows, RowGroup};

/// Of packed rows.
const ROW_GROUP_BYTES: usize = 16 << 20;
/// Bounds memory, however many threads there are.
const MAX_GROUPS_AT_ONCE: usize = 3;
/// A column of distinct values gives up its dictionary early.
const DICTIONARY_BYTES: usize = 128 << 10;

pub struct Parquet {
    typist: Typist,
    threads: usize,
}

impl Parquet {
    pub fn new(table: &Table, threads: usize) -> Self {
        Self {
            typist: Typist::new(table, &Rules::NESTED),
            threads: threads.min(MAX_GROUPS_AT_ONCE),
        }
    }
}

impl Encoder for Parquet {
    fn encode(&self, batch: &Batch) -> Encoded {
        let mut scratch = Scratch::default();
        Encoded::from_records(batch, |record, out| {
            let mut packer = RowPacker::default();
            let extra_count =
                self.typist.write(record, &mut scratch, &mut |cell| packer.push(cell, out));
            packer.flush(out);
            extra_count
        })
    }
}

impl Format for Parquet {
    fn start(&self, out: Output, _: bool) -> io::Result<Box<dyn FileWriter>> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_key_value_metadata(Some(vec![schema::note(&self.typist.columns)]))
            .set_created_by(concat!("exporter version ", env!("CARGO_PKG_VERSION")).to_owned());
        let schema = schema::of(&self.typist.columns).map_err(into_io)?;
        Ok(Box::new(ParquetWriter {
            file: SerializedFileWriter::new(out, schema, Arc::new(properties.build()))
                .map_err(into_io)?,
            columns: self.typist.columns.as_slice().into(),
            threads: self.threads,
            waiting: Vec::new(),
            waiting_bytes: 0,
            encoding: VecDeque::new(),
        }))
    }
}

struct ParquetWriter {
    file: SerializedFileWriter<Output>,
    columns: Arc<[Column]>,
    threads: usize,
    /// The rows of the next row group.
    waiting: Vec<PackedRows>,
    waiting_bytes: usize,
    encoding: VecDeque<JoinHandle<Result<RowGroup, ParquetError>>>,
}

impl ParquetWriter {
    fn start_group(&mut self) -> io::Result<()> {
        while self.encoding.len() >= self.threads {
            self.write_oldest_group().map_err(into_io)?;
        }
        let (rows, columns) = (std::mem::take(&mut self.waiting), self.columns.clone());
        let (schema, properties) =
            (self.file.schema_descr().clone(), self.file.properties().clone());
        let encode = move || row_group::encode(&rows, &columns, &schema, &properties);
        self.encoding.push_back(std::thread::Builder::new().spawn(encode)?);
        self.waiting_bytes = 0;
        Ok(())
    }

    fn write_oldest_group(&mut self) -> Result<(), ParquetError> {
        let Some(thread) = self.encoding.pop_front() else { return Ok(()) };
        let columns = joined(thread.join())?;
        let mut group = self.file.next_row_group()?;
        columns.into_iter().try_for_each(|(bytes, column)| group.append_column(&bytes, column))?;
        group.close().map(drop)
    }
}

impl FileWriter for ParquetWriter {
    fn write(&mut self, rows: &ByteList, records: Range<usize>) -> io::Result<()> {
        let rows = PackedRows::copy_from(rows, records);
        self.waiting_bytes += rows.memory_size();
        self.waiting.push(rows);
        if self.waiting_bytes >= ROW_GROUP_BYTES { self.start_group() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> io::Result<Output> {
        if self.waiting_bytes > 0 {
            self.start_group()?;
        }
        while !self.encoding.is_empty() {
            self.write_oldest_group().map_err(into_io)?;
        }
        self.file.into_inner().map_err(into_io)
    }
}

/// Keeps a full disk recognisable.
fn into_io(cause: ParquetError) -> io::Error {
    match cause {
        ParquetError::External(cause) => {
            cause.downcast::<io::Error>().map_or_else(io::Error::other, |cause| *cause)
        }
        other => io::Error::other(other),
    }
}
