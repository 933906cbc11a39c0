//! The `[track]` table, validated.

use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::raw::RawTrack;
use super::text::{TomlText, spans};
use crate::error::Result;
use crate::identity::{Key, TrackedField};
use crate::value::Kind;
use crate::value::parse::Clock;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Each matching document once.
    New,
    /// Everything, each run.
    All,
    /// A copy, and then every insert, update and delete.
    Changes,
}

/// Stored as the tracked field of files that are tracked whole.
pub const WHOLE_FILES: &str = "(whole files)";

pub struct TrackSpec {
    pub field: TrackedField,
    pub field_is_named: bool,
    /// Whether files are tracked whole, as they are unless a field is named.
    pub is_by_file: bool,
    pub start_after: Option<Key>,
    pub mode: Mode,
    /// Whether documents that turn up at or below the position are exported.
    pub keeps_ledger: bool,
    /// Keys a second, on average, that looking for stragglers may cost the server.
    pub sweep_rate: u64,
}

impl TrackSpec {
    /// What gives a key its meaning.
    pub fn tracked_by(&self) -> &str {
        if self.is_by_file { WHOLE_FILES } else { self.field.path() }
    }

    pub(super) fn validate(
        text: &TomlText,
        raw: &RawTrack,
        reads_files: bool,
        clock: Clock,
    ) -> Result<Self> {
        let mode = text.choice(
            &raw.mode,
            &[("new", Mode::New), ("all", Mode::All), ("changes", Mode::Changes)],
        )?;
        let mode = mode.unwrap_or(Mode::New);
        if mode == Mode::Changes {
            text.refuse(spans!(raw, start_after, late), r#"does not apply to mode = "changes""#)?;
            if raw.field.as_ref().is_some_and(|field| field.get_ref() != "_id") {
                text.refuse(
                    spans!(raw, field),
                    r#"does not apply to mode = "changes", which sees every update"#,
                )?;
            }
        }
        let is_by_file = reads_files && raw.field.is_none();
        if is_by_file {
            text.refuse(
                spans!(raw, start_after, late),
                "needs a `field`, or files are tracked whole",
            )?;
        }
        let late = text.choice(&raw.late, &[("export", true), ("ignore", false)])?;
        if let Some(field) = &raw.field {
            let is_bad =
                |part: &str| part.is_empty() || part.starts_with('$') || part.contains('\0');
            if field.get_ref().split('.').any(is_bad) {
                return Err(text
                    .error(field, format!("`{}` is not a field path", field.get_ref()))
                    .fix(r#"name a field, such as "updatedAt" or "meta.at", with no leading $"#));
            }
        }
        Ok(Self {
            field: TrackedField::new(raw.field.as_ref().map_or("_id", |field| field.get_ref())),
            field_is_named: raw.field.is_some(),
            start_after: raw
                .start_after
                .as_ref()
                .map(|value| key(text, value, clock))
                .transpose()?,
            mode,
            is_by_file,
            keeps_ledger: mode == Mode::New && !is_by_file && late.unwrap_or(true),
            sweep_rate: raw.sweep_rate.unwrap_or(10_000),
        })
    }
}

/// A key in shell syntax, or a TOML number or date.
fn key(text: &TomlText, setting: &Spanned<toml::Value>, clock: Clock) -> Result<Key> {
    let value = match setting.get_ref() {
        toml::Value::String(syntax) => text.value(setting, syntax, clock)?,
        toml::Value::Integer(number) => (*number).into(),
        toml::Value::Float(number) => (*number).into(),
        toml::Value::Datetime(date) => text.value(setting, &format!("ISODate('{date}')"), clock)?,
        _ => text.value(setting, "[]", clock)?,
    };
    if value.kind == Kind::Array {
        return Err(text
            .error(setting, "this is not a key")
            .fix(r#"write one value, such as 1000 or 'ISODate("2026-01-01")'"#));
    }
    Ok(Key(value))
}
