//! Reads files from their bookmarks: cut on this thread, parsed on others, and given in order.

use std::sync::Arc;

use twox_hash::XxHash3_64;

use super::bookmark::Bookmark;
use super::csv::{self, ColumnTypes};
use super::listing::Entry;
use super::parallel::{self, Task};
use super::pieces::{Cutter, Extent, Syntax};
use super::records::{Note, Records};
use super::{bson, json, parquet};
use crate::error::{Error, Fault, Result};
use crate::job::{FileSpec, FormatName, Job};
use crate::value::{Doc, shell};

pub struct Reader<'a> {
    pub spec: &'a FileSpec,
    pub job: &'a Job,
    pub entries: Vec<Arc<Entry>>,
}

/// A file, and where to start in it.
pub type Start = (Arc<Entry>, Bookmark);

/// The size of a piece, how to parse it, and how far it goes.
pub type Piece = (usize, Box<dyn FnOnce(&mut Records) + Send>, Extent);
type Pieces<'a> = Box<dyn Iterator<Item = Result<Piece>> + Send + 'a>;

/// A parsed piece, and its place in its file.
pub struct Stretch {
    pub records: Records,
    /// At the piece's start, though it has seen to its end.
    pub within: Bookmark,
    pub after: Bookmark,
}

impl<'a> Reader<'a> {
    pub fn all_from_the_start(&self) -> Vec<Start> {
        self.entries.iter().map(|entry| (entry.clone(), entry.fresh_bookmark())).collect()
    }

    /// Narrows `types` to what holds every CSV cell after these starts.
    pub fn survey(&self, starts: &[Start], types: &mut ColumnTypes) -> Result<()> {
        csv::survey(
            starts.iter().filter(|(entry, _)| entry.format.is_delimited()),
            self.job,
            &self.spec.reading,
            types,
        )
    }

    pub fn read(
        &self,
        starts: Vec<Start>,
        types: Arc<ColumnTypes>,
    ) -> impl Iterator<Item = Result<Stretch>> + Send + use<'a> {
        let (spec, job) = (self.spec, self.job);
        let tasks = starts.into_iter().flat_map(move |(entry, mut from)| {
            let pieces = open(spec, job, &entry, &mut from, &types)
                .unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
            let mut start = Some(from);
            pieces.map(move |piece| -> Result<Task<_>> {
                job.patience.stop.check()?;
                let ((size, parse, extent), start) = (piece?, start.take());
                let field = (!job.track.is_by_file).then(|| job.track.field.clone());
                let mut records = Records::new(entry.clone(), spec.reading.clone(), field);
                let work = move || {
                    records.bodies.reserve(size + size / 2);
                    parse(&mut records);
                    (start, records, extent)
                };
                Ok((size, Box::new(work)))
            })
        });
        let mut current = Bookmark::default();
        parallel::in_order(tasks, job.parallelism).map(move |parsed| {
            let (start, records, extent) = parsed?;
            let (seen, checksum) = (extent.seen, extent.checksum);
            let within = Bookmark { seen, checksum, ..start.unwrap_or(current.clone()) };
            let count = within.records + records.count;
            current = Bookmark {
                taken: within.taken.max(count),
                is_done: extent.is_last,
                ..within.clone()
            };
            if let Some(end) = extent.end.filter(|_| count > 0) {
                (current.offset, current.lines, current.records) =
                    (end, within.lines + records.lines, count);
            } else if count == 0 && extent.is_last {
                // What looks like a header now may turn out to be a title.
                (current.offset, current.lines) = (0, 0);
            } else if count == 0 {
                current.lines += records.lines;
            }
            Ok(Stretch { records, within, after: current.clone() })
        })
    }

    /// The query and the files, for people.
    pub fn describe(&self) -> String {
        let query = self.spec.query.as_ref().map_or(Doc::EMPTY, |query| query.doc());
        let files = match self.entries.as_slice() {
            [only] => only.place.clone(),
            several => format!("{} files", several.len()),
        };
        format!("{} in {files}", shell::display(query.as_value()))
    }

    /// How a record that cannot be read is set aside, or the error if the job stops for it.
    pub fn fault(&self, stretch: &Stretch, note: &Note) -> Result<Option<Fault>> {
        let Some(flaw) = &note.flaw else { return Ok(None) };
        let place = stretch.place(note);
        // The reason may quote the record.
        let what = if self.job.has_masks() { "the record cannot be read" } else { &flaw.what };
        if self.job.rejects.is_none() {
            let fix =
                format!(r#"{}; on_error = "reject" sets such records aside and goes on"#, flaw.fix);
            return Err(Error::failed(what).at(place).fix(fix));
        }
        Ok(Some(Fault { field: String::new(), what: format!("{place}: {what}"), fix: flaw.fix }))
    }
}

