//! Which types hold a cell's text with nothing lost, and that text as a value of one of them.

use std::sync::atomic::{AtomicU16, Ordering};

use serde::{Deserialize, Serialize};

use super::dates;
use crate::job::CellType;
use crate::value::build::put;
use crate::value::json::{self, Flavor};
use crate::value::{Kind, Value, exact, parse, text};

const BOOL: u16 = 1;
const INT32: u16 = 1 << 1;
const INT64: u16 = 1 << 2;
/// Too long for any integer. Such a column holds codes, and stays text.
const DIGITS: u16 = 1 << 3;
const DOUBLE: u16 = 1 << 4;
const DECIMAL: u16 = 1 << 5;
const DATE: u16 = 1 << 6;
const OBJECT_ID: u16 = 1 << 7;
const JSON: u16 = 1 << 8;
/// A date, if the day comes before the month, or after it.
const DAY_FIRST: u16 = 1 << 9;
const MONTH_FIRST: u16 = 1 << 10;
/// A double or a decimal, if a comma is its point.
const COMMA_DOUBLE: u16 = 1 << 11;
const COMMA_DECIMAL: u16 = 1 << 12;
/// Any comma in it could mark thousands.
const THOUSANDS: u16 = 1 << 13;
const DATES: u16 = DATE | DAY_FIRST | MONTH_FIRST;
const COMMAS: u16 = COMMA_DOUBLE | COMMA_DECIMAL | THOUSANDS;
const NUMBERS: u16 = INT32 | INT64 | DIGITS | DOUBLE | DECIMAL;
/// The most digits that a double, and a decimal, is sure to give back.
const DOUBLE_DIGITS: usize = 15;
const DECIMAL_DIGITS: usize = 34;

/// A set of types. Text holds everything, so it is left out.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fits(u16);

pub struct SharedFits(AtomicU16);

/// How a column writes what can be written in two ways.
#[derive(Clone, Copy, Default)]
pub struct Habits {
    /// `None` takes only dates that mean the same either way.
    is_month_first: Option<bool>,
    commas: Commas,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Commas {
    #[default]
    NotPoints,
    /// A point, unless three digits follow, which could be thousands.
    Unclear,
    Decimal,
}

impl Habits {
    /// For a column whose type the job gives.
    pub fn of_pinned(delimiter: u8) -> Self {
        Self {
            commas: if delimiter == b',' { Commas::NotPoints } else { Commas::Unclear },
            ..Self::default()
        }
    }
}

/// Buffers that are reused from cell to cell.
#[derive(Default)]
pub struct Scratch {
    bson: Vec<u8>,
    text: Vec<u8>,
}

impl Fits {
    /// Of a column with no cells yet.
    pub const ALL: Self = Self((THOUSANDS << 1) - 1);
    pub const TEXT: Self = Self(0);

    pub fn is_only_text(self) -> bool {
        self.0 == 0
    }

    pub fn narrow(&mut self, other: Self) {
        self.0 &= other.0;
    }

    pub fn shared(self) -> SharedFits {
        SharedFits(self.0.into())
    }

    /// Drops the types that would lose something of this cell.
    #[inline]
    pub fn admit(&mut self, cell: &[u8], scratch: &mut Scratch) {
        if cell.is_empty() {
            return;
        }
        let has = |types: u16| self.0 & types != 0;
        let mut fits = if has(NUMBERS) { number_fits(cell, has(DOUBLE)) } else { 0 };
        if has(BOOL) && boolean(cell).is_some() {
            fits |= BOOL;
        }
        if has(DATES)
            && let [day_first, month_first] = dates::readings(cell)
            && day_first.or(month_first).is_some()
        {
            fits |= bit(DATE, day_first == month_first)
                | bit(DAY_FIRST, day_first.is_some())
                | bit(MONTH_FIRST, month_first.is_some());
        }
        if has(COMMAS) && !cell.contains(&b'.') {
            scratch.text.clear();
            scratch.text.extend(cell.iter().map(|&byte| if byte == b',' { b'.' } else { byte }));
            let (number, comma) = (
                number_fits(&scratch.text, true),
                cell.iter().rev().position(|&byte| byte == b','),
            );
            fits |= bit(COMMA_DOUBLE, number & DOUBLE != 0)
                | bit(COMMA_DECIMAL, number & DECIMAL != 0)
                | bit(THOUSANDS, number != 0 && comma.is_none_or(|digits| digits == 3));
        }
        if has(OBJECT_ID)
            && cell.len() == 24
            && cell.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        {
            fits |= OBJECT_ID | if cell.iter().all(u8::is_ascii_digit) { DIGITS } else { 0 };
        }
        if has(JSON) && is_exact_json(cell, scratch) {
            fits |= JSON;
        }
        self.0 &= fits;
    }

