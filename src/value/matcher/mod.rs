//! Decides whether a document matches a query, as MongoDB 8.0 does, for sources with no server.

mod path;
mod pattern;

use std::cmp::Ordering::{self, Equal, Greater, Less};

use super::{Doc, Kind, OwnedValue, Typed, Value, order};
use path::Path;
use pattern::Pattern;

const SUPPORTED: &str =
    "$eq, $ne, $gt, $gte, $lt, $lte, $in, $nin, $exists, $regex, $options, $and, $or and $not";

#[derive(Clone, Debug)]
pub struct Matcher(Condition);

impl Matcher {
    /// Refuses what a server would refuse, and any operator that is not implemented, by name.
    pub fn new(query: Doc) -> Result<Self, String> {
        Condition::of_query(query).map(Self)
    }

    pub fn matches(&self, doc: Doc) -> bool {
        self.0.holds(doc)
    }
}

#[derive(Clone, Debug)]
enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    /// Some value at the path passes the test.
    Field(Path, Test),
}

#[derive(Clone, Debug)]
enum Test {
    /// The value compares to the operand in one of these ways.
    Compare(&'static [Ordering], OwnedValue),
    /// The value equals one of these, which are sorted.
    In(Vec<OwnedValue>),
    Regex(Pattern),
    Exists,
}

impl Condition {
    fn holds(&self, doc: Doc) -> bool {
        match self {
            Self::All(conditions) => conditions.iter().all(|condition| condition.holds(doc)),
            Self::Any(conditions) => conditions.iter().any(|condition| condition.holds(doc)),
            Self::Not(condition) => !condition.holds(doc),
            Self::Field(path, test) => path.any(doc, &|value| test.passes(value)),
        }
    }

    fn of_query(query: Doc) -> Result<Self, String> {
        let conditions = query.fields().map(|(name, value)| match name {
            b"$and" => Self::of_branches("$and", value).map(Self::All),
            b"$or" => Self::of_branches("$or", value).map(Self::Any),
            _ if is_operator(name) => Err(refusal(name)),
            _ => Self::of_field(&Path::new(name), value),
        });
        conditions.collect::<Result<_, _>>().map(Self::All)
    }

    fn of_branches(operator: &str, value: Value) -> Result<Vec<Self>, String> {
        let misuse = || format!("`{operator}` needs an array of one or more queries");
        let branches = value.as_array().filter(|array| !array.is_empty()).ok_or_else(misuse)?;
        branches
            .values()
            .map(|query| Self::of_query(query.as_document().ok_or_else(misuse)?))
            .collect()
    }

    fn of_field(path: &Path, value: Value) -> Result<Self, String> {
        let test = match (value.typed(), operators(value)) {
            (_, Some(operators)) => return Self::of_operators(path, operators),
            (Typed::Regex { pattern, flags }, _) => Test::Regex(Pattern::new(pattern, flags)?),
            _ => Test::Compare(&[Equal], operand(value)?),
        };
        Ok(Self::Field(path.clone(), test))
    }

    fn of_operators(path: &Path, operators: Doc) -> Result<Self, String> {
        let field = |test| Self::Field(path.clone(), test);
        let mut all = Vec::new();
        for (name, value) in operators.fields() {
            let compare = |accepted| match value.kind {
                Kind::RegularExpression if name != b"$eq" => Err(format!(
                    "`{}` cannot take a regular expression: use $regex or $not",
                    String::from_utf8_lossy(name)
                )),
                _ => Ok(field(Test::Compare(accepted, operand(value)?))),
            };
            all.push(match name {
                b"$eq" => compare(&[Equal])?,
                b"$ne" => compare(&[Equal])?.negated(),
                b"$gt" => compare(&[Greater])?,
                b"$gte" => compare(&[Greater, Equal])?,
                b"$lt" => compare(&[Less])?,
                b"$lte" => compare(&[Less, Equal])?,
                b"$in" => Self::of_list("$in", path, value)?,
                b"$nin" => Self::of_list("$nin", path, value)?.negated(),
                b"$exists" if is_true(value) => field(Test::Exists),
                b"$exists" => field(Test::Exists).negated(),
                b"$regex" => field(Test::Regex(regex(value, operators.get("$options"))?)),
                b"$options" if operators.get("$regex").is_some() => continue,
                b"$options" => return Err("`$options` needs a `$regex` beside it".into()),
                b"$not" => Self::of_negated(path, value)?.negated(),
                b"$and" | b"$or" => {
                    let name = String::from_utf8_lossy(name);
                    return Err(format!("`{name}` joins whole queries: move it out of the field"));
                }
                _ => return Err(refusal(name)),
            });
        }
        Ok(Self::All(all))
    }

