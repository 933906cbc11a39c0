//! Ranges of keys. A range only collects bounds; the source decides how keys compare.

use crate::identity::Key;

#[derive(Clone, Debug, PartialEq)]
pub struct Bound {
    pub key: Key,
    pub inclusive: bool,
}

/// The keys that meet every bound, in BSON order across types. With no bounds, all keys.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KeyRange {
    pub lower: Vec<Bound>,
    pub upper: Vec<Bound>,
}

impl KeyRange {
    pub fn all() -> Self {
        Self::default()
    }

    pub fn above<'a>(&self, key: impl Into<Option<&'a Key>>) -> Self {
        Self { lower: and(&self.lower, key.into(), false), upper: self.upper.clone() }
    }

    /// What is left after `key`, which is in this range and so outranks its lower bounds.
    pub fn past(&self, key: &Key) -> Self {
        Self { lower: and(&[], Some(key), false), upper: self.upper.clone() }
    }

    pub fn starting_at<'a>(&self, key: impl Into<Option<&'a Key>>) -> Self {
        Self { lower: and(&self.lower, key.into(), true), upper: self.upper.clone() }
    }

    pub fn below<'a>(&self, key: impl Into<Option<&'a Key>>) -> Self {
        Self { lower: self.lower.clone(), upper: and(&self.upper, key.into(), false) }
    }

    pub fn up_to<'a>(&self, key: impl Into<Option<&'a Key>>) -> Self {
        Self { lower: self.lower.clone(), upper: and(&self.upper, key.into(), true) }
    }
}

fn and(bounds: &[Bound], key: Option<&Key>, inclusive: bool) -> Vec<Bound> {
    let bound = key.map(|key| Bound { key: key.clone(), inclusive });
    bounds.iter().cloned().chain(bound).collect()
}