    /// Only where semicolons separate cells are commas taken for points.
    pub fn under(self, delimiter: u8) -> Self {
        Self(self.0 & !bit(COMMAS, delimiter != b';'))
    }

    pub fn best(self, column: &str) -> (CellType, Habits) {
        let has = |types: u16| self.0 & types != 0;
        let (mut habits, is_clear) = (Habits::default(), self.doubt().is_none());
        let kind = match () {
            // It has had no cell.
            _ if has(BOOL) && has(JSON) => CellType::Text,
            _ if has(BOOL) => CellType::Bool,
            _ if has(INT32) => CellType::Int32,
            _ if has(INT64) => CellType::Int64,
            _ if has(OBJECT_ID) && (!has(DIGITS) || column == "_id") => CellType::ObjectId,
            _ if has(DIGITS) => CellType::Text,
            _ if has(DOUBLE) => CellType::Double,
            _ if has(DECIMAL) => CellType::Decimal,
            _ if has(DATES) && is_clear => {
                habits.is_month_first = (!has(DATE)).then_some(has(MONTH_FIRST));
                CellType::Date(None)
            }
            _ if has(COMMAS) && is_clear => {
                habits.commas = Commas::Decimal;
                if has(COMMA_DOUBLE) { CellType::Double } else { CellType::Decimal }
            }
            _ if has(JSON) => CellType::Json,
            _ => CellType::Text,
        };
        (kind, habits)
    }

    /// Why the column stays text, if it could be read in two ways, and a type that would decide.
    pub fn doubt(self) -> Option<(&'static str, &'static str)> {
        match self.0 {
            dates if dates == DAY_FIRST | MONTH_FIRST => {
                Some(("its dates could have the day or the month first", "date(%d/%m/%Y)"))
            }
            numbers if numbers & (NUMBERS | THOUSANDS) == THOUSANDS => {
                Some(("its commas could mark thousands or decimals", "text"))
            }
            _ => None,
        }
    }
}

#[inline]
fn bit(types: u16, is_set: bool) -> u16 {
    if is_set { types } else { 0 }
}

impl SharedFits {
    pub fn get(&self) -> Fits {
        Fits(self.0.load(Ordering::Relaxed))
    }

    pub fn narrow(&self, other: Fits) {
        self.0.fetch_and(other.0, Ordering::Relaxed);
    }
}

/// Whether a cell looks more like data than like a column's name.
pub fn is_value(cell: &[u8]) -> bool {
    let is_numeric = |byte: &u8| byte.is_ascii_digit() || b".,-+/: ".contains(byte);
    (cell.iter().any(u8::is_ascii_digit) && cell.iter().all(is_numeric))
        || boolean(cell).is_some()
        || dates::readings(cell) != [None; 2]
}

#[inline]
fn number_fits(cell: &[u8], tries_double: bool) -> u16 {
    let unsigned = cell.strip_prefix(b"-").unwrap_or(cell);
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let (whole, rest) = unsigned.split_at(digits(unsigned));
    let fraction = match (whole, rest) {
        ([], b"Infinity") => return DOUBLE | DECIMAL,
        ([], b"NaN") if cell == rest => return DOUBLE | DECIMAL,
        // Leading zeros would be lost.
        ([] | [b'0', _, ..], _) => return 0,
        (b"0", []) if cell != whole => return DOUBLE | DECIMAL,
        (_, []) => {
            let size = if whole.len() <= 9 { Some(0) } else { integer(cell) };
            return DIGITS
                | size.map_or(
                    0,
                    |size| if i32::try_from(size).is_ok() { INT32 | INT64 } else { INT64 },
                )
                | if whole.len() <= DOUBLE_DIGITS { DOUBLE } else { 0 }
                | if whole.len() <= DECIMAL_DIGITS { DECIMAL } else { 0 };
        }
        (_, [b'.', rest @ ..]) if digits(rest) > 0 => &rest[..digits(rest)],
        _ => &[],
    };
    let exponent = &rest[fraction.len() + usize::from(!fraction.is_empty())..];
    match exponent {
        [] => {}
        // Without a sign or a point, 12E3 is as likely a code.
        [b'e' | b'E', b'+' | b'-', power @ ..]
            if (1..=3).contains(&power.len()) && digits(power) == power.len() => {}
        [b'e' | b'E', power @ ..]
            if !fraction.is_empty()
                && (1..=3).contains(&power.len())
                && digits(power) == power.len() => {}
        _ => return 0,
    }
    let count = whole.len() + fraction.len();
    // 1.10 and 1.1 would become the same double.
    let is_shortest = fraction == b"0" || !fraction.ends_with(b"0");
    let is_double = tries_double
        && is_shortest
        && ((count <= DOUBLE_DIGITS && exponent.is_empty()) || reads_back(cell));
    (if is_double { DOUBLE } else { 0 }) | if count <= DECIMAL_DIGITS { DECIMAL } else { 0 }
}

/// Whether the nearest double is written with these same digits.
fn reads_back(cell: &[u8]) -> bool {
    let significant = |text: &[u8]| {
        let mantissa = text.iter().take_while(|byte| !b"eE".contains(byte));
        let digits: String =
            mantissa.filter(|byte| byte.is_ascii_digit()).map(|&byte| char::from(byte)).collect();
        digits.trim_matches('0').to_owned()
    };
    let mut written = Vec::new();
    let number = std::str::from_utf8(cell).ok().and_then(|cell| cell.parse().ok());
    number.inspect(|&number| text::double(&mut written, number));
    written == cell || significant(&written) == significant(cell)
}

#[inline]
fn integer(cell: &[u8]) -> Option<i64> {
    let (sign, digits) = match cell {
        [b'-', digits @ ..] => (-1, digits),
        [b'+', digits @ ..] | digits => (1, digits),
    };
    let add = |sum: i64, &digit: &u8| {
        sum.checked_mul(10)?.checked_add(sign * i64::from(char::from(digit).to_digit(10)?))
    };
    digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())
}

