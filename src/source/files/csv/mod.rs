//! CSV and TSV. A first pass finds each column's type, so that one odd cell far down loses nothing.
//!
//! Cells are split here because an empty cell and `""` must differ, which `csv` does not tell.

mod cells;
mod dates;
mod header;
mod record;
mod rows;

use std::collections::BTreeMap;
use std::io::{Cursor, ErrorKind, Read};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::bookmark::Bookmark;
use super::listing::Entry;
use super::parallel::{self, Task};
use super::pieces::{Cutter, Rest, Syntax, count_lines};
use super::reader::Start;
use super::records::{Flaw, Records};
use crate::error::{Error, Result, suggest};
use crate::job::{Job, Reading};
use cells::Fits;
use record::Shape;
use rows::{Dialect, MAX_CELLS, Row, too_many_cells};

/// The header must end within this much.
const SAMPLE_BYTES: u64 = 1 << 20;
/// Bounds what the field names take in the records of one piece.
const PIECE_NAME_BYTES: usize = 2 << 20;

/// By column name, the types that hold every cell so far. They only ever get fewer.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ColumnTypes(BTreeMap<String, Fits>);

pub struct Csv {
    dialect: Dialect,
    shape: Shape,
}

/// Moves `from` past the header's lines.
pub fn open(
    entry: &Arc<Entry>,
    reading: &Reading,
    from: &mut Bookmark,
    types: &ColumnTypes,
) -> Result<(Cutter, Arc<Csv>)> {
    let (mut content, mut sample) = (entry.open_at(0, reading)?, Vec::new());
    match content.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample) {
        Err(cause) if cause.kind() != ErrorKind::UnexpectedEof => {
            return Err(entry.unreadable(cause));
        }
        Err(_) => content = entry.open_at(sample.len() as u64, reading)?,
        Ok(_) => {}
    }
    let header = header::find(&sample, sample.len() < SAMPLE_BYTES as usize, entry, reading)?;
    let shape =
        Shape::new(header.names, header.dialect, reading, |name| types.0.get(name).copied())
            .map_err(|error| error.at(&entry.place))?;
    let csv = Arc::new(Csv { dialect: header.dialect, shape });
    if from.offset > 0 {
        return Ok((
            Cutter::new(entry.clone(), csv.clone(), entry.open_at(from.offset, reading)?, from),
            csv,
        ));
    }
    from.lines = count_lines(&sample[..header.end]);
    let mut cutter =
        Cutter::new(entry.clone(), csv.clone(), Box::new(Cursor::new(sample).chain(content)), from);
    cutter.skip_bytes(header.end)?;
    Ok((cutter, csv))
}

/// Narrows `types` to those that hold every cell after these starts.
pub fn survey<'a>(
    starts: impl Iterator<Item = &'a Start> + Send,
    job: &Job,
    reading: &Reading,
    types: &mut ColumnTypes,
) -> Result<()> {
    let known = types.clone();
    let tasks =
        starts.flat_map(|(entry, from)| -> Box<dyn Iterator<Item = Result<Task<_>>> + Send> {
            let (cutter, csv) = match open(entry, reading, &mut from.clone(), &known) {
                Ok(opened) => opened,
                Err(error) => return Box::new(std::iter::once(Err(error))),
            };
            // What one piece rules out, the next need not try.
            let fits = Arc::new(csv.shape.shared_fits());
            Box::new(cutter.quietly().map(move |piece| -> Result<Task<_>> {
                job.patience.stop.check()?;
                let ((bytes, _), csv, fits) = (piece?, csv.clone(), fits.clone());
                Ok((bytes.len(), Box::new(move || (csv.survey(&bytes, &fits), csv))))
            }))
        });
    for surveyed in parallel::in_order(tasks, job.parallelism) {
        let (fits, csv) = surveyed?;
        for (name, fits) in csv.shape.names().zip(fits) {
            match types.0.get_mut(name) {
                Some(known) => known.narrow(fits),
                None => _ = types.0.insert(name.to_owned(), fits),
            }
        }
    }
    for (name, fits) in types.0.iter().filter(|(name, fits)| known.0.get(*name) != Some(fits)) {
        if let Some((why, kind)) = fits.doubt() {
            tracing::warn!(
                "the column `{name}` stays text, since {why}; `types` decides, as in types = {{ {name:?} = {kind:?} }}"
            );
        }
    }
    match reading.types.keys().find(|name| *name != "*" && !types.0.contains_key(*name)) {
        Some(name) if !types.0.is_empty() => {
            Err(Error::bad_job(format!("`types` names `{name}`, which is no column"))
                .fix(suggest(name, types.0.keys()).unwrap_or_default()))
        }
        _ => Ok(()),
    }
}

