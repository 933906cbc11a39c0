//! Queries and updates with `@{field}` placeholders.
//!
//! Invariant: a record's value is only ever data. It is put into parsed BSON, never into text that
//! is then parsed, and it is quoted wherever the server would read it as an operator or a path.

mod compile;

use super::{Doc, Kind, OwnedDoc, OwnedValue, Value, build, shell};

pub use compile::Role;

pub struct Template(Node);

enum Node {
    Constant(OwnedValue),
    /// A field's typed value.
    Field(String, Quoting),
    /// A string with fields' text in it.
    Text(Text, Quoting),
    Document(Vec<(Text, Node)>),
    Array(Vec<Node>),
}

/// Literal pieces, with the path of a field between each two.
#[derive(Clone)]
pub struct Text(Vec<String>);

/// How a value is kept from meaning something at its place.
#[derive(Clone, Copy, PartialEq)]
enum Quoting {
    None,
    /// A document or a regex would be a condition.
    Equality,
    /// In a list for `$in` and its kin, where they cannot be quoted.
    Member,
    /// A document would be modifiers for `$push`.
    Each,
    /// In an expression, even a string can be a path.
    Literal,
    Pattern,
}

/// Why a record does not fit a template.
#[derive(Debug, PartialEq)]
pub struct Unfit {
    pub field: String,
    pub what: &'static str,
}

const MISSING: &str = "a template names this field, and the record does not have it";

impl Template {
    /// With `is_strict`, a missing field is an error. Otherwise it stands for null.
    pub fn fill(&self, record: Doc, is_strict: bool) -> Result<OwnedValue, Unfit> {
        self.0.fill(record, is_strict)
    }

    /// Whether it is a query with no condition in it.
    pub fn matches_everything(&self) -> bool {
        self.0.matches_everything()
    }

    /// Whether it is update operators or a pipeline, rather than a whole document.
    pub fn is_update(&self) -> bool {
        match &self.0 {
            Node::Document(fields) => fields.iter().any(|(name, _)| name.0[0].starts_with('$')),
            other => matches!(other, Node::Array(_)),
        }
    }
}

impl Node {
    fn matches_everything(&self) -> bool {
        let Self::Document(fields) = self else { return false };
        fields.iter().all(|(name, node)| match (name.0[0].as_str(), node) {
            ("$and", Self::Array(queries)) => queries.iter().all(Self::matches_everything),
            ("$or", Self::Array(queries)) => queries.iter().any(Self::matches_everything),
            (name, _) => name == "$comment",
        })
    }

    fn fill(&self, record: Doc, is_strict: bool) -> Result<OwnedValue, Unfit> {
        Ok(match self {
            Self::Constant(value) => value.clone(),
            Self::Field(path, quoting) => {
                let value = find(record, path)
                    .or_else(|missing| if is_strict { Err(missing) } else { Ok(Value::NULL) })?;
                quoting.apply(value).map_err(|what| Unfit { field: path.clone(), what })?
            }
            Self::Text(text, quoting) => {
                let escape = |piece: String| {
                    Ok(if *quoting == Quoting::Pattern { regex::escape(&piece) } else { piece })
                };
                let string = OwnedValue::from(text.fill(record, escape)?.as_str());
                if *quoting == Quoting::Literal {
                    OwnedDoc::of("$literal", string).into()
                } else {
                    string
                }
            }
            Self::Array(items) => OwnedValue::array(
                items
                    .iter()
                    .map(|item| item.fill(record, is_strict))
                    .collect::<Result<Vec<_>, _>>()?,
            ),
            Self::Document(fields) => {
                let mut bytes = Vec::new();
                build::document(&mut bytes, |out| {
                    fields.iter().try_for_each(|(name, node)| {
                        let name = name.fill(record, as_part_of_a_name)?;
                        node.fill(record, is_strict)
                            .map(|value| build::field(out, name, value.value()))
                    })
                })?;
                OwnedValue { kind: Kind::EmbeddedDocument, bytes }
            }
        })
    }
}

impl Text {
    pub fn is_constant(&self) -> bool {
        self.0.len() == 1
    }

    /// `admit` may change or refuse each field's text.
    pub fn fill(
        &self,
        record: Doc,
        admit: impl Fn(String) -> Result<String, &'static str>,
    ) -> Result<String, Unfit> {
        let mut filled = String::new();
        for (place, piece) in self.0.iter().enumerate() {
            if place % 2 == 0 {
                filled += piece;
                continue;
            }
            let value = find(record, piece)?;
            let spelt = match (value.kind, value.as_str()) {
                (Kind::String, None) => Err("the text is not valid UTF-8"),
                _ => Ok(shell::unquoted(value)),
            };
            filled +=
                &spelt.and_then(&admit).map_err(|what| Unfit { field: piece.clone(), what })?;
        }
        Ok(filled)
    }
}

