//! Files that are tracked whole: a new one is read once, one that grew is read from where it
//! stopped, and one that changed otherwise is read again.
//!
//! A record's key is its file's name and its number there, as in `orders.csv#17`.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::bookmark::{Bookmark, Step, Trail};
use super::continuation::find_changed_starts;
use super::csv::ColumnTypes;
use super::reader::{Reader, Start, Stretch};
use crate::batch::{Batch, ByteList};
use crate::error::Result;
use crate::identity::{self, Key};
use crate::source::{Batches, End, KeyRange, Scan, Source, Traits, same_ids};
use crate::value::{Kind, Value, build, text};

pub struct WholeFiles<'a> {
    reader: Reader<'a>,
    traits: Traits,
}

/// What a command has to read.
#[derive(Clone)]
pub struct Plan {
    starts: Vec<Start>,
    /// Bookmarks that differ from the stored ones even before anything is read.
    renewed: Vec<Bookmark>,
    types: Arc<ColumnTypes>,
}

/// Some neighbouring records of one file.
pub struct Share {
    pub file: String,
    pub records: RangeInclusive<u64>,
    /// That of the file's bookmark.
    pub seed: u64,
}

/// The file of the record with this identity, and its number there.
pub fn place_of(identity: &[u8]) -> Option<(String, u64)> {
    let key = Key::of(identity);
    let (file, number) = key.value().as_str()?.rsplit_once('#')?;
    Some((file.to_owned(), number.parse().ok()?))
}

impl Trail {
    /// Moves past this many documents, of which the last has this identity.
    pub fn take(&self, documents: usize, last: &[u8]) {
        self.pass(documents as u64, place_of(last).map_or(0, |(_, number)| number));
    }
}

impl<'a> WholeFiles<'a> {
    pub(super) fn new(reader: Reader<'a>) -> Self {
        Self { reader, traits: Traits { keyless: true, ..Traits::default() } }
    }

    /// Compares the files with their bookmarks, and learns the types of what is new in them.
    pub fn plan(
        &self,
        stored: &BTreeMap<String, Bookmark>,
        types: &mut ColumnTypes,
    ) -> Result<Plan> {
        let changed = find_changed_starts(&self.reader, stored)?;
        let unfinished = self.reader.entries.iter().filter_map(|entry| {
            let mark = stored
                .get(&entry.name)
                .filter(|mark| mark.stamp == entry.stamp && !mark.is_done)?;
            Some((entry.clone(), mark.clone()))
        });
        let mut starts: Vec<Start> = unfinished.chain(changed.iter().cloned()).collect();
        starts.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        self.reader.survey(&changed, types)?;
        let renewed = changed.into_iter().map(|(_, bookmark)| bookmark).collect();
        Ok(Plan { starts, renewed, types: Arc::new(types.clone()) })
    }

