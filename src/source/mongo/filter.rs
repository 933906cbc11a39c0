//! Writes a key range as a MongoDB filter.
//!
//! `$gt` and `$lt` match within one type bracket only, while a sort runs across them all. So a
//! range becomes one condition for each bracket that it touches.

use crate::mongo::{all_of, any_of, compare_in_document, find_safe_bounds};
use crate::source::KeyRange;
use crate::source::range::Bound;
use crate::value::{OwnedDoc, OwnedValue, Typed, Value};

/// The type brackets, in sort order. NaN has its own, since it compares with no other number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Bracket {
    MinKey,
    Null,
    NaN,
    Number,
    String,
    Document,
    Binary,
    ObjectId,
    Bool,
    Date,
    Timestamp,
    Regex,
    DbPointer,
    Code,
    CodeWithScope,
    MaxKey,
}

use Bracket as B;

#[rustfmt::skip]
const BRACKETS: [Bracket; 16] = [
    B::MinKey, B::Null, B::NaN, B::Number, B::String, B::Document, B::Binary, B::ObjectId, B::Bool,
    B::Date, B::Timestamp, B::Regex, B::DbPointer, B::Code, B::CodeWithScope, B::MaxKey,
];

impl Bracket {
    fn of(value: Value) -> Self {
        match value.typed() {
            Typed::MinKey => B::MinKey,
            Typed::Null | Typed::Undefined => B::Null,
            Typed::Double(number) if number.is_nan() => B::NaN,
            Typed::Decimal(number) if number.bytes()[15] & 0x7c == 0x7c => B::NaN,
            Typed::Double(_) | Typed::Int32(_) | Typed::Int64(_) | Typed::Decimal(_) => B::Number,
            Typed::String(_) | Typed::Symbol(_) => B::String,
            Typed::Document(_) | Typed::Array(_) => B::Document,
            Typed::Binary { .. } => B::Binary,
            Typed::ObjectId(_) => B::ObjectId,
            Typed::Bool(_) => B::Bool,
            Typed::Date(_) => B::Date,
            Typed::Timestamp { .. } => B::Timestamp,
            Typed::Regex { .. } => B::Regex,
            Typed::DbPointer { .. } => B::DbPointer,
            Typed::Code(_) => B::Code,
            Typed::CodeWithScope { .. } => B::CodeWithScope,
            Typed::MaxKey => B::MaxKey,
        }
    }

    fn has_one_value(self) -> bool {
        matches!(self, B::MinKey | B::Null | B::NaN | B::MaxKey)
    }

    /// Conditions that together match the whole bracket.
    fn whole(self) -> Vec<OwnedDoc> {
        let of_type = |name: &str| OwnedDoc::of("$type", name);
        vec![match self {
            // Also matches a missing field.
            B::Null => return vec![OwnedDoc::of("$eq", Value::NULL), of_type("undefined")],
            B::NaN => OwnedDoc::of("$eq", f64::NAN),
            B::Number => OwnedDoc::of("$gte", f64::NEG_INFINITY),
            B::String => OwnedDoc::of("$gte", ""),
            B::MinKey => of_type("minKey"),
            B::Document => of_type("object"),
            B::Binary => of_type("binData"),
            B::ObjectId => of_type("objectId"),
            B::Bool => of_type("bool"),
            B::Date => of_type("date"),
            B::Timestamp => of_type("timestamp"),
            B::Regex => of_type("regex"),
            B::DbPointer => of_type("dbPointer"),
            B::Code => of_type("javascript"),
            B::CodeWithScope => of_type("javascriptWithScope"),
            B::MaxKey => of_type("maxKey"),
        }]
    }
}

/// The conditions that keep `field` in `range`: none if it has no bounds.
pub fn within(field: &str, range: &KeyRange) -> Option<OwnedDoc> {
    let bracket = |bound: &Bound| Bracket::of(bound.key.value());
    let lowest = range.lower.iter().map(bracket).max();
    let highest = range.upper.iter().map(bracket).min();
    lowest.or(highest)?;
    let touched = lowest.unwrap_or(B::MinKey)..=highest.unwrap_or(B::MaxKey);
    let mut alternatives = Vec::new();
    for current in BRACKETS.into_iter().filter(|current| touched.contains(current)) {
        let lower = range.lower.iter().map(|bound| (bound, ["$gt", "$gte"]));
        let upper = range.upper.iter().map(|bound| (bound, ["$lt", "$lte"]));
        let bounds: Vec<(&Bound, &str)> = lower
            .chain(upper)
            .filter(|(bound, _)| bracket(bound) == current)
            .map(|(bound, operators)| (bound, operators[usize::from(bound.inclusive)]))
            .collect();
        if bounds.is_empty() || current.has_one_value() {
            if bounds.iter().all(|(bound, _)| bound.inclusive) {
                alternatives.extend(current.whole().into_iter().map(|is| OwnedDoc::of(field, is)));
            }
        } else {
            alternatives.push(bounded(field, current, &bounds));
        }
    }
    Some(any_of(field, alternatives))
}

fn bounded(field: &str, bracket: Bracket, bounds: &[(&Bound, &str)]) -> OwnedDoc {
    if bracket == B::Regex {
        // A query cannot compare with a regex, but an expression can.
        let comparisons = bounds.iter().map(|(bound, operator)| {
            let literal = OwnedDoc::of("$literal", bound.key.value());
            let operands = [format!("${field}").as_str().into(), OwnedValue::from(literal)];
            OwnedDoc::of("$expr", OwnedDoc::of(operator, OwnedValue::array(operands)))
        });
        let is_regex = OwnedDoc::of(field, OwnedDoc::of("$type", "regex"));
        return all_of(comparisons.chain([is_regex]));
    }
    // A document cannot repeat an operator, so a repeat starts the next one.
    let (mut groups, mut exact_comparisons) = (Vec::<OwnedDoc>::new(), Vec::new());
    for &(bound, operator) in bounds {
        let mut value = bound.key.0.clone();
        if let Some([low, high]) = find_safe_bounds(value.value()) {
            exact_comparisons.push(compare_in_document(field, operator, value.value()));
            value = if operator.starts_with("$gt") { low } else { high }.into();
        }
        let open = groups.pop_if(|group| group.doc().get(operator).is_none());
        groups.push(open.unwrap_or_default().with(operator, value));
    }
    all_of(groups.into_iter().map(|group| OwnedDoc::of(field, group)).chain(exact_comparisons))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::identity::Key;
    use crate::value::parse;

    fn value(text: &str) -> OwnedValue {
        parse::value(text, None).unwrap()
    }

    fn between(lower: &str, upper: &str) -> OwnedValue {
        let range = KeyRange::all().above(&Key(value(lower))).up_to(&Key(value(upper)));
        within("k", &range).unwrap().into()
    }

    #[test]
    fn a_range_within_one_type_is_one_plain_condition() {
        assert_eq!(between("1", "9.5"), value("{k: {$gt: 1, $lte: 9.5}}"));
    }

    #[test]
    fn a_range_goes_on_through_later_types() {
        let expected = "{$or: [{k: {$gt: 1}}, {k: {$gte: ''}}, {k: {$lte: {a: 1}}}]}";
        assert_eq!(between("1", "{a: 1}"), value(expected));
    }

    #[test]
    fn a_range_that_ends_before_it_starts_matches_nothing() {
        assert_eq!(between("'a'", "1"), value("{k: {$in: []}}"));
        assert_eq!(between("null", "null"), value("{k: {$in: []}}"));
    }
}
