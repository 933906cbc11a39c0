//! A map from field names that keeps their order, and is fastest when documents repeat it.

use foldhash::HashMap;

use crate::value::search::is_same;

#[derive(Debug)]
pub struct Names<T> {
    entries: Vec<(Box<[u8]>, T)>,
    places: HashMap<Box<[u8]>, usize>,
}

impl<T> Default for Names<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), places: HashMap::default() }
    }
}

impl<T> Names<T> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Tries the place after the previous field's first. `next` carries that between calls.
    #[inline]
    pub fn place(&self, name: &[u8], next: &mut usize) -> Option<usize> {
        let place = match self.entries.get(*next) {
            Some((expected, _)) if is_same(expected, name) => *next,
            _ => *self.places.get(name)?,
        };
        *next = place + 1;
        Some(place)
    }

    #[inline]
    pub fn find(&self, name: &[u8], next: &mut usize) -> Option<&T> {
        Some(&self.entries[self.place(name, next)?].1)
    }

    pub fn get(&self, name: &[u8]) -> Option<&T> {
        self.find(name, &mut 0)
    }

    #[inline]
    pub fn at(&mut self, place: usize) -> &mut T {
        &mut self.entries[place].1
    }

    pub fn entry(&mut self, name: &[u8]) -> &mut T
    where
        T: Default,
    {
        let place = *self.places.entry(name.into()).or_insert(self.entries.len());
        if place == self.entries.len() {
            self.entries.push((name.into(), T::default()));
        }
        self.at(place)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], &T)> {
        self.entries.iter().map(|(name, value)| (&**name, value))
    }

    pub fn into_entries(self) -> impl Iterator<Item = (Box<[u8]>, T)> {
        self.entries.into_iter()
    }
}
