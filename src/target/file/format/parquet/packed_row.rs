//! A row's cells as bytes, with each run of nulls stored as a count.
//!
//! A sparse row then takes what its values take, so a row group holds many rows however wide they are.

use crate::table::Cell;

/// Followed by the length of the run. No packed cell starts with it.
const NULL_RUN: u8 = 0xff;

#[derive(Default)]
pub struct RowPacker {
    null_count: u16,
}

impl RowPacker {
    #[inline(always)]
    pub fn push(&mut self, cell: Cell, out: &mut Vec<u8>) {
        if matches!(cell, Cell::Null) && self.null_count < u16::MAX {
            self.null_count += 1;
            return;
        }
        self.flush(out);
        cell.pack(out);
    }

    /// Called at the end of the row.
    #[inline(always)]
    pub fn flush(&mut self, out: &mut Vec<u8>) {
        if self.null_count > 0 {
            let [low, high] = std::mem::take(&mut self.null_count).to_le_bytes();
            out.extend_from_slice(&[NULL_RUN, low, high]);
        }
    }
}

/// The cells of a row that have not been read yet.
#[derive(Clone, Copy)]
pub struct RowCursor<'a> {
    bytes: &'a [u8],
    null_count: u16,
}

impl<'a> RowCursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, null_count: 0 }
    }

    pub fn remaining_bytes(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    pub fn next_cell(&mut self) -> Option<Cell<'a>> {
        if self.null_count == 0 {
            let &[NULL_RUN, low, high, ref rest @ ..] = self.bytes else {
                return Cell::unpack(&mut self.bytes);
            };
            (self.bytes, self.null_count) = (rest, u16::from_le_bytes([low, high]));
        }
        self.null_count -= 1;
        Some(Cell::Null)
    }
}