    fn of_list(operator: &str, path: &Path, list: Value) -> Result<Self, String> {
        let list = list.as_array().ok_or_else(|| format!("`{operator}` needs an array"))?;
        let (mut values, mut any) = (Vec::new(), Vec::new());
        for item in list.values() {
            match item.kind {
                Kind::RegularExpression => any.push(Self::of_field(path, item)?),
                _ if operators(item).is_some() => {
                    return Err(format!("`{operator}` takes values, not operators"));
                }
                _ => values.push(operand(item)?),
            }
        }
        values.sort_by(|a, b| order::compare(a.value(), b.value()));
        any.push(Self::Field(path.clone(), Test::In(values)));
        Ok(Self::Any(any))
    }

    fn of_negated(path: &Path, value: Value) -> Result<Self, String> {
        if value.kind != Kind::RegularExpression && operators(value).is_none() {
            return Err(
                "`$not` needs operators or a regular expression; for a value, use $ne".into()
            );
        }
        Self::of_field(path, value)
    }

    fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }
}

impl Test {
    /// `found` is nothing where the field is missing, which comparisons take for null.
    fn passes(&self, found: Option<Value>) -> bool {
        let value = found.unwrap_or(Value::NULL);
        match self {
            Self::Compare(accepted, operand) => {
                relation(value, operand.value()).is_some_and(|order| accepted.contains(&order))
            }
            Self::In(values) => {
                values.binary_search_by(|known| order::compare(known.value(), value)).is_ok()
            }
            Self::Regex(pattern) => pattern.matches(value),
            Self::Exists => found.is_some(),
        }
    }
}

/// Unlike a sort, a query relates only values of one type bracket, and NaN only to itself.
fn relation(value: Value, operand: Value) -> Option<Ordering> {
    let related = matches!(operand.kind, Kind::MinKey | Kind::MaxKey)
        || order::rank(value.kind) == order::rank(operand.kind)
            && order::is_nan(value) == order::is_nan(operand);
    related.then(|| order::compare(value, operand))
}

fn operand(value: Value) -> Result<OwnedValue, String> {
    match value.kind {
        Kind::Undefined => Err("a query cannot compare with `undefined`: use null".into()),
        _ => Ok(value.into()),
    }
}

fn regex(value: Value, options: Option<Value>) -> Result<Pattern, String> {
    let options = options.map_or(Some(""), Value::as_str).ok_or("`$options` needs a string")?;
    match value.typed() {
        Typed::String(pattern) | Typed::Regex { pattern, flags: b"" } => {
            Pattern::new(pattern, options.as_bytes())
        }
        Typed::Regex { pattern, flags } if options.is_empty() => Pattern::new(pattern, flags),
        Typed::Regex { .. } => Err("give flags in `$regex` or in `$options`, not both".into()),
        _ => Err("`$regex` needs a string or a regular expression".into()),
    }
}

/// The value as a document of operators, if it is one. Its first field decides.
fn operators(value: Value<'_>) -> Option<Doc<'_>> {
    value.as_document().filter(|doc| doc.fields().next().is_some_and(|(name, _)| is_operator(name)))
}

/// The fields of a DBRef only look like operators.
pub(super) fn is_operator(name: &[u8]) -> bool {
    name.starts_with(b"$") && !matches!(name, b"$ref" | b"$id" | b"$db")
}

fn is_true(value: Value) -> bool {
    order::is_nonzero(value).unwrap_or_else(|| {
        !matches!(value.typed(), Typed::Bool(false) | Typed::Null | Typed::Undefined)
    })
}

fn refusal(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(name);
    if SUPPORTED.split([',', ' ']).any(|supported| supported == name) && name.starts_with('$') {
        format!("`{name}` applies to a field: write {{ field: {{ {name}: … }} }}")
    } else {
        format!("`{name}` is not supported here; the supported operators are {SUPPORTED}")
    }
}

#[cfg(test)]
mod tests;