    /// The documents that the plan finds. `trail` follows them.
    pub fn read(&self, plan: Plan, trail: Option<Trail>) -> Batches<'_> {
        for (bookmark, trail) in plan.renewed.into_iter().zip(trail.iter().cycle()) {
            trail.push(Step { documents: 0, within: bookmark.clone(), after: bookmark });
        }
        Box::new(self.reader.read(plan.starts, plan.types).flat_map(move |stretch| {
            let mut stretch = match stretch {
                Ok(stretch) => stretch,
                Err(error) => return vec![Err(error)],
            };
            let unread = stretch.within.taken + 1..=u64::MAX;
            let (documents, batches) = self.batches(&mut stretch, unread);
            let Stretch { within, after, .. } = stretch;
            trail
                .iter()
                .zip([Step { documents, within, after }])
                .for_each(|(trail, step)| trail.push(step));
            batches
        }))
    }

    /// These records as they are now. Those of a file that is gone are left out.
    pub fn read_again(&self, shares: Vec<Share>, types: &ColumnTypes) -> Batches<'_> {
        let types = Arc::new(types.clone());
        Box::new(shares.into_iter().flat_map(move |Share { file, records, seed }| {
            let entries = &self.reader.entries;
            let entry =
                entries.binary_search_by(|entry| entry.name.cmp(&file)).map(|at| &entries[at]);
            let starts = entry
                .iter()
                .map(|entry| (Arc::clone(entry), Bookmark { seed, ..entry.fresh_bookmark() }))
                .collect();
            let last = *records.end();
            let is_needed = move |stretch: &Result<Stretch>| {
                !stretch.as_ref().is_ok_and(|it| it.within.records >= last)
            };
            self.reader.read(starts, types.clone()).take_while(is_needed).flat_map(move |stretch| {
                match stretch {
                    Ok(mut stretch) => self.batches(&mut stretch, records.clone()).1,
                    Err(error) => vec![Err(error)],
                }
            })
        }))
    }

    /// How many documents the stretch has among these records, and their batch. If the job stops
    /// for one, the batch ends before it, and the error follows.
    fn batches(
        &self,
        stretch: &mut Stretch,
        wanted: RangeInclusive<u64>,
    ) -> (u64, Vec<Result<Batch>>) {
        let (mut identities, mut faults, mut error) = (ByteList::default(), Vec::new(), None);
        let (mut name, mut key) = (format!("{}#", stretch.within.name).into_bytes(), Vec::new());
        let (notes, stem) = (&stretch.records.notes, name.len());
        let start = notes.partition_point(|note| stretch.number(note) < *wanted.start());
        let end = notes.partition_point(|note| stretch.number(note) <= *wanted.end()).max(start);
        for (index, note) in notes.iter().enumerate().take(end).skip(start) {
            match self.reader.fault(stretch, note) {
                Ok(fault) => faults.extend(fault.map(|fault| (identities.len(), fault))),
                Err(stop) => {
                    error = Some(Err(stop));
                    break;
                }
            }
            name.truncate(stem);
            text::integer(&mut name, stretch.number(note) as i64);
            key.clear();
            build::string(&mut key, &name);
            let made = stretch.made_id(note);
            let id = stretch
                .records
                .own_id(index)
                .unwrap_or(Value { kind: Kind::ObjectId, bytes: &made });
            identities.push_with(|out| {
                identity::append(out, Value { kind: Kind::String, bytes: &key }, id)
            });
        }
        let mut bodies = std::mem::take(&mut stretch.records.bodies);
        if identities.len() < bodies.len() {
            bodies = bodies.iter().skip(start).take(identities.len()).collect();
        }
        let batch = Batch::of(identities, bodies, faults);
        ((end - start) as u64, [Ok(batch)].into_iter().chain(error).collect())
    }
}

impl Source for WholeFiles<'_> {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn whole_files(&self) -> Option<&WholeFiles<'_>> {
        Some(self)
    }

    fn scan(&self, scan: &Scan) -> Result<Batches<'_>> {
        let all = self.read(self.plan(&BTreeMap::new(), &mut ColumnTypes::default())?, None);
        let Some(is_wanted) = scan.only.as_ref().map(same_ids) else { return Ok(all) };
        let found = all.map(move |batch| {
            batch.map(|batch| batch.filtered(|at| is_wanted(batch.identities().get(at))))
        });
        Ok(Box::new(found.filter(|batch| !batch.as_ref().is_ok_and(Batch::is_empty))))
    }

    fn nth_key(&self, _: &KeyRange, _: End, _: u64) -> Result<Option<Key>> {
        Ok(None)
    }

    fn count(&self, _: &KeyRange, _: Option<Duration>) -> Result<Option<u64>> {
        Ok(None)
    }

    fn size(&self) -> Result<Option<u64>> {
        Ok(None)
    }

    fn describe(&self, _: &Scan) -> String {
        format!("{}, where new or changed", self.reader.describe())
    }
}
