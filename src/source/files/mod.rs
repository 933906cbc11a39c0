//! Files as a source: JSON, BSON, CSV and Parquet, local, in a bucket or on standard input.
//!
//! ```text
//! listing ─▶ content ─▶ pieces ─▶ a format, on many threads ─▶ reader ─▶ whole | sorted
//! ```

mod bookmark;
mod bson;
mod content;
mod continuation;
mod csv;
mod extra;
mod index;
mod json;
mod listing;
mod parallel;
mod parquet;
mod pieces;
mod reader;
mod records;
mod rotation;
mod sorted;
#[cfg(test)]
mod tests;
mod whole;

pub use bookmark::{Bookmark, Trail};
pub use csv::ColumnTypes;
pub use whole::{Plan, Share, WholeFiles, place_of};

use super::Source;
use crate::error::Result;
use crate::job::{FileSpec, Job};

pub fn open<'a>(spec: &'a FileSpec, job: &'a Job, has_run: bool) -> Result<Box<dyn Source + 'a>> {
    let reader = reader::Reader { spec, job, entries: listing::list(spec, job, has_run)? };
    Ok(match job.track.is_by_file {
        true => Box::new(WholeFiles::new(reader)),
        false => Box::new(sorted::SortedFiles::open(reader)?),
    })
}

/// Changes when any of the files does.
pub fn stamp(spec: &FileSpec, job: &Job) -> Result<u64> {
    Ok(listing::list(spec, job, true)?.iter().fold(0, |all, entry| entry.stamp.wrapping_add(all)))
}
