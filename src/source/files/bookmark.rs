//! How far each file has been read, and how those places move as a run takes documents.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Where the reading of one file goes on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bookmark {
    pub name: String,
    /// The file's, when this was last checked against it.
    pub(super) stamp: u64,
    pub(super) birth: u64,
    /// Makes the ids of its records differ from those of any other file's.
    pub seed: u64,
    /// Where a record starts, with the number of lines and records before it.
    pub(super) offset: u64,
    pub(super) lines: u64,
    pub(super) records: u64,
    /// How many records have been dealt with, some of them perhaps past `offset`.
    pub taken: u64,
    /// How many had been before the commit that wrote this.
    pub taken_before: u64,
    /// How many bytes have been looked at, and their checksum.
    pub(super) seen: u64,
    pub(super) checksum: u32,
    pub(super) is_done: bool,
}

impl Bookmark {
    /// For another file of the same name.
    pub(super) fn next_seed(&self) -> u64 {
        twox_hash::XxHash3_64::oneshot(&self.seed.to_le_bytes())
    }

    /// Of two bookmarks for one file, the one with the higher `serial` sorts later.
    pub fn encode(&self, serial: u64) -> Vec<u8> {
        let &Self { stamp, birth, seed, offset, lines, records, taken, taken_before, seen, .. } =
            self;
        let (checksum, is_done) = (self.checksum.into(), self.is_done.into());
        let numbers = [
            serial,
            stamp,
            birth,
            seed,
            offset,
            lines,
            records,
            taken,
            taken_before,
            seen,
            checksum,
            is_done,
        ];
        [self.name.as_bytes(), &[0], numbers.map(u64::to_be_bytes).as_flattened()].concat()
    }

    /// The serial, and the bookmark.
    pub fn decode(bytes: &[u8]) -> Option<(u64, Self)> {
        let (name, numbers) = bytes.split_at(memchr::memchr(0, bytes)?);
        let numbers: [[u8; 8]; 12] = numbers[1..].as_chunks().0.try_into().ok()?;
        let [
            serial,
            stamp,
            birth,
            seed,
            offset,
            lines,
            records,
            taken,
            taken_before,
            seen,
            checksum,
            is_done,
        ] = numbers.map(u64::from_be_bytes);
        let name = String::from_utf8(name.to_vec()).ok()?;
        let (checksum, is_done) = (checksum as u32, is_done != 0);
        let bookmark = Self {
            name,
            stamp,
            birth,
            seed,
            offset,
            lines,
            records,
            taken,
            taken_before,
            seen,
            checksum,
            is_done,
        };
        Some((serial, bookmark))
    }
}

/// What the reader has got through, ahead of what the run has taken.
#[derive(Clone, Default)]
pub struct Trail(Arc<Mutex<Steps>>);

#[derive(Default)]
struct Steps {
    ahead: VecDeque<Step>,
    /// By file, since the last commit.
    moved: BTreeMap<String, Bookmark>,
}

/// A piece of a file. It may give no documents.
pub(super) struct Step {
    pub documents: u64,
    /// For a run that stops inside the piece.
    pub within: Bookmark,
    pub after: Bookmark,
}

impl Trail {
    pub(super) fn push(&self, step: Step) {
        self.steps().ahead.push_back(step);
    }

    /// Moves past this many documents, of which the last is this record of its file.
    pub(super) fn pass(&self, mut documents: u64, last_record: u64) {
        let Steps { ahead, moved } = &mut *self.steps();
        let mut note = |from: u64, to: Bookmark| {
            let taken_before = moved.get(&to.name).map_or(from, |earlier| earlier.taken_before);
            moved.insert(to.name.clone(), Bookmark { taken_before, ..to });
        };
        while let Some(step) = ahead.pop_front_if(|step| step.documents <= documents) {
            documents -= step.documents;
            note(step.within.taken, step.after);
        }
        if let Some(step) = ahead.front_mut().filter(|_| documents > 0) {
            step.documents -= documents;
            note(std::mem::replace(&mut step.within.taken, last_record), step.within.clone());
        }
    }

    /// The bookmarks that have moved since the last call.
    pub fn take_moved(&self) -> BTreeMap<String, Bookmark> {
        self.pass(0, 0);
        std::mem::take(&mut self.steps().moved)
    }

    /// The bookmarks as they are before anything is read, if a file that can be renamed is new.
    /// They have no stamps, so that a run that finds them looks at their files again.
    pub fn new_seeds(&self) -> Option<BTreeMap<String, Bookmark>> {
        self.pass(0, 0);
        let mut bookmarks = self.steps().moved.clone();
        bookmarks.values_mut().for_each(|mark| mark.stamp = 0);
        bookmarks.values().any(|mark| mark.taken == 0 && mark.birth != 0).then_some(bookmarks)
    }

    fn steps(&self) -> MutexGuard<'_, Steps> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn encoding_matches_the_golden_file() {
        let bookmark = Bookmark {
            name: "logs/a.csv".to_owned(),
            stamp: 2,
            birth: 3,
            seed: 4,
            offset: 5,
            lines: 6,
            records: 7,
            taken: 8,
            taken_before: 9,
            seen: 10,
            checksum: 11,
            is_done: true,
        };
        crate::golden::assert_encodings("bookmarks.txt", [bookmark.encode(1)]);
        assert_eq!(Bookmark::decode(&bookmark.encode(1)), Some((1, bookmark)));
    }
}
