//! Rejects a `start_after` or a tracked field that cannot mean what the job's author intended.

use super::Tracker;
use crate::error::{Error, Result};
use crate::identity::Key;
use crate::job::Mode;
use crate::source::{End, KeyRange};
use crate::value::Kind;
use crate::value::order::rank;

impl Tracker<'_> {
    /// As the start of a run does.
    pub fn check_keys(&self) -> Result<()> {
        if self.source.traits().keyless || self.job.track.mode == Mode::Changes {
            return Ok(());
        }
        self.source.ends()?.map_or(Ok(()), |ends| self.check_keys_between(&ends))
    }

    pub(super) fn check_keys_between(&self, (lowest, highest): &(Key, Key)) -> Result<()> {
        let (track, position) = (&self.job.track, self.checkpoint.position.as_ref());
        if highest.0.kind == Kind::Null {
            let has_had_keys = position.is_some_and(|key| key.0.kind != Kind::Null);
            let is_checked = track.mode == Mode::New && !track.field.is_id() && !has_had_keys;
            return if is_checked { self.source.check_tracked_field() } else { Ok(()) };
        }
        let Some(bound) = track.start_after.as_ref() else { return Ok(()) };
        let has_same_type = |key: &Key| rank(key.0.kind) == rank(bound.0.kind);
        // These bounds sort below or above whole types on purpose.
        if matches!(bound.0.kind, Kind::MinKey | Kind::Null | Kind::MaxKey)
            || !self.source.traits().orders_keys_by_type
            || [lowest, highest].into_iter().chain(position).any(has_same_type)
        {
            return Ok(());
        }
        let above = self.source.nth_key(&KeyRange::all().above(bound), End::Lowest, 0)?;
        let below = self.source.nth_key(&KeyRange::all().up_to(bound), End::Highest, 0)?;
        if above.iter().chain(&below).any(has_same_type) {
            return Ok(());
        }
        let (expected, example) = describe_type(highest.0.kind);
        let (actual, _) = describe_type(bound.0.kind);
        let field = track.field.path();
        Err(Error::bad_job(format!(
            "`start_after` is of type {actual}, but `{field}` holds values of type {expected}"
        ))
        .fix(format!("types sort apart, so give a value of type {expected}{example}")))
    }
}

/// The type's name, and the end of a sentence that gives an example.
fn describe_type(kind: Kind) -> (String, &'static str) {
    let (name, example) = match kind {
        Kind::DateTime => ("date", r#", as in 'ISODate("2026-01-01")'"#),
        Kind::String => ("string", r#", as in '"text"'"#),
        Kind::ObjectId => ("ObjectId", r#", as in 'ObjectId("…")'"#),
        Kind::Int32 | Kind::Int64 | Kind::Double | Kind::Decimal128 => ("number", ", as in 1000"),
        other => return (format!("{other:?}"), ""),
    };
    (name.to_owned(), example)
}
