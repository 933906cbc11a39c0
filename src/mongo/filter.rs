//! Joins conditions into filters.

use crate::value::{Kind, OwnedDoc, OwnedValue, Value, order};

/// An index decodes a decimal between 2^53 + 1 and 2^53 + 2 as one less. A bound or an `$in` value
/// from 2^53 to 2^53 + 2 then makes the scan loop forever, or fails an assertion that ends the server.
const MISDECODED_RANGES: [[i64; 2]; 2] = [[1 << 53, (1 << 53) + 2], [-(1 << 53) - 2, -(1 << 53)]];

/// If `value` must not be an index bound, the bounds around it that can be.
pub fn find_safe_bounds(value: Value) -> Option<[i64; 2]> {
    let is_number = matches!(value.kind, Kind::Int64 | Kind::Double | Kind::Decimal128);
    let compare = |bound: i64| order::compare(value, OwnedValue::from(bound).value());
    let mut ranges = MISDECODED_RANGES.into_iter().filter(|_| is_number);
    let [low, high] = ranges.find(|&[low, high]| compare(low).is_ge() && compare(high).is_le())?;
    Some([low - 1, high + 1])
}

/// Compares `field` with `value` in the document itself, which no index can do for the server.
pub fn compare_in_document(field: &str, operator: &str, value: Value) -> OwnedDoc {
    let operands = [format!("${field}").as_str().into(), OwnedValue::from(value)];
    let ordering = OwnedDoc::of("$cmp", OwnedValue::array(operands));
    OwnedDoc::of(
        "$expr",
        OwnedDoc::of(operator, OwnedValue::array([ordering.into(), OwnedValue::from(0)])),
    )
}

/// Matches any of `values` as a literal.
pub fn one_of(field: &str, mut values: Vec<OwnedValue>) -> OwnedDoc {
    let mut misdecoded = Vec::new();
    values.retain(|value| {
        let Some([low, high]) = find_safe_bounds(value.value()) else { return true };
        let range = OwnedDoc::of(field, OwnedDoc::of("$gte", low).with("$lte", high));
        misdecoded.push(all_of([range, compare_in_document(field, "$eq", value.value())]));
        false
    });
    // `$in` would take a regex as a pattern, and refuses a document that starts with `$`.
    let is_special = |value: &OwnedValue| {
        let first_name = value.value().as_document().and_then(|doc| Some(doc.fields().next()?.0));
        value.kind == Kind::RegularExpression
            || first_name.is_some_and(|name| name.starts_with(b"$"))
    };
    let (special, plain): (Vec<_>, Vec<_>) = values.into_iter().partition(is_special);
    let plain = OwnedDoc::of("$in", OwnedValue::array(plain));
    let conditions = special.into_iter().map(|value| OwnedDoc::of("$eq", value)).chain([plain]);
    any_of(field, conditions.map(|is| OwnedDoc::of(field, is)).chain(misdecoded).collect())
}

pub fn any_of(field: &str, mut alternatives: Vec<OwnedDoc>) -> OwnedDoc {
    match alternatives.len() {
        0 => one_of(field, Vec::new()),
        1 => alternatives.swap_remove(0),
        _ => OwnedDoc::of("$or", OwnedValue::array(alternatives)),
    }
}

pub fn all_of(conditions: impl IntoIterator<Item = OwnedDoc>) -> OwnedDoc {
    let mut conditions: Vec<OwnedDoc> = conditions.into_iter().collect();
    match conditions.len() {
        0 | 1 => conditions.pop().unwrap_or_default(),
        _ => OwnedDoc::of("$and", OwnedValue::array(conditions)),
    }
}
