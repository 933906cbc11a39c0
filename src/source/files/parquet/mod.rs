//! Parquet. Some rows of every column are decoded here, and put together on other threads.

mod assemble;
mod leaf;
mod row_limit;
mod schema;

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parquet::column::reader::get_column_reader;
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};

use super::bookmark::Bookmark;
use super::listing::Entry;
use super::pieces::{Extent, MAX_RECORD_BYTES, PIECE_BYTES};
use super::reader::Piece;
use crate::error::{Error, Result};
use crate::job::{Job, Reading};
use leaf::{LeafReader, open_leaf};
use row_limit::{LimitedPages, Oversized, is_oversized};
use schema::Schema;

/// A dictionary or a run can make rows far larger than the file says they are. So they are read a
/// step at a time, and measured.
const MAX_STEP_ROWS: usize = 64;
/// Rows above this size are read one at a time.
const LARGE_ROW_BYTES: usize = 256 << 10;
/// The least that a list item takes in a record of the maximum size.
const ITEM_BYTES: usize = 8;
const MAGIC: &[u8; 4] = b"PAR1";

/// A bookmark's offset counts rows.
pub fn open(
    entry: &Arc<Entry>,
    job: &Job,
    reading: &Reading,
    from: &Bookmark,
) -> Result<impl Iterator<Item = Result<Piece>> + Send + use<>> {
    let mut file = entry.as_file(reading, &job.scratch_folder)?;
    let (seen, checksum) = match from.seen {
        0 => checksum(&mut file).map_err(|cause| entry.unreadable(cause))?,
        seen => (seen, from.checksum),
    };
    let has_magic = |at: u64| {
        let mut found = [0; 4];
        file.read_exact_at(&mut found, at).is_ok() && found == *MAGIC
    };
    // The part that says where everything is comes last.
    let is_unfinished = (seen == 0 || has_magic(0)) && (seen <= 4 || !has_magic(seen - 4));
    let mut rows = None;
    if is_unfinished && entry.can_grow() {
        entry.warn_of_waiting();
    } else {
        let (next, extent) = (from.offset, Extent { end: None, seen, checksum, is_last: false });
        rows = Some(guarded(entry, || {
            let file = SerializedFileReader::new(file)?;
            let schema = Arc::new(Schema::of(file.metadata().file_metadata(), reading)?);
            Ok(Rows {
                file,
                schema,
                leaves: Vec::new(),
                group: 0,
                group_start: 0,
                left: 0,
                step_rows: 1,
                has_large_rows: false,
                next,
                extent,
            })
        })?);
    }
    let entry = entry.clone();
    Ok(std::iter::from_fn(move || {
        let open = rows.as_mut()?;
        let piece = guarded(&entry, || open.next_piece());
        rows.take_if(|_| piece.as_ref().map_or(true, |(_, _, extent)| extent.is_last));
        Some(piece)
    }))
}

struct Rows {
    file: SerializedFileReader<File>,
    schema: Arc<Schema>,
    /// Each with the size of the field names that one of its levels adds to a record.
    leaves: Vec<(Box<dyn LeafReader>, usize)>,
    /// The row group that holds the next row, and the number of rows before that group.
    group: usize,
    group_start: u64,
    /// The rows that `leaves` can still give.
    left: usize,
    step_rows: usize,
    has_large_rows: bool,
    /// The number of rows before the next piece.
    next: u64,
    extent: Extent,
}

impl Rows {
    fn next_piece(&mut self) -> Result<Piece, ParquetError> {
        let (count, size) = match self.read_rows() {
            Err(error) if is_oversized(&error) && !self.has_large_rows => {
                self.has_large_rows = true;
                self.left = 0;
                self.read_rows()?
            }
            read => read?,
        };
        let columns = Vec::from_iter(self.leaves.iter_mut().map(|(leaf, _)| leaf.take_column()));
        self.next += count as u64;
        let extent = Extent { end: Some(self.next), is_last: count == 0, ..self.extent };
        let schema = self.schema.clone();
        Ok((
            size,
            Box::new(move |records| assemble::rows(&schema, &columns, count, records)),
            extent,
        ))
    }

