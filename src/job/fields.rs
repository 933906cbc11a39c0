//! `{{field "path"}}` in a file name: which values a record gives, spelt so that they are safe there.

use std::fmt::Write;

use chrono::DateTime;
use chrono_tz::Tz;

use super::name::spell;
use crate::identity::TrackedField;
use crate::value::{Doc, Typed, Value};

/// Between a record's values. Spelling escapes it.
pub const SEPARATOR: char = '\0';

/// The template's `field` placeholders, each with its date format.
#[derive(Clone, Default)]
pub struct FieldPlaceholders {
    pub(super) list: Vec<(TrackedField, Option<String>)>,
    pub(super) zone: Tz,
}

impl FieldPlaceholders {
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.list.iter().map(|(field, _)| field.path())
    }

    /// Appends the record's value for each placeholder.
    pub fn write(&self, record: Doc, out: &mut Vec<u8>) {
        for (field, format) in &self.list {
            let value = field.find(record).unwrap_or(Value::NULL);
            let formatted = format.as_ref().and_then(|format| self.format_date(value, format));
            out.extend_from_slice(formatted.unwrap_or_else(|| spell(value)).as_bytes());
            out.push(SEPARATOR as u8);
        }
    }

    /// The format is the template's own text, so its slashes make folders.
    fn format_date(&self, value: Value, format: &str) -> Option<String> {
        let Typed::Date(millis) = value.typed() else { return None };
        let mut text = String::new();
        write!(
            text,
            "{}",
            DateTime::from_timestamp_millis(millis)?.with_timezone(&self.zone).format(format)
        )
        .ok()?;
        Some(text)
    }
}
