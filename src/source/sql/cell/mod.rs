//! A database's value as BSON. One that does not fit its column's reading stays as it came.

mod array;
mod instant;
mod json;

use crate::job::PinnedType;
use crate::value::build::put;
use crate::value::{Kind, build, exact, text};

/// A value as a driver gives it.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Null,
    Integer(i64),
    Real(f64),
    /// Also the database's spelling of any other type.
    Text(&'a [u8]),
    Bytes(&'a [u8]),
}

/// What a column's cells become.
#[derive(Clone, PartialEq)]
pub enum Reading {
    /// Each value has its own type.
    Stored,
    Boolean,
    Int32,
    /// Or a decimal, past that.
    Int64,
    Float,
    Double,
    Decimal,
    Text,
    /// Text from a MySQL enum or set.
    Label,
    /// `\x` and hex.
    HexBytes,
    Uuid,
    Json,
    Instant {
        cuts_to_millis: bool,
    },
    Array(Box<Reading>),
}

impl Reading {
    pub const INSTANT: Self = Self::Instant { cuts_to_millis: false };

    pub fn pinned(&self, pinned: PinnedType) -> Self {
        match (self, pinned) {
            (_, PinnedType::Text) => Self::Text,
            (Self::Array(item), _) => Self::Array(item.pinned(pinned).into()),
            (_, PinnedType::Json) => Self::Json,
            (_, PinnedType::Boolean) => Self::Boolean,
            (_, PinnedType::Timestamp) => Self::Instant { cuts_to_millis: true },
        }
    }

    /// A row keeps its identity when its key's column is widened.
    pub fn in_key(&self) -> &Self {
        if matches!(self, Self::Int32) { &Self::Int64 } else { self }
    }
}

/// Appends the value's bytes, and returns its type.
#[inline]
pub fn write(out: &mut Vec<u8>, cell: Cell, reading: &Reading) -> Kind {
    match (cell, reading) {
        (Cell::Null, _) => Kind::Null,
        (Cell::Integer(number), _) => integer(out, number, reading),
        (Cell::Real(number), Reading::Text) => {
            let mut digits = Vec::new();
            text::double(&mut digits, number);
            exact::string(out, &digits)
        }
        (Cell::Real(number), _) => put(out, Kind::Double, number.to_le_bytes()),
        (Cell::Text(text), Reading::Text | Reading::Label | Reading::Stored) => {
            exact::string(out, text)
        }
        (Cell::Text(text), _) => {
            converted(out, text, reading).unwrap_or_else(|| exact::string(out, text))
        }
        (Cell::Bytes(bytes), Reading::Text | Reading::Json) => {
            converted(out, bytes, reading).unwrap_or_else(|| exact::binary(out, bytes))
        }
        (Cell::Bytes(bytes), _) => exact::binary(out, bytes),
    }
}

fn integer(out: &mut Vec<u8>, number: i64, reading: &Reading) -> Kind {
    match (reading, i32::try_from(number)) {
        (Reading::Int32, Ok(small)) => put(out, Kind::Int32, small.to_le_bytes()),
        (Reading::Boolean, Ok(flag @ (0 | 1))) => put(out, Kind::Boolean, [flag as u8]),
        (Reading::Text, _) => exact::string(out, itoa::Buffer::new().format(number).as_bytes()),
        _ => put(out, Kind::Int64, number.to_le_bytes()),
    }
}

/// With `None`, nothing is written.
fn converted(out: &mut Vec<u8>, bytes: &[u8], reading: &Reading) -> Option<Kind> {
    let (start, text) = (out.len(), std::str::from_utf8(bytes).ok()?);
    let kind = parsed(out, text, reading);
    if kind.is_none() {
        out.truncate(start);
    }
    kind
}

fn parsed(out: &mut Vec<u8>, text: &str, reading: &Reading) -> Option<Kind> {
    Some(match reading {
        Reading::Stored | Reading::Text | Reading::Label => exact::string(out, text.as_bytes()),
        Reading::Boolean => match text {
            "t" | "true" | "TRUE" | "1" => put(out, Kind::Boolean, [1]),
            "f" | "false" | "FALSE" | "0" => put(out, Kind::Boolean, [0]),
            _ => return None,
        },
        Reading::Int32 | Reading::Int64 => match text.parse() {
            Ok(number) => integer(out, number, reading),
            Err(_) => exact::decimal(out, text),
        },
        Reading::Float | Reading::Double => {
            put(out, Kind::Double, text.parse::<f64>().ok()?.to_le_bytes())
        }
        Reading::Decimal => exact::decimal(out, text),
        Reading::HexBytes => exact::binary(out, &text::parse_hex(text.strip_prefix(r"\x")?)?),
        Reading::Uuid => exact::uuid(out, uuid::Uuid::try_parse(text).ok()?.as_bytes()),
        Reading::Json => json::write(out, text)?,
        Reading::Instant { cuts_to_millis } => {
            let nanos = instant::nanos_since_1970(text)?;
            exact::instant(
                out,
                nanos - if *cuts_to_millis { nanos.rem_euclid(1_000_000) } else { 0 },
            )
        }
        Reading::Array(item) => array::write(out, text, item)?,
    })
}

/// Appends a field whose value `write` may fail to make.
fn try_field(
    out: &mut Vec<u8>,
    name: &str,
    write: impl FnOnce(&mut Vec<u8>) -> Option<Kind>,
) -> Option<()> {
    let start = out.len();
    build::header(out, name, Kind::Null);
    out[start] = write(out)? as u8;
    Some(())
}
