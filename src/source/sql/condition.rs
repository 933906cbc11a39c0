//! Ranges of keys and lists of ids as a `WHERE` clause, in which null is the lowest value.

use super::cell::Reading;
use super::layout::{Field, Layout};
use super::literal::Literals;
use super::session::Statement;
use crate::batch::ByteList;
use crate::error::{Error, Result};
use crate::identity::Identity;
use crate::identity::format_key;
use crate::job::SqlDialect;
use crate::source::KeyRange;
use crate::value::{Kind, Value};

/// Rows by whether the first column of their key is null.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Whole,
    Nulls,
    Values,
}

pub struct Conditions<'a> {
    dialect: SqlDialect,
    layout: &'a Layout,
    literals: Literals,
}

/// A column beside the value that it is compared with.
struct Term {
    column: String,
    is_nullable: bool,
    /// `None` is null.
    value: Option<String>,
}

impl<'a> Conditions<'a> {
    pub fn new(dialect: SqlDialect, layout: &'a Layout) -> Self {
        Self { dialect, layout, literals: Literals::new(dialect) }
    }

    pub fn into_statement(self, sql: String) -> Statement {
        Statement { sql, parameters: self.literals.parameters }
    }

    /// Empty, or the clause with a space before it.
    pub fn clause(
        &mut self,
        range: &KeyRange,
        part: Part,
        only: Option<&ByteList>,
    ) -> Result<String> {
        let key: Vec<&Field> = self.layout.key_columns().collect();
        let mut all = Vec::new();
        match (part, key.first()) {
            (Part::Nulls, Some(first)) => all.push(format!("{} IS NULL", first.quoted)),
            (Part::Values, Some(first)) => all.push(format!("{} IS NOT NULL", first.quoted)),
            _ => {}
        }
        for (bounds, sign) in [(&range.lower, '>'), (&range.upper, '<')] {
            for bound in bounds {
                let mut terms = self.terms(&key, bound.key.value())?;
                if let (Part::Values, Some(first)) = (part, terms.first_mut()) {
                    first.is_nullable = false;
                }
                all.push(self.bound(&terms, sign, bound.inclusive));
            }
        }
        if let Some(identities) = only {
            all.push(self.one_of(identities)?);
        }
        Ok(if all.is_empty() { String::new() } else { format!(" WHERE {}", all.join(" AND ")) })
    }

    fn terms(&mut self, columns: &[&Field], key: Value) -> Result<Vec<Term>> {
        let term = |column: &&Field| {
            let value = match column.part_of(key, columns.len()) {
                Some(value) if value.kind == Kind::Null => None,
                value => Some(
                    value
                        .and_then(|value| self.literals.spell(value, &column.natural))
                        .ok_or_else(|| {
                            misfit(format_key(key, self.layout.hides_keys), columns)
                                .at(&self.layout.place)
                        })?,
                ),
            };
            Ok(Term { column: compared(column), is_nullable: column.is_nullable, value })
        };
        columns.iter().map(term).collect()
    }

    fn bound(&self, terms: &[Term], sign: char, inclusive: bool) -> String {
        let has_no_nulls = terms.iter().all(|term| !term.is_nullable && term.value.is_some());
        // MySQL finds no range of an index in a comparison of rows.
        if terms.len() > 1 && has_no_nulls && self.dialect != SqlDialect::MySql {
            let columns: Vec<&str> = terms.iter().map(|term| term.column.as_str()).collect();
            let values: Vec<&str> = terms.iter().filter_map(|term| term.value.as_deref()).collect();
            let or_equal = if inclusive { "=" } else { "" };
            return format!("({}) {sign}{or_equal} ({})", columns.join(", "), values.join(", "));
        }
        let Some((last, earlier)) = terms.split_last() else { return "1 = 1".to_owned() };
        earlier.iter().rfold(last.beyond(sign, inclusive), |rest, term| {
            format!("{} AND ({} OR {rest})", term.beyond(sign, true), term.beyond(sign, false))
        })
    }

    fn one_of(&mut self, identities: &ByteList) -> Result<String> {
        let columns: Vec<&Field> = self.layout.id_columns().collect();
        let (mut listed, mut others) = (Vec::new(), Vec::new());
        for identity in identities.iter() {
            let terms = self.terms(&columns, Identity::decode(identity).into_id().value())?;
            match terms.as_slice() {
                [Term { value: Some(value), .. }] => listed.push(value.clone()),
                _ => others.push(terms.iter().map(Term::equal).collect::<Vec<_>>().join(" AND ")),
            }
        }
        if let (Some(column), false) = (columns.first(), listed.is_empty()) {
            others.push(format!("{} IN ({})", compared(column), listed.join(", ")));
        }
        Ok(any(&others))
    }
}

impl Term {
    fn equal(&self) -> String {
        match &self.value {
            Some(value) => format!("{} = {value}", self.column),
            None => format!("{} IS NULL", self.column),
        }
    }

    fn beyond(&self, sign: char, inclusive: bool) -> String {
        let (column, or_equal) = (&self.column, if inclusive { "=" } else { "" });
        match (&self.value, sign, inclusive) {
            (Some(value), '<', _) if self.is_nullable => {
                format!("({column} <{or_equal} {value} OR {column} IS NULL)")
            }
            (Some(value), ..) => format!("{column} {sign}{or_equal} {value}"),
            (None, '<', true) => self.equal(),
            (None, '<', false) => "1 = 0".to_owned(),
            (None, _, true) => "1 = 1".to_owned(),
            (None, _, false) => format!("{column} IS NOT NULL"),
        }
    }
}

/// The column as it is both sorted and compared. MySQL sorts an enum by number, but compares its text.
pub fn compared(column: &Field) -> String {
    match column.natural {
        Reading::Label => format!("CONCAT({})", column.quoted),
        _ => column.quoted.clone(),
    }
}

/// In halves, since SQLite limits the depth of an expression.
fn any(conditions: &[String]) -> String {
    match conditions {
        [] => "1 = 0".to_owned(),
        [only] => only.clone(),
        _ => {
            let (left, right) = conditions.split_at(conditions.len() / 2);
            format!("({} OR {})", any(left), any(right))
        }
    }
}

fn misfit(key: String, columns: &[&Field]) -> Error {
    let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
    let fix = match names.as_slice() {
        [_] => "write the value in the type that the column stores".to_owned(),
        _ => format!("write the key as {{ {}: … }}", names.join(": …, ")),
    };
    Error::bad_job(format!("{key} is not a value of `{}`", names.join(", "))).fix(fix)
}