impl Stretch {
    /// The record's number in its file, from 1.
    pub fn number(&self, note: &Note) -> u64 {
        self.within.records + note.number
    }

    pub fn line(&self, note: &Note) -> u64 {
        self.within.lines + note.line
    }

    pub fn place(&self, note: &Note) -> String {
        self.records.entry.place_of(self.line(note))
    }

    /// An ObjectId for a record that has none. Reading the record again gives the same one, so a
    /// write can be replayed, and neighbours get neighbouring ones, which suits an index.
    pub fn made_id(&self, note: &Note) -> [u8; 12] {
        let number = self.number(note);
        let content = [note.hash, number].map(u64::to_le_bytes);
        let mut id = [0; 12];
        id[..4].copy_from_slice(&(self.within.seed.wrapping_add(number) as u32).to_be_bytes());
        id[4..].copy_from_slice(
            &XxHash3_64::oneshot_with_seed(self.within.seed, content.as_flattened()).to_be_bytes(),
        );
        id
    }
}

impl Entry {
    pub fn fresh_bookmark(&self) -> Bookmark {
        Bookmark {
            name: self.name.clone(),
            stamp: self.stamp,
            birth: self.birth,
            seed: XxHash3_64::oneshot(self.name.as_bytes()),
            ..Bookmark::default()
        }
    }

    /// A format without lines has a record on each.
    pub fn place_of(&self, line: u64) -> String {
        match self.format {
            FormatName::Bson | FormatName::Parquet => format!("{}, record {line}", self.place),
            _ => format!("{}:{line}", self.place),
        }
    }
}

/// Moves `from` past a header's lines.
fn open<'a>(
    spec: &'a FileSpec,
    job: &'a Job,
    entry: &Arc<Entry>,
    from: &mut Bookmark,
    types: &ColumnTypes,
) -> Result<Pieces<'a>> {
    let plain = |syntax: Arc<dyn Syntax>| -> Result<_> {
        let content = entry.open_at(from.offset, &spec.reading)?;
        Ok((Cutter::new(entry.clone(), syntax.clone(), content, from), syntax))
    };
    let (cutter, syntax) = match entry.format {
        FormatName::Parquet => {
            return Ok(Box::new(parquet::open(entry, job, &spec.reading, from)?));
        }
        FormatName::Bson => plain(Arc::new(bson::Bson))?,
        FormatName::Csv | FormatName::Tsv => {
            let (cutter, syntax) = csv::open(entry, &spec.reading, from, types)?;
            (cutter, syntax as Arc<dyn Syntax>)
        }
        FormatName::JsonLines | FormatName::Json | FormatName::Xlsx => plain(Arc::new(json::Json))?,
    };
    Ok(Box::new(cutter.map(move |piece| {
        let ((bytes, extent), syntax) = (piece?, syntax.clone());
        let size = bytes.len();
        Ok((
            size,
            Box::new(move |records: &mut Records| syntax.parse(&bytes, records)) as _,
            extent,
        ))
    })))
}
