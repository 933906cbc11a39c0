//! Files that are tracked by a field, like a collection. They are parsed once, into a temporary
//! file with an index by key.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::csv::ColumnTypes;
use super::index::{Index, Item, Shelf, Sorter};
use super::reader::{Reader, Stretch};
use crate::batch::{Batch, ByteList};
use crate::error::{Error, Fault, Result};
use crate::identity::{self, Identity, Key};
use crate::job::Mode;
use crate::source::range::Bound;
use crate::source::{Batches, End, KeyRange, Scan, Source, Traits, reject_missing_field, same_ids};
use crate::value::{Kind, Value, order};

/// Bodies that lie together are read together, up to this much.
const BATCH_BYTES: u64 = 512 << 10;

pub struct SortedFiles<'a> {
    reader: Reader<'a>,
    shelf: Shelf,
    index: Index,
    /// By where the record's stand-in starts on the shelf.
    faults: HashMap<u64, Fault>,
    /// The types that keys have, and those that `_id`s have, as [`type_bit`] gives them.
    types: [u32; 2],
    /// Whether any readable record has the tracked field, even as null.
    has_tracked_field: bool,
    traits: Traits,
}

impl<'a> SortedFiles<'a> {
    pub fn open(reader: Reader<'a>) -> Result<Self> {
        let (starts, mut types) = (reader.all_from_the_start(), ColumnTypes::default());
        reader.survey(&starts, &mut types)?;
        let stretches = reader.read(starts, Arc::new(types));
        let mut source = Self {
            shelf: Shelf::new(&reader.job.scratch_folder)?,
            index: Index::default(),
            faults: HashMap::new(),
            types: [0; 2],
            has_tracked_field: false,
            traits: Traits { cheap_keys: true, orders_keys_by_type: true, ..Traits::default() },
            reader,
        };
        let mut sorter = Sorter::default();
        for stretch in stretches {
            source.shelve(&stretch?, &mut sorter)?;
        }
        let reader = &source.reader;
        if source.types[1] == 0 {
            source.traits.id_fields = vec![reader.job.track.field.path().to_owned()];
        }
        source.index = sorter.finish(&mut source.shelf, |a, b| is_distinct(reader, a, b))?;
        Ok(source)
    }

    fn shelve(&mut self, stretch: &Stretch, sorter: &mut Sorter) -> Result<()> {
        let (records, track) = (&stretch.records, &self.reader.job.track);
        let file =
            self.reader.entries.partition_point(|entry| entry.name < records.entry.name) as u64;
        let mut start = self.shelf.add(records.bodies.span(0..records.bodies.len()))?.start;
        let mut identity = Vec::new();
        for (at, note) in records.notes.iter().enumerate() {
            let (key, own_id) = (records.key(at).unwrap_or(Value::NULL), records.own_id(at));
            self.has_tracked_field |= records.key(at).is_some();
            self.types[0] |= type_bit(key);
            self.types[1] |= own_id.map_or(0, type_bit);
            let fault = self.reader.fault(stretch, note)?;
            if fault.is_some() || track.mode == Mode::All {
                identity.clear();
                identity::append(
                    &mut identity,
                    key,
                    Value { kind: Kind::ObjectId, bytes: &stretch.made_id(note) },
                );
            } else {
                track.field.identify(Some(key), own_id, &mut identity).map_err(|error| {
                    let document = error.at.clone().unwrap_or_default();
                    error.at(format!("{}, {document}", stretch.place(note)))
                })?;
            }
            self.faults.extend(fault.map(|fault| (start, fault)));
            let body = start..start + records.bodies.get(at).len() as u64;
            let (line, hash) = (stretch.line(note), own_id.map_or(0, |_| note.hash));
            start = body.end;
            sorter
                .add(&mut self.shelf, &Item { key, identity: &identity, body, file, line, hash })?;
        }
        Ok(())
    }

    fn within(&self, range: &KeyRange) -> Result<Range<u64>> {
        let split = |bound: &Bound, equal_is_before: bool| {
            self.index.partition_point(&self.shelf, |item| {
                let ordering = order::compare(item.key, bound.key.value());
                ordering.is_lt() || (ordering.is_eq() && equal_is_before)
            })
        };
        let (mut start, mut end) = (0, self.index.count);
        for bound in &range.lower {
            start = start.max(split(bound, !bound.inclusive)?);
        }
        for bound in &range.upper {
            end = end.min(split(bound, bound.inclusive)?);
        }
        Ok(start..end.max(start))
    }

    /// The items with exactly these identities, in order, unless one of them is missing.
    fn find_all(&self, identities: &ByteList) -> Result<Option<ByteList>> {
        let mut found = std::collections::BTreeMap::new();
        for identity in identities.iter() {
            let key = Key::of(identity);
            let at = self.index.partition_point(&self.shelf, |item| {
                order::compare(item.key, key.value())
                    .then_with(|| item.identity.cmp(identity))
                    .is_lt()
            })?;
            let items =
                self.index.items(&self.shelf, at..at + 1).next().transpose()?.unwrap_or_default();
            match items.last().filter(|item| Item::read(item).identity == identity) {
                Some(item) => found.insert(at, item.to_vec()),
                None => return Ok(None),
            };
        }
        Ok(Some(found.values().map(Vec::as_slice).collect()))
    }

