//! Cuts a file between its records, into pieces that can be parsed apart.

use std::io::{ErrorKind, Read};
use std::sync::Arc;

use super::bookmark::Bookmark;
use super::content::Content;
use super::listing::Entry;
use super::records::Records;
use crate::error::{Error, Result};

pub const PIECE_BYTES: usize = 256 << 10;
pub const MAX_RECORD_BYTES: usize = 64 << 20;

/// A format whose records follow one another.
pub trait Syntax: Send + Sync {
    /// Where some whole records end, or 0. `bytes` starts between two records.
    fn cut(&self, bytes: &[u8]) -> usize;

    /// Fails if the first record of `bytes`, which may be incomplete, exceeds a limit of the format.
    fn check_long_record(&self, _bytes: &[u8]) -> Result<()> {
        Ok(())
    }

    /// What the end of a file holds, once nothing more can be cut from it.
    fn rest(&self, bytes: &[u8]) -> Rest;

    fn parse(&self, bytes: &[u8], records: &mut Records);
}

pub enum Rest {
    Nothing,
    /// A record that may be whole or broken. It is read once the file is quiet.
    Unterminated,
    /// Half a line, which is all that a writer leaves between two writes.
    Unfinished,
}

/// How far a piece takes the reading of its file.
#[derive(Clone, Copy)]
pub struct Extent {
    /// Where the next piece starts. `None` if more could be added to this one's last record.
    pub end: Option<u64>,
    pub seen: u64,
    pub checksum: u32,
    pub is_last: bool,
}

pub struct Cutter {
    entry: Arc<Entry>,
    syntax: Arc<dyn Syntax>,
    content: Content,
    /// What has been read and not given out, and where that starts.
    buffer: Vec<u8>,
    offset: u64,
    seen: u64,
    hasher: crc32fast::Hasher,
    is_read: bool,
    /// Set if the packed data stops short.
    truncation: Option<Error>,
    has_ended: bool,
    warns: bool,
}

impl Cutter {
    /// `content` starts at the bookmark's offset.
    pub fn new(
        entry: Arc<Entry>,
        syntax: Arc<dyn Syntax>,
        content: Content,
        from: &Bookmark,
    ) -> Self {
        Self {
            entry,
            syntax,
            content,
            buffer: Vec::new(),
            offset: from.offset,
            seen: from.seen,
            hasher: crc32fast::Hasher::new_with_initial(from.checksum),
            is_read: false,
            truncation: None,
            has_ended: false,
            warns: true,
        }
    }

    /// For a pass that another will follow.
    pub fn quietly(self) -> Self {
        Self { warns: false, ..self }
    }

    /// Passes over a header.
    pub fn skip_bytes(&mut self, length: usize) -> Result<()> {
        self.fill(length)?;
        self.take_bytes(length.min(self.buffer.len()));
        Ok(())
    }

    fn next_piece(&mut self) -> Result<Option<(Vec<u8>, Extent)>> {
        self.fill(PIECE_BYTES)?;
        let mut end = self.syntax.cut(&self.buffer);
        while end == 0 && !self.is_read {
            let location = format!("{}, from byte {}", self.entry.place, self.offset);
            if self.buffer.len() > MAX_RECORD_BYTES {
                return Err(Error::failed("a record is longer than the limit of 64 MiB")
                    .at(location)
                    .fix(
                        "check `format`, and look there for a quote or bracket that is not closed",
                    ));
            }
            self.fill((self.buffer.len() * 2).min(MAX_RECORD_BYTES + 1))?;
            self.syntax.check_long_record(&self.buffer).map_err(|error| error.at(location))?;
            end = self.syntax.cut(&self.buffer);
        }
        if end > 0 {
            return Ok(Some((self.take_bytes(end), self.extent(true, false))));
        }
        self.has_ended = true;
        let (entry, rest) = (self.entry.clone(), self.syntax.rest(&self.buffer));
        match (self.truncation.take(), rest) {
            (Some(error), _) if !entry.can_grow() => return Err(error),
            (None, Rest::Nothing) => return Ok(Some((Vec::new(), self.extent(true, true)))),
            (None, Rest::Unfinished) if entry.can_grow() => {}
            (None, _) if entry.is_quiet() => {
                let is_closed = self.buffer.ends_with(b"\r");
                return Ok(Some((
                    self.take_bytes(self.buffer.len()),
                    self.extent(is_closed, true),
                )));
            }
            _ => {}
        }
        if self.warns {
            entry.warn_of_waiting();
        }
        Ok(None)
    }

    fn fill(&mut self, length: usize) -> Result<()> {
        let wanted = length.saturating_sub(self.buffer.len());
        if self.is_read || wanted == 0 {
            return Ok(());
        }
        self.buffer.reserve(wanted);
        match self.content.by_ref().take(wanted as u64).read_to_end(&mut self.buffer) {
            Ok(read) => self.is_read = read < wanted,
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => {
                (self.is_read, self.truncation) = (true, Some(self.entry.unreadable(cause)));
            }
            Err(cause) => return Err(self.entry.unreadable(cause)),
        }
        Ok(())
    }

    fn take_bytes(&mut self, length: usize) -> Vec<u8> {
        let rest = self.buffer.split_off(length);
        let piece = std::mem::replace(&mut self.buffer, rest);
        let already_seen = self.seen.saturating_sub(self.offset) as usize;
        self.hasher.update(piece.get(already_seen..).unwrap_or_default());
        self.offset += length as u64;
        self.seen = self.seen.max(self.offset);
        piece
    }

    fn extent(&self, is_closed: bool, is_last: bool) -> Extent {
        let (end, checksum) = (is_closed.then_some(self.offset), self.hasher.clone().finalize());
        Extent { end, seen: self.seen, checksum, is_last }
    }
}

impl Iterator for Cutter {
    type Item = Result<(Vec<u8>, Extent)>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = if self.has_ended { None } else { self.next_piece().transpose() };
        self.has_ended |= !matches!(next, Some(Ok(_)));
        next
    }
}

/// How many lines end in `bytes`, with LF, CRLF or a lone CR.
pub fn count_lines(bytes: &[u8]) -> u64 {
    match memchr::memchr_iter(b'\n', bytes).count() {
        0 => memchr::memchr_iter(b'\r', bytes).count() as u64,
        count => count as u64,
    }
}