    /// Reads one piece into `leaves`. Returns its number of rows, and about the size of their records.
    fn read_rows(&mut self) -> Result<(usize, usize), ParquetError> {
        if self.left == 0 {
            self.open_group()?;
        }
        let (mut count, mut size) = (0, 0);
        while self.left > 0 && size < PIECE_BYTES {
            let (step_rows, mut step_size) = (self.step_rows.min(self.left), 0);
            for (leaf, name_bytes) in &mut self.leaves {
                let (level_count, value_bytes) = leaf.read_rows(step_rows)?;
                step_size += value_bytes + level_count * *name_bytes;
                // Names and indexes are estimates, so only a row far past the limit is rejected here.
                if step_size > MAX_RECORD_BYTES * if step_rows == 1 { 2 } else { 1 } {
                    return Err(Oversized.into());
                }
            }
            let row_size = step_size.div_ceil(step_rows).max(ITEM_BYTES);
            let max_step_rows = if self.has_large_rows { 1 } else { MAX_STEP_ROWS };
            self.step_rows = (PIECE_BYTES / row_size).clamp(1, max_step_rows);
            self.left -= step_rows;
            count += step_rows;
            size += row_size * step_rows;
        }
        Ok((count, size))
    }

    /// Opens the row group that holds the next row, at that row.
    fn open_group(&mut self) -> Result<(), ParquetError> {
        self.leaves.clear();
        while let Some(metadata) = self.file.metadata().row_groups().get(self.group) {
            let group_end = self.group_start + metadata.num_rows().max(0) as u64;
            if self.next < group_end {
                self.left = (group_end - self.next) as usize;
                break;
            }
            (self.group, self.group_start) = (self.group + 1, group_end);
            self.has_large_rows = false;
        }
        if self.left == 0 {
            return Ok(());
        }
        let group = self.file.get_row_group(self.group)?;
        let max_row_bytes = if self.has_large_rows { MAX_RECORD_BYTES } else { LARGE_ROW_BYTES };
        let max_row_items = (max_row_bytes / ITEM_BYTES) as u64;
        for (index, column) in group.metadata().columns().iter().enumerate() {
            let (descriptor, mut pages) =
                (column.column_descr_ptr(), group.get_column_page_reader(index)?);
            if descriptor.max_rep_level() > 0 {
                pages =
                    Box::new(LimitedPages::new(pages, descriptor.max_rep_level(), max_row_items));
            }
            let name_bytes =
                descriptor.path().parts().iter().map(String::len).max().unwrap_or(0) + 2;
            let skipped_rows = (self.next - self.group_start) as usize;
            self.leaves
                .push((open_leaf(get_column_reader(descriptor, pages), skipped_rows)?, name_bytes));
        }
        self.step_rows = 1;
        Ok(())
    }
}

fn checksum(file: &mut File) -> std::io::Result<(u64, u32)> {
    let (mut hasher, mut buffer, mut length) = (crc32fast::Hasher::new(), vec![0; PIECE_BYTES], 0);
    file.rewind()?;
    while let read @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..read]);
        length += read as u64;
    }
    Ok((length, hasher.finalize()))
}

/// The library panics on some kinds of damage.
fn guarded<T>(entry: &Entry, read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    let damaged = |_| Err(ParquetError::General("its data is damaged".to_owned()));
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(damaged).map_err(|cause| {
        if is_oversized(&cause) {
            return Error::failed(Oversized.to_string())
                .at(&entry.place)
                .fix("write the file again without that row, or with its lists split");
        }
        Error::failed(format!("cannot read the file: {cause}")).at(&entry.place).fix(
            "check that it is a whole Parquet file, packed with zstd, Snappy, gzip, LZ4 or nothing",
        )
    })
}