impl Csv {
    #[cfg(test)]
    pub fn infer_types(&self, rows: &[u8]) -> ColumnTypes {
        let fits = self.survey(rows, &self.shape.shared_fits());
        ColumnTypes(self.shape.names().map(str::to_owned).zip(fits).collect())
    }

    fn survey(&self, mut bytes: &[u8], shared: &[cells::SharedFits]) -> Vec<Fits> {
        let mut fits: Vec<Fits> = shared.iter().map(cells::SharedFits::get).collect();
        let (mut row, mut scratch) = (Row::default(), cells::Scratch::default());
        while !bytes.is_empty() && fits.iter().any(|fits| !fits.is_only_text()) {
            let text = bytes;
            bytes = &bytes[self.dialect.split(bytes, &mut row)..];
            if self.shape.misfit(&row).is_none() {
                for (column, fits) in
                    fits.iter_mut().enumerate().filter(|(_, fits)| !fits.is_only_text())
                {
                    fits.admit(row.text(column, text), &mut scratch);
                }
            }
        }
        shared.iter().zip(&fits).for_each(|(shared, fits)| shared.narrow(*fits));
        fits
    }
}

impl Syntax for Csv {
    fn cut(&self, bytes: &[u8]) -> usize {
        // Each record repeats the names of all columns, so short rows can grow a thousandfold.
        let max_rows = (PIECE_NAME_BYTES / self.shape.name_bytes().max(1)).max(1);
        if max_rows * self.shape.width().max(2) < bytes.len()
            && let Some(line_end) = memchr::memchr2_iter(b'\n', b'\r', bytes).nth(max_rows)
        {
            let end = self.dialect.cut(&bytes[..=line_end]);
            if end > 0 {
                return end;
            }
            // The first row has that many line ends within quotes, and is a piece by itself.
            let first_end = self.dialect.split(bytes, &mut Row::default());
            return first_end.min(self.dialect.cut(bytes));
        }
        self.dialect.cut(bytes)
    }

    fn check_long_record(&self, bytes: &[u8]) -> Result<()> {
        let mut row = Row::default();
        self.dialect.split(bytes, &mut row);
        if row.len() > MAX_CELLS { Err(too_many_cells()) } else { Ok(()) }
    }

    fn rest(&self, bytes: &[u8]) -> Rest {
        let mut row = Row::default();
        self.dialect.split(bytes, &mut row);
        match () {
            _ if row.is_blank() && !row.is_open => Rest::Nothing,
            _ if memchr::memchr2(b'\n', b'\r', bytes).is_some() => Rest::Unterminated,
            _ if row.is_open || row.len() < self.shape.width() => Rest::Unfinished,
            _ => Rest::Unterminated,
        }
    }

    fn parse(&self, mut bytes: &[u8], records: &mut Records) {
        let is_all_valid = simdutf8::basic::from_utf8(bytes).is_ok();
        let mut row = Row::default();
        while !bytes.is_empty() {
            let (text, line) = (bytes, records.lines + 1);
            let whole;
            (whole, bytes) = bytes.split_at(self.dialect.split(bytes, &mut row));
            records.lines += if row.has_quotes { count_lines(whole) } else { 1 };
            // A spreadsheet saves its empty rows as separators. `""` alone is a row of one column.
            if row.is_blank() && !(row.has_quotes && self.shape.width() == 1) {
                continue;
            }
            records.push(line, whole.trim_ascii_end(), |out| {
                if !is_all_valid && simdutf8::basic::from_utf8(whole).is_err() {
                    return Err(Flaw::of_encoding());
                }
                self.shape.misfit(&row).map_or_else(|| self.shape.write(&row, text, out), Err)
            });
        }
    }
}