pub fn as_part_of_a_name(piece: String) -> Result<String, &'static str> {
    if piece.is_empty() || piece.contains(['$', '.', '\0']) {
        return Err("the value goes into a name, and is empty or has a `$` or a dot");
    }
    Ok(piece)
}

impl Quoting {
    fn apply(self, value: Value) -> Result<OwnedValue, &'static str> {
        let is_active =
            |value: Value| matches!(value.kind, Kind::EmbeddedDocument | Kind::RegularExpression);
        let is_condition = |value: Value| {
            let has_operator = |doc: Doc| doc.fields().any(|(name, _)| name.starts_with(b"$"));
            value.kind == Kind::RegularExpression || value.as_document().is_some_and(has_operator)
        };
        Ok(match self {
            Self::Equality if is_active(value) => OwnedDoc::of("$eq", value).into(),
            Self::Each if is_active(value) => {
                OwnedDoc::of("$each", OwnedValue::array([value])).into()
            }
            Self::Literal => OwnedDoc::of("$literal", value).into(),
            Self::Member
                if is_condition(value)
                    || value.as_array().is_some_and(|list| list.values().any(is_condition)) =>
            {
                return Err("the value would be taken as a condition, not as data");
            }
            Self::Pattern => regex::escape(
                value.as_str().ok_or("the value goes into a pattern, and is not text")?,
            )
            .as_str()
            .into(),
            _ => value.into(),
        })
    }
}

/// The field of this very name, else the one that it is a dotted path to.
fn find<'a>(record: Doc<'a>, path: &str) -> Result<Value<'a>, Unfit> {
    let found = record.get(path).or_else(|| record.find(path));
    found.ok_or_else(|| Unfit { field: path.to_owned(), what: MISSING })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::parse::{self, Clock};

    fn clock() -> Clock {
        Clock { now: chrono::Utc::now(), zone: chrono_tz::UTC }
    }

    fn fill(role: Role, template: &str, record: &str) -> Result<String, Unfit> {
        let template = Template::parse(template, ("@{", "}"), role, clock()).unwrap();
        let record = parse::value(record, Some(clock())).unwrap();
        template.fill(Doc::new(&record.bytes), true).map(|value| shell::display(value.value()))
    }

    #[track_caller]
    fn assert_fills(role: Role, template: &str, record: &str, expected: &str) {
        let expected = shell::display(parse::value(expected, Some(clock())).unwrap().value());
        assert_eq!(fill(role, template, record), Ok(expected));
    }

    #[test]
    fn a_placeholder_is_a_typed_value_outside_quotes_and_text_inside_them() {
        let record = r#"{n: 5, tags: [1, {a: 2}], who: {name: 'O"Neil'}}"#;
        let template =
            r#"{n: @{n}, s: "@{n}", tags: @{tags}, hi: 'to @{who.name}!', "by.@{n}": 1}"#;
        let expected = r#"{n: 5, s: "5", tags: [1, {a: 2}], hi: 'to O"Neil!', "by.5": 1}"#;
        assert_fills(Role::Value, template, record, expected);
    }

    #[test]
    fn a_value_is_never_an_operator() {
        let record = "{k: {$ne: null}, r: /./, p: '$secret', dot: 'a.*'}";
        assert_fills(
            Role::Query,
            "{k: @{k}, $or: [{r: @{r}}]}",
            record,
            "{k: {$eq: {$ne: null}}, $or: [{r: {$eq: /./}}]}",
        );
        assert_fills(
            Role::Query,
            "{$expr: {$eq: ['$a', '@{p}']}}",
            record,
            "{$expr: {$eq: ['$a', {$literal: '$secret'}]}}",
        );
        assert_fills(Role::Query, "{a: {$regex: '^@{dot}'}}", record, r"{a: {$regex: '^a\\.\\*'}}");
        assert_fills(
            Role::Value,
            "{$push: {a: @{k}}, $pull: {b: @{k}}}",
            record,
            "{$push: {a: {$each: [{$ne: null}]}}, $pull: {b: {$eq: {$ne: null}}}}",
        );
        assert_fills(
            Role::Value,
            "[{$set: {a: @{p}}}]",
            record,
            "[{$set: {a: {$literal: '$secret'}}}]",
        );
        for template in ["{a: {$in: [@{r}]}}", "{'@{p}': 1}", "{a: @{absent}}"] {
            assert!(fill(Role::Query, template, record).is_err(), "{template}");
        }
    }

    #[test]
    fn a_place_where_a_value_could_only_be_syntax_is_refused() {
        for template in [
            "@{q}",
            "{$or: [@{q}]}",
            "{a: {$not: @{q}}}",
            "{$where: 'this.a == @{q}'}",
            "{a: {$elemMatch: @{q}}}",
        ] {
            assert!(
                Template::parse(template, ("@{", "}"), Role::Query, clock()).is_err(),
                "{template}"
            );
        }
    }
}
