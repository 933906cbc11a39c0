//! Loads a batch's rows inside the open transaction, so that one bad row never sinks the rest.

use std::ops::Range;

use super::database::Database;
use super::dialect::{Loading, OnConflict};
use crate::error::{Fault, Result};
use crate::sql::Refused;
use crate::target::{Encoded, Failure, Written};

pub struct Loader {
    pub main: Loading,
    /// Each child table, with its quoted column for the parent's id.
    pub children: Vec<Option<(Loading, String)>>,
    /// What to do about a key that exists.
    pub on_conflict: OnConflict,
    /// Plain inserts are much faster, so they are used until one meets a key that exists.
    pub has_met_conflict: bool,
    pub stops_on_error: bool,
}

enum Attempt {
    Loaded {
        skipped: u64,
    },
    Refused(String),
    /// Some rows were skipped or replace one another, and which ones decides whose children stay.
    Mixed,
}

impl Loader {
    /// Halves the documents until those that the database refuses stand alone.
    pub fn load(
        &mut self,
        database: &mut Database,
        encoded: &Encoded,
        documents: Range<usize>,
        written: &mut Written,
    ) -> Result<()> {
        let records = encoded.records(documents.clone());
        if records.is_empty() || (self.stops_on_error && !written.failures.is_empty()) {
            return Ok(());
        }
        let is_one = documents.len() == 1;
        match self.attempt(database, encoded, records, is_one)? {
            Attempt::Loaded { skipped } => written.skipped += skipped,
            Attempt::Refused(reason) if is_one => {
                let what = format!("the database refused it: {reason}");
                let fault =
                    Fault { field: String::new(), what, fix: "change the document or the table" };
                written.failures.push(Failure { document: documents.start, fault });
            }
            Attempt::Refused(_) | Attempt::Mixed => {
                let middle = documents.start + documents.len() / 2;
                self.load(database, encoded, documents.start..middle, written)?;
                self.load(database, encoded, middle..documents.end, written)?;
            }
        }
        Ok(())
    }

    fn attempt(
        &mut self,
        database: &mut Database,
        encoded: &Encoded,
        records: Range<usize>,
        one_by_one: bool,
    ) -> Result<Attempt> {
        let has_key = !self.main.key.is_empty();
        if !(self.has_met_conflict && has_key) {
            let attempt = guarded(database, |database| {
                self.insert(database, encoded, records.clone(), OnConflict::Fail)
            })?;
            if !has_key || matches!(attempt, Attempt::Loaded { .. }) {
                return Ok(attempt);
            }
        }
        let step = if one_by_one { 1 } else { records.len() };
        let attempt = guarded(database, |database| {
            let mut all_skipped = 0;
            for start in records.clone().step_by(step) {
                match self.insert(database, encoded, start..start + step, self.on_conflict)? {
                    Attempt::Loaded { skipped } => all_skipped += skipped,
                    other => return Ok(other),
                }
            }
            Ok(Attempt::Loaded { skipped: all_skipped })
        })?;
        self.has_met_conflict |= !matches!(attempt, Attempt::Refused(_));
        Ok(attempt)
    }

    fn insert(
        &self,
        database: &mut Database,
        encoded: &Encoded,
        records: Range<usize>,
        on_conflict: OnConflict,
    ) -> Result<Attempt, Refused> {
        if on_conflict == OnConflict::Update && repeats_a_parent(encoded, records.clone()) {
            return Ok(Attempt::Mixed);
        }
        let new =
            database.session.load(&self.main, encoded.rows.span(records.clone()), on_conflict)?;
        let skipped = if on_conflict == OnConflict::Skip { records.len() as u64 - new } else { 0 };
        if skipped > 0 {
            let is_settled = new == 0 || self.children.is_empty();
            return Ok(if is_settled { Attempt::Loaded { skipped } } else { Attempt::Mixed });
        }
        for (child, lanes) in self.children.iter().zip(encoded.lanes.chunks(2)) {
            let Some((child, parent_id)) = child else { continue };
            let keys = String::from_utf8_lossy(lanes[0].span(records.clone()));
            if let Some(keys) = keys.strip_suffix(',').filter(|_| on_conflict != OnConflict::Fail) {
                database.session.execute(&format!(
                    "DELETE FROM {} WHERE {parent_id} IN ({keys})",
                    child.table
                ))?;
            }
            let rows = lanes[1].span(records.clone());
            if !rows.is_empty() {
                database.session.load(child, rows, OnConflict::Fail)?;
            }
        }
        Ok(Attempt::Loaded { skipped })
    }
}

fn repeats_a_parent(encoded: &Encoded, mut records: Range<usize>) -> bool {
    let mut seen = foldhash::HashSet::default();
    let Some(keys) = encoded.lanes.first() else { return false };
    records.any(|record| !seen.insert(keys.get(record)))
}

/// Undoes what `work` did unless it loaded everything.
fn guarded(
    database: &mut Database,
    work: impl FnOnce(&mut Database) -> Result<Attempt, Refused>,
) -> Result<Attempt> {
    database.session.execute_with_next("SAVEPOINT batch")?;
    let attempt = match work(database) {
        Ok(attempt) => attempt,
        Err(Refused::Row(reason)) => Attempt::Refused(reason),
        Err(Refused::Other(error)) => return Err(error),
    };
    if !matches!(attempt, Attempt::Loaded { .. }) {
        database.execute("ROLLBACK TO SAVEPOINT batch")?;
    }
    database.session.execute_with_next("RELEASE SAVEPOINT batch")?;
    Ok(attempt)
}
