//! A scan that outlives passing faults: it goes on from its last key, and drops what it has given.

use super::ledger::{self, Segment, SegmentWriter};
use crate::batch::Batch;
use crate::error::{ErrorKind, Result};
use crate::identity::Key;
use crate::patience::{Backoff, Patience};
use crate::source::{Batches, Scan, Source};
use crate::state::State;
use crate::value::Kind;

pub struct SteadyScan<'a> {
    source: &'a dyn Source,
    patience: &'a Patience,
    scan: Scan,
    attempt: Option<Batches<'a>>,
    last_key: Option<Key>,
    ties: Ties,
    ended: bool,
}

impl<'a> SteadyScan<'a> {
    pub fn new(source: &'a dyn Source, patience: &'a Patience, scan: Scan) -> Self {
        Self {
            source,
            patience,
            scan,
            attempt: None,
            last_key: None,
            ties: Ties::default(),
            ended: false,
        }
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let mut backoff = Backoff::default();
        loop {
            self.patience.stop.check()?;
            match self.try_next() {
                Ok(Some(batch)) if batch.is_empty() => {}
                Err(error) if error.kind == ErrorKind::ScanRestart => self.attempt = None,
                Err(error) if self.last_key.is_some() && self.source.traits().keyless => {
                    return Err(error.given_up());
                }
                Err(error) => {
                    self.attempt = None;
                    backoff.pause(self.patience, error)?;
                }
                next => return next,
            }
        }
    }

    fn try_next(&mut self) -> Result<Option<Batch>> {
        let attempt = match &mut self.attempt {
            Some(attempt) => attempt,
            None => {
                let rest = self.rest()?;
                self.attempt.insert(self.source.scan(&rest)?)
            }
        };
        let Some(batch) = attempt.next().transpose()? else { return Ok(None) };
        let batch = self.ties.drop_given(batch)?;
        if let Some(last) = batch.identities().last().map(Key::of) {
            if !self.source.traits().unique_keys {
                self.ties.note(&batch, &last)?;
            }
            self.last_key = Some(last);
        }
        Ok(Some(batch))
    }

    fn rest(&mut self) -> Result<Scan> {
        let mut rest = self.scan.clone();
        match &self.last_key {
            None => {}
            Some(last) if self.source.traits().unique_keys => rest.range = rest.range.above(last),
            Some(last) => {
                rest.range = rest.range.starting_at(last);
                rest.expected = None;
                self.ties.seal()?;
            }
        }
        Ok(rest)
    }
}

impl Iterator for SteadyScan<'_> {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = if self.ended { None } else { self.next_batch().transpose() };
        self.ended = !matches!(next, Some(Ok(_)));
        next
    }
}

/// The identities given so far that may tie with the last key. There can be any number of them.
#[derive(Default)]
struct Ties {
    store: Option<State>,
    writer: SegmentWriter,
    /// Those from before the last retry.
    sealed: Vec<Segment>,
}

impl Ties {
    fn note(&mut self, batch: &Batch, last: &Key) -> Result<()> {
        // Only for these types do different bytes mean different keys, whatever the collation.
        let first = Key::of(batch.identities().get(0));
        let is_exact =
            matches!(last.0.kind, Kind::Int64 | Kind::DateTime | Kind::ObjectId | Kind::Binary);
        if is_exact && first.0.kind == last.0.kind && first != *last {
            (self.writer, self.sealed) = Default::default();
        }
        let store = match &self.store {
            Some(store) => store,
            None => self.store.insert(State::scratch()?),
        };
        batch.identities().iter().try_for_each(|identity| self.writer.add(store, identity))
    }

    fn seal(&mut self) -> Result<()> {
        if let Some(store) = &self.store {
            self.sealed.extend(self.writer.finish(store)?);
        }
        Ok(())
    }

    fn drop_given(&self, batch: Batch) -> Result<Batch> {
        let (Some(store), false) = (&self.store, self.sealed.is_empty()) else { return Ok(batch) };
        let given = ledger::holds(store, &self.sealed, batch.identities())?;
        Ok(batch.filtered(|index| !given[index]))
    }
}
