//! Documents to typed columns, once, for every tabular target. Knows no format.
//!
//! Invariant: a column keeps its place, its path and its name, and changes its type only for one
//! that holds every earlier value exactly.

mod adopt;
mod cell;
mod children;
mod grow;
mod key;
mod layout;
mod names;
mod naming;
mod number;
mod packed;
mod rules;
mod shape;
mod survey;
mod types;
mod typist;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use adopt::Actual;
pub use cell::Cell;
pub use children::{INDEX, PARENT_ID, Splitter};
pub use key::{KeyStyle, MAX_KEY_BYTES};
pub use layout::{Layout, Row, steps_of};
pub use naming::{Namer, fit_name};
pub use number::{Exact, write_decimal};
pub use rules::{Decimals, Rules};
pub use survey::{Survey, Surveyor};
pub use types::{DAY_MILLIS, Type};
pub use typist::{Scratch, Typist};

use grow::Growth;
use shape::Shape;

/// Keeps, as JSON, the values that have no other column.
pub const EXTRA: &str = "_extra";

/// The note in a Parquet file that lists its leaves whose type was written as text.
pub const PARQUET_TYPES: &str = "exporter.types";

/// What the job says about its table.
#[derive(Clone, Default)]
pub struct Choices {
    /// Just these dotted paths, in this order.
    pub columns: Option<Vec<String>>,
    /// Pinned types, by dotted path.
    pub types: BTreeMap<String, Type>,
    /// A top-level field that is one column, even if it is a subdocument.
    pub whole: Option<String>,
    /// The arrays that become tables of their own.
    pub child_tables: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Table {
    pub columns: Vec<Column>,
    /// Whether this is the job's selection from a table, so that other fields are left out.
    #[serde(skip)]
    is_selection: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    /// Empty for `_extra`.
    pub path: Vec<String>,
    #[serde(rename = "type")]
    pub kind: Type,
    /// Whether a subdocument at this path goes here whole, instead of into a column per field.
    is_whole: bool,
    /// The most digits that a number here has had before its point.
    digits: u8,
    /// Set on the column that holds a row's id, or its parent's.
    pub key: Option<KeyStyle>,
}

impl Column {
    fn listed(dotted: &str) -> Self {
        let path = dotted.split('.').map(str::to_owned).collect();
        Self { name: dotted.to_owned(), path, is_whole: true, ..Self::default() }
    }

    pub fn of(kind: Type) -> Self {
        Self::default().with_type(kind)
    }

    /// A column for keys that are strings.
    pub fn text_key() -> Self {
        Self { key: Some(KeyStyle::TEXT), ..Self::listed("_id").with_type(Type::Text) }
    }

    pub fn with_type(self, kind: Type) -> Self {
        Self { kind, ..self }
    }

    /// A table of just this column.
    pub fn alone(&self) -> Table {
        Table { columns: vec![self.clone()], is_selection: true }
    }

    fn count_leaves(&self) -> usize {
        match &self.kind {
            Type::Struct(fields) => fields.iter().map(Self::count_leaves).sum(),
            Type::List(item) => item.count_leaves(),
            _ => 1,
        }
    }

    pub fn is_extra(&self) -> bool {
        self.path.is_empty()
    }

    /// Whether a reader of the two would see no difference.
    fn looks_like(&self, other: &Self, rules: &Rules) -> bool {
        let same_kind = match (&self.kind, &other.kind) {
            (Type::Struct(ours), Type::Struct(theirs)) => look_alike(ours, theirs, rules),
            (Type::List(ours), Type::List(theirs)) => ours.looks_like(theirs, rules),
            (ours, theirs) => rules.is_text || ours == theirs,
        };
        self.name == other.name && self.is_whole == other.is_whole && same_kind
    }
}

fn look_alike(ours: &[Column], theirs: &[Column], rules: &Rules) -> bool {
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| a.looks_like(b, rules))
}

/// One of a job's tables: the main one, or a child's.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub choices: &'a Choices,
    /// Its place in `child_tables`.
    pub child: Option<usize>,
}

impl<'a> Member<'a> {
    pub fn main(choices: &'a Choices) -> Self {
        Self { choices, child: None }
    }

    fn shape<'b>(self, survey: &'b Survey, empty: &'b Shape) -> &'b Shape {
        survey.shapes.get(self.child.map_or(0, |child| child + 1)).unwrap_or(empty)
    }

    fn listed(self) -> Option<&'a [String]> {
        self.choices.columns.as_deref().filter(|_| self.child.is_none())
    }

    /// What this table's paths follow in the source document.
    fn prefix(self) -> String {
        self.child.map(|child| format!("{}.", self.choices.child_tables[child])).unwrap_or_default()
    }

    /// The type that the job gives the column at `path`.
    pub fn pin(self, path: &[String]) -> Option<&'a Type> {
        self.choices.types.get(&(self.prefix() + &path.join(".")))
    }

    fn key(self) -> &'static str {
        if self.child.is_some() { PARENT_ID } else { "_id" }
    }
}

impl Table {
    /// This table, grown to hold what was surveyed. `others` are names that it must not use.
    pub fn grown(&self, survey: &Survey, member: Member, rules: &Rules, others: &[String]) -> Self {
        let growth = Growth::new(&self.columns, others, rules, member);
        let empty = Shape::default();
        let columns = match member.listed() {
            Some(paths) => growth.list(paths, member.shape(survey, &empty)),
            None => growth.discover(member.shape(survey, &empty)),
        };
        Self { columns, is_selection: false }
    }

    /// The columns of a table that the user made, as far as fields have been seen for them.
    pub fn adopted(&self, survey: &Survey, member: Member, actual: &[Actual]) -> Self {
        let (empty, is_listed) = (Shape::default(), member.listed().is_some());
        let columns = adopt::columns(
            &self.columns,
            actual,
            member.shape(survey, &empty),
            member.key(),
            is_listed,
        );
        Self { columns, is_selection: false }
    }

    /// The columns that are written: the listed ones that this table has, or else all.
    pub fn selection(&self, member: Member) -> Self {
        let Some(paths) = member.listed() else { return self.clone() };
        let column = |dotted: &String| {
            let path = Column::listed(dotted).path;
            self.columns
                .iter()
                .find(|column| column.path == path)
                .map(|column| Column { is_whole: true, ..column.clone() })
        };
        Self { columns: paths.iter().filter_map(column).collect(), is_selection: true }
    }

    /// Spells a child's parent ids as the parent spells its own.
    pub fn follow_key(&mut self, parent: &Table) {
        let key = parent.columns.iter().find(|column| column.key.is_some());
        for (column, key) in self.columns.iter_mut().filter(|column| column.key.is_some()).zip(key)
        {
            (column.kind, column.key) = (key.kind.clone(), key.key);
        }
    }

    /// The columns that hold values, at any depth.
    pub fn count_leaves(&self) -> usize {
        self.columns.iter().map(Column::count_leaves).sum()
    }

    pub fn layout(&self) -> Layout {
        Layout::new(&self.columns, self.is_selection)
    }

    pub fn looks_like(&self, other: &Self, rules: &Rules) -> bool {
        look_alike(&self.columns, &other.columns, rules)
    }
}
