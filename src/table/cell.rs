//! A value in the form that its column holds, and whether a given value has such a form.

use super::number::{Exact, is_negative_zero};
use super::shape::Class;
use super::{Rules, Type};
use crate::value::json::{self, Flavor, InvalidText};
use crate::value::{Typed, Value, text};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    Null,
    Bool(bool),
    Integer(i64),
    Double(f64),
    /// The number times 10^`scale`.
    Decimal {
        scaled: i128,
        scale: u8,
    },
    /// Valid UTF-8. Also JSON, and a decimal of any size.
    Text(&'a [u8]),
    Uuid([u8; 16]),
    Binary(&'a [u8]),
    /// Milliseconds since 1970.
    Timestamp(i64),
    /// Starts a struct, whose fields follow, or a list, whose items follow until `End`.
    Start,
    End,
}

/// `None` if a column of this type cannot hold the value exactly. `scratch` may hold the result.
#[inline]
pub fn fit<'a>(
    value: Value<'a>,
    kind: &Type,
    rules: &Rules,
    scratch: &'a mut Vec<u8>,
) -> Result<Option<Cell<'a>>, InvalidText> {
    scratch.clear();
    Ok(match (kind, value.typed()) {
        (_, Typed::Null) => Some(Cell::Null),
        (Type::Text | Type::AnyText, Typed::String(string)) => {
            if !string.is_ascii() && simdutf8::basic::from_utf8(string).is_err() {
                return Err(InvalidText::default());
            }
            (rules.holds_zero_bytes || memchr::memchr(0, string).is_none())
                .then_some(Cell::Text(string))
        }
        (Type::Bool, Typed::Bool(flag)) => Some(Cell::Bool(flag)),
        (&Type::Integer { bits }, _) => {
            let whole = match value.typed() {
                Typed::Int32(_) | Typed::Int64(_) => value.as_whole_number(),
                _ => Exact::of(value).and_then(|number| number.at_scale(0)?.try_into().ok()),
            };
            whole.filter(|whole| matches!(whole >> (bits - 1), 0 | -1)).map(Cell::Integer)
        }
        (Type::Double, _) => double(value, rules).map(Cell::Double),
        (Type::Float, _) => {
            let reads_back = |number: &f64| {
                (*number as f32).to_string().parse() == Ok(*number) || number.is_nan()
            };
            double(value, rules).filter(reads_back).map(Cell::Double)
        }
        (&Type::Decimal { precision, scale }, _) => {
            let fits = |scaled: &i128| {
                10_u128.checked_pow(precision.into()).is_none_or(|max| scaled.unsigned_abs() < max)
            };
            let scaled = Exact::of(value).and_then(|number| number.at_scale(scale.into()));
            scaled.filter(fits).map(|scaled| Cell::Decimal { scaled, scale })
        }
        (Type::Numeric, _) => (Exact::of(value).is_some() && text::bare(scratch, value))
            .then_some(Cell::Text(scratch)),
        (Type::ObjectId, Typed::ObjectId(id)) => {
            text::object_id(scratch, id);
            Some(Cell::Text(scratch))
        }
        (Type::Uuid, Typed::Binary { subtype: text::UUID_SUBTYPE, bytes }) => {
            bytes.try_into().ok().map(Cell::Uuid)
        }
        (Type::Binary, Typed::Binary { subtype: 0, bytes }) => Some(Cell::Binary(bytes)),
        (Type::Timestamp { step }, Typed::Date(millis)) => {
            (rules.dates.contains(&millis) && millis % step == 0).then_some(Cell::Timestamp(millis))
        }
        (Type::AnyText, _) if text::bare(scratch, value) => Some(Cell::Text(scratch)),
        (Type::AnyText | Type::Json, _) => json_cell(value, rules, scratch)?,
        _ => None,
    })
}

#[inline]
fn double(value: Value, rules: &Rules) -> Option<f64> {
    const EXACT: u64 = 1 << f64::MANTISSA_DIGITS;
    let Typed::Double(number) = value.typed() else {
        return match value.as_whole_number() {
            Some(whole) => (whole.unsigned_abs() <= EXACT).then_some(whole as f64),
            None if Class::of(value) == Some(Class::Decimal) => Exact::of(value)?.to_double(),
            None => None,
        };
    };
    let is_held = match number {
        _ if number.is_nan() => rules.holds_nan,
        _ if number.is_infinite() => rules.holds_infinity,
        _ => rules.holds_negative_zero || !is_negative_zero(number),
    };
    is_held.then_some(number)
}

fn json_cell<'a>(
    value: Value,
    rules: &Rules,
    scratch: &'a mut Vec<u8>,
) -> Result<Option<Cell<'a>>, InvalidText> {
    json::write(scratch, value, Flavor::Relaxed)?;
    // A database that parses its JSON would drop this sign from a bare number.
    if !rules.json_holds_negative_zero
        && memchr::memmem::find_iter(scratch, b"-0.0")
            .any(|at| !scratch.get(at + 4).is_some_and(u8::is_ascii_digit))
    {
        scratch.clear();
        json::write(scratch, value, Flavor::Canonical)?;
    }
    let is_held = rules.holds_zero_bytes || memchr::memmem::find(scratch, br"\u0000").is_none();
    Ok(is_held.then_some(Cell::Text(scratch)))
}