fn boolean(cell: &[u8]) -> Option<bool> {
    [false, true]
        .into_iter()
        .find(|&flag| cell.eq_ignore_ascii_case(if flag { b"true" } else { b"false" }))
}

/// An array or a document that an export would spell in just this way.
fn is_exact_json(cell: &[u8], Scratch { bson, text }: &mut Scratch) -> bool {
    bson.clear();
    text.clear();
    let json = simdutf8::basic::from_utf8(cell).ok().filter(|json| json.starts_with(['[', '{']));
    json.and_then(|json| parse::value_into(bson, json).ok()).is_some_and(|kind| {
        json::write(text, Value { kind, bytes: bson }, Flavor::Relaxed).is_ok() && text == cell
    })
}

/// Appends the cell as a value of this type, if it is one.
#[inline]
pub fn write(kind: &CellType, cell: &[u8], habits: Habits, out: &mut Vec<u8>) -> Option<Kind> {
    if *kind == CellType::Text {
        return Some(exact::string(out, cell));
    }
    let cell = cell.trim_ascii();
    let text = || simdutf8::basic::from_utf8(cell).ok();
    Some(match kind {
        CellType::Text => return None,
        CellType::Int32 => put(out, Kind::Int32, i32::try_from(integer(cell)?).ok()?.to_le_bytes()),
        CellType::Int64 => put(out, Kind::Int64, integer(cell)?.to_le_bytes()),
        CellType::Bool => {
            let words = [("no", false), ("yes", true), ("0", false), ("1", true)];
            let word = || words.iter().find(|(word, _)| cell.eq_ignore_ascii_case(word.as_bytes()));
            put(out, Kind::Boolean, [boolean(cell).or_else(|| Some(word()?.1))?.into()])
        }
        CellType::Double | CellType::Decimal
            if habits.commas != Commas::NotPoints && cell.contains(&b',') =>
        {
            let (whole, fraction) = text()?
                .split_once(',')
                .filter(|(_, fraction)| fraction.len() != 3 || habits.commas == Commas::Decimal)?;
            return write(kind, [whole, fraction].join(".").as_bytes(), Habits::default(), out);
        }
        CellType::Double => put(out, Kind::Double, text()?.parse::<f64>().ok()?.to_le_bytes()),
        CellType::Decimal => return parse::decimal_into(out, text()?),
        CellType::Date(None) => {
            let spelt = || match (dates::readings(cell), habits.is_month_first) {
                (readings, Some(is_month_first)) => readings[usize::from(is_month_first)],
                ([one, other], None) => one.filter(|_| one == other),
            };
            put(out, Kind::DateTime, parse::date(text()?).or_else(spelt)?.to_le_bytes())
        }
        CellType::Date(Some(format)) => {
            put(out, Kind::DateTime, dates::in_format(text()?, format)?.to_le_bytes())
        }
        CellType::ObjectId => put(out, Kind::ObjectId, text::parse_object_id(cell)?),
        CellType::Uuid => exact::uuid(out, uuid::Uuid::try_parse_ascii(cell).ok()?.as_bytes()),
        CellType::Json => parse::value_into(out, text()?).ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_type_bits_match_the_golden_file() {
        let cells = [
            "true",
            "1",
            "3000000000",
            "1.5",
            "1.50",
            "2026-01-02",
            "13/01/2026",
            "01/13/2026",
            "1,5",
            "1,500",
            "000102030405060708090a0b",
            "[1]",
            "text",
        ];
        let encode = |cell: &str| {
            let mut fits = Fits::ALL;
            fits.admit(cell.as_bytes(), &mut Scratch::default());
            fits.0.to_be_bytes().to_vec()
        };
        crate::golden::assert_encodings("csv-type-bits.txt", cells.map(encode));
    }
}