    /// Cuts items into batches, and fetches their bodies.
    fn batches(&self, items: ByteList, keys_only: bool) -> impl Iterator<Item = Result<Batch>> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let mut bytes = 0;
            let fitting = items.iter().skip(next).map(Item::read).take_while(|item| {
                let fits = keys_only || bytes < BATCH_BYTES;
                bytes += item.body.end - item.body.start;
                fits
            });
            let fitting: Vec<Item> = fitting.collect();
            next += fitting.len();
            (!fitting.is_empty()).then(|| self.batch(&fitting, keys_only))
        })
    }

    fn batch(&self, items: &[Item], keys_only: bool) -> Result<Batch> {
        let identities: ByteList = items.iter().map(|item| item.identity).collect();
        if keys_only {
            return Ok(Batch::of(identities, items.iter().map(|_| &[][..]).collect(), Vec::new()));
        }
        let mut bodies = ByteList::default();
        for together in items.chunk_by(|a, b| a.body.end == b.body.start) {
            let start = together[0].body.start;
            let bytes = self.shelf.read(&(start..together[together.len() - 1].body.end))?;
            for Item { body, .. } in together {
                bodies.push(&bytes[(body.start - start) as usize..(body.end - start) as usize]);
            }
        }
        let fault =
            |(at, item): (usize, &Item)| Some((at, self.faults.get(&item.body.start)?.clone()));
        Ok(Batch::of(identities, bodies, items.iter().enumerate().filter_map(fault).collect()))
    }
}

/// One bit for the types whose equal values have one identity. Null has none.
fn type_bit(value: Value) -> u32 {
    match value.kind {
        Kind::Null => 0,
        Kind::Decimal128 => 1 << 31,
        kind => 1 << order::rank(kind),
    }
}

/// The ledger could not tell two records with one identity apart, so the later would be lost.
fn is_distinct(reader: &Reader, a: Item, b: Item) -> Result<bool> {
    if a.identity != b.identity || (a.hash != 0 && a.hash == b.hash) {
        return Ok(a.identity != b.identity);
    }
    let [first, second] =
        [&a, &b].map(|item| reader.entries[item.file as usize].place_of(item.line));
    let (field, identity) =
        (reader.job.track.field.path(), reader.job.format_identity(&Identity::decode(a.identity)));
    Err(Error::failed(format!("`{field}` is {identity}, as at {first}"))
        .at(second)
        .fix("track a field that is unique, give each record its own `_id`, or remove `field` to track whole files"))
}

impl Source for SortedFiles<'_> {
    fn traits(&self) -> &Traits {
        &self.traits
    }

    fn scan(&self, scan: &Scan) -> Result<Batches<'_>> {
        let (keys_only, all) =
            (scan.keys_only, self.index.items(&self.shelf, self.within(&scan.range)?));
        let lists: Box<dyn Iterator<Item = Result<ByteList>> + Send> = match &scan.only {
            None => Box::new(all),
            Some(only) if let Some(found) = self.find_all(only)? => {
                Box::new([Ok(found)].into_iter())
            }
            Some(only) => {
                let has_id = same_ids(only);
                let is_wanted = move |item: &&[u8]| has_id(Item::read(item).identity);
                Box::new(all.map(move |items| Ok(items?.iter().filter(&is_wanted).collect())))
            }
        };
        Ok(Box::new(lists.flat_map(move |items| -> Batches {
            match items {
                Ok(items) => Box::new(self.batches(items, keys_only)),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        })))
    }

    fn nth_key(&self, range: &KeyRange, from: End, skip: u64) -> Result<Option<Key>> {
        let mut places = self.within(range)?;
        let place = match from {
            End::Lowest => places.nth(skip as usize),
            End::Highest => places.nth_back(skip as usize),
        };
        let items =
            place.and_then(|at| self.index.items(&self.shelf, at..at + 1).next()).transpose()?;
        Ok(items.and_then(|items| Some(Key::of(Item::read(items.last()?).identity))))
    }

    fn count(&self, range: &KeyRange, _: Option<Duration>) -> Result<Option<u64>> {
        self.within(range).map(|places| Some(places.end - places.start))
    }

    /// Every key has been read already, so the files count as small and are always swept whole.
    fn size(&self) -> Result<Option<u64>> {
        Ok(Some(0))
    }

    /// One new cell can change the type of a whole CSV column. In other formats, each value has its own.
    fn check_key_types(&self, Identity { key, id }: &Identity) -> Result<()> {
        let is_csv = self.reader.entries.iter().all(|entry| entry.format.is_delimited());
        // An unreadable record is known by a null key and a made id.
        if !is_csv || key.kind == Kind::Null {
            return Ok(());
        }
        let columns = [(self.reader.job.track.field.path(), Some(key)), ("_id", id.as_ref())];
        for ((name, value), now) in columns.into_iter().zip(self.types) {
            let value = value.map_or(Value::NULL, |value| value.value());
            if now != 0 && type_bit(value) & !now != 0 {
                let what = format!(
                    "`{name}` held values such as {}, but its cells now read as another type, so exported records would count as new",
                    self.reader.job.format_key(value)
                );
                return Err(Error::failed(what).at(&self.reader.spec.name).fix(
                    "give the column its old type with `types` under [source], which names any cell that does not fit; or `exporter reset` exports it all again",
                ));
            }
        }
        Ok(())
    }

    fn check_tracked_field(&self) -> Result<()> {
        if self.has_tracked_field {
            return Ok(());
        }
        let batch = self.scan(&Scan::default())?.next().transpose()?.unwrap_or_default();
        let readable = batch.filtered(|index| batch.fault(index).is_none());
        reject_missing_field(self.reader.job.track.field.path(), readable.records())
    }

    fn describe(&self, scan: &Scan) -> String {
        let bound = |bound: &Bound| {
            format!(
                ", key {} {}",
                if bound.inclusive { ">=" } else { ">" },
                self.reader.job.format_key(bound.key.value())
            )
        };
        self.reader.describe() + &scan.range.lower.iter().map(bound).collect::<String>()
    }
}
