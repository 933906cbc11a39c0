//! Gives a key back to the database as exactly the value that it was read from.

use super::cell::Reading;
use crate::job::SqlDialect;
use crate::sql::escape;
use crate::value::{Kind, OwnedValue, Typed, Value, text};

pub struct Literals {
    dialect: SqlDialect,
    pub parameters: Vec<OwnedValue>,
}

impl Literals {
    pub fn new(dialect: SqlDialect) -> Self {
        Self { dialect, parameters: Vec::new() }
    }

    /// `None` if no value of such a column is like this one.
    pub fn spell(&mut self, value: Value, column: &Reading) -> Option<String> {
        match self.dialect {
            SqlDialect::Sqlite => self.for_sqlite(value),
            SqlDialect::Postgres => for_postgres(value, column),
            SqlDialect::MySql => for_mysql(value, column),
        }
    }

    fn for_sqlite(&mut self, value: Value) -> Option<String> {
        match (value.typed(), value.as_str()) {
            (_, Some(text)) if !text.contains('\0') => Some(escape::literal(self.dialect, text)),
            // Its parser can miss a double by the last bit, and takes only clean text.
            (Typed::Double(_) | Typed::String(_), _) => {
                self.parameters.push(value.into());
                Some(format!("?{}", self.parameters.len()))
            }
            (Typed::Int32(_) | Typed::Int64(_) | Typed::Bool(_), _) => plain(value),
            (Typed::Binary { bytes, .. }, _) => Some(format!("x'{}'", text::hex_string(bytes))),
            _ => None,
        }
    }
}

/// A quoted value takes the type of the column that it is compared with.
fn for_postgres(value: Value, column: &Reading) -> Option<String> {
    let text = match (value.typed(), column) {
        (Typed::Binary { bytes, .. }, Reading::HexBytes) => {
            format!(r"\x{}", text::hex_string(bytes))
        }
        _ => plain(value).filter(|text| !text.contains('\0'))?,
    };
    Some(escape::literal(SqlDialect::Postgres, &text))
}

/// MySQL compares a number with text, or with a number that has an exponent, as doubles.
fn for_mysql(value: Value, column: &Reading) -> Option<String> {
    if let (Typed::Binary { bytes, .. }, Reading::Stored) = (value.typed(), column) {
        return Some(format!("x'{}'", text::hex_string(bytes)));
    }
    let text = plain(value)?;
    let quoted = |text: &str| match text.contains('\\') {
        // The driver misreads where such a string ends, as it looks for named parameters.
        true => format!("_utf8mb4 x'{}'", text::hex_string(text.as_bytes())),
        false => escape::literal(SqlDialect::MySql, text),
    };
    let double = |number: f64| number.is_finite().then(|| format!("{number:e}"));
    match column {
        Reading::Float => double(text.parse::<f32>().ok()?.into()),
        Reading::Double => double(text.parse().ok()?),
        Reading::Int32 | Reading::Int64 | Reading::Decimal => without_exponent(&text),
        Reading::Instant { .. } if matches!(value.kind, Kind::DateTime | Kind::String) => {
            Some(quoted(&text.trim_end_matches('Z').replace('T', " ")))
        }
        Reading::Instant { .. } => None,
        _ => Some(quoted(&text)),
    }
}

/// The text that a database reads as this value, if it is the same in all of them.
pub fn plain(value: Value) -> Option<String> {
    let mut bare = Vec::new();
    match text::bare(&mut bare, value) {
        true => String::from_utf8(bare).ok(),
        false => value.as_str().map(str::to_owned),
    }
}

/// `None` unless `number` is one.
fn without_exponent(number: &str) -> Option<String> {
    let (sign, number) = number.strip_prefix('-').map_or(("", number), |rest| ("-", rest));
    let (mantissa, exponent) = number.split_once(['E', 'e']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = [whole, fraction].concat();
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let scale = fraction.len() as isize - isize::from(exponent.parse::<i16>().ok()?);
    let places = scale.unsigned_abs();
    if scale <= 0 {
        return Some(format!("{sign}{digits}{}", "0".repeat(places)));
    }
    let padded = "0".repeat((places + 1).saturating_sub(digits.len())) + &digits;
    let (whole, fraction) = padded.split_at(padded.len() - places);
    Some(format!("{sign}{whole}.{fraction}"))
}
