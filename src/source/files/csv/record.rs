//! Turns a row of cells into a record, flat or nested by its dotted names.

use std::collections::HashMap;

use super::super::extra;
use super::super::records::Flaw;
use super::cells::{self, Fits, Habits, SharedFits};
use super::rows::{Dialect, Row};
use crate::error::{Error, Result};
use crate::job::{CellType, Reading};
use crate::table::EXTRA;
use crate::value::{Kind, MAX_DEPTH, build, exact, text};

pub struct Shape {
    columns: Vec<Column>,
    fields: Vec<Field>,
    has_extra: bool,
    formula_guard: bool,
}

struct Column {
    name: String,
    /// A column that the header does not name is left out where it is empty.
    is_named: bool,
    kind: CellType,
    habits: Habits,
    fits: Fits,
    is_pinned: bool,
}

/// A name can have both a column and fields below it, where a value is only sometimes a subdocument.
#[derive(Default)]
struct Field {
    name: String,
    column: Option<usize>,
    inner: Vec<Field>,
    places: HashMap<String, usize>,
}

impl Shape {
    pub fn new(
        names: Vec<String>,
        dialect: Dialect,
        reading: &Reading,
        learnt: impl Fn(&str) -> Option<Fits>,
    ) -> Result<Self> {
        let (mut columns, mut root) = (Vec::new(), Field::default());
        for (place, name) in names.into_iter().enumerate() {
            let is_named = !name.is_empty();
            let name = if is_named { name } else { format!("column{}", place + 1) };
            let steps: Vec<&str> = name.split('.').collect();
            let is_nested = reading.nest && !steps.contains(&"");
            if is_nested && steps.len() > MAX_DEPTH {
                let what =
                    format!("a column is nested deeper than the limit of {MAX_DEPTH} levels");
                return Err(Error::failed(what).fix("remove `nest`"));
            }
            let field = match is_nested {
                true => steps.into_iter().fold(&mut root, Field::child),
                false => root.child(&name),
            };
            if field.column.replace(place).is_some() {
                return Err(Error::failed(format!("two columns are called `{name}`"))
                    .fix("give each a name in the header"));
            }
            let pinned = reading.types.get(&name).or(reading.types.get("*"));
            let fits = if pinned.is_some() {
                Fits::TEXT
            } else {
                learnt(&name).unwrap_or(Fits::ALL).under(dialect.delimiter)
            };
            let (kind, habits) = pinned.map_or_else(
                || fits.best(&name),
                |kind| (kind.clone(), Habits::of_pinned(dialect.delimiter)),
            );
            columns.push(Column {
                name,
                is_named,
                kind,
                habits,
                fits,
                is_pinned: pinned.is_some(),
            });
        }
        Ok(Self {
            has_extra: columns.iter().any(|column| column.name == EXTRA && !column.is_pinned),
            formula_guard: reading.formula_guard,
            fields: root.inner,
            columns,
        })
    }

    pub fn width(&self) -> usize {
        self.columns.iter().rposition(|column| column.is_named).map_or(0, |last| last + 1)
    }

    /// What the field names add to each record.
    pub fn name_bytes(&self) -> usize {
        self.columns.iter().map(|column| column.name.len() + 2).sum()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    pub fn shared_fits(&self) -> Vec<SharedFits> {
        self.columns.iter().map(|column| column.fits.shared()).collect()
    }

    /// Why the row's cells cannot be matched with the columns.
    #[inline]
    pub fn misfit(&self, row: &Row) -> Option<Flaw> {
        if row.is_open {
            return Some(Flaw::new(
                "a quote opens here and is never closed",
                r#"close it, and write a quote inside a cell as """#,
            ));
        }
        let fits = row.len() == self.columns.len()
            || (row.len() >= self.width() && row.filled() <= self.columns.len());
        (!fits).then(|| {
            Flaw::new(
                format!("the row has {} cells, but the header has {}", row.len(), self.width()),
                "put quotes around a cell that holds the delimiter, or set `delimiter` or `header_line`",
            )
        })
    }

    /// `bytes` is what the row was split from.
    pub fn write(&self, row: &Row, bytes: &[u8], out: &mut Vec<u8>) -> Result<(), Flaw> {
        let cells = Cells { shape: self, row, bytes };
        build::document(out, |out| {
            self.fields.iter().try_for_each(|field| cells.field(field, out))
        })?;
        if self.has_extra {
            extra::restore(out);
        }
        Ok(())
    }
}

impl Field {
    fn child<'a>(&'a mut self, name: &str) -> &'a mut Self {
        let place = *self.places.entry(name.to_owned()).or_insert(self.inner.len());
        if place == self.inner.len() {
            self.inner.push(Self { name: name.to_owned(), ..Self::default() });
        }
        &mut self.inner[place]
    }
}

struct Cells<'a> {
    shape: &'a Shape,
    row: &'a Row,
    bytes: &'a [u8],
}

impl Cells<'_> {
    #[inline]
    fn field(&self, field: &Field, out: &mut Vec<u8>) -> Result<(), Flaw> {
        if field.inner.iter().all(|inner| self.is_empty(inner)) {
            if let Some(column) = field.column {
                return self.cell(&field.name, column, out);
            }
            build::header(out, &field.name, Kind::Null);
            return Ok(());
        }
        if let Some(column) =
            field.column.filter(|&column| !self.row.text(column, self.bytes).is_empty())
        {
            let what = format!(
                "`{}` has both a value and fields of its own",
                self.shape.columns[column].name
            );
            return Err(Flaw::new(what, "rename one of the columns, or remove `nest`"));
        }
        build::header(out, &field.name, Kind::EmbeddedDocument);
        build::document(out, |out| field.inner.iter().try_for_each(|inner| self.field(inner, out)))
    }

    fn is_empty(&self, field: &Field) -> bool {
        field.column.is_none_or(|column| {
            self.row.text(column, self.bytes).is_empty() && !self.row.is_quoted(column)
        }) && field.inner.iter().all(|inner| self.is_empty(inner))
    }

    #[inline]
    fn cell(&self, name: &str, place: usize, out: &mut Vec<u8>) -> Result<(), Flaw> {
        let (column, mut cell) = (&self.shape.columns[place], self.row.text(place, self.bytes));
        if cell.is_empty() && !(column.kind == CellType::Text && self.row.is_quoted(place)) {
            // A database would keep only one of the rows whose `_id` is null.
            if column.is_named && column.name != "_id" {
                build::header(out, name, Kind::Null);
            }
            return Ok(());
        }
        if let [b'\'', guarded @ ..] = cell
            && self.shape.formula_guard
            && text::is_formula(guarded)
        {
            cell = guarded;
        }
        let start = out.len();
        build::header(out, name, Kind::Null);
        let value = out.len();
        let kind = match cells::write(&column.kind, cell, column.habits, out) {
            Some(kind) => kind,
            None if column.is_pinned => {
                return Err(Flaw::new(
                    format!("`{}` does not hold what `types` says", column.name),
                    "correct the cell or the type; a date in another spelling needs its format, as in date(%d/%m/%Y)",
                ));
            }
            // The file has changed since it was surveyed.
            None => {
                out.truncate(value);
                exact::string(out, cell)
            }
        };
        out[start] = kind as u8;
        Ok(())
    }
}
