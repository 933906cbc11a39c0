//! Stops the reading of a column before the library decodes a row with too many list items.
//!
//! A few bytes of run-length encoding can stand for billions of items, and the library allocates for
//! a whole row at once. So the repetition levels of each page are measured first, still encoded.

use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};

/// Rows that would take more memory than a reader may use.
#[derive(Debug, thiserror::Error)]
#[error("a row is larger than the limit of 64 MiB")]
pub struct Oversized;

impl From<Oversized> for ParquetError {
    fn from(error: Oversized) -> Self {
        Self::External(Box::new(error))
    }
}

pub fn is_oversized(error: &ParquetError) -> bool {
    matches!(error, ParquetError::External(cause) if cause.is::<Oversized>())
}

pub struct LimitedPages {
    pages: Box<dyn PageReader>,
    bit_width: usize,
    max_row_items: u64,
    /// Of the row that the last page ended in.
    row_items: u64,
}

impl LimitedPages {
    pub fn new(pages: Box<dyn PageReader>, max_repetition: i16, max_row_items: u64) -> Self {
        let bit_width = (i16::BITS - max_repetition.leading_zeros()) as usize;
        Self { pages, bit_width, max_row_items, row_items: 0 }
    }

    /// `levels` is in Parquet's hybrid of runs and bit-packed groups. `None` if it ends early.
    fn measure_levels(&mut self, mut levels: &[u8], mut level_count: u64) -> Option<()> {
        while level_count > 0 && self.row_items <= self.max_row_items {
            let header = read_varint(&mut levels)?;
            if header & 1 == 0 {
                let run_length = (header >> 1).min(level_count);
                let value = levels.split_off(..self.bit_width.div_ceil(8))?;
                let starts_rows = value.iter().all(|&byte| byte == 0);
                self.row_items = if starts_rows { 1 } else { self.row_items + run_length };
                level_count -= run_length;
                continue;
            }
            let count = (header >> 1).saturating_mul(8).min(level_count);
            let packed = levels.split_off(..(count as usize * self.bit_width).div_ceil(8))?;
            let is_set = |bit: usize| packed[bit / 8] >> (bit % 8) & 1 == 1;
            for first_bit in (0..count as usize).map(|index| index * self.bit_width) {
                let continues_row = (first_bit..first_bit + self.bit_width).any(is_set);
                if continues_row || self.row_items <= self.max_row_items {
                    self.row_items = if continues_row { self.row_items + 1 } else { 1 };
                }
            }
            level_count -= count;
        }
        Some(())
    }
}

fn read_varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(9).position(|byte| byte & 0x80 == 0)? + 1;
    Some(
        bytes
            .split_off(..length)?
            .iter()
            .rev()
            .fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f)),
    )
}

impl PageReader for LimitedPages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let page = self.pages.get_next_page()?;
        let levels = match &page {
            // A length precedes the levels.
            Some(Page::DataPage { buf, num_values, rep_level_encoding: Encoding::RLE, .. }) => {
                buf.get(4..).zip(Some(*num_values))
            }
            Some(Page::DataPageV2 { buf, num_values, .. }) => Some((&buf[..], *num_values)),
            _ => None,
        };
        // The library reports levels that are damaged.
        levels.and_then(|(levels, count)| self.measure_levels(levels, count.into()));
        if self.row_items > self.max_row_items { Err(Oversized.into()) } else { Ok(page) }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.row_items = 0;
        self.pages.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}

impl Iterator for LimitedPages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
