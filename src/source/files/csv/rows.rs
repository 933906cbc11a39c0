//! Finds where CSV rows end, and splits one into cells.

use std::ops::Range;

use crate::error::Error;
use crate::value::search::{append_start, first_of};

/// Splitting stops in a row that has more cells than this.
pub const MAX_CELLS: usize = 1 << 18;

pub fn too_many_cells() -> Error {
    Error::failed(format!("a row has more cells than the limit of {MAX_CELLS}"))
        .fix("check `format` and `delimiter`, and that rows end in line breaks")
}

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: u8,
    /// Whether blanks follow each delimiter, as when a file is typed by hand.
    pub skips_blanks: bool,
}

/// One row's cells. It is reused from row to row.
#[derive(Default)]
pub struct Row {
    cells: Vec<Cell>,
    /// The cells whose text is not one piece of the row.
    unescaped: Vec<u8>,
    pub has_quotes: bool,
    /// A quote is still open where the bytes end.
    pub is_open: bool,
}

struct Cell {
    place: Range<usize>,
    is_quoted: bool,
    is_unescaped: bool,
}

impl Row {
    pub fn len(&self) -> usize {
        self.cells.len()
    }

    /// The number of cells up to the last that holds anything.
    pub fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.place.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn is_blank(&self) -> bool {
        self.filled() == 0
    }

    pub fn is_quoted(&self, column: usize) -> bool {
        self.cells.get(column).is_some_and(|cell| cell.is_quoted)
    }

    /// `bytes` is what the row was split from.
    #[inline]
    pub fn text<'a>(&'a self, column: usize, bytes: &'a [u8]) -> &'a [u8] {
        let Some(cell) = self.cells.get(column) else { return &[] };
        &(if cell.is_unescaped { &self.unescaped } else { bytes })[cell.place.clone()]
    }
}

impl Dialect {
    /// Splits the first row of `bytes`, and returns its length with its line's end.
    #[inline]
    pub fn split(self, bytes: &[u8], row: &mut Row) -> usize {
        row.cells.clear();
        row.unescaped.clear();
        (row.has_quotes, row.is_open) = (false, false);
        let mut at = 0;
        loop {
            while self.skips_blanks && bytes.get(at) == Some(&b' ') {
                at += 1;
            }
            if bytes.get(at) == Some(&b'"') {
                at = self.quoted(bytes, at + 1, row);
            } else {
                let place = at..self.cell_end(bytes, at);
                at = place.end;
                row.cells.push(Cell { place, is_quoted: false, is_unescaped: false });
            }
            match bytes[at..] {
                [byte, ..] if byte == self.delimiter && row.cells.len() <= MAX_CELLS => at += 1,
                _ => {
                    if let [only] = row.cells.as_mut_slice()
                        && !only.is_quoted
                        && bytes[only.place.clone()].trim_ascii().is_empty()
                    {
                        only.place = 0..0;
                    }
                    return at
                        + if bytes[at..].starts_with(b"\r\n") {
                            2
                        } else {
                            (bytes.len() - at).min(1)
                        };
                }
            }
        }
    }

    /// Where the last whole row ends, or 0.
    pub fn cut(self, bytes: &[u8]) -> usize {
        // An LF may be about to follow.
        let bytes = bytes.strip_suffix(b"\r").unwrap_or(bytes);
        let (mut end, mut outside, mut at) = (0, 0, 0);
        let mut note_rows = |part: Range<usize>| {
            let found = memchr::memrchr2(b'\n', b'\r', &bytes[part.clone()]);
            end = found.map_or(end, |found| part.start + found + 1);
        };
        while let Some(quote) = memchr::memchr(b'"', &bytes[at..]).map(|found| at + found) {
            at = quote + 1;
            let before =
                bytes[outside..quote].iter().rfind(|&&byte| !self.skips_blanks || byte != b' ');
            // A quote in the middle of a cell, as in 5" disk, is just a character.
            if before.map_or(outside == 0, |&byte| self.ends_cell(byte)) {
                note_rows(outside..quote);
                let Some(close) = closing_quote(bytes, at) else { return end };
                (outside, at) = (close + 1, close + 1);
            }
        }
        note_rows(outside..bytes.len());
        end
    }

    #[inline]
    fn ends_cell(self, byte: u8) -> bool {
        byte == self.delimiter || byte == b'\n' || byte == b'\r'
    }

    #[inline]
    fn cell_end(self, bytes: &[u8], start: usize) -> usize {
        first_of([self.delimiter, b'\n', b'\r'], &bytes[start..])
            .map_or(bytes.len(), |length| start + length)
    }

    /// Adds the cell whose text starts at `start`, after its quote. Returns where the cell ends.
    fn quoted(self, bytes: &[u8], start: usize, row: &mut Row) -> usize {
        row.has_quotes = true;
        let (first, mut at) = (row.unescaped.len(), start);
        let close = loop {
            let Some(quote) = next_quote(bytes, at) else {
                row.is_open = true;
                row.cells.push(Cell {
                    place: start - 1..bytes.len(),
                    is_quoted: true,
                    is_unescaped: false,
                });
                return bytes.len();
            };
            if bytes.get(quote + 1) != Some(&b'"') {
                break quote;
            }
            append_start(&mut row.unescaped, &bytes[at..], quote + 1 - at);
            at = quote + 2;
        };
        let end = self.cell_end(bytes, close + 1);
        let after = &bytes[close + 1..end];
        let (place, is_unescaped) = match (at == start, after.trim_ascii().is_empty()) {
            (true, true) => (start..close, false),
            // The quotes were part of the text, as in "Big" Joe.
            (_, false) => (start - 1..end, false),
            (false, true) => {
                row.unescaped.extend_from_slice(&bytes[at..close]);
                (first..row.unescaped.len(), true)
            }
        };
        row.cells.push(Cell { place, is_quoted: true, is_unescaped });
        end
    }
}

#[inline]
fn next_quote(bytes: &[u8], start: usize) -> Option<usize> {
    first_of(*b"\"", &bytes[start..]).map(|length| start + length)
}

/// The first run of an odd number of quotes ends the cell.
fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        // In a cell of JSON, doubled quotes are too many to stop at each.
        while let Some(word) = bytes.get(at..).and_then(<[u8]>::first_chunk::<16>) {
            let quotes = word
                .iter()
                .rev()
                .fold(0_u32, |quotes, &byte| quotes << 1 | u32::from(byte == b'"'));
            let is_lone = quotes & !(quotes << 1) & !(quotes >> 1) & 0x7fff != 0;
            if is_lone || quotes & quotes >> 1 & quotes >> 2 != 0 {
                break;
            }
            // A last quote that has no partner yet is looked at again.
            at += if quotes >> 14 == 0b10 { 15 } else { 16 };
        }
        let quote = next_quote(bytes, at)?;
        if bytes.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        at = quote + 2;
    }
}
