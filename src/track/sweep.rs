//! Decides which keys at or below the position a command checks against the ledger.
//!
//! A small source is checked whole. A large one gets a window behind the position, and a slice of a
//! sweep that rolls through the rest, both sized by the time since the last check. Any sign of a
//! straggler outside the window calls for all keys, since there will be more.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::stragglers::Reader;
use crate::error::Result;
use crate::identity::Key;
use crate::source::{End, KeyRange, Source};
use crate::threads::both;

const SMALL_SOURCE: u64 = 100_000;
const WINDOW_KEYS: u64 = 10_000;
const MAX_BUDGET: u64 = 10_000_000;
/// How much dearer a key is when the server must read its document.
const DOCUMENT_COST: u64 = 10;

/// What the search for stragglers remembers. It is not part of a resume point.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sweep {
    checked_at: Option<DateTime<Utc>>,
    /// When every key had last been checked.
    pub completed_at: Option<DateTime<Utc>>,
    /// The rolling sweep has passed this key.
    rolled_to: Option<Key>,
    owed: Option<Owed>,
    census: Option<Census>,
}

/// A check that the next command must make, whatever its budget.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Owed {
    Everything,
    From(Key),
}

/// How many documents lay below a key. If more do later, stragglers are among them.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Census {
    key: Key,
    below: u64,
    total: u64,
}

pub struct Plan {
    pub range: Option<KeyRange>,
    /// What to remember once the whole range has been checked.
    pub after: Sweep,
}

pub struct Planner<'a, 'b> {
    pub reader: &'b Reader<'a>,
    /// The keys that the job may export at all.
    pub eligible: &'b KeyRange,
    /// The source's lowest and highest key.
    pub ends: Option<&'b (Key, Key)>,
    pub size: Option<u64>,
    pub keys_per_second: u64,
    pub now: DateTime<Utc>,
}

impl Sweep {
    pub fn owe_everything(&mut self) {
        self.owed = Some(Owed::Everything);
    }

    /// Records that a check got as far as this straggler.
    pub fn owe_from(&mut self, key: Key) {
        self.owed = Some(Owed::From(key));
    }
}

impl Planner<'_, '_> {
    pub fn plan(&self, sweep: &Sweep, position: Option<&Key>) -> Result<Plan> {
        let (source, size) = (self.reader.source, self.size);
        let mut after = Sweep { checked_at: Some(self.now), owed: None, ..sweep.clone() };
        let is_large = size.is_none_or(|size| size > SMALL_SOURCE);
        let mut has_grown = false;
        if let Some(total) = size.filter(|_| is_large && source.traits().cheap_counts)
            && sweep.census.as_ref().is_none_or(|census| census.total != total)
        {
            has_grown =
                sweep.census.as_ref().map_or(Ok(false), |old| old.is_exceeded(source, total))?;
            after.census = Census::take(source, position, self.ends.map(|(_, highest)| highest))?;
        }
        let passed = self.eligible.up_to(position);
        // With both ends closed, the source can use plain bounds.
        let lowest = position.and(self.ends).map(|(lowest, _)| lowest);
        let passed = passed.starting_at(lowest);
        let must_check_all = has_grown || !is_large || matches!(sweep.owed, Some(Owed::Everything));
        if lowest.is_some()
            && !must_check_all
            && (size.is_some() || source.nth_key(&passed, End::Highest, SMALL_SOURCE)?.is_some())
            && let Some(window) = self.window(sweep, &passed, &mut after)?
        {
            return Ok(Plan { range: Some(window), after });
        }
        (after.completed_at, after.rolled_to) = (Some(self.now), None);
        Ok(Plan { range: lowest.map(|_| passed), after })
    }

    /// The window behind the position, after rolling the sweep on. `None` calls for all keys.
    fn window(
        &self,
        sweep: &Sweep,
        passed: &KeyRange,
        after: &mut Sweep,
    ) -> Result<Option<KeyRange>> {
        let source = self.reader.source;
        let half_budget = self.budget(sweep) / 2;
        let behind = match &sweep.owed {
            Some(Owed::From(key)) => passed.up_to(key),
            _ => passed.clone(),
        };
        let ahead = passed.above(sweep.rolled_to.as_ref());
        let (start, rolled_to) = both(
            source.traits().is_far,
            || source.nth_key(&behind, End::Highest, WINDOW_KEYS + half_budget),
            || {
                half_budget
                    .checked_sub(1)
                    .map_or(Ok(None), |skip| source.nth_key(&ahead, End::Lowest, skip))
            },
        )?;
        let Some(start) = start else { return Ok(None) };
        if half_budget > 0 {
            after.rolled_to = rolled_to;
            for lacking in self.reader.lacking(ahead.up_to(after.rolled_to.as_ref()).below(&start))
            {
                if !lacking?.is_empty() {
                    return Ok(None);
                }
            }
            if after.rolled_to.is_none() {
                after.completed_at = Some(self.now);
            }
        } else if self.keys_per_second > 0 {
            // Unspent time carries over, or a job that runs often would never sweep.
            after.checked_at =
                sweep.checked_at.filter(|then| *then <= self.now).or(after.checked_at);
        }
        Ok(Some(passed.starting_at(&start)))
    }

    fn budget(&self, sweep: &Sweep) -> u64 {
        let elapsed = sweep.checked_at.map_or(0.0, |then| (self.now - then).as_seconds_f64());
        let keys = ((elapsed * self.keys_per_second as f64) as u64).min(MAX_BUDGET);
        if self.reader.source.traits().cheap_keys { keys } else { keys / DOCUMENT_COST }
    }
}

/// Both counts are ordered so that an insert between them can hide growth, but never fake it.
impl Census {
    fn take(
        source: &dyn Source,
        position: Option<&Key>,
        highest: Option<&Key>,
    ) -> Result<Option<Self>> {
        let passed = KeyRange::all().up_to(position);
        let Some(key) = source.nth_key(&passed, End::Highest, WINDOW_KEYS)? else {
            return Ok(None);
        };
        let rest = match position {
            None if source.traits().unique_keys => Some(WINDOW_KEYS + 1),
            _ => count_between(source, &key, highest)?,
        };
        let Some(rest) = rest else { return Ok(None) };
        Ok(source.size()?.map(|total| Self { key, below: total.saturating_sub(rest), total }))
    }

    fn is_exceeded(&self, source: &dyn Source, total: u64) -> Result<bool> {
        let highest = source.nth_key(&KeyRange::all(), End::Highest, 0)?;
        Ok(count_between(source, &self.key, highest.as_ref())?
            .is_some_and(|rest| total.saturating_sub(rest) > self.below))
    }
}

/// Gives up on a long backlog above the position, which would cost more than the sweep saves.
fn count_between(source: &dyn Source, key: &Key, highest: Option<&Key>) -> Result<Option<u64>> {
    const PATIENCE: std::time::Duration = std::time::Duration::from_millis(500);
    source.count(&KeyRange::all().starting_at(key).up_to(highest), Some(PATIENCE))
}
